//! AMD's hand-written matrix products, from the package `amd-aiter`. Each computes one tile of C = A × Bᵀ on the
//! emulator. The values must be right, and the hot loop must come near the published rate of the matrix unit.

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavesmith_runtime::CodeObject;

use super::timed_emulator;
use crate::Options;
use crate::aiter::gemms::prepare;
use crate::aiter::package::{code_objects, sizes};
use crate::aiter::problem::Problem;

/// The least share of the published rate that a hot loop must reach.
const MIN_SHARE: f64 = 0.9;

struct Gemm {
    /// The code object, in the package's folder `hsa`.
    file: &'static str,
    /// Two lengths of the rows. The longer adds only whole rounds of the hot loop.
    depths: [usize; 2],
    /// The most operations for each compute unit and clock that AMD's published rates allow.
    peak: u32,
}

const fn gemm(file: &'static str, depths: [usize; 2], peak: u32) -> Gemm {
    Gemm { file, depths, peak }
}

/// The bf16 kernel's tile is so small that LDS, at 128 bytes a clock, bounds it at 63% of the matrix unit's 2,048. For
/// each 64 of the depth, each of its four waves reads 14 KiB there and loads 5 KiB into it.
const SMALL_TILE_PEAK: u32 = 2 * 96 * 64 * 64 / (4 * (14 + 5) * 1024 / 128);

#[rustfmt::skip]
const GEMMS: &[Gemm] = &[
    gemm("gfx942/bf16gemm/bf16gemm_outf32_tn_96x64_pf3.co", [768, 1536], SMALL_TILE_PEAK),
    gemm("gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_128x128.co", [1536, 3072], 4096),
    gemm("gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_192x128.co", [1536, 3072], 4096),
    gemm("gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256.co", [1024, 2048], 16384),
    gemm("gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_128x512.co", [1024, 2048], 16384),
    gemm("gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_noBpreShuffle_256x256.co", [1024, 2048], 16384),
];

impl Gemm {
    /// Runs one tile and checks its values. Returns the modelled cycles, without the cold start.
    fn run(&self, folder: &Path, depth: usize) -> Result<u64> {
        let code = CodeObject::parse(&std::fs::read(folder.join(self.file))?)?;
        let mut problem = Problem::new(timed_emulator());
        let call = prepare(&mut problem, self.file, code.kernel(None)?, depth)?;
        let timing = problem.run(code, &call)?.statistics.timing.context("no timing")?;
        problem.check().with_context(|| format!("with a depth of {depth}"))?;
        Ok(timing.cycles - timing.cold_start_cycles)
    }

    /// The share of the published rate that the hot loop reaches, from the cycles that the greater depth adds.
    fn share_of_peak(&self, folder: &Path) -> Result<f64> {
        let [shallow, deep] = self.depths;
        let added_cycles = self.run(folder, deep)? - self.run(folder, shallow)?;
        let [rows, columns] = sizes(self.file)?;
        let added_operations = 2 * rows * columns * (deep - shallow);
        Ok(added_operations as f64 / added_cycles as f64 / f64::from(self.peak))
    }
}

pub fn judge(options: &Options) -> Result<bool> {
    let folder = code_objects()?;
    let gemms = options.selection.narrow(GEMMS.iter().collect(), |gemm| gemm.file.to_owned());
    let shares: Vec<_> = gemms.par_iter().map(|gemm| gemm.share_of_peak(&folder)).collect();
    let mut agreed = 0;
    for (gemm, share) in gemms.iter().zip(shares) {
        match share {
            Ok(share) => {
                let is_near = (MIN_SHARE..=1.0).contains(&share);
                let verdict = if is_near { "" } else { "WRONG " };
                println!("{verdict}{}: the hot loop is modelled at {:.1}% of the peak", gemm.file, 100.0 * share);
                agreed += usize::from(is_near);
            }
            Err(error) => println!("WRONG {}: {error:#}", gemm.file),
        }
    }
    println!("AMD's matrix products: {agreed} of {} are right and near the peak", gemms.len());
    Ok(agreed == gemms.len())
}
