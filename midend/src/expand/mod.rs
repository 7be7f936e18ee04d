//! `expand-operations`: expands the operations that the machine lacks into those that it has, one vector element at a
//! time.
//!
//! An expansion may add loops and branches. It may use integers of any width, since type legalisation comes afterwards.

mod atomics;
mod bits;
mod calls;
mod constrained;
mod convert;
mod divide;
mod elementary;
mod float;
mod float_divide;
mod integer;
mod memory;
mod missing_instructions;
mod soft_float;
mod variants;
mod vector;
pub(crate) mod wave_atomics;
mod wave_reduce;

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use wavesmith_frontend::intrinsic::{Intrinsic, Properties};
use wavesmith_frontend::ir::{
    BinaryOp, Block, Body, Builder, CallSite, CastOp, Context, Declarations, Flags, GlobalId, Inst, Instruction, Op,
    Signedness, Symbol, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Result, type_name};

pub(crate) use atomics::{IGNORE_DENORMAL_MODE, NO_FINE_GRAINED_MEMORY};

use crate::analysis::{InstSet, KnownBitsAnalysis};
use crate::context::FunctionContext;
use crate::rewrite::{Outcome, rewrite};
use crate::{DenormalMode, Target};
use divide::WideDivisions;
use soft_float::Rounding;

pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<()> {
    let FunctionContext { module, function, .. } = *ctx;
    crate::legalize::refuse_unsupported_types(module, function, ctx.body)?;
    let wanted = |body: &Body, instruction: &Instruction| {
        needs_expansion(module, target, body, instruction)
            || atomics::is_wanted(instruction)
            || calls::is_wanted(module, instruction)
            || instruction.op == Op::ExtractValue
    };
    expand_each(ctx, target, wanted, |expander, inst| expander.instruction(inst))?;
    if missing_instructions::applies_to(target) {
        // This is a second sweep, because the first may itself emit instructions that the target lacks.
        let wanted =
            |body: &Body, instruction: &Instruction| missing_instructions::lacks(module, target, body, instruction);
        expand_each(ctx, target, wanted, |expander, inst| expander.substitute(inst))?;
    }
    Ok(())
}

/// Calls `expand` on each instruction that `wanted` picks.
fn expand_each(
    ctx: &mut FunctionContext<'_>,
    target: &Target,
    wanted: impl FnMut(&Body, &Instruction) -> bool,
    expand: impl Fn(&mut Expander<'_, '_>, Inst) -> Result<Outcome>,
) -> Result<()> {
    let FunctionContext { module, function, .. } = *ctx;
    let mut denormals = None;
    let is_strict = ctx.has_attribute("strictfp");
    let may_change_rounding = is_strict && constrained::may_change_rounding(ctx.body);
    let mut used_results = None;
    let mut wide_divisions = WideDivisions::of(ctx);
    rewrite(module, ctx.body, wanted, |builder, inst| {
        let denormals = *denormals.get_or_insert_with(|| DenormalMode::of_f32(module, function));
        let flags = builder.body[inst].flags;
        let original_block = builder.body[inst].parent;
        let (used_results, wide_divisions) = (&mut used_results, &mut wide_divisions);
        expand(
            &mut Expander {
                builder,
                module,
                target,
                function,
                denormals,
                is_strict,
                may_change_rounding,
                flags,
                allowed_ulps: 0.0,
                original_block,
                used_results,
                wide_divisions,
            },
            inst,
        )
    })
}

/// Whether an instruction computes with floats of more than 64 bits, and does not just move them.
#[inline]
fn computes_on_long_floats(context: &Context, body: &Body, instruction: &Instruction) -> bool {
    let is_long =
        |ty: Type| !ty.is_common() && context.float_kind(context.scalar_type(ty)).is_some_and(|kind| kind.bits() > 64);
    match instruction.op {
        Op::Cast(CastOp::Bitcast) => false,
        Op::Binary(_) | Op::FNeg => is_long(instruction.ty),
        Op::Intrinsic(intrinsic, _) if !intrinsic.has(Properties::ELEMENTWISE) => false,
        Op::Cast(_) | Op::FCmp(_) | Op::Intrinsic(..) => {
            is_long(instruction.ty) || is_long(body.value_type(context, instruction.operands[0]))
        }
        _ => false,
    }
}

