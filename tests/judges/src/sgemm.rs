//! Checks CLBlast's tuned matrix product against a plain loop.

use anyhow::{Context, Result, ensure};
use wavesmith_runtime::{CodeObject, Device, Emulator, KernelArgument, Launch, Program, Protection};

use crate::Options;
use crate::compiler::Toolchain;

const SIZE: usize = 128;
/// A work-group of 8 by 8 computes a tile of 64 by 64.
const ELEMENTS_PER_WORK_ITEM: usize = 8;
const ALPHA: f32 = 2.0;
const BETA: f32 = -3.0;

pub fn judge(options: &Options) -> Result<bool> {
    let modules = options.selection.unfiltered().modules("clblast")?;
    let module = modules.iter().find(|module| module.name == "sgemm").context("the corpus has no sgemm")?;
    let mut passed = true;
    for compiler in options.compilers() {
        let toolchain = Toolchain::new(compiler, options.level)?;
        let result = toolchain.compile(module).and_then(|path| multiply(&std::fs::read(path)?));
        match &result {
            Ok(instructions) => println!(
                "sgemm for {} from {}: right, in {instructions} instructions",
                module.variant(),
                toolchain.name
            ),
            Err(error) => println!("sgemm for {} from {}: {error:#}", module.variant(), toolchain.name),
        }
        passed &= result.is_ok();
    }
    Ok(passed)
}

/// Runs the kernel and checks its result. Returns the number of instructions executed.
fn multiply(code_object: &[u8]) -> Result<u64> {
    // Small integers, so that the sum is exact in any order.
    let mut random = fastrand::Rng::with_seed(1);
    let [a, b, c] = [(); 3].map(|()| (0..SIZE * SIZE).map(|_| f32::from(random.i8(-50..50))).collect::<Vec<_>>());
    let device = &mut Emulator::default().with_warnings_as_errors();
    let program = Program::load(device, CodeObject::parse(code_object)?)?;
    let mut upload = |name, matrix: &[f32], protection| {
        device.allocate(name, &matrix.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(), protection)
    };
    let buffers = [
        upload("A", &a, Protection::ReadOnly)?,
        upload("B", &b, Protection::ReadOnly)?,
        upload("C", &c, Protection::ReadWrite)?,
    ];
    let value = |bits: u32| KernelArgument::Value(bits.to_le_bytes().to_vec());
    let scalars = [SIZE as u32, SIZE as u32, SIZE as u32, ALPHA.to_bits(), BETA.to_bits()].map(value);
    let arguments = [&scalars[..], &buffers.map(KernelArgument::Buffer), &[value(0), value(0)]].concat();
    let launch = Launch::new(&[(SIZE / ELEMENTS_PER_WORK_ITEM) as u32; 2]);
    let outcome = program.launch(device, Some("Xgemm"), &launch, &arguments)?;
    let mut bytes = vec![0; 4 * SIZE * SIZE];
    device.read(buffers[2], &mut bytes)?;
    // The kernel takes A and C column by column, and B row by row.
    for (index, &result) in bytes.as_chunks().0.iter().enumerate() {
        let row = index % SIZE;
        let column = index / SIZE;
        let result = f32::from_le_bytes(result);
        let product: f32 = (0..SIZE).map(|k| a[k * SIZE + row] * b[k * SIZE + column]).sum();
        let expected = ALPHA * product + BETA * c[index];
        ensure!(result == expected, "row {row}, column {column} is {result}, not {expected}");
    }
    Ok(outcome.statistics.instructions)
}
