//! Counts how the live ranges of the corpus get their registers, and so how much of the allocating regalloc2 does.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::compiler::llc_refusal;
use crate::corpus::{DEFAULT_SETS, Module, Selection};
use crate::tools::output;

/// Each field of machine IR's `ranges` line, and what it means.
const WAYS: [(&str, &str); 6] = [
    ("regalloc2_on_cfg", "allocated by regalloc2 on the real CFG"),
    ("regalloc2_in_tiers", "placed by regalloc2 in a tier"),
    ("pinned", "pinned by the ABI or an encoding"),
    ("first_fit", "put in the lowest gap"),
    ("by_eviction", "moved or placed by eviction"),
    ("split", "split to make room for tuples"),
];

type Counts = [u64; WAYS.len()];

pub fn measure(binary: &Path, selection: &Selection) -> Result<()> {
    let mut totals = Counts::default();
    for set in selection.sets_or(&DEFAULT_SETS) {
        let counts: Vec<Counts> =
            selection.modules(set)?.par_iter().map(|module| count_ranges(binary, module)).collect::<Result<_>>()?;
        for (way, total) in totals.iter_mut().enumerate() {
            *total += counts.iter().map(|counts| counts[way]).sum::<u64>();
        }
    }
    let all: u64 = totals.iter().sum();
    ensure!(all > 0, "no module is selected");
    let print_share = |what: &str, count: u64| println!("{what:<72} {:>6.1}%", 100.0 * count as f64 / all as f64);
    print_share(&format!("of {all} coalesced live ranges, decided by regalloc2"), totals[0] + totals[1]);
    for ((_, meaning), count) in WAYS.into_iter().zip(totals) {
        print_share(&format!("  {meaning}"), count);
    }
    Ok(())
}

fn count_ranges(binary: &Path, module: &Module) -> Result<Counts> {
    let flags = ["llc", "-j1", "-stop-after=allocate-vgprs", "-o", "-", "-mcpu", &module.processor];
    let mut counts = Counts::default();
    let text = match output(Command::new(binary).args(flags).arg(&module.ir)) {
        Err(_) if llc_refusal(module).is_some() => return Ok(counts),
        result => result?,
    };
    for field in text.lines().filter_map(|line| line.strip_prefix("  ranges ")).flat_map(str::split_whitespace) {
        let (name, count) = field.split_once(':').with_context(|| format!("'{field}' has no count"))?;
        let way = WAYS.iter().position(|way| way.0 == name).with_context(|| format!("'{name}' is unknown"))?;
        counts[way] += count.parse::<u64>()?;
    }
    Ok(counts)
}
