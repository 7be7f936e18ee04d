//! Keeps a small private array with variable indices in a vector, where that is cheaper than scratch memory.
//!
//! Each access becomes a load or store of the whole vector, with a chain of `select`s for the index. SROA then promotes
//! the vector to a value.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Access, Builder, CastOp, Context, Inst, IntPredicate, Op, Signedness, Type, Value};

use super::alloca_uses::{
    Alloca, AllocaPointer, AllocaUses, Use, UseKind, expand_block_accesses, is_splittable, reinterpret,
};
use super::sroa;
use crate::analysis::{GepOffset, Uniformity};
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

/// The longest array that is promoted.
const MAX_ELEMENTS: u64 = 32;
/// From this length on, an access keeps its index. Selection then uses an indexed move if the index is uniform, and
/// else tests a load's index bit by bit, which is cheaper than comparing it with each position.
const LONG_ARRAY: u64 = 12;
/// Selection indexes no larger array in its registers.
const WIDEST_INDEXED_BYTES: u64 = 128;
/// The registers that all of a function's arrays may take.
const MAX_DWORDS: u64 = 64;
/// The cost of an access to one or two dwords of scratch, given its latency, in arithmetic instructions.
const SCRATCH_COST: u64 = 16;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let context = ctx.module;
    // The emulator sees an overrun, or an element that was never written, only in memory.
    if context.for_checks {
        return false;
    }
    let mut analysis = AllocaUses::new(context, ctx.body);
    let mut vector_of: SecondaryMap<Inst, Option<Type>> = SecondaryMap::new();
    let mut dwords = 0;
    let (function, body, analyses) = (ctx.function, &*ctx.body, &mut ctx.analyses);
    let mut uniformity = None;
    let mut has_uniform_address = |access: Inst| {
        let uniformity = uniformity
            .get_or_insert_with(|| analyses.loops(body).map(|nest| Uniformity::new(context, function, body, &nest)));
        let pointer = body[access].memory_access().map(|(pointer, _)| pointer);
        uniformity.as_ref().zip(pointer).is_some_and(|(uniformity, pointer)| uniformity.is_uniform(pointer))
    };
    for array in &analysis.allocas {
        if let Some(vector) = choose_vector(context, array, &mut has_uniform_address)
            .filter(|_| dwords + array.size.div_ceil(4) <= MAX_DWORDS)
        {
            dwords += array.size.div_ceil(4);
            vector_of[array.alloca] = Some(vector);
        }
    }
    if dwords == 0 {
        return false;
    }
    let as_array = |vector| context.array_type(context.scalar_type(vector), context.member_count(vector));
    if expand_block_accesses(
        ctx,
        analysis.allocas.iter().filter_map(|array| Some((array, as_array(vector_of[array.alloca]?)))),
    ) {
        analysis = AllocaUses::new(context, ctx.body);
        for array in &analysis.allocas {
            vector_of[array.alloca] = vector_of[array.alloca]
                .filter(|&vector| accesses_whole_elements(context, array, context.scalar_type(vector)));
        }
    }
    let vector_behind = |pointer: Value| {
        let target = analysis.pointers[pointer.as_inst()?]?;
        let alloca = analysis.allocas[target.alloca_index].alloca;
        Some((alloca, vector_of[alloca]?, target))
    };
    // The variable part of each pointer, in elements.
    let mut indices: SecondaryMap<Inst, Option<Value>> = SecondaryMap::new();
    ctx.edit(
        |instruction| matches!(instruction.op, Op::GetElementPtr(_) | Op::Cast(_) | Op::Load(_) | Op::Store(_)),
        |builder, inst| {
            let pointer =
                builder.body[inst].memory_access().map_or(builder.body[inst].operands[0], |(pointer, _)| pointer);
            let Some((alloca, vector, target)) = vector_behind(pointer) else { return Outcome::Keep };
            let size = context.store_size(context.scalar_type(vector));
            let mut index = pointer.as_inst().and_then(|pointer| indices[pointer]);
            match builder.body[inst].op {
                Op::GetElementPtr(ty) => {
                    for (steps, stride) in GepOffset::new(context, ty, &builder.body[inst].operands[1..]).terms {
                        let steps = builder.resize(steps, Type::I32, Signedness::Signed);
                        let term = builder.mul_imm(steps, stride / size);
                        index = Some(index.map_or(term, |index| builder.add(index, term)));
                    }
                }
                Op::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast) => {}
                _ => return access_vector(builder, inst, alloca.into(), vector, index, target),
            }
            indices[inst] = index;
            Outcome::Keep
        },
    );
    sroa::promote_variables(ctx);
    true
}

