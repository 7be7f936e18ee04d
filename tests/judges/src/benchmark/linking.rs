//! The time to compile a small kernel with the device libraries, against the time of LLVM's four tools.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::measure::{Cost, command_in};
use super::print_figure;
use crate::corpus::DEFAULT_PROCESSOR;
use crate::tools::{self, llvm};

const LIBRARY_FOLDER: &str = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";
const LIBRARIES: &str = "opencl ocml ockl oclc_daz_opt_off oclc_unsafe_math_off oclc_finite_only_off \
    oclc_correctly_rounded_sqrt_off oclc_wavefrontsize64_on oclc_isa_version_900 oclc_abi_version_500";
const REPEATS: usize = 9;

const KERNEL: &str = r#"target triple = "amdgcn-amd-amdhsa"
declare i64 @_Z13get_global_idj(i32)
declare float @_Z3sinf(float)
declare float @_Z3powff(float, float)
define amdgpu_kernel void @wave(ptr addrspace(1) %data, float %exponent) {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %place = getelementptr float, ptr addrspace(1) %data, i64 %id
  %x = load float, ptr addrspace(1) %place
  %sine = call float @_Z3sinf(float %x)
  %power = call float @_Z3powff(float %sine, float %exponent)
  store float %power, ptr addrspace(1) %place
  ret void
}
"#;

pub fn measure(binary: &Path) -> Result<()> {
    let folder = tools::work_directory("linking")?;
    std::fs::write(folder.join("kernel.ll"), KERNEL)?;
    let with = |command, words: String| command_in(&folder, command, &words);
    let libraries: String = LIBRARIES.split(' ').map(|name| format!(" {LIBRARY_FOLDER}/{name}.bc")).collect();
    let mut theirs = [
        with(llvm("llvm-link"), format!("--only-needed --internalize -o linked.bc kernel.ll {libraries}")),
        with(llvm("opt"), format!("-O2 -mcpu={DEFAULT_PROCESSOR} linked.bc -o optimised.bc")),
        with(llvm("llc"), format!("-O2 -mcpu={DEFAULT_PROCESSOR} -filetype=obj optimised.bc -o theirs.o")),
        with(llvm("ld.lld"), "-shared theirs.o -o theirs.hsaco".into()),
    ];
    let ours =
        format!("compile kernel.ll -o ours.hsaco -j 1 --mcpu {DEFAULT_PROCESSOR} --device-libs {LIBRARY_FOLDER}");
    let costs = Cost::medians([&mut [with(Command::new(binary), ours)], &mut theirs], REPEATS)?;
    let [ours, theirs] = costs.map(|cost| cost.cpu_seconds * 1e3);
    print_figure(
        &format!("sin and pow with the libraries, {ours:.1} ms against LLVM's {theirs:.0} ms"),
        theirs / ours,
        10.0..,
    );
    Ok(())
}
