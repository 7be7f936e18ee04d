//! Checks the IR interpreter, which the fuzzer trusts, against `lli` on the fuzzer's kernels.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use wavesmith_fuzz::{Case, Flavour, generate, interpret};

use crate::Options;
use crate::corpus::DEFAULT_PROCESSOR;
use crate::tools::{self, llvm, output};

pub fn judge(options: &Options) -> Result<bool> {
    let folder = tools::work_directory("interpreter")?;
    let count = if options.selection.sample { 25 } else { 200 };
    let target = DEFAULT_PROCESSOR.parse()?;
    let is_wrong = |&seed: &u64| {
        let result = compare(&generate(seed, target), &folder.join(format!("{seed}.ll")));
        result.inspect_err(|error| println!("WRONG seed {seed}: {error:#}")).is_err()
    };
    let wrong = (0..count).into_par_iter().filter(is_wrong).count();
    println!("interpreter: {wrong} of {count} kernels differ from lli");
    Ok(wrong == 0)
}

fn compare(case: &Case, path: &Path) -> Result<()> {
    let expected = interpret(case).map_err(|cause| anyhow!(cause))?;
    std::fs::write(path, for_the_host(&case.text(Flavour::Reference)) + &main_function(case))?;
    let printed = output(llvm("lli").arg("-O0").arg(path))?;
    let found: Vec<u8> = printed.lines().map(str::parse).collect::<Result<_, _>>()?;
    let differs = |&at: &usize| found.get(at) != expected.get(at);
    let difference = (0..expected.len()).find(differs);
    ensure!(difference.is_none(), "byte {} differs", difference.unwrap_or_default());
    Ok(())
}

/// Removes the target and the address spaces from a module, so that it runs on the host.
fn for_the_host(text: &str) -> String {
    let text: String = text.split_inclusive('\n').filter(|line| !line.starts_with("target ")).collect();
    let without = |text: String, space| {
        text.replace(&format!(", addrspace({space})"), "").replace(&format!(" addrspace({space})"), "")
    };
    [1, 3, 4, 5].into_iter().fold(text, without).replace("addrspacecast", "bitcast")
}

/// A `main` that runs each work-item in turn, and prints each byte of the output.
fn main_function(case: &Case) -> String {
    let input: String = case.input.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let input_bytes = case.input.len();
    let output_bytes = case.output_bytes();
    let [first, second] = case.uniforms;
    let call = |id| format!("  call void @k(ptr @host.out, ptr @host.in, i32 {first}, i32 {second}, i32 {id})\n");
    let calls: String = (0..case.work_items).map(call).collect();
    format!(
        "@host.in = constant [{input_bytes} x i8] c\"{input}\", align 256
@host.out = global [{output_bytes} x i8] zeroinitializer, align 256
@host.format = constant [4 x i8] c\"%u\\0a\\00\"
declare i32 @printf(ptr, ...)
define i32 @main() {{
entry:
{calls}  br label %print
print:
  %at = phi i32 [0, %entry], [%next, %print]
  %place = getelementptr i8, ptr @host.out, i32 %at
  %byte = load i8, ptr %place
  %number = zext i8 %byte to i32
  call i32 (ptr, ...) @printf(ptr @host.format, i32 %number)
  %next = add i32 %at, 1
  %is_done = icmp eq i32 %next, {output_bytes}
  br i1 %is_done, label %end, label %print
end:
  ret i32 0
}}
"
    )
}
