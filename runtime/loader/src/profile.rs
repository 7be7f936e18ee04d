//! Where the waves of a launch spend their modelled cycles. No figure here was measured on a GPU.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut, Range};

/// What a wave does in a cycle. All but the first are stalls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Issuing,
    VectorMemory,
    /// LDS or scalar memory, which share a wait counter before gfx12.
    Lds,
    Barrier,
    /// On RDNA, the result of an earlier ALU instruction.
    Result,
    /// The wait states of `s_nop`.
    WaitStates,
    MatrixUnit,
    /// Another wave has the unit or the turn to issue.
    OtherWaves,
    Fetch,
}

impl Cause {
    pub const ALL: [Cause; 9] = {
        use Cause::*;
        [Issuing, VectorMemory, Lds, Barrier, Result, WaitStates, MatrixUnit, OtherWaves, Fetch]
    };

    pub fn name(self) -> &'static str {
        match self {
            Cause::Issuing => "issuing",
            Cause::VectorMemory => "vector memory",
            Cause::Lds => "LDS or scalar memory",
            Cause::Barrier => "barrier",
            Cause::Result => "ALU result",
            Cause::WaitStates => "wait states",
            Cause::MatrixUnit => "matrix unit",
            Cause::OtherWaves => "other waves",
            Cause::Fetch => "fetch",
        }
    }
}

/// Cycles for each [`Cause`], summed over the waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaveCycles([u64; Cause::ALL.len()]);

impl WaveCycles {
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn stalled(&self) -> u64 {
        self.total() - self[Cause::Issuing]
    }

    /// The causes that have any cycles, the greatest first.
    pub fn by_size(&self) -> Vec<(Cause, u64)> {
        let mut causes: Vec<_> = Cause::ALL.into_iter().zip(self.0).filter(|&(_, cycles)| cycles > 0).collect();
        causes.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
        causes
    }

    pub fn main_stall(&self) -> Option<Cause> {
        self.by_size().into_iter().map(|(cause, _)| cause).find(|&cause| cause != Cause::Issuing)
    }
}

impl Index<Cause> for WaveCycles {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for WaveCycles {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}

impl AddAssign for WaveCycles {
    fn add_assign(&mut self, other: WaveCycles) {
        self.0 = std::array::from_fn(|cause| self.0[cause] + other.0[cause]);
    }
}

/// What the pattern of a memory instruction's addresses has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessCosts {
    /// The cycles that LDS has spent beyond those of an access without bank conflicts.
    pub bank_conflict_cycles: u64,
    /// The cache lines that vector accesses of global memory have touched.
    pub cache_lines: u64,
    /// How many fewer they would have touched, had the lanes' bytes been side by side.
    pub excess_cache_lines: u64,
}

impl AddAssign for AccessCosts {
    fn add_assign(&mut self, other: AccessCosts) {
        self.bank_conflict_cycles += other.bank_conflict_cycles;
        self.cache_lines += other.cache_lines;
        self.excess_cache_lines += other.excess_cache_lines;
    }
}

/// One instruction's part of a [`Profile`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstructionProfile {
    /// The address in the code object.
    pub address: u64,
    /// The address, the function and the instruction, as a fault shows them.
    pub description: String,
    pub executions: u64,
    /// The cycles in which waves issued this instruction, or waited at it.
    pub cycles: WaveCycles,
    /// The cycles for which it has held a matrix unit.
    pub matrix_cycles: u64,
    pub accesses: AccessCosts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// The instructions that were executed, sorted by address.
    pub instructions: Vec<InstructionProfile>,
    /// The addresses from the target of each backward jump to the end of that jump.
    pub loops: Vec<Range<u64>>,
    /// The launch's cycles, times the number of SIMDs that had a wave.
    pub simd_cycles: u64,
}

