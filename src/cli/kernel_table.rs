//! The table of `exec --timing`: a program's kernels by modelled time, from the log that its processes have written.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead};

use serde_json::Value;
use wavesmith_runtime::{Cause, Timing, WaveCycles, demangled};

/// A unit that is busy for at least this percentage of a kernel's time is said to bound it.
const BOUNDING_PERCENT: f64 = 50.0;

/// The sums over a kernel's launches.
#[derive(Default)]
struct Totals {
    launches: u64,
    waves: u64,
    cycles: u64,
    /// The busy cycles of each unit, by its name.
    units: BTreeMap<&'static str, u64>,
    causes: WaveCycles,
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Totals {
    fn add(&mut self, launch: &Value) {
        let number = |value: &Value| value.as_u64().unwrap_or(0);
        self.launches += 1;
        self.waves += number(&launch["waves"]);
        self.cycles += number(&launch["cycles"]);
        for (unit, _) in Timing::default().units() {
            *self.units.entry(unit).or_default() += number(&launch["units"][unit]);
        }
        for cause in Cause::ALL {
            self.causes[cause] += number(&launch["causes"][cause.name()]);
        }
    }

    /// The busiest unit or, if none is busy for long, what the waves wait for.
    fn bound(&self) -> String {
        let (unit, &busy) = self.units.iter().max_by_key(|&(_, busy)| busy).unwrap_or((&"", &0));
        let busy = percent(busy, self.cycles);
        match self.causes.main_stall() {
            Some(cause) if busy < BOUNDING_PERCENT => {
                format!("stall: {} {:.0}%", cause.name(), percent(self.causes[cause], self.causes.total()))
            }
            _ => format!("busy: {unit} {busy:.0}%"),
        }
    }
}

/// The totals of each kernel, by its mangled name.
pub struct KernelTable(BTreeMap<String, Totals>);

impl KernelTable {
    /// Reads a launch from each line. One that a process has not written whole is left out.
    pub fn read(log: impl BufRead) -> io::Result<Self> {
        let mut kernels = BTreeMap::<String, Totals>::new();
        for line in log.split(b'\n') {
            let launch: Value = serde_json::from_slice(&line?).unwrap_or_default();
            if let Some(name) = launch["kernel"].as_str() {
                kernels.entry(name.to_owned()).or_default().add(&launch);
            }
        }
        Ok(Self(kernels))
    }
}

impl fmt::Display for KernelTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return write!(out, "wavesmith: no kernel has run to its end, so there is nothing to time");
        }
        let mut kernels: Vec<_> = self.0.iter().collect();
        kernels.sort_by_key(|(_, totals)| Reverse(totals.cycles));
        let all_cycles = self.0.values().map(|totals| totals.cycles).sum();
        let mut rows = vec![["share", "cycles", "launches", "waves", "bound by", "kernel"].map(String::from)];
        rows.extend(kernels.into_iter().map(|(name, totals)| {
            let share = format!("{:.1}%", percent(totals.cycles, all_cycles));
            let [cycles, launches, waves] = [totals.cycles, totals.launches, totals.waves].map(|n| n.to_string());
            [share, cycles, launches, waves, totals.bound(), shown_name(name)]
        }));
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: [usize; 5] = std::array::from_fn(width);
        write!(out, "wavesmith: kernels by modelled cycles on one compute unit; no GPU was measured")?;
        for [figures @ .., bound, name] in &rows {
            writeln!(out)?;
            for (figure, width) in figures.iter().zip(widths) {
                write!(out, "  {figure:>width$}")?;
            }
            write!(out, "  {bound:width$}  {name}", width = widths[4])?;
        }
        Ok(())
    }
}

#[test]
fn launches_are_summed_and_kernels_ranked() {
    let log = r#"{"kernel":"_Z3addPf","waves":2,"cycles":100,"units":{"vector":10},"causes":{"issuing":1,"barrier":3}}
{"kernel":"gemm","waves":4,"cycles":600,"units":{"vector":60,"matrix":540},"causes":{"barrier":9}}
{"kernel":"_Z3addPf","waves":2,"cycles":100,"units":{"vector":10},"causes":{"issuing":1,"barrier":3}}
{"kernel":"cut","wav"#;
    let table = KernelTable::read(log.as_bytes()).unwrap().to_string();
    let expected = [
        "  share  cycles  launches  waves  bound by            kernel",
        "  75.0%     600         1      4  busy: matrix 90%    gemm",
        "  25.0%     200         2      4  stall: barrier 75%  add(float*)",
    ];
    assert_eq!(table.lines().skip(1).collect::<Vec<_>>(), expected);
}

/// A kernel's name, with its middle left out if templates have made it long.
fn shown_name(symbol: &str) -> String {
    const START: usize = 90;
    const END: usize = 30;
    let name: Vec<char> = demangled(symbol).replace(char::is_control, "\u{fffd}").chars().collect();
    if name.len() <= START + END {
        return String::from_iter(name);
    }
    format!("{}...{}", String::from_iter(&name[..START]), String::from_iter(&name[name.len() - END..]))
}
