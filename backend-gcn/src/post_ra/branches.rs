//! Tidies the branches once the layout is final.
//!
//! It needs every block to end in an explicit branch, a return or `s_endpgm`. It sends branches past blocks that only
//! jump, lets blocks fall through, and drops an `s_cbranch_execz` that skips only a few harmless instructions.
//! Afterwards a block's successors are those of [`Function::final_successors`], and no branch leads to an empty block.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavesmith_isa::{Flags, Opcode};

use crate::abi::STACK_POINTER;
use crate::mir::{Bank, BlockId, Function, Inst, Op, Operand};

/// Running this many instructions with no lanes on costs less than the branch that would skip them.
const LONGEST_UNSKIPPED_BLOCK: usize = 6;

/// The conditional branch that is taken exactly when this one is not.
pub fn inverted_branch(opcode: Opcode) -> Option<Opcode> {
    match opcode {
        Opcode::SCbranchScc0 => Some(Opcode::SCbranchScc1),
        Opcode::SCbranchScc1 => Some(Opcode::SCbranchScc0),
        Opcode::SCbranchVccz => Some(Opcode::SCbranchVccnz),
        Opcode::SCbranchVccnz => Some(Opcode::SCbranchVccz),
        Opcode::SCbranchExecz => Some(Opcode::SCbranchExecnz),
        Opcode::SCbranchExecnz => Some(Opcode::SCbranchExecz),
        _ => None,
    }
}

/// For each block, the next one in the layout that has instructions.
type LayoutSuccessors = SecondaryMap<BlockId, Option<BlockId>>;

pub fn tidy_branches(function: &mut Function) {
    thread_jumps(function);
    let layout_successors = fall_through(function);
    remove_short_skips(function, &layout_successors);
}

/// Sends branches past the blocks that only jump forward, and empties those blocks.
fn thread_jumps(function: &mut Function) {
    let mut final_targets: Vec<BlockId> = function.blocks.keys().collect();
    // Going backwards, a jump's target already has its own final target. The entry block must stay.
    for (id, block) in function.blocks.iter_mut().skip(1).rev() {
        if let [jump] = block.insts[..]
            && let Some(target) = jump.branch_target().filter(|&target| target > id)
        {
            debug_assert!(jump.is(Opcode::SBranch), "no block falls through yet");
            final_targets[id.index()] = final_targets[target.index()];
            block.insts.clear();
        }
    }
    for block in function.blocks.values_mut() {
        let branches_start = block.branches_start();
        for branch in &mut block.insts[branches_start..] {
            if let Operand::Block(target) = &mut branch.uses[0] {
                *target = final_targets[target.index()];
            }
        }
    }
}

/// Drops each jump to the block that comes next anyway.
fn fall_through(function: &mut Function) -> LayoutSuccessors {
    let mut layout_successors = LayoutSuccessors::new();
    let mut next = None;
    for (id, block) in function.blocks.iter_mut().rev() {
        layout_successors[id] = next;
        if !block.insts.is_empty() {
            simplify_two_way_branch(&mut block.insts, next);
            block.insts.pop_if(|jump| jump.is(Opcode::SBranch) && jump.branch_target() == next);
            next = Some(id);
        }
    }
    layout_successors
}

/// Where a block ends in a conditional branch and a jump, this drops the former if both lead to one block, and inverts
/// it if it leads to `next`.
fn simplify_two_way_branch(insts: &mut Vec<Inst>, next: Option<BlockId>) {
    if let [.., conditional, jump] = &mut insts[..]
        && jump.is(Opcode::SBranch)
        && let Some(inverted) = conditional.opcode().and_then(inverted_branch)
    {
        if conditional.branch_target() == jump.branch_target() {
            insts.remove(insts.len() - 2);
        } else if conditional.branch_target() == next {
            conditional.op = Op::Real(inverted);
            std::mem::swap(&mut conditional.uses[0], &mut jump.uses[0]);
        }
    }
}

/// Drops each `s_cbranch_execz` that skips a single short block, which may as well run with no lanes on.
fn remove_short_skips(function: &mut Function, layout_successors: &LayoutSuccessors) {
    for id in function.blocks.keys() {
        let skip = function.blocks[id].insts.last().filter(|inst| inst.is(Opcode::SCbranchExecz));
        let (Some(skip), Some(skipped)) = (skip, layout_successors[id]) else { continue };
        let insts = &function.blocks[skipped].insts;
        if skip.branch_target() == layout_successors[skipped]
            && insts.len() <= LONGEST_UNSKIPPED_BLOCK
            && insts.iter().all(is_harmless_without_lanes)
        {
            function.blocks[id].insts.pop();
        }
    }
}

/// Whether an instruction has no effect that matters, and no long latency, when `exec` is zero.
fn is_harmless_without_lanes(inst: &Inst) -> bool {
    let Some(opcode) = inst.opcode() else { return false };
    let is_alu = opcode.format().is_vector_alu() || opcode.format().is_scalar_alu();
    let ignores_exec =
        opcode == Opcode::VReadfirstlaneB32 || opcode.has(Flags::IGNORES_EXEC | Flags::MATRIX | Flags::WAVE_MATRIX);
    let writes_special_register = inst.def_registers().any(|reg| reg.bank == Bank::Scalar && !reg.is_allocatable());
    let has_effects = opcode.has(Flags::SIDE_EFFECTS | Flags::BRANCH | Flags::WRITES_EXEC)
        || writes_special_register
        || inst.defs[0] == STACK_POINTER.into();
    is_alu && !ignores_exec && !has_effects
}
