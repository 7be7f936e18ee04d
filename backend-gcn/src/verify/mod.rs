//! The machine verifier. It needs only to be told how far compilation has come, and checks that:
//!
//! - each block ends in its branches, and none falls through before the layout is final;
//! - the wave's edges and the lanes' edges agree, and vector values are touched only with their block's lanes on;
//! - in SSA form, each dword has one definition, which dominates its uses along the right edges;
//! - a virtual operand lies aligned within one tuple, and none outlives the allocation of its bank;
//! - each reader of SCC follows, in its block, an instruction that was meant to set it;
//! - a trap has the queue's address, where its handler needs that;
//! - each real instruction is one that the processor has, with operands that it can encode;
//! - no operand lies where the hardware would get it wrong;
//! - at the end, no path lacks a wait, a wait state or the cure for a hazard.
//!
//! The register allocator has a checker of its own, which proves that every read finds its value.

mod cdna5_hazards;
mod errata;
mod operands;
mod paths;
mod rdna_hazards;
mod ssa;
mod stage;
#[cfg(test)]
mod tests;
mod timing;
mod wait_states;
mod waits;

use cranelift_entity::SecondaryMap;
use wavesmith_isa::{Flags, Opcode};

use crate::abi;
use crate::mir::{Block, BlockId, Function, Inst, Op, Purpose};

pub use stage::Stage;

/// Checks one function, after each of its passes.
#[derive(Default)]
pub struct Verifier {
    /// The instructions that each block had when it last passed. Most passes leave most instructions alone, and the
    /// operands of those need not be checked again.
    verified: SecondaryMap<BlockId, Vec<Inst>>,
    last_stage: Option<Stage>,
}

impl Verifier {
    /// Returns the faults, one on each line, if there are any.
    pub fn verify(&mut self, function: &Function, stage: Stage) -> Result<(), String> {
        if self.last_stage != Some(stage) && operands::has_new_rules(stage) {
            self.verified.clear();
        }
        self.last_stage = Some(stage);

        let mut faults = Vec::new();
        for id in function.blocks.keys() {
            check_block(function, id, stage, &self.verified[id], &mut faults);
        }
        // These rules take well-formed blocks for granted.
        if faults.is_empty() && stage < Stage::Allocated {
            ssa::check_edges(function, &mut faults);
            if stage == Stage::Ssa {
                ssa::check_ssa(function, &mut faults);
            } else {
                ssa::check_variables(function, &mut faults);
            }
        }
        if stage == Stage::Timed {
            faults.extend(timing::check_timing(function).err());
            faults.extend(errata::check_global_wave_syncs(function).err());
        }
        if !faults.is_empty() {
            return Err(faults.join("\n"));
        }
        for (id, block) in function.blocks.iter() {
            self.verified[id].clone_from(&block.insts);
        }
        Ok(())
    }
}

/// Checks the rules that concern one block alone. `verified` has the instructions that it had when it last passed.
fn check_block(function: &Function, id: BlockId, stage: Stage, mut verified: &[Inst], faults: &mut Vec<String>) {
    let block = &function.blocks[id];
    if stage < Stage::Final && !is_terminated(block) {
        faults.push(format!("{id} does not end in a branch, a return or s_endpgm"));
    }
    let branches_start = block.branches_start();
    let mut scc_holds_condition = false;
    for (index, inst) in block.insts.iter().enumerate() {
        let earlier = &block.insts[..index];
        let mut report = |fault: &str| faults.push(format!("`{}` in {id} {fault}", function.display(inst)));
        if inst.branch_target().is_some_and(|target| index < branches_start || !function.blocks.is_valid(target)) {
            report("is a branch in mid-block, or to nowhere");
        }
        if inst.op == Op::Entry && earlier.iter().any(|earlier| earlier.purpose == Purpose::Reload) {
            report("follows a reload, which could overwrite what the function starts with");
        }
        if function.target.trap_needs_queue() && is_trap_without_queue(inst, earlier) {
            report("traps without the queue's address in s[0:1]");
        }
        if inst.flags().contains(Flags::READS_SCC) && !scc_holds_condition && stage < Stage::Allocated {
            report("reads an SCC that nothing has set for it");
        }
        if inst.flags().contains(Flags::WRITES_SCC) {
            scc_holds_condition = inst.purpose == Purpose::Condition;
        }
        function.visit_registers(inst, |reg, _| {
            if let Err(fault) = operands::check_virtual_register(function, reg, stage) {
                report(fault);
            }
        });
        if let Some(position) = find_nearby(verified, inst) {
            verified = &verified[position + 1..];
        } else if let Err(fault) = operands::check_operands(function, inst, stage) {
            report(&fault);
        }
    }
}

/// The position among the first few of `insts` of one that would be encoded as `inst` is.
fn find_nearby(insts: &[Inst], inst: &Inst) -> Option<usize> {
    const SEARCH_WINDOW: usize = 8;
    insts.iter().take(SEARCH_WINDOW).position(|other| {
        other.op == inst.op
            && other.defs == inst.defs
            && other.uses == inst.uses
            && other.form == inst.form
            && other.modifiers == inst.modifiers
    })
}

fn is_terminated(block: &Block) -> bool {
    let terminators = [
        Op::Real(Opcode::SBranch),
        Op::Real(Opcode::SEndpgm),
        Op::Real(Opcode::SSetpcB64),
        Op::Return,
        Op::FallThrough,
    ];
    block.insts.last().is_some_and(|last| terminators.contains(&last.op))
}

/// Whether `inst` is the trap of `llvm.trap`, and none of the `earlier` instructions of its block passes it the queue.
fn is_trap_without_queue(inst: &Inst, earlier: &[Inst]) -> bool {
    let sets_queue = |earlier: &Inst| earlier.def_registers().any(|reg| reg == abi::TRAP_QUEUE);
    inst.is(Opcode::STrap) && inst.modifiers.immediate == abi::TRAP && !earlier.iter().rev().any(sets_queue)
}
