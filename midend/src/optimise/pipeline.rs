//! The table of the passes that run before code generation, and the pipelines made of them.

use wavesmith_frontend::ir::Module;
use wavesmith_frontend::{Result, print_module, verify};

use super::stages::{self, FUNCTION_PASSES, INLINERS};
use super::{attributor, dead_globals, is_for_amdgpu};
use crate::{Hooks, Target};

/// What passes take from the command line.
#[derive(Clone, Debug, Default)]
pub struct PassOptions {
    /// `-amdgpu-prelink`: the device libraries are linked later, so a pass may call what is not declared yet.
    pub prelink: bool,
    /// `-amdgpu-use-native=`: the functions to replace by their `native_` forms.
    pub use_native: Vec<String>,
    /// `-amdgpu-simplify-libcall=0`: the default pipelines leave out `amdgpu-simplifylib`.
    pub keeps_library_calls: bool,
    /// What the `-cl-*` options allow in every function.
    pub math: crate::MathMode,
    /// No library is linked yet, so a function that is defined is the user's, even if it has a builtin's name.
    pub defined_builtins_are_foreign: bool,
}

type ModulePass = fn(&mut Module, &Target, &PassOptions) -> Result<()>;

/// The passes over a whole module.
const MODULE_PASSES: &[(&str, ModulePass)] = &[
    ("verify", |module, _, _| verify(module)),
    ("amdgpu-usenative", crate::libcalls::use_native),
    ("amdgpu-simplifylib", crate::libcalls::simplify),
    ("amdgpu-device-libs", crate::device_libs::run),
    ("globalopt", dead_globals::resolve_aliases),
    ("globaldce", dead_globals::run),
    ("amdgpu-attributor", attributor::run),
];

const DEFAULT_PIPELINES: [&str; 4] = ["default<O0>", "default<O1>", "default<O2>", "default<O3>"];

/// The passes on calls of OpenCL's builtins that start a level's pipeline.
pub fn library_call_passes(level: u8, options: &PassOptions) -> &'static [&'static str] {
    match level == 0 || options.keeps_library_calls {
        true => &["amdgpu-usenative"],
        // Those in between bring out the constants and the shared arguments that the folds look for.
        false => &["amdgpu-usenative", "sroa", "instcombine", "early-cse", "amdgpu-simplifylib"],
    }
}

/// Every name that [`run_pipeline`] takes.
pub fn all_pass_names() -> impl Iterator<Item = &'static str> {
    let on_functions = FUNCTION_PASSES.iter().chain(&INLINERS).map(|pass| pass.name);
    MODULE_PASSES.iter().map(|pass| pass.0).chain(on_functions).chain(DEFAULT_PIPELINES).chain(crate::pass_names())
}

/// Runs passes by name, in turn, on a verified module.
pub fn run_pipeline(
    names: &[&str],
    module: &mut Module,
    target: &Target,
    options: &PassOptions,
    hooks: &Hooks<'_>,
) -> Result<()> {
    for &name in names {
        if let Some(level) = DEFAULT_PIPELINES.iter().position(|&pipeline| pipeline == name) {
            if is_for_amdgpu(&module.declarations) {
                run_pipeline(library_call_passes(level as u8, options), module, target, options, hooks)?;
            }
            optimise(module, level as u8, target, hooks)?;
        } else if let Some(&(name, run)) = MODULE_PASSES.iter().find(|pass| pass.0 == name) {
            let start = hooks.start();
            crate::guarded(name, None, || run(module, target, options))?;
            hooks.finish(name, start, None, &|| print_module(module), || verify(module))?;
        } else if let Some(&pass) = FUNCTION_PASSES.iter().chain(&INLINERS).find(|pass| pass.name == name) {
            stages::run_alone(pass, module, hooks)?;
        } else {
            crate::run_pass(name, module, target, hooks)?;
        }
    }
    Ok(())
}

/// Runs the pipeline of `-O0` to `-O3` on a verified, linked module.
pub fn optimise(module: &mut Module, level: u8, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let run = |name, module: &mut Module| run_pipeline(&[name], module, target, &PassOptions::default(), hooks);
    run("globalopt", module)?;
    run("globaldce", module)?;
    // Inlining would make an ordinary recursion of a cycle of these calls.
    run("lower-musttail", module)?;
    stages::run_bottom_up(module, level, hooks)?;
    run("globaldce", module)?;
    stages::run_late(module, level, hooks)?;
    run("amdgpu-attributor", module)
}
