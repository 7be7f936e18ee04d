//! The package `amd-aiter`, and what the names of its code objects say.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::corpus;
use crate::tools::{INSTALL, output};

const PACKAGE: &str = "amd-aiter==0.1.7.post2.dev18";

/// Installs the package if it is missing, and returns the folder of its code objects.
pub fn code_objects() -> Result<PathBuf> {
    let environment = corpus::folder()?.join("packages/aiter-gemms");
    let package = environment.join("package");
    if !environment.join("complete").exists() {
        output(Command::new("python3").args(["-m", "venv"]).arg(&environment)).context(INSTALL)?;
        let flags = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--upgrade", PACKAGE, "--target"];
        output(Command::new(environment.join("bin/python")).args(flags).arg(&package))?;
        std::fs::write(environment.join("complete"), PACKAGE)?;
    }
    Ok(package.join("aiter_meta/hsa"))
}

/// The sizes at the end of a file's name, such as 96 and 64 for `gemm_96x64_pf3.co`.
pub fn sizes<const N: usize>(file: &str) -> Result<[usize; N]> {
    let parse = |word: &str| word.split('x').map(|size| size.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok();
    file.rsplit(['_', '.']).find_map(parse).context("the name has no sizes")
}
