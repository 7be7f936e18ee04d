//! Moves the marks of acquires and releases off the memory model's waits, which are about to be merged or dropped.

use wavesmith_isa::{Flags, Opcode};

use crate::mir::{Function, Inst, Marks, Op};

/// Whether it matters to an instruction on which side of an acquire or a release it stands. No later pass removes or
/// reorders those, as it may arithmetic and waits.
fn is_ordered_by_fences(inst: &Inst) -> bool {
    use Opcode::*;
    let is_synchronising = |opcode: Opcode| {
        matches!(opcode, SBarrier | SBarrierSignal | SBarrierSignalIsfirst | SBarrierWait | SSwappcB64 | SEndpgm)
            || opcode.has(Flags::LOAD | Flags::STORE | Flags::ATOMIC | Flags::BRANCH)
            || opcode.format().is_vector_memory()
    };
    inst.opcode().is_some_and(is_synchronising) || inst.writes_exec() || inst.op == Op::InlineAssembly
}

/// Gives each wait's marks to the next instruction that they matter to. A block without one falls through.
pub fn move_marks_off_waits(function: &mut Function) {
    let mut pending = Marks::empty();
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if inst.op == Op::OrderingWait {
            pending |= inst.notes.marks;
        } else if !pending.is_empty() && is_ordered_by_fences(inst) {
            inst.notes.marks |= std::mem::take(&mut pending);
        }
    }
}
