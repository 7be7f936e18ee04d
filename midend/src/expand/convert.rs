//! Expands the conversions that the machine lacks. Each result is correctly rounded: where a conversion takes two
//! steps, the first rounds to odd, so that the second cannot round twice.

use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::CastOp::{self, FpExt, FpToSi, FpToUi, FpTrunc, SiToFp, UiToFp};
use wavesmith_frontend::ir::{Context, FloatPredicate, IntPredicate, Signedness, Type, Value, low_bits};

use super::Expander;
use crate::Target;

#[inline]
pub(super) fn needs_expansion(context: &Context, target: &Target, op: CastOp, from: Type, to: Type) -> bool {
    let is_narrow = |ty: Type| ty.is_common() && context.bit_size(ty) <= 32;
    match op {
        FpExt => from == Type::BFLOAT,
        FpTrunc if (from, to) == (Type::FLOAT, Type::BFLOAT) => !target.bfloat_conversion,
        FpTrunc => to == Type::BFLOAT || (from, to) == (Type::DOUBLE, Type::HALF),
        FpToSi | FpToUi => from == Type::BFLOAT || !is_narrow(to),
        SiToFp | UiToFp => to == Type::BFLOAT || !is_narrow(from),
        CastOp::PtrToAddr => true,
        _ => false,
    }
}

impl Expander<'_, '_> {
    /// Emits any conversion of a scalar, expanded if it must be.
    pub(super) fn convert(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        if from == to || !needs_expansion(self.module, self.target, op, from, to) {
            return self.cast(op, value, to);
        }
        match op {
            CastOp::PtrToAddr => self.cast(CastOp::PtrToInt, value, to),
            _ if from == Type::BFLOAT => {
                let bits = self.bitcast(value, Type::I16);
                let bits = self.zext(bits, Type::I32);
                let bits = self.shl_imm(bits, 16);
                let float = self.bitcast(bits, Type::FLOAT);
                self.convert(op, float, to)
            }
            FpTrunc if (from, to) == (Type::DOUBLE, Type::HALF) => {
                // The high dword has more bits than a `half` needs, so the low one matters only as a sticky bit. What
                // is left is exact as a `float`, wherever the `half` is finite and not zero.
                let bits = self.bitcast(value, Type::I64);
                let ([low, high], [zero, one]) = (self.split_i64(bits), [0, 1].map(|bits| self.i32(bits)));
                let sticky = self.apply(Umin, &[low, one]);
                let high = self.or(high, sticky);
                let shortened = self.join_i64([zero, high]);
                let shortened = self.bitcast(shortened, Type::DOUBLE);
                let float = self.cast(FpTrunc, shortened, Type::FLOAT);
                self.convert(op, float, to)
            }
            FpTrunc if from == Type::DOUBLE => {
                let float = self.round_to_odd_float(value);
                self.convert(op, float, to)
            }
            FpTrunc => self.round_to_bfloat(value),
            FpToSi | FpToUi => self.float_to_int(op, value, to),
            _ => self.int_to_float(op, value, to),
        }
    }

    /// Converts a `double` to `float` by rounding towards zero, and sets the lowest bit if that was inexact.
    pub(super) fn round_to_odd_float(&mut self, double: Value) -> Value {
        let nearest = self.cast(FpTrunc, double, Type::FLOAT);
        let widened = self.cast(FpExt, nearest, Type::DOUBLE);
        let [exact, rounded] = [double, widened].map(|value| self.apply(Fabs, &[value]));
        let [went_up, is_inexact] = [FloatPredicate::Ogt, FloatPredicate::One].map(|predicate| {
            let holds = self.fcmp(predicate, rounded, exact);
            self.zext(holds, Type::I32)
        });
        let bits = self.bitcast(nearest, Type::I32);
        let truncated = self.sub(bits, went_up);
        let odd = self.or(truncated, is_inexact);
        self.bitcast(odd, Type::FLOAT)
    }

