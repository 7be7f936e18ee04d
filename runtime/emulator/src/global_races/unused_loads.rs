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
    pub fn add(&mut self, load: Box<Load>, result: Register) {
        self.places.resize(self.places.len().max(result.end().into()), 0);
        let load = Rc::<Load>::from(load);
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
