//! Replays traces. In its turn a SIMD issues at most one instruction of each kind, each from another wave, and prefers
//! the oldest. GCN's SIMDs take turns, a cycle each; RDNA's all have one in every cycle.

use std::collections::VecDeque;

use wavesmith_isa::{Counter, Generation, Target};
use wavesmith_loader::{Cause, Profile, Timing};

use super::dependencies::{Producers, Stalls, TRACKED_PRODUCERS};
use super::fetch::{InstructionBuffer, InstructionCache};
use super::footprint::SCRATCH;
use super::memory::{Memories, Resource};
use super::profiler::{Account, Profiler};
use super::trace::Trace;
use crate::code::LoadedCode;
use crate::cost::Cost;
use crate::counters::{COUNTERS, Wait};
use crate::row::lanes;

/// When each outstanding operation finishes, soonest first.
#[derive(Default)]
struct Outstanding(VecDeque<u64>);

impl Outstanding {
    /// The time at which no more than `count` operations are left.
    fn falls_to(&self, count: u8) -> u64 {
        self.0.len().checked_sub(usize::from(count) + 1).map_or(0, |index| self.0[index])
    }

    fn add(&mut self, now: u64, done: u64) {
        self.0.drain(..self.0.partition_point(|&time| time <= now));
        self.0.insert(self.0.partition_point(|&time| time <= done), done);
    }
}

#[derive(Default)]
struct Wave {
    trace: Trace,
    /// How far each list of the trace has been replayed.
    next_cost: usize,
    next_access: usize,
    next_line: usize,
    next_run: usize,
    instructions: InstructionBuffer,
    /// The time at which the next instruction is in the buffer.
    fetched_at: u64,
    /// The slot of the wave's work-group in the compute unit.
    group: usize,
    /// The part of scratch that the wave owns. A later wave takes it over.
    scratch_slot: u64,
    ready_at: u64,
    /// The outstanding operations of each wait counter.
    counters: [Outstanding; COUNTERS.len()],
    /// A ring of the times at which the results of the wave's last ALU instructions are ready.
    results: [u64; TRACKED_PRODUCERS],
    /// How many ALU instructions the wave has issued.
    result_count: usize,
    account: Account,
}

/// The `ready_at` of a wave at a barrier.
const AT_BARRIER: u64 = u64::MAX;

impl Wave {
    fn has_ended(&self) -> bool {
        self.next_cost == self.trace.costs.len()
    }

    /// Replays the wave's next memory access, and adds it to its wait counters.
    fn start_access(&mut self, cost: Cost, now: u64, port: usize, memories: &mut Memories, generation: Generation) {
        let access = self.trace.accesses[self.next_access];
        let lines = self.trace.lines[self.next_line..][..access.lines.into()].iter();
        // The slot goes above any offset in scratch, so that resident waves share no lines there.
        let lines = lines.map(|&line| if line & SCRATCH == 0 { line } else { line | self.scratch_slot << 40 });
        self.next_access += 1;
        self.next_line += usize::from(access.lines);
        let lds_done = memories.access_lds(port, now, &access);
        let (counter, done) = match cost {
            Cost::ScalarMemory => {
                // Before gfx12, scalar memory and LDS share `lgkmcnt`.
                let counter = if generation >= Generation::Gfx12 { Counter::Scalar } else { Counter::Lds };
                (counter, memories.scalar.access(0, now, &access, lines))
            }
            Cost::Lds => (Counter::Lds, lds_done),
            _ => {
                let done = memories.vector.access(port, now, &access, lines).max(lds_done);
                if access.is_flat {
                    self.count(Counter::Lds, now, lds_done.max(memories.vector.ports[port].free_at), generation);
                }
                // Vector memory answers a wave in order.
                (access.counter, done.max(self.counters[access.counter as usize].falls_to(0)))
            }
        };
        self.count(counter, now, done, generation);
    }

    /// Adds an operation to a counter. A counter that would overflow stalls the wave.
    fn count(&mut self, counter: Counter, now: u64, done: u64, generation: Generation) {
        let outstanding = &mut self.counters[counter as usize];
        outstanding.add(now, done);
        self.ready_at = self.ready_at.max(outstanding.falls_to(counter.limit(generation)));
    }

    /// The time at which a wait is satisfied.
    fn end_of(&self, wait: Wait) -> u64 {
        let ends = COUNTERS
            .into_iter()
            .filter_map(|counter| Some(self.counters[counter as usize].falls_to(wait.count(counter)?)));
        ends.max().unwrap_or(0)
    }

