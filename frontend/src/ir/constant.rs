//! Constants. A global's address, inline assembly and metadata arguments are constants too.

use super::{Constant, Flags, GlobalId, Metadata, Op, Symbol, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstantData {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstantKind {
    /// An integer of up to 64 bits, zero-extended.
    Int(u64),
    /// The bits of a float of up to 64 bits.
    Float(u64),
    /// All the bits of a wider integer or float, lowest word first.
    Wide(Box<[u64]>),
    /// All bits zero: `null`, `none` or `zeroinitializer`. Never an integer or a float.
    Zero,
    Undef,
    Poison,
    /// The members of a vector, array or struct.
    Aggregate(Box<[Constant]>),
    /// An array of `i8`.
    Bytes(Box<[u8]>),
    /// A scalable vector of one repeated element.
    Splat(Constant),
    Global(GlobalId),
    /// A constant expression, whose operands are those of the instruction with the same `op`.
    Expression {
        op: Op,
        flags: Flags,
        operands: Box<[Constant]>,
    },
    InlineAsm(InlineAsm),
    Metadata(Metadata),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub text: Symbol,
    pub constraints: Symbol,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub unwinds: bool,
}

/// A mask of the low `bits` bits. More than 64 count as 64.
pub fn low_bits(bits: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(bits)).unwrap_or(0)
}

/// Reads the low `bits` (1 to 64) bits as a signed number.
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    debug_assert!((1..=64).contains(&bits), "the width must be from 1 to 64 bits");
    ((value << (64 - bits)) as i64) >> (64 - bits)
}
