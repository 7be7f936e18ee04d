//! Expands exponentials, logarithms and powers.
//!
//! For `float` they build on the machine's base-2 instructions, which are good to one ulp but neither take nor give
//! denormals. For `double` they use Taylor series. A constant that needs more precision is split into a *head*, its
//! nearest `double`, and a *tail*, the remainder.

use std::f64::consts;

use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::CastOp::{FpExt, FpToSi, FpTrunc, SiToFp};
use wavesmith_frontend::ir::FloatPredicate::{Oeq, Ogt, Olt, One, Ult};
use wavesmith_frontend::ir::{Flags, FloatPredicate, Type, Value};

use super::Expander;
use crate::DenormalMode;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    Two,
    E,
    Ten,
}

/// A head and a tail.
type Pair = (Value, Value);

const TWO_THIRDS_TAIL: f64 = 3.700_743_415_417_188e-17;
const LOG2_E_TAIL: f64 = 2.035_527_374_093_103_3e-17;
const LOG2_10_TAIL: f64 = 1.661_617_516_973_592e-16;
const LN_2_TAIL: f64 = 2.319_046_813_846_299_6e-17;
const LOG10_2_TAIL: f64 = -2.803_728_127_785_170_4e-18;

impl Base {
    /// The head and the tail of the base's logarithm to base 2.
    fn log2_of_base(self) -> (f64, f64) {
        match self {
            Base::Two => (1.0, 0.0),
            Base::E => (consts::LOG2_E, LOG2_E_TAIL),
            Base::Ten => (consts::LOG2_10, LOG2_10_TAIL),
        }
    }

    /// The head and the tail of the logarithm of 2 to this base.
    fn log_of_two(self) -> (f64, f64) {
        match self {
            Base::Two => (1.0, 0.0),
            Base::E => (consts::LN_2, LN_2_TAIL),
            Base::Ten => (consts::LOG10_2, LOG10_2_TAIL),
        }
    }
}

impl Expander<'_, '_> {
    /// Multiplies `value` by a constant. Returns the rounded product and its rounding error.
    fn precise_product(&mut self, value: Value, (head, tail): (f64, f64)) -> (Value, Value) {
        let rounded = if self.type_of(value) == Type::FLOAT { f64::from(head as f32) } else { head };
        let [head, tail] = [rounded, head - rounded + tail].map(|part| self.float_like(value, part));
        let product = self.fmul(value, head);
        let negated = self.fneg(product);
        let error = self.fma(value, head, negated);
        (product, self.fma(value, tail, error))
    }

    /// Replaces `result` by `special` where the comparison of `value` with `bound` holds.
    fn override_if(
        &mut self,
        result: Value,
        (value, predicate, bound): (Value, FloatPredicate, f64),
        special: f64,
    ) -> Value {
        let applies = self.fcmp_imm(predicate, value, bound);
        let special = self.float_like(result, special);
        self.select(applies, special, result)
    }

    /// Evaluates a polynomial by Horner's rule. The coefficients go from the constant term up.
    fn polynomial(&mut self, variable: Value, coefficients: impl DoubleEndedIterator<Item = f64>) -> Value {
        let coefficients: Vec<_> =
            coefficients.rev().map(|coefficient| self.float_like(variable, coefficient)).collect();
        coefficients[1..].iter().fold(coefficients[0], |sum, &coefficient| self.fma(sum, variable, coefficient))
    }

    /// Computes `2^(value * log2(base))`, as a power of the fraction that is then scaled by the whole part.
    pub(super) fn exponential(&mut self, base: Base, value: Value) -> Value {
        let is_double = self.type_of(value) == Type::DOUBLE;
        if !is_double && base == Base::Two {
            return self.exp2_float(value);
        } else if !is_double && self.flags.contains(Flags::AFN) {
            let log2 = self.fmul_imm(value, base.log2_of_base().0);
            return self.exp2_float(log2);
        }
        let (log2, error) = self.precise_product(value, base.log2_of_base());
        self.exp2_of_sum(log2, error)
    }

    /// Two to the power of `log2` plus its rounding `error`.
    fn exp2_of_sum(&mut self, log2: Value, error: Value) -> Value {
        let is_double = self.type_of(log2) == Type::DOUBLE;
        let whole = self.apply(Rint, &[log2]);
        let fraction = self.fsub(log2, whole);
        let fraction = self.fadd(fraction, error);
        let mantissa = if is_double {
            // The terms of the series for 2^x are `ln(2)^n / n!`.
            const TERM_COUNT: u32 = 14;
            let mut terms = vec![1.0];
            for power in 1..TERM_COUNT {
                terms.push(terms[terms.len() - 1] * consts::LN_2 / f64::from(power));
            }
            self.polynomial(fraction, terms.into_iter())
        } else {
            self.apply(AmdgcnExp2, &[fraction])
        };
        // Beyond this exponent, in either direction, the result is infinite or zero.
        let limit = if is_double { 1100.0 } else { 160.0 };
        // The conversion saturates on the machine, but in IR a NaN would make it poison.
        let bounded = self.builder.apply(Maxnum, &[whole, self.builder.float_like(log2, -limit)]);
        let exponent = self.cast(FpToSi, bounded, Type::I32);
        let result = self.apply(Ldexp, &[mantissa, exponent]);
        let result = self.override_if(result, (log2, Olt, -limit), 0.0);
        self.override_if(result, (log2, Ogt, limit), f64::INFINITY)
    }

