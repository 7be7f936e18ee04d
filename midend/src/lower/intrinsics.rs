//! Rewrites the intrinsics that are other spellings of ordinary operations: constrained floating point, the atomics
//! that `atomicrmw` has replaced, and a few that stand for a constant or a short formula.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, AtomicOrdering, BinaryOp, Body, Builder, CallSite, CastOp, ConstantKind, Declarations,
    FloatPredicate, Instruction, Metadata, Op, RmwOp, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::lds::{Item, LdsLayout};
use crate::context::FunctionContext;
use crate::expand::{IGNORE_DENORMAL_MODE, NO_FINE_GRAINED_MEMORY};
use crate::rewrite::{Outcome, rewrite};

const FORMER_ATOMICS: [(&str, RmwOp); 12] = [
    ("atomic.inc", RmwOp::UIncWrap),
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
            || unknown_name(module, instruction).is_some()
    };
    rewrite(module, ctx.body, wanted, |builder, inst| {
        let instruction = builder.body[inst].clone();
        let (name, arguments) = (unknown_name(module, &instruction).unwrap_or_default(), instruction.arguments(module));
        let value = match instruction.intrinsic() {
            Some(Intrinsic::AmdgcnGroupstaticsize) => {
                lds.address(module, builder, function, Item::End).or(Some(builder.i32(0)))
            }
            Some(_) => Some(clamped_reciprocal_root(builder, arguments[0])),
            None if let Some(rest) = name.strip_prefix("llvm.experimental.constrained.") => {
                constrained(builder, rest, &instruction)?
            }
            None => name.strip_prefix("llvm.amdgcn.").and_then(|rest| former_atomic(builder, rest, &instruction)),
        };
        Ok(value.map_or(Outcome::Keep, Outcome::Replace))
    })
}

fn unknown_name<'a>(module: &'a Declarations, call: &Instruction) -> Option<&'a str> {
    let callee = module.as_global(call.callee()?)?;
    module[callee].as_function()?.intrinsic.map(|_| module.name(callee))
}

fn clamped_reciprocal_root(builder: &mut Builder<'_>, value: Value) -> Value {
    let greatest = match builder.type_of(value) {
        Type::HALF => 65504.0,
        Type::FLOAT => f32::MAX.into(),
        _ => f64::MAX,
    };
    let root = builder.apply(Intrinsic::AmdgcnRsq, &[value]);
    let below = builder.apply(Intrinsic::Minnum, &[root, builder.float_like(value, greatest)]);
    builder.apply(Intrinsic::Maxnum, &[below, builder.float_like(value, -greatest)])
}

/// The hardware raises no exceptions and rounds as its mode says, so the plain operation is exact.
/// Nothing has checked an unknown intrinsic's types, so what does not fit is left to be refused.
fn constrained(builder: &mut Builder<'_>, name: &str, call: &Instruction) -> Result<Option<Value>> {
    let context = builder.context;
    let text = |&argument: &Value| match context.constant_kind(argument) {
        Some(&ConstantKind::Metadata(node)) => context.metadata_string(node),
        _ => None,
    };
    let arguments = call.arguments(context);
    let (operands, notes) =
        arguments.split_at(arguments.iter().take_while(|argument| text(argument).is_none()).count());
    let is_directed = |note: &&str| note.starts_with("round.") && !matches!(*note, "round.tonearest" | "round.dynamic");
    if let Some(mode) = notes.iter().filter_map(text).find(is_directed) {
        return Err(Diagnostic::unsupported(builder.position, format!("the rounding mode \"{mode}\"")));
    }
    let types: Vec<Type> = operands.iter().map(|&operand| builder.type_of(operand)).collect();
    let is_float = |ty| context.float_kind(context.scalar_type(ty)).is_some();
    let is_integer = |ty| context.int_bits(context.scalar_type(ty)).is_some();
    let Some(&first) = types.first().filter(|&&first| context.vector_length(first) == context.vector_length(call.ty))
    else {
        return Ok(None);
    };
    let (word, is_uniform) =
        (name.split('.').next().unwrap_or(name), is_float(first) && types.iter().all(|&ty| ty == first));
    let widens = context.bit_size(call.ty).cmp(&context.bit_size(first));
    let op = if let Some(op) = BinaryOp::from_keyword(word) {
        (op.is_float() && is_uniform && types.len() == 2 && call.ty == first).then_some(Op::Binary(op))
    } else if let Some(op) = CastOp::from_keyword(word) {
        let fits = match op {
            CastOp::FpExt => is_float(first) && is_float(call.ty) && widens.is_gt(),
            CastOp::FpTrunc => is_float(first) && is_float(call.ty) && widens.is_lt(),
            CastOp::FpToSi | CastOp::FpToUi => is_float(first) && is_integer(call.ty),
            CastOp::SiToFp | CastOp::UiToFp => is_integer(first) && is_float(call.ty),
            _ => false,
        };
        (fits && types.len() == 1).then_some(Op::Cast(op))
    } else if matches!(word, "fcmp" | "fcmps") {
        let fits = is_uniform && types.len() == 2 && context.scalar_type(call.ty) == Type::I1;
        notes.first().and_then(text).and_then(FloatPredicate::from_keyword).filter(|_| fits).map(Op::FCmp)
    } else {
        use Intrinsic::*;
        let plain = Intrinsic::from_name(&format!("llvm.{word}")).filter(|_| call.ty == first && is_float(first));
        let fits = |intrinsic: &Intrinsic| match intrinsic {
            Ldexp => {
                matches!(types[..], [_, power] if is_integer(power) && context.vector_length(power) == context.vector_length(first))
            }
            Fma | Fmuladd => is_uniform && types.len() == 3,
            Minnum | Maxnum | Minimum | Maximum | Pow => is_uniform && types.len() == 2,
            Sqrt | Floor | Ceil | Trunc | Rint | Nearbyint | Round | Roundeven | Exp | Exp2 | Log | Log2 | Log10
            | Sin | Cos => types.len() == 1,
            _ => false,
        };
        plain.filter(fits).map(|intrinsic| Op::Intrinsic(intrinsic, CallSite::PLAIN))
    };
    Ok(op.map(|op| builder.emit(op, call.ty, operands)))
}

/// These become the strongest `atomicrmw` that they could have meant, and that is still one instruction.
fn former_atomic(builder: &mut Builder<'_>, name: &str, call: &Instruction) -> Option<Value> {
    let context = builder.context;
    let is_named = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let &(_, op) = FORMER_ATOMICS.iter().find(|row| is_named(row.0))?;
    let &[pointer, value, ref rest @ ..] = call.arguments(context) else { return None };
    // Pairs of bfloat were passed as integers.
    let ty = match context.vector_length(call.ty) {
        Some(length) if context.scalar_type(call.ty) == Type::I16 => context.vector_type(Type::BFLOAT, length),
        _ => call.ty,
    };
    let suits = if op.is_float() {
        context.float_kind(context.scalar_type(ty)).is_some()
    } else {
        matches!(ty, Type::I32 | Type::I64)
    };
    if !suits || builder.type_of(value) != call.ty || context.address_space(builder.type_of(pointer)).is_none() {
        return None;
    }
    let access = Access {
        align: Align::of(context.store_size(ty)),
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
