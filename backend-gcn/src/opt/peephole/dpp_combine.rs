//! Folds a `v_mov_b32` with DPP into the VOP2 instruction that reads it, like LLVM's `gcn-dpp-combine`.
//!
//! A DPP instruction does not write the lanes that its row and bank masks turn off, nor those whose source lane is
//! invalid unless `bound_ctrl` makes them read zero. Those lanes keep the tied *old* value. The fold is right only if
//! the combined instruction can be given an old value that is already the operation's result for them.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Flags, Form, Format, Modifiers};

use super::{Combiner, integer_constant};
use crate::mir::{Bank, Inst, Op, Operand};

/// A row mask or a bank mask that lets every lane be written.
const ALL_ENABLED: u8 = 0xf;

/// The identity element of an operation: with it as the first source, the result is the second.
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
    pub(super) fn fold_dpp_move(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let info = opcode.info();
        if info.format != Format::Vop2 || !opcode.has(Flags::DPP) || opcode.has(Flags::READS_DESTINATION) {
            return None;
        }
        // DPP applies to the first source, so a move in the second needs the commuted opcode.
        let (dpp_move, opcode, other_source) = match self.one_use_dpp_move(inst.uses[0]) {
            Some(dpp_move) => (dpp_move, opcode, inst.uses[1]),
            None => (self.one_use_dpp_move(inst.uses[1])?, info.commuted?, inst.uses[0]),
        };
        // The DPP encoding has no field for a carry or a mask, and its second source must be a VGPR.
        let fits_encoding = info.defs.len() == 1 && info.uses.len() == 2 && other_source.is_vgpr();
        if !fits_encoding || inst.modifiers != Modifiers::default() || !self.can_use_dpp(opcode) {
            return None;
        }

        let mut dpp = dpp_move.modifiers.dpp;
        let old = dpp_move.uses[Inst::TIED_USES[0]];
        let writes_every_lane = dpp.row_mask == ALL_ENABLED && dpp.bank_mask == ALL_ENABLED;
        let invalid_lanes_may_read_zero =
            dpp.bound_control || integer_constant(old) == Some(0) || self.is_undefined(old);
        let combined_old = if writes_every_lane && invalid_lanes_may_read_zero {
            dpp.bound_control = true;
            let undefined = self.new_register(Bank::Vector, 1);
            self.insert(Inst::undefine(undefined));
            undefined.into()
        } else if identity(opcode).is_some_and(|identity| integer_constant(old) == Some(identity)) {
            other_source
        } else {
            return None;
        };
        let mut combined = Inst::new(opcode, &inst.defs[..1], &[dpp_move.uses[0], other_source]);
        combined.form = Form::Dpp;
        combined.modifiers.dpp = dpp;
        Some(combined.with_tied_use(combined_old))
    }

    fn can_use_dpp(&self, opcode: Opcode) -> bool {
        // The register allocator cannot keep an operand within the first 128 VGPRs.
        let restricts_vgprs = self.target.has(Features::HALF_SELECT_IN_VGPR_NUMBER) && opcode.halves() != 0;
        // In an operation such as `v_subrev_f32`, the hardware may apply DPP to the other source.
        opcode.has_form(Form::Dpp, &self.target) && !restricts_vgprs && !opcode.has(Flags::REVERSED | Flags::RELATIVE)
    }

    /// The DPP move that defines an operand, if the operand has no other use.
    fn one_use_dpp_move(&self, operand: Operand) -> Option<Inst> {
        let inst = &self.output[self.def_index(operand.reg()?)?];
        let is_dpp_move = inst.form == Form::Dpp && inst.is(VMovB32);
        (is_dpp_move && self.use_count(operand) == 1 && self.has_ordinary_registers(inst)).then_some(*inst)
    }

    fn is_undefined(&self, operand: Operand) -> bool {
        let index = operand.reg().and_then(|reg| self.def_index(reg));
        index.is_some_and(|index| self.output[index].op == Op::Undefine)
    }
}
