//! Folds the extraction of a byte or a 16-bit word into the instruction that reads it, through the source selectors of
//! SDWA. LLVM does this in `si-peephole-sdwa`.

use wavesmith_isa::{Features, Flags, Form, Format, Opcode, SdwaSelect, ValueType};

use super::Combiner;
use super::bit_fields::{BitField, demanded_bits};
use crate::mir::{Bank, Inst, Operand};

/// The extraction of a VGPR's field is folded only if it has at most this many uses. With more, some use is likely to
/// keep it alive, and the longer SDWA encodings would gain nothing.
const MAX_USES: u32 = 4;

/// The selector that reads a field, if the field is an aligned byte or word.
fn selector_for(field: BitField) -> Option<SdwaSelect> {
    match (field.width, field.offset) {
        (8, 0) => Some(SdwaSelect::Byte0),
        (8, 8) => Some(SdwaSelect::Byte1),
        (8, 16) => Some(SdwaSelect::Byte2),
        (8, 24) => Some(SdwaSelect::Byte3),
        (16, 0) => Some(SdwaSelect::Word0),
        (16, 16) => Some(SdwaSelect::Word1),
        _ => None,
    }
}

impl Combiner<'_> {
    pub(super) fn fold_into_sdwa(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if inst.form != Form::Native
            || !opcode.has(Flags::SDWA)
            || opcode.has(Flags::READS_DESTINATION | Flags::SDWA_SOURCE_ONLY)
        {
            return None;
        }
        let mut result = None;
        // Only the first two sources have selectors.
        for (position, info) in opcode.info().uses.iter().enumerate().take(2) {
            let Some(field) = self.bit_field_in(inst.uses[position]) else { continue };
            let Some(selector) = selector_for(field) else { continue };
            // A float source has `neg` and `abs` in place of the `sext` modifier.
            let sign_extends = field.is_signed && field.width < demanded_bits(opcode, position);
            let max_uses = if field.source.bank == Bank::Vector { MAX_USES } else { 1 };
            if (sign_extends && info.value_type.is_float()) || self.use_count(inst.uses[position]) > max_uses {
                continue;
            }
            let sdwa = result.get_or_insert(Inst { form: Form::Sdwa, ..*inst });
            sdwa.uses[position] = field.source.into();
            sdwa.modifiers.sdwa.sources[position] = selector;
            sdwa.modifiers.sdwa.sign_extend |= u8::from(sign_extends) << position;
        }
        result.filter(|sdwa| self.is_legal_sdwa(sdwa, opcode))
    }

    pub(super) fn is_legal_sdwa(&self, inst: &Inst, opcode: Opcode) -> bool {
        let (info, takes_scalars) = (opcode.info(), self.target.has(Features::SDWA_SCALAR));
        let sgprs = inst.use_registers().filter(|reg| reg.bank == Bank::Scalar).count();
        let has_literal = inst.uses.iter().any(|operand| matches!(operand, Operand::Literal(_)));
        let has_inline_constant = inst.uses.iter().any(|operand| matches!(operand, Operand::Inline(_)));
        let sources_fit = !has_literal && if takes_scalars { sgprs <= 1 } else { sgprs == 0 && !has_inline_constant };

        // SDWA can name a lane mask only as the result of a compare. Any other would have to be in VCC.
        let has_mask = opcode.has_operand(ValueType::LaneMask);
        let masks_fit = !has_mask || (takes_scalars && info.format == Format::Vopc);
        opcode.has_form(Form::Sdwa, &self.target) && sources_fit && masks_fit
    }
}
