//! Targets: a processor with its features and its `xnack` and `sramecc` settings.

use std::fmt;
use std::str::FromStr;

use crate::{Family, Features, Generation, Hazards, Processor, TargetError};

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
    /// The processor, in the wave size and work-group mode that the code is for.
    pub processor: &'static Processor,
    /// The processor's features, as `-mattr` has changed them.
    pub features: Features,
    pub xnack: Setting,
    pub sramecc: Setting,
    /// Threadgroup split mode: the waves of a work-group may run on different compute units.
    pub splits_work_groups: bool,
    /// Whether each memory operation is waited for at once, so that a debugger sees a fault at its instruction.
    pub has_precise_memory: bool,
    /// Whether `+enable-flat-scratch` was given.
    pub asks_for_flat_scratch: bool,
    /// Whether that request is granted, if the processor has the instructions.
    pub has_flat_stack: bool,
}

const ELF_MACH_MASK: u32 = 0xff;
const ELF_XNACK_SHIFT: u32 = 8;
const ELF_SRAMECC_SHIFT: u32 = 10;
const ELF_GENERIC_VERSION_SHIFT: u32 = 24;

impl Target {
    /// Adds the encodings that gfx12 has and that newer compilers emit, but that LLVM 22 and our code generator do not
    /// use by default.
    pub fn with_all_encodings(mut self) -> Target {
        if self.generation() >= Generation::Gfx12 {
            self.features |= Features::TRUE_16_BIT | Features::DUAL_SHARED_SOURCE;
        }
        self
    }

    pub fn new(processor: &'static Processor) -> Self {
        let default = |feature| if processor.has(feature) { Setting::Any } else { Setting::Unsupported };
        Self {
            processor,
            features: processor.features,
            xnack: default(Features::XNACK),
            sramecc: default(Features::SRAMECC),
            splits_work_groups: false,
            has_precise_memory: false,
            asks_for_flat_scratch: false,
            has_flat_stack: false,
        }
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        self.processor.generation()
    }

    #[inline]
    pub fn family(&self) -> Family {
        self.processor.family
    }

    pub fn wave_size(&self) -> u32 {
        self.processor.wave_size
    }

    /// See [`Processor::has_rdna_pipeline`].
    #[inline]
    pub fn has_rdna_pipeline(&self) -> bool {
        self.processor.has_rdna_pipeline()
    }

    /// The same target with this wave size, in WGP mode or CU mode, if the processor has that mode.
    pub fn in_mode(self, wave_size: u32, is_wgp_mode: bool) -> Option<Self> {
        Some(Self { processor: self.processor.in_mode(wave_size, is_wgp_mode)?, ..self })
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether code for this processor, in this wave size, must avoid any of these hazards.
    #[inline]
    pub fn has_hazard(&self, hazards: Hazards) -> bool {
        let absent = if self.wave_size() == 64 { Hazards::empty() } else { Hazards::WAVE64_ONLY };
        self.processor.hazards.difference(absent).intersects(hazards)
    }

    /// Whether the waves of one work-group may have different first-level caches.
    pub fn work_groups_span_compute_units(&self) -> bool {
        self.splits_work_groups || self.processor.is_wgp_mode()
    }

    /// The number of lanes among which `ds_permute` and `ds_bpermute` move data.
    pub fn permute_span(&self) -> u32 {
        if matches!(self.generation(), Generation::Gfx10 | Generation::Gfx11) { 32 } else { self.wave_size() }
    }

    /// Whether a kernel that preloads arguments starts with code for firmware that cannot. All firmware for CDNA 5 can.
    pub fn has_preload_fallback(&self) -> bool {
        self.has(Features::KERNARG_PRELOAD) && self.generation() < Generation::Gfx12
    }

    /// Whether the trap handler takes the queue's address in `s[0:1]`. From gfx9 on it finds the queue by itself.
    pub fn trap_needs_queue(&self) -> bool {
        self.generation() < Generation::Gfx9
    }

    /// Whether the hardware may replay a run of memory instructions after a page fault.
    pub fn may_replay(&self) -> bool {
        matches!(self.xnack, Setting::Any | Setting::On)
    }

    /// Whether a load of 16 bits into one half of a register leaves the other alone. With error correction it clears it.
    pub fn d16_loads_keep_other_half(&self) -> bool {
        matches!(self.sramecc, Setting::Unsupported | Setting::Off)
    }

    /// [`Self::reserved_sgprs`] for a function that uses all of the special registers.
    pub fn max_reserved_sgprs(&self) -> u32 {
        self.reserved_sgprs(true, true)
    }

    /// Whether code reaches its stack with `scratch_*` instructions, and not through a buffer resource.
    pub fn uses_scratch_instructions(&self) -> bool {
        self.has(Features::ARCHITECTED_FLAT_SCRATCH) || self.has_flat_stack && self.has(Features::FLAT_SEGMENTS)
    }

    /// How many SGPRs are allocated above the numbered ones, for `vcc`, `xnack_mask` and `flat_scratch`.
    pub fn reserved_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        match self.generation() {
            generation if generation >= Generation::Gfx10 => 2 * u32::from(uses_vcc),
            Generation::Gfx6 | Generation::Gfx7 if uses_flat_scratch => 4,
            _ if uses_flat_scratch || self.has(Features::ARCHITECTED_FLAT_SCRATCH) => 6,
            _ if self.may_replay() => 4,
            _ if uses_vcc => 2,
            _ => 0,
        }
    }

    /// Whether a runtime loads code for this target on a GPU, whose settings are on or off.
    pub fn runs_on(&self, device: &Target) -> bool {
        let agrees = |code, device| matches!(code, Setting::Any | Setting::Unsupported) || code == device;
        let is_named = |processor: &Processor| processor.name == self.processor.name;
        (is_named(device.processor) || device.processor.generic_target().is_some_and(is_named))
            && agrees(self.xnack, device.xnack)
            && agrees(self.sramecc, device.sramecc)
    }

    /// The `e_flags` of a code object of version 4 or later.
    pub fn elf_flags(&self) -> u32 {
        self.processor.elf_mach
            | (self.xnack as u32) << ELF_XNACK_SHIFT
            | (self.sramecc as u32) << ELF_SRAMECC_SHIFT
            | u32::from(self.processor.generic_version) << ELF_GENERIC_VERSION_SHIFT
    }

    pub fn from_elf_flags(flags: u32) -> Result<Self, TargetError> {
        let mach = flags & ELF_MACH_MASK;
        let processor =
            Processor::all().iter().find(|row| row.elf_mach == mach).ok_or(TargetError::UnknownElfMach(mach))?;
        let setting =
            |shift: u32| [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On][(flags >> shift & 3) as usize];
        Ok(Self { xnack: setting(ELF_XNACK_SHIFT), sramecc: setting(ELF_SRAMECC_SHIFT), ..Self::new(processor) })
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
