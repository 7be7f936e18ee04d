//! The loads of global memory whose results a wave has not used yet.

use std::rc::Rc;

use wavesmith_isa::Register;

use super::order::Moment;
use crate::row::LANES;

/// What one instruction has read. A scalar load has only lane 0.
pub struct Load {
    pub instruction: u64,
    pub moment: Moment,
    pub lanes: u64,
    pub addresses: [u64; LANES],
    /// How many bytes each lane has read.
    pub lengths: [u8; LANES],
    /// For each of [`REPEAT_DISTANCES`], lanes that are known to have read what the lane so far below has.
    repeats: [u64; REPEAT_DISTANCES.len()],
}

/// Lanes mostly read the same as their neighbour does along x, or along y in a work-group that is 16 or 32 wide.
const REPEAT_DISTANCES: [usize; 3] = [1, 16, 32];

impl Load {
    /// A load of which no lane has read anything yet.
    pub fn new(instruction: u64, moment: Moment) -> Self {
        Self { instruction, moment, lanes: 0, addresses: [0; LANES], lengths: [0; LANES], repeats: [0; _] }
    }

    /// A load in which each of `lanes` has read `bytes`.
    #[inline(always)]
    pub fn of_lanes(instruction: u64, moment: Moment, lanes: u64, addresses: &[u64; LANES], bytes: u8) -> Self {
        let mut repeats = [0; _];
        for (repeats, distance) in repeats.iter_mut().zip(REPEAT_DISTANCES) {
            // One pair mostly tells whether the others are worth comparing.
            if addresses[0] == addresses[distance] {
                let pairs = addresses[distance..].iter().zip(addresses).enumerate();
                *repeats = pairs.fold(0, |all, (lane, (own, other))| all | u64::from(own == other) << lane) << distance;
            }
        }
        Self { instruction, moment, lanes, addresses: *addresses, lengths: [bytes; LANES], repeats }
    }

    /// Enough of the lanes of `mask` to have all their addresses.
    #[inline]
    pub fn without_repeats(&self, mask: u64) -> u64 {
        let repeats = self.repeats.iter().zip(REPEAT_DISTANCES);
        repeats.fold(mask, |kept, (repeats, distance)| kept & !(repeats & mask << distance))
    }
}

/// The part of a load that lies in one register.
#[derive(Clone)]
pub struct Part {
    pub load: Rc<Load>,
    /// Which dword of each lane's bytes it is.
    pub dword: u32,
    pub lanes: u64,
}

#[derive(Default)]
pub struct UnusedLoads {
    /// A bit for each register that has a part.
    present: [u64; Register::END as usize / 64],
    /// The parts, each with the index of its register. A wave has few at a time.
    parts: Vec<(u16, Part)>,
    /// For each register that has a part, its place in `parts`.
    places: Vec<u16>,
}

impl UnusedLoads {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    #[inline(always)]
    pub fn holds(&self, index: usize) -> bool {
        self.present[index / 64] >> (index % 64) & 1 != 0
    }

    /// Notes that a load has written `result`.
    pub fn add(&mut self, load: Rc<Load>, result: Register) {
        self.places.resize(self.places.len().max(result.end().into()), 0);
        for (dword, index) in (0..).zip(result.indices()) {
            self.take(index, u64::MAX);
            self.present[index / 64] |= 1 << (index % 64);
            self.places[index] = self.parts.len() as u16;
            self.parts.push((index as u16, Part { load: load.clone(), dword, lanes: load.lanes }));
        }
    }

    /// Takes what these lanes of a register hold of a load.
    #[inline]
    pub fn take(&mut self, index: usize, lanes: u64) -> Option<Part> {
        if !self.holds(index) {
            return None;
        }
        let place = usize::from(self.places[index]);
        let part = &mut self.parts[place].1;
        if part.lanes & !lanes != 0 {
            let taken = part.lanes & lanes;
            part.lanes &= !lanes;
            return (taken != 0).then(|| Part { lanes: taken, ..part.clone() });
        }
        self.present[index / 64] &= !(1 << (index % 64));
        let (_, part) = self.parts.swap_remove(place);
        if let Some(&(moved, _)) = self.parts.get(place) {
            self.places[usize::from(moved)] = place as u16;
        }
        Some(part)
    }
}
