//! Loop passes. They leave alone a function that has a cycle with several entries.

pub(super) mod hoist;
pub(super) mod rotate;
pub(super) mod unroll;

use std::rc::Rc;

use wavesmith_frontend::ir::{Attachments, Block, Body, Builder, Context, Instruction, Op};

use crate::analysis::{Loop, LoopNest, has_back_edge};
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;
use crate::control_flow::unreachable::remove_unreachable;

/// `loop-simplify`: gives each loop one latch, and one block outside that only jumps to its header.
pub(super) fn simplify(ctx: &mut FunctionContext<'_>) -> bool {
    let blocks = ctx.body.layout.len();
    simplified_nest(ctx);
    ctx.body.layout.len() != blocks
}

/// The loops in that form; `None` if there are none to work on.
fn simplified_nest(ctx: &mut FunctionContext<'_>) -> Option<Rc<LoopNest>> {
    has_back_edge(ctx.body).then_some(())?;
    // A branch that tidying folds later would change the loops.
    clean_up_cfg(ctx);
    let nest = ctx.analyses.loops(ctx.body)?;
    let blocks = ctx.body.layout.len();
    for (each, data) in nest.loops.iter() {
        let (latches, entries): (Vec<Block>, Vec<Block>) =
            nest.cfg.predecessors(data.header).iter().partition(|&&from| nest.contains(each, from));
        if entries.len() > 1 || ctx.body[ctx.body.terminator(entries[0])].op != Op::Br {
            gather_edges(ctx, data.header, entries);
        }
        if latches.len() > 1 {
            let metadata = ctx.body[ctx.body.terminator(latches[0])].metadata;
            let latch = gather_edges(ctx, data.header, latches);
            let branch = ctx.body.terminator(latch);
            ctx.body[branch].metadata = loop_hints(ctx.module, metadata);
        }
    }
    if ctx.body.layout.len() == blocks {
        return Some(nest);
    }
    // Tidying would lead each pin straight back to its header.
    remove_unreachable(ctx.body);
    ctx.analyses.loops(ctx.body)
}

fn loop_hints(context: &Context, metadata: Attachments) -> Attachments {
    super::filter_metadata(context, metadata, |kind| context.text(kind) == "llvm.loop")
}

/// Leads the edges from `sources` to `header` through a new block.
fn gather_edges(ctx: &mut FunctionContext<'_>, header: Block, mut sources: Vec<Block>) -> Block {
    let body = &mut *ctx.body;
    let (block, position) = (body.add_block(""), body[body.terminator(header)].position);
    sources.sort_unstable();
    sources.dedup();
    for phi in body.phis(header).to_vec() {
        let (gathered, others): (Vec<_>, Vec<_>) =
            body[phi].incoming().partition(|entry| sources.binary_search(&entry.0).is_ok());
        let value = if gathered.iter().all(|entry| entry.1 == gathered[0].1) {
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
        body[branch].blocks.iter_mut().filter(|next| **next == header).for_each(|next| *next = block);
    }
    block
}

/// The two blocks that lead to a simplified loop's header.
#[derive(Clone, Copy)]
struct Edges {
    preheader: Block,
    latch: Block,
}

impl Edges {
    fn of(nest: &LoopNest, each: Loop) -> Edges {
        let &[first, second] = nest.cfg.predecessors(nest.loops[each].header) else { panic!("the loop is simplified") };
        if nest.contains(each, first) {
            Edges { preheader: second, latch: first }
        } else {
            Edges { preheader: first, latch: second }
        }
    }
}

fn instructions<'a>(body: &'a Body, blocks: &'a [Block]) -> impl Iterator<Item = &'a Instruction> {
    blocks.iter().flat_map(|&block| &body[block].insts).map(|&inst| &body[inst])
}
