//! What can be worked out about a vector instruction before it runs.

use smallvec::SmallVec;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{
    Family, Features, Flags, FloatMode, Form, Generation, Instruction, MatrixShape, Operand, OutputModifier, Register,
};
use wavesmith_isa::{SdwaSelect, SdwaUnused, Semantics, Target, ValueType};

use super::alu::{LaneLoop, NanRule};
use super::compare::Comparison;
use super::narrow::Conversion;
use super::wave_matrix::WaveProduct;
use super::{counterparts, dot, float, has_bit, integer, modifiers};
use crate::code::written_exec;
use crate::registers::{Registers, Source, real_register};

/// How an instruction is executed.
#[derive(Clone, Copy)]
pub(super) enum Route {
    /// Through the ALU, once.
    Plain,
    /// Once for each half of a register.
    Halves,
    /// Once for each register of a pair.
    Pairs,
    /// Through the ALU, to an SGPR or to SCC, whatever `exec` says.
    Uniform,
    LaneMove,
    Matrix(MatrixShape),
    WaveMatrix(WaveProduct),
    Conversion(Conversion),
}

/// A vector instruction's operands sorted by their role.
pub struct VectorOperation {
    /// What to compute; for a packed or mixed instruction, its plain counterpart.
    pub(super) opcode: Opcode,
    pub(super) route: Route,
    /// `None` where the emulator lacks the opcode, or the route needs none.
    pub(super) lane_loop: Option<LaneLoop>,
    pub(super) truth_table: u8,
    pub(super) comparison: Option<Comparison>,
    /// An accumulator is the third.
    pub(super) sources: SmallVec<[(Source, ValueType); 3]>,
    pub(super) mask_in: Option<Register>,
    pub(super) destination: Option<(Register, ValueType)>,
    pub(super) mask_out: Option<Register>,
    pub(super) also_writes_exec: bool,
    /// A bit for each source of which the high half is meant.
    pub(super) high_halves: u8,
    /// Lanes whose sources are read even if they are inactive.
    unmasked_lanes: u64,
    /// The part of the destination that the result goes to, and the bits that keep their value.
    pub(super) placement: SdwaSelect,
    pub(super) kept_bits: u32,
    /// Whether sources are numbers that the mode may flush, not just bits.
    pub(super) obeys_mode: bool,
    /// Before gfx9, minimum and maximum flush nothing.
    pub(super) keeps_denormals: bool,
    /// gfx12 has neither the IEEE mode nor that for `clamp`.
    pub(super) lacks_nan_modes: bool,
    /// Whether it is one loop, with nothing to be done to the sources before it or to the result after it.
    is_bare: bool,
    /// Whether the mode for f32 matters, and that for the other floats.
    has_single: bool,
    has_other_float: bool,
}

fn route(instruction: &Instruction) -> Route {
    let (opcode, info) = (instruction.opcode, instruction.opcode.info());
    let is_packed = opcode.has(Flags::PACKED);
    match (instruction.matrix_shape(), info.semantics) {
        (Some(shape), _) => Route::Matrix(shape),
        (_, Semantics::Wmma(shape)) => Route::WaveMatrix(WaveProduct::new(shape)),
        (_, Semantics::Convert(conversion)) => Route::Conversion(Conversion::new(conversion)),
        _ if is_packed && info.defs[0].dwords == 2 => Route::Pairs,
        _ if is_packed => Route::Halves,
        _ if info.format.is_scalar_alu() || counterparts::of_uniform(opcode).is_some() => Route::Uniform,
        _ if opcode.has(Flags::SWAPS | Flags::PERMUTES_LANES) || opcode == VPermlane64B32 => Route::LaneMove,
        _ if matches!(opcode, VNop | VClrexcp | VPipeflush) => Route::LaneMove,
        _ if matches!(opcode, VReadlaneB32 | VReadfirstlaneB32 | VWritelaneB32) => Route::LaneMove,
        _ => Route::Plain,
    }
}

/// The mask that gfx6 gives here is wrong, so code must not use it.
pub(super) fn spoils_mask(opcode: Opcode, target: &Target) -> bool {
    opcode == VDivScaleF64 && target.generation() == Generation::Gfx6
}

/// Where gfx11 writes a 64-bit product over its own addend, the high half of the result may be wrong.
pub(super) fn spoils_high_half(instruction: &Instruction, target: &Target) -> bool {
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
    /// The floats of the scalar unit are computed here too.
    pub fn computes(opcode: Opcode) -> bool {
        opcode.format().is_vector_alu()
            || counterparts::of_uniform(opcode).is_some()
            || Comparison::of(opcode).is_some()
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
            singles.for_each(|(_, source)| source.1 = ValueType::F32);
        } else if opcode.has(Flags::READS_DESTINATION) {
            sources.extend(destination);
        }
        let keeps_a_half = opcode.keeps_high_half(target);
        let (placement, keeps_the_rest) = match opcode {
            _ if instruction.form == Form::Sdwa => {
                (modifiers.sdwa.destination, modifiers.sdwa.unused == SdwaUnused::Preserve)
            }
            VMadMixloF16 | VFmaMixloF16 => (SdwaSelect::Word0, true),
            VMadMixhiF16 | VFmaMixhiF16 => (SdwaSelect::Word1, true),
            _ if keeps_a_half => {
                (if has_bit(modifiers.op_sel, 3) { SdwaSelect::Word1 } else { SdwaSelect::Word0 }, true)
            }
            _ => (SdwaSelect::Dword, false),
        };
        let comparison = Comparison::of(opcode);
        let explicit_mask = uses.into_iter().find(is_mask).and_then(|operand| real_register(operand.0));
        let (route, plain) = (route(instruction), counterparts::plain(opcode));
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
            route,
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
            is_bare: matches!(route, Route::Plain)
                && !is_modified
                && !keeps_the_rest
                && !spoils_mask(opcode, target)
                && !spoils_high_half(instruction, target),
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
            mask_out: match opcode.writes_only_exec(target) {
                true => Some(written_exec(instruction, target)),
                false => defs.into_iter().find(is_mask).and_then(|operand| real_register(operand.0)),
            },
            also_writes_exec: opcode.has(Flags::WRITES_EXEC) && !opcode.writes_only_exec(target),
            placement,
            kept_bits: if keeps_the_rest { modifiers::outside(placement) } else { 0 },
            obeys_mode: plain != VCndmaskB32 && !comparison.is_some_and(|comparison| comparison.is_class),
        }
    }

    /// Whether the loop alone gives the result: no modifier applies, and the mode flushes nothing and rounds as usual.
    #[inline(always)]
    pub(super) fn is_bare_in(&self, mode: &FloatMode) -> bool {
        self.is_bare
            && (!self.has_single || (mode.denormal_32, mode.round_32) == (3, 0))
            && (!self.has_other_float || (mode.denormal_16_64, mode.round_16_64) == (3, 0))
    }

    #[inline(always)]
    pub(super) fn nan_rule(&self, mode: &FloatMode) -> NanRule {
        match (self.lacks_nan_modes, mode.ieee) {
            (true, _) => NanRule::Number,
            (false, true) => NanRule::Ieee,
            (false, false) => NanRule::Plain,
        }
    }

    #[inline(always)]
    pub(super) fn reads_poison(&self, registers: &Registers, exec: u64) -> bool {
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
