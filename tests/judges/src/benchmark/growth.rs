//! How time and memory grow with the size of one input.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use wavesmith_fuzz::shapes::SHAPES;

use super::measure::{Cost, command_in, peak_megabytes};
use super::print_figure;
use crate::tools;

const SIZES: [usize; 2] = [5_000, 50_000];
const REPEATS: usize = 9;
const MAX_GROWTH: f64 = 13.0;

pub fn measure(binary: &Path, processor: &str) -> Result<()> {
    let folder = tools::work_directory("growth")?;
    for (name, write) in SHAPES {
        for size in SIZES.iter() {
            std::fs::write(folder.join(format!("{name}-{size}.ll")), write(*size))?;
        }
        let words = SIZES.map(|size| format!("compile -O2 -j 1 --mcpu {processor} {name}-{size}.ll -o grown.hsaco"));
        let [mut small, mut large] = words.each_ref().map(|words| [command_in(&folder, Command::new(binary), words)]);
        let [small, large] = Cost::medians([&mut small, &mut large], REPEATS)?.map(|cost| cost.cpu_seconds * 1e3);
        print_figure(&format!("{name}: time, {small:.1} to {large:.1} ms"), large / small, ..=MAX_GROWTH);
        let [small, large] =
            words.each_ref().map(|words| peak_megabytes(&command_in(&folder, Command::new(binary), words)));
        let (small, large) = (small?, large?);
        print_figure(&format!("{name}: memory, {small:.0} to {large:.0} MB"), large / small, ..=MAX_GROWTH);
    }
    Ok(())
}
