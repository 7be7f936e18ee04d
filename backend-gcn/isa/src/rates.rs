//! The issue rate and the latency of each ALU instruction. `docs/timing.md` names the source of each figure.

use crate::{
    Element, Family, Features, Flags, Form, Format, Generation, Instruction, Opcode, Semantics, Target, ValueType,
};

/// The passes of an instruction that runs at a quarter of the full rate.
const QUARTER_RATE: u32 = 4;

impl Opcode {
    /// For how many passes a vector ALU instruction holds its unit; 1 for any other instruction. A pass is four cycles
    /// on GCN, and one on RDNA.
    pub fn passes(self, target: &Target) -> u32 {
        use Opcode::*;
        let info = self.info();
        let speeds = &target.processor.speeds;
        if !info.format.is_vector_alu() {
            return 1;
        }
        if let Some(shape) = self.matrix_shape() {
            return shape.passes(target).into();
        }
        if target.has_rdna_pipeline() {
            return self.rdna_passes(target);
        }
        let has = |value_type| self.has_operand(value_type);
        let is_double = self.has_operand(ValueType::F64);
        match self {
            _ if self.has(Flags::TRANSCENDENTAL) && is_double => speeds.double_passes.max(QUARTER_RATE),
            _ if self.has(Flags::TRANSCENDENTAL) => speeds.transcendental_passes,
            VQsadPkU16U8 | VMqsadPkU16U8 | VMqsadU32U8 => QUARTER_RATE,
            VMulLoU32 | VMulLoI32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32 => speeds.multiply_passes,
            VFmaF32 | VDivFmasF32 if !target.has(Features::FAST_FMA_F32) => speeds.double_passes,
            VFmaF64 | VFmacF64 | VMulF64 | VDivFmasF64 | VDivScaleF64 | VTrigPreopF64 => speeds.double_passes,
            VCvtI32F64 | VCvtF64I32 | VCvtF32F64 | VCvtF64F32 | VCvtU32F64 | VCvtF64U32 => {
                speeds.double_passes.min(QUARTER_RATE)
            }
            // An f64 operation that needs no multiplier is twice as fast, but at most half rate.
            _ if is_double => (speeds.double_passes / 2).max(speeds.double_passes.min(2)),
            _ if self.has(Flags::SWAPS) && info.format == Format::Vop1 => 2,
            _ if has(ValueType::B64) || has(ValueType::I64) => speeds.wide_integer_passes,
            _ => 1,
        }
    }

    fn rdna_passes(self, target: &Target) -> u32 {
        use Opcode::*;
        let info = self.info();
        let speeds = &target.processor.speeds;
        if self.has(Flags::WAVE_MATRIX) {
            return self.wave_matrix_cycles(target);
        }
        let has_scalar_result = info.defs.first().is_some_and(|def| !def.takes_vgprs()) && info.format != Format::Vopc;
        let for_32_lanes = match self {
            _ if has_scalar_result => 1,
            _ if self.has_operand(ValueType::F64) => speeds.double_passes,
            _ if self.has(Flags::TRANSCENDENTAL) => speeds.transcendental_passes,
            VQsadPkU16U8 | VMqsadPkU16U8 | VMqsadU32U8 => QUARTER_RATE,
            VMulLoU32 | VMulLoI32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32 => speeds.multiply_passes,
            _ if self.has(Flags::SWAPS) => 2,
            _ if self.has_operand(ValueType::B64) || self.has_operand(ValueType::I64) => speeds.wide_integer_passes,
            _ => 1,
        };
        // In wave64 the second ALU of dual issue takes the second half of the wave.
        // This holds for `v_fma_f32` and the opcodes that can be the second (Y) of a VOPD pair.
        let takes_both_halves =
            target.has(Features::DUAL_ISSUE) && (self.can_pair_at(1, Form::Native, target) || self == VFmaF32);
        for_32_lanes * if takes_both_halves || has_scalar_result { 1 } else { target.wave_size() / speeds.simd_lanes }
    }

    /// The cycles of a WMMA instruction, which are the same in both wave sizes.
    fn wave_matrix_cycles(self, target: &Target) -> u32 {
        if let (Family::Gfx125, Semantics::Wmma(shape)) = (target.family(), self.semantics()) {
            return if matches!(shape.a, Element::F32 | Element::Iu8) { 16 } else { 8 };
        }
        let factor = self.info().uses[0];
        // Packed factors have 16-bit elements, and on gfx11 a factor of one dword in the table has 4-bit ones.
        match (target.generation(), factor.value_type.is_packed(), factor.dwords) {
            (Generation::Gfx11, _, 1) => 16,
            (Generation::Gfx11, ..) => 32,
            (_, true, _) => 16,
            (_, false, _) => 8,
        }
    }

    /// Whether an instruction that is no matrix instruction must wait until the matrix unit is free.
    pub fn waits_for_matrix_unit(self, target: &Target) -> bool {
        matches!(self, Opcode::VPkAddF32 | Opcode::VPkMulF32 | Opcode::VPkFmaF32) && target.family() == Family::Gfx940
    }

    /// Whether the instruction runs in RDNA's unit for transcendentals, beside the vector ALU.
    pub fn uses_transcendental_unit(self, target: &Target) -> bool {
        target.has_rdna_pipeline() && self.has(Flags::TRANSCENDENTAL) && !self.has_operand(ValueType::F64)
    }

    /// On RDNA, the cycles from the start of an ALU instruction until another can start that reads its result.
    pub fn result_cycles(self, target: &Target) -> u32 {
        /// The cycles that a vector result takes beyond the instruction's passes.
        const PIPELINE_CYCLES: u32 = 4;
        let format = self.format();
        let is_double = self.has_operand(ValueType::F64);
        let is_transcendental = self.has(Flags::TRANSCENDENTAL);
        if format.is_scalar_alu() && self.info().needs.contains(Features::SCALAR_FLOAT) {
            4
        } else if format.is_scalar_alu() {
            2
        } else {
            self.passes(target) + PIPELINE_CYCLES + 2 * u32::from(is_double) + 2 * u32::from(is_transcendental)
        }
    }
}

impl Instruction {
    /// As [`Opcode::passes`], with the formats that a matrix instruction chooses.
    pub fn passes(&self, target: &Target) -> u32 {
        self.matrix_shape().map_or_else(|| self.opcode.passes(target), |shape| shape.passes(target).into())
    }
}
