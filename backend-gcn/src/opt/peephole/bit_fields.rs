//! Recognises the instructions that extract a bit field: masks, right shifts, `bfe` and sign extensions. Two in a row
//! become one, and one whose user ignores the upper bits is dropped.

use wavesmith_isa::Modifiers;
use wavesmith_isa::Opcode::{self, *};

use super::{Combiner, integer_constant};
use crate::load_store::LoadStore;
use crate::mir::{Bank, Inst, MemoryOperand, Operand, Reg};

/// Some consecutive bits of a register, extended to a dword.
#[derive(Clone, Copy)]
pub(super) struct BitField {
    pub source: Reg,
    /// The number of the lowest bit.
    pub offset: u32,
    pub width: u32,
    /// Whether the field is sign-extended.
    pub is_signed: bool,
}

/// A constant shift count or bit offset, of which the hardware reads five bits.
fn shift_count(operand: Operand) -> Option<u32> {
    Some(integer_constant(operand)? & 31)
}

impl BitField {
    /// The field that an instruction extracts, if that is all it does.
    fn extracted_by(inst: &Inst, opcode: Opcode) -> Option<BitField> {
        let [first, second, third, ..] = inst.uses;
        let masked =
            |source, mask: u32| (mask.trailing_ones() == mask.count_ones()).then(|| (source, 0, mask.count_ones()));
        let shifted = |source, count: u32| (source, count, 32 - count);
        let (source, offset, width) = match opcode {
            VAndB32 | SAndB32 if let Some(mask) = integer_constant(first) => masked(second, mask)?,
            VAndB32 | SAndB32 => masked(first, integer_constant(second)?)?,
            VLshrrevB32 | VAshrrevI32 => shifted(second, shift_count(first)?),
            SLshrB32 | SAshrI32 => shifted(first, shift_count(second)?),
            VBfeU32 | VBfeI32 => (first, shift_count(second)?, shift_count(third)?),
            // `s_bfe` has the offset in the low bits of its second source, and the width in bits 16 to 22.
            SBfeU32 | SBfeI32 => (first, shift_count(second)?, (integer_constant(second)? >> 16) & 0x7f),
            SSextI32I8 => (first, 0, 8),
            SSextI32I16 => (first, 0, 16),
            _ => return None,
        };
        if !(1..32).contains(&width) || offset + width > 32 || inst.modifiers != Modifiers::default() {
            return None;
        }
        let is_signed = matches!(opcode, VAshrrevI32 | SAshrI32 | VBfeI32 | SBfeI32 | SSextI32I8 | SSextI32I16);
        Some(BitField { source: source.reg()?, offset, width, is_signed })
    }
}

/// How many low bits of the source at `position` affect what the instruction does.
pub(super) fn demanded_bits(opcode: Opcode, position: usize) -> u32 {
    match (opcode, position) {
        (VMulU32U24 | VMulI32I24 | VMadU32U24 | VMadI32I24 | VMulHiU32U24 | VMulHiI32I24, 0 | 1) => 24,
        (VLshlrevB32 | VLshrrevB32 | VAshrrevI32, 0) | (SLshlB32 | SLshrB32 | SAshrI32, 1) | (VAlignbitB32, 2) => 5,
        (VLshlrevB64 | VLshrrevB64 | VAshrrevI64, 0) | (SLshlB64 | SLshrB64 | SAshrI64, 1) => 6,
        (SPackLlB32B16, _) => 16,
        _ if MemoryOperand::Data.position(opcode) == Some(position) => match LoadStore::of(opcode) {
            Some(store) if !store.stores_high_half => 8 * u32::from(store.bytes),
            _ => 32,
        },
        _ if opcode.format().is_short_vector_alu() && opcode.info().uses[position].value_type.is_16_bit() => 16,
        _ => 32,
    }
}

impl Combiner<'_> {
    /// The bit field that an operand holds, if its definition extracts one.
    pub(super) fn bit_field_in(&self, operand: Operand) -> Option<BitField> {
        let (opcode, inst) = self.definition(operand)?;
        BitField::extracted_by(inst, opcode)
    }

    /// Makes one `bfe` of a field of a field, or of a field of a value that was shifted left.
    pub(super) fn merge_bit_fields(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let outer = BitField::extracted_by(inst, opcode)?;
        let (inner_opcode, inner) = self.definition(outer.source.into())?;
        let (source, offset) = match inner_opcode {
            VLshlrevB32 => (inner.uses[1].reg()?, outer.offset.checked_sub(shift_count(inner.uses[0])?)?),
            SLshlB32 => (inner.uses[0].reg()?, outer.offset.checked_sub(shift_count(inner.uses[1])?)?),
            _ => {
                let inner = BitField::extracted_by(inner, inner_opcode)?;
                if outer.offset + outer.width > inner.width {
                    return None;
                }
                (inner.source, inner.offset + outer.offset)
            }
        };
        let integer = |value: u32| Operand::integer(value as i32);
        if opcode.format().is_vector_alu() {
            let extract = if outer.is_signed { VBfeI32 } else { VBfeU32 };
            self.try_replace(inst, extract, &[source.into(), integer(offset), integer(outer.width)])
        } else {
            let extract = if outer.is_signed { SBfeI32 } else { SBfeU32 };
            // `s_bfe` has the offset in the low half of its second source, and the width in the high half.
            self.try_replace(inst, extract, &[source.into(), integer((outer.width << 16) | offset)])
        }
    }

    /// Reads the source of a zero or sign extension directly, where the instruction ignores the bits that it fills.
    pub(super) fn drop_needless_extensions(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let mut result = None;
        for (position, &operand) in inst.uses.iter().enumerate().take(opcode.info().uses.len()) {
            let Some(field) = self.bit_field_in(operand) else { continue };
            let is_needless = field.offset == 0 && field.width >= demanded_bits(opcode, position);
            if !is_needless || operand.reg()?.bank != field.source.bank {
                continue;
            }
            // An SGPR that is read twice takes one slot of the constant bus. Replacing one read would take another.
            let is_read_once = inst.uses.iter().filter(|&&other| other == operand).count() == 1;
            if field.source.bank == Bank::Vector || is_read_once {
                result.get_or_insert(*inst).uses[position] = field.source.into();
            }
        }
        result
    }
}
