//! Checks that random C programs give the same results on the emulator as on the host.
//!
//! Clang makes IR for the device and runs no pass on it, so all optimising is ours. Even seeds take a program from
//! csmith, and odd ones from [`aggregates`]. The seed also chooses the processor and the optimisation level.

mod aggregates;
mod csmith;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use wavesmith_isa::Processor;

use crate::Options;
use crate::tools::{self, llvm, output};

/// One processor of each family. gfx6 is left out, since C's pointers are flat addresses, which it lacks.
const PROCESSORS: [&str; 12] = [
    "gfx701", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1201",
];
const LEVELS: [u8; 6] = [0, 1, 2, 2, 2, 3];

/// A program whose work-items each run more basic blocks than this is passed over. Some of csmith's never end.
const MAX_BLOCKS: u32 = 100_000;
/// The exit code of such a program on the host.
const TOO_LONG: i32 = 77;

#[derive(clap::Args, Clone)]
pub struct Seeds {
    /// The first seed of c-programs and shaders
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// How many programs or shaders to run [default: 400 or 5000; with --sample, 50 or 60]
    #[arg(long)]
    pub count: Option<u64>,
}

/// How one seed's program is compiled and run.
struct TestCase {
    folder: PathBuf,
    is_from_csmith: bool,
    processor: &'static str,
    asks_for_wave64: bool,
    level: u8,
    work_items: u32,
    /// A kernel argument, which no compiler can fold.
    uniform: u32,
}

pub fn judge(options: &Options) -> Result<bool> {
    csmith::require()?;
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("c-programs")?;
    let first = options.seeds.seed;
    let count = options.seeds.count.unwrap_or(if options.selection.sample { 50 } else { 400 });
    let end = first.checked_add(count).context("the last seed is too large")?;
    let is_wrong = |&seed: &u64| {
        let mut rng = Rng::with_seed(seed);
        let case = TestCase::choose(seed, &mut rng, options, &folder);
        let result = case.check(&mut rng, &binary);
        result.inspect_err(|error| println!("WRONG seed {seed}, {case}: {error:#}")).is_err()
    };
    let wrong = (first..end).into_par_iter().filter(is_wrong).count() as u64;
    println!("c-programs: {} of {count} programs agree with the host", count - wrong);
    Ok(wrong == 0)
}

impl TestCase {
    /// Draws the same numbers whatever the options are, so that a seed's program does not depend on them.
    fn choose(seed: u64, rng: &mut Rng, options: &Options, parent: &Path) -> Self {
        let processors = if options.mcpu.is_empty() { &PROCESSORS[..] } else { &options.mcpu };
        let processor = processors[(seed / 2) as usize % processors.len()];
        let has_wave32 = Processor::named(processor).is_ok_and(|row| row.wave_size == 32);
        let is_from_csmith = seed.is_multiple_of(2);
        Self {
            folder: parent.join(seed.to_string()),
            is_from_csmith,
            processor,
            asks_for_wave64: (rng.u8(..4) == 0 || options.selection.asks_for_wave64) && has_wave32,
            level: LEVELS[rng.usize(..LEVELS.len())],
            work_items: if is_from_csmith { 1 } else { aggregates::WORK_ITEMS },
            uniform: rng.u32(..),
        }
    }

    /// Generates a program, and compares its results. Its folder is kept only if it fails.
    fn check(&self, rng: &mut Rng, binary: &Path) -> Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        std::fs::write(self.folder.join("harness.h"), self.harness())?;
        std::fs::write(self.folder.join("csmith.h"), csmith::HEADER)?;
        let expected = loop {
            let program =
                if self.is_from_csmith { csmith::generate(rng, &self.folder)? } else { aggregates::generate(rng) };
            std::fs::write(self.folder.join("program.c"), program)?;
            if let Some(printed) = self.run_on_host()? {
                break printed;
            }
        };
        std::fs::write(self.folder.join("expected.txt"), &expected)?;
        let found = self.run_on_emulator(binary)?;
        ensure!(found == expected, "the results differ from the host's");
        Ok(std::fs::remove_dir_all(&self.folder)?)
    }

    fn harness(&self) -> String {
        let constants = [
            ("WORK_ITEMS", self.work_items),
            ("UNIFORM", self.uniform),
            ("SLICE_BYTES", aggregates::MAX_OBJECT_BYTES),
            ("MAX_BLOCKS", MAX_BLOCKS),
            ("TOO_LONG", TOO_LONG as u32),
        ];
        constants.map(|(name, value)| format!("#define {name} {value}u\n")).concat() + include_str!("harness.h")
    }

    fn clang(&self) -> Command {
        let mut clang = llvm("clang");
        clang.current_dir(&self.folder).args(["program.c", "-w", "-fsigned-char", "-I", csmith::INCLUDE_FOLDER]);
        // Our own programs reach the members of unions through pointers.
        clang.args((!self.is_from_csmith).then_some("-fno-strict-aliasing"));
        clang
    }

    /// What the program prints, unless it runs for too long.
    fn run_on_host(&self) -> Result<Option<String>> {
        let counting = ["-fsanitize-coverage=bb,no-prune,trace-pc", "-fno-sanitize-link-runtime"];
        output(self.clang().args(counting).args(["-O0", "-fuse-ld=lld", "-o", "host"]))?;
        let result = Command::new(self.folder.join("host")).output()?;
        if result.status.code() == Some(TOO_LONG) {
            return Ok(None);
        }
        ensure!(result.status.success(), "the host's program fails ({})", result.status);
        Ok(Some(String::from_utf8(result.stdout)?))
    }

    fn run_on_emulator(&self, binary: &Path) -> Result<String> {
        let level = format!("-O{}", self.level);
        let mut clang = self.clang();
        clang.args(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={}", self.processor), &level]);
        clang.args(self.asks_for_wave64.then_some("-mwavefrontsize64"));
        clang.args(["-nogpulib", "-nostdlibinc"]);
        output(clang.args(["-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S", "-o", "program.ll"]))?;

        let [ir, code] = ["program.ll", "program.hsaco"].map(|name| self.folder.join(name));
        let flags = [&level, "--verify-machineinstrs", "-j1", "-o"];
        output(Command::new(binary).arg("compile").arg(ir).args(flags).arg(&code))?;
        let work_items = self.work_items;
        let uniform = self.uniform;
        let launch = format!("--grid {work_items} --block {work_items} out:u64:{work_items} u32:{uniform}");
        output(Command::new(binary).args(["run", "--check=all=error"]).arg(code).args(launch.split(' ')))
    }
}

impl std::fmt::Display for TestCase {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let waves = if self.asks_for_wave64 { " in wave64" } else { "" };
        write!(out, "{}{waves} at -O{}, kept in {}", self.processor, self.level, self.folder.display())
    }
}
