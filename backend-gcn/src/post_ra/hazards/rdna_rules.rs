//! The table of RDNA's hazards. The rules are those of LLVM's hazard recogniser, and of its pass for gfx12's SGPRs.
//!
//! These hazards have too little in common for their conditions to be data, so each row names small functions: one that
//! tracks the hazard in the [`State`], and for each cure, one that says when an instruction needs it.

use wavesmith_isa::{Dependencies, Flags, Format, Generation, Hazards, Opcode, WaitCounts};

use super::rdna_state::{EXEC, GENERAL_SGPRS, Issue, MemoryKinds, Producer, SgprSet, State, VCC};
use crate::mir::Reg;

/// What is put before an instruction so that it does not trigger a hazard.
#[derive(Clone, Copy)]
pub enum Cure {
    /// An SALU instruction that computes nothing.
    Salu,
    /// A VALU instruction that computes nothing.
    Valu,
    /// `s_waitcnt_vscnt null, 0`.
    WaitForStores,
    /// `s_waitcnt_depctr`, until these counters are zero.
    Depctr(Dependencies),
}

/// Says whether an instruction would trigger a hazard, given what is pending before it.
type Condition = fn(&Issue, &State) -> bool;

/// One hazard, with how it is tracked and cured. An *unprotected* SGPR is one whose next write the hardware would not
/// interlock.
pub struct Rule {
    /// The rule applies to the processors that have this hazard.
    pub hazard: Hazards,
    /// Adds what unknown code may have left pending, at a function's entry and after a call.
    pub after_unknown_code: fn(&mut State),
    /// Updates the state for an instruction that issues.
    pub track: fn(&Issue, &mut State),
    /// Each cure, with the condition under which an instruction needs it.
    pub cures: &'static [(Condition, Cure)],
}

/// The `after_unknown_code` of a hazard that every function cures before it calls or returns.
const NOTHING_PENDING: fn(&mut State) = |_| {};

pub const RULES: &[Rule] = &[
    Rule {
        hazard: Hazards::VMEM_TO_SCALAR_WRITE,
        after_unknown_code: |state| state.pending_vmem_reads = SgprSet::MAX,
        track: track_vmem_reads,
        cures: &[(overwrites_vmem_source, Cure::Depctr(Dependencies::VECTOR_MEMORY_READS))],
    },
    Rule {
        hazard: Hazards::SMEM_TO_VECTOR_WRITE,
        after_unknown_code: NOTHING_PENDING,
        track: track_smem_reads,
        cures: &[(overwrites_smem_source, Cure::Salu)],
    },
    Rule {
        hazard: Hazards::VCMPX_EXEC_WAR,
        after_unknown_code: NOTHING_PENDING,
        // VALU writes of `exec` are rare, so each gets the cure, whatever came before it.
        track: |_, _| {},
        cures: &[(|issue, _| writes_exec_in_valu(issue), Cure::Depctr(Dependencies::SCALAR_WRITES))],
    },
    Rule {
        hazard: Hazards::LDS_BRANCH_VMEM_WAR,
        after_unknown_code: |state| {
            state.last_access = MemoryKinds::all();
            state.last_access_before_branch = MemoryKinds::all();
        },
        track: track_last_access,
        cures: &[(switches_memory_across_branch, Cure::WaitForStores)],
    },
    Rule {
        hazard: Hazards::VCMPX_PERMLANE,
        after_unknown_code: NOTHING_PENDING,
        track: track_cmpx,
        cures: &[(permutes_after_cmpx, Cure::Valu)],
    },
    Rule {
        hazard: Hazards::WMMA_FACTOR,
        after_unknown_code: NOTHING_PENDING,
        track: track_wmma_results,
        cures: &[(multiplies_by_wmma_result, Cure::Valu)],
    },
    Rule {
        hazard: Hazards::VALU_TRANS_USE,
        after_unknown_code: NOTHING_PENDING,
        track: track_transcendental_results,
        cures: &[(reads_transcendental_result, Cure::Depctr(Dependencies::VECTOR_WRITES_OF_VGPRS))],
    },
    Rule {
        hazard: Hazards::VALU_PARTIAL_FORWARDING,
        after_unknown_code: NOTHING_PENDING,
        track: track_valu_results,
        cures: &[(reads_results_across_exec_write, Cure::Depctr(Dependencies::VECTOR_WRITES_OF_VGPRS))],
    },
    Rule {
        hazard: Hazards::VALU_MASK_WRITE,
        after_unknown_code: |state| state.unprotected_sgprs = GENERAL_SGPRS,
        track: track_mask_writes,
        // LLVM waits right after the write, and so does not say which later instructions would be safe.
        cures: &[
            (|_, state| state.pending_salu_writes != 0, Cure::Depctr(Dependencies::SCALAR_WRITES)),
            (|_, state| state.pending_valu_writes & VCC != 0, Cure::Depctr(Dependencies::VECTOR_WRITES_OF_VCC)),
            (|_, state| state.pending_valu_writes & !VCC != 0, Cure::Depctr(Dependencies::VECTOR_WRITES_OF_SGPRS)),
        ],
    },
    Rule {
        hazard: Hazards::VALU_READ_SGPR,
        after_unknown_code: |state| state.unprotected_sgprs = GENERAL_SGPRS,
        track: track_writes_of_read_pairs,
        cures: &[
            (reads_pending_salu_write, Cure::Depctr(Dependencies::SCALAR_WRITES)),
            (
                |issue, state| pending_valu_writes_read(issue, state) & VCC != 0,
                Cure::Depctr(Dependencies::VECTOR_WRITES_OF_VCC),
            ),
            (
                |issue, state| pending_valu_writes_read(issue, state) & !VCC != 0,
                Cure::Depctr(Dependencies::VECTOR_WRITES_OF_SGPRS),
            ),
        ],
    },
];

