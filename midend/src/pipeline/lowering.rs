//! The IR half of code generation: the passes that bring a module to the form that instruction selection takes.
//!
//! The module passes run first. Each function then goes through the function passes by itself, so functions can be
//! lowered in parallel. A row of a table shows which results of earlier passes its pass reads, and which it sets.

use cranelift_entity::{EntityRef, SecondaryMap};
use rayon::prelude::*;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Body, Declarations, GlobalId, Inst, Module};

use crate::analysis::{CalleeSummaries, InstSet, Uniformity};
use crate::context::{FunctionContext, ModuleContext, PipelineContext};
use crate::control_flow::{self, Region};
use crate::lower::arrays::Arrays;
use crate::lower::constants::LdsAddress;
use crate::lower::instrument::Moment;
use crate::lower::kernel_arguments::KernelArgumentLayout;
use crate::lower::lds::LdsLayout;
use crate::lower::memory_classes::MemoryClass;
use crate::optimise::for_code_generation;
use crate::pass_manager::{Hooks, Pass, PassManager, PassSelection};
use crate::target::Target;
use crate::{dead_code, expand, legalize, lower, optimise};

/// The results of the module passes.
#[derive(Default)]
pub struct LoweredModule {
    pub lds: LdsLayout,
    callees: CalleeSummaries,
}

/// What selection needs to know of a lowered function. Its blocks are in order in the body's `layout`.
#[derive(Default)]
pub struct LoweredFunction {
    pub uniformity: Uniformity,
    /// The divergent branches and loops.
    pub regions: Vec<Region>,
    /// The layout of the explicit arguments. It is empty unless the function is a kernel.
    pub kernel_arguments: KernelArgumentLayout,
    /// The class of each load and store.
    pub memory_classes: SecondaryMap<Inst, MemoryClass>,
    /// The arrays in LDS and scratch, and the accesses that must lie in them.
    pub arrays: Arrays,
    scalar_loads: InstSet,
}

impl LoweredFunction {
    /// Whether `load` is a plain load, at a uniform address, of global or constant memory that nothing can have
    /// written since the launch. Its size and alignment are not considered.
    pub fn may_be_scalar_load(&self, load: Inst) -> bool {
        self.scalar_loads.contains(load)
    }
}

/// What the function passes share while they lower one function.
struct LoweringState<'a> {
    target: &'a Target,
    module: &'a LoweredModule,
    function: LoweredFunction,
    /// Whether the structurizer has run, and so `function` has the regions and the uniformity.
    is_structured: bool,
    /// The instructions from this one on were made by lowering.
    first_lowered: Inst,
    /// The instructions from this one on come from expansions.
    first_expanded: Inst,
    /// The `MemoryClass::lds_groups` of each access.
    lds_groups: SecondaryMap<Inst, u8>,
    lds_addresses: Vec<LdsAddress>,
}

