//! The corpus: third-party kernels as LLVM IR, built on demand and never committed.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wavesmith_isa::Processor;

use crate::tools;

/// The sets that a suite takes when none is named.
pub const DEFAULT_SETS: [&str; 8] =
    ["piglit", "piglit-gen", "clblast", "darktable", "hashcat", "pocl", "rocprim", "rocrand"];
/// The sets that `build_ai.py` makes, each with the processors that have it.
pub const AI_SETS: [(&str, &[&str]); 6] = [
    ("hip", &["gfx942", "gfx1100"]),
    ("triton-ai", &["gfx942", "gfx950", "gfx1100", "gfx1201"]),
    ("iree", &["gfx942", "gfx1100"]),
    ("tinygrad", &["gfx942", "gfx950", "gfx1100", "gfx1201"]),
    ("zig", &["gfx1100"]),
    ("rust", &["gfx1100"]),
];
/// The corpus of this processor is at the top of the corpus folder. That of any other is in a subfolder of its name.
pub const DEFAULT_PROCESSOR: &str = "gfx900";
const SAMPLE_STEP: usize = 8;

#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// A set of the corpus; `piglit-gen-rest` is the generated tests that `piglit-gen` leaves out
    #[arg(long = "set", value_name = "SET", value_parser = [all_sets(), vec!["piglit-gen-rest"]].concat())]
    pub sets: Vec<String>,
    /// Only the modules whose name contains this
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Only every eighth module, and fewer random instructions
    #[arg(long)]
    pub sample: bool,
    /// On RDNA, modules made for waves of 64
    #[arg(long = "wave64")]
    pub asks_for_wave64: bool,
    #[arg(skip)]
    pub processor: Option<String>,
    /// Whether to take the IR as the front end makes it, before any of LLVM's passes.
    #[arg(skip)]
    pub is_unoptimised: bool,
    /// Whether the IR has debug information.
    #[arg(skip)]
    pub has_debug_info: bool,
}

pub struct Module {
    pub processor: String,
    /// Whether the module's functions have the feature `wavefrontsize64`.
    pub asks_for_wave64: bool,
    pub set: String,
    pub name: String,
    pub ir: PathBuf,
    /// The IR from which LLVM's optimiser makes `ir`, where both are wanted.
    pub unoptimised: Option<PathBuf>,
    /// The OpenCL source, for the sets that have one.
    pub source: PathBuf,
}

/// The default sets, and then the AI sets.
pub fn all_sets() -> Vec<&'static str> {
    [&DEFAULT_SETS[..], &AI_SETS.map(|(name, _)| name)].concat()
}

pub fn is_ai_set(set: &str) -> bool {
    AI_SETS.iter().any(|&(name, _)| name == set)
}

fn variant_name(processor: &str, asks_for_wave64: bool) -> String {
    format!("{processor}{}", if asks_for_wave64 { "-wave64" } else { "" })
}

impl Module {
    /// The processor's name, with the wave size if that is not its default.
    pub fn variant(&self) -> String {
        variant_name(&self.processor, self.asks_for_wave64)
    }

    /// The folder of its processor's corpus.
    pub fn corpus(&self) -> &Path {
        self.ir.ancestors().nth(2).expect("a module lies in a set of a corpus")
    }

    /// The clang flags with which a piglit module of the corpus was built.
    pub fn piglit_build_flags(&self) -> Result<Vec<String>> {
        let source = std::fs::read_to_string(&self.source)?;
        let setting = |key: &str| {
            let value = source
                .lines()
                .rev()
                .find_map(|line| line.trim_start().strip_prefix(key)?.trim_start().strip_prefix(':'));
            value.and_then(|value| value.split('#').next()).unwrap_or_default().trim()
        };
        let version = if setting("clc_version_min") == "20" { "-cl-std=CL2.0" } else { "" };
        let flags = format!("-w -Wno-incompatible-pointer-types -cl-std=CL1.2 {} {version}", setting("build_options"));
        Ok(flags.split_whitespace().map(String::from).collect())
    }
}

impl Selection {
    pub fn processor(&self) -> &str {
        self.processor.as_deref().unwrap_or(DEFAULT_PROCESSOR)
    }

    /// Whether wave64 was asked for on a processor whose default is wave32.
    fn needs_wave64(&self) -> bool {
        self.asks_for_wave64 && Processor::named(self.processor()).is_ok_and(|processor| processor.wave_size != 64)
    }

    /// The [`Module::variant`] of the selected modules.
    pub fn variant(&self) -> String {
        variant_name(self.processor(), self.needs_wave64())
    }

    /// The same processor and wave size, without the sets, the filter and the sampling.
    pub fn unfiltered(&self) -> Self {
        Self { processor: self.processor.clone(), asks_for_wave64: self.asks_for_wave64, ..Self::default() }
    }

