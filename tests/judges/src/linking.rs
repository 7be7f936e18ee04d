//! Checks that kernels which we link, from our objects, llc's objects and IR, run as those from `ld.lld` do.
//!
//! Random kernels are split from their callees. With `ld.lld` the caller must claim every register; our linker must not
//! need that.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use wavesmith_fuzz::{Case, Flavour, emulate, generate, interpret};

use crate::Options;
use crate::compiler::Compiler;
use crate::interop::{WIDEST_FUNCTION, compile, split};
use crate::tools::{self, llvm, output};

const PROCESSORS: [&str; 7] = ["gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201"];

#[derive(Default)]
struct Tally {
    agreeing: usize,
    /// The links that were refused because the callees need more registers than the work-group size allows.
    refused: usize,
}

const CALLER: &str = "int deep(int); int shared(int); extern global int counter; \
    kernel void k(global int *out) { uint id = __builtin_amdgcn_workitem_id_x(); out[id] = CALLEE(id) + counter; }";
const CALLEES: &str = "global int counter; \
    int deep(int x) { volatile int array[6000]; array[5999 - x] = x + 5; return array[5999 - x]; }";
const WITH_LDS: &str = "extern \"C\" __attribute__((device, noinline)) int shared(int x) { \
    static volatile __attribute__((shared)) int cell; cell = x; return cell; } \
    __attribute__((global)) void own(int *out) { *out = shared(1); }";

pub fn judge(options: &Options) -> Result<bool> {
    let from_clang = check_clangs_objects().inspect_err(|error| println!("WRONG linking: {error:#}"));
    Ok(options.on_each_processor(&PROCESSORS, judge_random)? && from_clang.is_ok())
}

/// Checks what only LLVM's objects have: stack sizes, common symbols, full debug information, and LDS variables that no
/// metadata describes.
fn check_clangs_objects() -> Result<()> {
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("linking")?;
    let run = |mut command: Command, arguments: &str| output(command.current_dir(&folder).args(arguments.split(' ')));
    let opencl = "-cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -g -fcommon -fstack-size-section";
    let hip = "-nogpuinc --cuda-device-only --offload-arch=gfx90a --no-gpu-bundle-output -fgpu-rdc -emit-llvm";
    for (name, text, flags) in [("k.cl", CALLER, opencl), ("callees.cl", CALLEES, opencl), ("lds.hip", WITH_LDS, hip)] {
        std::fs::write(folder.join(name), text)?;
        run(llvm("clang"), &format!("-c -O2 -nogpulib -DCALLEE=deep {flags} {name} -o {name}.o"))?;
    }
    for caller in ["k.cl.o", "k.cl"] {
        let inputs = format!("{caller} callees.cl.o -cl-std=CL2.0 -DCALLEE=deep -g");
        let printed = run(Command::new(&binary), &format!("run {inputs} --stack 0 --grid 2 out:i32:2"))?;
        ensure!(printed == "5 6\n", "{caller} gives {printed}");
        run(Command::new(&binary), &format!("compile {inputs} -o linked"))?;
        run(llvm("llvm-dwarfdump"), "--verify linked")?;
    }
    run(llvm("llc"), "-filetype=obj -mcpu=gfx90a lds.hip.o -o lds.o")?;
    let refusal = run(Command::new(&binary), "compile k.cl callees.cl.o lds.o -cl-std=CL2.0 -DCALLEE=shared -o linked");
    ensure!(refusal.as_ref().is_err_and(|error| error.to_string().contains("LDS variable")), "LDS gives {refusal:?}");
    println!("linking: clang's objects keep their stack sizes and debug information");
    Ok(())
}

fn judge_random(options: &Options) -> Result<bool> {
    let processor = options.selection.processor();
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory(&format!("linking/{processor}"))?;
    let target = processor.parse()?;
    let with_calls = (0..)
        .map(|seed| (seed, generate(seed, target)))
        .filter(|(_, case)| case.text(Flavour::Device).contains("@f0("));
    let cases: Vec<_> = with_calls.take(if options.selection.sample { 4 } else { 40 }).collect();
    let check = |(seed, case): &(_, Case)| {
        check(&binary, &folder.join(format!("{seed}")), processor, case)
            .inspect_err(|error| println!("WRONG seed {seed}: {error:#}"))
    };
    let results: Vec<_> = cases.par_iter().map(check).collect();
    let tallies = || results.iter().flatten().flatten();
    let (agreeing, refused): (usize, usize) =
        (tallies().map(|each| each.agreeing).sum(), tallies().map(|each| each.refused).sum());
    let unjudged = results.iter().flatten().filter(|tally| tally.is_none()).count();
    println!(
        "linking on {processor}: {agreeing} links agree with ld.lld's, {refused} are refused; {unjudged} kernels are not right from LLVM alone"
    );
    Ok(results.iter().all(Result::is_ok) && agreeing > refused)
}

/// Links every kind of caller with every kind of callee. Returns `None` if LLVM alone does not give the interpreter's
/// output, so that nothing can be learned.
fn check(binary: &Path, stem: &Path, processor: &str, case: &Case) -> Result<Option<Tally>> {
    let path = |extension: &str| stem.with_extension(extension);
    let expected = interpret(case).map_err(|cause| anyhow!(cause))?;
    split(stem, &case.text(Flavour::Device).replace("amdgpu-num-", "unused-"))?;
    std::fs::write(path("widest.ll"), std::fs::read_to_string(path("caller.ll"))? + WIDEST_FUNCTION)?;
    let object = |compiler, half| compile(binary, compiler, processor, stem, half);
    let is_right = || Ok::<_, anyhow::Error>(emulate(case, &std::fs::read(path("hsaco"))?)? == expected);
    let (Ok(widest), Ok(callee)) = (object(Compiler::Llc, "widest"), object(Compiler::Llc, "callee")) else {
        return Ok(None);
    };
    output(llvm("ld.lld").arg("-shared").arg(widest).arg(&callee).arg("-o").arg(path("hsaco")))?;
    if !is_right().unwrap_or(false) {
        return Ok(None);
    }
    let callers = [object(Compiler::Llc, "caller")?, object(Compiler::Wavesmith, "caller")?, path("caller.ll")];
    let callees = [callee, object(Compiler::Wavesmith, "callee")?, path("callee.ll")];
    let mut tally = Tally::default();
    for (caller, callee) in callers.iter().flat_map(|caller| callees.iter().map(move |callee| (caller, callee))) {
        let pair = || format!("{} calling {}", caller.display(), callee.display());
        match output(
            Command::new(binary)
                .args(["compile", "--mcpu", processor])
                .args([caller, callee])
                .arg("-o")
                .arg(path("hsaco")),
        ) {
            Err(error) if error.to_string().contains("registers, but its work-group") => tally.refused += 1,
            linked => {
                ensure!(linked.and_then(|_| is_right()).with_context(pair)?, pair());
                tally.agreeing += 1;
            }
        }
    }
    Ok(Some(tally))
}
