//! Expands floating-point division, square root and remainder. The results are correctly rounded, unless fast-math
//! flags or `!fpmath` allow less.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::FloatPredicate::{Oge, Ogt, Ole, Olt, Ueq};
use wavesmith_frontend::ir::{BinaryOp, CastOp, Flags, Instruction, IntPredicate, Op, Type, Value, low_bits};

use super::Expander;
use crate::DenormalMode;

/// The classes of `llvm.is.fpclass` that are their own square root: both zeros and positive infinity.
const ZERO_OR_INFINITE: u32 = 0x260;

/// The error that OpenCL allows a division of `float` by default.
const FAST_DIVIDE_ULPS: f64 = 2.5;

#[derive(Clone, Copy, PartialEq)]
enum Accuracy {
    Approximate,
    CorrectlyRounded,
}

impl Expander<'_, '_> {
    pub(super) fn fma(&mut self, left: Value, right: Value, addend: Value) -> Value {
        self.apply(Fma, &[left, right, addend])
    }

    /// `total - left * right`, rounded once.
    pub(super) fn residual(&mut self, left: Value, right: Value, total: Value) -> Value {
        let negated = self.fneg(left);
        self.fma(negated, right, total)
    }

    pub(super) fn fmul_imm(&mut self, value: Value, factor: f64) -> Value {
        let factor = self.float_like(value, factor);
        self.fmul(value, factor)
    }

    /// The mantissa, from 0.5 up to 1, and the exponent as an `i32`, of a `float` or `double`.
    pub(super) fn frexp(&mut self, value: Value) -> (Value, Value) {
        (self.apply(AmdgcnFrexpMant, &[value]), self.intrinsic(AmdgcnFrexpExp, Type::I32, &[value]))
    }

    /// `value` times two to the `exponent` where `condition` holds.
    pub(super) fn scale_if(&mut self, condition: Value, value: Value, exponent: i32) -> Value {
        let exponent = self.builder.select(condition, self.builder.i32(exponent as u32), self.builder.i32(0));
        self.apply(Ldexp, &[value, exponent])
    }

    pub(super) fn float_divide(&mut self, numerator: Value, denominator: Value) -> Value {
        let ty = self.type_of(numerator);
        let is_approximate = self.flags.contains(Flags::AFN);
        if let Some(reciprocal) = self.constant_reciprocal(denominator) {
            return self.fmul(numerator, reciprocal);
        }
        match (ty, self.denormals) {
            (Type::DOUBLE, _) if is_approximate => {
                let reciprocal = self.refined_reciprocal(denominator, 2);
                let estimate = self.fmul(numerator, reciprocal);
                self.refine_quotient(estimate, numerator, denominator, reciprocal)
            }
            (Type::DOUBLE, _) => self.divide_with_div_scale(numerator, denominator),
            _ if is_approximate => self.multiply_by_reciprocal(numerator, denominator),
            (Type::HALF, _) => self.divide_half(numerator, denominator),
            (_, DenormalMode::Flush) if self.allowed_ulps >= 1.0 && self.is_plus_or_minus_one(numerator) => {
                self.multiply_by_reciprocal(numerator, denominator)
            }
            (_, DenormalMode::Flush) if self.allowed_ulps >= FAST_DIVIDE_ULPS => {
                self.divide_fast(numerator, denominator)
            }
            _ if self.allowed_ulps >= FAST_DIVIDE_ULPS
                || self.allowed_ulps >= 1.0 && self.is_plus_or_minus_one(numerator) =>
            {
                self.divide_mantissas(numerator, denominator, Accuracy::Approximate)
            }
            (_, DenormalMode::Preserve) => self.divide_with_div_scale(numerator, denominator),
            (_, DenormalMode::Flush) => self.divide_mantissas(numerator, denominator, Accuracy::CorrectlyRounded),
            (_, DenormalMode::Other) => {
                let [numerator, denominator] =
                    [numerator, denominator].map(|value| self.cast(CastOp::FpExt, value, Type::DOUBLE));
                let quotient = self.divide_with_div_scale(numerator, denominator);
                self.cast(CastOp::FpTrunc, quotient, ty)
            }
        }
    }

    fn is_plus_or_minus_one(&self, value: Value) -> bool {
        self.module.float_value(value).is_some_and(|value| value.abs() == 1.0)
    }

