//! The pieces that values are made of while instructions are built.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::mir::{Bank, Reg};

/// Up to 32 bits of a value, or one `i1`. What lies above a narrow value's bits is unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Undef,
    /// An `i1` is 0 or 1.
    Const(u32),
    /// The bits of a register from `shift` up, which are moved down only when something needs that.
    Bits {
        unit: u32,
        bank: Bank,
        shift: u8,
    },
    /// An `i1` as a lane mask. A uniform one is all zeros or all ones; in any other, the bits of
    /// inactive lanes are unspecified.
    Mask {
        unit: u32,
        uniform: bool,
    },
}

impl Hash for Part {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(match *self {
            Part::Undef => 0,
            Part::Const(bits) => !bits,
            Part::Bits { unit, shift, .. } => unit ^ u32::from(shift) << 24,
            Part::Mask { unit, .. } => unit,
        });
    }
}

pub type Parts = SmallVec<[Part; 8]>;

/// A 64-bit value, low half first.
pub type Pair = [Part; 2];

pub const ZERO: Part = Part::Const(0);
pub const ONES: Part = Part::Const(u32::MAX);
pub const TRUE: Part = Part::Const(1);

impl Part {
    /// The first dword of a register.
    pub fn of(reg: Reg) -> Part {
        Part::Bits { unit: reg.first, bank: reg.bank, shift: 0 }
    }

    pub fn pair(reg: Reg) -> Pair {
        [Part::of(reg), Part::of(reg.part(1, 1))]
    }

    pub fn all(reg: Reg) -> Parts {
        reg.each_dword().map(Part::of).collect()
    }

    pub fn lanes(reg: Reg) -> Part {
        Part::Mask { unit: reg.first, uniform: false }
    }

    pub fn wide(bits: u64) -> Pair {
        [Part::Const(bits as u32), Part::Const((bits >> 32) as u32)]
    }

    /// Whether it may differ between lanes.
    pub fn is_vector(self) -> bool {
        matches!(self, Part::Bits { bank: Bank::Vector | Bank::Accumulator, .. } | Part::Mask { uniform: false, .. })
    }

    pub fn constant(self) -> Option<u32> {
        match self {
            Part::Const(bits) => Some(bits),
            Part::Undef => Some(0),
            _ => None,
        }
    }

    /// The field that starts `bits` higher. What comes in from the top is zero.
    pub fn shifted(self, bits: u32) -> Part {
        match self {
            Part::Const(value) => Part::Const(value >> bits),
            Part::Bits { shift, .. } if u32::from(shift) + bits >= 32 => ZERO,
            Part::Bits { unit, bank, shift } => Part::Bits { unit, bank, shift: shift + bits as u8 },
            other => other,
        }
    }

    /// The whole register's dword, and where in it this part starts.
    pub fn unshifted(self) -> (Part, u32) {
        match self {
            Part::Bits { unit, bank, shift } => (Part::Bits { unit, bank, shift: 0 }, shift.into()),
            other => (other, 0),
        }
    }
}

pub fn any_vector(parts: &[Part]) -> bool {
    parts.iter().any(|part| part.is_vector())
}

pub fn bank_of(parts: &[Part]) -> Bank {
    if any_vector(parts) { Bank::Vector } else { Bank::Scalar }
}

pub fn wide_constant([low, high]: Pair) -> Option<u64> {
    Some(u64::from(high.constant()?) << 32 | u64::from(low.constant()?))
}

/// An operand of an arithmetic instruction, with its float modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The second is used by 64-bit operands only.
    pub parts: Pair,
    pub negate: bool,
    pub absolute: bool,
}

impl Source {
    pub fn negated(self) -> Source {
        Source { negate: !self.negate, ..self }
    }
}

impl From<Part> for Source {
    fn from(part: Part) -> Source {
        [part, Part::Undef].into()
    }
}

impl From<Pair> for Source {
    fn from(parts: Pair) -> Source {
        Source { parts, negate: false, absolute: false }
    }
}

impl From<u32> for Source {
    fn from(bits: u32) -> Source {
        Part::Const(bits).into()
    }
}
