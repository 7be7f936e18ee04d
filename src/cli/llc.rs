//! `wavesmith llc`: the code generator alone, with LLVM's flags and defaults.

use std::path::PathBuf;

use crate::{FileType, Target};
use wavesmith_backend_gcn::MirFile;
use wavesmith_isa::Processor;
use wavesmith_mc::check_triple;
use wavesmith_midend::PassSelection;

use super::compile::parse_target;
use super::contraction::Contraction;
use super::io::{is_standard_stream, read_input};
use super::llvm_flags::TargetFlags;
use super::output::{self, Inputs, write_outputs};
use super::{Failure, observe, threads};
use crate::compiler::{OpenedFiles, choose_target, file_reader, timed, with_features};

/// The one-letter flags.
pub const SHORT_FLAGS: &str = "IOojh";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    Asm,
    Obj,
    Null,
}

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  wavesmith llc -mcpu=gfx900 -filetype=obj saxpy.ll -o saxpy.o"
)]
pub struct Options {
    /// LLVM IR, or machine IR in a .mir file; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write [default: IN with .s or .o; standard output for standard input]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
    /// A folder in which the assembly's .include and .incbin look
    #[arg(short = 'I', value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// How hard to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// Assembly text, a relocatable object, or nothing
    #[arg(long, value_enum, default_value = "asm")]
    filetype: Output,
    /// Where a product may be fused into a sum
    #[arg(long, value_enum, value_name = "MODE", default_value = "on")]
    fp_contract: Contraction,
    /// Write the code as it is after this pass
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    /// Read machine IR, and go on after this pass [default: the pass that the file names]
    #[arg(long, value_name = "PASS")]
    start_after: Option<String>,
    /// Read machine IR, run this pass alone, and write machine IR
    #[arg(long, value_name = "PASS", conflicts_with_all = ["start_after", "stop_after"])]
    run_pass: Option<String>,
    /// Threads to compile functions on [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    observe: observe::Options,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let passes: Vec<&str> = wavesmith_backend_gcn::pass_names().collect();
    for name in [&options.start_after, &options.stop_after, &options.run_pass].into_iter().flatten() {
        observe::check_pass_name(name, &passes)?;
    }
    let triple = options.target.triple();
    triple.map(|triple| check_triple(triple)).transpose().map_err(Failure::input)?;
    let asked = options.target.mcpu.as_deref().map(parse_target).transpose()?;
    threads::start(options.threads)?;
    let input = read_input(&options.input)?;
    let file_type = if options.filetype == Output::Obj { FileType::Object } else { FileType::Assembly };
    let mir_file = reads_machine_ir(options).then(|| MirFile::new(&input.bytes));
    let mir_file = mir_file.transpose().map_err(|fault| input.locate(&fault))?;
    let included = OpenedFiles::default();
    let read_file = file_reader(options.folders.clone(), included.clone());
    let bytes = options.observe.observe(&passes, |hooks| {
        let module = timed(hooks, "read", || crate::read(mir_file.as_ref().map_or(&input.bytes[..], MirFile::ir)));
        // The process is about to end; taking the module apart would only delay that.
        let mut module = std::mem::ManuallyDrop::new(module.map_err(|fault| input.locate(&fault))?);
        module.declarations.triple = triple.cloned().or(module.declarations.triple.take());
        if options.fp_contract == Contraction::Fast {
            wavesmith_midend::allow_contraction(&mut module);
        }
        let target = choose_target(&input, &module, asked)?.unwrap_or(Target::new(Processor::generic()));
        let (target, stop_after) = (with_features(target, &options.target.mattr)?, options.stop_after.as_deref());
        let selection = match options.run_pass.as_deref() {
            Some(pass) => PassSelection::Only(pass),
            None => PassSelection::Range { start_after: options.start_after.as_deref(), stop_after },
        };
        let optimise = options.level > 0;
        let options = crate::Options {
            target,
            file_type,
            optimise,
            line_table: true,
            annotations: false,
            stop_after,
            hooks,
            read_file: Some(&read_file),
        };
        let output = match &mir_file {
            Some(file) => wavesmith_backend_gcn::resume(&mut module, file, selection, &options),
            None => crate::generate(&mut module, &options),
        };
        Ok(output.map_err(|fault| input.locate(&fault))?)
    })?;
    match options.filetype {
        Output::Null => Ok(()),
        _ => write_outputs(
            &Inputs::of(included.paths().iter().chain([&options.input])),
            &[output::Output::new(&output_path(options), &bytes)],
        ),
    }
}

fn reads_machine_ir(options: &Options) -> bool {
    let has_extension = options.input.extension().is_some_and(|extension| extension == "mir");
    has_extension || options.start_after.is_some() || options.run_pass.is_some()
}

fn output_path(options: &Options) -> PathBuf {
    let extension = if options.filetype == Output::Obj { "o" } else { "s" };
    match &options.output {
        Some(path) => path.clone(),
        None if is_standard_stream(&options.input) => options.input.clone(),
        None if options.input.extension().is_some_and(|own| own == "ll" || own == "bc" || own == "mir") => {
            options.input.with_extension(extension)
        }
        None => options.input.with_added_extension(extension),
    }
}