    /// The reciprocal of a constant, if multiplying by it is exact or allowed, and it is a normal number.
    fn constant_reciprocal(&self, divisor: Value) -> Option<Value> {
        let value = self.module.float_value(divisor)?;
        // This is the reciprocal of the type's smallest normal number.
        let limit = 2f64.powi(match self.type_of(divisor) {
            Type::HALF => 14,
            Type::FLOAT => 126,
            _ => 1022,
        });
        let is_power_of_two = value.to_bits() & low_bits(f64::MANTISSA_DIGITS - 1) == 0;
        let is_allowed = is_power_of_two
            || self.flags.contains(Flags::ARCP)
            || self.flags.contains(Flags::AFN)
            || self.allowed_ulps >= FAST_DIVIDE_ULPS;
        (is_allowed && (1.0 / limit..=limit).contains(&value.abs())).then(|| self.float_like(divisor, 1.0 / value))
    }

    /// Expands an approximate division of two variable vectors. The product stays a vector, so that selection can pack
    /// it, or fuse it into a sum.
    pub(super) fn approximate_vector_quotient(&mut self, instruction: &Instruction) -> Result<Option<Value>> {
        let (ty, operands) = (instruction.ty, &instruction.operands);
        if instruction.op != Op::Binary(BinaryOp::FDiv)
            || !self.flags.contains(Flags::AFN)
            || self.module.vector_length(ty).is_none()
            || !matches!(self.module.scalar_type(ty), Type::HALF | Type::FLOAT)
            || operands.iter().any(|operand| operand.as_constant().is_some())
        {
            return Ok(None);
        }
        let reciprocal =
            self.each_element(ty, &operands[1..], |this, _, divisor| Ok(this.apply(AmdgcnRcp, divisor)))?;
        let flags = self.flags.intersection(Flags::FAST);
        Ok(Some(self.emit_with_flags(Op::Binary(BinaryOp::FMul), flags, ty, &[operands[0], reciprocal])))
    }

    fn multiply_by_reciprocal(&mut self, numerator: Value, denominator: Value) -> Value {
        let reciprocal = self.apply(AmdgcnRcp, &[denominator]);
        match self.module.float_value(numerator) {
            Some(1.0) => reciprocal,
            Some(-1.0) => self.fneg(reciprocal),
            _ => self.fmul(numerator, reciprocal),
        }
    }

    /// Divides within 2.5 ulp when denormals are flushed. A huge divisor is scaled down first, or its reciprocal would
    /// be flushed.
    pub(super) fn divide_fast(&mut self, numerator: Value, denominator: Value) -> Value {
        let magnitude = self.apply(Fabs, &[denominator]);
        let is_huge = self.fcmp_imm(Ogt, magnitude, 2f64.powi(96));
        let [small, one] = [2f64.powi(-32), 1.0].map(|value| self.float_like(numerator, value));
        let scale = self.select(is_huge, small, one);
        let denominator = self.fmul(denominator, scale);
        let quotient = self.multiply_by_reciprocal(numerator, denominator);
        self.fmul(scale, quotient)
    }

    /// The machine's reciprocal, improved by `steps` of Newton's method.
    pub(super) fn refined_reciprocal(&mut self, value: Value, steps: u32) -> Value {
        (0..steps).fold(self.apply(AmdgcnRcp, &[value]), |reciprocal, _| {
            let error = self.residual(value, reciprocal, self.float_like(value, 1.0));
            self.fma(error, reciprocal, reciprocal)
        })
    }

    /// The correctly rounded reciprocal of a `double`. Newton's steps approach from below, so for a mantissa of all
    /// ones they stop one ulp short, at a power of two, whatever the first estimate (Markstein's exception).
    fn rounded_reciprocal(&mut self, value: Value) -> Value {
        const SIGN_AND_EXPONENT: u64 = 0xfff0_0000;
        let reciprocal = self.refined_reciprocal(value, 2);
        let [[low, high], [result_low, result_high]] = [value, reciprocal].map(|each| {
            let bits = self.bitcast(each, Type::I64);
            self.split_i64(bits)
        });
        // With these bits set too, both halves are all ones exactly if the mantissa is.
        let high = self.or_imm(high, SIGN_AND_EXPONENT);
        let ones = self.and(low, high);
        let is_exception = self.icmp_imm(IntPredicate::Eq, ones, u32::MAX.into());
        let last_place = self.builder.int(Type::I32, 1);
        let result_low = self.select(is_exception, last_place, result_low);
        let bits = self.join_i64([result_low, result_high]);
        self.bitcast(bits, Type::DOUBLE)
    }

