//! Runs the `RUN:` lines of test files, as LLVM's lit does, in a small shell of its own.

mod condition;
mod generated;
mod script;
mod shell;
mod syntax;
mod update;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use script::Script;
use shell::Shell;
pub use update::update;

/// The extensions of the files that count as tests when a folder is searched.
const TEST_EXTENSIONS: [&str; 7] = ["ll", "mir", "test", "s", "cl", "hip", "txt"];
/// The names of the folders that hold the data of tests, and are not searched.
const DATA_FOLDERS: [&str; 2] = ["Inputs", "Output"];

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    /// For a command's name, the program and the first arguments to run in its place. If a name occurs twice, the later
    /// entry wins.
    pub tools: Vec<(String, Vec<OsString>)>,
    /// The features that `REQUIRES`, `UNSUPPORTED` and `XFAIL` can test for.
    pub features: Vec<String>,
    /// Pairs of a text to look for in `RUN:` lines and its replacement.
    pub substitutions: Vec<(String, String)>,
    /// Run the later lines of a test even after one has failed.
    pub keep_going: bool,
    /// How long one test may take.
    pub time_limit: Option<Duration>,
}

impl Configuration {
    /// A configuration in which `wavesmith`, `llc`, `opt`, `llvm-mc` and `FileCheck` all run `binary`.
    pub fn for_wavesmith(binary: &Path) -> Configuration {
        let commands = [
            ("wavesmith", None),
            ("llc", Some("llc")),
            ("opt", Some("opt")),
            ("llvm-mc", Some("llvm-mc")),
            ("FileCheck", Some("filecheck")),
        ];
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
    TimedOut,
    /// The test is malformed or cannot be read.
    Unresolved,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Status::Failed | Status::TimedOut | Status::PassedUnexpectedly | Status::Unresolved)
    }

    /// The name that lit prints for the status.
    pub fn name(self) -> &'static str {
        match self {
            Status::Passed => "PASS",
            Status::Unsupported => "UNSUPPORTED",
            Status::FailedAsExpected => "XFAIL",
            Status::Failed => "FAIL",
            Status::PassedUnexpectedly => "XPASS",
            Status::TimedOut => "TIMEOUT",
            Status::Unresolved => "UNRESOLVED",
        }
    }
}

pub struct Outcome {
    pub status: Status,
    /// The commands that ran, and what they wrote.
    pub log: String,
}

/// The tests at `path`, sorted by name: the file itself, or the tests under the folder.
pub fn discover(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || DATA_FOLDERS.contains(&&*name))
    };
    let mut tests = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_data(entry)) {
        let entry = entry?;
        let has_test_extension =
            entry.path().extension().is_some_and(|extension| TEST_EXTENSIONS.iter().any(|known| extension == *known));
        if !entry.path().is_dir() && (has_test_extension || entry.depth() == 0) {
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
        if shell.has_timed_out {
            return Ok(Outcome { status: Status::TimedOut, log: shell.log });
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
