//! `wavesmith compile`: from IR to a code object that loads as it is.

use std::path::PathBuf;

use wavesmith::{FileType, Module, Target};
use wavesmith_backend_gcn::target_of_module;
use wavesmith_isa::Processor;

use super::io::{Input, read_input, write_outputs};
use super::{Failure, threads};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith compile saxpy.ll -o saxpy.hsaco --mcpu gfx900")]
pub struct Options {
    /// LLVM IR; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The processor, such as gfx900 or gfx900:xnack- [default: the module's target-cpu]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// How hard to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// Write assembly text instead of a code object
    #[arg(short = 'S')]
    assembly: bool,
    /// Threads to compile functions on [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let target = options.mcpu.as_deref().map(parse_target).transpose()?;
    threads::start(options.threads)?;
    let input = read_input(&options.input)?;
    let file_type = if options.assembly { FileType::Assembly } else { FileType::CodeObject };
    let request = Request { target, fallback: None, file_type, level: options.level };
    let bytes = compile(&input, &request)?;
    write_outputs(&[(&options.output, &bytes)])
}

pub fn parse_target(name: &str) -> Result<Target, Failure> {
    name.parse().map_err(Failure::input)
}

pub struct Request {
    pub target: Option<Target>,
    /// For a module that names no processor either.
    pub fallback: Option<Target>,
    pub file_type: FileType,
    pub level: u8,
}

pub fn compile(input: &Input, request: &Request) -> Result<Vec<u8>, Failure> {
    let mut module = wavesmith::read(&input.bytes).map_err(|fault| input.blame(&fault))?;
    let Some(target) = choose_target(input, &module, request.target)?.or(request.fallback) else {
        let choices = Processor::choices();
        return Err(Failure::input(format_args!("{} names no processor; give --mcpu one of {choices}", input.name)));
    };
    let options =
        wavesmith::Options { optimise: request.level > 0, ..wavesmith::Options::new(target, request.file_type) };
    let bytes = wavesmith::generate(&mut module, &options).map_err(|fault| input.blame(&fault));
    // The process is about to end, or to run a kernel; taking the module apart would only delay that.
    std::mem::forget(module);
    bytes
}

/// The target asked for, else the module's. IR made for one processor may be wrong on another.
pub fn choose_target(input: &Input, module: &Module, asked: Option<Target>) -> Result<Option<Target>, Failure> {
    let named = target_of_module(&module.declarations).map_err(|fault| input.blame(&fault))?;
    match (asked, named) {
        (Some(asked), Some(named)) if asked.processor != named.processor => Err(Failure::input(format_args!(
            "{} was made for {}, not for {}",
            input.name, named.processor.name, asked.processor.name
        ))),
        (Some(asked), Some(named)) if asked == Target::new(asked.processor) => Ok(Some(named)),
        _ => Ok(asked.or(named)),
    }
}
