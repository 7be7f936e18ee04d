//! Expands integer division and remainder.
//!
//! A division by a constant becomes a multiplication, as in Granlund and Montgomery's *Division by Invariant Integers
//! using Multiplication*. Any other starts from a floating-point reciprocal, in the narrowest type that the known bits
//! allow. One of 64 bits tries 32 first. Beyond 64 bits, the quotient is computed bit by bit.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::IntPredicate::{Ne, Uge};
use wavesmith_frontend::ir::{
    BinaryOp, Block, CastOp, DominatorTree, Flags, FloatPredicate, Inst, Op, Signedness, Type, Value, low_bits,
};

use super::Expander;
use crate::analysis::has_whole_wave_values;
use crate::context::FunctionContext;

/// The widest operands that are divided in `float`. The product `a * rcp(b)` is off by up to 1.5 parts in 2^23, and
/// must stay below the next integer, which is at least 1 part in `a` away.
const FLOAT_DIVISION_BITS: u32 = 22;

#[derive(Clone, Copy)]
struct Division {
    quotient: Value,
    remainder: Value,
}

/// The signedness, the dividend and the divisor of a division.
type DivisionKey = (Signedness, Value, Value);

/// The 64-bit divisions that have been expanded. Each has a branch, so common-subexpression elimination could not
/// merge a quotient's with a remainder's afterwards.
pub(super) struct WideDivisions {
    /// The dominators of the blocks as they were before any was split, if the function has such divisions.
    dominators: Option<Rc<DominatorTree>>,
    /// Whether the function may get the branches.
    may_branch: bool,
    /// Each result, with the block that its instruction was in.
    done: FxHashMap<DivisionKey, (Block, Division)>,
}

impl WideDivisions {
    pub fn of(ctx: &mut FunctionContext<'_>) -> WideDivisions {
        use BinaryOp::*;
        let body = &*ctx.body;
        let is_wide =
            |&inst: &Inst| matches!(body[inst].op, Op::Binary(UDiv | SDiv | URem | SRem)) && body[inst].ty == Type::I64;
        let has_several = body.all_insts().filter(is_wide).nth(1).is_some();
        WideDivisions {
            dominators: has_several.then(|| ctx.analyses.cfg_and_dominators(body).1),
            may_branch: !has_whole_wave_values(body),
            done: FxHashMap::default(),
        }
    }
}

impl Expander<'_, '_> {
    /// Expands a scalar `udiv`, `sdiv`, `urem` or `srem`.
    pub(super) fn divide(&mut self, op: BinaryOp, dividend: Value, divisor: Value) -> Value {
        let ty = self.type_of(dividend);
        let known = self.known_bits();
        let width = self.bit_width(dividend);
        let are_non_negative = || known.max_unsigned_bits(dividend) < width && known.max_unsigned_bits(divisor) < width;
        let signedness = Signedness::signed_if(matches!(op, BinaryOp::SDiv | BinaryOp::SRem) && !are_non_negative());
        let significant_bits = match signedness {
            // A signed quotient needs one more bit, for the case in which the least value is divided by -1.
            Signedness::Signed => (known.max_signed_bits(dividend) + 1).max(known.max_signed_bits(divisor)).min(width),
            Signedness::Unsigned => known.max_unsigned_bits(dividend).max(known.max_unsigned_bits(divisor)),
        };
        let work_type = if significant_bits <= 32 {
            Type::I32
        } else if significant_bits <= 64 {
            Type::I64
        } else {
            ty
        };
        let is_dividend_short = !signedness.is_signed() && known.max_unsigned_bits(dividend) <= 32;
        let is_hash = self.looks_like_hash(dividend) || self.looks_like_hash(divisor);
        let key = (signedness, dividend, divisor);
        let [dividend, divisor] = [dividend, divisor].map(|value| self.resize(value, work_type, signedness));
        let division = match self.module.int_value(divisor) {
            Some(0) => return self.poison(ty),
            Some(_) => self.divide_by_constant(dividend, divisor, signedness),
            None if self.is_strict => self.divide_in_full(dividend, divisor, signedness),
            None if significant_bits <= FLOAT_DIVISION_BITS => self.divide_in_float(dividend, divisor, signedness),
            None if is_dividend_short && work_type == Type::I64 => self.divide_short_dividend(dividend, divisor),
            None if work_type == Type::I64 && self.target.optimise && self.wide_divisions.may_branch && !is_hash => {
                self.divide_wide_once(key, dividend, divisor)
            }
            None => self.divide_in_full(dividend, divisor, signedness),
        };
        let wants_quotient = matches!(op, BinaryOp::UDiv | BinaryOp::SDiv);
        self.resize(if wants_quotient { division.quotient } else { division.remainder }, ty, signedness)
    }

