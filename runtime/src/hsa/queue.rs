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

/// A queue's error does not end a wait, so waits are this short.
const WAITS_A_SECOND: u64 = 50;

/// Destroying it stops its kernel. The queue goes first, since it writes to the two fields after it.
pub struct Queue {
    queue: Owned<*mut hsa_queue_t>,
    completion: Owned<hsa_signal_t>,
    error: Arc<AtomicU32>,
    ticks_a_wait: u64,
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
        let (size, data) = (agent.least_queue_size, error.as_ptr().cast());
        // SAFETY: the arguments are as the headers describe, and each handle is owned as soon as it is made.
        unsafe {
            let frequency = fetch!(runtime, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) -> u64)?;
            let signal = fetch!(runtime, hsa_signal_create(0, 0, std::ptr::null()) -> hsa_signal_t)?;
            let completion = Owned::new(runtime, signal, runtime.api.hsa_signal_destroy);
            let queue = fetch!(runtime, hsa_queue_create(
                agent.handle, size, HSA_QUEUE_TYPE_MULTI, note_error, data, UNKNOWN, UNKNOWN
            ) -> *mut hsa_queue_t)?;
            let queue = Owned::new(runtime, queue, runtime.api.hsa_queue_destroy);
            Ok(Self { queue, completion, error, ticks_a_wait: frequency / WAITS_A_SECOND, runtime: runtime.clone() })
        }
    }

    pub fn addresses(&self) -> QueueAddresses {
        let queue = self.queue.handle.cast::<amd_queue_t>();
        // SAFETY: AMD's queues are this structure, and these fields do not change.
        let halves = unsafe { [(*queue).group_segment_aperture_base_hi, (*queue).private_segment_aperture_base_hi] };
        let [shared_aperture, private_aperture] = halves.map(|half| u64::from(half) << 32);
        QueueAddresses { queue: queue as u64, shared_aperture, private_aperture }
    }

    /// After an error the kernel may still be running, so the queue is destroyed.
    pub fn run(self, packet: &DispatchPacket, time_limit: Duration) -> Result<Self, Error> {
        faults::require_none()?;
        let _running = faults::Running::start();
        self.submit(packet);
        // Taken by value, so that it goes before `_running` does.
        self.wait(time_limit)
    }

    /// Every earlier packet has completed, so its slot is free.
    fn submit(&self, packet: &DispatchPacket) {
        let (api, queue) = (self.runtime.api, self.queue.handle);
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

    fn wait(self, time_limit: Duration) -> Result<Self, Error> {
        let (api, start) = (self.runtime.api, Instant::now());
        loop {
            let (signal, ticks) = (self.completion.handle, self.ticks_a_wait);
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
