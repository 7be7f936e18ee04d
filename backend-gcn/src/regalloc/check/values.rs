//! What the checker knows within a block: the value that each unit and each location holds.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::state::{Location, State};

/// A value within a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// What this location held when the block started. It is the leader of its class in the entry [`State`].
    OnEntry(Location),
    /// The result with this number.
    Computed(u32),
}

/// The values that a unit is known to equal.
pub type Equals = SmallVec<[Value; 2]>;

/// What is known within a block, as changes to the state at its start.
pub struct Values<'a> {
    entry: &'a State,
    units: FxHashMap<u32, Equals>,
    locations: FxHashMap<Location, Value>,
    computed: u32,
}

impl<'a> Values<'a> {
    pub fn new(entry: &'a State) -> Self {
        Values { entry, units: FxHashMap::default(), locations: FxHashMap::default(), computed: 0 }
    }

    pub fn new_value(&mut self) -> Value {
        self.computed += 1;
        Value::Computed(self.computed)
    }

    pub fn of_unit(&self, unit: u32) -> Equals {
        self.units.get(&unit).cloned().unwrap_or_else(|| {
            let pairs = self.entry.units[self.entry.units.partition_point(|pair| pair.0 < unit)..].iter();
            pairs.take_while(|pair| pair.0 == unit).map(|&(_, location)| Value::OnEntry(location)).collect()
        })
    }

    pub fn set_unit(&mut self, unit: u32, equals: Equals) {
        self.units.insert(unit, equals);
    }

    pub fn in_location(&self, location: Location) -> Value {
        self.locations.get(&location).copied().unwrap_or_else(|| Value::OnEntry(self.entry.leader(location)))
    }

    pub fn set_location(&mut self, location: Location, value: Value) {
        self.locations.insert(location, value);
    }

    /// The state at the end of the block, for the units that pass `is_wanted`.
    pub fn exit_state(&self, is_wanted: impl Fn(u32) -> bool) -> State {
        // The locations of each value, but for the leaders that still have theirs.
        let mut holders: FxHashMap<Value, SmallVec<[Location; 2]>> = FxHashMap::default();
        for (&location, &value) in &self.locations {
            holders.entry(value).or_default().push(location);
        }
        for &(follower, leader) in &self.entry.followers {
            if !self.locations.contains_key(&follower) {
                holders.entry(Value::OnEntry(leader)).or_default().push(follower);
            }
        }
        let unchanged_leader = |value: Value| match value {
            Value::OnEntry(leader) if !self.locations.contains_key(&leader) => Some(leader),
            _ => None,
        };

        let unchanged = self.entry.units.iter().filter(|(unit, _)| !self.units.contains_key(unit));
        let unchanged = unchanged.map(|&(unit, leader)| (unit, Value::OnEntry(leader)));
        let changed = self.units.iter().flat_map(|(&unit, equals)| equals.iter().map(move |&value| (unit, value)));
        let mut state = State::default();
        let mut leaders: FxHashMap<Value, Location> = FxHashMap::default();
        for (unit, value) in unchanged.chain(changed).filter(|&(unit, _)| is_wanted(unit)) {
            if let Some(mut class) = holders.remove(&value) {
                class.extend(unchanged_leader(value));
                class.sort_unstable();
                leaders.insert(value, class[0]);
                state.followers.extend(class[1..].iter().map(|&follower| (follower, class[0])));
            }
            let leader = leaders.get(&value).copied().or_else(|| unchanged_leader(value));
            state.units.extend(leader.map(|leader| (unit, leader)));
        }
        state.units.sort();
        state.units.dedup();
        state.followers.sort_unstable();
        state
    }
}