type LoweringContext<'a> = PipelineContext<'a, LoweringState<'a>>;
type ModulePass = Pass<fn(&mut ModuleContext<'_, LoweredModule>) -> Result<()>>;
type FunctionPass = Pass<fn(&mut LoweringContext<'_>) -> Result<()>>;

const MODULE_PASSES: &[ModulePass] = &[
    Pass::required("check-target", |ctx| lower::check_target::run(ctx.module)),
    Pass::required("amdgpu-printf-runtime-binding", |ctx| lower::printf::run(ctx.module)),
    Pass::required("amdgpu-lower-ctor-dtor", |ctx| lower::constructors::run(ctx.module, ctx.target.calls_constructors)),
    Pass::required("post-inline-ee-instrument", |ctx| lower::instrument::run(ctx.module, Moment::AfterInlining)),
    Pass::required("expand-variadics", |ctx| lower::variadics::run(ctx.module)),
    Pass::required("lower-musttail", |ctx| lower::tail_calls::lower_must_tail_calls(ctx.module)),
    Pass::required("allocate-lds", |ctx| {
        ctx.state.lds = lower::lds::run(ctx.module, ctx.target)?;
        Ok(())
    }),
    Pass::required("summarise-callees", |ctx| {
        ctx.state.callees = CalleeSummaries::of(ctx.module);
        Ok(())
    }),
];

const FUNCTION_PASSES: &[FunctionPass] = &[
    Pass::required("fix-irreducible", |pass| control_flow::irreducible::run(&mut pass.ctx)),
    Pass::required("prune-debug-values", |pass| lower::debug_values::run(&mut pass.ctx)),
    Pass::optional("amdgpu-promote-alloca", |pass| for_code_generation::promote_allocas(&mut pass.ctx)),
    Pass::optional("fold-votes", |pass| for_code_generation::fold_votes(&mut pass.ctx, pass.state.target)),
    Pass::optional("overlap-loads", |pass| for_code_generation::overlap_loads(&mut pass.ctx)),
    Pass::required("remove-unreachable", |pass| control_flow::fold::run(&mut pass.ctx, &pass.state.module.callees)),
    Pass::required("check-attributes", |pass| lower::check_attributes::run(&pass.ctx)),
    Pass::required("stack-coloring", |pass| lower::stack_coloring::run(&mut pass.ctx, pass.state.target)),
    Pass::required("lower-switch", |pass| control_flow::switch::run(&mut pass.ctx)),
    Pass::required("lower-live-lanes", |pass| lower::live_lanes::run(&mut pass.ctx, pass.state.target)),
    Pass::required("pin-convergence-tokens", |pass| control_flow::convergence_tokens::run(&mut pass.ctx)),
    Pass::optional("load-store-vectorizer", |pass| lower::small_accesses::run(&mut pass.ctx, pass.state.target)),
    Pass::optional("shrink-image-loads", |pass| lower::image_channels::run(&mut pass.ctx)),
    Pass::optional("loop-reduce", |pass| lower::strength_reduce::run(&mut pass.ctx)),
    Pass::optional("group-lds-loads", group_lds_loads),
    Pass::required("expand-constants", expand_constants),
    Pass::required("amdgpu-lower-kernel-arguments", lower_kernel_arguments),
    Pass::required("lower-intrinsics", |pass| lower::intrinsics::run(&mut pass.ctx, &pass.state.module.lds)),
    Pass::optional("amdgpu-atomic-optimizer", |pass| expand::wave_atomics::run(&mut pass.ctx, pass.state.target)),
    Pass::required("expand-operations", expand_operations),
    Pass::required("legalize-types", |pass| legalize::run(&mut pass.ctx)),
    Pass::optional("hoist-expansions", |pass| lower::hoist::run(&mut pass.ctx, pass.state.first_expanded)),
    Pass::optional("late-cse", number_cheaply),
    Pass::optional("sink", |pass| lower::sink::run(&mut pass.ctx)),
    Pass::required("structurizecfg", structurize),
    Pass::required("si-annotate-control-flow", annotate_control_flow),
    Pass::required("dce", |pass| dead_code::run(&mut pass.ctx)),
    Pass::required("find-scalar-loads", find_scalar_loads),
    Pass::optional("classify-memory", classify_memory),
    Pass::required("find-arrays", find_arrays),
];

fn group_lds_loads(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    state.lds_groups = lower::lds_loads::run(ctx);
    Ok(())
}

fn expand_constants(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    state.lds_addresses = lower::constants::run(ctx, &state.module.lds)?;
    Ok(())
}

fn lower_kernel_arguments(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    state.function.kernel_arguments = lower::kernel_arguments::run(ctx, state.target)?;
    Ok(())
}

fn expand_operations(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    state.first_expanded = Inst::new(ctx.body.insts.len());
    if !state.target.lanes_have_scratch_addresses {
        return expand::run(ctx, state.target);
    }
    lower::scratch_lanes::flatten_atomics(ctx)?;
    expand::run(ctx, state.target)?;
    lower::scratch_lanes::add_lane_numbers(ctx)
}

fn number_cheaply(pass: &mut LoweringContext<'_>) -> Result<()> {
    optimise::number_cheaply(&mut pass.ctx);
    Ok(())
}

fn structurize(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    (state.function.uniformity, state.function.regions) = control_flow::structurize::run(ctx, &state.module.callees)?;
    state.is_structured = true;
    Ok(())
}

fn annotate_control_flow(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    let LoweredFunction { uniformity, regions, .. } = &mut state.function;
    if !state.is_structured {
        (*uniformity, *regions) = control_flow::annotate::infer_regions(ctx)?;
    }
    control_flow::annotate::run(ctx, state.target, uniformity, regions);
    Ok(())
}

fn find_scalar_loads(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    if state.is_structured {
        let function = &mut state.function;
        function.scalar_loads = lower::scalar_loads::run(ctx, &function.uniformity, &function.kernel_arguments);
    }
    Ok(())
}

fn classify_memory(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    state.function.memory_classes =
        lower::memory_classes::run(ctx, &state.function.kernel_arguments, &state.lds_groups);
    Ok(())
}

fn find_arrays(PipelineContext { ctx, state }: &mut LoweringContext<'_>) -> Result<()> {
    state.function.arrays = lower::arrays::run(ctx, &state.lds_addresses, state.first_lowered);
    Ok(())
}

/// The names of the lowering passes, in the order in which they run.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    MODULE_PASSES.iter().map(|pass| pass.name).chain(FUNCTION_PASSES.iter().map(|pass| pass.name))
}

fn manager_for<'a>(target: &Target, hooks: &Hooks<'a>) -> PassManager<'a> {
    PassManager::new(*hooks).optimising(target.optimise)
}

