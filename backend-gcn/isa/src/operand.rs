//! Registers and constants as operands.

use std::fmt;

use crate::ValueType;
use crate::{Features, Generation, Target};

/// A run of 32-bit registers. `index` is one flat numbering, that of gfx9's source operand field, with
/// the AGPRs after the VGPRs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    pub index: u16,
    pub dwords: u8,
}

/// The registers that can only be sources, with their names in assembly.
pub(crate) const READ_ONLY_NAMES: [(Register, &str); 11] = [
    (Register::FLAT_SCRATCH_BASE, "src_flat_scratch_base_lo"),
    (Register::FLAT_SCRATCH_BASE_HIGH, "src_flat_scratch_base_hi"),
    (Register::SHARED_BASE, "src_shared_base"),
    (Register::SHARED_LIMIT, "src_shared_limit"),
    (Register::PRIVATE_BASE, "src_private_base"),
    (Register::PRIVATE_LIMIT, "src_private_limit"),
    (Register::POPS_EXITING_WAVE_ID, "src_pops_exiting_wave_id"),
    (Register::LDS_DIRECT, "src_lds_direct"),
    (Register::VCCZ, "src_vccz"),
    (Register::EXECZ, "src_execz"),
    (Register::SCC, "src_scc"),
];

/// The named pairs of scalar registers. Their halves are spelled with `_lo` and `_hi`.
const PAIR_NAMES: [(Register, &str); 4] = [
    (Register::VCC, "vcc"),
    (Register::EXEC, "exec"),
    (Register::FLAT_SCRATCH, "flat_scratch"),
    (Register::XNACK_MASK, "xnack_mask"),
];

/// The trap handler's base and memory addresses. They exist before gfx9, with the indices of the last trap temporaries.
const TRAP_PAIR_NAMES: [(Register, &str); 2] = [(Register::new(120, 2), "tba"), (Register::new(122, 2), "tma")];

impl Register {
    /// Numbered SGPRs have the indices below this, or below [`Generation::sgpr_end`].
    pub const SGPR_END: u16 = 102;
    /// Scalar registers that can be written have the indices below this.
    pub const SCALAR_END: u16 = 128;
    pub const FIRST_VGPR: u16 = 256;
    pub const FIRST_AGPR: u16 = Self::FIRST_VGPR + 1024;
    /// One more than the greatest index.
    pub const END: u16 = Self::FIRST_AGPR + Self::FIELD_VALUES;
    /// How many vector registers an operand's field can name. Only `s_set_vgpr_msb` reaches the VGPRs beyond.
    pub const FIELD_VALUES: u16 = 256;

    pub const FLAT_SCRATCH: Self = Self::new(102, 2);
    /// On gfx6 and gfx7, which have no `xnack_mask`, these indices are `s102` and `s103`.
    pub(crate) const XNACK_MASK: Self = Self::new(104, 2);
    pub const VCC: Self = Self::new(106, 2);
    pub const TRAP_TEMPORARIES: Self = Self::new(108, 16);
    pub const M0: Self = Self::new(124, 1);
    /// The null register of gfx10 and later, which reads as zero and drops writes. It has one index at either width.
    pub const NULL: Self = Self::new(125, 1);
    pub const EXEC: Self = Self::new(126, 2);
    /// With `Features::GLOBAL_SCRATCH`, the flat address of the wave's scratch. Read as 32 bits, it is the low half.
    pub const FLAT_SCRATCH_BASE: Self = Self::new(230, 2);
    pub const FLAT_SCRATCH_BASE_HIGH: Self = Self::new(231, 1);
    /// An aperture is one index, read as 64 bits; the part that matters is the high half.
    pub const SHARED_BASE: Self = Self::new(235, 2);
    pub const SHARED_LIMIT: Self = Self::new(236, 2);
    pub const PRIVATE_BASE: Self = Self::new(237, 2);
    pub const PRIVATE_LIMIT: Self = Self::new(238, 2);
    pub const POPS_EXITING_WAVE_ID: Self = Self::new(239, 1);
    pub const LDS_DIRECT: Self = Self::new(254, 1);
    pub const VCCZ: Self = Self::new(251, 1);
    pub const EXECZ: Self = Self::new(252, 1);
    pub const SCC: Self = Self::new(253, 1);

