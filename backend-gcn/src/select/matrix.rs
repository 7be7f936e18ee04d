//! The matrix instructions.
//!
//! One that adds to its own registers runs back to back with the next, so C is in the result's bank, and the
//! two-address pass ties it to the result.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{MachineIntrinsic, MachineKind};
use wavesmith_frontend::ir::{Instruction, Value};
use wavesmith_isa::{Element, Features, Flags, MatrixShape, Opcode};

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Operand};

const ELEMENT_NAMES: [(&str, Element); 9] = [
    ("f8f6f4", Element::Chosen),
    ("xf32", Element::Xf32),
    ("bf16", Element::Bf16),
    ("f64", Element::F64),
    ("f32", Element::F32),
    ("f16", Element::F16),
    ("i8", Element::I8),
    ("fp8", Element::Fp8),
    ("bf8", Element::Bf8),
];

/// The instruction for a name such as `mfma.f32.32x32x8f16`, whose result has this many dwords. Mnemonics differ
/// between processors, so it is found by its shape.
fn opcode_of(machine: MachineIntrinsic, result_dwords: usize) -> Option<Opcode> {
    let dimensions = &machine.name()[machine.name().find('x')? + 1..];
    let (size, rest) = dimensions.split_once('x')?;
    let (depth, types) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
    let mut elements = types.split('.').filter_map(|name| Some(ELEMENT_NAMES.iter().find(|row| row.0 == name)?.1));
    let a = elements.next()?;
    let wanted = (size.parse().ok()?, depth.parse().ok()?, a, elements.next().unwrap_or(a));
    Opcode::ALL.iter().copied().find(|opcode| {
        opcode.matrix_shape().is_some_and(|MatrixShape { size, depth, a, b, .. }| (size, depth, a, b) == wanted)
            && usize::from(opcode.info().defs[0].dwords) == result_dwords
            && opcode.is_sparse_matrix() == (machine.kind() == MachineKind::SparseMatrix)
            && opcode.has(Flags::SCALED) == (machine.kind() == MachineKind::ScaledMatrix)
    })
}

impl Selector<'_> {
    pub(super) fn matrix(&mut self, machine: MachineIntrinsic, instruction: &Instruction) -> Result<Parts> {
        let operands = instruction.arguments(self.module);
        let [mut a, mut b, addend] = [self.dwords(operands[0])?, self.dwords(operands[1])?, self.dwords(operands[2])?];
        let Some(opcode) = self.matrix_opcode(machine, addend.len()) else {
            return self.unsupported_operation(instruction);
        };
        if !self.build.has(opcode) {
            return self.lacking(opcode.info().mnemonic, |target| opcode.exists_on(target));
        }
        let mut inst = Inst::new(opcode, &[], &[]);
        self.set_matrix_controls(machine.kind(), &operands[3..], &mut inst)?;
        for (position, factor) in [&mut a, &mut b].into_iter().enumerate() {
            // A narrow format needs only the first registers.
            let dwords = usize::from(inst.physical_modifiers(opcode).use_dwords(position, &self.build.target));
            if factor.len() < dwords {
                return self.unsupported("a matrix too short for its format");
            }
            inst.uses[position] = self.build.tuple(&factor[..dwords], Bank::Vector).into();
        }
        let result = self.build.register(self.matrix_bank, addend.len() as u8);
        inst.defs[0] = result.into();
        let is_zero = addend.iter().all(|part| part.constant() == Some(0));
        if opcode.is_sparse_matrix() {
            inst = inst.with_tied_use(self.build.gather(&addend, self.matrix_bank));
        } else if is_zero && self.build.target.has(Features::UNIFIED_REGISTER_FILE) {
            inst.uses[2] = Operand::integer(0);
        } else {
            inst.uses[2] = self.build.gather(&addend, self.matrix_bank).into();
        }
        self.build.push(inst);
        self.elements_in(instruction.ty, &Part::all(result))
    }

    fn matrix_opcode(&mut self, machine: MachineIntrinsic, result_dwords: usize) -> Option<Opcode> {
        *self.matrix_opcodes.entry(machine).or_insert_with(|| opcode_of(machine, result_dwords))
    }

    fn set_matrix_controls(&mut self, kind: MachineKind, controls: &[Value], inst: &mut Inst) -> Result<()> {
        let field = |this: &Self, index: usize, greatest: u32| match this.immediate(controls[index]) {
            value if value <= greatest => Ok(value as u8),
            value => this.unsupported(format!("{value} as a control of this matrix instruction")),
        };
        let modifiers = &mut inst.modifiers;
        match kind {
            MachineKind::SparseMatrix => {
                (modifiers.cbsz, modifiers.abid) = (field(self, 1, 7)?, field(self, 2, 15)?);
                let indices = self.dword(controls[0], 0)?;
                inst.uses[2] = self.build.vgpr(indices).into();
            }
            MachineKind::ScaledMatrix => {
                (modifiers.cbsz, modifiers.blgp) = (field(self, 0, 4)?, field(self, 1, 4)?);
                for side in 0..2 {
                    let (byte, scales) = (field(self, 2 + 2 * side, 3)?, self.dword(controls[3 + 2 * side], 0)?);
                    modifiers.op_sel |= (byte & 1) << side;
                    modifiers.op_sel_hi |= (byte >> 1) << side;
                    inst.uses[3 + side] = self.build.vgpr(scales).into();
                }
                // As in LLVM, two scales that are the constant zero ask for no scaling at all.
                if [controls[3], controls[5]].iter().all(|&scales| self.constant_in(scales, 0) == Some(0)) {
                    let is_plain = |each: &Opcode| {
                        each.matrix_shape() == inst.opcode().and_then(Opcode::matrix_shape) && !each.has(Flags::SCALED)
                    };
                    let plain = Opcode::ALL.iter().copied().find(is_plain).expect("a scaled shape has a plain twin");
                    let modifiers = wavesmith_isa::Modifiers { op_sel: 0, op_sel_hi: 0, ..inst.modifiers };
                    *inst = Inst { modifiers, ..Inst::new(plain, &[], &[]) };
                }
            }
            _ => {
                (modifiers.cbsz, modifiers.abid) = (field(self, 0, 7)?, field(self, 1, 15)?);
                modifiers.blgp = field(self, 2, 7)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_matrix_intrinsic_has_an_instruction_of_its_own() {
        let mut found = Vec::new();
        for machine in MachineIntrinsic::all().filter(|machine| machine.name().contains("mfma")) {
            let result = machine.signature().split('(').next().unwrap();
            let count: usize = result.strip_prefix('v').map_or(1, |rest| rest[..rest.len() - 3].parse().unwrap());
            let opcode = opcode_of(machine, count * if result.ends_with("64") { 2 } else { 1 });
            assert!(opcode.is_some() && !found.contains(&opcode), "{}", machine.name());
            found.push(opcode);
        }
    }
}
