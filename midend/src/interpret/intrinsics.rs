//! Interprets the intrinsics that do not touch memory.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{BinaryOp, Op, Type};

use super::operations::{Operand, Scalar, mask, round_to, scale};
use super::{Datum, Fallible, Interpreter};

fn unsupported(intrinsic: Intrinsic) -> Fallible<Datum> {
    Err(format!("'{}' is not supported by the interpreter", intrinsic.base_name()))
}

/// The mantissa, from 0.5 up to 1, and the exponent. Zero, infinity and NaN stay as they are, with the exponent 0.
fn frexp(value: f64) -> (f64, i128) {
    // The exponent field starts at bit 52. Its bias is 1023, less 1 for a mantissa below 1.
    let exponent = |value: f64| i128::from(value.abs().to_bits() >> 52) - 1022;
    let exponent = match value {
        _ if value.is_normal() => exponent(value),
        _ if value.is_subnormal() => exponent(scale(value, 64)) - 64,
        _ => 0,
    };
    (scale(value, -exponent), exponent)
}

impl Interpreter<'_> {
    /// Interprets an intrinsic that is not elementwise.
    pub(super) fn non_elementwise_intrinsic(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        operands: &[Operand],
    ) -> Fallible<Datum> {
        let first = || operands[0].0.clone();
        Ok(match intrinsic {
            LifetimeStart | LifetimeEnd | Assume | NoaliasScopeDecl | AmdgcnEndCf | AmdgcnSBarrier => Datum::Poison,
            Expect | AmdgcnIfBreak | AmdgcnLoop => first(),
            // The mask says whether this lane is switched off.
            AmdgcnIf | AmdgcnElse => Datum::Members(vec![first(), Datum::Bits(first().defined()? ^ 1)]),
            AmdgcnWorkitemIdY | AmdgcnWorkitemIdZ | AmdgcnWorkgroupIdX | AmdgcnWorkgroupIdY | AmdgcnWorkgroupIdZ => {
                Datum::Bits(0)
            }
            AmdgcnKernargSegmentPtr => Datum::Bits(self.kernel_argument_segment.into()),
            _ if let Some(name) = intrinsic.base_name().strip_prefix("llvm.vector.reduce.") => {
                let call = || {
                    Intrinsic::from_name(&format!("llvm.{name}")).map(|step| Op::Intrinsic(step, Default::default()))
                };
                let step = BinaryOp::from_keyword(name).map(Op::Binary).or_else(call).unwrap_or(Op::Unreachable);
                let lanes = |(datum, ty): &Operand| {
                    (0..self.context.vector_length(*ty).unwrap_or(1))
                        .map(|lane| datum.member(lane as usize))
                        .collect::<Vec<_>>()
                };
                let mut values = operands.iter().flat_map(lanes);
                let start = values.next().unwrap_or_default();
                values.try_fold(start, |total, value| self.compute(step, ty, &[(total, ty), (value, ty)]))?
            }
            _ if operands.is_empty() => return unsupported(intrinsic),
            _ => return self.on_scalars(Op::Intrinsic(intrinsic, Default::default()), ty, operands),
        })
    }

    pub(super) fn scalar_intrinsic(&self, intrinsic: Intrinsic, ty: Type, inputs: &[Scalar]) -> Fallible<Datum> {
        let ones = mask(self.context.bit_size(ty) as u32);
        let [first, second, third] = [0, 1, 2].map(|index| inputs[index.min(inputs.len() - 1)]);
        if self.context.float_kind(first.ty).is_some() {
            return self.float_intrinsic(intrinsic, ty, [first, second, third]);
        }
        let left = first.bits;
        let right = second.bits;
        let width = first.width;
        let least = -1i128 << (width - 1);
        let greatest = mask(width - 1) as i128;
        let amount = (third.bits % u128::from(width)) as u32;
        let spare = 128 - width;
        let unsigned = |(result, wrapped): (u128, bool)| {
            Ok(Datum::Members(vec![
                Datum::Bits(result & mask(width)),
                Datum::Bits((wrapped || result > mask(width)).into()),
            ]))
        };
        let signed = |(result, wrapped): (i128, bool)| {
            unsigned((result as u128 & mask(width), wrapped || !(least..=greatest).contains(&result)))
        };
        let bits = match intrinsic {
            // The second argument says whether a zero input gives poison.
            Ctlz | Cttz if left == 0 && right == 1 => return Ok(Datum::Poison),
            UshlSat | SshlSat if right >= width.into() => return Ok(Datum::Poison),
            Smin => first.signed().min(second.signed()) as u128,
            Smax => first.signed().max(second.signed()) as u128,
            Umin => left.min(right),
            Umax => left.max(right),
            Abs => first.signed().unsigned_abs(),
            Scmp => first.signed().cmp(&second.signed()) as i128 as u128,
            Ucmp => left.cmp(&right) as i128 as u128,
            UaddSat => left.saturating_add(right).min(ones),
            UsubSat => left.saturating_sub(right),
            UshlSat => left.saturating_mul(1 << right).min(ones),
            SaddSat => first.signed().saturating_add(second.signed()).clamp(least, greatest) as u128,
            SsubSat => first.signed().saturating_sub(second.signed()).clamp(least, greatest) as u128,
            SshlSat => {
                (0..right).fold(first.signed(), |value, _| value.saturating_mul(2)).clamp(least, greatest) as u128
            }
            UaddWithOverflow => return unsigned(left.overflowing_add(right)),
            UsubWithOverflow => return unsigned(left.overflowing_sub(right)),
            UmulWithOverflow => return unsigned(left.overflowing_mul(right)),
            SaddWithOverflow => return signed(first.signed().overflowing_add(second.signed())),
            SsubWithOverflow => return signed(first.signed().overflowing_sub(second.signed())),
            SmulWithOverflow => return signed(first.signed().overflowing_mul(second.signed())),
            Ctlz => (left.leading_zeros() - spare).into(),
            Cttz => left.trailing_zeros().min(width).into(),
            Ctpop => left.count_ones().into(),
            Bswap => left.swap_bytes() >> spare,
            Bitreverse => left.reverse_bits() >> spare,
            Fshl => left << amount | right.unbounded_shr(width - amount),
            Fshr => left.unbounded_shl(width - amount) | right >> amount,
            SmulFix => (first.signed().wrapping_mul(second.signed()) >> inputs[2].bits) as u128,
            SmulFixSat => {
                (first.signed().wrapping_mul(second.signed()) >> inputs[2].bits).clamp(least, greatest) as u128
            }
            UmulFix => left.wrapping_mul(right) >> inputs[2].bits,
            UmulFixSat => (left.wrapping_mul(right) >> inputs[2].bits).min(ones),
            Ptrmask => left & right,
            _ => return unsupported(intrinsic),
        };
        Ok(Datum::Bits(bits & ones))
    }

    fn float_intrinsic(&self, intrinsic: Intrinsic, ty: Type, inputs: [Scalar; 3]) -> Fallible<Datum> {
        let [first, second, third] = inputs.map(Scalar::float);
        let width = self.context.bit_size(ty) as u32;
        let integer = |value: i128| Ok(Datum::Bits(value as u128 & mask(width)));
        let ordered = |wants_less: bool| if first.total_cmp(&second).is_lt() == wants_less { first } else { second };
        let value = match intrinsic {
            FptosiSat => return integer((first as i128).clamp(-1 << (width - 1), mask(width - 1) as i128)),
            FptouiSat => return Ok(Datum::Bits((first as u128).min(mask(width)))),
            AmdgcnFrexpExp => return integer(frexp(first).1),
            IsFpclass => {
                let exponent_mask = round_to(inputs[0].ty, f64::INFINITY);
                let is_denormal = inputs[0].bits & exponent_mask == 0;
                // The classes' bits are mirrored: 5 down to 2 for negative zero to infinity, and 6 to 9 for positive.
                let magnitude_class = match first {
                    0.0 => 0,
                    _ if is_denormal => 1,
                    _ if first.is_finite() => 2,
                    _ => 3,
                };
                // Every NaN counts as quiet here.
                const QUIET_NAN_CLASS: u32 = 1;
                let class = if first.is_nan() {
                    QUIET_NAN_CLASS
                } else if first.is_sign_negative() {
                    5 - magnitude_class
                } else {
                    6 + magnitude_class
                };
                return integer((inputs[1].bits >> class & 1) as i128);
            }
            Fabs => first.abs(),
            Copysign => first.copysign(second),
            Canonicalize => first,
            Floor => first.floor(),
            Ceil => first.ceil(),
            Trunc => first.trunc(),
            Round => first.round(),
            Rint | Nearbyint | Roundeven => first.round_ties_even(),
            Minimum | Maximum if first.is_nan() || second.is_nan() => f64::NAN,
            // `f64::min` returns the operand that is not NaN, which is the result of the maximum too.
            Minnum | Maxnum | Minimumnum | Maximumnum if first.is_nan() || second.is_nan() => first.min(second),
            Minnum | Minimum | Minimumnum => ordered(true),
            Maxnum | Maximum | Maximumnum => ordered(false),
            Fma | Fmuladd if ty == Type::FLOAT => (first as f32).mul_add(second as f32, third as f32).into(),
            Fma | Fmuladd => first.mul_add(second, third),
            Ldexp => scale(first, inputs[1].signed()),
            AmdgcnFrexpMant => frexp(first).0,
            AmdgcnFract => first - first.floor(),
            Sqrt | AmdgcnSqrt => first.sqrt(),
            AmdgcnRcp => first.recip(),
            AmdgcnRsq => first.sqrt().recip(),
            AmdgcnDivFixup if [second, third].iter().all(|value| value.is_finite() && *value != 0.0) => {
                first.copysign(third / second)
            }
            AmdgcnDivFixup => third / second,
            Exp => first.exp(),
            Exp2 | AmdgcnExp2 => first.exp2(),
            Exp10 => 10f64.powf(first),
            Log => first.ln(),
            Log2 | AmdgcnLog => first.log2(),
            Log10 => first.log10(),
            Pow => first.powf(second),
            Sin => first.sin(),
            Cos => first.cos(),
            AmdgcnSin => (first * std::f64::consts::TAU).sin(),
            AmdgcnCos => (first * std::f64::consts::TAU).cos(),
            _ => return unsupported(intrinsic),
        };
        let nearest = Scalar { bits: round_to(ty, value), width, ty };
        // An approximate result is the other neighbour of the true value, if that lies on the side that the bias asks
        // for.
        let is_approximate = ty == Type::FLOAT && matches!(intrinsic, AmdgcnRcp | AmdgcnRsq | AmdgcnSqrt);
        let moves = is_approximate && (value.abs() - nearest.float().abs()) * f64::from(self.approximation_bias) > 0.0;
        let step = if moves { self.approximation_bias.signum().into() } else { 0 };
        Ok(Datum::Bits(nearest.bits.wrapping_add_signed(step)))
    }
}