    #[inline]
    pub const fn new(index: u16, dwords: u8) -> Self {
        Self { index, dwords }
    }

    pub const fn sgpr(number: u16, dwords: u8) -> Self {
        Self::new(number, dwords)
    }

    pub const fn vgpr(number: u16, dwords: u8) -> Self {
        Self::new(Self::FIRST_VGPR + number, dwords)
    }

    pub const fn agpr(number: u16, dwords: u8) -> Self {
        Self::new(Self::FIRST_AGPR + number, dwords)
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.is_vector() && !self.is_agpr()
    }

    #[inline]
    pub const fn is_agpr(self) -> bool {
        self.index >= Self::FIRST_AGPR
    }

    /// A VGPR or an AGPR.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.index >= Self::FIRST_VGPR
    }

    /// Whether this is a numbered SGPR on every generation, and not a special register such as `vcc`.
    pub const fn is_sgpr(self) -> bool {
        self.index < Self::SGPR_END
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        self.index == Self::NULL.index
    }

    pub(crate) const fn is_aperture(self) -> bool {
        self.index >= Self::SHARED_BASE.index && self.index <= Self::PRIVATE_LIMIT.index
    }

    /// The `N` of `sN`, `vN` or `aN`.
    #[inline]
    pub const fn number(self) -> u16 {
        if self.is_vector() {
            (self.index - Self::FIRST_VGPR) % (Self::FIRST_AGPR - Self::FIRST_VGPR)
        } else {
            self.index
        }
    }

    #[inline]
    pub const fn end(self) -> u16 {
        self.index + self.dwords as u16
    }

    /// The flat index of each dword.
    #[inline]
    pub const fn indices(self) -> std::ops::Range<usize> {
        self.index as usize..self.end() as usize
    }

    /// The subregister of `dwords` dwords that starts `offset` dwords in.
    #[inline]
    pub const fn part(self, offset: u8, dwords: u8) -> Self {
        Self::new(self.index + offset as u16, dwords)
    }

    #[inline]
    pub const fn overlaps(self, other: Self) -> bool {
        self.index < other.end() && other.index < self.end()
    }

    pub(crate) const fn contains(self, other: Self) -> bool {
        self.index <= other.index && other.end() <= self.end()
    }

    /// The name of a register that is read as a whole, whatever the operand's width.
    pub(crate) fn read_only_name(self) -> Option<&'static str> {
        READ_ONLY_NAMES.iter().find(|(register, _)| register.index == self.index).map(|&(_, name)| name)
    }

    /// The named pair that this is, or is half of.
    pub(crate) fn named_pair(self, generation: Generation) -> Option<(Register, &'static str)> {
        generation.named_pairs().find(|(pair, _)| pair.contains(self))
    }
}

impl Generation {
    /// The pairs that have names. From gfx10 on, the first two stand for numbered SGPRs instead.
    pub(crate) fn named_pairs(self) -> impl Iterator<Item = (Register, &'static str)> {
        let common = PAIR_NAMES.into_iter().filter(move |row| row.0 != Register::XNACK_MASK || self >= Self::Gfx8);
        common.chain(TRAP_PAIR_NAMES.into_iter().filter(move |_| self < Self::Gfx9))
    }

    /// How many SGPRs the text can name by number.
    pub fn numbered_sgprs(self) -> u16 {
        if self < Self::Gfx8 { Register::XNACK_MASK.index } else { self.sgpr_end() }
    }

    /// The number of the first register of a run of numbered SGPRs.
    pub fn sgpr_number(self, register: Register) -> Option<u16> {
        if self < Self::Gfx8 && Register::XNACK_MASK.contains(register) {
            return Some(register.index - Register::FLAT_SCRATCH.dwords as u16);
        }
        Some(register.index).filter(|&index| index < self.sgpr_end())
    }

    /// Numbered SGPRs have the indices below this. From gfx10 on, those of `flat_scratch` and `xnack_mask` are among them.
    #[inline]
    pub fn sgpr_end(self) -> u16 {
        if self >= Self::Gfx10 { Register::VCC.index } else { Register::SGPR_END }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(out, Generation::Gfx9)
    }
}

