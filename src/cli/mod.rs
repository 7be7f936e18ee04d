//! The command line, one file a command.
//!
//! Results go to standard output and messages to standard error. The exit code is 0 on success, 1 for bad input or a
//! failed check, and 2 for bad usage.

mod asm;
mod compile;
mod devices;
mod filecheck;
mod io;
mod llc;
mod llvm_flags;
mod manual;
mod observe;
mod opt;
mod output;
mod report;
mod run;
mod selftest;
mod targets;
mod test;
mod threads;

use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::Error;

/// An AMD GPU code generator and emulator with no LLVM inside.
#[derive(Parser)]
#[command(name = "wavesmith", version, propagate_version = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Compile LLVM IR, OpenCL C or HIP to a code object
    Compile(compile::Options),
    /// Generate code as LLVM's llc does, with its flags
    Llc(llc::Options),
    /// Assemble text to a code object
    Asm(asm::AssembleOptions),
    /// Print the instructions of a code object
    Disasm(asm::DisassembleOptions),
    /// Run IR passes as LLVM's opt does, with its flags
    Opt(opt::Options),
    /// Run a kernel on the emulator or a GPU
    Run(run::Options),
    /// Say what each kernel uses, what limits its occupancy, and why
    Report(report::Options),
    /// Match text against CHECK directives as LLVM's FileCheck does, with its flags
    Filecheck(filecheck::Options),
    /// Run the RUN lines of lit-style tests
    Test(test::Options),
    /// List the processors
    Targets,
    /// List what kernels can run on
    Devices,
    /// Compare a GPU with the emulator, and write a report
    Selftest(selftest::Options),
    /// Print a shell's completions
    Completions(manual::CompletionOptions),
    /// Print the manual page
    Man,
}

/// Why a command stops early.
#[derive(Debug)]
enum Failure {
    /// Bad input or a failed check. The message is shown as it is.
    Input(String),
    Usage(String),
    /// Whoever read the output has stopped, which is not worth a message.
    ClosedPipe,
}

impl Failure {
    fn input(cause: impl Display) -> Self {
        Self::Input(format!("error: {cause}"))
    }

    fn usage(cause: impl Display) -> Self {
        Self::Usage(format!("error: {cause}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Located(message) => Self::Input(message),
            Error::Refused(cause) => Self::input(cause),
            Error::Run(error) => error.into(),
        }
    }
}

/// LLVM's commands: the name of a link that stands for each, its own name, and its one-letter flags.
const LLVM_COMMANDS: [(&str, &str, &str); 3] = [
    ("FileCheck", "filecheck", filecheck::SHORT_FLAGS),
    ("opt", "opt", opt::SHORT_FLAGS),
    ("llc", "llc", llc::SHORT_FLAGS),
];

/// The process's arguments, as clap takes them.
fn for_clap(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let program = arguments.first().and_then(|path| Path::new(path).file_stem());
    if let Some(&(_, command, _)) = LLVM_COMMANDS.iter().find(|row| program == Some(row.0.as_ref())) {
        arguments.splice(..1, ["wavesmith".into(), command.into()]);
    }
    match arguments.get(1).and_then(|name| name.to_str()) {
        Some("compile" | "run" | "report") => compile::gather_flags(&mut arguments),
        Some("filecheck") => {
            let flags = std::env::var(filecheck::FLAGS_VARIABLE).unwrap_or_default();
            arguments.splice(2..2, flags.split_whitespace().map(Into::into));
        }
        _ => {}
    }
    if let Some(&(.., short)) = LLVM_COMMANDS.iter().find(|row| arguments.get(1).is_some_and(|name| name == row.1)) {
        let flags = llvm_flags::normalise(arguments.split_off(2), short);
        arguments.extend(flags);
    }
    if arguments.get(1).is_some_and(|name| name == "opt") {
        opt::gather_passes(&mut arguments[2..]);
    }
    arguments
}

fn run(command: Command, program: Option<PathBuf>) -> Result<(), Failure> {
    match command {
        Command::Compile(options) => compile::run(&options),
        Command::Llc(options) => llc::run(&options),
        Command::Asm(options) => asm::assemble(&options),
        Command::Disasm(options) => asm::disassemble(&options),
        Command::Opt(options) => opt::run(&options),
        Command::Run(options) => run::run(&options),
        Command::Filecheck(options) => filecheck::run(&options),
        Command::Test(options) => test::run(&options, program),
        Command::Targets => targets::run(),
        Command::Report(options) => report::run(&options),
        Command::Completions(options) => manual::completions(&options),
        Command::Man => manual::man(),
        Command::Devices => devices::run(),
        Command::Selftest(options) => selftest::run(&options),
    }
}

/// Gives the exit code. `program` is what tests are to run as `wavesmith`, if it is not this executable.
pub fn main(arguments: Vec<OsString>, program: Option<PathBuf>) -> u8 {
    let command = CommandLine::parse_from(for_clap(arguments)).command;
    // Passes report their own panics; this is for all the rest.
    let result = Error::catch(|| Ok(run(command, program))).unwrap_or_else(|error| Err(error.into()));
    let (code, message) = match result {
        Ok(()) | Err(Failure::ClosedPipe) => return 0,
        Err(Failure::Input(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    tell(message.trim_end());
    code
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
