//! The inliner's view of the call graph: the order in which functions are optimised, and summaries of the finished
//! ones.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Body, Declarations, GlobalId, Instruction, Module, Op};
use wavesmith_frontend::link::for_each_reference;
use wavesmith_frontend::{Diagnostic, Result};

use crate::analysis::{Effects, call_graph_heights};
use crate::context::FunctionContext;
use crate::lower::check_attributes::unsupported_request;
use crate::optimise::instruction_count;

/// The most instructions that `alwaysinline` may add to a module.
const MAX_FORCED_GROWTH: usize = 50_000_000;
/// Up to this size, a function that is forced inline is trusted to fold away in its callers.
const MAX_TRUSTED_SIZE: usize = 50_000;

/// What is known of a finished function.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    /// The number of instructions.
    pub(super) size: usize,
    pub(super) may_inline: bool,
    /// Whether the body may be copied. If not, it is inlined only at its sole call, and only if it can then be deleted.
    pub(super) may_duplicate: bool,
    /// The bytes of the function's own `alloca`s.
    pub(super) frame_bytes: u64,
    /// The most stack that one of the function's calls needs.
    pub(super) callee_bytes: u64,
}

impl Summary {
    pub fn of(ctx: &FunctionContext<'_>, graph: &CallGraph) -> Summary {
        let module = ctx.module;
        let body = &*ctx.body;
        let global = &ctx.module[ctx.function];
        let is_never_inlined = global.is_entry_point()
            || global.linkage.is_interposable()
            || ctx.has_attribute("naked")
            || ctx.has_attribute("returns_twice")
            || module.signature(ctx.function).variadic
            || unsupported_request(module, ctx.function).is_some()
            || module.function_attribute(ctx.function, "dontcall-error").is_some();
        let size = instruction_count(body);
        let may_duplicate = !ctx.has_attribute("noduplicate");
        let mut summary =
            Summary { size, may_inline: !is_never_inlined, may_duplicate, frame_bytes: 0, callee_bytes: 0 };
        for instruction in body.all_insts().map(|inst| &body[inst]) {
            match instruction.op {
                Op::Alloca(ty, _) => {
                    let count =
                        module.int_value(instruction.operands[0]).filter(|_| instruction.parent == body.entry());
                    let bytes = module.alloc_size(ty).saturating_mul(count.unwrap_or(u64::MAX));
                    summary.frame_bytes = summary.frame_bytes.saturating_add(bytes);
                    summary.may_inline &= count.is_some();
                }
                Op::Intrinsic(Intrinsic::Returnaddress | Intrinsic::Frameaddress | Intrinsic::ConvergenceEntry, _) => {
                    summary.may_inline = false;
                }
                Op::Call(_) => {
                    summary.callee_bytes = summary.callee_bytes.max(graph.stack_of_call(module, instruction));
                    summary.may_inline &= direct_callee(module, instruction) != Some(ctx.function);
                }
                _ => {}
            }
            summary.may_duplicate &= Effects::of(module, instruction).may_duplicate();
        }
        summary
    }
}

pub(super) fn direct_callee(module: &Declarations, call: &Instruction) -> Option<GlobalId> {
    module.as_global(call.callee()?)
}

#[derive(Default)]
pub(crate) struct CallGraph {
    /// The defined functions, grouped by height. A function refers only to lower ones, except along the edges that
    /// close cycles.
    pub levels: Vec<Vec<GlobalId>>,
    pub(super) heights: SecondaryMap<GlobalId, usize>,
    /// How often each global is referred to.
    references: SecondaryMap<GlobalId, u32>,
    /// The summary of each function that is finished.
    pub summaries: SecondaryMap<GlobalId, Option<Summary>>,
}

