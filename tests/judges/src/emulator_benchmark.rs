//! The emulator's speed: with its checks on against Oclgrind, and with them off against PoCL.
//!
//! Both sides of a ratio run the same launch on as many threads, and must give the same bytes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use wavesmith_runtime::{CodeObject, Device, Emulator, EmulatorOptions, KernelArgument, Launch, Program, Protection};

use crate::programs::PYTHON;
use crate::tools::{self, INSTALL, output};

const MIN_SPEEDUP_OVER_OCLGRIND: f64 = 20.0;
const MAX_TIME_OVER_POCL: f64 = 15.0;
/// How often each launch is run. The fastest run counts, which leaves out the compiling that PoCL does in its first.
const RUNS: usize = 5;
const OCLGRIND_RUNS: usize = 2;

/// A kernel of `tests/programs/speed`. It takes its inputs, its output and the problem's size.
struct Workload {
    name: &'static str,
    work_group: &'static [u32],
    /// The size along each axis of the grid. Oclgrind gets a smaller one, since it would take minutes on the size that
    /// PoCL needs to hide the cost of a launch.
    oclgrind_size: u32,
    pocl_size: u32,
    /// Each buffer's bytes for one work-group.
    input_bytes: &'static [usize],
    output_bytes: usize,
}

const WORKLOADS: [Workload; 4] = [
    Workload {
        name: "matrix_product",
        work_group: &[16, 16],
        oclgrind_size: 96,
        pocl_size: 512,
        input_bytes: &[256 * 4, 256 * 4],
        output_bytes: 256 * 4,
    },
    Workload {
        name: "reduction",
        work_group: &[256],
        oclgrind_size: 1 << 16,
        pocl_size: 1 << 23,
        input_bytes: &[256 * 4],
        output_bytes: 4,
    },
    Workload {
        name: "mandelbrot",
        work_group: &[16, 16],
        oclgrind_size: 128,
        pocl_size: 1024,
        input_bytes: &[],
        output_bytes: 256 * 4,
    },
    Workload {
        name: "hash",
        work_group: &[256],
        oclgrind_size: 1 << 12,
        pocl_size: 1 << 19,
        input_bytes: &[256 * 64],
        output_bytes: 256 * 32,
    },
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Peer {
    Oclgrind,
    Pocl,
}

/// A workload at one size.
struct Problem {
    source: PathBuf,
    size: u32,
    launch: Launch,
    inputs: Vec<Vec<u8>>,
    output_bytes: usize,
}

/// The least of several runs' times, in seconds, and what they computed.
struct Measurement {
    cpu: f64,
    wall: f64,
    output: Vec<u8>,
}

impl Measurement {
    fn fastest(times: &[[f64; 2]], output: Vec<u8>) -> Self {
        let [cpu, wall] = [0, 1].map(|clock| times.iter().map(|run| run[clock]).fold(f64::INFINITY, f64::min));
        Self { cpu, wall, output }
    }
}

impl Problem {
    fn new(workload: &Workload, size: u32) -> Self {
        let groups: usize = workload.work_group.iter().map(|extent| (size / extent) as usize).product();
        // Small whole numbers, whose sums are exact whether or not products are fused.
        let mut random = fastrand::Rng::with_seed(1);
        let mut floats = |count| (0..count).flat_map(|_| f32::from(random.i8(-50..50)).to_le_bytes()).collect();
        let grid = vec![size; workload.work_group.len()];
        Self {
            source: tools::workspace().join(format!("tests/programs/speed/{}.cl", workload.name)),
            size,
            launch: Launch { work_group: workload.work_group.to_vec(), ..Launch::new(&grid) },
            inputs: workload.input_bytes.iter().map(|bytes| floats(groups * bytes / 4)).collect(),
            output_bytes: groups * workload.output_bytes,
        }
    }

    fn emulate(&self, code_object: &[u8], checks: bool) -> Result<Measurement> {
        let device = &mut Emulator::new(EmulatorOptions { checks, ..EmulatorOptions::default() });
        let program = Program::load(device, CodeObject::parse(code_object)?)?;
        let mut arguments = Vec::new();
        for input in &self.inputs {
            arguments.push(KernelArgument::Buffer(device.allocate("an input", input, Protection::ReadOnly)?));
        }
        let mut output = vec![0; self.output_bytes];
        let address = device.allocate("the output", &output, Protection::ReadWrite)?;
        arguments.extend([KernelArgument::Buffer(address), KernelArgument::Value(self.size.to_le_bytes().to_vec())]);
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let (cpu, wall) = (ProcessTime::now(), Instant::now());
            program.launch(device, None, &self.launch, &arguments)?;
            times.push([cpu.elapsed(), wall.elapsed()].map(|time| time.as_secs_f64()));
        }
        device.read(address, &mut output)?;
        Ok(Measurement::fastest(&times, output))
    }

    fn run_on(&self, peer: Peer, folder: &Path) -> Result<Measurement> {
        let threads = rayon::current_num_threads().to_string();
        let (mut command, platform, runs) = match peer {
            Peer::Oclgrind => (Command::new("oclgrind"), "Oclgrind", OCLGRIND_RUNS),
            Peer::Pocl => (Command::new(PYTHON), "Portable Computing Language", RUNS),
        };
        match peer {
            Peer::Oclgrind => command.args(["--num-threads", &threads, PYTHON]),
            Peer::Pocl => command.env("POCL_MAX_PTHREAD_COUNT", &threads),
        };
        let list = |sizes: &[u32]| sizes.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        command.arg(tools::workspace().join("tests/programs/time_opencl.py")).arg(&self.source);
        command.args(["--platform", platform, "--runs", &runs.to_string(), "--size", &self.size.to_string()]);
        command.args(["--grid", &list(&self.launch.grid), "--block", &list(&self.launch.work_group)]);
        for (index, input) in self.inputs.iter().enumerate() {
            let path = folder.join(format!("input{index}"));
            std::fs::write(&path, input)?;
            command.arg("--input").arg(path);
        }
        let result = folder.join("output");
        command.args(["--output-bytes", &self.output_bytes.to_string(), "--output"]).arg(&result);
        let printed = output(command.env("PYOPENCL_NO_CACHE", "1")).with_context(|| format!("{INSTALL} oclgrind"))?;
        let times = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        Ok(Measurement::fastest(times.as_chunks().0, std::fs::read(result)?))
    }
}

