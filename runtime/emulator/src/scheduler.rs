//! Runs a launch: hands its work-groups to threads in order.
//!
//! A thread runs a work-group to its end, unless the group waits for another or for the host. Then the group is parked,
//! and the thread starts more, up to the number that the device can hold. So a barrier across the grid is passed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use wavesmith_loader::{Error, FaultKind, Profile, Statistics};

use crate::dispatch::Dispatch;
use crate::timing::ComputeUnit;
use crate::vector::alu::OperandBuffers;
use crate::work_group::{Progress, WorkGroup};

/// How long a thread sleeps when its work-groups wait for those of another thread.
const PAUSE: Duration = Duration::from_micros(50);
/// How long work-groups that communicate may go on after a fault. Those in the middle of a host call can then finish
/// it, and those that wait for the one at fault do not hang.
const GRACE: Duration = Duration::from_secs(1);
/// What a round counts for, in instructions, if the waves execute none.
const IDLE_ROUND: u64 = 64;

/// An error, and the index of the work-group that met it.
type GroupError = (u64, Error);

/// What the threads of one launch share.
struct Schedule {
    /// The index of the next work-group that a thread takes.
    next_group: AtomicU64,
    /// Work-groups from this index on need not run: it is that of the first one known to fault, or else the end of the
    /// grid.
    stop_at: AtomicU64,
    /// When the first fault happened.
    fault_time: OnceLock<Instant>,
    /// How many more work-groups the device has room for.
    room: AtomicU32,
    /// How many threads have work-groups that get on.
    busy_threads: AtomicU32,
}

impl Schedule {
    fn wants(&self, group: &WorkGroup) -> bool {
        match self.fault_time.get() {
            Some(time) if group.has_communicated => time.elapsed() < GRACE,
            _ => group.index < self.stop_at.load(Relaxed),
        }
    }
}

impl Dispatch<'_> {
    /// Runs the launch. If several work-groups cannot go on, it gives the fault of the first.
    pub fn run(&self) -> Result<(Statistics, Option<Profile>), Error> {
        let items: u32 = self.packet.work_group_size.map(u32::from).iter().product();
        let room = (self.resident_waves / items.div_ceil(self.code.target.wave_size())).max(1);
        let schedule = &Schedule {
            next_group: AtomicU64::new(0),
            stop_at: AtomicU64::new(self.group_count),
            fault_time: OnceLock::new(),
            room: AtomicU32::new(room),
            busy_threads: AtomicU32::new(0),
        };
        if self.models_timing {
            return self.run_timed(schedule, items);
        }
        let threads = (rayon::current_num_threads() as u64).min(self.group_count);
        let results: Vec<_> = (0..threads).into_par_iter().map(|_| Worker::new(self, schedule, None).run()).collect();
        if let Some((_, error)) = results.iter().filter_map(|result| result.as_ref().err()).min_by_key(|error| error.0)
        {
            return Err(error.clone());
        }
        let mut total = Statistics::default();
        for statistics in results.into_iter().flatten() {
            total += statistics;
        }
        Ok((total, None))
    }

    /// Runs the launch through the timing model. It uses one thread, so that the figures are always the same.
    fn run_timed(&self, schedule: &Schedule, items: u32) -> Result<(Statistics, Option<Profile>), Error> {
        let target = &self.code.target;
        let waves = self.kernel.register_occupancy();
        let mut model =
            ComputeUnit::new(target, target.processor.resident_groups(waves, self.packet.group_segment_size, items));
        let statistics = Worker::new(self, schedule, Some(&mut model)).run().map_err(|(_, error)| error)?;
        let (timing, profile) = model.finish(self.code);
        Ok((Statistics { timing: Some(timing), ..statistics }, Some(profile)))
    }
}

/// One thread's part of a launch.
struct Worker<'a> {
    dispatch: &'a Dispatch<'a>,
    schedule: &'a Schedule,
    model: Option<&'a mut ComputeUnit>,
    buffers: Box<OperandBuffers>,
    /// The work-groups that have started and not ended, in the order of their indices.
    resident: Vec<WorkGroup>,
    /// Whether no resident group got on in the last round, and no other could start.
    is_stalled: bool,
    /// The error of the lowest group that has met one.
    error: Option<GroupError>,
    total: Statistics,
}

impl<'a> Worker<'a> {
    fn new(dispatch: &'a Dispatch<'a>, schedule: &'a Schedule, model: Option<&'a mut ComputeUnit>) -> Self {
        Self {
            dispatch,
            schedule,
            model,
            buffers: Box::new(OperandBuffers::EMPTY),
            resident: Vec::new(),
            is_stalled: false,
            error: None,
            total: Statistics::default(),
        }
    }

