//! The command line, one file a command.
//!
//! Results go to standard output and messages to standard error. The exit code is 0 on success, 1 for bad input or a
//! failed check, and 2 for bad usage.

mod io;
mod run;

use clap::{Parser, Subcommand};
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// An AMD GPU code generator and emulator with no LLVM inside.
#[derive(Parser)]
#[command(name = "wavesmith", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a kernel on the emulator
    Run(run::Options),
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

pub fn main() -> ExitCode {
    let result = match CommandLine::parse().command {
        Command::Run(options) => run::run(&options),
    };
    let (code, message) = match result {
        Ok(()) | Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Failure::Input(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    tell(message.trim_end());
    ExitCode::from(code)
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
