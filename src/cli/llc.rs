//! `wavesmith llc`: the code generator alone, with LLVM's flags and defaults.

use std::path::PathBuf;

use crate::{FileType, Target};
use wavesmith_backend_gcn::{MirFile, OutputFlags};
use wavesmith_isa::Processor;
use wavesmith_mc::check_triple;
use wavesmith_midend::{PassSelection, overrides};

use super::compile::parse_target;
use super::io::{is_standard_stream, read_input};
use super::level::Level;
use super::output::{self, Inputs, write_outputs};
use super::target_flags::{TargetFlags, with_switches};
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
    mut_args = with_switches,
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
    #[arg(short = 'O', value_enum, value_name = "LEVEL", default_value = "2")]
    level: Level,
    /// Assembly text, a relocatable object, or nothing
    #[arg(long, value_enum, default_value = "asm")]
    filetype: Output,
    /// Give each instruction's bytes in a comment
    #[arg(long)]
    show_mc_encoding: Option<bool>,
    /// Put each function in a section of its own
    #[arg(long)]
    function_sections: Option<bool>,
    /// Put each variable in a section of its own
    #[arg(long)]
    data_sections: Option<bool>,
    /// Store the variables that start as zeros, and keep them out of .bss
    #[arg(long)]
    nozero_initialized_in_bss: Option<bool>,
    /// Whether to add the kernels that call the constructors and destructors
    #[arg(long)]
    amdgpu_lower_global_ctor_dtor: Option<bool>,
    /// In code object version 4, the bytes of stack to add for a call whose need is unknown
    #[arg(long, value_name = "BYTES")]
    amdgpu_assume_external_call_stack_size: Option<u32>,
    /// The same for a dynamic alloca; the greater of the two is added for either
    #[arg(long, value_name = "BYTES")]
    amdgpu_assume_dynamic_stack_object_size: Option<u32>,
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

impl Options {
    fn output_flags(&self) -> OutputFlags {
        let stacks = [self.amdgpu_assume_external_call_stack_size, self.amdgpu_assume_dynamic_stack_object_size];
        OutputFlags {
            shows_encodings: self.show_mc_encoding == Some(true),
            function_sections: self.function_sections == Some(true),
            data_sections: self.data_sections == Some(true),
            stores_zeros: self.nozero_initialized_in_bss == Some(true),
            omits_constructor_kernels: self.amdgpu_lower_global_ctor_dtor == Some(false),
            assumed_stack_bytes: stacks.into_iter().flatten().max(),
        }
    }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let passes: Vec<&str> = wavesmith_backend_gcn::pass_names().collect();
    for name in [&options.start_after, &options.stop_after, &options.run_pass].into_iter().flatten() {
        observe::check_pass_name(name, &passes)?;
    }
    let triple = options.target.triple();
    triple.map(|triple| check_triple(triple)).transpose().map_err(Failure::input)?;
    let asked = options.target.processor().map(parse_target).transpose()?;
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
        options.target.apply(&mut module);
        if let Some(goal) = options.level.size_goal() {
            overrides::optimise_for_size(&mut module, goal);
        }
        let target = choose_target(&input, &module, asked)?.unwrap_or(Target::new(Processor::generic()));
        let (target, stop_after) = (with_features(target, &options.target.mattr)?, options.stop_after.as_deref());
        let selection = match options.run_pass.as_deref() {
            Some(pass) => PassSelection::Only(pass),
            None => PassSelection::Range { start_after: options.start_after.as_deref(), stop_after },
        };
        let (optimise, output) = (options.level != Level::None, options.output_flags());
        let options = crate::Options {
            target,
            file_type,
            optimise,
            line_table: true,
            annotations: false,
            output,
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
