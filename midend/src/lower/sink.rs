//! Moves arithmetic into the side of a branch that needs it, so that a wave that goes the other way is spared it.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Block, Inst, Op, Value};

use crate::analysis::Effects;
use crate::context::FunctionContext;

/// The most branches that one instruction passes.
const MOST_STEPS: usize = 8;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    let may_sink =
        body.layout.len() > 1 && !body.all_insts().any(|inst| body[inst].intrinsic() == Some(Intrinsic::AmdgcnSSetreg));
    let Some(nest) = may_sink.then(|| ctx.analyses.loops(body)).flatten() else { return Ok(()) };
    let number = |block: &Block| nest.dominators.preorder_number(*block);
    // The first and the last block, in the dominator tree's order, that needs each result. What dominates both, does all.
    let mut needed_in: SecondaryMap<Inst, Option<[Block; 2]>> = SecondaryMap::new();
    let need = |needed_in: &mut SecondaryMap<Inst, Option<[Block; 2]>>, value: Value, block: Block| {
        if let Some(inst) = value.as_inst() {
            let [first, last] = needed_in[inst].get_or_insert([block; 2]);
            (*first, *last) = (std::cmp::min_by_key(*first, block, number), std::cmp::max_by_key(*last, block, number));
        }
    };
    for &phi in nest.order.iter().flat_map(|&block| body.phis(block)) {
        body[phi].incoming().for_each(|(block, value)| need(&mut needed_in, value, block));
    }
    let mut arriving: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    for &block in nest.order.iter().rev() {
        for &inst in body[block].insts.iter().rev().filter(|&&inst| body[inst].op != Op::Phi) {
            let effects = Effects::of(module, &body[inst]);
            let deeper = |&from: &Block| {
                let is_only_way = |side: Block| {
                    nest.cfg.predecessors(side) == [from] && nest.innermost_loop(side) == nest.innermost_loop(from)
                };
                let needs = needed_in[inst].filter(|_| effects.may_speculate())?;
                let mut sides = body.successors(from).iter().copied();
                sides.find(|&side| is_only_way(side) && needs.iter().all(|&user| nest.dominators.dominates(side, user)))
            };
            let home = std::iter::successors(Some(block), deeper).take(MOST_STEPS + 1).last().unwrap_or(block);
            arriving[home].extend((home != block).then_some(inst));
            for &operand in &body[inst].operands {
                // What is read across lanes stays with all the lanes that computed it.
                let origin = body.definition(operand).filter(|_| effects.is_convergent()).map(|origin| origin.parent);
                need(&mut needed_in, operand, origin.unwrap_or(home));
            }
        }
    }
    for (block, insts) in arriving.iter() {
        insts.iter().for_each(|&inst| body[inst].parent = block);
    }
    for &block in &nest.order {
        let (phis, mut insts) = (body.phis(block).len(), std::mem::take(&mut body[block].insts));
        insts.retain(|&inst| body[inst].parent == block);
        insts.splice(phis..phis, arriving[block].iter().rev().copied());
        body[block].insts = insts;
    }
    Ok(())
}
