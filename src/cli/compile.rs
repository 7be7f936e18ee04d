//! `wavesmith compile`, and the `BuildOptions` that it shares with `run` and `report`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use wavesmith_isa::CodeObjectVersion;
use wavesmith_mc::check_triple;

use super::contraction::Contraction;
use super::io::{is_standard_stream, read_input};
use super::level::Level;
use super::output::{Inputs, Output, write_outputs};
use super::{Failure, observe, print_message, threads};
use crate::compiler::OpenedFiles;
use crate::source::Language;
use crate::{Clang, CodeObject, Compiled, Compiler, FileType, Source, Target};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith compile saxpy.cl -o saxpy.hsaco --mcpu gfx900")]
pub struct Options {
    /// LLVM IR as text or bitcode, .cl, .hip, objects or archives, to be linked together; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    inputs: Vec<PathBuf>,
    /// Where to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The processor, such as gfx900 or gfx900:xnack-, or several for a bundle [default: the one that the inputs name]
    #[arg(long, value_name = "CPU[,CPU...]", value_delimiter = ',')]
    mcpu: Vec<String>,
    /// Write assembly text instead of a code object
    #[arg(short = 'S', overrides_with = "assembly")]
    assembly: bool,
    /// Write a relocatable object instead of a code object
    #[arg(short = 'c', conflicts_with = "assembly", overrides_with = "object")]
    object: bool,
    #[command(flatten)]
    build: BuildOptions,
}

// `run` and `report` take these options too. This is no doc comment, because clap would put it at the top of their
// help.
#[derive(clap::Args)]
pub struct BuildOptions {
    /// How hard to optimise
    #[arg(short = 'O', value_enum, value_name = "LEVEL", default_value = "2", overrides_with = "level")]
    level: Level,
    /// The triple, which must be amdgcn's for HSA
    #[arg(long = "target", value_name = "TRIPLE", value_parser = |triple: &str| check_triple(triple).map(drop))]
    triple: Option<()>,
    /// The code object version, for inputs that name none [default: that of the other inputs, or 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(4..=6))]
    code_object_version: Option<u32>,
    /// Keep only the functions that the kernels need
    #[arg(long)]
    internalize: bool,
    /// Keep uninitialised variables and overruns of private arrays visible to the emulator's checks
    #[arg(long)]
    for_checks: bool,
    /// Threads to work on [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
    /// Target features, such as +wavefrontsize64, +cumode or -xnack
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// A library, as bitcode or text, of which only what is reached is linked
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// The folder of ROCm's device libraries [default: under ROCM_PATH, or in the usual places]
    #[arg(long, value_name = "DIR")]
    device_libs: Option<PathBuf>,
    /// Functions to replace by their quick and rough native forms, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    use_native: Vec<String>,
    /// Where a product may be fused into a sum
    #[arg(long, value_enum, value_name = "MODE", default_value = "on")]
    fp_contract: Contraction,
    #[command(flatten)]
    clang: ClangOptions,
    #[command(flatten)]
    observe: observe::Options,
    #[arg(skip)]
    opened_files: OpenedFiles,
}

#[derive(clap::Args)]
#[group(skip)]
struct ClangOptions {
    /// Write debug information, and have clang give it to .cl and .hip
    #[arg(short = 'g', overrides_with_all = ["debug_info", "no_debug_info"])]
    debug_info: bool,
    /// Take back an earlier -g, as clang's -g0 does
    #[arg(long, hide = true, overrides_with_all = ["debug_info", "no_debug_info"])]
    no_debug_info: bool,
    /// Define a macro for .cl and .hip
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<OsString>,
    /// Search this folder for the headers of .cl and .hip
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<OsString>,
    /// The language of the inputs, whatever their extensions
    #[arg(short = 'x', value_enum, value_name = "LANGUAGE")]
    language: Option<Language>,
    /// Pass a flag to clang; the everyday ones, such as -f*, -W*, -std=* and -include, may be given as they are
    #[arg(long = "clang-flag", value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// The clang to use [default: the first of clang-22 to clang-14, then clang, on PATH]
    #[arg(long, value_name = "PROGRAM")]
    clang: Option<PathBuf>,
}

