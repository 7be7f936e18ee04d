//! The command line, with one module for each command.
//!
//! Results go to standard output and messages to standard error. The exit code is 0 on success, 1 for bad input or a
//! failed check, and 2 for bad usage.

mod asm;
mod checks;
mod clang_flags;
mod compile;
mod contraction;
mod devices;
#[cfg(target_os = "linux")]
mod exec;
mod filecheck;
mod hipcc;
mod io;
#[cfg(target_os = "linux")]
mod kernel_table;
mod level;
mod llc;
mod llvm_flags;
mod llvm_mc;
mod manual;
mod observe;
mod opt;
mod output;
mod report;
mod run;
mod selftest;
mod target_flags;
mod targets;
mod test;
mod threads;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::Error;

/// An AMD GPU code generator and emulator with no LLVM inside.
#[derive(Parser)]
#[command(name = "wavesmith", version, propagate_version = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
// With `defer`, clap builds the options of only the command that is run.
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
    /// Assemble and disassemble as LLVM's llvm-mc does, with its flags
    LlvmMc(llvm_mc::Options),
    /// Run IR passes as LLVM's opt does, with its flags
    Opt(opt::Options),
    /// Run a kernel on the emulator or a GPU
    Run(run::Options),
    /// Run one wave of a graphics shader on the emulator
    RunShader(run::shader::Options),
    /// Run a HIP, OpenCL or OpenMP program on an emulated GPU
    #[cfg(target_os = "linux")]
    Exec(exec::Options),
    /// Build HIP programs as hipcc does, with its flags
    Hipcc(hipcc::Options),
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
    /// The reader of standard output has closed it, which needs no message.
    ClosedPipe,
    /// Another program has failed with this code, and has given its own message.
    Exit(u8),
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
            Error::Located(_) => Self::Input(error.to_string()),
            Error::Refused(cause) | Error::Internal(cause) => Self::input(cause),
            Error::Run(error) => error.into(),
        }
    }
}

/// A command that stands in for one of LLVM's tools.
struct LlvmCommand {
    /// The tool's name. A link of that name to this program runs the command.
    tool: &'static str,
    command: &'static str,
    /// The letters of its one-letter flags. Any other flag with one dash is a long one, as in LLVM.
    short_flags: &'static str,
    /// Whether the tool has the flags that tune LLVM's passes. One of FileCheck's own has the name of such a flag.
    has_passes: bool,
}

const LLVM_COMMANDS: [LlvmCommand; 4] = [
    LlvmCommand { tool: "FileCheck", command: "filecheck", short_flags: filecheck::SHORT_FLAGS, has_passes: false },
    LlvmCommand { tool: "opt", command: "opt", short_flags: opt::SHORT_FLAGS, has_passes: true },
    LlvmCommand { tool: "llc", command: "llc", short_flags: llc::SHORT_FLAGS, has_passes: true },
    LlvmCommand { tool: "llvm-mc", command: "llvm-mc", short_flags: llvm_mc::SHORT_FLAGS, has_passes: true },
];

/// Rewrites the process's arguments into a form that clap can parse.
fn normalise_arguments(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let program = arguments.first().and_then(|path| Path::new(path).file_stem());
    let is_named = |name: &str| program == Some(name.as_ref());
    let llvm_command = LLVM_COMMANDS.iter().find(|llvm| is_named(llvm.tool)).map(|llvm| llvm.command);
    if let Some(command) = llvm_command.or(hipcc::LINK_NAMES.into_iter().any(is_named).then_some("hipcc")) {
        arguments.splice(..1, ["wavesmith".into(), command.into()]);
    }
    match arguments.get(1).and_then(|name| name.to_str()) {
        Some("compile" | "run" | "report") => {
            let flags = clang_flags::normalise(arguments.split_off(2));
            arguments.extend(flags);
        }
        Some("filecheck") => {
            let flags = std::env::var(filecheck::FLAGS_VARIABLE).unwrap_or_default();
            arguments.splice(2..2, flags.split_whitespace().map(Into::into));
        }
        _ => {}
    }
    if let Some(llvm) = LLVM_COMMANDS.iter().find(|llvm| arguments.get(1).is_some_and(|name| name == llvm.command)) {
        let flags = llvm_flags::normalise(arguments.split_off(2), llvm.short_flags, llvm.has_passes);
        arguments.extend(flags);
    }
    if arguments.get(1).is_some_and(|name| name == "opt") {
        opt::rewrite_pass_flags(&mut arguments[2..]);
    }
    arguments
}

/// Parses the arguments, or exits with a message.
fn parse(arguments: Vec<OsString>) -> Command {
    let mut error = match CommandLine::try_parse_from(&arguments) {
        Ok(line) => return line.command,
        Err(error) => error,
    };
    // clap knows only the flags that are honoured, and a misspelt one may be among those that are ignored.
    let name = arguments.get(1).and_then(|name| name.to_str()).filter(|name| matches!(*name, "llc" | "opt"));
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(mut command) = name.and_then(|name| CommandLine::command().find_subcommand(name).cloned())
        && let Some(flag) = error.get(ContextKind::InvalidArg).map(ToString::to_string)
    {
        command.build();
        let known = command.get_arguments().filter_map(clap::Arg::get_long);
        let known: Vec<&str> = known.chain(llvm_flags::ignored_names().map(|name| -> &str { name })).collect();
        if let Some(nearest) = wavesmith_isa::nearest(flag.trim_start_matches('-'), known) {
            error.insert(ContextKind::SuggestedArg, ContextValue::String(format!("-{nearest}")));
            error.remove(ContextKind::Suggested);
        }
    }
    error.exit()
}

fn run(command: Command, program: Option<PathBuf>) -> Result<(), Failure> {
    match command {
        Command::Compile(options) => compile::run(&options),
        Command::Llc(options) => llc::run(&options),
        Command::Asm(options) => asm::assemble(&options),
        Command::Disasm(options) => asm::disassemble(&options),
        Command::LlvmMc(options) => llvm_mc::run(&options),
        Command::Opt(options) => opt::run(&options),
        Command::Run(options) => run::run(&options),
        Command::RunShader(options) => run::shader::run(&options),
        #[cfg(target_os = "linux")]
        Command::Exec(options) => exec::run(&options, program),
        Command::Hipcc(options) => hipcc::run(&options),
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

/// Runs the command line, and returns the exit code. `program` is what `test` and `exec` run as `wavesmith`, if that is
/// not this executable.
pub fn main(arguments: Vec<OsString>, program: Option<PathBuf>) -> u8 {
    let command = parse(normalise_arguments(arguments));
    // Passes report their own panics. This catches a panic anywhere else.
    let result = Error::catch(|| Ok(run(command, program))).unwrap_or_else(|error| Err(error.into()));
    let (code, message) = match result {
        Ok(()) | Err(Failure::ClosedPipe) => return 0,
        Err(Failure::Exit(code)) => return code,
        Err(Failure::Input(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    print_message(message.trim_end());
    code
}

/// Writes a line to standard error, and ignores a failure to do so.
fn print_message(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
