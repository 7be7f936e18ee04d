//! Checks RDNA's hazards. Each is one `step_` function: an automaton that starts at the instruction `first`, which
//! causes the hazard, and is shown each `next` instruction on the paths after it.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Dependencies, Flags, Format, Hazards, Register, Target, ValueType, WaitCounts};

use super::paths::{Issued, Paths, Place, Step, any_overlap};
use crate::mir::{Bank, BlockId, Purpose, Reg};

/// A set of aligned pairs of SGPRs, VCC included. Bit N stands for the units 2N and 2N + 1.
type SgprPairs = u64;

pub struct RdnaHazards<'a> {
    paths: &'a Paths<'a>,
    /// For each instruction, the pairs that the VALU may have read up to and including it. This is empty unless the
    /// target has `Hazards::VALU_READ_SGPR`.
    pairs_read_by_valu: SecondaryMap<BlockId, Vec<SgprPairs>>,
}

impl<'a> RdnaHazards<'a> {
    pub fn of(paths: &'a Paths<'a>) -> RdnaHazards<'a> {
        let needs_pairs = paths.function.target.has_hazard(Hazards::VALU_READ_SGPR);
        let pairs_read_by_valu = if needs_pairs { find_pairs_read_by_valu(paths) } else { SecondaryMap::new() };
        RdnaHazards { paths, pairs_read_by_valu }
    }

    /// Checks each of the target's hazards that the instruction causes.
    pub fn check_from(&self, place: Place, first: Issued) -> Result<(), String> {
        let paths = self.paths;
        let target = &paths.function.target;
        if target.has_hazard(Hazards::VMEM_TO_SCALAR_WRITE) && first.is_vmem_or_lds() {
            paths.walk(place, (), |next, ()| step_vmem_to_scalar_write(target, first, next))?;
        }
        if target.has_hazard(Hazards::SMEM_TO_VECTOR_WRITE) && first.format() == Format::Smem {
            paths.walk(place, (), |next, ()| step_smem_to_vector_write(target, first, next))?;
        }
        if target.has_hazard(Hazards::LDS_BRANCH_VMEM_WAR) && first.is_vmem_or_lds() {
            paths.walk(place, false, |next, has_branched| step_lds_branch_vmem(first, next, has_branched))?;
        }
        if target.has_hazard(Hazards::VALU_TRANS_USE) && first.opcode.has(Flags::TRANSCENDENTAL) {
            paths.walk(place, Elapsed::default(), |next, elapsed| step_transcendental_use(first, next, elapsed))?;
        }
        if target.has_hazard(Hazards::VALU_PARTIAL_FORWARDING) && first.is_valu() && vgpr_results(first).count() > 0 {
            paths.walk(place, Forwarding::default(), |next, state| step_partial_forwarding(first, next, state))?;
        }
        if target.has_hazard(Hazards::VALU_READ_SGPR) && (first.is_valu() || first.is_salu() && !first.is_call()) {
            self.check_write_of_read_pair(place, first)?;
        }
        if target.has_hazard(Hazards::WMMA_FACTOR) && first.opcode.has(Flags::WAVE_MATRIX) {
            paths.walk(place, (), |next, ()| step_wmma_factor(first, next))?;
        }
        if target.has_hazard(Hazards::VALU_MASK_WRITE) && first.is_valu() {
            for mask in masks_read(first).flat_map(Reg::each_dword) {
                paths.walk(place, None, |next, writer| step_mask_write(mask, next, writer))?;
                if first.writes(mask) {
                    paths.walk(place, Some(Alu::Vector), |next, writer| step_mask_write(mask, next, writer))?;
                }
            }
        }
        Ok(())
    }

    /// Checks `Hazards::VALU_READ_SGPR` for an ALU instruction.
    fn check_write_of_read_pair(&self, place: Place, first: Issued) -> Result<(), String> {
        if pairs_of(first.inst.def_registers()) & self.pairs_read_by_valu[place.block][place.index] == 0 {
            return Ok(());
        }
        let written = first.inst.def_registers().find(|reg| reg.bank == Bank::Scalar).expect("it writes an SGPR");
        self.paths.walk(place, (), |next, ()| match next.format() {
            // The hardware makes these wait for all writes of SGPRs.
            Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg => Step::Resolved,
            _ => step_unprotected_write(Alu::of(first), written, next, ()),
        })
    }
}

fn pairs_of(registers: impl Iterator<Item = Reg>) -> SgprPairs {
    let units = registers.flat_map(Reg::units).filter(|&unit| unit < Register::VCC.end().into());
    units.fold(0, |pairs, unit| pairs | 1 << (unit / 2))
}

