//! What a row of the instruction table says, and the macro that turns rows into [`Opcode`].

use crate::table::{FORMER_MNEMONICS, Opcode, RESPELLINGS};
use crate::{Family, Features, Generation, Processor, Target};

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
    pub struct Flags: u64 {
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
        /// The def may not overlap a use. The same holds for `MATRIX` and `WAVE_MATRIX`, whose C may be the def itself.
        const EARLY_CLOBBER = 1 << 15;
        /// A 16-bit result leaves the other half of its register as it was, where most clear it. Only from gfx9
        /// on; see [`Opcode::keeps_high_half`].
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
        /// Has a [`MatrixShape`](crate::MatrixShape). Reads and writes every lane, whatever the mask says.
        const MATRIX = 1 << 27;
        /// A matrix instruction with two scales, which a prefix of two dwords holds.
        const SCALED = 1 << 28;
        const DOT = 1 << 29;
        const TRANSCENDENTAL = 1 << 30;
        /// Both defs are also read.
        const SWAPS = 1 << 31;
        /// A load whose data goes to LDS, from the address in `m0` on.
        const TO_LDS = 1 << 32;
        /// The data is the 16-bit channels that the mnemonic ends with, two to a register unless they are unpacked.
        const PACKED_D16 = 1 << 33;
        /// `Modifiers::immediate` is the result for each of the eight values of the three sources, the first highest.
        const TRUTH_TABLE = 1 << 34;
        /// Bit 3 of `op_sel` picks the half of the destination to write.
        const DESTINATION_SEL = 1 << 35;
        /// Bits 2 and 3 of `op_sel` pick the byte of the destination to write.
        const BYTE_SEL = 1 << 36;
        /// SDWA picks a part of the source only.
        const SDWA_SOURCE_ONLY = 1 << 37;
        /// Has no DPP form, though others of its format and width have.
        const NO_DPP = 1 << 38;
        /// Bits 0 and 1 of `op_sel` are DPP's `fi` and `bound_ctrl`.
        const PERMUTES_LANES = 1 << 39;
        /// WMMA, or with `READS_DESTINATION` its sparse kin, whose `op_sel` picks a part of the index. The result may
        /// not overlap A or B. The row's widths are those of gfx12 in wave32.
        const WAVE_MATRIX = 1 << 40;
        /// A load that transposes a matrix. The row's width is that of wave32.
        const LOADS_MATRIX = 1 << 41;
        /// `neg` on either of the first two sources says that its elements are signed.
        const NEG_MEANS_SIGNED = 1 << 42;
        /// The source is `m0` or an inline integer.
        const NAMES_BARRIER = 1 << 43;
        /// The immediate is written in hexadecimal, however small.
        const HEXADECIMAL = 1 << 44;
    }
}

