//! `wavesmith run`: loads a kernel, runs it on the arguments given, and prints or saves its output buffers.

mod argument;
mod element;
mod input;
mod npy;
mod profile;
pub mod shader;
mod timing;

use std::path::{Path, PathBuf};
use std::time::Duration;

use wavesmith_isa::Target;
use wavesmith_runtime::{
    Device, Emulator, EmulatorOptions, Error, Fault, FaultKind, Gpu, KernelArgument, Launch, LineTable, Outcome,
    Program, Statistics,
};

use super::checks::{CheckOptions, Reports};
use super::compile::{self, BuildOptions};
use super::devices;
use super::io;
use super::output::{Contents, FileKind, Inputs, Output, check_outputs, write_outputs};
use super::{Failure, print_message};
use crate::{DeviceName, host_memory};
use argument::{Argument, Destination, FilesRead};
use element::Array;
pub use profile::ProfileOptions;

const ARGUMENT_HELP: &str = "\
Arguments, one for each parameter of the kernel (types: i8 to i64, u8 to u64, f16, bf16, f32, f64):
  i32:5  f32:1,2,3,4                  by value; any list whose bytes fill the parameter
  in:f32:1,2,3  in:a.npy  in:a.bin    a buffer to read; .bin is raw bytes
  out:u32:64  out:u32:64:r.npy        64 zeroed elements, printed or saved after the run
  inout:f32:1,2,3  inout:a.bin:r.bin  read, then printed or saved
  local:1024  null                    bytes of LDS; a null pointer
  image:a.npy  image:f32:3x2x4:r.npy  an image to read; one to write (height x width x channels)
  sampler:linear,normalized,repeat    a sampler

Example:
  wavesmith run saxpy.hsaco --grid 4 f32:2 in:f32:1,2,3,4 inout:f32:10,20,30,40";

#[derive(clap::Args)]
#[command(after_help = ARGUMENT_HELP)]
pub struct Options {
    /// A code object, or anything that `compile` takes; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Any more .ll, .bc, .cl or .hip files, then the kernel's arguments
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// The kernel to run; may be left out where there is one
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of work-items
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', required = true, action = clap::ArgAction::Set)]
    grid: Vec<u32>,
    /// The size of a work-group [default: one that divides the grid]
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', action = clap::ArgAction::Set)]
    block: Vec<u32>,
    /// The global id of the first work-item
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', action = clap::ArgAction::Set)]
    offset: Vec<u64>,
    /// Dynamic LDS for each work-group
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// Stack for each work-item of a kernel that recurses or calls through pointers
    #[arg(long, value_name = "BYTES", default_value_t = Launch::DEFAULT_DYNAMIC_STACK_BYTES)]
    stack: u32,
    /// The processor to compile for [default: the GPU's, or gfx900]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Where to run
    #[arg(long, value_name = "emulator|gpu[:N]", default_value = "emulator")]
    device: DeviceName,
    /// How long the kernel may run on a GPU [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = devices::parse_seconds)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    checks: CheckOptions,
    /// Also check the hardware rules that LLVM 22's own code does not keep
    #[arg(long, conflicts_with = "no_checks")]
    strict: bool,
    /// The most instructions that a work-group may execute [default: 100000000, or no limit with --no-checks]
    #[arg(long, value_name = "COUNT")]
    budget: Option<u64>,
    /// Varies the order in which the waves of a work-group take turns
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u64,
    /// Report the instructions executed, and the cycles that a model of one compute unit takes
    #[arg(long)]
    timing: bool,
    /// Write counts of waves, instructions and modelled cycles
    #[arg(long, value_name = "FILE.json")]
    stats: Option<PathBuf>,
    /// Write each instruction's modelled cycles, by cause
    #[arg(long, value_name = "FILE.tsv")]
    stalls: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Compiling")]
    build: BuildOptions,
}

impl Options {
    fn is_timed(&self) -> bool {
        self.timing || self.stats.is_some() || self.stalls.is_some()
    }

