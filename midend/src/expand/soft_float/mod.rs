//! Computes floating-point operations with integers, correctly rounded in any mode.
//!
//! This serves `fp128`, for which the machine has no instructions, and the operations whose usual expansions are right
//! only when rounding to nearest. A NaN result is quiet and has no payload.

mod arithmetic;
mod number;

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::BinaryOp::{FAdd, FDiv, FMul, FRem, FSub};
use wavesmith_frontend::ir::CastOp::{FpExt, FpToSi, FpToUi, FpTrunc, SiToFp, UiToFp};
use wavesmith_frontend::ir::IntPredicate::{Eq, Sgt, Slt, Uge, Ugt, Ult};
use wavesmith_frontend::ir::{FloatPredicate, Op, Signedness, Type, Value};

use super::Expander;
pub(super) use number::Rounding;
use number::{Format, Number};

impl Expander<'_, '_> {
    /// Emits an operation on scalars. Returns `None`, having emitted nothing of use, if there is no such expansion.
    pub(super) fn soft_float(&mut self, op: Op, ty: Type, operands: &[Value], rounding: Rounding) -> Option<Value> {
        if let Op::Cast(cast @ (SiToFp | UiToFp)) = op {
            let number = self.number_of_integer(operands[0], Signedness::signed_if(cast == SiToFp));
            return Some(self.pack(number, Format::of(self.module, ty)?, rounding));
        }
        let format = Format::of(self.module, self.type_of(operands[0]))?;
        if let Some(result) = self.operation_on_bits(op, operands, format) {
            return Some(result);
        }
        let floats = operands.iter().filter(|&&operand| self.type_of(operand) == format.ty).copied();
        let floats: Vec<Value> = floats.collect();
        let numbers: Vec<Number> = floats.into_iter().map(|operand| self.unpack(operand, format)).collect();
        let result = match (op, &numbers[..]) {
            (Op::Binary(FAdd), &[left, right]) => self.soft_sum(left, right, rounding),
            (Op::Binary(FSub), &[left, right]) => {
                let negated = Number { is_negative: self.not(right.is_negative), ..right };
                self.soft_sum(left, negated, rounding)
            }
            (Op::Binary(FMul), &[left, right]) => self.soft_product(left, right),
            (Op::Binary(FDiv), &[left, right]) => self.soft_quotient(left, right),
            (Op::Binary(FRem), &[left, right]) => self.soft_remainder(left, right),
            (Op::Intrinsic(Fma | Fmuladd, _), &[left, right, addend]) => {
                let product = self.soft_product(left, right);
                self.soft_sum(product, addend, rounding)
            }
            (Op::Cast(FpExt | FpTrunc) | Op::Intrinsic(Canonicalize, _), &[number]) => number,
            (Op::Cast(cast @ (FpToSi | FpToUi)), &[number]) => {
                let saturating = if cast == FpToSi { FptosiSat } else { FptouiSat };
                return self.soft_intrinsic(saturating, ty, number, operands, rounding);
            }
            (Op::Intrinsic(intrinsic, _), &[number]) => {
                return self.soft_intrinsic(intrinsic, ty, number, operands, rounding);
            }
            _ => return None,
        };
        Some(self.pack(result, Format::of(self.module, ty)?, rounding))
    }

