//! The two compilers whose code the emulator runs.

use crate::corpus::{Module, USUAL_PROCESSOR};
use crate::tools::{self, llvm, output};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use wavesmith_isa::{Features, Processor};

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

    pub fn is_ours(&self) -> bool {
        self.wavesmith.is_some()
    }

    /// Holds `SET/NAME.hsaco`. llc's code lies with the corpus, and is kept until the module changes.
    pub fn folder(&self, module: &Module) -> Result<PathBuf> {
        match self.wavesmith {
            Some(_) => tools::work_directory(&format!("{}/{}", self.name, module.variant())),
            None => Ok(module.corpus().join(&self.name)),
        }
    }

    /// Gives a code object's path.
    pub fn compile(&self, module: &Module) -> Result<PathBuf> {
        let folder = self.folder(module)?.join(&module.set);
        std::fs::create_dir_all(&folder)?;
        let linked = folder.join(format!("{}.hsaco", module.name));
        let (level, processor) = (format!("-O{}", self.level), module.processor.as_str());
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        if let Some(binary) = &self.wavesmith {
            let mut compile = Command::new(binary);
            match self.takes_source {
                true => compile.arg("compile").arg(&module.source).args(crate::piglit::build_flags(module)?),
                false => compile.arg("compile").arg(&module.ir),
            };
            output(compile.arg("-o").arg(&linked).args(["--mcpu", processor, &level]))?;
        } else if modified(&linked) < modified(&module.ir) {
            // Several runs may share a corpus, so a file gets its name only once it is whole.
            let [object, fresh] =
                ["o", "new"].map(|ending| linked.with_extension(format!("{}.{ending}", std::process::id())));
            let mut llc = llvm("llc");
            llc.args(module.asks_for_wave64.then_some("-mattr=+wavefrontsize64"));
            output(llc.args([&level, "-mcpu", processor, "-filetype=obj", "-o"]).arg(&object).arg(&module.ir))
                .context(LlcFails)?;
            output(llvm("ld.lld").arg("-shared").arg(&object).arg("-o").arg(&fresh))?;
            std::fs::remove_file(object)?;
            std::fs::rename(fresh, &linked)?;
        }
        Ok(linked)
    }
}

#[derive(Debug)]
struct LlcFails;

impl std::fmt::Display for LlcFails {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("llc does not compile it")
    }
}

/// Why a module does not count, if llc cannot compile it. The usual processor's are all known to compile. Where
/// there are no images, llc still emits instructions for them, or drops them.
pub fn llc_refusal(module: &Module) -> Option<String> {
    let uses_images = |source: String| ["read_image", "write_image"].iter().any(|call| source.contains(call));
    let lacks_images = Processor::named(&module.processor).is_ok_and(|processor| !processor.has(Features::IMAGES));
    if lacks_images && std::fs::read_to_string(&module.source).is_ok_and(uses_images) {
        return Some("the processor has no images".to_owned());
    }
    let compile = || Toolchain::new(Compiler::Llc, 2)?.compile(module);
    let error = (module.processor != USUAL_PROCESSOR).then(compile)?.err().filter(|error| error.is::<LlcFails>())?;
    format!("{error:#}").lines().next().map(|line| line.chars().take(160).collect())
}
