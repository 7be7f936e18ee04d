//! The passes over one function, and the order in which `-O0` to `-O3` run them.
//!
//! Functions are optimised in parallel, level by level of the call graph. Each sees only finished callees, so the
//! result does not depend on the threads.

use rayon::prelude::*;
use wavesmith_frontend::ir::{Body, GlobalId, Module};
use wavesmith_frontend::{Result, print_function, verify_function};

use super::inline::{CallGraph, ForcedGrowth, Inliner, Summary};
use super::{Subject, address_spaces, combine, gvn, instruction_count, loops, memory, simplify_cfg};
use crate::analysis::Callees;
use crate::control_flow::irreducible::make_reducible;
use crate::{Hooks, dead_code};

#[derive(Clone, Copy)]
enum Action {
    Local(fn(&mut Subject<'_>) -> bool),
    Inline { is_minimal: bool },
}

#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub name: &'static str,
    action: Action,
}

const fn pass(name: &'static str, run: fn(&mut Subject<'_>) -> bool) -> Pass {
    Pass { name, action: Action::Local(run) }
}

const SROA: Pass = pass("sroa", memory::sroa::run);
const COMBINE: Pass = pass("instcombine", combine::run);
const SIMPLIFY_CFG: Pass = pass("simplifycfg", simplify_cfg::run);
const GVN: Pass = pass("gvn", gvn::run);
const DSE: Pass = pass("dse", memory::dead_stores::run);
const LICM: Pass = pass("licm", loops::hoist::run);
const ROTATE: Pass = pass("loop-rotate", loops::rotate::run);
const UNROLL: Pass = pass("loop-unroll", loops::unroll::run);
const SPACES: Pass = pass("infer-address-spaces", address_spaces::run);
const INLINE: Pass = Pass { name: "inline", action: Action::Inline { is_minimal: false } };
const ALWAYS_INLINE: Pass = Pass { name: "always-inline", action: Action::Inline { is_minimal: true } };

pub(super) const INLINERS: [Pass; 2] = [INLINE, ALWAYS_INLINE];

#[rustfmt::skip]
pub(super) const FUNCTION_PASSES: &[Pass] = &[
    SROA, COMBINE, SIMPLIFY_CFG, GVN, DSE, LICM, ROTATE, UNROLL, SPACES,
    pass("loop-simplify", loops::simplify),
    pass("adce", delete_dead_code),
    // LLVM's passes whose work one of ours includes.
    Pass { name: "mem2reg", ..SROA },
    Pass { name: "instsimplify", ..COMBINE },
    Pass { name: "sccp", ..COMBINE },
    Pass { name: "early-cse", ..GVN },
    Pass { name: "loop-unroll-full", ..UNROLL },
];

fn delete_dead_code(subject: &mut Subject<'_>) -> bool {
    let before = instruction_count(subject.body);
    dead_code::sweep(subject.body);
    instruction_count(subject.body) != before
}

/// From `level` on: runs `pass` and, if it changed anything, `then`; up to `rounds` times.
struct Stage {
    level: u8,
    pass: Pass,
    then: &'static [Pass],
    rounds: u32,
}

const fn stage(level: u8, pass: Pass, then: &'static [Pass], rounds: u32) -> Stage {
    Stage { level, pass, then, rounds }
}

/// For every function, after its callees.
const BOTTOM_UP: &[Stage] = &[
    stage(1, SROA, &[], 1),
    stage(1, COMBINE, &[], 1),
    stage(1, SIMPLIFY_CFG, &[COMBINE], 1),
    stage(1, INLINE, &[SROA, COMBINE, SIMPLIFY_CFG, COMBINE], 1),
    stage(1, SPACES, &[], 1),
    stage(1, GVN, &[COMBINE, SIMPLIFY_CFG], 1),
    stage(1, ROTATE, &[COMBINE, SIMPLIFY_CFG], 1),
    stage(1, LICM, &[], 1),
    stage(2, UNROLL, &[COMBINE, SIMPLIFY_CFG, SROA, GVN, COMBINE], 6),
];

/// For the functions that are left after inlining.
const LATE: &[Stage] = &[
    stage(1, SROA, &[COMBINE], 1),
    stage(2, SPACES, &[], 1),
    stage(2, GVN, &[COMBINE, SIMPLIFY_CFG, LICM], 1),
    stage(3, UNROLL, &[COMBINE, SIMPLIFY_CFG, SROA, GVN], 6),
    stage(1, DSE, &[], 1),
    stage(1, SIMPLIFY_CFG, &[], 1),
    stage(1, COMBINE, &[], 1),
];

