//! `wavesmith asm` and `wavesmith disasm`: between assembly text and code objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wavesmith_mc::features::apply_syntax_features;
use wavesmith_mc::{AssemblerOptions, Definitions, OutputKind};
use wavesmith_runtime::{Bundle, BundleEntry};

use super::compile::parse_target;
use super::io::{is_standard_stream, read_input, write_stdout};
use super::output::{Inputs, Output, write_outputs};
use super::{Failure, print_message};
use crate::Source;
use crate::compiler::{OpenedFiles, file_reader};
use crate::{assembler, bundles};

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
    #[command(flatten)]
    text: TextFlags,
}

/// What `asm` and `llvm-mc` both take.
#[derive(clap::Args)]
pub struct TextFlags {
    /// A folder in which .include and .incbin look
    #[arg(short = 'I', value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Set a symbol to an integer
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_definition)]
    defsym: Vec<(String, i64)>,
    /// Do not show warnings
    #[arg(long)]
    no_warn: bool,
    /// Treat warnings as errors
    #[arg(long)]
    fatal_warnings: bool,
}

fn parse_definition(text: &str) -> Result<(String, i64), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), wavesmith_mc::parse_integer(value).ok_or("the value is not an integer")?))
}

impl TextFlags {
    /// Assembles a file, shows the messages, and writes the output.
    pub fn assemble(&self, input: &Path, output: &Path, options: AssemblerOptions) -> Result<(), Failure> {
        let opened = OpenedFiles::default();
        let mut definitions = Definitions::new(Some(file_reader(self.folders.clone(), opened.clone())));
        for (name, value) in &self.defsym {
            definitions.set(name, *value);
        }
        let source = read_input(input)?;
        let mut assembled =
            assembler::assemble(&source, &AssemblerOptions { definitions: Arc::new(definitions), ..options })?;
        if self.fatal_warnings && !self.no_warn {
            assembled.errors.splice(..0, assembled.warnings.drain(..));
        }
        let show = |error| assembler::locate(&source, error).to_string();
        for warning in assembled.warnings.iter().filter(|_| !self.no_warn) {
            print_message(&show(warning).replacen(": error: ", ": warning: ", 1));
        }
        if is_standard_stream(output) && !matches!(options.output, OutputKind::Listing { .. }) {
            // An object on standard output must not be mixed with text.
            assembled.printed.lines().for_each(print_message);
        } else {
            write_stdout(assembled.printed.as_bytes())?;
        }
        if assembled.errors.is_empty() {
            let inputs = Inputs::of([input.to_owned()].iter().chain(&opened.paths()));
            return write_outputs(&inputs, &[Output::new(output, &assembled.bytes)]);
        }
        // Tests read the listing of the right instructions among wrong ones.
        if is_standard_stream(output) {
            write_stdout(&assembled.bytes)?;
        }
        Err(Failure::Input(assembled.errors.iter().map(show).collect::<Vec<_>>().join("\n")))
    }
}

pub fn assemble(options: &AssembleOptions) -> Result<(), Failure> {
    let mut target = options.mcpu.as_deref().map(str::parse).transpose().map_err(Failure::input)?;
    if let Some(target) = &mut target {
        apply_syntax_features(target, &options.mattr.join(",")).map_err(Failure::input)?;
    }
    let output = if options.relocatable { OutputKind::Relocatable } else { OutputKind::Loadable };
    options.text.assemble(&options.input, &options.output, AssemblerOptions::new(target, output))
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
