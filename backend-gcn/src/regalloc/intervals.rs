//! Live intervals for each register unit of one class, over the positions of [`Accesses`].
//!
//! A forward walk finds each unit's upward-exposed reads, [`LiveBlocks`] carries them across blocks, and a backward
//! walk then builds the segments. A unit may be written more than once. A physical unit is live within one block only.

use std::ops::Range;

use super::accesses::{AccessKind, Accesses, OperandAccess};
use crate::analysis::live_blocks::{LiveBlocks, UnitInBlock};
use crate::mir::{FIRST_VIRTUAL, Function};

const NONE: u32 = u32::MAX;

/// The value number of a segment whose content is known to equal no other's.
const UNIQUE: u32 = u32::MAX;

/// The positions `start..end`, during which a unit holds one value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    /// A value number. Segments with the same one may overlap in one register.
    pub value: u32,
}

impl Segment {
    pub fn positions(self) -> Range<u32> {
        self.start..self.end
    }

    pub fn same_value(self, other: Segment) -> bool {
        self.value == other.value && self.value != UNIQUE
    }
}

pub struct Intervals {
    /// The segments of all units, sorted by unit and then by position.
    segments: Vec<Segment>,
    /// For each unit and then for the end, the index of its first segment.
    first_segment: Vec<u32>,
}

impl Intervals {
    pub fn compute(function: &Function, accesses: &Accesses) -> Intervals {
        let summary = Summary::of(function, accesses);
        let live = LiveBlocks::new(function, accesses.class.cfg(), &summary.exposed_reads, &summary.writes);
        let mut scan = BackwardScan::new(&summary.value_numbers);
        for block in function.blocks.keys().rev() {
            scan.enter_block(live.ending_at(block.as_u32()), accesses.positions(block).end);
            let own = accesses.in_block(block);
            for (index, &access) in own.iter().enumerate().rev() {
                if access.is_read() {
                    scan.read(access);
                } else {
                    scan.write(access, own[..index].last());
                }
            }
            scan.leave_block(live.starting_at(block.as_u32()));
        }
        scan.settle(0);
        Intervals::from_descending(scan.found, function.registers.unit_count())
    }

    /// Sorts segments by unit, given that each unit's come in descending order.
    fn from_descending(found: Vec<(u32, Segment)>, units: usize) -> Intervals {
        let mut first_segment = vec![0u32; units + 1];
        for &(unit, _) in &found {
            first_segment[unit as usize] += 1;
        }
        let mut total = 0;
        for count in &mut first_segment {
            total += *count;
            *count = total;
        }
        let mut segments = vec![Segment::default(); found.len()];
        for (unit, segment) in found {
            first_segment[unit as usize] -= 1;
            segments[first_segment[unit as usize] as usize] = segment;
        }
        Intervals { segments, first_segment }
    }

    /// Collects the sorted segments of each unit in turn.
    pub fn from_lists<'a>(lists: impl ExactSizeIterator<Item = &'a [Segment]>) -> Intervals {
        let mut intervals = Intervals { segments: Vec::new(), first_segment: Vec::with_capacity(lists.len() + 1) };
        intervals.first_segment.push(0);
        for list in lists {
            intervals.segments.extend(list.iter().copied());
            intervals.first_segment.push(intervals.segments.len() as u32);
        }
        intervals
    }

    /// Every unit's segments.
    pub fn all(&self) -> &[Segment] {
        &self.segments
    }

    /// The indices into [`Intervals::all`] of the segments of a run of units.
    pub fn indices(&self, units: Range<u32>) -> Range<usize> {
        self.first_segment[units.start as usize] as usize..self.first_segment[units.end as usize] as usize
    }

    /// The unit's segments, in ascending order.
    #[inline]
    pub fn of(&self, unit: u32) -> &[Segment] {
        &self.segments[self.indices(unit..unit + 1)]
    }

    /// The index into [`Intervals::all`] of the unit's segment that contains the position.
    pub fn index_at(&self, unit: u32, position: u32) -> Option<usize> {
        let segments = self.of(unit);
        let index = segments.partition_point(|segment| segment.end <= position);
        let contains = segments.get(index).is_some_and(|segment| segment.start <= position);
        contains.then(|| self.first_segment[unit as usize] as usize + index)
    }

    pub fn is_live(&self, unit: u32, position: u32) -> bool {
        self.index_at(unit, position).is_some()
    }

    /// Whether the unit holds one value from before the instruction at this position until after it.
    pub fn is_live_through(&self, unit: u32, position: u32) -> bool {
        self.index_at(unit, position).is_some_and(|index| self.segments[index].end > position + 1)
    }

    /// The segments of the physical units, each with its unit.
    pub fn physical(&self) -> impl Iterator<Item = (u32, Segment)> {
        let ends = &self.first_segment[1..=FIRST_VIRTUAL as usize];
        let unit_of = |index: usize| ends.partition_point(|&end| end as usize <= index) as u32;
        self.indices(0..FIRST_VIRTUAL).map(move |index| (unit_of(index), self.segments[index]))
    }

    /// The segments of the virtual units.
    pub fn of_virtual_units(&self) -> &[Segment] {
        &self.segments[self.first_segment[FIRST_VIRTUAL as usize] as usize..]
    }
}

