//! Expands integer intrinsics of any width: overflow, saturation, comparison and reduction.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::IntPredicate::{Ne, Sgt, Slt, Ugt, Ult};
use wavesmith_frontend::ir::{BinaryOp, CastOp, Op, Signedness, Type, Value};

use super::Expander;

impl Expander<'_, '_> {
    /// Expands an integer intrinsic on scalars. `ty` is the type of its result.
    pub(super) fn integer_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Result<Value> {
        let left = operands[0];
        // For an intrinsic with one operand, `right` repeats it and is not used.
        let right = operands[operands.len().min(2) - 1];
        let signedness = Signedness::signed_if(matches!(
            intrinsic,
            Smin | Smax | Scmp | SaddSat | SsubSat | SshlSat | SaddWithOverflow | SsubWithOverflow | SmulWithOverflow
        ));
        let (less, greater) = if signedness.is_signed() { (Slt, Sgt) } else { (Ult, Ugt) };
        Ok(match intrinsic {
            Abs => self.abs(left),
            Smin | Umin | Smax | Umax if (2..32).contains(&self.bit_width(left)) => {
                let widened = [left, right].map(|value| self.resize(value, Type::I32, signedness));
                let result = self.apply(intrinsic, &widened);
                self.zext(result, ty)
            }
            Smin | Umin | Smax | Umax => {
                let takes_left = self.icmp(if matches!(intrinsic, Smin | Umin) { less } else { greater }, left, right);
                self.select(takes_left, left, right)
            }
            Scmp | Ucmp => {
                let is_less = self.icmp(less, left, right);
                let is_greater = self.icmp(greater, left, right);
                let minus_one = self.all_ones(ty);
                let rest = self.zext(is_greater, ty);
                self.select(is_less, minus_one, rest)
            }
            UaddSat => {
                // `!right` is the most that can be added to `right` without overflow.
                let room = self.builder.xor(right, self.all_ones(ty));
                let bounded = self.scalar_intrinsic(Umin, ty, &[left, room])?;
                self.add(bounded, right)
            }
            UsubSat => {
                let bounded = self.scalar_intrinsic(Umax, ty, &[left, right])?;
                self.sub(bounded, right)
            }
            SaddSat | SsubSat | SshlSat | UshlSat => {
                let op = match intrinsic {
                    SaddSat => BinaryOp::Add,
                    SsubSat => BinaryOp::Sub,
                    _ => BinaryOp::Shl,
                };
                self.saturate(op, left, right, signedness)
            }
            SaddWithOverflow | UaddWithOverflow | SsubWithOverflow | UsubWithOverflow | SmulWithOverflow
            | UmulWithOverflow => {
                let op = match intrinsic {
                    SaddWithOverflow | UaddWithOverflow => BinaryOp::Add,
                    SsubWithOverflow | UsubWithOverflow => BinaryOp::Sub,
                    _ => BinaryOp::Mul,
                };
                let members = self.with_overflow(op, left, right, signedness);
                self.assemble(ty, &members)
            }
            Ctlz | Cttz | Ctpop => {
                let count = self.count_bits(intrinsic, left);
                self.zext(count, ty)
            }
            Bswap if !self.bit_width(left).is_multiple_of(16) => return self.unsupported(intrinsic, ty),
            Bswap | Bitreverse => self.reverse(intrinsic, left),
            Fshl | Fshr => self.funnel_shift(intrinsic, left, right, operands[2]),
            Ptrmask if self.bit_width(left) == self.bit_width(right) => {
                let address = self.builder.cast(CastOp::PtrToInt, left, self.builder.type_of(right));
                let masked = self.and(address, right);
                self.cast(CastOp::IntToPtr, masked, ty)
            }
            // The mask covers only a fat pointer's offset.
            Ptrmask if self.type_of(right) == Type::I32 && self.bit_width(left) > 64 => {
                let offset = self.cast(CastOp::PtrToInt, left, Type::I32);
                let masked = self.and(offset, right);
                let distance = self.sub(masked, offset);
                self.emit(Op::GetElementPtr(Type::I8), ty, &[left, distance])
            }
            SmulFix | UmulFix | SmulFixSat | UmulFixSat | SdivFix | UdivFix | SdivFixSat | UdivFixSat => {
                self.fixed_point(intrinsic, ty, operands)?
            }
            Clmul => self.carryless_product(left, right),
            _ => return self.unsupported(intrinsic, ty),
        })
    }

