//! Checks the hardware's rules that the encodings do not show: where operands may lie, and what must surround a GWS
//! instruction. All of them need physical registers.

use wavesmith_isa::{Features, Flags, HardwareRegister, Opcode, WaitCounts};

use crate::mir::{Function, Inst, Reg};

pub fn check_operands(function: &Function, inst: &Inst, opcode: Opcode) -> Result<(), &'static str> {
    let (target, physical) = (&function.target, inst.physical(opcode));
    let is_overwritten =
        |source: Reg| source.is_allocatable() && inst.def_registers().any(|result| result.overlaps(source));
    if function.sources_of_both_halves(inst).any(is_overwritten) {
        return Err("overwrites a scalar that its second half reads");
    }
    if physical.has_faulty_op_sel(target) {
        return Err("has an op_sel that this processor gets wrong");
    }
    let must_be_even = physical.even_use(target).and_then(|position| physical.uses[position].register());
    if must_be_even.is_some_and(|register| register.number() % 2 == 1) {
        return Err("needs an even VGPR");
    }
    if function.counted_data(inst).is_some_and(|data| data.number() + u32::from(data.dwords) > function.budget.vgprs) {
        return Err("counts VGPRs that the wave cannot have");
    }
    if function.is_early_clobber(inst) && result_overlaps_untied_source(inst, opcode) {
        return Err("has an early-clobber result that overlaps a source");
    }
    Ok(())
}

/// Whether the first result overlaps a source, other than by being exactly the one that it may be tied to.
fn result_overlaps_untied_source(inst: &Inst, opcode: Opcode) -> bool {
    let Some(result) = inst.defs[0].reg() else { return false };
    let has_addend = opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX) && !opcode.has(Flags::READS_DESTINATION);
    // A matrix instruction may accumulate in its third source, and a memory atomic returns into its first.
    let tied_position = if has_addend { Some(2) } else { opcode.has(Flags::TIED).then_some(0) };
    inst.uses.iter().enumerate().any(|(position, operand)| {
        let is_tied = |source: Reg| tied_position == Some(position) && source.first == result.first;
        operand.reg().is_some_and(|source| source.overlaps(result) && !is_tied(source))
    })
}

/// Checks that each GWS instruction has a full wait right after it. If the hardware does not replay a refused one, its
/// block must also be a loop that clears the memory-violation bit before it and reads that bit after it.
pub fn check_global_wave_syncs(function: &Function) -> Result<(), String> {
    let violation_bit = HardwareRegister::TrapStatus.bit(HardwareRegister::MEMORY_VIOLATION);
    let full_wait = WaitCounts::ZERO.pack(function.target.generation());
    let matches = |inst: &Inst, opcode, immediate| inst.is(opcode) && inst.modifiers.immediate == immediate;
    for (id, block) in function.blocks.iter() {
        for (index, inst) in block.insts.iter().enumerate() {
            if !inst.opcode().is_some_and(Opcode::is_global_wave_sync) {
                continue;
            }
            let (before, after) = (&block.insts[..index], &block.insts[index + 1..]);
            if !after.first().is_some_and(|next| matches(next, Opcode::SWaitcnt, full_wait)) {
                return Err(format!("`{}` in {id} has no full wait right behind it", function.display(inst)));
            }
            let is_retried = || {
                before.iter().any(|earlier| matches(earlier, Opcode::SSetregImm32B32, violation_bit))
                    && after.iter().any(|later| matches(later, Opcode::SGetregB32, violation_bit))
                    && block.branch_targets().any(|target| target == id)
            };
            if !function.target.has(Features::GWS_AUTO_REPLAY) && !is_retried() {
                return Err(format!("`{}` in {id} is not retried after a memory violation", function.display(inst)));
            }
        }
    }
    Ok(())
}
