//! The loop passes, and the loop-simplify form that they share. They leave an irreducible function alone.

pub(super) mod licm;
pub(super) mod rotate;
pub(super) mod unroll;

use std::rc::Rc;

use wavesmith_frontend::ir::{Attachments, Block, Body, Builder, Context, Instruction, Op};

use crate::analysis::{Loop, LoopNest, has_back_edge};
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;
use crate::control_flow::unreachable::remove_unreachable;

/// `loop-simplify`: gives each loop a preheader and a single latch.
pub(super) fn simplify(ctx: &mut FunctionContext<'_>) -> bool {
    let blocks = ctx.body.layout.len();
    simplified_loops(ctx);
    ctx.body.layout.len() != blocks
}

/// Puts the loops in loop-simplify form and returns them. Returns `None` if there are none, or the function is
/// irreducible.
fn simplified_loops(ctx: &mut FunctionContext<'_>) -> Option<Rc<LoopNest>> {
    if !has_back_edge(ctx.body) {
        return None;
    }
    // Constant branches are folded first, since folding them later would change the loops.
    clean_up_cfg(ctx);
    let nest = ctx.analyses.loops(ctx.body)?;
    let blocks = ctx.body.layout.len();
    for (loop_id, data) in &nest.loops {
        let (latches, entries): (Vec<Block>, Vec<Block>) =
            nest.cfg.predecessors(data.header).iter().partition(|&&from| nest.contains(loop_id, from));
        if entries.len() > 1 || ctx.body[ctx.body.terminator(entries[0])].op != Op::Br {
            split_predecessors(ctx, data.header, entries);
        }
        if latches.len() > 1 {
            let metadata = ctx.body[ctx.body.terminator(latches[0])].metadata;
            let latch = split_predecessors(ctx, data.header, latches);
            let branch = ctx.body.terminator(latch);
            ctx.body[branch].metadata = loop_hints(ctx.module, metadata);
        }
    }
    if ctx.body.layout.len() == blocks {
        return Some(nest);
    }
    // `clean_up_cfg` would send each fake back edge straight to its header again, which undoes the single latch.
    remove_unreachable(ctx.body);
    ctx.analyses.loops(ctx.body)
}

/// Only the `!llvm.loop` of a latch's metadata.
fn loop_hints(context: &Context, metadata: Attachments) -> Attachments {
    super::filter_metadata(context, metadata, |kind| context.text(kind) == "llvm.loop")
}

/// Sends the edges from `sources` to `header` through a new block, which it returns.
fn split_predecessors(ctx: &mut FunctionContext<'_>, header: Block, mut sources: Vec<Block>) -> Block {
    let body = &mut *ctx.body;
    let block = body.add_block("");
    let position = body[body.terminator(header)].position;
    sources.sort_unstable();
    sources.dedup();
    for phi in body.phis(header).to_vec() {
        let (gathered, others): (Vec<_>, Vec<_>) =
            body[phi].incoming().partition(|(from, _)| sources.binary_search(from).is_ok());
        let value = if gathered.iter().all(|&(_, value)| value == gathered[0].1) {
            gathered[0].1
        } else {
            let ty = body[phi].ty;
            Builder { position, ..Builder::new(ctx.module, body, block) }.phi(ty, &gathered).into()
        };
        (body[phi].blocks, body[phi].operands) = others.into_iter().chain([(block, value)]).unzip();
    }
    Builder { position, ..Builder::new(ctx.module, body, block) }.br(header);
    for source in sources {
        let branch = body.terminator(source);
        for next in body[branch].blocks.iter_mut().filter(|next| **next == header) {
            *next = block;
        }
    }
    block
}

/// The two predecessors of a simplified loop's header.
#[derive(Clone, Copy)]
struct LoopEdges {
    preheader: Block,
    latch: Block,
}

impl LoopEdges {
    fn of(nest: &LoopNest, loop_id: Loop) -> LoopEdges {
        let &[first, second] = nest.cfg.predecessors(nest.loops[loop_id].header) else {
            panic!("a simplified loop's header must have two predecessors")
        };
        if nest.contains(loop_id, first) {
            LoopEdges { preheader: second, latch: first }
        } else {
            LoopEdges { preheader: first, latch: second }
        }
    }
}

fn instructions<'a>(body: &'a Body, blocks: &'a [Block]) -> impl Iterator<Item = &'a Instruction> {
    blocks.iter().flat_map(|&block| &body[block].insts).map(|&inst| &body[inst])
}
