//! RDNA's matrix instructions, WMMA and its sparse kin.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::MachineIntrinsic;
use wavesmith_frontend::ir::{Instruction, Value};
use wavesmith_isa::{Flags, Generation};

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Operand};

fn mnemonic_of(machine: MachineIntrinsic) -> String {
    format!("v_{}", machine.name().trim_end_matches(".tied").replace('.', "_"))
}

impl Selector<'_> {
    pub(super) fn wave_matrix(&mut self, machine: MachineIntrinsic, instruction: &Instruction) -> Result<Parts> {
        let mnemonic = mnemonic_of(machine);
        let (opcode, target) = (self.opcode_named(&mnemonic)?, self.build.target);
        let (operands, mut inst) = (instruction.arguments(self.module), Inst::new(opcode, &[], &[]));
        let (factors, rest) = operands.split_at(machine.addend_position());
        let is_tied = machine.name().ends_with(".tied");
        let (is_sparse, has_flag) = (opcode.has(Flags::READS_DESTINATION), rest[1..].last() == Some(&Value::TRUE));
        let factors = match *factors {
            [a_is_signed, a, b_is_signed, b] => {
                inst.modifiers.neg = u8::from(a_is_signed == Value::TRUE) | u8::from(b_is_signed == Value::TRUE) << 1;
                inst.modifiers.clamp = has_flag;
                [a, b]
            }
            _ if (has_flag || is_tied) && target.generation() > Generation::Gfx11 => {
                return self.unsupported("a matrix in one half of each dword, on a processor that packs both");
            }
            _ => {
                inst.modifiers.op_sel = u8::from(has_flag) << 2;
                [factors[0], factors[1]]
            }
        };
        let [a, b, addend] = [self.dwords(factors[0])?, self.dwords(factors[1])?, self.dwords(rest[0])?];
        let shape = inst.physical_modifiers(opcode);
        let widths = [shape.use_dwords(0, &target), shape.use_dwords(1, &target), shape.def_dwords(0, &target)];
        if [a.len(), b.len(), addend.len()] != widths.map(usize::from) {
            let (name, size) = (target.processor.name, target.wave_size());
            return self.unsupported(format!("{mnemonic} with these types, on {name} in waves of {size}"));
        }
        let result = self.build.register(Bank::Vector, addend.len() as u8);
        inst.defs[0] = result.into();
        inst.uses[0] = self.build.tuple(&a, Bank::Vector).into();
        inst.uses[1] = self.build.tuple(&b, Bank::Vector).into();
        let starts_at_zero = addend.iter().all(|part| part.constant() == Some(0)) && !is_tied;
        if is_sparse {
            let indices = self.dword(rest[1], 0)?;
            inst.uses[2] = self.build.vgpr(indices).into();
            inst = inst.with_tied_use(self.build.gather(&addend, Bank::Vector));
        } else if starts_at_zero {
            inst.uses[2] = Operand::integer(0);
        } else {
            inst.uses[2] = self.build.gather(&addend, Bank::Vector).into();
        }
        self.build.push(inst);
        self.elements_in(instruction.ty, &Part::all(result))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_frontend::intrinsic::MachineKind;
    use wavesmith_isa::Opcode;

    #[test]
    fn each_intrinsic_has_an_instruction() {
        let target = "gfx1201".parse().unwrap();
        for machine in MachineIntrinsic::all().filter(|machine| machine.kind() == MachineKind::WaveMatrix) {
            assert!(Opcode::named(&mnemonic_of(machine), &target).is_some(), "{}", machine.name());
        }
    }
}
