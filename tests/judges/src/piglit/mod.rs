//! Runs piglit's OpenCL program tests, compiled by llc or by us, on the emulator with its checks on.

mod header;
mod needs;
pub mod removals;
pub mod sources;
mod value;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use wavesmith_isa::metadata::ValueKind;
use wavesmith_runtime::{CodeObject, Device, Emulator, KernelArgument, Launch, Program, Protection, Statistics};

use crate::Options;
use crate::compiler::{Toolchain, llc_refusal};
use crate::corpus::Module;
use crate::tools;
use header::{Argument, Case, Data};

const PROCESSORS: [&str; 13] = [
    "gfx600", "gfx701", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100",
    "gfx1201", "gfx1250",
];
/// These processors and [`PROCESSOR_IN_WAVE64`] are left out of a sample.
const FURTHER_PROCESSORS: [&str; 2] = ["gfx1010", "gfx1151"];
const PROCESSOR_IN_WAVE64: &str = "gfx1100";
/// The cases that correct code need not pass.
const DOUBTFUL: &str = include_str!("../../../corpus/piglit-doubtful.txt");
/// The cases that access memory past the end of a buffer.
const OVERRUNS: &str = include_str!("../../../corpus/piglit-overruns.txt");
/// The bytes added to each buffer of a case that overruns.
const OVERRUN_PADDING: usize = 256;
/// What an output holds before the run, so that a missing store shows.
const UNWRITTEN: u8 = 0xa5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Pass,
    Wrong,
    Unsupported,
    /// The compiler failed, or the emulator made a report.
    Error,
    /// The case fails, and is listed in [`DOUBTFUL`].
    Doubtful,
    /// The module needs images that the processor lacks, or llc does not compile it.
    Excluded,
}

/// The verdict on some of a module's cases.
struct Finding {
    verdict: Verdict,
    cases: usize,
    /// How many instructions the case executed, if it passed.
    instructions: f64,
    message: String,
}

pub fn judge_each(options: &Options) -> Result<bool> {
    let mut passed = options.on_each_processor(&PROCESSORS, judge)?;
    if options.mcpu.is_empty() && !options.selection.sample {
        let mut wide = options.clone();
        wide.selection.asks_for_wave64 = true;
        passed &= options.on_each_processor(&FURTHER_PROCESSORS, judge)?
            & wide.on_each_processor(&[PROCESSOR_IN_WAVE64], judge)?;
    }
    Ok(passed)
}

fn judge(options: &Options) -> Result<bool> {
    let (mut passed, mut summaries) = (true, Vec::new());
    for compiler in options.compilers() {
        let toolchain = Toolchain::new(compiler, options.level)?;
        for set in
            options.selection.sets_or(&["piglit", "piglit-gen"]).into_iter().filter(|set| set.starts_with("piglit"))
        {
            let modules = options.selection.modules(set)?;
            let findings =
                modules.par_iter().map(|module| judge_module(&toolchain, module)).collect::<Result<Vec<_>>>()?;
            let mut counts = [0; 6];
            for (module, findings) in modules.iter().zip(findings) {
                for Finding { verdict, cases, message, .. } in findings {
                    counts[verdict as usize] += cases;
                    if verdict != Verdict::Pass {
                        println!("{} {set}/{}{message}", format!("{verdict:?}").to_uppercase(), module.name);
                    }
                }
            }
            let [pass, wrong, unsupported, error, doubtful, excluded] = counts;
            let name = &toolchain.name;
            let processor = options.selection.variant();
            summaries.extend((!modules.is_empty()).then(|| {
                format!("{set} for {processor} from {name}: {pass} pass, {wrong} wrong, {unsupported} unsupported, {error} error, {doubtful} doubtful, {excluded} excluded")
            }));
            passed &= wrong + error == 0;
        }
    }
    ensure!(!summaries.is_empty(), "no piglit module is selected");
    println!("{}", summaries.join("\n"));
    Ok(passed)
}

/// Whether `list`, whose lines are a module's name and the numbers of cases, has case `index` of the module.
fn is_listed(list: &str, module: &Module, index: usize) -> bool {
    let mut lines = list.lines().filter_map(|line| line.split_once(' '));
    lines.any(|(name, cases)| name == module.name && cases.split(' ').any(|case| case.parse() == Ok(index)))
}