impl BuildOptions {
    pub fn compiler(&self) -> Compiler {
        let ClangOptions { debug_info, defines, includes, flags, clang, .. } = &self.clang;
        Compiler {
            level: self.level.number(),
            size_goal: self.level.size_goal(),
            code_object_version: self.code_object_version.and_then(CodeObjectVersion::from_number),
            internalizes: self.internalize,
            for_checks: self.for_checks,
            features: self.mattr.clone(),
            line_table: *debug_info,
            libraries: self.link.clone(),
            device_libraries: self.device_libs.clone(),
            use_native: self.use_native.clone(),
            fuses_all_products: self.fp_contract == Contraction::Fast,
            fuses_no_products: self.fp_contract == Contraction::Off,
            clang: Clang {
                source_lines: false,
                debug_info: *debug_info,
                defines: defines.clone(),
                includes: includes.clone(),
                flags: flags.clone(),
                program: clang.clone(),
            },
            leaks_module: true,
            opened_files: Some(self.opened_files.clone()),
            ..Compiler::default()
        }
    }

    pub fn start_threads(&self) -> Result<(), Failure> {
        threads::start(self.threads)
    }

    /// Compiles with the dumps, timing and verification that the options ask for, and prints clang's warnings.
    pub fn compile(&self, compiler: &Compiler, sources: &[Source]) -> Result<Vec<u8>, Failure> {
        let passes: Vec<&str> = wavesmith_midend::all_pass_names().chain(wavesmith_backend_gcn::pass_names()).collect();
        let compiled = self.observe.observe(&passes, |hooks| Ok(compiler.compile_with(sources, hooks)?))?;
        Ok(print_warnings(compiled))
    }

    pub fn read_sources(&self, paths: &[PathBuf]) -> Result<Vec<Source>, Failure> {
        let read = |path: &PathBuf| match self.clang.language {
            Some(_) if is_standard_stream(path) => Err(Failure::usage("clang's sources must be files")),
            Some(language) => Ok(Source::for_clang(path, language)),
            None if is_standard_stream(path) => read_input(path),
            None => Ok(Source::file(path)?),
        };
        let sources = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if sources.iter().all(|source| source.language().is_none()) {
            let changes_code = |flag: &&String| {
                ["-f", "-m", "-cl-"].iter().any(|start| flag.starts_with(start)) && !flag.eq_ignore_ascii_case("-fpic")
            };
            for flag in self.clang.flags.iter().filter(changes_code) {
                print_message(&format!("warning: {flag} does nothing, since no input goes through clang"));
            }
        }
        Ok(sources)
    }

    /// The files that no output may replace: the sources, the libraries and headers that were read, the `--clang`
    /// program, and any file that a clang flag may name.
    pub fn inputs<'a>(&'a self, sources: impl IntoIterator<Item = &'a PathBuf>) -> Inputs {
        let named = sources.into_iter().chain(&self.link).chain(&self.clang.clang);
        // Clang does not list a header that `-include` names, and other flags name files too. So every flag is taken
        // for a possible path.
        let in_flags = self.clang.flags.iter().map(|flag| {
            let joined = ["--include=", "--imacros=", "-include", "-imacros"];
            PathBuf::from(joined.iter().find_map(|start| flag.strip_prefix(start)).unwrap_or(flag))
        });
        let in_flags = in_flags.filter(|path| !is_standard_stream(path));
        Inputs::of(named.cloned().chain(in_flags).chain(self.opened_files.paths()))
    }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let targets: Vec<Target> = options.mcpu.iter().map(|name| parse_target(name)).collect::<Result<_, _>>()?;
    let (output, flag) = match (options.assembly, options.object) {
        (true, _) => (FileType::Assembly, "-S"),
        (_, true) => (FileType::Object, "-c"),
        _ => (FileType::CodeObject, ""),
    };
    if output != FileType::CodeObject && targets.len() > 1 {
        return Err(Failure::usage(format_args!("{flag} takes one processor, since a bundle holds code objects")));
    }
    options.build.start_threads()?;
    let sources = options.build.read_sources(&options.inputs)?;
    if options.assembly && sources.iter().any(|source| CodeObject::is_elf(&source.bytes)) {
        return Err(Failure::usage("-S takes no objects; `wavesmith disasm` prints their code"));
    }
    let bytes = options.build.compile(&Compiler { targets, output, ..options.build.compiler() }, &sources)?;
    write_outputs(&options.build.inputs(&options.inputs), &[Output::new(&options.output, &bytes)])
}

/// Prints clang's warnings, and returns the compiled bytes.
pub fn print_warnings(compiled: Compiled) -> Vec<u8> {
    compiled.warnings.lines().for_each(print_message);
    compiled.bytes
}

pub fn parse_target(name: &str) -> Result<Target, Failure> {
    name.parse().map_err(Failure::input)
}

/// Whether the extension is that of a file that `compile` takes.
pub fn is_source(path: &Path) -> bool {
    Language::of(path).is_some()
        || path
            .extension()
            .is_some_and(|ending| ["ll", "bc", "o", "a"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
