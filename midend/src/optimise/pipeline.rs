//! The optimiser's function passes, and the order in which `-O0` to `-O3` run them.
//!
//! Functions are optimised in parallel, level by level of the call graph. Each sees only finished callees, so the
//! result does not depend on the threads.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Body, GlobalId, Instruction, Module, Op};

use super::inline::{CallGraph, ForcedGrowth, InlineMode, Inliner, Summary, has_calls_to_consider};
use super::loops::unroll::TripCounts;
use super::{
    address_spaces, combine, correlated, fold_target, gvn, instruction_count, is_for_amdgpu, loops, memory,
    reassociate, separate_offsets, simplify_cfg, slp, tail_recursion, votes,
};
use crate::analysis::CalleeSummaries;
use crate::context::{FunctionContext, PipelineContext};
use crate::control_flow::fold::clean_up_cfg;
use crate::control_flow::irreducible;
use crate::lower::small_accesses;
use crate::pass_manager::{Hooks, Pass, PassManager};
use crate::{Target, dead_code};

/// The target, and what the inliner knows of the functions that are already optimised.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    target: &'a Target,
    graph: &'a CallGraph,
    bodies: &'a SecondaryMap<GlobalId, Body>,
}

type OptimiserContext<'a> = PipelineContext<'a, Surroundings<'a>>;

