//! The pass table and the code-generation pipeline. Timing, dumping and verifying are written once, here.

use std::time::{Duration, Instant};

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use wavesmith_frontend::ir::{Body, Declarations, GlobalId, Inst, Module};
use wavesmith_frontend::{Diagnostic, Position, Result, print_function, print_module, verify, verify_function};

use crate::analysis::{Callees, InstSet, Uniformity};
use crate::{
    KernelArgumentLayout, LdsLayout, MemoryClass, Region, Target, control_flow, dead_code, expand, legalize, lower,
};
use crate::{guarded, internal_error};

enum Run {
    Module(fn(&mut Module, &Target, &mut LoweredModule) -> Result<()>),
    Function(fn(&mut Unit<'_>) -> Result<()>),
}

struct Pass {
    name: &'static str,
    run: Run,
}

/// Every pass, in the order in which code generation runs them. Module passes come first.
const PASSES: &[Pass] = &[
    Pass { name: "check-target", run: Run::Module(lower::check::run) },
    Pass { name: "amdgpu-printf-runtime-binding", run: Run::Module(lower::printf::run) },
    Pass { name: "lower-musttail", run: Run::Module(|module, _, _| lower::tail_calls::lower_must_tail_calls(module)) },
    Pass { name: "allocate-lds", run: Run::Module(lower::lds::run) },
    Pass { name: "summarise-callees", run: Run::Module(summarise_callees) },
    Pass { name: "fix-irreducible", run: Run::Function(control_flow::irreducible::run) },
    Pass { name: "amdgpu-promote-alloca", run: Run::Function(crate::optimise::promote_for_code_generation) },
    Pass { name: "remove-unreachable", run: Run::Function(control_flow::fold::run) },
    Pass { name: "check-attributes", run: Run::Function(lower::attributes::run) },
    Pass { name: "stack-coloring", run: Run::Function(lower::stack_slots::run) },
    Pass { name: "lower-switch", run: Run::Function(control_flow::switch::run) },
    Pass { name: "pin-convergence-tokens", run: Run::Function(control_flow::tokens::run) },
    Pass { name: "expand-constants", run: Run::Function(lower::constants::run) },
    Pass { name: "amdgpu-lower-kernel-arguments", run: Run::Function(lower::kernel_arguments::run) },
    Pass { name: "lower-intrinsics", run: Run::Function(lower::intrinsics::run) },
    Pass { name: "expand-operations", run: Run::Function(expand::run) },
    Pass { name: "legalize-types", run: Run::Function(legalize::run) },
    Pass { name: "sink", run: Run::Function(lower::sink::run) },
    Pass { name: "structurizecfg", run: Run::Function(control_flow::structurize::run) },
    Pass { name: "si-annotate-control-flow", run: Run::Function(control_flow::annotate::run) },
    Pass { name: "dce", run: Run::Function(dead_code::run) },
    Pass { name: "find-scalar-loads", run: Run::Function(lower::scalar_loads::run) },
    Pass { name: "classify-memory", run: Run::Function(lower::memory_classes::run) },
];

/// What the module passes have decided.
#[derive(Default)]
pub struct LoweredModule {
    pub lds: LdsLayout,
    pub(crate) callees: Callees,
}

fn summarise_callees(module: &mut Module, _: &Target, lowered: &mut LoweredModule) -> Result<()> {
    lowered.callees = Callees::of(module);
    Ok(())
}

/// What selection needs to know of a lowered function. Its blocks are in order in the body's `layout`.
#[derive(Default)]
pub struct LoweredFunction {
    pub uniformity: Uniformity,
    /// The divergent branches and loops.
    pub regions: Vec<Region>,
    /// Empty unless the function is a kernel.
    pub kernel_arguments: KernelArgumentLayout,
    /// For each load and store.
    pub memory_classes: SecondaryMap<Inst, MemoryClass>,
    pub(crate) scalar_loads: InstSet,
}

impl LoweredFunction {
    /// Whether `load` is a plain load, at a uniform address, of global or constant memory that nothing can have
    /// written since the launch. Its size and alignment are not considered.
    pub fn may_be_scalar_load(&self, load: Inst) -> bool {
        self.scalar_loads.contains(load)
    }
}

/// A function on its way through the passes.
pub(crate) struct Unit<'a> {
    pub module: &'a Declarations,
    pub lowered_module: &'a LoweredModule,
    pub target: &'a Target,
    pub function: GlobalId,
    pub body: &'a mut Body,
    pub lowered: LoweredFunction,
    /// Whether `lowered` has the regions and the uniformity of the body as it is now.
    pub is_structured: bool,
}

/// A pass has just run.
pub struct PassEvent<'a> {
    pub pass: &'static str,
    pub elapsed: Duration,
    /// `None` after a module pass.
    pub function: Option<GlobalId>,
    /// Prints the function or the module.
    pub print: &'a dyn Fn() -> String,
}

