//! Arithmetic on numbers that have been taken apart. Each result is exact but for its sticky bit.

use wavesmith_frontend::intrinsic::Intrinsic::{Smax, Smin};
use wavesmith_frontend::ir::IntPredicate::{Eq, Ne, Sgt, Slt, Uge, Ugt, Ult};
use wavesmith_frontend::ir::{BinaryOp, Type, Value};

use super::number::{Number, Rounding};
use crate::expand::Expander;

/// An exponent below that of any product.
const EXPONENT_OF_ZERO: i32 = -(1 << 24);

impl Expander<'_, '_> {
    fn any_of(&mut self, conditions: &[Value]) -> Value {
        conditions[1..].iter().fold(conditions[0], |any, &condition| self.or(any, condition))
    }

    fn doubled_type(&self, number: Number) -> Type {
        self.module.int_type(2 * self.bit_width(number.significand))
    }

    fn choose_number(&mut self, condition: Value, if_true: Number, if_false: Number) -> Number {
        Number {
            is_negative: self.select(condition, if_true.is_negative, if_false.is_negative),
            significand: self.select(condition, if_true.significand, if_false.significand),
            exponent: self.select(condition, if_true.exponent, if_false.exponent),
            is_infinite: self.select(condition, if_true.is_infinite, if_false.is_infinite),
            is_nan: self.select(condition, if_true.is_nan, if_false.is_nan),
        }
    }

    /// Normalises a term of a sum, but leaves the top bit clear for the carry.
    fn term(&mut self, number: Number, ty: Type) -> Number {
        let is_zero = self.is_zero_number(number);
        let normal = self.normalise(number, ty);
        let exponent = self.add_imm(normal.exponent, 1);
        let exponent = self.builder.select(is_zero, self.builder.i32(EXPONENT_OF_ZERO as u32), exponent);
        Number { significand: self.lshr_imm(normal.significand, 1), exponent, ..number }
    }

    /// Adds in the width of the first significand, which must have four bits to spare.
    pub(super) fn soft_sum(&mut self, left: Number, right: Number, rounding: Rounding) -> Number {
        let ty = self.type_of(left.significand);
        let [left, right] = [left, right].map(|number| self.term(number, ty));
        let by_exponent = self.icmp(Slt, left.exponent, right.exponent);
        let by_significand = self.icmp(Ult, left.significand, right.significand);
        let have_one_exponent = self.icmp(Eq, left.exponent, right.exponent);
        let is_left_less = self.select(have_one_exponent, by_significand, by_exponent);
        let greater = self.choose_number(is_left_less, right, left);
        let less = self.choose_number(is_left_less, left, right);
        let distance = self.sub(greater.exponent, less.exponent);
        let aligned = self.shift_right_sticky(less.significand, distance);
        let signs_differ = self.xor(left.is_negative, right.is_negative);
        let [difference, sum] = [BinaryOp::Sub, BinaryOp::Add].map(|op| self.binary(op, greater.significand, aligned));
        let significand = self.select(signs_differ, difference, sum);

        // Terms that cancel give +0, except when rounding down.
        let is_zero = self.icmp_imm(Eq, significand, 0);
        let cancels = self.and(is_zero, signs_differ);
        let mut is_negative = self.select(cancels, rounding.is_downward, greater.is_negative);
        for term in [left, right] {
            is_negative = self.select(term.is_infinite, term.is_negative, is_negative);
        }
        let are_infinite = self.and(left.is_infinite, right.is_infinite);
        let is_invalid = self.and(are_infinite, signs_differ);
        Number {
            is_negative,
            significand,
            exponent: greater.exponent,
            is_infinite: self.or(left.is_infinite, right.is_infinite),
            is_nan: self.any_of(&[left.is_nan, right.is_nan, is_invalid]),
        }
    }

