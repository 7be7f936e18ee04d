//! `wavesmith selftest`: runs the same code objects on a GPU and on the emulator, and reports where they differ.

mod cases;

use std::path::PathBuf;
use std::time::Duration;

use wavesmith_runtime::{CodeObject, Device, Emulator, EmulatorOptions, Gpu};

use super::Failure;
use super::io::{progress_bar, write_stdout};
use super::output::{Inputs, Output, write_outputs};
use crate::Target;
use crate::{Compiler, DeviceName, Source};
use cases::TestCase;

/// The kernels are small, so one that runs this long is assumed to hang.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The report holds the IR of this many kernels that failed.
const SOURCES_KEPT: usize = 3;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith selftest --device gpu --count 1000")]
pub struct Options {
    /// What to hold against the emulator; the emulator itself is given another order of waves
    #[arg(long, value_name = "emulator|gpu[:N]", default_value = "gpu")]
    device: DeviceName,
    /// The processor to compile for [default: the GPU's, or gfx900]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<Target>,
    /// How many random kernels to run
    #[arg(long, value_name = "N", default_value_t = 200)]
    count: u32,
    /// The first random kernel's seed
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u32,
    /// Where to write the report; `-` is standard output
    #[arg(short, value_name = "FILE", default_value = "wavesmith-selftest.txt")]
    output: PathBuf,
}

enum Verdict {
    Agrees,
    /// The compiler or the emulator failed, so the device was not asked.
    NotRun(String),
    Differs(String),
    /// The launch failed, and the device may be in no state to run more.
    DeviceFails(String),
}

/// Opens the device, and returns it with its description for the report.
fn open(name: DeviceName) -> Result<(Box<dyn Device>, String), Failure> {
    let DeviceName::Gpu(index) = name else {
        // A seed other than the reference's makes the waves take turns in another order.
        return Ok((Box::new(Emulator::new(EmulatorOptions { seed: 1, ..Default::default() })), "the emulator".into()));
    };
    let mut gpu = Gpu::open(index)?;
    gpu.time_limit = TIME_LIMIT;
    let about = gpu.description();
    let name = format!("{}, {}, {} compute units", about.name, about.target_id, about.compute_units);
    Ok((Box::new(gpu), name))
}

fn compile(case: &TestCase) -> Result<CodeObject, crate::Error> {
    let compiler = Compiler { targets: vec![case.target], level: case.level, ..Compiler::default() };
    Ok(CodeObject::parse(&compiler.compile(&[Source::new(&case.name, &case.source[..])])?.bytes)?)
}

fn compare(case: &TestCase, device: &mut dyn Device) -> Verdict {
    let reference = compile(case).and_then(|code| Ok((case.run(&mut Emulator::default(), code.clone())?, code)));
    let (expected, code) = match reference {
        Ok(reference) => reference,
        Err(error) => return Verdict::NotRun(error.to_string()),
    };
    let found = match case.run(device, code) {
        Ok(found) => found,
        Err(error) => return Verdict::DeviceFails(error.to_string()),
    };
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>();
    let mut differences = words(&found).into_iter().zip(words(&expected)).enumerate().filter(|(_, (a, b))| a != b);
    let Some((index, (found, expected))) = differences.next() else { return Verdict::Agrees };
    let count = differences.count() + 1;
    Verdict::Differs(format!("in {count} words; word {index} is {found:#010x}, and {expected:#010x} on the emulator"))
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let (mut device, device_name) = open(options.device)?;
    let target = options.mcpu.or(device.target()).unwrap_or_else(crate::default_target);
    let built_in = cases::built_in(target);
    let total = built_in.len() + options.count as usize;
    let seeds = (u64::from(options.seed)..).take(options.count as usize);
    let mut agreed = 0;
    let mut failures = String::new();
    let mut sources = Vec::new();
    let progress = progress_bar(total);
    for case in progress.wrap_iter(built_in.into_iter().chain(seeds.map(|seed| cases::random(seed, target)))) {
        let verdict = compare(&case, device.as_mut());
        let cause = match &verdict {
            Verdict::Agrees => {
                agreed += 1;
                continue;
            }
            Verdict::NotRun(cause) => format!("was not run: {cause}"),
            Verdict::Differs(cause) => format!("differs {cause}"),
            Verdict::DeviceFails(cause) => format!("failed on the device, so the rest were not run: {cause}"),
        };
        failures += &format!("{} (-O{}, wave{}) {cause}\n", case.name, case.level, case.target.wave_size());
        if sources.len() < SOURCES_KEPT {
            sources.push(format!("\n; ---- {} ----\n{}", case.name, case.source));
        }
        if matches!(verdict, Verdict::DeviceFails(_)) {
            break;
        }
    }
    progress.finish_and_clear();
    let summary = format!("{agreed} of {total} kernels agree\n");
    let os_release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let report = format!(
        "wavesmith {} selftest --mcpu {target} --seed {} --count {}\ndevice: {device_name}\nhost: {} {} {}\n{summary}{failures}{}",
        env!("CARGO_PKG_VERSION"),
        options.seed,
        options.count,
        std::env::consts::ARCH,
        std::env::consts::OS,
        os_release.trim(),
        sources.concat()
    );
    write_outputs(&Inputs::default(), &[Output::new(&options.output, report.as_bytes())])?;
    if agreed < total {
        let file = options.output.display();
        return Err(Failure::input(format_args!("only {summary}  please attach the report, {file}, to a bug report")));
    }
    if super::io::is_standard_stream(&options.output) { Ok(()) } else { write_stdout(summary.as_bytes()) }
}
