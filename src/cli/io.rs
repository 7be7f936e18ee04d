//! Inputs, the standard streams and progress, for every command. The path `-` is a standard stream.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

use super::Failure;
use crate::Source;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read_input(path: &Path) -> Result<Source, Failure> {
    if !is_standard_stream(path) {
        return Ok(Source::read(path)?);
    }
    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::input(format_args!("cannot read <stdin>: {error}")))?;
    Ok(Source::new("<stdin>", bytes))
}

pub fn write_stdout(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| cannot_write(Path::new("<stdout>"), error))
}

pub fn cannot_write(path: &Path, error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::input(format_args!("cannot write {}: {error}", path.display())),
    }
}

/// A progress bar on standard error, which shows only if that is a terminal.
pub fn progress_bar(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {eta}").unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(steps as u64).with_style(style)
}

/// Shows the time that has passed, on a terminal, until it is dropped.
pub fn running_clock() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("running for {elapsed}").ok().filter(|_| io::stderr().is_terminal())?;
    let clock = ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    clock.enable_steady_tick(std::time::Duration::from_millis(250));
    Some(clock)
}
