//! Fast paths: the plain loads and stores of LDS and global memory, for all lanes at once.
//!
//! Each path says whether it has done the access. If it meets poison, or anything else that may need a report, it
//! changes nothing and leaves the instruction to the code that takes one lane at a time.

mod global;
mod lds;

use wavesmith_isa::RegisterPart;

use crate::access::Action;
use crate::execute::Executor;
use crate::row::{LANES, Row, map_mask};
pub(super) use lds::LdsAccess;
use std::ops::Range;

/// Calls a function with the size of an access as its constant, which makes its loop several times faster.
macro_rules! with_size {
    ($bytes:expr, $function:ident $arguments:tt) => {
        match $bytes {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            12 => $function::<12> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}
use with_size;

impl Executor<'_, '_> {
    /// Whether the action is a load, and its size, if it only copies bytes and a fast path may take it.
    #[inline(always)]
    fn plain_transfer(&self, action: Action) -> Option<(bool, u32)> {
        match action {
            _ if !self.dispatch.takes_fast_paths || self.wave.recorder.is_some() => None,
            Action::Load { bytes, signed: false, part: RegisterPart::Whole } => Some((true, bytes)),
            Action::Store { bytes, part: RegisterPart::Whole } => Some((false, bytes)),
            _ => None,
        }
    }
}

/// The range of the active lanes, if they are contiguous and so are the dwords that they access. `low` and `high` are
/// the halves of each lane's address.
#[inline(always)]
fn contiguous_lanes(low: &Row, high: &Row, exec: u64, bytes: u32, scale: u32) -> Option<Range<usize>> {
    let active = exec.trailing_zeros() as usize..LANES - exec.leading_zeros() as usize;
    if bytes != 4 || exec == 0 || active.len() != exec.count_ones() as usize {
        return None;
    }
    // A scaled offset counts dwords.
    let step = 4 / scale;
    let origin = low[active.start].wrapping_sub(step * active.start as u32);
    let first_high = high[active.start];
    let strays = map_mask(
        0,
        #[inline(always)]
        |lane, _| (low[lane] ^ origin.wrapping_add(step * lane as u32)) | (high[lane] ^ first_high) != 0,
    );
    (strays & exec == 0 && low[active.start] <= low[active.end - 1]).then_some(active)
}

/// One lane of a tuple of up to four VGPRs.
#[inline(always)]
fn lane_of(rows: &[Row], lane: usize) -> u128 {
    rows.iter().rev().fold(0, |high, row| high << 32 | u128::from(row[lane]))
}

#[inline(always)]
fn set_lane_of(rows: &mut [Row], lane: usize, data: u128) {
    for (dword, row) in rows.iter_mut().enumerate() {
        row[lane] = (data >> (32 * dword)) as u32;
    }
}
