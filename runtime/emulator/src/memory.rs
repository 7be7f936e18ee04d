//! Global memory, shared by the threads that run work-groups.
//!
//! Each allocation has a slot of the address space to itself, so an access that strays finds no neighbour. It starts
//! just under a multiple of 4 GiB, so address arithmetic that drops a carry strays too.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use wavesmith_loader::Error;

use crate::fault::{Checked, FaultKind, fault};
use crate::shadow::{JUNK, Shadowed, byte_mask};

/// A slot is 16 GiB, which holds the largest allocation at its offset of nearly 4 GiB.
const SLOT_BITS: u32 = 34;
/// The address at which the slots end and scratch begins.
pub const SLOTS_END: u64 = 1 << 47;
const MAX_ALLOCATION_BYTES: usize = 1 << 33;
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

struct Allocation {
    name: String,
    address: u64,
    size: u64,
    writable: Vec<Range<u64>>,
    words: Vec<AtomicU64>,
    /// A bit for each byte that the running kernel has stored to. The scalar cache does not see those stores.
    /// Empty if nothing is writable.
    stored: Vec<AtomicU8>,
}

/// The addresses in one allocation at which accesses of one size and kind are sure to succeed.
pub struct Region<'a> {
    allocation: &'a Allocation,
    first: u64,
    /// The distance from the first such address to the last.
    span: u64,
}

#[derive(Default)]
pub struct Memory {
    /// The allocation in each slot, from slot 1 on. Slot 0 stays empty, since it holds the null pointer.
    slots: Vec<Option<Allocation>>,
}

fn slot_index(address: u64) -> usize {
    ((address >> SLOT_BITS) as usize).wrapping_sub(1)
}

impl Memory {
    /// Where the next allocation may go.
    pub fn next_address(&self, alignment: u64) -> Result<u64, Error> {
        let index = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        let address = ((index as u64 + 1) << SLOT_BITS) + (1 << 32) - alignment;
        if address < SLOTS_END {
            Ok(address)
        } else {
            Err(Error::Device("the emulator has too many allocations".into()))
        }
    }

    /// Adds an allocation at an address from [`Memory::next_address`]. `writable` holds ranges of offsets.
    pub fn map(&mut self, address: u64, name: &str, contents: &[u8], writable: Vec<Range<u64>>) -> Result<(), Error> {
        if contents.len() > MAX_ALLOCATION_BYTES {
            return Err(Error::Device(format!("{name} is larger than the emulator's limit of 8 GiB")));
        }
        let word = |chunk: &[u8]| {
            let mut bytes = [0; 8];
            bytes[..chunk.len()].copy_from_slice(chunk);
            AtomicU64::new(u64::from_le_bytes(bytes))
        };
        let (whole, rest) = contents.as_chunks::<8>();
        let word_count = contents.len().div_ceil(8);
        let stored_count = if writable.is_empty() { 0 } else { word_count };
        let (mut words, mut stored) = (Vec::new(), Vec::new());
        if words.try_reserve_exact(word_count).and_then(|()| stored.try_reserve_exact(stored_count)).is_err() {
            return Err(Error::Device(format!("not enough memory for the {} bytes of {name}", contents.len())));
        }
        words.extend(whole.iter().map(|chunk| word(chunk)).chain(rest.chunks(8).map(word)));
        stored.resize_with(stored_count, AtomicU8::default);
        let index = slot_index(address);
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        let size = contents.len() as u64;
        self.slots[index] = Some(Allocation { name: name.to_owned(), address, size, writable, words, stored });
        Ok(())
    }

    pub fn unmap(&mut self, address: u64) {
        if let Some(slot) = self.slots.get_mut(slot_index(address)) {
            slot.take_if(|allocation| allocation.address == address);
        }
    }

    /// Forgets which bytes were stored to, because a new launch starts with an empty scalar cache.
    pub fn forget_stores(&mut self) {
        for allocation in self.slots.iter_mut().flatten() {
            for bits in allocation.stored.iter_mut() {
                *bits.get_mut() = 0;
            }
        }
    }

