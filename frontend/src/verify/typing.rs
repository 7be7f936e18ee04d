//! The type rules of the operations that only compute a value, shared by the parser and the verifier.

use crate::ir::{CastOp, ConstantKind, Context, Op, Type, TypeData, Value};
use crate::type_name;

pub(super) type TypedValue = (Value, Type);

/// Infers the result's type, or says what is wrong with the operands. `target` is the type that a cast names.
pub fn result_type(context: &Context, op: Op, operands: &[TypedValue], target: Type) -> Result<Type, String> {
    infer(context, op, operands, target).ok_or_else(|| {
        let types: Vec<_> = operands.iter().map(|&(_, ty)| format!("'{}'", type_name(context, ty))).collect();
        match op {
            Op::Cast(_) => {
                format!("invalid {} from {} to '{}'", op.keyword(), types.join(", "), type_name(context, target))
            }
            _ => format!("invalid operands for {}: {}", op.keyword(), types.join(", ")),
        }
    })
}

fn infer(context: &Context, op: Op, operands: &[TypedValue], target: Type) -> Option<Type> {
    let is_int = |ty| context.int_bits(context.scalar_type(ty)).is_some();
    let is_float = |ty| context.float_kind(context.scalar_type(ty)).is_some();
    let is_pointer = |ty| context.address_space(context.scalar_type(ty)).is_some();
    let is_vector = |ty| context.vector_length(ty).is_some();
    let is_index = |ty| context.int_bits(ty).is_some();
    let same = |first, second| context.same_type(first, second);
    let boolean = |ty| context.with_scalar_type(ty, Type::I1);
    match (op, operands) {
        (Op::Binary(op), &[(_, left), (_, right)]) => {
            (left == right && if op.is_float() { is_float(left) } else { is_int(left) }).then_some(left)
        }
        (Op::FNeg, &[(_, ty)]) => is_float(ty).then_some(ty),
        (Op::Freeze, &[(_, ty)]) => context.is_sized(ty).then_some(ty),
        (Op::Cast(op), &[(_, source)]) => is_valid_cast(context, op, source, target).then_some(target),
        (Op::ICmp(_), &[(_, left), (_, right)]) => {
            (same(left, right) && (is_int(left) || is_pointer(left))).then(|| boolean(left))
        }
        (Op::FCmp(_), &[(_, left), (_, right)]) => (left == right && is_float(left)).then(|| boolean(left)),
        (Op::Select, &[(_, condition), (_, ty), (_, other)]) => {
            (same(ty, other) && context.is_sized(ty) && (condition == Type::I1 || condition == boolean(ty)))
                .then_some(ty)
        }
        (Op::ExtractElement, &[(_, vector), (_, index)]) => {
            (is_vector(vector) && is_index(index)).then(|| context.scalar_type(vector))
        }
        (Op::InsertElement, &[(_, vector), (_, element), (_, index)]) => {
            (is_vector(vector) && same(context.scalar_type(vector), element) && is_index(index)).then_some(vector)
        }
        (Op::ShuffleVector, &[(_, first), (_, second), mask @ (_, mask_type)]) => {
            let valid = same(first, second) && is_valid_mask(context, mask, context.vector_length(first)?);
            valid.then(|| context.with_scalar_type(mask_type, context.scalar_type(first)))
        }
        (Op::ExtractValue, [(_, aggregate), indices @ ..]) => indexed_member(context, *aggregate, indices),
        (Op::InsertValue, [(_, aggregate), (_, member), indices @ ..]) => {
            same(indexed_member(context, *aggregate, indices)?, *member).then_some(*aggregate)
        }
        (Op::GetElementPtr(source), [(_, pointer), indices @ ..])
            if is_pointer(*pointer) && context.is_sized(source) =>
        {
            let mut result = *pointer;
            for &(_, index) in indices {
                let lengths_agree = !is_vector(index) || !is_vector(result) || boolean(index) == boolean(result);
                if !is_int(index) || !lengths_agree {
                    return None;
                }
                result = if is_vector(result) { result } else { context.with_scalar_type(index, result) };
            }
            let indices = indices.iter().skip(1).map(|&(index, _)| index);
            context.indexed_type(source, indices).map(|_| result)
        }
        _ => None,
    }
}

/// The type of the member that the indices of an `extractvalue` or `insertvalue` pick.
fn indexed_member(context: &Context, aggregate: Type, indices: &[TypedValue]) -> Option<Type> {
    if indices.is_empty() {
        return None;
    }
    indices.iter().try_fold(aggregate, |ty, &(index, _)| {
        let index =
            context.int_value(index).filter(|&index| context.is_aggregate(ty) && index < context.member_count(ty))?;
        context.member_type(ty, index)
    })
}

/// Whether `mask` is a constant mask for a `shufflevector` of two vectors with `length` elements each.
fn is_valid_mask(context: &Context, (mask, ty): TypedValue, length: u32) -> bool {
    let is_valid_element = |element: Value| {
        context.is_undefined(element) || context.int_value(element).is_some_and(|index| index < 2 * u64::from(length))
    };
    ty != Type::I32
        && context.scalar_type(ty) == Type::I32
        && match context.constant_kind(mask) {
            Some(ConstantKind::Aggregate(elements)) => elements.iter().all(|&element| is_valid_element(element.into())),
            Some(ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison) => true,
            _ => false,
        }
}

fn is_valid_cast(context: &Context, op: CastOp, source: Type, target: Type) -> bool {
    use TypeData::{Float, Int, Pointer};
    let lengths = [source, target].map(|ty| context.vector_length(ty));
    let [from, to] = [source, target].map(|ty| context.type_data(context.scalar_type(ty)));
    match (op, from, to) {
        (CastOp::Bitcast, Int(_) | Float(_), Int(_) | Float(_)) => context.bit_size(source) == context.bit_size(target),
        (CastOp::Bitcast, Pointer { address_space: from, .. }, Pointer { address_space: to, .. }) => {
            from == to && lengths[0].unwrap_or(1) == lengths[1].unwrap_or(1)
        }
        _ if lengths[0] != lengths[1] => false,
        (CastOp::Trunc, Int(from), Int(to)) => from > to,
        (CastOp::ZExt | CastOp::SExt, Int(from), Int(to)) => from < to,
        (CastOp::FpTrunc, Float(from), Float(to)) => from.bits() > to.bits(),
        (CastOp::FpExt, Float(from), Float(to)) => from.bits() < to.bits(),
        (CastOp::AddrSpaceCast, Pointer { address_space: from, .. }, Pointer { address_space: to, .. }) => from != to,
        (CastOp::FpToUi | CastOp::FpToSi, Float(_), Int(_))
        | (CastOp::UiToFp | CastOp::SiToFp, Int(_), Float(_))
        | (CastOp::PtrToInt | CastOp::PtrToAddr, Pointer { .. }, Int(_))
        | (CastOp::IntToPtr, Int(_), Pointer { .. }) => true,
        _ => false,
    }
}
