//! Decodes the numbers that stand for operations, flags and alignments, which several kinds of record share.

use super::{damaged, lookup};
use crate::Result;
use crate::ir::{Align, BinaryOp, CastOp, Context, Flags, FloatPredicate, IntPredicate, Op, Type};

/// The binary operation with this code, whose meaning depends on whether `ty` is a float.
pub(super) fn binary_op(context: &Context, code: u64, ty: Type) -> Result<Op> {
    use BinaryOp::*;
    // Floats have no unsigned operations. Those codes stay integer operations here, which the type check then refuses.
    let operations: &[BinaryOp] = match context.float_kind(context.scalar_type(ty)) {
        Some(_) => &[FAdd, FSub, FMul, UDiv, FDiv, URem, FRem],
        None => &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor],
    };
    lookup(operations, code, "operation").map(|&op| Op::Binary(op))
}

pub(super) fn cast_op(code: u64) -> Result<Op> {
    use CastOp::*;
    #[rustfmt::skip]
    const CASTS: &[CastOp] = &[
        Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bitcast, AddrSpaceCast,
        PtrToAddr,
    ];
    lookup(CASTS, code, "cast").map(|&op| Op::Cast(op))
}

pub(super) fn comparison(code: u64) -> Result<Op> {
    const FIRST_INTEGER_PREDICATE: u64 = 32;
    match code.checked_sub(FIRST_INTEGER_PREDICATE) {
        Some(index) => lookup(IntPredicate::ALL, index, "predicate").map(|&predicate| Op::ICmp(predicate)),
        None => lookup(FloatPredicate::ALL, code, "predicate").map(|&predicate| Op::FCmp(predicate)),
    }
}

/// Decodes a record's flags. What each bit means depends on the operation.
pub(super) fn operation_flags(op: Op, bits: u64) -> Flags {
    use BinaryOp::*;
    #[rustfmt::skip]
    const FAST_MATH: &[Flags] =
        &[Flags::FAST, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC];
    let meanings: &[Flags] = match op {
        Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => &[Flags::NUW, Flags::NSW],
        Op::Binary(UDiv | SDiv | LShr | AShr) => &[Flags::EXACT],
        Op::Binary(Or) => &[Flags::DISJOINT],
        Op::Cast(CastOp::ZExt | CastOp::UiToFp) => &[Flags::NNEG],
        Op::ICmp(_) => &[Flags::SAMESIGN],
        Op::GetElementPtr(_) => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        _ => FAST_MATH,
    };
    let mut flags = Flags::NONE;
    for (bit, &flag) in meanings.iter().enumerate() {
        if bits >> bit & 1 != 0 {
            flags = flags | flag;
        }
    }
    flags
}

/// Decodes an alignment, which is stored as its logarithm plus one, or as 0 if there is none.
pub(super) fn alignment(code: u64) -> Result<Option<Align>> {
    match code {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::of(1 << (code - 1)))),
        _ => damaged("an alignment is too large"),
    }
}