    /// Whether sources are compiled for the checks. A timed run must have the code that `compile` gives.
    fn compiles_for_checks(&self) -> bool {
        self.device == DeviceName::Emulator && !self.checks.no_checks && !self.is_timed()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::TimeLimit(_) => Self::input(format_args!("{error}\n  if it is only slow, raise --time-limit")),
            _ => Self::input(error),
        }
    }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let target = options.mcpu.as_deref().map(str::parse::<Target>).transpose().map_err(Failure::input)?;
    options.build.start_threads()?;
    let mut device = open_device(options)?;
    let device = device.as_mut();
    let source_count = options.arguments.iter().take_while(|word| compile::is_source(word.as_ref())).count();
    let (sources, arguments) = options.arguments.split_at(source_count);
    let paths: Vec<PathBuf> = std::iter::once(options.input.clone()).chain(sources.iter().map(Into::into)).collect();
    let mut files_read = FilesRead::new();
    let arguments = arguments.iter().map(|text| Argument::parse(text, &mut files_read));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    require_room(options.device, &arguments)?;
    let mut compiler = options.build.compiler();
    compiler.for_checks |= options.compiles_for_checks();
    let code_object =
        input::code_object(&paths, target, device.target(), &options.build, compiler, options.kernel.as_deref())?;
    let mut inputs = options.build.inputs(&paths);
    files_read.extend(options.checks.suppression_file().map(|path| (path, FileKind::Other)));
    for (path, kind) in files_read {
        inputs.add(path, kind);
    }
    check_outputs(&inputs, &output_files(options, &arguments))?;
    let elements: Vec<_> = arguments.iter().map(Argument::elements).collect();
    for warning in code_object.kernel(options.kernel.as_deref())?.check_elements(&elements)? {
        print_message(&format!("warning: {warning}"));
    }
    let program = Program::load(device, code_object)?;
    let generation = program.code_object().target.generation();
    let uploaded = arguments.iter().enumerate().map(|(index, argument)| argument.upload(device, generation, index + 1));
    let (values, addresses): (Vec<KernelArgument>, Vec<u64>) = uploaded.collect::<Result<_, _>>()?;
    let launch = Launch {
        grid: options.grid.clone(),
        work_group: options.block.clone(),
        global_offset: options.offset.clone(),
        dynamic_lds_bytes: options.lds,
        dynamic_stack_bytes: options.stack,
    };
    let clock = io::running_clock();
    let result = program.launch(device, options.kernel.as_deref(), &launch, &values).and_then(|mut outcome| {
        if let Some(destruction) = program.run_destructors(device)? {
            outcome.append(destruction);
        }
        Ok(outcome)
    });
    drop(clock);
    let outcome = show_faults(&options.checks, &inputs, result, |outcome| &outcome.reports)?;
    write_results(
        options,
        device,
        &inputs,
        arguments.into_iter().zip(addresses),
        outcome,
        &program.code_object().line_table,
    )
}

/// Prints the reports of a launch and their summary, and fails if any is an error.
fn show_faults<T>(
    checks: &CheckOptions,
    inputs: &Inputs,
    result: Result<T, Error>,
    warnings: impl Fn(&T) -> &[Fault],
) -> Result<T, Failure> {
    let faults: Vec<&Fault> = match &result {
        Ok(outcome) => warnings(outcome).iter().collect(),
        Err(Error::Fault(first)) => std::iter::once(&**first).chain(&first.others).collect(),
        Err(_) => return Ok(result?),
    };
    for fault in &faults {
        print_message(&format!("{}: {fault}", fault.severity.name()));
        if fault.kind == FaultKind::BudgetExhausted && std::ptr::eq(*fault, faults[0]) {
            print_message("  if it is only slow, raise the budget with --budget");
        }
    }
    let reports = Reports::parse(faults.iter().map(|fault| fault.to_json()));
    if let Some(summary) = reports.summary() {
        print_message(&summary);
    }
    checks.write_reports(inputs, &reports)?;
    result.map_err(|_| Failure::Exit(1))
}

/// Checks that the host has memory for the launch. The inputs are loaded already, but the outputs are yet to be read
/// back, and the emulator keeps a copy of both.
fn require_room(device: DeviceName, arguments: &[Argument]) -> Result<(), Failure> {
    let outputs = arguments.iter().filter(|argument| argument.destination().is_some());
    let mut bytes: u64 = outputs.map(Argument::size).sum();
    if device == DeviceName::Emulator {
        bytes += Emulator::host_bytes(arguments.iter().map(Argument::size).sum());
    }
    Ok(host_memory::require_room("the kernel's buffers", bytes)?)
}

