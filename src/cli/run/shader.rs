//! `wavesmith run-shader`: runs one wave of a graphics shader, and prints its exports and its results.

use std::io::Write;
use std::path::{Path, PathBuf};

use wavesmith_isa::{Export, Generation};
use wavesmith_runtime::{
    Device, Emulator, EmulatorOptions, Error, Exported, KernelArgument, LaneValues, ShaderOutcome, ShaderWave,
};

use super::argument::{Argument, FilesRead};
use super::element::{Array, Element};
use super::{buffer_outputs, read_back, show_faults};
use crate::cli::checks::CheckOptions;
use crate::cli::output::{FileKind, Inputs, Output, write_outputs};
use crate::cli::{Failure, io};

const ARGUMENT_HELP: &str = "\
The arguments fill the SGPRs from s0 up, and are written as for `run`. A value takes whole SGPRs, a buffer's address
two, an image's descriptor eight and a sampler's four.

Example:
  wavesmith llc -mtriple=amdgcn -mcpu=gfx1030 -filetype=obj shader.ll -o - |
    wavesmith run-shader - u32:0 --vgpr f32:0,1 --vgpr f32:0,0,1,1 --parameters f32:1,2,4 --exec 0xf";

#[derive(clap::Args)]
#[command(after_help = ARGUMENT_HELP)]
pub struct Options {
    /// A relocatable object from `llc -filetype=obj`; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// What the SGPRs hold
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    /// The shader to run; may be left out where there is one function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The lanes of the next VGPR, from v0 up; a short list is repeated
    #[arg(long, value_name = "TYPE:VALUES", value_parser = parse_dwords)]
    vgpr: Vec<Dwords>,
    /// The lanes that are on [default: all]
    #[arg(long, value_name = "MASK", value_parser = parse_mask)]
    exec: Option<u64>,
    /// The next primitive's parameters: P0, P10 and P20 for attr0.x, then for attr0.y, and so on
    #[arg(long, value_name = "TYPE:VALUES", value_parser = parse_dwords)]
    parameters: Vec<Dwords>,
    /// The number of lanes that the shader was compiled for [default: the processor's]
    #[arg(long, value_name = "32|64")]
    wave_size: Option<u32>,
    /// Scratch for each lane
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    scratch: u32,
    /// The type to print the exports and the VGPRs as
    #[arg(long, value_name = "TYPE", default_value = "f32", value_parser = ["f32", "i32", "u32", "f16"])]
    print_as: String,
    /// How many SGPRs and how many VGPRs a shader that returns has its results in
    #[arg(long, value_name = "SGPRS,VGPRS", value_delimiter = ',', default_value = "0,1", action = clap::ArgAction::Set)]
    results: Vec<usize>,
    #[command(flatten)]
    checks: CheckOptions,
}

#[derive(Clone)]
struct Dwords(Vec<u32>);

fn dwords_of(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(4).map(|chunk| chunk.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte))).collect()
}

fn parse_dwords(text: &str) -> Result<Dwords, String> {
    let (name, list) = text.split_once(':').ok_or("expected a type and values, as in f32:1,2,3")?;
    Ok(Dwords(dwords_of(&Array::parse(Element::named(name)?, list)?.bytes)))
}

fn parse_mask(text: &str) -> Result<u64, String> {
    let bytes = Array::parse(Element::named("u64")?, text)?.bytes;
    bytes.try_into().map(u64::from_le_bytes).map_err(|_| "expected one number, such as 0xf".to_owned())
}

