//! Lets the compare of a divergent branch write `exec` itself, as LLVM's `SIOptimizeExecMasking` does:
//!
//! ```text
//! v_cmp_lt_u32 vcc_lo, v0, v1          s_mov_b32 s4, exec_lo
//! s_and_saveexec_b32 s4, vcc_lo   ->   v_cmpx_lt_u32 v0, v1
//! ```
//!
//! The scalar unit then need not wait for the vector one. It needs physical registers, and the compares that nothing
//! else reads marked [`Purpose::OnlyNarrows`].

use wavesmith_isa::{Flags, Form, Format, Hazards, Opcode};

use crate::mir::{Function, Inst, MaskOps, Op, Operand, Purpose, Reg};

/// A compare moves down past at most this many instructions. Any more have hidden its latency.
const MOST_PASSED: usize = 4;

pub fn fold_compares(function: &mut Function) {
    let (target, masks) = (function.target, function.masks());
    if Opcode::VCmpxEqU32.writes_only_exec(&target) && !target.has_hazard(Hazards::VCMPX_EXEC_WAR) {
        for block in function.blocks.values_mut() {
            fold_compare(&mut block.insts, masks);
        }
    }
}

fn fold_compare(insts: &mut [Inst], masks: &MaskOps) {
    let Some(last) = insts.iter().rposition(|inst| inst.purpose == Purpose::NarrowExec) else { return };
    let narrow = insts[last];
    let (Operand::Reg(saved), Operand::Reg(condition)) = (narrow.defs[0], narrow.uses[0]) else { return };
    let touches_condition = |inst: &Inst| {
        inst.def_registers().chain(inst.use_registers()).any(|reg| reg.overlaps(condition))
            || inst.flags().contains(Flags::READS_VCC)
    };
    let Some(first) = (last.saturating_sub(MOST_PASSED + 1)..last).rfind(|&index| touches_condition(&insts[index]))
    else {
        return;
    };
    let (compare, passed) = (insts[first], &insts[first + 1..last]);
    if !narrow.is(masks.and_save_exec) || compare.purpose != Purpose::OnlyNarrows || compare.defs[0] != narrow.uses[0] {
        return;
    }
    let overwrites_source = |written: Reg| compare.use_registers().any(|source| source.overlaps(written));
    let loses_source = passed.iter().flat_map(Inst::def_registers).chain([saved]).any(overwrites_source);
    let has_effects =
        |inst: &Inst| inst.opcode().is_none_or(|opcode| opcode.has(Flags::SIDE_EFFECTS)) || inst.writes_exec();
    if loses_source || passed.iter().any(has_effects) || compare.form != Form::Native {
        return;
    }
    let Some(opcode) = compare.opcode().and_then(writing_exec) else { return };
    insts[first..last].rotate_left(1);
    let save = if saved.dwords == 1 { Opcode::SMovB32 } else { Opcode::SMovB64 };
    insts[last - 1] = Inst { location: narrow.location, ..Inst::new(save, &[saved.into()], &[masks.exec.into()]) };
    insts[last] = Inst { op: Op::Real(opcode), defs: [Operand::Off; 2], purpose: Purpose::NarrowExec, ..compare };
}

/// The `v_cmpx` that makes the same comparison.
fn writing_exec(compare: Opcode) -> Option<Opcode> {
    // Each `v_cmpx` follows its `v_cmp` in the table.
    let mut later =
        Opcode::ALL[compare as usize..].iter().copied().take_while(|opcode| opcode.format() == Format::Vopc);
    later.find(|opcode| opcode.has(Flags::WRITES_EXEC) && opcode.semantics() == compare.semantics())
}
