//! The register coalescer: joins the two ends of copies into groups that will share registers.
//!
//! A group is as wide as its widest tuple, its *root*, and the other tuples lie at offsets inside that. Two tuples may
//! be joined if they hold the same value wherever both are live. Copies in deep loops and those of phis go first. The
//! later steps call a group a *range*.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::accesses::{Accesses, Class};
use super::intervals::{Intervals, Segment};
use crate::analysis::live_blocks::fuse;
use crate::mir::{Bank, Function, Reg, Registers, Tuple, TupleKind};

/// The most segments for one dword of a group. It bounds the cost of a join, and so keeps coalescing linear.
const MAX_SEGMENTS: usize = 4096;
const NONE: u32 = u32::MAX;

/// A segment of one dword of a group.
#[derive(Clone, Copy)]
pub struct Piece {
    /// The dword's offset in the group.
    pub offset: u8,
    pub segment: Segment,
}

/// The coalesced live ranges of one bank.
pub struct LiveRanges {
    pub accesses: Accesses,
    /// A unit of a root has the segments of all the units that share it. The other virtual units have none.
    pub intervals: Intervals,
    /// For each unit, the unit of its group's root that it shares. A physical unit is its own.
    root_units: Vec<u32>,
    /// The root of each group that is live anywhere.
    pub roots: Vec<Reg>,
}

impl LiveRanges {
    pub fn compute(function: &Function, bank: Bank) -> LiveRanges {
        let accesses = Accesses::of(function, Class::Ordinary(bank));
        let intervals = Intervals::compute(function, &accesses);
        let mut coalescer = Coalescer::new(&function.registers, &intervals);
        coalescer.join_all(&accesses);

        let mut root_units: Vec<u32> = (0..function.registers.unit_count() as u32).collect();
        let mut roots = Vec::new();
        for (tuple, data) in function.registers.iter().filter(|(_, data)| data.reg.bank == bank) {
            let (root, offset) = coalescer.find(tuple);
            if root != tuple {
                let shared = function.registers[root].reg.part(offset, data.reg.dwords);
                data.reg.units().zip(shared.units()).for_each(|(unit, shared)| root_units[unit as usize] = shared);
            } else if data.reg.units().any(|unit| !coalescer.segments(unit).is_empty()) {
                roots.push(data.reg);
            }
        }
        let has_joins = !coalescer.lists.is_empty();
        let joined =
            has_joins.then(|| Intervals::from_lists((0..root_units.len() as u32).map(|unit| coalescer.segments(unit))));
        LiveRanges { accesses, intervals: joined.unwrap_or(intervals), root_units, roots }
    }

    pub fn root_unit(&self, unit: u32) -> u32 {
        self.root_units[unit as usize]
    }

    /// The part of its group's root that a register shares.
    pub fn in_root(&self, reg: Reg) -> Reg {
        Reg { first: self.root_unit(reg.first), ..reg }
    }

    pub fn pieces(&self, root: Reg) -> impl Iterator<Item = Piece> {
        let units = (0..).zip(root.units());
        units.flat_map(|(offset, unit)| self.intervals.of(unit).iter().map(move |&segment| Piece { offset, segment }))
    }

    /// The segments of all the dwords of a group.
    pub fn segments(&self, root: Reg) -> &[Segment] {
        &self.intervals.all()[self.intervals.indices(root.units())]
    }

    /// The sorted intervals during which any dword of a group is live.
    pub fn spans(&self, root: Reg) -> Vec<(u32, u32)> {
        let mut spans = self.segments(root).iter().map(|segment| (segment.start, segment.end)).collect();
        fuse(&mut spans);
        spans
    }

    /// The positions from a group's first write to its last read.
    pub fn extent(&self, root: Reg) -> Range<u32> {
        let extents = self.segments(root).iter().map(|segment| segment.positions());
        extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    pub fn crosses_call(&self, root: Reg) -> bool {
        !self.accesses.calls.is_empty()
            && self.segments(root).iter().any(|segment| self.accesses.crosses_call(segment.positions()))
    }
}

struct Coalescer<'a> {
    registers: &'a Registers,
    intervals: &'a Intervals,
    /// The tuple that each one was joined into, and its offset there.
    parent: SecondaryMap<Tuple, Option<(Tuple, u8)>>,
    /// For a root, how many tuples were joined into it.
    members: SecondaryMap<Tuple, u32>,
    /// For each unit that has taken part in a join, the index in `lists` of its sorted segments.
    list_of: Vec<u32>,
    lists: Vec<Vec<Segment>>,
}

impl<'a> Coalescer<'a> {
    /// The index of an empty list, which every unit has once it has been joined into another.
    const EMPTY_LIST: u32 = 0;

    fn new(registers: &'a Registers, intervals: &'a Intervals) -> Self {
        Coalescer {
            registers,
            intervals,
            parent: SecondaryMap::with_capacity(registers.iter().len()),
            members: SecondaryMap::with_capacity(registers.iter().len()),
            list_of: vec![NONE; registers.unit_count()],
            lists: Vec::new(),
        }
    }

