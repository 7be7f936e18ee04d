//! Making queues, and their indices.

use std::sync::atomic::Ordering::SeqCst;

use super::agents::QUEUE_SIZES;
use super::signals::export_as;
use crate::UNPOISONED;
use crate::abi::{Out, Status, require};
use crate::queue::{ErrorHandler, Queue, QueueHeader, QueueRequest};
use crate::runtime::Runtime;

export_as! { hsa_queue_load_read_index_relaxed hsa_queue_load_read_index_acquire hsa_queue_load_read_index_scacquire:
    (queue: &QueueHeader) -> u64 { queue.read_index.load(SeqCst) }
}
export_as! { hsa_queue_load_write_index_relaxed hsa_queue_load_write_index_acquire hsa_queue_load_write_index_scacquire:
    (queue: &QueueHeader) -> u64 { queue.write_index.load(SeqCst) }
}
export_as! { hsa_queue_store_write_index_relaxed hsa_queue_store_write_index_release
    hsa_queue_store_write_index_screlease:
    (queue: &QueueHeader, new: u64) -> () { queue.write_index.store(new, SeqCst) }
}
export_as! { hsa_queue_store_read_index_relaxed hsa_queue_store_read_index_release hsa_queue_store_read_index_screlease:
    (queue: &QueueHeader, new: u64) -> () { queue.read_index.store(new, SeqCst) }
}
export_as! { hsa_queue_add_write_index_relaxed hsa_queue_add_write_index_acquire hsa_queue_add_write_index_scacquire
    hsa_queue_add_write_index_release hsa_queue_add_write_index_screlease hsa_queue_add_write_index_acq_rel
    hsa_queue_add_write_index_scacq_screl:
    (queue: &QueueHeader, count: u64) -> u64 { queue.write_index.fetch_add(count, SeqCst) }
}
export_as! { hsa_queue_cas_write_index_relaxed hsa_queue_cas_write_index_acquire hsa_queue_cas_write_index_scacquire
    hsa_queue_cas_write_index_release hsa_queue_cas_write_index_screlease hsa_queue_cas_write_index_acq_rel
    hsa_queue_cas_write_index_scacq_screl:
    (queue: &QueueHeader, expected: u64, new: u64) -> u64 {
        queue.write_index.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|old| old)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: u64,
    size: u32,
    kind: u32,
    on_error: ErrorHandler,
    data: usize,
    _scratch_bytes: u32,
    _lds_bytes: u32,
    result: Out<u64>,
) -> Status {
    const COOPERATIVE: u32 = 2;
    Runtime::call(|runtime| {
        require(!result.is_null() && size.is_power_of_two() && size <= QUEUE_SIZES.1 && kind <= COOPERATIVE)?;
        let agent = runtime.agent(agent)?;
        agent.target.ok_or(Status::INVALID_QUEUE_CREATION)?;
        let request = QueueRequest { agent, size: size.max(QUEUE_SIZES.0), kind, on_error: (on_error, data) };
        let queue = Queue::start(&runtime.devices, request)?;
        let address = queue.address;
        runtime.queues.lock().expect(UNPOISONED).insert(address, queue);
        result.set(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(queue: u64) -> Status {
    Runtime::call(|runtime| {
        // The lock is released before the queue is dropped, which waits for its thread.
        let queue = runtime.queues.lock().expect(UNPOISONED).remove(&queue);
        queue.map(drop).ok_or(Status::INVALID_QUEUE)
    })
}

// These change only how fast a queue runs, or ask for times that are always recorded.
export_as! { hsa_amd_queue_set_priority hsa_amd_queue_cu_set_mask hsa_amd_profiling_set_profiler_enabled:
    (queue: u64) -> Status {
        Runtime::call(|runtime| {
            runtime.queues.lock().expect(UNPOISONED).get(&queue).map(drop).ok_or(Status::INVALID_QUEUE)
        })
    }
}
