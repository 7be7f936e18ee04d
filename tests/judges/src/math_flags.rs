//! Checks that fast-math flags on a call apply only to its operands and its result.
//!
//! Each common device library function of one `float` is wrapped in a strict function. That computes with infinities
//! and NaN on purpose, but its argument and result are finite. Calling it must give the same result with `nnan ninf` as
//! without.

use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::tools::{self, output};

const FUNCTIONS: &str = "acos acosh asin asinh atan atanh cbrt cos cosh cospi erf erfc exp exp10 exp2 expm1 lgamma log \
    log10 log1p log2 logb rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma";
/// The arguments of the strict function, which passes their reciprocals to the library.
const ARGUMENTS: [&str; 6] = ["0", "-0", "0.001", "-0.001", "1", "-1"];

fn source(function: &str) -> String {
    format!(
        "declare float @__ocml_{function}_f32(float)
        define float @strict(float %x) {{
          %large = fdiv float 1.0, %x
          %value = call float @__ocml_{function}_f32(float %large)
          %is_nan = fcmp uno float %value, 0.0
          %number = select i1 %is_nan, float 7.0, float %value
          %capped = call float @llvm.minnum.f32(float %number, float 1000.0)
          %finite = call float @llvm.maxnum.f32(float %capped, float -1000.0)
          ret float %finite
        }}
        define amdgpu_kernel void @k(ptr addrspace(1) %plain, ptr addrspace(1) %flagged) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %first = getelementptr float, ptr addrspace(1) %plain, i32 %id
          %second = getelementptr float, ptr addrspace(1) %flagged, i32 %id
          %x = load float, ptr addrspace(1) %first
          %without = call float @strict(float %x)
          %with = call nnan ninf float @strict(float %x)
          store float %without, ptr addrspace(1) %first
          store float %with, ptr addrspace(1) %second
          ret void
        }}"
    )
}

pub fn judge() -> Result<bool> {
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("math-flags")?;
    let compare = |function: &&str| -> Result<()> {
        let path = folder.join(format!("{function}.ll"));
        std::fs::write(&path, source(function))?;
        let count = ARGUMENTS.len();
        let launch =
            [format!("--grid={count}"), format!("inout:f32:{}", ARGUMENTS.join(",")), format!("out:f32:{count}")];
        let printed = output(
            Command::new(&binary).args(["run", "--check=all=error"]).arg(&path).arg("--mcpu=gfx900").args(launch),
        )?;
        let lines: Vec<&str> = printed.lines().collect();
        ensure!(matches!(lines[..], [plain, flagged] if plain == flagged), "{}", lines.join(" becomes "));
        Ok(())
    };
    let functions: Vec<&str> = FUNCTIONS.split_whitespace().collect();
    let results: Vec<Result<()>> = functions.par_iter().map(compare).collect();
    for (function, result) in functions.iter().zip(&results) {
        if let Err(error) = result {
            println!("WRONG {function}: {error:#}");
        }
    }
    let agreed = results.iter().flatten().count();
    println!("math-flags: {agreed} of {} functions give the same with and without flags", functions.len());
    Ok(agreed == functions.len())
}
