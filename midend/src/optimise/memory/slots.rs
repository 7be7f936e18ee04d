//! What a function does with each of its `alloca`s, and the expansion of block operations on them.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{
    Access, Align, Body, Builder, CastOp, Context, Flags, Inst, Instruction, Op, Symbol, Type, TypeData, Value,
};

use crate::analysis::{GepOffset, is_volatile_transfer};
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

/// The longest copy, fill or aggregate access that is taken apart.
const MAX_BLOCK_BYTES: u64 = 1024;

/// A pointer into a slot.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub slot: usize,
    /// The constant part of the offset.
    pub offset: i64,
    /// The strides of the variable parts, ORed together.
    pub strides: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum UseKind {
    /// A load or store of a scalar or vector.
    Typed(Type),
    /// A copy or fill of so many bytes.
    Block(u64),
    /// A load or store of a struct or array.
    Aggregate,
    Lifetime,
}

pub(super) struct Use {
    pub inst: Inst,
    pub place: Place,
    pub kind: UseKind,
}

pub(super) struct Slot {
    pub alloca: Inst,
    /// An array of the allocated type.
    pub ty: Type,
    pub size: u64,
    /// Whether `uses` has all that is done with it.
    pub is_understood: bool,
    pub uses: Vec<Use>,
}

impl Slot {
    pub fn has_variable_index(&self) -> bool {
        self.uses.iter().any(|each| each.place.strides != 0)
    }
}

pub(super) struct Slots {
    pub slots: Vec<Slot>,
    pub places: SecondaryMap<Inst, Option<Place>>,
}

impl Slots {
    pub fn new(context: &Context, body: &Body) -> Slots {
        let mut survey = Slots { slots: Vec::new(), places: SecondaryMap::new() };
        body.all_insts().for_each(|inst| survey.follow_pointer(context, inst, &body[inst]));
        if survey.slots.is_empty() {
            return survey;
        }
        for inst in body.all_insts().filter(|&inst| survey.places[inst].is_none()) {
            for (index, operand) in body[inst].operands.iter().enumerate() {
                let Some(place) = operand.as_inst().and_then(|pointer| survey.places[pointer]) else { continue };
                let slot = &mut survey.slots[place.slot];
                let fits = |size: u64| {
                    place.strides != 0
                        || u64::try_from(place.offset).is_ok_and(|start| start.saturating_add(size) <= slot.size)
                };
                match classify(context, body, &body[inst], index) {
                    Some((kind, size)) if fits(size) => slot.uses.push(Use { inst, place, kind }),
                    _ => slot.is_understood = false,
                }
            }
        }
        survey
    }

    fn follow_pointer(&mut self, context: &Context, inst: Inst, instruction: &Instruction) {
        let base = || {
            self.places[instruction.operands[0].as_inst()?].filter(|_| context.address_space(instruction.ty).is_some())
        };
        let place = match instruction.op {
            Op::Alloca(ty, _) if let Some(count) = context.int_value(instruction.operands[0]) => {
                let size = context.alloc_size(ty).saturating_mul(count);
                let ty = if count == 1 { ty } else { context.array_type(ty, count) };
                self.slots.push(Slot { alloca: inst, ty, size, is_understood: true, uses: Vec::new() });
                Place { slot: self.slots.len() - 1, offset: 0, strides: 0 }
            }
            Op::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast) if let Some(base) = base() => base,
            Op::GetElementPtr(ty) if let Some(base) = base() => {
                let step = GepOffset::new(context, ty, &instruction.operands[1..]);
                let strides = step.terms.iter().fold(base.strides, |strides, term| strides | term.1);
                Place { offset: base.offset.wrapping_add(step.bytes), strides, ..base }
            }
            _ => return,
        };
        self.places[inst] = Some(place);
    }
}

