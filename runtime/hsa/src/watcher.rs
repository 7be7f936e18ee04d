//! A thread that runs jobs once their signals allow it. One watcher calls handlers, and another makes copies.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::{Arc, Mutex};

use crate::UNPOISONED;
use crate::abi::{Outcome, Status};
use crate::signal::{Condition, Signal, Snapshot};

pub struct Job {
    /// The signals for all of which the condition must hold.
    pub signals: Vec<Signal>,
    pub condition: Condition,
    /// Takes the value of the last signal, and says whether the job is to stay.
    pub run: Box<dyn FnMut(i64) -> bool + Send>,
}

impl Job {
    /// Runs the job if it is ready, and says whether it stays and whether it ran.
    fn poll(&mut self) -> (bool, bool) {
        let mut last = 0;
        for signal in &self.signals {
            last = signal.value.load(Acquire);
            if !self.condition.holds(last) {
                return (true, false);
            }
        }
        ((self.run)(last), true)
    }
}

pub struct Watcher {
    new_jobs: Arc<Mutex<Vec<Job>>>,
    /// A signal that changes with each new job.
    doorbell: Signal,
}

impl Watcher {
    /// Starts the thread, which lasts as long as the process.
    pub fn start(name: &str, doorbell: Signal) -> Outcome<Self> {
        let new_jobs = Arc::<Mutex<Vec<Job>>>::default();
        let source = new_jobs.clone();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || watch(&source, doorbell));
        thread.map(|_| Self { new_jobs, doorbell }).map_err(|_| Status::OUT_OF_RESOURCES)
    }

    pub fn add(&self, job: Job) {
        self.new_jobs.lock().expect(UNPOISONED).push(job);
        self.doorbell.change(|value| value.fetch_add(1, SeqCst));
    }
}

fn watch(new_jobs: &Mutex<Vec<Job>>, doorbell: Signal) {
    let mut jobs: Vec<Job> = Vec::new();
    loop {
        let snapshot = Snapshot::of(jobs.iter().flat_map(|job| &job.signals).copied().chain([doorbell]));
        let watched = jobs.len();
        jobs.append(&mut new_jobs.lock().expect(UNPOISONED));
        let mut is_idle = jobs.len() == watched;
        jobs.retain_mut(|job| {
            let (stays, has_run) = job.poll();
            is_idle &= !has_run;
            stays
        });
        if is_idle {
            snapshot.wait_for_change(None);
        }
    }
}
