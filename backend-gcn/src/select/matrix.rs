//! The matrix intrinsics, which compute `D = A * B + C` across the wave: MFMA on CDNA, and WMMA on RDNA.
//!
//! An instruction that accumulates in place runs back to back with the next. So C is put in a register of its own in
//! the result's bank, which the two-address pass then ties to the result. A sparse instruction has no field for C, and
//! always accumulates in place; its third source has the indices of A's elements.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{MachineIntrinsic, MachineKind};
use wavesmith_frontend::ir::{self, Instruction, Value};
use wavesmith_isa::{Element, FactorOptions, Features, Flags, Modifiers, Opcode};

use super::Selector;
use super::intrinsic_opcodes::machine_opcode;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Operand};

/// The position among an instruction's uses of C or, for a sparse instruction, of the indices.
const THIRD_SOURCE: usize = 2;
/// The position among a scaled MFMA's uses of the scales of A, which those of B follow.
const FIRST_SCALE: usize = 3;

// The greatest values of the MFMA control fields.
const MAX_CBSZ: u32 = 7;
const MAX_ABID: u32 = 15;
const MAX_BLGP: u32 = 7;
/// In a scaled MFMA, `cbsz` and `blgp` give the formats of A and B, of which there are five.
const MAX_FORMAT: u32 = 4;
const MAX_BYTE_INDEX: u32 = 3;

fn is_all_zero(parts: &[Part]) -> bool {
    parts.iter().all(|part| part.constant() == Some(0))
}

/// The MFMA that has the shape of a scaled one, but takes no scales.
fn unscaled_twin(scaled: Opcode) -> Opcode {
    let is_twin = |opcode: &Opcode| opcode.matrix_shape() == scaled.matrix_shape() && !opcode.has(Flags::SCALED);
    Opcode::ALL.iter().copied().find(is_twin).expect("each scaled MFMA has an unscaled twin")
}

