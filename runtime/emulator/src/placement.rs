//! Chooses the addresses of the [`Emulator`](crate::Emulator)'s own allocations.
//!
//! Each has a slot of the address space to itself, so an access that strays finds no neighbour. It starts just under a
//! multiple of 4 GiB, so address arithmetic that drops a carry strays too. Once the slots are used up, allocations lie
//! closer together.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use wavesmith_loader::Error;

use crate::memory::GLOBAL_MEMORY_END;

/// A slot holds the largest allocation at its offset of nearly 4 GiB.
const SLOT_BYTES: u64 = 1 << 34;
const MAX_ALLOCATION_BYTES: u64 = 1 << 33;
const SLOTS_END: u64 = GLOBAL_MEMORY_END / 2;
/// The least room on each side of an allocation that has no slot.
const MIN_GAP: u64 = 1 << 20;

pub struct Place {
    pub address: u64,
    pub surroundings: Range<u64>,
}

#[derive(Default)]
pub struct Placement {
    /// How many slots have ever been used. Slot 0 is not among them, since it holds the null pointer.
    used_slots: u64,
    /// The first address of each slot that was used and is free again.
    free_slots: BTreeSet<u64>,
    /// The address of each allocation that has no slot, and the end of its surroundings.
    packed: BTreeMap<u64, u64>,
}

impl Placement {
    pub fn place(&mut self, name: &str, bytes: u64, alignment: u64) -> Result<Place, Error> {
        if bytes > MAX_ALLOCATION_BYTES {
            return Err(Error::Device(format!("{name} is larger than the emulator's limit of 8 GiB")));
        }
        if let Some(slot) = self.free_slots.pop_first().or_else(|| self.new_slot()) {
            return Ok(Place { address: slot + (1 << 32) - alignment, surroundings: slot..slot + SLOT_BYTES });
        }
        let start = self.packed.last_key_value().map_or(SLOTS_END, |(_, &end)| end);
        let gap = bytes.max(MIN_GAP);
        let address = (start + gap).next_multiple_of(alignment);
        let end = address + bytes + gap;
        if end > GLOBAL_MEMORY_END {
            return Err(Error::Device(format!("the emulator has no addresses left for {name}")));
        }
        self.packed.insert(address, end);
        Ok(Place { address, surroundings: start..end })
    }

    fn new_slot(&mut self) -> Option<u64> {
        let slot = Some((self.used_slots + 1) * SLOT_BYTES).filter(|&slot| slot < SLOTS_END)?;
        self.used_slots += 1;
        Some(slot)
    }

    /// Gives back an address from [`Placement::place`].
    pub fn release(&mut self, address: u64) {
        if address < SLOTS_END {
            self.free_slots.insert(address - address % SLOT_BYTES);
        } else {
            self.packed.remove(&address);
        }
    }
}
