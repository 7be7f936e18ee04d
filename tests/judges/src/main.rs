//! `cargo judges`, `cargo quality` and the benchmarks: everything that needs LLVM's tools or third-party kernels.
//!
//! A judge is a test suite that compares Wavesmith with an independent reference. Each suite's `judge` function returns
//! whether it passed, and an error if it could not be run.

mod aiter;
mod assembly;
mod attributes;
mod benchmark;
mod bitcode;
mod bundles;
mod c_programs;
mod comgr;
mod compiler;
mod corpus;
mod coverage;
mod descriptors;
mod disassembly;
mod emulator_benchmark;
mod encoding;
mod filecheck;
mod interop;
mod interpreter;
mod intrinsics;
mod line_tables;
mod linking;
mod llvm_mc;
mod llvm_passes;
mod llvm_tests;
mod machine_ir;
mod math_flags;
mod memory_model;
mod peak_rates;
mod piglit;
mod programs;
mod quality;
mod random_instruction;
mod sgemm;
mod shaders;
mod targets;
mod text;
mod tools;
mod triton;
mod unchanged;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use compiler::Compiler;
use corpus::{DEFAULT_PROCESSOR, Selection};

#[derive(Parser)]
#[command(bin_name = "cargo")]
enum Task {
    /// Hold Wavesmith against LLVM's tools and piglit
    #[command(override_usage = "cargo judges [OPTIONS] [SUITE]...")]
    Judge(Options),
    /// Compare compile time and memory with llc's
    Benchmark(benchmark::Options),
    /// Compare the emulator's speed with Oclgrind's and PoCL's
    EmulatorBenchmark,
    /// Compare registers, instructions and modelled cycles with LLVM's
    Quality(quality::Options),
    /// Stands in for FileCheck while the filecheck suite runs
    #[command(hide = true, disable_help_flag = true)]
    CompareFilecheck {
        log: std::path::PathBuf,
        wavesmith: std::path::PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Suite {
    /// Every instruction encodes, decodes and prints as llvm-mc does
    Encoding,
    /// llc's code assembles as with llvm-mc, and disassembles as with llvm-objdump
    Disassembly,
    /// The files of LLVM's tests of its assembler give the bytes that llvm-mc gives
    LlvmMc,
    /// We accept the RUN lines of LLVM's tests that llc accepts
    RunLines,
    /// We compile every intrinsic that llc compiles
    IntrinsicLists,
    /// The registers and PAL metadata of shaders are llc's
    ShaderSettings,
    /// Random pixel shaders export what llc's code does
    Shaders,
    /// ELF flags and kernel descriptors agree with llc's on every processor
    Descriptors,
    /// An attribute that changes llc's descriptor or metadata changes ours, or is refused
    Attributes,
    /// A call's fast-math flags leave the math library inside its callee alone
    MathFlags,
    /// piglit's kernels give piglit's values on the emulator
    Piglit,
    /// Each wait or s_nop taken out of llc's code is reported, or is needless
    Removals,
    /// LLVM's machine verifier, wait pass and hazard passes add nothing to our code
    LlvmPasses,
    /// Atomics and fences have the waits and cache controls that llc's have
    MemoryModel,
    /// -g leaves the code alone, and LLVM's tools accept and read its debug information
    LineTables,
    /// CLBlast's sgemm multiplies two matrices
    Sgemm,
    /// LLVM's tools agree with our assembly text and read our objects
    Assembly,
    /// Going on from machine IR text gives the assembly of a straight run
    MachineIr,
    /// Hashes, linear algebra, image filters and sorts agree with hashlib, NumPy and PoCL
    Programs,
    /// Triton's kernels agree with NumPy; its own code objects count as llc's
    Triton,
    /// Matrix, conversion and dot product intrinsics give the bits that llc's code gives
    Intrinsics,
    /// The timing model's issue rates agree with llvm-mca's on the workloads' hot loops
    IssueRates,
    /// The timing model reaches AMD's published peak rates, and AMD's hand-written matrix products come near them
    PeakRates,
    /// AMD's hand-written kernels give the right values, and no check reports an error in them
    Aiter,
    /// Our functions and llc's call each other
    Interop,
    /// Kernels that we link from objects run as those from ld.lld do
    Linking,
    /// clang-offload-bundler and we read each other's bundles, and we read rocRAND's
    Bundles,
    /// AMD's comgr reads our code objects and bundles
    Comgr,
    /// The IR interpreter agrees with lli on random kernels
    Interpreter,
    /// Random C programs give on the emulator what they give on the host
    CPrograms,
    /// Bitcode reads as its text does
    Bitcode,
    /// We read the text of LLVM's tests, and llvm-as reads what we print
    Text,
    /// piglit's kernels pass from OpenCL C too
    Sources,
    /// Our FileCheck gives the verdicts of LLVM's
    Filecheck,
    /// The acceptance tests pass under our FileCheck and LLVM's
    Acceptance,
    /// Unchanged HIP, OpenCL and OpenMP programs pass under `wavesmith exec`
    Unchanged,
}

#[derive(clap::Args, Clone)]
struct Options {
    /// The suites to run [default: all]
    #[arg(value_name = "SUITE")]
    suites: Vec<Suite>,
    /// Whose code to run [default: both]
    #[arg(long)]
    compiler: Option<Compiler>,
    /// The processors whose corpus to take [default: gfx900; for piglit, one of each kind]
    #[arg(long, value_name = "CPU", value_delimiter = ',', value_parser = |name: &str| wavesmith_isa::Processor::named(name).map(|row| row.name))]
    mcpu: Vec<&'static str>,
    /// For `unchanged`, the programs to run, such as hip or hashcat [default: all]
    #[arg(long = "program", value_name = "NAME", value_delimiter = ',')]
    programs: Vec<String>,
    /// The optimisation level
    #[arg(short = 'O', default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    seeds: c_programs::Seeds,
}

impl Options {
    /// Runs a suite for each processor that `--mcpu` names, or else for each of `defaults`.
    fn on_each_processor(&self, defaults: &[&str], suite: fn(&Options) -> Result<bool>) -> Result<bool> {
        let mut passed = true;
        for &processor in if self.mcpu.is_empty() { defaults } else { &self.mcpu } {
            let selection = Selection { processor: Some(processor.to_owned()), ..self.selection.clone() };
            passed &= suite(&Options { selection, ..self.clone() })?;
        }
        Ok(passed)
    }

    fn compilers(&self) -> Vec<Compiler> {
        self.compiler.map_or(vec![Compiler::Llc, Compiler::Wavesmith], |only| vec![only])
    }
}

/// Runs the selected suites, and returns whether all of them passed.
fn judge(options: &Options) -> Result<bool> {
    tools::require_llvm()?;
    let mut failed = Vec::new();
    for &suite in Suite::value_variants() {
        if !options.suites.is_empty() && !options.suites.contains(&suite) {
            continue;
        }
        let passed = match suite {
            Suite::Encoding => encoding::judge(options)?,
            Suite::Disassembly => options.on_each_processor(&[DEFAULT_PROCESSOR], disassembly::judge)?,
            Suite::LlvmMc => llvm_mc::judge(options)?,
            Suite::RunLines => coverage::run_lines(options)?,
            Suite::IntrinsicLists => coverage::intrinsics(options)?,
            Suite::ShaderSettings => coverage::shader_settings(options)?,
            Suite::Shaders => options.on_each_processor(&shaders::PROCESSORS, shaders::judge)?,
            Suite::Piglit => piglit::judge_each(options)?,
            Suite::Removals => piglit::removals::judge(options)?,
            Suite::LlvmPasses => llvm_passes::judge(options)?,
            Suite::MemoryModel => memory_model::judge(options)?,
            Suite::LineTables => options.on_each_processor(&[DEFAULT_PROCESSOR], line_tables::judge)?,
            Suite::Sgemm => options.on_each_processor(&[DEFAULT_PROCESSOR], sgemm::judge)?,
            Suite::Attributes => attributes::judge(options)?,
            Suite::MathFlags => math_flags::judge()?,
            Suite::Descriptors => descriptors::judge()?,
            Suite::Triton if options.selection.sample => {
                options.on_each_processor(triton::SAMPLED_PROCESSORS, triton::judge)?
            }
            Suite::Triton => options.on_each_processor(&triton::PROCESSORS, triton::judge)?,
            Suite::Intrinsics => options.on_each_processor(&intrinsics::PROCESSORS, intrinsics::judge)?,
            Suite::Bitcode => bitcode::judge(options)?,
            Suite::Programs => options.on_each_processor(&[DEFAULT_PROCESSOR], programs::judge)?,
            Suite::IssueRates => options.on_each_processor(&[DEFAULT_PROCESSOR], quality::issue_rates::judge)?,
            Suite::PeakRates => peak_rates::judge(options)?,
            Suite::Aiter => aiter::judge(options)?,
            Suite::Interop => interop::judge(options)?,
            Suite::Linking => linking::judge(options)?,
            Suite::Bundles => bundles::judge(options)?,
            Suite::Comgr => comgr::judge()?,
            Suite::Interpreter => interpreter::judge(options)?,
            Suite::CPrograms => c_programs::judge(options)?,
            Suite::Text => text::judge(options)?,
            Suite::Sources => piglit::sources::judge(options)?,
            Suite::Filecheck => filecheck::judge(options)?,
            Suite::Acceptance => filecheck::acceptance()?,
            Suite::Unchanged => unchanged::judge(options)?,
            Suite::Assembly => options.on_each_processor(&[DEFAULT_PROCESSOR], assembly::judge)?,
            Suite::MachineIr => options.on_each_processor(&[DEFAULT_PROCESSOR], machine_ir::judge)?,
        };
        failed.extend((!passed).then(|| format!("{suite:?}").to_lowercase()));
    }
    if !failed.is_empty() {
        println!("FAILED: {}", failed.join(", "));
    }
    Ok(failed.is_empty())
}

fn main() -> Result<ExitCode> {
    let passed = match Task::parse() {
        Task::Judge(options) => judge(&options)?,
        Task::CompareFilecheck { log, wavesmith, arguments } => {
            return filecheck::compare(&log, &wavesmith, &arguments);
        }
        Task::EmulatorBenchmark => emulator_benchmark::run().map(|()| true)?,
        Task::Quality(options) => quality::run(&options)?,
        Task::Benchmark(options) => benchmark::run(&options).map(|()| true)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
