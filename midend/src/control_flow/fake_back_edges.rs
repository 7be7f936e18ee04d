//! Fake back edges: edges to a loop's header that no lane takes, written `br i1 false, label %header, label %rest`.
//!
//! Lanes run a block of a natural loop iteration by iteration, but they run a block on an exit path together, after the
//! loop. A fake back edge keeps the blocks before it in the natural loop, and so decides which lanes meet there.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Block, Body, Context, Inst, Instruction, Op, Value};

use super::unreachable::remove_unreachable;
use crate::rewrite::{Outcome, rewrite};

pub(super) fn is_fake_back_edge(branch: &Instruction, header: Block) -> bool {
    branch.op == Op::CondBr && branch.operands[0] == Value::FALSE && branch.blocks[0] == header
}

/// For each pair of an instruction and a header, splits the block before the instruction and adds a fake edge to the
/// header, which must dominate it. Leaves the blocks in reverse postorder.
pub(super) fn add_fake_back_edges(context: &Context, body: &mut Body, fake_edges: &[(Inst, Block)]) {
    let mut header_before = SecondaryMap::<Inst, _>::new();
    let mut needs_split = SecondaryMap::<Block, bool>::new();
    for &(inst, header) in fake_edges {
        header_before[inst] = Some(header);
        needs_split[body[inst].parent] = true;
    }
    let mut edges = Vec::new();
    let is_wanted = |_: &Body, instruction: &Instruction| needs_split[instruction.parent];
    let split = rewrite(context, body, is_wanted, |builder, inst| {
        if let Some(header) = header_before[inst] {
            let rest = builder.body.add_block("");
            builder.cond_br(Value::FALSE, header, rest);
            edges.push((builder.block, header));
            builder.block = rest;
        }
        Ok(Outcome::Keep)
    });
    split.expect("splitting a block cannot fail");
    for (source, header) in edges {
        for phi in body.phis(header).to_vec() {
            let poison = context.poison(body[phi].ty);
            body[phi].add_incoming(source, poison.into());
        }
    }
    // Nothing has become unreachable, but this also puts the new blocks in reverse postorder.
    remove_unreachable(body);
}
