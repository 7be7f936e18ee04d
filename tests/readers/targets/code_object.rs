//! Disassembles a code object, loads it, and runs its first kernel briefly. Also reads it as a bundle, and links it.

#![no_main]

use wavesmith_runtime::{CodeObject, Device, Emulator, EmulatorOptions, Error, KernelArgument, Launch, Program, Protection};

fn run(bytes: &[u8]) -> Result<(), Error> {
    let code = CodeObject::parse(bytes)?;
    let Some(kernel) = code.kernels.first().cloned() else { return Ok(()) };
    let mut device = Emulator::new(EmulatorOptions { checks: bytes.len().is_multiple_of(2), instruction_budget: 500, seed: 0 });
    let program = Program::load(&mut device, code)?;
    let buffer = device.allocate("the buffer", &[1; 1024], Protection::ReadWrite)?;
    let argument = |size| if size == 8 { KernelArgument::Buffer(buffer) } else { KernelArgument::Value(vec![1; size]) };
    let arguments: Vec<_> = kernel.parameters().map(|parameter| argument(parameter.size as usize)).collect();
    program.launch(&mut device, Some(&kernel.metadata.name), &Launch::new(&[128]), &arguments).map(drop)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = wavesmith_mc::disassemble("input", bytes, "");
    let _ = run(bytes);
    let _ = wavesmith_runtime::Bundle::read_all(bytes);
    let twice: Result<_, _> = (0..2).map(|_| wavesmith_mc::Relocatable::read("input", bytes)).collect();
    let _ = twice.and_then(|objects| wavesmith_mc::link(objects, None));
});