    /// What a wave is waiting for while it does not get past an instruction that it has issued.
    fn cause_of_delay(&self, cost: Cost) -> Cause {
        let lds_done = |wait: Wait| {
            let done = |counter: Counter| Some(self.counters[counter as usize].falls_to(wait.count(counter)?));
            done(Counter::Lds).max(done(Counter::Scalar))
        };
        match cost {
            Cost::Wait(wait) if lds_done(wait) == Some(self.end_of(wait)) => Cause::Lds,
            Cost::Lds | Cost::ScalarMemory => Cause::Lds,
            Cost::Wait(_) | Cost::VectorMemory => Cause::VectorMemory,
            Cost::Idle { .. } => Cause::WaitStates,
            _ => Cause::Issuing,
        }
    }

    /// Charges the instruction that the wave has issued at `now`, and moves its account on to the next one.
    fn charge_issue(&mut self, profiler: &mut Profiler, cost: Cost, [now, start]: [u64; 2], pass: u64) {
        let matrix_cycles = if let Cost::Matrix { passes, .. } = cost { u64::from(passes) * pass } else { 0 };
        profiler.count(&self.account, matrix_cycles);
        profiler.charge(&mut self.account, Cause::Result, start);
        profiler.charge(&mut self.account, Cause::Issuing, now + pass);
        // A barrier is charged when it opens.
        if cost != Cost::Barrier {
            let cause = self.cause_of_delay(cost);
            profiler.charge(&mut self.account, cause, self.ready_at);
            self.account.address += u64::from(self.trace.lengths[self.next_cost]);
        }
        if cost == (Cost::Branch { is_taken: true }) {
            let target = self.trace.runs[self.next_run - 1].start;
            profiler.note_branch(self.account.address, target);
            self.account.address = target;
        }
    }

    /// Charges the time for which the next instruction has been held back, unless the wave is at a barrier or its end.
    fn charge_delay(&mut self, profiler: &mut Profiler, cause: Cause) {
        if self.ready_at != AT_BARRIER && !self.has_ended() {
            profiler.charge(&mut self.account, cause, self.ready_at);
        }
    }

    /// What the wave's next instruction waits for.
    fn stalls(&self) -> Stalls {
        self.trace.stalls.get(self.next_cost).copied().unwrap_or_default()
    }

    /// The time at which the results of all these earlier instructions are ready.
    fn results_ready(&self, producers: Producers) -> u64 {
        let place = |back: usize| (self.result_count + TRACKED_PRODUCERS - 1 - back) % TRACKED_PRODUCERS;
        lanes(producers.into()).map(|back| self.results[place(back)]).max().unwrap_or(0)
    }

    /// Empties the instruction buffer, and points it at the next run of code.
    fn start_run(&mut self, cache: &InstructionCache) {
        self.instructions = InstructionBuffer::starting_at(self.trace.runs[self.next_run].start, cache);
        self.next_run += 1;
    }

    /// Holds the wave back until its next instruction has been fetched.
    fn fetch(&mut self, now: u64, simd: usize, cache: &mut InstructionCache) {
        if let Some(&bytes) = self.trace.lengths.get(self.next_cost) {
            self.fetched_at = self.instructions.take(bytes, now, simd, cache);
            self.ready_at = self.ready_at.max(self.fetched_at);
        }
    }

    /// Goes on to the next instruction, after one that has started at `start`.
    fn advance(&mut self, start: u64) {
        if let cycles @ 1.. = self.stalls().result_cycles {
            self.results[self.result_count % TRACKED_PRODUCERS] = start + u64::from(cycles);
            self.result_count += 1;
        }
        self.next_cost += 1;
        self.ready_at = self.ready_at.max(self.results_ready(self.stalls().awaited));
    }
}

/// The port through which a SIMD issues an instruction, as a bit.
fn port(cost: Cost) -> u8 {
    match cost {
        Cost::Scalar | Cost::ScalarMemory => 1,
        Cost::Vector { .. } | Cost::Transcendental { .. } | Cost::Matrix { .. } => 2,
        Cost::VectorMemory => 4,
        Cost::Lds => 8,
        Cost::Branch { .. } => 16,
        Cost::Idle { .. } | Cost::Wait(_) | Cost::Barrier => 0,
    }
}