    /// Emits an intrinsic whose only float is its first operand, which is `number`.
    fn soft_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        number: Number,
        operands: &[Value],
        rounding: Rounding,
    ) -> Option<Value> {
        let result = match intrinsic {
            Sqrt => self.soft_root(number),
            Ldexp => {
                let power = self.clamp_to_i32(operands[1]);
                self.soft_scale(number, power)
            }
            Floor => self.soft_whole(number, Some(Rounding::DOWNWARD)),
            Ceil => self.soft_whole(number, Some(Rounding::UPWARD)),
            Trunc | FptosiSat | FptouiSat => self.soft_whole(number, Some(Rounding::TOWARD_ZERO)),
            Roundeven => self.soft_whole(number, Some(Rounding::NEAREST)),
            Rint | Nearbyint | Lrint | Llrint => self.soft_whole(number, Some(rounding)),
            Round | Lround | Llround => self.soft_whole(number, None),
            _ => return None,
        };
        if self.module.int_bits(ty).is_some() {
            let limits = self.integer_limits(ty, Signedness::signed_if(intrinsic != FptouiSat));
            return Some(self.soft_integer(result, ty, limits));
        }
        Some(self.pack(result, Format::of(self.module, ty)?, rounding))
    }

    fn number_of_integer(&mut self, value: Value, signedness: Signedness) -> Number {
        let ty = self.module.int_type(self.bit_width(value).next_multiple_of(32));
        let value = self.resize(value, ty, signedness);
        let (is_negative, significand) = if signedness.is_signed() {
            (self.icmp_imm(Slt, value, 0), self.abs(value))
        } else {
            (Value::FALSE, value)
        };
        Number { is_negative, significand, exponent: self.i32(0), is_infinite: Value::FALSE, is_nan: Value::FALSE }
    }

    /// Emits an operation that needs no rounding, if `op` is one.
    fn operation_on_bits(&mut self, op: Op, operands: &[Value], format: Format) -> Option<Value> {
        let (magnitude, is_negative) = self.magnitude_and_sign(operands[0], format);
        let is_negative = match op {
            Op::FNeg => self.not(is_negative),
            Op::Intrinsic(Fabs, _) => Value::FALSE,
            Op::Intrinsic(Copysign, _) => self.magnitude_and_sign(operands[1], format).1,
            Op::Intrinsic(ArithmeticFence, _) => return Some(operands[0]),
            Op::FCmp(predicate) => return Some(self.soft_compare(predicate, [operands[0], operands[1]], format)),
            Op::Intrinsic(intrinsic @ (Minnum | Maxnum | Minimum | Maximum | Minimumnum | Maximumnum), _) => {
                return Some(self.soft_extremum(intrinsic, [operands[0], operands[1]], format));
            }
            Op::Intrinsic(IsFpclass, _) => {
                return Some(self.soft_class(magnitude, is_negative, self.module.int_value(operands[1])?, format));
            }
            _ => return None,
        };
        Some(self.with_sign(magnitude, is_negative, format))
    }

    /// A signed integer that orders as the float does, with one value for both zeros; and whether the float is a NaN.
    fn order_key(&mut self, value: Value, format: Format) -> (Value, Value) {
        let (magnitude, is_negative) = self.magnitude_and_sign(value, format);
        let negated = self.neg(magnitude);
        (self.select(is_negative, negated, magnitude), self.builder.icmp(Ugt, magnitude, self.infinity_bits(format)))
    }

    fn soft_compare(&mut self, predicate: FloatPredicate, operands: [Value; 2], format: Format) -> Value {
        let [(left, is_left_nan), (right, is_right_nan)] = operands.map(|value| self.order_key(value, format));
        let accepts = |outcome: FloatPredicate| predicate as u8 & outcome as u8 != 0;
        let mut holds = Value::FALSE;
        for (outcome, relation) in [(FloatPredicate::Oeq, Eq), (FloatPredicate::Ogt, Sgt), (FloatPredicate::Olt, Slt)] {
            if accepts(outcome) {
                let is_related = self.icmp(relation, left, right);
                holds = self.or(holds, is_related);
            }
        }
        let is_unordered = self.or(is_left_nan, is_right_nan);
        self.builder.select(is_unordered, self.builder.int(Type::I1, accepts(FloatPredicate::Uno).into()), holds)
    }

    fn soft_extremum(&mut self, intrinsic: Intrinsic, operands: [Value; 2], format: Format) -> Value {
        let [left, right] = operands;
        let [(left_key, is_left_nan), (right_key, is_right_nan)] = operands.map(|value| self.order_key(value, format));
        // Of two zeros, the negative one is the less.
        let are_equal = self.icmp(Eq, left_key, right_key);
        let is_below = self.icmp(Slt, left_key, right_key);
        let is_left_negative = self.magnitude_and_sign(left, format).1;
        let is_less = self.select(are_equal, is_left_negative, is_below);
        let is_minimum = matches!(intrinsic, Minnum | Minimum | Minimumnum);
        let number = if is_minimum { self.select(is_less, left, right) } else { self.select(is_less, right, left) };
        let [for_left_nan, for_right_nan] =
            if matches!(intrinsic, Minimum | Maximum) { [left, right] } else { [right, left] };
        let result = self.select(is_left_nan, for_left_nan, number);
        self.select(is_right_nan, for_right_nan, result)
    }

    /// Expands `is.fpclass`. From bit 0 up, its mask has the signalling and the quiet NaNs, and then the classes from
    /// negative infinity to positive infinity.
    fn soft_class(&mut self, magnitude: Value, is_negative: Value, mask: u64, format: Format) -> Value {
        const POSITIVE_ZERO: u32 = 6;
        let least_normal = self.bit_range(format.word, format.fraction_bits..format.fraction_bits + 1);
        let infinity = self.infinity_bits(format);
        let mut class = self.i32(POSITIVE_ZERO);
        for start in [self.int(format.word, 1), least_normal, infinity] {
            let is_reached = self.icmp(Uge, magnitude, start);
            let step = self.zext(is_reached, Type::I32);
            class = self.add(class, step);
        }
        let mirrored = self.builder.sub(self.builder.i32(2 * POSITIVE_ZERO - 1), class);
        let class = self.select(is_negative, mirrored, class);
        let least_quiet = self.bit_range(format.word, format.fraction_bits - 1..format.bits - 1);
        let is_signalling = self.icmp(Ult, magnitude, least_quiet);
        let nan_class = self.builder.select(is_signalling, self.builder.i32(0), self.builder.i32(1));
        let is_nan = self.icmp(Ugt, magnitude, infinity);
        let class = self.select(is_nan, nan_class, class);
        let bit = self.builder.lshr(self.builder.i32(mask as u32), class);
        self.zext(bit, Type::I1)
    }
}
