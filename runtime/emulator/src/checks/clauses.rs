//! With XNACK, a page fault replays a whole run of scalar, or of vector, memory instructions. So once a run holds a
//! load, and another instruction after it, nothing in it may overwrite a register that anything in it reads.

use std::collections::VecDeque;

use wavesmith_isa::{Format, Generation, Instruction};

use crate::code::{Step, Unit};
use crate::fault::{Checked, FaultKind, fault};
use crate::registers::real_register;

/// LLVM looks back no further than this, and its code breaks the rule beyond.
const LOOK_BACK: usize = 5;

pub struct Clause {
    /// The end of the run so far.
    recent: VecDeque<Instruction>,
    /// On RDNA, LLVM breaks only runs of scalar instructions.
    checks_vector_runs: bool,
}

impl Clause {
    pub fn new(generation: Generation) -> Self {
        Self { recent: VecDeque::new(), checks_vector_runs: generation < Generation::Gfx10 }
    }

    #[inline]
    pub fn issue(&mut self, step: &Step) -> Checked {
        let (new, format) = (&step.instruction, step.instruction.opcode.format());
        if !matches!(step.unit, Unit::Memory(_))
            || format == Format::Ds
            || format != Format::Smem && !self.checks_vector_runs
        {
            self.recent.clear();
            return Ok(());
        }
        let is_scalar = |instruction: &Instruction| instruction.opcode.format() == Format::Smem;
        self.recent.retain(|old| is_scalar(old) == is_scalar(new));
        self.recent.truncate(LOOK_BACK);
        let follows_a_load = self.recent.iter().any(|old| !old.defs[0].is_off());
        self.recent.push_front(*new);
        let clash = |reader: &Instruction, writer: &Instruction| {
            let written = real_register(writer.defs[0])?;
            reader.use_registers().find(|read| read.overlaps(written))
        };
        match self
            .recent
            .iter()
            .filter(|_| follows_a_load)
            .find_map(|reader| self.recent.iter().find_map(|writer| clash(reader, writer)))
        {
            Some(register) => {
                let message = format_args!(
                    "this run of memory instructions reads and overwrites {register}, so XNACK cannot replay it"
                );
                fault(FaultKind::UnreplayableClause, message)
            }
            _ => Ok(()),
        }
    }
}
