//! Loop passes. They leave alone a function that has a cycle with several entries.

pub(super) mod hoist;
pub(super) mod rotate;
pub(super) mod unroll;

use wavesmith_frontend::ir::{Attachments, Block, Body, Builder, Context, Instruction, Op};

use super::Subject;
use crate::analysis::{Loop, LoopNest, has_back_edge};
use crate::control_flow::unreachable::remove_unreachable;

/// `loop-simplify`: gives each loop one latch, and one block outside that only jumps to its header.
pub(super) fn simplify(subject: &mut Subject<'_>) -> bool {
    let blocks = subject.body.layout.len();
    simplified_nest(subject);
    subject.body.layout.len() != blocks
}

/// The loops in that form; `None` if there are none to work on.
fn simplified_nest(subject: &mut Subject<'_>) -> Option<LoopNest> {
    has_back_edge(subject.body).then_some(())?;
    // A branch that tidying folds later would change the loops.
    subject.tidy();
    let nest = LoopNest::new(subject.body)?;
    let blocks = subject.body.layout.len();
    for (each, data) in nest.loops.iter() {
        let (latches, entries): (Vec<Block>, Vec<Block>) =
            nest.cfg.predecessors(data.header).iter().partition(|&&from| nest.contains(each, from));
        if entries.len() > 1 || subject.body[subject.body.terminator(entries[0])].op != Op::Br {
            gather_edges(subject, data.header, entries);
        }
        if latches.len() > 1 {
            let metadata = subject.body[subject.body.terminator(latches[0])].metadata;
            let latch = gather_edges(subject, data.header, latches);
            let branch = subject.body.terminator(latch);
            subject.body[branch].metadata = loop_hints(subject.module, metadata);
        }
    }
    if subject.body.layout.len() == blocks {
        return Some(nest);
    }
    // Tidying would lead each pin straight back to its header.
    remove_unreachable(subject.body);
    LoopNest::new(subject.body)
}

fn loop_hints(context: &Context, metadata: Attachments) -> Attachments {
    super::filter_metadata(context, metadata, |kind| context.text(kind) == "llvm.loop")
}

/// Leads the edges from `sources` to `header` through a new block.
fn gather_edges(subject: &mut Subject<'_>, header: Block, mut sources: Vec<Block>) -> Block {
    let body = &mut *subject.body;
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
            Builder { position, ..Builder::new(subject.module, body, block) }.phi(ty, &gathered).into()
        };
        (body[phi].blocks, body[phi].operands) = others.into_iter().chain([(block, value)]).unzip();
    }
    Builder { position, ..Builder::new(subject.module, body, block) }.br(header);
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
