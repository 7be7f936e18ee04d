//! Packed math: the VOP3P instructions, which apply one operation to two elements.
//!
//! Each source is one dword with two 16-bit elements, or one register pair with two floats. `op_sel` picks the half of
//! the source from which the low result is computed, and `op_sel_hi` picks it for the high result.

use smallvec::SmallVec;
use wavesmith_isa::{Features, Modifiers, Opcode, ValueType};

use super::Builder;
use super::part::{Pair, Part, Source, ZERO, any_vector, bank_of, is_inline_integer};
use crate::mir::{Bank, Inst};

/// The halves of a source that a packed instruction reads.
#[derive(Clone, Copy)]
struct Swizzle {
    low_result_reads_high_half: bool,
    high_result_reads_high_half: bool,
}

impl Swizzle {
    const IN_ORDER: Swizzle = Swizzle { low_result_reads_high_half: false, high_result_reads_high_half: true };
    const BROADCAST_LOW: Swizzle = Swizzle { low_result_reads_high_half: false, high_result_reads_high_half: false };
    const BROADCAST_HIGH: Swizzle = Swizzle { low_result_reads_high_half: true, high_result_reads_high_half: true };
}

/// Sets the bits of the modifiers that belong to the source at `position`, whose elements are `low` and `high`.
fn set_source_modifiers(modifiers: &mut Modifiers, position: usize, swizzle: Swizzle, [low, high]: [Source; 2]) {
    debug_assert!(!low.absolute && !high.absolute, "packed instructions have no `abs` modifier");
    modifiers.op_sel |= u8::from(swizzle.low_result_reads_high_half) << position;
    modifiers.op_sel_hi |= u8::from(swizzle.high_result_reads_high_half) << position;
    modifiers.neg |= u8::from(low.negate) << position;
    modifiers.neg_hi |= u8::from(high.negate) << position;
}

/// Exchanges the first two sources of a packed instruction, with their modifiers.
fn commute(inst: &mut Inst) {
    inst.uses.swap(0, 1);
    let Modifiers { op_sel, op_sel_hi, neg, neg_hi, .. } = &mut inst.modifiers;
    for bits in [op_sel, op_sel_hi, neg, neg_hi] {
        let (first, second) = (*bits & 1, (*bits >> 1) & 1);
        *bits = (*bits & !0b11) | (first << 1) | second;
    }
}

impl Builder {
    /// Emits a packed instruction on 16-bit elements, given two for each source. Returns the two results.
    pub fn packed_16(&mut self, opcode: Opcode, sources: &[[Source; 2]]) -> [Part; 2] {
        let inst = self.legalise_packed_16(opcode, sources);
        let result = Part::of(self.push_valu(inst)[0]);
        [result, result.shifted_right(16)]
    }

    /// Makes a packed instruction on 16-bit elements, with legal sources and no defs.
    pub fn legalise_packed_16(&mut self, opcode: Opcode, sources: &[[Source; 2]]) -> Inst {
        let mut modifiers = Modifiers::default();
        let mut dwords: SmallVec<[Source; 3]> = SmallVec::new();
        for (position, &elements) in sources.iter().enumerate() {
            let (dword, swizzle) = self.dword_with(elements[0].parts[0], elements[1].parts[0]);
            dwords.push(dword.into());
            set_source_modifiers(&mut modifiers, position, swizzle, elements);
        }
        let mut inst = self.legalise_valu(opcode, &dwords);
        // The bits of `op_sel_hi` for sources that the opcode lacks keep their default.
        modifiers.op_sel_hi |= inst.modifiers.op_sel_hi & (u8::MAX << sources.len());
        inst.modifiers = modifiers;
        inst
    }

