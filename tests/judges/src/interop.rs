//! Checks that our functions and llc's can call each other, when linked by `ld.lld`.
//!
//! Random kernels are split into the kernel and its callees, and each half goes to another compiler. One more pair
//! checks every register that a callee must preserve, and the lanes that are off during the call.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use wavesmith_fuzz::{Case, Flavour, emulate, generate, interpret};

use crate::Options;
use crate::compiler::Compiler;
use crate::corpus::DEFAULT_PROCESSOR;
use crate::tools::{self, llvm, output};

/// A function that clobbers every register. llc assumes that an undefined callee uses as many registers as the most
/// demanding function of the module.
pub const WIDEST_FUNCTION: &str = "\ndefine void @widest() #99 {\n call void asm sideeffect \"\", \"~{v255},~{s101},~{vcc}\"()\n ret void\n}\n\
                               attributes #99 = { \"amdgpu-flat-work-group-size\"=\"1,64\" }\n";

/// Sets the code object version, since the two compilers' defaults differ and a linker does not mix versions.
const VERSION_FLAG: &str = "!llvm.module.flags = !{!1}\n!1 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}\n";

/// The outcome of a case in which nothing of ours was wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Agrees,
    /// llc alone does not give the expected output, so nothing can be learned.
    LlcIsWrong,
}

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("interop")?;
    let target = DEFAULT_PROCESSOR.parse()?;
    let with_calls = (0..)
        .map(|seed| (seed.to_string(), generate(seed, target)))
        .filter(|(_, case)| case.text(Flavour::Device).contains("@f0("));
    let cases: Vec<_> = with_calls.take(if options.selection.sample { 16 } else { 200 }).collect();
    let check = |(name, case): &(String, Case)| {
        let expected = interpret(case).map_err(|cause| anyhow!(cause))?;
        // llc gives up on the small register budgets.
        let text = case.text(Flavour::Device).replace("amdgpu-num-", "unused-");
        check_both_ways(&binary, &folder.join(name), &text, case, &expected)
    };
    let results: Vec<_> = cases.par_iter().map(check).collect();
    for ((name, _), result) in cases.iter().zip(&results) {
        let Err(error) = result else { continue };
        println!("WRONG seed {name}: {error:#}");
    }
    let count = |verdict| results.iter().filter(|result| result.as_ref().ok() == Some(&verdict)).count();
    let agreeing = count(Verdict::Agrees);
    let unjudged = count(Verdict::LlcIsWrong);
    println!("interop: {agreeing} kernels agree both ways, {unjudged} are not right from llc alone");

    let mut case = generate(0, target);
    let text = preserved_registers()?;
    case.work_items = 64;
    let expected: Vec<u8> = (0..case.output_bytes()).map(|at| u8::from(at % 4 == 0 && at < 4 * 64)).collect();
    let preserved = check_both_ways(&binary, &folder.join("preserved"), &text, &case, &expected);
    println!("callee-saved registers hold both ways: {:?}", preserved.as_ref().map_err(ToString::to_string));
    Ok(results.iter().all(Result::is_ok) && agreeing > unjudged && matches!(preserved, Ok(Verdict::Agrees)))
}

/// Writes the kernel to `STEM.caller.ll`, and the functions that it calls to `STEM.callee.ll`.
pub fn split(stem: &Path, text: &str) -> Result<()> {
    let path = |extension: &str| stem.with_extension(extension);
    std::fs::write(path("ll"), [text, VERSION_FLAG].concat())?;
    for (half, flags) in [("caller.ll", &[][..]), ("callee.ll", &["--delete"])] {
        output(
            llvm("llvm-extract")
                .args(["-S", "--func=k", "--glob=lds"])
                .args(flags)
                .arg(path("ll"))
                .arg("-o")
                .arg(path(half)),
        )?;
    }
    Ok(())
}

/// Compiles `STEM.HALF.ll`, and returns the path of the relocatable object.
pub fn compile(binary: &Path, compiler: Compiler, processor: &str, stem: &Path, half: &str) -> Result<PathBuf> {
    let mut command = llvm("llc");
    let object = stem.with_extension(format!("{half}.{compiler:?}.o"));
    if compiler == Compiler::Wavesmith {
        command = Command::new(binary);
        command.arg("llc");
    }
    let source = stem.with_extension(format!("{half}.ll"));
    output(command.args(["-mcpu", processor, "-filetype=obj", "-o"]).arg(&object).arg(source))?;
    Ok(object)
}

