//! Conversions to and from the floats of 8, 6 and 4 bits, with or without a scale.

use wavesmith_isa::{Element, Flags, Form, Instruction, OutputModifier, SdwaSelect, Target, ValueType};

use super::minifloat::{self, Fp8Variant, decode, encode};
use crate::fault::{Checked, not_supported};
use crate::registers::Registers;
use crate::row::lanes;
use crate::shadow::Shadowed;

#[derive(Clone, Copy)]
pub struct Conversion {
    from: Element,
    to: Element,
    /// How many values each lane converts.
    count: usize,
    is_scaled: bool,
    is_stochastic: bool,
}

impl Conversion {
    pub fn new(
        wavesmith_isa::Conversion { from, to, count, is_scaled, is_stochastic }: wavesmith_isa::Conversion,
    ) -> Self {
        Self { from, to, count: count.into(), is_scaled, is_stochastic }
    }

    /// The lowest bit that is read of the source, where the values fill only a part of it.
    fn source_start(&self, instruction: &Instruction) -> usize {
        let modifiers = &instruction.modifiers;
        match (self.count as u32 * self.from.bits(), instruction.form, modifiers.sdwa.sources[0]) {
            (8, Form::Sdwa, select @ (SdwaSelect::Byte1 | SdwaSelect::Byte2 | SdwaSelect::Byte3)) => {
                8 * select as usize
            }
            (16, Form::Sdwa, SdwaSelect::Word1) => 16,
            // Without a scale, the two bits of the byte's number stand the other way round.
            (8, ..) if !self.is_scaled => 8 * usize::from(modifiers.op_sel.reverse_bits() >> 6),
            (8, ..) => 8 * usize::from(modifiers.op_sel & 3),
            (16, ..) => 16 * usize::from(modifiers.op_sel & 1),
            _ => 0,
        }
    }

    /// Whether 8-bit floats are all scaled by the lowest byte of a value that the lanes agree on.
    fn has_one_scale(&self, registers: &Registers, instruction: &Instruction) -> bool {
        let scale = instruction.uses[1];
        let mut scales = lanes(registers.exec()).map(|lane| registers.field(scale, lane, 0, 8).value);
        let is_uniform = !scale.is_vgpr() || scales.next().is_none_or(|first| scales.all(|other| other == first));
        self.from.bits() == 8 && instruction.modifiers.op_sel == 0 && is_uniform
    }

    /// Converts in every active lane. With `clamps`, a finite value that overflows becomes the greatest number.
    pub fn run(&self, registers: &mut Registers, clamps: bool, instruction: &Instruction, target: &Target) -> Checked {
        let Instruction { opcode, modifiers, uses, defs, form } = instruction;
        if self.is_stochastic {
            return not_supported("stochastic rounding");
        }
        if form.is_any_dpp() || modifiers.clamp || modifiers.omod != OutputModifier::None {
            return not_supported("this modifier on a conversion of narrow floats");
        }
        if opcode.has(Flags::SCALE_SEL) && !self.has_one_scale(registers, instruction) {
            return not_supported("a conversion whose scale depends on scale_sel or on the lane");
        }
        let slots = opcode.info().uses;
        let variant = Fp8Variant::of(target);
        let from_bits = self.from.bits();
        let to_bits = self.to.bits();
        let start = self.source_start(instruction);
        // With two sources, the values come from each in turn.
        let sources = slots.len() - usize::from(self.is_scaled);
        // `op_sel` picks the byte or the half of the destination at which the results start.
        let first_bit = if opcode.has(Flags::BYTE_SEL) {
            8 * usize::from(modifiers.op_sel >> 2)
        } else if self.count as u32 * to_bits == 16 {
            16 * usize::from(modifiers.op_sel >> 3)
        } else {
            0
        };
        for lane in lanes(registers.exec()) {
            let read = |position: usize, low: usize, bits: u32| match uses[position].register() {
                Some(register) if register.is_vector() => registers.field(uses[position], lane, low, bits),
                _ => registers
                    .uniform(uses[position], slots[position].value_type)
                    .map(|all| all >> low & ((1 << bits) - 1)),
            };
            // Only the exponent field of an f32 scale counts, and 127 there means one.
            let low = if opcode.has(Flags::SCALE_SEL) { 0 } else { 23 };
            let exponent = if self.is_scaled { read(sources, low, 8) } else { Shadowed::clean(127) };
            let scale = minifloat::scale(exponent.value);
            let convert = |index: usize| {
                let position = index % sources;
                let bits = read(position, start + index / sources * from_bits as usize, from_bits);
                let mut value = decode(self.from, bits.value, variant);
                // `abs` and `neg` act on an f32 source, but only on the first element of a packed one.
                let takes_modifiers = slots[position].value_type == ValueType::F32 || index == 0;
                value = if takes_modifiers && modifiers.abs >> position & 1 != 0 { value.abs() } else { value };
                value = if takes_modifiers && modifiers.neg >> position & 1 != 0 { -value } else { value };
                value = if from_bits < to_bits { value * scale } else { value / scale };
                value = if clamps { minifloat::clamped(self.to, value, variant) } else { value };
                let poison = if bits.poison | exponent.poison == 0 { 0 } else { u64::MAX };
                Shadowed { value: encode(self.to, value, variant), poison }
            };
            let results: Vec<_> = (0..self.count).map(convert).collect();
            for (index, data) in results.into_iter().enumerate() {
                registers.set_field(defs[0], lane, first_bit + index * to_bits as usize, to_bits, data);
            }
        }
        Ok(())
    }
}
