//! `wavesmith asm` and `wavesmith disasm`: between assembly text and code objects.

use std::path::PathBuf;

use wavesmith::Diagnostic;
use wavesmith_frontend::Position;

use super::Failure;
use super::compile::parse_target;
use super::io::{read_input, write_outputs};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith asm saxpy.s -o saxpy.hsaco")]
pub struct AssembleOptions {
    /// Assembly text; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The processor [default: the one in .amdgcn_target]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Write a relocatable object, for a linker
    #[arg(short = 'c')]
    relocatable: bool,
}

pub fn assemble(options: &AssembleOptions) -> Result<(), Failure> {
    let target = options.mcpu.as_deref().map(parse_target).transpose()?;
    let input = read_input(&options.input)?;
    let text = str::from_utf8(&input.bytes)
        .map_err(|fault| Diagnostic::new(Position::at(fault.valid_up_to()), "this is not UTF-8 text"));
    let bytes = text.and_then(|text| wavesmith_backend_gcn::assemble(text, target, !options.relocatable));
    write_outputs(&[(&options.output, &bytes.map_err(|fault| input.blame(&fault))?)])
}

#[derive(clap::Args)]
pub struct DisassembleOptions {
    /// A code object or a relocatable object; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
}

pub fn disassemble(options: &DisassembleOptions) -> Result<(), Failure> {
    let input = read_input(&options.input)?;
    let text = wavesmith_backend_gcn::disassemble(&input.name, &input.bytes);
    let text = text.map_err(|cause| Failure::input(format_args!("{}: {cause}", input.name)))?;
    write_outputs(&[(&options.output, text.as_bytes())])
}
