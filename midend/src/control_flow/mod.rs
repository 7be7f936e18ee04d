//! From any control-flow graph to one that a wave can run under its `exec` mask.

pub(crate) mod annotate;
mod early_returns;
pub(crate) mod fold;
pub(crate) mod irreducible;
mod loop_values;
mod pins;
mod routes;
pub(crate) mod structurize;
pub(crate) mod switch;
pub(crate) mod tokens;
pub(crate) mod unreachable;

use wavesmith_frontend::ir::{Block, Body, Inst, Instruction, Op, Type, Value};

/// A divergent construct. Its blocks are contiguous in the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// `branch` ends in `br %condition, %first, %join`, and every path from `%first` leads to `join`.
    If { branch: Block, join: Block },
    /// The same, for exactly the lanes that skipped the region whose join is `branch`.
    Else { branch: Block, join: Block },
    /// `latch` ends in `br %done, %exit, %header`: the loop's only way out and only way back.
    Loop { header: Block, latch: Block, exit: Block },
}

/// Adds an instruction at the end of a block that has its terminator, at the terminator's source position.
fn insert_at_end(body: &mut Body, block: Block, op: Op, ty: Type, operands: &[Value]) -> Inst {
    let position = body[body.terminator(block)].position;
    body.insert_before_terminator(block, Instruction { position, ..Instruction::new(op, ty, operands) })
}

/// Replaces a block's terminator, keeping its source position.
fn set_terminator(body: &mut Body, block: Block, op: Op, operands: &[Value], targets: &[Block]) {
    let terminator = body.terminator(block);
    let terminator = &mut body[terminator];
    (terminator.op, terminator.operands, terminator.blocks) = (op, operands.into(), targets.into());
}
