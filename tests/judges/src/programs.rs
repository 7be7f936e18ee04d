//! Real programs against outside references: hashlib, NumPy and PoCL. The comparisons are in `tests/programs`.

use crate::Options;
use crate::compiler::Toolchain;
use crate::corpus::Selection;
use crate::tools::{self, INSTALL, output};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::process::Command;

const SETS: [&str; 4] = ["hashes", "clblast", "darktable", "rocprim"];
/// Debian's own, which has Debian's modules.
const PYTHON: &str = "/usr/bin/python3";

pub fn judge(options: &Options) -> Result<bool> {
    output(Command::new(PYTHON).args(["-c", "import numpy, pyopencl; pyopencl.get_platforms()"])).context(INSTALL)?;
    let (binary, mut passed) = (tools::wavesmith(false)?, true);
    let sets = options.selection.sets_or(if options.selection.sample { &SETS[..2] } else { &SETS });
    for set in sets.into_iter().filter(|set| SETS.contains(set)) {
        let modules = Selection::default().modules(set)?;
        let corpus = modules[0].ir.ancestors().nth(2).context("the corpus has no folder")?;
        for compiler in options.compilers() {
            let toolchain = Toolchain::new(compiler, options.level)?;
            let verdict =
                modules.par_iter().try_for_each(|module| toolchain.compile(module).map(drop)).and_then(|()| {
                    let (script, code) =
                        (tools::workspace().join("tests/programs/main.py"), tools::work_directory(&toolchain.name)?);
                    output(Command::new(PYTHON).arg(script).arg(set).arg(&binary).arg(corpus).arg(code))
                });
            passed &= verdict.is_ok();
            println!(
                "{set} from {}: {}",
                toolchain.name,
                verdict.unwrap_or_else(|error| format!("{error:#}")).trim_end()
            );
        }
    }
    Ok(passed)
}
