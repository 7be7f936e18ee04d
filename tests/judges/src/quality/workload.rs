//! Reads `tests/corpus/workloads.txt`, whose opening comment gives the format, and runs its launches.

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use wavesmith_isa::Generation;
use wavesmith_runtime::{
    ChannelType, CodeObject, Device, Emulator, ImageLayout, KernelArgument, Launch, Program, Protection, Statistics,
    Timing,
};

use super::cache::cached;
use super::{Pair, TRITON};
use crate::corpus::Module;
use crate::tools;

/// How far two floats may differ, as a share of their size plus their buffer's mean size. Compilers may contract and
/// approximate differently.
const TOLERANCE: f64 = 1e-3;
const HALF_TOLERANCE: f64 = 1e-2;

#[derive(Hash)]
pub struct Workload {
    pub name: String,
    module: String,
    kernel: String,
    grid: Vec<u32>,
    work_group: Vec<u32>,
    arguments: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub instructions: u64,
    pub timing: Timing,
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Integer { bytes: usize },
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i8" | "i16" | "i32" | "i64" => Self::Integer { bytes: name[1..].parse::<usize>()? / 8 },
            _ => bail!("unknown type {name}"),
        })
    }

    fn push(self, value: f64, bytes: &mut Vec<u8>) {
        match self {
            Self::Integer { bytes: count } => bytes.extend(&(value.floor() as i64).to_le_bytes()[..count]),
            Self::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
            Self::Bf16 => bytes.extend(bf16::from_f64(value).to_le_bytes()),
            Self::F32 => bytes.extend((value as f32).to_le_bytes()),
            Self::F64 => bytes.extend(value.to_le_bytes()),
        }
    }

    /// The elements of a buffer as numbers to compare. Integers are compared byte by byte.
    fn values(self, bytes: &[u8]) -> Vec<f64> {
        match self {
            Self::Integer { .. } => bytes.iter().map(|&byte| byte.into()).collect(),
            Self::F16 => bytes.as_chunks().0.iter().map(|&bits| f16::from_le_bytes(bits).into()).collect(),
            Self::Bf16 => bytes.as_chunks().0.iter().map(|&bits| bf16::from_le_bytes(bits).into()).collect(),
            Self::F32 => bytes.as_chunks().0.iter().map(|&bits| f32::from_le_bytes(bits).into()).collect(),
            Self::F64 => bytes.as_chunks().0.iter().map(|&bits| f64::from_le_bytes(bits)).collect(),
        }
    }
}

/// Splits `text` into what comes before `sign` and the count after it, which is 1 if there is none.
fn repeated(text: &str, sign: char) -> Result<(&str, usize)> {
    text.split_once(sign).map_or(Ok((text, 1)), |(text, count)| Ok((text, count.parse()?)))
}

/// Generates the data that `text` describes. Returns its bytes, and the element type of its first part.
fn data(text: &str, random: &mut fastrand::Rng) -> Result<(Vec<u8>, Element)> {
    let (mut bytes, mut first) = (Vec::new(), None);
    for part in text.split('+') {
        let (part, records) = repeated(part, '@')?;
        let (element, items) = part.split_once(':').context("a type is missing")?;
        let element = Element::named(element)?;
        first.get_or_insert(element);
        let items = items.split(',').map(|item| {
            let (range, count) = repeated(item, '*')?;
            let (min, end) = range.split_once("..").unwrap_or((range, range));
            Ok((min.parse()?, end.parse()?, count))
        });
        let items: Vec<(f64, f64, usize)> = items.collect::<Result<_>>()?;
        for &(min, end, count) in std::iter::repeat_n(&items, records).flatten() {
            for _ in 0..count {
                element.push(min + (end - min) * random.f64(), &mut bytes);
            }
        }
    }
    Ok((bytes, first.context("no data")?))
}

fn sizes(text: &str) -> Result<Vec<u32>> {
    Ok(text.split(',').map(str::parse).collect::<Result<_, _>>()?)
}

struct Output {
    address: u64,
    element: Element,
    bytes: Vec<u8>,
}

