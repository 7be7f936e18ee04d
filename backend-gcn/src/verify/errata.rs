//! Rules that the encodings do not show: where operands may lie, and what must stand round a GWS instruction.

use wavesmith_isa::{Features, Flags, HardwareRegister, Opcode, WaitCounts};

use crate::mir::{Function, Inst, Reg};

/// Needs physical registers.
pub(super) fn check_operands(function: &Function, inst: &Inst, opcode: Opcode) -> Result<(), &'static str> {
    let (target, physical) = (&function.target, inst.physical(opcode));
    if physical.has_faulty_op_sel(target) {
        return Err("has an op_sel that this processor gets wrong");
    }
    let even = physical.even_use(target).and_then(|position| physical.uses[position].register());
    if even.is_some_and(|register| register.number() % 2 == 1) {
        return Err("needs an even VGPR");
    }
    let counted_end =
        function.counted_data(inst).map(|data| u32::from(data.register().number()) + u32::from(data.dwords));
    if counted_end.is_some_and(|end| end > function.budget.vgprs) {
        return Err("counts VGPRs that the wave cannot have");
    }
    if let Some(result) = inst.defs[0].reg().filter(|_| function.is_early_clobber(inst)) {
        let has_addend = opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX) && !opcode.has(Flags::READS_DESTINATION);
        let tied = if has_addend { Some(2) } else { opcode.has(Flags::TIED).then_some(0) };
        for (position, source) in inst.uses.iter().enumerate() {
            let clashes =
                |source: Reg| source.overlaps(result) && (tied != Some(position) || source.first != result.first);
            if source.reg().is_some_and(clashes) {
                return Err("has an early-clobber result that overlaps a source");
            }
        }
    }
    Ok(())
}

/// A GWS instruction needs a full wait right behind it, and a loop round it where the hardware does not replay it.
pub(super) fn check_global_wave_syncs(function: &Function) -> Result<(), String> {
    let violation = HardwareRegister::TrapStatus.bit(HardwareRegister::MEMORY_VIOLATION);
    let is = |inst: &Inst, opcode, immediate| inst.is(opcode) && inst.modifiers.immediate == immediate;
    for (id, block) in function.blocks.iter() {
        for (index, inst) in block.insts.iter().enumerate() {
            if !inst.opcode().is_some_and(Opcode::is_global_wave_sync) {
                continue;
            }
            let (before, after) = (&block.insts[..index], &block.insts[index + 1..]);
            let full_wait = WaitCounts::ZERO.pack(function.target.generation());
            if !after.first().is_some_and(|next| is(next, Opcode::SWaitcnt, full_wait)) {
                return Err(format!("`{}` in {id} has no full wait right behind it", function.display(inst)));
            }
            let is_retried = || {
                before.iter().any(|earlier| is(earlier, Opcode::SSetregImm32B32, violation))
                    && after.iter().any(|later| is(later, Opcode::SGetregB32, violation))
                    && block.branch_targets().any(|target| target == id)
            };
            if !function.target.has(Features::GWS_AUTO_REPLAY) && !is_retried() {
                return Err(format!("`{}` in {id} is not retried after a memory violation", function.display(inst)));
            }
        }
    }
    Ok(())
}