    /// Improves an estimate of `numerator / denominator` by one step. `reciprocal` approximates `1 / denominator`.
    fn refine_quotient(&mut self, estimate: Value, numerator: Value, denominator: Value, reciprocal: Value) -> Value {
        let error = self.residual(denominator, estimate, numerator);
        self.fma(error, reciprocal, estimate)
    }

    /// Divides with `div_scale`, `div_fmas` and `div_fixup`. The intermediate results may be denormal, so the mode must
    /// keep those.
    fn divide_with_div_scale(&mut self, numerator: Value, denominator: Value) -> Value {
        let ty = self.type_of(numerator);
        let pair = self.module.struct_type(&[ty, Type::I1]);
        // The last argument of `div_scale` says whether it returns the numerator.
        let [scaled_denominator, scaled_numerator] = [Value::FALSE, Value::TRUE]
            .map(|which| self.intrinsic(AmdgcnDivScale, pair, &[numerator, denominator, which]));
        let divisor = self.extract(scaled_denominator, 0);
        let dividend = self.extract(scaled_numerator, 0);
        let is_scaled = if ty == Type::DOUBLE && !self.target.div_scale_f64_sets_flag {
            self.div_scale_flag([(numerator, dividend), (denominator, divisor)])
        } else {
            self.extract(scaled_numerator, 1)
        };
        let reciprocal =
            if ty == Type::DOUBLE { self.rounded_reciprocal(divisor) } else { self.refined_reciprocal(divisor, 1) };
        let mut estimate = self.fmul(dividend, reciprocal);
        if ty == Type::FLOAT {
            estimate = self.refine_quotient(estimate, dividend, divisor, reciprocal);
        }
        let error = self.residual(divisor, estimate, dividend);
        let quotient = self.apply(AmdgcnDivFmas, &[error, reciprocal, estimate, is_scaled]);
        self.apply(AmdgcnDivFixup, &[quotient, denominator, numerator])
    }

    /// Divides the mantissas and subtracts the exponents. A mantissa is far from the denormal range, so this works in
    /// any mode.
    fn divide_mantissas(&mut self, numerator: Value, denominator: Value, accuracy: Accuracy) -> Value {
        let (dividend, numerator_exponent) =
            if self.is_plus_or_minus_one(numerator) { (numerator, self.i32(0)) } else { self.frexp(numerator) };
        let (divisor, denominator_exponent) = self.frexp(denominator);
        let exponent = self.sub(numerator_exponent, denominator_exponent);
        if accuracy == Accuracy::Approximate {
            let quotient = self.multiply_by_reciprocal(dividend, divisor);
            return self.apply(Ldexp, &[quotient, exponent]);
        }
        let reciprocal = self.refined_reciprocal(divisor, 1);
        let quotient = (0..2).fold(self.fmul(dividend, reciprocal), |estimate, _| {
            self.refine_quotient(estimate, dividend, divisor, reciprocal)
        });
        let scaled = self.apply(Ldexp, &[quotient, exponent]);
        self.apply(AmdgcnDivFixup, &[scaled, denominator, numerator])
    }

    /// Divides `half`s in `float`. Their quotient is either a rounding boundary or at least 2^-23 away from one, so the
    /// result is correctly rounded.
    fn divide_half(&mut self, numerator: Value, denominator: Value) -> Value {
        let [numerator, denominator] =
            [numerator, denominator].map(|value| self.cast(CastOp::FpExt, value, Type::FLOAT));
        let reciprocal = self.apply(AmdgcnRcp, &[denominator]);
        let estimate = self.fmul(numerator, reciprocal);
        let quotient = self.refine_quotient(estimate, numerator, denominator, reciprocal);
        let quotient = self.apply(AmdgcnDivFixup, &[quotient, denominator, numerator]);
        self.cast(CastOp::FpTrunc, quotient, Type::HALF)
    }

    pub(super) fn square_root(&mut self, value: Value) -> Value {
        match (self.type_of(value), self.denormals) {
            (Type::HALF, _) => self.apply(AmdgcnSqrt, &[value]),
            (Type::DOUBLE, _) => self.scaled_root(value, -767, 256, Self::root_by_newton),
            _ if self.flags.contains(Flags::AFN) => self.apply(AmdgcnSqrt, &[value]),
            (_, DenormalMode::Flush) if self.allowed_ulps >= 1.0 => self.apply(AmdgcnSqrt, &[value]),
            _ if self.allowed_ulps >= 1.0 => {
                self.scaled_root(value, -126, 32, |this, value| this.apply(AmdgcnSqrt, &[value]))
            }
            (_, DenormalMode::Preserve) => self.scaled_root(value, -96, 32, Self::root_by_neighbours),
            _ => self.scaled_root(value, -96, 32, Self::root_by_newton),
        }
    }

