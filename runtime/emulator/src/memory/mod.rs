//! Global memory, shared by the threads that run work-groups, and perhaps with the host.
//!
//! Every access is looked up among the allocations, so a stray one is reported and touches nothing.

mod allocation;
mod initialised;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

use wavesmith_loader::Error;

use crate::fault::{Checked, FaultKind, PendingFault, fault};
use crate::shadow::{JUNK, Shadowed, bits_of_bytes};
use allocation::Allocation;
pub use allocation::{Contents, Mapping, Region, Words, zeroed_words};

/// The address at which global memory ends and scratch begins. A process's own addresses lie below it too.
pub const GLOBAL_MEMORY_END: u64 = 1 << 47;
/// The junk that a scalar load gives for a stale dword, by which the dword is recognised if it is stored.
const STALE: u32 = 0xffb5_7a1e;
const STALE_CAUSE: &str = "which the kernel has stored to; the scalar cache does not see stores";

/// Refuses to store a copy of a stale dword.
#[inline]
pub fn require_fresh(data: Shadowed<u128>, bytes: u32) -> Checked {
    let is_stale =
        |index: u32| data.map(|bits| (bits >> (32 * index)) as u32) == Shadowed { value: STALE, poison: u32::MAX };
    if data.poison != 0 && (0..bytes / 4).any(is_stale) {
        return fault(FaultKind::StaleScalarLoad, format_args!("this stores a scalar read of memory {STALE_CAUSE}"));
    }
    Ok(())
}

pub struct Memory {
    /// The allocations, by their first address.
    allocations: BTreeMap<u64, Allocation>,
    tracks_stores: bool,
}

impl Memory {
    pub fn new(tracks_stores: bool) -> Self {
        Self { allocations: BTreeMap::new(), tracks_stores }
    }

    /// Adds an allocation, which must overlap no other.
    pub fn map(&mut self, mapping: Mapping, contents: Contents) -> Result<(), Error> {
        let Range { start, end } = mapping.addresses;
        let before = self.allocations.range(..end).next_back();
        assert!(before.is_none_or(|(_, other)| other.mapping.addresses.end <= start), "allocations do not overlap");
        assert!(end <= GLOBAL_MEMORY_END, "an allocation lies in global memory");
        self.allocations.insert(start, Allocation::new(mapping, contents, self.tracks_stores)?);
        Ok(())
    }

    /// Removes the allocation that starts at `address`, and says whether there was one.
    pub fn unmap(&mut self, address: u64) -> bool {
        self.allocations.remove(&address).is_some()
    }

    /// Frees the allocation that starts at `address` but keeps its addresses, and says whether there was one.
    pub fn mark_freed(&mut self, address: u64) -> bool {
        self.allocations.get_mut(&address).filter(|allocation| !allocation.is_freed).map(Allocation::free).is_some()
    }

    /// Notes that the host has written bytes, perhaps as a copy of those at `source`.
    pub fn note_copy(&self, destination: u64, source: Option<u64>, bytes: u64) {
        let initialised = |address: u64| Some(self.find_for_host(address, bytes)?.initialised);
        let Some(to) = initialised(destination) else { return };
        match source.and_then(|source| Some((source, initialised(source)?))) {
            Some((source, from)) => to.copy(destination, from, source, bytes),
            None => to.set(destination, bytes),
        }
    }

    /// The view of a wave of the launch with this id.
    pub fn view(&self, launch: u32) -> MemoryView<'_> {
        MemoryView { memory: self, launch, last: Cell::new(None) }
    }

    /// The region in which the host accesses `bytes` at `address`. The host may write where kernels may not.
    pub fn host_region(&self, address: u64, bytes: u64, verb: &str) -> Result<Region<'_>, Error> {
        self.find_for_host(address, bytes).ok_or_else(|| Error::Device(self.stray_access(address, bytes, verb).message))
    }

    fn find_for_host(&self, address: u64, bytes: u64) -> Option<Region<'_>> {
        let allocation = self.at_or_below(address)?;
        allocation.region(allocation.mapping.addresses.clone(), bytes, None).filter(|region| region.holds(address))
    }

    fn at_or_below(&self, address: u64) -> Option<&Allocation> {
        self.allocations.range(..=address).next_back().map(|(_, allocation)| allocation)
    }

    /// Describes an access that lies within no allocation, or that writes to one that is read-only.
    #[cold]
    fn stray_access(&self, address: u64, bytes: u64, verb: &str) -> Box<PendingFault> {
        let mut fault = self.describe_stray_access(address, bytes, verb);
        fault.address = Some(address);
        fault
    }

    fn describe_stray_access(&self, address: u64, bytes: u64, verb: &str) -> Box<PendingFault> {
        let above = self.allocations.range(address..).next().map(|(_, allocation)| allocation);
        let mut neighbours = self.at_or_below(address).into_iter().chain(above);
        let Some(near) = neighbours.find(|near| near.mapping.surroundings.contains(&address)) else {
            let place = if address < 1 << 16 { "through a null pointer" } else { "in no buffer" };
            let message = format_args!("out of bounds: {verb} of {bytes} bytes at {address:#x}, {place}");
            return PendingFault::new(FaultKind::OutOfBounds, message);
        };
        let Mapping { name, addresses, .. } = &near.mapping;
        let offset = address.wrapping_sub(addresses.start) as i64;
        let size = addresses.end - addresses.start;
        if near.is_freed {
            let place = format_args!("offset {offset} of a buffer that was freed, which had {size} bytes");
            return PendingFault::new(
                FaultKind::UseAfterFree,
                format_args!("use after free: {verb} of {bytes} bytes at {place}"),
            );
        }
        if (offset as u64).saturating_add(bytes) <= size {
            let message = format_args!("{verb} at offset {offset} of {name}, which is read-only");
            return PendingFault::new(FaultKind::WriteToReadOnly, message);
        }
        let message =
            format_args!("out of bounds: {verb} of {bytes} bytes at offset {offset} of {name}, which has {size} bytes");
        PendingFault::new(FaultKind::OutOfBounds, message)
    }
}