    /// Rounds to nearest even, by adding a bias to the bits. A NaN is made quiet instead.
    fn round_to_bfloat(&mut self, float: Value) -> Value {
        const QUIET_BIT: u64 = 1 << 22;
        let bits = self.bitcast(float, Type::I32);
        let kept = self.lshr_imm(bits, 16);
        let parity = self.and_imm(kept, 1);
        let bias = self.add_imm(parity, 0x7fff);
        let rounded = self.add(bits, bias);
        let quiet = self.or_imm(bits, QUIET_BIT);
        let is_nan = self.fcmp(FloatPredicate::Uno, float, float);
        let bits = self.select(is_nan, quiet, rounded);
        let high = self.lshr_imm(bits, 16);
        let high = self.zext(high, Type::I16);
        self.bitcast(high, Type::BFLOAT)
    }

    /// Converts a float that is a whole number to `i64`, one half at a time. `high_op` converts the high half.
    pub(super) fn split_into_i64(&mut self, whole: Value, high_op: CastOp) -> Value {
        let scaled = self.fmul_imm(whole, 2f64.powi(-32));
        let high = self.apply(Floor, &[scaled]);
        let low = self.fma(high, self.float_like(whole, -(2f64.powi(32))), whole);
        let halves = [self.cast(FpToUi, low, Type::I32), self.cast(high_op, high, Type::I32)];
        self.join_i64(halves)
    }

    fn float_to_int(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        let width = self.module.bit_size(to);
        let signedness = Signedness::signed_if(op == FpToSi);
        // Every finite `half` fits an `i32`.
        let result = if width <= 32 || from == Type::HALF {
            self.cast(op, value, Type::I32)
        } else if width > 64 {
            self.float_to_wide(value, to)
        } else if signedness.is_signed() && from == Type::FLOAT {
            // The low half of a negative number has more bits than a `float` holds.
            let magnitude = self.apply(Fabs, &[value]);
            let magnitude = self.float_to_int(FpToUi, magnitude, Type::I64);
            let bits = self.bitcast(value, Type::I32);
            let sign = self.sign_of(bits);
            let sign = self.join_i64([sign, sign]);
            self.apply_sign(magnitude, sign)
        } else {
            let whole = self.apply(Trunc, &[value]);
            self.split_into_i64(whole, op)
        };
        self.resize(result, to, signedness)
    }

    /// Converts to an integer of more than 64 bits: the top 64 bits are converted, and then shifted into place.
    fn float_to_wide(&mut self, value: Value, to: Type) -> Value {
        let double = self.cast(FpExt, value, Type::DOUBLE);
        let magnitude = self.apply(Fabs, &[double]);
        let (_, exponent) = self.frexp(magnitude);
        let excess = self.add_imm(exponent, -64i64 as u64);
        let excess = self.builder.apply(Smax, &[excess, self.builder.i32(0)]);
        let down = self.neg(excess);
        let top = self.apply(Ldexp, &[magnitude, down]);
        let top = self.float_to_int(FpToUi, top, Type::I64);
        let [top, excess] = [top, excess].map(|part| self.zext(part, to));
        let magnitude = self.shl(top, excess);
        let is_negative = self.fcmp_imm(FloatPredicate::Olt, double, 0.0);
        let negated = self.neg(magnitude);
        self.select(is_negative, negated, magnitude)
    }

    fn int_to_float(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        let signedness = Signedness::signed_if(op == SiToFp);
        let significant_bits = if signedness.is_signed() {
            self.known_bits().max_signed_bits(value)
        } else {
            self.known_bits().max_unsigned_bits(value)
        };
        if significant_bits <= 32 {
            let narrow = self.resize(value, Type::I32, signedness);
            // A `double` holds any 32-bit integer exactly, so a `bfloat` is rounded only once.
            let exact = self.cast(op, narrow, if to == Type::BFLOAT { Type::DOUBLE } else { to });
            return self.convert(FpTrunc, exact, to);
        }
        let value = if significant_bits <= 64 { self.resize(value, Type::I64, signedness) } else { value };
        if significant_bits <= 64 && to == Type::DOUBLE {
            let [low, high] = self.split_i64(value);
            let low = self.cast(UiToFp, low, to);
            let high = self.cast(op, high, to);
            return self.fma(high, self.float(to, 2f64.powi(32)), low);
        }
        let magnitude = if signedness.is_signed() { self.abs(value) } else { value };
        let (top, exponent) = self.top_bits(magnitude, if to == Type::DOUBLE { Type::I64 } else { Type::I32 });
        // Going through `float` does not round a `half` twice, since any integer that `float` rounds overflows `half`.
        let top = self.convert(
            UiToFp,
            top,
            if matches!(to, Type::DOUBLE | Type::BFLOAT) { Type::DOUBLE } else { Type::FLOAT },
        );
        let mut result = self.apply(Ldexp, &[top, exponent]);
        if signedness.is_signed() {
            let is_negative = self.icmp_imm(IntPredicate::Slt, value, 0);
            let negated = self.fneg(result);
            result = self.select(is_negative, negated, result);
        }
        self.convert(FpTrunc, result, to)
    }

