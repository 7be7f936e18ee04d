//! Checks that LLVM's machine verifier, wait pass and hazard passes find nothing to add to our finished code. This
//! module gathers and compiles the inputs; `tests/programs/llvm_passes.py` runs the passes, and lists what they may
//! add.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavesmith_fuzz::{Flavour, generate};
use wavesmith_isa::{Features, Flags, Opcode, Processor, Target};

use crate::corpus::{DEFAULT_SETS, Selection};
use crate::targets::{Mode, report, script};
use crate::tools::{self, INSTALL, llvm, output};
use crate::{Options, triton};

const PROCESSORS: [&str; 14] = [
    "gfx600", "gfx701", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];
const WAVE_64: &str = "+wavefrontsize64";
/// The folders of the project's own inputs, which every target gets. A full run compiles them at `-O0` too.
const FOLDERS: [&str; 2] = ["tests/kernels", "tests/lit/hardware"];
/// How many random kernels each target gets, in a whole run and in a sample.
const RANDOM_KERNELS: u64 = 24;
const SAMPLED_RANDOM_KERNELS: u64 = 3;

struct Input {
    name: String,
    text: String,
    level: u8,
}

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let table = opcode_table()?;
    let mut passed = check_early_clobbers(&std::fs::read_to_string(&table)?);
    let modes = Mode::all(options, &PROCESSORS, &[(Features::WAVE_MODES, WAVE_64)])?;
    let corpus = corpus_modules(options)?;
    // Unless processors are named, the modules are dealt out among the targets.
    let step = if options.mcpu.is_empty() { modes.len() } else { 1 };
    let mut jobs = Vec::new();
    for (index, mode) in modes.iter().enumerate() {
        let mut inputs = own_inputs(options, mode, index as u64)?;
        for path in corpus.iter().skip(index % step).step_by(step).chain(&triton_kernels(options, mode)?) {
            inputs.push(read_input(path, options.level)?);
        }
        jobs.push((mode, inputs));
    }
    let check = |(mode, inputs): &(&Mode, Vec<Input>)| {
        let folder = tools::work_directory(&format!("llvm-passes/{}", mode.name()))?;
        let files: Vec<_> = inputs.iter().map(|input| compile(&binary, mode, input, &folder)).collect::<Result<_>>()?;
        let mut command = script("llvm_passes.py");
        command.arg(Path::new(llvm("llc").get_program()).parent().context("llc lies in no folder")?);
        let refused = files.iter().filter(|file| file.is_none()).count();
        command.arg(&table).arg(mode.name()).arg(format!("--refused={refused}"));
        report(command.args(files.into_iter().flatten()))
    };
    passed &= !jobs.par_iter().map(check).collect::<Result<Vec<bool>>>()?.contains(&false);
    Ok(passed)
}

/// Builds and runs `llvm_opcodes.cpp`, and returns the path of the file with its output.
fn opcode_table() -> Result<PathBuf> {
    let folder = tools::work_directory("llvm-passes")?;
    let program = folder.join("llvm_opcodes");
    let table = folder.join("opcodes.txt");
    let flags = output(llvm("llvm-config").args(["--cxxflags", "--ldflags", "--libs"]))?;
    let mut compiler = llvm("clang++");
    compiler.arg(tools::workspace().join("tests/programs/llvm_opcodes.cpp")).args(flags.split_whitespace());
    output(compiler.arg("-o").arg(&program)).context(INSTALL)?;
    std::fs::write(&table, output(&mut Command::new(program))?)?;
    Ok(table)
}

/// Every instruction of ours whose result LLVM's table marks as early-clobber must be so in our table.
fn check_early_clobbers(table: &str) -> bool {
    // These words tell apart the variants of one instruction. Those with `gfx11` or `ec` depend on a feature, and the
    // machine verifier has their rules.
    let variants = ["e64", "vgprcd", "twoaddr", "threeaddr", "w32", "w64", "TIED", "f4", "f6", "f8"];
    let targets: Vec<Target> = Processor::all().iter().map(Target::new).collect();
    let mut marked = std::collections::BTreeSet::new();
    for row in table.lines().map(|line| line.split(';').collect::<Vec<_>>()) {
        if row[4].split(' ').next().is_some_and(|result| result.ends_with(":1")) {
            let words: Vec<&str> = row[0].split('_').filter(|word| !variants.contains(word)).collect();
            let mnemonic = words.join("_").to_ascii_lowercase();
            marked.extend(targets.iter().find_map(|target| Opcode::named(&mnemonic, target)));
        }
    }
    let is_early = |opcode: &&Opcode| opcode.has(Flags::EARLY_CLOBBER | Flags::MATRIX | Flags::WAVE_MATRIX);
    let (agreed, missed): (Vec<&Opcode>, Vec<&Opcode>) = marked.iter().partition(is_early);
    for opcode in &missed {
        println!("WRONG {}: LLVM marks its result as early-clobber", opcode.info().mnemonic);
    }
    println!("early-clobber results: {} of LLVM's {} are so in our table", agreed.len(), marked.len());
    missed.is_empty() && !agreed.is_empty()
}

