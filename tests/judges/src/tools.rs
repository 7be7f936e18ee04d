//! Finds and runs the programs that the suites need.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};

pub const INSTALL: &str = "install the judges (Debian 12) with:\n  \
    sudo apt-get update && sudo apt-get install -y --no-install-recommends \
    llvm-22 llvm-22-dev llvm-22-doc llvm-22-tools clang-22 clang-tools-22 lld-22 rocm-device-libs libstdc++-12-dev \
    pocl-opencl-icd python3-numpy python3-pyopencl python3-venv oclgrind time csmith libcsmith-dev";

static LLVM_BINARIES: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| Some(output(Command::new("llvm-config-22").arg("--bindir")).ok()?.trim().into()));

pub fn require_llvm() -> Result<()> {
    for name in ["llc", "llvm-mc", "llvm-objdump", "llvm-readobj", "ld.lld", "clang", "FileCheck"] {
        let is_there = LLVM_BINARIES.as_ref().is_some_and(|folder| folder.join(name).exists());
        ensure!(is_there, "LLVM 22's {name} is missing; {INSTALL}");
    }
    Ok(())
}

/// The folder of LLVM's tools. [`require_llvm`] must have succeeded.
pub fn llvm_folder() -> PathBuf {
    LLVM_BINARIES.clone().unwrap_or_default()
}

/// A command that runs one of LLVM's tools.
pub fn llvm(name: &str) -> Command {
    Command::new(llvm_folder().join(name))
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate lies in tests/judges")
}

/// The path of a file or folder of third-party tests, which are kept outside the repository.
pub fn external_test_data(name: &str) -> Result<PathBuf> {
    let folder = std::env::var_os("WAVESMITH_MATERIAL").map_or_else(|| workspace().join("../shared"), PathBuf::from);
    let path = folder.join(name);
    ensure!(path.exists(), "{} is missing; set WAVESMITH_MATERIAL to the folder that holds {name}", path.display());
    Ok(path)
}

/// Cargo's target directory.
pub fn target_directory() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.ancestors().nth(2).context("not run by cargo")?.to_owned())
}

/// Creates a folder for a suite's files. They are kept afterwards, for looking into a failure.
pub fn work_directory(name: &str) -> Result<PathBuf> {
    let path = target_directory()?.join("judges").join(name);
    std::fs::create_dir_all(&path)?;
    Ok(path)
}

/// Builds the `wavesmith` binary and its libraries, and returns its path, unless the variable `WAVESMITH` names one.
pub fn wavesmith() -> Result<PathBuf> {
    build_wavesmith("dev", "debug")
}

/// The path of a release build, for measuring speed. `WAVESMITH` overrides it too.
pub fn release_wavesmith() -> Result<PathBuf> {
    build_wavesmith("release", "release")
}

/// Builds the binary with a Cargo profile, whose output is in `folder` of the target directory.
fn build_wavesmith(profile: &str, folder: &str) -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("WAVESMITH") {
        return Ok(path.into());
    }
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace()).args(["build", "--quiet"]);
    ensure!(cargo.args(["--profile", profile]).status()?.success(), "wavesmith does not build");
    Ok(target_directory()?.join(folder).join("wavesmith"))
}

/// Why a command did not succeed.
#[derive(Debug)]
pub struct CommandFailure {
    code: Option<i32>,
    message: String,
}

impl std::fmt::Display for CommandFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for CommandFailure {}

/// Whether the compiler refused its input as not supported, as opposed to crashing or finding an error in it.
pub fn is_unsupported(error: &anyhow::Error) -> bool {
    let failure = error.downcast_ref::<CommandFailure>();
    failure.is_some_and(|failure| failure.code == Some(1) && failure.message.contains("not supported"))
}

/// Whether the compiler refused its input for any reason, as opposed to crashing or reporting an internal error.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    let failure = error.downcast_ref::<CommandFailure>();
    failure.is_some_and(|failure| failure.code == Some(1) && !failure.message.contains("internal"))
}

/// Runs a command, and returns its standard output. If it fails, the error holds the start of its standard error.
pub fn output(command: &mut Command) -> Result<String> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let result = command.output().with_context(|| format!("cannot run {name}"))?;
    if !result.status.success() {
        let messages = String::from_utf8_lossy(&result.stderr);
        let lines = messages.lines().filter(|line| !line.is_empty()).take(4);
        let lines: Vec<String> = lines.map(|line| line.chars().take(400).collect()).collect();
        let message = format!("{name} ({}): {}", result.status, lines.join("\n  "));
        bail!(CommandFailure { code: result.status.code(), message });
    }
    Ok(String::from_utf8_lossy(&result.stdout).into_owned())
}