/// Solves a forward dataflow problem. A caller or a callee may have read any pair.
fn find_pairs_read_by_valu(paths: &Paths) -> SecondaryMap<BlockId, Vec<SgprPairs>> {
    let function = paths.function;
    let mut at_start: SecondaryMap<BlockId, SgprPairs> = SecondaryMap::new();
    if function.convention.follows_other_code() {
        at_start[BlockId::from_u32(0)] = SgprPairs::MAX;
    }
    let mut after_each: SecondaryMap<BlockId, Vec<SgprPairs>> = SecondaryMap::new();
    let mut worklist: BTreeSet<BlockId> = function.blocks.keys().collect();
    while let Some(block) = worklist.pop_first() {
        let mut read = at_start[block];
        after_each[block].clear();
        for &issued in &paths.blocks[block] {
            if issued.is_call() {
                read = SgprPairs::MAX;
            } else if issued.is_valu() {
                read |= pairs_of(issued.sources());
            }
            after_each[block].push(read);
        }
        for successor in function.final_successors(block) {
            if read & !at_start[successor] != 0 {
                at_start[successor] |= read;
                worklist.insert(successor);
            }
        }
    }
    after_each
}

fn vgpr_results(issued: Issued) -> impl Iterator<Item = Reg> {
    issued.inst.def_registers().filter(|reg| reg.bank == Bank::Vector)
}

/// The SGPRs, VCC included, that a VALU instruction reads as lane masks.
fn masks_read(issued: Issued) -> impl Iterator<Item = Reg> {
    let operands = issued.opcode.info().uses.iter().zip(issued.inst.uses);
    let explicit =
        operands.filter(|(info, _)| info.value_type == ValueType::LaneMask).filter_map(|(_, mask)| mask.reg());
    explicit.chain(issued.opcode.has(Flags::READS_VCC).then_some(Reg::vcc(2))).filter(|reg| reg.is_allocatable())
}

fn leaves_function(issued: Issued) -> bool {
    issued.is_call() || issued.is_return()
}

/// Whether the instruction is an `s_waitcnt_depctr` that waits until this counter is zero.
fn waits_for(issued: Issued, counter: Dependencies) -> bool {
    issued.opcode == SWaitcntDepctr && issued.immediate() & counter.bits() == 0
}

/// The counts that the instruction waits for, if it is an `s_waitcnt`.
fn wait_counts(target: &Target, issued: Issued) -> Option<WaitCounts> {
    (issued.opcode == SWaitcnt).then(|| WaitCounts::unpack(issued.immediate(), target.generation()))
}

/// Whether all earlier VGPR results are in their registers after the instruction. Like LLVM, this takes a call or a
/// return to be long enough.
fn drains_valu(issued: Issued) -> bool {
    issued.is_vmem_or_lds() || waits_for(issued, Dependencies::VECTOR_WRITES_OF_VGPRS) || leaves_function(issued)
}

fn step_vmem_to_scalar_write(target: &Target, first: Issued, next: Issued) -> Step<()> {
    let waits_for_all = wait_counts(target, next) == Some(WaitCounts::ZERO);
    let sources = first.inst.use_registers().chain([Reg::exec(1)]);
    if next.is_valu() || waits_for_all || waits_for(next, Dependencies::VECTOR_MEMORY_READS) {
        Step::Resolved
    } else if !next.is_vmem_or_lds() && any_overlap(sources, next.inst.def_registers()) {
        Step::Fault("overwrites an SGPR too soon after")
    } else if next.is_call() {
        Step::Resolved
    } else {
        Step::Pending(())
    }
}

fn step_smem_to_vector_write(target: &Target, first: Issued, next: Issued) -> Step<()> {
    let computes_in_salu = next.is_salu() && next.format() != Format::Sopp && next.opcode != SWaitcntVscnt;
    if computes_in_salu || wait_counts(target, next).is_some_and(|counts| counts.lgkm == 0) {
        Step::Resolved
    } else if next.is_valu() && any_overlap(first.inst.use_registers(), next.inst.def_registers()) {
        Step::Fault("overwrites the address of")
    } else {
        Step::Pending(())
    }
}

fn step_lds_branch_vmem(first: Issued, next: Issued, has_branched: bool) -> Step<bool> {
    // A load into LDS counts as an access to LDS, and a flat access does not.
    let is_lds = |issued: Issued| issued.format() == Format::Ds || issued.opcode.has(Flags::TO_LDS);
    let waits_for_stores = next.opcode == SWaitcntVscnt && next.immediate() == 0;
    if next.is_vmem_or_lds() && has_branched && is_lds(next) != is_lds(first) {
        Step::Fault("needs a wait for stores, across a branch from")
    } else if next.is_vmem_or_lds() || waits_for_stores || leaves_function(next) {
        Step::Resolved
    } else {
        Step::Pending(has_branched || next.opcode.has(Flags::BRANCH))
    }
}

/// How many instructions have issued after a transcendental one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Elapsed {
    /// All VALU instructions, of which a VOPD pair counts as one.
    valus: u8,
    transcendentals: u8,
}