    pub fn copy_out(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let found = self.find(address, bytes.len() as u64, "read");
        let (allocation, offset) = found.map_err(|fault| Error::Device(fault.message))?;
        for (chunk, offset) in bytes.chunks_mut(16).zip((offset..).step_by(16)) {
            chunk.copy_from_slice(&allocation.read(offset, chunk.len() as u32).to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }

    /// Writes for the host, which may write where kernels may not.
    pub fn copy_in(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let found = self.find(address, bytes.len() as u64, "write");
        let (allocation, offset) = found.map_err(|fault| Error::Device(fault.message))?;
        for (chunk, offset) in bytes.chunks(16).zip((offset..).step_by(16)) {
            let mut value = [0; 16];
            value[..chunk.len()].copy_from_slice(chunk);
            allocation.write(offset, chunk.len() as u32, u128::from_le_bytes(value));
        }
        Ok(())
    }

    #[inline]
    fn find(&self, address: u64, bytes: u64, verb: &str) -> Checked<(&Allocation, u64)> {
        let Some(Some(allocation)) = self.slots.get(slot_index(address)) else {
            let place = if address < 1 << 16 { "through a null pointer" } else { "in no buffer" };
            let message = format_args!("out of bounds: {verb} of {bytes} bytes at {address:#x}, {place}");
            return fault(FaultKind::OutOfBounds, message);
        };
        let offset = address.wrapping_sub(allocation.address);
        if offset.saturating_add(bytes) > allocation.size {
            let offset = offset as i64;
            let name = &allocation.name;
            let size = allocation.size;
            let message = format_args!(
                "out of bounds: {verb} of {bytes} bytes at offset {offset} of {name}, which has {size} bytes"
            );
            return fault(FaultKind::OutOfBounds, message);
        }
        Ok((allocation, offset))
    }

    #[inline]
    fn find_writable(&self, address: u64, bytes: u32) -> Checked<(&Allocation, u64)> {
        let (allocation, offset) = self.find(address, bytes.into(), "write")?;
        if !allocation.writable.iter().any(|range| range.start <= offset && offset + u64::from(bytes) <= range.end) {
            let message = format_args!("write at offset {offset} of {}, which is read-only", allocation.name);
            return fault(FaultKind::WriteToReadOnly, message);
        }
        Ok((allocation, offset))
    }

    /// The region around `address`, or `None` if an access there would fault.
    #[inline]
    pub fn region_around(&self, address: u64, bytes: u32, is_write: bool) -> Option<Region<'_>> {
        let allocation = self.slots.get(slot_index(address))?.as_ref()?;
        let region = |offsets: &Range<u64>| {
            let span = offsets.end.min(allocation.size).checked_sub(offsets.start.checked_add(bytes.into())?)?;
            Some(Region { allocation, first: allocation.address + offsets.start, span }).filter(|it| it.holds(address))
        };
        if is_write { allocation.writable.iter().find_map(region) } else { region(&(0..allocation.size)) }
    }

    /// Reads up to 16 bytes.
    #[inline]
    pub fn read(&self, address: u64, bytes: u32) -> Checked<u128> {
        self.find(address, bytes.into(), "read").map(|(allocation, offset)| allocation.read(offset, bytes))
    }

    /// Loads through the scalar cache. The load must start in bounds; bytes past the end, and stale ones, are poison.
    ///
    /// Compilers widen such loads at the end and to whole dwords, so staleness is a fault only if the whole first dword
    /// is stale.
    pub fn read_scalar(&self, address: u64, dwords: &mut [Shadowed<u32>], checks: bool) -> Checked {
        let (allocation, start) = self.find(address, 1, "scalar read")?;
        for (dword, offset) in dwords.iter_mut().zip((start..).step_by(4)) {
            let mut value = 0;
            let mut bad_bytes = 0xf_u8 << allocation.size.saturating_sub(offset).min(4);
            let mut junk = JUNK;
            if offset < allocation.size {
                value = allocation.read(offset, 4) as u32;
                bad_bytes |=
                    allocation.stored.get(offset as usize / 8).map_or(0, |bits| bits.load(Relaxed)) >> (offset % 8);
                if checks && bad_bytes & 0xf == 0xf {
                    if offset == start {
                        let name = &allocation.name;
                        return fault(
                            FaultKind::StaleScalarLoad,
                            format_args!("scalar read at offset {offset} of {name}, {STALE_CAUSE}"),
                        );
                    }
                    junk = STALE;
                }
            }
            let poison = u32::from_le_bytes([0, 1, 2, 3].map(|byte| 0xff * (bad_bytes >> byte & 1) * u8::from(checks)));
            *dword = Shadowed { value: value & !poison | junk & poison, poison };
        }
        Ok(())
    }

    #[inline]
    pub fn write(&self, address: u64, bytes: u32, value: u128) -> Checked {
        self.find_writable(address, bytes).map(|(allocation, offset)| allocation.write(offset, bytes, value))
    }

    /// Atomically changes four or eight aligned bytes, and gives what they were.
    pub fn update(&self, address: u64, bytes: u32, change: impl Fn(u64) -> u64) -> Checked<u64> {
        self.find_writable(address, bytes).map(|(allocation, offset)| allocation.update(offset, bytes, change))
    }
}

impl Region<'_> {
    #[inline(always)]
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.first) <= self.span
    }

    #[inline(always)]
    pub fn read(&self, address: u64, bytes: u32) -> u128 {
        self.allocation.read(address - self.allocation.address, bytes)
    }

    #[inline(always)]
    pub fn write(&self, address: u64, bytes: u32, value: u128) {
        self.allocation.write(address - self.allocation.address, bytes, value);
    }

    /// Reads dwords at an address that is a multiple of four.
    #[inline(always)]
    pub fn read_dwords(&self, address: u64, dwords: &mut [u32]) {
        let (head, rest) = dwords.split_at_mut(address as usize / 4 % 2);
        let (pairs, tail) = rest.as_chunks_mut();
        let middle = address + 4 * head.len() as u64;
        for (dwords, address) in [(head, address), (tail, middle + 8 * pairs.len() as u64)] {
            for dword in dwords.iter_mut() {
                *dword = self.read(address, 4) as u32;
            }
        }
        for (pair, word) in
            pairs.iter_mut().zip(&self.allocation.words[(middle - self.allocation.address) as usize / 8..])
        {
            let word = word.load(Acquire);
            *pair = [word as u32, (word >> 32) as u32];
        }
    }

    /// Writes dwords at an address that is a multiple of four. It stores whole 64-bit words where it can, which is much
    /// faster.
    #[inline(always)]
    pub fn write_dwords(&self, mut address: u64, mut dwords: &[u32]) {
        loop {
            (address, dwords) = match *dwords {
                [low, high, ref rest @ ..] if address.is_multiple_of(8) => {
                    self.write(address, 8, u128::from(high) << 32 | u128::from(low));
                    (address + 8, rest)
                }
                [dword, ref rest @ ..] => {
                    self.write(address, 4, dword.into());
                    (address + 4, rest)
                }
                [] => return,
            };
        }
    }
}