    /// Whether a value is computed as hashes and random numbers are, and so will hardly ever fit in 32 bits.
    fn looks_like_hash(&self, value: Value) -> bool {
        let Some(definition) = self.body.definition(value) else { return false };
        let constant = || self.module.signed_value(definition.operands[1]);
        match definition.op {
            Op::Binary(BinaryOp::Xor) => true,
            Op::Binary(BinaryOp::Mul) => constant().is_some_and(|factor| i32::try_from(factor).is_err()),
            _ => false,
        }
    }

    /// Divides an unsigned `i64` that fits in 32 bits. If the divisor does not, the quotient is 0.
    fn divide_short_dividend(&mut self, dividend: Value, divisor: Value) -> Division {
        let [dividend, _] = self.split_i64(dividend);
        let [divisor_low, divisor_high] = self.split_i64(divisor);
        let short = self.divide_unsigned(dividend, divisor_low);
        let is_large = self.icmp_imm(Ne, divisor_high, 0);
        let quotient = self.builder.select(is_large, self.builder.i32(0), short.quotient);
        let remainder = self.select(is_large, dividend, short.remainder);
        Division { quotient: self.zext(quotient, Type::I64), remainder: self.zext(remainder, Type::I64) }
    }

    fn divide_in_full(&mut self, dividend: Value, divisor: Value, signedness: Signedness) -> Division {
        if signedness.is_signed() {
            self.divide_signed(dividend, divisor)
        } else {
            self.divide_unsigned(dividend, divisor)
        }
    }

    /// Divides `i64`s, or reuses the same division from the same block or a dominator.
    fn divide_wide_once(&mut self, key: DivisionKey, dividend: Value, divisor: Value) -> Division {
        let WideDivisions { dominators, done, .. } = &*self.wide_divisions;
        let is_available = |block| {
            block == self.original_block
                || dominators.as_ref().is_some_and(|tree| tree.dominates(block, self.original_block))
        };
        if let Some(&(_, division)) = done.get(&key).filter(|&&(block, _)| is_available(block)) {
            return division;
        }
        let division = self.divide_with_fast_path(dividend, divisor, key.0);
        self.wide_divisions.done.insert(key, (self.original_block, division));
        division
    }

    /// Divides `i64`s in 32 bits, which takes a fifth of the instructions, and again in full if either was larger. The
    /// short division runs unconditionally, so that its reciprocal can leave a loop.
    fn divide_with_fast_path(&mut self, dividend: Value, divisor: Value, signedness: Signedness) -> Division {
        let [dividend_low, dividend_high] = self.split_i64(dividend);
        let [divisor_low, divisor_high] = self.split_i64(divisor);
        let short = self.divide_unsigned(dividend_low, divisor_low);
        let short = [short.quotient, short.remainder].map(|value| self.zext(value, Type::I64));
        let high_bits = self.or(dividend_high, divisor_high);
        let is_large = self.icmp_imm(Ne, high_bits, 0);
        let [quotient, remainder] = self.emit_if(is_large, short, |this| {
            let full = this.divide_in_full(dividend, divisor, signedness);
            [full.quotient, full.remainder]
        });
        Division { quotient, remainder }
    }

    /// Completes a division whose quotient is known.
    fn with_remainder(&mut self, dividend: Value, divisor: Value, quotient: Value) -> Division {
        let product = self.mul(quotient, divisor);
        Division { quotient, remainder: self.sub(dividend, product) }
    }