struct Runner<'a> {
    hooks: &'a Hooks<'a>,
    graph: &'a CallGraph,
    level: u8,
}

impl Runner<'_> {
    fn run_pass(&self, pass: Pass, subject: &mut Subject<'_>, finished: &Module) -> Result<bool> {
        let start = self.hooks.start();
        if matches!(pass.action, Action::Local(_)) && subject.has_attribute("optnone") {
            return Ok(false);
        }
        let is_changed = crate::guarded(pass.name, Some((subject.module, subject.function)), || {
            Ok(match pass.action {
                Action::Local(run) => run(subject),
                Action::Inline { is_minimal } => {
                    let is_minimal = is_minimal || subject.has_attribute("optnone");
                    Inliner { graph: self.graph, bodies: &finished.bodies, is_minimal }.run(subject)?
                }
            })
        })?;
        let Subject { module, function, ref body } = *subject;
        let print = || print_function(module, function, body);
        self.hooks
            .finish(pass.name, start, Some((module, function)), &print, || verify_function(module, function, body))?;
        Ok(is_changed)
    }

    fn run_stages(&self, stages: &[Stage], subject: &mut Subject<'_>, finished: &Module) -> Result<Summary> {
        // A callee's cycles matter once it is inlined, whatever it does itself.
        let inlines = stages.iter().any(|stage| matches!(stage.pass.action, Action::Inline { .. }));
        if inlines || Callees::default().depends_on_other_lanes(subject.module, subject.body) {
            make_reducible(subject.module, subject.function, subject.body)?;
        }
        subject.tidy();
        for stage in stages.iter().filter(|stage| stage.level <= self.level) {
            for _ in 0..stage.rounds {
                if !self.run_pass(stage.pass, subject, finished)? {
                    break;
                }
                stage.then.iter().try_for_each(|&pass| self.run_pass(pass, subject, finished).map(drop))?;
            }
        }
        Ok(Summary::of(subject, self.graph))
    }

    fn run_in_parallel(&self, stages: &[Stage], module: &mut Module, functions: &[GlobalId]) -> Result<Vec<Summary>> {
        let mut bodies: Vec<Body> =
            functions.iter().map(|&function| std::mem::take(&mut module.bodies[function])).collect();
        let run = |(&function, body)| {
            self.run_stages(stages, &mut Subject { module: &module.declarations, function, body }, module)
        };
        let summaries: Vec<_> = functions.par_iter().zip(&mut bodies).map(run).collect();
        functions.iter().zip(bodies).for_each(|(&function, body)| module.bodies[function] = body);
        summaries.into_iter().collect()
    }
}

fn run_by_levels(stages: &[Stage], module: &mut Module, level: u8, hooks: &Hooks<'_>) -> Result<()> {
    let mut graph = CallGraph::new(module);
    let (levels, mut growth) = (std::mem::take(&mut graph.levels), ForcedGrowth::default());
    for (index, functions) in levels.iter().enumerate() {
        if let Some(finished) = levels[..index].last() {
            growth.check(module, &graph, finished, &levels[index..])?;
        }
        let summaries = Runner { hooks, graph: &graph, level }.run_in_parallel(stages, module, functions)?;
        for (&function, summary) in functions.iter().zip(summaries) {
            graph.summaries[function] = Some(summary);
        }
    }
    Ok(())
}

fn run_at_once(stages: &[Stage], module: &mut Module, level: u8, hooks: &Hooks<'_>) -> Result<()> {
    let functions: Vec<_> = module.declarations.defined_functions().collect();
    Runner { hooks, graph: &CallGraph::default(), level }.run_in_parallel(stages, module, &functions).map(drop)
}

pub(super) fn run_bottom_up(module: &mut Module, level: u8, hooks: &Hooks<'_>) -> Result<()> {
    if level == 0 { run_alone(ALWAYS_INLINE, module, hooks) } else { run_by_levels(BOTTOM_UP, module, level, hooks) }
}

pub(super) fn run_late(module: &mut Module, level: u8, hooks: &Hooks<'_>) -> Result<()> {
    run_at_once(LATE, module, level, hooks)
}

pub(super) fn run_alone(pass: Pass, module: &mut Module, hooks: &Hooks<'_>) -> Result<()> {
    let run = if matches!(pass.action, Action::Local(_)) { run_at_once } else { run_by_levels };
    run(&[stage(0, pass, &[], 1)], module, 0, hooks)
}
