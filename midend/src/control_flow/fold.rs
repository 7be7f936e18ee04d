//! Folds the branches that can go only one way, without changing which lanes meet.
//!
//! A fold can cut a block off from its loop's latch, as when a flag that ends the loop turns out to be set on every path
//! from the block. Lanes would then run it together after the loop, instead of round by round. So where the block
//! depends on other lanes, it gets a pin. Pins are worked out afresh each time, and go when nothing needs them.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Context, Declarations, Instruction, Op, Value};

use super::pins::{add_pins, is_pin};
use super::set_terminator;
use super::unreachable::{Fold, apply_folds};
use crate::analysis::{CalleeSummaries, Loop, LoopNest, LoopSynchronisation, Synchronisation, has_back_edge};
use crate::context::FunctionContext;

pub(crate) fn run(ctx: &mut FunctionContext<'_>, callees: &CalleeSummaries) -> Result<()> {
    fold_branches(ctx, callees);
    Ok(())
}

/// Folds constant branches, deletes unreachable blocks and puts the rest in reverse postorder.
/// Every call is taken to depend on other lanes.
pub(crate) fn clean_up_cfg(ctx: &mut FunctionContext<'_>) {
    fold_branches(ctx, &CalleeSummaries::default());
}

/// Where a conditional branch or a switch goes, if it can go only one way.
pub(crate) fn only_target(context: &Context, branch: &Instruction) -> Option<Block> {
    let (&tested, cases) = branch.operands.split_first().filter(|_| matches!(branch.op, Op::CondBr | Op::Switch))?;
    let edge = match branch.op {
        _ if branch.blocks.iter().all(|&target| target == branch.blocks[0]) => 0,
        _ if context.int_value(tested).is_none() && !context.is_undefined(tested) => return None,
        Op::CondBr => usize::from(tested != Value::TRUE),
        _ => cases.iter().position(|&case| case == tested).map_or(0, |case| case + 1),
    };
    Some(branch.blocks[edge])
}

/// The successors that a lane can go to, which leaves out pins.
pub(crate) fn taken_successors<'a>(context: &Context, body: &'a Body, block: Block) -> &'a [Block] {
    let (branch, all) = (&body[body.terminator(block)], body.successors(block));
    let only = only_target(context, branch).and_then(|only| all.iter().find(|&&next| next == only));
    only.map_or(all, std::slice::from_ref)
}

/// Also deletes the blocks that nothing reaches, and leaves the rest in reverse postorder.
fn fold_branches(ctx: &mut FunctionContext<'_>, callees: &CalleeSummaries) {
    let (module, body) = (ctx.module, &mut *ctx.body);
    if body.layout.len() == 1 {
        return;
    }
    let fold_of = |&block: &Block| Some(Fold { block, kept: only_target(module, &body[body.terminator(block)])? });
    let mut folds: Vec<Fold> = body.layout.iter().filter_map(fold_of).collect();
    let is_at_risk = !folds.is_empty() && has_back_edge(body) && callees.depends_on_other_lanes(module, body);
    let before = if is_at_risk { ctx.analyses.loops(body) } else { None };
    let Some(before) = before.filter(|nest| folds.iter().any(|fold| may_shrink_loop(body, nest, fold))) else {
        return apply_folds(body, &folds);
    };
    let after = nest_after(body, &folds);
    let mut pins = Vec::new();
    let mut has_pin = SecondaryMap::<Block, bool>::new();
    for (block, header) in blocks_to_pin(module, callees, body, &before, &after) {
        let branch = body.terminator(block);
        if is_pin(&body[branch], header) {
            has_pin[block] = true;
        } else {
            pins.push((branch, header));
        }
    }
    folds.retain(|fold| !has_pin[fold.block]);
    apply_folds(body, &folds);
    if !pins.is_empty() {
        add_pins(module, body, &pins);
    }
}

/// While every fold's edges all stay in its innermost loop, each block keeps a path to its loop's latch.
fn may_shrink_loop(body: &Body, nest: &LoopNest, fold: &Fold) -> bool {
    let Some(innermost) = nest.innermost_loop(fold.block) else { return false };
    body.successors(fold.block).iter().any(|&next| !nest.contains(innermost, next))
}

/// The loops that the body would have after the folds.
fn nest_after(body: &mut Body, folds: &[Fold]) -> LoopNest {
    let branches: Vec<Instruction> = folds.iter().map(|fold| body[body.terminator(fold.block)].clone()).collect();
    for fold in folds {
        set_terminator(body, fold.block, Op::Br, &[], &[fold.kept]);
    }
    let nest = LoopNest::new(body).expect("deleting edges keeps a graph reducible");
    for (fold, branch) in folds.iter().zip(branches) {
        let terminator = body.terminator(fold.block);
        body[terminator] = branch;
    }
    nest
}

/// The blocks that need a pin at their end, each with the header that it goes to.
fn blocks_to_pin(
    module: &Declarations,
    callees: &CalleeSummaries,
    body: &Body,
    before: &LoopNest,
    after: &LoopNest,
) -> Vec<(Block, Block)> {
    let sensitive = sensitive_blocks(module, callees, body, before, after);
    // Each old loop maps to the innermost loop around it, itself included, that still repeats.
    let mut survivor: SecondaryMap<Loop, Option<Loop>> = SecondaryMap::new();
    for (old, data) in before.loops.iter().rev() {
        survivor[old] = after.loop_headed_by(data.header).or(data.parent.and_then(|parent| survivor[parent]));
    }
    let mut pins = Vec::new();
    let mut held_in: SecondaryMap<Block, Option<Loop>> = SecondaryMap::new();
    for &block in after.order.iter().rev() {
        let Some(home) = before.loop_around(block).and_then(|old| survivor[old]) else { continue };
        if after.contains(home, block) {
            continue;
        }
        if taken_successors(module, body, block).iter().any(|&next| held_in[next] == Some(home)) {
            held_in[block] = Some(home);
        } else if sensitive[block] {
            held_in[block] = Some(home);
            pins.push((block, after.loops[home].header));
        }
    }
    pins
}

/// The blocks that must stay in their loops. A header stands for its whole loop.
fn sensitive_blocks(
    module: &Declarations,
    callees: &CalleeSummaries,
    body: &Body,
    before: &LoopNest,
    after: &LoopNest,
) -> SecondaryMap<Block, bool> {
    let blocks_in_loops = after.order.iter().copied().filter(|&block| before.innermost_loop(block).is_some());
    let LoopSynchronisation { blocks: mut effects, loops: loop_effects } =
        LoopSynchronisation::new(module, callees, body, before, blocks_in_loops);
    for (each, data) in before.loops.iter() {
        if after.loop_headed_by(data.header).is_some() {
            effects[data.header] = loop_effects[each];
        }
    }
    let mut nest_has_barrier = SecondaryMap::<Loop, bool>::new();
    for (each, data) in before.loops.iter().rev() {
        nest_has_barrier[each] = match data.parent {
            Some(parent) => nest_has_barrier[parent],
            None => loop_effects[each].contains(Synchronisation::BARRIER),
        };
    }
    let mut sensitive = SecondaryMap::new();
    for &block in &after.order {
        // The lanes that stay in the loop may read a plain write after their next barrier.
        let is_published = effects[block].contains(Synchronisation::SHARED_WRITE)
            && before.innermost_loop(block).is_some_and(|innermost| nest_has_barrier[innermost]);
        sensitive[block] = effects[block].depends_on_other_lanes() || is_published;
    }
    sensitive
}
