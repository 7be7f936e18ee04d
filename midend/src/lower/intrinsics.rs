//! `lower-intrinsics`: rewrites the intrinsics that are only other spellings of ordinary operations. These are the
//! legacy atomics that `atomicrmw` has replaced, and a few that stand for a constant or a short formula.

use std::borrow::Cow;

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, AtomicOrdering, Body, Builder, Declarations, Instruction, Metadata, Op, RmwOp, Type, Value,
};

use super::lds::{LdsLayout, LdsSymbol};
use crate::context::FunctionContext;
use crate::expand::{IGNORE_DENORMAL_MODE, NO_FINE_GRAINED_MEMORY};
use crate::rewrite::{Outcome, rewrite};

/// The name of each legacy atomic after `llvm.amdgcn.`, and its operation.
const LEGACY_ATOMICS: [(&str, RmwOp); 13] = [
    ("atomic.inc", RmwOp::UIncWrap),
    ("atomic.cond.sub.u32", RmwOp::USubCond),
    ("atomic.dec", RmwOp::UDecWrap),
    ("ds.fadd", RmwOp::FAdd),
    ("ds.fmin", RmwOp::FMin),
    ("ds.fmax", RmwOp::FMax),
    ("global.atomic.fadd", RmwOp::FAdd),
    ("global.atomic.fmin", RmwOp::FMin),
    ("global.atomic.fmax", RmwOp::FMax),
    ("global.atomic.csub", RmwOp::USubSat),
    ("flat.atomic.fadd", RmwOp::FAdd),
    ("flat.atomic.fmin", RmwOp::FMin),
    ("flat.atomic.fmax", RmwOp::FMax),
];

pub(crate) fn run(ctx: &mut FunctionContext<'_>, lds: &LdsLayout) -> Result<()> {
    let FunctionContext { module, function, .. } = *ctx;
    let wanted = |_: &Body, instruction: &Instruction| {
        matches!(instruction.intrinsic(), Some(Intrinsic::AmdgcnGroupstaticsize | Intrinsic::AmdgcnRsqClamp))
            || possible_atomic_name(module, instruction).is_some()
    };
    rewrite(module, ctx.body, wanted, |builder, inst| {
        let instruction = builder.body[inst].clone();
        let name = possible_atomic_name(module, &instruction).unwrap_or_default();
        let arguments = instruction.arguments(module);
        let value = match instruction.intrinsic() {
            Some(Intrinsic::AmdgcnGroupstaticsize) => {
                lds.address(module, builder, function, LdsSymbol::End).or(Some(builder.i32(0)))
            }
            Some(Intrinsic::AmdgcnRsqClamp) => Some(lower_rsq_clamp(builder, arguments[0])),
            _ => name.strip_prefix("llvm.amdgcn.").and_then(|rest| lower_legacy_atomic(builder, rest, &instruction)),
        };
        Ok(value.map_or(Outcome::Keep, Outcome::Replace))
    })
}

/// The callee's name, if it may be a legacy atomic. Most of those are not in the intrinsic table.
fn possible_atomic_name<'a>(module: &'a Declarations, call: &Instruction) -> Option<Cow<'a, str>> {
    use Intrinsic::*;
    if let Some(
        atomic @ (AmdgcnGlobalAtomicFminNum
        | AmdgcnGlobalAtomicFmaxNum
        | AmdgcnFlatAtomicFminNum
        | AmdgcnFlatAtomicFmaxNum),
    ) = call.intrinsic()
    {
        return Some(atomic.base_name().into());
    }
    let callee = module.as_global(call.callee()?)?;
    module[callee].as_function()?.intrinsic.map(|_| module.name(callee).into())
}

/// Expands `rsq.clamp`: the reciprocal square root, clamped to the finite values of its type.
fn lower_rsq_clamp(builder: &mut Builder<'_>, value: Value) -> Value {
    const HALF_MAX: f64 = 65504.0;
    let greatest = match builder.type_of(value) {
        Type::HALF => HALF_MAX,
        Type::FLOAT => f32::MAX.into(),
        _ => f64::MAX,
    };
    let root = builder.apply(Intrinsic::AmdgcnRsq, &[value]);
    let below = builder.apply(Intrinsic::Minnum, &[root, builder.float_like(value, greatest)]);
    builder.apply(Intrinsic::Maxnum, &[below, builder.float_like(value, -greatest)])
}

/// Replaces a legacy atomic by the strongest `atomicrmw` that it could have meant and that is still one instruction.
fn lower_legacy_atomic(builder: &mut Builder<'_>, name: &str, call: &Instruction) -> Option<Value> {
    let context = builder.context;
    let is_named = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let &(_, op) = LEGACY_ATOMICS.iter().find(|(stem, _)| is_named(stem))?;
    let &[pointer, value, ref rest @ ..] = call.arguments(context) else { return None };
    // Pairs of bfloat were passed as integers.
    let ty = match context.vector_length(call.ty) {
        Some(length) if context.scalar_type(call.ty) == Type::I16 => context.vector_type(Type::BFLOAT, length),
        _ => call.ty,
    };
    let is_valid_type = if op.is_float() {
        context.float_kind(context.scalar_type(ty)).is_some()
    } else {
        matches!(ty, Type::I32 | Type::I64)
    };
    if !is_valid_type || builder.type_of(value) != call.ty || context.address_space(builder.type_of(pointer)).is_none()
    {
        return None;
    }
    let access = Access {
        align: Align::of(context.store_size(ty)),
        // The further arguments, if there are any, are the ordering, the scope and the volatile flag.
        volatile: rest.get(2).is_some_and(|&volatile| volatile != Value::FALSE),
        ordering: Some(AtomicOrdering::SeqCst),
        scope: context.symbol("agent"),
    };
    let value = builder.bitcast(value, ty);
    let old = builder.append(Op::AtomicRmw(op, access), ty, &[pointer, value]);
    let promises =
        [NO_FINE_GRAINED_MEMORY, IGNORE_DENORMAL_MODE].map(|kind| (context.symbol(kind), Metadata::EMPTY_TUPLE));
    builder.body[old].metadata = context.attachment_list(&promises);
    Some(builder.bitcast(old.into(), call.ty))
}
