//! Expands floating-point intrinsics, and arithmetic on `bfloat`.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::CastOp::{FpExt, FpToSi, FpTrunc};
use wavesmith_frontend::ir::{ConstantKind, Flags, FloatPredicate, IntPredicate, Op, Signedness, Type, Value};

use super::Expander;
use super::elementary::Base;

impl Expander<'_, '_> {
    /// Expands a floating-point intrinsic on scalars. `ty` is the type of its result.
    pub(super) fn float_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Result<Value> {
        let value = operands[0];
        let source = self.type_of(value);
        Ok(match intrinsic {
            Sqrt => self.square_root(value),
            ArithmeticFence => value,
            Round => self.round_half_away(value),
            Lround | Llround | Lrint | Llrint => {
                let whole = if matches!(intrinsic, Lround | Llround) {
                    self.round_half_away(value)
                } else {
                    self.apply(Rint, &[value])
                };
                self.convert(FpToSi, whole, ty)
            }
            FptosiSat | FptouiSat => {
                self.saturating_float_to_int(value, ty, Signedness::signed_if(intrinsic == FptosiSat))
            }
            Minimum | Maximum => {
                // The machine's minimum already puts -0 below +0.
                let number = self.apply(if intrinsic == Minimum { Minnum } else { Maxnum }, operands);
                let is_nan = if self.flags.contains(Flags::NNAN) {
                    Value::FALSE
                } else {
                    self.fcmp(FloatPredicate::Uno, value, operands[1])
                };
                self.builder.select(is_nan, self.builder.float(ty, f64::NAN), number)
            }
            Minimumnum | Maximumnum => {
                let quiet = [value, operands[1]].map(|operand| self.apply(Canonicalize, &[operand]));
                self.apply(if intrinsic == Minimumnum { Minnum } else { Maxnum }, &quiet)
            }
            Ldexp => {
                let exponent = self.clamp_to_i32(operands[1]);
                self.apply(Ldexp, &[value, exponent])
            }
            FptruncRound => self.truncate_in_mode(value, operands[1], ty)?,
            Modf => self.modf(value, ty),
            Powi => self.integer_power(value, operands[1]),
            Sincos => {
                let parts =
                    [self.float_intrinsic(Sin, source, operands)?, self.float_intrinsic(Cos, source, operands)?];
                self.assemble(ty, &parts)
            }
            // The instructions for `half` take and give denormals.
            Exp2 if source == Type::HALF && self.target.half_arithmetic => self.apply(AmdgcnExp2, &[value]),
            Log2 if source == Type::HALF && self.target.half_arithmetic => self.apply(AmdgcnLog, &[value]),
            // The expansions below have no form for `half`.
            _ if source == Type::HALF => {
                return self.promote_to_float(Op::Intrinsic(intrinsic, Default::default()), ty, operands);
            }
            Frexp => {
                let (mantissa, exponent) = self.frexp(value);
                let exponent = self.builder.resize(exponent, self.module.fields(ty)[1], Signedness::Signed);
                self.assemble(ty, &[mantissa, exponent])
            }
            Exp => self.exponential(Base::E, value),
            Exp2 => self.exponential(Base::Two, value),
            Exp10 => self.exponential(Base::Ten, value),
            Log => self.logarithm(Base::E, value),
            Log2 => self.logarithm(Base::Two, value),
            Log10 => self.logarithm(Base::Ten, value),
            Pow => self.power(value, operands[1]),
            Sin | Cos if source == Type::FLOAT => {
                // The instructions measure angles in turns.
                let turns = self.fmul_imm(value, 1.0 / std::f64::consts::TAU);
                let turns =
                    if self.target.reduced_trigonometric_range { self.apply(AmdgcnFract, &[turns]) } else { turns };
                self.apply(if intrinsic == Sin { AmdgcnSin } else { AmdgcnCos }, &[turns])
            }
            _ => return self.unsupported(intrinsic, source),
        })
    }

