//! `cargo fuzz-kernels`: runs a range of seeds, and reduces those that fail.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rayon::prelude::*;
use wavesmith_fuzz::{Flavour, check, generate, reduce};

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
    /// Reduce each failing kernel, and write it to this folder
    #[arg(long, value_name = "FOLDER")]
    reduce: Option<PathBuf>,
    /// Print the first seed's kernel instead
    #[arg(long)]
    print: bool,
}

fn main() -> std::io::Result<ExitCode> {
    let options = Options::parse();
    if options.print {
        print!("{}", generate(options.seed).text(Flavour::Device));
        return Ok(ExitCode::SUCCESS);
    }
    let fails = |seed: u64| {
        let case = generate(seed);
        let Err(fault) = check(&case) else { return Ok(0) };
        println!("seed {seed}: {fault}");
        if let Some(folder) = &options.reduce {
            let reduced = reduce(case, &fault);
            let header = format!("; {} work-items, arguments {:?}\n", reduced.work_items, reduced.uniforms);
            std::fs::create_dir_all(folder)?;
            std::fs::write(folder.join(format!("{seed}.ll")), header + &reduced.text(Flavour::Device))?;
        }
        Ok(1)
    };
    let failed =
        (options.seed..options.seed + options.count).into_par_iter().map(fails).sum::<std::io::Result<u64>>()?;
    println!("kernels: {} passed, {failed} failed", options.count - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
