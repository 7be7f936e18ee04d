//! The columns of the instruction table that describe an opcode's encoding, flags and operands.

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
    /// The instructions of the tensor data mover, which have only scalar operands.
    Tensor,
    Export,
    /// Interpolation that reads its parameters from LDS.
    Vintrp,
    /// Interpolation that reads its parameters from the lanes of a quad.
    Vinterp,
    /// Loads from LDS at an address in `m0`.
    Ldsdir,
}

impl Format {
    /// Scalar arithmetic and program control.
    pub const fn is_scalar_alu(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc | Self::Sopp)
    }

    pub const fn is_vector_alu(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc | Self::Vop3 | Self::Vop3p | Self::Vintrp | Self::Vinterp)
    }

    /// Everything that goes through the vector memory unit; LDS does not.
    pub const fn is_vector_memory(self) -> bool {
        matches!(
            self,
            Self::Flat | Self::Global | Self::Scratch | Self::Mubuf | Self::Mtbuf | Self::Mimg | Self::Tensor
        )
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
        /// Set for every vector instruction that obeys `exec`.
        const READS_EXEC = 1 << 3;
        const WRITES_EXEC = 1 << 4;
        const READS_M0 = 1 << 5;
        const WRITES_M0 = 1 << 6;
        /// A vector instruction that runs whatever `exec` says.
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
        /// Has no VOP3 encoding, though its format is VOP1, VOP2 or VOPC.
        const NO_E64 = 1 << 26;
        /// Has a [`MatrixShape`](crate::MatrixShape). Reads and writes every lane, whatever `exec` says.
        const MATRIX = 1 << 27;
        /// A matrix instruction with two scales, which a prefix of two dwords holds.
        const SCALED = 1 << 28;
        /// A dot product.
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
        /// A WMMA instruction or, with `READS_DESTINATION`, a sparse SWMMAC one, whose `op_sel` picks a part of the
        /// index. The result may not overlap A or B. The row's widths are those of gfx12 in wave32.
        const WAVE_MATRIX = 1 << 40;
        /// A load that transposes a matrix. The row's width is that of wave32.
        const LOADS_MATRIX = 1 << 41;
        /// `neg` on either of the first two sources says that its elements are signed.
        const NEG_MEANS_SIGNED = 1 << 42;
        /// The source is `m0` or an inline integer.
        const NAMES_BARRIER = 1 << 43;
        /// The immediate is written in hexadecimal, however small.
        const HEXADECIMAL = 1 << 44;
        /// The first two sources are in the opposite of the usual order, as in `v_subrev_f32` and `v_lshlrev_b32`.
        const REVERSED = 1 << 45;
        /// With `TWO_OFFSETS`, the offsets count units of 64 elements.
        const STRIDE_64 = 1 << 46;
        /// A scalar memory instruction whose base is a buffer resource.
        const SCALAR_BUFFER = 1 << 47;
        /// An image gather, which gives four texels whatever `dmask` says.
        const GATHER = 1 << 48;
        /// A wait that takes a part of its count from an SGPR.
        const COUNT_IN_SGPR = 1 << 49;
        /// A move or swap that adds `m0` to the numbers of its registers.
        const RELATIVE = 1 << 50;
        /// The def receives `exec` as it was before the instruction changed it.
        const SAVES_EXEC = 1 << 51;
        /// Applies one operation to both halves of its operands.
        const PACKED = 1 << 52;
        /// A vector minimum, maximum or median.
        const MIN_MAX = 1 << 53;
        /// An image load or store that converts no channels, so that `d16` means nothing for it.
        const NO_D16 = 1 << 54;
        /// A vector conversion between types.
        const CONVERSION = 1 << 55;
        /// A test of a ray against a node of a bounding volume hierarchy. Its only modifier is `a16`.
        const RAY = 1 << 56;
        /// `s_atc_probe`, whose immediate stands before its address.
        const PROBE = 1 << 57;
        /// Counted by `asynccnt`. Those of the GLOBAL format copy to or from an LDS address that each lane gives.
        const ASYNCHRONOUS = 1 << 62;
        /// `op_sel` is the number `scale_sel`, which picks the lanes and the bytes that hold a conversion's scales.
        const SCALE_SEL = 1 << 63;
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
    /// Always a literal.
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
    /// Any 32 bits. Tuples of more than two dwords have this type too.
    B32,
    F32,
    /// Two dwords. A constant is 32 bits, in the first.
    PackedB32,
    PackedF32,
    /// A 32-bit literal is zero-extended.
    B64,
    /// A 32-bit literal is sign-extended.
    I64,
    /// A 32-bit literal is the high half.
    F64,
    /// A mask with one bit for each lane.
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
    /// The width, or zero if the rest of the instruction decides it. A lane mask's width is that of wave64.
    pub dwords: u8,
    pub value_type: ValueType,
    /// Whether the operand may be `Operand::Off`.
    pub optional: bool,
}

impl OperandInfo {
    pub(crate) fn takes_vgprs(&self) -> bool {
        matches!(self.class, OperandClass::Vgpr | OperandClass::Source)
    }
}

impl Flags {
    /// Adds the flags that follow from the format.
    pub(crate) const fn completed(self, format: Format) -> Self {
        let scalar = format.is_scalar_alu() || matches!(format, Format::Smem);
        if scalar || self.contains(Self::IGNORES_EXEC) { self } else { self.union(Self::READS_EXEC) }
    }
}