#[derive(Default)]
struct Simd {
    /// The resident waves, oldest first.
    waves: Vec<Wave>,
    /// Its number in the compute unit.
    index: usize,
    /// Which of the joined compute units it belongs to.
    memory_port: usize,
    vector: Resource,
    transcendental: Resource,
    matrix: Resource,
    scalar_instructions: u64,
    has_had_wave: bool,
}

/// What the SIMDs of a compute unit share.
struct Shared {
    memories: Memories,
    code: InstructionCache,
    profiler: Profiler,
}

impl Simd {
    /// Issues one turn's instructions. Says whether a wave has come to a barrier or ended.
    fn take_turn(&mut self, now: u64, shared: &mut Shared, target: &Target) -> bool {
        let Shared { memories, code, profiler } = shared;
        let mut used_ports = 0;
        let mut has_wave_stopped = false;
        let pass = u64::from(target.processor.speeds.cycles_per_pass());
        for wave in self.waves.iter_mut().filter(|wave| wave.ready_at <= now) {
            let Some(&cost) = wave.trace.costs.get(wave.next_cost) else {
                has_wave_stopped = true;
                continue;
            };
            let free_at = match cost {
                Cost::Vector { overlaps_matrix: true, .. } => self.vector.free_at,
                Cost::Transcendental { .. } => self.vector.free_at.max(self.transcendental.free_at),
                Cost::Vector { .. } | Cost::Matrix { .. } => self.vector.free_at.max(self.matrix.free_at),
                _ => now,
            };
            if used_ports & port(cost) != 0 || free_at > now {
                continue;
            }
            used_ports |= port(cost);
            if matches!(cost, Cost::Matrix { .. } | Cost::Vector { overlaps_matrix: false, .. }) {
                profiler.charge(&mut wave.account, Cause::MatrixUnit, self.matrix.free_at);
            }
            profiler.charge(&mut wave.account, Cause::OtherWaves, now);
            wave.ready_at = now + pass;
            self.scalar_instructions += u64::from(port(cost) == port(Cost::Scalar));
            let cycles = |passes: u8| u64::from(passes) * pass;
            let start = now.max(wave.results_ready(wave.stalls().stalled_on));
            match cost {
                Cost::Scalar | Cost::Branch { is_taken: false } => {}
                Cost::Branch { is_taken: true } => wave.start_run(code),
                Cost::Vector { passes, .. } => wave.ready_at = self.vector.occupy(start, cycles(passes)),
                Cost::Transcendental { passes, issue_passes } => {
                    self.transcendental.occupy(start, cycles(passes));
                    wave.ready_at = self.vector.occupy(start, cycles(issue_passes));
                }
                Cost::Matrix { passes, overlaps_valu } => {
                    self.matrix.occupy(start, cycles(passes));
                    self.vector.occupy(start, cycles(if overlaps_valu { 1 } else { passes }));
                }
                Cost::Idle { passes } => wave.ready_at = now + cycles(passes),
                Cost::Wait(wait) => wave.ready_at = wave.ready_at.max(wave.end_of(wait)),
                Cost::Barrier => (wave.ready_at, has_wave_stopped) = (AT_BARRIER, true),
                Cost::ScalarMemory | Cost::Lds | Cost::VectorMemory => {
                    profiler.count_access(&wave.account, &wave.trace.accesses[wave.next_access]);
                    wave.start_access(cost, now, self.memory_port, memories, target.generation())
                }
            }
            wave.charge_issue(profiler, cost, [now, start], pass);
            wave.advance(start);
            wave.charge_delay(profiler, Cause::Result);
            wave.fetch(now, self.index, code);
            wave.charge_delay(profiler, Cause::Fetch);
        }
        if has_wave_stopped {
            self.waves.retain(|wave| wave.ready_at > now || !wave.has_ended());
        }
        has_wave_stopped
    }
}

/// How many SIMDs have their turn in one cycle. Those that take turns share a scalar unit, and a port for fetching.
fn issuing_simds(target: &Target) -> u64 {
    u64::from(target.processor.simds_per_compute_unit) / u64::from(target.processor.speeds.cycles_per_pass())
}

pub struct ComputeUnit {
    now: u64,
    simds: Vec<Simd>,
    shared: Shared,
    target: Target,
    /// Whether each slot for a work-group is taken.
    group_slots: Vec<bool>,
    /// The most waves that have been resident at once.
    most_waves: u64,
}

