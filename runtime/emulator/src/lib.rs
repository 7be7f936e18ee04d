//! A device that executes the encoded bytes of GCN, CDNA and RDNA code, and reports what hardware would silently get
//! wrong.
//!
//! It shares the instruction table with the compiler, but no arithmetic, no wait logic and no hazard logic.
//!
//! From the top down: the `Emulator` is a `machine` with memory of its own. The `scheduler` starts each `work_group` of a
//! `dispatch`, and `execute` runs one `wave` over the decoded `code`. It calls the pure functions of `scalar`, `vector`
//! and `access`, and tells `checks` and `timing` what it does.

mod access;
mod checks;
mod code;
mod cost;
mod counters;
mod decode;
mod device;
mod dispatch;
mod errata;
mod execute;
mod fault;
mod findings;
mod global_races;
mod global_wave_sync;
mod host;
mod machine;
mod memory;
mod origin;
mod placement;
mod polling;
mod registers;
mod report;
mod row;
mod scalar;
mod scheduler;
mod shader;
mod shadow;
mod stopped_wave;
#[cfg(test)]
mod tests;
mod timing;
mod vector;
mod wave;
mod work_group;

pub use device::Emulator;
pub use dispatch::{Host, Submission};
pub use global_wave_sync::GlobalWaveSync;
pub use machine::{Completed, Machine};
pub use memory::{Mapping, Words};
pub use shader::{Exported, LaneValues, ShaderOutcome, ShaderResults, ShaderWave};
pub use stopped_wave::{Stepper, StoppedWave};

/// The flat address at which LDS appears.
pub const SHARED_APERTURE: u64 = 1 << 48;
/// The flat address at which scratch appears.
pub const PRIVATE_APERTURE: u64 = 2 << 48;
/// `src_flat_scratch_base`. Its low half is nearly full, so that code which loses a carry is found out.
const FLAT_SCRATCH_BASE: u64 = 1 << 62 | 0xffff_ff00;

const UNPOISONED: &str = "no thread has panicked while it held the lock";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EmulatorOptions {
    /// Whether to report poison, missing waits, hazards, races and accesses outside LDS. Without the checks, such code
    /// runs on.
    pub checks: bool,
    /// How many instructions the waves of one work-group may execute between them.
    pub instruction_budget: u64,
    /// The seed of the waves' schedule. With zero, waves take long turns in order. Any other seed gives its own order,
    /// and turns of random length.
    pub seed: u64,
}

impl Default for EmulatorOptions {
    fn default() -> Self {
        Self { checks: true, instruction_budget: 100_000_000, seed: 0 }
    }
}

/// The instructions that one wave executed, in order, each with its address in the code object.
pub type WaveTrace = Vec<(u64, wavesmith_isa::Instruction)>;
