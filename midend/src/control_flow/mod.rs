//! The passes that turn any control-flow graph into one that a wave can run under its `exec` mask.

pub(crate) mod annotate;
pub(crate) mod convergence_tokens;
mod early_returns;
mod fake_back_edges;
pub(crate) mod fold;
pub(crate) mod irreducible;
mod lcssa;
mod pending_edges;
pub(crate) mod structurize;
pub(crate) mod switch;
pub(crate) mod unreachable;

use wavesmith_frontend::ir::{Block, Body, Inst, Instruction, Op, Type, Value};

/// A divergent branch or loop in structured form. Its blocks are contiguous in the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// `branch` ends in `br %condition, %first, %join`, and every path from `%first` leads to `join`.
    If { branch: Block, join: Block },
    /// Like `If`, but entered by exactly the lanes that skipped the region whose join is `branch`.
    Else { branch: Block, join: Block },
    /// `latch` ends in `br %done, %exit, %header`, which is the loop's only exit and its only back edge.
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
    terminator.op = op;
    terminator.operands = operands.into();
    terminator.blocks = targets.into();
}
