//! What the rules for RDNA's hazards know of one instruction, and what they remember of the earlier ones.

use smallvec::SmallVec;
use wavesmith_isa::{Dependencies, Flags, Format, Opcode, Register, ValueType};

use crate::mir::{Bank, Inst, Purpose, Reg};

/// A set of scalar registers, the special ones included. Bit N stands for register unit N.
pub type SgprSet = u128;

pub const VCC: SgprSet = 0b11 << Register::VCC.index;
pub const EXEC: SgprSet = 0b11 << Register::EXEC.index;
/// The numbered SGPRs and VCC.
pub const GENERAL_SGPRS: SgprSet = (1 << Register::VCC.end()) - 1;

/// The set that holds a scalar register. It is empty for a vector register, and for one that cannot be written.
fn sgpr_set(reg: Reg) -> SgprSet {
    let is_writable_scalar = reg.first < Register::SCALAR_END.into() && !reg.register().is_null();
    if is_writable_scalar { ((1 << reg.dwords) - 1) << reg.first } else { 0 }
}

/// An instruction, with the facts that several rules ask for.
pub struct Issue<'a> {
    pub inst: &'a Inst,
    pub opcode: Opcode,
    pub format: Format,
    /// The scalar registers that it reads, the implicit ones included.
    pub sgpr_reads: SgprSet,
    /// The scalar registers that it writes, the implicit ones included.
    pub sgpr_writes: SgprSet,
}

impl<'a> Issue<'a> {
    pub fn of(inst: &'a Inst) -> Issue<'a> {
        // The only pseudo-instructions left compute an address, with `s_getpc_b64` and scalar additions.
        let opcode = inst.opcode().unwrap_or(Opcode::SGetpcB64);
        let implicit = |flag, set: SgprSet| if opcode.has(flag) { set } else { 0 };
        let implicit_reads = implicit(Flags::READS_VCC, VCC)
            | implicit(Flags::READS_EXEC, EXEC)
            | implicit(Flags::READS_M0, sgpr_set(Reg::M0));
        let add = |set: SgprSet, reg: Reg| set | sgpr_set(reg);
        Issue {
            inst,
            opcode,
            format: opcode.format(),
            sgpr_reads: explicit_reads(inst).fold(implicit_reads, add),
            sgpr_writes: inst.def_registers().fold(implicit(Flags::WRITES_EXEC, EXEC), add),
        }
    }

    pub fn is_valu(&self) -> bool {
        self.format.is_vector_alu()
    }

    pub fn is_salu(&self) -> bool {
        self.format.is_scalar_alu()
    }

    pub fn is_vmem_or_lds(&self) -> bool {
        self.format.is_vector_memory() || self.format == Format::Ds
    }

    /// Whether this is a call or a return. The code after it is unknown, and may trigger any hazard.
    pub fn leaves_function(&self) -> bool {
        matches!(self.opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64)
    }

    /// Whether the VALU reads the register for this instruction, or may do so in the unknown code after it.
    pub fn may_read_in_valu(&self, reg: Reg) -> bool {
        self.leaves_function() || self.is_valu() && explicit_reads(self.inst).any(|read| read.overlaps(reg))
    }

    /// The SGPRs that a VALU instruction reads as lane masks.
    pub fn masks_read(&self) -> SgprSet {
        let mut masks = if self.opcode.has(Flags::READS_VCC) { VCC } else { 0 };
        if self.is_valu() {
            for (info, operand) in self.opcode.info().uses.iter().zip(self.inst.uses) {
                if let (ValueType::LaneMask, Some(reg)) = (info.value_type, operand.reg()) {
                    masks |= sgpr_set(reg);
                }
            }
        }
        masks
    }

    /// The VGPRs that a VALU instruction writes.
    pub fn valu_result(&self) -> Option<Reg> {
        self.inst.defs[0].reg().filter(|reg| self.is_valu() && reg.bank == Bank::Vector)
    }
}

/// The uses of an instruction, and those defs that it reads as well.
fn explicit_reads(inst: &Inst) -> impl Iterator<Item = Reg> {
    let reads_defs = inst.write_access().reads();
    inst.use_registers().chain(inst.def_registers().filter(move |_| reads_defs))
}

/// The kind of VALU instruction that gave a [`RecentResult`].
#[derive(Clone, Copy, PartialEq)]
pub enum Producer {
    AnyValu,
    Transcendental,
    Wmma,
    /// A `v_cmpx`, or another VALU instruction that writes `exec`.
    Cmpx,
}

/// The result of a VALU instruction that is recent enough to be part of a hazard.
#[derive(Clone, Copy, PartialEq)]
pub struct RecentResult {
    pub reg: Reg,
    pub producer: Producer,
    /// How many more VALU instructions must issue before the result is safe.
    valus_left: u8,
    /// How many transcendental instructions have issued after a transcendental producer.
    transcendentals_since: u8,
    /// Whether an instruction outside the VALU has written `exec` since.
    pub exec_has_changed: bool,
}

/// The result of a transcendental instruction is safe once this many others have followed it.
const TRANSCENDENTALS_TO_SAFETY: u8 = 2;

bitflags::bitflags! {
    /// The kinds of memory that an instruction accesses, for `Hazards::LDS_BRANCH_VMEM_WAR`.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct MemoryKinds: u8 {
        const LDS = 1;
        const VMEM = 2;
    }
}

