//! The registers that coalesced ranges have been given for their whole lives.

use cranelift_entity::SecondaryMap;

use crate::mir::{Reg, Registers, Tuple};
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::file::RegisterFile;
use crate::regalloc::timeline::Timeline;

#[derive(Clone)]
pub struct Placement {
    /// For each root that has a home, its first physical unit.
    homes: SecondaryMap<Tuple, Option<u32>>,
    /// When each register of the file is taken, by a physical operand or by a range whose home it is.
    pub timeline: Timeline,
}

impl Placement {
    pub fn new(registers: &Registers, ranges: &LiveRanges, file: &RegisterFile) -> Placement {
        let mut timeline = Timeline::new(ranges.accesses.end());
        for (unit, segment) in ranges.intervals.physical() {
            if let Some(number) = file.number_of(unit) {
                timeline.take(number, segment);
            }
        }
        Placement { homes: SecondaryMap::with_capacity(registers.iter().len()), timeline }
    }

    /// The physical register for some dwords of a root, if the root has a home.
    pub fn home(&self, registers: &Registers, part: Reg) -> Option<Reg> {
        let first = self.homes[registers.tuple_of(part.first)]?;
        Some(Reg { first: first + u32::from(registers.offset_in_tuple(part)), ..part })
    }

    /// One more than the number of the highest register that is ever taken.
    pub fn registers_used(&self) -> u32 {
        self.timeline.ever_taken().highest().map_or(0, |highest| highest + 1)
    }

    /// Gives a root a home, which may lie outside the file, as VCC does.
    pub fn place(
        &mut self,
        registers: &Registers,
        ranges: &LiveRanges,
        file: &RegisterFile,
        root: Reg,
        first_unit: u32,
    ) {
        self.homes[registers.tuple_of(root.first)] = Some(first_unit);
        if let Some(base) = file.number_of(first_unit) {
            self.timeline.take_all(base, ranges.pieces(root));
        }
    }
}
