//! The processor table.

use std::fmt;
use std::sync::OnceLock;

use crate::{Family, Features, Generation, Hazards, Speeds, nearest};

/// One row of the processor table. Its figures are for one mode; see [`Processor::in_mode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub family: Family,
    /// Major, minor and stepping.
    pub version: [u8; 3],
    /// The version of a generic target, whose code runs on several processors and needs code object version 6. It is
    /// zero for a real processor.
    pub generic_version: u8,
    pub features: Features,
    /// The hazards in either wave size. [`Target::has_hazard`](crate::Target::has_hazard) knows which apply.
    pub(crate) hazards: Hazards,
    /// The `EF_AMDGPU_MACH` field of the ELF flags.
    pub elf_mach: u32,
    pub wave_size: u32,
    /// How many numbered SGPRs code may always use. `vcc` and the other special registers come on top.
    pub sgprs: u32,
    /// How many VGPRs an instruction can name.
    pub vgprs: u32,
    pub agprs: u32,
    /// The size of the register file that the waves of a SIMD share, counted as by [`Processor::vector_registers`].
    pub vector_file: u32,
    /// The units in which the kernel descriptor counts registers.
    pub sgpr_granule: u32,
    pub vgpr_granule: u32,
    /// The unit in which a wave is given its part of the vector file.
    pub vgpr_block: u32,
    /// How many different scalar values a vector instruction can read.
    pub constant_bus_width: u8,
    /// The most LDS that one work-group can have.
    pub lds_bytes: u32,
    /// The unit, in bytes, in which LDS is handed out.
    pub lds_granule: u32,
    /// The unit, in bytes for a whole wave, in which scratch is handed out.
    pub scratch_granule: u32,
    /// The width of `COMPUTE_TMPRING_SIZE.WAVESIZE`, which counts a wave's granules of scratch.
    scratch_size_bits: u32,
    pub max_waves_per_simd: u32,
    /// Over how many compute units a work-group is spread: two in WGP mode. They then count as one everywhere else.
    pub joined_compute_units: u32,
    pub simds_per_compute_unit: u32,
    pub speeds: Speeds,
    /// The most SGPRs, reserved ones included, that allow ten waves, nine, and so on.
    sgpr_occupancy_steps: &'static [u32],
}

macro_rules! features {
    ($($name:ident)*) => { Features::empty()$(.union(Features::$name))* };
}

macro_rules! hazards {
    ($($name:ident)*) => { Hazards::empty()$(.union(Hazards::$name))* };
}

impl Processor {
    /// The SGPR count that every kernel must ask for with `Features::SGPR_INIT_BUG`.
    pub const SGPRS_WITH_INIT_BUG: u32 = 96;
    /// The occupancy, in waves for each SIMD, that the first of `sgpr_occupancy_steps` allows.
    const MAX_WAVES: u32 = 10;

