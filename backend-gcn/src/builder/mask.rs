//! Lane masks, in which every `i1` is kept: their logic, and their conversion to and from SCC and integers.
//!
//! A mask part is a [`Part::Mask`], the constant `ZERO` or `TRUE`, or undefined. The bits of inactive lanes are
//! unspecified, so whatever reads a mask as a whole must clear them first, unless they are known to be clear.

use wavesmith_isa::Opcode;

use super::Builder;
use super::integer::Logic;
use super::part::{ONES, Pair, Part, TRUE, ZERO, any_vector, as_constant_64};
use crate::mir::{Bank, Inst, Operand, Purpose, Reg};

/// Each dword of a constant mask.
fn constant_mask_dword(mask: Part) -> Part {
    if mask == TRUE { ONES } else { ZERO }
}

impl Builder {
    /// The mask as an operand of a scalar instruction: a register, or the constant 0 or -1.
    pub fn mask_operand(&self, mask: Part) -> Operand {
        match mask {
            Part::Mask { unit, .. } => Reg { first: unit, dwords: self.masks.dwords, bank: Bank::Scalar }.into(),
            TRUE => Operand::integer(-1),
            Part::Const(_) | Part::Undef => Operand::integer(0),
            Part::Bits { .. } => unreachable!("a dword is not a lane mask"),
        }
    }

    pub(super) fn mask_in_register(&mut self, mask: Part) -> Reg {
        if let Operand::Reg(reg) = self.mask_operand(mask) {
            return reg;
        }
        let dwords = [constant_mask_dword(mask); 2];
        self.materialise(&dwords[..usize::from(self.masks.dwords)], Bank::Scalar)
    }

    /// Writes a mask to a register of a mask's width.
    pub fn assign_mask(&mut self, destination: Reg, mask: Part) {
        match self.mask_operand(mask) {
            Operand::Reg(source) => self.push(Inst::copy(destination, source)),
            constant => self.emit(self.masks.mov, &[destination.into()], &[constant]),
        }
    }

    /// Emits a scalar instruction that computes a mask, and returns its def.
    fn emit_mask_inst(&mut self, opcode: Opcode, left: Operand, right: Operand) -> Reg {
        let result = self.new_mask_register();
        self.emit(opcode, &[result.into()], &[left, right]);
        result
    }

    /// Emits an operation whose second source is `exec`.
    fn combine_with_exec(&mut self, opcode: Opcode, mask: Part) -> Part {
        Part::divergent_mask(self.emit_mask_inst(opcode, self.mask_operand(mask), self.masks.exec.into()))
    }

    pub fn mask_logic(&mut self, logic: Logic, left: Part, right: Part) -> Part {
        match (logic, left.constant(), right.constant()) {
            (_, Some(left), Some(right)) => return Part::Const(logic.evaluate(left, right)),
            (_, Some(_), None) => return self.mask_logic(logic, right, left),
            (Logic::And, _, Some(1)) | (Logic::Or | Logic::Xor, _, Some(0)) => return left,
            (Logic::And | Logic::Or, _, Some(bit)) => return Part::Const(bit),
            _ => {}
        }
        let opcode = logic.choose(self.masks.and, self.masks.or, self.masks.xor);
        let result = self.emit_mask_inst(opcode, self.mask_operand(left), self.mask_operand(right));
        let [left_is_clear, right_is_clear] = [left, right].map(|mask| self.has_inactive_lanes_clear(mask));
        if (left_is_clear && right_is_clear) || (logic == Logic::And && (left_is_clear || right_is_clear)) {
            self.assume_inactive_lanes_clear(result);
        }
        Part::Mask { unit: result.first, uniform: !any_vector(&[left, right]) }
    }

