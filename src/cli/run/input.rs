//! Finds or compiles the code object for the files that `run` is given.

use std::path::PathBuf;

use wavesmith_isa::Target;
use wavesmith_mc::is_relocatable;
use wavesmith_runtime::{Bundle, CodeObject, Kernel};

use crate::Source;
use crate::cli::compile::BuildOptions;
use crate::cli::{Failure, print_message};
use crate::{Compiler, bundles};

/// The code object to run. `target` is what `--mcpu` says, and `device` the GPU that is to run the code. `kernel`
/// chooses among the code objects of a host program.
pub fn code_object(
    paths: &[PathBuf],
    target: Option<Target>,
    device: Option<Target>,
    build: &BuildOptions,
    mut compiler: Compiler,
    kernel: Option<&str>,
) -> Result<CodeObject, Failure> {
    let sources = build.read_sources(paths)?;
    if let [input] = &sources[..] {
        let bundles = bundles::read(input)?;
        if !bundles.is_empty() {
            let target = target.or(device).unwrap_or_else(|| choose_target(input, &bundles));
            return from_bundles(input, &bundles, &target, kernel);
        }
        if CodeObject::is_elf(&input.bytes) && !is_relocatable(&input.bytes) {
            bundles::check_processor(input, target)?;
            return parse(&input.name, &input.bytes);
        }
    }
    // Relocatable objects already have a target, which may be a generic one, such as `gfx11-generic`, that runs on the
    // device. So the device's target is imposed only if there are none.
    let has_objects = sources.iter().any(|input| is_relocatable(&input.bytes));
    let targets = Vec::from_iter(target.or(device.filter(|_| !has_objects)));
    compiler.clang.source_lines = true;
    let compiler = Compiler { targets, default_target: Some(crate::default_target()), line_table: true, ..compiler };
    parse(&paths[0].display().to_string(), &build.compile(&compiler, &sources)?)
}

fn parse(name: &str, bytes: &[u8]) -> Result<CodeObject, Failure> {
    CodeObject::parse(bytes).map_err(|error| Failure::input(format_args!("{name}: {error}")))
}

/// Chooses the target when the user named none, and prints a note if there were several to choose from.
fn choose_target(input: &Source, bundles: &[Bundle]) -> Target {
    let target = bundles::choose_target(bundles, crate::default_target());
    if bundles.iter().flat_map(Bundle::entries).any(|entry| entry.target != Some(target)) {
        let name = &input.name;
        let all = bundles::target_list(bundles);
        print_message(&format!(
            "note: running the code for {target}; {name} has code for {all}, which --mcpu chooses among"
        ));
    }
    target
}

/// Picks the code object for `target` that has the kernel. A host program has one for each of its source files.
fn from_bundles(
    input: &Source,
    bundles: &[Bundle],
    target: &Target,
    kernel: Option<&str>,
) -> Result<CodeObject, Failure> {
    let mut with_kernels = Vec::new();
    let mut first_error = None;
    for entry in bundles::entries_for(input, bundles, target)? {
        match parse(&bundles::entry_name(input, &entry), entry.bytes) {
            Ok(code) if code.kernels.iter().any(|own| Some(own.metadata.name.as_str()) == kernel) => return Ok(code),
            Ok(code) => with_kernels.extend((!code.kernels.is_empty()).then_some(code)),
            // A bad entry is an error, unless a kernel was named and another entry has it.
            Err(failure) => first_error = first_error.or(Some(failure)),
        }
    }
    if let Some(failure) = first_error {
        return Err(failure);
    }
    match with_kernels.len() {
        0 => Err(Failure::input(format_args!("{} has no kernels for {target}", input.name))),
        1 => Ok(with_kernels.remove(0)),
        _ => {
            let kernels: Vec<_> = with_kernels.iter().flat_map(|code| &code.kernels).collect();
            let chosen = Kernel::choose(&kernels, kernel)?;
            let owner = with_kernels.iter().position(|code| code.kernels.element_offset(chosen).is_some());
            Ok(with_kernels.swap_remove(owner.expect("the kernel is one of theirs")))
        }
    }
}