    /// Finds or makes a dword that holds both 16-bit elements.
    fn dword_with(&mut self, low: Part, high: Part) -> (Part, Swizzle) {
        let (low_dword, low_shift) = low.dword_and_shift();
        let (high_dword, high_shift) = high.dword_and_shift();
        let (dword, swizzle) = if low_dword == high_dword && matches!((low_shift, high_shift), (0 | 16, 0 | 16)) {
            let swizzle =
                Swizzle { low_result_reads_high_half: low_shift == 16, high_result_reads_high_half: high_shift == 16 };
            (low_dword, swizzle)
        } else {
            (self.pack_two(low, high, 16), Swizzle::IN_ORDER)
        };
        // Processors differ in what an inline float, or the high half of any inline constant, means here.
        match dword {
            Part::Const(bits) if !is_inline_integer(bits.into()) || swizzle.high_result_reads_high_half => {
                (Part::of(self.in_sgpr(dword)), swizzle)
            }
            _ => (dword, swizzle),
        }
    }

    /// Emits a packed instruction on floats, given two for each source, and returns the two results. Returns `None` if
    /// putting some source in a register pair would cost a vector move, which is as dear as a second instruction.
    pub fn try_packed_f32(&mut self, opcode: Opcode, sources: &[[Source; 2]]) -> Option<[Part; 2]> {
        if !sources.iter().all(|[low, high]| self.can_pair_freely(low.parts[0], high.parts[0])) {
            return None;
        }
        let mut modifiers = Modifiers::default();
        let mut pairs: SmallVec<[Source; 3]> = SmallVec::new();
        for (position, &elements) in sources.iter().enumerate() {
            let floats = elements.map(|element| element.parts[0]);
            let (pair, swizzle) = if floats[0] == floats[1] {
                self.pair_for_broadcast(floats[0])
            } else {
                (Part::pair(self.materialise(&floats, bank_of(&floats))), Swizzle::IN_ORDER)
            };
            pairs.push(pair.into());
            set_source_modifiers(&mut modifiers, position, swizzle, elements);
        }
        let mut inst = self.legalise_valu(opcode, &pairs);
        inst.modifiers = modifiers;
        if inst.physical_modifiers(opcode).has_faulty_op_sel(&self.target) {
            commute(&mut inst);
        }
        let [result, _] = self.push_valu(inst);
        for float in result.each_dword() {
            self.assume_quiet_float(float, 32);
        }
        Some(Part::pair(result))
    }

    /// Whether two floats can be one source without a vector move that survives coalescing.
    fn can_pair_freely(&self, low: Part, high: Part) -> bool {
        let registers = &self.function.registers;
        // A VGPR that is in no wider tuple can be coalesced into the pair.
        let is_lone_vgpr = |part: Part| match part {
            Part::Bits { unit, bank: Bank::Vector, shift: 0 } => registers[registers.tuple_of(unit)].reg.dwords == 1,
            _ => false,
        };
        low == high
            || !any_vector(&[low, high]) && !self.target.has(Features::PACKED_F32_READS_ONE_SGPR)
            || (is_lone_vgpr(low) && is_lone_vgpr(high))
            || self.register_holding(&[low, high]).is_some_and(|reg| reg.bank == Bank::Vector)
    }

    /// Finds or makes a source from which both results can read the same float.
    fn pair_for_broadcast(&mut self, float: Part) -> (Pair, Swizzle) {
        match float {
            Part::Const(bits) if self.target.inline_constant(bits.into(), ValueType::F32).is_some() => {
                return ([float, ZERO], Swizzle::BROADCAST_LOW);
            }
            // If the float lies in an aligned pair of its tuple, the other half of that pair does not matter.
            Part::Bits { unit, bank: Bank::Scalar | Bank::Vector, shift: 0 } => {
                let tuple = self.function.registers[self.function.registers.tuple_of(unit)].reg;
                let offset = (unit - tuple.first) as u8;
                let pair_offset = offset & !1;
                let is_readable =
                    offset == pair_offset || float.is_vector() || !self.target.has(Features::PACKED_F32_READS_ONE_SGPR);
                if is_readable && pair_offset + 2 <= tuple.dwords {
                    let swizzle = if offset == pair_offset { Swizzle::BROADCAST_LOW } else { Swizzle::BROADCAST_HIGH };
                    return (Part::pair(tuple.part(pair_offset, 2)), swizzle);
                }
            }
            _ => {}
        }
        (Part::pair(self.materialise(&float.any_extend(), bank_of(&[float]))), Swizzle::BROADCAST_LOW)
    }
}