fn run_module_passes(manager: &PassManager<'_>, module: &mut Module, target: &Target) -> Result<LoweredModule> {
    let mut ctx = ModuleContext { module, target, state: LoweredModule::default() };
    manager.run_all(MODULE_PASSES, &mut ctx)?;
    Ok(ctx.state)
}

fn run_function_passes<'a>(
    manager: &PassManager<'_>,
    ctx: FunctionContext<'a>,
    target: &'a Target,
    module: &'a LoweredModule,
) -> Result<LoweredFunction> {
    let state = LoweringState {
        target,
        module,
        function: LoweredFunction::default(),
        is_structured: false,
        first_lowered: Inst::new(ctx.body.insts.len()),
        first_expanded: Inst::new(0),
        lds_groups: SecondaryMap::new(),
        lds_addresses: Vec::new(),
    };
    let mut pipeline = PipelineContext { ctx, state };
    manager.run_all(FUNCTION_PASSES, &mut pipeline)?;
    Ok(pipeline.state.function)
}

/// Runs code generation's module passes on a verified module.
pub fn lower_module(module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<LoweredModule> {
    run_module_passes(&manager_for(target, hooks), module, target)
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
    let ctx = FunctionContext::new(module, function, body);
    run_function_passes(&manager_for(target, hooks), ctx, target, lowered_module)
}

/// Runs one lowering pass by name on a whole verified module.
pub fn run_pass(name: &str, module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    run_selected(PassSelection::Only(name), module, target, hooks)
}

/// Runs the lowering passes on a whole verified module, up to and including the one named.
pub fn lower_through(last: &str, module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    run_selected(PassSelection::Range { start_after: None, stop_after: Some(last) }, module, target, hooks)
}

fn run_selected(selection: PassSelection<'_>, module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let manager = manager_for(target, hooks).select(selection, pass_names())?;
    let lowered_module = run_module_passes(&manager, module, target)?;
    let (declarations, bodies) = module.split();
    let first_fault = bodies.into_par_iter().find_map_first(|(function, body)| {
        let ctx = FunctionContext::new(declarations, function, body);
        run_function_passes(&manager, ctx, target, &lowered_module).err()
    });
    first_fault.map_or(Ok(()), Err)
}
