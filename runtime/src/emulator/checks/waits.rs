//! A load's result is not there until an `s_waitcnt` proves that it is.
//!
//! A wait for a count of N proves an operation done if N later ones must finish after it. Operations that finish in
//! any order prove nothing of others, and are themselves proved done only by a count of zero.

use crate::emulator::code::Step;
use crate::emulator::fault::{Checked, FaultKind, fault};
use wavesmith_isa::{Format, Generation, Register, WaitCounts};

/// Which counter tells that an operation has finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    VectorMemory,
    Lds,
    /// Scalar memory, and flat accesses of LDS.
    UnorderedLgkm,
    /// A flat access of both LDS and other memory needs this and `UnorderedLgkm`.
    UnorderedVectorMemory,
}

const COMPLETIONS: [Completion; 4] =
    [Completion::VectorMemory, Completion::Lds, Completion::UnorderedLgkm, Completion::UnorderedVectorMemory];

pub struct Waits {
    generation: Generation,
    /// For each kind of completion, how many operations were issued, and how many are known to be done.
    issued: [u32; 4],
    done: [u32; 4],
    /// For each register, the last operation of each kind that writes it, counted from one.
    writers: [[u32; 4]; Register::END as usize],
}

impl Waits {
    pub fn new(generation: Generation) -> Self {
        Self { generation, issued: [0; 4], done: [0; 4], writers: [[0; 4]; _] }
    }

    pub fn start(&mut self, completion: Completion, result: Option<Register>) {
        let kind = completion as usize;
        self.issued[kind] = self.issued[kind].saturating_add(1);
        for index in result.into_iter().flat_map(Register::indices) {
            self.writers[index][kind] = self.issued[kind];
        }
    }

    pub fn wait(&mut self, immediate: u16) {
        let (counts, limits) = (WaitCounts::unpack(immediate, self.generation), WaitCounts::limits(self.generation));
        for (count, limit, ordered, unordered) in [
            (counts.vector_memory, limits.vector_memory, Completion::VectorMemory, Completion::UnorderedVectorMemory),
            (counts.lgkm, limits.lgkm, Completion::Lds, Completion::UnorderedLgkm),
        ] {
            let (ordered, unordered) = (ordered as usize, unordered as usize);
            if count < limit {
                self.done[ordered] = self.done[ordered].max(self.issued[ordered].saturating_sub(count.into()));
            }
            if count == 0 {
                self.done[unordered] = self.issued[unordered];
            }
        }
    }

    #[inline]
    pub fn check(&self, step: &Step) -> Checked {
        if self.issued == self.done {
            return Ok(());
        }
        for &register in &step.reads {
            self.require_settled(register, None, "read")?;
        }
        // Two loads that return in order may share a destination; a flat one may go either way.
        let own_order = match step.instruction.opcode.format() {
            Format::Ds => Some(Completion::Lds),
            Format::Flat => None,
            format => format.is_vector_memory().then_some(Completion::VectorMemory),
        };
        step.writes.iter().try_for_each(|&register| self.require_settled(register, own_order, "overwritten"))
    }

    #[inline]
    fn require_settled(&self, register: Register, except: Option<Completion>, verb: &str) -> Checked {
        for index in register.indices() {
            let is_pending = |kind: Completion| self.writers[index][kind as usize] > self.done[kind as usize];
            if let Some(kind) = COMPLETIONS.into_iter().find(|&kind| is_pending(kind) && Some(kind) != except) {
                return self.report(index, kind, verb);
            }
        }
        Ok(())
    }

    #[cold]
    fn report(&self, index: usize, kind: Completion, verb: &str) -> Checked {
        let later = self.issued[kind as usize] - self.writers[index][kind as usize];
        let (counter, count) = match kind {
            Completion::VectorMemory => ("vmcnt", later),
            Completion::Lds => ("lgkmcnt", later),
            Completion::UnorderedLgkm => ("lgkmcnt", 0),
            Completion::UnorderedVectorMemory => ("vmcnt", 0),
        };
        let register = Register::new(index as u16, 1);
        let message =
            format_args!("{register} is {verb} before its load is waited for: needs s_waitcnt {counter}({count})");
        fault(FaultKind::MissingWait, message)
    }
}