/// A function pass, which returns whether it changed anything. An `optnone` function skips the optional ones.
type FunctionPass = Pass<fn(&mut OptimiserContext<'_>) -> Result<bool>>;

const SROA: FunctionPass = Pass::optional("sroa", |pass| Ok(memory::sroa::run(&mut pass.ctx)));
const PROMOTE_ARRAYS: FunctionPass = Pass::optional("amdgpu-promote-alloca-to-vector", |pass| {
    Ok(is_for_amdgpu(pass.ctx.module) && memory::promote_to_vector::run(&mut pass.ctx))
});
const COMBINE: FunctionPass = Pass::optional("instcombine", |pass| Ok(combine::run(&mut pass.ctx)));
const SIMPLIFY_CFG: FunctionPass = Pass::optional("simplifycfg", |pass| Ok(simplify_cfg::run(&mut pass.ctx)));
const GVN: FunctionPass = Pass::optional("gvn", |pass| Ok(gvn::run(&mut pass.ctx)));
const DSE: FunctionPass = Pass::optional("dse", |pass| Ok(memory::dead_stores::run(&mut pass.ctx)));
const LICM: FunctionPass = Pass::optional("licm", |pass| Ok(loops::licm::run(&mut pass.ctx)));
const ROTATE: FunctionPass = Pass::optional("loop-rotate", |pass| Ok(loops::rotate::run(&mut pass.ctx)));
const PROMOTE: FunctionPass = Pass::optional("licm-promote", |pass| Ok(loops::promote::run(&mut pass.ctx)));
const INDVARS: FunctionPass = Pass::optional("indvars", |pass| Ok(loops::indvars::run(&mut pass.ctx)));
const DELETE_LOOPS: FunctionPass = Pass::optional("loop-deletion", |pass| Ok(loops::delete::run(&mut pass.ctx)));
const PEEL: FunctionPass = Pass::optional("loop-peel", |pass| Ok(loops::peel::run(&mut pass.ctx)));
const UNSWITCH: FunctionPass = Pass::optional("simple-loop-unswitch", |pass| Ok(loops::unswitch::run(&mut pass.ctx)));
const UNROLL_FULLY: FunctionPass =
    Pass::optional("loop-unroll-full", |pass| Ok(loops::unroll::run(&mut pass.ctx, TripCounts::Any)));
const UNROLL_EXACTLY: FunctionPass =
    Pass { run: |pass| Ok(loops::unroll::run(&mut pass.ctx, TripCounts::Exact)), ..UNROLL_FULLY };
const UNROLL: FunctionPass = Pass::optional("loop-unroll", |pass| {
    Ok(loops::unroll::run(&mut pass.ctx, TripCounts::Any) || loops::unroll_partially::run(&mut pass.ctx))
});
const UNROLL_PARTIALLY: FunctionPass =
    Pass::optional("loop-unroll-partial", |pass| Ok(loops::unroll_partially::run(&mut pass.ctx)));
const RANGES: FunctionPass = Pass::optional("correlated-propagation", |pass| Ok(correlated::run(&mut pass.ctx)));
const FOLD_TARGET: FunctionPass =
    Pass::optional("amdgpu-fold-target", |pass| Ok(fold_target::run(&mut pass.ctx, pass.state.target)));
const FOLD_VOTES: FunctionPass =
    Pass::optional("amdgpu-fold-votes", |pass| Ok(votes::run(&mut pass.ctx, pass.state.target)));
const REASSOCIATE: FunctionPass = Pass::optional("reassociate", |pass| Ok(reassociate::run(&mut pass.ctx)));
const SEPARATE_OFFSETS: FunctionPass =
    Pass::optional("separate-const-offset-from-gep", |pass| Ok(separate_offsets::run(&mut pass.ctx)));
const SLP: FunctionPass = Pass::optional("slp-vectorizer", |pass| Ok(slp::run(&mut pass.ctx, pass.state.target)));
const MERGE_COPIES: FunctionPass =
    Pass::optional("merge-noalias-copies", |pass| Ok(small_accesses::run_before_inlining(&mut pass.ctx)));
const TAIL_RECURSION: FunctionPass = Pass::optional("tailcallelim", |pass| Ok(tail_recursion::run(&mut pass.ctx)));
const INFER_ADDRESS_SPACES: FunctionPass =
    Pass::optional("infer-address-spaces", |pass| Ok(address_spaces::run(&mut pass.ctx)));
const INLINE: FunctionPass = Pass::required("inline", |pass| inline(pass, InlineMode::CostModel));
const ALWAYS_INLINE: FunctionPass = Pass::required("always-inline", |pass| inline(pass, InlineMode::ForcedOnly));

/// Every function pass that `opt` can run by name.
const FUNCTION_PASSES: &[FunctionPass] = &[
    SROA,
    PROMOTE_ARRAYS,
    COMBINE,
    SIMPLIFY_CFG,
    GVN,
    DSE,
    LICM,
    ROTATE,
    PROMOTE,
    INDVARS,
    DELETE_LOOPS,
    PEEL,
    UNSWITCH,
    UNROLL_FULLY,
    UNROLL_PARTIALLY,
    UNROLL,
    RANGES,
    TAIL_RECURSION,
    FOLD_TARGET,
    FOLD_VOTES,
    REASSOCIATE,
    SEPARATE_OFFSETS,
    SLP,
    MERGE_COPIES,
    INFER_ADDRESS_SPACES,
    Pass::optional("loop-simplify", |pass| Ok(loops::simplify(&mut pass.ctx))),
    Pass::optional("adce", |pass| Ok(delete_dead_code(pass.ctx.body))),
    // These are the names of LLVM's passes whose work one of ours includes.
    Pass { name: "mem2reg", ..SROA },
    Pass { name: "instsimplify", ..COMBINE },
    Pass { name: "sccp", ..COMBINE },
    Pass { name: "early-cse", ..GVN },
    Pass { name: "jump-threading", ..SIMPLIFY_CFG },
    INLINE,
    ALWAYS_INLINE,
];

fn inline(PipelineContext { ctx, state }: &mut OptimiserContext<'_>, mode: InlineMode) -> Result<bool> {
    let mode = if ctx.has_attribute("optnone") { InlineMode::ForcedOnly } else { mode };
    Inliner { graph: state.graph, bodies: state.bodies, mode }.run(ctx)
}

fn is_inliner(pass: &FunctionPass) -> bool {
    pass.name == INLINE.name || pass.name == ALWAYS_INLINE.name
}

fn delete_dead_code(body: &mut Body) -> bool {
    let before = instruction_count(body);
    dead_code::sweep(body);
    instruction_count(body) != before
}

/// A step of a pipeline: a pass, and the passes that clean up after it if it changed anything.
struct Step {
    /// The lowest `-O` level at which the step runs.
    min_level: u8,
    pass: FunctionPass,
    cleanup: &'static [FunctionPass],
    /// The step is repeated until its pass changes nothing, but runs at most this often.
    max_rounds: u32,
}

const fn step(min_level: u8, pass: FunctionPass, cleanup: &'static [FunctionPass]) -> Step {
    Step { min_level, pass, cleanup, max_rounds: 1 }
}

/// The passes that are skipped if nothing has changed since they last ran.
const CLEAN_UPS: &[FunctionPass] = &[SROA, COMBINE, GVN, LICM, RANGES];

/// One round unrolls one level of a loop nest.
const UNROLL_ROUNDS: u32 = 6;

/// A value that is forwarded through memory may decide a branch, which lets the next one be forwarded.
const GVN_ROUNDS: u32 = 4;

/// The steps that every function goes through, after its callees have.
const BOTTOM_UP: &[Step] = &[
    step(1, SROA, &[]),
    step(1, FOLD_TARGET, &[]),
    step(1, COMBINE, &[]),
    step(1, SIMPLIFY_CFG, &[COMBINE]),
    step(1, INLINE, &[SROA, FOLD_TARGET, COMBINE, SIMPLIFY_CFG, COMBINE]),
    step(1, TAIL_RECURSION, &[COMBINE, SIMPLIFY_CFG]),
    step(1, INFER_ADDRESS_SPACES, &[]),
    step(1, GVN, &[COMBINE, SIMPLIFY_CFG]),
    step(1, ROTATE, &[COMBINE, SIMPLIFY_CFG]),
    step(1, LICM, &[]),
    step(1, INDVARS, &[COMBINE]),
    step(1, RANGES, &[COMBINE, SIMPLIFY_CFG]),
    step(1, DELETE_LOOPS, &[COMBINE, SIMPLIFY_CFG]),
    Step { max_rounds: UNROLL_ROUNDS, ..step(2, UNROLL_EXACTLY, &[COMBINE, SIMPLIFY_CFG, SROA, GVN, COMBINE]) },
    step(2, PEEL, &[COMBINE, RANGES, SIMPLIFY_CFG]),
    step(1, FOLD_VOTES, &[COMBINE, SIMPLIFY_CFG]),
    step(2, MERGE_COPIES, &[COMBINE]),
];

/// The steps for a second look at the calls that are left.
const INLINE_AGAIN: &[Step] = &[
    Step { max_rounds: GVN_ROUNDS, ..step(2, GVN, &[COMBINE, SIMPLIFY_CFG, SROA]) },
    step(2, INLINE, &[SROA, FOLD_TARGET, COMBINE, SIMPLIFY_CFG, INFER_ADDRESS_SPACES, GVN, COMBINE, LICM]),
];

/// The steps for the functions that are left after inlining.
const LATE: &[Step] = &[
    step(1, SROA, &[COMBINE]),
    step(1, INFER_ADDRESS_SPACES, &[COMBINE, INFER_ADDRESS_SPACES]),
    step(1, RANGES, &[]),
    step(1, COMBINE, &[]),
    step(1, SIMPLIFY_CFG, &[]),
    Step { max_rounds: GVN_ROUNDS, ..step(2, GVN, &[COMBINE, SIMPLIFY_CFG, SROA]) },
    step(2, LICM, &[]),
    Step { max_rounds: 2, ..step(2, PROMOTE, &[COMBINE, GVN]) },
    Step { max_rounds: 2, ..step(3, UNSWITCH, &[COMBINE, SIMPLIFY_CFG, LICM]) },
    Step { max_rounds: 2, ..step(1, DELETE_LOOPS, &[COMBINE, SIMPLIFY_CFG]) },
    Step { max_rounds: UNROLL_ROUNDS, ..step(2, UNROLL_FULLY, &[COMBINE, SIMPLIFY_CFG, SROA, GVN, RANGES]) },
    step(2, PROMOTE_ARRAYS, &[COMBINE, SIMPLIFY_CFG, GVN, COMBINE]),
    step(2, REASSOCIATE, &[COMBINE, GVN, LICM]),
    step(2, UNROLL_PARTIALLY, &[COMBINE, SIMPLIFY_CFG, RANGES, COMBINE, GVN, LICM]),
    step(2, SEPARATE_OFFSETS, &[COMBINE, GVN, LICM]),
    step(1, DSE, &[SROA]),
    step(1, SIMPLIFY_CFG, &[]),
    step(2, SLP, &[]),
    step(1, COMBINE, &[]),
];

/// A list of steps at one `-O` level.
struct Pipeline<'a> {
    steps: &'a [Step],
    level: u8,
    /// Whether the functions with nothing to inline are left as they are.
    only_callers: bool,
    target: &'a Target,
    hooks: Hooks<'a>,
}