/// What an instruction does with a pointer operand, and to how many bytes.
fn classify(context: &Context, body: &Body, instruction: &Instruction, operand: usize) -> Option<(UseKind, u64)> {
    let ty = match (instruction.op, operand) {
        (Op::Load(access), 0) if access.is_simple() => instruction.ty,
        (Op::Store(access), 1) if access.is_simple() => body.value_type(context, instruction.operands[0]),
        (Op::Intrinsic(LifetimeStart | LifetimeEnd, _), _) => return Some((UseKind::Lifetime, 0)),
        (Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _), _) => {
            let length = context.int_value(instruction.operands[2]).filter(|&length| length <= MAX_BLOCK_BYTES)?;
            return (!is_volatile_transfer(instruction)).then_some((UseKind::Block(length), length));
        }
        _ => return None,
    };
    let size = context.store_size(ty);
    match context.type_data(ty) {
        TypeData::ScalableVector { .. } | TypeData::Target { .. } => None,
        _ if size == 0 || size > MAX_BLOCK_BYTES => None,
        _ => Some((if context.is_aggregate(ty) { UseKind::Aggregate } else { UseKind::Typed(ty) }, size)),
    }
}

/// Whether a type is made of numbers or pointers that fill one, two, four or eight bytes.
pub(super) fn is_plain(context: &Context, ty: Type) -> bool {
    !context.is_aggregate(ty) && matches!(context.bit_size(context.scalar_type(ty)), 8 | 16 | 32 | 64)
}

/// Reads the bits of a value as another type of the same size.
pub(super) fn reinterpret(builder: &mut Builder<'_>, mut value: Value, ty: Type) -> Value {
    let (context, from) = (builder.context, builder.type_of(value));
    if context.same_type(from, ty) {
        return value;
    }
    let as_integers = |ty| {
        let element = context.scalar_type(ty);
        context
            .address_space(element)
            .map(|_| context.with_scalar_type(ty, context.int_type(context.bit_size(element) as u32)))
    };
    if let Some(integers) = as_integers(from) {
        value = builder.cast(CastOp::PtrToInt, value, integers);
    }
    value = builder.bitcast(value, as_integers(ty).unwrap_or(ty));
    builder.cast(CastOp::IntToPtr, value, ty)
}

/// Lists the plain members of `ty` that lie within `range`, as offsets and types. Arrays of bytes are left out.
fn list_leaves(context: &Context, ty: Type, start: u64, range: (u64, u64), leaves: &mut Vec<(u64, Type)>) {
    let end = start.saturating_add(context.store_size(ty));
    let members = match *context.type_data(ty) {
        _ if end <= range.0 || start >= range.1 || start == end => return,
        TypeData::Array { element: Type::I8, .. } => return,
        TypeData::Array { element, length } => {
            let stride = context.alloc_size(element);
            range.0.saturating_sub(start) / stride..(range.1 - start).div_ceil(stride).min(length)
        }
        TypeData::Struct(_) => 0..context.member_count(ty),
        _ => {
            return leaves.extend((is_plain(context, ty) && range.0 <= start && end <= range.1).then_some((start, ty)));
        }
    };
    for index in members {
        let member = context.member_type(ty, index).expect("the member exists");
        list_leaves(context, member, start + context.member_offset(ty, index), range, leaves);
    }
}

/// Covers `length` bytes from `start` in `layout`: by its members, and by integers in between.
fn cover(context: &Context, layout: Type, start: u64, length: u64) -> Vec<(u64, Type)> {
    let (mut leaves, mut pieces, mut at) = (Vec::new(), Vec::new(), start);
    list_leaves(context, layout, 0, (start, start + length), &mut leaves);
    for (next, ty) in leaves.into_iter().chain([(start + length, Type::VOID)]) {
        while at < next {
            let size = Align::DWORD.at_offset(at).bytes().min(1 << (next - at).ilog2());
            pieces.push((at - start, context.int_type(8 * size as u32)));
            at += size;
        }
        pieces.extend((ty != Type::VOID).then_some((at - start, ty)));
        at += context.store_size(ty);
    }
    pieces
}

