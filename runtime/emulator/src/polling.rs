//! Tells when a wave spins on global memory, so that the work-groups that it waits for get to run.
//!
//! A wave polls when it executes a coherent load, or an atomic that returns a value. It spins if it keeps polling the
//! same places and finding what it found before. A wrong guess changes only the order in which waves run.

use wavesmith_isa::{CacheScope, Format, Instruction};

/// How many different polls a spin loop may have.
const REMEMBERED_POLLS: usize = 4;
/// How many polls in a row give no news before the wave counts as spinning.
const SPIN_THRESHOLD: u32 = 8;

/// Whether a memory instruction passes the nearest cache.
pub fn is_coherent(instruction: &Instruction) -> bool {
    let modifiers = &instruction.modifiers;
    let has_cache_bits = modifiers.glc || modifiers.scc || modifiers.scope != CacheScope::default();
    has_cache_bits && instruction.opcode.format() != Format::Ds
}

/// Whether a memory instruction reads what other work-groups or the host may have written since the launch began.
pub fn is_poll(instruction: &Instruction) -> bool {
    is_coherent(instruction) && !instruction.defs[0].is_off()
}

#[derive(Default)]
pub struct Polls {
    /// The hashes of the latest polls that differ, the latest first.
    recent: [u64; REMEMBERED_POLLS],
    /// How many polls in a row have given no news.
    repeats: u32,
    /// Whether the wave has seen something new since this was last cleared.
    pub has_news: bool,
}

impl Polls {
    /// Whether the last poll gave no news. A wave that then sleeps is waiting.
    pub fn has_repeated(&self) -> bool {
        self.repeats > 0
    }

    /// Notes a poll by the hash of its instruction, its operands and its result, and says whether the wave spins.
    pub fn note(&mut self, poll: u64) -> bool {
        if self.recent.contains(&poll) {
            self.repeats = self.repeats.saturating_add(1);
        } else {
            self.recent.rotate_right(1);
            self.recent[0] = poll;
            self.repeats = 0;
            self.has_news = true;
        }
        self.repeats >= SPIN_THRESHOLD
    }
}
