//! One allocation of global memory: its words, which of its bytes a launch has stored to, and which are initialised.

use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use wavesmith_loader::Error;

use super::initialised::Initialised;
use crate::shadow::byte_mask;

/// How many bytes one word of [`Allocation::stored`] covers. The word's other half is the id of a launch.
const BYTES_PER_MARK: u64 = 32;

/// The words that hold an allocation's bytes. The first is the aligned word in which its first byte lies.
pub enum Words {
    Owned(Vec<AtomicU64>),
    /// Memory of the host, which must stay until the allocation is unmapped.
    Shared(&'static [AtomicU64]),
}

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU64] {
        match self {
            Self::Owned(words) => words,
            Self::Shared(words) => words,
        }
    }
}

/// Memory that kernels may reach.
pub struct Mapping {
    /// What reports call it.
    pub name: String,
    pub addresses: Range<u64>,
    /// The addresses around it that belong to nothing else. A stray access there is reported as one of this memory.
    pub surroundings: Range<u64>,
    /// The ranges of offsets to which kernels may write.
    pub writable: Vec<Range<u64>>,
    pub words: Words,
}

/// Makes words of zero, which take no memory until they are written.
pub fn zeroed_words(count: u64, purpose: &str) -> Result<Vec<AtomicU64>, Error> {
    let failure = |()| Error::Device(format!("not enough memory for the {} bytes of {purpose}", 8 * count));
    bytemuck::allocation::try_zeroed_vec(count as usize).map_err(failure)
}

/// What new memory holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Initialised,
    Uninitialised,
}

pub struct Allocation {
    pub mapping: Mapping,
    pub is_freed: bool,
    /// The bits of [`Initialised`]. There are none if all bytes count as initialised.
    initialised: Vec<AtomicU64>,
    /// A bit for each byte that a launch has stored to, since the scalar cache does not see those stores. Each word
    /// names its launch, so that a new launch has nothing to clear. It is empty if stores are not tracked.
    stored: Vec<AtomicU64>,
}

impl Allocation {
    pub fn new(mapping: Mapping, contents: Contents, tracks_stores: bool) -> Result<Self, Error> {
        let bytes = mapping.addresses.end - (mapping.addresses.start & !7);
        assert!(8 * mapping.words.len() as u64 >= bytes, "the words hold the whole allocation");
        let marks = if tracks_stores && !mapping.writable.is_empty() { bytes.div_ceil(BYTES_PER_MARK) } else { 0 };
        let is_tracked = tracks_stores && contents == Contents::Uninitialised;
        let initialised = zeroed_words(if is_tracked { bytes.div_ceil(64) } else { 0 }, &mapping.name)?;
        Ok(Self { stored: zeroed_words(marks, &mapping.name)?, initialised, is_freed: false, mapping })
    }

    /// Drops the memory, and keeps only what a report needs.
    pub fn free(&mut self) {
        self.is_freed = true;
        self.mapping.words = Words::Owned(Vec::new());
        self.stored = Vec::new();
        self.initialised = Vec::new();
    }

    /// The region of the accesses of `bytes` that lie within `addresses`, if there are any. Its stores are marked as
    /// those of `launch`.
    #[inline]
    pub fn region(&self, addresses: Range<u64>, bytes: u64, launch: Option<u32>) -> Option<Region<'_>> {
        if self.is_freed {
            return None;
        }
        let origin = self.mapping.addresses.start & !7;
        Some(Region {
            initialised: Initialised { bits: &self.initialised, origin },
            is_writable: !self.mapping.writable.is_empty(),
            words: &self.mapping.words,
            stored: if launch.is_some() { &self.stored } else { &[] },
            launch: u64::from(launch.unwrap_or(0)) << 32,
            origin,
            first: addresses.start,
            span: addresses.end.checked_sub(addresses.start.checked_add(bytes)?)?,
        })
    }
}

/// The addresses in one allocation at which accesses of one size and kind are sure to succeed.
pub struct Region<'a> {
    pub initialised: Initialised<'a>,
    /// Whether kernels may write any part of the allocation.
    pub is_writable: bool,
    words: &'a [AtomicU64],
    stored: &'a [AtomicU64],
    /// The id of the launch, in the high half.
    launch: u64,
    /// The address of the first word.
    origin: u64,
    first: u64,
    /// The distance from the first such address to the last.
    span: u64,
}

