//! The two compilers whose code the emulator runs.

use crate::corpus::Module;
use crate::tools::{self, llvm, output};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const PROCESSOR: &str = "gfx900";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Compiler {
    Llc,
    Wavesmith,
}

/// A compiler that is ready to run.
pub struct Toolchain {
    /// With the optimisation level, as `llc-O2`.
    pub name: String,
    level: u8,
    wavesmith: Option<PathBuf>,
    /// Compile piglit's OpenCL C, not the IR that clang has optimised.
    takes_source: bool,
}

impl Toolchain {
    pub fn new(compiler: Compiler, level: u8) -> Result<Self> {
        let (name, wavesmith) = match compiler {
            Compiler::Llc => ("llc", None),
            Compiler::Wavesmith => ("wavesmith", Some(tools::wavesmith(false)?)),
        };
        Ok(Self { name: format!("{name}-O{level}"), level, wavesmith, takes_source: false })
    }

    pub fn from_source(level: u8) -> Result<Self> {
        Ok(Self { name: format!("source-O{level}"), takes_source: true, ..Self::new(Compiler::Wavesmith, level)? })
    }

    /// Gives a code object's path. llc's are kept until the module changes.
    pub fn compile(&self, module: &Module) -> Result<PathBuf> {
        let folder = tools::work_directory(&format!("{}/{}", self.name, module.set))?;
        let [object, linked] = ["o", "hsaco"].map(|ending| folder.join(format!("{}.{ending}", module.name)));
        let level = format!("-O{}", self.level);
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        if let Some(binary) = &self.wavesmith {
            let mut compile = Command::new(binary);
            match self.takes_source {
                true => compile.arg("compile").arg(&module.source).args(crate::piglit::build_flags(module)?),
                false => compile.arg("compile").arg(&module.ir),
            };
            output(compile.arg("-o").arg(&linked).args(["--mcpu", PROCESSOR, &level]))?;
        } else if modified(&linked) < modified(&module.ir) {
            output(llvm("llc").args([&level, "-mcpu", PROCESSOR, "-filetype=obj", "-o"]).arg(&object).arg(&module.ir))?;
            output(llvm("ld.lld").arg("-shared").arg(&object).arg("-o").arg(&linked))?;
        }
        Ok(linked)
    }
}
