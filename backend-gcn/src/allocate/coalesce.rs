//! Joins the two ends of copies into groups that will share registers.
//!
//! A group is as wide as its widest tuple; the others lie at offsets inside it.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use super::liveness::Liveness;
use super::segment::Segment;
use super::touches::{Copy, Touches};
use crate::mir::{Bank, FIRST_VIRTUAL, Reg, Registers, Tuple};

/// For each dword of a group. Bounds the cost of one join, and so keeps coalescing linear.
const MAX_SEGMENTS: usize = 4096;
const NONE: u32 = u32::MAX;

/// A segment of the group's dword number `slot`.
#[derive(Clone, Copy)]
pub struct Piece {
    pub slot: u8,
    pub segment: Segment,
}

/// Which copies to join.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joins {
    All,
    /// Those between tuples of one width, which can share a place in memory without one growing.
    Alike,
}

pub struct Groups<'a> {
    pub registers: &'a Registers,
    liveness: &'a Liveness,
    /// The tuple that each one was joined into, and its offset there.
    parent: SecondaryMap<Tuple, Option<(Tuple, u8)>>,
    /// For a root, how many tuples were joined into it.
    members: SecondaryMap<Tuple, u32>,
    /// For each unit of a root that another was joined to, the index of their segments, which are in order.
    list_of: Vec<u32>,
    lists: Vec<Vec<Segment>>,
    /// (virtual, physical) ends of the copies to and from fixed registers.
    pub fixed_copies: Vec<(Reg, Reg)>,
}

