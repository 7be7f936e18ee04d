//! Checks soft clauses: runs of scalar, or of vector, memory instructions.
//!
//! With XNACK, a page fault replays a whole run. So once a run holds a load and another instruction after it, nothing
//! in it may overwrite a register that anything in it reads.

use std::collections::VecDeque;

use wavesmith_isa::{Format, Generation, Instruction, Setting, Target};

use crate::code::{Decoded, Handler};
use crate::fault::{Checked, FaultKind, fault, warn_if};
use crate::registers::real_register;

/// How many earlier instructions of a run are checked. LLVM looks back no further, and its code breaks the rule beyond.
const LOOK_BACK: usize = 5;

pub struct Clause {
    /// The last instructions of the current run, the latest first.
    recent: VecDeque<Instruction>,
    /// On RDNA, LLVM breaks only runs of scalar instructions.
    checks_vector_runs: bool,
    /// Whether the code is for GPUs without XNACK too. AMD ships such code that is right only there.
    may_lack_xnack: bool,
}

impl Clause {
    pub fn new(target: &Target) -> Self {
        Self {
            recent: VecDeque::new(),
            checks_vector_runs: target.generation() < Generation::Gfx10,
            may_lack_xnack: target.xnack != Setting::On,
        }
    }

    #[inline]
    pub fn issue(&mut self, decoded: &Decoded) -> Checked {
        let new = &decoded.instruction;
        let format = decoded.instruction.opcode.format();
        if !matches!(decoded.handler, Handler::Memory(_))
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
        if !follows_a_load {
            return Ok(());
        }
        let overwritten =
            self.recent.iter().find_map(|reader| self.recent.iter().find_map(|writer| clash(reader, writer)));
        let Some(register) = overwritten else { return Ok(()) };
        let message =
            format_args!("this run of memory instructions reads and overwrites {register}, so XNACK cannot replay it");
        warn_if(self.may_lack_xnack, fault(FaultKind::UnreplayableClause, message))
    }
}