impl Pipeline<'_> {
    fn run_on_function(&self, mut pipeline: OptimiserContext<'_>) -> Result<Summary> {
        let ctx = &mut pipeline.ctx;
        if self.only_callers && !has_calls_to_consider(ctx.module, ctx.body) {
            return Ok(Summary::of(ctx, pipeline.state.graph));
        }
        // Once a function is inlined its cycles decide which lanes meet, even if it has no convergent operation itself.
        let inlines = self.steps.iter().any(|step| is_inliner(&step.pass));
        if inlines || CalleeSummaries::default().depends_on_other_lanes(ctx.module, ctx.body) {
            irreducible::run(ctx)?;
        }
        clean_up_cfg(ctx);
        let manager = PassManager::new(self.hooks).optimising(!ctx.has_attribute("optnone"));
        // These are the clean-ups that have run since the last change. Running one again would find next to nothing.
        let mut settled: Vec<&str> = Vec::new();
        let mut run = |pass: &FunctionPass| -> Result<bool> {
            if settled.contains(&pass.name) {
                return Ok(false);
            }
            let is_changed = manager.run(pass, &mut pipeline)?.unwrap_or(false);
            if is_changed {
                settled.clear();
            }
            if CLEAN_UPS.iter().any(|clean_up| clean_up.name == pass.name) {
                settled.push(pass.name);
            }
            Ok(is_changed)
        };
        for step in self.steps.iter().filter(|step| step.min_level <= self.level) {
            for _ in 0..step.max_rounds {
                if !run(&step.pass)? {
                    break;
                }
                for pass in step.cleanup {
                    run(pass)?;
                }
            }
        }
        Ok(Summary::of(&pipeline.ctx, pipeline.state.graph))
    }

    fn run_in_parallel(&self, module: &mut Module, graph: &CallGraph, functions: &[GlobalId]) -> Result<Vec<Summary>> {
        // The bodies leave the module while they change, so that the inliner can read all the others.
        let mut bodies: Vec<Body> =
            functions.iter().map(|&function| std::mem::take(&mut module.bodies[function])).collect();
        let state = Surroundings { target: self.target, graph, bodies: &module.bodies };
        let run = |(&function, body)| {
            let ctx = FunctionContext::new(&module.declarations, function, body);
            self.run_on_function(PipelineContext { ctx, state })
        };
        let summaries: Vec<_> = functions.par_iter().zip(&mut bodies).map(run).collect();
        for (&function, body) in functions.iter().zip(bodies) {
            module.bodies[function] = body;
        }
        summaries.into_iter().collect()
    }

    fn run_callees_first(&self, module: &mut Module) -> Result<()> {
        let mut graph = CallGraph::new(module);
        let levels = std::mem::take(&mut graph.levels);
        let mut growth = ForcedGrowth::default();
        for (index, functions) in levels.iter().enumerate() {
            if let Some(finished) = levels[..index].last() {
                growth.check(module, &graph, finished, &levels[index..])?;
            }
            let summaries = self.run_in_parallel(module, &graph, functions)?;
            for (&function, summary) in functions.iter().zip(summaries) {
                graph.summaries[function] = Some(summary);
            }
        }
        Ok(())
    }

    fn run_in_any_order(&self, module: &mut Module) -> Result<()> {
        let functions: Vec<_> = module.declarations.defined_functions().collect();
        self.run_in_parallel(module, &CallGraph::default(), &functions)?;
        Ok(())
    }
}

