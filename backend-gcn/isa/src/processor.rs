//! The processor table, and targets: a processor with its `xnack` and `sramecc` settings.

use std::fmt;
use std::str::FromStr;

/// A family that shares encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx7,
    Gfx8,
    Gfx9,
}

impl Generation {
    pub const ALL: [Self; 3] = [Self::Gfx7, Self::Gfx8, Self::Gfx9];
    pub(crate) const COUNT: usize = Self::ALL.len();
}

bitflags::bitflags! {
    /// What a processor can do, beyond which opcodes it has.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        /// `v_fma_f32` runs at full rate.
        const FAST_FMA_F32 = 1 << 0;
        const INSTRUCTIONS_16_BIT = 1 << 1;
        const PACKED_16_BIT = 1 << 2;
        /// 1/(2π) is an inline constant.
        const INLINE_INVERSE_TWO_PI = 1 << 3;
        const SDWA = 1 << 4;
        /// SDWA takes scalar sources, any compare destination and `omod`.
        const SDWA_SCALAR = 1 << 5;
        const DPP = 1 << 6;
        /// The GLOBAL and SCRATCH formats, and offsets on FLAT.
        const FLAT_SEGMENTS = 1 << 7;
        /// `src_shared_base` and its kin can be read as operands.
        const APERTURE_REGISTERS = 1 << 8;
        /// `v_add_u32` and `v_sub_u32` with no carry-out.
        const ADD_WITHOUT_CARRY = 1 << 9;
        /// LDS instructions check their address against `m0`.
        const LDS_NEEDS_M0 = 1 << 10;
        /// `flat_scratch` holds an address, not a size and an offset.
        const FLAT_SCRATCH_IS_POINTER = 1 << 11;
        const MAD_MIX = 1 << 12;
        /// The target id may say `xnack+` or `xnack-`.
        const XNACK = 1 << 13;
        /// The target id may say `sramecc+` or `sramecc-`.
        const SRAMECC = 1 << 14;
        /// `clamp` saturates integer results.
        const INTEGER_CLAMP = 1 << 15;
    }
}

/// One row of the processor table.
#[derive(Debug, PartialEq, Eq)]
pub struct Processor {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub generation: Generation,
    /// Major, minor and stepping.
    pub version: [u8; 3],
    pub features: Features,
    /// The `EF_AMDGPU_MACH` field of the ELF flags.
    pub elf_mach: u32,
    pub wave_size: u32,
    /// Numbered SGPRs that code may use; `vcc` and its kin come on top.
    pub sgprs: u32,
    pub vgprs: u32,
    /// The units in which the kernel descriptor counts registers.
    pub sgpr_granule: u32,
    pub vgpr_granule: u32,
    pub lds_bytes: u32,
    pub max_waves_per_simd: u32,
    pub simds_per_compute_unit: u32,
    /// The most SGPRs, reserved ones included, that allow the greatest occupancy, one wave less, and so on.
    sgpr_occupancy_steps: &'static [u32],
}

const GFX7: Processor = Processor {
    name: "gfx700",
    aliases: &["kaveri", "generic", "generic-hsa"],
    generation: Generation::Gfx7,
    version: [7, 0, 0],
    features: Features::LDS_NEEDS_M0,
    elf_mach: 0x22,
    wave_size: 64,
    sgprs: 102,
    vgprs: 256,
    sgpr_granule: 8,
    vgpr_granule: 4,
    lds_bytes: 65536,
    max_waves_per_simd: 10,
    simds_per_compute_unit: 4,
    sgpr_occupancy_steps: &[48, 56, 64, 72, 80],
};

const SINCE_GFX8: Features = Features::INSTRUCTIONS_16_BIT
    .union(Features::INLINE_INVERSE_TWO_PI)
    .union(Features::SDWA)
    .union(Features::DPP)
    .union(Features::INTEGER_CLAMP);

