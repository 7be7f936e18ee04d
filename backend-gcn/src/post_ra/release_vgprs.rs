//! Gives a kernel's VGPRs up before its last stores have finished, so that the next wave can start sooner.

use wavesmith_isa::{Flags, Generation, Opcode, RELEASE_VGPRS};

use crate::mir::{Bank, Function, Inst};

pub fn release_vgprs_early(function: &mut Function) {
    if !gains_by_release(function) {
        return;
    }
    for block in function.blocks.values_mut() {
        if let Some(end) = block.insts.iter().position(|inst| inst.is(Opcode::SEndpgm)) {
            // The hardware needs a wait state before the message.
            let release = [Inst::immediate(Opcode::SNop, 0), Inst::immediate(Opcode::SSendmsg, RELEASE_VGPRS)];
            block.insts.splice(end..end, release);
        }
    }
}

fn gains_by_release(function: &Function) -> bool {
    let (frame, processor) = (&function.frame, function.target.processor);
    // The message frees the wave's scratch too, to which a store may still be on its way.
    let has_scratch = frame.size > 0 || frame.is_accessed || frame.uses_stack_pointer();
    let is_store = |inst: &Inst| {
        inst.opcode().is_some_and(|opcode| opcode.has(Flags::STORE) && opcode.format().is_vector_memory())
    };
    function.target.generation() >= Generation::Gfx11
        && function.kernel_inputs().is_some()
        && !has_scratch
        && processor.occupancy_with_vgprs(function.registers_used(Bank::Vector)) < function.budget.waves
        && function.insts().any(is_store)
}
