//! The bits of an integer that are the same in every lane and on every run, unless the value is poison.
//!
//! They are worked out once for each instruction, from those of its operands.

use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{BinaryOp, CastOp, Flags, Inst, Instruction, Op, Symbol, Value, low_bits, sign_extend};

use super::{Combiner, Node};

#[derive(Clone, Copy, Default)]
pub(super) struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
}

impl KnownBits {
    fn exactly(bits: u64, width: u32) -> KnownBits {
        KnownBits { zeros: !bits & low_bits(width), ones: bits }
    }

    fn at_most(greatest: u64, width: u32) -> KnownBits {
        KnownBits { zeros: !low_bits(64 - greatest.leading_zeros()) & low_bits(width), ones: 0 }
    }

    pub fn constant(self, width: u32) -> Option<u64> {
        (self.zeros | self.ones == low_bits(width)).then_some(self.ones)
    }

    pub fn greatest(self, width: u32) -> u64 {
        !self.zeros & low_bits(width)
    }

    /// The least and the greatest value.
    pub fn range(self, width: u32, is_signed: bool) -> (i128, i128) {
        let open_sign = 1 << (width - 1) & !(self.zeros | self.ones);
        match is_signed {
            true => (
                sign_extend(self.ones | open_sign, width).into(),
                sign_extend(self.greatest(width) & !open_sign, width).into(),
            ),
            false => (self.ones.into(), self.greatest(width).into()),
        }
    }

    pub fn is_non_negative(self, width: u32) -> bool {
        self.zeros >> (width - 1) & 1 == 1
    }

    fn either(self, other: KnownBits) -> KnownBits {
        KnownBits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    fn map(self, map: impl Fn(u64) -> u64) -> KnownBits {
        KnownBits { zeros: map(self.zeros), ones: map(self.ones) }
    }

    fn with_zeros(self, zeros: u64) -> KnownBits {
        KnownBits { zeros: self.zeros | zeros & !self.ones, ..self }
    }

    /// A bit of a sum is known where both inputs are, and the least and the greatest sum carry alike into it.
    fn sum(self, other: KnownBits, carry: u64) -> KnownBits {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ greatest);
        KnownBits { zeros: !least & known, ones: least & known }
    }
}

