//! Checks that our atomics and fences have every wait, cache bit and cache instruction that llc's have, and that we use
//! a native atomic only where llc does. The comparison is in `tests/programs/memory_model.py`.

use anyhow::Result;
use rayon::prelude::*;
use wavesmith_isa::Features;

use crate::Options;
use crate::targets::{Mode, report, script};
use crate::tools::{self, llvm};

const PROCESSORS: [&str; 13] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1201", "gfx1250",
];
const MODES: [(Features, &str); 2] = [(Features::THREAD_GROUP_SPLIT, "+tgsplit"), (Features::WAVE_MODES, "+cumode")];
/// A sample takes one case in this many. It is a prime, so that the sample does not always hit the same ordering or
/// scope.
const SAMPLE_STEP: usize = 17;

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let check = |(index, mode): (usize, &Mode)| {
        let mut command = script("memory_model.py");
        command.arg(&binary).arg(llvm("llc").get_program());
        command.args([mode.name(), mode.processor.version[0].to_string()]);
        if options.selection.sample {
            command.args([format!("--every={SAMPLE_STEP}"), format!("--first={}", index % SAMPLE_STEP)]);
        }
        report(&mut command)
    };
    let modes = Mode::all(options, &PROCESSORS, &MODES)?;
    let verdicts: Vec<bool> = modes.par_iter().enumerate().map(check).collect::<Result<_>>()?;
    Ok(!verdicts.contains(&false))
}
