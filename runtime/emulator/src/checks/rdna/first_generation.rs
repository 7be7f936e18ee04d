//! What only gfx10.1 gets wrong: mostly a register that is overwritten before a slower unit has read it.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Counter, Flags, Format, Generation, Register};

use super::{Sgprs, empties, first_of, hazard, is_call_or_return, sgprs};
use crate::code::Step;
use crate::counters::Dependency;
use crate::fault::Checked;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Lds,
    Vector,
}

#[derive(Default)]
pub struct FirstGeneration {
    /// What LDS and vector memory instructions, and scalar ones, may not have read yet.
    unread_by_vector_memory: Sgprs,
    unread_by_scalar_memory: Sgprs,
    /// Whether an instruction outside the vector ALU may not have read `exec` yet.
    is_exec_unread: bool,
    /// The last access, and whether a branch has followed it.
    last_access: Option<(Memory, bool)>,
    follows_long_image: bool,
}

impl FirstGeneration {
    pub fn issue(&mut self, step: &Step) -> Checked {
        let opcode = step.instruction.opcode;
        let exec = if opcode.has(Flags::READS_EXEC) { sgprs(&[Register::EXEC]) } else { 0 };
        let reads = sgprs(&step.reads) | exec;
        self.after_vector_memory(step, reads)?;
        self.after_scalar_memory(step, reads)?;
        self.after_read_of_exec(step, reads)?;
        self.across_branch(step)?;
        let is_buffer = matches!(opcode.format(), Format::Mubuf | Format::Mtbuf);
        if self.follows_long_image && is_buffer && step.instruction.modifiers.offset & 6 != 0 {
            return hazard(
                "a buffer offset with bit 1 or 2 follows an image instruction of four dwords or more",
                "s_nop 0",
            );
        }
        self.follows_long_image = opcode.format() == Format::Mimg && step.bytes >= 16;
        if is_call_or_return(opcode) {
            *self = Self::default();
        }
        Ok(())
    }

    /// `exec` counts only where the scalar instruction names it.
    fn after_vector_memory(&mut self, step: &Step, reads: Sgprs) -> Checked {
        let (instruction, format) = (&step.instruction, step.instruction.opcode.format());
        let waits_for_all = instruction.opcode == SWaitcnt && instruction.modifiers.immediate == 0;
        if format.is_vector_memory() || format == Format::Ds {
            self.unread_by_vector_memory |= reads;
        } else if format.is_vector_alu() || waits_for_all || Dependency::VectorMemoryReads.is_awaited_by(instruction) {
            self.unread_by_vector_memory = 0;
        } else if let early @ 1.. = sgprs(step.writes.iter().filter(|&&written| instruction.defs[0] == written.into()))
            & self.unread_by_vector_memory
        {
            let sequence =
                format_args!("{} is overwritten after a vector memory or LDS instruction reads it", first_of(early));
            return hazard(sequence, Dependency::VectorMemoryReads.wait(Generation::Gfx10));
        }
        Ok(())
    }

    fn after_scalar_memory(&mut self, step: &Step, reads: Sgprs) -> Checked {
        let opcode = step.instruction.opcode;
        let is_wait = matches!(opcode, SWaitcntVscnt | SWaitcntVmcnt | SWaitcntExpcnt | SWaitcntLgkmcnt);
        match opcode.format() {
            Format::Smem => self.unread_by_scalar_memory |= reads,
            format if format.is_vector_alu() => {
                if let early @ 1.. = sgprs(&step.writes) & self.unread_by_scalar_memory {
                    let sequence = format_args!(
                        "a vector instruction overwrites {} after a scalar load reads it",
                        first_of(early)
                    );
                    return hazard(sequence, "scalar arithmetic, such as s_mov_b32 null, 0,");
                }
            }
            format
                if format.is_scalar_alu() && format != Format::Sopp && !is_wait || empties(step, Counter::Scalar) =>
            {
                self.unread_by_scalar_memory = 0
            }
            _ => {}
        }
        Ok(())
    }

    fn after_read_of_exec(&mut self, step: &Step, reads: Sgprs) -> Checked {
        let instruction = &step.instruction;
        if !instruction.opcode.format().is_vector_alu() {
            self.is_exec_unread |= reads & sgprs(&[Register::EXEC]) != 0;
            self.is_exec_unread &= !Dependency::ScalarWrites.is_awaited_by(instruction);
        } else if step.writes_exec && self.is_exec_unread {
            let sequence = "a vector instruction overwrites exec after another kind of instruction reads it";
            return hazard(sequence, Dependency::ScalarWrites.wait(Generation::Gfx10));
        } else if instruction.def_registers().any(|register| !register.is_vector()) {
            self.is_exec_unread = false;
        }
        Ok(())
    }

    fn across_branch(&mut self, step: &Step) -> Checked {
        let opcode = step.instruction.opcode;
        let memory = match opcode.format() {
            format if format == Format::Ds || opcode.has(Flags::TO_LDS) => Memory::Lds,
            format if format.is_vector_memory() => Memory::Vector,
            _ => {
                self.last_access.take_if(|_| empties(step, Counter::Store));
                self.last_access.iter_mut().for_each(|(_, has_branched)| *has_branched |= opcode.has(Flags::BRANCH));
                return Ok(());
            }
        };
        match self.last_access.replace((memory, false)) {
            Some((other, true)) if other != memory => {
                hazard("LDS and vector memory are accessed on either side of a branch", "s_waitcnt_vscnt null, 0")
            }
            _ => Ok(()),
        }
    }
}
