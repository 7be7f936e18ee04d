//! Pins ranges to the physical registers that they are copied to or from, and lane masks to VCC.
//!
//! These are hints: a range whose register is not free for its whole life is left to the later steps.

use std::collections::BTreeMap;

use super::placement::Placement;
use crate::mir::{Function, Reg};
use crate::regalloc::coalesce::{LiveRanges, Piece};
use crate::regalloc::file::RegisterFile;
use crate::regalloc::intervals::Segment;

pub fn pin_ranges(function: &Function, ranges: &LiveRanges, file: &RegisterFile, placement: &mut Placement) {
    let taken = ranges.intervals.physical().map(|(unit, segment)| ((unit, segment.start), segment)).collect();
    let mut pinner = Pinner { function, ranges, file, placement, taken };
    let root_of = |reg: Reg| function.registers.data(ranges.in_root(reg)).reg;
    for copy in ranges.accesses.copies.iter().filter(|copy| copy.to.is_virtual() != copy.from.is_virtual()) {
        let (virtual_end, physical_end) =
            if copy.to.is_virtual() { (copy.to, copy.from) } else { (copy.from, copy.to) };
        let offset = function.registers.offset_in_tuple(ranges.in_root(virtual_end));
        if let Some(first_unit) = physical_end.first.checked_sub(offset.into()) {
            pinner.try_pin(root_of(virtual_end), first_unit);
        }
    }
    // Taking the masks in the order in which they end lets the greatest number of them have VCC.
    let mut masks: Vec<Reg> = ranges.accesses.vcc_hints.iter().map(|&mask| root_of(mask)).collect();
    masks.sort_by_cached_key(|&root| ranges.extent(root).end);
    for root in masks {
        pinner.try_pin(root, function.masks().vcc.first);
    }
}

struct Pinner<'a> {
    function: &'a Function,
    ranges: &'a LiveRanges,
    file: &'a RegisterFile,
    placement: &'a mut Placement,
    /// The segments of physical operands and of pinned ranges, by physical unit and start.
    taken: BTreeMap<(u32, u32), Segment>,
}

impl Pinner<'_> {
    fn try_pin(&mut self, root: Reg, first_unit: u32) {
        let registers = &self.function.registers;
        if self.placement.home(registers, root).is_some() || !self.may_hold(root, first_unit) {
            return;
        }
        let unit_of = |piece: Piece| first_unit + u32::from(piece.offset);
        let is_free =
            |piece: Piece| self.overlapping(unit_of(piece), piece.segment).all(|other| other.same_value(piece.segment));
        if !self.ranges.pieces(root).all(is_free) {
            return;
        }
        for piece in self.ranges.pieces(root) {
            self.take(unit_of(piece), piece.segment);
        }
        self.placement.place(registers, self.ranges, self.file, root, first_unit);
    }

    /// Whether the registers could hold the range if nothing else were in them.
    fn may_hold(&self, root: Reg, first_unit: u32) -> bool {
        let (home, vcc) = (Reg { first: first_unit, ..root }, self.function.masks().vcc);
        let crosses_call = self.ranges.crosses_call(root);
        if !first_unit.is_multiple_of(self.function.registers.alignment(root).into()) {
            return false;
        }
        if home.units().all(|unit| vcc.units().contains(&unit)) {
            // A long branch at the end of any block may have to go through VCC.
            let accesses = &self.ranges.accesses;
            let is_live_out =
                |segment: &Segment| accesses.positions(accesses.block_at(segment.start)).end <= segment.end;
            let meets_jump = self.function.jumps_through_vcc() && self.ranges.segments(root).iter().any(is_live_out);
            return !crosses_call && !meets_jump;
        }
        let allowed = self.file.for_value(crosses_call);
        home.units().all(|unit| self.file.number_of(unit).is_some_and(|number| allowed.contains(number)))
    }

    fn take(&mut self, unit: u32, mut segment: Segment) {
        loop {
            let Some(other) = self.overlapping(unit, segment).next() else { break };
            self.taken.remove(&(unit, other.start));
            (segment.start, segment.end) = (segment.start.min(other.start), segment.end.max(other.end));
        }
        self.taken.insert((unit, segment.start), segment);
    }

    fn overlapping(&self, unit: u32, segment: Segment) -> impl Iterator<Item = Segment> {
        let earlier = self.taken.range((unit, 0)..(unit, segment.end)).rev();
        earlier.map(|(_, &other)| other).take_while(move |other| other.end > segment.start)
    }
}
