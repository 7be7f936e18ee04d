//! What the addresses of one instruction's lanes cost: coalescing, bank conflicts, and atomics on one address.

use wavesmith_isa::{Speeds, Target};

use super::LDS_BANKS;
use crate::access::swizzled;
use crate::row::LANES;

/// Marks an address as one in the wave's own scratch.
pub const SCRATCH: u64 = 1 << 63;
/// The address unit takes as many lanes a cycle as a SIMD has if they coalesce, and is otherwise this much slower.
const SCATTERED_SLOWDOWN: u32 = 4;

/// One lane's access. Lists of them are in the order of the lanes, and a lane may have several.
#[derive(Clone, Copy)]
pub struct LaneAccess {
    pub lane: u8,
    pub address: u64,
    pub bytes: u32,
}

impl LaneAccess {
    /// The numbers of the aligned blocks that it reaches.
    fn blocks(&self, block_bytes: u64) -> std::ops::RangeInclusive<u64> {
        let shift = block_bytes.ilog2();
        self.address >> shift..=self.address.saturating_add(u64::from(self.bytes.max(1)) - 1) >> shift
    }
}

/// Splits an access of scratch into dwords, each of which lies beside those of the other lanes.
pub fn in_scratch(lane: usize, offset: u32, bytes: u32, wave_size: u32) -> impl Iterator<Item = LaneAccess> {
    (0..bytes).step_by(4).map(move |start| LaneAccess {
        lane: lane as u8,
        address: SCRATCH | swizzled(offset.wrapping_add(start).into(), lane as u32, wave_size),
        bytes: bytes.min(4),
    })
}

/// The addresses of the cache lines that are reached, each once.
pub fn lines(accesses: &[LaneAccess], line_bytes: u64) -> Vec<u64> {
    let mut lines = Vec::new();
    for line in accesses.iter().flat_map(|each| each.blocks(line_bytes)).map(|number| number * line_bytes) {
        if lines.last() != Some(&line) {
            lines.push(line);
        }
    }
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// How many of the `lines` that the accesses reach they would not need if their bytes lay side by side. A single one
/// is let pass, since a run that is not aligned needs it too.
pub fn excess_lines(accesses: &[LaneAccess], lines: usize, line_bytes: u64) -> usize {
    let bytes: u64 = accesses.iter().map(|each| u64::from(each.bytes)).sum();
    let excess = lines.saturating_sub(bytes.div_ceil(line_bytes) as usize);
    if excess > 1 { excess } else { 0 }
}

/// The cycles that the address unit takes. Accesses of up to a dword coalesce if, in every four lanes, they are all the
/// same or are neighbours in any order.
pub fn address_cycles(accesses: &[LaneAccess], is_image: bool, target: &Target) -> u32 {
    let coalesces = |quad: &[LaneAccess]| {
        let addresses = || quad.iter().map(|each| each.address);
        let span = addresses().max().unwrap_or(0) - addresses().min().unwrap_or(0);
        let is_single = quad[0].bytes <= 4 && quad.is_sorted_by(|first, second| first.lane < second.lane);
        is_single && span < 4 * u64::from(quad[0].bytes)
    };
    let mut quads = accesses.chunk_by(|first, second| first.lane / 4 == second.lane / 4);
    let slowdown = if !is_image && quads.all(coalesces) { 1 } else { SCATTERED_SLOWDOWN };
    target.wave_size() / target.processor.speeds.simd_lanes * slowdown
}

/// How many lanes beyond the first go to the most contended address.
pub fn repeats(accesses: &[LaneAccess]) -> usize {
    let mut addresses: Vec<u64> = accesses.iter().map(|each| each.address).collect();
    addresses.sort_unstable();
    addresses.chunk_by(u64::eq).map(|run| run.len() - 1).max().unwrap_or(0)
}

/// What an instruction does with the dwords of LDS that it reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LdsUse {
    Read,
    Write,
    Update,
}

/// For each four lanes of 32, their place in the order in which LDS serves a wide read. With 32 banks, lanes 0 to 3 go
/// with 20 to 23; with 64 banks, lanes 12 to 15 and 24 to 27 join them.
const INTERLEAVED_QUADS: [u8; 8] = [0, 4, 6, 2, 5, 1, 3, 7];

