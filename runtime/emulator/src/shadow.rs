//! Poison: a shadow bit for each bit that was never written, or that came from one.
//!
//! No instruction has its own rule for poison. One that reads poison is evaluated again with other values in those
//! bits, and the bits of its result that change are poison. So AND with 0, OR with 1 and an unselected operand clear
//! it.

use crate::fault::{Checked, FaultKind, fault};

/// What a register that was never written holds: a NaN as f32, as the high half of an f64 and as a high f16.
pub const JUNK: u32 = 0xffba_dbad;
/// What a byte of LDS or scratch that was never written holds.
const JUNK_BYTE: u8 = 0xfd;

/// A value, and which of its bits are poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shadowed<T> {
    pub value: T,
    pub poison: T,
}

impl<T: Default + PartialEq> Shadowed<T> {
    pub fn clean(value: T) -> Self {
        Self { value, poison: T::default() }
    }

    /// Gives the value, or a fault that names `purpose` if any bit is poison.
    #[inline]
    pub fn defined(self, purpose: &str) -> Checked<T> {
        if self.poison == T::default() { Ok(self.value) } else { depends_on_poison(purpose) }
    }
}

#[cold]
pub fn depends_on_poison<T>(purpose: &str) -> Checked<T> {
    fault(FaultKind::Poison, format_args!("{purpose} depends on a register or memory that was never written"))
}

impl<T> Shadowed<T> {
    /// Applies a function that only moves bits, to both the value and its poison.
    pub fn map<U>(self, rearrange: impl Fn(T) -> U) -> Shadowed<U> {
        Shadowed { value: rearrange(self.value), poison: rearrange(self.poison) }
    }

    /// [`Shadowed::map`] for two values.
    pub fn join<U, V>(self, other: Shadowed<U>, rearrange: impl Fn(T, U) -> V) -> Shadowed<V> {
        Shadowed { value: rearrange(self.value, other.value), poison: rearrange(self.poison, other.poison) }
    }
}

/// What an evaluation puts in the poisoned bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PoisonFill {
    Actual,
    Inverted,
    Zeros,
    Ones,
}

impl PoisonFill {
    pub const OTHERS: [Self; 3] = [Self::Inverted, Self::Zeros, Self::Ones];

    #[inline]
    pub fn of(self, Shadowed { value, poison }: Shadowed<u64>) -> u64 {
        match self {
            Self::Actual => value,
            Self::Inverted => value ^ poison,
            Self::Zeros => value & !poison,
            Self::Ones => value | poison,
        }
    }
}

/// Whether more than half of an operand's bits are poison. A comparison of it is then poison even if no fill changes
/// the answer, as few would for `x == 5`.
pub fn is_mostly_poison(poison: u64, bits: u32) -> bool {
    (poison << (64 - bits)).count_ones() > bits / 2
}

/// LDS, or one lane's scratch. It starts as poison, and takes host memory only as far as it is used.
#[derive(Clone)]
pub struct ShadowedMemory {
    values: Vec<u8>,
    poison: Vec<u8>,
    /// The poison of a byte that was never written, which is zero if poison is not tracked.
    fresh_poison: u8,
}

impl ShadowedMemory {
    /// An access always moves this many bytes, which is faster than moving just its own.
    const WINDOW: usize = 16;

    pub fn new(tracks_poison: bool) -> Self {
        Self { values: Vec::new(), poison: Vec::new(), fresh_poison: if tracks_poison { 0xff } else { 0 } }
    }

    /// The memory, grown to hold at least the bytes below `end`.
    #[inline(always)]
    pub fn up_to(&mut self, end: usize) -> Shadowed<&mut [u8]> {
        if self.values.len() < end {
            self.grow(end);
        }
        Shadowed { value: &mut self.values, poison: &mut self.poison }
    }

    #[cold]
    fn grow(&mut self, end: usize) {
        self.values.resize(end.next_multiple_of(256), JUNK_BYTE);
        self.poison.resize(self.values.len(), self.fresh_poison);
    }

    #[inline]
    fn window(&mut self, address: u32) -> Shadowed<&mut [u8; Self::WINDOW]> {
        self.up_to(address as usize + Self::WINDOW)
            .map(|bytes| bytes[address as usize..].first_chunk_mut().expect("the memory has just been grown"))
    }

    /// The dwords from `address` on. For whole dwords this is several times faster than `read` and `write`.
    #[inline]
    pub fn dwords(&mut self, address: u32) -> Shadowed<&mut [[u8; 4]]> {
        self.window(address).map(|window| window.as_chunks_mut().0)
    }

    #[inline]
    pub fn read(&mut self, address: u32, bytes: u32) -> Shadowed<u128> {
        self.window(address).map(|window| u128::from_le_bytes(*window) & byte_mask(bytes))
    }

    #[inline]
    pub fn write(&mut self, address: u32, bytes: u32, data: Shadowed<u128>) {
        let mask = byte_mask(bytes);
        self.window(address).join(data, |window, new| {
            *window = (u128::from_le_bytes(*window) & !mask | new & mask).to_le_bytes();
        });
    }
}

/// A mask of the low `bytes` bytes, from 1 to 16.
#[inline]
pub fn byte_mask(bytes: u32) -> u128 {
    u128::MAX >> (128 - 8 * bytes)
}