    /// Calls `root`. A value below `2^threshold` is first multiplied by `2^scale`, and its root is scaled back.
    fn scaled_root(
        &mut self,
        value: Value,
        threshold: i32,
        scale: i32,
        root: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let is_small = self.fcmp_imm(Olt, value, 2f64.powi(threshold));
        let scaled = self.scale_if(is_small, value, scale);
        let root = root(self, scaled);
        self.scale_if(is_small, root, -scale / 2)
    }

    /// Corrects the machine's square root, which is within one ulp: the signs of two residuals tell whether a neighbour
    /// is nearer. For zero and infinity both comparisons fail, since a residual is NaN or zero.
    fn root_by_neighbours(&mut self, value: Value) -> Value {
        let root = self.apply(AmdgcnSqrt, &[value]);
        let bits = self.bitcast(root, Type::I32);
        // The steps are -1 and +1 in the last place.
        [(u64::MAX, Ole), (1, Ogt)].into_iter().fold(root, |best, (step, predicate)| {
            let neighbour = self.add_imm(bits, step);
            let neighbour = self.bitcast(neighbour, Type::FLOAT);
            let error = self.residual(neighbour, root, value);
            let is_nearer = self.fcmp_imm(predicate, error, 0.0);
            self.select(is_nearer, neighbour, best)
        })
    }

    /// Refines the machine's reciprocal square root by Goldschmidt's and Newton's iterations.
    fn root_by_newton(&mut self, value: Value) -> Value {
        let inverse = self.apply(AmdgcnRsq, &[value]);
        let root = self.fmul(value, inverse);
        let half_inverse = self.fmul_imm(inverse, 0.5);
        let error = self.residual(half_inverse, root, self.float_like(value, 0.5));
        let mut root = self.fma(root, error, root);
        let half_inverse = self.fma(half_inverse, error, half_inverse);
        let steps = if self.type_of(value) == Type::DOUBLE { 2 } else { 1 };
        for _ in 0..steps {
            root = self.refine_quotient(root, value, root, half_inverse);
        }
        let classes = self.i32(ZERO_OR_INFINITE);
        let is_own_root = self.intrinsic(Intrinsic::IsFpclass, Type::I1, &[value, classes]);
        self.select(is_own_root, value, root)
    }

    /// Expands `frem` exactly. A loop subtracts the largest power-of-two multiple of the divisor that fits, until none
    /// does.
    pub(super) fn float_remainder(&mut self, numerator: Value, denominator: Value) -> Value {
        if self.type_of(numerator) == Type::HALF {
            let [numerator, denominator] =
                [numerator, denominator].map(|value| self.cast(CastOp::FpExt, value, Type::FLOAT));
            let remainder = self.float_remainder(numerator, denominator);
            return self.cast(CastOp::FpTrunc, remainder, Type::HALF);
        }
        let [dividend, divisor] = [numerator, denominator].map(|value| self.apply(Fabs, &[value]));
        let is_unbounded = self.fcmp_imm(Ueq, dividend, f64::INFINITY);
        let is_by_zero = self.fcmp_imm(Ueq, divisor, 0.0);
        let is_invalid = self.or(is_unbounded, is_by_zero);
        let dividend = self.builder.select(is_invalid, self.builder.float_like(numerator, f64::NAN), dividend);
        let fits = self.fcmp(Oge, dividend, divisor);
        let [remainder] = self.emit_if(fits, [dividend], |this| {
            let (mantissa, _) = this.frexp(divisor);
            this.emit_loop([dividend], |this, [rest]| {
                let (rest_mantissa, exponent) = this.frexp(rest);
                let overshoots = this.fcmp(Ogt, mantissa, rest_mantissa);
                let excess = this.zext(overshoots, Type::I32);
                let exponent = this.sub(exponent, excess);
                let multiple = this.apply(Ldexp, &[mantissa, exponent]);
                let rest = this.fsub(rest, multiple);
                ([rest], this.fcmp(Oge, rest, divisor))
            })
        });
        self.apply(Copysign, &[remainder, numerator])
    }
}
