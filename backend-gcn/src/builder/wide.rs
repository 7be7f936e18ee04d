//! Arithmetic on 64-bit integers.

use wavesmith_isa::Opcode::*;

use super::{Builder, Logic, Pair, Part, Shift, ZERO, any_vector, wide_constant};

impl Builder {
    /// The 64-bit value of a 32-bit one.
    pub fn widen(&mut self, signed: bool, low: Part) -> Pair {
        [low, if signed { self.shift(Shift::RightSigned, low, Part::Const(31)) } else { ZERO }]
    }

    pub fn add_wide(&mut self, left: Pair, right: Pair) -> Pair {
        if let (Some(left), Some(right)) = (wide_constant(left), wide_constant(right)) {
            return Part::wide(left.wrapping_add(right));
        }
        let cannot_carry = self.leading_zeros(left[0]).min(self.leading_zeros(right[0])) > 0;
        let is_free = |high: usize| [left, right].iter().any(|pair| pair[high] == ZERO);
        if is_free(0) || cannot_carry && is_free(1) {
            return [self.add(left[0], right[0]), self.add(left[1], right[1])];
        }
        let sum = match any_vector(&left) || any_vector(&right) {
            // Where 64-bit arithmetic is fast, this saves making a pair of a dword and a zero.
            true if self.has(VLshlAddU64)
                && [left, right].iter().any(|pair| pair[0].is_vector() && pair[1] == ZERO) =>
            {
                let (narrow, wide) =
                    if right[0].is_vector() && right[1] == ZERO { (right, left) } else { (left, right) };
                self.vector_pair(VMadU64U32, &[narrow[0].into(), 1.into(), wide.into()])
            }
            true if self.has(VLshlAddU64) => self.vector_pair(VLshlAddU64, &[left.into(), 0.into(), right.into()]),
            true => self.carry_chain([VAddCoU32, VAddcCoU32], left, right),
            false if self.has(SAddNcU64) && self.is_operand(left) && self.is_operand(right) => {
                Part::pair(self.scalar_register(SAddNcU64, &[left.into(), right.into()]))
            }
            false => self.carry_chain([SAddU32, SAddcU32], left, right),
        };
        self.with_zeros(sum[1], self.leading_zeros(left[1]).min(self.leading_zeros(right[1])).saturating_sub(1));
        sum
    }

    /// Whether an instruction can read the value where it is.
    fn is_operand(&self, value: Pair) -> bool {
        self.in_place(&value).is_some() || wide_constant(value).is_some_and(|bits| (-16..=64).contains(&(bits as i64)))
    }

    pub fn subtract_wide(&mut self, left: Pair, right: Pair) -> Pair {
        if let Some(constant) = wide_constant(right) {
            return self.add_wide(left, Part::wide(constant.wrapping_neg()));
        }
        let opcodes =
            if any_vector(&left) || any_vector(&right) { [VSubCoU32, VSubbCoU32] } else { [SSubU32, SSubbU32] };
        self.carry_chain(opcodes, left, right)
    }

    /// The 64-bit product of two 32-bit values, plus `addend`.
    pub fn multiply_add_wide(&mut self, signed: bool, left: Part, right: Part, addend: Pair) -> Pair {
        let fits_dword = self.leading_zeros(left) + self.leading_zeros(right) >= 32 && !signed;
        let fused = if signed { VMadI64I32 } else { VMadU64U32 };
        if any_vector(&[left, right, addend[0], addend[1]]) && self.has(fused) && !(fits_dword && addend == [ZERO; 2]) {
            return self.vector_pair(fused, &[left.into(), right.into(), addend.into()]);
        }
        let product = [self.multiply(left, right), self.multiply_high(signed, left, right)];
        self.add_wide(product, addend)
    }

    pub fn multiply_wide(&mut self, left: Pair, right: Pair) -> Pair {
        match (wide_constant(left), wide_constant(right)) {
            (Some(left), Some(right)) => return Part::wide(left.wrapping_mul(right)),
            (Some(_), None) => return self.multiply_wide(right, left),
            (_, Some(factor)) if factor.is_power_of_two() => {
                return self.shift_wide(Shift::Left, left, Part::Const(factor.trailing_zeros()));
            }
            _ => {}
        }
        if self.has(SMulU64) && !any_vector(&[left, right].concat()) && [left[1], right[1]] != [ZERO; 2] {
            return Part::pair(self.scalar_register(SMulU64, &[left.into(), right.into()]));
        }
        let [low, high] = self.multiply_add_wide(false, left[0], right[0], [ZERO; 2]);
        let crossed = [self.multiply(left[0], right[1]), self.multiply(left[1], right[0])];
        let crossed = self.add(crossed[0], crossed[1]);
        [low, self.add(high, crossed)]
    }

    pub fn logic_wide(&mut self, logic: Logic, left: Pair, right: Pair) -> Pair {
        let is_scalar_register = |part: &Part| !part.is_vector() && part.constant().is_none();
        if left.iter().chain(&right).all(is_scalar_register) {
            let opcode = logic.choose([SAndB64, SOrB64, SXorB64]);
            return Part::pair(self.scalar_register(opcode, &[left.into(), right.into()]));
        }
        [self.logic(logic, left[0], right[0]), self.logic(logic, left[1], right[1])]
    }

    /// Shifts by the low six bits of `amount`.
    pub fn shift_wide(&mut self, shift: Shift, value @ [low, high]: Pair, amount: Part) -> Pair {
        let zeros = self.leading_zeros(high);
        let shift = if shift == Shift::RightSigned && zeros > 0 { Shift::Right } else { shift };
        let count = amount.constant().map(|count| count & 63);
        let (scalar, reversed, vector) = match (shift, count, wide_constant(value)) {
            (_, Some(0), _) => return value,
            (Shift::Left, Some(count), Some(bits)) => return Part::wide(bits << count),
            (Shift::Left, Some(32..), _) => return [ZERO, self.shift(shift, low, amount)],
            (Shift::Left, Some(count), _) if high == ZERO && self.leading_zeros(low) >= count => {
                return [self.shift(shift, low, amount), ZERO];
            }
            (Shift::Right, Some(32..), _) => return [self.shift(shift, high, amount), ZERO],
            (Shift::Right, Some(_), _) if high == ZERO => return [self.shift(shift, low, amount), ZERO],
            (Shift::RightSigned, Some(32..), _) => {
                return [self.shift(shift, high, amount), self.shift(shift, high, Part::Const(31))];
            }
            (Shift::Left, ..) => (SLshlB64, VLshlrevB64, VLshlB64),
            (Shift::Right, ..) => (SLshrB64, VLshrrevB64, VLshrB64),
            (Shift::RightSigned, ..) => (SAshrI64, VAshrrevI64, VAshrI64),
        };
        let result = match any_vector(&[low, high, amount]) {
            true if self.has(reversed) => self.vector_pair(reversed, &[amount.into(), value.into()]),
            true => self.vector_pair(vector, &[value.into(), amount.into()]),
            false => Part::pair(self.scalar_register(scalar, &[value.into(), amount.into()])),
        };
        match (shift, count) {
            (Shift::Left, Some(count)) => self.with_zeros(result[1], zeros.saturating_sub(count)),
            (Shift::Right, _) => self.with_zeros(result[1], zeros + count.unwrap_or(0)),
            _ => result[1],
        };
        result
    }
}
