//! What a row of the instruction table says, and the macro that turns rows into [`Opcode`].

use crate::processor::Generation;
use crate::table::{FORMER_MNEMONICS, Opcode};

/// An instruction's native encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
}

impl Format {
    /// Scalar arithmetic and program control.
    pub const fn is_scalar_alu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc | Self::Sopp)
    }

    pub const fn is_vector_alu(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc | Self::Vop3 | Self::Vop3p)
    }

    /// Everything that goes through the vector memory unit; LDS does not.
    pub const fn is_vector_memory(self) -> bool {
        matches!(self, Self::Flat | Self::Global | Self::Scratch | Self::Mubuf | Self::Mtbuf | Self::Mimg)
    }

    /// The 32-bit vector formats, which also have the e64, SDWA and DPP forms.
    pub const fn is_short_vector_alu(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc)
    }
}

bitflags::bitflags! {
    /// Implicit operands, effects, and the modifiers and forms that an opcode takes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const READS_SCC = 1 << 0;
        const WRITES_SCC = 1 << 1;
        const READS_VCC = 1 << 2;
        /// Set for every vector instruction that obeys the mask.
        const READS_EXEC = 1 << 3;
        const WRITES_EXEC = 1 << 4;
        const READS_M0 = 1 << 5;
        const WRITES_M0 = 1 << 6;
        /// A vector instruction that runs whatever the mask says.
        const IGNORES_EXEC = 1 << 7;
        const LOAD = 1 << 8;
        const STORE = 1 << 9;
        /// Reads and writes memory; neither `LOAD` nor `STORE` is set.
        const ATOMIC = 1 << 10;
        /// May change the program counter: branches, calls and returns.
        const BRANCH = 1 << 11;
        const SIDE_EFFECTS = 1 << 12;
        /// The old value of the first def is an input, with no use of its own.
        const READS_DESTINATION = 1 << 13;
        /// The def, if present, starts at the same register as the first use.
        const TIED = 1 << 14;
        /// The def may not overlap a use.
        const EARLY_CLOBBER = 1 << 15;
        /// A 16-bit result leaves the other half of its register as it was, where most clear it.
        const KEEPS_HIGH_HALF = 1 << 16;
        /// Takes `Modifiers::immediate`.
        const IMMEDIATE = 1 << 17;
        /// `Modifiers::immediate` is a signed distance in dwords from the next instruction.
        const LABEL = 1 << 18;
        /// A DS instruction with two 8-bit offsets, counted in elements.
        const TWO_OFFSETS = 1 << 19;
        const CLAMP = 1 << 20;
        const OMOD = 1 << 21;
        const OP_SEL = 1 << 22;
        /// `op_sel_hi` makes a source f16 instead of f32, and `op_sel` picks its half.
        const MIX = 1 << 23;
        const SDWA = 1 << 24;
        const DPP = 1 << 25;
        const NO_E64 = 1 << 26;
    }
}

/// What may stand in an operand's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandClass {
    Vgpr,
    /// Any scalar register, `vcc`, `exec` and `m0` included.
    Sgpr,
    /// A scalar register or a constant.
    ScalarSource,
    /// Any register or a constant, as far as the form allows.
    Source,
    /// Always a 32-bit literal.
    Literal,
}

/// How an operand's bits are read, which decides its inline constants and modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    B16,
    F16,
    PackedB16,
    PackedF16,
    /// Also each dword of a tuple wider than two.
    B32,
    F32,
    /// A literal is zero-extended.
    B64,
    /// A literal is sign-extended.
    I64,
    /// A literal is the high half.
    F64,
    /// One bit a lane.
    LaneMask,
}

impl ValueType {
    /// Whether a source of this type takes `neg` and `abs`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::PackedF16 | Self::F32 | Self::F64)
    }
}

/// One explicit def or use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandInfo {
    pub class: OperandClass,
    /// Zero where the rest of the instruction decides. A lane mask's is given for 64 lanes.
    pub dwords: u8,
    pub value_type: ValueType,
    /// May be `Operand::Off`.
    pub optional: bool,
}

/// One row of the instruction table.
#[derive(Debug)]
pub struct OpcodeInfo {
    /// The newest spelling; see [`Opcode::mnemonic_on`].
    pub mnemonic: &'static str,
    pub format: Format,
    pub defs: &'static [OperandInfo],
    pub uses: &'static [OperandInfo],
    pub flags: Flags,
    /// Gives the same result when the first two uses change places.
    pub commuted: Option<Opcode>,
    pub(crate) numbers: [u16; Generation::COUNT],
}

impl Opcode {
    /// The number in the native format, if the generation has this instruction.
    pub fn number(self, generation: Generation) -> Option<u16> {
        Some(self.info().numbers[generation as usize]).filter(|&number| number != GONE)
    }

    pub fn exists_on(self, generation: Generation) -> bool {
        self.number(generation).is_some()
    }

