//! What the passes need to know of the machine and of a function's floating-point mode.

use wavesmith_frontend::ir::{Declarations, GlobalId, RmwOp, Type, address_space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// Whether a processor has been named. If not, the other facts are only defaults, and no result may rest on them.
    pub is_named: bool,
    pub wave_size: u32,
    /// The major, minor and stepping versions. They are only passed on to the device libraries.
    pub isa_version: [u8; 3],
    /// A fused multiply-add of `float` is as fast as a multiplication.
    pub fast_fma_f32: bool,
    /// The most LDS that one work-group may have.
    pub lds_bytes: u32,
    /// The bytes before the first explicit kernel argument, of which HSA has none.
    pub kernel_argument_offset: u32,
    /// The floating-point atomics that have an instruction.
    pub float_atomics: FloatAtomics,
    /// Atomics on global memory flush `float` denormals, whatever the mode.
    pub atomics_flush_denormals: bool,
    /// Every atomic instruction of agent scope works on fine-grained memory, even another device's.
    pub fine_grained_atomics: bool,
    /// Whether every atomic works on all memory at system scope too.
    pub system_atomics: bool,
    /// There are instructions for `half`, beyond conversions.
    pub half_arithmetic: bool,
    /// There are instructions that work on two halves or shorts at once.
    pub packed_16_bit: bool,
    /// Sums and differences of 16 and 32 bits can saturate.
    pub saturation: bool,
    /// DPP can shift values along each row of 16 lanes.
    pub row_shifts: bool,
    /// There are instructions that add or multiply two floats at once.
    pub packed_f32: bool,
    /// An access to global memory may have any alignment.
    pub unaligned_global_access: bool,
    /// An instruction rounds `float` to `bfloat`.
    pub bfloat_conversion: bool,
    /// There are instructions that round a `double` to a whole number, such as `v_floor_f64`. gfx6 has none.
    pub double_rounding: bool,
    /// The `frexp` instructions give the right result for an infinity. Those of gfx6 do not.
    pub frexp_handles_infinity: bool,
    /// `v_div_scale_f64` sets the flag that `v_div_fmas_f64` needs. That of gfx6 does not.
    pub div_scale_f64_sets_flag: bool,
    /// The sine and cosine instructions need their argument reduced first.
    pub reduced_trigonometric_range: bool,
    /// Registers hold where LDS and scratch lie among flat addresses.
    pub aperture_registers: bool,
    /// Whether the flat address of scratch differs between lanes.
    pub lanes_have_scratch_addresses: bool,
    /// Whether the optional passes run, as they do at every level but `-O0`.
    pub optimise: bool,
    /// Whether to add the kernels that call the global constructors and destructors.
    pub calls_constructors: bool,
}

impl Default for Target {
    /// The facts of gfx900 under HSA.
    fn default() -> Target {
        Target {
            is_named: true,
            wave_size: 64,
            isa_version: [9, 0, 0],
            fast_fma_f32: true,
            lds_bytes: 65536,
            kernel_argument_offset: 0,
            float_atomics: FloatAtomics::such_that(|atomic| {
                atomic.space == address_space::LOCAL
                    && (atomic.operand == FloatOperand::Float
                        || atomic.operand == FloatOperand::Double && atomic.op != RmwOp::FAdd)
            }),
            atomics_flush_denormals: false,
            fine_grained_atomics: false,
            half_arithmetic: true,
            packed_16_bit: true,
            saturation: false,
            row_shifts: true,
            packed_f32: false,
            unaligned_global_access: true,
            bfloat_conversion: false,
            double_rounding: true,
            frexp_handles_infinity: true,
            div_scale_f64_sets_flag: true,
            reduced_trigonometric_range: false,
            aperture_registers: true,
            lanes_have_scratch_addresses: false,
            system_atomics: false,
            optimise: true,
            calls_constructors: true,
        }
    }
}

impl Target {
    /// The type of a lane mask: an integer with one bit for each lane.
    pub(crate) fn mask_type(&self) -> Type {
        if self.wave_size == 32 { Type::I32 } else { Type::I64 }
    }
}

/// The types that a floating-point atomic instruction can work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOperand {
    Float,
    Double,
    TwoHalves,
    TwoBfloats,
}

impl FloatOperand {
    pub fn of(module: &Declarations, ty: Type) -> Option<FloatOperand> {
        match (module.scalar_type(ty), module.vector_length(ty)) {
            (Type::FLOAT, None) => Some(FloatOperand::Float),
            (Type::DOUBLE, None) => Some(FloatOperand::Double),
            (Type::HALF, Some(2)) => Some(FloatOperand::TwoHalves),
            (Type::BFLOAT, Some(2)) => Some(FloatOperand::TwoBfloats),
            _ => None,
        }
    }
}

/// An `atomicrmw` on floats, for which a machine may have an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatAtomic {
    pub op: RmwOp,
    pub operand: FloatOperand,
    pub space: u32,
    /// Whether the old value is used.
    pub returns: bool,
}

impl FloatAtomic {
    /// Every combination that a [`FloatAtomics`] has a bit for, in the order of the bits.
    fn all() -> impl Iterator<Item = FloatAtomic> {
        use FloatOperand::*;
        use address_space::{BUFFER_FAT_POINTER, FLAT, GLOBAL, LOCAL};
        [RmwOp::FAdd, RmwOp::FMin, RmwOp::FMax].into_iter().flat_map(|op| {
            [Float, Double, TwoHalves, TwoBfloats].into_iter().flat_map(move |operand| {
                [FLAT, GLOBAL, LOCAL, BUFFER_FAT_POINTER]
                    .into_iter()
                    .flat_map(move |space| [false, true].map(|returns| FloatAtomic { op, operand, space, returns }))
            })
        })
    }
}

/// A set of [`FloatAtomic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatAtomics(u128);

impl FloatAtomics {
    /// The set of the atomics that `exists` accepts.
    pub fn such_that(exists: impl Fn(FloatAtomic) -> bool) -> FloatAtomics {
        FloatAtomics(FloatAtomic::all().enumerate().map(|(index, atomic)| u128::from(exists(atomic)) << index).sum())
    }

    pub fn contains(self, atomic: FloatAtomic) -> bool {
        FloatAtomic::all().position(|each| each == atomic).is_some_and(|index| self.0 >> index & 1 == 1)
    }
}

/// Whether a function's arithmetic takes and gives denormals, from its `denormal-fp-math` attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenormalMode {
    Preserve,
    Flush,
    /// Inputs and results are treated differently, or the caller decides.
    Other,
}

impl DenormalMode {
    pub(crate) fn of_f32(module: &Declarations, function: GlobalId) -> DenormalMode {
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
