//! `wavesmith asm` and `wavesmith disasm`: between assembly text and code objects.

use std::path::PathBuf;

use wavesmith_runtime::{Bundle, BundleEntry};

use super::compile::parse_target;
use super::io::read_input;
use super::output::{Inputs, Output, write_outputs};
use super::{Failure, print_message};
use crate::Source;
use crate::compiler::with_features;
use crate::{FileType, bundles};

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
    /// Features of that processor, such as +wavefrontsize64 and +cumode
    #[arg(long, value_name = "LIST", requires = "mcpu", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Write a relocatable object, for a linker
    #[arg(short = 'c')]
    relocatable: bool,
}

pub fn assemble(options: &AssembleOptions) -> Result<(), Failure> {
    let target = options.mcpu.as_deref().map(str::parse).transpose().map_err(Failure::input)?;
    let target = target.map(|target| with_features(target, &options.mattr)).transpose()?;
    let input = read_input(&options.input)?;
    let output = if options.relocatable { FileType::Object } else { FileType::CodeObject };
    let bytes = crate::assemble_to(&input, target, output)?;
    write_outputs(&Inputs::of([&options.input]), &[Output::new(&options.output, &bytes)])
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith disasm saxpy.hsaco")]
pub struct DisassembleOptions {
    /// A code object, a relocatable object, a bundle, or a host program with bundles; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The processor whose code to take from a bundle [default: all]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features, such as +wavefrontsize64 [default: the kernels' wave size]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
}

pub fn disassemble(options: &DisassembleOptions) -> Result<(), Failure> {
    let target = options.mcpu.as_deref().map(parse_target).transpose()?;
    let input = read_input(&options.input)?;
    let list = |name: &str, bytes: &[u8]| {
        let text = wavesmith_mc::disassemble(name, bytes, &options.mattr.join(","));
        text.map_err(|cause| Failure::input(format_args!("{name}: {cause}")))
    };
    let write =
        |text: String| write_outputs(&Inputs::of([&options.input]), &[Output::new(&options.output, text.as_bytes())]);
    let bundles = bundles::read(&input)?;
    let entries = match target {
        _ if bundles.is_empty() => {
            bundles::check_processor(&input, target)?;
            return write(list(&input.name, &input.bytes)?);
        }
        Some(target) => bundles::entries_for(&input, &bundles, &target)?,
        None => known_entries(&input, &bundles)?,
    };
    let texts = entries.iter().map(|entry| list(&bundles::entry_name(&input, entry), entry.bytes));
    write(texts.collect::<Result<String, _>>()?)
}

/// The entries whose processor is supported. Each of the others gets a warning.
fn known_entries<'a>(input: &Source, bundles: &'a [Bundle]) -> Result<Vec<BundleEntry<'a>>, Failure> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        bundles.iter().flat_map(Bundle::entries).partition(|entry| entry.target.is_some());
    if known.is_empty() {
        let name = &input.name;
        let all = bundles::target_list(bundles);
        return Err(Failure::input(format_args!("{name} has code for {all}, and for no processor that is supported")));
    }
    for entry in unknown {
        print_message(&format!(
            "warning: {} is left out, since its processor is not supported",
            bundles::entry_name(input, &entry)
        ));
    }
    Ok(known)
}
