//! Decides how many of a bank's registers assignment may use, which is a trade between occupancy and moves.

use super::file::RegisterFile;
use super::pressure::Demand;
use super::register_set::RegisterSet;
use crate::analysis::occupancy::{Pressure, free_limit, occupancy};
use crate::mir::{Bank, Function};

/// The cost of executing 1% more instructions, relative to that of losing 1% of the waves. So 2.5% more instructions
/// are taken to cost as much as going from ten waves to nine.
const MOVE_WEIGHT: u64 = 4;

/// Some registers of a file, and the occupancy that using all of them leaves.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub registers: RegisterSet,
    waves: u32,
}

impl Allowance {
    /// The registers that can hold the peak without lowering the occupancy any further. The function
    /// needs `set_aside` more for its whole-wave values.
    pub fn for_peak(function: &Function, file: &RegisterFile, peak: Demand, set_aside: u32) -> Allowance {
        let mut pressure = Pressure::default();
        pressure[file.bank] = needed_anyway(function, file, peak, set_aside) as i32;
        if file.bank == Bank::Vector && function.target.processor.agprs > 0 {
            pressure[Bank::Accumulator] = function.registers_used(Bank::Accumulator) as i32;
        }
        let mut waves = occupancy(function, pressure);
        if file.bank == Bank::Scalar {
            waves = waves.min(function.budget.aimed_waves);
        }
        let count = free_limit(function, pressure, waves)[file.bank] as usize;
        let within_limit = RegisterSet::of(file.usable.iter().take(count));
        // The whole-wave values will need the highest of those that survive calls.
        let preserved = within_limit & file.preserved;
        let for_whole_wave = RegisterSet::of(preserved.iter().skip(preserved.len().saturating_sub(set_aside) as usize));
        Allowance { registers: within_limit & !for_whole_wave, waves }
    }

    /// Whether a larger allowance costs less than the moves that fitting in this one takes. `moves` counts each move
    /// as often as its block is thought to run.
    pub fn is_worse_than(self, larger: Allowance, moves: u64, function: &Function) -> bool {
        let executed: u64 = function.blocks.values().map(|block| block.frequency() * block.insts.len() as u64).sum();
        let lost_waves = u64::from(self.waves.saturating_sub(larger.waves));
        moves * MOVE_WEIGHT * u64::from(self.waves) > executed * lost_waves
    }
}

/// How many usable registers the function takes however it is allocated. Beside the peak, the calling convention and
/// the callees set a floor.
fn needed_anyway(function: &Function, file: &RegisterFile, peak: Demand, set_aside: u32) -> u32 {
    let count_through =
        |number: Option<u32>| number.map_or(0, |number| (file.usable & RegisterSet::below(number + 1)).len());
    let mut needed = peak.anywhere + set_aside;
    if !function.is_entry_function() || function.frame.has_calls {
        needed = needed.max(count_through(file.named_by_operands(function).highest()));
    }
    if function.frame.has_calls {
        let is_clobbered = |&number: &u32| function.call_clobbers.touches(file.register(number, 1).first);
        let last_clobbered = file.usable.iter().filter(is_clobbered).last();
        let last_preserved = file.preserved.iter().take((peak.across_call + set_aside) as usize).last();
        needed = needed.max(count_through(last_clobbered.max(last_preserved)));
    }
    needed
}
