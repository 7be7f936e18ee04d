//! Instructions that work on two elements at once.

use wavesmith_isa::{Modifiers, Opcode, ValueType};

use super::{Builder, Pair, Part, Source, ZERO};
use crate::mir::{Bank, Inst};

/// Exchanges the first two sources of a packed instruction, with their modifiers.
fn commute(inst: &mut Inst) {
    inst.uses.swap(0, 1);
    let Modifiers { op_sel, op_sel_hi, neg, neg_hi, .. } = &mut inst.modifiers;
    for bits in [op_sel, op_sel_hi, neg, neg_hi] {
        *bits = *bits & !0b11 | (*bits & 1) << 1 | *bits >> 1 & 1;
    }
}

impl Builder {
    /// Emits a packed instruction on two 16-bit elements of each source, and returns its two results.
    pub fn packed_halves(&mut self, opcode: Opcode, sources: &[[Source; 2]]) -> Pair {
        let mut modifiers = Modifiers::default();
        let mut dwords: smallvec::SmallVec<[Source; 3]> = Default::default();
        for (index, [low, high]) in sources.iter().enumerate() {
            let ((low_dword, low_shift), (high_dword, high_shift)) =
                (low.parts[0].unshifted(), high.parts[0].unshifted());
            let selects_halves =
                low_dword == high_dword && low_shift.is_multiple_of(16) && high_shift.is_multiple_of(16);
            let (dword, low_shift, high_shift) = match selects_halves {
                true => (low_dword, low_shift, high_shift),
                false => (self.join(low.parts[0], high.parts[0], 16), 0, 16),
            };
            // What an inline float means to a packed instruction differs between generations; small integers don't.
            let dword = match dword {
                Part::Const(bits) if bits > 64 || high_shift != 0 => Part::of(self.tuple(&[dword], Bank::Scalar)),
                other => other,
            };
            dwords.push(dword.into());
            modifiers.op_sel |= u8::from(low_shift != 0) << index;
            modifiers.op_sel_hi |= u8::from(high_shift != 0) << index;
            modifiers.neg |= u8::from(low.negate) << index;
            modifiers.neg_hi |= u8::from(high.negate) << index;
        }
        let mut inst = self.vector_inst(opcode, &dwords);
        modifiers.op_sel_hi |= inst.modifiers.op_sel_hi & u8::MAX << sources.len();
        inst.modifiers = modifiers;
        let result = Part::of(self.complete(inst)[0]);
        [result, result.shifted(16)]
    }

    /// The same for floats, which must lie in a pair of registers. `None` if putting them there would cost a move.
    pub fn packed_floats(&mut self, opcode: Opcode, sources: &[[Source; 2]]) -> Option<Pair> {
        let is_free = |part: Part| match part {
            Part::Bits { unit, bank, shift: 0 } => {
                self.function.registers[self.function.registers.tuple_of(unit)].reg.dwords == 1 && bank == Bank::Vector
            }
            _ => false,
        };
        let is_cheap = |[low, high]: &[Source; 2]| {
            let parts = [low.parts[0], high.parts[0]];
            parts[0] == parts[1]
                || !super::any_vector(&parts)
                || parts.into_iter().all(is_free)
                || self.in_place(&parts).is_some_and(|reg| reg.bank == Bank::Vector)
        };
        if !sources.iter().all(is_cheap) {
            return None;
        }
        let mut modifiers = Modifiers::default();
        let mut pairs: smallvec::SmallVec<[Source; 3]> = Default::default();
        for (index, [low, high]) in sources.iter().enumerate() {
            let (first, second) = (low.parts[0], high.parts[0]);
            let (pair, halves) = match first {
                _ if first != second => {
                    (Part::pair(self.tuple(&[first, second], super::bank_of(&[first, second]))), [0, 1])
                }
                Part::Const(bits) if self.target.inline_constant(bits.into(), ValueType::F32).is_some() => {
                    ([first, ZERO], [0, 0])
                }
                _ => self.pair_with(first),
            };
            pairs.push(pair.into());
            modifiers.op_sel |= halves[0] << index;
            modifiers.op_sel_hi |= halves[1] << index;
            modifiers.neg |= u8::from(low.negate) << index;
            modifiers.neg_hi |= u8::from(high.negate) << index;
        }
        let mut inst = self.vector_inst(opcode, &pairs);
        inst.modifiers = modifiers;
        if inst.physical_modifiers(opcode).has_faulty_op_sel(&self.target) {
            commute(&mut inst);
        }
        let result = Part::pair(self.complete(inst)[0]);
        result.into_iter().for_each(|part| self.mark_quiet(part, 32));
        Some(result)
    }

    /// A pair of registers that has the part, and twice the half in which it is.
    fn pair_with(&mut self, part: Part) -> (Pair, [u8; 2]) {
        if let Part::Bits { unit, bank: bank @ (Bank::Scalar | Bank::Vector), shift: 0 } = part {
            let whole = self.function.registers[self.function.registers.tuple_of(unit)].reg;
            let offset = (unit - whole.first) as u8;
            if offset | 1 < whole.dwords && bank == whole.bank {
                return (Part::pair(whole.part(offset & !1, 2)), [offset & 1; 2]);
            }
        }
        (Part::pair(self.tuple(&[part, Part::Undef], super::bank_of(&[part]))), [0; 2])
    }
}
