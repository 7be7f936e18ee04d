//! A launch of one of AMD's kernels: its buffers, its arguments, and what its results must be.

use anyhow::{Result, ensure};
use wavesmith_isa::metadata::ValueKind;
use wavesmith_runtime::{CodeObject, Device, Emulator, Error, KernelArgument, Launch, Outcome, Program, Protection};

use super::tensor::{Element, dot};

/// Each argument of these kernels has this many bytes to itself.
pub const SLOT_BYTES: usize = 16;

pub struct Call {
    /// The arguments, a slot each.
    pub arguments: Vec<u64>,
    pub groups: [usize; 3],
    pub work_items: u32,
}

impl Call {
    /// Most of the kernels take work-groups of four waves.
    pub fn new(arguments: &[usize], groups: [usize; 3]) -> Self {
        Self { arguments: arguments.iter().map(|&argument| argument as u64).collect(), groups, work_items: 256 }
    }
}

/// An argument of f32.
pub fn float(value: f64) -> usize {
    (value as f32).to_bits() as usize
}

/// The error that a result may have.
#[derive(Clone, Copy)]
pub enum Tolerance {
    /// For each element, as a share of its size plus the mean size.
    Each(f64),
    /// For the root mean square, as a share of the result's. Rounding to 8 bits leaves single elements far off.
    Overall(f64),
}

struct Expected {
    name: &'static str,
    address: u64,
    element: Element,
    values: Vec<f64>,
    tolerance: Tolerance,
}

pub struct Problem {
    device: Emulator,
    pub random: fastrand::Rng,
    results: Vec<Expected>,
}

impl Problem {
    pub fn new(device: Emulator) -> Self {
        Self { device, random: fastrand::Rng::with_seed(7), results: Vec::new() }
    }

    /// Uploads a buffer that the kernel may only read, and gives its address.
    pub fn input(&mut self, name: &str, bytes: &[u8]) -> Result<usize> {
        Ok(self.device.allocate(name, bytes, Protection::ReadOnly)? as usize)
    }

    pub fn indices(&mut self, name: &str, indices: &[usize]) -> Result<usize> {
        self.input(name, &indices.iter().flat_map(|&index| (index as u32).to_le_bytes()).collect::<Vec<_>>())
    }

    /// Makes a buffer that the kernel may write anything to, and gives its address.
    pub fn scratch(&mut self, name: &str, bytes: usize) -> Result<usize> {
        Ok(self.device.allocate(name, &vec![0; bytes], Protection::ReadWrite)? as usize)
    }

    /// Makes a buffer of zeros that must end up with `values`, and gives its address.
    pub fn output(
        &mut self,
        name: &'static str,
        element: Element,
        values: Vec<f64>,
        tolerance: Tolerance,
    ) -> Result<usize> {
        let address = self.device.allocate(name, &vec![0; values.len() * element.bytes()], Protection::ReadWrite)?;
        self.results.push(Expected { name, address, element, values, tolerance });
        Ok(address as usize)
    }

    /// Launches the kernel as the package does, with its arguments as one block. The metadata of some lists too few.
    pub fn run(&mut self, mut code: CodeObject, call: &Call) -> Result<Outcome, Error> {
        let slots = call.arguments.iter().flat_map(|&argument| u128::from(argument).to_le_bytes());
        let block: Vec<u8> = slots.collect();
        for metadata in code.kernels.iter_mut().map(|kernel| &mut kernel.metadata) {
            metadata.kernarg_segment_size = metadata.kernarg_segment_size.max(block.len() as u32);
            metadata.arguments.truncate(1);
            for whole in &mut metadata.arguments {
                (whole.size, whole.value_kind) = (block.len() as u32, ValueKind::ByValue);
            }
        }
        let [x, y, z] = call.groups.map(|count| count as u32);
        let launch = Launch { work_group: vec![call.work_items], ..Launch::new(&[x * call.work_items, y, z]) };
        Program::load(&mut self.device, code)?.launch(&mut self.device, None, &launch, &[KernelArgument::Value(block)])
    }

    /// Compares the results with what was expected.
    pub fn check(&self) -> Result<()> {
        for Expected { name, address, element, values, tolerance } in &self.results {
            let mut bytes = vec![0; values.len() * element.bytes()];
            self.device.read(*address, &mut bytes)?;
            let found = element.decode(&bytes);
            match *tolerance {
                Tolerance::Each(share) => {
                    let mean = values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64;
                    for (index, (found, expected)) in found.into_iter().zip(values).enumerate() {
                        let is_near = (found - expected).abs() <= share * (expected.abs() + mean);
                        ensure!(is_near, "element {index} of {name} is {found}, not {expected}");
                    }
                }
                Tolerance::Overall(share) => {
                    let errors: Vec<f64> = found.iter().zip(values).map(|(found, expected)| found - expected).collect();
                    let error = (dot(&errors, &errors) / dot(values, values)).sqrt();
                    ensure!(error <= share, "{name} is off by {error:.3} of its size");
                }
            }
        }
        Ok(())
    }
}
