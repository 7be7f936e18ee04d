//! What the checker knows between blocks: which locations hold the value of each unit of the original code.
//!
//! Locations that hold the same value form a class, whose lowest member is its leader. Units refer to leaders only, so
//! a thousand counters that all start at zero take a thousand entries and not a million.

use rustc_hash::FxHashMap;

/// Something that holds a dword of the allocated code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// A constant counts as a location that always holds its bits. It sorts first, so it leads its class.
    Constant(u32),
    Register(u32),
    Slot(u32),
    /// An undefined unit is here, and any register will do for it.
    Anywhere,
}

/// Both lists are sorted.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    /// Each unit with the leader of a class that holds its value. A unit that is undefined on some paths can have
    /// several.
    pub units: Vec<(u32, Location)>,
    /// Each location that is not a leader, with its leader.
    pub followers: Vec<(Location, Location)>,
}

impl State {
    pub fn leader(&self, location: Location) -> Location {
        let found = self.followers.binary_search_by_key(&location, |&(follower, _)| follower);
        found.map_or(location, |index| self.followers[index].1)
    }

    /// What holds in both states.
    pub fn intersect(&self, other: &State) -> State {
        let mut both = State::default();
        let mut followers: Vec<Location> = self.followers.iter().chain(&other.followers).map(|pair| pair.0).collect();
        followers.sort_unstable();
        followers.dedup();

        // A new class is the overlap of one class from each state. If both have the same leader, it stays the leader.
        let mut overlaps: FxHashMap<(Location, Location), Location> = FxHashMap::default();
        for location in followers {
            let (own, theirs) = (self.leader(location), other.leader(location));
            let leader = if own == theirs { own } else { *overlaps.entry((own, theirs)).or_insert(location) };
            if leader != location {
                both.followers.push((location, leader));
            }
        }
        let mut own_parts: FxHashMap<Location, Vec<Location>> = FxHashMap::default();
        let mut their_parts = own_parts.clone();
        for (&(own, theirs), &leader) in &overlaps {
            own_parts.entry(own).or_default().push(leader);
            their_parts.entry(theirs).or_default().push(leader);
        }

        let mut their_units = other.units.chunk_by(|a, b| a.0 == b.0).peekable();
        for own in self.units.chunk_by(|a, b| a.0 == b.0) {
            let unit = own[0].0;
            while their_units.next_if(|pairs| pairs[0].0 < unit).is_some() {}
            let theirs = their_units.next_if(|pairs| pairs[0].0 == unit).unwrap_or_default();
            for &(_, own) in own {
                for &(_, theirs) in theirs {
                    // A unit that is undefined on one side is in every part of its class on the other.
                    let (whole, parts) = match (own, theirs) {
                        _ if own == theirs => (Some(own), None),
                        (Location::Anywhere, _) => (Some(theirs), their_parts.get(&theirs)),
                        (_, Location::Anywhere) => (Some(own), own_parts.get(&own)),
                        _ => (overlaps.get(&(own, theirs)).copied(), None),
                    };
                    let leaders = whole.iter().chain(parts.into_iter().flatten());
                    both.units.extend(leaders.map(|&leader| (unit, leader)));
                }
            }
        }
        both.units.sort();
        both.units.dedup();
        both
    }
}
