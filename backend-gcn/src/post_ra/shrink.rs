//! Chooses each instruction's shortest encoding, like LLVM's `SIShrinkInstructions`.
//!
//! It needs physical registers and lowered copies. It first fuses neighbours that allocation has made fusible. Until
//! this pass a VOP1, VOP2 or VOPC instruction may be in its native form whatever its operands; afterwards it is only if
//! the 32-bit encoding can hold them.

use wavesmith_isa::{Features, Flags, Form, InlineConstant, Modifiers, Opcode, Target, ValueType};

use crate::load_store::Encoding;
use crate::mir::{Footprint, Function, Inst, MaskOps, MemoryOperand, Op, Operand, Purpose, Reg};

/// Each round of fusing spills doubles their width, and the widest has four dwords.
const SPILL_FUSION_ROUNDS: usize = 2;

pub fn shrink(function: &mut Function) {
    let (masks, target) = (function.masks(), function.target);
    // The scratch buffer resource interleaves the lanes dword by dword, so only scratch instructions can be widened.
    let may_fuse_spills = function.frame.size > 0 && Encoding::of_scratch(&target) == Encoding::Scratch;
    for block in function.blocks.values_mut() {
        fuse_neighbours(&mut block.insts, |first, second| {
            fuse_else(first, second, masks).or_else(|| fuse_moves(first, second, &target))
        });
        if may_fuse_spills {
            for _ in 0..SPILL_FUSION_ROUNDS {
                fuse_neighbours(&mut block.insts, fuse_spills);
            }
        }
        for inst in &mut block.insts {
            choose_encoding(inst, &target);
        }
    }
}

/// Replaces each two neighbours for which `fuse` gives one instruction.
fn fuse_neighbours(insts: &mut Vec<Inst>, fuse: impl Fn(&Inst, &Inst) -> Option<Inst>) {
    insts.dedup_by(|second, first| {
        let Some(fused) = fuse(first, second) else { return false };
        *first = fused;
        true
    });
}

/// Fuses the `s_or_saveexec` and the `s_xor` of an `else` into `s_andn2_saveexec`, if no copy has come between them.
fn fuse_else(first: &Inst, second: &Inst, masks: &MaskOps) -> Option<Inst> {
    let exec = Operand::Reg(masks.exec);
    let is_else = first.is(masks.or_save_exec)
        && second.is(masks.xor)
        && second.defs[0] == exec
        && second.uses[..2] == [exec, first.defs[0]];
    is_else.then_some(Inst { op: Op::Real(masks.and_not_save_exec), ..*first })
}

/// Fuses two 32-bit moves into the halves of an aligned pair into one 64-bit move.
fn fuse_moves(low: &Inst, high: &Inst, target: &Target) -> Option<Inst> {
    if low.op != high.op || [low, high].iter().any(|half| half.form != Form::Native || half.is_uninitialised()) {
        return None;
    }
    let wide_opcode = match low.opcode()? {
        Opcode::SMovB32 => Opcode::SMovB64,
        Opcode::VMovB32 if Opcode::VMovB64.exists_on(target) => Opcode::VMovB64,
        _ => return None,
    };
    let destination = aligned_pair(low.defs[0], high.defs[0])?;
    let source = match (low.uses[0], high.uses[0]) {
        // A 64-bit move extends the sign of an inline integer.
        (Operand::Inline(low), Operand::Inline(high)) if low.integer()? >> 32 == high.integer()? => {
            Operand::Inline(low)
        }
        (low, high) => aligned_pair(low, high)?.into(),
    };
    Some(Inst { location: low.location, ..Inst::new(wide_opcode, &[destination.into()], &[source]) })
}

/// The 64-bit register whose halves these are, if it is aligned.
fn aligned_pair(low: Operand, high: Operand) -> Option<Reg> {
    let (low, high) = (low.reg()?, high.reg()?);
    (low.is_allocatable() && low.first.is_multiple_of(2) && high.first == low.first + 1).then(|| low.part(0, 2))
}

/// Fuses two spills, or two reloads, of neighbouring registers and neighbouring slots into one of twice the width.
fn fuse_spills(first: &Inst, second: &Inst) -> Option<Inst> {
    let is_spill_code = matches!(first.purpose, Purpose::Spill | Purpose::Reload);
    if !is_spill_code || first.op != second.op || first.purpose != second.purpose {
        return None;
    }
    let (first_slot, second_slot) = (Footprint::of(first)?, Footprint::of(second)?);
    if !first_slot.has_base_of(&second_slot) || first_slot.end() != second_slot.offset {
        return None;
    }
    let (low, high) = (first.memory_data()?, second.memory_data()?);
    if !low.first.is_multiple_of(2) || low.bank != high.bank || high.first != low.units().end {
        return None;
    }
    let narrow = first_slot.load_store?;
    let wide_opcode = narrow.encoding.opcode(narrow.direction, 2 * u64::from(narrow.bytes))?;
    let mut wide = Inst { op: Op::Real(wide_opcode), ..*first };
    wide.set_memory_data(low.part(0, 2 * low.dwords));
    Some(wide)
}