fn step_transcendental_use(first: Issued, next: Issued, mut elapsed: Elapsed) -> Step<Elapsed> {
    // The result is safe once either of these counts is reached.
    const SAFE: Elapsed = Elapsed { valus: 6, transcendentals: 2 };
    if elapsed.valus >= SAFE.valus || elapsed.transcendentals >= SAFE.transcendentals || drains_valu(next) {
        return Step::Resolved;
    }
    if next.is_valu() && any_overlap(first.inst.def_registers(), next.sources()) {
        return Step::Fault("reads too soon the result of");
    }
    elapsed.valus += u8::from(next.is_valu() && next.inst.purpose != Purpose::Paired);
    elapsed.transcendentals += u8::from(next.opcode.has(Flags::TRANSCENDENTAL));
    Step::Pending(elapsed)
}

/// The progress of a walk through the pattern of `Hazards::VALU_PARTIAL_FORWARDING`: a first producer, a write of
/// `exec`, a second producer, and a consumer of both results.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Forwarding {
    /// How many VALU instructions have issued after the first producer.
    valus: usize,
    exec_has_changed: bool,
    /// The first VGPR that each possible second producer wrote, by the value that `valus` had before it.
    second_results: [Option<Reg>; Forwarding::MOST_BETWEEN_PRODUCERS + 1],
}

impl Forwarding {
    /// The most VALU instructions that may lie between the two producers.
    const MOST_BETWEEN_PRODUCERS: usize = 2;
    /// The most VALU instructions that may lie between the second producer and the consumer.
    const MOST_BEFORE_CONSUMER: usize = 4;
}

fn step_partial_forwarding(first: Issued, next: Issued, mut state: Forwarding) -> Step<Forwarding> {
    if drains_valu(next) {
        return Step::Resolved;
    }
    let may_start_second = state.valus <= Forwarding::MOST_BETWEEN_PRODUCERS;
    if !next.is_valu() {
        state.exec_has_changed |= may_start_second && next.inst.writes_exec();
        return Step::Pending(state);
    }
    let is_in_range = |producer: usize| state.valus <= producer + 1 + Forwarding::MOST_BEFORE_CONSUMER;
    let second_results =
        (0..).zip(state.second_results).filter_map(|(producer, reg)| reg.filter(|_| is_in_range(producer)));
    // Only VGPRs are forwarded, so a carry in an SGPR neither meets the hazard nor ends it.
    if any_overlap(second_results, next.sources()) && any_overlap(vgpr_results(first), next.sources()) {
        return Step::Fault("needs a wait, as exec has changed since");
    }
    let is_last_possible_consumer = state.valus > Forwarding::MOST_BETWEEN_PRODUCERS + Forwarding::MOST_BEFORE_CONSUMER;
    if is_last_possible_consumer || any_overlap(vgpr_results(first), next.inst.def_registers()) {
        return Step::Resolved;
    }
    if may_start_second && state.exec_has_changed {
        let result = next.inst.defs[0].reg().filter(|reg| reg.bank == Bank::Vector);
        state.second_results[state.valus] = result.map(|reg| reg.part(0, 1));
    }
    state.valus += 1;
    Step::Pending(state)
}

fn step_wmma_factor(first: Issued, next: Issued) -> Step<()> {
    let factors = next.inst.use_registers().take(2);
    if next.opcode.has(Flags::WAVE_MATRIX) && any_overlap(first.inst.def_registers(), factors) {
        Step::Fault("multiplies too soon by the result of")
    } else if next.is_valu() || leaves_function(next) {
        Step::Resolved
    } else {
        Step::Pending(())
    }
}

/// The unit that has written an SGPR.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Alu {
    Scalar,
    Vector,
}

impl Alu {
    fn of(writer: Issued) -> Alu {
        if writer.is_valu() { Alu::Vector } else { Alu::Scalar }
    }
}

/// Follows one dword that was read as a lane mask. The state is the `writer` that has overwritten it since, if any has.
fn step_mask_write(mask: Reg, next: Issued, writer: Option<Alu>) -> Step<Option<Alu>> {
    match writer {
        Some(alu) => step_unprotected_write(alu, mask, next, writer),
        None if next.is_call() || next.format() == Format::Smem && next.writes(mask) => Step::Resolved,
        None => Step::Pending(next.writes(mask).then(|| Alu::of(next))),
    }
}

/// Follows a write of an SGPR that the hardware does not interlock. The state stays as it is.
fn step_unprotected_write<State>(writer: Alu, written: Reg, next: Issued, state: State) -> Step<State> {
    let counter = match writer {
        Alu::Scalar => Dependencies::SCALAR_WRITES,
        Alu::Vector if written.overlaps(Reg::vcc(2)) => Dependencies::VECTOR_WRITES_OF_VCC,
        Alu::Vector => Dependencies::VECTOR_WRITES_OF_SGPRS,
    };
    let is_read_by_alu = (next.is_valu() || next.is_salu()) && next.sources().any(|reg| reg.overlaps(written));
    if waits_for(next, counter) {
        Step::Resolved
    } else if leaves_function(next) {
        Step::Fault("leaves the function without waiting for the SGPRs after")
    } else if !is_read_by_alu {
        Step::Pending(state)
    } else if writer == Alu::Vector && next.is_salu() {
        // The SALU is interlocked against the VALU.
        Step::Resolved
    } else {
        Step::Fault("reads an SGPR too soon after")
    }
}
