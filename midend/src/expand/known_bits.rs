//! Cheap bounds on how many low bits of an integer matter, which let a division or a conversion be narrower.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, CastOp, Op, Symbol, Value};

use super::Expander;

const MAX_DEPTH: u32 = 5;
/// A work-group has at most 1024 work-items.
const WORKITEM_ID_BITS: u32 = 10;

impl Expander<'_, '_> {
    /// The value, read as unsigned, is below two to this power.
    pub(super) fn unsigned_bits(&self, value: Value) -> u32 {
        self.unsigned_bound(value, MAX_DEPTH)
    }

    /// The value, read as signed, fits a signed integer of this width.
    pub(super) fn signed_bits(&self, value: Value) -> u32 {
        let width = self.bits(value);
        if let Some(known) = self.module.signed_value(value) {
            return 65 - (known ^ known >> 63).leading_zeros();
        }
        let bound = match self.body.definition(value).map(|definition| (definition.op, &definition.operands[..])) {
            Some((Op::Cast(CastOp::SExt), &[source])) => self.bits(source),
            Some((Op::Binary(BinaryOp::AShr), &[_, amount])) => width - self.shift_amount(amount, width).unwrap_or(0),
            _ => self.unsigned_bits(value) + 1,
        };
        bound.min(width)
    }

    fn shift_amount(&self, amount: Value, width: u32) -> Option<u32> {
        self.module.int_value(amount).filter(|&amount| amount < width.into()).map(|amount| amount as u32)
    }

    fn unsigned_bound(&self, value: Value, depth: u32) -> u32 {
        let (module, width) = (self.module, self.bits(value));
        if let Some(known) = module.int_value(value) {
            return 64 - known.leading_zeros();
        }
        let Some(definition) = self.body.definition(value).filter(|_| depth > 0) else { return width };
        let of = |value| self.unsigned_bound(value, depth - 1);
        let bound = match (definition.op, &definition.operands[..]) {
            (Op::Cast(CastOp::ZExt | CastOp::Trunc), &[source]) => of(source),
            (Op::Cast(CastOp::SExt), &[source]) if of(source) < self.bits(source) => of(source),
            (Op::Binary(BinaryOp::And) | Op::Intrinsic(Intrinsic::Umin, _), &[left, right]) => of(left).min(of(right)),
            (Op::Binary(BinaryOp::Or | BinaryOp::Xor), &[left, right]) | (Op::Select, &[_, left, right]) => {
                of(left).max(of(right))
            }
            (Op::Binary(BinaryOp::Add), &[left, right]) => of(left).max(of(right)) + 1,
            (Op::Binary(BinaryOp::Mul), &[left, right]) => of(left) + of(right),
            (Op::Binary(BinaryOp::LShr), &[left, right]) => {
                of(left).saturating_sub(self.shift_amount(right, width).unwrap_or(0))
            }
            (Op::Binary(BinaryOp::Shl), &[left, right]) => of(left) + self.shift_amount(right, width).unwrap_or(width),
            (
                Op::Intrinsic(
                    Intrinsic::AmdgcnWorkitemIdX | Intrinsic::AmdgcnWorkitemIdY | Intrinsic::AmdgcnWorkitemIdZ,
                    _,
                ),
                _,
            ) => WORKITEM_ID_BITS,
            _ => {
                match module.attachment(definition.metadata, Symbol::RANGE).map(|range| module.metadata_operands(range))
                {
                    Some(&[low, high]) => match (module.metadata_int(low), module.metadata_int(high)) {
                        (Some(low), Some(high)) if low < high => 64 - (high - 1).leading_zeros(),
                        _ => width,
                    },
                    _ => width,
                }
            }
        };
        bound.min(width)
    }
}
