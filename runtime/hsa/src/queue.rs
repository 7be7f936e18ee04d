//! AQL queues. Each has a thread that runs its packets in order, so different queues run side by side.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use wavesmith_emulator::{Completed, GlobalWaveSync, Host, Machine, PRIVATE_APERTURE, SHARED_APERTURE, Submission};
use wavesmith_loader::{DispatchPacket, Error, Fault, FaultKind, Severity};

use crate::abi::{Outcome, Status};
use crate::agent::{Agent, COMPUTE_UNITS, Pool};
use crate::memory::Memory;
use crate::signal::{self, Condition, Signal, Signals};
use crate::{UNPOISONED, pages, report};

// These are the values of `hsa_packet_type_t`, which is the low byte of a packet.
const VENDOR_PACKET: u8 = 0;
const INVALID_PACKET: u8 = 1;
const DISPATCH_PACKET: u8 = 2;
const BARRIER_AND_PACKET: u8 = 3;
const BARRIER_OR_PACKET: u8 = 5;
/// The third byte of AMD's own packet that waits until a signal has some value.
const BARRIER_VALUE_FORMAT: u8 = 2;

/// What the summary calls a launch that is refused.
const LAUNCH: &str = "launch";

const PACKET_WORDS: usize = DispatchPacket::BYTES / 8;
/// The size of the whole of `amd_queue_t`.
const HEADER_BYTES: u64 = 256;
const KERNEL_DISPATCH_FEATURE: u32 = 1;

/// The start of an `amd_queue_t`, which itself starts with an `hsa_queue_t`.
#[repr(C)]
#[derive(Default)]
pub struct QueueHeader {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: u64,
    size: u32,
    _after_size: u32,
    id: u64,
    _before_write_index: [u32; 4],
    pub write_index: AtomicU64,
    /// The high halves of the apertures of LDS and scratch.
    apertures: [u32; 2],
    _before_read_index: [u64; 7],
    pub read_index: AtomicU64,
}

/// An `hsa_amd_event_t` for a memory fault.
#[repr(C)]
pub struct MemoryFaultEvent {
    event_type: u32,
    agent: u64,
    address: u64,
    reasons: u32,
}

/// A caller's function for the events of the whole process, and its data.
pub type EventHandler = (extern "C" fn(&MemoryFaultEvent, usize) -> Status, usize);
/// A caller's function for the errors of one queue.
pub type ErrorHandler = Option<extern "C" fn(Status, u64, usize)>;

/// What all queues share.
pub struct Devices {
    pub machine: Arc<Machine>,
    /// Whether launches go through the timing model.
    pub is_timed: bool,
    pub memory: Memory,
    pub signals: Signals,
    pub event_handlers: Mutex<Vec<EventHandler>>,
}

pub struct QueueRequest {
    pub agent: Agent,
    /// How many packets the ring holds.
    pub size: u32,
    /// An `hsa_queue_type_t`.
    pub kind: u32,
    pub on_error: (ErrorHandler, usize),
}

/// A queue as its owner has it. Dropping it stops its kernel.
pub struct Queue {
    pub address: u64,
    is_stopped: Signal,
    thread: Option<JoinHandle<()>>,
}

