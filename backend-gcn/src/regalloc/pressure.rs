//! Measures how many registers the live values need.

use super::accesses::Accesses;
use super::file::RegisterFile;
use super::intervals::{Intervals, Segment};

/// A number of dwords that are live at once.
#[derive(Clone, Copy)]
pub struct Demand {
    /// The most at any position.
    pub anywhere: u32,
    /// Only values that are live across a call count here.
    pub across_call: u32,
}

impl Demand {
    /// The most that a register file can hold.
    pub fn capacity_of(file: &RegisterFile) -> Demand {
        Demand { anywhere: file.usable.len(), across_call: file.preserved.len() }
    }

    pub fn fits_in(self, capacity: Demand) -> bool {
        self.anywhere <= capacity.anywhere && self.across_call <= capacity.across_call
    }
}

/// The number of live segments at each position.
pub struct PressureCurve {
    pub live: Vec<u32>,
    pub peak: Demand,
}

impl PressureCurve {
    /// The pressure on a register file, from virtual values and from the physical ones that are in it.
    pub fn of(accesses: &Accesses, intervals: &Intervals, file: &RegisterFile) -> PressureCurve {
        let physical = intervals.physical().filter(|&(unit, _)| file.number_of(unit).is_some());
        let segments = physical.map(|(_, segment)| segment).chain(intervals.of_virtual_units().iter().copied());
        PressureCurve::of_segments(accesses, segments)
    }

    pub fn of_segments(accesses: &Accesses, segments: impl Iterator<Item = Segment>) -> PressureCurve {
        let positions = accesses.end() as usize + 1;
        let mut change = vec![0i32; positions];
        let mut ending = vec![0u32; if accesses.calls.is_empty() { 0 } else { positions }];
        segments.for_each(|segment| {
            change[segment.start as usize] += 1;
            change[segment.end as usize] -= 1;
            if let Some(count) = ending.get_mut(segment.end as usize) {
                *count += 1;
            }
        });
        let mut total = 0;
        let running_total = |change: i32| {
            total += change;
            total as u32
        };
        let live: Vec<u32> = change.into_iter().map(running_total).collect();
        let survivors = |&call: &u32| live[call as usize] - ending[call as usize + 1];
        let across_call = accesses.calls.iter().map(survivors).max().unwrap_or(0);
        PressureCurve { peak: Demand { anywhere: live.iter().copied().max().unwrap_or(0), across_call }, live }
    }
}