/// Every file that the run will write, including standard output.
fn output_files<'a>(options: &'a Options, arguments: &'a [Argument]) -> Vec<(&'a Path, FileKind)> {
    let mut files: Vec<_> = arguments.iter().filter_map(|argument| argument.destination()?.file()).collect();
    files.push((Path::new("-"), FileKind::Other));
    let others = [&options.stats, &options.stalls, &options.checks.reports];
    files.extend(others.into_iter().flatten().map(|path| (path.as_path(), FileKind::Other)));
    files
}

fn open_device(options: &Options) -> Result<Box<dyn Device>, Failure> {
    let is_timed = options.is_timed();
    let checks = !options.checks.no_checks;
    match options.device {
        DeviceName::Emulator => {
            // The timing model keeps a trace, so it needs a budget to stop an endless loop from using up memory.
            let default_budget =
                if !checks && !is_timed { u64::MAX } else { EmulatorOptions::default().instruction_budget };
            let instruction_budget = options.budget.unwrap_or(default_budget);
            let mut emulator = Emulator::new(EmulatorOptions { checks, instruction_budget, seed: options.seed });
            emulator.set_checks(options.checks.settings()?);
            if is_timed {
                emulator.model_timing();
            }
            if options.strict {
                emulator.check_strictly();
            }
            Ok(Box::new(emulator))
        }
        DeviceName::Gpu(_) if is_timed => {
            Err(Failure::usage("--timing, --stats and --stalls need the emulator: a GPU counts nothing"))
        }
        DeviceName::Gpu(_) if options.checks.needs_emulator() => {
            Err(Failure::usage("--check, --suppressions and --reports need the emulator"))
        }
        DeviceName::Gpu(index) => {
            let mut gpu = Gpu::open(index)?;
            gpu.time_limit = options.time_limit.unwrap_or(gpu.time_limit);
            Ok(Box::new(gpu))
        }
    }
}

fn read_back(
    device: &dyn Device,
    arguments: impl Iterator<Item = (Argument, u64)>,
) -> Result<Vec<(Array, Destination)>, Error> {
    let mut arrays = Vec::new();
    for (argument, address) in arguments {
        let Some((mut array, destination)) = argument.into_output() else { continue };
        device.read(address, &mut array.bytes)?;
        arrays.push((array, destination));
    }
    Ok(arrays)
}

fn buffer_outputs(arrays: &[(Array, Destination)]) -> impl Iterator<Item = Output<'_>> {
    arrays.iter().map(|(array, destination)| {
        let contents: Contents = match destination {
            Destination::Printed => Box::new(|out| array.print(out)),
            Destination::Raw(_) => Box::new(|out| out.write_all(&array.bytes)),
            Destination::Npy(_) => Box::new(|out| npy::write(array, out)),
        };
        let (path, kind) = destination.file().unwrap_or((Path::new("-"), FileKind::Other));
        Output { path, kind, contents }
    })
}

/// Reads the output buffers back, and writes them, the kernel's `printf` output and the statistics.
fn write_results(
    options: &Options,
    device: &dyn Device,
    inputs: &Inputs,
    arguments: impl Iterator<Item = (Argument, u64)>,
    outcome: Outcome,
    lines: &LineTable,
) -> Result<(), Failure> {
    let arrays = read_back(device, arguments)?;
    let mut outputs = vec![Output::new(Path::new("-"), &outcome.printed)];
    outputs.extend(buffer_outputs(&arrays));
    let Statistics { waves, instructions, timing } = outcome.statistics;
    if let Some(timing) = timing.filter(|_| options.timing) {
        print_message(&format!("waves: {waves}\ninstructions executed: {instructions}"));
        timing::print_timing(timing);
    }
    if let Some(profile) = device.profile() {
        if options.timing {
            timing::print_stalls(profile, lines);
        }
        if let Some(path) = &options.stalls {
            let contents: Contents = Box::new(move |out| write!(out, "{profile}"));
            outputs.push(Output { path, kind: FileKind::Other, contents });
        }
    }
    if let Some(path) = &options.stats {
        let cycles = timing.unwrap_or_default().cycles;
        let json = format!("{{\"waves\": {waves}, \"instructions\": {instructions}, \"cycles\": {cycles}}}\n");
        let contents: Contents = Box::new(move |out| out.write_all(json.as_bytes()));
        outputs.push(Output { path, kind: FileKind::Other, contents });
    }
    if outcome.printf_overflowed {
        print_message("warning: the printf buffer is full, so some of the kernel's output may be missing");
    }
    write_outputs(inputs, &outputs)
}