/// The innermost loop that does at least half of the matrix work in loops or, without any, takes half of their time.
#[derive(Clone, Debug, PartialEq)]
pub struct HotLoop {
    pub addresses: Range<u64>,
    pub cycles: WaveCycles,
    /// The loop's share of the waves' time.
    pub share_of_time: f64,
    /// The share of that time in which the matrix units are busy.
    pub matrix_share: f64,
}

impl Profile {
    fn within(&self, addresses: &Range<u64>) -> &[InstructionProfile] {
        let index_of = |address: u64| self.instructions.partition_point(|instruction| instruction.address < address);
        &self.instructions[index_of(addresses.start)..index_of(addresses.end)]
    }

    fn sum(instructions: &[InstructionProfile]) -> (WaveCycles, u64) {
        let (mut cycles, mut matrix_cycles) = (WaveCycles::default(), 0);
        for instruction in instructions {
            cycles += instruction.cycles;
            matrix_cycles += instruction.matrix_cycles;
        }
        (cycles, matrix_cycles)
    }

    pub fn cycles(&self) -> WaveCycles {
        Profile::sum(&self.instructions).0
    }

    pub fn hot_loop(&self) -> Option<HotLoop> {
        let loops: Vec<_> = self.loops.iter().map(|range| (range, Profile::sum(self.within(range)))).collect();
        let has_matrices = loops.iter().any(|&(_, (_, matrix_cycles))| matrix_cycles > 0);
        let work =
            |(cycles, matrix_cycles): (WaveCycles, u64)| if has_matrices { matrix_cycles } else { cycles.total() };
        let most_work = loops.iter().map(|&(_, sums)| work(sums)).max()?;
        let hot = loops.into_iter().filter(|&(_, sums)| 2 * work(sums) >= most_work);
        let (addresses, (cycles, matrix_cycles)) = hot.min_by_key(|(range, _)| range.end - range.start)?;
        let share_of_time = cycles.total() as f64 / self.cycles().total() as f64;
        let matrix_share = matrix_cycles as f64 / (self.simd_cycles as f64 * share_of_time);
        Some(HotLoop { addresses: addresses.clone(), cycles, share_of_time, matrix_share })
    }
}

/// A line for each instruction, with tabs between its figures.
impl fmt::Display for Profile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "executions\t{}\tinstruction", Cause::ALL.map(Cause::name).join("\t"))?;
        for InstructionProfile { description, executions, cycles, .. } in &self.instructions {
            let cells = cycles.0.map(|cycles| cycles.to_string()).join("\t");
            writeln!(out, "{executions}\t{cells}\t{}", description.escape_debug())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A profile of instructions of four bytes, each with its waves' cycles and its cycles in the matrix unit.
    fn profile(instructions: &[(u64, u64)], loops: &[Range<u64>]) -> Profile {
        let instruction = |(index, &(time, matrix_cycles)): (u64, &(u64, u64))| {
            let mut cycles = WaveCycles::default();
            cycles[Cause::Issuing] = time;
            InstructionProfile { address: 4 * index, cycles, matrix_cycles, ..InstructionProfile::default() }
        };
        let simd_cycles = instructions.iter().map(|&(time, _)| time).sum();
        Profile { instructions: (0..).zip(instructions).map(instruction).collect(), loops: loops.to_vec(), simd_cycles }
    }

    #[test]
    fn the_hot_loop_is_the_innermost_with_half_of_the_time() {
        let nest = [0..12, 4..8];
        assert_eq!(profile(&[(10, 0), (80, 0), (10, 0)], &nest).hot_loop().unwrap().addresses, 4..8);
        assert_eq!(profile(&[(40, 0), (20, 0), (40, 0)], &nest).hot_loop().unwrap().addresses, 0..12);
        assert_eq!(profile(&[(40, 0)], &[]).hot_loop(), None);
    }

    #[test]
    fn matrix_work_outranks_time() {
        let hot = profile(&[(300, 0), (100, 75)], &[0..4, 4..8]).hot_loop().unwrap();
        assert_eq!((hot.addresses, hot.share_of_time, hot.matrix_share), (4..8, 0.25, 0.75));
    }
}
