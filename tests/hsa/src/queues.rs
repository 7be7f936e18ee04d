//! Signals and queues. A separate thread processes each packet, as a GPU's command processor would.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use wavesmith_runtime::{Device, DispatchPacket, Error, FaultKind};

use crate::{EXCEPTION, SUCCESS, State, Status, agents, fallible_call, releasing_call, setting, state, write_result};

type ErrorHandler = unsafe extern "C" fn(Status, u64, usize);
const PACKET_WORDS: usize = 8;
const INVALID_PACKET: u64 = 1;
const PACKET_TYPE_KERNEL_DISPATCH: u16 = 2;
/// The acquire and release fields of a packet's header, both at system scope.
const SYSTEM_SCOPE_FENCES: u16 = 0b1010;
const SIGNAL_CONDITION_LT: u32 = 2;

/// A queue. The address of its header serves as its handle and as the handle of its doorbell signal.
pub struct Queue {
    /// The start of `amd_queue_t`, up to and including the aperture bases.
    _header: Box<[u64; 9]>,
    ring: Vec<AtomicU64>,
    agent: u64,
    write_index: u64,
    read_index: u64,
    on_error: (ErrorHandler, usize),
}

impl State {
    /// Asserts that no kernel is running. One that failed or hangs counts as running until its queue is destroyed.
    pub fn require_idle(&self) {
        assert!(
            self.queues.values().all(|queue| queue.read_index == queue.write_index),
            "a kernel may still be using it"
        );
    }

    fn process_packet(&mut self, handle: u64, index: u64) {
        let Some(queue) = self.queues.get(&handle) else { return };
        assert!(
            index == queue.read_index && index < queue.write_index,
            "the doorbell must name the last packet written"
        );
        let slot = &queue.ring[index as usize * PACKET_WORDS % queue.ring.len()..][..PACKET_WORDS];
        let words: Vec<u64> = slot.iter().map(|word| word.load(Ordering::Acquire)).collect();
        slot[0].store(INVALID_PACKET, Ordering::Release);
        let agent = queue.agent;
        let (on_error, data) = queue.on_error;
        let packet = self.decode(&words, agent);
        let [.., completion_signal] = words[..] else { unreachable!("a packet has words") };
        match self.emulator.dispatch(&packet) {
            Ok(_) => {
                self.queues.get_mut(&handle).unwrap().read_index += 1;
                *self.signals.get_mut(&completion_signal).expect("the packet has no signal") -= 1;
            }
            Err(Error::Fault(fault)) if fault.kind == FaultKind::OutOfBounds => {
                // A memory fault event: its type, the agent, the address, and the reason "page not present".
                let event = [0, agent, 0x1000, 1];
                let mut statuses =
                    self.event_handlers.iter().map(|&(handler, data)| unsafe { handler(&event, data as _) });
                assert!(statuses.any(|status| status == SUCCESS), "a memory fault that nobody handles");
            }
            Err(Error::Fault(fault)) if fault.kind == FaultKind::Trap => unsafe { on_error(EXCEPTION, handle, data) },
            Err(error) => panic!("{error}"),
        }
    }

    /// Decodes an `hsa_kernel_dispatch_packet_t`, and asserts that it is valid for the agent.
    fn decode(&self, words: &[u64], agent: u64) -> DispatchPacket {
        let half = |index: usize| (words[index / 4] >> (index % 4 * 16)) as u16;
        let kernel_object = words[4];
        let kernarg_address = words[5];
        let word = |index: usize| (words[index / 2] >> (index % 2 * 32)) as u32;
        assert_eq!(
            (half(0) & 0xff, half(0) >> 9),
            (PACKET_TYPE_KERNEL_DISPATCH, SYSTEM_SCOPE_FENCES),
            "it must be a dispatch, with both fences at system scope"
        );
        assert!((1..=3).contains(&half(1)) && half(5) == 0 && words[6] == 0, "bad dimensions or reserved fields");
        assert!(
            (0..3).all(|axis| u32::from(half(2 + axis)) <= word(3 + axis)),
            "the grid is smaller than a work-group"
        );
        let mut executables = self.executables.values().filter(|each| each.is_frozen && each.agent == agent);
        assert!(
            executables.any(|each| each.kernels.iter().any(|&(_, address)| address == kernel_object)),
            "it is no kernel of the agent's"
        );
        assert_eq!(
            self.allocations[&kernarg_address].pool,
            agents::ARGUMENT_POOL,
            "the arguments are in the wrong pool"
        );
        assert!(
            self.allocations.values().all(|each| each.agents.contains(&agent)),
            "the agent cannot reach some memory"
        );
        DispatchPacket {
            dimensions: half(1),
            work_group_size: [2, 3, 4].map(half),
            grid_size: [3, 4, 5].map(word),
            private_segment_size: word(6),
            group_segment_size: word(7),
            kernel_object,
            kernarg_address,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_queue_create(
    agent: u64,
    size: u32,
    kind: u32,
    on_error: ErrorHandler,
    data: usize,
    _: u32,
    _: u32,
    queue: *mut c_void,
) -> Status {
    assert!(size.is_power_of_two() && size >= agents::MIN_QUEUE_SIZE && kind <= 1, "a bad queue");
    fallible_call(|state| {
        let ring: Vec<_> = (0..size as usize * PACKET_WORDS).map(|_| AtomicU64::new(INVALID_PACKET)).collect();
        let addresses = state.emulator.queue().unwrap();
        let apertures = addresses.private_aperture | addresses.shared_aperture >> 32;
        let mut header = Box::new([kind.into(), ring.as_ptr() as u64, 0, size.into(), 0, 0, 0, 0, apertures]);
        let handle = header.as_ptr() as u64;
        const DOORBELL_SIGNAL_WORD: usize = 2;
        header[DOORBELL_SIGNAL_WORD] = handle;
        state.queues.insert(
            handle,
            Queue { _header: header, ring, agent, write_index: 0, read_index: 0, on_error: (on_error, data) },
        );
        unsafe { write_result(queue, handle) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_relaxed(queue: u64, count: u64) -> u64 {
    let mut state = state();
    let write_index = &mut state.queues.get_mut(&queue).unwrap().write_index;
    std::mem::replace(write_index, *write_index + count)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(queue: u64) -> Status {
    releasing_call(|state| drop(state.queues.remove(&queue).expect("it is no queue")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_signal_create(value: i64, _: u32, _: *const u64, signal: *mut c_void) -> Status {
    fallible_call(|state| {
        let handle = state.new_handle();
        state.signals.insert(handle, value);
        unsafe { write_result(signal, handle) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_screlease(signal: u64, value: i64) {
    if let Some(stored) = state().signals.get_mut(&signal) {
        *stored = value;
    } else if setting("HANGS").is_none() {
        // A broken rule ends the process, since a panic cannot leave an `extern` function.
        extern "C" fn process(queue: u64, index: u64) {
            state().process_packet(queue, index);
        }
        std::thread::spawn(move || process(signal, value as u64));
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_wait_scacquire(signal: u64, condition: u32, bound: i64, nanoseconds: u64, _: u32) -> i64 {
    assert_eq!(condition, SIGNAL_CONDITION_LT, "only 'less than' is known");
    let start = Instant::now();
    loop {
        let value = state().signals[&signal];
        if value < bound || start.elapsed() > Duration::from_nanos(nanoseconds) {
            return value;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: u64) -> Status {
    releasing_call(|state| {
        state.require_idle();
        state.signals.remove(&signal).expect("it is no signal");
    })
}