#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    /// Verify the IR after every pass.
    pub verify: bool,
    pub after_pass: Option<&'a (dyn Fn(&PassEvent<'_>) + Sync)>,
}

impl Hooks<'_> {
    pub(crate) fn start(&self) -> Option<Instant> {
        self.after_pass.map(|_| Instant::now())
    }

    pub(crate) fn finish(
        &self,
        pass: &'static str,
        start: Option<Instant>,
        subject: Option<(&Declarations, GlobalId)>,
        print: &dyn Fn() -> String,
        verify: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if let (Some(after_pass), Some(start)) = (self.after_pass, start) {
            after_pass(&PassEvent {
                pass,
                elapsed: start.elapsed(),
                function: subject.map(|(_, function)| function),
                print,
            });
        }
        let blame = |fault: Diagnostic| internal_error(pass, subject, &fault.to_string());
        if self.verify { verify().map_err(blame) } else { Ok(()) }
    }
}

fn run_module_passes(
    passes: &[Pass],
    module: &mut Module,
    target: &Target,
    hooks: &Hooks<'_>,
) -> Result<LoweredModule> {
    let mut lowered = LoweredModule::default();
    for pass in passes {
        if let Run::Module(run) = pass.run {
            let start = hooks.start();
            guarded(pass.name, None, || run(module, target, &mut lowered))?;
            hooks.finish(pass.name, start, None, &|| print_module(module), || verify(module))?;
        }
    }
    Ok(lowered)
}

fn run_function_passes(passes: &[Pass], mut unit: Unit<'_>, hooks: &Hooks<'_>) -> Result<LoweredFunction> {
    for pass in passes {
        if let Run::Function(run) = pass.run {
            let start = hooks.start();
            guarded(pass.name, Some((unit.module, unit.function)), || run(&mut unit))?;
            let Unit { module, function, ref body, .. } = unit;
            let print = || print_function(module, function, body);
            hooks.finish(pass.name, start, Some((module, function)), &print, || {
                verify_function(module, function, body)
            })?;
        }
    }
    Ok(unit.lowered)
}

/// Runs code generation's module passes on a verified module.
pub fn lower_module(module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<LoweredModule> {
    run_module_passes(PASSES, module, target, hooks)
}

/// Brings one function of a lowered module to the form that selection takes.
pub fn lower_function(
    module: &Declarations,
    lowered_module: &LoweredModule,
    function: GlobalId,
    body: &mut Body,
    target: &Target,
    hooks: &Hooks<'_>,
) -> Result<LoweredFunction> {
    let unit =
        Unit { module, lowered_module, target, function, body, lowered: Default::default(), is_structured: false };
    run_function_passes(PASSES, unit, hooks)
}

pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.name)
}

/// Runs one pass by name on a whole verified module.
pub fn run_pass(name: &str, module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let Some(pass) = PASSES.iter().find(|pass| pass.name == name).map(std::slice::from_ref) else {
        return Err(Diagnostic::new(Position::NONE, format!("unknown pass '{name}'")));
    };
    run_passes(pass, module, target, hooks)
}

/// Runs code generation's passes on a whole verified module, up to and including the one named.
pub fn lower_through(last: &str, module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let count = pass_names().position(|name| name == last).map_or(PASSES.len(), |index| index + 1);
    run_passes(&PASSES[..count], module, target, hooks)
}

fn run_passes(passes: &[Pass], module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let lowered_module = &run_module_passes(passes, module, target, hooks)?;
    let (module, bodies) = module.split();
    let fault = bodies.into_par_iter().find_map_first(|(function, body)| {
        let unit =
            Unit { module, lowered_module, target, function, body, lowered: Default::default(), is_structured: false };
        run_function_passes(passes, unit, hooks).err()
    });
    fault.map_or(Ok(()), Err)
}
