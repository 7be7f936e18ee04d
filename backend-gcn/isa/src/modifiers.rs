//! The forms of an instruction, and everything in it but its opcode and operands.

use crate::dpp::Dpp;

/// Which of its encodings a vector ALU instruction takes. Every other instruction is `Native`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Form {
    /// The opcode's own format: `_e32` for VOP1, VOP2 and VOPC.
    #[default]
    Native,
    /// VOP3. For an opcode that is VOP3 or VOP3P by nature, the same as `Native`.
    E64,
    Sdwa,
    Dpp,
    /// The VOP2 encoding that some families have of an opcode that is VOP3 in the table.
    Short,
    Dpp8,
    /// VOP3 or VOP3P, with a third dword for DPP.
    E64Dpp,
    E64Dpp8,
}

impl Form {
    pub const ALL: [Self; 8] =
        [Self::Native, Self::E64, Self::Sdwa, Self::Dpp, Self::Short, Self::Dpp8, Self::E64Dpp, Self::E64Dpp8];

    /// Whether the first source comes from another lane.
    #[inline]
    pub const fn is_any_dpp(self) -> bool {
        matches!(self, Self::Dpp | Self::Dpp8 | Self::E64Dpp | Self::E64Dpp8)
    }

    pub const fn is_dpp8(self) -> bool {
        matches!(self, Self::Dpp8 | Self::E64Dpp8)
    }
}

/// How far an access must be coherent, with `Features::TEMPORAL_HINTS`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CacheScope {
    #[default]
    ComputeUnit,
    ShaderEngine,
    Device,
    System,
}

impl CacheScope {
    pub const ALL: [Self; 4] = [Self::ComputeUnit, Self::ShaderEngine, Self::Device, Self::System];
}

/// `omod`: the factor by which a float result is multiplied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OutputModifier {
    #[default]
    None,
    Times2,
    Times4,
    Half,
}

/// The part of a dword that SDWA reads or writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SdwaSelect {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

/// What becomes of the bits of the destination that SDWA does not write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SdwaUnused {
    #[default]
    Pad,
    SignExtend,
    Preserve,
}

impl OutputModifier {
    pub const ALL: [Self; 4] = [Self::None, Self::Times2, Self::Times4, Self::Half];
}

impl SdwaSelect {
    pub const ALL: [Self; 7] =
        [Self::Byte0, Self::Byte1, Self::Byte2, Self::Byte3, Self::Word0, Self::Word1, Self::Dword];
}

impl SdwaUnused {
    pub const ALL: [Self; 3] = [Self::Pad, Self::SignExtend, Self::Preserve];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub destination: SdwaSelect,
    pub unused: SdwaUnused,
    pub sources: [SdwaSelect; 2],
    /// Whether to sign-extend the selected part of an integer, as one bit for each source.
    pub sign_extend: u8,
}

/// The shape of an image, which an instruction names from gfx10 on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dimension {
    #[default]
    Line,
    Plane,
    Volume,
    Cube,
    LineArray,
    PlaneArray,
    Multisampled,
    MultisampledArray,
}

impl Dimension {
    pub const ALL: [Self; 8] = {
        use Dimension::*;
        [Line, Plane, Volume, Cube, LineArray, PlaneArray, Multisampled, MultisampledArray]
    };
    pub(crate) const NAMES: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

    /// The number of coordinates. A cube's face, an array's slice and a sample index each count as one.
    pub fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    pub(crate) fn is_multisampled(self) -> bool {
        matches!(self, Self::Multisampled | Self::MultisampledArray)
    }

    /// The number of coordinates that have gradients.
    pub fn axes(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }
}

bitflags::bitflags! {
    /// The modifiers of buffer and image instructions that only hand-written code has.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ResourceFlags: u8 {
        /// The resource has 128 bits.
        const R128 = 1 << 0;
        /// One more dword of the result says whether the texture was resident.
        const TFE = 1 << 1;
        /// That dword also warns of a level of detail that is too low.
        const LWE = 1 << 2;
    }
}

impl ResourceFlags {
    pub(crate) const NAMES: [(Self, &str); 3] = [(Self::R128, "r128"), (Self::TFE, "tfe"), (Self::LWE, "lwe")];
}

/// What a WMMA instruction of CDNA 5 says about one of its factors, A or B.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FactorOptions(pub u8);

