//! Compile time and memory against LLVM's, measured in one run, one process at a time.

mod allocation;
mod chart;
mod growth;
mod linking;
mod measure;
mod modules;
mod small;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use crate::corpus::Selection;
use crate::tools;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// The code generator at -O2, and its memory
    Optimised,
    /// The share of live ranges that regalloc2 decides
    Allocation,
    /// The code generator at -O0
    Unoptimised,
    /// `compile -O2` against opt, llc and ld.lld
    Pipeline,
    /// A small kernel with the device libraries
    Linking,
    /// saxpy inside a warm process
    Warm,
    /// Two threads against one
    Threads,
    /// From 5,000 to 50,000 instructions, in eight shapes
    Growth,
}

#[derive(clap::Args)]
pub struct Options {
    /// The parts to run [default: all]
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    /// Draw each module's times at -O2, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The processor
    #[arg(long, value_name = "CPU", default_value = crate::corpus::DEFAULT_PROCESSOR)]
    mcpu: String,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    tools::require_llvm()?;
    let binary = tools::release_wavesmith()?;
    let processor = options.mcpu.as_str();
    let selection = Selection { processor: Some(processor.to_owned()), ..options.selection.clone() };
    for &part in Part::value_variants().iter().filter(|part| options.parts.is_empty() || options.parts.contains(part)) {
        match part {
            Part::Optimised => {
                let comparisons = modules::optimised(&binary, &selection)?;
                for path in options.chart.iter() {
                    std::fs::write(path, chart::draw(&comparisons))?;
                }
            }
            Part::Allocation => allocation::measure(&binary, &selection)?,
            Part::Unoptimised => modules::unoptimised(&binary, &selection)?,
            Part::Pipeline => modules::pipeline(&binary, &selection)?,
            Part::Linking => linking::measure(&binary)?,
            Part::Warm => small::warm(processor)?,
            Part::Threads => small::threads(&binary, processor)?,
            Part::Growth => growth::measure(&binary, processor)?,
        }
        println!();
    }
    Ok(())
}

/// Prints a figure beside its target.
fn print_figure(what: &str, figure: f64, target: impl std::ops::RangeBounds<f64> + std::fmt::Debug) {
    let mark = if target.contains(&figure) { "" } else { "  MISSED" };
    println!("{what:<72} {figure:>7.2}  target {target:?}{mark}");
}
