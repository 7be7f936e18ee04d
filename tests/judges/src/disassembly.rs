//! All that llc emits for the corpus decodes, passes the validator, and prints as `llvm-objdump` prints it.

use crate::Options;
use crate::compiler::{Compiler, PROCESSOR, Toolchain};
use crate::corpus::Module;
use crate::tools::{llvm, output};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use wavesmith_isa::{Instruction, Target};

pub fn judge(options: &Options) -> Result<bool> {
    let (toolchain, mut passed) = (Toolchain::new(Compiler::Llc, options.level)?, true);
    for set in options.selection.sets_or(&["piglit", "piglit-gen", "clblast"]) {
        let modules = options.selection.modules(set)?;
        let results: Vec<_> = modules.par_iter().map(|module| check(&toolchain, module)).collect();
        for (module, error) in
            modules.iter().zip(&results).filter_map(|(module, result)| Some((module, result.as_ref().err()?)))
        {
            println!("WRONG {set}/{}: {error:#}", module.name);
        }
        let (instructions, failed) =
            (results.iter().flatten().sum::<usize>(), results.iter().filter(|result| result.is_err()).count());
        println!("disassembly of {set}: {instructions} instructions agree, {failed} modules do not");
        passed &= failed == 0;
    }
    Ok(passed)
}

/// Gives the number of instructions.
fn check(toolchain: &Toolchain, module: &Module) -> Result<usize> {
    let (target, mut count): (Target, _) = (PROCESSOR.parse()?, 0);
    // A line is `TEXT // ADDRESS: WORD... <LABEL>`.
    for line in output(llvm("llvm-objdump").arg("-d").arg(toolchain.compile(module)?))?.lines() {
        let Some((text, comment)) = line.split_once("//") else { continue };
        let words = comment.split_whitespace().skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
        let (text, words) = (text.trim(), words.collect::<Vec<_>>());
        let instruction = Instruction::decode(&words, &target).with_context(|| text.to_owned())?;
        let ours = instruction.display(&target).to_string();
        // llc fills the unused half of a negative 16-bit literal with ones, which we drop.
        let same_text = ours == text || instruction.literal().is_some() && ours == text.replace("0xffff", "0x");
        ensure!(same_text && instruction.size(&target) as usize == 4 * words.len(), "we print `{ours}` for `{text}`");
        count += 1;
    }
    Ok(count)
}