    /// Expands `fptrunc.round`: rounds to nearest, and steps to the neighbouring value where that went the wrong way.
    fn truncate_in_mode(&mut self, value: Value, mode: Value, ty: Type) -> Result<Value> {
        let module = self.module;
        let source = self.type_of(value);
        let mode = match module.constant_kind(mode) {
            Some(&ConstantKind::Metadata(node)) if module.bit_size(ty) < module.bit_size(source) => {
                module.metadata_string(node)
            }
            _ => None,
        };
        let nearest = self.convert(FpTrunc, value, ty);
        let rounds_away_from_zero = match mode {
            Some("round.tonearest") => return Ok(nearest),
            Some("round.towardzero") => Value::FALSE,
            Some("round.upward") => self.fcmp_imm(FloatPredicate::Ogt, value, 0.0),
            Some("round.downward") => self.fcmp_imm(FloatPredicate::Olt, value, 0.0),
            _ => return self.unsupported(FptruncRound, source),
        };
        let widened = self.convert(FpExt, nearest, source);
        let bits_type = module.int_type(self.bit_width(nearest));
        let [exact, rounded] = [value, widened].map(|value| self.apply(Fabs, &[value]));
        // The bits step by +1 where the result must grow, and by -1 where it must shrink.
        let [outward, inward] =
            [(FloatPredicate::Olt, Signedness::Unsigned), (FloatPredicate::Ogt, Signedness::Signed)].map(
                |(predicate, signedness)| {
                    let missed = self.fcmp(predicate, rounded, exact);
                    self.resize(missed, bits_type, signedness)
                },
            );
        let bits = self.bitcast(nearest, bits_type);
        let step = self.select(rounds_away_from_zero, outward, inward);
        let bits = self.add(bits, step);
        Ok(self.bitcast(bits, ty))
    }

    /// Expands `round`, which takes a tie away from zero.
    fn round_half_away(&mut self, value: Value) -> Value {
        let whole = self.apply(Trunc, &[value]);
        let fraction = self.fsub(value, whole);
        let fraction = self.apply(Fabs, &[fraction]);
        let goes_up = self.fcmp_imm(FloatPredicate::Oge, fraction, 0.5);
        let [one, zero] = [1.0, 0.0].map(|step| self.float_like(value, step));
        let step = self.select(goes_up, one, zero);
        let step = self.apply(Copysign, &[step, value]);
        self.fadd(whole, step)
    }

    fn modf(&mut self, value: Value, ty: Type) -> Value {
        let whole = self.apply(Trunc, &[value]);
        let fraction = self.fsub(value, whole);
        // The fraction of an infinity is zero, but the subtraction gives NaN.
        let is_whole = self.fcmp(FloatPredicate::Oeq, value, whole);
        let fraction = self.builder.select(is_whole, self.builder.float_like(value, 0.0), fraction);
        let fraction = self.apply(Copysign, &[fraction, value]);
        self.assemble(ty, &[fraction, whole])
    }

    pub(super) fn clamp_to_i32(&mut self, mut value: Value) -> Value {
        if self.bit_width(value) > 32 {
            for (limit, predicate) in self
                .integer_limits(Type::I32, Signedness::Signed)
                .into_iter()
                .zip([IntPredicate::Slt, IntPredicate::Sgt])
            {
                let limit = self.builder.resize(limit, self.builder.type_of(value), Signedness::Signed);
                let exceeds = self.icmp(predicate, value, limit);
                value = self.select(exceeds, limit, value);
            }
        }
        self.resize(value, Type::I32, Signedness::Signed)
    }

