//! Times small kernels: one inside a warm process, and many on two threads.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use wavesmith_fuzz::shapes;

use super::measure::{Cost, command_in, median};
use super::print_figure;
use crate::tools::{self, llvm};

const WARM_REPEATS: usize = 2000;
const PROCESS_REPEATS: usize = 15;
const THREADED_INSTRUCTIONS: usize = 200_000;

pub fn warm(processor: &str) -> Result<()> {
    let folder = tools::work_directory("benchmark")?;
    let source = std::fs::read_to_string(tools::workspace().join("examples/saxpy.ll"))?;
    std::fs::write(folder.join("saxpy.ll"), &source)?;
    let options = wavesmith::Options::new(processor.parse()?, wavesmith::FileType::CodeObject);
    let compile = |_| {
        let start = Instant::now();
        black_box(wavesmith::generate(&mut wavesmith::read(source.as_bytes())?, &options)?);
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let ours = median(one_thread.install(|| (0..WARM_REPEATS).map(compile).collect::<Result<Vec<_>>>())?.into_iter());
    let llc = command_in(&folder, llvm("llc"), &format!("-O2 -mcpu={processor} -filetype=obj saxpy.ll"));
    let [theirs] = Cost::medians([&mut [llc]], PROCESS_REPEATS)?.map(|cost| cost.cpu_seconds);
    let what = format!("saxpy in a warm process, {:.0} µs against llc's {:.1} ms", ours * 1e6, theirs * 1e3);
    print_figure(&what, theirs / ours, 100.0..);
    Ok(())
}

pub fn threads(binary: &Path, processor: &str) -> Result<()> {
    let folder = tools::work_directory("benchmark")?;
    std::fs::write(folder.join("many.ll"), shapes::many_kernels(THREADED_INSTRUCTIONS))?;
    let [mut one, mut two] = [1, 2].map(|threads| {
        [command_in(
            &folder,
            Command::new(binary),
            &format!("llc -j {threads} -mcpu={processor} -filetype=obj many.ll"),
        )]
    });
    let [one, two] = Cost::medians([&mut one, &mut two], PROCESS_REPEATS)?.map(|cost| cost.wall_seconds);
    let what = format!("two threads on many kernels, {:.0} ms against one's {:.0} ms", two * 1e3, one * 1e3);
    print_figure(&what, one / two, 1.7..);
    Ok(())
}