/// Whether an instruction is a pure computation that the machine lacks, or has only in an inexact form.
#[inline]
fn needs_expansion(context: &Context, target: &Target, body: &Body, instruction: &Instruction) -> bool {
    use BinaryOp::*;
    let result = || context.scalar_type(instruction.ty);
    let source = || context.scalar_type(body.value_type(context, instruction.operands[0]));
    match instruction.op {
        _ if computes_on_long_floats(context, body, instruction) => true,
        Op::Binary(UDiv | SDiv | URem | SRem | FDiv | FRem) => true,
        Op::Binary(FAdd | FSub | FMul) | Op::FNeg => result() == Type::BFLOAT,
        Op::FCmp(_) => source() == Type::BFLOAT,
        Op::Cast(op) => convert::needs_expansion(context, target, op, source(), result()),
        Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::ELEMENTWISE) => {
            use Intrinsic::*;
            match intrinsic {
                Smin | Smax | Umin | Umax => !context.scalar_type(instruction.ty).is_common() || result() == Type::I1,
                SaddSat | SsubSat | UaddSat | UsubSat => {
                    !target.saturation || !matches!(result(), Type::I16 | Type::I32)
                }
                Fshl | Fshr => result() != Type::I32,
                Ctlz | Cttz | Ctpop | Bswap | Bitreverse => !matches!(result(), Type::I32 | Type::I64),
                Ldexp if context.scalar_type(body.value_type(context, instruction.operands[1])) != Type::I32 => true,
                Fabs | Copysign | Fma | Fmuladd | Minnum | Maxnum | Canonicalize | Floor | Ceil | Trunc | Rint
                | Nearbyint | Roundeven | Ldexp | IsFpclass => source() == Type::BFLOAT,
                _ => true,
            }
        }
        _ => false,
    }
}

/// Expands one instruction. It dereferences to the builder, which inserts before that instruction.
struct Expander<'a, 'b> {
    builder: &'a mut Builder<'b>,
    module: &'a Declarations,
    target: &'a Target,
    function: GlobalId,
    /// The function's denormal mode for `float`.
    denormals: DenormalMode,
    /// Whether the function is `strictfp`, and so may run in any rounding mode.
    is_strict: bool,
    /// Whether that mode may change while it runs.
    may_change_rounding: bool,
    /// The flags of the instruction being expanded.
    flags: Flags,
    /// The error that the instruction's `!fpmath` allows, or 0 if the result must be correctly rounded.
    allowed_ulps: f64,
    /// The instructions whose results are used. The set is computed when it is first needed.
    used_results: &'a mut Option<InstSet>,
    /// The block that the instruction was in before any expansion split it.
    original_block: Block,
    wide_divisions: &'a mut WideDivisions,
}

impl<'b> Deref for Expander<'_, 'b> {
    type Target = Builder<'b>;

    fn deref(&self) -> &Builder<'b> {
        self.builder
    }
}

impl DerefMut for Expander<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.builder
    }
}

impl Expander<'_, '_> {
    fn instruction(&mut self, inst: Inst) -> Result<Outcome> {
        let module = self.module;
        if self.body[inst].op == Op::ExtractValue {
            return Ok(self.inserted_member(inst).map_or(Outcome::Keep, Outcome::Replace));
        }
        let instruction = self.body[inst].clone();
        let accuracy = module
            .attachment(instruction.metadata, Symbol::FPMATH)
            .and_then(|node| module.metadata_operands(node).first());
        self.allowed_ulps =
            accuracy.and_then(|&node| module.float_value(module.metadata_constant(node)?.into())).unwrap_or(0.0);
        let is_long = computes_on_long_floats(module, self.body, &instruction);
        if !is_long && let Some(quotient) = self.approximate_vector_quotient(&instruction)? {
            Ok(Outcome::Replace(quotient))
        } else if needs_expansion(module, self.target, self.body, &instruction) {
            let operands =
                if instruction.intrinsic().is_some() { instruction.arguments(module) } else { &instruction.operands };
            self.elementwise(instruction.op, instruction.ty, operands).map(Outcome::Replace)
        } else if atomics::is_wanted(&instruction) {
            self.atomic(inst, &instruction)
        } else {
            self.call(inst, &instruction)
        }
    }