/// What one forward walk learns about the virtual units.
struct Summary {
    /// For a unit that is written once, the unit that its value is a copy of, or else itself. Others have `UNIQUE`.
    value_numbers: Vec<u32>,
    /// The reads that no write in their block precedes.
    exposed_reads: Vec<UnitInBlock>,
    /// The writes of the units that have such reads, and of some others.
    writes: Vec<UnitInBlock>,
}

impl Summary {
    fn of(function: &Function, accesses: &Accesses) -> Summary {
        #[derive(Clone, Copy)]
        struct LastBlocks {
            written: u32,
            exposed: u32,
        }
        let units = function.registers.unit_count();
        let (mut value_numbers, mut exposed_reads, mut writes) = (vec![UNIQUE; units], Vec::new(), Vec::new());
        let mut last_blocks = vec![LastBlocks { written: NONE, exposed: NONE }; units];
        for id in function.blocks.keys() {
            let block = id.as_u32();
            for access in accesses.in_block(id).iter().filter(|access| access.first >= FIRST_VIRTUAL) {
                for unit in access.units() {
                    let last = &mut last_blocks[unit as usize];
                    if !access.is_read() {
                        let earlier = std::mem::replace(&mut last.written, block);
                        value_numbers[unit as usize] = if earlier == NONE { unit } else { UNIQUE };
                        if earlier != NONE && earlier != block {
                            writes.push((unit, earlier));
                        }
                    } else if last.written != block && std::mem::replace(&mut last.exposed, block) != block {
                        exposed_reads.push((unit, block));
                    }
                }
            }
        }
        // Layout order puts a single write before its reads, so chains of copies resolve in one pass.
        for copy in &accesses.copies {
            for (to, from) in copy.to.units().zip(copy.from.units()) {
                if value_numbers[to as usize] != UNIQUE && value_numbers[from as usize] != UNIQUE {
                    value_numbers[to as usize] = value_numbers[from as usize];
                }
            }
        }
        exposed_reads.sort_unstable();
        let exposed_units = exposed_reads.chunk_by(|a, b| a.0 == b.0).map(|reads| reads[0].0);
        let last_writes = exposed_units.map(|unit| (unit, last_blocks[unit as usize].written));
        writes.extend(last_writes.filter(|&(_, block)| block != NONE));
        writes.sort_unstable();
        Summary { value_numbers, exposed_reads, writes }
    }
}

/// What the backward walk knows of one unit.
#[derive(Clone, Copy)]
struct UnitState {
    /// The end of the segment whose start is still to be found, or `NONE`.
    open_until: u32,
    /// The position of the read that the walk passed last.
    next_read: u32,
    /// The index in `BackwardScan::found` of the segment that was closed last.
    latest: u32,
    /// Whether the unit is live at the end of the block that is being scanned.
    is_live_out: bool,
}

