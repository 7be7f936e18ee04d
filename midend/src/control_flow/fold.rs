//! Folds the branches that can go only one way, without changing which lanes meet.
//!
//! Folding can cut a block off from its loop's latch, as when a flag that ends the loop turns out to be set on every
//! path from the block. Lanes would then run the block together after the loop, instead of iteration by iteration. So
//! the loops are compared before and after the folds, and a block that has left its loop and depends on other lanes
//! gets a [fake back edge](super::fake_back_edges). Those edges are worked out afresh each time, so one that nothing
//! needs any more is folded away.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Context, Declarations, Instruction, Op, Value};

use super::fake_back_edges::{add_fake_back_edges, is_fake_back_edge};
use super::set_terminator;
use super::unreachable::{BranchFold, apply_folds};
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
    if !matches!(branch.op, Op::CondBr | Op::Switch) {
        return None;
    }
    let (&tested, cases) = branch.operands.split_first()?;
    if branch.blocks.iter().all(|&target| target == branch.blocks[0]) {
        return Some(branch.blocks[0]);
    }
    if context.int_value(tested).is_none() && !context.is_undefined(tested) {
        return None;
    }
    let edge = match branch.op {
        Op::CondBr if tested == Value::TRUE => 0,
        Op::CondBr => 1,
        // A switch's first target is its default.
        _ => cases.iter().position(|&case| case == tested).map_or(0, |case| case + 1),
    };
    Some(branch.blocks[edge])
}

/// The successors that a lane can really go to, which leaves out fake back edges.
pub(crate) fn taken_successors<'a>(context: &Context, body: &'a Body, block: Block) -> &'a [Block] {
    let branch = &body[body.terminator(block)];
    let all = body.successors(block);
    let only = only_target(context, branch).and_then(|only| all.iter().find(|&&next| next == only));
    only.map_or(all, std::slice::from_ref)
}

/// Folds the branches, deletes the blocks that nothing reaches, and leaves the rest in reverse postorder.
fn fold_branches(ctx: &mut FunctionContext<'_>, callees: &CalleeSummaries) {
    let (module, body) = (ctx.module, &mut *ctx.body);
    if body.layout.len() == 1 {
        return;
    }
    let fold_of =
        |&block: &Block| Some(BranchFold { block, kept: only_target(module, &body[body.terminator(block)])? });
    let mut folds: Vec<BranchFold> = body.layout.iter().filter_map(fold_of).collect();
    let may_change_convergence =
        !folds.is_empty() && has_back_edge(body) && callees.depends_on_other_lanes(module, body);
    let before = if may_change_convergence { ctx.analyses.loops(body) } else { None };
    let Some(before) = before.filter(|nest| folds.iter().any(|fold| may_shrink_loop(body, nest, fold))) else {
        return apply_folds(body, &folds);
    };
    let after = nest_after(body, &folds);
    let mut fake_edges = Vec::new();
    let mut has_fake_edge = SecondaryMap::<Block, bool>::new();
    for (block, header) in blocks_needing_fake_edges(module, callees, body, &before, &after) {
        let branch = body.terminator(block);
        if is_fake_back_edge(&body[branch], header) {
            has_fake_edge[block] = true;
        } else {
            fake_edges.push((branch, header));
        }
    }
    folds.retain(|fold| !has_fake_edge[fold.block]);
    apply_folds(body, &folds);
    if !fake_edges.is_empty() {
        add_fake_back_edges(module, body, &fake_edges);
    }
}

/// Whether a fold may take a block out of a loop. It cannot if all the branch's edges stay in its innermost loop.
fn may_shrink_loop(body: &Body, nest: &LoopNest, fold: &BranchFold) -> bool {
    let Some(innermost) = nest.innermost_loop(fold.block) else { return false };
    body.successors(fold.block).iter().any(|&next| !nest.contains(innermost, next))
}

/// The loops that the body would have after the folds.
fn nest_after(body: &mut Body, folds: &[BranchFold]) -> LoopNest {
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

/// The blocks that need a fake back edge at their end, each with the header that the edge goes to.
fn blocks_needing_fake_edges(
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
    let mut fake_edges = Vec::new();
    let mut kept_in: SecondaryMap<Block, Option<Loop>> = SecondaryMap::new();
    for &block in after.order.iter().rev() {
        let Some(surviving_loop) = before.enclosing_loop(block).and_then(|old| survivor[old]) else { continue };
        if after.contains(surviving_loop, block) {
            continue;
        }
        // One fake edge also keeps in the loop every block that leads to it.
        if taken_successors(module, body, block).iter().any(|&next| kept_in[next] == Some(surviving_loop)) {
            kept_in[block] = Some(surviving_loop);
        } else if sensitive[block] {
            kept_in[block] = Some(surviving_loop);
            fake_edges.push((block, after.loops[surviving_loop].header));
        }
    }
    fake_edges
}

/// Marks the blocks that must stay in their loops. The header of a loop that survives stands for that whole loop.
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
    for (loop_id, data) in &before.loops {
        if after.loop_headed_by(data.header).is_some() {
            effects[data.header] = loop_effects[loop_id];
        }
    }
    let mut nest_has_barrier = SecondaryMap::<Loop, bool>::new();
    for (loop_id, data) in before.loops.iter().rev() {
        nest_has_barrier[loop_id] = match data.parent {
            Some(parent) => nest_has_barrier[parent],
            None => loop_effects[loop_id].contains(Synchronisation::BARRIER),
        };
    }
    let mut sensitive = SecondaryMap::new();
    for &block in &after.order {
        // The lanes that stay in the loop may read a plain write after their next barrier.
        let is_visible_after_barrier = effects[block].contains(Synchronisation::SHARED_WRITE)
            && before.innermost_loop(block).is_some_and(|innermost| nest_has_barrier[innermost]);
        sensitive[block] = effects[block].depends_on_other_lanes() || is_visible_after_barrier;
    }
    sensitive
}
