//! Code object readers and executables. An executable holds one code object.

use std::ffi::{CStr, c_char, c_void};

use wavesmith_runtime::{CodeObject, Device};

use crate::{SUCCESS, Status, agents, fallible_call, loader, releasing_call, write_result};

const INCOMPATIBLE_ARGUMENTS: Status = 0x100d;
const INVALID_SYMBOL_NAME: Status = 0x1013;
const SYMBOL_INFO_KERNEL_OBJECT: u32 = 22;

#[derive(Default)]
pub struct Executable {
    reader: u64,
    pub agent: u64,
    /// The emulator's handle for the code object, once one is loaded.
    handle: Option<u64>,
    /// Each kernel's symbol and its address, which serves as its handle too.
    pub kernels: Vec<(String, u64)>,
    pub is_frozen: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_code_object_reader_create_from_memory(
    start: usize,
    size: usize,
    reader: *mut c_void,
) -> Status {
    fallible_call(|state| {
        let handle = state.new_handle();
        state.readers.insert(handle, (start, size));
        unsafe { write_result(reader, handle) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: u64) -> Status {
    releasing_call(|state| {
        assert!(state.executables.values().all(|each| each.reader != reader), "a reader must outlive its executable");
        state.readers.remove(&reader).expect("it is no reader");
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_create_alt(
    profile: u32,
    rounding: u32,
    _: *const c_char,
    executable: *mut c_void,
) -> Status {
    assert!(profile == agents::PROFILE_BASE && rounding <= 2, "the profile must be the agent's");
    fallible_call(|state| {
        let handle = state.new_handle();
        state.executables.insert(handle, Executable::default());
        unsafe { write_result(executable, handle) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_load_agent_code_object(
    executable: u64,
    agent: u64,
    reader: u64,
    _: *const c_char,
    _: *mut c_void,
) -> Status {
    fallible_call(|state| {
        let (start, size) = state.readers[&reader];
        let file = unsafe { std::slice::from_raw_parts(start as *const u8, size) };
        let code = CodeObject::parse(file).unwrap();
        loader::require_loadable(file, &code);
        if !code.target.runs_on(&agents::target_id(agent).parse().unwrap()) {
            return INCOMPATIBLE_ARGUMENTS;
        }
        let loaded = state.emulator.load(&code).unwrap();
        let kernels =
            code.kernels.into_iter().map(|kernel| kernel.metadata.symbol).zip(loaded.kernel_objects).collect();
        let filled = Executable { reader, agent, handle: Some(loaded.handle), kernels, is_frozen: false };
        let old = state.executables.insert(executable, filled);
        assert!(old.is_some_and(|old| !old.is_frozen), "the executable does not exist, or is frozen");
        SUCCESS
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_freeze(executable: u64, _: *const c_char) -> Status {
    fallible_call(|state| {
        state.executables.get_mut(&executable).unwrap().is_frozen = true;
        SUCCESS
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_get_symbol_by_name(
    executable: u64,
    name: *const c_char,
    agent: *const u64,
    symbol: *mut c_void,
) -> Status {
    fallible_call(|state| unsafe {
        let executable = &state.executables[&executable];
        assert!(
            executable.is_frozen && *agent == executable.agent,
            "a kernel has no address yet, or none on that agent"
        );
        let name = CStr::from_ptr(name).to_bytes();
        let found = executable.kernels.iter().find(|(kernel, _)| kernel.as_bytes() == name);
        found.map_or(INVALID_SYMBOL_NAME, |&(_, address)| write_result(symbol, address))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_symbol_get_info(symbol: u64, attribute: u32, value: *mut c_void) -> Status {
    assert_eq!(attribute, SYMBOL_INFO_KERNEL_OBJECT, "only the kernel object is known");
    fallible_call(|_| unsafe { write_result(value, symbol) })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: u64) -> Status {
    releasing_call(|state| {
        state.require_idle();
        if let Some(handle) = state.executables.remove(&executable).expect("it is no executable").handle {
            state.emulator.unload(handle);
        }
    })
}
