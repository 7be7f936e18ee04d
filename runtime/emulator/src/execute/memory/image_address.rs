//! Takes apart the address of an image instruction.

use wavesmith_isa::{Addresses, Generation, ImageOperands, Instruction, Opcode, Register};

use crate::access::image::Image;
use crate::fault::{Checked, FaultKind, fault};
use crate::registers::Registers;
use crate::shadow::Shadowed;
use crate::vector::number::{Float, Half};

/// A value in a VGPR, or in one half of it.
#[derive(Clone, Copy)]
pub struct Field {
    dword: usize,
    half: Option<usize>,
}

/// Where each part of an address lies. The parts come in this order.
#[derive(Default)]
pub struct AddressLayout {
    registers: Vec<Register>,
    pub offsets: Option<Field>,
    pub bias: Option<Field>,
    pub depth: Option<Field>,
    /// The derivatives along the screen's two axes.
    pub gradients: [Vec<Field>; 2],
    pub coordinates: Vec<Field>,
    pub level: Option<Field>,
    pub least_level: Option<Field>,
}

impl AddressLayout {
    pub fn new(
        instruction: &Instruction,
        scattered: Option<Addresses>,
        image: &Image,
        generation: Generation,
        vgprs: u32,
    ) -> Checked<Self> {
        let Instruction { opcode, modifiers, .. } = *instruction;
        let has = |operand| opcode.image_operands().contains(operand);
        // Before gfx10 only the image's type says how many coordinates there are.
        let (axes, coordinates) = match opcode {
            Opcode::ImageGetResinfo => (0, 0),
            _ if generation < Generation::Gfx10 => (image.dimensions, image.coordinates),
            _ => (modifiers.dimension.axes().into(), modifiers.dimension.coordinates().into()),
        };
        let mut dwords = 0;
        // Values of 16 bits lie two to a dword, and each group starts a new one.
        let mut group = |count: usize, are_halves: bool| -> Vec<Field> {
            let (first, per_dword) = (dwords, if are_halves { 2 } else { 1 });
            dwords += count.div_ceil(per_dword);
            let field = |index| Field { dword: first + index / per_dword, half: are_halves.then_some(index % 2) };
            (0..count).map(field).collect()
        };
        let has_16_bit_gradients = if generation < Generation::Gfx10 { modifiers.a16 } else { has(ImageOperands::G16) };
        let mut layout = Self {
            offsets: group(has(ImageOperands::OFFSET).into(), false).pop(),
            bias: group(has(ImageOperands::BIAS).into(), modifiers.a16).pop(),
            depth: group(has(ImageOperands::COMPARE).into(), false).pop(),
            gradients: [(); 2]
                .map(|()| group(if has(ImageOperands::GRADIENTS) { axes } else { 0 }, has_16_bit_gradients)),
            ..Self::default()
        };
        let has_level = has(ImageOperands::LOD) || has(ImageOperands::LOD_CLAMP);
        layout.coordinates = group(coordinates + usize::from(has_level), modifiers.a16);
        let last = if has_level { layout.coordinates.pop() } else { None };
        (layout.level, layout.least_level) = if has(ImageOperands::LOD) { (last, None) } else { (None, last) };
        layout.coordinates.truncate(image.coordinates);

        let tuple = instruction.uses[instruction.image_address_position()].register();
        let first = tuple.map_or(0, Register::number);
        let number = |index: usize| match &scattered {
            Some(addresses) => addresses.numbers().get(index).map(|&number| number.into()),
            None => Some(first + index as u16),
        };
        let Some(numbers) = (0..dwords)
            .map(|index| number(index).filter(|&number| u32::from(number) < vgprs))
            .collect::<Option<Vec<u16>>>()
        else {
            return fault(
                FaultKind::RegisterBeyondCount,
                "the address is beyond the VGPRs that the descriptor asks for",
            );
        };
        layout.registers = numbers.into_iter().map(|number| Register::vgpr(number, 1)).collect();
        Ok(layout)
    }

    pub fn integer(&self, registers: &Registers, field: Field, lane: usize) -> Shadowed<u32> {
        let dword = registers.element(self.registers[field.dword], 0, lane);
        field.half.map_or(dword, |half| dword.map(|bits| bits >> (16 * half) & 0xffff))
    }

    pub fn float(&self, registers: &Registers, field: Field, lane: usize, purpose: &str) -> Checked<f32> {
        let bits = self.integer(registers, field, lane).defined(purpose)?;
        Ok(if field.half.is_some() { Half(bits as u16).to_f64() as f32 } else { f32::from_bits(bits) })
    }
}
