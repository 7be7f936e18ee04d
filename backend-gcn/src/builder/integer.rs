//! Arithmetic on 32-bit integers.

use wavesmith_isa::Opcode::{self, *};

use super::{Builder, Logic, ONES, Part, ZERO, any_vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
}

impl Builder {
    /// The scalar or the vector instruction, as the operands allow.
    pub fn either(&mut self, scalar: Opcode, vector: Opcode, left: Part, right: Part) -> Part {
        let sources = [left.into(), right.into()];
        if any_vector(&[left, right]) || !self.has(scalar) {
            self.vector(vector, &sources)
        } else {
            self.scalar(scalar, &sources)
        }
    }

    pub fn either_unary(&mut self, scalar: Opcode, vector: Opcode, value: Part) -> Part {
        if value.is_vector() { self.vector(vector, &[value.into()]) } else { self.scalar(scalar, &[value.into()]) }
    }

    pub fn add(&mut self, left: Part, right: Part) -> Part {
        let sum = self.plain_sum(left, right);
        if sum.constant().is_some() || [left, right].contains(&sum) { sum } else { self.reduce_sum(sum, left, right) }
    }

    pub(super) fn plain_sum(&mut self, left: Part, right: Part) -> Part {
        let sum = match (left.constant(), right.constant()) {
            (Some(left), Some(right)) => return Part::Const(left.wrapping_add(right)),
            (Some(0), _) => return right,
            (_, Some(0)) => return left,
            _ => self.either(SAddI32, if self.has(VAddU32) { VAddU32 } else { VAddCoU32 }, left, right),
        };
        self.with_trailing_zeros(sum, self.trailing_zeros(left).min(self.trailing_zeros(right)));
        self.with_zeros(sum, self.leading_zeros(left).min(self.leading_zeros(right)).saturating_sub(1));
        self.with_sign_bits(sum, self.sign_bits(left).min(self.sign_bits(right)) - 1)
    }

    pub fn subtract(&mut self, left: Part, right: Part) -> Part {
        let difference = match (left.constant(), right.constant()) {
            (Some(left), Some(right)) => return Part::Const(left.wrapping_sub(right)),
            (_, Some(0)) => return left,
            _ => self.either(SSubI32, if self.has(VSubU32) { VSubU32 } else { VSubCoU32 }, left, right),
        };
        self.with_sign_bits(difference, self.sign_bits(left).min(self.sign_bits(right)) - 1)
    }

    /// Of the fast 24-bit multiplies, the unsigned or the signed, whichever is exact for these operands.
    pub fn narrow_multiply(&self, [unsigned, signed]: [Opcode; 2], left: Part, right: Part) -> Option<Opcode> {
        if self.leading_zeros(left).min(self.leading_zeros(right)) >= 8 {
            Some(unsigned)
        } else {
            (self.sign_bits(left).min(self.sign_bits(right)) > 8).then_some(signed)
        }
    }

    pub fn multiply(&mut self, left: Part, right: Part) -> Part {
        let product = match (left.constant(), right.constant()) {
            (Some(left), Some(right)) => return Part::Const(left.wrapping_mul(right)),
            (Some(_), None) => return self.multiply(right, left),
            (_, Some(0)) => return ZERO,
            (_, Some(factor)) if factor.is_power_of_two() => {
                return self.shift(Shift::Left, left, Part::Const(factor.trailing_zeros()));
            }
            _ => {
                let vector = self.narrow_multiply([VMulU32U24, VMulI32I24], left, right).unwrap_or(VMulLoU32);
                self.either(SMulI32, vector, left, right)
            }
        };
        self.with_trailing_zeros(product, self.trailing_zeros(left) + self.trailing_zeros(right));
        self.with_zeros(product, (self.leading_zeros(left) + self.leading_zeros(right)).saturating_sub(32));
        if right.constant().is_some() { product } else { self.reduce_product(product, left, right) }
    }

    pub fn multiply_high(&mut self, signed: bool, left: Part, right: Part) -> Part {
        let zeros = self.leading_zeros(left) + self.leading_zeros(right);
        match (signed, left.constant(), right.constant()) {
            (false, ..) if zeros >= 32 => ZERO,
            (false, Some(left), Some(right)) => Part::Const(((u64::from(left) * u64::from(right)) >> 32) as u32),
            (false, ..) => {
                let high = self.either(SMulHiU32, VMulHiU32, left, right);
                self.with_zeros(high, zeros)
            }
            (true, ..) => self.either(SMulHiI32, VMulHiI32, left, right),
        }
    }