    pub fn sets_or<'a>(&'a self, defaults: &[&'a str]) -> Vec<&'a str> {
        if self.sets.is_empty() { defaults.to_vec() } else { self.sets.iter().map(String::as_str).collect() }
    }

    pub fn has_set(&self, set: &str) -> bool {
        let row = AI_SETS.iter().find(|&&(name, _)| name == set);
        row.is_none_or(|(_, processors)| processors.contains(&self.variant().as_str()))
    }

    /// The selected modules of a set. There are none if the processor does not have the set.
    pub fn modules(&self, set: &str) -> Result<Vec<Module>> {
        if !self.has_set(set) {
            return Ok(Vec::new());
        }
        let (root, is_sample) = if is_ai_set(set) { (self.build_ai(set)?, false) } else { self.build(set)? };
        let suffix = if is_ai_set(set) && self.is_unoptimised { ".raw" } else { ".ll" };
        let mut names = Vec::new();
        for entry in std::fs::read_dir(root.join(set))? {
            names.extend(entry?.file_name().to_string_lossy().strip_suffix(suffix).map(str::to_owned));
        }
        names.sort();
        let module = |name: String| Module {
            processor: self.processor().to_owned(),
            asks_for_wave64: self.needs_wave64(),
            set: set.to_owned(),
            ir: root.join(format!("{set}/{name}{suffix}")),
            unoptimised: None,
            source: root.join(format!("src/{set}/{name}.cl")),
            name,
        };
        let rest = Self { sample: self.sample && !is_sample, ..self.clone() };
        Ok(rest.narrow(names, String::clone).into_iter().map(module).collect())
    }

    /// Applies `--filter` and `--sample`.
    pub fn narrow<T>(&self, mut items: Vec<T>, name: impl Fn(&T) -> String) -> Vec<T> {
        items.retain(|item| self.filter.as_ref().is_none_or(|text| name(item).contains(text)));
        items.into_iter().step_by(if self.sample { SAMPLE_STEP } else { 1 }).collect()
    }

    /// Builds a set if it is missing. Returns the folder that holds it, and whether that has only the sample. For a
    /// processor other than the default, or with debug information, a whole set is not built just to take a sample of it.
    fn build(&self, set: &str) -> Result<(PathBuf, bool)> {
        let top = folder()?;
        let processor = self.processor();
        let variant = self.variant();
        let whole = if processor == DEFAULT_PROCESSOR { top.clone() } else { top.join(&variant) };
        let whole = if self.is_unoptimised { whole.join("unoptimised") } else { whole };
        let whole = if self.has_debug_info { whole.join("debug") } else { whole };
        let is_built = |root: &Path| root.join(set).join("complete").exists();
        let may_be_sample = self.has_debug_info || processor != DEFAULT_PROCESSOR && !self.is_unoptimised;
        let is_sample = self.sample && may_be_sample && !is_built(&whole);
        let sample = top.join(format!("{variant}{}-sample", if self.has_debug_info { "-debug" } else { "" }));
        let root = if is_sample { sample } else { whole };
        if !is_built(&root) {
            eprintln!("building the set {set} in {}", root.display());
            let mut command = Command::new("python3");
            command.arg(tools::workspace().join("tests/corpus/build_corpus.py")).arg(&root);
            command.args(["--set", set, "--mcpu", processor, "--packages"]).arg(top.join("packages"));
            command.args(self.needs_wave64().then_some("--wave64"));
            command.args(self.is_unoptimised.then_some("--unoptimised"));
            command.args(self.has_debug_info.then_some("--debug"));
            let status = command.args(is_sample.then(|| format!("--every={SAMPLE_STEP}"))).status();
            let status = status.with_context(|| format!("cannot run python3; {}", tools::INSTALL))?;
            ensure!(status.success(), "cannot build the set {set}; {}", tools::INSTALL);
        }
        Ok((root, is_sample))
    }

    /// Builds an AI set if it is missing, and returns the folder that holds it.
    fn build_ai(&self, set: &str) -> Result<PathBuf> {
        let top = folder()?;
        let root = top.join(self.processor());
        if !root.join(set).join("complete").exists() {
            eprintln!("building the set {set} in {}", root.display());
            let mut command = Command::new("python3");
            command.arg(tools::workspace().join("tests/corpus/build_ai.py")).arg(&top);
            command.args(["--set", set, "--mcpu", self.processor(), "--wavesmith"]).arg(tools::wavesmith()?);
            let status = command.status().with_context(|| format!("cannot run python3; {}", tools::INSTALL))?;
            ensure!(status.success(), "cannot build the set {set}; {}", tools::INSTALL);
        }
        Ok(root)
    }
}

pub fn folder() -> Result<PathBuf> {
    match std::env::var_os("WAVESMITH_CORPUS") {
        Some(path) => Ok(PathBuf::from(path)),
        None => Ok(tools::target_directory()?.join("corpus")),
    }
}
