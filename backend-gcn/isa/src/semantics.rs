//! The column of the instruction table that says what an opcode computes, for the families of opcodes that differ only
//! in a size, a type or an operation. Code reads this column, and never takes a mnemonic apart.

use crate::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Semantics {
    /// The opcode is one of a kind.
    Other,
    /// A plain load. If it has two offsets, `bytes` is the size of each of its two accesses.
    Load {
        bytes: u8,
        signed: bool,
        part: RegisterPart,
    },
    Store {
        bytes: u8,
        part: RegisterPart,
    },
    Atomic {
        operation: AtomicOp,
        bytes: u8,
    },
    /// A buffer load or store that converts its channels through a format.
    Formatted {
        channels: u8,
        part: RegisterPart,
    },
    /// An image instruction whose address holds more than the coordinates.
    Image(ImageOperands),
    Compare(Comparison),
    Convert(Conversion),
    Wmma(WmmaShape),
}

/// The part of its data register that a load or store uses. Only the `d16` instructions use a half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterPart {
    Whole,
    LowHalf,
    HighHalf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Swap,
    /// The first operand is the new value, and the second is the one to compare with.
    CompareSwap,
    /// `ds_cmpst`, which takes the operands of `CompareSwap` in the opposite order.
    CompareStore,
    Add,
    Subtract,
    ReverseSubtract,
    SaturatingSubtract,
    /// Subtracts unless the result would be negative.
    ConditionalSubtract,
    Increment,
    Decrement,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    /// Clears the bits of the first operand, and sets those of the second.
    MaskOr,
    /// Subtracts the first operand or, if the result would be negative, adds the second.
    Wrap,
    FloatAdd,
    FloatMin,
    FloatMax,
    FloatCompareSwap,
    FloatCompareStore,
    PackedAddF16,
    PackedAddBf16,
}

impl AtomicOp {
    pub fn is_float(self) -> bool {
        use AtomicOp::*;
        matches!(
            self,
            FloatAdd | FloatMin | FloatMax | FloatCompareSwap | FloatCompareStore | PackedAddF16 | PackedAddBf16
        )
    }
}

bitflags::bitflags! {
    /// What the address of an image instruction holds besides the coordinates.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ImageOperands: u16 {
        const OFFSET = 1 << 0;
        const BIAS = 1 << 1;
        /// The depth to compare with.
        const COMPARE = 1 << 2;
        const GRADIENTS = 1 << 3;
        /// The gradients have 16 bits each.
        const G16 = 1 << 4;
        const LOD = 1 << 5;
        const LOD_CLAMP = 1 << 6;
        const MIP = 1 << 7;
        /// The level is zero, and is not in the address.
        const LEVEL_ZERO = 1 << 8;
    }
}

/// A vector or scalar comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub predicate: Predicate,
    pub kind: NumberKind,
    /// The width of the values that are compared.
    pub bits: u8,
}

/// The conditions of comparisons, under AMD's names. Those from `U` to `Nlt` hold if an operand is a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    False,
    Lt,
    Eq,
    Le,
    Gt,
    /// Less or greater, for floats.
    Lg,
    /// Not equal, for integers.
    Ne,
    Ge,
    /// Ordered: neither operand is a NaN.
    O,
    /// Unordered.
    U,
    Nge,
    Nlg,
    Ngt,
    Nle,
    Neq,
    Nlt,
    True,
    /// Tests the class of a float against a mask.
    Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Float,
    Signed,
    Unsigned,
}

/// A conversion to or from floats of 8, 6 or 4 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub from: Element,
    pub to: Element,
    /// How many values each lane converts.
    pub count: u8,
    /// Whether the last source is a power of two by which the values are scaled.
    pub is_scaled: bool,
    pub is_stochastic: bool,
}

/// An RDNA matrix product D = A × B + C, where A is 16 by `depth` and B is `depth` by 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WmmaShape {
    pub depth: u8,
    pub a: Element,
    pub b: Element,
    pub result: Element,
}
