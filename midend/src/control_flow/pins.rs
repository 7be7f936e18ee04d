//! Pins: edges to a loop's header that no lane takes, written `br i1 false, label %header, label %rest`.
//!
//! Lanes run a block of a natural loop round by round, but run a block on the way out of it together, after the loop.
//! A pin keeps the blocks before it in the natural loop, and so decides which lanes meet there.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Block, Body, Context, Inst, Instruction, Op, Value};

use super::unreachable::remove_unreachable;
use crate::rewrite::{Outcome, rewrite};

pub(super) fn is_pin(branch: &Instruction, header: Block) -> bool {
    branch.op == Op::CondBr && branch.operands[0] == Value::FALSE && branch.blocks[0] == header
}

/// Puts a pin to each header just before the instruction beside it. The header must dominate the instruction.
/// Leaves the blocks in reverse postorder.
pub(super) fn add_pins(context: &Context, body: &mut Body, pins: &[(Inst, Block)]) {
    let (mut header_before, mut has_pin) = (SecondaryMap::<Inst, _>::new(), SecondaryMap::<Block, bool>::new());
    for &(inst, header) in pins {
        header_before[inst] = Some(header);
        has_pin[body[inst].parent] = true;
    }
    let mut edges = Vec::new();
    let is_wanted = |_: &Body, instruction: &Instruction| has_pin[instruction.parent];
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
    remove_unreachable(body);
}