/// What may stand in an operand's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandClass {
    /// With a unified register file, the data of a memory instruction may be AGPRs instead.
    Vgpr,
    Agpr,
    /// A matrix operand: VGPRs or AGPRs. Without a unified register file, a result is AGPRs.
    Vector,
    /// A matrix instruction's C: in the same file as the result, or an inline constant.
    Accumulator,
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
    Bf16,
    PackedBf16,
    /// Also each dword of a tuple wider than two.
    B32,
    F32,
    /// Two dwords. A constant is 32 bits, in the first.
    PackedB32,
    PackedF32,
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
        use ValueType::*;
        matches!(self, F16 | PackedF16 | Bf16 | PackedBf16 | F32 | PackedF32 | F64)
    }

    pub const fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::Bf16)
    }

    /// Whether a constant of this type has 64 bits.
    pub const fn is_64_bit(self) -> bool {
        matches!(self, Self::B64 | Self::I64 | Self::F64 | Self::LaneMask)
    }

    pub const fn is_packed(self) -> bool {
        matches!(self, Self::PackedB16 | Self::PackedF16 | Self::PackedBf16 | Self::PackedB32 | Self::PackedF32)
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

impl OperandInfo {
    pub(crate) fn takes_vgprs(&self) -> bool {
        matches!(self.class, OperandClass::Vgpr | OperandClass::Source)
    }
}

/// One row of the instruction table.
#[derive(Clone, Copy, Debug)]
pub struct OpcodeInfo {
    /// The spelling of gfx942, or of the nearest family that has it; see [`Opcode::mnemonic_on`].
    pub mnemonic: &'static str,
    pub format: Format,
    pub defs: &'static [OperandInfo],
    pub uses: &'static [OperandInfo],
    pub flags: Flags,
    /// Gives the same result when the first two uses change places.
    pub commuted: Option<Opcode>,
    pub(crate) numbers: [u16; Family::COUNT],
    pub(crate) needs: Features,
}

impl Opcode {
    /// The number in the native format, if any of the family's processors may have this instruction.
    pub(crate) fn number(self, family: Family) -> Option<u16> {
        Some(self.info().numbers[family as usize]).filter(|&number| number != GONE)
    }

    #[inline]
    pub fn exists_on(self, target: &Target) -> bool {
        self.number(target.family()).is_some() && target.has(self.info().needs)
    }

    /// The processors that have this instruction.
    pub fn processors(self) -> impl Iterator<Item = &'static Processor> {
        Processor::all().iter().filter(move |processor| self.exists_on(&Target::new(processor)))
    }

    /// Whether a 16-bit result leaves the other half of its register alone. For `v_mac_f16`, `v_madmk_f16` and
    /// `v_madak_f16` on gfx9 this is what LLVM says; AMD's pseudocode clears that half, so rely on neither.
    pub fn keeps_high_half(self, target: &Target) -> bool {
        match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => false,
            Generation::Gfx9 => self.has(Flags::KEEPS_HIGH_HALF),
            _ => self.halves() & crate::halves::RESULT != 0,
        }
    }

    #[inline]
    pub fn format(self) -> Format {
        self.info().format
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    /// Whether it is one of the `ds_gws_*` instructions, which synchronise the waves of a whole grid.
    pub fn is_global_wave_sync(self) -> bool {
        use Opcode::*;
        matches!(self, DsGwsInit | DsGwsBarrier | DsGwsSemaBr | DsGwsSemaV | DsGwsSemaP | DsGwsSemaReleaseAll)
    }

    pub fn mnemonic_on(self, family: Family) -> &'static str {
        if family.generation() >= Generation::Gfx10 {
            let start = RESPELLINGS.partition_point(|&(opcode, _, _)| opcode < self);
            let own = RESPELLINGS[start..].iter().take_while(|&&(opcode, _, _)| opcode == self);
            let newest = own.filter(|&&(_, first, _)| family.descends_from(first)).last();
            return newest.map_or(self.info().mnemonic, |&(_, _, mnemonic)| mnemonic);
        }
        FORMER_MNEMONICS
            .iter()
            .find(|&&(opcode, last, _)| opcode == self && last.descends_from(family))
            .map_or(self.info().mnemonic, |&(_, _, mnemonic)| mnemonic)
    }
}

pub(crate) const GONE: u16 = u16::MAX;