/// The cycles that LDS takes for an instruction, and those that it would take without bank conflicts.
#[derive(Clone, Copy, Default)]
pub struct BankCycles {
    pub taken: u32,
    pub least: u32,
}

/// The cycles that LDS takes. It serves as many lanes at once as could fill its banks, and takes a cycle for each dword
/// that they want of the busiest bank. Lanes share a dword, unless they update it. The two accesses of a `ds_read2` are
/// served one after the other. The lanes may be left renumbered.
pub fn bank_cycles(accesses: &mut [LaneAccess], usage: LdsUse, speeds: &Speeds) -> BankCycles {
    let mut cycles = BankCycles::default();
    let Some(&first) = accesses.first() else { return cycles };
    let banks = if usage == LdsUse::Read && first.bytes != 12 { speeds.lds_read_banks } else { LDS_BANKS };
    let lanes_at_once = (4 * banks / first.bytes.next_power_of_two().max(4)) as u8;
    let accesses_per_lane = accesses.iter().take_while(|each| each.lane == first.lane).count();
    if usage == LdsUse::Read && first.bytes > 8 && speeds.interleaves_wide_lds_reads {
        for each in accesses.iter_mut() {
            each.lane = each.lane & !0b11100 | INTERLEAVED_QUADS[usize::from(each.lane / 4 % 8)] << 2;
        }
        accesses.sort_by_key(|each| each.lane);
    }
    let mut served = Vec::with_capacity(2 * LANES);
    // The dword that each bank has served last spares most broadcasts the search.
    let mut latest = [0; LANES];
    let group_of = |each: &LaneAccess| each.lane >> lanes_at_once.ilog2();
    for together in accesses.chunk_by(|first, second| group_of(first) == group_of(second)) {
        for access in 0..accesses_per_lane {
            let mut depths = [0u8; LANES];
            served.clear();
            for dword in together.iter().skip(access).step_by(accesses_per_lane).flat_map(|each| each.blocks(4)) {
                let bank = (dword & u64::from(banks - 1)) as usize;
                if depths[bank] == 0 || usage == LdsUse::Update || latest[bank] != dword && !served.contains(&dword) {
                    served.push(dword);
                    latest[bank] = dword;
                    depths[bank] += 1;
                }
            }
            cycles.taken += u32::from(depths.into_iter().max().unwrap_or(0));
            cycles.least += (served.len() as u32).div_ceil(banks);
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use wavesmith_isa::Processor;

    use super::*;

    /// The other lanes that LDS serves together with `lane`: only those can read one of its dwords in the same cycle.
    fn served_with(processor: &str, usage: LdsUse, bytes: u32, lane: u8) -> Vec<u8> {
        let speeds = &Processor::named(processor).unwrap().speeds;
        let shares_cycle = |&other: &u8| {
            let mut pair = [lane.min(other), lane.max(other)].map(|lane| LaneAccess { lane, address: 0, bytes });
            bank_cycles(&mut pair, usage, speeds).taken == 1
        };
        (0..64).filter(|&other| other != lane).filter(shares_cycle).collect()
    }

    #[test]
    fn lanes_are_served_in_the_measured_groups() {
        use LdsUse::*;
        for processor in ["gfx942", "gfx1100"] {
            assert_eq!(served_with(processor, Read, 16, 0), [1, 2, 3, 20, 21, 22, 23]);
            assert_eq!(served_with(processor, Read, 16, 4), [5, 6, 7, 16, 17, 18, 19]);
            assert_eq!(served_with(processor, Read, 16, 8), [9, 10, 11, 28, 29, 30, 31]);
        }
        assert_eq!(served_with("gfx942", Read, 16, 44), [45, 46, 47, 56, 57, 58, 59]);
        assert_eq!(served_with("gfx942", Write, 16, 0), [1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(served_with("gfx1201", Read, 16, 0), [1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(served_with("gfx950", Read, 16, 0), [1, 2, 3, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25, 26, 27]);
        assert_eq!(served_with("gfx950", Read, 12, 0), [1, 2, 3, 20, 21, 22, 23]);
        assert_eq!([Read, Write].map(|usage| served_with("gfx950", usage, 8, 0).len()), [31, 15]);
    }
}
