//! Restrictions on operands that assemblers do not enforce, so that code which breaks them still encodes and decodes.

use crate::{Features, Flags, Format, Instruction, Opcode, Target};

impl Instruction {
    /// The position of the use that must be in an even VGPR even if it is a single dword.
    pub fn even_use(&self, target: &Target) -> Option<usize> {
        if !target.has(Features::ALIGNED_TUPLES) {
            None
        } else if self.opcode.format() == Format::Mimg {
            Some(self.image_address_position())
        } else {
            (self.opcode.is_global_wave_sync() && !self.opcode.info().uses.is_empty()).then_some(0)
        }
    }

    /// How many VGPRs the wave must have, counted from the first data register, on processors with a D16 bug. There the
    /// hardware counts a whole register for each 16-bit channel, though it does not touch the extra ones.
    pub fn counted_data_dwords(&self, target: &Target) -> Option<u8> {
        if self.opcode.format() != Format::Mimg || !self.modifiers.d16 {
            None
        } else if self.opcode.has(Flags::STORE) {
            target.has(Features::STORE_D16_BUG).then_some(self.modifiers.dmask.count_ones() as u8)
        } else {
            let is_gather = self.opcode.has(Flags::GATHER);
            (is_gather && target.has(Features::GATHER_D16_BUG)).then_some(4)
        }
    }

    /// Whether the instruction triggers `Features::PACKED_OP_SEL_BUG`. Exchanging its first two sources avoids the bug.
    pub fn has_faulty_op_sel(&self, target: &Target) -> bool {
        matches!(self.opcode, Opcode::VPkAddF32 | Opcode::VPkMulF32 | Opcode::VPkFmaF32)
            && self.modifiers.op_sel & 0b11 == 0b10
            && target.has(Features::PACKED_OP_SEL_BUG)
    }
}
