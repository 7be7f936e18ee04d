//! Folds branches that can go only one way, deletes the blocks that nothing reaches, and replaces the phis that are
//! left with one entry. Leaves the blocks in reverse postorder, so definitions come before all uses but phis.

use cranelift_entity::EntityRef;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Context, DepthFirst, Op, Replacements, Value};

use super::set_terminator;
use crate::pipeline::Unit;

pub(crate) fn run(unit: &mut Unit<'_>) -> Result<()> {
    remove_unreachable(unit.module, unit.body);
    Ok(())
}

pub(super) fn remove_unreachable(context: &Context, body: &mut Body) {
    if body.layout.len() == 1 {
        return;
    }
    // For each folded branch, the successor that lost an edge.
    let mut lost_edge = vec![None; body.blocks.len()];
    for index in 0..body.layout.len() {
        let block = body.layout[index];
        let branch = &body[body.terminator(block)];
        if let (Op::CondBr, &[condition], &[if_true, if_false]) = (branch.op, &branch.operands[..], &branch.blocks[..])
            && (if_true == if_false || context.int_value(condition).is_some() || context.is_undefined(condition))
        {
            let (kept, lost) = if condition == Value::TRUE { (if_true, if_false) } else { (if_false, if_true) };
            set_terminator(body, block, Op::Br, &[], &[kept]);
            lost_edge[block.index()] = Some(lost);
        }
    }
    let walk = DepthFirst::new(body.blocks.len(), body.entry(), |block| body.successors(block));
    body.layout = walk.postorder.iter().rev().copied().collect();
    let mut replacements = Replacements::default();
    let mut dropped_by = vec![None; body.blocks.len()];
    for &block in walk.postorder.iter().rev() {
        for index in 0..body.phis(block).len() {
            let phi = body[block].insts[index];
            let stays = |&(from, _): &(Block, Value)| {
                let is_lost =
                    lost_edge[from.index()] == Some(block) && dropped_by[from.index()].replace(phi) != Some(phi);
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
