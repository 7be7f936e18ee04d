//! Does one atomic operation for the whole wave where every lane has the same address and the same operand, since the
//! lanes would otherwise take turns at that address. LLVM does this in `amdgpu-atomic-optimizer`.
//!
//! The first active lane applies the combined operand. Each lane then computes the old value that it would have seen if
//! the lanes had gone in order.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Instruction, IntPredicate, Op, RmwOp};
use wavesmith_isa::Opcode::{VMbcntHiU32B32, VMbcntLoU32B32};

use super::Selector;
use super::atomic::Atomic;
use super::memory::Segment;
use crate::builder::{Comparison, Logic, MinMax, Part, Relation, TRUE, ZERO, any_vector};

/// The leading zeros of a lane's number, which is at most 63.
const LANE_NUMBER_LEADING_ZEROS: u32 = 63u32.leading_zeros();

impl Selector<'_> {
    /// Whether an `atomicrmw` with this one-dword operand can be done once for the wave, and gains from it.
    pub(super) fn should_combine_lanes(&self, op: RmwOp, atomic: Atomic, operand: Part) -> bool {
        use RmwOp::*;
        let address = atomic.memory.address;
        let is_uniform = !operand.is_vector() && !any_vector(&address.base) && address.lane_offset.is_none();
        is_uniform
            && matches!(op, Add | Sub | And | Or | Min | Max | UMin | UMax)
            && matches!(atomic.memory.segment, Segment::Global | Segment::Lds)
            && !atomic.access.volatile
            && !self.block_likely_runs_one_lane()
    }

    /// Whether the current block is guarded by a test that the work-item's id or the lane's number is zero.
    fn block_likely_runs_one_lane(&self) -> bool {
        let Some(call) = self.block_roles[self.block].guarding_if else { return false };
        let Some(test) = self.body.definition(self.body[call].operands[0]) else { return false };
        if test.op != Op::ICmp(IntPredicate::Eq) || self.module.int_value(test.operands[1]) != Some(0) {
            return false;
        }
        let tested = self.body.definition(test.operands[0]).and_then(Instruction::intrinsic);
        matches!(tested, Some(Intrinsic::AmdgcnWorkitemIdX | Intrinsic::AmdgcnMbcntHi))
    }

    /// Emits the atomic in the first active lane only, and returns each lane's old value.
    pub(super) fn emit_uniform_atomic(&mut self, op: RmwOp, atomic: Atomic, operand: Part) -> Result<Part> {
        let builder = &mut self.builder;
        let active_lanes = builder.clear_inactive_lanes(TRUE);
        let active_lanes = &builder.mask_to_integer(active_lanes)[..usize::from(builder.masks.dwords)];
        // `v_mbcnt` counts, for each lane, the active lanes below it.
        let mut earlier_lanes = ZERO;
        for (&half, opcode) in active_lanes.iter().zip([VMbcntLoU32B32, VMbcntHiU32B32]) {
            earlier_lanes = builder.valu(opcode, &[half.into(), earlier_lanes.into()]);
        }
        builder.assume_leading_zeros(earlier_lanes, LANE_NUMBER_LEADING_ZEROS);
        let is_first_lane = builder.vector_compare(Comparison::unsigned_32(Relation::EQUAL, earlier_lanes, ZERO));
        // Only a sum or a difference depends on how many lanes take part. The other operations are idempotent.
        let repeats =
            if matches!(op, RmwOp::Add | RmwOp::Sub) { builder.count_ones(active_lanes) } else { Part::Const(1) };
        let combined_operand = builder.multiply(operand, repeats);

        let first_lane_only = builder.begin_if(is_first_lane);
        let data = builder.in_vgpr(combined_operand);
        let [old, _] = self.emit_atomic(atomic, &[data])?;
        let builder = &mut self.builder;
        let old = builder.read_first_lane(old);
        builder.end_if(first_lane_only);

        let earlier_total = builder.multiply(earlier_lanes, operand);
        let after_first_lane = match op {
            RmwOp::Add => return Ok(builder.add(old, earlier_total)),
            RmwOp::Sub => return Ok(builder.subtract(old, earlier_total)),
            RmwOp::And => builder.logic(Logic::And, old, operand),
            RmwOp::Or => builder.logic(Logic::Or, old, operand),
            RmwOp::Min => builder.min_max(MinMax::SignedMin, old, operand),
            RmwOp::Max => builder.min_max(MinMax::SignedMax, old, operand),
            RmwOp::UMin => builder.min_max(MinMax::UnsignedMin, old, operand),
            RmwOp::UMax => builder.min_max(MinMax::UnsignedMax, old, operand),
            _ => unreachable!("the lanes of this operation are not combined"),
        };
        Ok(builder.select_dword(is_first_lane, old, after_first_lane))
    }
}
