//! A dword for each lane of a wave, and masks of lanes. The loops have no branches, so that they become vector code.

use std::ops::{Deref, DerefMut};

/// The lanes of the widest wave.
pub const LANES: usize = 64;

const LANE_BITS: [u32; 32] = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// For each byte, its bits as dwords of all ones or all zeros. If these were computed, the compiler would merge rows
/// with masked stores, which are slow on AMD's CPUs.
static SPREAD_BYTES: [[u32; 8]; 256] = {
    let (mut table, mut index) = ([[0; 8]; 256], 0);
    while index < 256 * 8 {
        table[index / 8][index % 8] = ((index / 8) as u32 >> (index % 8) & 1).wrapping_neg();
        index += 1;
    }
    table
};

/// One VGPR, aligned so that no vector of the host straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Self = Self([0; LANES]);

    /// Takes the lanes of `mask` from `new`.
    #[inline(always)]
    pub fn merge(&mut self, new: &Self, mask: u64) {
        if mask == u64::MAX {
            *self = *new;
            return;
        }
        let mut merged = *new;
        for (byte_index, byte) in mask.to_le_bytes().into_iter().enumerate() {
            for (step, taken) in SPREAD_BYTES[usize::from(byte)].iter().enumerate() {
                let lane = 8 * byte_index + step;
                merged[lane] = merged[lane] & taken | self[lane] & !taken;
            }
        }
        *self = merged;
    }
}

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The lanes whose bits are set, lowest first.
#[inline(always)]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Gives `function` each lane with its bit of `mask`, and makes a mask of the answers.
#[inline(always)]
pub fn map_mask(mask: u64, mut function: impl FnMut(usize, bool) -> bool) -> u64 {
    let mut answers = 0;
    for first in [0, 32] {
        let (given, mut half) = ((mask >> first) as u32, 0);
        for (lane, bit) in LANE_BITS.iter().enumerate() {
            half |= bit & u32::from(function(first + lane, given & bit != 0)).wrapping_neg();
        }
        answers |= u64::from(half) << first;
    }
    answers
}

/// The lanes of every quad that has one of `mask`.
pub fn whole_quads(mask: u64) -> u64 {
    let pairs = mask | mask >> 1;
    ((pairs | pairs >> 2) & 0x1111_1111_1111_1111) * 15
}
