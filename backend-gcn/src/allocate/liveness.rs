//! Live ranges of the dwords of one bank, over the blocks in layout order.
//!
//! Instruction `i` reads at position `2i` and writes at `2i + 1`. A unit may be written more than
//! once. Physical registers are live within one block only.

use super::live_blocks::{LiveBlocks, units_at};
use super::segment::{Segment, UNIQUE};
use super::touches::{Kind, Touch, Touches};
use super::waiting_lanes;
use crate::mir::{Bank, FIRST_VIRTUAL, Function};

const NONE: u32 = u32::MAX;

pub struct Liveness {
    segments: Vec<Segment>,
    /// Where each unit's segments begin in `segments`.
    first_segment: Vec<u32>,
    /// The read position of each call, ascending.
    pub calls: Vec<u32>,
    /// The positions at which VCC must be free, ascending.
    jumps: Vec<u32>,
    /// One past the last position.
    pub end: u32,
}

impl Liveness {
    pub fn compute(function: &Function, touches: &Touches) -> Liveness {
        let mut summary = Summary::of(function.registers.unit_count(), touches);
        summary.exposed.retain(|&(unit, _)| !function.registers.is_reserved(unit));
        let live = LiveBlocks::new(function, &summary.exposed, &summary.writes);
        let mut scan = BackwardScan::new(&summary);
        for (block, touches, end) in touches.blocks().rev() {
            scan.cross_end(&live, block, end);
            (0..touches.len()).rev().for_each(|at| scan.touch(touches[at], &touches[..at]));
            scan.retire(units_at(&live.firsts, block));
        }
        scan.settle(0);
        let (mut found, end) = (scan.found, touches.end());
        if touches.bank == Bank::Vector && function.registers.reserved_units().next().is_some() {
            found.retain(|&(unit, _)| !function.registers.is_reserved(unit));
            let whole = Segment { start: 0, end, value: UNIQUE };
            found.extend(function.registers.reserved_units().map(|unit| (unit, whole)));
        }

        waiting_lanes::protect(function, touches, &mut found);

        let mut first_segment = vec![0u32; function.registers.unit_count() + 1];
        for &(unit, _) in &found {
            first_segment[unit as usize] += 1;
        }
        let mut total = 0;
        for slot in &mut first_segment {
            total += *slot;
            *slot = total;
        }
        // The scan found each unit's segments last first, so filling from the back sorts them.
        let mut segments = vec![Segment::default(); found.len()];
        for (unit, segment) in found {
            first_segment[unit as usize] -= 1;
            segments[first_segment[unit as usize] as usize] = segment;
        }
        let jumps = touches.blocks().take_while(|_| function.jumps_through_vcc()).map(|(.., end)| end).collect();
        Liveness { segments, first_segment, calls: touches.calls.clone(), jumps, end }
    }

    /// The unit's segments, ascending.
    pub fn of(&self, unit: u32) -> &[Segment] {
        &self.segments[self.first_segment[unit as usize] as usize..self.first_segment[unit as usize + 1] as usize]
    }

    /// The segments of the physical units.
    pub fn physical(&self) -> impl Iterator<Item = (u32, Segment)> {
        let firsts = &self.first_segment[1..=FIRST_VIRTUAL as usize];
        let count = firsts[firsts.len() - 1];
        (0..count).map(|at| (firsts.partition_point(|&end| end <= at) as u32, self.segments[at as usize]))
    }

    /// Whether a value is live at the end of a block from which a jump may go through VCC.
    pub fn meets_jump(&self, segment: Segment) -> bool {
        self.jumps.get(self.jumps.partition_point(|&end| end <= segment.start)).is_some_and(|&end| end <= segment.end)
    }

    /// Whether a value must survive a call during the segment.
    pub fn crosses_call(&self, segment: Segment) -> bool {
        let next = self.calls.partition_point(|&call| call < segment.start);
        self.calls.get(next).is_some_and(|&call| call + 1 < segment.end)
    }
}

/// What one forward walk learns about each unit.
struct Summary {
    /// The value of a unit that is written once, else `UNIQUE`.
    value: Vec<u32>,
    /// (unit, block) for each read that no write in its block precedes, sorted.
    exposed: Vec<(u32, u32)>,
    /// (unit, block) for the writes of those units, sorted.
    writes: Vec<(u32, u32)>,
}

