//! A wait for any set of counters, and its translation to and from instructions.

use wavesmith_isa::{Flags, Format, Opcode, Register, Target, WaitCounts};

use super::counters::{CounterTable, MAX_COUNTERS, WaitField};
use crate::mir::{Inst, Reg};

/// For each row of a [`CounterTable`], the value that the counter must have fallen to. It is LLVM's `Waitcnt`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait([u8; MAX_COUNTERS]);

/// The value for a counter that is not waited for.
const NO_WAIT: u8 = u8::MAX;

impl Wait {
    pub const NONE: Wait = Wait([NO_WAIT; MAX_COUNTERS]);

    /// The value that this waits for on a counter, if it waits for that counter.
    #[inline]
    pub fn count(&self, counter: usize) -> Option<u8> {
        Some(self.0[counter]).filter(|&count| count != NO_WAIT)
    }

    /// Makes this wait until a counter is at most `count`, unless it already waits for less.
    #[inline]
    pub fn require(&mut self, counter: usize, count: u8) {
        self.0[counter] = self.0[counter].min(count);
    }

    /// The weakest wait that implies both.
    pub fn combined(self, other: Wait) -> Wait {
        Wait(std::array::from_fn(|counter| self.0[counter].min(other.0[counter])))
    }

    /// What an instruction waits for, or `None` if it is no wait for the table's counters.
    #[inline]
    pub fn decode(inst: &Inst, table: &CounterTable, target: &Target) -> Option<Wait> {
        let opcode = inst.opcode().filter(|opcode| matches!(opcode.format(), Format::Sopp | Format::Sopk))?;
        // A count that comes from an SGPR is unknown.
        if opcode.has(Flags::COUNT_IN_SGPR) && inst.uses[0] != Reg::fixed(Register::NULL).into() {
            return None;
        }
        let immediate = inst.modifiers.immediate;
        let fields = (opcode == Opcode::SWaitcnt).then(|| WaitCounts::unpack(immediate, target.generation()));
        let combined = table.combined_waits.iter().find(|combined| combined.opcode == opcode);
        let mut wait = None;
        for (index, counter) in table.counters.iter().enumerate() {
            let max = u16::from(counter.max);
            let count = match (counter.field, fields, combined) {
                (WaitField::Vmcnt, Some(fields), _) => fields.vector_memory.into(),
                (WaitField::Lgkmcnt, Some(fields), _) => fields.lgkm.into(),
                (WaitField::Expcnt, Some(fields), _) => fields.export.into(),
                (WaitField::Immediate(own), ..) if own == opcode => immediate,
                (.., Some(combined)) if counter.counts(combined.high_byte) => immediate >> 8 & max,
                (.., Some(combined)) if counter.counts(combined.low_byte) => immediate & max,
                _ => continue,
            };
            let wait = wait.get_or_insert(Wait::NONE);
            if count < max {
                wait.require(index, count as u8);
            }
        }
        wait
    }

    /// Calls `emit` with the opcode and the immediate of each instruction that this wait takes.
    pub fn encode(mut self, table: &CounterTable, target: &Target, mut emit: impl FnMut(Opcode, u16)) {
        for combined in table.combined_waits {
            let [high, low] = [combined.high_byte, combined.low_byte].map(|event| table.index_of(event));
            if let (Some(high_count), Some(low_count)) = (self.count(high), self.count(low)) {
                emit(combined.opcode, u16::from_be_bytes([high_count, low_count]));
                self.0[high] = NO_WAIT;
                self.0[low] = NO_WAIT;
            }
        }
        let mut fields = WaitCounts::NONE;
        for (counter, count) in table.counters.iter().zip(self.0) {
            debug_assert!(count == NO_WAIT || count < counter.max);
            match counter.field {
                WaitField::Vmcnt => fields.vector_memory = count,
                WaitField::Lgkmcnt => fields.lgkm = count,
                WaitField::Expcnt => fields.export = count,
                WaitField::Immediate(_) => {}
            }
        }
        if fields != WaitCounts::NONE {
            emit(Opcode::SWaitcnt, fields.pack(target.generation()));
        }
        for (index, counter) in table.counters.iter().enumerate() {
            if let (WaitField::Immediate(opcode), Some(count)) = (counter.field, self.count(index)) {
                emit(opcode, count.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use wavesmith_isa::Processor;

    use super::*;
    use crate::post_ra::insertion::padding_instruction;

    /// This fails if a table names an instruction that its processors lack, or a maximum that its field cannot hold.
    #[test]
    fn every_pair_of_counters_survives_encoding_on_every_processor() {
        for target in Processor::all().iter().map(Target::new) {
            let table = CounterTable::of(&target);
            for (first, counter) in table.counters.iter().enumerate() {
                for second in 0..table.counters.len() {
                    let mut wait = Wait::NONE;
                    wait.require(first, counter.max - 1);
                    if second != first {
                        wait.require(second, 1);
                    }
                    let mut decoded = Wait::NONE;
                    wait.encode(table, &target, |opcode, immediate| {
                        assert!(opcode.exists_on(&target), "{opcode:?} on {target}");
                        let inst = padding_instruction(opcode, immediate, &target);
                        decoded = decoded.combined(Wait::decode(&inst, table, &target).unwrap());
                    });
                    assert_eq!(decoded, wait, "on {target}");
                }
            }
        }
    }
}
