//! Comparisons, lane masks and selects.

use wavesmith_isa::Opcode::{self, *};

use super::{Builder, ONES, Pair, Part, Source, TRUE, ZERO, any_vector, wide_constant};
use crate::mir::{Bank, Inst, Operand, Purpose, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

impl Logic {
    pub fn choose<T: Copy>(self, and_or_xor: [T; 3]) -> T {
        and_or_xor[self as usize]
    }

    pub fn apply(self, left: u32, right: u32) -> u32 {
        self.choose([left & right, left | right, left ^ right])
    }
}

/// The outcomes that make a comparison true. The bits are those of the vector compares' opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(pub u8);

impl Relation {
    pub const LESS: Relation = Relation(1);
    pub const EQUAL: Relation = Relation(2);
    pub const LESS_OR_EQUAL: Relation = Relation(3);
    pub const GREATER: Relation = Relation(4);
    pub const NOT_EQUAL: Relation = Relation(5);
    pub const GREATER_OR_EQUAL: Relation = Relation(6);
    pub const UNORDERED: Relation = Relation(8);

    /// This relation's member of the family of vector compares that starts with `never`.
    pub fn opcode(self, never: Opcode) -> Opcode {
        Opcode::ALL[never as usize + usize::from(self.0)]
    }

    pub fn is_equality(self) -> bool {
        self == Relation::EQUAL || self == Relation::NOT_EQUAL
    }
}

/// Of two integers of 16, 32 or 64 bits.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub relation: Relation,
    pub signed: bool,
    pub bits: u32,
    pub left: Pair,
    pub right: Pair,
}

impl Comparison {
    pub fn dwords(relation: Relation, left: Part, right: Part) -> Comparison {
        Comparison { relation, signed: false, bits: 32, left: [left, Part::Undef], right: [right, Part::Undef] }
    }
}

impl Builder {
    /// The mask as an operand of a scalar instruction.
    pub fn mask(&mut self, part: Part) -> Operand {
        match part {
            Part::Mask { unit, .. } => Reg { first: unit, dwords: self.masks.dwords, bank: Bank::Scalar }.into(),
            _ => Operand::integer(-i32::from(part == TRUE)),
        }
    }

    pub fn mask_in_register(&mut self, part: Part) -> Reg {
        let fill = [if part == TRUE { ONES } else { ZERO }; 2];
        self.mask(part).reg().unwrap_or_else(|| self.tuple(&fill[..usize::from(self.masks.dwords)], Bank::Scalar))
    }

    /// Writes a mask to a register of that width.
    pub fn assign_mask(&mut self, to: Reg, part: Part) {
        match self.mask(part) {
            Operand::Reg(from) => self.push(Inst::copy(to, from)),
            constant => self.emit(self.masks.mov, &[to.into()], &[constant]),
        }
    }

    fn is_clear_when_inactive(&self, part: Part) -> bool {
        match part {
            Part::Mask { unit, .. } => self.known[unit as usize].clear_during == self.stretch,
            _ => part != TRUE,
        }
    }

    fn mask_operation(&mut self, opcode: Opcode, left: Operand, right: Operand, uniform: bool, clear: bool) -> Part {
        let result = self.mask_register();
        self.emit(opcode, &[result.into()], &[left, right]);
        self.known[result.first as usize].clear_during = if clear { self.stretch } else { 0 };
        Part::Mask { unit: result.first, uniform }
    }

    pub fn mask_logic(&mut self, logic: Logic, left: Part, right: Part) -> Part {
        match (logic, left.constant(), right.constant()) {
            (_, Some(left), Some(right)) => Part::Const(logic.apply(left, right)),
            (_, Some(_), None) => self.mask_logic(logic, right, left),
            (Logic::And, _, Some(1)) | (Logic::Or | Logic::Xor, _, Some(0)) => left,
            (Logic::And | Logic::Or, _, Some(bit)) => Part::Const(bit),
            _ => {
                let clear = [left, right].map(|part| self.is_clear_when_inactive(part));
                let clear = if logic == Logic::And { clear[0] || clear[1] } else { clear[0] && clear[1] };
                let opcode = logic.choose([self.masks.and, self.masks.or, self.masks.xor]);
                let operands = (self.mask(left), self.mask(right));
                self.mask_operation(opcode, operands.0, operands.1, !any_vector(&[left, right]), clear)
            }
        }
    }

    pub fn not(&mut self, mask: Part) -> Part {
        self.mask_logic(Logic::Xor, mask, TRUE)
    }

