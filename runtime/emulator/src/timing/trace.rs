//! What a wave's instructions ask of the hardware, in the order in which they ran.

use std::ops::Range;

use wavesmith_isa::{CacheScope, Counter, Features, Flags, Format, Instruction, Opcode, Target};

use super::dependencies::{Scoreboard, Stalls};
use super::footprint::{self, LaneAccess, LdsUse};
use super::{SCALAR_BYTES_PER_CYCLE, SCALAR_LINE_BYTES};
use crate::access::Location;
use crate::code::Decoded;
use crate::cost::Cost;
use crate::counters::vector_counter;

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
    /// How many of the trace's cache lines belong to this access.
    pub lines: u16,
    /// For how many cycles the access occupies its cache.
    pub cache_cycles: u16,
    /// For how many cycles the access occupies LDS.
    pub lds_cycles: u16,
    /// How many of those cycles are due to bank conflicts.
    pub conflict_cycles: u16,
    /// How many of the lines are due to scattered addresses, if this is a vector access of global memory.
    pub excess_lines: Option<u16>,
    /// The cycles that L2 needs for atomics on one address, after the first.
    pub repeats: u8,
    /// Whether a vector memory instruction counts in `lgkmcnt` too.
    pub is_flat: bool,
    /// The wait counter of a vector memory instruction.
    pub counter: Counter,
}

/// One wave's instructions as the timing model sees them: a cost for each, and an access for each memory instruction.
#[derive(Default)]
pub struct Trace {
    pub costs: Vec<Cost>,
    /// The bytes of each instruction, with those of any `s_delay_alu` before it.
    pub lengths: Vec<u8>,
    /// The addresses of the code that was executed from each jump to the next.
    pub runs: Vec<Range<u64>>,
    /// On RDNA, what each instruction waits for.
    pub stalls: Vec<Stalls>,
    pub accesses: Vec<Access>,
    /// Addresses of cache lines. Those in scratch have [`footprint::SCRATCH`] set, and count from the wave's own.
    pub lines: Vec<u64>,
}

/// How many rounds of one wait [`Recorder::limit_spinning`] keeps.
const KEPT_ROUNDS: u32 = 256;

/// How long each list of a trace was at some time, and where the wave stood.
#[derive(Clone, Copy)]
struct Mark {
    address: u64,
    instructions: usize,
    runs: usize,
    accesses: usize,
    lines: usize,
}

impl Trace {
    fn mark(&self) -> Mark {
        Mark {
            address: self.runs.last().map_or(0, |run| run.end),
            instructions: self.costs.len(),
            runs: self.runs.len(),
            accesses: self.accesses.len(),
            lines: self.lines.len(),
        }
    }

    fn truncate(&mut self, mark: Mark) {
        self.costs.truncate(mark.instructions);
        self.lengths.truncate(mark.instructions);
        self.stalls.truncate(mark.instructions);
        self.accesses.truncate(mark.accesses);
        self.lines.truncate(mark.lines);
        self.runs.truncate(mark.runs);
        self.runs[mark.runs - 1].end = mark.address;
    }
}

pub struct Recorder {
    pub trace: Trace,
    /// The lane whose accesses are being recorded.
    pub lane: usize,
    /// The LDS accesses of the instruction that is being executed; `memory` has its others.
    lds: Vec<LaneAccess>,
    memory: Vec<LaneAccess>,
    wave_size: u32,
    /// The bytes of the `s_delay_alu`s since the last other instruction.
    delay_bytes: u8,
    /// There is no scoreboard on GCN, where a result is ready by the wave's next turn.
    scoreboard: Option<Scoreboard>,
    /// How many rounds the wave has spun without news, and the end of the last that is kept.
    spin: Option<(u32, Mark)>,
}

impl Recorder {
    /// Makes a recorder for a wave that starts at the address `entry`.
    pub fn new(target: &Target, entry: u64) -> Self {
        let (mut trace, lds, memory): (Trace, _, _) = Default::default();
        trace.runs.push(entry..entry);
        let scoreboard = target.has_rdna_pipeline().then(Scoreboard::new);
        Self { trace, lane: 0, lds, memory, wave_size: target.wave_size(), delay_bytes: 0, scoreboard, spin: None }
    }

    /// Notes that the wave spins, and forgets the later rounds of a long wait. The trace would otherwise grow for as
    /// long as the host takes.
    pub fn limit_spinning(&mut self) {
        let now = self.trace.mark();
        match self.spin {
            None => self.spin = Some((1, now)),
            Some((rounds, _)) if rounds < KEPT_ROUNDS => self.spin = Some((rounds + 1, now)),
            // A loop may poll in several places, and only whole rounds can go.
            Some((_, kept)) if kept.address != now.address => {}
            // The other waves keep their barriers, so this one must too.
            Some((rounds, kept)) if self.trace.costs[kept.instructions..].contains(&Cost::Barrier) => {
                self.spin = Some((rounds, now));
            }
            Some((_, kept)) => self.trace.truncate(kept),
        }
    }

    /// Notes that the wave has seen something new, so that it no longer spins.
    pub fn end_spinning(&mut self) {
        self.spin = None;
    }

    #[inline(never)]
    pub fn record(&mut self, location: Location, bytes: u32) {
        let lane = self.lane as u8;
        match location {
            Location::Global(address) => self.memory.push(LaneAccess { lane, address, bytes }),
            Location::Lds(address) => self.lds.push(LaneAccess { lane, address: address.into(), bytes }),
            Location::Scratch { lane, offset } => {
                self.memory.extend(footprint::in_scratch(lane, offset, bytes, self.wave_size))
            }
            Location::Nowhere => {}
        }
    }