    pub(super) fn soft_product(&mut self, left: Number, right: Number) -> Number {
        let ty = self.doubled_type(left);
        let [first, second] = [left, right].map(|factor| self.zext(factor.significand, ty));
        let significand = self.mul(first, second);
        let is_infinite = self.or(left.is_infinite, right.is_infinite);
        let is_zero = self.icmp_imm(Eq, significand, 0);
        let is_invalid = self.and(is_infinite, is_zero);
        Number {
            is_negative: self.xor(left.is_negative, right.is_negative),
            significand,
            exponent: self.add(left.exponent, right.exponent),
            is_infinite,
            is_nan: self.any_of(&[left.is_nan, right.is_nan, is_invalid]),
        }
    }

    /// One step of a long division: what is left of `rest`, and whether the divisor went into it.
    fn subtract_if_possible(&mut self, rest: Value, divisor: Value) -> (Value, Value) {
        let fits = self.icmp(Uge, rest, divisor);
        let reduced = self.sub(rest, divisor);
        (self.select(fits, reduced, rest), fits)
    }

    /// Shifts a bit into an integer from the right.
    fn append_bit(&mut self, bits: Value, bit: Value) -> Value {
        let shifted = self.shl_imm(bits, 1);
        let bit = self.zext(bit, self.type_of(bits));
        self.or(shifted, bit)
    }

    /// Counts an `i32` down. Returns the new count, and whether it is above zero.
    fn count_down(&mut self, count: Value) -> (Value, Value) {
        let count = self.add_imm(count, u32::MAX.into());
        (count, self.icmp_imm(Sgt, count, 0))
    }

    pub(super) fn soft_quotient(&mut self, dividend: Number, divisor: Number) -> Number {
        let ty = self.type_of(dividend.significand);
        let [is_dividend_zero, is_divisor_zero] = [dividend, divisor].map(|number| self.is_zero_number(number));
        let [dividend, divisor] = [dividend, divisor].map(|number| self.term(number, ty));
        let steps = self.bit_width(dividend.significand) - 1;
        let start = [dividend.significand, self.int(ty, 0), self.i32(steps)];
        let [rest, quotient, _] = self.emit_loop(start, |this, [rest, quotient, count]| {
            let (rest, fits) = this.subtract_if_possible(rest, divisor.significand);
            let (count, continues) = this.count_down(count);
            ([this.shl_imm(rest, 1), this.append_bit(quotient, fits), count], continues)
        });
        let is_inexact = self.icmp_imm(Ne, rest, 0);
        let significand = self.append_bit(quotient, is_inexact);
        let exponent = self.sub(dividend.exponent, divisor.exponent);
        let are_zero = self.and(is_dividend_zero, is_divisor_zero);
        let are_infinite = self.and(dividend.is_infinite, divisor.is_infinite);
        Number {
            is_negative: self.xor(dividend.is_negative, divisor.is_negative),
            significand: self.builder.select(divisor.is_infinite, self.builder.int(ty, 0), significand),
            exponent: self.builder.sub(exponent, self.builder.i32(steps)),
            is_infinite: self.or(dividend.is_infinite, is_divisor_zero),
            is_nan: self.any_of(&[dividend.is_nan, divisor.is_nan, are_zero, are_infinite]),
        }
    }

    /// The remainder of `frem`, which has the dividend's sign.
    pub(super) fn soft_remainder(&mut self, dividend: Number, divisor: Number) -> Number {
        let ty = self.type_of(dividend.significand);
        let is_divisor_zero = self.is_zero_number(divisor);
        let is_nan = self.any_of(&[dividend.is_nan, divisor.is_nan, dividend.is_infinite, is_divisor_zero]);
        let [dividend, divisor] = [dividend, divisor].map(|number| self.term(number, ty));
        let gap = self.sub(dividend.exponent, divisor.exponent);
        let is_less = self.icmp_imm(Slt, gap, 0);
        let is_unchanged = self.any_of(&[is_less, divisor.is_infinite, is_nan]);
        let steps = self.builder.select(is_unchanged, self.builder.i32(0), gap);
        let steps = self.add_imm(steps, 1);
        let [doubled, _] = self.emit_loop([dividend.significand, steps], |this, [rest, count]| {
            let (rest, _) = this.subtract_if_possible(rest, divisor.significand);
            let (count, continues) = this.count_down(count);
            ([this.shl_imm(rest, 1), count], continues)
        });
        let exponent = self.add_imm(divisor.exponent, u32::MAX.into());
        let remainder = Number { significand: doubled, exponent, ..dividend };
        Number { is_nan, ..self.choose_number(is_unchanged, dividend, remainder) }
    }

