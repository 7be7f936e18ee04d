//! Lets 16-bit instructions read and write the high halves of registers.
//!
//! With true16, `op_sel` does both for every such instruction. Elsewhere it lets only some read one, and SDWA does the
//! rest where there is SDWA.

use wavesmith_isa::{Features, Flags, Form, OP_SEL_RESULT, Opcode, SdwaSelect, SdwaUnused};

use super::byte_permutes::KEEP_LOW_HALF;
use super::{Combiner, integer_constant};
use crate::mir::{Bank, Inst, Operand};

/// The opcodes whose `op_sel` means something else, or that have no encoding with one.
const WITHOUT_HALVES: Flags = Flags::BYTE_SEL
    .union(Flags::DESTINATION_SEL)
    .union(Flags::SWAPS)
    .union(Flags::READS_DESTINATION)
    .union(Flags::NO_E64);

impl Combiner<'_> {
    /// Reads a high half where it is, if a shift brings it down for the instruction.
    pub(super) fn read_high_halves(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let takes_op_sel = self.target.has(Features::TRUE_16_BIT) || opcode.has(Flags::OP_SEL);
        if !takes_op_sel || inst.form != Form::Native || opcode.has(WITHOUT_HALVES) || inst.modifiers.op_sel != 0 {
            return None;
        }
        let mut result = None;
        for (position, info) in opcode.info().uses.iter().enumerate() {
            if info.value_type.is_16_bit()
                && let Some(field) = self.bit_field_in(inst.uses[position])
                && (field.offset, field.width, field.source.bank) == (16, 16, Bank::Vector)
                && opcode.halves() >> position & 1 != 0
            {
                let folded = result.get_or_insert(*inst);
                folded.uses[position] = field.source.into();
                folded.modifiers.op_sel |= 1 << position;
            }
        }
        result
    }

    /// Replaces a `v_perm_b32` that packs a 16-bit result above another half by the instruction that computes it.
    pub(super) fn write_high_half(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let [high, low, selector, ..] = inst.uses;
        if opcode != Opcode::VPermB32 || integer_constant(self.look_through_scalar_move(selector))? != KEEP_LOW_HALF {
            return None;
        }
        // The low half's register is overwritten, so any other use of it would cost a copy.
        if self.use_count(high) != 1 || self.use_count(low) != 1 || !low.is_vgpr() {
            return None;
        }
        let computation = self.output[self.def_index(high.reg()?)?];
        let high_opcode = computation.opcode()?;
        let writes_half = high_opcode.halves() & OP_SEL_RESULT != 0
            && high_opcode.info().defs[0].value_type.is_16_bit()
            && computation.defs[1] == Operand::Off
            && !high_opcode.has(WITHOUT_HALVES);
        let form = if computation.form == Form::Sdwa { Form::Native } else { computation.form };
        if !writes_half || !self.is_repeatable(&Inst { form, ..computation }) {
            return None;
        }
        let mut folded = Inst { defs: inst.defs, ..computation };
        if self.target.has(Features::TRUE_16_BIT) {
            folded.modifiers.op_sel |= OP_SEL_RESULT;
        } else if high_opcode.has(Flags::SDWA)
            && !high_opcode.has(Flags::SDWA_SOURCE_ONLY)
            && folded.modifiers.op_sel == 0
            && self.is_legal_sdwa(&folded, high_opcode)
        {
            folded.form = Form::Sdwa;
            (folded.modifiers.sdwa.destination, folded.modifiers.sdwa.unused) =
                (SdwaSelect::Word1, SdwaUnused::Preserve);
        } else {
            return None;
        }
        Some(folded.with_tied_use(low))
    }
}