    /// Expands `powi` by repeated squaring, which is unrolled if the exponent is a constant.
    fn integer_power(&mut self, base: Value, exponent: Value) -> Value {
        let one = self.float_like(base, 1.0);
        let (power, is_negative) = if let Some(known) = self.module.signed_value(exponent) {
            let count = known.unsigned_abs();
            let mut power = if count == 0 { one } else { base };
            for bit in (0..count.checked_ilog2().unwrap_or(0)).rev() {
                power = self.fmul(power, power);
                if count >> bit & 1 == 1 {
                    power = self.fmul(power, base);
                }
            }
            (power, if known < 0 { Value::TRUE } else { Value::FALSE })
        } else {
            let count = self.abs(exponent);
            let [power, ..] = self.emit_loop([one, base, count], |this, [power, square, count]| {
                let is_odd = this.zext(count, Type::I1);
                let product = this.fmul(power, square);
                let count = this.lshr_imm(count, 1);
                (
                    [this.select(is_odd, product, power), this.fmul(square, square), count],
                    this.icmp_imm(IntPredicate::Ne, count, 0),
                )
            });
            (power, self.icmp_imm(IntPredicate::Slt, exponent, 0))
        };
        let reciprocal = self.float_divide(one, power);
        self.select(is_negative, reciprocal, power)
    }

    /// Computes an operation on `half` or `bfloat` in `float`, and narrows the result.
    pub(super) fn promote_to_float(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Value> {
        let context = self.module;
        let narrow = self.type_of(operands[0]);
        let widen = |&operand: &Value| {
            if self.type_of(operand) == narrow { self.convert(FpExt, operand, Type::FLOAT) } else { operand }
        };
        let operands: SmallVec<[Value; 4]> = operands.iter().map(widen).collect();
        let wide = |ty| if ty == narrow { Type::FLOAT } else { ty };
        let fields = context.fields(ty);
        if fields.is_empty() {
            let result = self.scalar(op, wide(ty), &operands)?;
            return Ok(self.convert(FpTrunc, result, ty));
        }
        let result = self.scalar(op, context.struct_type(&[wide(fields[0]), wide(fields[1])]), &operands)?;
        let members = [0, 1].map(|index| {
            let member = self.extract(result, index);
            self.convert(FpTrunc, member, fields[index as usize])
        });
        Ok(self.assemble(ty, &members))
    }

    /// Expands an operation on `bfloat`. A `float` has more than twice the bits, so rounding twice is harmless except
    /// in a fused multiply-add.
    pub(super) fn bfloat(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Value> {
        const SIGN: u64 = 0x8000;
        let bits = self.bitcast(operands[0], Type::I16);
        let bits = match op {
            Op::FNeg => self.xor_imm(bits, SIGN),
            Op::Intrinsic(Fabs, _) => self.and_imm(bits, !SIGN),
            Op::Intrinsic(Copysign, _) => {
                let other = self.bitcast(operands[1], Type::I16);
                let magnitude = self.and_imm(bits, !SIGN);
                let sign = self.and_imm(other, SIGN);
                self.or(magnitude, sign)
            }
            Op::Intrinsic(Fma, _) => return Ok(self.bfloat_fma([operands[0], operands[1], operands[2]])),
            _ => return self.promote_to_float(op, ty, operands),
        };
        Ok(self.bitcast(bits, ty))
    }

    /// A fused multiply-add of `bfloat`, computed in `double`.
    ///
    /// The product is exact there, and so is the sum unless the addend is too small to change it. Even then, a product
    /// that is a tie between two `bfloat`s must round towards the addend. So a lost addend is replaced by a small one
    /// of the same sign that does change the sum.
    fn bfloat_fma(&mut self, operands: [Value; 3]) -> Value {
        let [left, right, addend] = operands.map(|operand| self.convert(FpExt, operand, Type::DOUBLE));
        let product = self.fmul(left, right);
        let sum = self.fadd(product, addend);
        let is_addend_lost = self.fcmp(FloatPredicate::Oeq, sum, product);
        let is_nonzero = self.fcmp_imm(FloatPredicate::One, addend, 0.0);
        let needs_push = self.and(is_addend_lost, is_nonzero);
        let (mantissa, exponent) = self.frexp(sum);
        let push = self.builder.apply(Copysign, &[self.builder.float_like(sum, 2f64.powi(-40)), addend]);
        let pushed = self.fadd(mantissa, push);
        let pushed = self.apply(Ldexp, &[pushed, exponent]);
        let sum = self.select(needs_push, pushed, sum);
        self.convert(FpTrunc, sum, Type::BFLOAT)
    }
}