const SINCE_GFX9: Features = SINCE_GFX8
    .union(Features::FAST_FMA_F32)
    .union(Features::PACKED_16_BIT)
    .union(Features::SDWA_SCALAR)
    .union(Features::FLAT_SEGMENTS)
    .union(Features::APERTURE_REGISTERS)
    .union(Features::ADD_WITHOUT_CARRY)
    .union(Features::FLAT_SCRATCH_IS_POINTER)
    .union(Features::XNACK);

const GFX8: Processor = Processor {
    generation: Generation::Gfx8,
    features: SINCE_GFX8.union(Features::LDS_NEEDS_M0),
    sgpr_occupancy_steps: &[80, 88, 100],
    ..GFX7
};

const GFX9: Processor = Processor { generation: Generation::Gfx9, features: SINCE_GFX9, ..GFX8 };

#[rustfmt::skip]
static PROCESSORS: [Processor; 4] = [
    GFX7,
    Processor { name: "gfx701", aliases: &["hawaii"], version: [7, 0, 1], elf_mach: 0x23, features: GFX7.features.union(Features::FAST_FMA_F32), ..GFX7 },
    Processor { name: "gfx803", aliases: &["fiji", "polaris10", "polaris11"], version: [8, 0, 3], elf_mach: 0x2a, ..GFX8 },
    Processor { name: "gfx900", aliases: &[], version: [9, 0, 0], elf_mach: 0x2c, features: SINCE_GFX9.union(Features::MAD_MIX), ..GFX9 },
];

impl Processor {
    pub fn all() -> &'static [Processor] {
        &PROCESSORS
    }

    /// What LLVM compiles for when no processor is named.
    pub fn generic() -> &'static Processor {
        &PROCESSORS[0]
    }

    pub fn named(name: &str) -> Result<&'static Processor, TargetError> {
        PROCESSORS
            .iter()
            .find(|processor| processor.name == name || processor.aliases.contains(&name))
            .ok_or_else(|| TargetError::UnknownProcessor(name.to_owned()))
    }

    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Waves a SIMD can hold when each has this many VGPRs.
    pub fn occupancy_with_vgprs(&self, vgprs: u32) -> u32 {
        (self.vgprs / vgprs.max(1).next_multiple_of(self.vgpr_granule)).clamp(1, self.max_waves_per_simd)
    }

    /// Waves a SIMD can hold when each has this many SGPRs, the reserved ones included.
    pub fn occupancy_with_sgprs(&self, sgprs: u32) -> u32 {
        self.max_waves_per_simd - self.sgpr_occupancy_steps.iter().filter(|&&step| sgprs > step).count() as u32
    }

    /// Waves a SIMD can hold when each work-group of this size has this much LDS.
    pub fn occupancy_with_lds(&self, lds_bytes: u32, work_group_size: u32) -> u32 {
        /// A compute unit has this many barriers, and a work-group of several waves takes one.
        const BARRIERS: u32 = 16;
        let waves_per_group = work_group_size.div_ceil(self.wave_size).max(1);
        let wave_slots = self.max_waves_per_simd * self.simds_per_compute_unit;
        let by_waves = if waves_per_group == 1 { wave_slots } else { (wave_slots / waves_per_group).min(BARRIERS) };
        let groups = (self.lds_bytes / lds_bytes.max(1)).min(by_waves);
        (groups * waves_per_group).div_ceil(self.simds_per_compute_unit).clamp(1, self.max_waves_per_simd)
    }

    /// The most VGPRs that still allow this many waves on a SIMD.
    pub fn max_vgprs_at(&self, waves: u32) -> u32 {
        self.vgprs / waves.clamp(1, self.max_waves_per_simd) / self.vgpr_granule * self.vgpr_granule
    }

    /// The most SGPRs, the reserved ones included, that still allow this many waves; `None` if any number does.
    pub fn max_sgprs_at(&self, waves: u32) -> Option<u32> {
        self.sgpr_occupancy_steps.get(self.max_waves_per_simd.saturating_sub(waves) as usize).copied()
    }
}

/// The state of a target feature. The discriminant is its value in the ELF flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Unsupported = 0,
    /// The code must run with the feature on or off.
    Any = 1,
    Off = 2,
    On = 3,
}