/// The vector type for an `alloca`, if it has a variable index and promoting it is possible and profitable.
fn choose_vector(context: &Context, array: &Alloca, mut has_uniform_address: impl FnMut(Inst) -> bool) -> Option<Type> {
    let typed = || {
        array.uses.iter().filter_map(|usage| if let UseKind::Typed(ty) = usage.kind { Some((usage, ty)) } else { None })
    };
    let indexed = context.scalar_type(typed().find(|(usage, _)| usage.pointer.strides != 0)?.1);
    // An array that is read as several types is taken as dwords.
    let has_one_size =
        typed().all(|(_, ty)| context.store_size(context.scalar_type(ty)) == context.store_size(indexed));
    let element = if !has_one_size && accesses_whole_elements(context, array, Type::I32) { Type::I32 } else { indexed };
    let size = context.store_size(element);
    let count = array.size / size;
    if !accesses_whole_elements(context, array, element)
        || !array.size.is_multiple_of(size)
        || count > MAX_ELEMENTS
        || count == 0
    {
        return None;
    }
    // A variable index costs a comparison for each position that it can reach, and a `select` for each dword there.
    let (mut cost, mut saving) = (0, 0);
    for usage in &array.uses {
        let bytes = match usage.kind {
            UseKind::Typed(ty) => context.store_size(ty),
            UseKind::Block(length) => length,
            _ => 0,
        };
        saving += SCRATCH_COST * bytes.div_ceil(8);
        cost += u64::from(usage.pointer.strides != 0)
            * count.div_ceil(element_step(usage.pointer, size))
            * (1 + bytes.div_ceil(4));
    }
    if cost > saving && count >= LONG_ARRAY && matches!(size, 4 | 8) {
        // An indexed move is cheaper than any access to scratch.
        let is_cheap = |usage: &Use| {
            let is_one_element = matches!(usage.kind, UseKind::Typed(ty) if context.store_size(ty) == size);
            usage.pointer.strides == 0
                || is_one_element && element_step(usage.pointer, size) == 1 && has_uniform_address(usage.inst)
        };
        cost = if array.size <= WIDEST_INDEXED_BYTES && array.uses.iter().all(is_cheap) { 0 } else { cost };
    }
    (cost <= saving).then(|| context.vector_type(element, count as u32))
}

/// Whether every access is of whole elements.
fn accesses_whole_elements(context: &Context, array: &Alloca, element: Type) -> bool {
    let size = context.store_size(element);
    array.are_all_uses_known()
        && array.uses.iter().all(|usage| {
            let is_whole = match usage.kind {
                UseKind::Typed(ty) => is_splittable(context, ty) && context.store_size(ty).is_multiple_of(size),
                UseKind::Block(length) => length.is_multiple_of(size) && usage.kind.can_be_split(),
                UseKind::OutOfBounds => false,
                UseKind::Aggregate | UseKind::Lifetime => true,
            };
            is_whole && (usage.pointer.offset as u64 | usage.pointer.strides).is_multiple_of(size)
        })
}

/// The distance in elements between the positions that a pointer's variable indices can reach.
fn element_step(target: AllocaPointer, size: u64) -> u64 {
    (1u64.unbounded_shl(target.strides.trailing_zeros()) / size).max(1)
}

/// Rewrites a load or store as an access to the whole vector. `index` is the variable part of its position, in
/// elements.
fn access_vector(
    builder: &mut Builder<'_>,
    inst: Inst,
    vector_pointer: Value,
    vector: Type,
    index: Option<Value>,
    target: AllocaPointer,
) -> Outcome {
    let context = builder.context;
    let instruction = &builder.body[inst];
    let stored = matches!(instruction.op, Op::Store(_)).then(|| instruction.operands[0]);
    let ty = stored.map_or(instruction.ty, |value| builder.type_of(value));
    let element = context.scalar_type(vector);
    let size = context.store_size(element);
    let count = (context.store_size(ty) / size) as u32;
    // The access is taken apart in this type, whose members are as large as the elements.
    let pieces = match count {
        _ if context.store_size(context.scalar_type(ty)) == size => ty,
        1 => context.int_type(8 * size as u32),
        _ => context.vector_type(context.int_type(8 * size as u32), count),
    };
    let vector_length = context.vector_length(pieces);
    let stored = stored.map(|value| reinterpret(builder, value, pieces));
    let first = (target.offset / size as i64) as u32;
    let is_long = context.member_count(vector) >= LONG_ARRAY && element_step(target, size) == 1;
    if let Some(index) = index.filter(|_| is_long && count == 1) {
        let whole = builder.load(vector, vector_pointer, Access::default());
        let position = builder.add(index, builder.i32(first));
        if let Some(stored) = stored {
            let new = reinterpret(builder, stored, element);
            let changed = builder.emit(Op::InsertElement, vector, &[whole, new, position]);
            builder.store(changed, vector_pointer, Access::default());
            return Outcome::Remove;
        }
        let loaded = builder.emit(Op::ExtractElement, element, &[whole, position]);
        return Outcome::Replace(reinterpret(builder, loaded, ty));
    }
    // Each element that the access may start at, with the condition under which it does.
    let starts = (0..(context.member_count(vector) as u32 + 1).saturating_sub(count))
        .filter(|start| u64::from(start.wrapping_sub(first)).is_multiple_of(element_step(target, size)));
    let choices: Vec<(u32, Value)> = match index {
        Some(index) => starts
            .map(|start| (start, builder.icmp_imm(IntPredicate::Eq, index, start.wrapping_sub(first).into())))
            .collect(),
        None => starts.filter(|&start| start == first).map(|start| (start, Value::TRUE)).collect(),
    };
    let mut whole = builder.load(vector, vector_pointer, Access::default());
    let mut members = Vec::new();
    for position in 0..count {
        let mut value = match stored {
            Some(stored) => {
                let member = if vector_length.is_some() { builder.extract(stored, position) } else { stored };
                reinterpret(builder, member, element)
            }
            None => builder.poison(element),
        };
        for &(start, condition) in &choices {
            let old = builder.extract(whole, start + position);
            if stored.is_some() {
                let new = builder.select(condition, value, old);
                whole = builder.insert(whole, new, start + position);
            } else {
                value = builder.select(condition, old, value);
            }
        }
        members.push(reinterpret(builder, value, context.scalar_type(pieces)));
    }
    if stored.is_some() {
        builder.store(whole, vector_pointer, Access::default());
        return Outcome::Remove;
    }
    let loaded = if vector_length.is_some() { builder.assemble(pieces, &members) } else { members[0] };
    Outcome::Replace(reinterpret(builder, loaded, ty))
}
