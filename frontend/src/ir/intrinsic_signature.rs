//! Matches calls against the table's signatures, and mangles names from them.
//!
//! A signature is `result(parameter ...)`; older forms follow after `|`. A `#` marks an immediate argument, `{a b}`
//! is a struct and `...` accepts anything further. Fixed types are spelled as in mangled names (`i32`, `v2f16`,
//! `p4`). `intN`, `floatN` (both also as vectors), `ptrN`, `vectorN` and `anyN` bind overloaded type number N, and
//! `boolN` and `elementN` are that type's comparison result and element. Type number 5 is no part of the mangled name.

use smallvec::SmallVec;

use super::{Context, FloatKind, Type, TypeData};
use crate::intrinsic::Intrinsic;

/// The type that each overloaded type number is bound to.
type Overloads = [Option<Type>; MANGLED_OVERLOADS + 1];
const MANGLED_OVERLOADS: usize = 5;

/// A signature that a call fits.
pub(crate) struct SignatureMatch {
    overloads: Overloads,
    /// Bit N is set if argument N must be a constant.
    pub(crate) immediates: u32,
}

impl Intrinsic {
    /// Finds the first of the intrinsic's signatures that a call with these types fits.
    pub(crate) fn match_types(self, context: &Context, result: Type, arguments: &[Type]) -> Option<SignatureMatch> {
        self.signatures().split('|').find_map(|signature| match_signature(context, signature, result, arguments))
    }

    /// The full name for a call with these types.
    pub(crate) fn mangled_name(self, context: &Context, result: Type, arguments: &[Type]) -> String {
        let overloads = self.match_types(context, result, arguments).map(|found| found.overloads).unwrap_or_default();
        overloads
            .into_iter()
            .take(MANGLED_OVERLOADS)
            .flatten()
            .fold(self.base_name(), |name, ty| name + "." + &mangle(context, ty))
    }
}

fn match_signature(context: &Context, signature: &str, result: Type, arguments: &[Type]) -> Option<SignatureMatch> {
    let (result_pattern, parameters) = signature.trim_end_matches(')').split_once('(')?;
    let mut checks: SmallVec<[(&str, Type); 16]> = SmallVec::new();
    match result_pattern.strip_prefix('{') {
        Some(fields) => {
            let patterns = fields.trim_end_matches('}').split(' ');
            if patterns.clone().count() != context.fields(result).len() {
                return None;
            }
            checks.extend(patterns.zip(context.fields(result).iter().copied()));
        }
        None => checks.push((result_pattern, result)),
    }
    let mut found = SignatureMatch { overloads: Overloads::default(), immediates: 0 };
    let mut remaining = arguments.iter();
    for (index, pattern) in parameters.split_ascii_whitespace().enumerate() {
        if pattern == "..." {
            remaining = [].iter();
            break;
        }
        found.immediates |= u32::from(pattern.starts_with('#')) << index;
        checks.push((pattern.trim_start_matches('#'), *remaining.next()?));
    }
    // Derived types are checked last, once what they derive from is bound.
    checks.sort_by_key(|(pattern, _)| pattern.starts_with("bool") || pattern.starts_with("element"));
    let fits = checks.iter().all(|&(pattern, ty)| match_type(context, pattern, ty, &mut found.overloads));
    (fits && remaining.next().is_none()).then_some(found)
}

/// Whether `ty` fits one word of a signature. An overloaded type that is not bound yet is bound to `ty`.
fn match_type(context: &Context, pattern: &str, ty: Type, overloads: &mut Overloads) -> bool {
    let (class, digit) = pattern.split_at(pattern.len() - 1);
    let slot = digit.parse::<usize>().unwrap_or(0);
    let scalar = context.scalar_type(ty);
    let in_class = match class {
        "int" => context.int_bits(scalar).is_some(),
        "float" => context.float_kind(scalar).is_some(),
        "ptr" => context.address_space(scalar).is_some(),
        "vector" => scalar != ty,
        "any" => context.is_sized(ty),
        "bool" => return overloads[slot].is_some_and(|bound| context.with_scalar_type(bound, Type::I1) == ty),
        "element" => return overloads[slot].is_some_and(|bound| context.same_type(context.scalar_type(bound), ty)),
        _ => {
            return match (pattern, context.address_space(ty)) {
                // This common case is answered without making a string.
                ("i32", _) => ty == Type::I32,
                (_, Some(space)) => pattern.strip_prefix('p').is_some_and(|number| number.parse() == Ok(space)),
                _ => pattern == mangle(context, ty),
            };
        }
    };
    in_class && context.same_type(*overloads[slot].get_or_insert(ty), ty)
}

/// The suffix that stands for a type in an intrinsic's name.
fn mangle(context: &Context, ty: Type) -> String {
    match *context.type_data(ty) {
        TypeData::Int(bits) => format!("i{bits}"),
        TypeData::Float(FloatKind::BFloat) => "bf16".into(),
        TypeData::Float(FloatKind::PpcFp128) => "ppcf128".into(),
        TypeData::Float(kind) => format!("f{}", kind.bits()),
        TypeData::Pointer { address_space, pointee } => {
            format!("p{address_space}{}", pointee.map(|pointee| mangle(context, pointee)).unwrap_or_default())
        }
        TypeData::Vector { element, length } => format!("v{length}{}", mangle(context, element)),
        TypeData::ScalableVector { element, length } => format!("nxv{length}{}", mangle(context, element)),
        TypeData::Array { element, length } => format!("a{length}{}", mangle(context, element)),
        TypeData::Struct(ref structure) => match structure.name {
            Some(name) => format!("s_{}s", context.text(name)),
            None => {
                format!("sl_{}s", context.fields(ty).iter().map(|&field| mangle(context, field)).collect::<String>())
            }
        },
        TypeData::Void => "void".into(),
        TypeData::Metadata => "metadata".into(),
        TypeData::Token => "token".into(),
        TypeData::Label | TypeData::Function(_) | TypeData::Target { .. } => "other".into(),
    }
}
