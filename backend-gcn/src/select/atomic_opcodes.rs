//! Finds the opcode of an atomic operation in each encoding.
//!
//! LDS has one opcode that returns the old value and another that does not. The other encodings have one opcode, which
//! returns the old value if `glc` is set.

use wavesmith_frontend::ir::RmwOp;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{AtomicOp, Features, Flags, Semantics, Target};
use wavesmith_midend::{FloatAtomic, FloatOperand};

use super::memory::Segment;
use crate::load_store::Encoding;

/// Whether the program uses the value that was in memory before an atomic operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OldValue {
    Used,
    Unused,
}

impl OldValue {
    pub fn used_if(is_used: bool) -> OldValue {
        if is_used { OldValue::Used } else { OldValue::Unused }
    }
}

/// The opcodes for each operation on floats, of every encoding and every generation.
#[rustfmt::skip]
const FLOAT_ATOMICS: [(RmwOp, FloatOperand, &[Opcode]); 8] = [
    (RmwOp::FAdd, FloatOperand::Float,
        &[DsAddF32, DsAddRtnF32, GlobalAtomicAddF32, FlatAtomicAddF32, BufferAtomicAddF32]),
    (RmwOp::FAdd, FloatOperand::Double,
        &[DsAddF64, DsAddRtnF64, GlobalAtomicAddF64, FlatAtomicAddF64, BufferAtomicAddF64]),
    (RmwOp::FAdd, FloatOperand::TwoHalves,
        &[DsPkAddF16, DsPkAddRtnF16, GlobalAtomicPkAddF16, FlatAtomicPkAddF16, BufferAtomicPkAddF16]),
    (RmwOp::FAdd, FloatOperand::TwoBfloats,
        &[DsPkAddBf16, DsPkAddRtnBf16, GlobalAtomicPkAddBf16, FlatAtomicPkAddBf16, BufferAtomicPkAddBf16]),
    (RmwOp::FMin, FloatOperand::Float,
        &[DsMinF32, DsMinRtnF32, GlobalAtomicFmin, FlatAtomicFmin, BufferAtomicFmin]),
    (RmwOp::FMax, FloatOperand::Float,
        &[DsMaxF32, DsMaxRtnF32, GlobalAtomicFmax, FlatAtomicFmax, BufferAtomicFmax]),
    (RmwOp::FMin, FloatOperand::Double,
        &[DsMinF64, DsMinRtnF64, GlobalAtomicMinF64, FlatAtomicMinF64, BufferAtomicMinF64,
          GlobalAtomicFminX2, FlatAtomicFminX2, BufferAtomicFminX2]),
    (RmwOp::FMax, FloatOperand::Double,
        &[DsMaxF64, DsMaxRtnF64, GlobalAtomicMaxF64, FlatAtomicMaxF64, BufferAtomicMaxF64,
          GlobalAtomicFmaxX2, FlatAtomicFmaxX2, BufferAtomicFmaxX2]),
];

/// The hardware's operation for an `atomicrmw` on integers, if it has one.
pub(super) fn integer_operation(op: RmwOp) -> Option<AtomicOp> {
    Some(match op {
        RmwOp::Xchg => AtomicOp::Swap,
        RmwOp::Add => AtomicOp::Add,
        RmwOp::Sub => AtomicOp::Subtract,
        RmwOp::And => AtomicOp::And,
        RmwOp::Or => AtomicOp::Or,
        RmwOp::Xor => AtomicOp::Xor,
        RmwOp::Max => AtomicOp::SignedMax,
        RmwOp::Min => AtomicOp::SignedMin,
        RmwOp::UMax => AtomicOp::UnsignedMax,
        RmwOp::UMin => AtomicOp::UnsignedMin,
        RmwOp::UIncWrap => AtomicOp::Increment,
        RmwOp::UDecWrap => AtomicOp::Decrement,
        _ => return None,
    })
}

/// Whether the opcode has a result operand, which for an atomic is the old value.
fn has_def(opcode: Opcode) -> bool {
    !opcode.info().defs.is_empty()
}

/// The opcode for an operation on integers of `bits` bits, whether or not the processor has it.
pub(super) fn integer_opcode(operation: AtomicOp, bits: u64, encoding: Encoding, old: OldValue) -> Option<Opcode> {
    let bytes = match bits {
        32 => 4,
        64 => 8,
        _ => return None,
    };
    // The only swap in LDS is one that returns the old value.
    let needs_def = encoding != Encoding::Ds || old == OldValue::Used || operation == AtomicOp::Swap;
    Opcode::ALL.iter().copied().find(|&opcode| {
        opcode.format() == encoding.format()
            && opcode.semantics() == Semantics::Atomic { operation, bytes }
            && has_def(opcode) == needs_def
            // `ds_wrxchg2` has the semantics of a swap too, but at two addresses.
            && !opcode.has(Flags::TWO_OFFSETS)
    })
}

/// The opcode for an operation on floats. It is one that the processor has if there is such, and else one that an error
/// can name.
pub(super) fn float_opcode(
    target: &Target,
    op: RmwOp,
    operand: FloatOperand,
    encoding: Encoding,
    old: OldValue,
) -> Option<Opcode> {
    let additions_cannot_return = encoding != Encoding::Ds
        && target.has(Features::ATOMIC_FLOAT_ADD)
        && !target.has(Features::ATOMIC_FLOAT_ADD_RETURNS);
    if op == RmwOp::FAdd && old == OldValue::Used && additions_cannot_return {
        return None;
    }
    let (_, _, opcodes) =
        FLOAT_ATOMICS.iter().find(|&&(own_op, own_operand, _)| own_op == op && own_operand == operand)?;
    let suits = |&opcode: &Opcode| {
        opcode.format() == encoding.format() && (encoding != Encoding::Ds || has_def(opcode) == (old == OldValue::Used))
    };
    opcodes.iter().copied().filter(suits).max_by_key(|opcode| opcode.exists_on(target))
}

/// Whether the processor has an instruction for an atomic on floats. The IR passes expand any other to a loop.
pub fn has_float_atomic(target: &Target, FloatAtomic { op, operand, space, returns }: FloatAtomic) -> bool {
    // The IR passes expand every atomic on scratch, so the answer for it does not matter. Global memory's is given.
    let segment = Some(Segment::of_address_space(space)).filter(|&segment| segment != Segment::Scratch);
    let encoding = segment.unwrap_or(Segment::Global).encoding(target);
    float_opcode(target, op, operand, encoding, OldValue::used_if(returns))
        .is_some_and(|opcode| opcode.exists_on(target))
}
