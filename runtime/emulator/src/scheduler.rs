//! Runs a launch: hands its work-groups to threads in order.
//!
//! A thread runs a work-group to its end, unless the group waits for another or for the host. Then the group is parked,
//! and the thread starts more, up to the number that the device can hold. So a barrier across the grid is passed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use rayon::prelude::*;
use wavesmith_loader::{Error, Profile, Statistics};

use crate::dispatch::Dispatch;
use crate::timing::ComputeUnit;
use crate::vector::alu::OperandBuffers;
use crate::work_group::{Progress, WorkGroup};

/// How long a thread sleeps when its work-groups wait for those of another thread.
const PAUSE: Duration = Duration::from_micros(50);

/// An error, and the index of the work-group that met it.
type GroupError = (u64, Error);

/// What the threads of one launch share.
struct Schedule {
    /// The index of the next work-group that a thread takes.
    next_group: AtomicU64,
    /// Work-groups from this index on need not run: it is that of the first one known to fault, or else the end of the
    /// grid.
    stop_at: AtomicU64,
    /// How many more work-groups the device has room for.
    room: AtomicU32,
    /// How many threads have work-groups that get on.
    busy_threads: AtomicU32,
}

impl Dispatch<'_> {
    /// Runs the launch. If several work-groups fault, it reports the first.
    pub fn run(&self) -> Result<(Statistics, Option<Profile>), Error> {
        let items: u32 = self.packet.work_group_size.map(u32::from).iter().product();
        let room = (self.resident_waves / items.div_ceil(self.code.target.wave_size())).max(1);
        let schedule = &Schedule {
            next_group: AtomicU64::new(0),
            stop_at: AtomicU64::new(self.group_count),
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
    /// How many instructions the resident groups have executed since any of them last got on.
    stalled_instructions: u64,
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
            stalled_instructions: 0,
            total: Statistics::default(),
        }
    }

    fn run(mut self) -> Result<Statistics, GroupError> {
        self.schedule.busy_threads.fetch_add(1, Relaxed);
        let result = self.run_groups();
        if let Err((group, _)) = result {
            self.schedule.stop_at.fetch_min(group, Relaxed);
        }
        self.schedule.busy_threads.fetch_sub(1, Relaxed);
        result.map(|()| self.total)
    }

    fn run_groups(&mut self) -> Result<(), GroupError> {
        while !self.resident.is_empty() || self.start_groups(1) {
            let progress = self.advance_groups()?;
            let Some(first) = self.resident.first().map(|group| group.index) else { continue };
            self.dispatch.runtime.serve().map_err(|error| (first, error))?;
            let has_started = progress != Progress::Ended && self.start_groups(self.resident.len().div_ceil(2));
            if has_started || progress != Progress::Stalled {
                self.stalled_instructions = 0;
            } else {
                self.stall()?;
            }
        }
        Ok(())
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

    /// Runs each resident group until it ends or waits, and gives the most progress that any made.
    fn advance_groups(&mut self) -> Result<Progress, GroupError> {
        let Self { dispatch, schedule, .. } = *self;
        let mut most = Progress::Stalled;
        for mut group in std::mem::take(&mut self.resident) {
            let index = group.index;
            let is_wanted = || index < schedule.stop_at.load(Relaxed) && !dispatch.runtime.is_cancelled();
            let before = group.statistics.instructions;
            let progress = group.advance(dispatch, &mut self.buffers, is_wanted);
            let progress = progress.map_err(|fault| (index, Error::Fault(fault)))?;
            self.stalled_instructions += group.statistics.instructions - before;
            most = most.max(progress);
            if progress == Progress::Ended {
                self.total += group.finish(dispatch, self.model.as_deref_mut());
                schedule.room.fetch_add(1, Relaxed);
            } else if is_wanted() {
                self.resident.push(group);
            } else if dispatch.runtime.is_cancelled() {
                return Err((0, Error::Device("the launch was stopped".into())));
            }
        }
        Ok(most)
    }

    /// Handles a round in which no resident group got on, and no other could start.
    fn stall(&mut self) -> Result<(), GroupError> {
        let Schedule { stop_at, busy_threads, next_group, .. } = self.schedule;
        let group_count = self.dispatch.group_count;
        if stop_at.load(Relaxed) < group_count {
            // The groups may wait for the one that has faulted.
            self.resident.clear();
            return Ok(());
        }
        // A wave that waits for GWS executes nothing, and must use up the budget all the same.
        self.stalled_instructions += 64 * self.resident.len() as u64;
        if self.stalled_instructions > self.dispatch.options.instruction_budget {
            let unstarted = group_count.saturating_sub(next_group.load(Relaxed));
            let first = &self.resident[0];
            return Err((first.index, Error::Fault(first.report_deadlock(self.dispatch, unstarted))));
        }
        if busy_threads.fetch_sub(1, Relaxed) > 1 {
            std::thread::sleep(PAUSE);
        } else {
            std::thread::yield_now();
        }
        busy_threads.fetch_add(1, Relaxed);
        Ok(())
    }
}
