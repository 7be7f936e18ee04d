//! Folds branches that can go only one way, deletes the blocks that nothing reaches, and replaces the phis that are
//! left with one entry. Leaves the blocks in reverse postorder, so definitions come before all uses but phis.

use cranelift_entity::EntityRef;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Context, DepthFirst, Instruction, Op, Replacements, Value};

use super::set_terminator;
use crate::pipeline::Unit;

pub(crate) fn run(unit: &mut Unit<'_>) -> Result<()> {
    remove_unreachable(unit.module, unit.body);
    Ok(())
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

pub(crate) fn remove_unreachable(context: &Context, body: &mut Body) {
    if body.layout.len() == 1 {
        return;
    }
    // For each folded branch, the successor that keeps one edge.
    let mut kept_edge = vec![None; body.blocks.len()];
    for index in 0..body.layout.len() {
        let block = body.layout[index];
        if let Some(kept) = only_target(context, &body[body.terminator(block)]) {
            set_terminator(body, block, Op::Br, &[], &[kept]);
            kept_edge[block.index()] = Some(kept);
        }
    }
    let walk = DepthFirst::new(body.blocks.len(), body.entry(), |block| body.successors(block));
    body.layout = walk.postorder.iter().rev().copied().collect();
    let mut replacements = Replacements::default();
    let mut seen_by = vec![None; body.blocks.len()];
    for &block in walk.postorder.iter().rev() {
        for index in 0..body.phis(block).len() {
            let phi = body[block].insts[index];
            let stays = |&(from, _): &(Block, Value)| {
                let is_lost = kept_edge[from.index()]
                    .is_some_and(|kept| kept != block || seen_by[from.index()].replace(phi) == Some(phi));
                !is_lost && walk.number[from.index()] != DepthFirst::UNREACHED
            };
            (body[phi].blocks, body[phi].operands) = body[phi].incoming().filter(stays).unzip();
            if let [only] = body[phi].operands[..] {
                replacements.insert(phi, only);
            }
        }
    }
    replacements.apply(body);
}