    /// Notes an instruction that has just been executed at `cost`, and after which the wave goes on at `next`.
    pub fn finish(&mut self, decoded: &Decoded, cost: Cost, next: u64, target: &Target) {
        /// A longer run of `s_delay_alu` counts as this many bytes, so that it fits in the instruction buffer.
        const MAX_DELAY_BYTES: u8 = 64;
        let instruction = &decoded.instruction;
        let run = self.trace.runs.last_mut().expect("the first run starts with the wave");
        run.end += decoded.bytes;
        let has_jumped = run.end != next;
        if has_jumped {
            self.trace.runs.push(next..next);
        }
        match &mut self.scoreboard {
            // An `s_delay_alu` is issued together with the instruction before it.
            Some(scoreboard) if instruction.opcode == Opcode::SDelayAlu => {
                self.delay_bytes = MAX_DELAY_BYTES.min(self.delay_bytes + decoded.bytes as u8);
                return scoreboard.note_delay(instruction.modifiers.immediate);
            }
            Some(scoreboard) => self.trace.stalls.push(scoreboard.issue(decoded, target)),
            None => {}
        }
        if matches!(cost, Cost::ScalarMemory | Cost::Lds | Cost::VectorMemory) {
            let access = self.access(instruction, cost, target);
            self.trace.accesses.push(access);
            self.lds.clear();
            self.memory.clear();
        }
        self.trace.costs.push(if has_jumped { Cost::Branch { is_taken: true } } else { cost });
        self.trace.lengths.push(std::mem::take(&mut self.delay_bytes) + decoded.bytes as u8);
    }

    fn access(&mut self, instruction: &Instruction, cost: Cost, target: &Target) -> Access {
        let opcode = instruction.opcode;
        let modifiers = &instruction.modifiers;
        let speeds = &target.processor.speeds;
        let is_atomic = opcode.has(Flags::ATOMIC);
        // An access that must be coherent beyond the compute unit bypasses the first cache.
        let is_coherent = if target.has(Features::CACHE_SCOPES) {
            modifiers.scc
        } else if target.has(Features::TEMPORAL_HINTS) {
            modifiers.scope > CacheScope::ComputeUnit
        } else {
            modifiers.glc
        };
        let line_bytes = if cost == Cost::ScalarMemory { SCALAR_LINE_BYTES } else { speeds.cache_line_bytes.into() };
        let lines = footprint::lines(&self.memory, line_bytes);
        let cache_cycles = match cost {
            Cost::ScalarMemory => self.memory.first().map_or(1, |touch| touch.bytes.div_ceil(SCALAR_BYTES_PER_CYCLE)),
            _ => {
                footprint::address_cycles(&self.memory, opcode.format() == Format::Mimg, target).max(lines.len() as u32)
            }
        };
        let lds_use = if is_atomic {
            LdsUse::Update
        } else if opcode.has(Flags::STORE) || opcode.has(Flags::TO_LDS) {
            LdsUse::Write
        } else {
            LdsUse::Read
        };
        let banks = footprint::bank_cycles(&mut self.lds, lds_use, speeds);
        let mut sending_cycles = 0;
        if cost == Cost::Lds {
            // The address and the data reach LDS 32 lanes a cycle.
            let sent = instruction.use_registers().filter(|register| register.is_vector());
            sending_cycles = self.wave_size / 32 * sent.map(|register| u32::from(register.dwords)).sum::<u32>().max(1);
        }
        let lds_cycles = banks.taken.max(sending_cycles);
        let is_global = cost == Cost::VectorMemory
            && opcode.format() != Format::Mimg
            && lines.iter().all(|line| line & footprint::SCRATCH == 0);
        self.trace.lines.extend(&lines);
        Access {
            caching: if is_atomic || is_coherent {
                Caching::Bypass
            } else if opcode.has(Flags::STORE) {
                Caching::WriteThrough
            } else {
                Caching::Read
            },
            lines: lines.len() as u16,
            cache_cycles: cache_cycles as u16,
            lds_cycles: lds_cycles as u16,
            conflict_cycles: (lds_cycles - banks.least.max(sending_cycles)) as u16,
            excess_lines: is_global.then(|| footprint::excess_lines(&self.memory, lines.len(), line_bytes) as u16),
            repeats: if is_atomic { footprint::repeats(&self.memory) as u8 } else { 0 },
            counter: vector_counter(instruction, target.generation()),
            is_flat: opcode.format() == Format::Flat,
        }
    }
}

#[test]
fn a_long_wait_is_cut_to_whole_rounds() {
    let target: Target = "gfx900".parse().unwrap();
    let nop = Decoded::new(Instruction::new(Opcode::SNop, &[], &[]), &target);
    let mut recorder = Recorder::new(&target, 0);
    let mut spin = |rounds: u32| {
        for _ in 0..rounds {
            recorder.finish(&nop, nop.cost, 4, &target);
            recorder.limit_spinning();
            recorder.finish(&nop, nop.cost, 0, &target);
        }
        recorder.end_spinning();
        let Trace { costs, lengths, runs, .. } = &recorder.trace;
        assert!(runs[..runs.len() - 1].iter().all(|run| *run == (0..8)));
        [costs.len() / 2, lengths.len() / 2, runs.len() - 1].map(|count| count as u32)
    };
    assert_eq!(spin(10), [10; 3]);
    assert_eq!(spin(10 * KEPT_ROUNDS), [10 + KEPT_ROUNDS; 3]);
}