/// A processor with its settings, as a target id such as `gfx900:xnack-` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub processor: &'static Processor,
    pub xnack: Setting,
    pub sramecc: Setting,
}

const ELF_MACH_MASK: u32 = 0xff;
const ELF_XNACK_SHIFT: u32 = 8;
const ELF_SRAMECC_SHIFT: u32 = 10;

impl Target {
    pub fn new(processor: &'static Processor) -> Self {
        let default = |feature| if processor.has(feature) { Setting::Any } else { Setting::Unsupported };
        Self { processor, xnack: default(Features::XNACK), sramecc: default(Features::SRAMECC) }
    }

    pub fn generation(&self) -> Generation {
        self.processor.generation
    }

    pub fn wave_size(&self) -> u32 {
        self.processor.wave_size
    }

    pub fn has(&self, features: Features) -> bool {
        self.processor.has(features)
    }

    /// Whether the hardware may replay a run of memory instructions after a page fault.
    pub fn may_replay(&self) -> bool {
        matches!(self.xnack, Setting::Any | Setting::On)
    }

    /// SGPRs allocated above the numbered ones, for `vcc`, `xnack_mask` and `flat_scratch`.
    pub fn reserved_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        match self.generation() {
            Generation::Gfx7 if uses_flat_scratch => 4,
            _ if uses_flat_scratch => 6,
            _ if self.may_replay() => 4,
            _ if uses_vcc => 2,
            _ => 0,
        }
    }

    /// `e_flags` of a code object of version 4 or later.
    pub fn elf_flags(&self) -> u32 {
        self.processor.elf_mach | (self.xnack as u32) << ELF_XNACK_SHIFT | (self.sramecc as u32) << ELF_SRAMECC_SHIFT
    }

    pub fn from_elf_flags(flags: u32) -> Result<Self, TargetError> {
        let mach = flags & ELF_MACH_MASK;
        let processor = PROCESSORS.iter().find(|row| row.elf_mach == mach).ok_or(TargetError::UnknownElfMach(mach))?;
        let setting =
            |shift: u32| [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On][(flags >> shift & 3) as usize];
        Ok(Self { processor, xnack: setting(ELF_XNACK_SHIFT), sramecc: setting(ELF_SRAMECC_SHIFT) })
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Self, TargetError> {
        let mut parts = id.split(':');
        let mut target = Self::new(Processor::named(parts.next().unwrap_or_default())?);
        for part in parts {
            let refusal = TargetError::BadSetting { processor: target.processor, setting: part.to_owned() };
            let (setting, value) = match part {
                "xnack+" => (&mut target.xnack, Setting::On),
                "xnack-" => (&mut target.xnack, Setting::Off),
                "sramecc+" => (&mut target.sramecc, Setting::On),
                "sramecc-" => (&mut target.sramecc, Setting::Off),
                _ => return Err(refusal),
            };
            if *setting != Setting::Any {
                return Err(refusal);
            }
            *setting = value;
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.processor.name)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::On => write!(out, ":{name}+")?,
                Setting::Off => write!(out, ":{name}-")?,
                Setting::Any | Setting::Unsupported => {}
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetError {
    UnknownProcessor(String),
    UnknownElfMach(u32),
    BadSetting { processor: &'static Processor, setting: String },
}

impl Processor {
    /// The processors as a message lists them: `gfx700 (kaveri), gfx701 (hawaii), ...`.
    pub fn choices() -> String {
        let describe = |processor: &Processor| match processor.aliases.first() {
            Some(alias) => format!("{} ({alias})", processor.name),
            None => processor.name.to_owned(),
        };
        PROCESSORS.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for TargetError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownProcessor(name) => {
                write!(out, "unknown processor '{name}'; ")?;
                let names = PROCESSORS.iter().rev().flat_map(|row| row.aliases.iter().copied().chain([row.name]));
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

/// The choice that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let limit = (word.len() / 3).clamp(1, 8);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(word.len()) <= limit)
        .map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= limit)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}
