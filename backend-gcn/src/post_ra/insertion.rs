//! A solver for forward dataflow problems whose answer is a set of instructions to insert.
//!
//! The passes for waits and hazards use it. It needs the final layout, and follows the wave's edges. A block is planned
//! again whenever its entry state grows, and the function is changed only once every state is stable.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use wavesmith_isa::{Form, Opcode, Register, Target};

use crate::mir::{BlockId, Function, Inst, MaskOps, Operand, Reg};

/// One instruction in the plan for a block.
#[derive(Clone, Copy)]
pub(super) enum Planned {
    /// The instruction that has this index in the block now.
    Existing(u32),
    /// The [`padding_instruction`] with this opcode and immediate.
    Inserted(Opcode, u16),
}

/// Builds a wait, or another instruction that computes nothing. If the opcode has a result, that goes to `null`.
pub fn padding_instruction(opcode: Opcode, immediate: u16, target: &Target) -> Inst {
    let null = Reg::fixed(Register::NULL);
    let zero = Operand::integer(0);
    let mut inst = Inst::immediate(opcode, immediate);
    match opcode {
        Opcode::SWaitcntVscnt => inst.uses[0] = null.into(),
        Opcode::SMovB32 => inst = Inst::new(opcode, &[null.into()], &[zero]),
        Opcode::VCmpEqU32 => {
            let mask = null.part(0, MaskOps::of(target).dwords);
            inst = Inst { form: Form::E64, ..Inst::new(opcode, &[mask.into()], &[zero, zero]) };
        }
        _ => debug_assert!(opcode.info().defs.is_empty() && opcode.info().uses.is_empty()),
    }
    inst
}

/// The instructions that the hardware runs for `inst`: those inside a statement of inline assembly, or else itself.
pub(super) fn expanded<'a>(function: &'a Function, inst: &'a Inst) -> &'a [Inst] {
    match inst.assembly() {
        Some(id) => &function.assemblies[id].insts,
        None => std::slice::from_ref(inst),
    }
}

pub(super) trait InsertionProblem {
    /// What is known between blocks. The default is the state in which nothing is pending.
    type State: Clone + Default;

    /// The transfer function. It appends the block's new contents to `plan`, and returns the state at the block's end.
    fn plan_block(
        &mut self,
        function: &Function,
        insts: &[Inst],
        entry: &Self::State,
        plan: &mut Vec<Planned>,
    ) -> Self::State;

    /// Widens `state` so that it also covers `incoming`, and returns whether that changed it.
    fn join(state: &mut Self::State, incoming: &Self::State) -> bool;
}

/// Solves the problem from the state on entry to the function, and rewrites the blocks as planned.
pub(super) fn solve<Problem: InsertionProblem>(function: &mut Function, mut problem: Problem, entry: Problem::State) {
    let block_count = function.blocks.len();
    let mut entry_states = vec![Problem::State::default(); block_count];
    entry_states[0] = entry;
    // All plans share one vector, in which each block has the range of its latest. The extra eighth is a guess at
    // how much is inserted.
    let mut plans = Vec::with_capacity(function.size() * 9 / 8);
    let mut latest_plans = vec![0..0; block_count];
    let mut unvisited = 0..block_count;
    let mut to_revisit = BTreeSet::new();
    while let Some(index) = to_revisit.pop_first().or_else(|| unvisited.next()) {
        let id = BlockId::new(index);
        let start = plans.len();
        let exit = problem.plan_block(function, &function.blocks[id].insts, &entry_states[index], &mut plans);
        latest_plans[index] = start..plans.len();
        for successor in function.final_successors(id).map(BlockId::index) {
            if Problem::join(&mut entry_states[successor], &exit) && successor < unvisited.start {
                to_revisit.insert(successor);
            }
        }
    }
    for (block, range) in function.blocks.values_mut().zip(latest_plans) {
        apply(&plans[range], &mut block.insts, &function.target);
    }
}

fn apply(plan: &[Planned], insts: &mut Vec<Inst>, target: &Target) {
    let is_in_place = |(position, step): (u32, &Planned)| matches!(*step, Planned::Existing(old) if old == position);
    if plan.len() == insts.len() && (0..).zip(plan).all(is_in_place) {
        return;
    }
    let build = |step: &Planned| match *step {
        Planned::Existing(index) => insts[index as usize],
        Planned::Inserted(opcode, immediate) => padding_instruction(opcode, immediate, target),
    };
    *insts = plan.iter().map(build).collect();
}