/// The SGPRs that an argument takes.
fn scalar_dwords(device: &dyn Device, argument: KernelArgument) -> Result<Vec<u32>, Error> {
    let descriptor = |address: u64, bytes: usize| {
        let mut bytes = vec![0; bytes];
        device.read(address, &mut bytes).map(|()| bytes)
    };
    Ok(dwords_of(&match argument {
        KernelArgument::Value(bytes) => bytes,
        KernelArgument::Buffer(address) => address.to_le_bytes().into(),
        KernelArgument::Null => vec![0; 8],
        KernelArgument::Image(address) => descriptor(address, 32)?,
        KernelArgument::Sampler(address) => descriptor(address, 16)?,
        KernelArgument::Local(_) => return Err(Error::Launch("a shader has all of LDS, and takes no local:".into())),
    }))
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let &[sgpr_results, vgpr_results] = &options.results[..] else {
        return Err(Failure::usage("--results takes two counts, as in 0,4"));
    };
    let mut files_read = FilesRead::from([(options.input.clone(), FileKind::Other)]);
    let arguments = options.arguments.iter().map(|text| Argument::parse(text, &mut files_read));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    let mut inputs = Inputs::default();
    files_read.extend(options.checks.suppression_file().map(|path| (path, FileKind::Other)));
    for (path, kind) in files_read {
        inputs.add(path, kind);
    }
    let object = io::read_input(&options.input)?;
    let shader = Emulator::link_shader(&object.bytes, options.function.as_deref(), options.wave_size)
        .map_err(|error| Failure::input(format_args!("{}: {error}", object.name)))?;
    let generation = shader.target().generation();

    let mut emulator =
        Emulator::new(EmulatorOptions { checks: !options.checks.no_checks, ..EmulatorOptions::default() });
    emulator.set_checks(options.checks.settings()?);
    let lists = |lists: &[Dwords]| lists.iter().map(|list| list.0.clone()).collect();
    let mut wave = ShaderWave {
        vgprs: lists(&options.vgpr),
        exec: options.exec.unwrap_or(u64::MAX),
        parameters: lists(&options.parameters),
        scratch_bytes: options.scratch,
        ..ShaderWave::default()
    };
    let mut addresses = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let (value, address) = argument.upload(&mut emulator, generation, index + 1)?;
        wave.sgprs.extend(scalar_dwords(&emulator, value)?);
        addresses.push(address);
    }
    let result = emulator.run_shader(&shader, &wave);
    let outcome = show_faults(&options.checks, &inputs, result, |outcome| &outcome.warnings)?;

    let printer =
        Printer { element: Element::named(&options.print_as).expect("clap has checked the name"), generation };
    let mut text = Vec::new();
    printer.print(&outcome, [sgpr_results, vgpr_results], &mut text).expect("a vector takes all that is written");
    let arrays = read_back(&emulator, arguments.into_iter().zip(addresses))?;
    let outputs: Vec<_> = std::iter::once(Output::new(Path::new("-"), &text)).chain(buffer_outputs(&arrays)).collect();
    write_outputs(&inputs, &outputs)
}

struct Printer {
    element: Element,
    generation: Generation,
}

impl Printer {
    fn print(&self, outcome: &ShaderOutcome, counts: [usize; 2], out: &mut dyn Write) -> std::io::Result<()> {
        for Exported { export, exec, sources } in &outcome.exports {
            let name = Export::target_name(export.target, self.generation).unwrap_or_else(|| export.target.to_string());
            let flags = [(export.is_done, " done"), (export.is_compressed, " compr"), (export.has_valid_mask, " vm")];
            let flags: String = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
            writeln!(out, "export {name}{flags}, exec {exec:#x}")?;
            for (channel, values) in ["x", "y", "z", "w"].into_iter().zip(sources) {
                values.iter().try_for_each(|values| self.print_lanes(channel, values, *exec, out))?;
            }
        }
        for (message, m0) in &outcome.messages {
            writeln!(out, "message {message:#x}, m0 {}", m0.map_or("?".to_owned(), |m0| format!("{m0:#x}")))?;
        }
        let Some(results) = &outcome.results else { return Ok(()) };
        writeln!(out, "return, exec {:#x}", results.exec)?;
        for (number, value) in results.sgprs.iter().enumerate().take(counts[0]) {
            writeln!(out, "  s{number}: {}", value.map_or("?".to_owned(), |value| value.to_string()))?;
        }
        let mut vgprs = results.vgprs.iter().enumerate().take(counts[1]);
        vgprs.try_for_each(|(number, values)| self.print_lanes(&format!("v{number}"), values, results.exec, out))
    }

    /// Prints the lanes up to the last that is on. One that is off is `-`, and an undefined value is `?`.
    fn print_lanes(&self, name: &str, values: &LaneValues, exec: u64, out: &mut dyn Write) -> std::io::Result<()> {
        write!(out, "  {name}:")?;
        for (lane, value) in values.iter().enumerate().take_while(|&(lane, _)| exec >> lane != 0) {
            let Some(value) = value else {
                write!(out, " {}", if exec >> lane & 1 == 0 { '-' } else { '?' })?;
                continue;
            };
            let mut text = Vec::new();
            Array::flat(self.element, value.to_le_bytes().into()).print(&mut text)?;
            write!(out, " {}", String::from_utf8_lossy(&text).split_whitespace().collect::<Vec<_>>().join(","))?;
        }
        writeln!(out)
    }
}
