//! Folds conversions between f16 and f32 into the `v_fma_mix` instructions, where the result is the same.
//!
//! Each source of those is an f32 or either half of a register, which widens exactly. A product is a multiply-add with
//! -0, and a sum is one with the factor 1.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Form, Modifiers, SdwaSelect, ValueType};

use super::byte_permutes::KEEP_LOW_HALF;
use super::{Combiner, integer_constant};
use crate::mir::{Inst, Operand};

/// The bits of 1.0 as a `half`.
const HALF_ONE: u64 = 0x3c00;

#[derive(Clone, Copy, PartialEq)]
enum Width {
    Single,
    LowHalf,
    HighHalf,
}

#[derive(Clone, Copy)]
struct MixedSource {
    operand: Operand,
    width: Width,
    negate: bool,
    absolute: bool,
}

impl MixedSource {
    fn negated(self) -> MixedSource {
        MixedSource { negate: !self.negate, ..self }
    }
}

impl Combiner<'_> {
    /// Makes `v_fma_mix_f32` of f32 arithmetic that is the only reader of a conversion from f16.
    pub(super) fn fold_extensions_into_mix(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if !matches!(opcode, VFmaF32 | VMulF32 | VAddF32 | VSubF32 | VSubrevF32)
            || !inst.uses[..3].iter().any(|&operand| self.foldable_extension(operand).is_some())
        {
            return None;
        }
        let (first, second) = (self.mixed_source(inst, 0)?, self.mixed_source(inst, 1)?);
        let sources = match opcode {
            VFmaF32 => [first, second, self.mixed_source(inst, 2)?],
            VMulF32 => [first, second, self.half_constant(0)?.negated()],
            VAddF32 => [first, self.half_constant(HALF_ONE)?, second],
            VSubF32 => [first, self.half_constant(HALF_ONE)?, second.negated()],
            _ => [second, self.half_constant(HALF_ONE)?, first.negated()],
        };
        self.mixed_inst(inst, VFmaMixF32, sources)
    }

    /// Makes `v_fma_mixhi_f16` of a conversion to f16 and the instruction that packs its result above another half.
    pub(super) fn fold_truncation_into_mix(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let [high, low, selector, ..] = inst.uses;
        if opcode != VPermB32 || integer_constant(self.look_through_scalar_move(selector))? != KEEP_LOW_HALF {
            return None;
        }
        // The low half's register is overwritten, so any other use of it would cost a copy.
        let (_, &conversion) = self.definition(high).filter(|&(opcode, _)| opcode == VCvtF16F32)?;
        if self.use_count(high) != 1
            || self.use_count(low) != 1
            || !low.is_vgpr()
            || self.definition(low)?.0 != VCvtF16F32
        {
            return None;
        }
        let float = self.plain_source(&conversion, 0)?;
        let sources = [float, self.half_constant(HALF_ONE)?, self.half_constant(0)?.negated()];
        Some(self.mixed_inst(&Inst { defs: inst.defs, ..conversion }, VFmaMixhiF16, sources)?.with_tied_use(low))
    }

    /// Processors differ in what an inline float means to a source of 32 bits, so a constant is always a `half`.
    fn half_constant(&self, bits: u64) -> Option<MixedSource> {
        let operand = self.target.inline_constant(bits, ValueType::F16)?.into();
        Some(MixedSource { operand, width: Width::LowHalf, negate: false, absolute: false })
    }

    /// The half that an operand is the conversion of, if the operand has no other use.
    fn foldable_extension(&self, operand: Operand) -> Option<MixedSource> {
        let conversion = &self.output[self.def_index(operand.reg()?)?];
        if !conversion.is(VCvtF32F16) || self.use_count(operand) != 1 || !self.has_ordinary_registers(conversion) {
            return None;
        }
        let half = conversion.uses[0].reg().filter(|reg| reg.is_virtual())?;
        let shifted = self.bit_field_in(half.into()).filter(|field| (field.offset, field.width) == (16, 16));
        let (reg, width) = match (conversion.form, conversion.modifiers.sdwa.sources[0], shifted) {
            (Form::Native, ..) if conversion.modifiers.op_sel != 0 => (half, Width::HighHalf),
            (Form::Native, _, Some(field)) => (field.source, Width::HighHalf),
            (Form::Native, ..) | (Form::Sdwa, SdwaSelect::Word0, _) => (half, Width::LowHalf),
            (Form::Sdwa, SdwaSelect::Word1, _) => (half, Width::HighHalf),
            _ => return None,
        };
        let Modifiers { neg, abs, clamp, omod, sdwa, .. } = conversion.modifiers;
        if clamp || omod != Modifiers::default().omod || sdwa.destination != SdwaSelect::Dword {
            return None;
        }
        Some(MixedSource { operand: reg.into(), width, negate: neg != 0, absolute: abs != 0 })
    }

    /// A source of an f32 instruction as it is.
    fn plain_source(&self, inst: &Inst, position: usize) -> Option<MixedSource> {
        let is_set = |bits: u8| bits >> position & 1 != 0;
        let (negate, absolute) = (is_set(inst.modifiers.neg), is_set(inst.modifiers.abs));
        let width = match inst.uses[position] {
            Operand::Reg(_) => Width::Single,
            // Every inline float but 1/2π is a power of two, and so the same number as a `half`.
            Operand::Inline(inline) if inline.bits(ValueType::F32).trailing_zeros() >= f32::MANTISSA_DIGITS - 1 => {
                Width::LowHalf
            }
            _ => return None,
        };
        Some(MixedSource { operand: inst.uses[position], width, negate, absolute })
    }

    /// A source of an f32 instruction, with any conversion folded into it.
    fn mixed_source(&self, inst: &Inst, position: usize) -> Option<MixedSource> {
        let outer = self.plain_source(inst, position)?;
        Some(match self.foldable_extension(outer.operand) {
            Some(inner) if outer.absolute => MixedSource { negate: outer.negate, absolute: true, ..inner },
            Some(inner) => MixedSource { negate: outer.negate != inner.negate, ..inner },
            None => outer,
        })
    }

    fn mixed_inst(&mut self, old: &Inst, opcode: Opcode, sources: [MixedSource; 3]) -> Option<Inst> {
        let Modifiers { neg, abs, .. } = old.modifiers;
        if old.modifiers != (Modifiers { neg, abs, ..Modifiers::default() }) {
            return None;
        }
        let mut mixed = self.try_replace(old, opcode, &sources.map(|source| source.operand))?;
        for (position, source) in sources.into_iter().enumerate() {
            mixed.modifiers.op_sel |= u8::from(source.width == Width::HighHalf) << position;
            mixed.modifiers.op_sel_hi |= u8::from(source.width != Width::Single) << position;
            mixed.modifiers.neg |= u8::from(source.negate) << position;
            mixed.modifiers.abs |= u8::from(source.absolute) << position;
        }
        Some(mixed)
    }
}
