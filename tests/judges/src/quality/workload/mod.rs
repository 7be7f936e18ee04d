//! Reads launches in the format of `tests/corpus/workloads.txt`, whose opening comment describes it, and runs them.

mod data;
pub mod run;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use wavesmith_isa::{Features, Generation, Processor};
use wavesmith_runtime::{
    ChannelType, CodeObject, Device, Emulator, ImageLayout, KernelArgument, Launch, Program, Protection, Statistics,
};

use super::code::{Code, Maker};
use super::sets::{SLOW, TRITON};
use crate::corpus::{Module, is_ai_set};
use crate::tools;
use data::{Element, generate, repeated};
use run::{Run, cached_run};

#[derive(Clone, Hash)]
pub struct Workload {
    pub name: String,
    module: String,
    kernel: String,
    grid: Vec<u32>,
    work_group: Vec<u32>,
    arguments: Vec<String>,
    /// The bytes of the outputs, where they are known beforehand.
    expected: Option<Vec<u8>>,
}

fn sizes(text: &str) -> Result<Vec<u32>> {
    Ok(text.split(',').map(str::parse).collect::<Result<_, _>>()?)
}

struct Output {
    address: u64,
    element: Element,
    tolerance: Option<f64>,
    bytes: Vec<u8>,
}

/// Triton says in a file beside the IR how much LDS a launch needs.
fn triton_lds(module: &Module) -> Result<u32> {
    let text = std::fs::read_to_string(&module.source)?;
    let number = text.split_once("\"lds\":").and_then(|(_, rest)| rest.split([',', '}']).next());
    Ok(number.context("the launch file gives no LDS")?.trim().parse()?)
}

impl Workload {
    /// The workloads of `workloads.txt`.
    pub fn all() -> Result<Vec<Self>> {
        Self::read(&tools::workspace().join("tests/corpus/workloads.txt"))
    }

    /// The workloads of a module. Those of an AI set lie beside its IR, and the others are among `listed`.
    pub fn of(module: &Module, listed: &[Self]) -> Result<Vec<Self>> {
        if is_ai_set(&module.set) {
            return Self::read(&module.ir.with_extension("launches"));
        }
        if module.set == SLOW {
            let workload = Self::parse(&format!("{0} {SLOW}/{0} k 64 64 out:i32:0*64", module.name))?;
            let mut expected = Vec::new();
            for word in std::fs::read_to_string(module.source.with_extension("expected"))?.split_whitespace() {
                expected.extend(word.parse::<u32>()?.to_le_bytes());
            }
            return Ok(vec![Self { expected: Some(expected), ..workload }]);
        }
        Ok(listed.iter().filter(|workload| workload.is_of(module)).cloned().collect())
    }