/// Runs every workload on the emulator and on `peer`, and prints a table of the times.
fn compare_with(peer: Peer, compiler: &Path, folder: &Path) -> Result<()> {
    let (name, setting, meaning) = match peer {
        Peer::Oclgrind => (
            "Oclgrind",
            "checks on, against Oclgrind's default (no --data-races, no --uninitialized)",
            format!("its time over ours, at least {MIN_SPEEDUP_OVER_OCLGRIND}"),
        ),
        Peer::Pocl => ("PoCL", "checks off, against PoCL", format!("our time over its, at most {MAX_TIME_OVER_POCL}")),
    };
    println!("\n{setting}\ntarget: {meaning}");
    println!("{:26}{:^30}{:^30}", "", "CPU time, ms", "wall time, ms");
    println!("{:16}{:>10}{}", "kernel", "size", format!("{name:>10}{:>10}{:>10}", "ours", "ratio").repeat(2));
    for workload in &WORKLOADS {
        let size = if peer == Peer::Oclgrind { workload.oclgrind_size } else { workload.pocl_size };
        let problem = Problem::new(workload, size);
        let code = folder.join("kernel.hsaco");
        output(Command::new(compiler).arg("compile").arg(&problem.source).args(["--mcpu", "gfx900", "-o"]).arg(&code))?;
        let theirs = problem.run_on(peer, folder)?;
        let ours = problem.emulate(&std::fs::read(code)?, peer == Peer::Oclgrind)?;
        ensure!(ours.output == theirs.output, "{name} and the emulator disagree on {}", workload.name);
        let mut is_met = true;
        print!("{:16}{size:10}", workload.name);
        for (theirs, ours) in [(theirs.cpu, ours.cpu), (theirs.wall, ours.wall)] {
            let (ratio, suffices) = match peer {
                Peer::Oclgrind => (theirs / ours, theirs / ours >= MIN_SPEEDUP_OVER_OCLGRIND),
                Peer::Pocl => (ours / theirs, ours / theirs <= MAX_TIME_OVER_POCL),
            };
            is_met &= suffices;
            print!("{:10.2}{:10.2}{ratio:10.1}", 1e3 * theirs, 1e3 * ours);
        }
        println!("  {}", if is_met { "met" } else { "MISSED" });
    }
    Ok(())
}

pub fn run() -> Result<()> {
    let compiler = tools::release_wavesmith()?;
    let folder = tempfile::tempdir()?;
    println!("One launch for gfx900, the fastest of several; threads on each side: {}", rayon::current_num_threads());
    compare_with(Peer::Oclgrind, &compiler, folder.path())?;
    compare_with(Peer::Pocl, &compiler, folder.path())
}
