//! The optimiser's function passes, and the order in which `-O0` to `-O3` run them.
//!
//! Functions are optimised in parallel, level by level of the call graph. Each sees only finished callees, so the
//! result does not depend on the threads.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Body, GlobalId, Module};

use super::inline::{CallGraph, ForcedGrowth, InlineMode, Inliner, Summary};
use super::{address_spaces, combine, gvn, instruction_count, loops, memory, simplify_cfg};
use crate::analysis::CalleeSummaries;
use crate::context::{FunctionContext, PipelineContext};
use crate::control_flow::fold::clean_up_cfg;
use crate::control_flow::irreducible;
use crate::dead_code;
use crate::pass_manager::{Hooks, Pass, PassManager};

/// What the inliner knows of the functions that are already optimised.
#[derive(Clone, Copy)]
pub(crate) struct FinishedCallees<'a> {
    graph: &'a CallGraph,
    bodies: &'a SecondaryMap<GlobalId, Body>,
}

type OptimiserContext<'a> = PipelineContext<'a, FinishedCallees<'a>>;

/// A function pass, which returns whether it changed anything. An `optnone` function skips the optional ones.
type FunctionPass = Pass<fn(&mut OptimiserContext<'_>) -> Result<bool>>;

const SROA: FunctionPass = Pass::optional("sroa", |pass| Ok(memory::sroa::run(&mut pass.ctx)));
const COMBINE: FunctionPass = Pass::optional("instcombine", |pass| Ok(combine::run(&mut pass.ctx)));
const SIMPLIFY_CFG: FunctionPass = Pass::optional("simplifycfg", |pass| Ok(simplify_cfg::run(&mut pass.ctx)));
const GVN: FunctionPass = Pass::optional("gvn", |pass| Ok(gvn::run(&mut pass.ctx)));
const DSE: FunctionPass = Pass::optional("dse", |pass| Ok(memory::dead_stores::run(&mut pass.ctx)));
const LICM: FunctionPass = Pass::optional("licm", |pass| Ok(loops::licm::run(&mut pass.ctx)));
const ROTATE: FunctionPass = Pass::optional("loop-rotate", |pass| Ok(loops::rotate::run(&mut pass.ctx)));
const UNROLL: FunctionPass = Pass::optional("loop-unroll", |pass| Ok(loops::unroll::run(&mut pass.ctx)));
const INFER_ADDRESS_SPACES: FunctionPass =
    Pass::optional("infer-address-spaces", |pass| Ok(address_spaces::run(&mut pass.ctx)));
const INLINE: FunctionPass = Pass::required("inline", |pass| inline(pass, InlineMode::CostModel));
const ALWAYS_INLINE: FunctionPass = Pass::required("always-inline", |pass| inline(pass, InlineMode::ForcedOnly));

/// Every function pass that `opt` can run by name.
const FUNCTION_PASSES: &[FunctionPass] = &[
    SROA,
    COMBINE,
    SIMPLIFY_CFG,
    GVN,
    DSE,
    LICM,
    ROTATE,
    UNROLL,
    INFER_ADDRESS_SPACES,
    Pass::optional("loop-simplify", |pass| Ok(loops::simplify(&mut pass.ctx))),
    Pass::optional("adce", |pass| Ok(delete_dead_code(pass.ctx.body))),
    // These are the names of LLVM's passes whose work one of ours includes.
    Pass { name: "mem2reg", ..SROA },
    Pass { name: "instsimplify", ..COMBINE },
    Pass { name: "sccp", ..COMBINE },
    Pass { name: "early-cse", ..GVN },
    Pass { name: "loop-unroll-full", ..UNROLL },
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

/// One round unrolls one level of a loop nest.
const UNROLL_ROUNDS: u32 = 6;

/// The steps that every function goes through, after its callees have.
const BOTTOM_UP: &[Step] = &[
    step(1, SROA, &[]),
    step(1, COMBINE, &[]),
    step(1, SIMPLIFY_CFG, &[COMBINE]),
    step(1, INLINE, &[SROA, COMBINE, SIMPLIFY_CFG, COMBINE]),
    step(1, INFER_ADDRESS_SPACES, &[]),
    step(1, GVN, &[COMBINE, SIMPLIFY_CFG]),
    step(1, ROTATE, &[COMBINE, SIMPLIFY_CFG]),
    step(1, LICM, &[]),
    Step { max_rounds: UNROLL_ROUNDS, ..step(2, UNROLL, &[COMBINE, SIMPLIFY_CFG, SROA, GVN, COMBINE]) },
];

/// The steps for the functions that are left after inlining.
const LATE: &[Step] = &[
    step(1, SROA, &[COMBINE]),
    step(2, INFER_ADDRESS_SPACES, &[]),
    step(2, GVN, &[COMBINE, SIMPLIFY_CFG, LICM]),
    Step { max_rounds: UNROLL_ROUNDS, ..step(3, UNROLL, &[COMBINE, SIMPLIFY_CFG, SROA, GVN]) },
    step(1, DSE, &[]),
    step(1, SIMPLIFY_CFG, &[]),
    step(1, COMBINE, &[]),
];

/// A list of steps at one `-O` level.
struct Pipeline<'a> {
    steps: &'a [Step],
    level: u8,
    hooks: Hooks<'a>,
}

impl Pipeline<'_> {
    fn run_on_function(&self, mut pipeline: OptimiserContext<'_>) -> Result<Summary> {
        let ctx = &mut pipeline.ctx;
        // Once a function is inlined its cycles decide which lanes meet, even if it has no convergent operation itself.
        let inlines = self.steps.iter().any(|step| is_inliner(&step.pass));
        if inlines || CalleeSummaries::default().depends_on_other_lanes(ctx.module, ctx.body) {
            irreducible::run(ctx)?;
        }
        clean_up_cfg(ctx);
        let manager = PassManager::new(self.hooks).optimising(!ctx.has_attribute("optnone"));
        for step in self.steps.iter().filter(|step| step.min_level <= self.level) {
            for _ in 0..step.max_rounds {
                let is_changed = manager.run(&step.pass, &mut pipeline)?.unwrap_or(false);
                if !is_changed {
                    break;
                }
                manager.run_all(step.cleanup, &mut pipeline)?;
            }
        }
        Ok(Summary::of(&pipeline.ctx, pipeline.state.graph))
    }

    fn run_in_parallel(&self, module: &mut Module, graph: &CallGraph, functions: &[GlobalId]) -> Result<Vec<Summary>> {
        // The bodies leave the module while they change, so that the inliner can read all the others.
        let mut bodies: Vec<Body> =
            functions.iter().map(|&function| std::mem::take(&mut module.bodies[function])).collect();
        let state = FinishedCallees { graph, bodies: &module.bodies };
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
pub(crate) fn run_bottom_up(module: &mut Module, level: u8, hooks: &Hooks<'_>) -> Result<()> {
    if level == 0 {
        return run_alone(ALWAYS_INLINE, module, hooks);
    }
    Pipeline { steps: BOTTOM_UP, level, hooks: *hooks }.run_callees_first(module)
}

/// Finishes the functions that are left after inlining.
pub(crate) fn run_late(module: &mut Module, level: u8, hooks: &Hooks<'_>) -> Result<()> {
    Pipeline { steps: LATE, level, hooks: *hooks }.run_in_any_order(module)
}

/// Runs one pass on every function.
pub(crate) fn run_alone(pass: FunctionPass, module: &mut Module, hooks: &Hooks<'_>) -> Result<()> {
    let pipeline = Pipeline { steps: &[step(0, pass, &[])], level: 0, hooks: *hooks };
    if is_inliner(&pass) { pipeline.run_callees_first(module) } else { pipeline.run_in_any_order(module) }
}
