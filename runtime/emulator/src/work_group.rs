//! A work-group that has started: gives its waves their turns, and holds what they share.

use wavesmith_loader::{Fault, Statistics};

use crate::UNPOISONED;
use crate::checks::Races;
use crate::dispatch::{Dispatch, SCRATCH_ADDRESS, has_too_few_initial_sgprs};
use crate::execute::{AccessState, Executor, PendingLdsLoad};
use crate::fault::{FaultKind, PendingFault};
use crate::findings::GroupFindings;
use crate::global_races::GroupOrder;
use crate::registers::Registers;
use crate::shadow::ShadowedMemory;
use crate::timing::ComputeUnit;
use crate::vector::alu::OperandBuffers;
use crate::wave::{State, Wave};

/// How many instructions a wave executes before the next has its turn, so that one may spin on another.
const TIME_SLICE: u64 = 4096;
/// How many instructions a work-group executes before others may start, in case it waits for them in a way that does
/// not show.
const GROUP_TIME_SLICE: u64 = 1 << 24;

/// How many instructions a work-group may execute after an error, which may have sent it into an endless loop.
const INSTRUCTIONS_AFTER_ERROR: u64 = 10_000_000;

/// How far a work-group has come in one call of [`WorkGroup::advance`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// Its waves wait for what they waited for before.
    Stalled,
    Advanced,
    Ended,
}

pub struct WorkGroup {
    /// The group's place in the grid, counted along x first.
    pub index: u64,
    pub statistics: Statistics,
    /// Whether a wave has polled or used GWS, so that others may be waiting for the group, or it for them.
    pub has_communicated: bool,
    /// What the group has been charged, in instructions, for waiting in GWS since it last got on.
    idle_charge: u64,
    waves: Vec<Wave>,
    lds: ShadowedMemory,
    races: Option<Races>,
    order: GroupOrder,
    findings: GroupFindings,
    /// How many instructions the group may execute in all.
    budget: u64,
    pending_lds_loads: Vec<PendingLdsLoad>,
    is_barrier_signalled: bool,
    /// What varies the order and the length of the waves' turns, unless the seed is zero.
    random: Option<fastrand::Rng>,
}

impl WorkGroup {
    pub fn start(dispatch: &Dispatch<'_>, index: u64) -> Self {
        let Dispatch { options, packet, .. } = dispatch;
        let id = dispatch.group_id(index);
        // The last group of each axis may be partial.
        let size = [0, 1, 2].map(|axis| {
            let whole = u32::from(packet.work_group_size[axis]);
            whole.min(packet.grid_size[axis] - id[axis] * whole)
        });
        let count = size.iter().product::<u32>().div_ceil(dispatch.code.target.wave_size());
        let mut waves: Vec<Wave> = (0..count).map(|wave| dispatch.start_wave(id, size, wave, count)).collect();
        let mut lds = ShadowedMemory::new(options.checks);
        if let (Some(shader), [wave]) = (dispatch.shader, &mut waves[..]) {
            let target = &dispatch.code.target;
            wave.registers = Registers::new(dispatch.vgprs, dispatch.agprs, target.wave_size(), options.checks);
            shader.set_up(&mut wave.registers, &mut lds, target, (wave.scratch_address - SCRATCH_ADDRESS) as u32);
        }
        Self {
            index,
            statistics: Statistics { waves: count.into(), ..Statistics::default() },
            has_communicated: false,
            idle_charge: 0,
            waves,
            lds,
            races: (options.checks && count > 1).then(|| Races::new(count)),
            order: GroupOrder::new(index),
            findings: GroupFindings::new(index),
            budget: options.instruction_budget,
            pending_lds_loads: Vec::new(),
            is_barrier_signalled: false,
            random: (options.seed != 0).then(|| fastrand::Rng::with_seed(options.seed ^ index << 32)),
        }
    }

    /// Runs the waves until they have all ended, they all wait for something outside the group, or the group is no
    /// longer wanted. After a fault, the waves that had no part in it can go on.
    pub fn advance(
        &mut self,
        dispatch: &Dispatch<'_>,
        buffers: &mut OperandBuffers,
        is_wanted: impl Fn(&Self) -> bool,
    ) -> Result<Progress, Box<Fault>> {
        let slice_end = self.statistics.instructions + GROUP_TIME_SLICE;
        let mut progress = Progress::Stalled;
        if self.statistics.instructions == 0 {
            self.check_start(dispatch);
        }
        while self.waves.iter().any(|wave| wave.state != State::Ended) {
            if !is_wanted(self) || self.statistics.instructions >= slice_end {
                return Ok(Progress::Advanced);
            }
            if self.waves.iter().all(|wave| matches!(wave.state, State::AtBarrier | State::Ended)) {
                self.pass_barrier();
            }
            if let Some(random) = &mut self.random {
                random.shuffle(&mut self.waves);
            }
            for turn in 0..self.waves.len() {
                let result = self.take_turn(dispatch, buffers, turn);
                if std::mem::take(&mut self.waves[turn].polls.has_news) {
                    progress = Progress::Advanced;
                    self.has_communicated = true;
                    self.idle_charge = 0;
                }
                result.inspect_err(|_| self.waves[turn].state = State::Ended)?;
            }
            let has_state = |state: State| self.waves.iter().any(|wave| wave.state == state);
            if has_state(State::Waiting) && !has_state(State::Running) {
                return Ok(progress);
            }
        }
        Ok(Progress::Ended)
    }