    /// Makes a named processor from one of the templates below.
    const fn row(self, name: &'static str, aliases: &'static [&'static str], version: [u8; 3], elf_mach: u32) -> Self {
        Self { name, aliases, version, elf_mach, ..self }
    }

    const fn with(self, features: Features) -> Self {
        Self { features: self.features.union(features), ..self }
    }

    const fn with_sgpr_init_bug(self) -> Self {
        // Six of those SGPRs go to `vcc`, `xnack_mask` and `flat_scratch`.
        Self { sgprs: Self::SGPRS_WITH_INIT_BUG - 6, ..self.with(Features::SGPR_INIT_BUG) }
    }

    /// The same processor with a vector register file one and a half times as large.
    const fn with_large_vgpr_file(self) -> Self {
        Self { vector_file: self.vector_file * 3 / 2, vgpr_block: self.vgpr_block * 3 / 2, ..self }
    }

    const fn with_speeds(self, speeds: Speeds) -> Self {
        Self { speeds, ..self }
    }

    const fn with_double_passes(self, double_passes: u32) -> Self {
        self.with_speeds(Speeds { double_passes, ..self.speeds })
    }

    const fn without(self, features: Features) -> Self {
        Self { features: self.features.difference(features), ..self }
    }

    const fn with_hazards(self, hazards: Hazards) -> Self {
        Self { hazards: self.hazards.union(hazards), ..self }
    }

    const fn without_hazards(self, hazards: Hazards) -> Self {
        Self { hazards: self.hazards.difference(hazards), ..self }
    }
}

// The constants from here on are templates, each built on an earlier one. `PROCESSORS` names the real processors.
const GFX6: Processor = Processor {
    name: "",
    aliases: &[],
    family: Family::Gfx6,
    version: [0; 3],
    generic_version: 0,
    features: features!(LDS_NEEDS_M0 ADDR64 GDS MAD_MAC_F32 IMAGES EXTENDED_IMAGES SCALAR_OFFSET_RANGE_BUG),
    hazards: hazards!(WAIT_STATES SMEM_READS_SGPR SMEM_CORRUPTS_VCCZ),
    elf_mach: 0,
    wave_size: 64,
    sgprs: 100,
    vgprs: 256,
    agprs: 0,
    vector_file: 256,
    sgpr_granule: 8,
    vgpr_granule: 4,
    vgpr_block: 4,
    constant_bus_width: 1,
    lds_bytes: 32768,
    lds_granule: 256,
    scratch_granule: 1024,
    scratch_size_bits: 13,
    max_waves_per_simd: 10,
    joined_compute_units: 1,
    simds_per_compute_unit: 4,
    speeds: Speeds::GCN1,
    sgpr_occupancy_steps: &[48, 56, 64, 72, 80],
}
.with(features!(NEGATIVE_LDS_BASE_BUG SCRATCH_RANGE_CHECK FREXP_INFINITY_BUG DIV_SCALE_FLAG_BUG TRIG_REDUCED_RANGE));

const GFX7: Processor = Processor { family: Family::Gfx7, lds_bytes: 65536, lds_granule: 512, ..GFX6 }
    .with(features!(FLAT UNALIGNED_GLOBAL_ACCESS))
    .without(features!(NEGATIVE_LDS_BASE_BUG FREXP_INFINITY_BUG DIV_SCALE_FLAG_BUG))
    .with_hazards(hazards!(WIDE_STORE_DATA))
    .without_hazards(hazards!(SMEM_READS_SGPR));

const GFX8: Processor = Processor { family: Family::Gfx8, sgprs: 102, sgpr_occupancy_steps: &[80, 88, 100], ..GFX7 }
    .with_speeds(Speeds::GCN3)
    .with(features!(INSTRUCTIONS_16_BIT INLINE_INVERSE_TWO_PI SDWA SDWA_MAC DPP INTEGER_CLAMP))
    .without(features!(ADDR64 SCALAR_OFFSET_RANGE_BUG))
    .with_hazards(hazards!(IMPLICIT_M0_READ))
    .without_hazards(hazards!(SMEM_CORRUPTS_VCCZ));

const GFX9: Processor = Processor { family: Family::Gfx9, ..GFX8 }
    .with(features!(FAST_FMA_F32 PACKED_16_BIT SDWA_SCALAR ADD_WITHOUT_CARRY XNACK))
    .with(features!(FLAT_SEGMENTS APERTURE_REGISTERS FLAT_SCRATCH_IS_POINTER))
    .with(features!(UNALIGNED_LDS_ACCESS UNALIGNED_SCRATCH_ACCESS SHIFT_64_BUG GATHER_D16_BUG GWS_AUTO_REPLAY))
    .with(features!(MIN_MAX_DENORMAL_MODES MULTI_DWORD_FLAT_SCRATCH))
    .without(features!(LDS_NEEDS_M0 SDWA_MAC SCRATCH_RANGE_CHECK TRIG_REDUCED_RANGE));

const GFX906: Processor =
    GFX9.with(features!(FMA_MIX FMAC_XNOR DOT_SIGNED DOT_UNSIGNED DOT2_16_BIT DOT2_F16 SRAMECC)).with_double_passes(2);

const CDNA1: Processor = Processor { agprs: 256, ..GFX906 }
    .with(features!(MFMA AGPRS DOT8C_I4 DOT2C_I16 DOT2C_F16 DOT4C_I8 PACKED_FMAC_F16 ATOMIC_FLOAT_ADD))
    .with_hazards(hazards!(AGPR_MOVES));

const CDNA2: Processor = Processor {
    family: Family::Gfx90a,
    vector_file: 512,
    vgpr_granule: 8,
    vgpr_block: 8,
    max_waves_per_simd: 8,
    ..CDNA1
}
.with_speeds(Speeds::CDNA2)
.with(features!(UNIFIED_REGISTER_FILE ALIGNED_TUPLES PACKED_F32 DPP_64_BIT ATOMIC_FLOAT_ADD_RETURNS))
.with(features!(CACHE_BIT_SCC PACKED_WORK_ITEM_IDS KERNARG_PRELOAD THREAD_GROUP_SPLIT BACK_OFF_BARRIER))
.without(features!(EXTENDED_IMAGES GDS GATHER_D16_BUG))
.with_hazards(hazards!(DOT_RESULT MFMA_STORE_DATA))
.without_hazards(hazards!(AGPR_MOVES));

const CDNA3: Processor = Processor { family: Family::Gfx940, speeds: Speeds::CDNA3, ..CDNA2 }
    .with(features!(ARCHITECTED_FLAT_SCRATCH SCRATCH_ANY_ADDRESS CACHE_SCOPES FINE_GRAINED_ATOMICS))
    .with(features!(ATOMIC_FLOAT_DENORMALS SEVERAL_L2_CACHES))
    .without(features!(MAD_MAC_F32 IMAGES))
    .with_hazards(hazards!(SLOW_WIDE_STORE_DATA VALU_COEXECUTION TRANS_FORWARDING DST_SEL_FORWARDING))
    .with_hazards(hazards!(MFMA_ADDEND_FORWARDING))
    .without_hazards(hazards!(WIDE_STORE_DATA));

const CDNA4: Processor = Processor { lds_bytes: 163_840, lds_granule: 1280, speeds: Speeds::CDNA4, ..CDNA3 }
    .with(features!(FP8 FP8_IS_OCP BF16_CONVERSIONS SCALED_CONVERSIONS MFMA_CDNA4 DOT2_BF16 BITOP3 PERMLANE_SWAP))
    .with(features!(MINIMUM3 PRNG SHIFT_AND_PACK BUFFER_ATOMIC_BF16 WIDE_LOADS_TO_LDS LDS_TRANSPOSE))
    .with(features!(PACKED_OP_SEL_BUG))
    .with_hazards(hazards!(MFMA_LONG_LATENCY));

/// The generic target has only the instructions of CDNA 3, but its code must run on CDNA 4 too.
const CDNA3_AND_4: Processor = Processor { hazards: CDNA4.hazards, ..CDNA3 }.with(features!(PACKED_OP_SEL_BUG));

/// The figures of RDNA processors are those of wave32 and WGP mode.
const RDNA1: Processor = Processor {
    family: Family::Gfx10,
    hazards: RDNA1_HAZARDS.union(Hazards::VCMPX_PERMLANE),
    wave_size: 32,
    sgprs: 106,
    vector_file: 1024,
    vgpr_granule: 8,
    vgpr_block: 8,
    constant_bus_width: 2,
    max_waves_per_simd: 20,
    joined_compute_units: 2,
    speeds: Speeds::RDNA1,
    sgpr_occupancy_steps: &[],
    ..GFX9
}
.with(features!(WAVE_MODES DPP8 LITERAL_E64 FMA_MIX FMAC_XNOR PACKED_FMAC_F16 CACHE_BIT_DLC BACK_OFF_BARRIER))
.with(features!(DLC_BYPASSES_L1 FLAT_SCRATCH_IS_HWREG PREFERS_FMAC))
.with(RDNA1_BUGS)
.without(features!(SHIFT_64_BUG GATHER_D16_BUG));

const RDNA1_BUGS: Features = features!(BRANCH_63_BUG FLAT_OFFSET_BUG MISALIGNED_LDS_BUG);
const RDNA1_HAZARDS: Hazards = hazards!(VMEM_TO_SCALAR_WRITE SMEM_TO_VECTOR_WRITE VCMPX_EXEC_WAR LDS_BRANCH_VMEM_WAR);

const RDNA1_WITH_DOTS: Processor =
    RDNA1.with(features!(DOT_SIGNED DOT_UNSIGNED DOT2_16_BIT DOT2_F16 DOT2C_F16 DOT4C_I8));

const RDNA2: Processor =
    Processor { family: Family::Gfx103, vgpr_block: 16, max_waves_per_simd: 16, ..RDNA1_WITH_DOTS }
        .with(features!(SCRATCH_NO_ADDRESS RAYS))
        .without(features!(MAD_MAC_F32 XNACK).union(RDNA1_BUGS))
        .without_hazards(RDNA1_HAZARDS);

const RDNA3: Processor =
    Processor { family: Family::Gfx11, scratch_granule: 256, scratch_size_bits: 15, speeds: Speeds::RDNA3, ..RDNA2 }
        .with(features!(DPP_E64 TRUE_16_BIT DUAL_ISSUE WMMA DOT2_BF16 ATOMIC_FLOAT_ADD ATOMIC_FLOAT_ADD_RETURNS))
        .with(features!(ARCHITECTED_FLAT_SCRATCH SCRATCH_ANY_ADDRESS PACKED_WORK_ITEM_IDS SCRATCH_CARRY_BUG))
        .with(features!(HALF_SELECT_IN_VGPR_NUMBER ATOMIC_FLOAT_DENORMALS))
        .with(RDNA3_BUGS)
        .without(features!(SDWA SDWA_SCALAR DOT_SIGNED DOT2_16_BIT DOT4C_I8 DLC_BYPASSES_L1))
        .with_hazards(hazards!(WMMA_FACTOR VALU_TRANS_USE VALU_PARTIAL_FORWARDING VALU_MASK_WRITE VOPD_SOURCE_PARITY));

const RDNA3_BUGS: Features = features!(MAD_64_OVERLAP_BUG IGNORED_TRAP_BUG);

const RDNA3_5: Processor = RDNA3
    .with(features!(SCALAR_FLOAT DPP_SCALAR_SOURCE EXPORT_PRIORITY_BUG))
    .without(RDNA3_BUGS)
    .without_hazards(hazards!(VALU_TRANS_USE));

const RDNA4: Processor = Processor { family: Family::Gfx12, scratch_size_bits: 18, ..RDNA3_5.with_large_vgpr_file() }
    .with_speeds(Speeds::RDNA4)
    .with(features!(TEMPORAL_HINTS FP8 FP8_IS_OCP MINIMUM3 BUFFER_ATOMIC_BF16 FINE_GRAINED_ATOMICS))
    .with(features!(WORK_GROUP_IDS_IN_TTMPS WMMA_PACKED_RESULTS RESTRICTED_SCALAR_OFFSET))
    .with(features!(GETPC_ZERO_EXTENDS SHADER_CYCLES_64_BIT))
    .without(features!(TRUE_16_BIT GDS SCRATCH_CARRY_BUG EXPORT_PRIORITY_BUG))
    .with_hazards(hazards!(VALU_READ_SGPR VOPD_OVERWRITES_SOURCE SYSTEM_STORE_OVERTAKES))
    .without_hazards(hazards!(VALU_PARTIAL_FORWARDING VALU_MASK_WRITE VOPD_SOURCE_PARITY));

/// CDNA 5 has the pipeline and the encodings of RDNA 4, but only wave32, and only compute units of four SIMDs.
const CDNA5: Processor = Processor {
    family: Family::Gfx125,
    vector_file: 1024,
    vgpr_granule: 16,
    vgpr_block: 16,
    lds_bytes: 327_680,
    lds_granule: 2048,
    joined_compute_units: 1,
    speeds: Speeds::CDNA5,
    ..RDNA4
}
.with(features!(LITERAL_64_BIT DUAL_ISSUE_E64 DUAL_SHARED_SOURCE HIGH_VGPRS ALIGNED_TUPLES XNACK SRAMECC))
.with(features!(PACKED_F32 PACKED_F32_READS_ONE_SGPR FP8_E5M3 BF16_CONVERSIONS BITOP3 PERMLANE_SWAP PRNG))
.with(features!(SHIFT_AND_PACK SCALED_ADDRESSES GLOBAL_SCRATCH WIDE_BUFFER_RESOURCES KERNARG_PRELOAD))
.with(features!(CLUSTERS SYSTEM_ATOMICS SEVERAL_L2_CACHES))
.without(features!(WAVE_MODES IMAGES EXTENDED_IMAGES DOT2_F16 DOT2_BF16 DOT2C_F16 GETPC_ZERO_EXTENDS))
.with_hazards(hazards!(REPLAY_READS_SOURCES TRANS_COEXECUTION WMMA_COEXECUTION HWREG_OVERTAKES_VALU))
.without_hazards(hazards!(VALU_READ_SGPR SYSTEM_STORE_OVERTAKES));

/// Each row is a template with the name, the aliases, the version and the `EF_AMDGPU_MACH` number of a processor.
#[rustfmt::skip]
static PROCESSORS: &[Processor] = &[
    GFX6.row("gfx600", &["tahiti"], [6, 0, 0], 0x20).with(features!(FAST_FMA_F32)).with_double_passes(4),
    GFX6.row("gfx601", &["pitcairn", "verde"], [6, 0, 1], 0x21),
    GFX6.row("gfx602", &["hainan", "oland"], [6, 0, 2], 0x3a),
    GFX7.row("gfx700", &["kaveri", "generic", "generic-hsa"], [7, 0, 0], 0x22),
    GFX7.row("gfx701", &["hawaii"], [7, 0, 1], 0x23).with(features!(FAST_FMA_F32)).with_double_passes(2),
    GFX7.row("gfx702", &[], [7, 0, 2], 0x24).with(features!(FAST_FMA_F32)).with_double_passes(8),
    GFX7.row("gfx703", &["kabini", "mullins"], [7, 0, 3], 0x25),
    GFX7.row("gfx704", &["bonaire"], [7, 0, 4], 0x26),
    GFX7.row("gfx705", &[], [7, 0, 5], 0x3b),
    GFX8.row("gfx801", &["carrizo"], [8, 0, 1], 0x28).with(features!(UNPACKED_D16 FAST_FMA_F32 XNACK)).with_double_passes(2),
    GFX8.row("gfx802", &["iceland", "tonga"], [8, 0, 2], 0x29).with(features!(UNPACKED_D16)).with_sgpr_init_bug(),
    GFX8.row("gfx803", &["fiji", "polaris10", "polaris11"], [8, 0, 3], 0x2a).with(features!(UNPACKED_D16)),
    GFX8.row("gfx805", &["tongapro"], [8, 0, 5], 0x3c).with(features!(UNPACKED_D16)).with_sgpr_init_bug(),
    GFX8.row("gfx810", &["stoney"], [8, 1, 0], 0x2b).with(features!(XNACK GATHER_D16_BUG STORE_D16_BUG)),
    GFX9.row("gfx900", &[], [9, 0, 0], 0x2c).with(features!(MAD_MIX)),
    GFX9.row("gfx902", &[], [9, 0, 2], 0x2d).with(features!(MAD_MIX)),
    GFX9.row("gfx904", &[], [9, 0, 4], 0x2e).with(features!(FMA_MIX)),
    GFX906.row("gfx906", &[], [9, 0, 6], 0x2f),
    CDNA1.row("gfx908", &[], [9, 0, 8], 0x30),
    GFX9.row("gfx909", &[], [9, 0, 9], 0x31).with(features!(MAD_MIX)),
    CDNA2.row("gfx90a", &[], [9, 0, 10], 0x3f),
    GFX9.row("gfx90c", &[], [9, 0, 12], 0x32).with(features!(MAD_MIX)),
    CDNA3.row("gfx942", &[], [9, 4, 2], 0x4c).with(features!(FP8 MFMA_XF32)),
    CDNA4.row("gfx950", &[], [9, 5, 0], 0x4f),
    Processor { generic_version: 1, ..GFX9.row("gfx9-generic", &[], [9, 0, 0], 0x51) },
    Processor { generic_version: 1, ..CDNA3_AND_4.row("gfx9-4-generic", &[], [9, 4, 0], 0x5f) },
    RDNA1.row("gfx1010", &[], [10, 1, 0], 0x33),
    RDNA1_WITH_DOTS.row("gfx1011", &[], [10, 1, 1], 0x34),
    RDNA1_WITH_DOTS.row("gfx1012", &[], [10, 1, 2], 0x35),
    RDNA1.row("gfx1013", &[], [10, 1, 3], 0x42).with(features!(RAYS)),
    RDNA2.row("gfx1030", &[], [10, 3, 0], 0x36),
    RDNA2.row("gfx1031", &[], [10, 3, 1], 0x37),
    RDNA2.row("gfx1032", &[], [10, 3, 2], 0x38),
    RDNA2.row("gfx1033", &[], [10, 3, 3], 0x39),
    RDNA2.row("gfx1034", &[], [10, 3, 4], 0x3e),
    RDNA2.row("gfx1035", &[], [10, 3, 5], 0x3d),
    RDNA2.row("gfx1036", &[], [10, 3, 6], 0x45),
    RDNA3.row("gfx1100", &[], [11, 0, 0], 0x41).with(features!(USER_SGPR_INIT_BUG)).with_large_vgpr_file(),
    RDNA3.row("gfx1101", &[], [11, 0, 1], 0x46).with_large_vgpr_file(),
    RDNA3.row("gfx1102", &[], [11, 0, 2], 0x47).with(features!(USER_SGPR_INIT_BUG)),
    RDNA3.row("gfx1103", &[], [11, 0, 3], 0x44),
    RDNA3_5.row("gfx1150", &[], [11, 5, 0], 0x43),
    RDNA3_5.row("gfx1151", &[], [11, 5, 1], 0x4a).with_large_vgpr_file(),
    RDNA3_5.row("gfx1152", &[], [11, 5, 2], 0x55),
    RDNA3_5.row("gfx1153", &[], [11, 5, 3], 0x58),
    RDNA4.row("gfx1200", &[], [12, 0, 0], 0x48),
    RDNA4.row("gfx1201", &[], [12, 0, 1], 0x4e),
    CDNA5.row("gfx1250", &[], [12, 5, 0], 0x49),
    CDNA5.row("gfx1251", &[], [12, 5, 1], 0x5a).with(features!(DPP_64_BIT)),
    Processor { generic_version: 1, ..RDNA1.row("gfx10-1-generic", &[], [10, 1, 0], 0x52) },
    Processor { generic_version: 1, ..RDNA2.row("gfx10-3-generic", &[], [10, 3, 0], 0x53) },
    Processor { generic_version: 1, ..RDNA3.row("gfx11-generic", &[], [11, 0, 3], 0x54).with(features!(USER_SGPR_INIT_BUG)) },
    Processor { generic_version: 1, ..RDNA4.row("gfx12-generic", &[], [12, 0, 0], 0x59) },
];

impl Processor {
    pub fn all() -> &'static [Processor] {
        PROCESSORS
    }

