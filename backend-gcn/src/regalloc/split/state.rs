//! Where each dword is during the splitter's walk, and what it costs to put one somewhere else.

use crate::mir::{FIRST_VIRTUAL, Function, Reg};
use crate::regalloc::assign::Placement;
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::edits::Edits;
use crate::regalloc::file::RegisterFile;
use crate::regalloc::intervals::Segment;
use crate::regalloc::register_set::{MOST_REGISTERS, RegisterSet};

/// The costs of using a register, in units of about half a move.
pub const MOVE_COST: u32 = 2;
const CALLEE_SAVED_COST: u32 = 8;
pub const OCCUPANCY_COST: u32 = 1000;

/// The contents of the registers at one point. A virtual dword is named by its unit in its coalesced range's root.
pub struct Contents {
    /// For each unit, the number of its register.
    locations: Vec<Option<u16>>,
    /// For each register, the unit in it.
    occupants: [Option<u32>; MOST_REGISTERS],
    taken: RegisterSet,
}

impl Contents {
    pub fn location(&self, unit: u32) -> Option<u32> {
        self.locations[unit as usize].map(u32::from)
    }

    pub fn occupant(&self, number: u32) -> Option<u32> {
        self.occupants.get(number as usize).copied().flatten()
    }

    pub fn taken(&self) -> RegisterSet {
        self.taken
    }

    /// Each unit that is in a register, with the register.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.taken.iter().filter_map(|number| Some((self.occupant(number)?, number)))
    }

    pub fn put(&mut self, unit: u32, number: u32) {
        assert!(!self.taken.contains(number) && self.location(unit).is_none(), "a register holds one unit at a time");
        self.locations[unit as usize] = Some(number as u16);
        self.occupants[number as usize] = Some(unit);
        self.taken.insert(number);
    }

    /// Frees the unit's register, if it has one.
    pub fn release(&mut self, unit: u32) {
        if let Some(number) = self.locations[unit as usize].take() {
            self.occupants[usize::from(number)] = None;
            self.taken.remove(number.into());
        }
    }

    /// Replaces the contents with these pairs of a unit and a register.
    pub fn reset(&mut self, pairs: &[(u32, u32)]) {
        for number in self.taken.iter() {
            self.release(self.occupant(number).expect("the register is taken"));
        }
        pairs.iter().for_each(|&(unit, number)| self.put(unit, number));
    }
}

pub struct Splitter<'a> {
    pub function: &'a Function,
    pub ranges: &'a LiveRanges,
    pub file: &'a RegisterFile,
    /// The registers that do not lower the occupancy.
    pub preferred: RegisterSet,
    pub contents: Contents,
    /// For each unit, the register that it should be in: at first its *home*, which assignment chose, and later
    /// where a successor expects it.
    pub hints: Vec<Option<u16>>,
    /// For each unit, whether its home lies outside the file, as VCC does. Such a unit is left alone.
    is_pinned_outside: Vec<bool>,
    /// For each register, the sorted spans during which it is some range's home.
    claims: Vec<Vec<(u32, u32)>>,
    pub edits: Edits,
    /// The spill slots from this one to `slot_end` hold a dword for one instruction, where no register is free.
    pub first_slot: u32,
    pub slot_end: u32,
}

impl<'a> Splitter<'a> {
    pub fn new(
        function: &'a Function,
        ranges: &'a LiveRanges,
        placement: &Placement,
        file: &'a RegisterFile,
        preferred: RegisterSet,
        first_slot: u32,
    ) -> Self {
        let units = function.registers.unit_count();
        let (mut hints, mut is_pinned_outside) = (vec![None; units], vec![false; units]);
        let mut claims = vec![Vec::new(); MOST_REGISTERS];
        let mut claim = |unit: u32, segment: Segment| {
            if let Some(number) = file.number_of(unit) {
                claims[number as usize].push((segment.start, segment.end));
            }
        };
        ranges.intervals.physical().for_each(|(unit, segment)| claim(unit, segment));
        for &root in &ranges.roots {
            for (unit, home) in
                root.units().zip(placement.home(&function.registers, root).into_iter().flat_map(Reg::units))
            {
                hints[unit as usize] = file.number_of(home).map(|number| number as u16);
                is_pinned_outside[unit as usize] = hints[unit as usize].is_none();
                ranges.intervals.of(unit).iter().for_each(|&segment| claim(home, segment));
            }
        }
        claims.iter_mut().for_each(crate::analysis::live_blocks::fuse);
        let contents = Contents { locations: vec![None; units], occupants: [None; _], taken: RegisterSet::EMPTY };
        let edits = Edits::default();
        Splitter {
            function,
            ranges,
            file,
            preferred,
            contents,
            hints,
            is_pinned_outside,
            claims,
            edits,
            first_slot,
            slot_end: first_slot,
        }
    }

    /// Whether the walk tracks this unit of a root, or this physical unit.
    pub fn tracks(&self, unit: u32) -> bool {
        if unit >= FIRST_VIRTUAL { !self.is_pinned_outside[unit as usize] } else { self.file.number_of(unit).is_some() }
    }

    pub fn hint(&self, unit: u32) -> Option<u32> {
        self.hints[unit as usize].map(u32::from)
    }

    /// The root that a unit is part of.
    pub fn root_of(&self, unit: u32) -> Reg {
        self.function.registers[self.function.registers.tuple_of(unit)].reg
    }

    /// The cost of keeping a unit in a register from `position` on, whatever is in it now.
    pub fn cost_of_staying(&self, unit: u32, number: u32, position: u32) -> u32 {
        if !self.preferred.contains(number) {
            return OCCUPANCY_COST;
        }
        if self.hint(unit) == Some(number) {
            return 0;
        }
        let segments = self.ranges.intervals.of(unit);
        let own = segments.get(segments.partition_point(|segment| segment.end <= position));
        let claims = &self.claims[number as usize];
        let claim = claims.get(claims.partition_point(|claim| claim.1 <= position));
        let is_claimed = claim.zip(own).is_some_and(|(claim, own)| claim.0 < own.end);
        let is_callee_saved = self.file.callee_saved.contains(number);
        u32::from(is_claimed) * MOVE_COST
            + u32::from(is_callee_saved) * CALLEE_SAVED_COST
            + u32::from(self.hint(unit).is_some())
    }

    /// The best of some registers for a unit that must move.
    pub fn best_register(&self, unit: u32, choices: RegisterSet, position: u32) -> Option<u32> {
        choices.iter().min_by_key(|&number| self.cost_of_staying(unit, number, position))
    }
}
