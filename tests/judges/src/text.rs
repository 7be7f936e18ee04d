//! Checks that we read the IR text that `llvm-as` reads, and that it reads what we print.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::tools::{self, llvm, output};
use crate::{Options, bitcode, llvm_tests};

/// The least share of files that must pass. The rest use what means nothing on a GPU, such as exceptions.
const MIN_PASSING_SHARE: f64 = 0.98;

fn assemble(path: &Path) -> Result<String> {
    output(llvm("llvm-as").arg(path).arg("--disable-output"))
}

fn round_trip(path: &Path, printed: &Path) -> Result<()> {
    std::fs::write(printed, bitcode::reprint(&std::fs::read(path)?).context("we do not read it")?)?;
    assemble(printed).context("what we print is refused")?;
    Ok(std::fs::remove_file(printed)?)
}

pub fn judge(options: &Options) -> Result<bool> {
    let paths = llvm_tests::files(&options.selection, "", &["ll"])?;
    let folder = tools::work_directory("text")?;
    let judge = |(index, path): (usize, &PathBuf)| {
        assemble(path).ok()?;
        let result = round_trip(path, &folder.join(format!("{index}.ll")));
        Some(result.inspect_err(|error| println!("{}: {error:#}", path.display())).is_ok())
    };
    let verdicts: Vec<bool> = paths.par_iter().enumerate().filter_map(judge).collect();
    let count = verdicts.iter().filter(|&&passes| passes).count();
    let share = count as f64 / verdicts.len() as f64;
    println!("text: of {} files that llvm-as reads, we read and print {count} ({:.2}%)", verdicts.len(), 100.0 * share);
    Ok(share >= MIN_PASSING_SHARE)
}