pub(crate) fn pass_names() -> impl Iterator<Item = &'static str> {
    FUNCTION_PASSES.iter().map(|pass| pass.name)
}

pub(crate) fn find_pass(name: &str) -> Option<FunctionPass> {
    FUNCTION_PASSES.iter().copied().find(|pass| pass.name == name)
}

/// Inlines and simplifies every function, callees first.
pub(crate) fn run_bottom_up(module: &mut Module, level: u8, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    if level == 0 {
        return run_alone(ALWAYS_INLINE, module, target, hooks);
    }
    Pipeline { steps: BOTTOM_UP, level, only_callers: false, target, hooks: *hooks }.run_callees_first(module)
}

/// Folds the branches on the device libraries' control constants. Even `-O0` needs that, since the other side of one may
/// have instructions that the processor lacks.
pub(crate) fn fold_library_controls(module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    const STEPS: &[Step] = &[step(0, COMBINE, &[]), step(0, SIMPLIFY_CFG, &[COMBINE, SIMPLIFY_CFG])];
    let declarations = &module.declarations;
    let is_control = |global: GlobalId| declarations.name(global).starts_with("__oclc_");
    if !declarations.globals.keys().any(is_control) {
        return Ok(());
    }
    // Where the compiler has defined a constant, its loads have become its value.
    let uses_control = |instruction: &Instruction| match instruction.op {
        Op::Load(_) => declarations.as_global(instruction.operands[0]).is_some_and(is_control),
        Op::ICmp(..) | Op::Binary(..) | Op::Cast(_) | Op::Switch => {
            instruction.operands.iter().all(|&operand| declarations.signed_value(operand).is_some())
        }
        _ => false,
    };
    let is_affected = |&function: &GlobalId| {
        let body = &module.bodies[function];
        body.all_insts().any(|inst| uses_control(&body[inst]))
    };
    let functions: Vec<GlobalId> = declarations.defined_functions().filter(is_affected).collect();
    let pipeline = Pipeline { steps: STEPS, level: 0, only_callers: false, target, hooks: *hooks };
    pipeline.run_in_parallel(module, &CallGraph::default(), &functions).map(drop)
}

/// Considers again the calls that are left. Some have become direct by now, or their callee's only one.
pub(crate) fn inline_again(module: &mut Module, level: u8, target: &Target, hooks: &Hooks<'_>) -> Result<bool> {
    let has_calls = module
        .declarations
        .defined_functions()
        .any(|id| has_calls_to_consider(&module.declarations, &module.bodies[id]));
    if has_calls {
        Pipeline { steps: INLINE_AGAIN, level, only_callers: true, target, hooks: *hooks }.run_callees_first(module)?;
    }
    Ok(has_calls)
}

/// Finishes the functions that are left after inlining.
pub(crate) fn run_late(module: &mut Module, level: u8, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    Pipeline { steps: LATE, level, only_callers: false, target, hooks: *hooks }.run_in_any_order(module)
}

/// Runs one pass on every function.
pub(crate) fn run_alone(pass: FunctionPass, module: &mut Module, target: &Target, hooks: &Hooks<'_>) -> Result<()> {
    let pipeline = Pipeline { steps: &[step(0, pass, &[])], level: 0, only_callers: false, target, hooks: *hooks };
    if is_inliner(&pass) { pipeline.run_callees_first(module) } else { pipeline.run_in_any_order(module) }
}
