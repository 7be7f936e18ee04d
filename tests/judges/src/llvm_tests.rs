//! Finds LLVM 17's own regression tests, which are kept outside the repository.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::corpus::Selection;
use crate::tools::{self, output};

const FIRST_ARCHIVE: &str = "llvm-17-tests";
const SECOND_ARCHIVE: &str = "llvm-17-more-tests";

/// The folder of an archive's tests, unpacked on first use.
fn root(name: &str) -> Result<PathBuf> {
    let folder = tools::work_directory("unpacked")?;
    let complete = folder.join(format!("{name}.complete"));
    if !complete.exists() {
        let archive = tools::external_test_data(&format!("{name}.tar.xz"))?;
        output(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&folder))?;
        std::fs::write(complete, "")?;
    }
    Ok(folder.join(name))
}

/// The selected files under `folder` of the first archive that have one of these extensions.
pub fn files(selection: &Selection, folder: &str, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    files_in(&[FIRST_ARCHIVE], selection, folder, extensions)
}

/// The same, from both archives.
pub fn more_files(selection: &Selection, folder: &str, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    files_in(&[FIRST_ARCHIVE, SECOND_ARCHIVE], selection, folder, extensions)
}

fn files_in(archives: &[&str], selection: &Selection, folder: &str, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let roots: Vec<PathBuf> = archives.iter().map(|name| Ok(root(name)?.join(folder))).collect::<Result<_>>()?;
    let mut files = Vec::new();
    for entry in
        roots.iter().filter(|root| root.exists()).flat_map(|root| walkdir::WalkDir::new(root).sort_by_file_name())
    {
        let path = entry?.into_path();
        files.extend(has_extension(&path, extensions).then_some(path));
    }
    ensure!(!files.is_empty(), "{archives:?} have no tests in '{folder}'");
    Ok(selection.narrow(files, |path| path.to_string_lossy().into_owned()))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|wanted| extension == *wanted))
}
