//! Which waves have touched each byte of LDS since the last barrier.

use std::ops::{BitAnd, BitOr, Mul, Not, Shl, Shr};

use crate::shadow::dwords_of;

/// Four sets of waves in one integer, one for each byte of a dword. `u64` is faster than `u128`, and is enough for most
/// work-groups.
pub trait WaveSets:
    Copy
    + Default
    + PartialEq
    + Into<u128>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Not<Output = Self>
    + Mul<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + From<u32>
{
    /// How many waves a set can hold, which is its width in bits.
    const WAVES: u32;
    /// The value in which each set holds only wave 0.
    const FIRST_WAVE: Self;
    /// A multiplier that moves each of four bits to the bottom of its set. It sets other bits too, which `filled`
    /// drops.
    const SPREAD: Self;

    /// Fills each set that holds wave 0, and empties the others.
    #[inline(always)]
    fn filled(self) -> Self {
        (self & Self::FIRST_WAVE) * Self::from(u32::MAX >> (32 - Self::WAVES))
    }

    /// Fills the sets of the bytes whose bits are set among the low four of `bytes`.
    #[inline(always)]
    fn of_bytes(bytes: u32) -> Self {
        (Self::from(bytes & 15) * Self::SPREAD).filled()
    }
}

macro_rules! sets {
    ($($type:ty),*) => {$(
        impl WaveSets for $type {
            const WAVES: u32 = Self::BITS / 4;
            const FIRST_WAVE: Self = Self::MAX / ((1 << Self::WAVES) - 1);
            const SPREAD: Self = (Self::MAX >> 4) / ((1 << (Self::WAVES - 1)) - 1);
        }
    )*};
}

sets!(u64, u128);

/// The waves that have accessed a dword since the last barrier, and the last instructions that did.
#[derive(Clone, Copy, Default)]
struct Dword<S> {
    /// The number of barriers that had been passed when this was recorded. An older record counts as empty.
    interval: u32,
    /// For each byte, the waves that wrote what it now holds.
    writers: S,
    readers: S,
    /// The addresses of the last instructions that wrote and read the dword.
    last_write: u64,
    last_read: u64,
}

/// One lane's load or store.
#[derive(Clone, Copy)]
pub struct LdsAccessRecord {
    pub wave: u32,
    pub instruction: u64,
    pub address: u32,
    pub bytes: u32,
    /// For a store, a bit for each byte that it changes.
    pub changed: Option<u32>,
}

/// Another wave's earlier access.
pub struct Conflict {
    pub address: u32,
    pub wave: u32,
    pub instruction: u64,
    pub is_read: bool,
}

impl Conflict {
    #[cold]
    fn new<S: WaveSets>(dword: u64, others: S, instruction: u64, is_read: bool) -> Self {
        let place = others.into().trailing_zeros();
        Self { address: 4 * dword as u32 + place / S::WAVES, wave: place % S::WAVES, instruction, is_read }
    }
}

/// The record of each dword of LDS. `S` is the [`WaveSets`] type that holds the work-group's waves.
#[derive(Default)]
pub struct History<S> {
    dwords: Vec<Dword<S>>,
}

impl<S: WaveSets> History<S> {
    #[inline(always)]
    fn dword(&mut self, index: u64, interval: u32) -> &mut Dword<S> {
        if self.dwords.len() <= index as usize {
            self.dwords.resize((index as usize + 1).next_multiple_of(64), Dword::default());
        }
        let dword = &mut self.dwords[index as usize];
        if dword.interval != interval {
            *dword = Dword { interval, ..Dword::default() };
        }
        dword
    }

    /// Another wave's plain access that an atomic update conflicts with.
    pub fn conflict_with_update(&mut self, access: LdsAccessRecord, interval: u32) -> Option<Conflict> {
        let others = !(S::FIRST_WAVE << access.wave);
        dwords_of(access.address.into(), (1 << access.bytes) - 1).find_map(|(index, _)| {
            let Dword { writers, readers, last_write, last_read, .. } = *self.dword(index, interval);
            let sides = [(writers & others, last_write, false), (readers & others, last_read, true)];
            let (waves, instruction, is_read) = sides.into_iter().find(|side| side.0 != S::default())?;
            Some(Conflict::new(index, waves, instruction, is_read))
        })
    }

    /// Records an access, and gives any earlier one that it conflicts with. `interval` counts the barriers that have
    /// been passed.
    #[inline(always)]
    pub fn note(&mut self, access: LdsAccessRecord, interval: u32) -> Option<Conflict> {
        match access.changed {
            None => self.read(access, interval),
            Some(changed) => self.write(access, changed, interval),
        }
    }

    #[inline(always)]
    fn read(
        &mut self,
        LdsAccessRecord { wave, instruction, address, bytes, .. }: LdsAccessRecord,
        interval: u32,
    ) -> Option<Conflict> {
        let mut conflict = None;
        for (index, part) in dwords_of(address.into(), (1 << bytes) - 1) {
            let dword = self.dword(index, interval);
            let part = S::of_bytes(part);
            let others = dword.writers & part & !(dword.writers >> wave).filled();
            if others != S::default() {
                conflict = Some(Conflict::new(index, others, dword.last_write, false));
            }
            dword.readers = dword.readers | S::FIRST_WAVE << wave & part;
            dword.last_read = instruction;
        }
        conflict
    }

    /// Records a store. A store of what the byte already holds conflicts with nothing.
    #[inline]
    fn write(&mut self, access: LdsAccessRecord, changed: u32, interval: u32) -> Option<Conflict> {
        let mut conflict = None;
        let own = S::FIRST_WAVE << access.wave;
        let none = S::default();
        for (step, (index, part)) in dwords_of(access.address.into(), (1 << access.bytes) - 1).enumerate() {
            let changed = S::of_bytes(changed << (access.address % 4) >> (4 * step));
            let dword = self.dword(index, interval);
            for (waves, instruction, is_read) in
                [(dword.readers, dword.last_read, true), (dword.writers, dword.last_write, false)]
            {
                if waves & changed & !own != none {
                    conflict = Some(Conflict::new(index, waves & changed & !own, instruction, is_read));
                }
            }
            // Storing what the bytes already hold makes the wave one of their writers, unless the dword has none yet.
            let kept = if dword.writers == none { none } else { S::of_bytes(part) };
            dword.writers = dword.writers & !changed | own & (changed | kept);
            dword.last_write = access.instruction;
        }
        conflict
    }
}
