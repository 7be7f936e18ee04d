//! Checks that `llvm-dwarfdump --verify` accepts the line tables that `-g` writes, and that they name the source file.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::corpus::DEFAULT_PROCESSOR;
use crate::tools::{self, llvm, output};

pub fn judge() -> Result<bool> {
    let (binary, mut passed) = (tools::wavesmith()?, true);
    for name in ["mandelbrot", "matmul", "reduce", "saxpy"] {
        for level in ["-O0", "-O2"] {
            if let Err(error) = check(&binary, name, level) {
                println!("ERROR {name} at {level}: {error:#}");
                passed = false;
            }
        }
    }
    println!("line tables: {}", if passed { "all verify" } else { "some fail" });
    Ok(passed)
}

fn check(binary: &Path, name: &str, level: &str) -> Result<()> {
    let folder = tools::work_directory("line-tables")?;
    let source = tools::workspace().join(format!("examples/{name}.cl"));
    let [text, direct, assembled, relocatable] =
        ["s", "hsaco", "asm.hsaco", "o"].map(|extension| folder.join(format!("{name}{level}.{extension}")));
    for (path, flags) in [(&direct, &[][..]), (&text, &["-S"])] {
        output(
            Command::new(binary)
                .args(["compile", "-g", level, "--mcpu", DEFAULT_PROCESSOR])
                .args(flags)
                .arg(&source)
                .arg("-o")
                .arg(path),
        )?;
    }
    for (path, flags) in [(&assembled, &[][..]), (&relocatable, &["-c"])] {
        output(Command::new(binary).arg("asm").args(flags).arg(&text).arg("-o").arg(path))?;
    }
    for path in [&direct, &assembled, &relocatable] {
        output(llvm("llvm-dwarfdump").arg("--verify").arg(path))?;
        let table = output(llvm("llvm-dwarfdump").arg("--debug-line").arg(path))?;
        let has_rows = table.contains(&format!("{name}.cl")) && table.contains("end_sequence");
        ensure!(has_rows, "{} has no rows for the source", path.display());
    }
    Ok(())
}
