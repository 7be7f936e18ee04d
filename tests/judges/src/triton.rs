//! Checks Triton's kernels against NumPy. Triton's own code objects show that the emulator lays matrix operands out as
//! the hardware does. Ours, compiled from Triton's IR, must then give the same values, and on CDNA use no scratch.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use wavesmith_runtime::CodeObject;

use crate::compiler::Compiler;
use crate::tools::{self, INSTALL, output};
use crate::{Options, corpus};

pub const PROCESSORS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"];
/// RDNA is left out of a sample.
pub const SAMPLED_PROCESSORS: &[&str] = PROCESSORS.split_at(3).0;
const PACKAGES: [&str; 2] = ["triton==3.9.0", "setuptools"];

/// Builds the kernels for a processor if they are missing, and returns their folder.
pub fn build(processor: &str) -> Result<PathBuf> {
    let root = corpus::folder()?.join("triton");
    let environment = corpus::folder()?.join("packages/triton");
    if !root.join(processor).join("complete").exists() {
        eprintln!("building Triton's kernels in {}", root.join(processor).display());
        output(Command::new("python3").args(["-m", "venv"]).arg(&environment)).context(INSTALL)?;
        let python = || Command::new(environment.join("bin/python"));
        output(python().args(["-m", "pip", "install", "--quiet"]).args(PACKAGES))?;
        let mut script = python();
        script.env("TRITON_DEFAULT_FP_FUSION", "1").env("TRITON_HOME", &environment);
        output(script.arg(tools::workspace().join("tests/corpus/triton_kernels.py")).arg(&root).arg(processor))?;
    }
    Ok(root.join(processor))
}

pub fn launch_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    Ok(paths)
}

fn compile(binary: &Path, options: &Options, launch: &Path, may_spill: bool) -> Result<PathBuf> {
    let processor = options.selection.processor();
    let path = tools::work_directory(&format!("triton/{processor}"))?.join(launch.file_name().unwrap_or_default());
    let path = path.with_extension("hsaco");
    let level = format!("-O{}", options.level);
    output(
        Command::new(binary)
            .arg("compile")
            .arg(launch.with_extension("ll"))
            .args(["--mcpu", processor, &level, "-o"])
            .arg(&path),
    )?;
    let scratch = CodeObject::parse(&std::fs::read(&path)?)?.kernel(None)?.descriptor.private_segment_fixed_size;
    // Only CDNA, which has AGPRs, must do without scratch. Elsewhere scratch is reported, and the values are still
    // checked.
    let has_agprs = processor.parse::<wavesmith::Target>()?.processor.agprs > 0;
    ensure!(scratch == 0 || may_spill || !has_agprs, "it has {scratch} bytes of scratch");
    if scratch > 0 && !may_spill {
        println!("MISSED {}: it has {scratch} bytes of scratch", path.file_stem().unwrap_or_default().display());
    }
    Ok(path)
}

pub fn judge(options: &Options) -> Result<bool> {
    let processor = options.selection.processor();
    let folder = build(processor)?;
    let binary = tools::wavesmith()?;
    let mut passed = true;
    let name = |path: &PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let whole = corpus::Selection { sample: false, ..options.selection.clone() };
    let typical = whole.narrow(launch_files(&folder)?, name);
    let by_type = options.selection.narrow(launch_files(&folder.join("types"))?, name);
    for (group, launches, may_spill) in [("typical kernels", typical, false), ("kernels by type", by_type, true)] {
        for compiler in options.compilers() {
            let check = |launch: &PathBuf| {
                let code_object = match compiler {
                    Compiler::Llc => launch.with_extension("hsaco"),
                    Compiler::Wavesmith => compile(&binary, options, launch, may_spill)?,
                };
                let script = tools::workspace().join("tests/programs/triton_checks.py");
                output(Command::new(crate::programs::PYTHON).arg(script).arg(&binary).arg(launch).arg(code_object))
            };
            let results: Vec<_> = launches.par_iter().map(check).collect();
            let maker = if compiler == Compiler::Llc { "Triton" } else { "wavesmith" };
            for (launch, result) in launches.iter().zip(&results) {
                let Err(error) = result else { continue };
                println!("WRONG {processor}/{} from {maker}: {error:#}", name(launch));
            }
            let agreed = results.iter().flatten().count();
            println!("Triton's {group} for {processor} from {maker}: {agreed} of {} agree with NumPy", results.len());
            passed &= agreed == results.len();
        }
    }
    Ok(passed)
}
