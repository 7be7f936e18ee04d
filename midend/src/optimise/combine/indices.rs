//! Indices of `getelementptr` in address spaces of 32 bits. Each becomes an `i32` with its constant part added last,
//! so that neighbouring accesses share one base and differ in the offset that an instruction holds.

use wavesmith_frontend::ir::BinaryOp::{Add, Mul, Or, Shl};
use wavesmith_frontend::ir::{CastOp, Flags, Inst, Op, Type, Value};

use super::Combiner;

const MAX_DEPTH: u32 = 4;

impl Combiner<'_> {
    pub(super) fn normalise_indices(&mut self, inst: Inst) {
        let space = self.module.address_space(self.body()[inst].ty);
        if space.is_none_or(|space| self.module.data_layout().index_bits(space) != 32) {
            return;
        }
        for place in 1..self.body()[inst].operands.len() {
            let old = self.body()[inst].operands[place];
            if old.as_constant().is_some() {
                continue;
            }
            let mut index = self.resize(old, Type::I32, CastOp::SExt);
            let outermost = self.split_constant(index, Add).map_or(index, |parts| parts.0);
            if self.separate(outermost, MAX_DEPTH).is_some()
                && let Some((variable, constant)) = self.separate(index, MAX_DEPTH + 1)
            {
                index = self.with_constant(Add, Flags::NONE, variable, constant);
            }
            if index != old {
                index.as_inst().into_iter().for_each(|new| self.uses[new] += 1);
                self.builder.body[inst].operands[place] = index;
            }
        }
    }

    /// A value as a variable plus a constant, modulo its width, if it has a constant part.
    fn separate(&mut self, value: Value, depth: u32) -> Option<(Value, u64)> {
        let node = self.view(value).filter(|_| depth > 0)?;
        let (Op::Binary(op), [left, right, _]) = (node.op, node.operands) else { return None };
        match (op, self.int(right)) {
            (Or, _) if !node.flags.contains(Flags::DISJOINT) => None,
            (Add | Or, Some(constant)) => {
                let (variable, inner) = self.separate(left, depth - 1).unwrap_or((left, 0));
                Some((variable, inner.wrapping_add(constant)))
            }
            (Add | Or, None) => {
                let parts = [left, right].map(|operand| self.separate(operand, depth - 1));
                parts.iter().any(Option::is_some).then_some(())?;
                let (left, right) = (parts[0].unwrap_or((left, 0)), parts[1].unwrap_or((right, 0)));
                Some((self.binary(Add, Flags::NONE, left.0, right.0), left.1.wrapping_add(right.1)))
            }
            (Mul, Some(scale)) | (Shl, Some(scale @ ..32)) => {
                let (variable, constant) = self.separate(left, depth - 1)?;
                let factor = if op == Shl { 1 << scale } else { scale };
                Some((self.binary(op, Flags::NONE, variable, right), constant.wrapping_mul(factor)))
            }
            _ => None,
        }
    }
}
