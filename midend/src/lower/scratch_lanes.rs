//! Lowers the accesses of scratch on a target where every lane's scratch has flat addresses of its own, through which
//! other lanes can reach it.
//!
//! After `add_lane_numbers`, a cast from the private to the flat address space gives the address in lane zero, which is uniform if
//! its source is. The sum with the lane's part is ordinary divergent arithmetic.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, Body, CastOp, Instruction, IntPredicate, Op, Type, address_space};

use crate::context::FunctionContext;
use crate::rewrite::{Outcome, rewrite};

/// The bit of a flat address from which on the lane's number stands.
const LANE_SHIFT: u64 = 52;

/// Makes each atomic access of scratch a flat one, since only those are atomic.
pub(crate) fn flatten_atomics(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let module = ctx.module;
    let wanted = |body: &Body, instruction: &Instruction| {
        instruction.memory_access().is_some_and(|(pointer, access)| {
            access.ordering.is_some()
                && module.address_space(body.value_type(module, pointer)) == Some(address_space::PRIVATE)
        })
    };
    rewrite(module, ctx.body, wanted, |builder, inst| {
        let position = usize::from(matches!(builder.body[inst].op, Op::Store(_)));
        let flat = builder.cast(CastOp::AddrSpaceCast, builder.body[inst].operands[position], Type::FLAT_POINTER);
        builder.body[inst].operands[position] = flat;
        Ok(Outcome::Keep)
    })
}

pub(crate) fn add_lane_numbers(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let module = ctx.module;
    let space_of = |ty: Type| module.address_space(module.scalar_type(ty));
    let wanted = |body: &Body, cast: &Instruction| {
        cast.op == Op::Cast(CastOp::AddrSpaceCast)
            && space_of(cast.ty) == Some(address_space::FLAT)
            && space_of(body.value_type(module, cast.operands[0])) == Some(address_space::PRIVATE)
    };
    rewrite(module, ctx.body, wanted, |builder, inst| {
        let (source, ty) = (builder.body[inst].operands[0], builder.body[inst].ty);
        let lane = builder.apply(Intrinsic::AmdgcnMbcntLo, &[builder.i32(u32::MAX), builder.i32(0)]);
        let lane = builder.cast(CastOp::ZExt, lane, Type::I64);
        let offset = builder.binary(BinaryOp::Shl, lane, builder.int(Type::I64, LANE_SHIFT));
        let in_lane_zero = builder.cast(CastOp::AddrSpaceCast, source, ty);
        let in_own_lane = builder.offset_pointer(in_lane_zero, offset);
        if builder.body.definition(source).is_some_and(|object| matches!(object.op, Op::Alloca(..))) {
            return Ok(Outcome::Replace(in_own_lane));
        }
        let is_null = builder.icmp(IntPredicate::Eq, in_lane_zero, module.zero(ty).into());
        Ok(Outcome::Replace(builder.select(is_null, in_lane_zero, in_own_lane)))
    })
}
