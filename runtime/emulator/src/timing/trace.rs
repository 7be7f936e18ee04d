//! What a wave's instructions ask of the hardware, in the order in which they ran.

use wavesmith_isa::{CacheScope, Counter, Features, Flags, Format, Instruction, Opcode, Target, ValueType};

use super::dependencies::{Needs, Tracker};
use super::footprint::{self, Touch};
use super::{SCALAR_BYTES_PER_CYCLE, SCALAR_LINE_BYTES};
use crate::access::Location;
use crate::code::Step;
use crate::counters::{Wait, vector_counter};

/// What an instruction takes, as far as its operands' values do not matter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    Scalar,
    Vector {
        passes: u8,
    },
    /// On RDNA these have a unit of their own, and leave the vector ALU free after `issue_passes`.
    Transcendental {
        passes: u8,
        issue_passes: u8,
    },
    /// `is_beside` the vector ALU, which is then free after one pass.
    Matrix {
        passes: u8,
        is_beside: bool,
    },
    Branch {
        is_taken: bool,
    },
    Idle {
        passes: u8,
    },
    Wait(Wait),
    Barrier,
    /// These three each have an [`Access`].
    ScalarMemory,
    Lds,
    VectorMemory,
}

impl Cost {
    pub fn of(instruction: &Instruction, target: &Target) -> Self {
        let (opcode, immediate) = (instruction.opcode, instruction.modifiers.immediate);
        let passes = instruction.passes(target) as u8;
        if let Some(shape) = instruction.matrix_shape() {
            return Self::Matrix { passes, is_beside: shape.is_xdl(target) };
        }
        if let Some(wait) = Wait::of(instruction, target.generation()) {
            return Self::Wait(wait);
        }
        let has_own_unit = target.has(Features::WAVE_MODES)
            && opcode.has(Flags::TRANSCENDENTAL)
            && !opcode.has_operand(ValueType::F64);
        match (opcode, opcode.format()) {
            (Opcode::SEndpgm, _) => Self::Wait(Wait::EVERYTHING),
            (Opcode::SBarrier | Opcode::SBarrierWait, _) => Self::Barrier,
            _ if opcode.has(Flags::WAVE_MATRIX) => Self::Matrix { passes, is_beside: false },
            _ if has_own_unit => Self::Transcendental { passes, issue_passes: passes / 4 },
            (Opcode::SNop, _) => Self::Idle { passes: 1 + (immediate & 15) as u8 },
            _ if opcode.has(Flags::BRANCH) => Self::Branch { is_taken: false },
            (_, Format::Sopp) => Self::Idle { passes: 1 },
            (_, Format::Smem) => Self::ScalarMemory,
            (_, Format::Ds) => Self::Lds,
            (_, format) if format.is_vector_memory() => Self::VectorMemory,
            (_, format) if format.is_vector_alu() => Self::Vector { passes },
            _ => Self::Scalar,
        }
    }
}

/// What an access does with the first cache on its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caching {
    Read,
    WriteThrough,
    Bypass,
}

/// One execution of a memory instruction.
#[derive(Clone, Copy)]
pub struct Access {
    pub caching: Caching,
    /// How many of the trace's lines are its own.
    pub lines: u16,
    /// How long it holds its cache.
    pub cache_cycles: u16,
    /// How long it holds LDS.
    pub lds_cycles: u16,
    /// The cycles that L2 needs for atomics on one address, after the first.
    pub repeats: u8,
    /// Whether a vector memory instruction counts in `lgkmcnt` too.
    pub is_flat: bool,
    /// That of a vector memory instruction.
    pub counter: Counter,
}

#[derive(Default)]
pub struct Trace {
    pub costs: Vec<Cost>,
    /// On RDNA, one for each cost.
    pub needs: Vec<Needs>,
    pub accesses: Vec<Access>,
    /// Addresses of cache lines. Those in scratch have [`footprint::SCRATCH`] set, and count from the wave's own.
    pub lines: Vec<u64>,
}

