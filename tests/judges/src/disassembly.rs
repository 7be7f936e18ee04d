//! Checks on all of llc's code for the corpus that `wavesmith disasm` prints what `llvm-objdump` prints, and that
//! `wavesmith asm` assembles what `llvm-mc` does. `llvm-objdump` cannot read gfx6 and gfx7, so there every instruction
//! only has to decode.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use wavesmith_isa::{Generation, Target};

use crate::Options;
use crate::assembly::compare_with_llvm_mc;
use crate::compiler::{Compiler, Toolchain, llc_refusal};
use crate::corpus::{DEFAULT_SETS, Module};
use crate::tools::{self, llvm, output};

pub fn judge(options: &Options) -> Result<bool> {
    let toolchain = Toolchain::new(Compiler::Llc, options.level)?;
    let binary = tools::wavesmith()?;
    let mut passed = true;
    for set in options.selection.sets_or(&DEFAULT_SETS) {
        let modules: Vec<_> =
            options.selection.modules(set)?.into_par_iter().filter(|module| llc_refusal(module).is_none()).collect();
        let check =
            |module| reassemble(&binary, options.level, module).and_then(|()| disassemble(&binary, &toolchain, module));
        let results: Vec<_> = modules.par_iter().map(check).collect();
        for (module, result) in modules.iter().zip(&results) {
            let Err(error) = result else { continue };
            println!("WRONG {set}/{}: {error:#}", module.name);
        }
        let lines = results.iter().flatten().sum::<usize>();
        let failed = results.iter().filter(|result| result.is_err()).count();
        println!(
            "llc's code for {set} on {}: {} modules ({lines} lines) agree, {failed} do not",
            options.selection.processor(),
            modules.len() - failed
        );
        passed &= failed == 0;
    }
    Ok(passed)
}

fn reassemble(binary: &Path, level: u8, module: &Module) -> Result<()> {
    let folder = tools::work_directory(&format!("reassembly/{}/{}", module.processor, module.set))?;
    let [text, ours] = ["s", "o"].map(|extension| folder.join(format!("{}.{extension}", module.name)));
    output(llvm("llc").args([&format!("-O{level}"), "-mcpu", &module.processor, "-o"]).arg(&text).arg(&module.ir))?;
    output(Command::new(binary).args(["asm", "-c", "-o"]).arg(&ours).arg(&text))?;
    compare_with_llvm_mc(&text, &ours, &module.processor)
}

/// Compares the two disassemblies, and returns the number of lines.
fn disassemble(binary: &Path, toolchain: &Toolchain, module: &Module) -> Result<usize> {
    let code_object = toolchain.compile(module)?;
    let ours = output(Command::new(binary).arg("disasm").arg(&code_object))?;
    if module.processor.parse::<Target>()?.generation() < Generation::Gfx8 {
        let unread = ours.lines().find(|line| line.starts_with("\t.long"));
        return unread.map_or(Ok(ours.lines().count()), |line| bail!("we cannot decode `{line}`"));
    }
    let theirs = output(llvm("llvm-objdump").arg("-d").arg(&code_object))?;
    if let Some((ours, theirs)) = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs) {
        bail!("we print `{ours}` for `{theirs}`");
    }
    ensure!(ours == theirs, "we print {} lines for {}", ours.lines().count(), theirs.lines().count());
    Ok(ours.lines().count())
}