impl Register {
    pub(crate) fn write(&self, out: &mut fmt::Formatter<'_>, generation: Generation) -> fmt::Result {
        let (prefix, first) = if self.is_vgpr() {
            ("v", self.index - Self::FIRST_VGPR)
        } else if self.is_agpr() {
            ("a", self.index - Self::FIRST_AGPR)
        } else if let Some(number) = generation.sgpr_number(*self) {
            ("s", number)
        } else if let Some((pair, name)) = self.named_pair(generation) {
            out.write_str(name)?;
            return match (self.dwords, self.index == pair.index) {
                (1, true) => out.write_str("_lo"),
                (1, false) => out.write_str("_hi"),
                _ => Ok(()),
            };
        } else if Self::TRAP_TEMPORARIES.contains(*self) {
            ("ttmp", self.index - Self::TRAP_TEMPORARIES.index)
        } else if *self == Self::M0 {
            return out.write_str("m0");
        } else if self.is_null() {
            return out.write_str("null");
        } else if let Some(name) = self.read_only_name() {
            return out.write_str(name);
        } else {
            ("invalid", self.index)
        };
        match self.dwords {
            0 | 1 => write!(out, "{prefix}{first}"),
            dwords => write!(out, "{prefix}[{first}:{}]", first + u16::from(dwords) - 1),
        }
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// A constant that the operand field itself holds; the value is its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlineConstant(u8);

// The codes of 0 to 64 come first, and those of -1 to -16 follow them.
const ZERO_CODE: u8 = 128;
const SIXTY_FOUR_CODE: u8 = 192;
const MINUS_SIXTEEN_CODE: u8 = 208;
const FIRST_FLOAT_CODE: u8 = 240;

/// The inline floats in the order of their codes: each one's text, and its bits as f16, f32 and f64.
const FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

impl InlineConstant {
    pub const ZERO: Self = Self(ZERO_CODE);
    pub const INVERSE_TWO_PI: Self = Self(248);

    /// The constant for -16 to 64.
    pub const fn from_integer(value: i64) -> Option<Self> {
        match value {
            0..=64 => Some(Self(ZERO_CODE + value as u8)),
            -16..0 => Some(Self(SIXTY_FOUR_CODE + -value as u8)),
            _ => None,
        }
    }

    pub const fn from_code(code: u16) -> Option<Self> {
        match code {
            // These are the codes of the integers, and those of `FLOATS`.
            128..=208 | 240..=248 => Some(Self(code as u8)),
            _ => None,
        }
    }

    pub const fn code(self) -> u16 {
        self.0 as u16
    }

    /// The value, if this is one of the integers.
    pub const fn integer(self) -> Option<i64> {
        match self.0 {
            ..=SIXTY_FOUR_CODE => Some((self.0 - ZERO_CODE) as i64),
            code if code <= MINUS_SIXTEEN_CODE => Some(-((code - SIXTY_FOUR_CODE) as i64)),
            _ => None,
        }
    }

    /// What an operand of this type reads: 64 bits for the wide types, else 32.
    pub fn bits(self, value_type: ValueType) -> u64 {
        use ValueType::*;
        let wide = value_type.is_64_bit();
        if let Some(integer) = self.integer() {
            return if wide { integer as u64 } else { u64::from(integer as u32) };
        }
        let (_, half, single, double) = FLOATS[usize::from(self.0 - FIRST_FLOAT_CODE)];
        match value_type {
            F16 | PackedF16 => half.into(),
            Bf16 | PackedBf16 => (single >> 16).into(),
            _ if wide => double,
            _ => single.into(),
        }
    }

    /// Writes the constant. `wide` says that the operand has 64 bits, for which 1/(2π) has more digits.
    pub(crate) fn write(self, out: &mut impl fmt::Write, wide: bool) -> fmt::Result {
        match self.integer() {
            Some(integer) => write!(out, "{integer}"),
            None if wide && self == Self::INVERSE_TWO_PI => out.write_str("0.15915494309189532"),
            None => out.write_str(FLOATS[usize::from(self.0 - FIRST_FLOAT_CODE)].0),
        }
    }
}

/// One def or use of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The operand is absent.
    #[default]
    Off,
    Register(Register),
    Inline(InlineConstant),
    /// A dword after the instruction, even where an inline constant would do, so that it can be relocated.
    Literal(u32),
    /// Two dwords after the instruction, the low one first. As an array they need no more alignment than the rest.
    Literal64([u32; 2]),
}

impl Operand {
    pub const ZERO: Self = Self::Inline(InlineConstant::ZERO);
    pub const VCC: Self = Self::Register(Register::VCC);
    pub const EXEC: Self = Self::Register(Register::EXEC);
    pub const M0: Self = Self::Register(Register::M0);