impl FactorOptions {
    /// The names of the formats of scales, in the order of their numbers.
    pub const SCALE_FORMATS: [&str; 3] = ["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"];
    pub(crate) const SCALE_ROWS: [&str; 2] = ["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"];

    pub fn new(is_reused: bool, scale_row: u8, scale_format: u8) -> Self {
        Self(u8::from(is_reused) | (scale_row & 1) << 1 | (scale_format & 3) << 2)
    }

    /// The hint that the next instruction has the same factor.
    pub fn is_reused(self) -> bool {
        self.0 & 1 != 0
    }

    /// Which 16 lanes hold the scales.
    pub fn scale_row(self) -> u8 {
        self.0 >> 1 & 1
    }

    /// The format of the scales: 0 is E8M0, 1 is E5M3 and 2 is E4M3.
    pub fn scale_format(self) -> u8 {
        self.0 >> 2
    }
}

/// All the fields of an instruction but its opcode and operands. Those that its format does not take keep their
/// defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers {
    /// Bytes added to an address, on every generation; with `Flags::TWO_OFFSETS`, `offset0` in elements.
    pub offset: i32,
    /// With `Flags::TWO_OFFSETS`, the second offset. Buffer and image instructions keep their [`ResourceFlags`] here.
    pub offset1: u8,
    /// The `simm16` of SOPK and SOPP.
    pub immediate: u16,
    /// The cache bit `glc`, which is spelled `sc0` with `Features::CACHE_SCOPES`.
    pub glc: bool,
    /// The cache bit `slc`, which is spelled `nt` with `Features::CACHE_SCOPES`.
    pub slc: bool,
    /// The cache bit `scc`, which is spelled `sc1` with `Features::CACHE_SCOPES`.
    pub scc: bool,
    pub dlc: bool,
    pub scope: CacheScope,
    /// `nv`: the memory does not change while the kernel runs, or no other wave reads it.
    pub non_volatile: bool,
    /// The offset in a register counts elements of the access's size, and not bytes.
    pub scale_offset: bool,
    pub addr64: bool,
    /// For SMEM on gfx9, this asks for the encoding with both offsets although the immediate one is zero.
    pub offen: bool,
    pub idxen: bool,
    pub gds: bool,
    /// Negates sources, with one bit for each. For packed instructions this is `neg_lo`.
    pub neg: u8,
    pub neg_hi: u8,
    pub abs: u8,
    /// Picks the high half of 16-bit operands, with one bit for each source; in VOP3, bit 3 is the destination's. With
    /// `Features::TRUE_16_BIT` it does so in every form.
    ///
    /// A swap of lanes keeps `fi` and `bound_ctrl` here. A scaled matrix instruction keeps the low bit of each scale's
    /// byte index here, and the high bit in `op_sel_hi`.
    pub op_sel: u8,
    /// As `op_sel`, for the high half of a packed result. [`Instruction::new`](crate::Instruction::new) sets the bit of
    /// every source.
    pub op_sel_hi: u8,
    pub clamp: bool,
    pub omod: OutputModifier,
    pub sdwa: Sdwa,
    pub dpp: Dpp,
    /// MTBUF: the data format, and the number format shifted left by four. From gfx10 on, one number for both.
    pub buffer_format: u8,
    pub dmask: u8,
    pub unorm: bool,
    pub da: bool,
    /// The image's dimension, which replaces `da` from gfx10 on.
    pub dimension: Dimension,
    pub a16: bool,
    pub d16: bool,
    /// With `abid`, the broadcast of a matrix instruction's A: in each group of `1 << cbsz` blocks, block `abid` stands
    /// for all. Where the factors' formats are `Element::Chosen`, `cbsz` chooses A's and `blgp` B's.
    pub cbsz: u8,
    pub abid: u8,
    /// The pattern in which lanes share a matrix instruction's B. For f64 on gfx942 and later, it has instead a bit for
    /// each source, which negates that source.
    pub blgp: u8,
    pub factors: [FactorOptions; 2],
}

impl Modifiers {
    /// The field `th`, with `Features::TEMPORAL_HINTS`. Its bits are `glc`, `slc` and `dlc`, so `glc` still makes an
    /// atomic return.
    pub fn temporal_hint(&self) -> u8 {
        u8::from(self.glc) | u8::from(self.slc) << 1 | u8::from(self.dlc) << 2
    }

    pub fn set_temporal_hint(&mut self, hint: u8) {
        [self.glc, self.slc, self.dlc] = [1, 2, 4].map(|bit| hint & bit != 0);
    }
}
