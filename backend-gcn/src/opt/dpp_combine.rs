//! Folds a DPP move into the arithmetic that reads it.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Dpp, Flags, Form, Format, Generation, Modifiers};

use super::combine::{Combiner, constant};
use crate::mir::{Bank, Inst};

/// The first source with which an operation gives its second.
fn identity(opcode: Opcode) -> Option<u32> {
    match opcode {
        VAddU32 | VOrB32 | VXorB32 | VMaxU32 => Some(0),
        VAndB32 | VMinU32 => Some(u32::MAX),
        VMinI32 => Some(i32::MAX as u32),
        VMaxI32 => Some(i32::MIN as u32),
        _ => None,
    }
}

impl Combiner<'_> {
    pub(super) fn fold_lane_move(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let info = opcode.info();
        if info.format != Format::Vop2 || !opcode.has(Flags::DPP) || opcode.has(Flags::READS_DESTINATION) {
            return None;
        }
        let (side, moved) = (0..2).find_map(|side| Some((side, self.dpp_move(inst.uses[side])?)))?;
        let opcode = if side == 0 { opcode } else { info.commuted? };
        // From gfx11 on, the short encodings reach the halves of only the first 128 VGPRs.
        if !opcode.has_form(Form::Dpp, &self.target)
            || self.target.generation() >= Generation::Gfx11 && opcode.halves() != 0
        {
            return None;
        }
        let (other, result) = (inst.uses[1 - side].reg().filter(|reg| reg.bank == Bank::Vector)?, inst.defs[0].reg()?);
        // The hardware may apply DPP to the other source of a reversed operation.
        let is_reversed = opcode.has(wavesmith_isa::Flags::REVERSED);
        if is_reversed || info.defs.len() > 1 || info.uses.len() > 2 || inst.modifiers != Modifiers::default() {
            return None;
        }
        // The fused instruction leaves the lanes that the move leaves, so they must already hold the right result.
        let (mut dpp, old) = (moved.modifiers.dpp, moved.uses[Inst::TIED_USES[0]]);
        let writes_all = (dpp.row_mask, dpp.bank_mask) == (0xf, 0xf);
        let unwritten_lanes = if writes_all && (dpp.bound_control || constant(old) == Some(0) || self.is_undefined(old))
        {
            dpp = Dpp { bound_control: true, ..dpp };
            let undefined = self.new_register(Bank::Vector, 1);
            self.insert(Inst::undefine(undefined));
            undefined
        } else if constant(old).is_some() && constant(old) == identity(opcode) {
            other
        } else {
            return None;
        };
        let mut fused = Inst { form: Form::Dpp, ..Inst::new(opcode, &[result.into()], &[moved.uses[0], other.into()]) };
        fused.modifiers.dpp = dpp;
        Some(fused.with_tied_use(unwritten_lanes))
    }
}
