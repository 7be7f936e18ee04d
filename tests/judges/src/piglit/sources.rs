//! Runs piglit from OpenCL C, with clang's optimiser off, and with the libraries linked and optimised by us.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{Verdict, judge_module};
use crate::Options;
use crate::compiler::{Compiler, Toolchain};

/// How many of the modules that are furthest behind are named.
const WORST_SHOWN: usize = 10;

pub fn judge(options: &Options) -> Result<bool> {
    let reference = Toolchain::new(Compiler::Wavesmith, options.level)?;
    let from_source = Toolchain::from_source(options.level)?;
    let mut lost = 0;
    let mut logarithms = Vec::new();
    let mut worst = Vec::new();
    for set in options.selection.sets_or(&["piglit", "piglit-gen"]).into_iter().filter(|set| set.starts_with("piglit"))
    {
        let modules = options.selection.modules(set)?;
        let both = |module| Ok((judge_module(&reference, module)?, judge_module(&from_source, module)?));
        for (module, (expected, found)) in modules.iter().zip(modules.par_iter().map(both).collect::<Result<Vec<_>>>()?)
        {
            let first = logarithms.len();
            let mut failures = Vec::new();
            for (index, expected) in expected.iter().enumerate().filter(|(_, case)| case.verdict == Verdict::Pass) {
                // A module that does not compile has one finding for all its cases.
                match found.get(index).unwrap_or(&found[0]) {
                    found if found.verdict == Verdict::Pass => {
                        logarithms.push((found.instructions / expected.instructions).ln())
                    }
                    found => failures.push(&found.message),
                }
            }
            lost += failures.len();
            failures.dedup();
            for message in failures.iter() {
                println!("LOST {set}/{}{message}", module.name);
            }
            worst.extend(
                (logarithms.len() > first).then(|| (geometric_mean(&logarithms[first..]), module.name.clone())),
            );
        }
    }
    ensure!(lost + logarithms.len() > 0, "no piglit module is selected");
    worst.sort_by(|first, second| second.0.total_cmp(&first.0));
    for (ratio, name) in worst.iter().take(WORST_SHOWN) {
        println!("  {ratio:.2} {name}");
    }
    let kept = logarithms.len();
    let ratio = geometric_mean(&logarithms);
    println!("sources: {kept} of the {} cases that pass from clang's optimised IR pass from OpenCL C", kept + lost);
    println!("sources: they execute {ratio:.3} times the instructions (geometric mean)");
    Ok(lost == 0)
}

fn geometric_mean(logarithms: &[f64]) -> f64 {
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