    /// Returns the leading bits of `value` that fit in `ty`, and the number of bits that were dropped. The lowest bit
    /// is sticky: it is set if any dropped bit was.
    fn top_bits(&mut self, value: Value, ty: Type) -> (Value, Value) {
        let spare = self.bit_width(value) - self.module.bit_size(ty) as u32;
        let (zeros, top, inexact);
        // An `i64` comes here only with `ty` being `i32`, since its conversion to `double` has a shorter expansion.
        if self.type_of(value) == Type::I64 {
            let [_, high] = self.split_i64(value);
            zeros = self.apply(Ctlz, &[high, Value::FALSE]);
            let amount = self.zext(zeros, Type::I64);
            let shifted = self.shl(value, amount);
            let [low, high] = self.split_i64(shifted);
            top = high;
            inexact = self.builder.apply(Umin, &[low, self.builder.i32(1)]);
        } else {
            let count = self.count_bits(Ctlz, value);
            zeros = self.builder.apply(Umin, &[count, self.builder.i32(spare)]);
            let amount = self.zext(zeros, self.type_of(value));
            let shifted = self.shl(value, amount);
            let high = self.lshr_imm(shifted, spare.into());
            let low = self.zext(shifted, self.module.int_type(spare));
            let is_inexact = self.icmp_imm(IntPredicate::Ne, low, 0);
            top = self.zext(high, ty);
            inexact = self.zext(is_inexact, ty);
        }
        (self.or(top, inexact), self.builder.sub(self.builder.i32(spare), zeros))
    }

    /// An integer of type `ty` with the bits in `range` set.
    pub(super) fn bit_range(&self, ty: Type, range: std::ops::Range<u32>) -> Value {
        let word =
            |start: u32| low_bits(range.end.saturating_sub(start)) & !low_bits(range.start.saturating_sub(start));
        self.module.from_words(ty, &(0..range.end).step_by(64).map(word).collect::<Vec<_>>()).into()
    }

    /// The least and the greatest value of an integer type.
    pub(super) fn integer_limits(&self, ty: Type, signedness: Signedness) -> [Value; 2] {
        let width = self.module.bit_size(ty) as u32;
        let value_bits = width - u32::from(signedness.is_signed());
        [self.bit_range(ty, value_bits..width), self.bit_range(ty, 0..value_bits)]
    }

    pub(super) fn all_ones(&self, ty: Type) -> Value {
        self.bit_range(ty, 0..self.module.bit_size(ty) as u32)
    }

    pub(super) fn saturating_float_to_int(&mut self, value: Value, to: Type, signedness: Signedness) -> Value {
        // The bounds below may be too large for a `half`.
        let value = if self.type_of(value) == Type::HALF { self.cast(FpExt, value, Type::FLOAT) } else { value };
        let bound = 2f64.powi(self.module.bit_size(to) as i32 - i32::from(signedness.is_signed()));
        let [least, greatest] = self.integer_limits(to, signedness);
        let mut result = self.convert(if signedness.is_signed() { FpToSi } else { FpToUi }, value, to);
        let cases = [
            (FloatPredicate::Ole, if signedness.is_signed() { -bound } else { 0.0 }, least),
            (FloatPredicate::Oge, bound, greatest),
            (FloatPredicate::Uno, 0.0, self.int(to, 0)),
        ];
        for (predicate, bound, limit) in cases {
            let applies = self.fcmp_imm(predicate, value, bound);
            result = self.select(applies, limit, result);
        }
        result
    }
}
