//! What can be worked out about a vector instruction before it runs.

use smallvec::SmallVec;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{
    Family, Features, Flags, FloatMode, Form, Generation, Instruction, MatrixShape, Operand, OutputModifier, Register,
};
use wavesmith_isa::{SdwaSelect, SdwaUnused, Semantics, Target, ValueType};

use super::alu::{LaneLoop, NanRule};
use super::compare::Comparison;
use super::narrow_conversion::Conversion;
use super::wmma::Wmma;
use super::{base_opcode, dot, float, has_bit, integer, modifiers};
use crate::registers::{Registers, Source, real_register, written_exec};

/// How an instruction is executed.
#[derive(Clone, Copy)]
pub enum Strategy {
    /// One pass through the ALU.
    Plain,
    /// One pass for each half of a register.
    Halves,
    /// One pass for each register of a pair.
    Pairs,
    /// One pass through the ALU, whose result goes to an SGPR or to SCC whatever `exec` says.
    Uniform,
    /// A move between lanes or registers, or an instruction that does nothing.
    LaneMove,
    Matrix(MatrixShape),
    WaveMatrix(Wmma),
    Conversion(Conversion),
}

/// A vector instruction's operands sorted by their role.
pub struct VectorOperation {
    /// The opcode to compute. For a packed or mixed instruction it is the base opcode.
    pub opcode: Opcode,
    pub strategy: Strategy,
    /// The loop over the lanes, or `None` if the emulator lacks the opcode or the strategy needs no loop.
    pub lane_loop: Option<LaneLoop>,
    /// The value of `Alu::truth_table`, whose meaning depends on the opcode.
    pub truth_table: u8,
    pub comparison: Option<Comparison>,
    /// The sources. A destination that is also read is the third.
    pub sources: SmallVec<[(Source, ValueType); 3]>,
    pub mask_in: Option<Register>,
    pub destination: Option<(Register, ValueType)>,
    pub mask_out: Option<Register>,
    pub also_writes_exec: bool,
    /// A bit for each source of which the high half is meant.
    pub high_halves: u8,
    /// Lanes whose sources are read even if they are inactive.
    unmasked_lanes: u64,
    /// The part of the destination that the result goes to, and the bits that keep their value.
    pub placement: SdwaSelect,
    pub kept_bits: u32,
    /// Whether sources are numbers that the mode may flush, not just bits.
    pub obeys_mode: bool,
    /// Whether this is a minimum or maximum before gfx9, which flushes nothing.
    pub keeps_denormals: bool,
    /// Whether the mode lacks the bits `IEEE` and `DX10_CLAMP`, as on gfx12.
    pub lacks_nan_modes: bool,
    /// Whether the instruction is one loop, with nothing to be done to the sources before it or to the result after it.
    is_plain: bool,
    /// Whether an operand is an f32, so that the mode for f32 matters.
    has_single: bool,
    /// Whether an operand is another kind of float.
    has_other_float: bool,
}

fn strategy(instruction: &Instruction) -> Strategy {
    let (opcode, info) = (instruction.opcode, instruction.opcode.info());
    let is_packed = opcode.has(Flags::PACKED);
    match (instruction.matrix_shape(), info.semantics) {
        (Some(shape), _) => Strategy::Matrix(shape),
        (_, _) if let Some(shape) = instruction.wmma_shape() => Strategy::WaveMatrix(Wmma::new(shape)),
        (_, Semantics::Convert(conversion)) => Strategy::Conversion(Conversion::new(conversion)),
        _ if is_packed && info.defs[0].dwords == 2 => Strategy::Pairs,
        _ if is_packed => Strategy::Halves,
        _ if info.format.is_scalar_alu() || base_opcode::of_uniform(opcode).is_some() => Strategy::Uniform,
        _ if opcode.has(Flags::SWAPS | Flags::PERMUTES_LANES) || opcode == VPermlane64B32 => Strategy::LaneMove,
        _ if matches!(opcode, VNop | VClrexcp | VPipeflush) => Strategy::LaneMove,
        _ if matches!(opcode, VReadlaneB32 | VReadfirstlaneB32 | VWritelaneB32) => Strategy::LaneMove,
        _ => Strategy::Plain,
    }
}

