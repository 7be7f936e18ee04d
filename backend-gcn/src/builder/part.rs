//! Parts: the pieces, of at most one dword each, in which values are passed to and from the builder.
//!
//! A part only refers to bits that exist already. So splitting a value, or taking an element out of a vector, emits no
//! instruction. Parts are moved into one register when an instruction needs them there.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::mir::{Bank, Reg};

/// Up to 32 bits of a value, or one `i1`. If the value is narrower than 32 bits, the bits above it are unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Poison, or the unused half of a [`Pair`].
    Undef,
    /// A constant. An `i1` is 0 or 1.
    Const(u32),
    /// One dword of a register, shifted right by `shift` bits. The shift is pending: it is emitted only if an
    /// instruction needs the bits at the bottom of a register.
    Bits { unit: u32, bank: Bank, shift: u8 },
    /// An `i1` as a lane mask in the SGPRs from `unit` on. A uniform mask is all zeros or all ones. In any other, the
    /// bits of inactive lanes are unspecified.
    Mask { unit: u32, uniform: bool },
}

/// Hashes one word, since every operation looks its sources up.
impl Hash for Part {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The inversion and the shift only keep small constants, units and shifted units from colliding.
        state.write_u32(match *self {
            Part::Undef => 0,
            Part::Const(bits) => !bits,
            Part::Bits { unit, shift, .. } => unit ^ (u32::from(shift) << 24),
            Part::Mask { unit, .. } => unit,
        });
    }
}

pub type Parts = SmallVec<[Part; 8]>;

/// A value of up to 64 bits, with the low half first. The high half of a narrower value is [`Part::Undef`].
pub type Pair = [Part; 2];

/// The integer zero, and also the `i1` false.
pub const ZERO: Part = Part::Const(0);
/// A dword with every bit set. It is not the `i1` true, which is [`TRUE`].
pub const ONES: Part = Part::Const(u32::MAX);
/// The `i1` true.
pub const TRUE: Part = Part::Const(1);

impl Part {
    /// The first dword of a register.
    pub fn of(reg: Reg) -> Part {
        Part::Bits { unit: reg.first, bank: reg.bank, shift: 0 }
    }

    /// The first two dwords of a register.
    pub fn pair(reg: Reg) -> Pair {
        debug_assert!(reg.dwords >= 2);
        [Part::of(reg), Part::of(reg.part(1, 1))]
    }

    /// Every dword of a register.
    pub fn all(reg: Reg) -> Parts {
        reg.each_dword().map(Part::of).collect()
    }

    /// The lane mask in a register, whose bits may differ between lanes.
    pub fn divergent_mask(reg: Reg) -> Part {
        debug_assert_eq!(reg.bank, Bank::Scalar);
        Part::Mask { unit: reg.first, uniform: false }
    }

    pub fn constant_64(bits: u64) -> Pair {
        [Part::Const(bits as u32), Part::Const((bits >> 32) as u32)]
    }

    /// This part as the low half of a pair whose high half is undefined.
    pub fn any_extend(self) -> Pair {
        [self, Part::Undef]
    }

    /// Whether the part may differ between lanes: it is in a vector register, or is a divergent mask.
    pub fn is_vector(self) -> bool {
        matches!(self, Part::Bits { bank: Bank::Vector | Bank::Accumulator, .. } | Part::Mask { uniform: false, .. })
    }

    /// The part's value, if it is a constant. An undefined part counts as zero.
    pub fn constant(self) -> Option<u32> {
        match self {
            Part::Const(bits) => Some(bits),
            Part::Undef => Some(0),
            _ => None,
        }
    }

    /// The part shifted right by `count` bits, with zeros coming in. This emits nothing.
    pub fn shifted_right(self, count: u32) -> Part {
        match self {
            Part::Const(value) => Part::Const(value >> count),
            Part::Bits { shift, .. } if u32::from(shift) + count >= 32 => ZERO,
            Part::Bits { unit, bank, shift } => Part::Bits { unit, bank, shift: shift + count as u8 },
            Part::Undef | Part::Mask { .. } => self,
        }
    }

    /// Splits the part into the register's whole dword and the pending shift.
    pub fn dword_and_shift(self) -> (Part, u32) {
        match self {
            Part::Bits { unit, bank, shift } => (Part::Bits { unit, bank, shift: 0 }, shift.into()),
            _ => (self, 0),
        }
    }

    pub(super) fn has_pending_shift(self) -> bool {
        matches!(self, Part::Bits { shift: 1.., .. })
    }
}

/// Whether any of the parts may differ between lanes.
pub fn any_vector(parts: &[Part]) -> bool {
    parts.iter().any(|part| part.is_vector())
}

/// The bank that can hold all of the parts: the SGPRs, unless one may differ between lanes.
pub fn bank_of(parts: &[Part]) -> Bank {
    if any_vector(parts) { Bank::Vector } else { Bank::Scalar }
}

/// The pair's value, if both halves are constant.
pub fn as_constant_64([low, high]: Pair) -> Option<u64> {
    Some((u64::from(high.constant()?) << 32) | u64::from(low.constant()?))
}

/// Whether an instruction can encode this integer without a literal.
pub fn is_inline_integer(value: i64) -> bool {
    (-16..=64).contains(&value)
}

/// A source of an ALU instruction, with its float modifiers. `absolute` is applied before `negate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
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
        part.any_extend().into()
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