/// Triton says in a file beside the IR how much LDS a launch needs.
fn triton_lds(module: &Module) -> Result<u32> {
    let text = std::fs::read_to_string(&module.source)?;
    let number = text.split_once("\"lds\":").and_then(|(_, rest)| rest.split([',', '}']).next());
    Ok(number.context("the launch file gives no LDS")?.trim().parse()?)
}

impl Workload {
    pub fn all() -> Result<Vec<Self>> {
        let text = std::fs::read_to_string(tools::workspace().join("tests/corpus/workloads.txt"))?.replace("\n ", " ");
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
        Ok(Self { name, module, kernel, grid: sizes(grid)?, work_group: sizes(work_group)?, arguments })
    }

    pub fn sets(workloads: &[Self]) -> Vec<String> {
        let mut sets: Vec<&str> = workloads.iter().filter_map(|workload| workload.module.split('/').next()).collect();
        sets.dedup();
        sets.into_iter().map(String::from).collect()
    }

    pub fn is_of(&self, module: &Module) -> bool {
        self.module.split_once('/') == Some((&module.set, &module.name))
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
            let mut allocate = |text: &str| {
                let (bytes, element) = data(text, &mut random).with_context(|| format!("bad argument {word}"))?;
                let name = format!("argument {}", arguments.len() + 1);
                let address = device.allocate(&name, &bytes, Protection::ReadWrite)?;
                outputs.extend(kind.ends_with("out").then_some(Output { address, element, bytes }));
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
                _ => KernelArgument::Value(data(word, &mut random).with_context(|| format!("bad argument {word}"))?.0),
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

    fn run(&self, module: &Module, code: &Pair<Vec<u8>>, side: usize) -> Result<(Run, Vec<u8>)> {
        let words = cached(module, &self.name, side, (self, &code[side]), || {
            let device = &mut Emulator::default();
            device.model_timing();
            let (statistics, mut bytes) = self.launch(device, module, &code[side])?;
            let timing = statistics.timing.context("no timing")?;
            let mut words = vec![statistics.instructions, timing.cycles, timing.resident_waves];
            words.extend(timing.units().map(|unit| unit.1));
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            words.extend(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
            Ok(words)
        })?;
        let (&head, written) = words.split_first_chunk().context("the cache is damaged")?;
        let [
            instructions,
            cycles,
            resident_waves,
            vector_cycles,
            matrix_cycles,
            scalar_cycles,
            lds_cycles,
            memory_cycles,
        ] = head;
        let timing =
            Timing { cycles, resident_waves, vector_cycles, matrix_cycles, scalar_cycles, lds_cycles, memory_cycles };
        Ok((Run { instructions, timing }, written.iter().flat_map(|word| word.to_le_bytes()).collect()))
    }

    /// Runs both compilers' code with the emulator's checks on. It is an error if their outputs differ.
    pub fn compare(&self, module: &Module, code: &Pair<Vec<u8>>) -> Result<Pair<Run>> {
        let (their_run, their_bytes) = self.run(module, code, 1).context("the other compiler's code")?;
        let (our_run, our_bytes) = self.run(module, code, 0).context("our code")?;
        let generation = module.processor.parse::<wavesmith_isa::Target>()?.generation();
        let (_, outputs, _) = self.upload_arguments(&mut Emulator::default(), generation)?;
        let mut start = 0;
        for (number, Output { element, bytes, .. }) in outputs.into_iter().enumerate() {
            let [found, expected] =
                [&our_bytes, &their_bytes].map(|written| element.values(&written[start..][..bytes.len()]));
            start += bytes.len();
            let mean = expected.iter().map(|value| value.abs()).sum::<f64>() / expected.len() as f64;
            ensure!(mean.is_finite(), "output {number} is not finite from the other compiler's code");
            let tolerance = match element {
                Element::Integer { .. } => 0.0,
                Element::F16 | Element::Bf16 => HALF_TOLERANCE,
                Element::F32 | Element::F64 => TOLERANCE,
            };
            for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                let is_near = (found - expected).abs() <= tolerance * (expected.abs() + mean);
                ensure!(is_near, "place {index} of output {number} is {found} from our code, not {expected}");
            }
        }
        Ok([our_run, their_run])
    }
}
