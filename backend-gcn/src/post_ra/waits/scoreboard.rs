//! Tracks, for each counter, which operations are pending and which registers they hold. It is LLVM's
//! `WaitcntBrackets`.
//!
//! Within a block, each operation gets the next *score* of its counter, and each register remembers the score of the
//! last operation that holds it. Scores mean nothing in another block, so a [`Backlog`] states the same in relative
//! terms.

use super::counters::{Counter, MAX_COUNTERS};
use crate::mir::{Bank, FIRST_VIRTUAL, Reg};

/// A pseudo-register that stands for the contents of LDS. A synchronous load into LDS holds it, unless it has a group.
///
/// The pseudo-registers take the units above the physical ones, which are free after allocation.
pub const LDS_CONTENTS: Reg = Reg { first: FIRST_VIRTUAL, dwords: 1, bank: Bank::Vector };
/// One pseudo-register for each bit of `MemoryClass::lds_groups`, which the loads of that group hold.
pub const LDS_GROUPS: Reg = LDS_CONTENTS.part(1, u8::BITS as u8);
/// A pseudo-register that the asynchronous loads into LDS hold, until a mark closes their batch.
pub const OPEN_BATCH: Reg = LDS_GROUPS.part(LDS_GROUPS.dwords, 1);
/// One pseudo-register for each closed batch of asynchronous loads, the latest first. A wait for an older batch
/// than these is served by waiting for the oldest of them.
pub const CLOSED_BATCHES: Reg = OPEN_BATCH.part(1, 16);
/// A pseudo-register that each scalar load of writable memory holds, since a vector store could overtake that load.
pub const WRITABLE_MEMORY: Reg = CLOSED_BATCHES.part(CLOSED_BATCHES.dwords, 1);

/// The operations that are pending on the edge between two blocks.
#[derive(Clone, Default)]
pub struct Backlog {
    /// How many operations each counter may have pending. The counter's maximum caps it, so the dataflow ends.
    pub operations: [u8; MAX_COUNTERS],
    /// Whether each counter may have an out-of-order operation pending.
    is_out_of_order: [bool; MAX_COUNTERS],
    /// The register units that those operations hold, sorted.
    held_units: Vec<HeldUnit>,
}

/// A register unit that a pending operation holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeldUnit {
    counter: u8,
    unit: u16,
    /// How many operations of the counter have issued after that one, at least.
    younger_operations: u8,
}

impl Backlog {
    /// Takes the worse of the two backlogs in each respect, and returns whether that changed this one.
    pub fn join(&mut self, other: &Backlog) -> bool {
        let before = (self.operations, self.is_out_of_order);
        for counter in 0..MAX_COUNTERS {
            self.operations[counter] = self.operations[counter].max(other.operations[counter]);
            self.is_out_of_order[counter] |= other.is_out_of_order[counter];
        }
        let mut is_changed = before != (self.operations, self.is_out_of_order);
        if !other.held_units.is_empty() {
            let mut held_units = [&self.held_units[..], &other.held_units].concat();
            // Of two entries for one unit, the one with fewer younger operations sorts first and is kept.
            held_units.sort();
            held_units.dedup_by_key(|held| (held.counter, held.unit));
            is_changed |= held_units != self.held_units;
            self.held_units = held_units;
        }
        is_changed
    }
}

/// The state of one counter within a block.
pub struct Scoreboard {
    /// The counter's index in its table.
    pub index: usize,
    pub counter: Counter,
    /// The score of the latest operation.
    issued: u32,
    /// Every operation up to this score is known to be complete.
    completed: u32,
    /// The score of the latest out-of-order operation.
    last_out_of_order: u32,
    /// For each register unit, the score of the latest operation that holds it.
    scores: Vec<u32>,
    /// The units whose scores were set in this block, possibly more than once.
    scored_units: Vec<u16>,
}

