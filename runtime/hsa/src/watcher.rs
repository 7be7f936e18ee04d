//! A thread that runs jobs once their signals allow it. One watcher calls handlers, and another makes copies.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::{Arc, Mutex};

use crate::UNPOISONED;
use crate::abi::{Outcome, Status};
use crate::signal::{Condition, Signal, wait_until};

pub struct Job {
    /// The signals for all of which the condition must hold.
    pub signals: Vec<Signal>,
    pub condition: Condition,
    /// Takes the value of the last signal, and says whether the job is to stay.
    pub run: Box<dyn FnMut(i64) -> bool + Send>,
}

impl Job {
    /// The value of the last signal, if the job is ready.
    fn ready_value(&self) -> Option<i64> {
        self.signals
            .iter()
            .try_fold(0, |_, signal| Some(signal.value.load(Acquire)).filter(|&value| self.condition.holds(value)))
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
        let signals: Vec<Signal> = jobs.iter().flat_map(|job| &job.signals).copied().chain([doorbell]).collect();
        let has_new_jobs = || !new_jobs.lock().expect(UNPOISONED).is_empty();
        wait_until(&signals, None, || has_new_jobs() || jobs.iter().any(|job| job.ready_value().is_some()));
        jobs.append(&mut new_jobs.lock().expect(UNPOISONED));
        jobs.retain_mut(|job| job.ready_value().is_none_or(&mut job.run));
    }
}
