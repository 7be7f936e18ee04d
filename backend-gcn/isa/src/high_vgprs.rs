//! VGPRs above `v255`. An operand's field holds only the low eight bits of a number; the two high bits are wave state.

use crate::{Flags, Format, Instruction, Opcode, Operand, Register};

/// The high bits of the VGPRs' numbers, as `s_set_vgpr_msb` takes them: two bits each for the three sources and then
/// for the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VgprHighBits(pub u8);

/// The index of the result's two bits.
const RESULT: usize = 3;

impl VgprHighBits {
    /// The bits of the mode register that hold the same state, there with the result first.
    pub const MODE_MASK: u32 = 0xff << 12;

    pub fn from_mode(mode: u32) -> Self {
        Self(((mode >> 12) as u8).rotate_right(2))
    }

    pub fn to_mode(self) -> u32 {
        u32::from(self.0.rotate_left(2)) << 12
    }

    fn apply(self, field: usize, operand: &mut Operand) {
        if let Operand::Register(register) = operand
            && register.is_vgpr()
        {
            register.index += Register::FIELD_VALUES * u16::from(self.0 >> (2 * field) & 3);
        }
    }
}

impl Instruction {
    /// Which two bits of [`VgprHighBits`] belong to a use. The scales of a matrix instruction have none.
    fn high_bits_field(&self, position: usize) -> Option<usize> {
        match self.opcode.format() {
            Format::Mubuf if self.data_uses().contains(&position) => Some(RESULT),
            Format::Mubuf => Some(0),
            _ if self.opcode.is_asynchronous_load() => Some(if position == 0 { RESULT } else { 0 }),
            // These have no address, and their data keeps its usual field.
            _ if matches!(self.opcode, Opcode::DsWriteAddtidB32 | Opcode::GlobalStoreDwordAddtid) => Some(1),
            _ => Some(position).filter(|&position| position < RESULT),
        }
    }

    /// The instruction with the registers that it really touches. It cannot be encoded.
    pub fn with_high_bits(mut self, bits: VgprHighBits) -> Self {
        for position in 0..self.uses.len() {
            if let Some(field) = self.high_bits_field(position) {
                bits.apply(field, &mut self.uses[position]);
            }
        }
        bits.apply(RESULT, &mut self.defs[0]);
        if self.opcode.has(Flags::SWAPS) {
            bits.apply(0, &mut self.defs[1]);
        }
        self
    }
}
