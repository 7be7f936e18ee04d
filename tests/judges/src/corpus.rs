//! The corpus: other people's kernels as LLVM IR, built on demand and never committed.

use crate::tools;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::process::Command;

/// The sets that a suite takes when none is named.
pub const USUAL_SETS: [&str; 8] =
    ["piglit", "piglit-gen", "clblast", "darktable", "hashcat", "pocl", "rocprim", "rocrand"];
const SAMPLE_STEP: usize = 8;

#[derive(clap::Args, Default)]
pub struct Selection {
    /// A set of the corpus; `piglit-gen-rest` is the generated tests that `piglit-gen` leaves out
    #[arg(long = "set", value_name = "SET", value_parser = [&USUAL_SETS[..], &["piglit-gen-rest"]].concat())]
    pub sets: Vec<String>,
    /// Only the modules whose name contains this
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Only every eighth module, and fewer random instructions
    #[arg(long)]
    pub sample: bool,
}

pub struct Module {
    pub set: String,
    pub name: String,
    pub ir: PathBuf,
    /// The OpenCL source, for the sets that have one.
    pub source: PathBuf,
}

impl Selection {
    pub fn sets_or<'a>(&'a self, usual: &[&'a str]) -> Vec<&'a str> {
        if self.sets.is_empty() { usual.to_vec() } else { self.sets.iter().map(String::as_str).collect() }
    }

    pub fn modules(&self, set: &str) -> Result<Vec<Module>> {
        let root = build(set)?;
        let mut names = Vec::new();
        for entry in std::fs::read_dir(root.join(set))? {
            names.extend(entry?.file_name().to_string_lossy().strip_suffix(".ll").map(str::to_owned));
        }
        names.sort();
        let module = |name: String| Module {
            set: set.to_owned(),
            ir: root.join(format!("{set}/{name}.ll")),
            source: root.join(format!("src/{set}/{name}.cl")),
            name,
        };
        Ok(self.narrow(names, String::clone).into_iter().map(module).collect())
    }

    /// Applies `--filter` and `--sample`.
    pub fn narrow<T>(&self, mut items: Vec<T>, name: impl Fn(&T) -> String) -> Vec<T> {
        items.retain(|item| self.filter.as_ref().is_none_or(|text| name(item).contains(text)));
        items.into_iter().step_by(if self.sample { SAMPLE_STEP } else { 1 }).collect()
    }
}

/// Gives the corpus's folder, with `set` in it.
fn build(set: &str) -> Result<PathBuf> {
    let root = match std::env::var_os("WAVESMITH_CORPUS") {
        Some(path) => PathBuf::from(path),
        None => tools::target_directory()?.join("corpus"),
    };
    if !root.join(set).join("complete").exists() {
        eprintln!("building the set {set} in {}", root.display());
        let script = tools::workspace().join("tests/corpus/build_corpus.py");
        let status = Command::new("python3").arg(script).arg(&root).args(["--set", set]).status();
        let status = status.with_context(|| format!("cannot run python3; {}", tools::INSTALL))?;
        ensure!(status.success(), "cannot build the set {set}; {}", tools::INSTALL);
    }
    Ok(root)
}