/// Global memory as one wave sees it during one turn.
pub struct MemoryView<'a> {
    memory: &'a Memory,
    launch: u32,
    /// The allocation that was found last, which the next lane most likely accesses too.
    last: Cell<Option<&'a Allocation>>,
}

impl<'a> MemoryView<'a> {
    /// The only allocation that may hold `address`.
    #[inline]
    fn candidate(&self, address: u64) -> Option<&'a Allocation> {
        if self.last.get().is_none_or(|last| !last.mapping.addresses.contains(&address)) {
            self.last.set(self.memory.at_or_below(address));
        }
        self.last.get()
    }

    /// The region around `address`, or `None` if an access there would fault.
    #[inline]
    pub fn region_around(&self, address: u64, bytes: u32, is_write: bool) -> Option<Region<'a>> {
        let allocation = self.candidate(address)?;
        let Range { start, end } = allocation.mapping.addresses;
        let region = |addresses: Range<u64>| {
            allocation.region(addresses, bytes.into(), Some(self.launch)).filter(|region| region.holds(address))
        };
        if is_write {
            let mut writable = allocation.mapping.writable.iter();
            writable.find_map(|offsets| region(start + offsets.start..end.min(start + offsets.end)))
        } else {
            region(start..end)
        }
    }

    #[inline]
    pub fn find(&self, address: u64, bytes: u32, verb: &str) -> Checked<Region<'a>> {
        self.region_around(address, bytes, false).ok_or_else(|| self.memory.stray_access(address, bytes.into(), verb))
    }

    #[inline]
    pub fn find_writable(&self, address: u64, bytes: u32) -> Checked<Region<'a>> {
        self.region_around(address, bytes, true).ok_or_else(|| self.memory.stray_access(address, bytes.into(), "write"))
    }

    /// Describes an address as `offset 16 of argument 1`.
    #[cold]
    pub fn describe(&self, address: u64) -> String {
        match self.candidate(address).map(|allocation| &allocation.mapping) {
            Some(Mapping { name, addresses, .. }) if addresses.contains(&address) => {
                format!("offset {} of {name}", address - addresses.start)
            }
            _ => format!("{address:#x}"),
        }
    }

    /// Loads through the scalar cache. The load must start in `region`. Bytes past the end are poison, and with
    /// `marks_stale` so are those that the launch has stored to.
    ///
    /// Compilers widen such loads at the end and to whole dwords, so neither is a fault yet.
    pub fn read_scalar(&self, region: &Region<'_>, start: u64, dwords: &mut [Shadowed<u32>], marks_stale: bool) {
        let end = self.candidate(start).expect("the region lies in an allocation").mapping.addresses.end;
        for (dword, address) in dwords.iter_mut().zip((start..).step_by(4)) {
            let mut value = 0;
            let mut bad_bytes = 0xf_u8 << end.saturating_sub(address).min(4);
            let mut junk = JUNK;
            if region.holds(address) {
                value = region.read(address, 4) as u32;
                bad_bytes |= if marks_stale { region.stored_bytes(address) } else { 0 };
                if bad_bytes & 0xf == 0xf {
                    junk = STALE;
                }
            }
            let poison = if self.memory.tracks_stores { bits_of_bytes(bad_bytes.into()) as u32 } else { 0 };
            *dword = Shadowed { value: value & !poison | junk & poison, poison };
        }
    }

    /// Reports a scalar load whose whole first dword is stale.
    #[inline]
    pub fn require_not_stale(&self, region: &Region<'_>, address: u64) -> Checked {
        if region.stored_bytes(address) != 0xf {
            return Ok(());
        }
        fault(FaultKind::StaleScalarLoad, format_args!("scalar read at {}, {STALE_CAUSE}", self.describe(address)))
    }
}