pub struct Recorder {
    pub trace: Trace,
    /// Whose accesses are being noted.
    pub lane: usize,
    /// Those of the instruction that is being executed.
    lds: Vec<Touch>,
    memory: Vec<Touch>,
    wave_size: u32,
    /// `None` on GCN, where a result is there by the wave's next turn.
    tracker: Option<Tracker>,
}

impl Recorder {
    pub fn new(target: &Target) -> Self {
        let (trace, lds, memory) = Default::default();
        let tracker = target.has(Features::WAVE_MODES).then(Tracker::new);
        Self { trace, lane: 0, lds, memory, wave_size: target.wave_size(), tracker }
    }

    #[inline(never)]
    pub fn touch(&mut self, location: Location, bytes: u32) {
        let lane = self.lane as u8;
        match location {
            Location::Global(address) => self.memory.push(Touch { lane, address, bytes }),
            Location::Lds(address) => self.lds.push(Touch { lane, address: address.into(), bytes }),
            Location::Scratch { lane, offset } => {
                self.memory.extend(footprint::in_scratch(lane, offset, bytes, self.wave_size))
            }
            Location::Nowhere => {}
        }
    }

    /// Notes an instruction that has just been executed.
    pub fn finish(&mut self, step: &Step, has_jumped: bool, target: &Target) {
        let (instruction, cost) = (&step.instruction, step.cost);
        match &mut self.tracker {
            // It is issued together with the instruction before it.
            Some(tracker) if instruction.opcode == Opcode::SDelayAlu => {
                return tracker.note_delay(instruction.modifiers.immediate);
            }
            Some(tracker) => self.trace.needs.push(tracker.issue(step, target)),
            None => {}
        }
        if matches!(cost, Cost::ScalarMemory | Cost::Lds | Cost::VectorMemory) {
            let access = self.access(instruction, cost, target);
            self.trace.accesses.push(access);
            self.lds.clear();
            self.memory.clear();
        }
        self.trace.costs.push(if has_jumped { Cost::Branch { is_taken: true } } else { cost });
    }

    fn access(&mut self, instruction: &Instruction, cost: Cost, target: &Target) -> Access {
        let (opcode, modifiers, speeds) = (instruction.opcode, &instruction.modifiers, &target.processor.speeds);
        let is_atomic = opcode.has(Flags::ATOMIC);
        let is_coherent = match () {
            _ if target.has(Features::CACHE_SCOPES) => modifiers.scc,
            _ if target.has(Features::TEMPORAL_HINTS) => modifiers.scope > CacheScope::ComputeUnit,
            _ => modifiers.glc,
        };
        let line_bytes = if cost == Cost::ScalarMemory { SCALAR_LINE_BYTES } else { speeds.cache_line_bytes.into() };
        let lines = footprint::lines(&self.memory, line_bytes);
        let cache_cycles = match cost {
            Cost::ScalarMemory => self.memory.first().map_or(1, |touch| touch.bytes.div_ceil(SCALAR_BYTES_PER_CYCLE)),
            _ => {
                footprint::address_cycles(&self.memory, opcode.format() == Format::Mimg, target).max(lines.len() as u32)
            }
        };
        let mut lds_cycles = footprint::bank_cycles(&self.lds, speeds.lds_banks, is_atomic);
        if cost == Cost::Lds {
            // The address and the data reach LDS 32 lanes a cycle.
            let sent = instruction.use_registers().filter(|register| register.is_vector());
            lds_cycles = lds_cycles
                .max(self.wave_size / 32 * sent.map(|register| u32::from(register.dwords)).sum::<u32>().max(1));
        }
        self.trace.lines.extend(&lines);
        Access {
            caching: match opcode.has(Flags::STORE) {
                _ if is_atomic || is_coherent => Caching::Bypass,
                true => Caching::WriteThrough,
                false => Caching::Read,
            },
            lines: lines.len() as u16,
            cache_cycles: cache_cycles as u16,
            lds_cycles: lds_cycles as u16,
            repeats: if is_atomic { footprint::repeats(&self.memory) as u8 } else { 0 },
            counter: vector_counter(instruction, target.generation()),
            is_flat: opcode.format() == Format::Flat,
        }
    }
}
