//! From the files that `run` is given to the code object that it loads.

use crate::Source;
use std::path::PathBuf;

use wavesmith_isa::{Target, nearest};
use wavesmith_mc::is_relocatable;
use wavesmith_runtime::{Bundle, CodeObject};

use crate::cli::compile::{self, BuildOptions};
use crate::cli::{Failure, tell};
use crate::{Compiler, bundles};

/// `target` is what `--mcpu` says, and `device` the GPU that is to run the code. `kernel` chooses among the code
/// objects of a host program.
pub fn code_object(
    paths: &[PathBuf],
    target: Option<Target>,
    device: Option<Target>,
    options: &BuildOptions,
    kernel: Option<&str>,
) -> Result<CodeObject, Failure> {
    let sources = compile::read_sources(paths)?;
    if let [input] = &sources[..] {
        let bundles = bundles::read(input)?;
        if !bundles.is_empty() {
            let target = target.or(device).unwrap_or_else(|| unasked_target(input, &bundles));
            return from_bundles(input, &bundles, &target, kernel);
        }
        if CodeObject::is_elf(&input.bytes) && !is_relocatable(&input.bytes) {
            bundles::check_processor(input, target)?;
            return parse(&input.name, &input.bytes);
        }
    }
    // Objects have their target already, and a generic one may well run on the device.
    let has_objects = sources.iter().any(|input| is_relocatable(&input.bytes));
    let targets = Vec::from_iter(target.or(device.filter(|_| !has_objects)));
    let compiler =
        Compiler { targets, usual_target: Some(crate::usual_target()), line_table: true, ..options.compiler() };
    parse(&paths[0].display().to_string(), &compile::after_warnings(compiler.compile(&sources)?))
}

fn parse(name: &str, bytes: &[u8]) -> Result<CodeObject, Failure> {
    CodeObject::parse(bytes).map_err(|error| Failure::input(format_args!("{name}: {error}")))
}

/// Says so where there was a choice.
fn unasked_target(input: &Source, bundles: &[Bundle]) -> Target {
    let target = bundles::unasked_target(bundles, crate::usual_target());
    if bundles.iter().flat_map(Bundle::entries).any(|entry| entry.target != Some(target)) {
        let (name, all) = (&input.name, bundles::targets(bundles));
        tell(&format!("note: running the code for {target}; {name} has code for {all}, which --mcpu chooses among"));
    }
    target
}

fn from_bundles(
    input: &Source,
    bundles: &[Bundle],
    target: &Target,
    kernel: Option<&str>,
) -> Result<CodeObject, Failure> {
    let (mut with_kernels, mut refusal) = (Vec::new(), None);
    for entry in bundles::entries_for(input, bundles, target)? {
        match parse(&bundles::entry_name(input, &entry), entry.bytes) {
            Ok(code) if kernel.is_some() && code.kernel(kernel).is_ok() => return Ok(code),
            Ok(code) => with_kernels.extend((!code.kernels.is_empty()).then_some(code)),
            // It matters only if no other entry has the kernel.
            Err(failure) => refusal = refusal.or(Some(failure)),
        }
    }
    refusal.map_or(Ok(()), Err)?;
    let names = || with_kernels.iter().flat_map(|code| &code.kernels).map(|kernel| kernel.metadata.name.as_str());
    let choices = names().collect::<Vec<_>>().join(", ");
    Err(Failure::input(match (with_kernels.len(), kernel) {
        (0, _) => format!("{} has no kernels for {target}", input.name),
        (1, _) => return Ok(with_kernels.remove(0)),
        (_, None) => format!("there are several kernels; name one of {choices}"),
        (_, Some(name)) => {
            let hint = nearest(name, names()).map(|near| format!("did you mean '{near}'? ")).unwrap_or_default();
            format!("no kernel is named '{name}'; {hint}the kernels are {choices}")
        }
    }))
}
