//! Runs the `RUN:` lines of test files, as LLVM's lit does, in a small shell of its own.

mod condition;
mod generated;
mod script;
mod shell;
mod syntax;
mod update;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use script::Script;
use shell::Shell;
pub use update::update;

/// In a folder, the files with these endings are tests.
const TEST_ENDINGS: [&str; 6] = ["ll", "test", "s", "cl", "hip", "txt"];
/// The folders that hold what tests read and write.
const DATA_FOLDERS: [&str; 2] = ["Inputs", "Output"];

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    /// The program and first arguments that a command's name stands for. Of two with one name the later counts.
    pub tools: Vec<(String, Vec<OsString>)>,
    /// What `REQUIRES`, `UNSUPPORTED` and `XFAIL` may ask for.
    pub features: Vec<String>,
    /// Text in `RUN:` lines, and what takes its place.
    pub substitutions: Vec<(String, String)>,
    /// Run the later lines of a test even after one has failed.
    pub keep_going: bool,
}

impl Configuration {
    /// `wavesmith`, `llc`, `opt` and `FileCheck` are commands of this binary.
    pub fn for_wavesmith(binary: &Path) -> Configuration {
        let commands =
            [("wavesmith", None), ("llc", Some("llc")), ("opt", Some("opt")), ("FileCheck", Some("filecheck"))];
        let tool = |(name, command): (&str, Option<&str>)| {
            (name.to_owned(), std::iter::once(binary.into()).chain(command.map(Into::into)).collect())
        };
        let system = format!("system-{}", std::env::consts::OS.replace("macos", "darwin"));
        let features = ["wavesmith", "amdgpu-registered-target", "target=amdgcn-amd-amdhsa", &system];
        Configuration {
            tools: commands.map(tool).into(),
            features: features.map(String::from).into(),
            ..Default::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    Unsupported,
    FailedAsExpected,
    Failed,
    PassedUnexpectedly,
    /// The test is malformed or cannot be read.
    Unresolved,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self >= Status::Failed
    }

    /// lit's word for it.
    pub fn word(self) -> &'static str {
        ["PASS", "UNSUPPORTED", "XFAIL", "FAIL", "XPASS", "UNRESOLVED"][self as usize]
    }
}

pub struct Outcome {
    pub status: Status,
    /// The commands that ran, and what they wrote.
    pub log: String,
}

/// `path` if it is a file; else the tests under it, in order.
pub fn discover(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || DATA_FOLDERS.contains(&&*name))
    };
    let mut tests = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_data(entry)) {
        let entry = entry?;
        let has_ending =
            entry.path().extension().is_some_and(|ending| TEST_ENDINGS.iter().any(|known| ending == *known));
        if !entry.path().is_dir() && (has_ending || entry.depth() == 0) {
            tests.push(entry.into_path());
        }
    }
    Ok(tests)
}

pub fn run(path: &Path, configuration: &Configuration) -> Outcome {
    try_run(path, configuration).unwrap_or_else(|log| Outcome { status: Status::Unresolved, log: log + "\n" })
}

fn try_run(path: &Path, configuration: &Configuration) -> Result<Outcome, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let script = Script::parse(&String::from_utf8_lossy(&bytes), configuration)?;
    if let Some(reason) = script.unsupported {
        return Ok(Outcome { status: Status::Unsupported, log: reason + "\n" });
    }
    let mut shell = Shell::new(path, configuration).map_err(|error| error.to_string())?;
    let mut passes = true;
    for line in &script.lines {
        if passes || configuration.keep_going {
            passes &= shell.run_line(line)?;
        }
    }
    let status = match (passes, script.expects_failure) {
        (true, false) => Status::Passed,
        (true, true) => Status::PassedUnexpectedly,
        (false, false) => Status::Failed,
        (false, true) => Status::FailedAsExpected,
    };
    Ok(Outcome { status, log: shell.log })
}
