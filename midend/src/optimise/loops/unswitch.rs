//! `simple-loop-unswitch`: moves a branch whose condition is uniform and invariant out of a small innermost loop, by
//! giving each of its sides a copy of the loop.
//!
//! A divergent branch stays, since a wave would then run both copies.

use wavesmith_frontend::ir::{Block, Builder, Op, Type, Value};

use super::{analyse, may_copy, redirect, set_condition, simplified_loops, synchronisation};
use crate::analysis::{LoopAnalysis, LoopEdges, Synchronisation, Uniformity};
use crate::context::FunctionContext;
use crate::optimise::clone_region::RegionCloner;
use crate::optimise::cost::cost_of_blocks;

/// The greatest cost of a loop that is copied.
const MAX_COST: u64 = 100;

struct Choice<'a> {
    blocks: &'a [Block],
    edges: LoopEdges,
    condition: Value,
    /// The blocks of the loop that branch on the condition.
    branches: Vec<Block>,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    ctx.size_goal().is_none()
        && run_on(ctx, |the_loop| cost_of_blocks(the_loop.module, the_loop.body, the_loop.blocks()) <= MAX_COST)
}

/// Looks only at the loops that pass a test, which must bound their size.
pub(crate) fn run_on(ctx: &mut FunctionContext<'_>, is_wanted: fn(LoopAnalysis<'_>) -> bool) -> bool {
    let Some(nest) = simplified_loops(ctx) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let is_innermost = nest.innermost_loops();
    let mut uniformity = None;
    let mut choices = Vec::new();
    for loop_id in nest.loops.keys().filter(|&id| is_innermost[id]) {
        let the_loop = analyse(module, body, &nest, loop_id);
        let invariant =
            || the_loop.blocks().iter().filter_map(|&block| Some((block, invariant_condition(the_loop, block)?)));
        if invariant().next().is_none() || !is_wanted(the_loop) || !may_have_two_copies(the_loop) {
            continue;
        }
        let uniformity = uniformity.get_or_insert_with(|| Uniformity::new(module, ctx.function, body, &nest));
        if let Some((_, condition)) = invariant().find(|&(block, _)| uniformity.is_uniform(body.terminator(block))) {
            let branches = invariant().filter(|&(_, other)| other == condition).map(|(block, _)| block).collect();
            choices.push(Choice { blocks: nest.blocks(loop_id), edges: the_loop.edges, condition, branches });
        }
    }
    if choices.is_empty() {
        return false;
    }
    let cloner = RegionCloner::new(body, choices.iter().map(|choice| choice.blocks));
    for Choice { blocks, edges, condition, branches } in choices {
        let copies = cloner.peel(module, body, blocks, edges.preheader);
        redirect(body, copies.block(edges.latch), blocks[0], copies.block(blocks[0]));
        for block in branches {
            set_condition(body, copies.block(block), true);
            set_condition(body, block, false);
        }
        let jump = body[edges.preheader].insts.pop().expect("a block has a terminator");
        let mut builder = Builder { position: body[jump].position, ..Builder::new(module, body, edges.preheader) };
        let condition = cloner.value_outside_regions(&mut builder, condition);
        // The condition may be poison, if the loop would never have reached its branch.
        let frozen = builder.emit(Op::Freeze, Type::I1, &[condition]);
        builder.cond_br(frozen, copies.block(blocks[0]), blocks[0]);
    }
    cloner.finish(ctx);
    true
}

fn invariant_condition(the_loop: LoopAnalysis<'_>, block: Block) -> Option<Value> {
    let branch = &the_loop.body[the_loop.body.terminator(block)];
    let condition = *branch.operands.first().filter(|_| branch.op == Op::CondBr)?;
    (condition.as_constant().is_none() && the_loop.is_invariant(condition)).then_some(condition)
}

fn may_have_two_copies(the_loop: LoopAnalysis<'_>) -> bool {
    // The waves of a work-group may differ in the condition, and must still meet at one barrier.
    may_copy(the_loop) && !synchronisation(the_loop).contains(Synchronisation::BARRIER)
}
