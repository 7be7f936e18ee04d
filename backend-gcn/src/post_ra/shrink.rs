//! Chooses each instruction's shortest encoding, and fuses neighbours that allocation made fusible.

use wavesmith_isa::{Flags, Form, Generation, InlineConstant, Modifiers, Opcode, Target, ValueType};

use crate::load_store::Encoding;
use crate::mir::{Bank, Footprint, Function, Inst, MaskOps, Op, Operand, Purpose, Reg};

pub fn shrink(function: &mut Function) {
    let (masks, target) = (function.masks(), function.target);
    let has_wide_spills = function.frame.size > 0 && Encoding::of_scratch(&target) == Encoding::Scratch;
    for block in function.blocks.values_mut() {
        block.insts.dedup_by(|next, kept| fuse(kept, next, masks, &target).map(|fused| *kept = fused).is_some());
        for _ in (0..2).filter(|_| has_wide_spills) {
            block.insts.dedup_by(|next, kept| widen_spill(kept, next).map(|wide| *kept = wide).is_some());
        }
        for inst in &mut block.insts {
            if target.generation() >= Generation::Gfx10
                && let Some(accumulating) = accumulating_form(inst)
            {
                *inst = accumulating;
            }
            let Some(opcode) = inst.opcode() else { continue };
            if opcode.format().is_short_vector_alu()
                && inst.form == Form::Native
                && !fits_short_form(inst, opcode, &target)
            {
                inst.form = Form::E64;
            }
            if let Some(shorter) = without_literal(inst, opcode) {
                *inst = shorter;
            }
        }
    }
}

fn is_vgpr(operand: Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.bank == Bank::Vector)
}

/// A multiply-add whose addend is in the result's register is half as long, and can be one of a pair.
fn accumulating_form(inst: &Inst) -> Option<Inst> {
    let [mut first, mut second, addend, ..] = inst.uses;
    if !inst.is(Opcode::VFmaF32) || addend != inst.defs[0] || inst.modifiers != Modifiers::default() {
        return None;
    }
    if !is_vgpr(second) {
        std::mem::swap(&mut first, &mut second);
    }
    is_vgpr(second)
        .then(|| Inst { location: inst.location, ..Inst::new(Opcode::VFmacF32, &[addend], &[first, second]) })
}

fn fits_short_form(inst: &Inst, opcode: Opcode, target: &Target) -> bool {
    let info = opcode.info();
    if target.generation() >= Generation::Gfx10
        && !(opcode.has_form(Form::Native, target)
            && (target.generation() < Generation::Gfx11 || inst.physical(opcode).can_name_halves()))
    {
        return false;
    }
    let mut operands = info.defs.iter().zip(inst.defs).chain(info.uses.iter().zip(inst.uses));
    let is_vcc = |operand: Operand| operand.reg().is_some_and(|reg| reg.first == Reg::vcc(1).first);
    opcode.has(Flags::NO_E64)
        || inst.modifiers == Modifiers::default()
            && (info.uses.len() < 2 || is_vgpr(inst.uses[1]))
            && operands.all(|(info, operand)| info.value_type != ValueType::LaneMask || is_vcc(operand))
}

fn fuse(first: &Inst, second: &Inst, masks: &MaskOps, target: &Target) -> Option<Inst> {
    let exec = Operand::Reg(masks.exec);
    // An `else` with no copies between its two halves.
    if first.is(masks.or_save_exec) && second.is(masks.xor) && second.defs[0] == exec {
        return (second.uses[..2] == [exec, first.defs[0]])
            .then_some(Inst { op: Op::Real(masks.and_not_save_exec), ..*first });
    }
    let wide = match first
        .opcode()
        .filter(|_| first.op == second.op && (first.form, second.form) == (Form::Native, Form::Native))?
    {
        Opcode::SMovB32 => Opcode::SMovB64,
        Opcode::VMovB32 if Opcode::VMovB64.exists_on(target) => Opcode::VMovB64,
        _ => return None,
    };
    let pair = |low: Operand, high: Operand| {
        let (low, high) = (low.reg()?, high.reg()?);
        (low.is_allocatable() && low.first.is_multiple_of(2) && high.first == low.first + 1).then(|| low.part(0, 2))
    };
    let source = match (first.uses[0], second.uses[0]) {
        (Operand::Inline(low), Operand::Inline(high)) if Some(low.integer()? >> 32) == high.integer() => first.uses[0],
        (low, high) => pair(low, high)?.into(),
    };
    Some(Inst {
        location: first.location,
        ..Inst::new(wide, &[pair(first.defs[0], second.defs[0])?.into()], &[source])
    })
}

/// Two spills, or two reloads, of neighbouring registers to neighbouring slots.
fn widen_spill(first: &Inst, second: &Inst) -> Option<Inst> {
    if !matches!(first.purpose, Purpose::Spill | Purpose::Reload)
        || (first.op, first.purpose) != (second.op, second.purpose)
    {
        return None;
    }
    let (one, other) = (Footprint::of(first)?, Footprint::of(second)?);
    let (transfer, mut wide) = (one.load_store?, *first);
    let (low, high) = (first.memory_data()?, second.memory_data()?);
    let is_next = one.has_base_of(&other) && one.end() == other.offset && high.first == low.units().end;
    wide.set_memory_data(low.part(0, 2 * low.dwords));
    wide.op = Op::Real(transfer.encoding.opcode(transfer.direction, 2 * u64::from(transfer.bytes))?);
    (is_next && low.first.is_multiple_of(2) && low.bank == high.bank).then_some(wide)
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
