//! What the suites that read assembly text share: their targets, and the running of their scripts.

use crate::Options;
use anyhow::{Result, ensure};
use std::process::Command;
use wavesmith_isa::{Features, Processor};

/// A processor, with at most one of LLVM's feature flags.
#[derive(Clone, Copy)]
pub struct Mode {
    pub processor: &'static Processor,
    pub feature: Option<&'static str>,
}

impl Mode {
    /// Those that `--mcpu` names or else the usual ones, each plain and with those of `features` that it has.
    pub fn all(options: &Options, usual: &[&'static str], features: &[(Features, &'static str)]) -> Result<Vec<Mode>> {
        let mut modes = Vec::new();
        for name in if options.mcpu.is_empty() { usual } else { &options.mcpu } {
            let processor = Processor::named(name)?;
            modes.push(Mode { processor, feature: None });
            let own = features.iter().filter(|row| processor.has(row.0));
            modes.extend(own.map(|row| Mode { processor, feature: Some(row.1) }));
        }
        Ok(modes)
    }

    /// As the scripts take it: `gfx1100,+cumode`.
    pub fn name(&self) -> String {
        [self.processor.name].into_iter().chain(self.feature).collect::<Vec<_>>().join(",")
    }
}

/// A script of `tests/programs` that needs only Python's own modules.
pub fn script(name: &str) -> Command {
    let mut command = Command::new(crate::programs::PYTHON);
    command.arg(crate::tools::workspace().join("tests/programs").join(name));
    command
}

/// Shows what a script has found, and says whether it passed.
pub fn report(script: &mut Command) -> Result<bool> {
    let result = script.output()?;
    print!("{}", String::from_utf8_lossy(&result.stdout));
    ensure!(result.stderr.is_empty(), "{}", String::from_utf8_lossy(&result.stderr));
    Ok(result.status.success())
}
