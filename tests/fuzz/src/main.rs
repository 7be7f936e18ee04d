//! `cargo fuzz-kernels`: runs a range of seeds, and reduces those that fail.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rayon::prelude::*;
use wavesmith_fuzz::{Flavour, check, generate, generate_with_ballots, generate_with_patterns, reduce};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How many seeds run between two lines of progress.
const BATCH: u64 = 1000;

/// Compare random kernels on the IR interpreter and on the emulator
#[derive(Parser)]
#[command(bin_name = "cargo fuzz-kernels")]
struct Options {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The processor, or a target id
    #[arg(long, value_name = "CPU", default_value = "gfx900")]
    mcpu: wavesmith::Target,
    /// Waves of 64, where the processor's default is 32
    #[arg(long)]
    wave64: bool,
    /// Reach the stack with scratch instructions, as under +enable-flat-scratch
    #[arg(long)]
    flat_scratch: bool,
    /// Kernels whose results show which lanes meet, with and without convergence tokens
    #[arg(long)]
    ballots: bool,
    /// Kernels with the loops, branches and variables that the optimiser's passes look for
    #[arg(long, conflicts_with = "ballots")]
    patterns: bool,
    /// Run the compiler's verifiers on one seed in this many; the emulator checks them all
    #[arg(long, value_name = "N", default_value_t = 1)]
    verify_every: u64,
    /// Reduce each failing kernel, and write it to this folder
    #[arg(long, value_name = "FOLDER")]
    reduce: Option<PathBuf>,
    /// Print the first seed's kernel instead
    #[arg(long)]
    print: bool,
}

fn main() -> std::io::Result<ExitCode> {
    let mut options = Options::parse();
    options.mcpu.asks_for_flat_scratch = options.flat_scratch;
    if options.wave64 {
        options.mcpu =
            options.mcpu.in_mode(64, options.mcpu.processor.is_wgp_mode()).expect("every processor has wave64");
    }
    let generate = match options {
        Options { ballots: true, .. } => generate_with_ballots,
        Options { patterns: true, .. } => generate_with_patterns,
        _ => generate,
    };
    if options.print {
        print!("{}", generate(options.seed, options.mcpu).text(Flavour::Device));
        return Ok(ExitCode::SUCCESS);
    }
    let count_failure = |seed: u64| {
        let mut case = generate(seed, options.mcpu);
        case.verifies = seed.is_multiple_of(options.verify_every);
        let Err(failure) = check(&case, options.mcpu) else { return Ok(0) };
        println!("seed {seed}: {failure}");
        if let Some(folder) = &options.reduce {
            let reduced = reduce(case, options.mcpu, &failure);
            let header =
                format!("; {} work-items, arguments {:?}, -O{}\n", reduced.work_items, reduced.uniforms, reduced.level);
            std::fs::create_dir_all(folder)?;
            std::fs::write(folder.join(format!("{seed}.ll")), header + &reduced.text(Flavour::Device))?;
        }
        Ok(1)
    };
    let end = options.seed + options.count;
    let mut failed = 0;
    for first in (options.seed..end).step_by(BATCH as usize) {
        let batch = first..end.min(first + BATCH);
        let done = batch.end - options.seed;
        failed += batch.into_par_iter().map(count_failure).sum::<std::io::Result<u64>>()?;
        eprintln!("{done} of {}: {failed} failed", options.count);
    }
    println!("kernels: {} passed, {failed} failed", options.count - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
