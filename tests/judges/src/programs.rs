//! Checks real programs against independent references: hashlib, NumPy and PoCL. The comparisons are in
//! `tests/programs`.

use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavesmith_isa::{Features, Target};

use crate::Options;
use crate::compiler::Toolchain;
use crate::tools::{self, INSTALL, output};

const SETS: [&str; 4] = ["hashes", "clblast", "darktable", "rocprim"];
/// Debian's own Python, which can import the modules that Debian's packages install.
pub const PYTHON: &str = "/usr/bin/python3";

pub fn judge(options: &Options) -> Result<bool> {
    output(Command::new(PYTHON).args(["-c", "import numpy, pyopencl; pyopencl.get_platforms()"])).context(INSTALL)?;
    let (binary, mut passed) = (tools::wavesmith()?, true);
    let sets = options.selection.sets_or(if options.selection.sample { &SETS[..2] } else { &SETS });
    let has_images = options.selection.processor().parse::<Target>()?.has(Features::IMAGES);
    for set in sets.into_iter().filter(|set| SETS.contains(set) && (has_images || *set != "darktable")) {
        let modules = options.selection.unfiltered().modules(set)?;
        let corpus = modules[0].corpus();
        for compiler in options.compilers() {
            let toolchain = Toolchain::new(compiler, options.level)?;
            let verdict =
                modules.par_iter().try_for_each(|module| toolchain.compile(module).map(drop)).and_then(|()| {
                    let script = tools::workspace().join("tests/programs/main.py");
                    let code = toolchain.folder(&modules[0])?;
                    output(Command::new(PYTHON).arg(script).arg(set).arg(&binary).arg(corpus).arg(code))
                });
            passed &= verdict.is_ok();
            println!(
                "{set} for {} from {}: {}",
                modules[0].variant(),
                toolchain.name,
                verdict.unwrap_or_else(|error| format!("{error:#}")).trim_end()
            );
        }
    }
    Ok(passed)
}
