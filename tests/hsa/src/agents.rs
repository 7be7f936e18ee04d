//! One CPU, the GPUs, and their pools of memory.

use std::ffi::c_void;

use crate::{INVALID_ARGUMENT, SUCCESS, Status, Visitor, fallible_call, setting, write_result};

/// The handle of the CPU agent. The handles of the GPUs follow it.
const CPU: u64 = 100;
pub const MIN_QUEUE_SIZE: u32 = 4;

const AGENT_INFO_PROFILE: u32 = 4;
const AGENT_INFO_QUEUE_MIN_SIZE: u32 = 13;
const AGENT_INFO_DEVICE: u32 = 17;
const AGENT_INFO_COMPUTE_UNIT_COUNT: u32 = 0xa002;
const AGENT_INFO_PRODUCT_NAME: u32 = 0xa009;
const ISA_INFO_NAME_LENGTH: u32 = 0;
const ISA_INFO_NAME: u32 = 1;
const POOL_INFO_SEGMENT: u32 = 0;
const POOL_INFO_GLOBAL_FLAGS: u32 = 1;
const POOL_INFO_SIZE: u32 = 2;
const POOL_INFO_RUNTIME_ALLOC_ALLOWED: u32 = 5;

pub const PROFILE_BASE: u32 = 0;
const SEGMENT_GLOBAL: u32 = 0;
const SEGMENT_GROUP: u32 = 3;
const KERNARG_INIT: u32 = 1;
const FINE_GRAINED: u32 = 2;
const COARSE_GRAINED: u32 = 4;

#[derive(Clone, Copy)]
pub struct Pool {
    segment: u32,
    flags: u32,
    pub allows_allocation: bool,
}

const CPU_POOLS: [Pool; 3] = [
    Pool { segment: SEGMENT_GLOBAL, flags: FINE_GRAINED, allows_allocation: true },
    Pool { segment: SEGMENT_GLOBAL, flags: FINE_GRAINED | KERNARG_INIT, allows_allocation: true },
    Pool { segment: SEGMENT_GLOBAL, flags: COARSE_GRAINED, allows_allocation: true },
];
const GPU_POOLS: [Pool; 3] = [
    Pool { segment: SEGMENT_GROUP, flags: 0, allows_allocation: false },
    Pool { segment: SEGMENT_GLOBAL, flags: COARSE_GRAINED, allows_allocation: false },
    Pool { segment: SEGMENT_GLOBAL, flags: COARSE_GRAINED, allows_allocation: true },
];

/// A pool's handle is its agent's handle times this, plus the pool's index.
pub const POOL_HANDLE_STRIDE: u64 = 10;
/// The pool that kernel arguments must be in.
pub const ARGUMENT_POOL: u64 = POOL_HANDLE_STRIDE * CPU + 1;

fn gpus() -> Vec<String> {
    setting("GPUS").unwrap_or_default().split_terminator(',').map(str::to_owned).collect()
}

pub fn target_id(agent: u64) -> String {
    gpus().swap_remove((agent - CPU - 1) as usize)
}

pub fn pool(handle: u64) -> Pool {
    let pools = if handle / POOL_HANDLE_STRIDE == CPU { CPU_POOLS } else { GPU_POOLS };
    pools[(handle % POOL_HANDLE_STRIDE) as usize]
}

/// Calls `visitor` for each handle until one fails. The state is not locked meanwhile, since the visitor calls back.
unsafe fn visit(handles: std::ops::Range<u64>, visitor: Visitor<u64>, data: *mut c_void) -> Status {
    let mut statuses =
        std::iter::once(fallible_call(|_| SUCCESS)).chain(handles.map(|handle| unsafe { visitor(handle, data) }));
    statuses.find(|&status| status != SUCCESS).unwrap_or(SUCCESS)
}

unsafe fn write_text(destination: *mut c_void, text: &str, length: usize) -> Status {
    let destination = unsafe { std::slice::from_raw_parts_mut(destination.cast::<u8>(), length) };
    destination.fill(0);
    destination[..text.len()].copy_from_slice(text.as_bytes());
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_iterate_agents(visitor: Visitor<u64>, data: *mut c_void) -> Status {
    unsafe { visit(CPU..CPU + 1 + gpus().len() as u64, visitor, data) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_agent_get_info(agent: u64, attribute: u32, value: *mut c_void) -> Status {
    fallible_call(|_| unsafe {
        match attribute {
            AGENT_INFO_PROFILE => write_result(value, PROFILE_BASE),
            AGENT_INFO_QUEUE_MIN_SIZE => write_result(value, MIN_QUEUE_SIZE),
            AGENT_INFO_DEVICE => write_result(value, u32::from(agent != CPU)),
            AGENT_INFO_COMPUTE_UNIT_COUNT => write_result(value, 8_u32),
            AGENT_INFO_PRODUCT_NAME => write_text(value, "Stand-in", 64),
            _ => INVALID_ARGUMENT,
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_agent_iterate_isas(agent: u64, visitor: Visitor<u64>, data: *mut c_void) -> Status {
    unsafe { visit(agent..agent + u64::from(agent != CPU), visitor, data) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_isa_get_info_alt(isa: u64, attribute: u32, value: *mut c_void) -> Status {
    let name = format!("amdgcn-amd-amdhsa--{}", target_id(isa));
    fallible_call(|_| unsafe {
        match attribute {
            ISA_INFO_NAME_LENGTH => write_result(value, name.len() as u32),
            ISA_INFO_NAME => write_text(value, &name, name.len()),
            _ => INVALID_ARGUMENT,
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_agent_iterate_memory_pools(
    agent: u64,
    visitor: Visitor<u64>,
    data: *mut c_void,
) -> Status {
    let first = POOL_HANDLE_STRIDE * agent;
    unsafe { visit(first..first + CPU_POOLS.len() as u64, visitor, data) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_pool_get_info(handle: u64, attribute: u32, value: *mut c_void) -> Status {
    let Pool { segment, flags, allows_allocation } = pool(handle);
    fallible_call(|_| unsafe {
        match attribute {
            POOL_INFO_SEGMENT => write_result(value, segment),
            POOL_INFO_GLOBAL_FLAGS if segment == SEGMENT_GLOBAL => write_result(value, flags),
            POOL_INFO_SIZE => write_result(value, 1_usize << 30),
            POOL_INFO_RUNTIME_ALLOC_ALLOWED => write_result(value, allows_allocation),
            _ => INVALID_ARGUMENT,
        }
    })
}