    fn end_all(&mut self) {
        for wave in &mut self.waves {
            wave.state = State::Ended;
            wave.ticket = None;
        }
    }

    fn check_start(&mut self, dispatch: &Dispatch<'_>) {
        let is_kernel = dispatch.shader.is_none();
        if dispatch.options.checks
            && is_kernel
            && has_too_few_initial_sgprs(&dispatch.kernel.descriptor, &dispatch.code.target)
        {
            let message = "in wave32 this processor needs 16 user and system SGPRs, and the kernel has fewer";
            let warning = PendingFault::warning(FaultKind::RegisterBeyondCount, message);
            dispatch.report(warning, &self.waves[0], &mut self.findings);
        }
    }

    fn take_turn(
        &mut self,
        dispatch: &Dispatch<'_>,
        buffers: &mut OperandBuffers,
        turn: usize,
    ) -> Result<(), Box<Fault>> {
        let slice = self.random.as_mut().map_or(TIME_SLICE, |random| 1 << random.u32(0..=TIME_SLICE.ilog2()));
        let slice = slice.min(self.budget - self.statistics.instructions);
        let wave = &mut self.waves[turn];
        wave.wake(dispatch);
        if wave.state != State::Running {
            return Ok(());
        }
        if slice == 0 {
            return Err(self.exhaust_budget(dispatch, turn));
        }
        let memory = dispatch.memory.read().expect(UNPOISONED);
        let result = Executor {
            dispatch,
            memory: &memory.view(dispatch.launch),
            lds: &mut self.lds,
            races: self.races.as_mut(),
            order: &mut self.order,
            findings: &mut self.findings,
            access: AccessState::default(),
            pending_lds_loads: &mut self.pending_lds_loads,
            is_barrier_signalled: &mut self.is_barrier_signalled,
            buffers,
            wave,
        }
        .run(slice);
        if let Some(recorder) = &mut wave.recorder {
            // A budget bounds the trace too.
            let is_unbounded = dispatch.options.instruction_budget == u64::MAX;
            if wave.polls.has_news {
                recorder.end_spinning();
            } else if wave.state == State::Waiting && is_unbounded {
                recorder.limit_spinning();
            }
        }
        self.statistics.instructions += result.map_err(|fault| dispatch.locate(*fault, wave))?;
        if self.findings.has_error {
            self.budget = self.budget.min(self.statistics.instructions + INSTRUCTIONS_AFTER_ERROR);
        }
        Ok(())
    }

    /// Hands the traces of a group that has ended to whatever records them.
    pub fn finish(mut self, dispatch: &Dispatch<'_>, model: Option<&mut ComputeUnit>) -> Statistics {
        if let Some(model) = model {
            model.admit(self.waves.iter_mut().filter_map(|wave| Some(wave.recorder.take()?.trace)).collect());
        }
        if let Some(traces) = dispatch.traces {
            traces.lock().expect(UNPOISONED).extend(self.waves.into_iter().map(|wave| wave.trace));
        }
        self.statistics
    }

    /// Releases the waves at a barrier; one that has ended counts as arrived. As on hardware, they need not all wait at
    /// the same instruction.
    fn pass_barrier(&mut self) {
        for wave in self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier) {
            wave.state = State::Running;
        }
        if let Some(races) = &mut self.races {
            races.pass_barrier();
        }
        self.order.pass_barrier();
        self.is_barrier_signalled = false;
    }

    /// Ends the group, and blames the wave at this place in the order.
    fn exhaust_budget(&mut self, dispatch: &Dispatch<'_>, turn: usize) -> Box<Fault> {
        let budget = dispatch.options.instruction_budget;
        let message = if self.budget < budget {
            format!("the work-group has not ended within {INSTRUCTIONS_AFTER_ERROR} instructions of its error")
        } else {
            format!("the work-group has not ended within its budget of {budget} instructions")
        };
        let mut fault = PendingFault::new(FaultKind::BudgetExhausted, message);
        if let Some(waiting) = self.waves.iter().find(|wave| wave.state == State::AtBarrier) {
            fault.related.push((format!("a barrier is not reached: wave {} waits", waiting.index), waiting.current));
        }
        self.end_all();
        dispatch.locate(*fault, &self.waves[turn])
    }

    /// Charges a stalled group that executes nothing, since its waves wait in GWS, as if they spun.
    pub fn charge_idle(&mut self, dispatch: &Dispatch<'_>, instructions: u64) -> Result<(), Box<Fault>> {
        self.idle_charge += instructions;
        match self.waves.iter().position(|wave| wave.state == State::Waiting) {
            Some(turn) if self.idle_charge > dispatch.options.instruction_budget => {
                Err(self.exhaust_budget(dispatch, turn))
            }
            _ => Ok(()),
        }
    }
}
