//! Integer intrinsics of any width: overflow, saturation, comparison and reduction.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::IntPredicate::{Ne, Sgt, Slt, Ugt, Ult};
use wavesmith_frontend::ir::{BinaryOp, CastOp, Op, Type, Value};

use super::Expander;

impl Expander<'_, '_> {
    pub(super) fn integer_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Result<Value> {
        let (left, right) = (operands[0], operands[operands.len().min(2) - 1]);
        let signed = matches!(
            intrinsic,
            Smin | Smax | Scmp | SaddSat | SsubSat | SshlSat | SaddWithOverflow | SsubWithOverflow | SmulWithOverflow
        );
        let (less, greater) = if signed { (Slt, Sgt) } else { (Ult, Ugt) };
        Ok(match intrinsic {
            Abs => self.magnitude(left),
            Smin | Umin | Smax | Umax => {
                let takes_left = self.icmp(if matches!(intrinsic, Smin | Umin) { less } else { greater }, left, right);
                self.select(takes_left, left, right)
            }
            Scmp | Ucmp => {
                let (is_less, is_greater) = (self.icmp(less, left, right), self.icmp(greater, left, right));
                let (minus_one, rest) = (self.limits(ty, false)[1], self.zext(is_greater, ty));
                self.select(is_less, minus_one, rest)
            }
            UaddSat => {
                let room = self.builder.xor(right, self.limits(ty, false)[1]);
                let bounded = self.scalar_intrinsic(Umin, ty, &[left, room])?;
                self.add(bounded, right)
            }
            UsubSat => {
                let bounded = self.scalar_intrinsic(Umax, ty, &[left, right])?;
                self.sub(bounded, right)
            }
            SaddSat | SsubSat | SshlSat | UshlSat => {
                let op =
                    [(SaddSat, BinaryOp::Add), (SsubSat, BinaryOp::Sub)].into_iter().find(|entry| entry.0 == intrinsic);
                self.saturate(op.map_or(BinaryOp::Shl, |entry| entry.1), left, right, signed)
            }
            SaddWithOverflow | UaddWithOverflow | SsubWithOverflow | UsubWithOverflow | SmulWithOverflow
            | UmulWithOverflow => {
                let op = match intrinsic {
                    SaddWithOverflow | UaddWithOverflow => BinaryOp::Add,
                    SsubWithOverflow | UsubWithOverflow => BinaryOp::Sub,
                    _ => BinaryOp::Mul,
                };
                let members = self.with_overflow(op, left, right, signed);
                self.assemble(ty, &members)
            }
            Ctlz | Cttz | Ctpop => {
                let count = self.count_bits(intrinsic, left);
                self.zext(count, ty)
            }
            Bswap if !self.bits(left).is_multiple_of(16) => return self.unsupported(intrinsic, ty),
            Bswap | Bitreverse => self.reverse(intrinsic, left),
            Fshl | Fshr => self.funnel_shift(intrinsic, left, right, operands[2]),
            Ptrmask if self.bits(left) == self.bits(right) => {
                let address = self.builder.cast(CastOp::PtrToInt, left, self.builder.type_of(right));
                let masked = self.and(address, right);
                self.cast(CastOp::IntToPtr, masked, ty)
            }
            // The mask covers only a fat pointer's offset.
            Ptrmask if self.type_of(right) == Type::I32 && self.bits(left) > 64 => {
                let offset = self.cast(CastOp::PtrToInt, left, Type::I32);
                let masked = self.and(offset, right);
                let distance = self.sub(masked, offset);
                self.emit(Op::GetElementPtr(Type::I8), ty, &[left, distance])
            }
            SmulFix | UmulFix | SmulFixSat | UmulFixSat => self.fixed_point_product(intrinsic, ty, operands)?,
            _ => return self.unsupported(intrinsic, ty),
        })
    }

