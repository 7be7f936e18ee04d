//! Copies and fills, at once or when their signals allow.

use std::sync::Arc;

use wavesmith_emulator::Machine;

use crate::abi::{Array, Out, Outcome, Status, require};
use crate::image::Pitched;
use crate::runtime::Runtime;
use crate::signal::{Condition, timestamp};
use crate::watcher::Job;

/// A copy of so many bytes, rows and slices, whose bounds have been checked.
pub struct Copy {
    destination: Pitched,
    source: Pitched,
    extent: [u64; 3],
    machine: Arc<Machine>,
}

impl Copy {
    pub fn new(runtime: &Runtime, destination: Pitched, source: Pitched, extent: [u64; 3]) -> Outcome<Self> {
        if !extent.contains(&0) {
            for side in [destination, source] {
                runtime.devices.memory.check_copy(side.base, side.span(extent))?;
            }
        }
        Ok(Self { destination, source, extent, machine: runtime.devices.machine.clone() })
    }

    fn linear(runtime: &Runtime, destination: u64, source: u64, bytes: u64) -> Outcome<Self> {
        let [destination, source] = [destination, source].map(|base| Pitched { base, row: 0, slice: 0 });
        Self::new(runtime, destination, source, [bytes, u64::from(bytes > 0), 1])
    }

    pub fn run(&self) {
        let [bytes, rows, slices] = self.extent;
        for slice in 0..slices {
            for row in 0..rows {
                let [to, from] = [self.destination, self.source].map(|side| side.at([0, row, slice]).base);
                // SAFETY: the caller keeps both sides until the copy is complete.
                unsafe { (to as *mut u8).copy_from(from as *const u8, bytes as usize) };
                self.machine.note_copy(to, Some(from), bytes);
            }
        }
    }

    /// Runs the copy once all of `awaited` are zero, and then completes a signal.
    fn run_after(self, runtime: &Runtime, awaited: &[u64], completion: u64) -> Outcome {
        let all = &runtime.devices.signals;
        let signals = awaited.iter().map(|&handle| all.get(handle)).collect::<Outcome<_>>()?;
        let completion = all.get(completion)?;
        let run = move |_| {
            let start = timestamp();
            self.run();
            completion.complete(start);
            false
        };
        runtime.copies.add(Job { signals, condition: Condition::IS_ZERO, run: Box::new(run) });
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_copy(destination: u64, source: u64, bytes: u64) -> Status {
    Runtime::call(|runtime| Copy::linear(runtime, destination, source, bytes).map(|copy| copy.run()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy(
    destination: u64,
    _destination_agent: u64,
    source: u64,
    _source_agent: u64,
    bytes: u64,
    count: u32,
    awaited: Array<u64>,
    completion: u64,
) -> Status {
    Runtime::call(|runtime| {
        let awaited = awaited.elements(count as usize)?;
        Copy::linear(runtime, destination, source, bytes)?.run_after(runtime, awaited, completion)
    })
}

/// One thread stands for all engines.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_on_engine(
    destination: u64,
    destination_agent: u64,
    source: u64,
    source_agent: u64,
    bytes: u64,
    count: u32,
    awaited: Array<u64>,
    completion: u64,
    _engine: u32,
    _forces_engine: bool,
) -> Status {
    hsa_amd_memory_async_copy(destination, destination_agent, source, source_agent, bytes, count, awaited, completion)
}

/// Gives a mask of the engines that are free, which both always are.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(_destination: u64, _source: u64, engines: Out<u32>) -> Status {
    Runtime::call(|_| engines.set(0b11))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_rect(
    destination: &Pitched,
    destination_offset: &[u32; 3],
    source: &Pitched,
    source_offset: &[u32; 3],
    extent: &[u32; 3],
    _agent: u64,
    _direction: u32,
    count: u32,
    awaited: Array<u64>,
    completion: u64,
) -> Status {
    Runtime::call(|runtime| {
        let destination = destination.at(destination_offset.map(u64::from));
        let source = source.at(source_offset.map(u64::from));
        let awaited = awaited.elements(count as usize)?;
        Copy::new(runtime, destination, source, extent.map(u64::from))?.run_after(runtime, awaited, completion)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_fill(address: u64, value: u32, count: usize) -> Status {
    Runtime::call(|runtime| {
        require(address.is_multiple_of(4))?;
        runtime.devices.memory.check_copy(address, (count as u64).saturating_mul(4))?;
        // SAFETY: the dwords are aligned, and lie within an allocation or in the caller's own memory.
        unsafe { std::slice::from_raw_parts_mut(address as *mut u32, count) }.fill(value);
        runtime.devices.machine.note_copy(address, None, 4 * count as u64);
        Ok(())
    })
}