impl Queue {
    pub fn start(devices: &'static Devices, request: QueueRequest) -> Outcome<Self> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let Devices { memory, signals, .. } = devices;
        // A kernel may spin until one of another queue has run, so queues share no threads.
        let threads = rayon::ThreadPoolBuilder::new().build().map_err(|_| Status::OUT_OF_RESOURCES)?;
        let doorbell = signals.create(memory, -1)?;
        let is_stopped = signals.create(memory, 0)?;
        let ring_bytes = u64::from(request.size) * DispatchPacket::BYTES as u64;
        let address = memory.allocate("the queue", Pool::SYSTEM, HEADER_BYTES + ring_bytes)?;
        let ring_address = address + HEADER_BYTES;
        let header = QueueHeader {
            kind: request.kind,
            features: KERNEL_DISPATCH_FEATURE,
            ring: ring_address,
            doorbell: doorbell.handle(),
            size: request.size,
            id: NEXT_ID.fetch_add(1, Relaxed).into(),
            apertures: [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| (base >> 32) as u32),
            ..QueueHeader::default()
        };
        // SAFETY: the memory is new, and it is freed when the processor is dropped.
        let (header, ring) = unsafe {
            (address as *mut QueueHeader).write(header);
            (&*(address as *const QueueHeader), pages::words(&(ring_address..ring_address + ring_bytes)))
        };
        let ring: &[[AtomicU64; PACKET_WORDS]] = ring.as_chunks().0;
        for packet in ring {
            packet[0].store(INVALID_PACKET.into(), Relaxed);
        }
        let global_wave_sync = GlobalWaveSync::default();
        let processor = Processor { devices, request, header, ring, doorbell, is_stopped, global_wave_sync, threads };
        let thread = std::thread::Builder::new().name("hsa-queue".into()).spawn(move || processor.run());
        Ok(Self { address, is_stopped, thread: Some(thread.map_err(|_| Status::OUT_OF_RESOURCES)?) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.is_stopped.change(|value| value.store(1, SeqCst));
        // The handler of an error, which runs on the queue's thread, may destroy the queue.
        if let Some(thread) = self.thread.take_if(|thread| thread.thread().id() != std::thread::current().id()) {
            let _ = thread.join();
        }
    }
}

/// Why a queue runs no more packets.
enum Halt {
    Destroyed,
    /// The queue's own handler is to be told.
    Error(Status),
    /// The handlers of the process have been told.
    MemoryFault,
}

impl From<Status> for Halt {
    fn from(status: Status) -> Self {
        Self::Error(status)
    }
}

/// A queue as its thread has it.
struct Processor {
    devices: &'static Devices,
    request: QueueRequest,
    header: &'static QueueHeader,
    ring: &'static [[AtomicU64; PACKET_WORDS]],
    doorbell: Signal,
    is_stopped: Signal,
    global_wave_sync: GlobalWaveSync,
    threads: rayon::ThreadPool,
}

impl Drop for Processor {
    fn drop(&mut self) {
        let Devices { memory, signals, .. } = self.devices;
        // An error means that the program has destroyed what was not its own.
        let _ = memory.free(self.address());
        let _ = signals.destroy(self.doorbell.handle());
        let _ = signals.destroy(self.is_stopped.handle());
    }
}

impl Host for Processor {
    fn serve(&self) -> Result<(), Error> {
        signal::wake_waiters();
        Ok(())
    }

    fn is_cancelled(&self) -> bool {
        self.is_stopped.value.load(Relaxed) != 0
    }

    fn notify(&self, fault: &Fault) {
        let mut fault = fault.clone();
        if fault.address.is_some_and(|address| self.devices.memory.is_unregistered(address)) {
            fault.message += "; that is the host's own memory, which must be registered or copied";
        }
        report::fault(&fault);
    }
}

impl Processor {
    fn address(&self) -> u64 {
        std::ptr::from_ref(self.header) as u64
    }

    fn run(self) {
        let halt = (0..).find_map(|index| self.process(index).err());
        if let Some(Halt::Error(status)) = halt {
            match self.request.on_error {
                (Some(handler), data) => handler(status, self.address(), data),
                // AMD's runtime does the same.
                (None, _) => std::process::abort(),
            }
        }
        // The owner may go on writing to the ring until it destroys the queue.
        signal::wait_until(&[self.is_stopped], None, || self.is_cancelled());
    }

    /// Waits until `is_ready`, which depends on the signals, says so.
    fn wait(&self, signals: &[Signal], mut is_ready: impl FnMut() -> bool) -> Result<(), Halt> {
        signal::wait_until(&[signals, &[self.is_stopped]].concat(), None, || self.is_cancelled() || is_ready());
        if self.is_cancelled() { Err(Halt::Destroyed) } else { Ok(()) }
    }

    /// Waits for the packet with this index, runs it, and completes it.
    fn process(&self, index: u64) -> Result<(), Halt> {
        let slot = &self.ring[index as usize % self.ring.len()];
        self.wait(&[self.doorbell], || slot[0].load(Acquire) as u8 != INVALID_PACKET)?;
        let words = slot.each_ref().map(|word| word.load(Relaxed));
        let [.., completion] = words;
        let completion = self.devices.signals.find(completion)?;
        let start = signal::timestamp();
        match words[0].to_le_bytes() {
            [DISPATCH_PACKET, ..] => self.dispatch(&words, slot.as_ptr() as u64, index)?,
            [kind @ (BARRIER_AND_PACKET | BARRIER_OR_PACKET), ..] => self.pass_barrier(kind, &words[1..6])?,
            [VENDOR_PACKET, _, BARRIER_VALUE_FORMAT, ..] => {
                let [_, signal, operand, mask, comparison, ..] = words;
                let condition = Condition { comparison: comparison as u32, operand: operand as i64 };
                if let Some(signal) = self.devices.signals.find(signal)? {
                    self.wait(&[signal], || condition.holds(signal.value.load(Acquire) & mask as i64))?;
                }
            }
            [kind, _, format, ..] => {
                report::lacking(format_args!("a packet of type {kind} and format {format}"));
                return Err(Halt::Error(Status::INVALID_PACKET_FORMAT));
            }
        }
        slot[0].store(INVALID_PACKET.into(), Release);
        self.header.read_index.store(index + 1, Release);
        match completion {
            Some(signal) => signal.complete(start),
            // The kernel may have written to a signal.
            None => signal::wake_waiters(),
        }
        Ok(())
    }

    /// Waits until all of the signals have been zero, or with `BARRIER_OR_PACKET` any of them.
    fn pass_barrier(&self, kind: u8, handles: &[u64]) -> Result<(), Halt> {
        let found = handles.iter().filter_map(|&handle| self.devices.signals.find(handle).transpose());
        let signals: Vec<Signal> = found.collect::<Outcome<_>>()?;
        let is_zero = |signal: &Signal| signal.value.load(Acquire) == 0;
        if kind == BARRIER_OR_PACKET && !signals.is_empty() {
            return self.wait(&signals, || signals.iter().any(is_zero));
        }
        signals.iter().try_for_each(|signal| self.wait(&[signal], || is_zero(signal)))
    }

    /// Runs a kernel. One that a check stops counts as completed, so that the program goes on and more is found; but
    /// what hardware would notice too goes to the program's handlers.
    fn dispatch(&self, words: &[u64; PACKET_WORDS], packet_address: u64, index: u64) -> Result<(), Halt> {
        let bytes = words.map(u64::to_le_bytes);
        let packet = &DispatchPacket::from_bytes(bytes.as_flattened().try_into().expect("the words are a packet"));
        if packet.dimensions == 0 {
            report::error(LAUNCH, "a dispatch packet has no dimensions");
            return Err(Halt::Error(Status::INVALID_PACKET_FORMAT));
        }
        self.devices.memory.review_locks()?;
        let submission = Submission {
            packet,
            packet_address,
            queue: self.address(),
            index,
            resident_waves: COMPUTE_UNITS * self.request.agent.waves_per_compute_unit(),
            global_wave_sync: &self.global_wave_sync,
            host: self,
        };
        let Devices { machine, is_timed, .. } = self.devices;
        let run = if *is_timed { Machine::run_timed } else { Machine::run };
        let run = AssertUnwindSafe(|| self.threads.install(|| run(machine, submission)));
        let broken = |_| Completed { result: Err(Error::Device("the emulator has a bug".into())), reports: Vec::new() };
        let Completed { result, reports } = catch_unwind(run).unwrap_or_else(broken);
        match result {
            Ok((statistics, Some(profile))) => {
                let kernel = machine.kernel_name(packet.kernel_object).unwrap_or_default();
                report::timed_launch(&kernel, statistics, &profile);
            }
            Ok((_, None)) => {}
            Err(_) if self.is_cancelled() => return Err(Halt::Destroyed),
            Err(Error::Fault(fault)) => {
                report::fault(&fault);
                if fault.kind == FaultKind::Trap {
                    return Err(Halt::Error(Status::EXCEPTION));
                }
            }
            Err(error) => {
                report::error(LAUNCH, error);
                return Err(Halt::Error(Status::INVALID_ARGUMENT));
            }
        }
        let stray = reports.iter().find(|fault| fault.severity == Severity::Error && fault.address.is_some());
        if stray.is_some_and(|fault| self.is_handled_as_memory_fault(fault)) { Err(Halt::MemoryFault) } else { Ok(()) }
    }

    /// Tells the handlers of the process of a stray access of global memory, and says whether one took it.
    fn is_handled_as_memory_fault(&self, fault: &Fault) -> bool {
        const PAGE_NOT_PRESENT: u32 = 1;
        const READ_ONLY: u32 = 2;
        let Some(address) = fault.address else { return false };
        let event = MemoryFaultEvent {
            event_type: 0,
            agent: self.request.agent.handle(),
            address: address & !(pages::PAGE_BYTES - 1),
            reasons: if fault.kind == FaultKind::WriteToReadOnly { READ_ONLY } else { PAGE_NOT_PRESENT },
        };
        let handlers = self.devices.event_handlers.lock().expect(UNPOISONED).clone();
        let statuses: Vec<Status> = handlers.iter().map(|&(handler, data)| handler(&event, data)).collect();
        statuses.contains(&Status::SUCCESS)
    }
}

#[test]
fn the_header_has_amds_layout() {
    use std::mem::offset_of;
    let offsets = [offset_of!(QueueHeader, write_index), offset_of!(QueueHeader, apertures)];
    assert_eq!((offsets, offset_of!(QueueHeader, read_index)), ([56, 64], 128));
}
