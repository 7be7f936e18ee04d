//! Memory allocation and copies. Pointers are the emulator's addresses, so the host can reach the memory only by
//! copying, as on a card with a small BAR.

use std::ffi::c_void;

use wavesmith_runtime::{Device, Protection};

use crate::{SUCCESS, State, Status, agents, fallible_call, releasing_call, setting, write_result};

pub struct Allocation {
    pub pool: u64,
    /// The agents that may access the allocation.
    pub agents: Vec<u64>,
    size: u64,
}

impl State {
    fn is_device_address(&self, address: u64) -> bool {
        self.allocations
            .range(..=address)
            .next_back()
            .is_some_and(|(start, allocation)| address - start < allocation.size)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_pool_allocate(pool: u64, size: usize, flags: u32, pointer: *mut c_void) -> Status {
    assert!(agents::pool(pool).allows_allocation && size > 0 && flags == 0, "a bad allocation");
    fallible_call(|state| {
        let address = state.emulator.allocate("a buffer", &vec![0xcd; size], Protection::ReadWrite).unwrap();
        state
            .allocations
            .insert(address, Allocation { pool, agents: vec![pool / agents::POOL_HANDLE_STRIDE], size: size as u64 });
        unsafe { write_result(pointer, address) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    releasing_call(|state| {
        state.require_idle();
        state.allocations.remove(&address).expect("it is not allocated");
        state.emulator.free(address);
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    agents: *const u64,
    flags: *const u32,
    address: u64,
) -> Status {
    assert!(count > 0 && flags.is_null(), "the flags are reserved");
    fallible_call(|state| {
        state
            .allocations
            .get_mut(&address)
            .unwrap()
            .agents
            .extend(unsafe { std::slice::from_raw_parts(agents, count as usize) });
        SUCCESS
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_memory_copy(destination: *mut u8, source: *const u8, size: usize) -> Status {
    fallible_call(|state| {
        if state.is_device_address(destination as u64) {
            state.emulator.write(destination as u64, unsafe { std::slice::from_raw_parts(source, size) }).unwrap();
        } else if size > 0 {
            let bytes = unsafe { std::slice::from_raw_parts_mut(destination, size) };
            state.emulator.read(source as u64, bytes).unwrap();
            bytes[0] ^= u8::from(setting("CORRUPTS").is_some());
        }
        SUCCESS
    })
}
