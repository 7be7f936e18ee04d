//! Compares our FileCheck with LLVM's, on LLVM's own tests and on the acceptance tests.

use std::ffi::OsString;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Output};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use wavesmith_filecheck::lit::{self, Configuration, Status};

use crate::tools::{self, llvm};
use crate::{Options, llvm_tests};

/// The least share of runs on which the two must agree.
const MIN_AGREEMENT: f64 = 0.995;
/// The first word of a line in the log for a run on which both agree.
const SAME: &str = "same";

fn llvm_tool(name: &str) -> (String, Vec<OsString>) {
    (name.into(), vec![llvm(name).get_program().into()])
}

pub fn acceptance() -> Result<bool> {
    let tests = lit::discover(&tools::external_test_data("acceptance")?)?;
    let ours = Configuration::for_wavesmith(&tools::wavesmith()?);
    let mut theirs = ours.clone();
    theirs.tools.push(llvm_tool("FileCheck"));
    let mut all_pass = !tests.is_empty();
    for (whose, configuration) in [("our", ours), ("LLVM's", theirs)] {
        let passes = |path: &&std::path::PathBuf| {
            let outcome = lit::run(path, &configuration);
            if outcome.status != Status::Passed {
                println!("{}: {}\n{:.1500}", outcome.status.name(), path.display(), outcome.log);
            }
            outcome.status == Status::Passed
        };
        let count = tests.iter().filter(passes).count();
        println!("acceptance: {count} of {} pass under {whose} FileCheck", tests.len());
        all_pass &= count == tests.len();
    }
    Ok(all_pass)
}

/// Runs LLVM's tests with LLVM's tools, but with [`compare`] in the place of FileCheck.
pub fn judge(options: &Options) -> Result<bool> {
    let (binary, mut passed) = (tools::wavesmith()?, true);
    for (folder, extension) in [("FileCheck", "txt"), ("CodeGen/AMDGPU", "ll")] {
        let log = tools::work_directory("filecheck")?.join(format!("{}.log", folder.replace('/', "-")));
        std::fs::write(&log, "")?;
        let comparison = [std::env::current_exe()?, "compare-filecheck".into(), log.clone(), binary.clone()];
        let mut tools = ["llc", "opt", "llvm-as", "llvm-dis", "llvm-mc", "llvm-objdump", "llvm-readobj", "count"]
            .map(llvm_tool)
            .to_vec();
        tools.push(("FileCheck".into(), comparison.map(Into::into).into()));
        let substitutions = vec![("%ProtectFileCheckOutput".into(), "env -u FILECHECK_OPTS".into())];
        let configuration =
            Configuration { tools, substitutions, features: Vec::new(), keep_going: true, time_limit: None };
        let tests = llvm_tests::files(&options.selection, folder, &[extension])?;
        let is_malformed = |path: &&std::path::PathBuf| lit::run(path, &configuration).status == Status::Unresolved;
        let malformed = tests.par_iter().with_max_len(1).filter(is_malformed).count();
        let log = std::fs::read_to_string(log)?;
        for line in log.lines().filter(|line| !line.starts_with(SAME)) {
            println!("{line:.500}");
        }
        let runs = log.lines().count();
        let same = log.lines().filter(|line| line.starts_with(SAME)).count();
        let [matched, differed, invalid] = [0, 1, 2].map(|code| log.matches(&format!("{SAME} Some({code})")).count());
        println!(
            "filecheck: {same} of {runs} runs in {folder} agree ({matched} match, {differed} do not, {invalid} are \
             invalid), from {} files of which {malformed} have no script that runs",
            tests.len()
        );
        passed &= same as f64 >= MIN_AGREEMENT * runs as f64;
    }
    Ok(passed)
}

/// The exit code and, after a mismatch, the file and line of the first directive that failed.
fn verdict(output: &Output) -> (Option<i32>, Option<String>) {
    let messages = String::from_utf8_lossy(&output.stderr);
    let location =
        messages.lines().find_map(|line| Some(line.split_once(": error: ")?.0.rsplit_once(':')?.0.to_owned()));
    match output.status.code() {
        // LLVM's tools exit with 1 for a flag that they cannot read, and all our commands with 2.
        Some(1) if messages.starts_with("FileCheck: for the -") => (Some(2), None),
        code => (code, location.filter(|_| code == Some(1))),
    }
}

/// Acts as LLVM's FileCheck, and adds to `log` whether ours agrees.
pub fn compare(log: &Path, wavesmith: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let mut input = Vec::new();
    let mut copy = tempfile::tempfile()?;
    std::io::stdin().read_to_end(&mut input)?;
    copy.write_all(&input)?;
    let mut run = |command: &mut Command| {
        copy.rewind()?;
        command.args(arguments).stdin(copy.try_clone()?).output()
    };
    let theirs = run(&mut llvm("FileCheck"))?;
    let expected = verdict(&theirs);
    let found = verdict(&run(Command::new(wavesmith).arg("filecheck"))?);
    let line = if expected == found {
        format!("{SAME} {:?}\n", expected.0)
    } else {
        format!("LLVM's gives {expected:?} and ours {found:?} for {arguments:?}\n")
    };
    std::fs::File::options().append(true).open(log)?.write_all(line.as_bytes())?;
    std::io::stdout().write_all(&theirs.stdout)?;
    std::io::stderr().write_all(&theirs.stderr)?;
    ensure!(expected.0.is_some(), "LLVM's FileCheck crashed");
    Ok(ExitCode::from(expected.0.unwrap_or(1) as u8))
}
