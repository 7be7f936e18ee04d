//! Turns copies, calls, returns and traps into instructions, and drops what only marked a live range.

use wavesmith_isa::{Features, Opcode, Target};

use crate::abi::{RETURN_ADDRESS, TRAP, TRAP_QUEUE};
use crate::mir::{Bank, Function, Inst, Op, Operand, Reg};

pub fn lower_pseudos(function: &mut Function) {
    let (mut output, mut additions, target) = (Vec::new(), Vec::new(), function.target);
    let exposed = target.has(Features::SHIFT_64_BUG).then(|| function.registers_used(Bank::Vector));
    let last_vgpr = exposed.filter(|count| *count > 0 && count.is_multiple_of(8)).map(|count| Reg::vgpr(count - 1, 1));
    for block in function.blocks.values_mut() {
        let mut kept = 0;
        block.insts.retain_mut(|inst| {
            match (inst.op, inst.as_copy()) {
                (_, Some((to, from))) => lower_copy(&target, to, from, &mut output),
                (Op::Entry | Op::Undefine | Op::Keep | Op::Boundary, _) => return false,
                (Op::Call, _) => *inst = Inst::new(Opcode::SSwappcB64, &[RETURN_ADDRESS.into()], &inst.uses[..1]),
                (Op::Trap, _) => {
                    output.push(Inst::new(Opcode::SMovB64, &[TRAP_QUEUE.into()], &inst.uses[..1]));
                    output.push(Inst::immediate(Opcode::STrap, TRAP));
                }
                (Op::Return, _) => {
                    *inst = Inst::new(Opcode::SSetpcB64, &[], &[inst.uses[1].reg().unwrap_or(RETURN_ADDRESS).into()])
                }
                (Op::Real(Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64), _)
                    if let Some(last) = last_vgpr.filter(|&last| inst.uses[0] == last.into()) =>
                {
                    shift_by_another_register(*inst, last, &mut output)
                }
                _ => {}
            }
            if let Some(last) = output.pop() {
                *inst = last;
                additions.extend(output.drain(..).map(|earlier| (kept, earlier)));
            }
            kept += 1;
            true
        });
        block.insert_all(&additions);
        additions.clear();
    }
}

/// Exchanges `count`, and the operands that reach it, with registers that the shift does not touch, for as long as it takes.
fn shift_by_another_register(mut shift: Inst, count: Reg, output: &mut Vec<Inst>) {
    let operands = || shift.def_registers().chain(shift.use_registers());
    let widen = |own: Reg, reg: Reg| match reg.overlaps(own) && reg.first < own.first {
        true => Reg { first: reg.first, dwords: (own.units().end - reg.first) as u8, ..own },
        false => own,
    };
    let own = operands().chain(operands()).fold(count, widen);
    let mut places = (0..6).step_by(own.dwords.min(2).into()).map(|number| Reg::vgpr(number, own.dwords));
    let other = places.find(|&place| !operands().any(|reg| reg.overlaps(place))).expect("a shift has two pairs");
    for operand in shift.defs.iter_mut().chain(&mut shift.uses) {
        if let Operand::Reg(reg) = operand
            && reg.overlaps(own)
        {
            *reg = other.part((reg.first - own.first) as u8, reg.dwords);
        }
    }
    let swaps = own
        .each_dword()
        .zip(other.each_dword())
        .map(|(own, other)| Inst::new(Opcode::VSwapB32, &[own.into(), other.into()], &[]));
    let swaps: Vec<Inst> = swaps.collect();
    output.extend(swaps.iter().chain([&shift]).chain(&swaps));
}

fn lower_copy(target: &Target, to: Reg, from: Reg, output: &mut Vec<Inst>) {
    let in_pairs = [to.first, from.first, to.dwords.into()].iter().all(|number| number.is_multiple_of(2));
    let (opcode, step) = match (to.bank, from.bank) {
        (Bank::Accumulator, Bank::Accumulator) => (Opcode::VAccvgprMovB32, 1),
        (Bank::Accumulator, _) => (Opcode::VAccvgprWriteB32, 1),
        (_, Bank::Accumulator) => (Opcode::VAccvgprReadB32, 1),
        (Bank::Vector, _) if in_pairs && Opcode::VMovB64.exists_on(target) => (Opcode::VMovB64, 2),
        (Bank::Vector, _) => (Opcode::VMovB32, 1),
        (Bank::Scalar, _) if in_pairs => (Opcode::SMovB64, 2),
        (Bank::Scalar, _) => (Opcode::SMovB32, 1),
    };
    let start = output.len();
    for offset in (0..to.dwords).step_by(step.into()) {
        output.push(Inst::new(opcode, &[to.part(offset, step).into()], &[from.part(offset, step).into()]));
    }
    if to.first > from.first && to.overlaps(from) {
        output[start..].reverse();
    }
}