    /// `exp2` of a `float`. A result that would be denormal is computed 2^64 times too large, and then scaled down.
    fn exp2_float(&mut self, value: Value) -> Value {
        if self.denormals == DenormalMode::Flush {
            return self.apply(AmdgcnExp2, &[value]);
        }
        // The smallest normal `float` is 2^-126.
        let is_denormal = self.fcmp_imm(Olt, value, -126.0);
        let shift = self.select_or_zero(is_denormal, value, 64.0);
        let shifted = self.fadd(value, shift);
        let result = self.apply(AmdgcnExp2, &[shifted]);
        self.scale_if(is_denormal, result, -64)
    }

    /// `amount` where `condition` holds, else zero, in the type of `model`.
    fn select_or_zero(&mut self, condition: Value, model: Value, amount: f64) -> Value {
        let [amount, zero] = [amount, 0.0].map(|value| self.float_like(model, value));
        self.select(condition, amount, zero)
    }

    pub(super) fn logarithm(&mut self, base: Base, value: Value) -> Value {
        if self.type_of(value) == Type::DOUBLE {
            return self.logarithm_double(base, value);
        }
        let log2 = if self.denormals == DenormalMode::Flush {
            self.apply(AmdgcnLog, &[value])
        } else {
            // A denormal is multiplied by 2^32 to make it normal, and 32 is then taken off its logarithm.
            let is_denormal = self.fcmp_imm(Olt, value, f32::MIN_POSITIVE.into());
            let scaled = self.scale_if(is_denormal, value, 32);
            let log2 = self.apply(AmdgcnLog, &[scaled]);
            let shift = self.select_or_zero(is_denormal, value, 32.0);
            self.fsub(log2, shift)
        };
        if base == Base::Two {
            return log2;
        } else if self.flags.contains(Flags::AFN) {
            return self.fmul_imm(log2, base.log_of_two().0);
        }
        let (product, error) = self.precise_product(log2, base.log_of_two());
        let result = self.fadd(product, error);
        let magnitude = self.apply(Fabs, &[log2]);
        // The error term of an infinite product is NaN, so an infinite logarithm is returned as it is.
        let is_finite = self.fcmp_imm(Olt, magnitude, f64::INFINITY);
        self.select(is_finite, result, log2)
    }

    /// Splits a `double` into a mantissa near 1 and an exponent, which is a `double` too.
    fn reduce_for_logarithm(&mut self, value: Value) -> (Value, Value) {
        let (mantissa, exponent) = self.frexp(value);
        let is_low = self.fcmp_imm(Olt, mantissa, consts::FRAC_1_SQRT_2);
        let mantissa = self.scale_if(is_low, mantissa, 1);
        let borrow = self.zext(is_low, Type::I32);
        let exponent = self.sub(exponent, borrow);
        (mantissa, self.cast(SiToFp, exponent, Type::DOUBLE))
    }

    /// With the mantissa `1 + f` near 1 and `s = f / (2 + f)`, its natural logarithm is `f - s * (f - 2s²/3 - ...)`.
    fn logarithm_double(&mut self, base: Base, value: Value) -> Value {
        let (mantissa, exponent) = self.reduce_for_logarithm(value);
        let one = self.float_like(value, 1.0);
        let f = self.fsub(mantissa, one);
        let sum = self.fadd(mantissa, one);
        let reciprocal = self.refined_reciprocal(sum, 2);
        let ratio = self.fmul(f, reciprocal);
        let square = self.fmul(ratio, ratio);
        let series = self.polynomial(square, (1..=11).map(|term| 2.0 / f64::from(2 * term + 1)));
        let factor = self.residual(square, series, f);
        let mut result = self.residual(ratio, factor, f);
        if base != Base::E {
            result = self.fmul_imm(result, if base == Base::Two { consts::LOG2_E } else { consts::LOG10_E });
        }
        for part in [base.log_of_two().1, base.log_of_two().0] {
            result = self.fma(exponent, self.float_like(value, part), result);
        }
        let result = self.override_if(result, (value, Oeq, f64::INFINITY), f64::INFINITY);
        let result = self.override_if(result, (value, Oeq, 0.0), f64::NEG_INFINITY);
        self.override_if(result, (value, Ult, 0.0), f64::NAN)
    }

