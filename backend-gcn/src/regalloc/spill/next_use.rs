//! Estimates how soon each dword is read again, from the positions of its reads and from the loops in the layout.

use std::ops::Range;

use crate::regalloc::accesses::{AccessKind, Accesses};
use crate::regalloc::intervals::Intervals;

/// The distance that is added for each loop that must end before a use.
pub const LOOP_EXIT_DISTANCE: u64 = 1 << 32;

/// For each unit, the ascending positions of the instructions that access it in some way.
pub struct Positions {
    positions: Vec<u32>,
    /// For each unit and then for the end, the index of its first position.
    starts: Vec<u32>,
}

impl Positions {
    pub fn of(accesses: &Accesses, units: usize, is_wanted: impl Fn(AccessKind) -> bool) -> Positions {
        let counted = || accesses.all().iter().filter(|access| is_wanted(access.kind));
        let mut starts = vec![0u32; units + 1];
        counted().flat_map(|access| access.units()).for_each(|unit| starts[unit as usize] += 1);
        let mut total = 0;
        for count in &mut starts {
            total += *count;
            *count = total;
        }
        let mut positions = vec![0; total as usize];
        for access in counted().rev() {
            for unit in access.units() {
                starts[unit as usize] -= 1;
                positions[starts[unit as usize] as usize] = access.inst_position();
            }
        }
        Positions { positions, starts }
    }

    pub fn all(&self, unit: u32) -> &[u32] {
        &self.positions[self.starts[unit as usize] as usize..self.starts[unit as usize + 1] as usize]
    }

    /// The unit's last position before `position`, and its first from there on.
    pub fn around(&self, unit: u32, position: u32) -> (Option<u32>, Option<u32>) {
        let all = self.all(unit);
        let (before, after) = all.split_at(all.partition_point(|&each| each < position));
        (before.last().copied(), after.first().copied())
    }
}

/// The positions of each loop that contains the present one, outermost first.
#[derive(Default)]
pub struct OpenLoops(pub Vec<Range<u32>>);

impl OpenLoops {
    /// How many of the loops also contain a position, if there is one.
    fn containing(&self, position: Option<u32>) -> usize {
        position.map_or(0, |position| self.0.partition_point(|open| open.contains(&position)))
    }

    /// The outermost of the loops that contain neither position.
    pub fn outermost_without(&self, (earlier, later): (Option<u32>, Option<u32>)) -> Option<Range<u32>> {
        self.0.get(self.containing(earlier).max(self.containing(later))).cloned()
    }

    /// When a unit is next read, from `position` on. The result counts positions as if the loops were unrolled, and
    /// has [`LOOP_EXIT_DISTANCE`] added for each loop that must end first.
    pub fn next_use(&self, reads: &Positions, intervals: &Intervals, unit: u32, position: u32) -> u64 {
        let (previous, next) = reads.around(unit, position);
        let (with_previous, with_next) = (self.containing(previous), self.containing(next));
        let exits = |remaining: usize| (self.0.len() - remaining) as u64 * LOOP_EXIT_DISTANCE;
        if with_previous > with_next {
            let repeated = &self.0[with_previous - 1];
            if let (_, Some(first)) = reads.around(unit, repeated.start)
                && intervals.is_live(unit, repeated.start)
            {
                return exits(with_previous) + u64::from(repeated.end + first - repeated.start);
            }
        }
        exits(with_next) + next.map_or(LOOP_EXIT_DISTANCE, u64::from)
    }
}