    /// Multiplies polynomials over GF(2), a bit of `right` at a time.
    fn carryless_product(&mut self, left: Value, right: Value) -> Value {
        let zero = self.int_like(left, 0);
        let [product, ..] = self.emit_loop([zero, left, right], |this, [product, left, right]| {
            let is_odd = this.zext(right, Type::I1);
            let term = this.select(is_odd, left, zero);
            // Adding doubles a value even if it has only one bit.
            let doubled = this.add(left, left);
            let halved = if this.bit_width(right) > 1 { this.lshr_imm(right, 1) } else { zero };
            ([this.xor(product, term), doubled, halved], this.icmp_imm(Ne, halved, 0))
        });
        product
    }

    /// Expands a fixed-point multiplication or division. Both round down, as LLVM's do.
    fn fixed_point(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Result<Value> {
        let signedness = Signedness::signed_if(matches!(intrinsic, SmulFix | SmulFixSat | SdivFix | SdivFixSat));
        let bits = self.bit_width(operands[0]);
        let Some(scale) = self.module.int_value(operands[2]).filter(|&scale| scale <= bits.into()) else {
            return self.unsupported(intrinsic, ty);
        };
        let wide = self.module.int_type((2 * bits).max(32));
        let [left, right] = [operands[0], operands[1]].map(|value| self.resize(value, wide, signedness));
        let mut result = if matches!(intrinsic, SmulFix | UmulFix | SmulFixSat | UmulFixSat) {
            let product = self.mul(left, right);
            if signedness.is_signed() { self.ashr_imm(product, scale) } else { self.lshr_imm(product, scale) }
        } else {
            let dividend = self.shl_imm(left, scale);
            self.floored_quotient(dividend, right, signedness)
        };
        if matches!(intrinsic, SmulFixSat | UmulFixSat | SdivFixSat | UdivFixSat) {
            for (limit, clamp) in self.integer_limits(ty, signedness).into_iter().zip(if signedness.is_signed() {
                [Smax, Smin]
            } else {
                [Umax, Umin]
            }) {
                let limit = self.resize(limit, wide, signedness);
                result = self.scalar_intrinsic(clamp, wide, &[result, limit])?;
            }
        }
        Ok(self.zext(result, ty))
    }

    fn floored_quotient(&mut self, dividend: Value, divisor: Value, signedness: Signedness) -> Value {
        if !signedness.is_signed() {
            return self.divide(BinaryOp::UDiv, dividend, divisor);
        }
        let truncated = self.divide(BinaryOp::SDiv, dividend, divisor);
        let product = self.mul(truncated, divisor);
        let is_inexact = self.icmp(Ne, product, dividend);
        let signs = self.xor(dividend, divisor);
        let is_negative = self.icmp_imm(Slt, signs, 0);
        let is_too_high = self.and(is_inexact, is_negative);
        let step = self.zext(is_too_high, self.type_of(truncated));
        self.sub(truncated, step)
    }

    /// The absolute value, which wraps for the least value.
    pub(super) fn abs(&mut self, value: Value) -> Value {
        if matches!(self.type_of(value), Type::I8 | Type::I16 | Type::I32) {
            let negated = self.neg(value);
            return self.apply(Smax, &[value, negated]);
        }
        let sign = self.sign_of(value);
        self.apply_sign(value, sign)
    }

    /// The wrapped result of an operation, and whether it overflowed.
    fn with_overflow(&mut self, op: BinaryOp, left: Value, right: Value, signedness: Signedness) -> [Value; 2] {
        let result = self.binary(op, left, right);
        let overflows = match (op, signedness.is_signed()) {
            (BinaryOp::Add, false) => self.icmp(Ult, result, left),
            (BinaryOp::Sub, false) => self.icmp(Ult, left, right),
            (BinaryOp::Add | BinaryOp::Sub, true) => {
                let went_down = self.icmp(Slt, result, left);
                let should_go_down = self.icmp_imm(if op == BinaryOp::Add { Slt } else { Sgt }, right, 0);
                self.xor(went_down, should_go_down)
            }
            (BinaryOp::Shl, _) => {
                let restored =
                    self.binary(if signedness.is_signed() { BinaryOp::AShr } else { BinaryOp::LShr }, result, right);
                self.icmp(Ne, restored, left)
            }
            _ => {
                let wide = self.module.int_type((2 * self.bit_width(left)).max(32));
                let [left, right, wrapped] = [left, right, result].map(|value| self.resize(value, wide, signedness));
                let product = self.mul(left, right);
                self.icmp(Ne, product, wrapped)
            }
        };
        [result, overflows]
    }

    /// Expands a saturating `shl`, or a signed saturating `add` or `sub`.
    fn saturate(&mut self, op: BinaryOp, left: Value, right: Value, signedness: Signedness) -> Value {
        let ty = self.type_of(left);
        let [least, mut limit] = self.integer_limits(ty, signedness);
        // An addition or a subtraction is always signed here, and a narrow one cannot overflow an `i32`.
        if op != BinaryOp::Shl && self.bit_width(left) < 32 {
            let [left, right, least, greatest] =
                [left, right, least, limit].map(|value| self.resize(value, Type::I32, Signedness::Signed));
            let exact = self.binary(op, left, right);
            let raised = self.apply(Smax, &[exact, least]);
            let clamped = self.apply(Smin, &[raised, greatest]);
            return self.zext(clamped, ty);
        }
        let [result, overflows] = self.with_overflow(op, left, right, signedness);
        if signedness.is_signed() {
            // The true result has the left operand's sign.
            let sign = self.sign_of(left);
            limit = self.xor(sign, limit);
        }
        self.select(overflows, limit, result)
    }

    /// The operation that a `vector.reduce` intrinsic folds with.
    pub(super) fn reduction_step(intrinsic: Intrinsic) -> Option<Op> {
        let call = |intrinsic| Op::Intrinsic(intrinsic, Default::default());
        Some(match intrinsic {
            VectorReduceAdd => Op::Binary(BinaryOp::Add),
            VectorReduceMul => Op::Binary(BinaryOp::Mul),
            VectorReduceAnd => Op::Binary(BinaryOp::And),
            VectorReduceOr => Op::Binary(BinaryOp::Or),
            VectorReduceXor => Op::Binary(BinaryOp::Xor),
            VectorReduceFadd => Op::Binary(BinaryOp::FAdd),
            VectorReduceFmul => Op::Binary(BinaryOp::FMul),
            VectorReduceSmin => call(Smin),
            VectorReduceSmax => call(Smax),
            VectorReduceUmin => call(Umin),
            VectorReduceUmax => call(Umax),
            VectorReduceFmin => call(Minnum),
            VectorReduceFmax => call(Maxnum),
            VectorReduceFminimum => call(Minimum),
            VectorReduceFmaximum => call(Maximum),
            _ => return None,
        })
    }

    /// Expands a `vector.reduce` intrinsic in order from the first element, after the start value if there is one.
    pub(super) fn reduce(&mut self, intrinsic: Intrinsic, step: Op, ty: Type, arguments: &[Value]) -> Result<Value> {
        let is_for_floats = !matches!(step, Op::Intrinsic(Smin | Smax | Umin | Umax, _))
            && !matches!(step, Op::Binary(op) if !op.is_float());
        let is_valid_type =
            if is_for_floats { self.module.float_kind(ty).is_some() } else { self.module.int_bits(ty).is_some() };
        if !is_valid_type {
            return self.unsupported(intrinsic, ty);
        }
        let (&vector, start) = arguments.split_last().expect("a reduction takes a vector");
        let mut values = start.to_vec();
        values.extend(
            (0..self.module.member_count(self.type_of(vector)) as u32).map(|index| self.extract(vector, index)),
        );
        values[1..].iter().try_fold(values[0], |total, &value| self.scalar(step, ty, &[total, value]))
    }
}
