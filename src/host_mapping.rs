//! Lets the emulator's kernels work on memory of the host, without copies.

#![expect(unsafe_code, reason = "the memory belongs to the caller")]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use wavesmith_runtime::{Machine, Mapping, Words};

use crate::Error;

/// The addresses for [`HostAddress::Apart`]. They lie above the emulator's own allocations, and below Linux's.
const APART: Range<u64> = 0x4800_0000_0000..0x5000_0000_0000;
/// The addresses that the emulator may give to its own allocations, and those of `APART`.
const RESERVED: Range<u64> = 1 << 34..APART.end;
const GLOBAL_MEMORY_END: u64 = 1 << 47;
/// The unused room before a mapping that lies apart, and the least after it. No 32-bit offset crosses it.
const GAP: u64 = 1 << 34;
/// A mapping that lies apart keeps its alignment up to this size.
const PAGE_BYTES: u64 = 1 << 12;
/// How far from a mapping at the host's address a stray access is still reported as one of that mapping.
const NEARBY_BYTES: u64 = 1 << 12;

/// Where kernels see memory of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostAddress {
    /// Far from all other memory, so that an overrun cannot land in another buffer.
    Apart,
    /// Where the host sees it, so that kernels can follow the host's pointers.
    Same,
}

/// The host memory that is mapped on one emulator.
#[derive(Default)]
pub(crate) struct HostMappings {
    /// The addresses that each mapping keeps others out of, by the address that kernels see.
    claims: BTreeMap<u64, Range<u64>>,
}

impl HostMappings {
    /// Maps `memory`, and returns the address that kernels see.
    ///
    /// # Safety
    /// As for [`Device::map_host`](crate::Device::map_host).
    pub unsafe fn map(
        &mut self,
        machine: &Machine,
        name: &str,
        memory: *mut [u8],
        place: HostAddress,
    ) -> Result<u64, Error> {
        let start = memory.addr() as u64;
        let size = memory.len() as u64;
        let (address, claim) = match place {
            HostAddress::Apart => self.place_apart(start, size),
            HostAddress::Same => self.place_at(start, size),
        }
        .ok_or_else(|| Error::refusal(format_args!("the emulator has no free addresses for {name}")))?;
        let surroundings = match place {
            HostAddress::Apart => claim.clone(),
            HostAddress::Same => claim.start.saturating_sub(NEARBY_BYTES)..claim.end + NEARBY_BYTES,
        };
        let words = if size == 0 && start.is_multiple_of(8) {
            Words::Owned(Vec::new())
        } else {
            let first_word = memory.cast::<AtomicU64>().map_addr(|address| address & !7);
            // SAFETY: an aligned word lies within one page, so it is mapped if any of its bytes is. The emulator
            // changes no byte outside the mapping's addresses.
            Words::Shared(unsafe { std::slice::from_raw_parts(first_word, (start % 8 + size).div_ceil(8) as usize) })
        };
        let writable = std::iter::once(0..size).collect();
        machine.map(Mapping {
            name: name.to_owned(),
            addresses: address..address + size,
            surroundings,
            writable,
            words,
        })?;
        self.claims.insert(address, claim);
        Ok(address)
    }

    pub fn unmap(&mut self, machine: &Machine, address: u64) {
        machine.unmap(address);
        self.claims.remove(&address);
    }

    fn place_apart(&self, start: u64, size: u64) -> Option<(u64, Range<u64>)> {
        let length = size.checked_next_multiple_of(GAP)?.checked_add(2 * GAP)?;
        let mut free = APART.start;
        for (_, claim) in self.claims.range(APART) {
            if claim.start - free >= length {
                break;
            }
            free = claim.end;
        }
        (APART.end - free >= length).then(|| (free + GAP + start % PAGE_BYTES, free..free + length))
    }

    fn place_at(&self, start: u64, size: u64) -> Option<(u64, Range<u64>)> {
        let claim = start..start.checked_add(size.max(1))?;
        let overlaps = |other: &Range<u64>| other.start < claim.end && claim.start < other.end;
        let is_free = claim.end <= GLOBAL_MEMORY_END && !overlaps(&RESERVED) && !self.claims.values().any(overlaps);
        is_free.then_some((start, claim))
    }
}
