//! Intrinsics on narrow elements: dot products, and conversions to and from the small floats.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{Intrinsic, MachineIntrinsic};
use wavesmith_frontend::ir::{Instruction, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Flags, Form, SdwaSelect};

use super::Selector;
use crate::builder::{Part, Parts, Source};
use crate::mir::{Bank, Inst, Operand};

pub fn dot_opcode(intrinsic: Intrinsic) -> Option<Opcode> {
    Some(match intrinsic {
        Intrinsic::AmdgcnFdot2 => VDot2F32F16,
        Intrinsic::AmdgcnFdot2F32Bf16 | Intrinsic::AmdgcnFdot2cF32Bf16 => VDot2F32Bf16,
        Intrinsic::AmdgcnSdot2 => VDot2I32I16,
        Intrinsic::AmdgcnUdot2 => VDot2U32U16,
        Intrinsic::AmdgcnSdot4 => VDot4I32I8,
        Intrinsic::AmdgcnUdot4 => VDot4U32U8,
        Intrinsic::AmdgcnSdot8 => VDot8I32I4,
        Intrinsic::AmdgcnUdot8 => VDot8U32U4,
        Intrinsic::AmdgcnSudot4 => VDot4I32Iu8,
        Intrinsic::AmdgcnSudot8 => VDot8I32Iu4,
        _ => return None,
    })
}

fn conversion_opcode(machine: MachineIntrinsic) -> Option<Opcode> {
    let mnemonic = format!("v_{}", machine.name().replace('.', "_"));
    Opcode::ALL.iter().copied().find(|opcode| opcode.info().mnemonic == mnemonic)
}

impl Selector<'_> {
    pub(super) fn dot_product(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let either_sign = [(VDot4I32I8, VDot4I32Iu8), (VDot8I32I4, VDot8I32Iu4)]
            .into_iter()
            .find(|row| row.0 == opcode && self.build.has(row.1));
        let (sources, signs) = match *operands {
            [first_sign, first, second_sign, second, addend, _] => {
                ([first, second, addend], [first_sign, second_sign].map(|sign| sign == Value::TRUE))
            }
            _ => ([operands[0], operands[1], operands[2]], [either_sign.is_some(); 2]),
        };
        let mut inst = self.with_dword_sources(either_sign.map_or(opcode, |row| row.1), &sources)?;
        inst.modifiers.neg = u8::from(signs[0]) | u8::from(signs[1]) << 1;
        inst.modifiers.clamp = operands[operands.len() - 1] == Value::TRUE;
        Ok(Part::all(self.build.complete(inst)[0]))
    }

    pub(super) fn narrow_dot_product(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Parts> {
        let opcode = if intrinsic == Intrinsic::AmdgcnFdot2F16F16 { VDot2F16F16 } else { VDot2Bf16Bf16 };
        let inst = self.with_dword_sources(opcode, &operands[..3])?;
        Ok(Part::all(self.build.complete(inst)[0]))
    }

    /// What an inline constant means to a packed operand differs between processors, so those are put in registers.
    fn with_dword_sources(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Inst> {
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        let mut tuples: SmallVec<[(usize, Operand); 2]> = SmallVec::new();
        for (index, (&operand, info)) in operands.iter().zip(opcode.info().uses).enumerate() {
            let mut dwords = self.dwords(operand)?;
            if dwords.len() > 1 {
                tuples.push((index, self.build.tuple(&dwords, Bank::Vector).into()));
            } else if info.value_type.is_packed() && dwords[0].constant().is_some() {
                dwords[0] = Part::of(self.build.tuple(&dwords, Bank::Scalar));
            }
            sources.push(dwords[0].into());
        }
        if tuples.is_empty() {
            return Ok(self.build.vector_inst(opcode, &sources));
        }
        let mut inst = Inst::new(opcode, &[], &[]);
        for (index, source) in sources.iter().enumerate() {
            let tuple = tuples.iter().find(|tuple| tuple.0 == index);
            inst.uses[index] = tuple.map_or_else(|| self.build.vgpr(source.parts[0]).into(), |tuple| tuple.1);
        }
        Ok(inst)
    }

    pub(super) fn conversion(&mut self, machine: MachineIntrinsic, instruction: &Instruction) -> Result<Parts> {
        let Some(opcode) = conversion_opcode(machine) else { return self.unsupported_operation(instruction) };
        let operands = instruction.arguments(self.module);
        let (values, selectors) = operands.split_at(operands.len() - machine.signature().matches('#').count());
        // An argument beyond the sources is what the result is written into. The older intrinsics have it last.
        let (old, sources) = match values {
            _ if values.len() == opcode.info().uses.len() => (None, values),
            [sources @ .., old]
                if opcode.processors().any(|each| !each.has(wavesmith_isa::Features::BF16_CONVERSIONS)) =>
            {
                (Some(*old), sources)
            }
            _ => (Some(values[0]), &values[1..]),
        };
        let mut inst = self.with_dword_sources(opcode, sources)?;
        let mut writes_high_half = false;
        for &selector in selectors {
            let (part, is_half) = (self.immediate(selector) as u8 & 3, self.type_of(selector) == Type::I1);
            if opcode.has(Flags::SDWA_SOURCE_ONLY) && !self.build.target.has(wavesmith_isa::Features::SDWA) {
                // The number of a byte has its high bit first.
                (inst.form, inst.modifiers.op_sel) = (Form::E64, if is_half { part } else { part.reverse_bits() >> 6 });
            } else if opcode.has(Flags::SDWA_SOURCE_ONLY) {
                let source = self.dword(sources[0], 0)?;
                (inst.form, inst.uses[0]) = (Form::Sdwa, self.build.vgpr(source).into());
                inst.modifiers.sdwa.sources[0] = SdwaSelect::ALL[usize::from(part + if is_half { 4 } else { 0 })];
            } else if opcode.has(Flags::READS_DESTINATION) {
                inst.modifiers.op_sel |= part << if is_half { 3 } else { 2 };
            } else if is_half && old.is_some() {
                writes_high_half = part == 1;
            } else {
                inst.modifiers.op_sel |= part;
            }
        }
        let old = old.map(|old| self.dwords(old)).transpose()?;
        if let Some(old) = old.as_ref().filter(|_| opcode.has(Flags::READS_DESTINATION)) {
            inst = inst.with_tied_use(self.build.tied_use(old[0], Bank::Vector));
        }
        let result = Part::all(self.build.complete(inst)[0]);
        match old.filter(|_| !opcode.has(Flags::READS_DESTINATION)) {
            Some(old) if writes_high_half => Ok([old[0], result[0]][..].into()),
            Some(old) => Ok([result[0], old[0].shifted(16)][..].into()),
            None => self.elements_in(instruction.ty, &result),
        }
    }

    pub(super) fn truth_table(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = instruction.arguments(self.module);
        if !matches!(instruction.ty, Type::I16 | Type::I32) {
            return self.unsupported_operation(instruction);
        }
        let mut inst = self.with_dword_sources(VBitop3B32, &operands[..3])?;
        inst.modifiers.immediate = self.immediate(operands[3]) as u16 & 0xff;
        Ok(Part::all(self.build.complete(inst)[0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_frontend::intrinsic::MachineKind;

    #[test]
    fn each_conversion_has_an_instruction() {
        for machine in MachineIntrinsic::all().filter(|machine| machine.kind() == MachineKind::Conversion) {
            assert!(conversion_opcode(machine).is_some(), "{}", machine.name());
        }
    }
}
