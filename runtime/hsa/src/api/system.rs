//! Starting and stopping, the attributes of the system, and extensions.

use std::ffi::c_char;

use crate::abi::{Attribute, Out, Outcome, Status, require};
use crate::queue::MemoryFaultEvent;
use crate::runtime::Runtime;
use crate::signal::{TIMESTAMP_FREQUENCY, timestamp};
use crate::{UNPOISONED, report};

/// The major and the minor version of HSA.
pub const VERSION: [u16; 2] = [1, 1];
/// The value of `HSA_MACHINE_MODEL_LARGE`.
pub const LARGE_MODEL: u32 = 1;
const IMAGES_EXTENSION: u16 = 1;
const AMD_PROFILER_EXTENSION: u16 = 0x200;
const AMD_LOADER_EXTENSION: u16 = 0x201;

fn has_extension(extension: u16, has_images: bool) -> bool {
    matches!(extension, AMD_PROFILER_EXTENSION | AMD_LOADER_EXTENSION) || extension == IMAGES_EXTENSION && has_images
}

/// A bit for each extension that is offered.
pub fn extension_mask(has_images: bool) -> [u8; 128] {
    std::array::from_fn(|byte| {
        (0..8).map(|bit| u8::from(has_extension(8 * byte as u16 + bit, has_images)) << bit).sum()
    })
}

/// Fails a query of an attribute that is not known here.
pub fn unknown_attribute(function: &str, attribute: u32) -> Outcome {
    report::lacking(format_args!("attribute {attribute:#x} of {function}"));
    Err(Status::INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    Runtime::start().into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_shut_down() -> Status {
    Runtime::call(Runtime::stop)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_status_string(status: Status, text: Out<*const c_char>) -> Status {
    status.text().map_or(Status::INVALID_ARGUMENT, |found| text.set(found.as_ptr()).into())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_info(attribute: u32, value: Attribute) -> Status {
    const VERSION_MAJOR: u32 = 0;
    const VERSION_MINOR: u32 = 1;
    const TIMESTAMP: u32 = 2;
    const FREQUENCY: u32 = 3;
    const SIGNAL_MAX_WAIT: u32 = 4;
    const ENDIANNESS: u32 = 5;
    const MACHINE_MODEL: u32 = 6;
    const EXTENSIONS: u32 = 7;
    const BUILD_VERSION: u32 = 0x200;
    const SVM_SUPPORTED: u32 = 0x201;
    const XNACK_ENABLED: u32 = 0x206;
    Runtime::call(|_| match attribute {
        VERSION_MAJOR | VERSION_MINOR => value.set(VERSION[attribute as usize]),
        TIMESTAMP => value.set(timestamp()),
        FREQUENCY => value.set(TIMESTAMP_FREQUENCY),
        SIGNAL_MAX_WAIT => value.set(u64::MAX),
        ENDIANNESS => value.set(0_u32),
        MACHINE_MODEL => value.set(LARGE_MODEL),
        EXTENSIONS => value.set(extension_mask(true)),
        BUILD_VERSION => value.set(c"Wavesmith".as_ptr()),
        // These are shared virtual memory, `mwaitx`, dma-buf, the API for virtual memory, and page faults.
        SVM_SUPPORTED..=XNACK_ENABLED => value.set(false),
        _ => unknown_attribute("hsa_system_get_info", attribute),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_extension_supported(extension: u16, major: u16, _minor: u16, result: Out<bool>) -> Status {
    Runtime::call(|_| result.set(major == 1 && has_extension(extension, true)))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_extension_supported(
    extension: u16,
    agent: u64,
    major: u16,
    _minor: u16,
    result: Out<bool>,
) -> Status {
    Runtime::call(|runtime| result.set(major == 1 && has_extension(extension, runtime.agent(agent)?.target.is_some())))
}

/// The first function of the loader's extension. A loaded code object has the same address on both sides.
extern "C" fn query_host_address(device_address: u64, host_address: Out<u64>) -> Status {
    Runtime::call(|runtime| {
        require(runtime.devices.memory.block_at(device_address).is_some())?;
        host_address.set(device_address)
    })
}

extern "C" fn other_loader_function() -> Status {
    report::lacking("any function of AMD's loader extension but hsa_ven_amd_loader_query_host_address");
    Status::ERROR
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_major_extension_table(
    extension: u16,
    major: u16,
    bytes: usize,
    table: Attribute,
) -> Status {
    Runtime::call(|_| {
        if (extension, major) != (AMD_LOADER_EXTENSION, 1) {
            report::lacking(format_args!("the table of extension {extension:#x}"));
            return Err(Status::INVALID_ARGUMENT);
        }
        let others = std::iter::repeat(other_loader_function as *const ());
        let functions = std::iter::once(query_host_address as *const ()).chain(others);
        let entries: Vec<u8> = functions.flat_map(|function| (function as usize).to_ne_bytes()).take(bytes).collect();
        table.set_bytes(&entries)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_register_system_event_handler(
    handler: Option<extern "C" fn(&MemoryFaultEvent, usize) -> Status>,
    data: usize,
) -> Status {
    Runtime::call(|runtime| {
        let handler = handler.ok_or(Status::INVALID_ARGUMENT)?;
        runtime.devices.event_handlers.lock().expect(UNPOISONED).push((handler, data));
        Ok(())
    })
}