struct BackwardScan<'a> {
    value_numbers: &'a [u32],
    units: Vec<UnitState>,
    /// The end of the block that is being scanned.
    block_end: u32,
    /// The units whose segment may have to be opened or closed at the start of this block.
    unsettled: Vec<u32>,
    found: Vec<(u32, Segment)>,
}

impl<'a> BackwardScan<'a> {
    fn new(value_numbers: &'a [u32]) -> Self {
        let dead = UnitState { open_until: NONE, next_read: NONE, latest: NONE, is_live_out: false };
        BackwardScan {
            value_numbers,
            units: vec![dead; value_numbers.len()],
            block_end: 0,
            unsettled: Vec::new(),
            found: Vec::with_capacity(value_numbers.len() - FIRST_VIRTUAL as usize),
        }
    }

    /// Steps back into the block that ends at `end`. `newly_live` has the units that are live there but not at the
    /// end of the next block.
    fn enter_block(&mut self, newly_live: impl Iterator<Item = u32>, end: u32) {
        for unit in newly_live {
            self.units[unit as usize].is_live_out = true;
            self.unsettled.push(unit);
        }
        self.settle(end);
        self.block_end = end;
    }

    /// `newly_dead` has the units that are live at the end of this block but not at the end of the one before.
    fn leave_block(&mut self, newly_dead: impl Iterator<Item = u32>) {
        for unit in newly_dead {
            self.units[unit as usize].is_live_out = false;
            self.unsettled.push(unit);
        }
    }

    /// Leaves a segment open for just the units that are live at the end of the block that ends at `position`.
    fn settle(&mut self, position: u32) {
        while let Some(unit) = self.unsettled.pop() {
            let state = &mut self.units[unit as usize];
            if state.is_live_out && state.open_until == NONE {
                state.open_until = position;
            } else if !state.is_live_out && state.open_until != NONE {
                self.close(unit, position, self.value_numbers[unit as usize]);
            }
        }
    }

    fn read(&mut self, access: OperandAccess) {
        for unit in access.units() {
            let state = &mut self.units[unit as usize];
            state.next_read = access.position;
            if state.open_until == NONE {
                state.open_until = access.position + 1;
                self.unsettled.push(unit);
            } else {
                // One instruction may read a unit both early and late.
                state.open_until = state.open_until.max(access.position + 1);
            }
        }
    }

    /// Steps back over a write. `previous` is the access before it.
    fn write(&mut self, access: OperandAccess, previous: Option<&OperandAccess>) {
        for (offset, unit) in access.units().enumerate() {
            let (own_value, state) = (self.value_numbers[unit as usize], self.units[unit as usize]);
            if state.is_live_out {
                self.unsettled.push(unit);
                // In later blocks the unit may hold what another write gave it, so a new segment starts there.
                if (self.block_end + 1..NONE).contains(&state.open_until) {
                    self.close(unit, self.block_end, own_value);
                    self.units[unit as usize].open_until = self.block_end;
                }
            }
            // An undefined value that its block does not read needs no register there.
            if access.kind == AccessKind::Undefine && (state.open_until == NONE || state.next_read >= self.block_end) {
                self.units[unit as usize].open_until = NONE;
                continue;
            }
            let value = match (access.kind, previous) {
                (AccessKind::Copy, Some(source)) if own_value == UNIQUE => {
                    self.value_numbers[source.first as usize + offset]
                }
                _ => own_value,
            };
            if state.open_until == NONE {
                self.units[unit as usize].open_until = access.position + 2;
            }
            self.close(unit, access.position + u32::from(access.kind != AccessKind::WriteEarly), value);
        }
    }

    fn close(&mut self, unit: u32, start: u32, value: u32) {
        let state = &mut self.units[unit as usize];
        let end = std::mem::replace(&mut state.open_until, NONE);
        match self.found.get_mut(state.latest as usize) {
            Some((_, next)) if next.start == end && next.value == value => next.start = start,
            _ => {
                state.latest = self.found.len() as u32;
                self.found.push((unit, Segment { start, end, value }));
            }
        }
    }
}
