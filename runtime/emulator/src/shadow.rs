//! Poison: a shadow bit for each bit that was never written, or that came from one.
//!
//! No instruction has its own rule for poison. One that reads poison is evaluated again with other values in those
//! bits, and the bits of its result that change are poison. So AND with 0, OR with 1 and an unselected operand clear
//! it.

use crate::fault::{Checked, FaultKind, fault};
use crate::origin::{Origin, Origins};

/// What a register that was never written holds: a NaN as f32, as the high half of an f64 and as a high f16.
pub const JUNK: u32 = 0xffba_dbad;
/// What a byte of LDS or scratch that was never written holds.
const JUNK_BYTE: u8 = 0xfd;
/// Bits that make ordinary numbers of every type.
const ORDINARY: u64 = 0x4b6d_35a9_4b6d_35a9;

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
            // Zeros would change nothing here, and ones alone would change too few bits of a sum.
            Self::Zeros if value & poison == 0 => value | poison & ORDINARY,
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
    /// The origin of the poison that was stored in each dword.
    origins: Origins,
}

impl ShadowedMemory {
    /// An access always moves this many bytes, which is faster than moving just its own.
    const WINDOW: usize = 16;

    pub fn new(tracks_poison: bool) -> Self {
        let fresh_poison = if tracks_poison { 0xff } else { 0 };
        Self { values: Vec::new(), poison: Vec::new(), fresh_poison, origins: Origins::default() }
    }

    /// The origin of the poison in a byte, if that was stored there.
    pub fn origin(&self, address: u32) -> Option<Origin> {
        self.origins.get(address as usize / 4)
    }

    pub fn set_origin(&mut self, address: u32, bytes: u32, origin: Option<Origin>) {
        self.origins.set(address as usize / 4..(address + bytes).div_ceil(4) as usize, origin);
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

/// A mask with a bit for each byte that is not zero.
#[inline(always)]
pub fn nonzero_bytes(all: u128) -> u32 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let of_half = |half: u64| {
        // The sum carries into the top bit of each byte whose low bits are not all zero. The product then gathers the
        // eight top bits in its highest byte.
        let top_bits = (((half & LOW_BITS) + LOW_BITS) | half) & !LOW_BITS;
        ((top_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32
    };
    of_half(all as u64) | of_half((all >> 64) as u64) << 8
}

/// A mask of all bits of the bytes that have a bit in `bytes`.
#[inline]
pub fn bits_of_bytes(bytes: u32) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|byte| 0xff * (bytes >> byte & 1) as u8))
}

/// Splits an access into dwords. `bytes` has a bit for each byte from `address` on; each item is a dword's index and
/// its part of that mask, in the low four bits.
#[inline(always)]
pub fn dwords_of(address: u64, bytes: u32) -> impl Iterator<Item = (u64, u32)> {
    let shifted = bytes << (address % 4);
    let count = (u32::BITS - shifted.leading_zeros()).div_ceil(4);
    (0..count).map(move |step| (address / 4 + u64::from(step), shifted >> (4 * step) & 15))
}
