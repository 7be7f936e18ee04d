//! The part of the HSA runtime's interface that we use, under the headers' own names.
//!
//! Each declaration is made by a macro that also states it in C, and a test compiles those statements.

use std::ffi::{c_char, c_void};

#[cfg(test)]
use super::c_types::{InC, same_type};

/// Declares constants. Like the macros below, it also makes a list of claims: C expressions that must be true.
macro_rules! constants {
    ($($name:ident = $value:expr,)*) => {
        $(pub const $name: u32 = $value;)*

        #[cfg(test)]
        pub fn claims_of_constants() -> Vec<String> {
            vec![$(format!("(uint32_t){} == {}u", stringify!($name), $name)),*]
        }
    };
}

/// Declares structures. One that is only read through a pointer may leave out the header's last fields, and has `>=`
/// after its name in place of `==`. A field whose name differs in C has that name in parentheses.
macro_rules! structures {
    ($($name:ident $size:tt { $($field:ident $(($in_c:literal))?: $type:ty),* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name { $(pub $field: $type),* }

            #[cfg(test)]
            impl InC for $name {
                fn in_c() -> String {
                    stringify!($name).into()
                }
            }
        )*

        #[cfg(test)]
        pub fn claims_of_structures() -> Vec<String> {
            let mut claims = Vec::new();
            $(
                let name = stringify!($name);
                claims.push(format!("sizeof({name}) {} {}", stringify!($size), size_of::<$name>()));
                $(
                    let field = [$($in_c,)? stringify!($field)][0];
                    claims.push(format!("offsetof({name}, {field}) == {}", std::mem::offset_of!($name, $field)));
                    claims.push(same_type::<$type>(&format!("(({name} *)0)->{field}")));
                )*
            )*
            claims
        }
    };
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// The library must be an HSA runtime.
            pub unsafe fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of the headers.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }

        #[cfg(test)]
        pub fn claims_of_functions() -> Vec<String> {
            vec![$(same_type::<unsafe extern "C" fn($($parameter),*) -> $result>(concat!("&", stringify!($name)))),*]
        }
    };
}

constants! {
    HSA_STATUS_SUCCESS = 0,
    HSA_STATUS_ERROR = 0x1000,
    HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY = 3,
    HSA_AGENT_INFO_PROFILE = 4,
    HSA_AGENT_INFO_QUEUE_MIN_SIZE = 13,
    HSA_AGENT_INFO_DEVICE = 17,
    HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT = 0xa002,
    HSA_AMD_AGENT_INFO_PRODUCT_NAME = 0xa009,
    HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU = 0xa00a,
    HSA_DEVICE_TYPE_CPU = 0,
    HSA_DEVICE_TYPE_GPU = 1,
    HSA_ISA_INFO_NAME_LENGTH = 0,
    HSA_ISA_INFO_NAME = 1,
    HSA_AMD_MEMORY_POOL_INFO_SEGMENT = 0,
    HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS = 1,
    HSA_AMD_MEMORY_POOL_INFO_SIZE = 2,
    HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED = 5,
    HSA_AMD_SEGMENT_GLOBAL = 0,
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT = 1,
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED = 4,
    HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT = 0,
    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT = 22,
    HSA_QUEUE_TYPE_MULTI = 0,
    HSA_SIGNAL_CONDITION_LT = 2,
    HSA_WAIT_STATE_BLOCKED = 0,
    HSA_AMD_GPU_MEMORY_FAULT_EVENT = 0,
    HSA_AMD_MEMORY_FAULT_READ_ONLY = 2,
}