impl Scoreboard {
    pub fn new(index: usize, counter: Counter) -> Scoreboard {
        let scores = vec![0; WRITABLE_MEMORY.units().end as usize];
        Scoreboard { index, counter, issued: 0, completed: 0, last_out_of_order: 0, scores, scored_units: Vec::new() }
    }

    /// Starts a block. All earlier scores count as complete, so the table of scores need not be cleared.
    pub fn enter_block(&mut self, backlog: &Backlog) {
        self.completed = self.issued;
        self.issued += u32::from(backlog.operations[self.index]);
        if backlog.is_out_of_order[self.index] {
            self.last_out_of_order = self.issued;
        }
        for held in backlog.held_units.iter().filter(|held| usize::from(held.counter) == self.index) {
            debug_assert!(held.younger_operations < backlog.operations[self.index]);
            self.scores[usize::from(held.unit)] = self.issued - u32::from(held.younger_operations);
            self.scored_units.push(held.unit);
        }
    }

    /// Ends a block, and adds what is still pending to `backlog`. The counters must do so in their table's order.
    pub fn leave_block(&mut self, backlog: &mut Backlog) {
        backlog.operations[self.index] = (self.issued - self.completed).min(self.counter.max.into()) as u8;
        backlog.is_out_of_order[self.index] = self.is_out_of_order();
        self.scored_units.sort_unstable();
        self.scored_units.dedup();
        for &unit in &self.scored_units {
            let score = self.scores[usize::from(unit)];
            if score > self.completed {
                let younger_operations = self.operations_after(score);
                backlog.held_units.push(HeldUnit { counter: self.index as u8, unit, younger_operations });
            }
        }
        self.scored_units.clear();
    }

    /// Whether no operation is pending.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.issued == self.completed
    }

    /// Whether a pending operation may complete out of order.
    pub fn is_out_of_order(&self) -> bool {
        self.last_out_of_order > self.completed
    }

    /// The score of the latest operation that holds any part of the register.
    #[inline]
    pub fn score_of(&self, reg: Reg) -> u32 {
        reg.units().fold(0, |latest, unit| latest.max(self.scores[unit as usize]))
    }

    /// How many operations have issued after the one with this score, capped at the greatest count that still waits.
    fn operations_after(&self, score: u32) -> u8 {
        (self.issued - score).min(u32::from(self.counter.max) - 1) as u8
    }

    /// The count to wait for so that the operation with this score is complete, or `None` if it already is.
    pub fn count_to_complete(&self, score: u32) -> Option<u8> {
        if score <= self.completed {
            None
        } else if self.is_out_of_order() {
            Some(0)
        } else {
            Some(self.operations_after(score))
        }
    }

    /// Records that this many operations have issued, which complete in order.
    pub fn issue(&mut self, operations: u8) {
        self.issued += u32::from(operations);
    }

    /// Records that the latest operation may complete out of order.
    pub fn mark_out_of_order(&mut self) {
        self.last_out_of_order = self.issued;
    }

    /// Records that the latest operation holds the register until it completes.
    pub fn hold(&mut self, reg: Reg) {
        self.set_score(reg, self.issued);
    }

    fn set_score(&mut self, reg: Reg, score: u32) {
        for unit in reg.units() {
            self.scores[unit as usize] = score;
            self.scored_units.push(unit as u16);
        }
    }

    /// Makes the open batch of asynchronous loads the latest closed one, and moves each older batch down a place.
    pub fn close_batch(&mut self) {
        for batch in CLOSED_BATCHES.each_dword().rev() {
            let next_younger = batch.first as usize - 1;
            self.set_score(batch, self.scores[next_younger]);
        }
    }

    /// Records a wait until the counter is at most `count`.
    pub fn wait(&mut self, count: u8) {
        debug_assert!(count < self.counter.max);
        if count == 0 || !self.is_out_of_order() {
            self.completed = self.completed.max(self.issued.saturating_sub(count.into()));
        }
    }
}
