//! On CDNA 5, a memory instruction whose address misses is replayed from its registers. So those, and `exec`, must stay
//! as they are until `xcnt` or the instruction's own counter proves that the address has been translated.
//!
//! Vector addresses are translated in order, and scalar ones in any. The hardware waits by itself between a scalar and a
//! vector instruction, and before a branch, a barrier, a message or an access of a hardware register.

use std::collections::VecDeque;

use smallvec::SmallVec;
use wavesmith_isa::{Counter, Flags, Format, Generation, Opcode, Register};
use wavesmith_loader::FaultKind;

use crate::code::Decoded;
use crate::counters::{Wait, vector_counter};
use crate::fault::{Checked, fault};
use crate::registers::register_name;

/// How many translations the counter can hold. A further instruction waits for the oldest.
const CAPACITY: usize = 63;

struct Translation {
    sources: SmallVec<[Register; 4]>,
    /// The counter that tells when the whole instruction has finished.
    counter: Option<Counter>,
}

#[derive(Default)]
pub struct Translations {
    /// The latest first. They are all scalar, or all vector.
    pending: VecDeque<Translation>,
    are_scalar: bool,
}

impl Translations {
    pub fn issue(&mut self, decoded: &Decoded) -> Checked {
        let (instruction, opcode) = (&decoded.instruction, decoded.instruction.opcode);
        let format = opcode.format();
        let is_scalar = format == Format::Smem;
        let is_access = (is_scalar || format.is_vector_memory()) && !opcode.info().uses.is_empty();
        if is_access && is_scalar != self.are_scalar || waits_by_itself(opcode) {
            self.pending.clear();
        }
        let mut result = Ok(());
        match self.find_overwritten(decoded) {
            // As LLVM has it, a vector access waits by itself for one whose source it overwrites.
            Some((later, _)) if is_access && !is_scalar => self.keep_latest(later),
            Some((later, source)) => result = self.report(later, source),
            None => {}
        }
        if is_access {
            let mut sources: SmallVec<_> = decoded.reads.clone();
            sources.extend(opcode.has(Flags::READS_EXEC).then_some(Register::EXEC.part(0, 1)));
            let is_counted = opcode.has(Flags::LOAD | Flags::STORE | Flags::ATOMIC) && !opcode.has(Flags::ASYNCHRONOUS);
            let counter = if is_scalar { Counter::Scalar } else { vector_counter(instruction, Generation::Gfx12) };
            self.pending.truncate(CAPACITY - 1);
            self.pending
                .push_front(Translation { sources, counter: Some(counter).filter(|_| is_counted || is_scalar) });
            self.are_scalar = is_scalar;
        } else if opcode == Opcode::SWaitXcnt {
            self.keep_latest(instruction.modifiers.immediate.into());
        } else if let Some(wait) = Wait::of(instruction, Generation::Gfx12) {
            self.wait(wait);
        }
        result
    }

    fn keep_latest(&mut self, count: usize) {
        if count == 0 || !self.are_scalar {
            self.pending.truncate(count);
        }
    }

    /// Forgets each instruction that a wait proves to have finished, and so all that were translated before it.
    fn wait(&mut self, wait: Wait) {
        for counter in [Counter::Load, Counter::Store, Counter::Scalar] {
            let Some(count) = wait.count(counter) else { continue };
            let mut counted = self.pending.iter().enumerate().filter(|(_, pending)| pending.counter == Some(counter));
            if let Some((later, _)) = counted.nth(count.into()) {
                self.keep_latest(later);
            }
        }
    }

    /// The latest pending source that the instruction overwrites, after the number of accesses that have followed it.
    fn find_overwritten(&self, decoded: &Decoded) -> Option<(usize, Register)> {
        let is_written = |source: &&Register| decoded.writes.iter().any(|written| written.overlaps(**source));
        let mut pending = self.pending.iter().enumerate();
        pending.find_map(|(later, pending)| Some((later, *pending.sources.iter().find(is_written)?)))
    }

    #[cold]
    fn report(&self, later: usize, source: Register) -> Checked {
        let (name, count) = (register_name(source, Generation::Gfx12), if self.are_scalar { 0 } else { later });
        let message = format_args!("{name} is overwritten while its access may be replayed: needs s_wait_xcnt {count}");
        fault(FaultKind::MissingWait, message)
    }
}

fn waits_by_itself(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.has(Flags::BRANCH)
        || matches!(opcode, SBarrierSignal | SBarrierSignalIsfirst | SBarrierWait | STrap)
        || matches!(opcode, SSendmsg | SSendmsgRtnB32 | SSendmsgRtnB64 | SGetregB32 | SSetregB32 | SSetregImm32B32)
}
