//! Turns copies, calls and returns into instructions, and drops what only marked a live range.

use wavesmith_isa::Opcode;

use crate::abi::RETURN_ADDRESS;
use crate::mir::{Bank, Function, Inst, Op, Reg};

pub fn lower_pseudos(function: &mut Function) {
    let mut output = Vec::new();
    for block in function.blocks.values_mut() {
        output.clear();
        for inst in &block.insts {
            match (inst.op, inst.as_copy()) {
                (_, Some((to, from))) => lower_copy(to, from, &mut output),
                (Op::Entry | Op::Undefine, _) => {}
                (Op::Call, _) => output.push(Inst::new(Opcode::SSwappcB64, &[RETURN_ADDRESS.into()], &inst.uses[..1])),
                (Op::Return, _) => output.push(Inst::new(
                    Opcode::SSetpcB64,
                    &[],
                    &[inst.uses[1].reg().unwrap_or(RETURN_ADDRESS).into()],
                )),
                _ => output.push(*inst),
            }
        }
        std::mem::swap(&mut block.insts, &mut output);
    }
}

fn lower_copy(to: Reg, from: Reg, output: &mut Vec<Inst>) {
    let in_pairs = [to.first, from.first, to.dwords.into()].iter().all(|number| number.is_multiple_of(2));
    let (opcode, step) = match to.bank {
        Bank::Vector => (Opcode::VMovB32, 1),
        Bank::Scalar if in_pairs => (Opcode::SMovB64, 2),
        Bank::Scalar => (Opcode::SMovB32, 1),
    };
    let start = output.len();
    for offset in (0..to.dwords).step_by(step.into()) {
        output.push(Inst::new(opcode, &[to.part(offset, step).into()], &[from.part(offset, step).into()]));
    }
    if to.first > from.first && to.overlaps(from) {
        output[start..].reverse();
    }
}
