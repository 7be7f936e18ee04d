//! Runs whole HIP, OpenCL and OpenMP programs under `wavesmith exec`. The suites are in `tests/programs/unchanged`.

use std::process::Command;

use anyhow::Result;

use crate::programs::PYTHON;
use crate::{Options, corpus, tools};

pub fn judge(options: &Options) -> Result<bool> {
    let mut command = Command::new(PYTHON);
    command.arg(tools::workspace().join("tests/programs/unchanged/main.py")).arg(tools::wavesmith()?);
    command.arg(corpus::folder()?).arg(tools::external_test_data("programs")?).arg(tools::work_directory("unchanged")?);
    command.args(options.mcpu.iter().flat_map(|processor| ["--mcpu", processor]));
    command.args(options.programs.iter().flat_map(|program| ["--program", program]));
    command.args(options.selection.filter.iter().flat_map(|filter| ["--filter", filter]));
    Ok(command.args(options.selection.sample.then_some("--sample")).status()?.success())
}
