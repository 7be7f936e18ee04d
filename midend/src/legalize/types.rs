//! Says which types are illegal and what their legal forms are, and refuses the types that cannot be compiled at all.

use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::{Body, Context, Declarations, FloatKind, GlobalId, Type, TypeData};
use wavesmith_frontend::{Diagnostic, Position, Result, type_name};

/// The widest integer. The code for a multiplication grows with the square of the width.
const MAX_INT_BITS: u32 = 4096;
/// The most that a value in registers may hold.
const MAX_VALUE_BYTES: u64 = 1 << 16;
const MAX_VECTOR_LENGTH: u32 = 4096;
/// The most that a vector of integers wider than 64 bits may hold.
const MAX_WIDE_VECTOR_BITS: u64 = 1 << 13;

/// Whether `ty`, or any scalar or vector within it, matches.
fn any_scalar(context: &Context, ty: Type, is_match: &impl Fn(Type) -> bool) -> bool {
    match *context.type_data(ty) {
        TypeData::Array { element, .. } => any_scalar(context, element, is_match),
        TypeData::Struct(_) => context.fields(ty).iter().any(|&field| any_scalar(context, field, is_match)),
        _ => is_match(ty),
    }
}

/// The width of an integer, or of a float of more than 64 bits. Such a float is only moved by now, as an integer is.
pub(super) fn integer_bits(context: &Context, ty: Type) -> Option<u32> {
    context.int_bits(ty).or_else(|| context.float_kind(ty).map(FloatKind::bits).filter(|&bits| bits > 64))
}

#[inline]
pub(super) fn has_illegal_int(context: &Context, ty: Type) -> bool {
    let is_illegal_int = |ty: Type| !ty.is_common() && integer_bits(context, ty).is_some();
    !ty.is_common() && any_scalar(context, ty, &|ty| is_illegal_int(context.scalar_type(ty)))
}

/// Whether the type holds a vector of `i1`, whose elements share bytes in memory.
#[inline]
pub(super) fn has_packed_bools(context: &Context, ty: Type) -> bool {
    !ty.is_common() && any_scalar(context, ty, &|ty| ty != Type::I1 && context.scalar_type(ty) == Type::I1)
}

/// The number of limbs of an integer wider than 64 bits.
pub(super) fn limb_count(context: &Context, ty: Type) -> Option<u32> {
    integer_bits(context, ty).filter(|&bits| bits > 64).map(|bits| bits.div_ceil(32))
}

/// `ty` with each illegal integer in it promoted, or replaced by its `i32` limbs.
pub(super) fn legal_type(context: &Context, ty: Type) -> Type {
    match *context.type_data(ty) {
        _ if !has_illegal_int(context, ty) => ty,
        TypeData::Int(bits @ ..=64) => context.int_type(bits.next_power_of_two().max(8)),
        TypeData::Int(bits) => context.vector_type(Type::I32, bits.div_ceil(32)),
        TypeData::Float(kind) => context.vector_type(Type::I32, kind.bits().div_ceil(32)),
        TypeData::Vector { element, length } => match limb_count(context, element) {
            Some(count) => context.vector_type(Type::I32, count * length),
            None => context.vector_type(legal_type(context, element), length),
        },
        TypeData::Array { element, length } => context.array_type(legal_type(context, element), length),
        _ => {
            context.struct_type(&context.fields(ty).iter().map(|&field| legal_type(context, field)).collect::<Vec<_>>())
        }
    }
}

/// Whether a type and all its members can be compiled. Each member takes one from `budget`, and a type that exhausts it
/// is not supported.
fn is_supported(context: &Context, ty: Type, budget: &mut u64) -> bool {
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    match *context.type_data(ty) {
        TypeData::Int(bits) => bits <= MAX_INT_BITS,
        TypeData::Vector { length, .. } if length > MAX_VECTOR_LENGTH => false,
        TypeData::Vector { element, .. }
            if limb_count(context, element).is_some() && context.bit_size(ty) > MAX_WIDE_VECTOR_BITS =>
        {
            false
        }
        TypeData::ScalableVector { .. } | TypeData::Target { .. } => false,
        _ => (0..context.member_count(ty))
            .filter_map(|index| context.member_type(ty, index))
            .all(|member| is_supported(context, member, budget)),
    }
}

/// Refuses values of a type that no pass can handle, so that none meets one.
pub(crate) fn refuse_unsupported_types(module: &Declarations, function: GlobalId, body: &Body) -> Result<()> {
    let mut seen = FxHashSet::default();
    let mut check = |ty: Type, position: Position| {
        if ty.is_common()
            || !seen.insert(ty)
            || module.store_size(ty) <= MAX_VALUE_BYTES && is_supported(module, ty, &mut (2 * MAX_VALUE_BYTES))
        {
            return Ok(());
        }
        Err(Diagnostic::unsupported(position, format_args!("a value of type '{}'", type_name(module, ty))))
    };
    for argument in &body.arguments {
        check(argument.ty, module[function].position)?;
    }
    for inst in body.all_insts() {
        let instruction = &body[inst];
        check(instruction.ty, instruction.position)?;
        for constant in instruction.operands.iter().filter_map(|operand| operand.as_constant()) {
            check(module.constant_data(constant).ty, instruction.position)?;
        }
    }
    Ok(())
}