/// Carries each number over to the families that descend from its own.
pub(crate) const fn numbers(changes: &[(Family, u16)]) -> [u16; Family::COUNT] {
    let mut numbers = [GONE; Family::COUNT];
    let (mut index, mut next) = (0, 0);
    while index < Family::COUNT {
        if next < changes.len() && changes[next].0 as usize == index {
            numbers[index] = changes[next].1;
            next += 1;
        } else if let Some(parent) = Family::ALL[index].parent() {
            numbers[index] = numbers[parent as usize];
        }
        index += 1;
    }
    assert!(next == changes.len(), "a row names its families in their order");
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
        $name:ident $mnemonic:literal [$($family:ident $number:tt $($respelling:literal)?),*] $(if $feature:ident)?
        [$($def:ident)*] [$($use:ident)*] [$($flag:ident)*] $($commuted:ident)?;
    )* })*) => {
        /// An instruction's name, whatever its form and generation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Opcode { $($($name,)*)* }

        static TABLE: [PackedRow; Opcode::ALL.len()] = PackedRow::pack(&[$($(OpcodeInfo {
            mnemonic: $mnemonic,
            format: Format::$format,
            defs: &[$($def),*],
            uses: &[$($use),*],
            flags: Flags::empty()$(.union(Flags::$flag))*.completed(Format::$format),
            commuted: instructions!(@commuted $($commuted)?),
            numbers: numbers(&[$((Family::$family, $number)),*]),
            needs: Features::empty()$(.union(Features::$feature))?,
        },)*)*]);

        static MNEMONICS: &str = concat!($($($mnemonic,)*)*);

        /// New spellings, each with the first family that uses it, in the order of the opcodes and then oldest first.
        pub(crate) static RESPELLINGS: &[(Opcode, Family, &str)] =
            &[$($($($((Opcode::$name, Family::$family, $respelling),)?)*)*)*];

        impl Opcode {
            /// Every opcode, in the order of its discriminant.
            pub const ALL: &'static [Opcode] = &[$($(Opcode::$name,)*)*];

            #[inline(always)]
            pub fn info(self) -> OpcodeInfo {
                TABLE[self as usize].unpack(MNEMONICS)
            }
        }
    };
    (@commuted) => { None };
    (@commuted $name:ident) => { Some(Opcode::$name) };
}
pub(crate) use instructions;

/// The table's names for operands: `V_` a VGPR, `S_` a scalar register, `SC_` that or a constant, no prefix any source,
/// `A_` an AGPR, `M_` a matrix, `C_` an accumulator.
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
        BF16 = Source 1 Bf16, PK_BF16 = Source 1 PackedBf16, PK_B32 = Source 2 PackedB32, PK_F32 = Source 2 PackedF32,
        V_PK_BF16 = Vgpr 1 PackedBf16, V_PK_B32 = Vgpr 2 PackedB32, V_PK_F32 = Vgpr 2 PackedF32,
        V_B192 = Vgpr 6 B32, V_B512 = Vgpr 16 B32, V_B1024 = Vgpr 32 B32, A_B32 = Agpr 1 B32,
        M_B32 = Vector 1 B32, M_B64 = Vector 2 B32, M_B128 = Vector 4 B32, M_B256 = Vector 8 B32,
        M_B512 = Vector 16 B32, M_B1024 = Vector 32 B32, M_FORMAT = Vector 0 B32,
        C_F32X4 = Accumulator 4 F32, C_F32X16 = Accumulator 16 F32, C_F32X32 = Accumulator 32 F32,
        C_B32X4 = Accumulator 4 B32, C_B32X16 = Accumulator 16 B32, C_B32X32 = Accumulator 32 B32,
        C_F64X1 = Accumulator 2 F64, C_F64X4 = Accumulator 8 F64,
        S_F16 = Sgpr 1 F16, S_F32 = Sgpr 1 F32, S_B96 = Sgpr 3 B32, SC_B16 = ScalarSource 1 B16,
        SC_F16 = ScalarSource 1 F16, SC_F32 = ScalarSource 1 F32,
        V_BF16 = Vgpr 1 Bf16, V_B256 = Vgpr 8 B32, V_F16X8 = Vgpr 4 PackedF16, V_F16X16 = Vgpr 8 PackedF16,
        V_BF16X8 = Vgpr 4 PackedBf16, V_BF16X16 = Vgpr 8 PackedBf16, C_F32X8 = Accumulator 8 F32,
        C_B32X8 = Accumulator 8 B32, C_F16X8 = Accumulator 4 PackedF16, C_BF16X8 = Accumulator 4 PackedBf16,
    }
    operands! { true:
        V_ADDRESS = Vgpr 0 B32, S_BASE32 = Sgpr 1 B32, S_BASE64 = Sgpr 2 B64, S_OFFSET = Sgpr 1 B32,
        V_RETURN32 = Vgpr 1 B32, V_RETURN64 = Vgpr 2 B64, V_RETURN_ANY = Vgpr 0 B32,
        S_RETURN32 = Sgpr 1 B32, S_RETURN64 = Sgpr 2 B64,
    }
}
