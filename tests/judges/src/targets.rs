//! What the suites that read assembly text share: their targets, and the running of their scripts.

use std::process::Command;

use anyhow::{Result, ensure};
use wavesmith_isa::{Features, Processor};

use crate::Options;

/// A processor, with at most one of LLVM's feature flags.
#[derive(Clone, Copy)]
pub struct Mode {
    pub processor: &'static Processor,
    pub feature: Option<&'static str>,
}

impl Mode {
    /// The processors that `--mcpu` names, or else `defaults`. Each comes once plain, and once with each of `features`
    /// that it has.
    pub fn all(
        options: &Options,
        defaults: &[&'static str],
        features: &[(Features, &'static str)],
    ) -> Result<Vec<Mode>> {
        let mut modes = Vec::new();
        for name in if options.mcpu.is_empty() { defaults } else { &options.mcpu } {
            let processor = Processor::named(name)?;
            modes.push(Mode { processor, feature: None });
            for &(feature, flag) in features {
                if processor.has(feature) {
                    modes.push(Mode { processor, feature: Some(flag) });
                }
            }
        }
        Ok(modes)
    }

    /// The mode as the scripts take it, such as `gfx1100,+cumode`.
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

/// Runs a script, prints its findings, and returns whether it passed.
pub fn report(script: &mut Command) -> Result<bool> {
    let result = script.output()?;
    print!("{}", String::from_utf8_lossy(&result.stdout));
    ensure!(result.stderr.is_empty(), "{}", String::from_utf8_lossy(&result.stderr));
    Ok(result.status.success())
}
