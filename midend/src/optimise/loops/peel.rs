//! `loop-peel`: copies a small loop's first iteration, if a flag that the loop tests is the same in all later ones, or
//! the loop asks whether its counter is still at the start.

use wavesmith_frontend::ir::{Flags, Inst, Instruction, IntPredicate, Op, Type};

use super::hints::{UnrollHint, unroll_hint};
use super::{analyse, copies_keep_order, instructions, may_copy, simplified_loops};
use crate::analysis::LoopAnalysis;
use crate::context::FunctionContext;
use crate::optimise::clone_region::RegionCloner;
use crate::optimise::cost::cost_of_blocks;

/// The greatest cost of a loop that is peeled.
const MAX_COST: u64 = 60;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    if ctx.size_goal().is_some() {
        return false;
    }
    let Some(nest) = simplified_loops(ctx) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let is_innermost = nest.innermost_loops();
    let subjects = nest.loops.keys().filter(|&id| is_innermost[id]).map(|id| analyse(module, body, &nest, id));
    let chosen: Vec<_> = subjects
        .filter(|&the_loop| should_peel(the_loop))
        .map(|the_loop| (nest.blocks(the_loop.id), the_loop.edges.preheader))
        .collect();
    if chosen.is_empty() {
        return false;
    }
    let cloner = RegionCloner::new(body, chosen.iter().map(|&(blocks, _)| blocks));
    for (blocks, preheader) in chosen {
        cloner.peel(module, body, blocks, preheader);
    }
    cloner.finish(ctx);
    true
}

fn should_peel(the_loop: LoopAnalysis<'_>) -> bool {
    let module = the_loop.module;
    let body = the_loop.body;
    let settles = |&phi: &Inst| {
        let (first, later) = the_loop.inputs(phi);
        body[phi].ty == Type::I1 && first != later && module.int_value(later).is_some()
    };
    // The no-wrap flag shows that the counter never returns to its start.
    let tests_for_start = |compare: &Instruction| {
        matches!(compare.op, Op::ICmp(IntPredicate::Eq | IntPredicate::Ne))
            && the_loop.induction(compare.operands[0]).is_some_and(|counter| {
                counter.start == compare.operands[1]
                    && module.int_value(counter.start).is_some()
                    && counter.flags != Flags::NONE
            })
    };
    (body.phis(the_loop.header).iter().any(settles) || instructions(body, the_loop.blocks()).any(tests_for_start))
        && unroll_hint(the_loop) != UnrollHint::Disable
        && cost_of_blocks(module, body, the_loop.blocks()) <= MAX_COST
        && may_copy(the_loop)
        && copies_keep_order(the_loop)
}
