//! Reductions over the active lanes of a wave, as a scalar loop that reads one lane in each iteration.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{Instruction, Type};
use wavesmith_isa::Opcode;

use super::Selector;
use super::cross_lane::read_lane;
use crate::builder::{Builder, Logic, MinMax, ONES, Part, Parts, ZERO};
use crate::mir::Inst;

/// Combines the total so far with one lane's value.
type Combine = fn(&mut Builder, Part, Part) -> Part;

impl Selector<'_> {
    /// Selects `llvm.amdgcn.wave.reduce.*`.
    pub(super) fn select_wave_reduce(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        if call.ty != Type::I32 {
            return self.unsupported_operation(call);
        }
        let (signed_min, signed_max) = (Part::Const(i32::MIN as u32), Part::Const(i32::MAX as u32));
        let (identity, combine): (Part, Combine) = match intrinsic {
            AmdgcnWaveReduceUmin => (ONES, |builder, a, b| builder.min_max(MinMax::UnsignedMin, a, b)),
            AmdgcnWaveReduceUmax => (ZERO, |builder, a, b| builder.min_max(MinMax::UnsignedMax, a, b)),
            AmdgcnWaveReduceMin => (signed_max, |builder, a, b| builder.min_max(MinMax::SignedMin, a, b)),
            AmdgcnWaveReduceMax => (signed_min, |builder, a, b| builder.min_max(MinMax::SignedMax, a, b)),
            AmdgcnWaveReduceAdd => (ZERO, Builder::add),
            AmdgcnWaveReduceSub => (ZERO, Builder::subtract),
            AmdgcnWaveReduceAnd => (ONES, |builder, a, b| builder.logic(Logic::And, a, b)),
            AmdgcnWaveReduceOr => (ZERO, |builder, a, b| builder.logic(Logic::Or, a, b)),
            AmdgcnWaveReduceXor => (ZERO, |builder, a, b| builder.logic(Logic::Xor, a, b)),
            _ => unreachable!("the intrinsic is a reduction"),
        };
        // Even a uniform value needs the loop, since a sum depends on the number of active lanes.
        let value = self.part_of(call.operands[0])?;
        let value = Part::of(self.builder.in_vgpr(value));
        Ok(smallvec![self.reduce_active_lanes(value, identity, combine)])
    }

    /// Combines the active lanes of a vector part, from the lowest, and returns the scalar result.
    pub(super) fn reduce_active_lanes(&mut self, value: Part, identity: Part, combine: Combine) -> Part {
        debug_assert!(value.is_vector());
        let builder = &mut self.builder;
        let (masks, value) = (builder.masks, builder.apply_shift(value));
        let (remaining_lanes, total) = (builder.new_mask_register(), builder.new_sgpr());
        let active_lanes = builder.copy_of(masks.exec);
        let identity = builder.legalise_phi_input(total, &[identity]);
        builder.add_phi_input(remaining_lanes, active_lanes.into());
        builder.add_phi_input(total, identity);

        let open_loop = builder.begin_loop();
        builder.add_phi(remaining_lanes);
        builder.add_phi(total);
        let (lane, later_lanes) = (builder.new_sgpr(), builder.new_mask_register());
        builder.emit(masks.find_first_lane, &[lane.into()], &[remaining_lanes.into()]);
        let lane_value = read_lane(builder, value, Part::of(lane));
        let new_total = combine(builder, Part::of(total), lane_value);
        let total_input = builder.legalise_phi_input(total, &[new_total]);
        builder.push(Inst::new(masks.clear_lane, &[later_lanes.into()], &[lane.into()]).with_tied_use(remaining_lanes));
        builder.add_phi_input(remaining_lanes, later_lanes.into());
        builder.add_phi_input(total, total_input);
        // The mask has only active lanes, so it can be compared with zero as a uniform one is.
        builder.set_scc_from_mask(Part::Mask { unit: later_lanes.first, uniform: true });
        builder.end_loop(Opcode::SCbranchScc1, open_loop);
        new_total
    }
}