    fn read(path: &Path) -> Result<Vec<Self>> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = text.replace("\n ", " ");
        let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        lines.map(|line| Self::parse(line).with_context(|| format!("bad workload: {line}"))).collect()
    }

    fn parse(line: &str) -> Result<Self> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [name, module, kernel, grid, work_group, rest @ ..] = &words[..] else { bail!("too few words") };
        let mut arguments = Vec::new();
        for word in rest {
            let (word, count) = repeated(word, '#')?;
            arguments.extend(std::iter::repeat_n(word.to_owned(), count));
        }
        let [name, module, kernel] = [name, module, kernel].map(|&word| word.to_owned());
        Ok(Self { name, module, kernel, grid: sizes(grid)?, work_group: sizes(work_group)?, arguments, expected: None })
    }

    pub fn sets(workloads: &[Self]) -> Vec<String> {
        let mut sets: Vec<&str> = workloads.iter().filter_map(|workload| workload.module.split('/').next()).collect();
        sets.dedup();
        sets.into_iter().map(String::from).collect()
    }

    /// Whether this launches a kernel of the module, and the module's processor can run it.
    pub fn is_of(&self, module: &Module) -> bool {
        let has_images = || Processor::named(&module.processor).is_ok_and(|processor| processor.has(Features::IMAGES));
        self.module.split_once('/') == Some((&module.set, &module.name))
            && (!self.arguments.iter().any(|word| word.starts_with("image")) || has_images())
    }

    /// The shortest name that has the pattern's pieces, so that a whole name finds itself.
    pub fn kernel_among<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<&'a str> {
        let found = names.filter(|name| self.kernel.split('*').all(|piece| name.contains(piece)));
        found.min_by_key(|name| (name.len(), *name)).with_context(|| format!("no kernel is like {}", self.kernel))
    }

    /// Allocates the workload's buffers. Returns the arguments, the outputs with their initial contents, and the bytes
    /// of dynamic LDS.
    fn upload_arguments(
        &self,
        device: &mut Emulator,
        generation: Generation,
    ) -> Result<(Vec<KernelArgument>, Vec<Output>, u32)> {
        let mut arguments = Vec::new();
        let mut outputs = Vec::new();
        let mut lds = 0;
        let mut random = fastrand::Rng::with_seed(7);
        for word in &self.arguments {
            let (kind, rest) = word.split_once(':').unwrap_or((word, ""));
            let (kind, tolerance) = match kind.split_once('~') {
                Some((kind, tolerance)) => (kind, Some(tolerance.parse()?)),
                None => (kind, None),
            };
            let mut allocate = |text: &str| {
                let (bytes, element) = generate(text, &mut random).with_context(|| format!("bad argument {word}"))?;
                let name = format!("argument {}", arguments.len() + 1);
                let address = device.allocate(&name, &bytes, Protection::ReadWrite)?;
                outputs.extend(kind.ends_with("out").then_some(Output { address, element, tolerance, bytes }));
                anyhow::Ok(address)
            };
            let argument = match kind {
                "lds" => {
                    lds = rest.parse()?;
                    continue;
                }
                "null" => KernelArgument::Null,
                "local" => KernelArgument::Local(rest.parse()?),
                "in" | "out" => KernelArgument::Buffer(allocate(rest)?),
                "image" | "image-out" => {
                    let layout = ImageLayout { size: sizes(rest)?, channels: 4, channel_type: ChannelType::F32 };
                    let texels = allocate(&format!("f32:0.05..1*{}", layout.bytes() / 4))?;
                    KernelArgument::Image(layout.describe(device, generation, texels)?)
                }
                _ => KernelArgument::Value(
                    generate(word, &mut random).with_context(|| format!("bad argument {word}"))?.0,
                ),
            };
            arguments.push(argument);
        }
        Ok((arguments, outputs, lds))
    }

    /// Runs the workload, and returns its statistics and the bytes of all its outputs.
    pub fn launch(&self, device: &mut Emulator, module: &Module, code: &[u8]) -> Result<(Statistics, Vec<u8>)> {
        let program = Program::load(device, CodeObject::parse(code)?)?;
        let kernel = self.kernel_among(program.code_object().kernels.iter().map(|kernel| &*kernel.metadata.name))?;
        let (arguments, outputs, lds) = self.upload_arguments(device, program.code_object().target.generation())?;
        let mut grid = self.grid.clone();
        let mut work_group = self.work_group.clone();
        let mut dynamic_lds_bytes = lds;
        if module.set == TRITON {
            // Triton counts a work-group in waves, and the workloads are written for waves of 64.
            let shrinkage = 64 / program.code_object().target.wave_size();
            grid[0] /= shrinkage;
            work_group[0] /= shrinkage;
            dynamic_lds_bytes = triton_lds(module)?;
        }
        let launch = Launch { work_group, dynamic_lds_bytes, ..Launch::new(&grid) };
        let statistics = program.launch(device, Some(kernel), &launch, &arguments)?.statistics;
        let mut written = Vec::new();
        for output in outputs {
            let mut bytes = output.bytes.clone();
            device.read(output.address, &mut bytes)?;
            ensure!(bytes != output.bytes, "an output is left as it was");
            written.extend(bytes);
        }
        Ok((statistics, written))
    }

    /// Runs the code with the timing model, and returns its figures and the bytes of all its outputs.
    pub fn run(&self, module: &Module, code: &Code) -> Result<(Run, Vec<u8>)> {
        let device = Emulator::default();
        let device = if matches!(code.maker, Maker::Llvm) { device } else { device.with_warnings_as_errors() };
        let result =
            cached_run(module, &self.name, code, self, device, |device| self.launch(device, module, &code.bytes));
        result.context(code.maker.description())
    }

    /// Fails unless the outputs that were found agree with those from LLVM's code, and with any that are known.
    pub fn check(&self, module: &Module, found: &[u8], from_llvm: &[u8]) -> Result<()> {
        ensure!(self.expected.as_ref().is_none_or(|expected| found == expected), "the values are not the known ones");
        let generation = module.processor.parse::<wavesmith_isa::Target>()?.generation();
        let (_, outputs, _) = self.upload_arguments(&mut Emulator::default(), generation)?;
        ensure!(!outputs.is_empty(), "the workload has no output");
        let mut start = 0;
        for (number, Output { element, tolerance, bytes, .. }) in outputs.into_iter().enumerate() {
            let range = start..start + bytes.len();
            start = range.end;
            let verdict = element.compare(&found[range.clone()], &from_llvm[range], tolerance);
            verdict.with_context(|| format!("output {number}"))?;
        }
        Ok(())
    }
}