    /// Adds two pairs of a head and a tail. The first head must be zero or have the greater exponent.
    fn pair_sum(&mut self, (first, first_tail): Pair, (second, second_tail): Pair) -> Pair {
        let sum = self.fadd(first, second);
        let taken = self.fsub(sum, first);
        let error = self.fsub(second, taken);
        let tails = self.fadd(first_tail, second_tail);
        (sum, self.fadd(error, tails))
    }

    fn pair_product(&mut self, (first, first_tail): Pair, (second, second_tail): Pair) -> Pair {
        let product = self.fmul(first, second);
        let negated = self.fneg(product);
        let error = self.fma(first, second, negated);
        let error = self.fma(first, second_tail, error);
        (product, self.fma(first_tail, second, error))
    }

    /// The logarithm to base 2 of a positive, finite `double`, good to about 64 bits. With the mantissa `m` and
    /// `s = (m - 1) / (m + 1)`, the natural logarithm of `m` is `2s + s³ * (2/3 + 2s²/5 + ...)`.
    fn precise_log2(&mut self, value: Value) -> Pair {
        let pair = |this: &Self, head: f64, tail: f64| (this.float_like(value, head), this.float_like(value, tail));
        let (mantissa, exponent) = self.reduce_for_logarithm(value);
        let (one, zero) = pair(self, 1.0, 0.0);
        let numerator = self.fsub(mantissa, one);
        let (sum, sum_tail) = self.pair_sum((one, zero), (mantissa, zero));
        let reciprocal = self.refined_reciprocal(sum, 2);
        let head = self.fmul(numerator, reciprocal);
        let rest = self.residual(head, sum, numerator);
        let rest = self.residual(head, sum_tail, rest);
        let ratio = (head, self.fmul(rest, reciprocal));
        let square = self.pair_product(ratio, ratio);
        let cube = self.pair_product(square, ratio);
        let series = self.polynomial(square.0, (2..=13).map(|term| 2.0 / f64::from(2 * term + 1)));
        let series = self.pair_product(square, (series, zero));
        let factor = self.pair_sum(pair(self, 2.0 / 3.0, TWO_THIRDS_TAIL), series);
        let higher_terms = self.pair_product(cube, factor);
        let first_term = (self.fadd(ratio.0, ratio.0), self.fadd(ratio.1, ratio.1));
        let natural = self.pair_sum(first_term, higher_terms);
        let fraction = self.pair_product(natural, pair(self, consts::LOG2_E, LOG2_E_TAIL));
        self.pair_sum((exponent, zero), fraction)
    }

    /// A power of a number that is not negative. The exponent multiplies the error of the logarithm, so that is taken
    /// with more precision.
    fn power_of_magnitude(&mut self, magnitude: Value, exponent: Value) -> Value {
        if self.type_of(magnitude) == Type::DOUBLE {
            let (log2, tail) = self.precise_log2(magnitude);
            let log2 = self.override_if(log2, (magnitude, Oeq, f64::INFINITY), f64::INFINITY);
            let log2 = self.override_if(log2, (magnitude, Oeq, 0.0), f64::NEG_INFINITY);
            let (product, error) = self.pair_product((log2, tail), (exponent, self.float_like(exponent, 0.0)));
            return self.exp2_of_sum(product, error);
        }
        let work_type = if self.flags.contains(Flags::AFN) { Type::FLOAT } else { Type::DOUBLE };
        let [wide_base, wide_exponent] = [magnitude, exponent].map(|value| self.cast(FpExt, value, work_type));
        let log2 = self.logarithm(Base::Two, wide_base);
        let product = self.fmul(log2, wide_exponent);
        let result = self.exponential(Base::Two, product);
        self.cast(FpTrunc, result, Type::FLOAT)
    }

    /// Expands `pow`, with the special cases of C's.
    pub(super) fn power(&mut self, base: Value, exponent: Value) -> Value {
        let magnitude = self.apply(Fabs, &[base]);
        let result = self.power_of_magnitude(magnitude, exponent);
        let result = self.override_if(result, (magnitude, Oeq, 1.0), 1.0);

        let half = self.fmul_imm(exponent, 0.5);
        let [whole, whole_half] = [exponent, half].map(|value| self.apply(Trunc, &[value]));
        let is_whole = self.fcmp(Oeq, whole, exponent);
        let is_not_even = self.fcmp(One, whole_half, half);
        let is_odd = self.and(is_whole, is_not_even);
        let signed = self.apply(Copysign, &[result, base]);
        let result = self.select(is_odd, signed, result);

        let is_negative = self.fcmp_imm(Olt, base, 0.0);
        let is_finite = self.fcmp_imm(Ogt, base, f64::NEG_INFINITY);
        let is_finite_negative = self.and(is_negative, is_finite);
        let is_fraction = self.not(is_whole);
        let is_invalid = self.and(is_finite_negative, is_fraction);
        let result = self.builder.select(is_invalid, self.builder.float_like(base, f64::NAN), result);
        self.override_if(result, (exponent, Oeq, 0.0), 1.0)
    }
}
