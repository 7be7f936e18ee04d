//! `amdgpu-fold-target`: answers the questions that depend only on the size of a wave, or on a kernel's denormal mode,
//! early enough for loops and branches to fold.

use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{Attachments, Builder, CastOp, Instruction, MetadataData, Op, Symbol, Type};

use crate::analysis::is_denormal;
use crate::context::FunctionContext;
use crate::rewrite::Outcome;
use crate::{DenormalMode, Target};

pub(super) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> bool {
    let module = ctx.module;
    let wave_size = target.is_named.then_some(target.wave_size);
    // A callable function runs in whatever mode its kernel has set.
    let is_mode_fixed = module[ctx.function].is_kernel() && !ctx.has_attribute("strictfp");
    let mode = if is_mode_fixed { DenormalMode::of_f32(module, ctx.function) } else { DenormalMode::Other };
    let fold = |builder: &mut Builder<'_>, call: &Instruction| match (call.intrinsic()?, &call.operands[..]) {
        (AmdgcnWavefrontsize, []) => Some(builder.i32(wave_size?)),
        (AmdgcnMbcntHi, &[_, count]) if wave_size == Some(32) => Some(count),
        (AmdgcnMbcntLo, &[mask, count])
            if wave_size == Some(32)
                && module.is_zero(count)
                && module.without_attachment(call.metadata, Symbol::DBG) == Attachments::NONE =>
        {
            let bound = |number| module.metadata(MetadataData::Constant(module.int(Type::I32, number)));
            let range =
                module.metadata(MetadataData::Tuple { distinct: false, operands: [bound(0), bound(32)].into() });
            let lane = builder.append(call.op, Type::I32, &[mask, count]);
            builder.body[lane].metadata = module.attachment_list(&[(Symbol::RANGE, range)]);
            Some(lane.into())
        }
        (AmdgcnBallot, &[condition]) if wave_size == Some(32) && call.ty == Type::I64 => {
            let mask = builder.intrinsic(AmdgcnBallot, Type::I32, &[condition]);
            Some(builder.cast(CastOp::ZExt, mask, Type::I64))
        }
        // The device libraries find out the mode by canonicalising a denormal.
        (Canonicalize, &[operand]) if call.ty == Type::FLOAT => {
            let value = module.float_value(operand).filter(|&value| is_denormal(Type::FLOAT, value))?;
            match mode {
                DenormalMode::Preserve => Some(operand),
                DenormalMode::Flush => Some(builder.float(Type::FLOAT, 0f64.copysign(value))),
                DenormalMode::Other => None,
            }
        }
        _ => None,
    };
    let mut is_changed = false;
    ctx.edit(
        |call| {
            matches!(
                call.op,
                Op::Intrinsic(AmdgcnWavefrontsize | AmdgcnMbcntLo | AmdgcnMbcntHi | AmdgcnBallot | Canonicalize, _)
            )
        },
        |builder, inst| {
            let call = builder.body[inst].clone();
            let value = fold(builder, &call);
            is_changed |= value.is_some();
            value.map_or(Outcome::Keep, Outcome::Replace)
        },
    );
    is_changed
}
