//! A set of the registers of one bank, by their numbers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

use wavesmith_isa::Register;

/// The size of the largest bank.
pub const MOST_REGISTERS: usize = Register::FIELD_VALUES as usize;
const WORDS: usize = MOST_REGISTERS / 64;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet([0; WORDS]);

    pub fn of(numbers: impl IntoIterator<Item = u32>) -> RegisterSet {
        let mut set = RegisterSet::EMPTY;
        numbers.into_iter().for_each(|number| set.insert(number));
        set
    }

    /// The numbers below `end`.
    pub fn below(end: u32) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| !u64::MAX.unbounded_shl(end.saturating_sub(64 * word as u32))))
    }

    /// The `count` numbers from `first` on.
    pub fn run(first: u32, count: u8) -> RegisterSet {
        RegisterSet::below(first + u32::from(count)) & !RegisterSet::below(first)
    }

    /// The numbers that leave this remainder when they are divided by `step`, which is a small power of two.
    pub fn congruent(remainder: u8, step: u8) -> RegisterSet {
        RegisterSet([(u64::MAX / ((1 << step) - 1)) << remainder; WORDS])
    }

    pub fn insert(&mut self, number: u32) {
        self.0[number as usize / 64] |= 1 << (number % 64);
    }

    pub fn remove(&mut self, number: u32) {
        self.0[number as usize / 64] &= !(1 << (number % 64));
    }

    pub fn contains(self, number: u32) -> bool {
        self.0.get(number as usize / 64).is_some_and(|word| word >> (number % 64) & 1 == 1)
    }

    pub fn len(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn lowest(self) -> Option<u32> {
        (0..).zip(self.0).find(|&(_, bits)| bits != 0).map(|(word, bits)| 64 * word + bits.trailing_zeros())
    }

    pub fn highest(self) -> Option<u32> {
        let word = self.0.iter().rposition(|&bits| bits != 0)?;
        Some(64 * word as u32 + self.0[word].ilog2())
    }

    /// The members, in ascending order.
    pub fn iter(mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || self.lowest().inspect(|&number| self.remove(number)))
    }

    /// Subtracts `count`, which must be below 64, from each member.
    pub fn shifted_down(self, count: u8) -> RegisterSet {
        let carried = |word: usize| self.0.get(word + 1).map_or(0, |next| next.unbounded_shl(64 - u32::from(count)));
        RegisterSet(std::array::from_fn(|word| self.0[word] >> count | carried(word)))
    }

    /// The multiples of `alignment` at which `length` members in a row start.
    pub fn bases(self, length: u8, alignment: u8) -> RegisterSet {
        let (mut starts, mut known) = (self, 1);
        while known < length {
            let step = known.min(length - known).min(63);
            starts = starts & starts.shifted_down(step);
            known += step;
        }
        starts & RegisterSet::congruent(0, alignment)
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;

    fn bitor(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for RegisterSet {
    fn bitor_assign(&mut self, other: RegisterSet) {
        *self = *self | other;
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;

    fn bitand(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Not for RegisterSet {
    type Output = RegisterSet;

    fn not(self) -> RegisterSet {
        RegisterSet(self.0.map(|word| !word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cross_words_and_end_with_the_set() {
        let bases = RegisterSet::of((60..70).chain(250..256)).bases(6, 2);
        assert_eq!(bases.iter().collect::<Vec<_>>(), [60, 62, 64, 250]);
        assert_eq!((RegisterSet::below(130).len(), RegisterSet::run(62, 4).highest()), (130, Some(65)));
    }
}