    /// The most bytes of scratch that one work-item can have.
    pub fn scratch_limit(&self) -> u32 {
        ((1 << self.scratch_size_bits) - 1) * self.scratch_granule / self.wave_size
    }

    /// The same processor with waves of that size, in WGP mode or CU mode, if it has that mode.
    pub fn in_mode(&self, wave_size: u32, is_wgp_mode: bool) -> Option<&'static Processor> {
        static MODES: OnceLock<Vec<Processor>> = OnceLock::new();
        let is_match = |row: &&Processor| {
            (row.elf_mach, row.wave_size, row.is_wgp_mode()) == (self.elf_mach, wave_size, is_wgp_mode)
        };
        let other_modes = || {
            let rows = PROCESSORS.iter().filter(|row| row.has(Features::WAVE_MODES));
            rows.flat_map(|row| [row.in_wave64(), row.in_cu_mode(), row.in_wave64().in_cu_mode()]).collect()
        };
        PROCESSORS.iter().find(is_match).or_else(|| MODES.get_or_init(other_modes).iter().find(is_match))
    }

    fn in_wave64(self) -> Self {
        let [vector_file, vgpr_granule, vgpr_block] =
            [self.vector_file, self.vgpr_granule, self.vgpr_block].map(|registers| registers / 2);
        Self { wave_size: 64, vector_file, vgpr_granule, vgpr_block, ..self }
    }

    fn in_cu_mode(self) -> Self {
        Self { joined_compute_units: 1, simds_per_compute_unit: self.simds_per_compute_unit / 2, ..self }
    }

    /// The generic target whose code runs on this processor.
    pub(crate) fn generic_target(&self) -> Option<&'static Processor> {
        // No generic target covers gfx908 or gfx90a, though gfx908 has gfx9's encodings.
        let is_same_family =
            |row: &&Processor| row.family == self.family && row.has(Features::MFMA) == self.has(Features::MFMA);
        PROCESSORS.iter().filter(|row| row.generic_version != 0).find(is_same_family)
    }

    pub fn is_wgp_mode(&self) -> bool {
        self.joined_compute_units > 1
    }

    /// Whether the SIMDs are those of RDNA, which issue every cycle and wait for their own results. CDNA 5 has them too.
    #[inline]
    pub fn has_rdna_pipeline(&self) -> bool {
        self.speeds.simd_lanes == 32
    }

    /// The most [`Processor::vector_registers`] that one wave can have.
    pub fn max_vector_registers(&self) -> u32 {
        if self.has(Features::HIGH_VGPRS) { self.vector_file } else { self.vector_registers(self.vgprs, self.agprs) }
    }

    /// What LLVM compiles for when no processor is named.
    pub fn generic() -> &'static Processor {
        Self::named("generic").expect("a row has that alias")
    }

    pub fn named(name: &str) -> Result<&'static Processor, TargetError> {
        PROCESSORS
            .iter()
            .find(|processor| processor.name == name || processor.aliases.contains(&name))
            .ok_or_else(|| TargetError::UnknownProcessor(name.to_owned()))
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        self.family.generation()
    }

    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// How much of the vector register file a wave takes. In a unified file, the AGPRs start at a multiple of four.
    pub fn vector_registers(&self, vgprs: u32, agprs: u32) -> u32 {
        if self.has(Features::UNIFIED_REGISTER_FILE) && agprs > 0 {
            vgprs.next_multiple_of(4) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// How many waves a SIMD can hold when each has this many [`Processor::vector_registers`].
    pub fn occupancy_with_vgprs(&self, vgprs: u32) -> u32 {
        (self.vector_file / vgprs.max(1).next_multiple_of(self.vgpr_block)).clamp(1, self.max_waves_per_simd)
    }

    /// How many waves a SIMD can hold when each has this many SGPRs, the reserved ones included.
    pub fn occupancy_with_sgprs(&self, sgprs: u32) -> u32 {
        if self.sgpr_occupancy_steps.is_empty() {
            return self.max_waves_per_simd;
        }
        let lost = self.sgpr_occupancy_steps.iter().filter(|&&step| sgprs > step).count() as u32;
        (Self::MAX_WAVES - lost).min(self.max_waves_per_simd)
    }

    /// How many waves a SIMD can hold when each work-group of this size has this much LDS.
    pub fn occupancy_with_lds(&self, lds_bytes: u32, work_group_size: u32) -> u32 {
        let groups = self.resident_groups(self.max_waves_per_simd, lds_bytes, work_group_size);
        let waves = groups * work_group_size.div_ceil(self.wave_size).max(1);
        waves.div_ceil(self.simds_per_compute_unit).clamp(1, self.max_waves_per_simd)
    }

    /// How many work-groups a compute unit can hold when the registers allow this many waves on each SIMD.
    pub fn resident_groups(&self, waves_per_simd: u32, lds_bytes: u32, work_group_size: u32) -> u32 {
        /// A compute unit has this many barriers, and a work-group of several waves takes one.
        const BARRIERS: u32 = 16;
        let waves_per_group = work_group_size.div_ceil(self.wave_size).max(1);
        let wave_slots = waves_per_simd * self.simds_per_compute_unit;
        let barriers = BARRIERS * self.joined_compute_units;
        let shared_bytes = self.lds_bytes * self.joined_compute_units;
        let by_waves = if waves_per_group == 1 { wave_slots } else { (wave_slots / waves_per_group).min(barriers) };
        (shared_bytes / lds_bytes.max(1).next_multiple_of(self.lds_granule)).min(by_waves)
    }

    /// The most [`Processor::vector_registers`] that still allow this many waves; it may be more than `vgprs`.
    pub fn max_vgprs_at(&self, waves: u32) -> u32 {
        self.vector_file / waves.clamp(1, self.max_waves_per_simd) / self.vgpr_block * self.vgpr_block
    }

    /// The most SGPRs, the reserved ones included, that still allow this many waves; `None` if any number does.
    pub fn max_sgprs_at(&self, waves: u32) -> Option<u32> {
        self.sgpr_occupancy_steps
            .get(Self::MAX_WAVES.saturating_sub(waves.min(self.max_waves_per_simd)) as usize)
            .copied()
    }

    /// The processors as a message lists them: `gfx700 (kaveri), gfx701 (hawaii), ...`.
    pub fn choices() -> String {
        let describe = |processor: &Processor| match processor.aliases.first() {
            Some(alias) => format!("{} ({alias})", processor.name),
            None => processor.name.to_owned(),
        };
        PROCESSORS.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// Why a name, a target id or the flags of an ELF file give no target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetError {
    UnknownProcessor(String),
    UnknownElfMach(u32),
    BadSetting { processor: &'static Processor, setting: String },
}

impl fmt::Display for TargetError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownProcessor(name) => {
                write!(out, "unknown processor '{name}'; ")?;
                let names = Processor::all().iter().rev().flat_map(|row| row.aliases.iter().copied().chain([row.name]));
                if let Some(nearest) = nearest(name, names) {
                    write!(out, "did you mean '{nearest}'? ")?;
                }
                write!(out, "the choices are {}", Processor::choices())
            }
            Self::UnknownElfMach(mach) => {
                write!(out, "unknown processor number {mach:#x}; the choices are {}", Processor::choices())
            }
            Self::BadSetting { processor, setting } => {
                write!(out, "bad or repeated setting '{setting}': {} takes ", processor.name)?;
                out.write_str(match (processor.has(Features::SRAMECC), processor.has(Features::XNACK)) {
                    (true, true) => "sramecc+ or sramecc-, and xnack+ or xnack-",
                    (true, false) => "sramecc+ or sramecc-",
                    (false, true) => "xnack+ or xnack-",
                    (false, false) => "no settings",
                })
            }
        }
    }
}

impl std::error::Error for TargetError {}