/// Whether the instruction gives a wrong mask, as `v_div_scale_f64` does on gfx6.
pub fn has_mask_bug(opcode: Opcode, target: &Target) -> bool {
    opcode == VDivScaleF64 && target.generation() == Generation::Gfx6
}

/// Whether the high half of the result may be wrong, as it is when gfx11 writes a 64-bit product over its own addend.
pub fn has_overlap_bug(instruction: &Instruction, target: &Target) -> bool {
    let registers = instruction.defs[0].register().zip(instruction.uses[2].register());
    matches!(instruction.opcode, VMadU64U32 | VMadI64I32)
        && target.has(Features::MAD_64_OVERLAP_BUG)
        && registers.is_some_and(|(result, addend)| result.overlaps(addend))
}

/// A source with its constant worked out, and the type that its modifiers and the mode take it for.
fn typed_source(opcode: Opcode, index: usize, operand: (Operand, ValueType), target: &Target) -> (Source, ValueType) {
    let source = Source::new(operand.0, operand.1);
    let is_half = target.has(Features::TRUE_16_BIT) && has_bit(opcode.halves(), index);
    match (opcode, source, operand.1) {
        // From gfx11 on, this one opcode has an inline float in both halves.
        (VPkFmacF16, Source::Constant(bits), _)
            if target.generation() >= Generation::Gfx11
                && matches!(operand.0, Operand::Inline(constant) if constant.integer().is_none()) =>
        {
            (Source::Constant(bits << 16 | bits), operand.1)
        }
        (VCndmaskB16 | SCvtF32F16 | SCvtHiF32F16, ..) => (source, ValueType::F16),
        (_, _, ValueType::B16) if opcode.format().is_scalar_alu() => (source, ValueType::F16),
        (_, _, ValueType::B32) if is_half => (source, ValueType::B16),
        (_, _, value_type) => (source, value_type),
    }
}

impl VectorOperation {
    /// Whether the opcode is executed as a vector operation. The float instructions of the scalar unit are too.
    pub fn computes(opcode: Opcode) -> bool {
        opcode.format().is_vector_alu() || base_opcode::of_uniform(opcode).is_some() || Comparison::of(opcode).is_some()
    }