    pub fn format(self) -> Format {
        self.info().format
    }

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    pub fn mnemonic_on(self, generation: Generation) -> &'static str {
        FORMER_MNEMONICS
            .iter()
            .find(|&&(opcode, last, _)| opcode == self && generation <= last)
            .map_or(self.info().mnemonic, |&(_, _, mnemonic)| mnemonic)
    }
}

pub(crate) const GONE: u16 = u16::MAX;

/// Carries each number forward to the later generations.
pub(crate) const fn numbers(changes: &[(Generation, u16)]) -> [u16; Generation::COUNT] {
    let mut numbers = [GONE; Generation::COUNT];
    let mut change = 0;
    while change < changes.len() {
        let mut generation = changes[change].0 as usize;
        while generation < Generation::COUNT {
            numbers[generation] = changes[change].1;
            generation += 1;
        }
        change += 1;
    }
    numbers
}

impl Flags {
    /// Adds what follows from the format.
    pub(crate) const fn completed(self, format: Format) -> Self {
        let scalar = format.is_scalar_alu() || matches!(format, Format::Smem);
        if scalar || self.contains(Self::IGNORES_EXEC) { self } else { self.union(Self::READS_EXEC) }
    }
}

macro_rules! instructions {
    ($($format:ident { $(
        $name:ident $mnemonic:literal [$($generation:ident $number:expr),*]
        [$($def:ident)*] [$($use:ident)*] [$($flag:ident)*] $($commuted:ident)?;
    )* })*) => {
        /// An instruction's name, whatever its form and generation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Opcode { $($($name,)*)* }

        static TABLE: [OpcodeInfo; Opcode::ALL.len()] = [$($(OpcodeInfo {
            mnemonic: $mnemonic,
            format: Format::$format,
            defs: &[$($def),*],
            uses: &[$($use),*],
            flags: Flags::empty()$(.union(Flags::$flag))*.completed(Format::$format),
            commuted: instructions!(@commuted $($commuted)?),
            numbers: numbers(&[$((Generation::$generation, $number)),*]),
        },)*)*];

        impl Opcode {
            /// Every opcode, in the order of its discriminant.
            pub const ALL: &'static [Opcode] = &[$($(Opcode::$name,)*)*];

            #[inline]
            pub fn info(self) -> &'static OpcodeInfo {
                &TABLE[self as usize]
            }
        }
    };
    (@commuted) => { None };
    (@commuted $name:ident) => { Some(Opcode::$name) };
}
pub(crate) use instructions;

/// The table's names for operands: `V_` a VGPR, `S_` a scalar register, `SC_` that or a constant, no prefix any source.
pub(crate) mod operands {
    use super::{OperandClass, OperandInfo, ValueType};

    macro_rules! operands {
        ($optional:literal: $($name:ident = $class:ident $dwords:literal $type:ident),* $(,)?) => {$(
            pub(crate) const $name: OperandInfo = OperandInfo {
                class: OperandClass::$class,
                dwords: $dwords,
                value_type: ValueType::$type,
                optional: $optional,
            };
        )*};
    }

    operands! { false:
        B16 = Source 1 B16, F16 = Source 1 F16, PK_B16 = Source 1 PackedB16, PK_F16 = Source 1 PackedF16,
        B32 = Source 1 B32, F32 = Source 1 F32, B64 = Source 2 B64, I64 = Source 2 I64, F64 = Source 2 F64,
        V_B16 = Vgpr 1 B16, V_F16 = Vgpr 1 F16, V_PK_B16 = Vgpr 1 PackedB16, V_PK_F16 = Vgpr 1 PackedF16,
        V_B32 = Vgpr 1 B32, V_F32 = Vgpr 1 F32, V_B64 = Vgpr 2 B64, V_I64 = Vgpr 2 I64, V_F64 = Vgpr 2 F64,
        V_B96 = Vgpr 3 B32, V_B128 = Vgpr 4 B32, V_ANY = Vgpr 0 B32,
        S_B32 = Sgpr 1 B32, S_B64 = Sgpr 2 B64, S_B128 = Sgpr 4 B32, S_B256 = Sgpr 8 B32, S_B512 = Sgpr 16 B32,
        SC_B32 = ScalarSource 1 B32, SC_B64 = ScalarSource 2 B64, SC_I64 = ScalarSource 2 I64,
        LITERAL_B32 = Literal 1 B32, LITERAL_F16 = Literal 1 F16, LITERAL_F32 = Literal 1 F32,
        MASK = Sgpr 2 LaneMask,
    }
    operands! { true:
        V_ADDRESS = Vgpr 0 B32, S_BASE32 = Sgpr 1 B32, S_BASE64 = Sgpr 2 B64, S_OFFSET = Sgpr 1 B32,
        V_RETURN32 = Vgpr 1 B32, V_RETURN64 = Vgpr 2 B64, V_RETURN_ANY = Vgpr 0 B32,
        S_RETURN32 = Sgpr 1 B32, S_RETURN64 = Sgpr 2 B64,
    }
}