/// Links each compiler's caller with the other's callees, and checks the output.
fn check_both_ways(binary: &Path, stem: &Path, text: &str, case: &Case, expected: &[u8]) -> Result<Verdict> {
    let path = |extension: &str| stem.with_extension(extension);
    split(stem, text)?;
    std::fs::write(path("caller.ll"), std::fs::read_to_string(path("caller.ll"))? + WIDEST_FUNCTION)?;
    let compile = |compiler, half| compile(binary, compiler, DEFAULT_PROCESSOR, stem, half);
    let is_right = |caller: &Path, callee: &Path| -> Result<()> {
        output(llvm("ld.lld").arg("-shared").arg(caller).arg(callee).arg("-o").arg(path("hsaco")))?;
        ensure!(
            emulate(case, &std::fs::read(path("hsaco"))?)? == expected,
            "{} calling {}",
            caller.display(),
            callee.display()
        );
        Ok(())
    };
    let (Ok(their_caller), Ok(their_callee)) = (compile(Compiler::Llc, "caller"), compile(Compiler::Llc, "callee"))
    else {
        return Ok(Verdict::LlcIsWrong);
    };
    if is_right(&their_caller, &their_callee).is_err() {
        return Ok(Verdict::LlcIsWrong);
    }
    is_right(&compile(Compiler::Wavesmith, "caller")?, &their_callee)?;
    is_right(&their_caller, &compile(Compiler::Wavesmith, "callee")?).map(|()| Verdict::Agrees)
}

/// A kernel that fills the preserved registers, calls a function that overwrites all it may, and stores 1 if they held.
fn preserved_registers() -> Result<String> {
    let all = |bank: char, numbers: std::ops::Range<u32>| numbers.map(move |number| (bank, number));
    let mut text = "target triple = \"amdgcn-amd-amdhsa\"\n@lds = addrspace(3) global i8 poison\n".to_owned();
    writeln!(text, "attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"1,64\" }}\ndefine void @overwrite() #0 {{")?;
    for (bank, number) in all('v', 0..248).chain(all('s', 4..30)).chain(all('s', 34..102)) {
        writeln!(text, " call void asm sideeffect \"{bank}_mov_b32 {bank}{number}, -1\", \"~{{{bank}{number}}}\"()")?;
    }
    writeln!(
        text,
        " ret void\n}}\ndefine amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %input, i32 %a, i32 %b) #0 {{"
    )?;
    writeln!(text, " %id = call i32 @llvm.amdgcn.workitem.id.x()\n %odd = trunc i32 %id to i1")?;
    // Some preserved registers are left for the values of the caller itself.
    let vectors = all('v', 40..232).filter(|(_, number)| number / 8 % 2 == 1);
    let kept: Vec<_> = vectors.chain(all('s', 48..102).filter(|(_, number)| number / 8 % 2 == 0)).collect();
    for (bank, number) in &kept {
        writeln!(
            text,
            " %{bank}{number} = call i32 asm sideeffect \"{bank}_mov_b32 $0, {number}\", \"={{{bank}{number}}}\"()"
        )?;
    }
    writeln!(
        text,
        " br i1 %odd, label %call, label %check\ncall:\n call void @overwrite()\n br label %check\ncheck:\n %held0 = and i1 true, true"
    )?;
    for (index, (bank, number)) in kept.iter().enumerate() {
        writeln!(
            text,
            " %read{index} = call i32 asm sideeffect \"v_mov_b32 $0, $1\", \"=v,{{{bank}{number}}}\"(i32 %{bank}{number})"
        )?;
        writeln!(
            text,
            " %same{index} = icmp eq i32 %read{index}, {number}\n %held{} = and i1 %held{index}, %same{index}",
            index + 1
        )?;
    }
    writeln!(
        text,
        " %result = zext i1 %held{} to i32\n %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id",
        kept.len()
    )?;
    writeln!(text, " store i32 %result, ptr addrspace(1) %slot\n ret void\n}}")?;
    Ok(text)
}
