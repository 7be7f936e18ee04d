//! `loop-rotate`: moves a loop's test from its top to its bottom, by copying the header for the first time round.

use wavesmith_frontend::ir::{Block, Op};

use super::{Edges, instructions, loop_hints, simplified_nest};
use crate::analysis::Effects;
use crate::context::FunctionContext;
use crate::optimise::duplicate::Duplicator;

const MAX_HEADER_SIZE: usize = 16;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let Some(nest) = simplified_nest(ctx) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let mut chosen: Vec<([Block; 1], Edges)> = Vec::new();
    for (each, data) in nest.loops.iter() {
        let (header, edges) = (data.header, Edges::of(&nest, each));
        let exits = |block| body.successors(block).iter().any(|&next| !nest.contains(each, next));
        let may_copy = instructions(body, &[header]).all(|instruction| {
            let effects = Effects::of(module, instruction);
            effects.may_duplicate() && !effects.is_convergent() && !matches!(instruction.op, Op::Alloca(..))
        });
        let is_small = body[header].insts.len() - body.phis(header).len() <= MAX_HEADER_SIZE;
        let branch = &body[body.terminator(header)];
        let is_test = branch.op == Op::CondBr && branch.operands[0].as_constant().is_none();
        if may_copy && is_small && is_test && exits(header) && !exits(edges.latch) {
            chosen.push(([header], edges));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let duplicator = Duplicator::new(body, chosen.iter().map(|entry| &entry.0[..]));
    for (header, edges) in &chosen {
        duplicator.peel(module, body, header, edges.preheader);
        // The header becomes the latch, which carries the loop's hints.
        let (old, new) = (body.terminator(edges.latch), body.terminator(header[0]));
        body[new].metadata = loop_hints(module, std::mem::take(&mut body[old].metadata));
    }
    duplicator.finish(ctx);
    true
}
