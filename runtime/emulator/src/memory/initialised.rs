//! Which bytes of a new allocation have been written.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A bit for each byte from `origin` on, which is set once the byte is initialised. With no bits, all bytes are.
#[derive(Clone, Copy)]
pub struct Initialised<'a> {
    pub(super) bits: &'a [AtomicU64],
    pub(super) origin: u64,
}

/// A mask of the low `count` bits, from 1 to 64.
#[inline(always)]
fn low_bits(count: u64) -> u64 {
    u64::MAX >> (64 - count)
}

impl<'a> Initialised<'a> {
    #[inline(always)]
    pub fn is_always(self) -> bool {
        self.bits.is_empty()
    }

    /// The words that cover some bytes, each with the mask of those bytes. Bytes past the end are left out.
    #[inline(always)]
    fn words(self, address: u64, bytes: u64) -> impl Iterator<Item = (&'a AtomicU64, u64)> {
        let mut offset = address - self.origin;
        let end = offset + bytes;
        std::iter::from_fn(move || {
            let word = self.bits.get((offset / 64) as usize).filter(|_| offset < end)?;
            let length = (end - offset).min(64 - offset % 64);
            let mask = low_bits(length) << (offset % 64);
            offset += length;
            Some((word, mask))
        })
    }

    /// Whether all of these bytes are initialised.
    #[inline(always)]
    pub fn holds(self, address: u64, bytes: u64) -> bool {
        self.words(address, bytes).all(|(word, mask)| word.load(Relaxed) & mask == mask)
    }

    /// A bit for each of up to 64 bytes that is not initialised.
    #[inline]
    pub fn missing(self, address: u64, bytes: u64) -> u64 {
        let (mut missing, mut done) = (0, 0);
        for (word, mask) in self.words(address, bytes) {
            missing |= (!word.load(Relaxed) & mask) >> mask.trailing_zeros() << done;
            done += mask.count_ones();
        }
        missing
    }

    /// Whether an uninitialised byte has initialised ones within 64 bytes on both sides. `end` is the allocation's.
    pub fn is_gap(self, address: u64, end: u64) -> bool {
        let has_any = |start: u64, bytes: u64| u64::from(self.missing(start, bytes).count_ones()) < bytes;
        let before = (address - self.origin).min(64);
        has_any(address - before, before) && (end - address < 64 || has_any(address, 64))
    }

    #[inline(always)]
    pub fn set(self, address: u64, bytes: u64) {
        for (word, mask) in self.words(address, bytes) {
            if word.load(Relaxed) & mask != mask {
                word.fetch_or(mask, Relaxed);
            }
        }
    }

    /// Makes those of up to 64 bytes uninitialised that have a bit in `missing`.
    pub fn clear(self, address: u64, bytes: u64, missing: u64) {
        let mut done = 0;
        for (word, mask) in self.words(address, bytes) {
            word.fetch_and(!(missing >> done << mask.trailing_zeros() & mask), Relaxed);
            done += mask.count_ones();
        }
    }

    /// Makes the bytes at `address` as initialised as those at `source` in `from`.
    pub fn copy(self, address: u64, from: Self, source: u64, bytes: u64) {
        if self.is_always() || from.holds(source, bytes) {
            return self.set(address, bytes);
        }
        for done in (0..bytes).step_by(64) {
            let length = (bytes - done).min(64);
            let missing = from.missing(source + done, length);
            self.set(address + done, length);
            self.clear(address + done, length, missing);
        }
    }
}

#[test]
fn bits_follow_writes_and_copies_across_words() {
    let [first, second] = [(); 2].map(|()| [const { AtomicU64::new(0) }; 3]);
    let (from, to) = (Initialised { bits: &first, origin: 1000 }, Initialised { bits: &second, origin: 8 });
    from.set(1060, 10);
    from.clear(1062, 4, 0b0110);
    assert_eq!(from.missing(1058, 14), 0b11_0000_0110_0011);
    assert!(from.holds(1065, 5) && !from.holds(1065, 6));
    to.set(8, 192);
    to.copy(75, from, 1000, 100);
    assert_eq!([to.missing(133, 14), to.missing(73, 4), to.missing(173, 4)], [0b11_0000_0110_0011, 0b1100, 0b0011]);
}
