//! Expands the wave reductions of `i64` and floats into a uniform loop that reads one active lane at a time.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{BinaryOp, IntPredicate, Op, Type, Value};

use super::Expander;

/// The result of folding a value over the active lanes.
pub(super) struct Scan {
    pub total: Value,
    /// For each lane, the fold of the lanes below it.
    pub before: Value,
}

impl Expander<'_, '_> {
    /// The operation that a `wave.reduce` intrinsic folds with, and the value that it starts from.
    pub(super) fn wave_reduction(&self, intrinsic: Intrinsic, ty: Type) -> Option<(Op, Value)> {
        let call = |intrinsic| Op::Intrinsic(intrinsic, Default::default());
        let integer = |op, start: i64| (ty == Type::I64).then(|| (op, self.int(ty, start as u64)));
        let float = |op, start| matches!(ty, Type::FLOAT | Type::DOUBLE).then(|| (op, self.float(ty, start)));
        match intrinsic {
            AmdgcnWaveReduceUmin => integer(call(Umin), -1),
            AmdgcnWaveReduceUmax => integer(call(Umax), 0),
            AmdgcnWaveReduceMin => integer(call(Smin), i64::MAX),
            AmdgcnWaveReduceMax => integer(call(Smax), i64::MIN),
            AmdgcnWaveReduceAdd => integer(Op::Binary(BinaryOp::Add), 0),
            AmdgcnWaveReduceSub => integer(Op::Binary(BinaryOp::Sub), 0),
            AmdgcnWaveReduceAnd => integer(Op::Binary(BinaryOp::And), -1),
            AmdgcnWaveReduceOr => integer(Op::Binary(BinaryOp::Or), 0),
            AmdgcnWaveReduceXor => integer(Op::Binary(BinaryOp::Xor), 0),
            AmdgcnWaveReduceFadd => float(Op::Binary(BinaryOp::FAdd), -0.0),
            AmdgcnWaveReduceFsub => float(Op::Binary(BinaryOp::FSub), 0.0),
            AmdgcnWaveReduceFmin => float(call(Minnum), f64::NAN),
            AmdgcnWaveReduceFmax => float(call(Maxnum), f64::NAN),
            _ => None,
        }
    }

    /// Folds `value` over the active lanes. `step` and `start` come from [`Self::wave_reduction`].
    pub(super) fn scan_over_wave(&mut self, (step, start): (Op, Value), value: Value) -> Scan {
        let ty = self.type_of(value);
        let active = self.active_lanes();
        let own_lane = self.count_lower_lanes(self.all_ones(self.target.mask_type()));
        let [total, before, _] = self.emit_loop([start, start, active], |this, [total, before, remaining]| {
            let lane = this.apply(Cttz, &[remaining, Value::TRUE]);
            let bit = this.builder.shl(this.builder.int_like(lane, 1), lane);
            let lane = this.zext(lane, Type::I32);
            let lane_value = this.apply(AmdgcnReadlane, &[value, lane]);
            let is_own = this.icmp(IntPredicate::Eq, own_lane, lane);
            let before = this.select(is_own, total, before);
            let total = this.emit(step, ty, &[total, lane_value]);
            let remaining = this.xor(remaining, bit);
            ([total, before, remaining], this.icmp_imm(IntPredicate::Ne, remaining, 0))
        });
        Scan { total, before }
    }

    pub(super) fn active_lanes(&mut self) -> Value {
        let mask_type = self.target.mask_type();
        self.intrinsic(AmdgcnBallot, mask_type, &[Value::TRUE])
    }

    /// For each lane, how many bits of a lane mask are set below its own.
    pub(super) fn count_lower_lanes(&mut self, mask: Value) -> Value {
        let zero = self.i32(0);
        if self.type_of(mask) == Type::I32 {
            return self.apply(AmdgcnMbcntLo, &[mask, zero]);
        }
        let [low, high] = self.split_i64(mask);
        let in_low_half = self.apply(AmdgcnMbcntLo, &[low, zero]);
        self.apply(AmdgcnMbcntHi, &[high, in_low_half])
    }
}
