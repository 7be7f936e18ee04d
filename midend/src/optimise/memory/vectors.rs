//! Keeps a small private array with variable indices in a vector, where that is cheaper than scratch memory.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Access, Builder, CastOp, Context, Inst, IntPredicate, Op, Type, Value};

use super::slots::{Place, Slot, Slots, UseKind, expand_blocks, is_plain, reinterpret};
use super::sroa;
use crate::analysis::GepOffset;
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

const MAX_ELEMENTS: u64 = 32;
/// The registers that all of a function's arrays may take.
const MAX_DWORDS: u64 = 64;
/// What an access to scratch is worth in arithmetic instructions, given its latency.
const SCRATCH_COST: u64 = 16;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let context = ctx.module;
    let mut survey = Slots::new(context, ctx.body);
    let mut vector_of: SecondaryMap<Inst, Option<Type>> = SecondaryMap::new();
    let mut dwords = 0;
    for slot in &survey.slots {
        if let Some(vector) = choose_vector(context, slot).filter(|_| dwords + slot.size.div_ceil(4) <= MAX_DWORDS) {
            dwords += slot.size.div_ceil(4);
            vector_of[slot.alloca] = Some(vector);
        }
    }
    if dwords == 0 {
        return false;
    }
    let as_array = |vector| context.array_type(context.scalar_type(vector), context.member_count(vector));
    if expand_blocks(ctx, survey.slots.iter().filter_map(|slot| Some((slot, as_array(vector_of[slot.alloca]?))))) {
        survey = Slots::new(context, ctx.body);
        for slot in &survey.slots {
            vector_of[slot.alloca] =
                vector_of[slot.alloca].filter(|&vector| fits(context, slot, context.scalar_type(vector)));
        }
    }
    let target = |pointer: Value| {
        let place = survey.places[pointer.as_inst()?]?;
        let alloca = survey.slots[place.slot].alloca;
        Some((alloca, vector_of[alloca]?, place))
    };
    // The variable part of each pointer, in elements.
    let mut indices: SecondaryMap<Inst, Option<Value>> = SecondaryMap::new();
    ctx.edit(
        |instruction| matches!(instruction.op, Op::GetElementPtr(_) | Op::Cast(_) | Op::Load(_) | Op::Store(_)),
        |builder, inst| {
            let pointer = builder.body[inst].memory_access().map_or(builder.body[inst].operands[0], |access| access.0);
            let Some((alloca, vector, place)) = target(pointer) else { return Outcome::Keep };
            let size = context.store_size(context.scalar_type(vector));
            let mut index = pointer.as_inst().and_then(|pointer| indices[pointer]);
            match builder.body[inst].op {
                Op::GetElementPtr(ty) => {
                    for (steps, stride) in GepOffset::new(context, ty, &builder.body[inst].operands[1..]).terms {
                        let steps = builder.resize(steps, Type::I32, true);
                        let term = builder.mul_imm(steps, stride / size);
                        index = Some(index.map_or(term, |index| builder.add(index, term)));
                    }
                }
                Op::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast) => {}
                _ => return access_vector(builder, inst, alloca.into(), vector, index, place),
            }
            indices[inst] = index;
            Outcome::Keep
        },
    );
    sroa::run(ctx);
    true
}

fn choose_vector(context: &Context, slot: &Slot) -> Option<Type> {
    let typed =
        || slot.uses.iter().filter_map(|each| if let UseKind::Typed(ty) = each.kind { Some((each, ty)) } else { None });
    let element = context.scalar_type(typed().find(|(each, _)| each.place.strides != 0)?.1);
    let size = context.store_size(element);
    let count = slot.size / size;
    if !fits(context, slot, element) || !slot.size.is_multiple_of(size) || count > MAX_ELEMENTS || count == 0 {
        return None;
    }
    // A variable index costs a comparison for each place that it can reach, and a selection for each dword there.
    let (mut cost, mut saving) = (0, 0);
    for each in &slot.uses {
        let bytes = match each.kind {
            UseKind::Typed(ty) => context.store_size(ty),
            UseKind::Block(length) => length,
            _ => 0,
        };
        saving += SCRATCH_COST * bytes.div_ceil(4);
        cost += u64::from(each.place.strides != 0) * count.div_ceil(step(each.place, size)) * (1 + bytes.div_ceil(4));
    }
    (cost <= saving).then(|| context.vector_type(element, count as u32))
}

/// Whether every access is of whole elements.
fn fits(context: &Context, slot: &Slot, element: Type) -> bool {
    let size = context.store_size(element);
    slot.is_understood
        && slot.uses.iter().all(|each| {
            let is_whole = match each.kind {
                UseKind::Typed(ty) => is_plain(context, ty) && context.store_size(context.scalar_type(ty)) == size,
                UseKind::Block(length) => length.is_multiple_of(size),
                UseKind::Aggregate | UseKind::Lifetime => true,
            };
            is_whole && (each.place.offset as u64 | each.place.strides).is_multiple_of(size)
        })
}

/// How many elements apart the places are that a variable index can reach.
fn step(place: Place, size: u64) -> u64 {
    (1u64.unbounded_shl(place.strides.trailing_zeros()) / size).max(1)
}

/// Makes a load or store one of the whole vector. `index` is the variable part of its place, in elements.
fn access_vector(
    builder: &mut Builder<'_>,
    inst: Inst,
    slot: Value,
    vector: Type,
    index: Option<Value>,
    place: Place,
) -> Outcome {
    let (context, instruction) = (builder.context, &builder.body[inst]);
    let stored = matches!(instruction.op, Op::Store(_)).then(|| instruction.operands[0]);
    let ty = stored.map_or(instruction.ty, |value| builder.type_of(value));
    let (element, lanes) = (context.scalar_type(vector), context.vector_length(ty));
    let (size, count) = (context.store_size(element), lanes.unwrap_or(1));
    let first = (place.offset / size as i64) as u32;
    // Each element that the access may start at, with the condition under which it does.
    let starts = (0..(context.member_count(vector) as u32 + 1).saturating_sub(count))
        .filter(|start| u64::from(start.wrapping_sub(first)).is_multiple_of(step(place, size)));
    let choices: Vec<(u32, Value)> = match index {
        Some(index) => starts
            .map(|start| (start, builder.icmp_imm(IntPredicate::Eq, index, start.wrapping_sub(first).into())))
            .collect(),
        None => starts.filter(|&start| start == first).map(|start| (start, Value::TRUE)).collect(),
    };
    let mut whole = builder.load(vector, slot, Access::default());
    let mut members = Vec::new();
    for lane in 0..count {
        let mut value = match stored {
            Some(stored) => {
                let member = if lanes.is_some() { builder.extract(stored, lane) } else { stored };
                reinterpret(builder, member, element)
            }
            None => builder.poison(element),
        };
        for &(start, condition) in &choices {
            let old = builder.extract(whole, start + lane);
            if stored.is_some() {
                let new = builder.select(condition, value, old);
                whole = builder.insert(whole, new, start + lane);
            } else {
                value = builder.select(condition, old, value);
            }
        }
        members.push(reinterpret(builder, value, context.scalar_type(ty)));
    }
    if stored.is_some() {
        builder.store(whole, slot, Access::default());
        return Outcome::Remove;
    }
    Outcome::Replace(if lanes.is_some() { builder.assemble(ty, &members) } else { members[0] })
}
