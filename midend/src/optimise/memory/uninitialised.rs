//! What a promoted variable holds before its first write.
//!
//! That is `undef`, which later passes fold into whatever suits them. For a checked run it is made of calls of
//! `llvm.wavesmith.uninitialised`, which none can see through, so that the emulator can follow the value.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Attachments, Body, Builder, CallSite, CastOp, ConstantKind, Declarations, Op, Symbol, Type, Value,
};

use super::alloca_uses::{Alloca, UseKind, is_splittable, reinterpret};
use crate::optimise::filter_metadata;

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