    pub fn logic(&mut self, logic: Logic, left: Part, right: Part) -> Part {
        let zeros = (self.leading_zeros(left), self.leading_zeros(right));
        let result = match (logic, left.constant(), right.constant()) {
            (_, Some(left), Some(right)) => return Part::Const(logic.apply(left, right)),
            (_, Some(_), None) => return self.logic(logic, right, left),
            (Logic::And, _, Some(mask)) if mask.trailing_ones() + zeros.0 >= 32 => return left,
            (Logic::And, _, Some(mask)) if mask.trailing_zeros() + zeros.0 >= 32 => return ZERO,
            (Logic::And, _, Some(mask)) if left.unshifted().1 != 0 && mask & mask.wrapping_add(1) == 0 => {
                return self.zero_extend(left, mask.count_ones());
            }
            (Logic::Or | Logic::Xor, _, Some(0)) => return left,
            (Logic::Or, _, Some(u32::MAX)) => return ONES,
            (Logic::Xor, _, Some(u32::MAX)) => self.either_unary(SNotB32, VNotB32, left),
            (Logic::And, ..) => self.either(SAndB32, VAndB32, left, right),
            (Logic::Or, ..) => self.either(SOrB32, VOrB32, left, right),
            (Logic::Xor, ..) => self.either(SXorB32, VXorB32, left, right),
        };
        let low = (self.trailing_zeros(left), self.trailing_zeros(right));
        self.with_trailing_zeros(result, if logic == Logic::And { low.0.max(low.1) } else { low.0.min(low.1) });
        self.with_zeros(result, if logic == Logic::And { zeros.0.max(zeros.1) } else { zeros.0.min(zeros.1) });
        self.with_sign_bits(result, self.sign_bits(left).min(self.sign_bits(right)))
    }

    /// Shifts by the low five bits of `amount`.
    pub fn shift(&mut self, shift: Shift, value: Part, amount: Part) -> Part {
        let (zeros, signs) = (self.leading_zeros(value), self.sign_bits(value));
        let shift = if shift == Shift::RightSigned && zeros > 0 { Shift::Right } else { shift };
        let count = amount.constant().map(|count| count & 31);
        let (scalar, vector) = match (shift, value.constant(), count) {
            (_, _, Some(0)) | (_, Some(0), _) => return value,
            (Shift::Left, Some(bits), Some(count)) => return Part::Const(bits << count),
            (Shift::RightSigned, Some(bits), Some(count)) => return Part::Const((bits as i32 >> count) as u32),
            (Shift::Right, _, Some(count)) if count + zeros >= 32 => return ZERO,
            (Shift::Right, _, Some(count)) => {
                // Made here, so that it is not made anew in each block that reads it.
                let field = value.shifted(count);
                return self.plain(field);
            }
            (Shift::Left, ..) => (SLshlB32, VLshlrevB32),
            (Shift::Right, ..) => (SLshrB32, VLshrrevB32),
            (Shift::RightSigned, ..) => (SAshrI32, VAshrrevI32),
        };
        let result = match any_vector(&[value, amount]) {
            true => self.vector(vector, &[amount.into(), value.into()]),
            false => self.scalar(scalar, &[value.into(), amount.into()]),
        };
        match (shift, count) {
            (Shift::Left, Some(count)) => {
                self.with_trailing_zeros(result, self.trailing_zeros(value) + count);
                self.with_zeros(result, zeros.saturating_sub(count));
                self.with_sign_bits(result, signs.saturating_sub(count))
            }
            (Shift::Left, None) => result,
            (Shift::Right, _) => self.with_zeros(result, zeros),
            (Shift::RightSigned, _) => self.with_sign_bits(result, signs + count.unwrap_or(0)),
        }
    }

    /// The low 32 bits of `high:low`, shifted right by the low five bits of `amount`.
    pub fn funnel_right(&mut self, high: Part, low: Part, amount: Part) -> Part {
        let amount = amount.constant().map_or(amount, |count| Part::Const(count & 31));
        match (high, amount) {
            (_, ZERO) => low,
            (ZERO, _) => self.shift(Shift::Right, low, amount),
            _ if any_vector(&[high, low, amount]) => {
                self.vector(VAlignbitB32, &[high.into(), low.into(), amount.into()])
            }
            _ => {
                let amount = self.logic(Logic::And, amount, Part::Const(31));
                self.scalar(SLshrB64, &[[low, high].into(), amount.into()])
            }
        }
    }

    /// The bits of `ones` where `mask` is set, and those of `zeros` elsewhere.
    pub fn blend(&mut self, mask: Part, ones: Part, zeros: Part) -> Part {
        if any_vector(&[mask, ones, zeros]) {
            return self.vector(VBfiB32, &[mask.into(), ones.into(), zeros.into()]);
        }
        let inverse = self.logic(Logic::Xor, mask, ONES);
        let (ones, zeros) = (self.logic(Logic::And, ones, mask), self.logic(Logic::And, zeros, inverse));
        self.logic(Logic::Or, ones, zeros)
    }

    pub fn extreme(&mut self, signed: bool, greatest: bool, left: Part, right: Part) -> Part {
        let (scalar, vector) = match (signed, greatest) {
            (false, false) => (SMinU32, VMinU32),
            (false, true) => (SMaxU32, VMaxU32),
            (true, false) => (SMinI32, VMinI32),
            (true, true) => (SMaxI32, VMaxI32),
        };
        let result = self.either(scalar, vector, left, right);
        let zeros = (self.leading_zeros(left), self.leading_zeros(right));
        self.with_zeros(result, if !signed && !greatest { zeros.0.max(zeros.1) } else { zeros.0.min(zeros.1) });
        self.with_sign_bits(result, self.sign_bits(left).min(self.sign_bits(right)))
    }
}