impl Allocation {
    #[inline(always)]
    fn read(&self, offset: u64, bytes: u32) -> u128 {
        let mut index = offset as usize / 8;
        let skipped = offset as u32 % 8;
        let mut value = u128::from(self.words[index].load(Acquire) >> (8 * skipped));
        let mut length = 8 - skipped;
        while length < bytes {
            index += 1;
            value |= u128::from(self.words[index].load(Acquire)) << (8 * length);
            length += 8;
        }
        value & byte_mask(bytes)
    }

    #[inline(always)]
    fn write(&self, mut offset: u64, bytes: u32, mut value: u128) {
        let end = offset + u64::from(bytes);
        while offset < end {
            let length = (end - offset).min(8 - offset % 8);
            if length == 8 {
                self.words[offset as usize / 8].store(value as u64, Release);
                self.stored[offset as usize / 8].store(u8::MAX, Relaxed);
            } else {
                self.update(offset, length as u32, |_| value as u64);
            }
            value >>= 8 * length;
            offset += length;
        }
    }

    /// Atomically changes bytes that lie within one word, and gives their old value.
    #[inline]
    fn update(&self, offset: u64, bytes: u32, change: impl Fn(u64) -> u64) -> u64 {
        let index = offset as usize / 8;
        let shift = 8 * (offset % 8);
        let mask = byte_mask(bytes) as u64;
        let changed = |word: u64| Some(word & !(mask << shift) | (change(word >> shift & mask) & mask) << shift);
        let (Ok(old) | Err(old)) = self.words[index].fetch_update(AcqRel, Acquire, changed);
        let bits = u8::MAX >> (8 - bytes) << (offset % 8);
        if self.stored[index].load(Relaxed) & bits != bits {
            self.stored[index].fetch_or(bits, Relaxed);
        }
        old >> shift & mask
    }
}
