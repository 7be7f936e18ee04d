//! Finds LLVM 17's own regression tests, which are kept outside the repository.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::corpus::Selection;
use crate::tools::{self, output};

const NAME: &str = "llvm-17-tests";

/// The folder of the tests, unpacked on first use.
fn root() -> Result<PathBuf> {
    let folder = tools::work_directory("unpacked")?;
    let complete = folder.join("complete");
    if !complete.exists() {
        let archive = tools::external_test_data(&format!("{NAME}.tar.xz"))?;
        output(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&folder))?;
        std::fs::write(complete, "")?;
    }
    Ok(folder.join(NAME))
}

/// The selected files under `folder` that have one of these extensions.
pub fn files(selection: &Selection, folder: &str, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root()?.join(folder)).sort_by_file_name() {
        let path = entry?.into_path();
        files.extend(has_extension(&path, extensions).then_some(path));
    }
    ensure!(!files.is_empty(), "{NAME} has no tests in '{folder}'");
    Ok(selection.narrow(files, |path| path.to_string_lossy().into_owned()))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|wanted| extension == *wanted))
}