    pub const fn sgpr(number: u16, dwords: u8) -> Self {
        Self::Register(Register::sgpr(number, dwords))
    }

    pub const fn vgpr(number: u16, dwords: u8) -> Self {
        Self::Register(Register::vgpr(number, dwords))
    }

    pub const fn agpr(number: u16, dwords: u8) -> Self {
        Self::Register(Register::agpr(number, dwords))
    }

    pub const fn literal_64(bits: u64) -> Self {
        Self::Literal64([bits as u32, (bits >> 32) as u32])
    }

    /// The value of a `Literal64`.
    #[inline]
    pub const fn wide_bits(self) -> Option<u64> {
        if let Self::Literal64([low, high]) = self { Some((high as u64) << 32 | low as u64) } else { None }
    }

    #[inline]
    pub const fn is_literal(self) -> bool {
        matches!(self, Self::Literal(_) | Self::Literal64(_))
    }

    /// A 32-bit integer: inline from -16 to 64, else a literal.
    pub const fn integer(value: i32) -> Self {
        match InlineConstant::from_integer(value as i64) {
            Some(constant) => Self::Inline(constant),
            None => Self::Literal(value as u32),
        }
    }

    #[inline]
    pub const fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            _ => None,
        }
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        matches!(self, Self::Register(register) if register.is_vgpr())
    }

    #[inline]
    pub const fn is_agpr(self) -> bool {
        matches!(self, Self::Register(register) if register.is_agpr())
    }

    pub const fn is_off(self) -> bool {
        matches!(self, Self::Off)
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

/// The inline constant that an operand of this type reads as `bits`; bits beyond the type's width are ignored.
///
/// A packed operand is matched as one dword, so a pair of equal halves needs the 16-bit type and a clear `op_sel_hi`.
/// [`Target::inline_constant`] also knows which processors lack 1/(2π).
pub fn inline_constant(bits: u64, value_type: ValueType) -> Option<Operand> {
    use ValueType::*;
    let (signed, bits) = match value_type {
        B16 | F16 | Bf16 => (i64::from(bits as i16), bits & 0xffff),
        B32 | F32 | PackedB16 | PackedF16 | PackedBf16 | PackedB32 | PackedF32 => {
            (i64::from(bits as i32), bits & 0xffff_ffff)
        }
        B64 | I64 | F64 | LaneMask => (bits as i64, bits),
    };
    InlineConstant::from_integer(signed)
        .or_else(|| {
            let floats = (FIRST_FLOAT_CODE..=InlineConstant::INVERSE_TWO_PI.0).map(InlineConstant);
            floats.into_iter().find(|constant| constant.bits(value_type) == bits)
        })
        .map(Operand::Inline)
}

impl Target {
    /// The part of `vcc` that holds a lane mask: `vcc_lo` in wave32, and the pair in wave64.
    pub fn vcc(&self) -> Register {
        Register::VCC.part(0, (self.wave_size() / 32) as u8)
    }

    /// As [`inline_constant`], but only a constant that this target has.
    pub fn inline_constant(&self, bits: u64, value_type: ValueType) -> Option<Operand> {
        inline_constant(bits, value_type).filter(|&constant| {
            constant != Operand::Inline(InlineConstant::INVERSE_TWO_PI) || self.has(Features::INLINE_INVERSE_TWO_PI)
        })
    }
}