impl Summary {
    fn of(units: usize, touches: &Touches) -> Summary {
        let mut summary = Summary { value: vec![UNIQUE; units], exposed: Vec::new(), writes: Vec::new() };
        // For each unit, the last block that writes it, and the last in which it is exposed.
        let mut seen = vec![(NONE, NONE); units];
        for (block, touches, _) in touches.blocks() {
            for touch in touches.iter().filter(|touch| touch.units().start >= FIRST_VIRTUAL) {
                for unit in touch.units() {
                    let (written_in, exposed_in) = &mut seen[unit as usize];
                    if touch.kind != Kind::Read {
                        let earlier = std::mem::replace(written_in, block);
                        summary.value[unit as usize] = if earlier == NONE { unit } else { UNIQUE };
                        if earlier != NONE && earlier != block {
                            summary.writes.push((unit, earlier));
                        }
                    } else if *written_in != block && std::mem::replace(exposed_in, block) != block {
                        summary.exposed.push((unit, block));
                    }
                }
            }
        }
        // Layout order puts a single write before its reads, so chains of copies resolve in one pass.
        for super::touches::Copy { to, from, .. } in &touches.copies {
            for (to, from) in to.units().zip(from.units()) {
                if summary.value[to as usize] != UNIQUE && summary.value[from as usize] != UNIQUE {
                    summary.value[to as usize] = summary.value[from as usize];
                }
            }
        }
        summary.exposed.sort_unstable();
        let exposed_units = summary.exposed.chunk_by(|a, b| a.0 == b.0).map(|reads| reads[0].0);
        summary.writes.extend(exposed_units.map(|unit| (unit, seen[unit as usize].0)).filter(|write| write.1 != NONE));
        summary.writes.sort_unstable();
        summary
    }
}

struct BackwardScan<'a> {
    value: &'a [u32],
    /// The end of the segment that is open for each unit, or `NONE`.
    open_until: Vec<u32>,
    /// Of the block being scanned, where it ends, and which units are live there.
    block_end: u32,
    is_live_out: Vec<bool>,
    /// The units whose state may be wrong for the end of the block before.
    unsettled: Vec<u32>,
    /// Each unit's latest entry in `found`.
    latest: Vec<u32>,
    found: Vec<(u32, Segment)>,
}

impl<'a> BackwardScan<'a> {
    fn new(summary: &'a Summary) -> Self {
        let units = summary.value.len();
        BackwardScan {
            value: &summary.value,
            open_until: vec![NONE; units],
            block_end: 0,
            is_live_out: vec![false; units],
            unsettled: Vec::new(),
            latest: vec![NONE; units],
            found: Vec::with_capacity(units.saturating_sub(FIRST_VIRTUAL as usize)),
        }
    }

    /// Steps back into a block.
    fn cross_end(&mut self, live: &LiveBlocks, block: u32, position: u32) {
        for unit in units_at(&live.lasts, block) {
            self.is_live_out[unit as usize] = true;
            self.unsettled.push(unit);
        }
        self.settle(position);
        self.block_end = position;
    }

    /// Ends the runs that start in the block just scanned.
    fn retire(&mut self, units: impl Iterator<Item = u32>) {
        for unit in units {
            self.is_live_out[unit as usize] = false;
            self.unsettled.push(unit);
        }
    }

    /// Leaves open just the units that are live at the end of the block that ends here.
    fn settle(&mut self, position: u32) {
        while let Some(unit) = self.unsettled.pop() {
            match (self.is_live_out[unit as usize], self.open_until[unit as usize]) {
                (true, NONE) => self.open_until[unit as usize] = position,
                (true, _) | (false, NONE) => {}
                (false, _) => self.close(unit, position, self.value[unit as usize]),
            }
        }
    }

    /// Steps back over a touch.
    fn touch(&mut self, touch: Touch, earlier: &[Touch]) {
        let Touch { position, kind, .. } = touch;
        for (index, unit) in touch.units().enumerate() {
            let (own, open_until) = (self.value[unit as usize], self.open_until[unit as usize]);
            if kind == Kind::Read {
                if open_until == NONE {
                    self.open_until[unit as usize] = position + 1;
                    self.unsettled.push(unit);
                }
                continue;
            }
            if self.is_live_out[unit as usize] {
                self.unsettled.push(unit);
                // In later blocks it may hold what another write gave it.
                if (self.block_end + 1..NONE).contains(&open_until) {
                    self.close(unit, self.block_end, own);
                    self.open_until[unit as usize] = self.block_end;
                }
            }
            let value = match (kind, earlier.last()) {
                (Kind::Copy, Some(source)) if own == UNIQUE => self.value[source.units().start as usize + index],
                // Whatever else the register holds meanwhile serves as well as any other value.
                (Kind::Undefine, _) if open_until != NONE && own == UNIQUE && unit >= FIRST_VIRTUAL => {
                    self.open_until[unit as usize] = NONE;
                    continue;
                }
                _ => own,
            };
            if open_until == NONE {
                self.open_until[unit as usize] = position + 2;
            }
            self.close(unit, position + u32::from(kind != Kind::WriteEarly), value);
        }
    }

    fn close(&mut self, unit: u32, start: u32, value: u32) {
        let end = std::mem::replace(&mut self.open_until[unit as usize], NONE);
        match self.found.get_mut(self.latest[unit as usize] as usize) {
            Some((_, next)) if next.start == end && next.value == value => next.start = start,
            _ => {
                self.latest[unit as usize] = self.found.len() as u32;
                self.found.push((unit, Segment { start, end, value }));
            }
        }
    }
}
