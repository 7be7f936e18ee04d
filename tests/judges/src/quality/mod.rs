//! `cargo quality`: how good our code is, against llc's for the same IR. `docs/performance.md` gives the method.

mod cache;
mod figures;
pub mod issue_rates;
mod report;
mod workload;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rayon::prelude::*;
use wavesmith_isa::{Features, Processor};

use crate::compiler::{Compiler, Toolchain, llc_refusal};
use crate::corpus::{DEFAULT_PROCESSOR, DEFAULT_SETS, Module, Selection};
use crate::tools::{self, llvm, output};
use crate::triton;
use figures::Figures;
use workload::{Run, Workload};

/// The set of Triton's kernels. They are compared with Triton's own code, since llc cannot read their IR.
const TRITON: &str = "triton";

#[derive(clap::Args)]
pub struct Options {
    /// The processor
    #[arg(long, value_name = "CPU", default_value = DEFAULT_PROCESSOR, value_parser = |name: &str| Processor::named(name).map(|row| row.name))]
    mcpu: &'static str,
    /// Sets of the corpus [default: all]
    #[arg(long = "set", value_name = "SET", value_delimiter = ',', value_parser = [&DEFAULT_SETS[..], &[TRITON]].concat())]
    sets: Vec<String>,
    /// Only the modules whose name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Only every eighth module
    #[arg(long)]
    sample: bool,
    /// Only the modules that have workloads
    #[arg(long)]
    workloads: bool,
    /// Run nothing: only registers, scratch and static instructions
    #[arg(long = "static", conflicts_with = "workloads")]
    is_static: bool,
    /// Also write a line for every kernel, with tabs between the figures
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
}

/// A value for our code, then one for the other compiler's.
type Pair<T> = [T; 2];

struct Kernel {
    set: String,
    /// The name, as `module/kernel`.
    name: String,
    figures: Pair<Figures>,
    /// The instructions executed in the kernel's workloads, or in its piglit cases.
    executed: Option<Pair<u64>>,
    runs: Vec<(String, Pair<Run>)>,
}

#[derive(Default)]
struct Findings {
    kernels: Vec<Kernel>,
    /// The number of modules that llc does not compile, or that need images which the processor lacks.
    left_out: usize,
    failures: Vec<String>,
}

fn modules(selection: &Selection) -> Result<Vec<Module>> {
    let mut modules = Vec::new();
    let processor = selection.processor();
    for set in selection.sets_or(&[&DEFAULT_SETS[..], &[TRITON]].concat()) {
        if set != TRITON {
            modules.extend(selection.modules(set)?);
        } else if triton::PROCESSORS.contains(&processor) {
            let module = |source: PathBuf| Module {
                processor: processor.to_owned(),
                asks_for_wave64: false,
                set: TRITON.to_owned(),
                name: source.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
                ir: source.with_extension("ll"),
                source,
            };
            let all = triton::launch_files(&triton::build(processor)?)?.into_iter().map(module).collect();
            modules.extend(selection.narrow(all, |module: &Module| module.name.clone()));
        }
    }
    Ok(modules)
}

/// Whether the module uses images on a processor that has none, which llc does not refuse.
fn needs_missing_images(module: &Module) -> Result<bool> {
    let has_images = Processor::named(&module.processor)?.has(Features::IMAGES);
    Ok(!has_images && std::fs::read_to_string(&module.ir)?.contains("@llvm.amdgcn.image."))
}

