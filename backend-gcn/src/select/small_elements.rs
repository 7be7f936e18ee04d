//! Intrinsics on several small elements in one dword: dot products, conversions to and from the floats of 8, 6 and 4
//! bits, and `bitop3`.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::MachineIntrinsic;
use wavesmith_frontend::ir::{Instruction, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Flags, Form, SdwaSelect};

use super::Selector;
use super::intrinsic_opcodes::machine_opcode;
use crate::builder::{Part, Parts, Source};
use crate::mir::{Bank, Inst, Operand};

/// The bit of `op_sel` that picks the half of the destination to write.
const DESTINATION_HALF_BIT: u8 = 3;
/// The lower of the two bits of `op_sel` that pick the byte of the destination to write.
const DESTINATION_BYTE_BIT: u8 = 2;

/// A constant operand of a conversion, which picks a part of a register.
#[derive(Clone, Copy)]
enum Selection {
    /// The low half, 0, or the high half, 1.
    Half(u8),
    /// One of the bytes, from 0 to 3.
    Byte(u8),
}

impl Selector<'_> {
    /// Makes a vector instruction with legal sources and no defs, from operands in their memory layout.
    fn legalise_valu_on_dwords(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Inst> {
        let mut inst = Inst::new(opcode, &[], &[]);
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        for (position, (&operand, info)) in operands.iter().zip(opcode.info().uses).enumerate() {
            let mut dwords = self.dwords_of(operand)?;
            if dwords.len() > 1 {
                inst.uses[position] = self.builder.materialise(&dwords, Bank::Vector).into();
            } else if info.value_type.is_packed() && dwords[0].constant().is_some() {
                // Processors differ in what an inline constant means to a packed operand.
                dwords[0] = Part::of(self.builder.in_sgpr(dwords[0]));
            }
            sources.push(dwords[0].into());
        }
        let has_tuple = inst.use_registers().next().is_some();
        if !has_tuple {
            return Ok(self.builder.legalise_valu(opcode, &sources));
        }
        // The builder cannot legalise an instruction with a tuple, but VGPRs are legal everywhere.
        for (operand, source) in inst.uses.iter_mut().zip(sources) {
            if *operand == Operand::Off {
                *operand = self.builder.in_vgpr(source.parts[0]).into();
            }
        }
        Ok(inst)
    }

    /// Selects a dot product with a 32-bit accumulator.
    pub(super) fn select_dot_product(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        // From gfx11 on, a signed product is an `iu` instruction, whose `neg` bits say which factors are signed.
        let mixed_sign_opcode = match opcode {
            VDot4I32I8 => Some(VDot4I32Iu8),
            VDot8I32I4 => Some(VDot8I32Iu4),
            _ => None,
        };
        let mixed_sign_opcode = mixed_sign_opcode.filter(|&twin| self.builder.has(twin));
        let (sources, [a_is_signed, b_is_signed], clamp) = match *operands {
            [a_sign, a, b_sign, b, accumulator, clamp] => {
                ([a, b, accumulator], [a_sign == Value::TRUE, b_sign == Value::TRUE], clamp)
            }
            [a, b, accumulator, clamp] => ([a, b, accumulator], [mixed_sign_opcode.is_some(); 2], clamp),
            _ => unreachable!("the verifier has checked the signature"),
        };
        let mut inst = self.legalise_valu_on_dwords(mixed_sign_opcode.unwrap_or(opcode), &sources)?;
        inst.modifiers.neg = u8::from(a_is_signed) | (u8::from(b_is_signed) << 1);
        inst.modifiers.clamp = clamp == Value::TRUE;
        Ok(Part::all(self.builder.push_valu(inst)[0]))
    }

    /// Selects a dot product with a 16-bit accumulator.
    pub(super) fn select_dot_product_16(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let inst = self.legalise_valu_on_dwords(opcode, operands)?;
        Ok(Part::all(self.builder.push_valu(inst)[0]))
    }

    /// Selects a conversion intrinsic. Besides the instruction's sources it may have an *old* value, of which the
    /// result replaces only a part. Its last operands are constants that pick parts of registers.
    pub(super) fn select_conversion(&mut self, intrinsic: MachineIntrinsic, call: &Instruction) -> Result<Parts> {
        let (opcode, operands) = (machine_opcode(intrinsic), call.arguments(self.module));
        let immediate_count = intrinsic.immediates(operands.len()).filter(|&is_immediate| is_immediate).count();
        let (values, selections) = operands.split_at(operands.len() - immediate_count);
        let (old, sources) = match *values {
            _ if values.len() == opcode.info().uses.len() => (None, values),
            // The intrinsics without a scale that give 8-bit floats have the old value last, and the others first.
            [ref sources @ .., old]
                if matches!(
                    opcode,
                    VCvtPkFp8F32 | VCvtPkBf8F32 | VCvtSrFp8F32 | VCvtSrBf8F32 | VCvtSrFp8F16 | VCvtSrBf8F16
                ) =>
            {
                (Some(old), sources)
            }
            _ => (Some(values[0]), &values[1..]),
        };
        let merges_old_value = opcode.has(Flags::READS_DESTINATION);

        let mut inst = self.legalise_valu_on_dwords(opcode, sources)?;
        if opcode.lacks_inline_constants()
            && let Operand::Inline(_) = inst.uses[0]
        {
            let source = self.dwords_of(sources[0])?[0];
            inst.uses[0] = self.builder.in_vgpr(source).into();
        }
        let mut replaces_high_half = false;
        for &selection in selections {
            if opcode.has(Flags::SCALE_SEL) {
                inst.modifiers.op_sel = self.immediate(selection) as u8 & 15;
                continue;
            }
            // The only flag of a sum is `clamp`.
            if !opcode.has(Flags::CONVERSION) {
                inst.modifiers.clamp = selection == Value::TRUE;
                continue;
            }
            let number = self.immediate(selection) as u8 & 0b11;
            let selection =
                if self.type_of(selection) == Type::I1 { Selection::Half(number) } else { Selection::Byte(number) };
            match selection {
                _ if opcode.has(Flags::SDWA_SOURCE_ONLY) => {
                    self.read_part_of_source(&mut inst, selection, sources[0])?
                }
                Selection::Half(half) if merges_old_value => inst.modifiers.op_sel |= half << DESTINATION_HALF_BIT,
                Selection::Byte(byte) if merges_old_value => inst.modifiers.op_sel |= byte << DESTINATION_BYTE_BIT,
                Selection::Half(half) if old.is_some() => replaces_high_half = half == 1,
                Selection::Half(source_part) | Selection::Byte(source_part) => inst.modifiers.op_sel |= source_part,
            }
        }

        let old = match old {
            Some(old) => Some(self.dwords_of(old)?[0]),
            None => None,
        };
        if let Some(old) = old.filter(|_| merges_old_value) {
            inst = inst.with_tied_use(self.builder.tied_use(old, Bank::Vector));
        }
        let result = Part::all(self.builder.push_valu(inst)[0]);
        // An instruction that does not merge gives one 16-bit element, and the other is still the old value's.
        match old.filter(|_| !merges_old_value) {
            Some(old) if replaces_high_half => Ok(smallvec![old, result[0]]),
            Some(old) => Ok(smallvec![result[0], old.shifted_right(16)]),
            None => self.unpack_from_memory(call.ty, &result),
        }
    }

    /// Makes a conversion from 8-bit floats read one part of its source: with SDWA, or else with `op_sel`.
    fn read_part_of_source(&mut self, inst: &mut Inst, selection: Selection, source: Value) -> Result<()> {
        if self.has_feature(Features::SDWA) {
            let source = self.part_of(source)?;
            inst.form = Form::Sdwa;
            inst.uses[0] = self.builder.in_vgpr(source).into();
            inst.modifiers.sdwa.sources[0] = match selection {
                Selection::Half(half) => [SdwaSelect::Word0, SdwaSelect::Word1][usize::from(half)],
                Selection::Byte(byte) => SdwaSelect::ALL[usize::from(byte)],
            };
        } else {
            inst.form = Form::E64;
            inst.modifiers.op_sel = match selection {
                Selection::Half(half) => half,
                // The two bits of a byte's number are swapped in `op_sel`.
                Selection::Byte(byte) => ((byte & 1) << 1) | (byte >> 1),
            };
        }
        Ok(())
    }

    /// Selects `llvm.amdgcn.bitop3`, whose last operand is the truth table of a function of the other three.
    pub(super) fn select_bitop3(&mut self, call: &Instruction) -> Result<Parts> {
        if !matches!(call.ty, Type::I16 | Type::I32) {
            return self.unsupported_operation(call);
        }
        let operands = call.arguments(self.module);
        let mut inst = self.legalise_valu_on_dwords(VBitop3B32, &operands[..3])?;
        inst.modifiers.immediate = (self.immediate(operands[3]) as u8).into();
        Ok(Part::all(self.builder.push_valu(inst)[0]))
    }
}
