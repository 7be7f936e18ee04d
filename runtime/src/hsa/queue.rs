//! An AQL queue that runs one packet at a time.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use wavesmith_loader::{DispatchPacket, Error, QueueAddresses};

use super::agents::Agent;
use super::faults;
use super::runtime::{Owned, Runtime, call, describe, fetch};
use super::sys::*;

/// How often a second the wait for a kernel wakes up, since an error of the queue does not end the wait.
const WAITS_PER_SECOND: u64 = 50;
/// The same for a kernel that makes host calls, which are found by polling.
const POLLS_PER_SECOND: u64 = 20_000;

/// A queue. Dropping it stops its kernel. The field `queue` is dropped first, since the runtime's queue writes to
/// `completion` and `error`.
pub struct Queue {
    queue: Owned<*mut hsa_queue_t>,
    completion: Owned<hsa_signal_t>,
    error: Arc<AtomicU32>,
    ticks_per_second: u64,
    runtime: Arc<Runtime>,
}

unsafe extern "C" fn note_error(status: Status, _: *mut hsa_queue_t, error: *mut c_void) {
    // SAFETY: it is the queue's `error`, which outlives the runtime's queue.
    unsafe { &*error.cast::<AtomicU32>() }.store(status, Ordering::Release);
}

impl Queue {
    pub fn new(runtime: &Arc<Runtime>, agent: &Agent) -> Result<Self, Error> {
        /// With this for a segment's size, the runtime finds scratch when a kernel needs it.
        const UNKNOWN: u32 = u32::MAX;
        let error = Arc::new(AtomicU32::new(HSA_STATUS_SUCCESS));
        let size = agent.min_queue_size;
        let data = error.as_ptr().cast();
        // SAFETY: the arguments are as the headers describe, and each handle is owned as soon as it is made.
        unsafe {
            let frequency = fetch!(runtime, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) -> u64)?;
            let signal = fetch!(runtime, hsa_signal_create(0, 0, std::ptr::null()) -> hsa_signal_t)?;
            let completion = Owned::new(runtime, signal, runtime.api.hsa_signal_destroy);
            let queue = fetch!(runtime, hsa_queue_create(
                agent.handle, size, HSA_QUEUE_TYPE_MULTI, note_error, data, UNKNOWN, UNKNOWN
            ) -> *mut hsa_queue_t)?;
            let queue = Owned::new(runtime, queue, runtime.api.hsa_queue_destroy);
            Ok(Self { queue, completion, error, ticks_per_second: frequency, runtime: runtime.clone() })
        }
    }

    pub fn addresses(&self) -> QueueAddresses {
        let queue = self.queue.handle.cast::<amd_queue_t>();
        // SAFETY: AMD's queues are this structure, and these fields do not change.
        let halves = unsafe { [(*queue).group_segment_aperture_base_hi, (*queue).private_segment_aperture_base_hi] };
        let [shared_aperture, private_aperture] = halves.map(|half| u64::from(half) << 32);
        QueueAddresses { queue: queue as u64, shared_aperture, private_aperture }
    }

    /// Runs one packet and gives the queue back. After an error the kernel may still be running, so the queue is
    /// destroyed. `serve` answers the kernel's host calls, if it makes any.
    pub fn run(
        self,
        packet: &DispatchPacket,
        time_limit: Duration,
        serve: Option<impl FnMut() -> Result<(), Error>>,
    ) -> Result<Self, Error> {
        faults::require_none()?;
        let _running = faults::Running::start();
        self.submit(packet);
        // `wait` takes the queue by value, so that after an error it is destroyed before `_running` is.
        self.wait(time_limit, serve)
    }

    /// Writes a packet and rings the doorbell. Every earlier packet has completed, so its slot is free.
    fn submit(&self, packet: &DispatchPacket) {
        let api = self.runtime.api;
        let queue = self.queue.handle;
        let bytes = packet.to_bytes(self.completion.handle.handle);
        let (header, body) = bytes.split_first_chunk().expect("a packet has a header");
        // SAFETY: the ring has `size` aligned packets, and this one is ours until its header is valid.
        unsafe {
            (api.hsa_signal_store_screlease)(self.completion.handle, 1);
            let index = (api.hsa_queue_add_write_index_relaxed)(queue, 1);
            let slot = (index % u64::from((*queue).size)) as usize;
            let slot = (*queue).base_address.cast::<u8>().add(slot * bytes.len());
            slot.add(header.len()).copy_from_nonoverlapping(body.as_ptr(), body.len());
            // The processor may take the packet as soon as it sees the header.
            AtomicU32::from_ptr(slot.cast()).store(u32::from_ne_bytes(*header), Ordering::Release);
            (api.hsa_signal_store_screlease)((*queue).doorbell_signal, index as i64);
        }
    }

    fn wait(self, time_limit: Duration, mut serve: Option<impl FnMut() -> Result<(), Error>>) -> Result<Self, Error> {
        let (api, start) = (self.runtime.api, Instant::now());
        let ticks = self.ticks_per_second / if serve.is_some() { POLLS_PER_SECOND } else { WAITS_PER_SECOND };
        loop {
            serve.as_mut().map_or(Ok(()), |serve| serve())?;
            let signal = self.completion.handle;
            // SAFETY: the signal is ours.
            let value = unsafe {
                (api.hsa_signal_wait_scacquire)(signal, HSA_SIGNAL_CONDITION_LT, 1, ticks, HSA_WAIT_STATE_BLOCKED)
            };
            faults::require_none()?;
            return match self.error.load(Ordering::Acquire) {
                HSA_STATUS_SUCCESS if value < 1 => Ok(self),
                HSA_STATUS_SUCCESS if start.elapsed() < time_limit => continue,
                HSA_STATUS_SUCCESS => Err(Error::TimeLimit(time_limit)),
                status => Err(Error::Device(format!("the GPU stopped the kernel: {}", describe(api, status)))),
            };
        }
    }
}
