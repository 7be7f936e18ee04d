//! What a promoted variable holds before its first write.
//!
//! That is `undef`, which later passes fold into whatever suits them. For a checked run it is made of calls of
//! `llvm.wavesmith.uninitialised`, which none can see through, so that the emulator can follow the value. Padding stays
//! `undef`, since a program may copy it anywhere.

use std::ops::Range;

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Attachments, Body, Builder, CallSite, CastOp, ConstantKind, Context, Declarations, Op, Symbol, Type, TypeData,
    Value,
};

use super::alloca_uses::{Alloca, UseKind, is_splittable, reinterpret};
use crate::optimise::filter_metadata;

/// How many of the bytes in `range` belong to the scalars and vectors of a `ty` that lies at `start`. Arrays of bytes
/// do not count, since front ends spell padding so.
fn data_bytes(context: &Context, ty: Type, start: u64, range: &Range<u64>) -> u64 {
    let end = start.saturating_add(context.store_size(ty));
    let overlap = end.min(range.end).saturating_sub(start.max(range.start));
    let members = match *context.type_data(ty) {
        _ if overlap == 0 => return 0,
        TypeData::Array { element: Type::I8, .. } => return 0,
        TypeData::Array { element, length } => {
            let stride = context.alloc_size(element);
            range.start.saturating_sub(start) / stride..(range.end - start).div_ceil(stride).min(length)
        }
        TypeData::Struct(_) => 0..context.member_count(ty),
        _ => return overlap,
    };
    let of_member = |index| {
        let member = context.member_type(ty, index).expect("the member exists");
        data_bytes(context, member, start + context.member_offset(ty, index), range)
    };
    members.map(of_member).sum()
}

#[derive(Clone, Copy)]
pub(super) enum Uninitialised {
    Undef,
    Visible {
        /// A number for the variable, which keeps its values from being merged with another's.
        variable: u32,
        /// The debug location of the variable's declaration, or else of its first read.
        location: Attachments,
    },
}

impl Uninitialised {
    pub fn of(module: &Declarations, body: &Body, alloca: &Alloca) -> Uninitialised {
        if !module.for_checks {
            return Uninitialised::Undef;
        }
        // The first lifetime marker stands where the variable is declared.
        let markers = alloca.uses.iter().filter(|usage| usage.kind == UseKind::Lifetime);
        let candidates = markers.chain(alloca.uses.iter().filter(|usage| !usage.is_write));
        let location = candidates
            .map(|usage| filter_metadata(module, body[usage.inst].metadata, |kind| kind == Symbol::DBG))
            .find(|&location| location != Attachments::NONE);
        let variable = body[alloca.alloca].position.offset().unwrap_or(0) as u32;
        Uninitialised::Visible { variable, location: location.unwrap_or_default() }
    }

    /// What these bytes of a variable of type `ty` hold.
    pub fn of_bytes(self, context: &Context, ty: Type, bytes: Range<u64>) -> Uninitialised {
        match self {
            Uninitialised::Visible { .. } if data_bytes(context, ty, 0, &bytes) == bytes.end - bytes.start => self,
            _ => Uninitialised::Undef,
        }
    }

    /// Makes a value of a scalar or vector type.
    pub fn emit(self, builder: &mut Builder<'_>, ty: Type) -> Value {
        let context = builder.context;
        let element = context.scalar_type(ty);
        let is_plain = element == Type::I1 || is_splittable(context, element);
        let (Uninitialised::Visible { variable, location }, true) = (self, is_plain) else {
            return context.constant(ty, ConstantKind::Undef).into();
        };
        let op = Op::Intrinsic(Intrinsic::Uninitialised, CallSite::PLAIN);
        let dword = builder.append(op, Type::I32, &[builder.i32(variable)]);
        builder.body[dword].metadata = location;
        let bits = match context.bit_size(element) {
            64 => builder.assemble(context.vector_type(Type::I32, 2), &[dword.into(); 2]),
            bits => builder.cast(CastOp::Trunc, dword.into(), context.int_type(bits as u32)),
        };
        let value = reinterpret(builder, bits, element);
        match context.vector_length(ty) {
            Some(length) => builder.assemble(ty, &vec![value; length as usize]),
            None => value,
        }
    }
}