    /// The high half of the product of two `i32`s or two unsigned `i64`s.
    pub(super) fn multiply_high(&mut self, left: Value, right: Value, signedness: Signedness) -> Value {
        let product = |this: &mut Self, left, right| {
            let [left, right] = [left, right].map(|value| this.resize(value, Type::I64, signedness));
            this.mul(left, right)
        };
        if self.type_of(left) == Type::I32 {
            let full = product(self, left, right);
            let high = self.lshr_imm(full, 32);
            return self.cast(CastOp::Trunc, high, Type::I32);
        }
        let [left_low, left_high] = self.split_i64(left);
        let [right_low, right_high] = self.split_i64(right);
        let accumulate = |this: &mut Self, left, right, addend| {
            let product = product(this, left, right);
            let addend = this.zext(addend, Type::I64);
            this.add(product, addend)
        };
        let carry = self.multiply_high(left_low, right_low, Signedness::Unsigned);
        let first = accumulate(self, left_high, right_low, carry);
        let [first_low, first_high] = self.split_i64(first);
        let second = accumulate(self, left_low, right_high, first_low);
        let high = accumulate(self, left_high, right_high, first_high);
        let carry = self.lshr_imm(second, 32);
        self.add(high, carry)
    }

    fn divide_by_constant(&mut self, dividend: Value, divisor: Value, signedness: Signedness) -> Division {
        let module = self.module;
        let is_negative = signedness.is_signed() && module.signed_value(divisor) < Some(0);
        let magnitude = if signedness.is_signed() {
            module.signed_value(divisor).map(i64::unsigned_abs)
        } else {
            module.int_value(divisor)
        };
        let magnitude = magnitude.expect("the divisor is a constant");
        if !signedness.is_signed() && magnitude.is_power_of_two() {
            let quotient = self.shift_right(dividend, magnitude.ilog2(), Signedness::Unsigned);
            return Division { quotient, remainder: self.and_imm(dividend, magnitude - 1) };
        }
        // An exact division is a shift, and then a multiplication by the modular inverse of the divisor's odd part.
        let quotient = if self.flags.contains(Flags::EXACT) {
            let odd = magnitude >> magnitude.trailing_zeros();
            // Newton's method finds the inverse modulo 2^64. It starts with 3 correct bits, and each step doubles them.
            let mut inverse = odd;
            for _ in 0..5 {
                inverse = inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
            }
            let shifted = self.shift_right(dividend, magnitude.trailing_zeros(), signedness);
            if odd == 1 { shifted } else { self.mul_imm(shifted, inverse) }
        } else if signedness.is_signed() {
            self.signed_quotient(dividend, magnitude)
        } else {
            self.unsigned_quotient(dividend, magnitude)
        };
        let product = self.mul_imm(quotient, magnitude);
        // The flag tells later analyses that the remainder is at most the dividend.
        let may_wrap = signedness.is_signed() || self.flags.contains(Flags::EXACT);
        let (flags, ty) = (if may_wrap { Flags::NONE } else { Flags::NUW }, self.builder.type_of(dividend));
        let remainder = self.builder.emit_with_flags(Op::Binary(BinaryOp::Sub), flags, ty, &[dividend, product]);
        Division { quotient: if is_negative { self.neg(quotient) } else { quotient }, remainder }
    }

    pub(super) fn shift_right(&mut self, value: Value, amount: u32, signedness: Signedness) -> Value {
        match amount {
            0 => value,
            _ if signedness.is_signed() => self.ashr_imm(value, amount.into()),
            _ => self.lshr_imm(value, amount.into()),
        }
    }