impl CallGraph {
    pub fn new(module: &Module) -> CallGraph {
        let mut graph = CallGraph::default();
        let mut callees: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
        for global in module.declarations.globals.keys() {
            for_each_reference(module, global, |named, _| {
                graph.references[named] += 1;
                if !module.bodies[named].layout.is_empty() {
                    callees[global].push(named);
                }
            });
        }
        let functions = module.declarations.defined_functions();
        graph.heights = call_graph_heights(functions, |function| callees[function].iter().copied());
        for function in module.declarations.defined_functions() {
            graph.levels.resize(graph.levels.len().max(graph.heights[function]), Vec::new());
            graph.levels[graph.heights[function] - 1].push(function);
        }
        graph
    }

    /// How often a global is referred to, in calls or otherwise.
    pub fn reference_count(&self, global: GlobalId) -> usize {
        self.references[global] as usize
    }

    /// About how much stack a call needs. Recursion, and a call through a pointer, may need any amount.
    pub(super) fn stack_of_call(&self, module: &Declarations, call: &Instruction) -> u64 {
        match direct_callee(module, call) {
            Some(callee) if let Some(summary) = self.summaries[callee] => {
                summary.frame_bytes.saturating_add(summary.callee_bytes)
            }
            Some(callee) if module[callee].is_definition() => u64::MAX,
            // Inline assembly and functions that are only declared count as needing none.
            _ if call.callee().is_some_and(|callee| callee.as_constant().is_some()) => 0,
            _ => u64::MAX,
        }
    }
}

/// Whether a function calls a defined one that is not marked `noinline`.
pub(crate) fn has_calls_to_consider(module: &Declarations, body: &Body) -> bool {
    body.all_insts().map(|inst| &body[inst]).any(|call| {
        direct_callee(module, call).is_some_and(|callee| module[callee].is_definition())
            && !Effects::of(module, call).has_attribute("noinline")
    })
}

/// Refuses forced inlining that would outgrow memory, before it is done.
#[derive(Default)]
pub(crate) struct ForcedGrowth {
    /// The instructions that `alwaysinline` has added to the module so far.
    added: usize,
}

impl ForcedGrowth {
    /// Estimates the growth of the next level, or of all remaining `levels` if a function of the `finished` one is too
    /// large to be trusted.
    pub fn check(
        &mut self,
        module: &Module,
        graph: &CallGraph,
        finished: &[GlobalId],
        levels: &[Vec<GlobalId>],
    ) -> Result<()> {
        let is_large = |&function: &GlobalId| {
            graph.summaries[function].is_some_and(|summary| summary.may_inline && summary.size > MAX_TRUSTED_SIZE)
        };
        let lookahead = if finished.iter().any(is_large) { levels.len() } else { 1 };
        let mut expected: SecondaryMap<GlobalId, usize> = SecondaryMap::new();
        let mut added = self.added;
        for (distance, level) in levels[..lookahead].iter().enumerate() {
            for &function in level {
                let size_of = |callee| match graph.summaries[callee] {
                    Some(summary) if summary.may_inline => summary.size,
                    Some(_) => 0,
                    None => expected[callee],
                };
                let body = &module.bodies[function];
                let growth = forced_callees(&module.declarations, body).map(size_of).fold(0, usize::saturating_add);
                added = added.saturating_add(growth);
                if added > MAX_FORCED_GROWTH {
                    let message = format!(
                        "alwaysinline would add more than the limit of {MAX_FORCED_GROWTH} instructions to the module, in '{}'",
                        module.declarations.name(function)
                    );
                    return Err(Diagnostic::new(module.declarations[function].position, message));
                }
                if distance + 1 < lookahead {
                    expected[function] = instruction_count(body) + growth;
                }
            }
            if distance == 0 {
                self.added = added;
            }
        }
        Ok(())
    }
}

/// The callee of each direct call that `alwaysinline` applies to.
fn forced_callees<'a>(module: &'a Declarations, body: &'a Body) -> impl Iterator<Item = GlobalId> {
    let calls = body.all_insts().map(|inst| &body[inst]).filter(|instruction| matches!(instruction.op, Op::Call(_)));
    let forced = calls.filter(|call| Effects::of(module, call).has_attribute("alwaysinline"));
    forced.filter_map(|call| direct_callee(module, call))
}
