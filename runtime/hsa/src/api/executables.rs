//! Code objects, executables and their symbols.

use std::ffi::{CStr, c_char};

use super::system::unknown_attribute;
use crate::UNPOISONED;
use crate::abi::{Array, Attribute, Out, Outcome, Status, require};
use crate::executable::{Executable, Symbol, SymbolKind};
use crate::runtime::Runtime;

fn with_executable<T>(runtime: &Runtime, handle: u64, work: impl FnOnce(&mut Executable) -> Outcome<T>) -> Outcome<T> {
    work(runtime.executables.lock().expect(UNPOISONED).get_mut(&handle).ok_or(Status::INVALID_EXECUTABLE)?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_create_from_memory(file: Array<u8>, bytes: usize, reader: Out<u64>) -> Status {
    Runtime::call(|runtime| {
        require(bytes > 0)?;
        let (file, handle) = (file.elements(bytes)?, runtime.new_handle());
        reader.set(handle)?;
        runtime.files.lock().expect(UNPOISONED).insert(handle, file.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_deserialize(file: Array<u8>, bytes: usize, _options: usize, code: Out<u64>) -> Status {
    hsa_code_object_reader_create_from_memory(file, bytes, code)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: u64) -> Status {
    Runtime::call(|runtime| {
        runtime.files.lock().expect(UNPOISONED).remove(&reader).map(drop).ok_or(Status::INVALID_CODE_OBJECT_READER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_destroy(code: u64) -> Status {
    hsa_code_object_reader_destroy(code)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(_profile: u32, _rounding: u32, _options: usize, result: Out<u64>) -> Status {
    Runtime::call(|runtime| {
        let handle = runtime.new_handle();
        result.set(handle)?;
        runtime.executables.lock().expect(UNPOISONED).insert(handle, Executable::default());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create(profile: u32, _state: u32, options: usize, result: Out<u64>) -> Status {
    hsa_executable_create_alt(profile, 0, options, result)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: u64) -> Status {
    Runtime::call(|runtime| {
        let executable = runtime.executables.lock().expect(UNPOISONED).remove(&executable);
        executable.ok_or(Status::INVALID_EXECUTABLE)?.unload(&runtime.devices.machine, &runtime.devices.memory)
    })
}

fn load(runtime: &Runtime, executable: u64, agent: u64, reader: u64) -> Outcome<u64> {
    let agent = runtime.agent(agent)?;
    let file = runtime.files.lock().expect(UNPOISONED).get(&reader).cloned();
    let file = file.ok_or(Status::INVALID_CODE_OBJECT_READER)?;
    let devices = &runtime.devices;
    with_executable(runtime, executable, |executable| executable.load(&devices.machine, &devices.memory, agent, &file))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: u64,
    agent: u64,
    reader: u64,
    _options: usize,
    loaded: Out<u64>,
) -> Status {
    Runtime::call(|runtime| {
        let base = load(runtime, executable, agent, reader)?;
        if loaded.is_null() { Ok(()) } else { loaded.set(base) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_code_object(executable: u64, agent: u64, code: u64, _options: usize) -> Status {
    Runtime::call(|runtime| load(runtime, executable, agent, code).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_freeze(executable: u64, _options: usize) -> Status {
    Runtime::call(|runtime| {
        let was_frozen =
            with_executable(runtime, executable, |found| Ok(std::mem::replace(&mut found.is_frozen, true)));
        if was_frozen? { Err(Status::FROZEN_EXECUTABLE) } else { Ok(()) }
    })
}

/// Whatever has been loaded is valid, which a result of zero says.
#[unsafe(no_mangle)]
extern "C" fn hsa_executable_validate(executable: u64, result: Out<u32>) -> Status {
    Runtime::call(|runtime| with_executable(runtime, executable, |_| result.set(0)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_get_symbol_by_name(
    executable: u64,
    name: *const c_char,
    agent: Option<&u64>,
    symbol: Out<u64>,
) -> Status {
    Runtime::call(|runtime| {
        require(!name.is_null())?;
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        // Every symbol belongs to an agent.
        let agent = runtime.agent(*agent.ok_or(Status::INVALID_SYMBOL_NAME)?)?;
        let handle = with_executable(runtime, executable, |found| Ok(found.find(&name, agent)))?;
        symbol.set(handle.ok_or(Status::INVALID_SYMBOL_NAME)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_get_symbol(
    executable: u64,
    _module: usize,
    name: *const c_char,
    agent: u64,
    _convention: i32,
    symbol: Out<u64>,
) -> Status {
    // SAFETY: the name is a C string.
    unsafe { hsa_executable_get_symbol_by_name(executable, name, Some(&agent), symbol) }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    executable: u64,
    visitor: Option<extern "C" fn(u64, u64, usize) -> Status>,
    data: usize,
) -> Status {
    Runtime::call(|runtime| {
        let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
        let symbols = with_executable(runtime, executable, |found| Ok(found.symbol_handles()))?;
        symbols.into_iter().try_for_each(|symbol| visitor(executable, symbol, data).into_outcome())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(symbol: Option<&Symbol>, attribute: u32, value: Attribute) -> Status {
    Runtime::call(|_| symbol_attribute(symbol.ok_or(Status::INVALID_EXECUTABLE_SYMBOL)?, attribute, &value))
}

fn symbol_attribute(symbol: &Symbol, attribute: u32, value: &Attribute) -> Outcome {
    use SymbolKind::{Kernel, Variable};
    const TYPE: u32 = 0;
    const NAME_LENGTH: u32 = 1;
    const NAME: u32 = 2;
    const LINKAGE: u32 = 5;
    const VARIABLE_ALLOCATION: u32 = 6;
    const VARIABLE_SIZE: u32 = 9;
    const VARIABLE_IS_CONST: u32 = 10;
    const KERNEL_KERNARG_SEGMENT_SIZE: u32 = 11;
    const KERNEL_KERNARG_SEGMENT_ALIGNMENT: u32 = 12;
    const KERNEL_GROUP_SEGMENT_SIZE: u32 = 13;
    const KERNEL_PRIVATE_SEGMENT_SIZE: u32 = 14;
    const KERNEL_DYNAMIC_CALLSTACK: u32 = 15;
    const IS_DEFINITION: u32 = 17;
    const AGENT: u32 = 20;
    const VARIABLE_ADDRESS: u32 = 21;
    const KERNEL_OBJECT: u32 = 22;
    const PROGRAM_LINKAGE: u32 = 1;
    const AGENT_ALLOCATION: u32 = 0;
    match (attribute, &symbol.kind) {
        (TYPE, kind) => value.set(u32::from(matches!(kind, Kernel { .. }))),
        (NAME_LENGTH, _) => value.set(symbol.name.len() as u32),
        (NAME, _) => value.set_bytes(symbol.name.as_bytes()),
        (LINKAGE, _) => value.set(PROGRAM_LINKAGE),
        (IS_DEFINITION, _) => value.set(true),
        (AGENT, _) => value.set(symbol.agent.handle()),
        (VARIABLE_ADDRESS | KERNEL_OBJECT, _) => value.set(symbol.address),
        (VARIABLE_ALLOCATION, Variable { .. }) => value.set(AGENT_ALLOCATION),
        (VARIABLE_SIZE, &Variable { bytes, .. }) => value.set(bytes as u32),
        (VARIABLE_IS_CONST, &Variable { is_constant, .. }) => value.set(is_constant),
        (KERNEL_KERNARG_SEGMENT_SIZE, Kernel { descriptor, .. }) => value.set(descriptor.kernarg_size),
        (KERNEL_KERNARG_SEGMENT_ALIGNMENT, &Kernel { argument_alignment, .. }) => value.set(argument_alignment),
        (KERNEL_GROUP_SEGMENT_SIZE, Kernel { descriptor, .. }) => value.set(descriptor.group_segment_fixed_size),
        (KERNEL_PRIVATE_SEGMENT_SIZE, Kernel { descriptor, .. }) => value.set(descriptor.private_segment_fixed_size),
        (KERNEL_DYNAMIC_CALLSTACK, Kernel { descriptor, .. }) => value.set(descriptor.uses_dynamic_stack),
        // The attribute is one of the other kind of symbol.
        (VARIABLE_SIZE..=KERNEL_DYNAMIC_CALLSTACK, _) => Err(Status::INVALID_ARGUMENT),
        _ => unknown_attribute("hsa_executable_symbol_get_info", attribute),
    }
}
