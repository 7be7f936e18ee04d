//! Chooses each instruction's shortest encoding, and fuses neighbours that allocation made fusible.

use wavesmith_isa::{Flags, Form, InlineConstant, Modifiers, Opcode, ValueType};

use crate::mir::{Bank, Function, Inst, MaskOps, Op, Operand, Reg};

pub fn shrink(function: &mut Function) {
    let masks = function.masks();
    for block in function.blocks.values_mut() {
        block.insts.dedup_by(|next, kept| fuse(kept, next, masks).map(|fused| *kept = fused).is_some());
        for inst in &mut block.insts {
            let Some(opcode) = inst.opcode() else { continue };
            if opcode.format().is_short_vector_alu() && inst.form == Form::Native && !fits_short_form(inst, opcode) {
                inst.form = Form::E64;
            }
            if let Some(shorter) = without_literal(inst, opcode) {
                *inst = shorter;
            }
        }
    }
}

fn fits_short_form(inst: &Inst, opcode: Opcode) -> bool {
    let info = opcode.info();
    let is_vgpr = |operand: Operand| operand.reg().is_some_and(|reg| reg.bank == Bank::Vector);
    let mut operands = info.defs.iter().zip(inst.defs).chain(info.uses.iter().zip(inst.uses));
    let is_vcc = |operand: Operand| operand.reg().is_some_and(|reg| reg.first == Reg::vcc(1).first);
    opcode.has(Flags::NO_E64)
        || inst.modifiers == Modifiers::default()
            && (info.uses.len() < 2 || is_vgpr(inst.uses[1]))
            && operands.all(|(info, operand)| info.value_type != ValueType::LaneMask || is_vcc(operand))
}

fn fuse(first: &Inst, second: &Inst, masks: &MaskOps) -> Option<Inst> {
    let exec = Operand::Reg(masks.exec);
    // An `else` with no copies between its two halves.
    if first.is(masks.or_save_exec) && second.is(masks.xor) && second.defs[0] == exec {
        return (second.uses[..2] == [exec, first.defs[0]])
            .then_some(Inst { op: Op::Real(masks.and_not_save_exec), ..*first });
    }
    if !first.is(Opcode::SMovB32) || !second.is(Opcode::SMovB32) {
        return None;
    }
    let pair = |low: Operand, high: Operand| {
        let (low, high) = (low.reg()?, high.reg()?);
        (low.is_allocatable() && low.first.is_multiple_of(2) && high.first == low.first + 1).then(|| low.part(0, 2))
    };
    let source = match (first.uses[0], second.uses[0]) {
        (Operand::Inline(low), Operand::Inline(high)) if Some(low.integer()? >> 32) == high.integer() => first.uses[0],
        (low, high) => pair(low, high)?.into(),
    };
    Some(Inst::new(Opcode::SMovB64, &[pair(first.defs[0], second.defs[0])?.into()], &[source]))
}

/// An equivalent that needs no literal dword.
fn without_literal(inst: &Inst, opcode: Opcode) -> Option<Inst> {
    let literal = inst.uses[..2].iter().find_map(|operand| match operand {
        Operand::Literal(bits) => Some(*bits),
        _ => None,
    })?;
    let with_immediate = |opcode: Opcode| {
        let immediate = i16::try_from(literal as i32).ok()? as u16;
        Some(Inst { defs: inst.defs, location: inst.location, ..Inst::immediate(opcode, immediate) })
    };
    let reversed = |opcode: Opcode| {
        let constant = InlineConstant::from_integer((literal.reverse_bits() as i32).into())?;
        Some(Inst::new(opcode, &inst.defs[..1], &[Operand::Inline(constant)]))
    };
    let accumulates = inst.uses[..2].contains(&inst.defs[0]);
    match opcode {
        Opcode::SMovB32 => with_immediate(Opcode::SMovkI32).or_else(|| reversed(Opcode::SBrevB32)),
        Opcode::VMovB32 if inst.form == Form::Native => reversed(Opcode::VBfrevB32),
        Opcode::SAddI32 if accumulates => with_immediate(Opcode::SAddkI32),
        Opcode::SMulI32 if accumulates => with_immediate(Opcode::SMulkI32),
        _ => None,
    }
}
