//! Runs `wavesmith compile`. It is another process, so that this library stays small enough to preload everywhere.

use std::io;
use std::process::{Command, Output, Stdio};

use wavesmith_loader::environment::COMPILER;

use crate::comgr::Data;

/// Compiles and links the inputs. An error is the compiler's message.
pub fn compile(inputs: &[Data], flags: &[&str]) -> Result<Vec<u8>, String> {
    let program = std::env::var_os(COMPILER).ok_or(format!("error: {COMPILER} does not name the compiler"))?;
    let run = || -> io::Result<Output> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(&program);
        command.current_dir(&folder).arg("compile").args(flags).stdin(Stdio::null());
        for (index, input) in inputs.iter().enumerate() {
            // The caller's name could be any path, and its ending could name a language.
            let name = format!("input-{index}");
            std::fs::write(folder.path().join(&name), &input.bytes)?;
            command.arg(name);
        }
        command.output()
    };
    let output = run().map_err(|error| format!("error: cannot run {}: {error}", program.display()))?;
    match (output.status.success(), output.stderr.is_empty()) {
        (true, _) => Ok(output.stdout),
        (false, true) => Err(format!("error: {} failed: {}", program.display(), output.status)),
        (false, false) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}