    fn join_all(&mut self, accesses: &Accesses) {
        let is_phi = |reg: Reg| self.registers.data(reg).kind == TupleKind::Phi;
        let mut copies: Vec<_> =
            accesses.copies.iter().filter(|copy| copy.to.is_virtual() && copy.from.is_virtual()).collect();
        copies.sort_by_cached_key(|copy| Reverse((copy.loop_depth, is_phi(copy.to) || is_phi(copy.from))));
        for copy in copies {
            self.join(copy.to, copy.from);
        }
        for &(result, source) in &accesses.two_address_hints {
            self.join(result, source);
        }
    }

    /// The root of a tuple's group, and the tuple's offset in it.
    fn find(&self, mut tuple: Tuple) -> (Tuple, u8) {
        let mut offset = 0;
        while let Some((parent, step)) = self.parent[tuple] {
            (tuple, offset) = (parent, offset + step);
        }
        (tuple, offset)
    }

    /// The root of a virtual register's group, and the register's offset in it.
    fn locate(&self, reg: Reg) -> (Tuple, u8) {
        let (root, offset) = self.find(self.registers.tuple_of(reg.first));
        (root, offset + self.registers.offset_in_tuple(reg))
    }

    #[inline]
    fn segments(&self, unit: u32) -> &[Segment] {
        self.lists.get(self.list_of[unit as usize] as usize).map_or_else(|| self.intervals.of(unit), Vec::as_slice)
    }

    /// Joins the groups of two registers so that the registers coincide, if that is possible.
    fn join(&mut self, one: Reg, other: Reg) {
        let size = |(root, _): (Tuple, u8)| (self.registers[root].reg.dwords, self.members[root]);
        let (mut outer, mut inner) = (self.locate(one), self.locate(other));
        if size(outer) < size(inner) {
            std::mem::swap(&mut outer, &mut inner);
        }
        let Some(offset) = outer.1.checked_sub(inner.1) else { return };
        let (outer, inner) = (outer.0, inner.0);
        let (outer_reg, inner_reg) = (self.registers[outer].reg, self.registers[inner].reg);
        let unit_pairs = || outer_reg.part(offset, inner_reg.dwords).units().zip(inner_reg.units());
        let fits = offset + inner_reg.dwords <= outer_reg.dwords && offset % self.registers.alignment(inner_reg) == 0;
        if outer == inner
            || !fits
            || !unit_pairs().all(|(kept, joined)| can_share(self.segments(kept), self.segments(joined)))
        {
            return;
        }
        if self.lists.is_empty() {
            self.lists.push(Vec::new());
        }
        for (kept, joined) in unit_pairs() {
            self.merge_segments(kept, joined);
        }
        self.parent[inner] = Some((outer, offset));
        self.members[outer] += 1 + self.members[inner];
    }

    /// Gives `kept` the segments of both units. The shorter list is inserted into the longer one.
    fn merge_segments(&mut self, kept: u32, joined: u32) {
        let kept_is_shorter = self.segments(kept).len() < self.segments(joined).len();
        let (longer, shorter) = if kept_is_shorter { (joined, kept) } else { (kept, joined) };
        let mut list = match self.lists.get_mut(self.list_of[longer as usize] as usize) {
            Some(list) => std::mem::take(list),
            None => self.intervals.of(longer).to_vec(),
        };
        for &segment in self.segments(shorter) {
            insert(&mut list, segment);
        }
        self.list_of[kept as usize] = self.lists.len() as u32;
        self.list_of[joined as usize] = Self::EMPTY_LIST;
        self.lists.push(list);
    }
}

/// The indices of the segments of a sorted list that overlap `segment`.
fn overlapping(list: &[Segment], segment: Segment) -> Range<usize> {
    let first = list.partition_point(|other| other.end <= segment.start);
    first..first + list[first..].iter().take_while(|other| other.start < segment.end).count()
}

/// Whether two sorted lists hold the same value wherever they overlap.
fn can_share(one: &[Segment], other: &[Segment]) -> bool {
    let (shorter, longer) = if one.len() < other.len() { (one, other) } else { (other, one) };
    let agrees =
        |&segment: &Segment| longer[overlapping(longer, segment)].iter().all(|other| other.same_value(segment));
    one.len() + other.len() <= MAX_SEGMENTS && shorter.iter().all(agrees)
}

/// Adds a segment to a sorted list, and fuses it with those that it overlaps.
fn insert(list: &mut Vec<Segment>, mut segment: Segment) {
    let overlapped = overlapping(list, segment);
    if overlapped.is_empty() {
        return list.insert(overlapped.start, segment);
    }
    segment.start = segment.start.min(list[overlapped.start].start);
    segment.end = segment.end.max(list[overlapped.end - 1].end);
    list[overlapped.start] = segment;
    list.drain(overlapped.start + 1..overlapped.end);
}
