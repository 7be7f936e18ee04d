//! The machine verifier. It checks that:
//!
//! - each block ends in its branches, and none falls through before the layout is final;
//! - the wave's edges and the lanes' edges agree, and vector values are touched only with their block's lanes on;
//! - in SSA form, each dword has one definition, which dominates its uses along the right edges;
//! - a virtual operand lies aligned within one tuple, and none outlives the allocation of its bank;
//! - each reader of SCC follows, in its block, an instruction that was meant to set it;
//! - a trap has the queue's address, where its handler needs that;
//! - each real instruction is one that the processor has, with operands that it can encode;
//! - no operand lies where the hardware would get it wrong;
//! - at the end, no path lacks a wait or a wait state.
//!
//! The register allocator has a checker of its own, which proves that every read finds its value.

mod dependencies;
mod errata;
mod ssa;
#[cfg(test)]
mod tests;
mod timing;
mod wait_states;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavesmith_isa::{Flags, Form, Opcode};

use crate::abi;
use crate::mir::{Bank, Block, BlockId, Function, Inst, Op, Operand, Purpose, Reg};

/// How far compilation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Ssa,
    /// Phis are gone, but instructions still name their tied uses.
    PhisEliminated,
    TwoAddress,
    ScalarsAllocated,
    Allocated,
    /// Each instruction has its form, and branches fall through.
    Final,
    /// Waits and wait states are in place.
    Timed,
}

/// Checks one function, after each of its passes.
#[derive(Default)]
pub struct Verifier {
    /// What each block held when it last passed, and at which stage. Some of the stages add rules on operands.
    passed: SecondaryMap<BlockId, Vec<Inst>>,
    passed_stage: Option<Stage>,
}

impl Verifier {
    pub fn verify(&mut self, function: &Function, stage: Stage) -> Result<(), String> {
        if self.passed_stage.replace(stage) != Some(stage)
            && matches!(stage, Stage::TwoAddress | Stage::Allocated | Stage::Final)
        {
            self.passed.clear();
        }
        verify(function, stage, &self.passed)?;
        function.blocks.iter().for_each(|(id, block)| self.passed[id].clone_from(&block.insts));
        Ok(())
    }
}

/// Whether `inst` is among the next few of `passed`, which then moves on. Most passes leave most instructions alone.
fn take_same(passed: &mut &[Inst], inst: &Inst) -> bool {
    const REACH: usize = 8;
    let is_same = |old: &Inst| {
        old.op == inst.op
            && old.defs == inst.defs
            && old.uses == inst.uses
            && old.form == inst.form
            && old.modifiers == inst.modifiers
    };
    passed.iter().take(REACH).position(is_same).map(|skipped| *passed = &passed[skipped + 1..]).is_some()
}