    pub fn new(instruction: &Instruction, target: &Target) -> Self {
        let Instruction { opcode, modifiers, .. } = *instruction;
        let info = opcode.info();
        let is_mask = |operand: &(Operand, ValueType)| operand.1 == ValueType::LaneMask;
        let uses = instruction.uses.into_iter().zip(info.uses.iter().map(|slot| slot.value_type));
        let defs = instruction.defs.into_iter().zip(info.defs.iter().map(|slot| slot.value_type));
        let mut sources: SmallVec<[_; 3]> = uses.clone().filter(|operand| !is_mask(operand)).collect();
        let destination = defs.clone().find(|operand| !is_mask(operand));
        if opcode.has(Flags::MIX) {
            let singles = sources.iter_mut().enumerate().filter(|(index, _)| !has_bit(modifiers.op_sel_hi, *index));
            for (_, source) in singles {
                source.1 = ValueType::F32;
            }
        } else if opcode.has(Flags::READS_DESTINATION) {
            sources.extend(destination);
        }
        let keeps_a_half = opcode.keeps_high_half(target);
        let (placement, keeps_the_rest) = match opcode {
            _ if instruction.form == Form::Sdwa => {
                (modifiers.sdwa.destination, modifiers.sdwa.unused == SdwaUnused::Preserve)
            }
            VMadMixloF16 | VFmaMixloF16 | VFmaMixloBf16 => (SdwaSelect::Word0, true),
            VMadMixhiF16 | VFmaMixhiF16 | VFmaMixhiBf16 => (SdwaSelect::Word1, true),
            _ if keeps_a_half => {
                (if has_bit(modifiers.op_sel, 3) { SdwaSelect::Word1 } else { SdwaSelect::Word0 }, true)
            }
            _ => (SdwaSelect::Dword, false),
        };
        let comparison = Comparison::of(opcode);
        let explicit_mask = uses.into_iter().find(is_mask).and_then(|operand| real_register(operand.0));
        let strategy = strategy(instruction);
        let plain = base_opcode::plain(opcode);
        let is_modified = modifiers.op_sel | modifiers.neg | modifiers.abs != 0
            || modifiers.clamp
            || modifiers.omod != OutputModifier::None
            || instruction.form == Form::Sdwa
            || instruction.form.is_any_dpp()
            || opcode.has(Flags::MIX | Flags::DOT);
        let is_single = |value_type| matches!(value_type, ValueType::F32 | ValueType::PackedF32);
        let types = || sources.iter().chain(&destination).map(|operand| operand.1);
        Self {
            opcode: plain,
            strategy,
            lane_loop: match comparison {
                Some(comparison) => Some(comparison.lane_loop),
                None if opcode.has(Flags::DOT) => Some(dot::lane_loop(opcode, target.family() == Family::Gfx90a)),
                None => integer::lane_loop(plain).or_else(|| float::lane_loop(plain, target.generation())),
            },
            truth_table: match comparison {
                Some(comparison) => comparison.relations,
                None if opcode.has(Flags::NEG_MEANS_SIGNED) => modifiers.neg,
                None => modifiers.immediate as u8,
            },
            high_halves: match opcode {
                SCvtHiF32F16 => 1,
                // The addend lies where the result goes.
                VFmacF16 => modifiers.op_sel & 3 | modifiers.op_sel >> 3 << 2,
                _ => modifiers.op_sel,
            },
            unmasked_lanes: if modifiers.dpp.fetch_inactive { u64::MAX } else { 0 },
            lacks_nan_modes: target.generation() >= Generation::Gfx12,
            is_plain: matches!(strategy, Strategy::Plain)
                && !is_modified
                && !keeps_the_rest
                && !has_mask_bug(opcode, target)
                && !has_overlap_bug(instruction, target),
            has_single: types().any(is_single),
            has_other_float: types().any(|value_type| value_type.is_float() && !is_single(value_type)),
            keeps_denormals: target.generation() < Generation::Gfx9 && opcode.has(Flags::MIN_MAX),
            comparison,
            sources: sources
                .iter()
                .enumerate()
                .map(|(index, &operand)| typed_source(opcode, index, operand, target))
                .collect(),
            mask_in: explicit_mask.or(opcode.has(Flags::READS_VCC).then_some(target.vcc())),
            destination: destination.and_then(|(operand, value_type)| Some((real_register(operand)?, value_type))),
            mask_out: if opcode.writes_only_exec(target) {
                Some(written_exec(instruction, target))
            } else {
                defs.into_iter().find(is_mask).and_then(|operand| real_register(operand.0))
            },
            also_writes_exec: opcode.has(Flags::WRITES_EXEC) && !opcode.writes_only_exec(target),
            placement,
            kept_bits: if keeps_the_rest { modifiers::outside(placement) } else { 0 },
            obeys_mode: plain != VCndmaskB32 && !comparison.is_some_and(|comparison| comparison.is_class),
        }
    }

    /// Whether the loop alone gives the result: no modifier applies, and the mode flushes nothing and rounds as usual.
    #[inline(always)]
    pub fn is_plain_in(&self, mode: &FloatMode) -> bool {
        // Denormal mode 3 keeps all denormals, and rounding mode 0 is to nearest even.
        self.is_plain
            && (!self.has_single || (mode.denormal_32, mode.round_32) == (3, 0))
            && (!self.has_other_float || (mode.denormal_16_64, mode.round_16_64) == (3, 0))
    }

    #[inline(always)]
    pub fn nan_rule(&self, mode: &FloatMode) -> NanRule {
        match (self.lacks_nan_modes, mode.ieee) {
            (true, _) => NanRule::Number,
            (false, true) => NanRule::Ieee,
            (false, false) => NanRule::Plain,
        }
    }

    #[inline(always)]
    pub fn reads_poison(&self, registers: &Registers, exec: u64) -> bool {
        let exec = exec | self.unmasked_lanes;
        let mut poison = if let Some(mask) = self.mask_in { registers.scalar(mask).poison & exec } else { 0 };
        for &(source, _) in &self.sources {
            poison |= match source {
                Source::Register(register) if register.is_vector() => registers.poisoned_lanes(register) & exec,
                _ => registers.source(source).poison,
            };
        }
        poison != 0
    }
}
