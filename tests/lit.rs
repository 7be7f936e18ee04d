//! Runs each file under `tests/lit` as one test. Every warning of a check is an error there.

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use wavesmith_filecheck::lit::{self, Configuration, Status};

fn main() -> std::io::Result<()> {
    #[expect(unsafe_code, reason = "the tests' commands inherit the environment")]
    // SAFETY: no other thread has started.
    unsafe {
        std::env::set_var(wavesmith_runtime::environment::CHECKS, "all=error")
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lit");
    let trial = |path: PathBuf| {
        Trial::test(path.strip_prefix(&root).unwrap_or(&path).display().to_string(), move || {
            let outcome = lit::run(&path, &Configuration::for_wavesmith(env!("CARGO_BIN_EXE_wavesmith").as_ref()));
            match outcome.status {
                Status::Passed | Status::FailedAsExpected => Ok(()),
                status => Err(format!("{}\n{}", status.name(), outcome.log).into()),
            }
        })
    };
    libtest_mimic::run(&Arguments::from_args(), lit::discover(&root)?.into_iter().map(trial).collect()).exit()
}
