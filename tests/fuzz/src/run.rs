//! Runs a case on the emulator at each level, and compares its output with its oracle's.

use std::fmt;

use wavesmith::{FileType, Options, Target};
use wavesmith_generator::{Case, Flavour, OWN_BYTES, Oracle};
use wavesmith_midend::Hooks;
use wavesmith_midend::interpret::{Datum, Interpreter};
use wavesmith_runtime::{CodeObject, Device, Emulator, EmulatorOptions, KernelArgument, Launch, Program, Protection};

const BUDGET: u64 = 20_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// The code generator alone, at `-O0` or `-O2`.
    Generator { optimise: bool },
    /// The optimiser, then the code generator.
    Optimiser,
}

/// Optimised code may need twice the scratch of `-O0`, and this much more for its spills.
const SCRATCH_SLACK: u32 = 1024;

pub const LEVELS: [Level; 3] =
    [Level::Generator { optimise: false }, Level::Generator { optimise: true }, Level::Optimiser];

#[derive(Debug)]
pub enum Fault {
    /// The generator's or the interpreter's fault, or that of a step of reduction.
    Invalid(String),
    Compiler(Level, String),
    Emulator(Level, String),
    Wrong(Level, String),
}

impl Fault {
    pub fn level(&self) -> Option<Level> {
        match *self {
            Fault::Invalid(_) => None,
            Fault::Compiler(level, _) | Fault::Emulator(level, _) | Fault::Wrong(level, _) => Some(level),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Invalid(cause) => write!(out, "the reference fails: {cause}"),
            Fault::Compiler(level, cause) => write!(out, "{level:?} does not compile: {cause}"),
            Fault::Emulator(level, cause) => write!(out, "{level:?} does not run: {cause}"),
            Fault::Wrong(level, cause) => write!(out, "{level:?} is wrong: {cause}"),
        }
    }
}

pub fn check(case: &Case, target: Target) -> Result<(), Fault> {
    check_levels(case, target, &LEVELS)
}

pub(crate) fn check_levels(case: &Case, target: Target, levels: &[Level]) -> Result<(), Fault> {
    let text = case.text(Flavour::Device);
    let mut unoptimised_scratch = None;
    let mut output_at = |level| {
        let code = compile(&text, target, level, case.verifies)
            .map_err(|fault| Fault::Compiler(level, fault.render("kernel", text.as_bytes())))?;
        let scratch = scratch_bytes(&code).map_err(|fault| Fault::Emulator(level, fault.to_string()))?;
        if level == (Level::Generator { optimise: false }) {
            unoptimised_scratch = scratch;
        } else if let (Some(scratch), Some(least)) = (scratch, unoptimised_scratch)
            && scratch > 2 * least + SCRATCH_SLACK
        {
            return Err(Fault::Wrong(level, format!("it needs {scratch} bytes of scratch, where -O0 needs {least}")));
        }
        // Our own code also keeps the rules that other compilers' may not.
        let mut device = emulator(case);
        device.check_strictly();
        launch(device, case, &code).map_err(|fault| Fault::Emulator(level, fault.to_string()))
    };
    let expected = match &case.oracle {
        Oracle::Interpreter => interpret(case).map_err(Fault::Invalid)?,
        Oracle::UnoptimisedCode => output_at(Level::Generator { optimise: false })?,
        Oracle::Output(bytes) => bytes.clone(),
    };
    for &level in levels {
        let found = output_at(level)?;
        if let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) {
            let (item, byte) = (at / OWN_BYTES as usize, at % OWN_BYTES as usize);
            let cause = format!("byte {byte} of work-item {item} is {:#x}, not {:#x}", found[at], expected[at]);
            return Err(Fault::Wrong(level, cause));
        }
    }
    Ok(())
}

/// `None` if the stack has no known bound.
fn scratch_bytes(code: &[u8]) -> Result<Option<u32>, wavesmith_runtime::Error> {
    let code = CodeObject::parse(code)?;
    let descriptor = &code.kernel(Some("k"))?.descriptor;
    Ok((!descriptor.uses_dynamic_stack).then_some(descriptor.private_segment_fixed_size))
}

/// The output that the case should give.
pub fn interpret(case: &Case) -> Result<Vec<u8>, String> {
    let text = case.text(Flavour::Reference);
    let render = |fault: wavesmith::Diagnostic| fault.render("reference", text.as_bytes());
    let module = wavesmith::read(text.as_bytes()).map_err(render)?;
    let mut interpreter = Interpreter::new(&module).map_err(render)?;
    interpreter.fuel = BUDGET;
    let mut buffer = |contents: &[u8]| {
        let address = interpreter.memory.allocate(contents.len() as u64)?.into();
        interpreter
            .memory
            .bytes(address, contents.len() as u64)?
            .iter_mut()
            .zip(contents)
            .for_each(|(to, &byte)| *to = Some(byte));
        Ok::<u128, String>(address)
    };
    let (output, input) = (buffer(&vec![0; case.output_bytes()])?, buffer(&case.input)?);
    let function = module.declarations.find_global("k").ok_or("there is no @k")?;
    for id in 0..case.work_items {
        let arguments = [output, input, case.uniforms[0].into(), case.uniforms[1].into(), id.into()].map(Datum::Bits);
        interpreter.call(function, id, &arguments).map_err(render)?;
    }
    let bytes = interpreter.memory.bytes(output, case.output_bytes() as u64)?;
    bytes.iter().map(|byte| byte.ok_or_else(|| "the output holds poison".to_owned())).collect()
}

fn compile(text: &str, target: Target, level: Level, verify: bool) -> Result<Vec<u8>, wavesmith::Diagnostic> {
    let mut module = wavesmith::read(text.as_bytes())?;
    let options = Options {
        optimise: level != Level::Generator { optimise: false },
        hooks: Hooks { verify, ..Hooks::default() },
        ..Options::new(target, FileType::CodeObject)
    };
    if level == Level::Optimiser {
        wavesmith::optimise(&mut module, 2, &options)?;
    }
    wavesmith::generate(&mut module, &options)
}

/// The output that a code object gives for the case's input.
pub fn emulate(case: &Case, code: &[u8]) -> Result<Vec<u8>, wavesmith_runtime::Error> {
    launch(emulator(case), case, code)
}

fn emulator(case: &Case) -> Emulator {
    Emulator::new(EmulatorOptions { checks: true, instruction_budget: BUDGET, seed: case.uniforms[0].into() })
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