/// The IR files of the corpus. The default processor's serve every target, since the code is not run.
fn corpus_modules(options: &Options) -> Result<Vec<PathBuf>> {
    let selection = Selection { asks_for_wave64: false, ..options.selection.clone() };
    let mut paths = Vec::new();
    for set in selection.sets_or(&DEFAULT_SETS) {
        paths.extend(selection.modules(set)?.into_iter().map(|module| module.ir));
    }
    Ok(paths)
}

fn triton_kernels(options: &Options, mode: &Mode) -> Result<Vec<PathBuf>> {
    let processors = if options.selection.sample { triton::SAMPLED_PROCESSORS } else { &triton::PROCESSORS };
    if mode.feature.is_some() || !processors.contains(&mode.processor.name) || !options.selection.sets.is_empty() {
        return Ok(Vec::new());
    }
    let folder = triton::build(mode.processor.name)?;
    let launches = [triton::launch_files(&folder)?, triton::launch_files(&folder.join("types"))?].concat();
    let launches = options.selection.narrow(launches, |path| path.display().to_string());
    Ok(launches.iter().map(|launch| launch.with_extension("ll")).collect())
}

fn own_inputs(options: &Options, mode: &Mode, index: u64) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for folder in FOLDERS {
        for entry in std::fs::read_dir(tools::workspace().join(folder))? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "ll") {
                continue;
            }
            let input = read_input(&path, options.level)?;
            if has_foreign_assembly(&input.text, mode) {
                continue;
            }
            inputs.push(input);
            if !options.selection.sample && options.level > 0 {
                inputs.push(read_input(&path, 0)?);
            }
        }
    }
    let wave_size = if mode.feature == Some(WAVE_64) { 64 } else { mode.processor.wave_size };
    let target = Target::new(mode.processor.in_mode(wave_size, mode.processor.is_wgp_mode()).context("no such mode")?);
    let count = if options.selection.sample { SAMPLED_RANDOM_KERNELS } else { RANDOM_KERNELS };
    for seed in index * count..(index + 1) * count {
        let text = generate(seed, target).text(Flavour::Device);
        inputs.push(Input { name: format!("seed-{seed}"), text, level: options.level });
    }
    inputs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(inputs)
}

/// Whether a kernel has inline assembly, and names the processors that it was written for, but not this one.
fn has_foreign_assembly(text: &str, mode: &Mode) -> bool {
    let named = text.lines().find_map(|line| line.strip_prefix("; Processors:"));
    text.contains(" asm ") && named.is_some_and(|names| !names.contains(mode.processor.name))
}

/// Reads a module, and takes away its processor and features.
fn read_input(path: &Path, level: u8) -> Result<Input> {
    let text = std::fs::read_to_string(path)?.replace("\"target-cpu\"", "\"old-cpu\"");
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    let name = format!("{}-{}-O{level}", folder.display(), path.file_stem().unwrap_or_default().display());
    Ok(Input { name, text: text.replace("\"target-features\"", "\"old-features\""), level })
}

/// Compiles an input. Returns the path of the assembly, or `None` if the target lacks something that the module needs.
fn compile(binary: &Path, mode: &Mode, input: &Input, folder: &Path) -> Result<Option<PathBuf>> {
    let [source, assembly] = ["ll", "s"].map(|extension| folder.join(format!("{}.{extension}", input.name)));
    std::fs::write(&source, &input.text)?;
    let mut command = Command::new(binary);
    command.args(["llc", "-j1", &format!("-O{}", input.level), &format!("-mcpu={}", mode.processor.name)]);
    command.args(mode.feature.map(|feature| format!("-mattr={feature}")));
    match output(command.arg(&source).arg("-o").arg(&assembly)) {
        Ok(_) => Ok(Some(assembly)),
        Err(error) if tools::is_refusal(&error) => Ok(None),
        Err(error) => Err(error.context(format!("{} for {}", input.name, mode.name()))),
    }
}
