//! Checks that machine IR loses nothing as text: stopping after a pass and going on from the text must give the
//! assembly of a straight run.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use rayon::prelude::*;

use crate::Options;
use crate::compiler::llc_refusal;
use crate::corpus::{DEFAULT_SETS, Module};
use crate::tools::{self, output};

/// Every module is stopped after this pass.
const SCHEDULER: &str = "machine-scheduler";

/// Each module is also stopped after one of these, in turn. Between them they cover every stage of the pipeline.
const OTHER_STOPS: [&str; 6] =
    ["amdgpu-isel", "twoaddressinstruction", "allocate-sgprs", "allocate-vgprs", "tidy-branches", "insert-hazard-nops"];

pub fn judge(options: &Options) -> Result<bool> {
    let (binary, mut passed) = (tools::wavesmith()?, true);
    for set in options.selection.sets_or(&DEFAULT_SETS) {
        let modules = options.selection.modules(set)?;
        let stops = |number: usize| [SCHEDULER, OTHER_STOPS[number % OTHER_STOPS.len()]];
        let results: Vec<_> = modules
            .par_iter()
            .enumerate()
            .map(|(number, module)| check(&binary, options.level, module, stops(number)))
            .collect();
        let (mut unsupported, mut failed) = (0, 0);
        for (module, result) in modules.iter().zip(results) {
            let Err(error) = result else { continue };
            if tools::is_unsupported(&error) || llc_refusal(module).is_some() {
                unsupported += 1;
            } else {
                println!("ERROR {set}/{}: {error:#}", module.name);
                failed += 1;
            }
        }
        let (agreed, processor) = (modules.len() - unsupported - failed, options.selection.processor());
        println!("machine IR of {set} for {processor}: {agreed} agree, {unsupported} unsupported, {failed} fail");
        passed &= failed == 0;
    }
    Ok(passed)
}

fn check(binary: &Path, level: u8, module: &Module, stops: [&str; 2]) -> Result<()> {
    let folder = tools::work_directory(&format!("machine-ir/{}/{}", module.variant(), module.set))?;
    let text = folder.join(format!("{}.mir", module.name));
    let llc = |input: &Path| {
        let mut command = Command::new(binary);
        command.args(["llc", "-j1", &format!("-O{level}"), "-mcpu", &module.processor]).arg(input);
        command
    };
    let straight = output(llc(&module.ir).args(["-o", "-"]))?;
    for pass in stops {
        output(llc(&module.ir).args(["-stop-after", pass, "-o"]).arg(&text))?;
        let resumed = output(llc(&text).args(["-start-after", pass, "-o", "-"]))?;
        if resumed != straight {
            let same_lines = straight.lines().zip(resumed.lines()).take_while(|(one, other)| one == other).count();
            bail!("going on from {} after {pass} changes line {} of the assembly", text.display(), same_lines + 1);
        }
    }
    Ok(std::fs::remove_file(text)?)
}
