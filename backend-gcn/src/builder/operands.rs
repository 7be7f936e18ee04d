//! Materialises parts: puts them in a register of a given bank, or turns them into a constant operand.

use wavesmith_isa::{Features, Opcode, OperandClass, OperandInfo, ValueType};

use super::Builder;
use super::cse::Expression;
use super::part::{Pair, Part, as_constant_64, bank_of, is_inline_integer};
use crate::mir::{Bank, Inst, Operand, Reg};

impl Builder {
    /// Emits the part's pending shift, if it has one, so that its bits are at the bottom of a register.
    pub fn apply_shift(&mut self, part: Part) -> Part {
        let (dword, shift) = part.dword_and_shift();
        if shift == 0 {
            return part;
        }
        let shifted = if dword.is_vector() {
            self.valu(Opcode::VLshrrevB32, &[shift.into(), dword.into()])
        } else {
            self.salu(Opcode::SLshrB32, &[dword.into(), shift.into()])
        };
        self.assume_leading_zeros(shifted, self.leading_zeros(part))
    }

    /// The register that already holds the parts side by side, if it is aligned as an operand must be.
    pub(super) fn register_holding(&self, parts: &[Part]) -> Option<Reg> {
        let Part::Bits { unit: first, bank, .. } = parts[0] else { return None };
        let reg = Reg { first, dwords: parts.len() as u8, bank };
        let is_consecutive = parts.iter().zip(reg.each_dword()).all(|(&part, dword)| part == Part::of(dword));
        (is_consecutive && self.function.registers.is_operand(reg)).then_some(reg)
    }

    /// Returns a register of the bank that holds the parts, and emits moves only if there is none yet. For the scalar
    /// bank, a vector part is read from the first active lane.
    pub fn materialise(&mut self, parts: &[Part], bank: Bank) -> Reg {
        if let Some(reg) = self.register_holding(parts).filter(|reg| reg.bank == bank) {
            return reg;
        }
        if let [part] = *parts
            && part.has_pending_shift()
        {
            let shifted = self.apply_shift(part);
            return self.materialise(&[shifted], bank);
        }
        match Expression::tuple_move(bank, parts) {
            Some(expression) => {
                self.reuse_or_emit(expression, |builder| [builder.new_register_with(parts, bank); 2])[0]
            }
            None => self.new_register_with(parts, bank),
        }
    }

    /// Like [`Builder::materialise`], but moves that it emits are not shared with other operands. That suits a tied use
    /// or a phi's input, whose register can then be coalesced with the result.
    pub fn materialise_unshared(&mut self, parts: &[Part], bank: Bank) -> Reg {
        if let [part] = *parts
            && part.has_pending_shift()
        {
            let shifted = self.apply_shift(part);
            return self.materialise_unshared(&[shifted], bank);
        }
        match self.register_holding(parts) {
            Some(reg) if reg.bank == bank => reg,
            _ => self.new_register_with(parts, bank),
        }
    }

    fn new_register_with(&mut self, parts: &[Part], bank: Bank) -> Reg {
        let reg = self.new_register(bank, parts.len() as u8);
        self.assign(reg, parts);
        reg
    }

    pub fn in_vgpr(&mut self, part: Part) -> Reg {
        self.materialise(&[part], Bank::Vector)
    }

    /// Materialises a part in an SGPR. A vector part is read from the first active lane.
    pub fn in_sgpr(&mut self, part: Part) -> Reg {
        self.materialise(&[part], Bank::Scalar)
    }

    /// Makes the operand for the old value of a one-dword destination that its instruction also reads.
    pub fn tied_use(&mut self, old: Part, bank: Bank) -> Operand {
        match old {
            Part::Const(bits) => Operand::dword(bits, &self.target),
            _ => self.materialise_unshared(&[old], bank).into(),
        }
    }

    /// Writes the parts to the dwords of `destination`. For an SGPR, a vector part is read from the first active lane.
    pub fn assign(&mut self, destination: Reg, parts: &[Part]) {
        debug_assert_eq!(usize::from(destination.dwords), parts.len());
        if let Some(source) = self.register_holding(parts).filter(|source| source.bank == destination.bank) {
            return self.push(Inst::copy(destination, source));
        }
        for (dword, &part) in destination.each_dword().zip(parts) {
            let part = self.apply_shift(part);
            let inst = match (part, dword.bank) {
                // An AGPR can be written only from a VGPR or with an inline constant.
                (Part::Const(bits), Bank::Accumulator) if !is_inline_integer(bits.into()) => {
                    Inst::copy(dword, self.in_vgpr(part))
                }
                (Part::Bits { bank: Bank::Scalar, .. }, Bank::Accumulator) => Inst::copy(dword, self.in_vgpr(part)),
                (Part::Const(bits), _) => Inst::constant(dword, bits, &self.target),
                (Part::Bits { .. }, Bank::Scalar) if part.is_vector() => {
                    Inst::new(Opcode::VReadfirstlaneB32, &[dword.into()], &[self.in_vgpr(part).into()])
                }
                (Part::Bits { unit, bank, .. }, _) => Inst::copy(dword, Reg { first: unit, dwords: 1, bank }),
                (Part::Undef, _) => Inst::undefine(dword),
                (Part::Mask { .. }, _) => unreachable!("a lane mask is not a dword"),
            };
            self.push(inst);
        }
    }

    /// Makes a part scalar. A vector part must be the same in all active lanes, or else the first one's value is taken.
    pub fn read_first_lane(&mut self, part: Part) -> Part {
        match part {
            Part::Mask { uniform: false, .. } => {
                self.set_scc_from_mask(part);
                self.mask_from_scc()
            }
            Part::Bits { bank: Bank::Vector | Bank::Accumulator, .. } => {
                let (dword, shift) = part.dword_and_shift();
                let scalar = Part::of(self.in_sgpr(dword));
                self.assume_leading_zeros(scalar, self.leading_zeros(dword)).shifted_right(shift)
            }
            _ => part,
        }
    }

    /// Makes an operand of the class and the width that `info` describes. It is a constant where the class allows
    /// one. The limits on literals and on the constant bus are left to the caller.
    pub fn source_operand(&mut self, value: Pair, info: &OperandInfo) -> Operand {
        if info.value_type == ValueType::LaneMask {
            return self.mask_in_register(value[0]).into();
        }
        let parts = &value[..usize::from(info.dwords)];
        let constant = match *parts {
            [part] if info.value_type.is_16_bit() => part.constant().map(|bits| u64::from(bits & 0xffff)),
            [part] => part.constant().map(u64::from),
            _ => as_constant_64(value),
        };
        match (info.class, constant) {
            (OperandClass::Vgpr, _) => self.materialise(parts, Bank::Vector).into(),
            (OperandClass::Sgpr, _) | (OperandClass::ScalarSource, None) => {
                self.materialise(parts, Bank::Scalar).into()
            }
            (_, None) => self.materialise(parts, bank_of(parts)).into(),
            // Without 16-bit instructions there are no 16-bit inline floats.
            (_, Some(bits)) if info.value_type == ValueType::F16 && !self.target.has(Features::INSTRUCTIONS_16_BIT) => {
                Operand::Literal(bits as u32)
            }
            (_, Some(bits)) => match self.target.inline_constant(bits, info.value_type) {
                Some(inline) => inline.into(),
                None if parts.len() == 1 => Operand::Literal(bits as u32),
                None => self.materialise(parts, Bank::Scalar).into(),
            },
        }
    }
}