/// All that earlier instructions may have left pending. Each rule uses the fields that it needs.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    /// The SGPRs whose next write the hardware would not interlock.
    pub unprotected_sgprs: SgprSet,
    /// The unprotected SGPRs that the SALU has written, and that have not been waited for.
    pub pending_salu_writes: SgprSet,
    /// The unprotected SGPRs that the VALU has written, and that have not been waited for.
    pub pending_valu_writes: SgprSet,
    /// The SGPRs that vector memory or LDS may have yet to read.
    pub pending_vmem_reads: SgprSet,
    /// The SGPRs that scalar memory may have yet to read.
    pub pending_smem_reads: SgprSet,
    /// The kinds that the latest memory access may have had.
    pub last_access: MemoryKinds,
    /// Those of `last_access` that a branch has followed.
    pub last_access_before_branch: MemoryKinds,
    recent_results: SmallVec<[RecentResult; 4]>,
}

impl State {
    pub fn results_of(&self, producer: Producer) -> impl Iterator<Item = &RecentResult> {
        self.recent_results.iter().filter(move |result| result.producer == producer)
    }

    /// Remembers a result of the instruction until `lifetime` more VALU instructions have issued.
    pub fn add_result(&mut self, issue: &Issue, producer: Producer, reg: Reg, lifetime: u8) {
        // The second half of a VOPD pair does not count as coming after the first.
        let valus_left = lifetime + u8::from(issue.inst.purpose == Purpose::Paired);
        let result = RecentResult { reg, producer, valus_left, transcendentals_since: 0, exec_has_changed: false };
        self.recent_results.push(result);
    }

    /// Ages the recent results by one instruction, and forgets those that are then safe.
    pub fn age_results(&mut self, issue: &Issue) {
        if self.recent_results.is_empty() {
            return;
        }
        if issue.is_vmem_or_lds() {
            // The hardware makes these wait for all results of the VALU.
            self.record_depctr_wait(Dependencies::VECTOR_WRITES_OF_VGPRS);
        } else if issue.is_valu() {
            self.recent_results.retain_mut(|result| {
                // A VOPD pair counts once, and the hardware drops a `v_nop` too early for it to delay a `v_permlane`.
                let is_dropped = issue.opcode == Opcode::VNop && result.producer == Producer::Cmpx;
                if issue.inst.purpose != Purpose::Paired && !is_dropped {
                    result.valus_left -= 1;
                }
                if result.producer == Producer::Transcendental && issue.opcode.has(Flags::TRANSCENDENTAL) {
                    result.transcendentals_since += 1;
                }
                result.valus_left > 0 && result.transcendentals_since < TRANSCENDENTALS_TO_SAFETY
            });
        } else if issue.sgpr_writes & EXEC != 0 {
            for result in &mut self.recent_results {
                result.exec_has_changed = true;
            }
        }
    }

    /// Forgets all that an `s_waitcnt_depctr` for these counters cures.
    pub fn record_depctr_wait(&mut self, counters: Dependencies) {
        if counters.contains(Dependencies::SCALAR_WRITES) {
            self.pending_salu_writes = 0;
        }
        if counters.contains(Dependencies::VECTOR_WRITES_OF_VCC) {
            self.pending_valu_writes &= !VCC;
        }
        if counters.contains(Dependencies::VECTOR_WRITES_OF_SGPRS) {
            self.pending_valu_writes &= VCC;
        }
        if counters.contains(Dependencies::VECTOR_MEMORY_READS) {
            self.pending_vmem_reads = 0;
        }
        if counters.contains(Dependencies::VECTOR_WRITES_OF_VGPRS) {
            // Only another VALU instruction cures the hazards of these two producers.
            self.recent_results.retain(|result| matches!(result.producer, Producer::Wmma | Producer::Cmpx));
        }
    }

    /// Takes the worse of the two states in each respect, and returns whether that changed this one.
    pub fn join(&mut self, other: &State) -> bool {
        let before = self.clone();
        self.unprotected_sgprs |= other.unprotected_sgprs;
        self.pending_salu_writes |= other.pending_salu_writes;
        self.pending_valu_writes |= other.pending_valu_writes;
        self.pending_vmem_reads |= other.pending_vmem_reads;
        self.pending_smem_reads |= other.pending_smem_reads;
        self.last_access |= other.last_access;
        self.last_access_before_branch |= other.last_access_before_branch;
        for result in &other.recent_results {
            let is_same = |known: &&mut RecentResult| known.reg == result.reg && known.producer == result.producer;
            if let Some(known) = self.recent_results.iter_mut().find(is_same) {
                known.valus_left = known.valus_left.max(result.valus_left);
                known.transcendentals_since = known.transcendentals_since.min(result.transcendentals_since);
                known.exec_has_changed |= result.exec_has_changed;
            } else {
                self.recent_results.push(*result);
            }
        }
        *self != before
    }
}
