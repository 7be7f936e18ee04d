//! `wavesmith test`: runs lit-style files and folders, in parallel.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use wavesmith_filecheck::lit::{self, Configuration, Outcome, Status};

use super::io::{progress_bar, write_stdout};
use super::output::{Inputs, Output, write_outputs};
use super::{Failure, threads};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith test tests/lit")]
pub struct Options {
    /// Test files, and folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// First rewrite the generated checks, and write some for a test that has none
    #[arg(long)]
    update: bool,
    /// Only the tests whose path contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// A feature for REQUIRES, UNSUPPORTED and XFAIL
    #[arg(long = "feature", value_name = "NAME")]
    features: Vec<String>,
    /// Run this program where a test says NAME
    #[arg(long = "tool", value_name = "NAME=PROGRAM")]
    tools: Vec<String>,
    /// Stop a test that takes longer than this; 0 is no limit
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u64,
    /// Show the commands and output of every test, not only of those that fail
    #[arg(short, long)]
    verbose: bool,
    /// Tests to run at once [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
}

fn configuration(options: &Options, program: Option<PathBuf>) -> Result<Configuration, Failure> {
    let mut configuration =
        Configuration::for_wavesmith(&program.map_or_else(std::env::current_exe, Ok).map_err(Failure::input)?);
    configuration.features.extend_from_slice(&options.features);
    configuration.time_limit = (options.timeout > 0).then(|| Duration::from_secs(options.timeout));
    for tool in &options.tools {
        let (name, program) = tool.split_once('=').ok_or_else(|| Failure::usage("--tool takes NAME=PROGRAM"))?;
        // Tests run in folders of their own.
        let path = std::path::absolute(program).ok().filter(|_| program.contains(std::path::is_separator));
        configuration.tools.push((name.into(), vec![path.unwrap_or(program.into()).into()]));
    }
    Ok(configuration)
}

pub fn run(options: &Options, program: Option<PathBuf>) -> Result<(), Failure> {
    let configuration = configuration(options, program)?;
    let mut tests = Vec::new();
    for path in &options.paths {
        tests.extend(lit::discover(path).map_err(|error| Failure::input(format_args!("cannot find tests: {error}")))?);
    }
    tests.retain(|path| options.filter.as_ref().is_none_or(|text| path.to_string_lossy().contains(text)));
    if tests.is_empty() {
        return Err(Failure::input("there are no tests there"));
    }
    threads::start(options.threads)?;
    let progress = progress_bar(tests.len());
    let run_one = |path: &PathBuf| {
        let updated = if options.update { update(path, &configuration) } else { Ok("") };
        let (outcome, note) = match updated {
            Ok(note) => (lit::run(path, &configuration), note),
            Err(log) => (Outcome { status: Status::Unresolved, log }, ""),
        };
        let mut text = format!("{}: {}{note}\n", outcome.status.name(), path.display());
        if outcome.status.is_failure() || options.verbose {
            text.extend(outcome.log.lines().map(|line| format!("    {line}\n")));
        }
        progress.inc(1);
        // The test's result counts even if standard output is closed.
        _ = progress.suspend(|| write_stdout(text.as_bytes()));
        outcome.status
    };
    let statuses: Vec<Status> = tests.par_iter().with_max_len(1).map(run_one).collect();
    progress.finish_and_clear();
    summarise(&tests, &statuses)
}

/// Regenerates a test's checks. Returns a note to print after its name if the file changed.
fn update(path: &Path, configuration: &Configuration) -> Result<&'static str, String> {
    let old = std::fs::read_to_string(path).map_err(|error| format!("cannot read it: {error}"))?;
    let Some(new) = lit::update(path, &old, configuration)?.filter(|new| *new != old) else { return Ok("") };
    match write_outputs(&Inputs::default(), &[Output::new(path, new.as_bytes())]) {
        Err(Failure::Input(message) | Failure::Usage(message)) => Err(message),
        _ => Ok(" (updated)"),
    }
}

fn summarise(tests: &[PathBuf], statuses: &[Status]) -> Result<(), Failure> {
    let mut counts = BTreeMap::<Status, usize>::new();
    for &status in statuses.iter() {
        *counts.entry(status).or_default() += 1;
    }
    let counts: Vec<String> = counts.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
    let written = write_stdout(format!("{}\n", counts.join(", ")).as_bytes());
    let failures = tests.iter().zip(statuses).filter(|(_, status)| status.is_failure());
    let failures: String = failures.map(|(path, _)| format!("\n  {}", path.display())).collect();
    if failures.is_empty() {
        written
    } else {
        Err(Failure::input(format_args!("these tests did not go as expected:{failures}")))
    }
}