impl<'a> Groups<'a> {
    pub fn coalesce(registers: &'a Registers, touches: &Touches, liveness: &'a Liveness, joins: Joins) -> Groups<'a> {
        let mut groups = Groups {
            registers,
            liveness,
            parent: SecondaryMap::with_capacity(registers.iter().len()),
            members: SecondaryMap::with_capacity(registers.iter().len()),
            list_of: vec![NONE; registers.unit_count()],
            lists: Vec::new(),
            fixed_copies: vec![],
        };
        let mut copies = Vec::new();
        for &Copy { to, from, loop_depth } in &touches.copies {
            match (to.is_virtual(), from.is_virtual()) {
                (true, true) => {
                    let (one, other) = (registers.data(to), registers.data(from));
                    let is_alike = one.reg.dwords == other.reg.dwords && one.can_spill() && other.can_spill();
                    if joins == Joins::All
                        || is_alike && to.bank != Bank::Accumulator && one.constant.or(other.constant).is_none()
                    {
                        copies.push((Reverse((loop_depth, one.is_phi || other.is_phi)), to, from));
                    }
                }
                (true, false) => groups.fixed_copies.push((to, from)),
                (false, true) => groups.fixed_copies.push((from, to)),
                (false, false) => {}
            }
        }
        copies.sort_by_key(|copy| copy.0);
        for (_, to, from) in copies {
            groups.join(to, from);
        }
        touches.wishes.iter().filter(|_| joins == Joins::All).for_each(|&(result, source)| groups.join(result, source));
        groups
    }

    /// The root of a tuple's group, and the tuple's offset in it.
    pub fn find(&self, mut tuple: Tuple) -> (Tuple, u8) {
        let mut offset = 0;
        while let Some((parent, step)) = self.parent[tuple] {
            (tuple, offset) = (parent, offset + step);
        }
        (tuple, offset)
    }

    /// The root of a virtual register's group, and the register's offset in it.
    pub fn locate(&self, reg: Reg) -> (Tuple, u8) {
        let tuple = self.registers.tuple_of(reg.first);
        let (root, offset) = self.find(tuple);
        (root, offset + (reg.first - self.registers[tuple].reg.first) as u8)
    }

    pub fn is_root(&self, tuple: Tuple) -> bool {
        self.parent[tuple].is_none()
    }

    /// The segments of a physical unit, or of all that share a unit of a root. Other units have none.
    #[inline]
    pub fn segments(&self, unit: u32) -> &[Segment] {
        self.lists.get(self.list_of[unit as usize] as usize).map_or_else(|| self.liveness.of(unit), Vec::as_slice)
    }

    /// A group's pieces, by slot and start.
    pub fn pieces(&self, root: Tuple) -> impl Iterator<Item = Piece> {
        let units = (0..).zip(self.registers[root].reg.units());
        units.flat_map(|(slot, unit)| self.segments(unit).iter().map(move |&segment| Piece { slot, segment }))
    }

    /// Every segment that needs a register of its own, with its unit.
    pub fn all(&self) -> impl Iterator<Item = (u32, Segment)> {
        let of_unit = |unit| self.segments(unit).iter().map(move |&segment| (unit, segment));
        self.liveness.physical().chain((FIRST_VIRTUAL..self.list_of.len() as u32).flat_map(of_unit))
    }

    fn join(&mut self, one: Reg, other: Reg) {
        let size = |(root, _): (Tuple, u8)| (self.registers[root].reg.dwords, self.members[root]);
        let (mut outer, mut inner) = (self.locate(one), self.locate(other));
        if size(outer) < size(inner) {
            std::mem::swap(&mut outer, &mut inner);
        }
        let (outer_data, inner_data) = (&self.registers[outer.0], &self.registers[inner.0]);
        let Some(offset) = outer.1.checked_sub(inner.1) else { return };
        let pairs = || (outer_data.reg.first + u32::from(offset)..).zip(inner_data.reg.units());
        if outer.0 == inner.0
            || outer_data.whole_wave
            || inner_data.whole_wave
            || offset + inner_data.reg.dwords > outer_data.reg.dwords
            || offset % self.registers.alignment(inner_data.reg) != 0
            || !pairs().all(|(kept, joined)| can_share(self.segments(kept), self.segments(joined)))
        {
            return;
        }
        for (kept, joined) in pairs() {
            let [longer, shorter] =
                if self.segments(kept).len() < self.segments(joined).len() { [joined, kept] } else { [kept, joined] };
            let mut list = match self.lists.get_mut(self.list_of[longer as usize] as usize) {
                Some(list) => std::mem::take(list),
                None => self.liveness.of(longer).to_vec(),
            };
            self.segments(shorter).iter().for_each(|&segment| insert(&mut list, segment));
            // The first list is empty, and stands for every unit that has been joined to another.
            if self.lists.is_empty() {
                self.lists.push(Vec::new());
            }
            (self.list_of[kept as usize], self.list_of[joined as usize]) = (self.lists.len() as u32, 0);
            self.lists.push(list);
        }
        self.parent[inner.0] = Some((outer.0, offset));
        self.members[outer.0] += 1 + self.members[inner.0];
    }
}

/// The segments of a sorted list that overlap one.
fn overlapping(list: &[Segment], segment: Segment) -> std::ops::Range<usize> {
    let first = list.partition_point(|other| other.end <= segment.start);
    first..first + list[first..].iter().take_while(|other| other.start < segment.end).count()
}

/// Whether two lists hold the same value wherever they overlap.
fn can_share(one: &[Segment], other: &[Segment]) -> bool {
    let (shorter, longer) = if one.len() < other.len() { (one, other) } else { (other, one) };
    one.len() + other.len() <= MAX_SEGMENTS
        && shorter
            .iter()
            .all(|&segment| longer[overlapping(longer, segment)].iter().all(|other| other.same_value(segment)))
}

fn insert(list: &mut Vec<Segment>, mut segment: Segment) {
    let range = overlapping(list, segment);
    if range.is_empty() {
        return list.insert(range.start, segment);
    }
    (segment.start, segment.end) =
        (segment.start.min(list[range.start].start), segment.end.max(list[range.end - 1].end));
    list[range.start] = segment;
    list.drain(range.start + 1..range.end);
}
