//! `wavesmith llvm-mc`: the assembler and the disassembler, with LLVM's flags and defaults.

use std::path::PathBuf;

use wavesmith_frontend::Position;
use wavesmith_isa::{CodeObjectVersion, Processor};
use wavesmith_mc::features::{apply_syntax_features, listed};
use wavesmith_mc::{AssemblerOptions, OutputKind, System, check_triple};

use super::asm::TextFlags;
use super::compile::parse_target;
use super::io::read_input;
use super::output::{Inputs, Output, write_outputs};
use super::{Failure, print_message};
use crate::{Diagnostic, Target, assembler};

/// The one-letter flags.
pub const SHORT_FLAGS: &str = "oIh";

/// Later words that are no instruction get no warning of their own.
const MAX_WARNINGS: usize = 1000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FileType {
    Asm,
    Obj,
    Null,
}

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  wavesmith llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -show-encoding saxpy.s"
)]
pub struct Options {
    /// Assembly text, or with -disassemble a list of bytes such as `0x00,0x00,0x81,0xbf`; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The triple, such as amdgcn-amd-amdhsa
    #[arg(long, value_name = "TRIPLE")]
    triple: Option<String>,
    /// The same, if there is no -triple
    #[arg(long, value_name = "ARCH")]
    arch: Option<String>,
    /// The processor [default: the triple's, else the generic one]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Target features, such as +xnack or +wavefrontsize64
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Assembly text, a relocatable object, or nothing
    #[arg(long, value_enum, default_value = "asm")]
    filetype: FileType,
    /// Show each instruction's bytes in a comment
    #[arg(long)]
    show_encoding: bool,
    /// Turn bytes into instructions
    #[arg(long, overrides_with = "assemble")]
    disassemble: bool,
    /// Turn instructions into bytes, which is the default
    #[arg(long)]
    assemble: bool,
    /// The code object version, unless the text gives one
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(4..=6))]
    amdhsa_code_object_version: u32,
    #[command(flatten)]
    text: TextFlags,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let triple = options.triple.as_ref().or(options.arch.as_ref());
    let of_triple = triple.map(|triple| check_triple(triple)).transpose().map_err(Failure::input)?.flatten();
    let asked = options.mcpu.as_deref().map(parse_target).transpose()?;
    let mut target = asked.unwrap_or(Target::new(of_triple.unwrap_or(Processor::generic())));
    let features = options.mattr.join(",");
    apply_syntax_features(&mut target, &features).map_err(Failure::input)?;
    if options.disassemble {
        return disassemble(options, &target);
    }
    let output = match options.filetype {
        FileType::Asm => OutputKind::Listing { shows_encodings: options.show_encoding },
        FileType::Obj => OutputKind::Relocatable,
        FileType::Null => OutputKind::Nothing,
    };
    let is_on = |name| listed(&features).rfind(|feature| feature.0 == name).is_some_and(|feature| feature.1);
    let assembler_options = AssemblerOptions {
        system: triple.map_or(System::Unnamed, |triple| System::of_triple(triple)),
        names_processor: asked.is_some() || of_triple.is_some(),
        takes_any_wave_size: is_on("wavefrontsize32") && is_on("wavefrontsize64"),
        version: CodeObjectVersion::from_number(options.amdhsa_code_object_version).unwrap_or_default(),
        ..AssemblerOptions::new(Some(target), output)
    };
    options.text.assemble(&options.input, &options.output, assembler_options)
}

fn disassemble(options: &Options, target: &Target) -> Result<(), Failure> {
    let input = read_input(&options.input)?;
    let text = assembler::text_of(&input)?;
    let error_at = |offset, message| input.locate(&Diagnostic::new(Position::at(offset), message));
    let is_separator = |letter: char| letter.is_whitespace() || matches!(letter, ',' | '[' | ']' | '\u{feff}');
    let without_comments = text.lines().filter_map(|line| line.split('#').next());
    let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
    for word in without_comments.flat_map(|line| line.split(is_separator)).filter(|word| !word.is_empty()) {
        let offset = word.as_ptr().addr() - text.as_ptr().addr();
        let byte = wavesmith_mc::parse_integer(word).and_then(|number| u8::try_from(number).ok());
        bytes.push(byte.ok_or_else(|| error_at(offset, "expected a byte, such as 0x7e"))?);
        offsets.push(offset);
    }
    let (listing, unknown) = wavesmith_mc::list_bytes(&bytes, target, options.show_encoding);
    for &index in unknown.iter().take(MAX_WARNINGS) {
        let message = error_at(offsets[index], "invalid instruction encoding").to_string();
        print_message(&message.replacen(": error: ", ": warning: ", 1));
    }
    write_outputs(&Inputs::of([&options.input]), &[Output::new(&options.output, listing.as_bytes())])
}
