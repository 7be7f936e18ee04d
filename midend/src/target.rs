//! What the passes need to know of the machine and of a function's floating-point mode.

use wavesmith_frontend::ir::{Declarations, GlobalId, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub wave_size: u32,
    /// Major, minor and stepping: only to tell the device libraries.
    pub isa_version: [u8; 3],
    pub fast_fma_f32: bool,
    /// The most LDS that one work-group may have.
    pub lds_bytes: u32,
    /// Bytes before the first explicit kernel argument: 0 on HSA.
    pub kernel_argument_offset: u32,
    /// LDS has an atomic `f32` addition.
    pub lds_float_add: bool,
    /// Global memory has an atomic `f32` addition that returns the old value.
    pub global_float_add: bool,
    /// The sine and cosine instructions need their argument reduced first.
    pub reduced_trigonometric_range: bool,
    /// Registers hold where LDS and scratch lie among flat addresses.
    pub aperture_registers: bool,
    /// False for `-O0`.
    pub optimise: bool,
}

impl Default for Target {
    /// The facts of gfx900 under HSA.
    fn default() -> Target {
        Target {
            wave_size: 64,
            isa_version: [9, 0, 0],
            fast_fma_f32: true,
            lds_bytes: 65536,
            kernel_argument_offset: 0,
            lds_float_add: true,
            global_float_add: false,
            reduced_trigonometric_range: false,
            aperture_registers: true,
            optimise: true,
        }
    }
}

impl Target {
    /// The integer with one bit for each lane.
    pub fn mask_type(&self) -> Type {
        if self.wave_size == 32 { Type::I32 } else { Type::I64 }
    }
}

/// Whether a function's arithmetic takes and gives denormals, from its `denormal-fp-math` attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenormalMode {
    Preserve,
    Flush,
    /// Inputs and outputs differ, or the caller decides.
    Other,
}

impl DenormalMode {
    pub fn of_f32(module: &Declarations, function: GlobalId) -> DenormalMode {
        let attribute = |name| module.function_attribute(function, name);
        let text = attribute("denormal-fp-math-f32").or_else(|| attribute("denormal-fp-math")).unwrap_or("ieee");
        if text.split(',').all(|part| part == "ieee" || part.is_empty()) {
            DenormalMode::Preserve
        } else if text.split(',').all(|part| part == "preserve-sign") {
            DenormalMode::Flush
        } else {
            DenormalMode::Other
        }
    }
}