    /// The square root, found a bit at a time.
    pub(super) fn soft_root(&mut self, number: Number) -> Number {
        let ty = self.doubled_type(number);
        let width = self.bit_width(number.significand);
        let is_zero = self.is_zero_number(number);
        // The exponent must be even. The bits that this shifts out are zero.
        let term = self.term(number, ty);
        let parity = self.and_imm(term.exponent, 1);
        let distance = self.zext(parity, ty);
        let square = self.lshr(term.significand, distance);
        let start = [square, self.int(ty, 0), self.bit_range(ty, 2 * width - 2..2 * width - 1)];
        let [rest, root, _] = self.emit_loop(start, |this, [rest, root, bit]| {
            let trial = this.or(root, bit);
            let (rest, fits) = this.subtract_if_possible(rest, trial);
            let halved = this.lshr_imm(root, 1);
            let raised = this.or(halved, bit);
            let next_bit = this.lshr_imm(bit, 2);
            ([rest, this.select(fits, raised, halved), next_bit], this.icmp_imm(Ne, next_bit, 0))
        });
        let is_inexact = self.icmp_imm(Ne, rest, 0);
        let exponent = self.add(term.exponent, parity);
        let exponent = self.ashr_imm(exponent, 1);
        let is_invalid = self.select(is_zero, Value::FALSE, number.is_negative);
        Number {
            significand: self.append_bit(root, is_inexact),
            exponent: self.add_imm(exponent, u32::MAX.into()),
            is_nan: self.or(number.is_nan, is_invalid),
            ..number
        }
    }

    /// Rounds to a whole number. With no `rounding`, it is to the nearest, with ties away from zero.
    pub(super) fn soft_whole(&mut self, number: Number, rounding: Option<Rounding>) -> Number {
        let exponent = self.builder.apply(Smax, &[number.exponent, self.builder.i32(0)]);
        let fraction_bits = self.sub(exponent, number.exponent);
        let quarters = self.shl_imm(number.significand, 2);
        let quarters = self.shift_right_sticky(quarters, fraction_bits);
        let significand = if let Some(rounding) = rounding {
            self.round_off(quarters, number.is_negative, rounding)
        } else {
            let raised = self.add_imm(quarters, 2);
            self.lshr_imm(raised, 2)
        };
        Number { significand, exponent, ..number }
    }

    /// Multiplies by two to the power of an `i32`.
    pub(super) fn soft_scale(&mut self, number: Number, power: Value) -> Number {
        let power = self.builder.apply(Smax, &[power, self.builder.i32(EXPONENT_OF_ZERO as u32)]);
        let power = self.builder.apply(Smin, &[power, self.builder.i32(-EXPONENT_OF_ZERO as u32)]);
        Number { exponent: self.add(number.exponent, power), ..number }
    }

    /// Converts a whole number to an integer, saturating. A NaN gives zero.
    pub(super) fn soft_integer(&mut self, whole: Number, ty: Type, [least, greatest]: [Value; 2]) -> Value {
        let bits = self.module.bit_size(ty) as u32;
        let wide = self.module.int_type(bits + self.bit_width(whole.significand));
        let distance = self.builder.apply(Smin, &[whole.exponent, self.builder.i32(bits)]);
        let [significand, distance] = [whole.significand, distance].map(|value| self.zext(value, wide));
        let magnitude = self.shl(significand, distance);
        // The least integer, read as unsigned, is its own magnitude.
        let limit = self.select(whole.is_negative, least, greatest);
        let wide_limit = self.zext(limit, wide);
        let exceeds = self.icmp(Ugt, magnitude, wide_limit);
        let overflows = self.or(exceeds, whole.is_infinite);
        let magnitude = self.zext(magnitude, ty);
        let negated = self.neg(magnitude);
        let exact = self.select(whole.is_negative, negated, magnitude);
        let result = self.select(overflows, limit, exact);
        self.builder.select(whole.is_nan, self.builder.int(ty, 0), result)
    }
}
