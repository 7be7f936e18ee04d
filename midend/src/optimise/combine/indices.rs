//! Canonicalises the indices of `getelementptr` in address spaces with 32-bit pointers.
//!
//! Each index becomes an `i32` whose constant part is added last. Neighbouring accesses then share one base, and differ
//! only in the offset that fits in the instruction.

use wavesmith_frontend::ir::BinaryOp::{Add, Mul, Or, Shl};
use wavesmith_frontend::ir::{CastOp, Flags, Inst, Op, Type, Value};

use super::Combiner;

/// How many operations deep a constant is looked for.
const MAX_DEPTH: u32 = 4;

impl Combiner<'_> {
    pub(super) fn normalise_indices(&mut self, inst: Inst) {
        let space = self.module.address_space(self.body()[inst].ty);
        if space.is_none_or(|space| self.module.data_layout().index_bits(space) != 32) {
            return;
        }
        for operand_index in 1..self.body()[inst].operands.len() {
            let old = self.body()[inst].operands[operand_index];
            if old.as_constant().is_some() {
                continue;
            }
            let mut index = self.resize(old, Type::I32, CastOp::SExt);
            // An index that is already canonical has no constant below its outermost addition.
            let outermost = self.split_constant(index, Add).map_or(index, |(variable, _, _)| variable);
            if self.separate_constant(outermost, MAX_DEPTH).is_some()
                && let Some((variable, constant)) = self.separate_constant(index, MAX_DEPTH + 1)
            {
                index = self.binary_with_immediate(Add, Flags::NONE, variable, constant);
            }
            if index != old {
                if let Some(new) = index.as_inst() {
                    self.uses[new] += 1;
                }
                self.builder.body[inst].operands[operand_index] = index;
            }
        }
    }

    /// Rewrites a value as a variable plus a constant, modulo its width. Returns `None` if it has no constant part.
    fn separate_constant(&mut self, value: Value, depth: u32) -> Option<(Value, u64)> {
        let node = self.node_of(value).filter(|_| depth > 0)?;
        let (Op::Binary(op), [left, right, _]) = (node.op, node.operands) else { return None };
        match (op, self.int(right)) {
            (Or, _) if !node.flags.contains(Flags::DISJOINT) => None,
            (Add | Or, Some(constant)) => {
                let (variable, inner) = self.separate_constant(left, depth - 1).unwrap_or((left, 0));
                Some((variable, inner.wrapping_add(constant)))
            }
            (Add | Or, None) => {
                let parts = [left, right].map(|operand| self.separate_constant(operand, depth - 1));
                if !parts.iter().any(Option::is_some) {
                    return None;
                }
                let (left, left_constant) = parts[0].unwrap_or((left, 0));
                let (right, right_constant) = parts[1].unwrap_or((right, 0));
                Some((self.binary(Add, Flags::NONE, left, right), left_constant.wrapping_add(right_constant)))
            }
            (Mul, Some(scale)) | (Shl, Some(scale @ ..32)) => {
                let (variable, constant) = self.separate_constant(left, depth - 1)?;
                let factor = if op == Shl { 1 << scale } else { scale };
                Some((self.binary(op, Flags::NONE, variable, right), constant.wrapping_mul(factor)))
            }
            _ => None,
        }
    }
}