fn judge_module(toolchain: &Toolchain, module: &Module) -> Result<Vec<Finding>> {
    let source = std::fs::read_to_string(&module.source)?;
    let cases = header::parse(&source).with_context(|| format!("cannot read {}", module.source.display()))?;
    if let Some(cause) = llc_refusal(module) {
        let message = format!(": {cause}");
        return Ok(vec![Finding { verdict: Verdict::Excluded, cases: cases.len(), instructions: 0.0, message }]);
    }
    let device = &mut Emulator::default().with_warnings_as_errors();
    if toolchain.is_ours() {
        device.check_strictly();
    }
    let program = match toolchain.compile(module).and_then(|path| {
        let code_object = CodeObject::parse(&std::fs::read(path)?)?;
        let is_wide = code_object.kernels.iter().all(|kernel| kernel.target.wave_size() == 64);
        ensure!(is_wide || !module.asks_for_wave64, "it was not compiled for wave64");
        Ok(Program::load(device, code_object)?)
    }) {
        Ok(program) => program,
        Err(error) => {
            let verdict = if tools::is_unsupported(&error) { Verdict::Unsupported } else { Verdict::Error };
            return Ok(vec![Finding {
                verdict,
                cases: cases.len(),
                instructions: 0.0,
                message: format!(": {error:#}"),
            }]);
        }
    };
    let findings = cases.iter().enumerate().map(|(index, case)| {
        let padding = if is_listed(OVERRUNS, module, index) { OVERRUN_PADDING } else { 0 };
        let (verdict, instructions, cause) = match run_case(device, &program, case, padding) {
            Ok(Ok(statistics)) => (Verdict::Pass, statistics.instructions as f64, String::new()),
            Ok(Err(difference)) => (Verdict::Wrong, 0.0, difference),
            Err(error) => (Verdict::Error, 0.0, format!("{error:#}")),
        };
        let verdict =
            if verdict != Verdict::Pass && is_listed(DOUBTFUL, module, index) { Verdict::Doubtful } else { verdict };
        Finding { verdict, cases: 1, instructions, message: format!("#{index} ({}): {cause}", case.name) }
    });
    Ok(findings.collect())
}

/// For each case that passes and is not doubtful, the index of its kernel and its statistics, with modelled timing.
pub fn timed_cases(module: &Module, code_object: &[u8]) -> Result<Vec<Option<(usize, Statistics)>>> {
    let cases = header::parse(&std::fs::read_to_string(&module.source)?)?;
    let device = &mut Emulator::default().with_warnings_as_errors();
    device.model_timing();
    let program = Program::load(device, CodeObject::parse(code_object)?)?;
    let results = cases.iter().enumerate().map(|(index, case)| {
        let kernel = program.code_object().kernel(case.kernel.as_deref()).ok()?;
        let kernel_index = program.code_object().kernels.iter().position(|other| std::ptr::eq(other, kernel))?;
        let padding = if is_listed(OVERRUNS, module, index) { OVERRUN_PADDING } else { 0 };
        let statistics = run_case(device, &program, case, padding).ok()?.ok()?;
        (!is_listed(DOUBTFUL, module, index)).then_some((kernel_index, statistics))
    });
    Ok(results.collect())
}

/// Runs a case with `padding` bytes added to each buffer. Returns its statistics, or a description of the first wrong
/// value.
fn run_case(
    device: &mut Emulator,
    program: &Program,
    case: &Case,
    padding: usize,
) -> Result<Result<Statistics, String>> {
    let kernel = program.code_object().kernel(case.kernel.as_deref())?;
    let mut arguments = Vec::new();
    let mut expectations = Vec::new();
    for (index, parameter) in kernel.parameters().enumerate() {
        let [input, output] =
            [&case.inputs, &case.outputs].map(|list| list.iter().rfind(|(position, _)| *position == index));
        let mut allocate = |data: &Data| {
            let bytes = if input.is_some() { data.to_bytes() } else { vec![UNWRITTEN; data.to_bytes().len()] };
            let address = device.allocate(
                &format!("argument {index}"),
                &[bytes, vec![0; padding]].concat(),
                Protection::ReadWrite,
            )?;
            if let Some((_, Argument::Buffer(expected) | Argument::Image(expected, _))) = output {
                expectations.push((index, address, expected));
            }
            anyhow::Ok(address)
        };
        arguments.push(match input.or(output).map(|(_, argument)| argument) {
            None => bail!("the case has no argument {index}"),
            Some(Argument::Value(data)) => KernelArgument::Value(data.to_bytes()),
            Some(Argument::Buffer(data)) => KernelArgument::Buffer(allocate(data)?),
            Some(Argument::Null(_)) if parameter.value_kind == ValueKind::GlobalBuffer => KernelArgument::Null,
            Some(Argument::Null(bytes)) => KernelArgument::Local(*bytes as u32),
            Some(Argument::Image(data, layout)) => {
                let texels = allocate(data)?;
                KernelArgument::Image(layout.describe(device, kernel.target.generation(), texels)?)
            }
            Some(Argument::Sampler(sampler)) => KernelArgument::Sampler(sampler.describe(device)?),
        });
    }
    let used = |sizes: &[u32]| sizes[..case.dimensions.min(sizes.len())].to_vec();
    let launch = Launch {
        work_group: used(&case.local_size),
        global_offset: used(&case.global_offset).into_iter().map(u64::from).collect(),
        ..Launch::new(&used(&case.global_size))
    };
    let outcome = program.launch(device, case.kernel.as_deref(), &launch, &arguments)?;
    for (index, address, expected) in expectations {
        let mut bytes = expected.to_bytes();
        device.read(address, &mut bytes)?;
        if let Some(difference) = first_difference(&bytes, expected) {
            return Ok(Err(format!("argument {index}, {difference}")));
        }
    }
    Ok(Ok(outcome.statistics))
}

fn first_difference(bytes: &[u8], expected: &Data) -> Option<String> {
    let value_type = expected.value_type;
    expected.elements.iter().enumerate().find_map(|(index, &wanted)| {
        let element = &bytes[value_type.offset_of(index)..][..value_type.element_bytes];
        let actual = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let describe = || format!("element {index} is {}, not {}", value_type.show(actual), value_type.show(wanted));
        (!value_type.matches(actual, wanted, expected.tolerance)).then(describe)
    })
}
