//! The flags that observe a pass pipeline: dumps after passes, verification, and the time of each pass.

use std::fmt::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use wavesmith_frontend::ir::GlobalId;
use wavesmith_midend::{Hooks, PassEvent};

use super::{Failure, print_message};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Check the code after every pass
    #[arg(long, alias = "verify-each", num_args = 0..=1, require_equals = true, default_value = "false",
          default_missing_value = "true", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new())]
    verify_machineinstrs: bool,
    /// Print the code to standard error after every pass
    #[arg(long)]
    print_after_all: bool,
    /// Print the code to standard error after these passes
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Print each pass's time to standard error
    #[arg(long)]
    time_passes: bool,
}

/// What the hooks have collected.
#[derive(Default)]
struct Record {
    times: Vec<(&'static str, Duration)>,
    dumps: Vec<(Option<GlobalId>, String)>,
}

pub fn check_pass_name(name: &str, known: &[&str]) -> Result<(), Failure> {
    if known.contains(&name) {
        return Ok(());
    }
    match wavesmith_isa::nearest(name, known.iter().copied()) {
        Some(nearest) => Err(Failure::usage(format_args!("unknown pass '{name}'; did you mean '{nearest}'?"))),
        None => Err(Failure::usage(format_args!("unknown pass '{name}'; the passes are {}", known.join(", ")))),
    }
}

impl Options {
    /// Runs `work` with the hooks asked for, then reports what they saw, function by function.
    pub fn observe<T>(&self, passes: &[&str], work: impl FnOnce(Hooks) -> Result<T, Failure>) -> Result<T, Failure> {
        for name in self.print_after.iter() {
            check_pass_name(name, passes)?;
        }
        let record = Mutex::new(Record::default());
        let after_pass = |event: &PassEvent| {
            let is_dumped = self.print_after_all || self.print_after.iter().any(|name| name == event.pass);
            let dump = is_dumped.then(event.print).filter(|text| !text.is_empty());
            let mut record = record.lock().unwrap_or_else(PoisonError::into_inner);
            record
                .dumps
                .extend(dump.map(|text| (event.function, format!("; *** IR Dump After {} ***\n{text}", event.pass))));
            match record.times.iter_mut().find(|(pass, _)| *pass == event.pass) {
                Some((_, time)) => *time += event.elapsed,
                None => record.times.push((event.pass, event.elapsed)),
            }
        };
        let is_watched = self.print_after_all || self.time_passes || !self.print_after.is_empty();
        let result = work(Hooks { verify: self.verify_machineinstrs, after_pass: is_watched.then_some(&after_pass) });
        let Record { times, mut dumps } = record.into_inner().unwrap_or_else(PoisonError::into_inner);
        dumps.sort_by_key(|&(function, _)| function);
        for (_, text) in dumps.iter() {
            print_message(text);
        }
        if self.time_passes {
            print_message(&time_report(times));
        }
        result
    }
}

fn time_report(mut times: Vec<(&str, Duration)>) -> String {
    times.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let total: Duration = times.iter().map(|&(_, time)| time).sum();
    let mut report = "  Time (ms)   Share  Pass".to_owned();
    for (pass, time) in times.into_iter().chain([("Total", total)]) {
        let _ =
            write!(report, "\n{:11.3} {:6.1}%  {pass}", time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total));
    }
    report
}