impl Region<'_> {
    #[inline(always)]
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.first) <= self.span
    }

    /// The last address that the region holds.
    pub fn last(&self) -> u64 {
        self.first + self.span
    }

    #[inline(always)]
    fn word_index(&self, address: u64) -> usize {
        (address - self.origin) as usize / 8
    }

    /// Reads up to 16 bytes.
    #[inline(always)]
    pub fn read(&self, address: u64, bytes: u32) -> u128 {
        let mut index = self.word_index(address);
        let skipped = address as u32 % 8;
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
    pub fn write(&self, address: u64, bytes: u32, value: u128) {
        self.mark_stored(address, bytes.into());
        self.write_unmarked(address, bytes, value);
    }

    /// Atomically changes bytes that lie within one word, and gives their old value.
    #[inline]
    pub fn update(&self, address: u64, bytes: u32, change: impl Fn(u64) -> u64) -> u64 {
        self.mark_stored(address, bytes.into());
        self.update_unmarked(address, bytes, change)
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
        for (pair, word) in pairs.iter_mut().zip(&self.words[self.word_index(middle)..]) {
            let word = word.load(Acquire);
            *pair = [word as u32, (word >> 32) as u32];
        }
    }

    /// Writes dwords at an address that is a multiple of four. It stores whole 64-bit words where it can, which is much
    /// faster.
    #[inline(always)]
    pub fn write_dwords(&self, mut address: u64, mut dwords: &[u32]) {
        self.mark_stored(address, 4 * dwords.len() as u64);
        loop {
            (address, dwords) = match *dwords {
                [low, high, ref rest @ ..] if address.is_multiple_of(8) => {
                    self.write_unmarked(address, 8, u128::from(high) << 32 | u128::from(low));
                    (address + 8, rest)
                }
                [dword, ref rest @ ..] => {
                    self.write_unmarked(address, 4, dword.into());
                    (address + 4, rest)
                }
                [] => return,
            };
        }
    }

    /// A bit for each byte of an aligned dword that the launch has stored to.
    pub fn stored_bytes(&self, address: u64) -> u8 {
        let offset = address - self.origin;
        let mark = self.stored.get((offset / BYTES_PER_MARK) as usize).map_or(0, |mark| mark.load(Relaxed));
        (self.own_bits(mark) >> (offset % BYTES_PER_MARK)) as u8 & 0xf
    }

    /// The bits of a mark, or none if they are another launch's.
    #[inline(always)]
    fn own_bits(&self, mark: u64) -> u64 {
        let bits = mark ^ self.launch;
        if bits >> 32 == 0 { bits } else { 0 }
    }

    #[inline(always)]
    fn mark_stored(&self, address: u64, bytes: u64) {
        self.initialised.set(address, bytes);
        if self.stored.is_empty() {
            return;
        }
        let mut offset = address - self.origin;
        let end = offset + bytes;
        while offset < end {
            let length = (end - offset).min(BYTES_PER_MARK - offset % BYTES_PER_MARK);
            let bits = ((1 << length) - 1) << (offset % BYTES_PER_MARK);
            let marked = |old: u64| Some(self.launch | self.own_bits(old) | bits).filter(|&new| new != old);
            // An error only says that the bytes were marked already.
            let _ = self.stored[(offset / BYTES_PER_MARK) as usize].fetch_update(Relaxed, Relaxed, marked);
            offset += length;
        }
    }

    #[inline(always)]
    fn write_unmarked(&self, mut address: u64, bytes: u32, mut value: u128) {
        let end = address + u64::from(bytes);
        while address < end {
            let length = (end - address).min(8 - address % 8);
            if length == 8 {
                self.words[self.word_index(address)].store(value as u64, Release);
            } else {
                self.update_unmarked(address, length as u32, |_| value as u64);
            }
            value >>= 8 * length;
            address += length;
        }
    }

    #[inline]
    fn update_unmarked(&self, address: u64, bytes: u32, change: impl Fn(u64) -> u64) -> u64 {
        let shift = 8 * (address % 8);
        let mask = byte_mask(bytes) as u64;
        let changed = |word: u64| Some(word & !(mask << shift) | (change(word >> shift & mask) & mask) << shift);
        let (Ok(old) | Err(old)) = self.words[self.word_index(address)].fetch_update(AcqRel, Acquire, changed);
        old >> shift & mask
    }
}
