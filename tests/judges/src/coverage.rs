//! Checks that we take what llc takes: its intrinsics, and the RUN lines of its tests, with the same settings for
//! graphics drivers. The scripts in `tests/coverage` do the work.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{Options, llvm_tests, tools};

/// A sample takes one intrinsic in so many.
const SAMPLE_STEP: &str = "40";

fn script(name: &str, suite: &str) -> Result<Command> {
    let mut command = Command::new("python3");
    command.arg("-B").arg(tools::workspace().join("tests/coverage").join(name));
    command.args([tools::wavesmith()?, tools::llvm_folder(), tools::work_directory(suite)?]);
    Ok(command)
}

fn passes(mut command: Command) -> Result<bool> {
    Ok(command.status().with_context(|| format!("cannot run python3; {}", tools::INSTALL))?.success())
}

pub fn intrinsics(options: &Options) -> Result<bool> {
    let mut command = script("intrinsics.py", "intrinsic-lists")?;
    if options.selection.sample {
        command.args(["--step", SAMPLE_STEP]);
    }
    if let Some(filter) = &options.selection.filter {
        command.args(["--filter", filter]);
    }
    passes(command)
}

pub fn run_lines(options: &Options) -> Result<bool> {
    passes_on_tests(script("run_lines.py", "run-lines")?, options)
}

pub fn shader_settings(options: &Options) -> Result<bool> {
    passes_on_tests(script("shader_settings.py", "shader-settings")?, options)
}

fn passes_on_tests(mut command: Command, options: &Options) -> Result<bool> {
    command.args(llvm_tests::more_files(&options.selection, "CodeGen", &["ll"])?);
    passes(command)
}
