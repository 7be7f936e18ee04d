//! Signals, and waiting for them.
//!
//! A signal's handle is the address of an `amd_signal_t`, which kernels read and write too. A store by a kernel, or by
//! the host through a plain pointer, wakes nobody, and neither does a doorbell that is rung twice with one value. So a
//! waiter also looks again now and then.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::UNPOISONED;
use crate::abi::{Outcome, Status};
use crate::agent::Pool;
use crate::memory::Memory;

/// Timestamps count nanoseconds.
pub const TIMESTAMP_FREQUENCY: u64 = 1_000_000_000;
const SLAB_BYTES: u64 = 64 << 10;
/// The bounds on the time after which a waiter looks again. It doubles from the first to the second.
const POLL_INTERVALS: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));
/// `AMD_SIGNAL_KIND_USER`, for which the device libraries use plain atomics.
const USER_KIND: i64 = 1;

/// The time on the clock with which AMD's runtimes compare timestamps.
pub fn timestamp() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec as u64 * TIMESTAMP_FREQUENCY + time.tv_nsec as u64
}

/// An `amd_signal_t`.
#[repr(C, align(64))]
pub struct SharedSignal {
    kind: AtomicI64,
    pub value: AtomicI64,
    /// The mailbox and the id of an event. They stay zero, so that kernels raise no interrupt.
    event: [AtomicU64; 2],
    /// When the last packet or copy that completed this signal began and ended.
    times: [AtomicU64; 2],
}

/// The memory of signals is never given back, so a reference to one is always valid.
pub type Signal = &'static SharedSignal;

impl SharedSignal {
    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }

    /// Changes the value, wakes whoever waits for it, and gives what `change` gives.
    pub fn change<T>(&self, change: impl FnOnce(&AtomicI64) -> T) -> T {
        let result = change(&self.value);
        wake_waiters();
        result
    }

    /// Notes that a packet or a copy, which began at `start`, has ended.
    pub fn complete(&self, start: u64) {
        self.times[0].store(start, Relaxed);
        self.times[1].store(timestamp(), Relaxed);
        self.change(|value| value.fetch_sub(1, SeqCst));
    }

    pub fn times(&self) -> [u64; 2] {
        self.times.each_ref().map(|time| time.load(Relaxed))
    }
}

/// A comparison of a signal's value with another.
#[derive(Clone, Copy)]
pub struct Condition {
    /// An `hsa_signal_condition_t`.
    pub comparison: u32,
    pub operand: i64,
}

impl Condition {
    pub const IS_ZERO: Self = Self { comparison: 0, operand: 0 };

    pub fn holds(self, value: i64) -> bool {
        match self.comparison {
            0 => value == self.operand,
            1 => value != self.operand,
            2 => value < self.operand,
            _ => value >= self.operand,
        }
    }
}

/// Hands signals out.
#[derive(Default)]
pub struct Signals(Mutex<Slabs>);

#[derive(Default)]
struct Slabs {
    /// The handles that are free, the one that has been free longest first.
    free: VecDeque<u64>,
    live: BTreeSet<u64>,
}

impl Signals {
    pub fn create(&self, memory: &Memory, value: i64) -> Outcome<Signal> {
        let mut slabs = self.0.lock().expect(UNPOISONED);
        if slabs.free.is_empty() {
            let slab = memory.allocate("the signals", Pool::SYSTEM, SLAB_BYTES)?;
            slabs.free.extend((slab..slab + SLAB_BYTES).step_by(size_of::<SharedSignal>()));
        }
        let handle = slabs.free.pop_front().expect("a slab holds signals");
        slabs.live.insert(handle);
        // SAFETY: the handle is an aligned address in a slab, which is never freed.
        let signal = unsafe { &*(handle as *const SharedSignal) };
        signal.kind.store(USER_KIND, Relaxed);
        signal.value.store(value, SeqCst);
        for word in signal.event.iter().chain(&signal.times) {
            word.store(0, Relaxed);
        }
        Ok(signal)
    }

    /// The signal that a packet names, or `None` if the handle is zero.
    pub fn find(&self, handle: u64) -> Outcome<Option<Signal>> {
        if handle != 0 && !self.0.lock().expect(UNPOISONED).live.contains(&handle) {
            return Err(Status::INVALID_SIGNAL);
        }
        // SAFETY: the handle is null or one that `create` gave.
        Ok(unsafe { (handle as *const SharedSignal).as_ref() })
    }

    pub fn get(&self, handle: u64) -> Outcome<Signal> {
        self.find(handle)?.ok_or(Status::INVALID_SIGNAL)
    }

    pub fn destroy(&self, handle: u64) -> Outcome {
        let mut slabs = self.0.lock().expect(UNPOISONED);
        if !slabs.live.remove(&handle) {
            return Err(Status::INVALID_SIGNAL);
        }
        slabs.free.push_back(handle);
        Ok(())
    }
}

/// The values that some signals had at one time.
struct Snapshot(Vec<(Signal, i64)>);

struct Waiter {
    snapshot: Snapshot,
    wake: Condvar,
}

static WAITERS: Mutex<Vec<Arc<Waiter>>> = Mutex::new(Vec::new());

/// Wakes each thread that waits for a signal whose value has changed.
pub fn wake_waiters() {
    for waiter in WAITERS.lock().expect(UNPOISONED).iter().filter(|waiter| waiter.snapshot.is_outdated()) {
        waiter.wake.notify_one();
    }
}

impl Snapshot {
    fn of(signals: impl IntoIterator<Item = Signal>) -> Self {
        Self(signals.into_iter().map(|signal| (signal, signal.value.load(Acquire))).collect())
    }

    fn is_outdated(&self) -> bool {
        self.0.iter().any(|(signal, value)| signal.value.load(SeqCst) != *value)
    }

    /// Waits until one of the signals has another value, or for at most `timeout`.
    fn wait_for_change(self, timeout: Duration) {
        let waiter = Arc::new(Waiter { snapshot: self, wake: Condvar::new() });
        let mut waiters = WAITERS.lock().expect(UNPOISONED);
        waiters.push(waiter.clone());
        let waited = waiter.wake.wait_timeout_while(waiters, timeout, |_| !waiter.snapshot.is_outdated());
        waited.expect(UNPOISONED).0.retain(|other| !Arc::ptr_eq(other, &waiter));
    }
}

/// Waits until `is_ready`, which depends on the signals, says so. Gives `false` if `deadline` passes first.
pub fn wait_until(signals: &[Signal], deadline: Option<Instant>, mut is_ready: impl FnMut() -> bool) -> bool {
    let mut interval = POLL_INTERVALS.0;
    loop {
        let snapshot = Snapshot::of(signals.iter().copied());
        if is_ready() {
            return true;
        }
        let left = deadline.map_or(interval, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            return false;
        }
        snapshot.wait_for_change(interval.min(left));
        interval = POLL_INTERVALS.1.min(2 * interval);
    }
}