/// The counts of an `s_waitcnt` on gfx10, the only generation whose rules ask for them.
fn gfx10_wait_counts(issue: &Issue) -> Option<WaitCounts> {
    (issue.opcode == Opcode::SWaitcnt).then(|| WaitCounts::unpack(issue.inst.modifiers.immediate, Generation::Gfx10))
}

/// Vector memory and LDS have read their SGPRs once a VALU instruction issues, or once all counters are zero.
fn track_vmem_reads(issue: &Issue, state: &mut State) {
    if issue.is_vmem_or_lds() {
        state.pending_vmem_reads |= issue.sgpr_reads;
    } else if issue.is_valu() || gfx10_wait_counts(issue) == Some(WaitCounts::ZERO) {
        state.pending_vmem_reads = 0;
    }
}

fn overwrites_vmem_source(issue: &Issue, state: &State) -> bool {
    // After a return, the caller may overwrite any SGPR.
    let writes = if issue.opcode == Opcode::SSetpcB64 { SgprSet::MAX } else { issue.sgpr_writes };
    (issue.is_salu() || issue.format == Format::Smem) && writes & state.pending_vmem_reads != 0
}

/// Scalar memory has read its SGPRs once the SALU computes anything, or once `lgkmcnt` is zero.
fn track_smem_reads(issue: &Issue, state: &mut State) {
    let is_control = issue.format == Format::Sopp || issue.opcode.has(Flags::BRANCH | Flags::SIDE_EFFECTS);
    if issue.format == Format::Smem {
        state.pending_smem_reads |= issue.sgpr_reads;
    } else if issue.is_salu() && !is_control || gfx10_wait_counts(issue).is_some_and(|counts| counts.lgkm == 0) {
        state.pending_smem_reads = 0;
    }
}

fn overwrites_smem_source(issue: &Issue, state: &State) -> bool {
    issue.is_valu() && issue.sgpr_writes & state.pending_smem_reads != 0
}

/// A load into LDS counts as an access to LDS, and a flat access as one to vector memory.
fn memory_kind(issue: &Issue) -> Option<MemoryKinds> {
    if issue.format == Format::Ds || issue.opcode.has(Flags::TO_LDS) {
        Some(MemoryKinds::LDS)
    } else {
        issue.format.is_vector_memory().then_some(MemoryKinds::VMEM)
    }
}

fn track_last_access(issue: &Issue, state: &mut State) {
    let waits_for_stores = issue.opcode == Opcode::SWaitcntVscnt && issue.inst.modifiers.immediate == 0;
    let kind = memory_kind(issue);
    if kind.is_some() || waits_for_stores {
        state.last_access = kind.unwrap_or_default();
        state.last_access_before_branch = MemoryKinds::empty();
    } else if issue.opcode.has(Flags::BRANCH) {
        state.last_access_before_branch |= state.last_access;
    }
}

fn switches_memory_across_branch(issue: &Issue, state: &State) -> bool {
    memory_kind(issue).is_some_and(|kind| state.last_access_before_branch.intersects(kind.complement()))
}

fn writes_exec_in_valu(issue: &Issue) -> bool {
    issue.is_valu() && issue.sgpr_writes & EXEC != 0
}

/// The hazard lasts until one more VALU instruction has issued.
fn track_cmpx(issue: &Issue, state: &mut State) {
    if writes_exec_in_valu(issue) {
        state.add_result(issue, Producer::Cmpx, Reg::exec(2), 1);
    }
}

fn permutes_after_cmpx(issue: &Issue, state: &State) -> bool {
    state.results_of(Producer::Cmpx).next().is_some()
        && (issue.opcode.has(Flags::PERMUTES_LANES)
            || issue.opcode == Opcode::VPermlane64B32
            || issue.leaves_function())
}