structures! {
    hsa_agent_t == { handle: u64 }
    hsa_isa_t == { handle: u64 }
    hsa_signal_t == { handle: u64 }
    hsa_amd_memory_pool_t == { handle: u64 }
    hsa_code_object_reader_t == { handle: u64 }
    hsa_loaded_code_object_t == { handle: u64 }
    hsa_executable_t == { handle: u64 }
    hsa_executable_symbol_t == { handle: u64 }
    hsa_queue_t == {
        kind("type"): u32, features: u32, base_address: *mut c_void, doorbell_signal: hsa_signal_t,
        size: u32, reserved1: u32, id: u64
    }
    amd_queue_t >= {
        hsa_queue: hsa_queue_t, reserved1: [u32; 4], write_dispatch_id: u64,
        group_segment_aperture_base_hi: u32, private_segment_aperture_base_hi: u32
    }
    hsa_amd_gpu_memory_fault_info_t == { agent: hsa_agent_t, virtual_address: u64, fault_reason_mask: u32 }
    hsa_amd_event_t == { event_type: u32, memory_fault: hsa_amd_gpu_memory_fault_info_t }
}

pub type Status = u32;
pub type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Status;
pub type QueueErrorHandler = unsafe extern "C" fn(Status, *mut hsa_queue_t, *mut c_void) -> ();

functions! {
    hsa_init() -> Status;
    hsa_shut_down() -> Status;
    hsa_status_string(Status, *mut *const c_char) -> Status;
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_amd_register_system_event_handler(Visitor<*const hsa_amd_event_t>, *mut c_void) -> Status;
    hsa_iterate_agents(Visitor<hsa_agent_t>, *mut c_void) -> Status;
    hsa_agent_get_info(hsa_agent_t, u32, *mut c_void) -> Status;
    hsa_agent_iterate_isas(hsa_agent_t, Visitor<hsa_isa_t>, *mut c_void) -> Status;
    hsa_isa_get_info_alt(hsa_isa_t, u32, *mut c_void) -> Status;
    hsa_amd_agent_iterate_memory_pools(hsa_agent_t, Visitor<hsa_amd_memory_pool_t>, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t, u32, *mut c_void) -> Status;
    hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t, usize, u32, *mut *mut c_void) -> Status;
    hsa_amd_memory_pool_free(*mut c_void) -> Status;
    hsa_amd_agents_allow_access(u32, *const hsa_agent_t, *const u32, *const c_void) -> Status;
    hsa_memory_copy(*mut c_void, *const c_void, usize) -> Status;
    hsa_code_object_reader_create_from_memory(*const c_void, usize, *mut hsa_code_object_reader_t) -> Status;
    hsa_code_object_reader_destroy(hsa_code_object_reader_t) -> Status;
    hsa_executable_create_alt(u32, u32, *const c_char, *mut hsa_executable_t) -> Status;
    hsa_executable_load_agent_code_object(
        hsa_executable_t, hsa_agent_t, hsa_code_object_reader_t, *const c_char, *mut hsa_loaded_code_object_t
    ) -> Status;
    hsa_executable_freeze(hsa_executable_t, *const c_char) -> Status;
    hsa_executable_get_symbol_by_name(
        hsa_executable_t, *const c_char, *const hsa_agent_t, *mut hsa_executable_symbol_t
    ) -> Status;
    hsa_executable_symbol_get_info(hsa_executable_symbol_t, u32, *mut c_void) -> Status;
    hsa_executable_destroy(hsa_executable_t) -> Status;
    hsa_queue_create(hsa_agent_t, u32, u32, QueueErrorHandler, *mut c_void, u32, u32, *mut *mut hsa_queue_t) -> Status;
    hsa_queue_add_write_index_relaxed(*const hsa_queue_t, u64) -> u64;
    hsa_queue_destroy(*mut hsa_queue_t) -> Status;
    hsa_signal_create(i64, u32, *const hsa_agent_t, *mut hsa_signal_t) -> Status;
    hsa_signal_store_screlease(hsa_signal_t, i64) -> ();
    hsa_signal_wait_scacquire(hsa_signal_t, u32, i64, u64, u32) -> i64;
    hsa_signal_destroy(hsa_signal_t) -> Status;
}
