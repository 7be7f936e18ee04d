//! Measures the time and memory of child processes.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
}

impl Cost {
    /// The total cost of running the commands one after another.
    pub fn of(commands: &mut [Command]) -> Result<Cost> {
        let mut cost = Cost::default();
        let start = Instant::now();
        for command in commands {
            let usage = command.stderr(Stdio::null()).spawn()?.wait4()?;
            ensure!(usage.status.success(), "{command:?} fails");
            cost.cpu_seconds += (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
        }
        Ok(Cost { wall_seconds: start.elapsed().as_secs_f64(), ..cost })
    }

    /// The median cost of each side's commands. The sides take turns, so that all see the same load on the machine.
    pub fn medians<const SIDES: usize>(mut sides: [&mut [Command]; SIDES], repeats: usize) -> Result<[Cost; SIDES]> {
        let mut costs = [const { Vec::new() }; SIDES];
        for _ in 0..repeats {
            for (commands, costs) in sides.iter_mut().zip(&mut costs) {
                costs.push(Cost::of(commands)?);
            }
        }
        Ok(costs.map(|costs| Cost {
            cpu_seconds: median(costs.iter().map(|cost| cost.cpu_seconds)),
            wall_seconds: median(costs.iter().map(|cost| cost.wall_seconds)),
        }))
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Sets the command's working directory, and adds `words` as arguments, split at whitespace.
pub fn command_in(folder: &Path, mut command: Command, words: &str) -> Command {
    command.current_dir(folder).args(words.split_whitespace());
    command
}

/// The peak memory of a command. GNU time measures it, because a child's peak starts at its parent's, and this process
/// is larger than a small compilation.
pub fn peak_megabytes(command: &Command) -> Result<f64> {
    let report = tempfile::NamedTempFile::new()?;
    let mut time = Command::new("time");
    time.args(["-f", "%M", "-o"]).arg(report.path()).arg(command.get_program()).args(command.get_args());
    crate::tools::output(time.current_dir(command.get_current_dir().unwrap_or(Path::new("."))))?;
    Ok(std::fs::read_to_string(report)?.trim().parse::<f64>()? * 1024.0 / 1e6)
}
