//! Compiles a case at each level, runs it on the emulator, and compares the output with the oracle's.

use std::fmt;

use wavesmith::{FileType, Options, Target};
use wavesmith_generator::{Case, Flavour, OWN_BYTES, Oracle};
use wavesmith_midend::Hooks;
use wavesmith_midend::interpret::{Datum, Interpreter};
use wavesmith_runtime::{
    CodeObject, Device, Emulator, EmulatorOptions, FaultKind, KernelArgument, Launch, Program, Protection,
};

const INSTRUCTION_BUDGET: u64 = 20_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// The code generator alone, at `-O0` or `-O2`.
    CodeGenerator { optimise: bool },
    /// The optimiser, then the code generator.
    Optimiser,
}

/// Optimised code may need twice the scratch of `-O0`, and this much more for its spills.
const SCRATCH_SLACK: u32 = 1024;

pub const LEVELS: [Level; 3] =
    [Level::CodeGenerator { optimise: false }, Level::CodeGenerator { optimise: true }, Level::Optimiser];

#[derive(Debug)]
pub enum Failure {
    /// The reference does not run. The fault lies with the kernel generator, the interpreter or a step of the reducer.
    Invalid(String),
    /// The compiler refuses the kernel, or fails.
    Compiler(Level, String),
    /// The emulator reports a fault.
    Emulator(Level, String),
    /// The output is wrong, or the code needs far too much scratch.
    Wrong(Level, String),
}

impl Failure {
    pub fn level(&self) -> Option<Level> {
        match *self {
            Failure::Invalid(_) => None,
            Failure::Compiler(level, _) | Failure::Emulator(level, _) | Failure::Wrong(level, _) => Some(level),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Invalid(cause) => write!(out, "the reference fails: {cause}"),
            Failure::Compiler(level, cause) => write!(out, "{level:?} does not compile: {cause}"),
            Failure::Emulator(level, cause) => write!(out, "{level:?} does not run: {cause}"),
            Failure::Wrong(level, cause) => write!(out, "{level:?} is wrong: {cause}"),
        }
    }
}

pub fn check(case: &Case, target: Target) -> Result<(), Failure> {
    check_levels(case, target, &LEVELS)
}

pub(crate) fn check_levels(case: &Case, target: Target, levels: &[Level]) -> Result<(), Failure> {
    let text = case.text(Flavour::Device);
    let mut unoptimised_scratch = None;
    let mut output_at = |level| {
        let code = compile(case, &text, target, level)
            .map_err(|error| Failure::Compiler(level, error.render("kernel", text.as_bytes())))?;
        let scratch = scratch_bytes(&code).map_err(|error| Failure::Emulator(level, error.to_string()))?;
        if level == (Level::CodeGenerator { optimise: false }) {
            unoptimised_scratch = scratch;
        } else if let (Some(scratch), Some(unoptimised)) = (scratch, unoptimised_scratch)
            && scratch > 2 * unoptimised + SCRATCH_SLACK
        {
            return Err(Failure::Wrong(
                level,
                format!("it needs {scratch} bytes of scratch, where -O0 needs {unoptimised}"),
            ));
        }
        // Our code must also keep the hardware rules that LLVM's code does not.
        let mut device = emulator(case);
        device.check_strictly();
        launch(device, case, &code).map_err(|error| Failure::Emulator(level, error.to_string()))
    };
    let expected = match &case.oracle {
        Oracle::Interpreter => interpret(case).map_err(Failure::Invalid)?,
        Oracle::UnoptimisedCode => output_at(Level::CodeGenerator { optimise: false })?,
        Oracle::Output(bytes) => bytes.clone(),
    };
    for &level in levels {
        let found = output_at(level)?;
        if let Some(offset) = (0..found.len()).find(|&offset| found[offset] != expected[offset]) {
            let item = offset / OWN_BYTES as usize;
            let byte = offset % OWN_BYTES as usize;
            let cause = format!("byte {byte} of work-item {item} is {:#x}, not {:#x}", found[offset], expected[offset]);
            return Err(Failure::Wrong(level, cause));
        }
    }
    Ok(())
}