    /// Computes `left & !right`.
    fn mask_and_not(&mut self, left: Part, right: Part) -> Part {
        if left.constant().is_some() || right.constant().is_some() {
            let inverse = self.mask_logic(Logic::Xor, right, TRUE);
            return self.mask_logic(Logic::And, left, inverse);
        }
        let result = self.emit_mask_inst(self.masks.and_not, self.mask_operand(left), self.mask_operand(right));
        if self.has_inactive_lanes_clear(left) {
            self.assume_inactive_lanes_clear(result);
        }
        Part::Mask { unit: result.first, uniform: !any_vector(&[left, right]) }
    }

    /// Chooses between two masks, in each lane by its bit of `condition`.
    pub fn select_mask(&mut self, condition: Part, if_true: Part, if_false: Part) -> Part {
        if if_true == TRUE {
            return self.mask_logic(Logic::Or, condition, if_false);
        }
        let true_lanes = self.mask_logic(Logic::And, condition, if_true);
        let false_lanes = self.mask_and_not(if_false, condition);
        self.mask_logic(Logic::Or, true_lanes, false_lanes)
    }

    /// Computes `mask & exec`, unless the mask's inactive lanes are known to be clear.
    pub fn clear_inactive_lanes(&mut self, mask: Part) -> Part {
        if self.has_inactive_lanes_clear(mask) {
            return mask;
        }
        let result = self.emit_mask_inst(self.masks.and, self.masks.exec.into(), self.mask_operand(mask));
        self.assume_inactive_lanes_clear(result);
        Part::divergent_mask(result)
    }

    /// Makes a mask with the bits of `active` in the lanes that are on now, and those of `inactive` in the others.
    pub fn merge_masks(&mut self, inactive: Part, active: Part) -> Part {
        match (inactive, active) {
            (Part::Undef, _) => active,
            (_, Part::Undef) => inactive,
            _ if inactive == active => active,
            (ZERO, _) => self.clear_inactive_lanes(active),
            (TRUE, _) => self.combine_with_exec(self.masks.or_not, active),
            (_, TRUE) => self.combine_with_exec(self.masks.or, inactive),
            _ => {
                let inactive_bits = self.combine_with_exec(self.masks.and_not, inactive);
                let active_bits = self.clear_inactive_lanes(active);
                self.mask_logic(Logic::Or, inactive_bits, active_bits)
            }
        }
    }

    /// Sets SCC if the mask is true in any active lane.
    pub fn set_scc_from_mask(&mut self, mask: Part) {
        let (masks, operand) = (self.masks, self.mask_operand(mask));
        let inactive_lanes_are_harmless = !mask.is_vector() || self.has_inactive_lanes_clear(mask);
        let inst = if inactive_lanes_are_harmless && self.has(masks.compare_not_equal) {
            Inst::new(masks.compare_not_equal, &[], &[operand, Operand::integer(0)])
        } else {
            // The `and` sets SCC if its result is not zero. The result itself is unused.
            Inst::new(masks.and, &[self.new_mask_register().into()], &[masks.exec.into(), operand])
        };
        self.push(inst.with_purpose(Purpose::Condition));
    }

    /// Makes a uniform mask of SCC, which the previous instruction must have set.
    pub fn mask_from_scc(&mut self) -> Part {
        debug_assert!(self.block.insts.last().is_some_and(|inst| inst.purpose == Purpose::Condition));
        let result = self.emit_mask_inst(self.masks.select, Operand::integer(-1), Operand::integer(0));
        Part::Mask { unit: result.first, uniform: true }
    }

    /// The mask as an integer with one bit for each lane, the inactive ones included. This emits nothing.
    pub fn mask_to_integer(&self, mask: Part) -> Pair {
        match self.mask_operand(mask) {
            Operand::Reg(reg) if reg.dwords == 2 => Part::pair(reg),
            Operand::Reg(reg) => [Part::of(reg), ZERO],
            _ => [constant_mask_dword(mask); 2],
        }
    }

    /// The mask that has one bit of a uniform integer for each lane.
    pub fn mask_from_integer(&mut self, integer: Pair) -> Part {
        if as_constant_64(integer) == Some(0) {
            return ZERO;
        }
        Part::divergent_mask(self.materialise(&integer[..usize::from(self.masks.dwords)], Bank::Scalar))
    }
}