fn verify(function: &Function, stage: Stage, passed: &SecondaryMap<BlockId, Vec<Inst>>) -> Result<(), String> {
    let mut faults = Vec::new();
    for (id, block) in function.blocks.iter() {
        if stage < Stage::Final && !is_terminated(block) {
            faults.push(format!("{id} does not end in a branch, a return or s_endpgm"));
        }
        let (mut has_condition, branches_start) = (false, block.branches_start());
        let mut passed = &passed[id][..];
        for (index, inst) in block.insts.iter().enumerate() {
            let mut report = |fault: &str| faults.push(format!("`{}` in {id} {fault}", function.display(inst)));
            if inst.branch_target().is_some_and(|target| index < branches_start || !function.blocks.is_valid(target)) {
                report("is a branch in mid-block, or to nowhere");
            }
            if inst.op == Op::Entry && block.insts[..index].iter().any(|early| early.purpose == Purpose::Reload) {
                report("follows a reload, which could overwrite what the function starts with");
            }
            if function.target.trap_needs_queue() && lacks_queue(&block.insts[..index], inst) {
                report("traps without the queue's address in s[0:1]");
            }
            if inst.flags().contains(Flags::READS_SCC) && !has_condition && stage < Stage::Allocated {
                report("reads an SCC that nothing has set for it");
            }
            if inst.flags().contains(Flags::WRITES_SCC) {
                has_condition = inst.purpose == Purpose::Condition;
            }
            function.visit_registers(inst, |reg, _| match reg.is_virtual() {
                false => {}
                true if stage >= Stage::Allocated || stage == Stage::ScalarsAllocated && reg.bank == Bank::Scalar => {
                    report("has a register that was not allocated");
                }
                true if function.registers.data(reg).reg.bank != reg.bank || !function.registers.is_operand(reg) => {
                    report("has an operand that is not an aligned part of one tuple");
                }
                true => {}
            });
            if !take_same(&mut passed, inst)
                && let Err(fault) = check_operands(function, inst, stage)
            {
                report(&fault);
            }
        }
    }
    // The rules that follow take well-formed blocks for granted.
    if faults.is_empty() && stage < Stage::Allocated {
        ssa::check_edges(function, &mut faults);
        let check_definitions = if stage == Stage::Ssa { ssa::check_ssa } else { ssa::check_variables };
        check_definitions(function, &mut faults);
    }
    if stage == Stage::Timed {
        faults.extend(timing::verify_timing(function).err());
        faults.extend(errata::check_global_wave_syncs(function).err());
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}

fn lacks_queue(before: &[Inst], inst: &Inst) -> bool {
    let sets_queue = |earlier: &Inst| earlier.def_registers().any(|reg| reg == abi::TRAP_QUEUE);
    inst.is(Opcode::STrap) && inst.modifiers.immediate == abi::TRAP && !before.iter().rev().any(sets_queue)
}

fn is_terminated(block: &Block) -> bool {
    let ends = [Op::Real(Opcode::SBranch), Op::Real(Opcode::SEndpgm), Op::Real(Opcode::SSetpcB64), Op::Return];
    block.insts.last().is_some_and(|last| ends.contains(&last.op))
}

fn check_operands(function: &Function, inst: &Inst, stage: Stage) -> Result<(), String> {
    if let Some((to, from)) = inst.as_copy() {
        let is_legal = to.dwords == from.dwords
            && (to.bank != Bank::Scalar || from.bank == Bank::Scalar)
            && (to.bank, from.bank) != (Bank::Accumulator, Bank::Scalar);
        return if is_legal { Ok(()) } else { Err("copies between widths, or from vector to scalar".to_owned()) };
    }
    let Some(opcode) = inst.opcode() else { return Ok(()) };
    let is_overwritten =
        |source: Reg| source.is_allocatable() && inst.def_registers().any(|result| result.overlaps(source));
    if stage >= Stage::Allocated && function.sources_of_both_halves(inst).any(is_overwritten) {
        return Err("overwrites a scalar that its second half reads".to_owned());
    }
    if stage >= Stage::Allocated {
        errata::check_operands(function, inst, opcode)?;
    }
    let stand_in = with_stand_ins(&if stage < Stage::TwoAddress { in_two_address_form(inst) } else { *inst });
    let validate = |form| Inst { form, ..stand_in }.physical(opcode).validate(&function.target);
    let may_grow = stage < Stage::Final && inst.form == Form::Native && opcode.format().is_short_vector_alu();
    let result = validate(inst.form).or_else(|fault| if may_grow { validate(Form::E64) } else { Err(fault) });
    result.map_err(|fault| format!("is illegal: {fault}"))
}

/// The instruction as the two-address pass will leave it.
fn in_two_address_form(inst: &Inst) -> Inst {
    let mut tied = *inst;
    if inst.reads_destination() {
        Inst::TIED_USES.into_iter().take(inst.def_registers().count()).for_each(|at| tied.uses[at] = Operand::Off);
    } else if let Some((position, source, result)) = inst.explicit_tie() {
        tied.uses[position] = Reg { dwords: source.dwords, ..result }.into();
    }
    tied
}

/// The instruction with a physical register for each virtual one; those that start alike still do.
fn with_stand_ins(inst: &Inst) -> Inst {
    let mut seen: SmallVec<[u32; 6]> = SmallVec::new();
    let mut result = *inst;
    for operand in result.defs.iter_mut().chain(&mut result.uses) {
        if let Operand::Reg(reg) = operand
            && reg.is_virtual()
        {
            seen.push(reg.first);
            let slot = seen.iter().position(|&first| first == reg.first).unwrap_or(0) as u32;
            *reg = Reg::physical(reg.bank, if reg.bank == Bank::Scalar { 16 } else { 32 } * slot, reg.dwords);
        }
    }
    result
}