    /// Rounds down, which the definition allows.
    fn fixed_point_product(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Result<Value> {
        let (signed, bits) = (matches!(intrinsic, SmulFix | SmulFixSat), self.bits(operands[0]));
        let Some(scale) = self.module.int_value(operands[2]).filter(|&scale| scale <= bits.into()) else {
            return self.unsupported(intrinsic, ty);
        };
        let wide = self.module.int_type((2 * bits).max(32));
        let [left, right] = [operands[0], operands[1]].map(|value| self.resize(value, wide, signed));
        let (product, scale) = (self.mul(left, right), self.int(wide, scale));
        let mut result = self.binary(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, product, scale);
        if matches!(intrinsic, SmulFixSat | UmulFixSat) {
            for (limit, clamp) in
                self.limits(ty, signed).into_iter().zip(if signed { [Smax, Smin] } else { [Umax, Umin] })
            {
                let limit = self.resize(limit, wide, signed);
                result = self.scalar_intrinsic(clamp, wide, &[result, limit])?;
            }
        }
        Ok(self.zext(result, ty))
    }

    /// The absolute value; the least value stays as it is.
    pub(super) fn magnitude(&mut self, value: Value) -> Value {
        if matches!(self.type_of(value), Type::I8 | Type::I16 | Type::I32) {
            let negated = self.neg(value);
            return self.apply(Smax, &[value, negated]);
        }
        let sign = self.sign_of(value);
        self.apply_sign(value, sign)
    }

    /// The wrapped result, and whether it is not the true one.
    fn with_overflow(&mut self, op: BinaryOp, left: Value, right: Value, signed: bool) -> [Value; 2] {
        let result = self.binary(op, left, right);
        let overflows = match (op, signed) {
            (BinaryOp::Add, false) => self.icmp(Ult, result, left),
            (BinaryOp::Sub, false) => self.icmp(Ult, left, right),
            (BinaryOp::Add | BinaryOp::Sub, true) => {
                let went_down = self.icmp(Slt, result, left);
                let should_go_down = self.icmp_imm(if op == BinaryOp::Add { Slt } else { Sgt }, right, 0);
                self.xor(went_down, should_go_down)
            }
            (BinaryOp::Shl, _) => {
                let restored = self.binary(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, result, right);
                self.icmp(Ne, restored, left)
            }
            _ => {
                let wide = self.module.int_type((2 * self.bits(left)).max(32));
                let [left, right, wrapped] = [left, right, result].map(|value| self.resize(value, wide, signed));
                let product = self.mul(left, right);
                self.icmp(Ne, product, wrapped)
            }
        };
        [result, overflows]
    }

    fn saturate(&mut self, op: BinaryOp, left: Value, right: Value, signed: bool) -> Value {
        let ty = self.type_of(left);
        let [least, mut limit] = self.limits(ty, signed);
        if op != BinaryOp::Shl && self.bits(left) < 32 {
            let [left, right, least, greatest] =
                [left, right, least, limit].map(|value| self.resize(value, Type::I32, true));
            let exact = self.binary(op, left, right);
            let raised = self.apply(Smax, &[exact, least]);
            let clamped = self.apply(Smin, &[raised, greatest]);
            return self.zext(clamped, ty);
        }
        let [result, overflows] = self.with_overflow(op, left, right, signed);
        if signed {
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

    /// Folds from the first element on, after the start value if there is one.
    pub(super) fn reduce(&mut self, intrinsic: Intrinsic, step: Op, ty: Type, arguments: &[Value]) -> Result<Value> {
        let is_for_floats = !matches!(step, Op::Intrinsic(Smin | Smax | Umin | Umax, _))
            && !matches!(step, Op::Binary(op) if !op.is_float());
        if if is_for_floats { self.module.float_kind(ty).is_none() } else { self.module.int_bits(ty).is_none() } {
            return self.unsupported(intrinsic, ty);
        }
        let (&vector, start) = arguments.split_last().expect("a reduction takes a vector");
        let mut values = start.to_vec();
        values
            .extend((0..self.module.member_count(self.type_of(vector)) as u32).map(|lane| self.extract(vector, lane)));
        values[1..].iter().try_fold(values[0], |total, &value| self.scalar(step, ty, &[total, value]))
    }
}