/// The kernel's scratch for each work-item, or `None` if its stack has no known bound.
fn scratch_bytes(code: &[u8]) -> Result<Option<u32>, wavesmith_runtime::Error> {
    let code = CodeObject::parse(code)?;
    let descriptor = &code.kernel(Some("k"))?.descriptor;
    Ok((!descriptor.uses_dynamic_stack).then_some(descriptor.private_segment_fixed_size))
}

/// Runs the reference in the IR interpreter, and returns the output that the case should give.
pub fn interpret(case: &Case) -> Result<Vec<u8>, String> {
    let text = case.text(Flavour::Reference);
    let render = |error: wavesmith::Diagnostic| error.render("reference", text.as_bytes());
    let module = wavesmith::read(text.as_bytes()).map_err(render)?;
    let mut interpreter = Interpreter::new(&module).map_err(render)?;
    interpreter.fuel = INSTRUCTION_BUDGET;
    let mut buffer = |contents: &[u8]| {
        let address = interpreter.memory.allocate(contents.len() as u64)?.into();
        let bytes = interpreter.memory.bytes(address, contents.len() as u64)?;
        for (slot, &byte) in bytes.iter_mut().zip(contents) {
            *slot = Some(byte);
        }
        Ok::<u128, String>(address)
    };
    let output = buffer(&vec![0; case.output_bytes()])?;
    let input = buffer(&case.input)?;
    let function = module.declarations.find_global("k").ok_or("there is no @k")?;
    for id in 0..case.work_items {
        let arguments = [output, input, case.uniforms[0].into(), case.uniforms[1].into(), id.into()].map(Datum::Bits);
        interpreter.call(function, id, &arguments).map_err(render)?;
    }
    let bytes = interpreter.memory.bytes(output, case.output_bytes() as u64)?;
    bytes.iter().map(|byte| byte.ok_or_else(|| "the output holds poison".to_owned())).collect()
}

fn compile(case: &Case, text: &str, target: Target, level: Level) -> Result<Vec<u8>, wavesmith::Diagnostic> {
    let mut module = wavesmith::read(text.as_bytes())?;
    let options = Options {
        optimise: level != Level::CodeGenerator { optimise: false },
        hooks: Hooks { verify: case.verifies, ..Hooks::default() },
        ..Options::new(target, FileType::CodeObject)
    };
    if level == Level::Optimiser {
        wavesmith::optimise(&mut module, case.level, &options)?;
    }
    wavesmith::generate(&mut module, &options)
}

/// The output that a code object gives for the case's input.
pub fn emulate(case: &Case, code: &[u8]) -> Result<Vec<u8>, wavesmith_runtime::Error> {
    launch(emulator(case), case, code)
}

fn emulator(case: &Case) -> Emulator {
    Emulator::new(EmulatorOptions {
        checks: true,
        instruction_budget: INSTRUCTION_BUDGET,
        seed: case.uniforms[0].into(),
    })
    // Lanes that return early store their results in the same block as the others.
    .with_warnings_as_errors_except(&[FaultKind::DivergentBarrier])
}

fn launch(mut device: Emulator, case: &Case, code: &[u8]) -> Result<Vec<u8>, wavesmith_runtime::Error> {
    let program = Program::load(&mut device, CodeObject::parse(code)?)?;
    let mut found = vec![0; case.output_bytes()];
    let output = device.allocate("the output", &found, Protection::ReadWrite)?;
    let input = device.allocate("the input", &case.input, Protection::ReadOnly)?;
    let [first, second] = case.uniforms.map(|value| KernelArgument::Value(value.to_le_bytes().to_vec()));
    let launch = Launch { work_group: vec![case.work_items], ..Launch::new(&[case.work_items]) };
    program.launch(
        &mut device,
        Some("k"),
        &launch,
        &[KernelArgument::Buffer(output), KernelArgument::Buffer(input), first, second],
    )?;
    device.read(output, &mut found)?;
    Ok(found)
}