/// Turns the copies, fills and aggregate accesses of these slots into loads and stores, each slot's after a layout.
pub(super) fn expand_blocks<'a>(ctx: &mut FunctionContext<'_>, slots: impl Iterator<Item = (&'a Slot, Type)>) -> bool {
    let mut chosen: FxHashMap<Inst, (UseKind, Type, u64)> = FxHashMap::default();
    for (slot, layout) in slots {
        for each in slot.uses.iter().filter(|each| matches!(each.kind, UseKind::Block(_) | UseKind::Aggregate)) {
            let start = if each.place.strides == 0 { each.place.offset as u64 } else { 0 };
            chosen.entry(each.inst).or_insert((each.kind, layout, start));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    ctx.edit(is_memory_operation, |builder, inst| {
        let Some(&(kind, layout, start)) = chosen.get(&inst) else { return Outcome::Keep };
        let instruction = builder.body[inst].clone();
        match (kind, instruction.op, &instruction.operands[..]) {
            (UseKind::Block(length), ..) => {
                expand_transfer(builder, &instruction, &cover(builder.context, layout, start, length))
            }
            (_, Op::Load(access), &[pointer]) => {
                return Outcome::Replace(load_members(builder, instruction.ty, (pointer, access.align), 0));
            }
            (_, Op::Store(access), &[value, pointer]) => store_members(builder, value, (pointer, access.align), 0),
            _ => return Outcome::Keep,
        }
        Outcome::Remove
    });
    true
}

fn at_offset(builder: &mut Builder<'_>, (pointer, align): (Value, Align), offset: u64) -> (Value, Access) {
    let access = Access::aligned(align.at_offset(offset));
    let (ty, operands) = (builder.type_of(pointer), [pointer, builder.i32(offset as u32)]);
    (builder.emit_with_flags(Op::GetElementPtr(Type::I8), Flags::INBOUNDS, ty, &operands), access)
}

fn load_members(builder: &mut Builder<'_>, ty: Type, base: (Value, Align), offset: u64) -> Value {
    let context = builder.context;
    if context.store_size(ty) == 0 {
        return context.zero(ty).into();
    }
    if !context.is_aggregate(ty) {
        let (pointer, access) = at_offset(builder, base, offset);
        return builder.load(ty, pointer, access);
    }
    let member = |index| {
        let member = context.member_type(ty, index).expect("the member exists");
        load_members(builder, member, base, offset + context.member_offset(ty, index))
    };
    let members: Vec<Value> = (0..context.member_count(ty)).map(member).collect();
    builder.assemble(ty, &members)
}

fn store_members(builder: &mut Builder<'_>, value: Value, base: (Value, Align), offset: u64) {
    let (context, ty) = (builder.context, builder.type_of(value));
    if !context.is_aggregate(ty) {
        let (pointer, access) = at_offset(builder, base, offset);
        return builder.store(value, pointer, access);
    }
    for index in (0..context.member_count(ty)).take_while(|_| context.store_size(ty) > 0) {
        let member = builder.extract(value, index as u32);
        store_members(builder, member, base, offset + context.member_offset(ty, index));
    }
}

/// The alignment that a copy or fill promises of one of its pointers.
pub(super) fn transfer_align(context: &Context, transfer: &Instruction, operand: usize) -> Align {
    let Op::Intrinsic(_, site) = transfer.op else { return Align::BYTE };
    let attribute = context.int_attribute(context.call_info(site).attributes.parameter(operand), Symbol::ALIGN);
    Align::of(attribute.or_else(|| context.int_value(transfer.operands[3])).unwrap_or(1).max(1))
}

/// Loads all before it stores, so the two ranges may overlap.
fn expand_transfer(builder: &mut Builder<'_>, transfer: &Instruction, pieces: &[(u64, Type)]) {
    let context = builder.context;
    let [target, source] = [0, 1].map(|index| (transfer.operands[index], transfer_align(context, transfer, index)));
    let value = |&(offset, ty): &(u64, Type)| match transfer.intrinsic() {
        Some(Memset | MemsetInline) if context.is_zero(source.0) => context.zero(ty).into(),
        Some(Memset | MemsetInline) => {
            let size = context.store_size(ty) as u32;
            let bytes = builder.assemble(context.vector_type(Type::I8, size), &vec![source.0; size as usize]);
            reinterpret(builder, bytes, ty)
        }
        _ => load_members(builder, ty, source, offset),
    };
    let values: Vec<Value> = pieces.iter().map(value).collect();
    pieces.iter().zip(values).for_each(|(piece, value)| store_members(builder, value, target, piece.0));
}

pub(super) fn is_memory_operation(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Load(_) | Op::Store(_) | Op::Intrinsic(..))
}