impl ComputeUnit {
    /// Makes a compute unit with room for this many work-groups at once.
    pub fn new(target: &Target, groups: u32) -> Self {
        let simd = |index: u32| Simd {
            index: index as usize,
            memory_port: (index % target.processor.joined_compute_units) as usize,
            ..Simd::default()
        };
        Self {
            now: 0,
            simds: (0..target.processor.simds_per_compute_unit).map(simd).collect(),
            shared: Shared {
                memories: Memories::new(target.processor),
                code: InstructionCache::new(target.processor.speeds.fetch, issuing_simds(target) as usize),
                profiler: Profiler::default(),
            },
            target: *target,
            group_slots: vec![false; groups.max(1) as usize],
            most_waves: 0,
        }
    }

    /// Starts a work-group as soon as there is room, each wave on the SIMD that has fewest.
    pub fn admit(&mut self, traces: Vec<Trace>) {
        if self.most_waves == 0 {
            self.shared.code.warm(traces.iter().flat_map(|trace| &trace.runs));
        }
        let group = loop {
            match self.group_slots.iter().position(|&is_taken| !is_taken) {
                Some(slot) => break slot,
                None => self.run_cycle(),
            }
        };
        self.group_slots[group] = true;
        for (index, trace) in traces.into_iter().enumerate() {
            let scratch_slot = (index * self.group_slots.len() + group) as u64;
            if let Some(simd) = self.simds.iter_mut().min_by_key(|simd| simd.waves.len()) {
                let account = Account { address: trace.runs[0].start, charged_until: self.now };
                let mut wave = Wave { trace, group, scratch_slot, account, ..Wave::default() };
                wave.start_run(&self.shared.code);
                wave.fetch(self.now, simd.index, &mut self.shared.code);
                wave.charge_delay(&mut self.shared.profiler, Cause::Fetch);
                simd.has_had_wave = true;
                simd.waves.push(wave);
            }
        }
        self.most_waves = self.most_waves.max(self.simds.iter().map(|simd| simd.waves.len() as u64).sum());
    }

    /// Runs until the last wave has left.
    pub fn finish(mut self, loaded: &LoadedCode) -> (Timing, Profile) {
        while self.group_slots.contains(&true) {
            self.run_cycle();
        }
        let total = |figure: fn(&Simd) -> u64| self.simds.iter().map(figure).sum::<u64>();
        let mean = |units: &[Resource]| units.iter().map(|unit| unit.busy_cycles).sum::<u64>() / units.len() as u64;
        let Shared { memories, code, profiler } = self.shared;
        let cold_start_cycles = code.cold_start_cycles();
        let timing = Timing {
            cycles: self.now.saturating_sub(1) + cold_start_cycles,
            cold_start_cycles,
            instruction_misses: code.misses,
            resident_waves: self.most_waves,
            vector_cycles: total(|simd| simd.vector.busy_cycles) / self.simds.len() as u64,
            matrix_cycles: total(|simd| simd.matrix.busy_cycles) / self.simds.len() as u64,
            scalar_cycles: total(|simd| simd.scalar_instructions) / issuing_simds(&self.target),
            lds_cycles: mean(&memories.lds),
            memory_cycles: mean(&memories.vector.ports).max(mean(&memories.vector.links_to_l2)),
        };
        (timing, profiler.finish(loaded, self.now * total(|simd| simd.has_had_wave.into())))
    }

    fn run_cycle(&mut self) {
        let period = u64::from(self.target.processor.speeds.cycles_per_pass());
        let mut has_wave_stopped = false;
        for simd in self.simds.iter_mut().skip((self.now % period) as usize).step_by(period as usize) {
            has_wave_stopped |= simd.take_turn(self.now, &mut self.shared, &self.target);
        }
        self.now += 1;
        if has_wave_stopped {
            self.update_groups();
        }
    }

    /// Frees the slots of the work-groups that have ended, and opens the barriers that all waves have reached.
    fn update_groups(&mut self) {
        let mut is_running = vec![false; self.group_slots.len()];
        self.group_slots.fill(false);
        for wave in self.simds.iter().flat_map(|simd| &simd.waves) {
            self.group_slots[wave.group] = true;
            is_running[wave.group] |= wave.ready_at != AT_BARRIER;
        }
        for wave in self.simds.iter_mut().flat_map(|simd| &mut simd.waves).filter(|wave| !is_running[wave.group]) {
            wave.ready_at = self.now.max(wave.fetched_at);
            self.shared.profiler.charge(&mut wave.account, Cause::Barrier, wave.ready_at);
            wave.account.address += u64::from(wave.trace.lengths[wave.next_cost - 1]);
        }
    }
}