    pub fn and_not(&mut self, left: Part, right: Part) -> Part {
        if left.constant().is_some() || right.constant().is_some() {
            let inverse = self.not(right);
            return self.mask_logic(Logic::And, left, inverse);
        }
        let (operands, clear) = ((self.mask(left), self.mask(right)), self.is_clear_when_inactive(left));
        self.mask_operation(self.masks.and_not, operands.0, operands.1, !any_vector(&[left, right]), clear)
    }

    /// The mask with its inactive lanes clear.
    pub fn active_only(&mut self, mask: Part) -> Part {
        if self.is_clear_when_inactive(mask) {
            return mask;
        }
        let operand = self.mask(mask);
        self.mask_operation(self.masks.and, self.masks.exec.into(), operand, false, true)
    }

    /// `active` in the lanes that run now, and `inactive` in the others.
    pub fn merge_masks(&mut self, inactive: Part, active: Part) -> Part {
        let (exec, old, new) = (self.masks.exec.into(), self.mask(inactive), self.mask(active));
        match (inactive, active) {
            (Part::Undef, _) => active,
            (_, Part::Undef) => inactive,
            _ if inactive == active => active,
            (ZERO, _) => self.active_only(active),
            (TRUE, _) => self.mask_operation(self.masks.or_not, new, exec, false, false),
            (_, TRUE) => self.mask_operation(self.masks.or, old, exec, false, false),
            _ => {
                let kept = self.mask_operation(self.masks.and_not, old, exec, false, false);
                let active = self.active_only(active);
                self.mask_logic(Logic::Or, kept, active)
            }
        }
    }

    /// Sets SCC to whether a mask that is the same in all active lanes is true.
    pub fn test(&mut self, mask: Part) {
        let operand = self.mask(mask);
        let inst = if !mask.is_vector() && self.has(self.masks.compare_not_equal) || self.is_compare_result(mask) {
            Inst::new(self.masks.compare_not_equal, &[], &[operand, Operand::integer(0)])
        } else {
            Inst::new(self.masks.and, &[self.mask_register().into()], &[self.masks.exec.into(), operand])
        };
        self.push(inst.with_purpose(Purpose::Condition));
    }

    fn is_compare_result(&self, mask: Part) -> bool {
        self.has(self.masks.compare_not_equal) && self.is_clear_when_inactive(mask)
    }

    /// SCC as a uniform mask.
    pub fn condition_mask(&mut self) -> Part {
        self.mask_operation(self.masks.select, Operand::integer(-1), Operand::integer(0), true, false)
    }

    /// Compares only the low halves where the high ones are known to agree.
    fn narrowed(&self, comparison: Comparison) -> Comparison {
        let Comparison { left, right, bits, .. } = comparison;
        match bits == 64 && left[1] == right[1] {
            true => Comparison::dwords(comparison.relation, left[0], right[0]),
            false => comparison,
        }
    }

    /// The scalar instruction for a comparison, if its operands and the processor allow one.
    pub fn scalar_compare(&mut self, comparison: Comparison) -> Option<Inst> {
        let Comparison { relation, signed, bits, left, right } = self.narrowed(comparison);
        if any_vector(&left) || any_vector(&right) {
            return None;
        }
        let opcodes = match (relation, bits) {
            (Relation::EQUAL, 64) => [SCmpEqU64; 2],
            (Relation::NOT_EQUAL, 64) => [SCmpLgU64; 2],
            (_, 16 | 64) => return None,
            (Relation::EQUAL, _) => [SCmpEqU32; 2],
            (Relation::NOT_EQUAL, _) => [SCmpLgU32; 2],
            (Relation::LESS, _) => [SCmpLtU32, SCmpLtI32],
            (Relation::LESS_OR_EQUAL, _) => [SCmpLeU32, SCmpLeI32],
            (Relation::GREATER, _) => [SCmpGtU32, SCmpGtI32],
            _ => [SCmpGeU32, SCmpGeI32],
        };
        let opcode = Some(opcodes[usize::from(signed)]).filter(|&opcode| self.has(opcode))?;
        Some(self.scalar_inst(opcode, &[left.into(), right.into()]).with_purpose(Purpose::Condition))
    }

    pub fn compare(&mut self, comparison: Comparison) -> Part {
        match self.scalar_compare(comparison) {
            Some(inst) => {
                self.push(inst);
                self.condition_mask()
            }
            None => self.vector_compare(comparison),
        }
    }

    pub fn vector_compare(&mut self, comparison: Comparison) -> Part {
        let Comparison { relation, signed, bits, left, right } = self.narrowed(comparison);
        let families = match bits {
            16 => [VCmpFU16, VCmpFI16],
            32 => [VCmpFU32, VCmpFI32],
            _ => [VCmpFU64, VCmpFI64],
        };
        self.vector_pair(relation.opcode(families[usize::from(signed)]), &[left.into(), right.into()])[0]
    }

