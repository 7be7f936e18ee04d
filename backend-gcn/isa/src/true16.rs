//! True16: operands that are one half of a VGPR, from gfx11 on. `Modifiers::op_sel` says which half.

use crate::{Flags, Format, Generation, Instruction, Opcode, Operand, Target};

/// The result's bit in `op_sel`.
pub const OP_SEL_RESULT: u8 = 1 << 3;
/// In the 32-bit encodings, the highest bit of a half's register number picks the half.
pub(crate) const HIGH_HALF_STEP: u16 = 128;

impl Opcode {
    /// Which operands have 16 bits, as bits of `op_sel`.
    pub fn halves(self) -> u8 {
        use Opcode::*;
        let info = self.info();
        if !info.format.is_vector_alu() || matches!(info.format, Format::Vop3p | Format::Vintrp) {
            return 0;
        }
        let mask = |operands: &[crate::OperandInfo]| {
            let is_half = |operand: &crate::OperandInfo| operand.value_type.is_16_bit() && operand.takes_vgprs();
            operands.iter().rev().fold(0, |mask, operand| mask << 1 | u8::from(is_half(operand)))
        };
        // These operands have 16 bits only from gfx11 on. The table gives the whole register, as earlier families use
        // it.
        let narrowed = match self {
            VSatPkU8I16 => OP_SEL_RESULT,
            VCvtPkF32Fp8 | VCvtPkF32Bf8 => 1,
            VCmpClassF16 | VCmpxClassF16 => 1 << 1,
            VAlignbitB32 | VAlignbyteB32 => 1 << 2,
            _ => 0,
        };
        let sources = if self.has(Flags::SWAPS) { mask(&info.defs[1..]) } else { mask(info.uses) };
        sources | ((mask(info.defs) & 1) * OP_SEL_RESULT) | narrowed
    }

    /// Which operands the text names as halves. These include a pair of 8-bit floats that `op_sel` places.
    pub(crate) fn named_halves(self) -> u8 {
        // LLVM 22 names the whole register of these results.
        if matches!(self, Opcode::VAshrPkI8I32 | Opcode::VAshrPkU8I32) {
            return 0;
        }
        self.halves() | if self.has(Flags::DESTINATION_SEL) { OP_SEL_RESULT } else { 0 }
    }

    /// Whether a 16-bit result leaves the other half of its register alone. For `v_mac_f16`, `v_madmk_f16` and
    /// `v_madak_f16` on gfx9 this is what LLVM says; AMD's pseudocode clears that half, so rely on neither.
    pub fn keeps_high_half(self, target: &Target) -> bool {
        match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => false,
            Generation::Gfx9 => self.has(Flags::KEEPS_HIGH_HALF),
            _ => self.halves() & OP_SEL_RESULT != 0,
        }
    }

    /// How many entries of VOP3's `op_sel:[...]` stand before the result's.
    pub(crate) fn op_sel_sources(self) -> usize {
        if self.has(Flags::BYTE_SEL) || self == Opcode::VFmacF16 { 3 } else { self.info().uses.len() }
    }
}

impl Instruction {
    /// The operand that each bit of `op_sel` belongs to. A swap's second register stands as the first source.
    pub(crate) fn selected_operands(&self) -> [Operand; 4] {
        let first = if self.opcode.has(Flags::SWAPS) { self.defs[1] } else { self.uses[0] };
        [first, self.uses[1], self.uses[2], self.defs[0]]
    }

    /// Whether only the names of its registers say which halves are meant, and no `op_sel:[...]` does.
    pub(crate) fn has_implicit_op_sel(&self) -> bool {
        self.encoded_format().is_short_vector_alu() || self.opcode == Opcode::VCndmaskB16
    }

    /// Whether the encoding can name the halves that `op_sel` picks. The 32-bit encodings reach only the halves of `v0`
    /// to `v127`.
    pub fn can_name_halves(&self) -> bool {
        let halves = if self.encoded_format().is_short_vector_alu() { self.opcode.halves() } else { 0 };
        self.selected_operands().into_iter().enumerate().all(|(bit, operand)| match operand {
            Operand::Register(register) if register.is_vgpr() => {
                halves >> bit & 1 == 0 || register.number() < HIGH_HALF_STEP
            }
            _ => self.modifiers.op_sel >> bit & 1 == 0,
        })
    }
}
