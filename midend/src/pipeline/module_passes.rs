//! The optimiser's module passes, the `-O0` to `-O3` pipelines, and running any IR pass by name as `opt` does.

use wavesmith_frontend::ir::Module;
use wavesmith_frontend::{Result, verify};

use super::lowering;
use crate::context::ModuleContext;
use crate::lower::instrument::{self, Moment};
use crate::optimise::{
    argument_attributes, attributor, dead_globals, interprocedural, is_for_amdgpu, pipeline as function_passes,
    unread_lds,
};
use crate::options::PassOptions;
use crate::overrides::{SizeGoal, optimise_for_size};
use crate::pass_manager::{Hooks, Pass, PassManager};
use crate::target::Target;
use crate::{device_libs, libcalls};

type ModulePass = Pass<fn(&mut ModuleContext<'_, &PassOptions>) -> Result<()>>;

const MODULE_PASSES: &[ModulePass] = &[
    Pass::required("verify", |ctx| verify(ctx.module)),
    Pass::required("amdgpu-usenative", |ctx| libcalls::use_native(ctx.module, ctx.state)),
    Pass::required("amdgpu-simplifylib", |ctx| libcalls::simplify(ctx.module, ctx.state)),
    Pass::required("amdgpu-device-libs", |ctx| device_libs::run(ctx.module, ctx.target, ctx.state)),
    Pass::required("ee-instrument", |ctx| instrument::run(ctx.module, Moment::BeforeInlining)),
    Pass::required("globalopt", |ctx| dead_globals::resolve_aliases(ctx.module)),
    Pass::required("globaldce", |ctx| dead_globals::run(ctx.module)),
    Pass::required("ipsccp", |ctx| interprocedural::run(ctx.module)),
    Pass::required("function-attrs", |ctx| argument_attributes::run(ctx.module)),
    Pass::required("amdgpu-unread-lds", |ctx| unread_lds::run(ctx.module)),
    Pass::required("amdgpu-attributor", |ctx| attributor::run(ctx.module, ctx.target)),
];

/// Each whole pipeline's name, level and goal.
const DEFAULT_PIPELINES: [(&str, u8, Option<SizeGoal>); 6] = [
    ("default<O0>", 0, None),
    ("default<O1>", 1, None),
    ("default<O2>", 2, None),
    ("default<O3>", 3, None),
    ("default<Os>", 2, Some(SizeGoal::Small)),
    ("default<Oz>", 2, Some(SizeGoal::Smallest)),
];

/// The passes on calls of OpenCL's builtins that start a level's pipeline.
pub fn library_call_passes(level: u8, options: &PassOptions) -> &'static [&'static str] {
    if level == 0 || options.keeps_library_calls {
        &["amdgpu-usenative"]
    } else {
        // The three passes in the middle expose the constants and the shared arguments that the folds look for.
        &["amdgpu-usenative", "sroa", "instcombine", "early-cse", "amdgpu-simplifylib"]
    }
}

/// Every name that [`run_pipeline`] takes.
pub fn all_pass_names() -> impl Iterator<Item = &'static str> {
    let module_passes = MODULE_PASSES.iter().map(|pass| pass.name);
    let pipelines = DEFAULT_PIPELINES.iter().map(|pipeline| pipeline.0);
    module_passes.chain(function_passes::pass_names()).chain(pipelines).chain(lowering::pass_names())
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
        if let Some(&(_, level, size_goal)) = DEFAULT_PIPELINES.iter().find(|pipeline| pipeline.0 == name) {
            if let Some(goal) = size_goal {
                optimise_for_size(module, goal);
            }
            if is_for_amdgpu(&module.declarations) {
                run_pipeline(library_call_passes(level, options), module, target, options, hooks)?;
            }
            optimise(module, level, target, hooks)?;
        } else if let Some(pass) = MODULE_PASSES.iter().find(|pass| pass.name == name) {
            PassManager::new(*hooks).run(pass, &mut ModuleContext { module, target, state: options })?;
        } else if let Some(pass) = function_passes::find_pass(name) {
            function_passes::run_alone(pass, module, target, hooks)?;
        } else {
            lowering::run_pass(name, module, target, hooks)?;
        }
    }
    Ok(())
}

/// Runs the pipeline of `-O0` to `-O3` on a verified, linked module.
pub fn optimise(module: &mut Module, level: u8, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let run = |name, module: &mut Module| run_pipeline(&[name], module, target, &PassOptions::default(), hooks);
    if level == 0 {
        function_passes::fold_library_controls(module, target, hooks)?;
    }
    run("ee-instrument", module)?;
    run("globalopt", module)?;
    run("globaldce", module)?;
    // This comes before the inliner, which would turn a cycle of `musttail` calls into ordinary recursion.
    run("lower-musttail", module)?;
    function_passes::run_bottom_up(module, level, target, hooks)?;
    run("globaldce", module)?;
    // The first round can make a call direct, or leave a callee with one call. The second then inlines that.
    for _ in 1..level.min(3) {
        if function_passes::inline_again(module, level, target, hooks)? {
            run("globaldce", module)?;
        }
    }
    if level > 0 {
        if is_for_amdgpu(&module.declarations) {
            run("amdgpu-unread-lds", module)?;
        }
        run("ipsccp", module)?;
        run("function-attrs", module)?;
    }
    function_passes::run_late(module, level, target, hooks)?;
    run("amdgpu-attributor", module)
}