    /// The value that an `extractvalue` takes from a pair that has just been put together, as the expansion of a
    /// `with.overflow` intrinsic does. Selection can then match the arithmetic.
    fn inserted_member(&self, extract: Inst) -> Option<Value> {
        let (mut pair, indices) = (self.body[extract].operands[0], &self.body[extract].operands[1..]);
        for _ in 0..2 {
            let insert = self.body.definition(pair).filter(|insert| insert.op == Op::InsertValue)?;
            if insert.operands[2..] == *indices {
                return Some(insert.operands[1]);
            } else if self.module.int_value(insert.operands[2]) == self.module.int_value(indices[0]) {
                return None;
            }
            pair = insert.operands[0];
        }
        None
    }

    /// Emits a computation on scalars or vectors, one element at a time, expanded if it must be.
    fn elementwise(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Value> {
        self.each_element(ty, operands, |this, ty, operands| this.scalar(op, ty, operands))
    }

    /// Calls `scalar` on each element of the operands, and assembles the results into `ty`, which may be a struct of
    /// vectors.
    fn each_element(
        &mut self,
        ty: Type,
        operands: &[Value],
        scalar: impl Fn(&mut Self, Type, &[Value]) -> Result<Value>,
    ) -> Result<Value> {
        let context = self.module;
        let Some(length) = context.vector_length(self.type_of(operands[0])) else {
            return scalar(self, ty, operands);
        };
        let fields = context.fields(ty);
        let scalar_fields: Vec<_> = fields.iter().map(|&field| context.scalar_type(field)).collect();
        let scalar_type = if fields.is_empty() { context.scalar_type(ty) } else { context.struct_type(&scalar_fields) };
        let mut lanes = Vec::new();
        for lane in 0..length {
            let pick = |&operand: &Value| {
                if context.vector_length(self.type_of(operand)).is_some() {
                    self.extract(operand, lane)
                } else {
                    operand
                }
            };
            let operands: SmallVec<[Value; 4]> = operands.iter().map(pick).collect();
            lanes.push(scalar(self, scalar_type, &operands)?);
        }
        if !fields.is_empty() {
            let gather = |(index, &field): (u32, &Type)| {
                let members: Vec<_> = lanes.iter().map(|&lane| self.extract(lane, index)).collect();
                self.assemble(field, &members)
            };
            lanes = (0..).zip(fields).map(gather).collect();
        }
        Ok(self.assemble(ty, &lanes))
    }

    /// Emits a computation on scalars, expanded if it must be.
    fn scalar(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Value> {
        let instruction = Instruction::new(op, ty, operands);
        if !needs_expansion(self.module, self.target, self.body, &instruction) {
            let flags = self.flags.intersection(Flags::FAST);
            let takes_flags = self.module.float_kind(ty).is_some() && !matches!(op, Op::Cast(_));
            return Ok(self.emit_with_flags(op, if takes_flags { flags } else { Flags::NONE }, ty, operands));
        }
        let source = self.type_of(operands[0]);
        match (op, operands) {
            _ if computes_on_long_floats(self.module, self.body, &instruction) => {
                self.soft_float(op, ty, operands, Rounding::NEAREST).ok_or_else(|| {
                    let name = instruction.intrinsic().map_or(op.keyword().into(), Intrinsic::base_name);
                    let long = if source.is_common() { ty } else { source };
                    Diagnostic::unsupported(self.position, format!("'{name}' on '{}'", type_name(self.module, long)))
                })
            }
            (Op::Cast(op), &[value]) => Ok(self.convert(op, value, ty)),
            _ if source == Type::BFLOAT => self.bfloat(op, ty, operands),
            (Op::Binary(BinaryOp::FDiv), &[left, right]) => Ok(self.float_divide(left, right)),
            (Op::Binary(BinaryOp::FRem), &[left, right]) => Ok(self.float_remainder(left, right)),
            (Op::Binary(op), &[left, right]) => Ok(self.divide(op, left, right)),
            (Op::Intrinsic(intrinsic, _), _) if self.module.float_kind(source).is_some() => {
                self.float_intrinsic(intrinsic, ty, operands)
            }
            (Op::Intrinsic(intrinsic, _), _) => self.integer_intrinsic(intrinsic, ty, operands),
            _ => unreachable!("every compound operation has an expansion"),
        }
    }

    fn scalar_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Result<Value> {
        self.scalar(Op::Intrinsic(intrinsic, CallSite::PLAIN), ty, operands)
    }

    fn unsupported<T>(&self, intrinsic: Intrinsic, ty: Type) -> Result<T> {
        let what = format!("'{}' on '{}'", intrinsic.base_name(), type_name(self.module, ty));
        Err(Diagnostic::unsupported(self.position, what))
    }

    fn bit_width(&self, value: Value) -> u32 {
        self.module.bit_size(self.type_of(value)) as u32
    }

    fn known_bits(&self) -> KnownBitsAnalysis<'_> {
        KnownBitsAnalysis { module: self.module, function: self.function, body: self.body }
    }

    /// Zero-extends an integer to `ty`, or truncates it if `ty` is narrower.
    fn zext(&mut self, value: Value, ty: Type) -> Value {
        self.resize(value, ty, Signedness::Unsigned)
    }

    /// The two halves of an `i64`, the low one first.
    fn split_i64(&mut self, value: Value) -> [Value; 2] {
        if let Some(bits) = self.module.int_value(value) {
            return [self.i32(bits as u32), self.i32((bits >> 32) as u32)];
        }
        let high = self.lshr_imm(value, 32);
        [value, high].map(|half| self.cast(CastOp::Trunc, half, Type::I32))
    }

    fn join_i64(&mut self, halves: [Value; 2]) -> Value {
        let ty = self.module.vector_type(Type::I32, 2);
        let pair = self.assemble(ty, &halves);
        self.bitcast(pair, Type::I64)
    }

    /// Emits a loop that runs at least once, and returns its last state. `step` emits the body, and returns the next
    /// state and the condition for another iteration.
    fn emit_loop<const N: usize>(
        &mut self,
        initial: [Value; N],
        step: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let before = self.block;
        let header = self.body.add_block("repeat");
        self.br(header);
        self.block = header;
        let phis = initial.map(|value| self.builder.phi(self.builder.type_of(value), &[(before, value)]));
        let (next, continues) = step(self, phis.map(Value::from));
        let latch = self.block;
        let after = self.body.add_block("repeat.end");
        for (phi, value) in phis.into_iter().zip(next) {
            self.body[phi].add_incoming(latch, value);
        }
        self.cond_br(continues, header, after);
        self.block = after;
        next
    }

    /// Emits `then` under `condition`. The results are those of `then` where the condition holds, and `otherwise`
    /// elsewhere.
    fn emit_if<const N: usize>(
        &mut self,
        condition: Value,
        otherwise: [Value; N],
        then: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        match condition {
            Value::TRUE => return then(self),
            _ if condition == Value::FALSE || self.module.is_undefined(condition) => return otherwise,
            _ => {}
        }
        let before = self.block;
        let first = self.body.add_block("when");
        self.block = first;
        let results = then(self);
        let last = self.block;
        let after = self.body.add_block("when.end");
        self.br(after);
        self.block = before;
        self.cond_br(condition, first, after);
        self.block = after;
        std::array::from_fn(|index| {
            let ty = self.type_of(results[index]);
            self.phi(ty, &[(before, otherwise[index]), (last, results[index])]).into()
        })
    }
}