impl Selector<'_> {
    pub(super) fn select_mfma(
        &mut self,
        product: ir::Inst,
        intrinsic: MachineIntrinsic,
        call: &Instruction,
    ) -> Result<Parts> {
        let (opcode, operands) = (machine_opcode(intrinsic), call.arguments(self.module));
        let [a, b, c] = [self.dwords_of(operands[0])?, self.dwords_of(operands[1])?, self.dwords_of(operands[2])?];
        self.require_opcode(opcode)?;
        let mut inst = self.mfma_with_controls(opcode, intrinsic.kind(), &operands[3..])?;
        for (position, factor) in [a, b].into_iter().enumerate() {
            // A factor in a narrow format fills only the first dwords of its operand.
            let dwords = usize::from(inst.physical_modifiers(opcode).use_dwords(position, &self.builder.target));
            if factor.len() < dwords {
                return self.unsupported("a matrix too short for its format");
            }
            inst.uses[position] = self.builder.shared_tuple(&factor[..dwords]).into();
        }

        let bank = self.banks.bank_of_product(product, &c, &self.builder.target);
        let result = self.builder.new_register(bank, c.len() as u8);
        inst.defs[0] = result.into();
        if opcode.is_sparse_matrix() {
            inst = inst.with_tied_use(self.builder.materialise_unshared(&c, bank));
        } else if is_all_zero(&c) && self.has_feature(Features::UNIFIED_REGISTER_FILE) {
            inst.uses[THIRD_SOURCE] = Operand::integer(0);
        } else {
            inst.uses[THIRD_SOURCE] = self.builder.materialise_unshared(&c, bank).into();
        }
        self.builder.push(inst);
        self.unpack_from_memory(call.ty, &Part::all(result))
    }

    /// A constant operand that goes in a control field, which can hold values up to `greatest`.
    fn mfma_control(&self, operand: Value, greatest: u32) -> Result<u8> {
        match self.immediate(operand) {
            value if value <= greatest => Ok(value as u8),
            value => self.unsupported(format!("{value} as a control of this matrix instruction")),
        }
    }

    /// Makes an MFMA with all that the operands after A, B and C give it.
    fn mfma_with_controls(&mut self, opcode: Opcode, kind: MachineKind, controls: &[Value]) -> Result<Inst> {
        let mut inst = Inst::new(opcode, &[], &[]);
        match (kind, controls) {
            (MachineKind::Matrix, &[cbsz, abid, blgp]) => {
                inst.modifiers.cbsz = self.mfma_control(cbsz, MAX_CBSZ)?;
                inst.modifiers.abid = self.mfma_control(abid, MAX_ABID)?;
                inst.modifiers.blgp = self.mfma_control(blgp, MAX_BLGP)?;
            }
            (MachineKind::SparseMatrix, &[indices, cbsz, abid]) => {
                inst.modifiers.cbsz = self.mfma_control(cbsz, MAX_CBSZ)?;
                inst.modifiers.abid = self.mfma_control(abid, MAX_ABID)?;
                let indices = self.part_of(indices)?;
                inst.uses[THIRD_SOURCE] = self.builder.in_vgpr(indices).into();
            }
            (MachineKind::ScaledMatrix, &[a_format, b_format, a_byte, a_scales, b_byte, b_scales]) => {
                inst.modifiers.cbsz = self.mfma_control(a_format, MAX_FORMAT)?;
                inst.modifiers.blgp = self.mfma_control(b_format, MAX_FORMAT)?;
                for (factor, (byte, scales)) in [(a_byte, a_scales), (b_byte, b_scales)].into_iter().enumerate() {
                    // The number of the byte with the scale has one bit in `op_sel` and one in `op_sel_hi`.
                    let (byte, scales) = (self.mfma_control(byte, MAX_BYTE_INDEX)?, self.part_of(scales)?);
                    inst.modifiers.op_sel |= (byte & 1) << factor;
                    inst.modifiers.op_sel_hi |= (byte >> 1) << factor;
                    inst.uses[FIRST_SCALE + factor] = self.builder.in_vgpr(scales).into();
                }
                // As in LLVM, two scales that are the constant zero ask for no scaling at all.
                if self.constant_at(a_scales, 0) == Some(0) && self.constant_at(b_scales, 0) == Some(0) {
                    let modifiers = Modifiers { op_sel: 0, op_sel_hi: 0, ..inst.modifiers };
                    inst = Inst { modifiers, ..Inst::new(unscaled_twin(opcode), &[], &[]) };
                }
            }
            _ => unreachable!("the verifier has checked the signature"),
        }
        Ok(inst)
    }

    pub(super) fn select_wmma(&mut self, intrinsic: MachineIntrinsic, call: &Instruction) -> Result<Parts> {
        let (opcode, target) = (machine_opcode(intrinsic), self.builder.target);
        self.require_opcode(opcode)?;
        let (factors, rest) = call.arguments(self.module).split_at(intrinsic.addend_position(call.operands.len()));
        let (c, controls) = (rest[0], &rest[1..]);
        let last_flag = controls.last() == Some(&Value::TRUE);
        // A `.tied` intrinsic keeps the halves of C's dwords that it does not write.
        let keeps_other_halves = intrinsic.name().ends_with(".tied");

        let mut inst = Inst::new(opcode, &[], &[]);
        let (a, b) = match *factors {
            // For integers, the `neg` bits say which factors are signed, and the last flag clamps the result.
            [a_sign, a, b_sign, b] => {
                inst.modifiers.neg = u8::from(a_sign == Value::TRUE) | (u8::from(b_sign == Value::TRUE) << 1);
                inst.modifiers.clamp = last_flag;
                (a, b)
            }
            // For a 16-bit result, the last flag picks the half of each dword of C and D.
            [a, b] => {
                if (last_flag || keeps_other_halves) && target.has(Features::WMMA_PACKED_RESULTS) {
                    return self.unsupported("a matrix in one half of each dword, on a processor that packs both");
                }
                inst.modifiers.op_sel = u8::from(last_flag) << THIRD_SOURCE;
                (a, b)
            }
            _ => unreachable!("the verifier has checked the signature"),
        };

        // The intrinsics are overloaded, and only one set of types suits the processor and the wave size.
        let [a, b, c] = [self.dwords_of(a)?, self.dwords_of(b)?, self.dwords_of(c)?];
        let encoded = inst.physical_modifiers(opcode);
        let widths = [encoded.use_dwords(0, &target), encoded.use_dwords(1, &target), encoded.def_dwords(0, &target)];
        if [a.len(), b.len(), c.len()] != widths.map(usize::from) {
            let (mnemonic, processor, wave_size) = (opcode.info().mnemonic, target.processor.name, target.wave_size());
            return self.unsupported(format!("{mnemonic} with these types, on {processor} in waves of {wave_size}"));
        }

        let result = self.builder.new_register(Bank::Vector, c.len() as u8);
        inst.defs[0] = result.into();
        inst.uses[0] = self.builder.shared_tuple(&a).into();
        inst.uses[1] = self.builder.shared_tuple(&b).into();
        // Only the sparse instructions read their destination.
        let is_sparse = opcode.has(Flags::READS_DESTINATION);
        if is_sparse {
            let indices = self.part_of(controls[0])?;
            inst.uses[THIRD_SOURCE] = self.builder.in_vgpr(indices).into();
            inst = inst.with_tied_use(self.builder.materialise_unshared(&c, Bank::Vector));
        } else if is_all_zero(&c) && !keeps_other_halves {
            inst.uses[THIRD_SOURCE] = Operand::integer(0);
        } else {
            inst.uses[THIRD_SOURCE] = self.builder.materialise_unshared(&c, Bank::Vector).into();
        }
        self.builder.push(inst);
        self.unpack_from_memory(call.ty, &Part::all(result))
    }

    /// Selects an intrinsic of the kind `ModifiedWaveMatrix`.
    pub(super) fn select_modified_wmma(&mut self, intrinsic: MachineIntrinsic, call: &Instruction) -> Result<Parts> {
        let (opcode, target) = (machine_opcode(intrinsic), self.builder.target);
        self.require_opcode(opcode)?;
        // Each value, with the constants that stand before it. The flags at the end are left over.
        let (mut values, mut flags) = (Vec::new(), Vec::new());
        for (&operand, is_immediate) in
            call.arguments(self.module).iter().zip(intrinsic.immediates(call.operands.len()))
        {
            if is_immediate {
                flags.push(self.immediate(operand) as u8);
            } else {
                values.push((operand, std::mem::take(&mut flags)));
            }
        }
        let constant =
            |value: usize, index: usize| values.get(value).and_then(|value| value.1.get(index)).copied().unwrap_or(0);
        let flag = |index: usize| flags.get(index).is_some_and(|flag| flag & 1 != 0);

        let mut inst = Inst::new(opcode, &[], &[]);
        let modifiers = &mut inst.modifiers;
        if opcode.chooses_wmma_formats() {
            (modifiers.cbsz, modifiers.blgp) = (constant(0, 0), constant(1, 0));
        } else {
            modifiers.neg = constant(0, 0) & 1 | (constant(1, 0) & 1) << 1;
            modifiers.neg_hi = if opcode.info().uses[0].value_type.is_packed() { modifiers.neg } else { 0 };
        }
        modifiers.neg |= (constant(2, 0) & 1) << THIRD_SOURCE;
        modifiers.neg_hi |= (constant(2, 0) >> 1 & 1) << THIRD_SOURCE;
        modifiers.factors =
            [0, 1].map(|factor| FactorOptions::new(flag(factor), constant(3 + factor, 0), constant(3 + factor, 1)));
        modifiers.clamp = flag(2);

        let mut dwords = Vec::new();
        for &(value, _) in &values {
            dwords.push(self.dwords_of(value)?);
        }
        let is_sparse = opcode.has(Flags::READS_DESTINATION);
        let old = is_sparse.then(|| dwords.remove(THIRD_SOURCE));
        let encoded = inst.physical_modifiers(opcode);
        let result_dwords = encoded.def_dwords(0, &target);
        for (position, source) in dwords.iter_mut().enumerate() {
            let width = usize::from(encoded.use_dwords(position, &target));
            // A factor of a narrow format may come in the type of the widest, and 32 indices in half of their operand.
            if position < THIRD_SOURCE && opcode.chooses_wmma_formats() {
                source.truncate(width);
            } else if position == THIRD_SOURCE && is_sparse && source.len() < width {
                source.resize(width, Part::Const(0));
            }
        }
        let has_width =
            |(position, source): (usize, &Parts)| source.len() == encoded.use_dwords(position, &target).into();
        let has_known_formats =
            encoded.wmma_shape().is_some_and(|shape| ![shape.a, shape.b].contains(&Element::Chosen))
                && inst
                    .modifiers
                    .factors
                    .iter()
                    .all(|factor| factor.scale_format() < FactorOptions::SCALE_FORMATS.len() as u8);
        let has_result_width = self.module.bit_size(call.ty) == 32 * u64::from(result_dwords);
        if !(dwords.iter().enumerate().all(has_width) && has_known_formats && has_result_width) {
            return self.unsupported(format!("{} with these types and formats", opcode.info().mnemonic));
        }

        for (position, source) in dwords.iter().enumerate() {
            inst.uses[position] = match position {
                THIRD_SOURCE if !is_sparse && is_all_zero(source) => Operand::integer(0),
                THIRD_SOURCE if !is_sparse => self.builder.materialise_unshared(source, Bank::Vector).into(),
                _ => self.builder.shared_tuple(source).into(),
            };
        }
        if let Some(old) = old {
            inst = inst.with_tied_use(self.builder.materialise_unshared(&old, Bank::Vector));
        }
        let result = self.builder.new_register(Bank::Vector, result_dwords);
        inst.defs[0] = result.into();
        self.builder.push(inst);
        self.unpack_from_memory(call.ty, &Part::all(result))
    }
}
