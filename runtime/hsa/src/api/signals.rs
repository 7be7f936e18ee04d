//! Signals, their handlers, and the times that they record.
//!
//! Each operation is exported once for each memory order, and all are sequentially consistent.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crate::abi::{Array, Out, Status, require};
use crate::runtime::Runtime;
use crate::signal::{Condition, Signal, wait_until};
use crate::watcher::Job;

/// Exports one function under several names.
macro_rules! export_as {
    ($($name:ident)+: $parameters:tt -> $result:ty $body:block) => {
        $(#[unsafe(no_mangle)] extern "C" fn $name $parameters -> $result $body)+
    };
}
pub(super) use export_as;

export_as! { hsa_signal_load_relaxed hsa_signal_load_acquire hsa_signal_load_scacquire:
    (signal: Signal) -> i64 { signal.value.load(SeqCst) }
}
export_as! { hsa_signal_store_relaxed hsa_signal_store_release hsa_signal_store_screlease
    hsa_signal_silent_store_relaxed hsa_signal_silent_store_screlease:
    (signal: Signal, new: i64) -> () { signal.change(|value| value.store(new, SeqCst)) }
}
export_as! { hsa_signal_add_relaxed hsa_signal_add_acquire hsa_signal_add_scacquire hsa_signal_add_release
    hsa_signal_add_screlease hsa_signal_add_acq_rel hsa_signal_add_scacq_screl:
    (signal: Signal, operand: i64) -> () { signal.change(|value| value.fetch_add(operand, SeqCst)); }
}
export_as! { hsa_signal_subtract_relaxed hsa_signal_subtract_acquire hsa_signal_subtract_scacquire
    hsa_signal_subtract_release hsa_signal_subtract_screlease hsa_signal_subtract_acq_rel
    hsa_signal_subtract_scacq_screl:
    (signal: Signal, operand: i64) -> () { signal.change(|value| value.fetch_sub(operand, SeqCst)); }
}
export_as! { hsa_signal_and_relaxed hsa_signal_and_acquire hsa_signal_and_scacquire hsa_signal_and_release
    hsa_signal_and_screlease hsa_signal_and_acq_rel hsa_signal_and_scacq_screl:
    (signal: Signal, operand: i64) -> () { signal.change(|value| value.fetch_and(operand, SeqCst)); }
}
export_as! { hsa_signal_or_relaxed hsa_signal_or_acquire hsa_signal_or_scacquire hsa_signal_or_release
    hsa_signal_or_screlease hsa_signal_or_acq_rel hsa_signal_or_scacq_screl:
    (signal: Signal, operand: i64) -> () { signal.change(|value| value.fetch_or(operand, SeqCst)); }
}
export_as! { hsa_signal_xor_relaxed hsa_signal_xor_acquire hsa_signal_xor_scacquire hsa_signal_xor_release
    hsa_signal_xor_screlease hsa_signal_xor_acq_rel hsa_signal_xor_scacq_screl:
    (signal: Signal, operand: i64) -> () { signal.change(|value| value.fetch_xor(operand, SeqCst)); }
}
export_as! { hsa_signal_exchange_relaxed hsa_signal_exchange_acquire hsa_signal_exchange_scacquire
    hsa_signal_exchange_release hsa_signal_exchange_screlease hsa_signal_exchange_acq_rel
    hsa_signal_exchange_scacq_screl:
    (signal: Signal, new: i64) -> i64 { signal.change(|value| value.swap(new, SeqCst)) }
}
export_as! { hsa_signal_cas_relaxed hsa_signal_cas_acquire hsa_signal_cas_scacquire hsa_signal_cas_release
    hsa_signal_cas_screlease hsa_signal_cas_acq_rel hsa_signal_cas_scacq_screl:
    (signal: Signal, expected: i64, new: i64) -> i64 {
        signal.change(|value| value.compare_exchange(expected, new, SeqCst, SeqCst)).unwrap_or_else(|old| old)
    }
}
export_as! { hsa_signal_wait_relaxed hsa_signal_wait_acquire hsa_signal_wait_scacquire:
    (signal: Signal, comparison: u32, operand: i64, ticks: u64, _wait_state: u32) -> i64 {
        wait(signal, Condition { comparison, operand }, ticks)
    }
}

/// Waits for a condition for at most so many nanoseconds, and gives the value that it saw last.
fn wait(signal: Signal, condition: Condition, nanoseconds: u64) -> i64 {
    let mut seen = 0;
    wait_until(&[signal], Instant::now().checked_add(Duration::from_nanos(nanoseconds)), || {
        seen = signal.value.load(SeqCst);
        condition.holds(seen)
    });
    seen
}

/// Gives the index of a signal whose condition holds, or `u32::MAX` once the time has passed.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_wait_any(
    count: u32,
    signals: Array<Signal>,
    comparisons: Array<u32>,
    operands: Array<i64>,
    nanoseconds: u64,
    _wait_state: u32,
    value: Out<i64>,
) -> u32 {
    let count = count as usize;
    let (Ok(signals), Ok(comparisons), Ok(operands)) =
        (signals.elements(count), comparisons.elements(count), operands.elements(count))
    else {
        return u32::MAX;
    };
    let mut found = None;
    wait_until(signals, Instant::now().checked_add(Duration::from_nanos(nanoseconds)), || {
        let mut values = signals.iter().map(|signal| signal.value.load(SeqCst)).enumerate();
        found = values
            .find(|&(index, seen)| Condition { comparison: comparisons[index], operand: operands[index] }.holds(seen));
        found.is_some()
    });
    let Some((index, seen)) = found else { return u32::MAX };
    // The caller need not want the value.
    let _ = value.set(seen);
    index as u32
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_create(value: i64, _count: u32, _consumers: usize, signal: Out<u64>) -> Status {
    Runtime::call(|runtime| {
        require(!signal.is_null())?;
        signal.set(runtime.devices.signals.create(&runtime.devices.memory, value)?.handle())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_create(value: i64, count: u32, consumers: usize, _flags: u64, signal: Out<u64>) -> Status {
    hsa_signal_create(value, count, consumers, signal)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: u64) -> Status {
    Runtime::call(|runtime| runtime.devices.signals.destroy(signal))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_value_pointer(signal: u64, pointer: Out<&'static AtomicI64>) -> Status {
    Runtime::call(|runtime| pointer.set(&runtime.devices.signals.get(signal)?.value))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: u64,
    comparison: u32,
    operand: i64,
    handler: Option<extern "C" fn(i64, usize) -> bool>,
    data: usize,
) -> Status {
    Runtime::call(|runtime| {
        let handler = handler.ok_or(Status::INVALID_ARGUMENT)?;
        let signals = vec![runtime.devices.signals.get(signal)?];
        let run = Box::new(move |value| handler(value, data));
        runtime.handlers.add(Job { signals, condition: Condition { comparison, operand }, run });
        Ok(())
    })
}

/// Times are always recorded.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_async_copy_enable(_is_enabled: bool) -> Status {
    Runtime::call(|_| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_async_copy_time(signal: u64, times: Out<[u64; 2]>) -> Status {
    Runtime::call(|runtime| times.set(runtime.devices.signals.get(signal)?.times()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_dispatch_time(_agent: u64, signal: u64, times: Out<[u64; 2]>) -> Status {
    hsa_amd_profiling_get_async_copy_time(signal, times)
}