/// The hazard lasts until one more VALU instruction has issued.
fn track_wmma_results(issue: &Issue, state: &mut State) {
    if issue.opcode.has(Flags::WAVE_MATRIX)
        && let Some(result) = issue.valu_result()
    {
        state.add_result(issue, Producer::Wmma, result, 1);
    }
}

fn multiplies_by_wmma_result(issue: &Issue, state: &State) -> bool {
    state.results_of(Producer::Wmma).any(|result| {
        // A sparse product accumulates in its destination. Its third source is its indices, which count as a factor.
        let factor_count = if issue.opcode.has(Flags::READS_DESTINATION) { 3 } else { 2 };
        let is_factor = issue.inst.use_registers().take(factor_count).any(|reg| reg.overlaps(result.reg));
        issue.leaves_function() || issue.opcode.has(Flags::WAVE_MATRIX) && is_factor
    })
}

fn track_transcendental_results(issue: &Issue, state: &mut State) {
    /// The result is safe once this many VALU instructions have followed.
    const LIFETIME: u8 = 6;
    if issue.opcode.has(Flags::TRANSCENDENTAL)
        && let Some(result) = issue.valu_result()
    {
        state.add_result(issue, Producer::Transcendental, result, LIFETIME);
    }
}

fn reads_transcendental_result(issue: &Issue, state: &State) -> bool {
    state.results_of(Producer::Transcendental).any(|result| issue.may_read_in_valu(result.reg))
}

fn track_valu_results(issue: &Issue, state: &mut State) {
    /// The result is no longer forwarded once this many VALU instructions have followed.
    const LIFETIME: u8 = 9;
    if let Some(result) = issue.valu_result() {
        state.add_result(issue, Producer::AnyValu, result, LIFETIME);
    }
}

/// Whether the instruction reads two or more recent results, and `exec` has changed since one of them.
fn reads_results_across_exec_write(issue: &Issue, state: &State) -> bool {
    let read = || state.results_of(Producer::AnyValu).filter(|result| issue.may_read_in_valu(result.reg));
    read().any(|result| result.exec_has_changed) && read().count() > 1
}

/// Records an ALU instruction's writes of unprotected SGPRs.
fn track_unprotected_writes(issue: &Issue, state: &mut State) {
    let writes = issue.sgpr_writes & state.unprotected_sgprs;
    if issue.is_salu() {
        // The SALU is interlocked against the VALU, so the writes that it reads are complete.
        state.pending_valu_writes &= !issue.sgpr_reads;
        state.pending_salu_writes |= writes;
    } else if issue.is_valu() {
        state.pending_valu_writes |= writes;
    }
}

/// A read as a lane mask leaves an SGPR unprotected until its next write.
fn track_mask_writes(issue: &Issue, state: &mut State) {
    if !issue.is_salu() && !issue.is_valu() {
        return;
    }
    let masks = issue.masks_read();
    if issue.is_valu() {
        state.unprotected_sgprs |= masks & GENERAL_SGPRS;
    }
    track_unprotected_writes(issue, state);
    // A carry in and out of one register is also a read, which leaves the next write unprotected in turn.
    state.unprotected_sgprs &= !issue.sgpr_writes | masks;
}

/// A read by the VALU leaves the SGPR's aligned pair unprotected for good.
fn track_writes_of_read_pairs(issue: &Issue, state: &mut State) {
    /// The set of the even registers, 0b0101...01.
    const EVEN: SgprSet = SgprSet::MAX / 3;
    if matches!(issue.format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) {
        // The hardware makes these wait for all writes of SGPRs.
        state.pending_salu_writes = 0;
        state.pending_valu_writes = 0;
        return;
    }
    if issue.is_valu() {
        let low_halves = (issue.sgpr_reads | issue.sgpr_reads >> 1) & EVEN;
        state.unprotected_sgprs |= (low_halves | low_halves << 1) & GENERAL_SGPRS;
    }
    track_unprotected_writes(issue, state);
}

fn reads_pending_salu_write(issue: &Issue, state: &State) -> bool {
    if issue.leaves_function() {
        return state.pending_salu_writes != 0;
    }
    (issue.is_salu() || issue.is_valu()) && issue.sgpr_reads & state.pending_salu_writes != 0
}

/// The pending writes by the VALU that the instruction, or the unknown code after it, could read too soon.
fn pending_valu_writes_read(issue: &Issue, state: &State) -> SgprSet {
    if issue.leaves_function() {
        state.pending_valu_writes
    } else if issue.is_valu() {
        state.pending_valu_writes & issue.sgpr_reads
    } else {
        0
    }
}
