//! Tidies branches: skips empty blocks, falls through, and runs short masked regions regardless.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavesmith_isa::{Flags, Opcode};

use crate::mir::{Bank, BlockId, Function, Inst, Op, Operand};

/// Running this many instructions with no lanes costs less than the branch that would skip them.
const SHORT_REGION: usize = 6;

const OPPOSITES: [(Opcode, Opcode); 3] = [
    (Opcode::SCbranchScc0, Opcode::SCbranchScc1),
    (Opcode::SCbranchVccz, Opcode::SCbranchVccnz),
    (Opcode::SCbranchExecz, Opcode::SCbranchExecnz),
];

pub fn opposite(opcode: Opcode) -> Option<Opcode> {
    OPPOSITES.iter().find_map(|&(one, other)| (opcode == one).then_some(other).or((opcode == other).then_some(one)))
}

pub fn tidy_branches(function: &mut Function) {
    bypass_empty_blocks(function);
    // The next block that has instructions; the empty ones are never entered.
    let mut next = None;
    let mut following = SecondaryMap::new();
    for (id, block) in function.blocks.iter_mut().rev() {
        following[id] = next;
        if !block.insts.is_empty() {
            fall_through(&mut block.insts, next);
            next = Some(id);
        }
    }
    for id in function.blocks.keys() {
        let Some(last) = function.blocks[id].insts.last().filter(|inst| inst.is(Opcode::SCbranchExecz)) else {
            continue;
        };
        let Some(region) = following[id].filter(|&region| following[region] == last.branch_target()) else { continue };
        let insts = &function.blocks[region].insts;
        if insts.len() <= SHORT_REGION && insts.iter().all(is_idle_without_lanes) {
            function.blocks[id].insts.pop();
        }
    }
}

/// Whether an instruction has no effect that matters, and no long latency, when `exec` is zero.
fn is_idle_without_lanes(inst: &Inst) -> bool {
    let Some(opcode) = inst.opcode() else { return false };
    let reads_one_lane =
        opcode == Opcode::VReadfirstlaneB32 || opcode.has(Flags::IGNORES_EXEC | Flags::MATRIX | Flags::WAVE_MATRIX);
    let is_arithmetic = opcode.format().is_vector_alu() || opcode.format().is_scalar_alu();
    let writes_state = inst.def_registers().any(|reg| reg.bank == Bank::Scalar && !reg.is_allocatable())
        || inst.defs[0] == crate::abi::STACK_POINTER.into();
    is_arithmetic
        && !reads_one_lane
        && !writes_state
        && !opcode.has(Flags::SIDE_EFFECTS | Flags::BRANCH | Flags::WRITES_EXEC)
}

/// Sends branches past blocks that only jump forward, and empties those blocks.
fn bypass_empty_blocks(function: &mut Function) {
    let mut destination: Vec<BlockId> = function.blocks.keys().collect();
    for (id, block) in function.blocks.iter_mut().skip(1).rev() {
        if let [jump] = block.insts[..]
            && let Some(target) = jump.branch_target().filter(|&target| target > id)
        {
            destination[id.index()] = destination[target.index()];
            block.insts.clear();
        }
    }
    for block in function.blocks.values_mut() {
        let start = block.branches_start();
        for inst in &mut block.insts[start..] {
            if let Operand::Block(target) = &mut inst.uses[0] {
                *target = destination[target.index()];
            }
        }
    }
}

fn fall_through(insts: &mut Vec<Inst>, next: Option<BlockId>) {
    if let [.., conditional, jump] = &mut insts[..]
        && jump.is(Opcode::SBranch)
        && let Some(opposite) = conditional.opcode().and_then(opposite)
    {
        if conditional.uses[0] == jump.uses[0] {
            *conditional = *jump;
            insts.pop();
        } else if conditional.branch_target() == next {
            conditional.op = Op::Real(opposite);
            std::mem::swap(&mut conditional.uses[0], &mut jump.uses[0]);
        }
    }
    insts.pop_if(|jump| jump.is(Opcode::SBranch) && jump.branch_target() == next);
}