    fn run(mut self) -> Result<Statistics, GroupError> {
        self.schedule.busy_threads.fetch_add(1, Relaxed);
        while !self.resident.is_empty() || self.start_groups(1) {
            let (progress, instructions) = self.advance_groups();
            let Some(first) = self.resident.first().map(|group| group.index) else {
                self.set_stalled(false);
                continue;
            };
            if let Err(error) = self.dispatch.runtime.serve() {
                self.fail(first, error);
                self.resident.clear();
            }
            let has_started = progress != Progress::Ended && self.start_groups(self.resident.len().div_ceil(2));
            self.set_stalled(progress == Progress::Stalled && !has_started);
            if self.is_stalled {
                self.stall(instructions);
            }
        }
        self.set_stalled(true);
        self.error.map_or(Ok(self.total), Err)
    }

    fn set_stalled(&mut self, is_stalled: bool) {
        match (std::mem::replace(&mut self.is_stalled, is_stalled), is_stalled) {
            (false, true) => self.schedule.busy_threads.fetch_sub(1, Relaxed),
            (true, false) => self.schedule.busy_threads.fetch_add(1, Relaxed),
            _ => return,
        };
    }

    /// Notes the error of a work-group. No later group starts after that.
    fn fail(&mut self, group: u64, mut error: Error) {
        if let Error::Fault(fault) = &mut error
            && fault.kind == FaultKind::BudgetExhausted
            && self.is_stalled
        {
            fault.message += "\n  it waits for something that no running work-group does";
            let unstarted = self.dispatch.group_count.saturating_sub(self.schedule.next_group.load(Relaxed));
            if unstarted > 0 {
                let waves = self.dispatch.resident_waves;
                fault.message += &format!("; {unstarted} more cannot start, since the device holds {waves} waves");
            }
        }
        self.dispatch.findings.stop_after(group);
        self.schedule.stop_at.fetch_min(group, Relaxed);
        self.schedule.fault_time.get_or_init(Instant::now);
        if self.error.as_ref().is_none_or(|(lowest, _)| group < *lowest) {
            self.error = Some((group, error));
        }
    }

    /// Starts up to `count` work-groups, and says whether it started any.
    fn start_groups(&mut self, count: usize) -> bool {
        let Schedule { next_group, stop_at, room, .. } = self.schedule;
        let before = self.resident.len();
        for _ in 0..count {
            if room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_err() {
                break;
            }
            let index = next_group.fetch_add(1, Relaxed);
            if index >= stop_at.load(Relaxed) {
                room.fetch_add(1, Relaxed);
                break;
            }
            self.resident.push(WorkGroup::start(self.dispatch, index));
        }
        self.resident.len() > before
    }

    /// Runs one group until it ends, waits or faults. Gives its progress, and how many instructions it executed.
    fn advance(&mut self, group: &mut WorkGroup) -> (Progress, u64) {
        let Self { dispatch, schedule, .. } = *self;
        let is_wanted = |group: &WorkGroup| schedule.wants(group) && !dispatch.runtime.is_cancelled();
        let before = group.statistics.instructions;
        let progress = group.advance(dispatch, &mut self.buffers, is_wanted).unwrap_or_else(|fault| {
            self.fail(group.index, Error::Fault(fault));
            Progress::Advanced
        });
        (progress, group.statistics.instructions - before)
    }

    /// Runs each resident group once. Gives the most progress that any made, and the instructions of all.
    fn advance_groups(&mut self) -> (Progress, u64) {
        let (mut most, mut total) = (Progress::Stalled, 0);
        for mut group in std::mem::take(&mut self.resident) {
            let (progress, instructions) = self.advance(&mut group);
            most = most.max(progress);
            total += instructions.max(IDLE_ROUND);
            if self.dispatch.runtime.is_cancelled() {
                self.fail(0, Error::Device("the launch was stopped".into()));
            } else if progress == Progress::Ended && self.error.is_none() {
                self.total += group.finish(self.dispatch, self.model.as_deref_mut());
                self.schedule.room.fetch_add(1, Relaxed);
            } else if progress != Progress::Ended && self.schedule.wants(&group) {
                self.resident.push(group);
            }
        }
        (most, total)
    }

    /// Waits for another thread. If none gets on either, the first group is given as many instructions again as the
    /// whole round took. A deadlock then uses up that one group's budget, and not first those of all the others.
    fn stall(&mut self, mut instructions: u64) {
        if self.schedule.busy_threads.load(Relaxed) > 0 {
            return std::thread::sleep(PAUSE);
        }
        std::thread::yield_now();
        if self.resident.is_empty() {
            return;
        }
        let mut first = self.resident.remove(0);
        while instructions > 0 {
            match self.advance(&mut first) {
                (Progress::Stalled, 0) => {
                    if let Err(fault) = first.charge_idle(self.dispatch, instructions) {
                        self.fail(first.index, Error::Fault(fault));
                    }
                    break;
                }
                (Progress::Stalled, executed) => instructions = instructions.saturating_sub(executed),
                _ => break,
            }
        }
        self.resident.insert(0, first);
    }
}
