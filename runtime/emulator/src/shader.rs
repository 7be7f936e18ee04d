//! What one wave of a graphics shader starts with, and what it leaves.

use std::sync::Mutex;

use wavesmith_isa::{Export, Features, Register, Target};
use wavesmith_loader::Fault;

use crate::UNPOISONED;
use crate::registers::Registers;
use crate::shadow::{Shadowed, ShadowedMemory};

const GDS_BYTES: usize = 1 << 16;

/// A value for each lane. A lane that is off, or whose value was never defined, has none.
pub type LaneValues = Vec<Option<u32>>;

/// The state in which the hardware starts a wave. All other registers and all LDS are uninitialised.
#[derive(Clone, Debug, Default)]
pub struct ShaderWave {
    /// The SGPRs from `s0` up. With scratch, the wave's offset in it follows them, unless that is architected.
    pub sgprs: Vec<u32>,
    /// The lanes of the VGPRs from `v0` up. A list that is shorter than the wave is repeated.
    pub vgprs: Vec<Vec<u32>>,
    /// The lanes that are on. The others of their quads are a pixel shader's helpers.
    pub exec: u64,
    /// The parameters of each primitive that the wave covers. For each attribute, and each of its four channels, they
    /// are the first vertex's value and the differences of the other two from it.
    pub parameters: Vec<Vec<u32>>,
    /// The first bytes of LDS.
    pub lds: Vec<u8>,
    pub scratch_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exported {
    pub export: Export,
    pub exec: u64,
    /// The four sources, of which some may be off.
    pub sources: [Option<LaneValues>; 4],
}

#[derive(Clone, Debug, Default)]
pub struct ShaderOutcome {
    pub exports: Vec<Exported>,
    /// The immediate of each `s_sendmsg`, with `m0` if that was defined.
    pub messages: Vec<(u16, Option<u32>)>,
    /// The registers of a shader that has returned values. One that has ended the program has none.
    pub results: Option<ShaderResults>,
    pub instructions: u64,
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShaderResults {
    pub exec: u64,
    pub sgprs: Vec<Option<u32>>,
    pub vgprs: Vec<LaneValues>,
}

/// A shader that is being run.
pub struct ShaderRun<'a> {
    pub start: &'a ShaderWave,
    /// The address just after its code.
    pub end: u64,
    pub gds: Mutex<ShadowedMemory>,
    pub outcome: Mutex<ShaderOutcome>,
}

pub fn defined_value(dword: Shadowed<u32>) -> Option<u32> {
    (dword.poison == 0).then_some(dword.value)
}

/// The values of a VGPR in the lanes that are on.
pub fn lane_values(registers: &Registers, vgpr: Register) -> LaneValues {
    let exec = registers.exec();
    let value = |lane: usize| defined_value(registers.element(vgpr, 0, lane)).filter(|_| exec >> lane & 1 != 0);
    (0..registers.wave_size()).map(value).collect()
}

impl<'a> ShaderRun<'a> {
    pub fn new(start: &'a ShaderWave, end: u64) -> Self {
        let mut gds = ShadowedMemory::new(false);
        gds.up_to(GDS_BYTES).value.fill(0);
        Self { start, end, gds: gds.into(), outcome: Mutex::default() }
    }

    /// Fills registers that hold nothing yet, and the LDS.
    pub fn set_up(&self, registers: &mut Registers, lds: &mut ShadowedMemory, target: &Target, scratch_offset: u32) {
        let start = self.start;
        let has_offset = start.scratch_bytes > 0 && !target.has(Features::ARCHITECTED_FLAT_SCRATCH);
        for (number, &value) in start.sgprs.iter().chain(has_offset.then_some(&scratch_offset)).enumerate() {
            registers.set_dword(number, Shadowed::clean(value));
        }
        for (number, values) in (0..).zip(&start.vgprs) {
            for (lane, &value) in (0..registers.wave_size()).zip(values.iter().cycle()) {
                registers.set_element(Register::vgpr(number, 1), 0, lane, Shadowed::clean(value));
            }
        }
        let all_lanes = u64::MAX >> (64 - target.wave_size());
        registers.set_scalar(Register::EXEC, Shadowed::clean(start.exec & all_lanes));
        for (address, &byte) in (0..).zip(&start.lds) {
            lds.write(address, 1, Shadowed::clean(byte.into()));
        }
    }

    pub fn record(&self, change: impl FnOnce(&mut ShaderOutcome)) {
        change(&mut self.outcome.lock().expect(UNPOISONED));
    }
}
