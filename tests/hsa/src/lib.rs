//! A stand-in for `libhsa-runtime64`, for tests. It runs the packets in its queues on the emulator, and aborts the
//! process where its client breaks one of HSA's rules. It shares no declaration with that client.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `STAND_IN_GPUS` | the target ids of its GPUs, with commas between them |
//! | `STAND_IN_FAILS` | the number, from 1, of the call that is to fail |
//! | `STAND_IN_HANGS` | if set, no kernel ends |
//! | `STAND_IN_CORRUPTS` | if set, one bit of whatever is read back is wrong |
//!
//! When it shuts down it prints how many calls there were, and how many things are still held.

#![expect(unsafe_code, reason = "it is a C library")]

mod agents;
mod executables;
mod loader;
mod memory;
mod queues;

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::{LazyLock, Mutex, MutexGuard};

use wavesmith_runtime::Emulator;

type Status = u32;
const SUCCESS: Status = 0;
const INVALID_ARGUMENT: Status = 0x1001;
const OUT_OF_RESOURCES: Status = 0x1008;
const EXCEPTION: Status = 0x1016;

const SYSTEM_INFO_TIMESTAMP_FREQUENCY: u32 = 3;

type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Status;

#[derive(Default)]
struct State {
    /// How many calls of `hsa_init` have not yet been matched by `hsa_shut_down`.
    init_count: u32,
    calls: u64,
    last_handle: u64,
    emulator: Emulator,
    allocations: BTreeMap<u64, memory::Allocation>,
    /// The address and size of each code object reader's file.
    readers: BTreeMap<u64, (usize, usize)>,
    executables: BTreeMap<u64, executables::Executable>,
    signals: BTreeMap<u64, i64>,
    queues: BTreeMap<u64, queues::Queue>,
    event_handlers: Vec<(Visitor<*const [u64; 4]>, usize)>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}

/// The value of the environment variable `STAND_IN_{name}`.
fn setting(name: &str) -> Option<String> {
    std::env::var(format!("STAND_IN_{name}")).ok()
}

impl State {
    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    /// Counts a call. Returns a failure if it is the one that `STAND_IN_FAILS` names.
    fn count_call(&mut self) -> Status {
        self.calls += 1;
        if setting("FAILS") == Some(self.calls.to_string()) { OUT_OF_RESOURCES } else { SUCCESS }
    }
}

/// Runs the body of an API function, unless this is the call that is to fail.
fn fallible_call(work: impl FnOnce(&mut State) -> Status) -> Status {
    let mut state = state();
    assert!(state.init_count > 0, "the runtime is not started");
    match state.count_call() {
        SUCCESS => work(&mut state),
        failure => failure,
    }
}

/// Runs the body of an API function that frees something. It does so even in the call that is to fail, since a client
/// cannot do more than ask.
fn releasing_call(work: impl FnOnce(&mut State)) -> Status {
    let mut state = state();
    assert!(state.init_count > 0, "the runtime is not started");
    work(&mut state);
    state.count_call()
}

/// Stores the result of an API function through its output pointer.
unsafe fn write_result<T>(destination: *mut c_void, value: T) -> Status {
    unsafe { destination.cast::<T>().write(value) };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    let mut state = state();
    let status = state.count_call();
    state.init_count += u32::from(status == SUCCESS);
    status
}

#[unsafe(no_mangle)]
extern "C" fn hsa_shut_down() -> Status {
    releasing_call(|state| {
        state.init_count -= 1;
        if state.init_count == 0 {
            let State { allocations, readers, executables, signals, queues, calls, .. } = state;
            let held = allocations.len() + readers.len() + executables.len() + signals.len() + queues.len();
            eprintln!("stand-in: {held} held after {calls} calls");
            state.event_handlers.clear();
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_status_string(status: Status, text: *mut *const c_char) -> Status {
    let name = match status {
        OUT_OF_RESOURCES => c"HSA_STATUS_ERROR_OUT_OF_RESOURCES",
        EXCEPTION => c"HSA_STATUS_ERROR_EXCEPTION",
        _ => return INVALID_ARGUMENT,
    };
    unsafe { write_result(text.cast(), name.as_ptr()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_system_get_info(attribute: u32, value: *mut c_void) -> Status {
    assert_eq!(attribute, SYSTEM_INFO_TIMESTAMP_FREQUENCY, "only the timestamps' frequency is known");
    fallible_call(|_| unsafe { write_result(value, 1_000_000_000_u64) })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_register_system_event_handler(handler: Visitor<*const [u64; 4]>, data: usize) -> Status {
    fallible_call(|state| {
        state.event_handlers.push((handler, data));
        SUCCESS
    })
}