impl Combiner<'_> {
    pub(super) fn known(&self, value: Value) -> KnownBits {
        match value.as_inst() {
            Some(inst) => self.known[inst],
            None => self
                .int(value)
                .zip(self.width(self.type_of(value)))
                .map_or_else(Default::default, |(bits, width)| KnownBits::exactly(bits, width)),
        }
    }

    pub(super) fn known_of_input(&self, instruction: &Instruction) -> KnownBits {
        let axis = [AmdgcnWorkitemIdX, AmdgcnWorkitemIdY, AmdgcnWorkitemIdZ]
            .iter()
            .position(|&id| instruction.intrinsic() == Some(id));
        axis.map_or_else(Default::default, |axis| KnownBits::at_most(self.greatest_work_group_size(axis) - 1, 32))
    }

    /// A counter that steps by a constant keeps the low zeros that both have, and its sign if it only grows.
    pub(super) fn known_of_phi(&self, phi: Inst, inputs: impl Iterator<Item = Value>) -> KnownBits {
        let Some(width) = self.width(self.body()[phi].ty) else { return KnownBits::default() };
        let (mut steps, mut may_wrap, mut is_counter) = (0, false, false);
        let mut known = KnownBits::exactly(0, width).map(|_| low_bits(width));
        for input in inputs {
            match self.split_constant(input, BinaryOp::Add).filter(|parts| parts.0 == phi.into()) {
                Some((_, step, flags)) => {
                    (steps, is_counter) = (steps | step, true);
                    may_wrap |= !flags.contains(Flags::NSW) || sign_extend(step, width) < 0;
                }
                None => known = known.either(self.known(input)),
            }
        }
        let kept = low_bits(steps.trailing_zeros().min(width)) | u64::from(!may_wrap) << (width - 1);
        if is_counter { KnownBits { zeros: known.zeros & kept, ones: 0 } } else { known }
    }

    /// Also gives the node the flags that the bits of its operands prove.
    pub(super) fn known_of_node(&self, node: &mut Node, width: u32) -> KnownBits {
        let [first, second, third] = node.operands;
        let known = match node.op {
            Op::Binary(op) => self.known_of_binary(op, node, width),
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)) => match (op, self.width(self.type_of(first)))
            {
                (CastOp::ZExt, Some(from)) => self.known(first).with_zeros(!low_bits(from)),
                (CastOp::SExt, Some(from)) => self.known(first).map(|bits| sign_extend(bits, from) as u64),
                _ => self.known(first),
            },
            Op::Select => self.known(second).either(self.known(third)),
            Op::Intrinsic(Umin, _) => {
                KnownBits::at_most(self.known(first).greatest(width).min(self.known(second).greatest(width)), width)
            }
            Op::Intrinsic(Smax, _) => {
                let (left, right) = (self.known(first), self.known(second));
                left.either(right).with_zeros((left.zeros | right.zeros) & 1 << (width - 1))
            }
            Op::Intrinsic(Umax | Smin, _) => self.known(first).either(self.known(second)),
            Op::Intrinsic(Ctlz | Cttz | Ctpop, _) => KnownBits::at_most(width.into(), width),
            Op::Load(_) if let Some(range) = self.module.attachment(node.metadata, Symbol::RANGE) => {
                match *self.module.metadata_operands(range) {
                    [low, high]
                        if let Some(high) = self
                            .module
                            .metadata_int(high)
                            .filter(|&high| Some(high) > self.module.metadata_int(low).or(Some(u64::MAX))) =>
                    {
                        KnownBits::at_most(high - 1, width)
                    }
                    _ => KnownBits::default(),
                }
            }
            _ => KnownBits::default(),
        };
        known.map(|bits| bits & low_bits(width))
    }

    fn known_of_binary(&self, op: BinaryOp, node: &mut Node, width: u32) -> KnownBits {
        let (left, right) = (self.known(node.operands[0]), self.known(node.operands[1]));
        let (left_most, right_most) = (left.greatest(width), right.greatest(width));
        let amount = right.constant(width).filter(|&amount| amount < width.into());
        let sign = 1 << (width - 1);
        let greatest = match op {
            BinaryOp::Add => Some(u128::from(left_most) + u128::from(right_most)),
            BinaryOp::Mul => Some(u128::from(left_most) * u128::from(right_most)),
            BinaryOp::Shl => amount.map(|amount| u128::from(left_most) << amount),
            _ => None,
        };
        let mut zeros = 0;
        if let Some(greatest) = greatest {
            let are_non_negative = left.is_non_negative(width) && right.is_non_negative(width);
            if are_non_negative && (greatest < sign.into() || node.flags.contains(Flags::NSW)) {
                (node.flags, zeros) = (node.flags | Flags::NUW | Flags::NSW, sign);
            }
            if greatest <= low_bits(width).into() {
                node.flags = node.flags | Flags::NUW;
                zeros |= KnownBits::at_most(greatest as u64, width).zeros;
            }
        }
        let known = match (op, amount) {
            (BinaryOp::Add, _) => left.sum(right, 0),
            (BinaryOp::Sub, _) => left.sum(KnownBits { zeros: right.ones, ones: right.zeros }, 1),
            (BinaryOp::Mul, _) => {
                KnownBits { zeros: low_bits(left.zeros.trailing_ones() + right.zeros.trailing_ones()), ones: 0 }
            }
            (BinaryOp::And, _) => KnownBits { zeros: left.zeros | right.zeros, ones: left.ones & right.ones },
            (BinaryOp::Or, _) => {
                node.flags = if left_most & right_most == 0 { node.flags | Flags::DISJOINT } else { node.flags };
                KnownBits { zeros: left.zeros & right.zeros, ones: left.ones | right.ones }
            }
            (BinaryOp::Xor, _) => KnownBits {
                zeros: left.zeros & right.zeros | left.ones & right.ones,
                ones: left.zeros & right.ones | left.ones & right.zeros,
            },
            (BinaryOp::Shl, Some(amount)) => left.map(|bits| bits << amount).with_zeros(low_bits(amount as u32)),
            (BinaryOp::Shl, None) => KnownBits { zeros: low_bits(left.zeros.trailing_ones()), ones: 0 },
            (BinaryOp::LShr, Some(amount)) => left.map(|bits| bits >> amount).with_zeros(!(low_bits(width) >> amount)),
            (BinaryOp::AShr, Some(amount)) => left.map(|bits| (sign_extend(bits, width) >> amount) as u64),
            (BinaryOp::LShr, None) => KnownBits::at_most(left_most, width),
            (BinaryOp::UDiv, _) => KnownBits::at_most(left_most / right.ones.max(1), width),
            (BinaryOp::URem, _) => KnownBits::at_most(left_most.min(right_most.saturating_sub(1)), width),
            _ => KnownBits::default(),
        };
        known.with_zeros(zeros)
    }
}