    /// Divides by a constant that is not a power of two. It multiplies by `2^(width + shift) / divisor`, rounded up,
    /// for the least shift at which the rounding error cannot change the quotient.
    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let width = self.bit_width(dividend);
        let largest = u128::from(low_bits(self.known_bits().max_unsigned_bits(dividend)));
        for shift in 0..=divisor.ilog2() {
            let scale = 1u128 << (width + shift);
            let multiplier = scale.div_ceil(divisor.into());
            if (multiplier * u128::from(divisor) - scale) * largest < scale {
                let high =
                    self.multiply_high(dividend, self.int_like(dividend, multiplier as u64), Signedness::Unsigned);
                return self.shift_right(high, shift, Signedness::Unsigned);
            }
        }
        // Shifting out the divisor's factors of two narrows the dividend, so that a multiplier then fits.
        if divisor.is_multiple_of(2) {
            let narrowed = self.shift_right(dividend, divisor.trailing_zeros(), Signedness::Unsigned);
            return self.unsigned_quotient(narrowed, divisor >> divisor.trailing_zeros());
        }
        // The multiplier needs one more bit than there is: add the dividend for it, without overflow.
        let excess = (2u128 << divisor.ilog2()) - u128::from(divisor);
        let multiplier = (excess << width) / u128::from(divisor) + 1;
        let high = self.multiply_high(dividend, self.int_like(dividend, multiplier as u64), Signedness::Unsigned);
        let difference = self.sub(dividend, high);
        let half = self.lshr_imm(difference, 1);
        let sum = self.add(half, high);
        self.shift_right(sum, divisor.ilog2(), Signedness::Unsigned)
    }

    /// Divides by a positive constant, rounding towards zero.
    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let width = self.bit_width(dividend);
        let sign = self.shift_right(dividend, width - 1, Signedness::Signed);
        if divisor == 1 {
            return dividend;
        } else if divisor.is_power_of_two() {
            let bias = self.shift_right(sign, width - divisor.ilog2(), Signedness::Unsigned);
            let biased = self.add(dividend, bias);
            return self.shift_right(biased, divisor.ilog2(), Signedness::Signed);
        }
        let multiplier = |shift: u32| (1u128 << (width + shift)).div_ceil(divisor.into());
        let is_exact = |&shift: &u32| multiplier(shift) * u128::from(divisor) - (1 << (width + shift)) < 2 << shift;
        let shift = (0..divisor.ilog2()).find(is_exact).unwrap_or(divisor.ilog2());
        let factor = self.int_like(dividend, multiplier(shift) as u64);
        let mut high = self.multiply_high(dividend, factor, Signedness::signed_if(width == 32));
        // The product must be of a signed dividend and an unsigned multiplier. At 64 bits both were read as unsigned,
        // and at 32 bits both as signed, so the high half is corrected for the operand that was misread.
        if width == 64 {
            let correction = self.and(sign, factor);
            high = self.sub(high, correction);
        } else if multiplier(shift) >> 31 != 0 {
            high = self.add(high, dividend);
        }
        let floor = self.shift_right(high, shift, Signedness::Signed);
        // Subtracting the sign adds 1 for a negative dividend, which rounds towards zero.
        self.sub(floor, sign)
    }

    /// Divides operands of up to [`FLOAT_DIVISION_BITS`] bits. The estimate is at most 1 too small, and the remainder
    /// shows when.
    fn divide_in_float(&mut self, dividend: Value, divisor: Value, signedness: Signedness) -> Division {
        let (to_float, to_int) =
            if signedness.is_signed() { (CastOp::SiToFp, CastOp::FpToSi) } else { (CastOp::UiToFp, CastOp::FpToUi) };
        let [numerator, denominator] = [dividend, divisor].map(|value| self.cast(to_float, value, Type::FLOAT));
        let reciprocal = self.apply(Intrinsic::AmdgcnRcp, &[denominator]);
        let product = self.fmul(numerator, reciprocal);
        let estimate = self.apply(Intrinsic::Trunc, &[product]);
        let rest = self.residual(estimate, denominator, numerator);
        let [rest, denominator] = [rest, denominator].map(|value| self.apply(Intrinsic::Fabs, &[value]));
        let is_too_small = self.fcmp(FloatPredicate::Oge, rest, denominator);
        let step = if signedness.is_signed() {
            let signs = self.xor(dividend, divisor);
            let sign = self.ashr_imm(signs, 31);
            let unit = self.or_imm(sign, 1);
            self.builder.select(is_too_small, unit, self.builder.i32(0))
        } else {
            self.zext(is_too_small, Type::I32)
        };
        let estimate = self.cast(to_int, estimate, Type::I32);
        let quotient = self.add(estimate, step);
        self.with_remainder(dividend, divisor, quotient)
    }

    /// `value` where `sign` is 0, and its negation where `sign` is -1.
    pub(super) fn apply_sign(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.xor(value, sign);
        self.sub(flipped, sign)
    }

    /// -1 for a negative value, and 0 for any other.
    pub(super) fn sign_of(&mut self, value: Value) -> Value {
        self.shift_right(value, self.bit_width(value) - 1, Signedness::Signed)
    }

    fn divide_signed(&mut self, dividend: Value, divisor: Value) -> Division {
        let numerator = self.abs(dividend);
        let denominator = self.abs(divisor);
        let division = self.divide_unsigned(numerator, denominator);
        let signs = self.xor(dividend, divisor);
        let quotient_sign = self.sign_of(signs);
        let remainder_sign = self.sign_of(dividend);
        Division {
            quotient: self.apply_sign(division.quotient, quotient_sign),
            remainder: self.apply_sign(division.remainder, remainder_sign),
        }
    }

    /// Refines an estimate of `2^width / divisor` by Newton's method and multiplies by it. The quotient is then at most
    /// 2 too small, and is corrected twice.
    fn divide_unsigned(&mut self, dividend: Value, divisor: Value) -> Division {
        let (mut inverse, steps) = match self.type_of(dividend) {
            // The estimates are made with floats, and their bounds hold only when rounding to nearest.
            _ if self.is_strict => return self.divide_bit_by_bit(dividend, divisor),
            Type::I32 => (self.estimate_inverse_32(divisor), 1),
            Type::I64 => (self.estimate_inverse_64(divisor), 2),
            _ => return self.divide_bit_by_bit(dividend, divisor),
        };
        let negated = self.neg(divisor);
        for _ in 0..steps {
            let error = self.mul(negated, inverse);
            let correction = self.multiply_high(inverse, error, Signedness::Unsigned);
            inverse = self.add(inverse, correction);
        }
        let estimate = self.multiply_high(dividend, inverse, Signedness::Unsigned);
        let Division { mut quotient, mut remainder } = self.with_remainder(dividend, divisor, estimate);
        for _ in 0..2 {
            let is_too_small = self.icmp(Uge, remainder, divisor);
            let more = self.add_imm(quotient, 1);
            let less = self.sub(remainder, divisor);
            quotient = self.select(is_too_small, more, quotient);
            remainder = self.select(is_too_small, less, remainder);
        }
        Division { quotient, remainder }
    }

    /// Estimates `2^32 / divisor`. The scale is a little under 2^32, so that rounding errors cannot make the estimate
    /// too large.
    fn estimate_inverse_32(&mut self, divisor: Value) -> Value {
        let float = self.cast(CastOp::UiToFp, divisor, Type::FLOAT);
        let reciprocal = self.apply(Intrinsic::AmdgcnRcp, &[float]);
        let scaled = self.fmul_imm(reciprocal, 2f64.powi(32) - 512.0);
        self.cast(CastOp::FpToUi, scaled, Type::I32)
    }

    /// Estimates `2^64 / divisor` from below, as [`Self::estimate_inverse_32`] does for 32 bits.
    fn estimate_inverse_64(&mut self, divisor: Value) -> Value {
        let [low, high] = self.split_i64(divisor).map(|half| self.cast(CastOp::UiToFp, half, Type::FLOAT));
        let float = self.fma(high, self.float_like(high, 2f64.powi(32)), low);
        let reciprocal = self.apply(Intrinsic::AmdgcnRcp, &[float]);
        let scaled = self.fmul_imm(reciprocal, 2f64.powi(64) - 2f64.powi(42));
        self.split_into_i64(scaled, CastOp::FpToUi)
    }

    /// Restoring division. The dividend's bits leave the top of one register as the quotient's enter its bottom.
    fn divide_bit_by_bit(&mut self, dividend: Value, divisor: Value) -> Division {
        let ty = self.type_of(dividend);
        let width = self.bit_width(dividend);
        let initial = [dividend, self.int(ty, 0), self.i32(width)];
        let [quotient, remainder, _] = self.emit_loop(initial, |this, [bits, remainder, count]| {
            let next_bit = this.shift_right(bits, width - 1, Signedness::Unsigned);
            let doubled = this.shl_imm(remainder, 1);
            let partial = this.or(doubled, next_bit);
            let fits = this.icmp(Uge, partial, divisor);
            let reduced = this.sub(partial, divisor);
            let shifted = this.shl_imm(bits, 1);
            let quotient_bit = this.zext(fits, ty);
            let count = this.add_imm(count, u64::MAX);
            ([this.or(shifted, quotient_bit), this.select(fits, reduced, partial), count], this.icmp_imm(Ne, count, 0))
        });
        Division { quotient, remainder }
    }
}
