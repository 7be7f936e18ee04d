//! Bit fields: two extractions become one, and an instruction that can read a field itself needs none.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Flags, Form, Format, Modifiers, SdwaSelect, ValueType};

use super::combine::{Combiner, constant};
use crate::mir::{Bank, Inst, Operand, Reg};
use crate::transfer;

/// With more readers than this, an extraction is likely to stay whatever SDWA takes over.
const MOST_READERS: u32 = 4;

/// Some bits of a register, extended to a dword.
#[derive(Clone, Copy)]
struct Field {
    source: Reg,
    offset: u32,
    width: u32,
    is_signed: bool,
}

impl Field {
    fn of(inst: &Inst, opcode: Opcode) -> Option<Field> {
        let [first, second, third, ..] = inst.uses;
        let from = |source: Operand, offset: u32, width: u32| {
            let is_signed = matches!(opcode, VAshrrevI32 | SAshrI32 | VBfeI32 | SBfeI32 | SSextI32I8 | SSextI32I16);
            let fits = (1..32).contains(&width) && offset + width <= 32 && inst.modifiers == Modifiers::default();
            fits.then_some(Field { source: source.reg()?, offset, width, is_signed })
        };
        let masked =
            |source, mask: u32| from(source, 0, mask.count_ones()).filter(|_| mask & mask.wrapping_add(1) == 0);
        let shifted = |source, count: u32| from(source, count & 31, 32 - (count & 31));
        match opcode {
            VAndB32 | SAndB32 if let Some(mask) = constant(first) => masked(second, mask),
            VAndB32 | SAndB32 => masked(first, constant(second)?),
            VLshrrevB32 | VAshrrevI32 => shifted(second, constant(first)?),
            SLshrB32 | SAshrI32 => shifted(first, constant(second)?),
            VBfeU32 | VBfeI32 => from(first, constant(second)? & 31, constant(third)? & 31),
            SBfeU32 | SBfeI32 => from(first, constant(second)? & 31, constant(second)? >> 16 & 127),
            SSextI32I8 => from(first, 0, 8),
            SSextI32I16 => from(first, 0, 16),
            _ => None,
        }
    }

    fn selector(self) -> Option<SdwaSelect> {
        match (self.width, self.offset % self.width) {
            (8, 0) => Some(SdwaSelect::ALL[self.offset as usize / 8]),
            (16, 0) => Some([SdwaSelect::Word0, SdwaSelect::Word1][self.offset as usize / 16]),
            _ => None,
        }
    }
}

/// How many of a source's low bits an instruction looks at.
fn bits_read(opcode: Opcode, position: usize) -> u32 {
    match (opcode, position) {
        (VMulU32U24 | VMulI32I24 | VMadU32U24 | VMadI32I24 | VMulHiU32U24 | VMulHiI32I24, 0 | 1) => 24,
        (VLshlrevB32 | VLshrrevB32 | VAshrrevI32, 0) | (SLshlB32 | SLshrB32 | SAshrI32, 1) | (VAlignbitB32, 2) => 5,
        (VLshlrevB64 | VLshrrevB64 | VAshrrevI64, 0) | (SLshlB64 | SLshrB64 | SAshrI64, 1) => 6,
        (SPackLlB32B16, _) => 16,
        _ if opcode.has(Flags::STORE) => {
            let data = transfer::describe(opcode)
                .filter(|transfer| !transfer.is_high && transfer.data_position() == Some(position));
            data.map_or(32, |transfer| 8 * u32::from(transfer.bytes))
        }
        _ if opcode.format().is_short_vector_alu() && opcode.info().uses[position].value_type.is_16_bit() => 16,
        _ => 32,
    }
}

impl Combiner<'_> {
    fn field(&self, operand: Operand) -> Option<Field> {
        self.definition(operand).and_then(|(opcode, inst)| Field::of(inst, opcode))
    }

    /// A field of a field, or of a value that was shifted left.
    pub(super) fn merge_fields(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let outer = Field::of(inst, opcode)?;
        let (inner_opcode, inner) = self.definition(outer.source.into())?;
        let (source, offset) = match inner_opcode {
            VLshlrevB32 => (inner.uses[1].reg()?, outer.offset.checked_sub(constant(inner.uses[0])? & 31)?),
            SLshlB32 => (inner.uses[0].reg()?, outer.offset.checked_sub(constant(inner.uses[1])? & 31)?),
            _ => {
                let inner = Field::of(inner, inner_opcode).filter(|inner| outer.offset + outer.width <= inner.width)?;
                (inner.source, inner.offset + outer.offset)
            }
        };
        let number = |value: u32| Operand::integer(value as i32);
        match opcode.format().is_vector_alu() {
            true => self.rewrite(
                inst,
                if outer.is_signed { VBfeI32 } else { VBfeU32 },
                &[source.into(), number(offset), number(outer.width)],
            ),
            false => self.rewrite(
                inst,
                if outer.is_signed { SBfeI32 } else { SBfeU32 },
                &[source.into(), number(outer.width << 16 | offset)],
            ),
        }
    }

    /// Reads past an extension whose upper bits the instruction ignores.
    pub(super) fn skip_extensions(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let mut result = None;
        for (position, &operand) in inst.uses.iter().enumerate().take(opcode.info().uses.len()) {
            let Some(field) = self.field(operand).filter(|field| field.offset == 0) else { continue };
            // An SGPR that is read twice counts once, so its twin may not be left behind.
            let is_lone =
                field.source.bank == Bank::Vector || inst.uses.iter().filter(|&&other| other == operand).count() == 1;
            if field.width >= bits_read(opcode, position) && operand.reg()?.bank == field.source.bank && is_lone {
                result.get_or_insert(*inst).uses[position] = field.source.into();
            }
        }
        result
    }

    /// Lets SDWA pick bytes and halves.
    pub(super) fn select_fields(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        let (info, takes_scalars) = (opcode.info(), self.target.has(Features::SDWA_SCALAR));
        if inst.form != Form::Native
            || !opcode.has(Flags::SDWA)
            || opcode.has(Flags::READS_DESTINATION | Flags::SDWA_SOURCE_ONLY)
        {
            return None;
        }
        let mut result = None;
        for (position, operand) in info.uses.iter().enumerate().take(2) {
            let Some(mut field) = self.field(inst.uses[position]) else { continue };
            field.is_signed &= field.width < bits_read(opcode, position);
            let most_readers = if field.source.bank == Bank::Vector { MOST_READERS } else { 1 };
            let is_allowed = !(field.is_signed && operand.value_type.is_float())
                && self.reads_of(inst.uses[position]) <= most_readers;
            let Some(selector) = field.selector().filter(|_| is_allowed) else { continue };
            let result = result.get_or_insert(Inst { form: Form::Sdwa, ..*inst });
            (result.uses[position], result.modifiers.sdwa.sources[position]) = (field.source.into(), selector);
            result.modifiers.sdwa.sign_extend |= u8::from(field.is_signed) << position;
        }
        let result = result.filter(|_| opcode.has_form(Form::Sdwa, &self.target))?;
        // Any other mask would have to be VCC.
        let has_mask = info.defs.iter().chain(info.uses).any(|operand| operand.value_type == ValueType::LaneMask);
        let scalars = result.use_registers().filter(|reg| reg.bank == Bank::Scalar).count();
        let is_legal = result.uses.iter().all(|operand| match operand {
            Operand::Literal(_) => false,
            Operand::Inline(_) => takes_scalars,
            _ => scalars <= usize::from(takes_scalars),
        });
        (is_legal && (!has_mask || takes_scalars && info.format == Format::Vopc)).then_some(result)
    }
}