    /// The lowest bit of a value, as a mask.
    pub fn lowest_bit(&mut self, value: Part) -> Part {
        if let Some(bits) = value.constant() {
            return Part::Const(bits & 1);
        }
        let bit = self.zero_extend(value, 1);
        self.compare(Comparison::dwords(Relation::NOT_EQUAL, bit, ZERO))
    }

    pub fn select_dword(&mut self, condition: Part, if_true: Part, if_false: Part) -> Part {
        self.select(condition, None, &[if_true], &[if_false])[0]
    }

    pub fn select_pair(&mut self, condition: Part, if_true: Pair, if_false: Pair) -> Pair {
        let parts = self.select(condition, None, &if_true, &if_false);
        [parts[0], parts[1]]
    }

    /// Chooses between dwords. A scalar choice sets SCC with `compare` if there is one, else from the mask.
    pub fn select(
        &mut self,
        condition: Part,
        compare: Option<Inst>,
        if_true: &[Part],
        if_false: &[Part],
    ) -> super::Parts {
        if let Some(bit) = condition.constant() {
            return if bit == 1 { if_true.into() } else { if_false.into() };
        }
        let sides: smallvec::SmallVec<[Pair; 8]> =
            if_true.iter().zip(if_false).map(|(&one, &other)| [self.plain(one), self.plain(other)]).collect();
        let mut has_condition = false;
        let choose = |&[one, other]: &Pair| {
            let chosen = match (one, other) {
                (Part::Undef, only) | (only, Part::Undef) => return only,
                _ if one == other => return one,
                _ if any_vector(&[condition, one, other]) => {
                    self.vector(VCndmaskB32, &[other.into(), one.into(), condition.into()])
                }
                _ => {
                    let mut inst = self.scalar_inst(SCselectB32, &[one.into(), other.into()]);
                    match (std::mem::replace(&mut has_condition, true), compare) {
                        (true, _) => {}
                        (false, Some(compare)) => self.push(compare),
                        (false, None) => self.test(condition),
                    }
                    let def = self.register(Bank::Scalar, 1);
                    inst.defs[0] = def.into();
                    self.push(inst);
                    Part::of(def)
                }
            };
            self.with_zeros(chosen, self.leading_zeros(one).min(self.leading_zeros(other)));
            self.with_sign_bits(chosen, self.sign_bits(one).min(self.sign_bits(other)))
        };
        sides.iter().map(choose).collect()
    }

    pub fn select_mask(&mut self, condition: Part, if_true: Part, if_false: Part) -> Part {
        match (if_true, if_false) {
            (TRUE, _) => self.mask_logic(Logic::Or, condition, if_false),
            _ => {
                let (one, other) = (self.mask_logic(Logic::And, condition, if_true), self.and_not(if_false, condition));
                self.mask_logic(Logic::Or, one, other)
            }
        }
    }

    /// A mask's dwords as an integer.
    pub fn mask_bits(&mut self, mask: Part) -> Pair {
        match self.mask(mask) {
            Operand::Reg(reg) if reg.dwords == 2 => Part::pair(reg),
            Operand::Reg(reg) => [Part::of(reg), ZERO],
            _ => [if mask == TRUE { ONES } else { ZERO }; 2],
        }
    }

    /// An integer's bits as a mask.
    pub fn mask_from_bits(&mut self, bits: Pair) -> Part {
        match wide_constant(bits) {
            Some(0) => ZERO,
            _ => Part::lanes(self.tuple(&bits[..usize::from(self.masks.dwords)], Bank::Scalar)),
        }
    }

    pub fn float_compare(&mut self, relation: Relation, never: Opcode, left: Source, right: Source) -> Part {
        match relation.opcode(never) {
            // gfx12 has no compares whose outcome is certain.
            opcode if !self.has(opcode) && matches!(relation.0, 0 | 15) => Part::Const(u32::from(relation.0 & 1)),
            opcode => self.vector_pair(opcode, &[left, right])[0],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compare_families_are_in_the_order_of_their_relations() {
        let integer = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
        let float =
            ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
        for never in [VCmpFU16, VCmpFI16, VCmpFU32, VCmpFI32, VCmpFU64, VCmpFI64, VCmpFF16, VCmpFF32, VCmpFF64] {
            let suffix = never.info().mnemonic.rsplit('_').next().unwrap();
            let names: &[&str] = if suffix.starts_with('f') { &float } else { &integer };
            for (bits, name) in names.iter().enumerate() {
                assert_eq!(Relation(bits as u8).opcode(never).info().mnemonic, format!("v_cmp_{name}_{suffix}"));
            }
        }
    }
}