fn choose_encoding(inst: &mut Inst, target: &Target) {
    if target.has(Features::PREFERS_FMAC)
        && let Some(fmac) = as_fmac(inst)
    {
        *inst = fmac;
    }
    let Some(opcode) = inst.opcode() else { return };
    if let Some(tuple) = consecutive_address(inst) {
        inst.set_memory_operand(MemoryOperand::Address, tuple);
        for position in Inst::SCATTERED_ADDRESSES {
            inst.uses[position] = Operand::Off;
        }
    }
    if opcode.format().is_short_vector_alu() && inst.form == Form::Native && !fits_e32(inst, opcode, target) {
        inst.form = Form::E64;
    }
    if let Some(shorter) = without_literal(inst, opcode) {
        *inst = shorter;
    }
}

/// The tuple that the dwords of a scattered image address happen to form.
fn consecutive_address(inst: &Inst) -> Option<Reg> {
    let mut dwords = inst.scattered_address()?;
    let first = dwords.next()?;
    dwords.try_fold(first, |tuple, next| (next.first == tuple.units().end).then(|| tuple.part(0, tuple.dwords + 1)))
}

/// The `v_fmac_f32` for a `v_fma_f32` whose addend is in the result's register. It is half as long, and can dual-issue.
fn as_fmac(inst: &Inst) -> Option<Inst> {
    let [first, second, addend, ..] = inst.uses;
    if !inst.is(Opcode::VFmaF32) || addend != inst.defs[0] || inst.modifiers != Modifiers::default() {
        return None;
    }
    let factors = if second.is_vgpr() { [first, second] } else { [second, first] };
    factors[1].is_vgpr().then(|| Inst { location: inst.location, ..Inst::new(Opcode::VFmacF32, &[addend], &factors) })
}

/// Whether a VOP1, VOP2 or VOPC instruction can take its 32-bit encoding.
fn fits_e32(inst: &Inst, opcode: Opcode, target: &Target) -> bool {
    if !opcode.has_form(Form::Native, target) {
        return false;
    }
    if target.has(Features::HALF_SELECT_IN_VGPR_NUMBER) && !inst.physical(opcode).can_name_halves() {
        return false;
    }
    if opcode.has(Flags::NO_E64) {
        return true;
    }
    // The encoding has no modifiers, takes only a VGPR as its second source, and implies VCC for each lane mask.
    let info = opcode.info();
    let mut operands = info.defs.iter().zip(inst.defs).chain(info.uses.iter().zip(inst.uses));
    let is_implied = |operand: Operand| operand.reg().is_none_or(|reg| reg.first == Reg::vcc(1).first);
    let op_sel = if target.has(Features::HALF_SELECT_IN_VGPR_NUMBER) { inst.modifiers.op_sel } else { 0 };
    inst.modifiers == Modifiers { op_sel, ..Modifiers::default() }
        && (info.uses.len() < 2 || inst.uses[1].is_vgpr())
        && operands.all(|(info, operand)| info.value_type != ValueType::LaneMask || is_implied(operand))
}

/// An equivalent of the instruction that needs no dword for its literal.
fn without_literal(inst: &Inst, opcode: Opcode) -> Option<Inst> {
    let literal = inst.uses[..2].iter().find_map(|operand| match operand {
        Operand::Literal(bits) => Some(*bits),
        _ => None,
    })?;
    let with_16_bit_immediate = |sopk_opcode: Opcode| {
        let immediate = i16::try_from(literal as i32).ok()? as u16;
        Some(Inst { defs: inst.defs, location: inst.location, ..Inst::immediate(sopk_opcode, immediate) })
    };
    let with_reversed_inline_constant = |reversing_opcode: Opcode| {
        let constant = InlineConstant::from_integer((literal.reverse_bits() as i32).into())?;
        Some(Inst::new(reversing_opcode, &inst.defs[..1], &[Operand::Inline(constant)]))
    };
    let overwrites_source = inst.uses[..2].contains(&inst.defs[0]);
    match opcode {
        Opcode::SMovB32 => {
            with_16_bit_immediate(Opcode::SMovkI32).or_else(|| with_reversed_inline_constant(Opcode::SBrevB32))
        }
        Opcode::VMovB32 if inst.form == Form::Native => with_reversed_inline_constant(Opcode::VBfrevB32),
        Opcode::SAddI32 if overwrites_source => with_16_bit_immediate(Opcode::SAddkI32),
        Opcode::SMulI32 if overwrites_source => with_16_bit_immediate(Opcode::SMulkI32),
        _ => None,
    }
}