fn work_file(module: &Module, extension: &str) -> Result<PathBuf> {
    let folder = tools::work_directory(&format!("quality/{}/{}", module.processor, module.set))?;
    Ok(folder.join(format!("{}.{extension}", module.name)))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// The other compiler's code object, or `None` if the module cannot be compiled for this processor.
fn their_code(module: &Module) -> Result<Option<Vec<u8>>> {
    let refusal = work_file(module, "refused")?;
    let path = if module.set == TRITON {
        module.ir.with_extension("hsaco")
    } else if modified(&refusal) > modified(&module.ir) || needs_missing_images(module)? {
        return Ok(None);
    } else if let Some(cause) = llc_refusal(module) {
        std::fs::write(refusal, cause)?;
        return Ok(None);
    } else {
        Toolchain::new(Compiler::Llc, 2)?.compile(module)?
    };
    Ok(Some(std::fs::read(path)?))
}

fn our_code(binary: &Path, module: &Module) -> Result<Vec<u8>> {
    let object = work_file(module, "o")?;
    let linked = work_file(module, "hsaco")?;
    let before = std::fs::read(&object).ok().filter(|_| modified(&linked) >= modified(&object));
    let flags = ["llc", "-j", "1", "-O2", "-mcpu", &module.processor, "-filetype=obj", "-o"];
    output(Command::new(binary).args(flags).arg(&object).arg(&module.ir))?;
    if before != Some(std::fs::read(&object)?) {
        output(llvm("ld.lld").args(["-shared", "--threads=1"]).arg(&object).arg("-o").arg(&linked))?;
    } else {
        std::fs::File::options().write(true).open(&linked)?.set_modified(SystemTime::now())?;
    }
    Ok(std::fs::read(linked)?)
}

fn measure(binary: &Path, module: &Module, workloads: &[Workload], options: &Options) -> Result<Findings> {
    let Some(theirs) = their_code(module)? else { return Ok(Findings { left_out: 1, ..Findings::default() }) };
    let code = [our_code(binary, module)?, theirs];
    let ours = figures::of(&code[0]).context("our code")?;
    let theirs = figures::of(&code[1]).context("llc's code")?;
    let mut findings = Findings::default();
    let cases = if module.set.starts_with("piglit") && !options.is_static {
        [cache::piglit_counts(module, &code, 0)?, cache::piglit_counts(module, &code, 1)?]
    } else {
        Default::default()
    };
    if let Some(case) = cases[0].iter().zip(&cases[1]).position(|(ours, theirs)| ours.is_none() && theirs.is_some()) {
        findings.failures.push(format!("{}/{}: case {case} fails from our code only", module.set, module.name));
    }
    for (index, (name, their_figures)) in theirs.iter().enumerate() {
        let (_, our_figures) =
            ours.iter().find(|(our_name, _)| our_name == name).with_context(|| format!("we lack {name}"))?;
        let passed = cases[0].iter().zip(&cases[1]).filter_map(|(ours, theirs)| ours.zip(*theirs));
        let mut counts: Vec<Pair<u64>> =
            passed.filter(|&(_, (kernel, _))| kernel == index).map(|((_, ours), (_, theirs))| [ours, theirs]).collect();
        let mut runs = Vec::new();
        for workload in workloads.iter().filter(|workload| workload.is_of(module)) {
            if workload.kernel_among(theirs.iter().map(|(name, _)| name.as_str()))? != name {
                continue;
            }
            match workload.compare(module, &code) {
                Ok(pair) => runs.push((workload.name.clone(), pair)),
                Err(error) => findings.failures.push(format!("{}: {error:#}", workload.name)),
            }
        }
        counts.extend(runs.iter().map(|(_, pair)| pair.map(|run| run.instructions)));
        findings.kernels.push(Kernel {
            set: module.set.clone(),
            name: format!("{}/{name}", module.name),
            figures: [*our_figures, *their_figures],
            executed: counts.into_iter().reduce(|sum, pair| [sum[0] + pair[0], sum[1] + pair[1]]),
            runs,
        });
    }
    Ok(findings)
}

/// Prints the comparison, and returns whether all our code compiled and gave the right results. A missed target is only
/// shown.
pub fn run(options: &Options) -> Result<bool> {
    tools::require_llvm()?;
    let binary = tools::wavesmith()?;
    let workloads = if options.is_static { Vec::new() } else { Workload::all()? };
    let mut sets = options.sets.clone();
    if options.workloads && sets.is_empty() {
        sets = Workload::sets(&workloads);
    }
    let filter = options.filter.clone();
    let processor = Some(options.mcpu.to_owned());
    let mut modules = modules(&Selection { sets, filter, sample: options.sample, processor, ..Selection::default() })?;
    modules.retain(|module| !options.workloads || workloads.iter().any(|workload| workload.is_of(module)));
    anyhow::ensure!(!modules.is_empty(), "no module is selected");
    let results: Vec<_> = modules.par_iter().map(|module| measure(&binary, module, &workloads, options)).collect();
    let mut all = Findings::default();
    for (module, result) in modules.iter().zip(results) {
        match result {
            Ok(findings) => {
                all.kernels.extend(findings.kernels);
                all.failures.extend(findings.failures);
                all.left_out += findings.left_out;
            }
            Err(error) => all.failures.push(format!("{}/{}: {error:#}", module.set, module.name)),
        }
    }
    report::print(options.mcpu, &all);
    if let Some(path) = &options.table {
        std::fs::write(path, report::table(&all.kernels))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(all.failures.is_empty())
}
