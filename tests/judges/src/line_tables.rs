//! Compiles the corpus with clang's debug information. `-g` must leave the code as it is without any, LLVM's tools must
//! accept what it writes, and every way to a code object must give the same entries and the same inlined frames.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use rayon::prelude::*;

use crate::Options;
use crate::corpus::{DEFAULT_SETS, Module, Selection};
use crate::tools::{self, llvm, output};

/// About this many addresses of each module are given to `llvm-symbolizer`.
const SYMBOLIZED_ADDRESSES: u64 = 200;

pub fn judge(options: &Options) -> Result<bool> {
    let selection = Selection { is_unoptimised: true, has_debug_info: true, ..options.selection.clone() };
    let mut modules = Vec::new();
    for set in selection.sets_or(&DEFAULT_SETS) {
        modules.extend(selection.modules(set)?);
    }
    let binary = tools::wavesmith()?;
    let check = |module: &Module| {
        let report = |error: &anyhow::Error| println!("ERROR {}/{}: {error:#}", module.set, module.name);
        Case::new(&binary, module).and_then(|case| case.check()).inspect_err(report).ok()
    };
    let inlined_counts: Vec<usize> = modules.par_iter().filter_map(check).collect();
    let inlined: usize = inlined_counts.iter().sum();
    let (passed, all) = (inlined_counts.len(), modules.len());
    println!("line tables: {passed} of {all} modules pass, with inlined frames at {inlined} addresses");
    Ok(passed == all && inlined > 0)
}

struct Case<'a> {
    binary: &'a Path,
    module: &'a Module,
    folder: PathBuf,
}

impl<'a> Case<'a> {
    fn new(binary: &'a Path, module: &'a Module) -> Result<Case<'a>> {
        let folder = tools::work_directory(&format!("line-tables/{}-{}", module.set, module.name))?;
        Ok(Case { binary, module, folder })
    }

    /// Runs a command that writes the file `name`.
    fn make(&self, name: &str, command: &mut Command) -> Result<PathBuf> {
        let path = self.folder.join(name);
        output(command.arg("-o").arg(&path)).with_context(|| format!("making {name}"))?;
        Ok(path)
    }

    fn compile(&self, name: &str, flags: &[&str], input: &Path) -> Result<PathBuf> {
        self.make(
            name,
            Command::new(self.binary).args(["compile", "--mcpu", &self.module.processor]).args(flags).arg(input),
        )
    }

    /// Returns at how many of the sampled addresses there are inlined frames.
    fn check(&self) -> Result<usize> {
        let ir = &self.module.ir;
        // LLVM's optimiser turns the variables into values, and this route reads bitcode.
        let by_llvm = self.make("optimised.bc", llvm("opt").arg("-O2").arg(ir))?;
        self.check_code("unoptimised", "-O0", ir)?;
        self.check_code("by-llvm", "-O2", &by_llvm)?;
        let object = self.check_code("direct", "-O2", ir)?;
        let inlined = self.check_routes(&object)?;
        std::fs::remove_dir_all(&self.folder)?;
        Ok(inlined)
    }

    /// Compiles the IR with its debug information and without, and returns the first object.
    fn check_code(&self, name: &str, level: &str, ir: &Path) -> Result<PathBuf> {
        let stripped = self.make(&format!("{name}.stripped.bc"), llvm("opt").arg("--strip-debug").arg(ir))?;
        let plain = self.compile(&format!("{name}.plain.o"), &["-c", level], &stripped)?;
        let object = self.compile(&format!("{name}.o"), &["-c", "-g", level], ir)?;
        for section in [".text", ".rodata"] {
            ensure!(contents(&plain, section)?.1 == contents(&object, section)?.1, "-g changes {section} of {name}.o");
        }
        verify(&object)?;
        Ok(object)
    }

    fn check_routes(&self, object: &Path) -> Result<usize> {
        let text = self.compile("direct.s", &["-S", "-g"], &self.module.ir)?;
        let target = ["-triple=amdgcn-amd-amdhsa".to_owned(), format!("-mcpu={}", self.module.processor)];
        let wave_size = self.module.asks_for_wave64.then_some("-mattr=+wavefrontsize64");
        let by_llvm =
            self.make("llvm-mc.o", llvm("llvm-mc").args(target).args(wave_size).arg("-filetype=obj").arg(&text))?;
        let mut assembler = Command::new(self.binary);
        assembler.args(["asm", "-c"]).args(wave_size.map(|flag| format!("-{flag}")));
        let by_us = self.make("asm.o", assembler.arg(&text))?;
        let linked = self.compile("linked.hsaco", &[], object)?;
        let by_lld = self.make("lld.hsaco", llvm("ld.lld").arg("-shared").arg(object))?;
        let all_by_llvm = self.make("llvm-mc.hsaco", llvm("ld.lld").arg("-shared").arg(&by_llvm))?;

        let size = contents(object, ".text")?.1.len() as u64;
        // All sections of a relocatable object start at 0, so the symbolizer may take a name from the wrong section's
        // symbols. It takes short names from the entries alone.
        let frames = symbolize(object, size, "short")?;
        for other in [&by_llvm, &by_us] {
            ensure!(entries(other)? == entries(object)?, "{} has other entries", other.display());
        }
        for other in [&by_llvm, &by_us, &linked, &by_lld, &all_by_llvm] {
            verify(other)?;
            ensure!(symbolize(other, size, "short")? == frames, "{} has other frames", other.display());
        }
        let named_frames = symbolize(&all_by_llvm, size, "linkage")?;
        for other in [&linked, &by_lld] {
            ensure!(symbolize(other, size, "linkage")? == named_frames, "{} has other symbols", other.display());
        }
        // A frame is two lines, and an empty one follows an address's last.
        Ok(frames.split("\n\n").filter(|stack| stack.lines().count() > 2).count())
    }
}

/// The address and the bytes of a section, which are none if the file lacks it.
fn contents(path: &Path, name: &str) -> Result<(u64, Vec<u8>)> {
    let bytes = std::fs::read(path)?;
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes)?;
    let Some(section) = file.section_by_name(name) else { return Ok((0, Vec::new())) };
    Ok((section.address(), section.data()?.to_vec()))
}

fn verify(path: &Path) -> Result<()> {
    let report = output(llvm("llvm-dwarfdump").args(["--verify", "--error-display=summary"]).arg(path));
    report.map(drop).with_context(|| format!("verifying {}", path.display()))
}

/// The entries and the call frames, without the line that names the file.
fn entries(path: &Path) -> Result<String> {
    let dump = output(llvm("llvm-dwarfdump").args(["--debug-info", "--debug-frame"]).arg(path))?;
    ensure!(dump.contains("DW_TAG_subprogram") && dump.contains("FDE"), "{} describes no function", path.display());
    Ok(dump.split_once('\n').unwrap_or_default().1.to_owned())
}

/// The stacks of frames at some of the first `size` bytes of code, with that kind of `names`.
fn symbolize(path: &Path, size: u64, names: &str) -> Result<String> {
    let start = contents(path, ".text")?.0;
    let step = (size / SYMBOLIZED_ADDRESSES).max(1).next_multiple_of(4);
    let addresses = (0..size).step_by(step as usize).map(|offset| format!("{:#x}", start + offset));
    output(llvm("llvm-symbolizer").arg(format!("--functions={names}")).arg("--obj").arg(path).args(addresses))
}
