//! `wavesmith report`: what each kernel uses, and why.

use std::path::{Path, PathBuf};

use super::Failure;
use super::compile::{BuildOptions, is_source};
use super::io::is_standard_stream;
use super::output::{Output, write_outputs};
use super::run::ProfileOptions;
use crate::report::Report;
use crate::{Compiler, Target};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wavesmith report matmul.hsaco\n  wavesmith report matmul.cl --mcpu gfx1100 --html matmul.html\n  wavesmith report new.hsaco --diff old.hsaco\n  wavesmith report saxpy.cl --html saxpy.html --grid 1024 f32:2 out:f32:1024 out:f32:1024"
)]
pub struct Options {
    /// A code object or a bundle, or anything that `compile` takes; `-` is standard input. With --grid, the kernel's
    /// arguments follow, as for `run`
    #[arg(value_name = "IN", default_value = "-")]
    inputs: Vec<PathBuf>,
    /// The processor to compile for, or to take from a bundle [default: the inputs', or gfx900]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<Target>,
    /// Take the occupancy in work-groups of this size, and run those [default: each kernel's greatest; for a run, one
    /// that divides the grid]
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', action = clap::ArgAction::Set)]
    block: Vec<u32>,
    /// Take the occupancy, and run, with this much dynamic LDS
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// Print JSON
    #[arg(long, conflicts_with = "diff")]
    json: bool,
    /// Print what has changed since this earlier build
    #[arg(long, value_name = "OLD", conflicts_with = "grid")]
    diff: Option<PathBuf>,
    /// Also write a page that links source, IR and assembly
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Running")]
    launch: ProfileOptions,
    #[command(flatten, next_help_heading = "Compiling")]
    build: BuildOptions,
}

/// The report on `paths`. `keeps_passes` keeps the code after each pass, for the HTML page.
fn report_of(
    paths: &[PathBuf],
    options: &Options,
    default_target: Target,
    keeps_passes: bool,
) -> Result<Report, Failure> {
    let sources = options.build.read_sources(paths)?;
    let compiler = Compiler {
        targets: Vec::from_iter(options.mcpu),
        default_target: Some(default_target),
        ..options.build.compiler()
    };
    let mut report = compiler.report(&sources, keeps_passes)?;
    report.assume_launch(options.block.iter().copied().reduce(u32::saturating_mul), options.lds);
    Ok(report)
}

pub fn run(options: &Options) -> Result<(), Failure> {
    options.build.start_threads()?;
    let has_run = !options.launch.grid.is_empty();
    let further_sources = options.inputs.iter().skip(1).take_while(|word| !has_run || is_source(word)).count();
    let (sources, arguments) = options.inputs.split_at(1 + further_sources);
    let mut report = report_of(sources, options, crate::default_target(), options.html.is_some())?;
    let files_read =
        if has_run { options.launch.add_run(&mut report, arguments, &options.block, options.lds)? } else { Vec::new() };
    let text = match &options.diff {
        Some(earlier) => report.diff(&report_of(std::slice::from_ref(earlier), options, report.target, false)?),
        None if options.json => report.to_json(),
        None => report.to_string(),
    };
    let page = options.html.as_deref().map(|path| (path, report.to_html()));
    let mut outputs = Vec::from_iter(page.as_ref().map(|(path, page)| Output::new(path, page.as_bytes())));
    if !options.html.as_deref().is_some_and(is_standard_stream) {
        outputs.push(Output::new(Path::new("-"), text.as_bytes()));
    }
    let mut inputs = options.build.inputs(sources.iter().chain(&options.diff));
    for (path, kind) in files_read {
        inputs.add(path, kind);
    }
    write_outputs(&inputs, &outputs)
}
