//! `inline`: replaces calls by the bodies of their callees, which are optimised first.
//!
//! A call is expensive on a GPU, so all but large callees are inlined. The calls inside an inlined body were already
//! considered in the callee, and are not considered again. That also ends recursion.

mod call_graph;
mod splice;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::ir::{Body, GlobalId, Inst, Instruction, Op, Value, address_space};
use wavesmith_frontend::{Diagnostic, Result};

use super::dead_globals::is_discardable;
use super::instruction_count;
use crate::analysis::{Effects, has_flag, underlying_object};
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;
use crate::lower::tail_calls::is_must_tail;
use crate::overrides::SizeGoal;
use crate::rewrite::Outcome;
use call_graph::direct_callee;
pub(super) use call_graph::{CallGraph, ForcedGrowth, Summary, has_calls_to_consider};

/// The most instructions in a callee that is inlined.
const DEFAULT_THRESHOLD: usize = 600;
/// What each constant integer argument adds to that, since much of the callee may fold.
const CONSTANT_ARGUMENT_BONUS: usize = 600;
/// The most arguments that earn the bonus.
const MAX_BONUSES: usize = 3;
/// The limit for a callee that gets a private pointer, since inlining may let SROA free the caller's variable.
const PRIVATE_ARGUMENT_THRESHOLD: usize = 9000;
/// The limit in a caller that is to be kept small.
const SMALL_THRESHOLD: usize = 50;
/// A caller grows beyond this many instructions only by `alwaysinline`.
const MAX_CALLER_SIZE: usize = 50_000;
/// It is an error if `alwaysinline` takes a caller beyond this many instructions.
const MAX_FORCED_SIZE: usize = 1_000_000;
/// About how many instructions a call takes besides its arguments. A callee that is no larger always fits.
const CALL_OVERHEAD: usize = 8;
/// A callee with a single call is inlined whatever its size, but only up to this height in the call graph.
/// Otherwise a long chain of calls would take quadratic time.
const MAX_CHAIN_HEIGHT: usize = 24;
/// Up to this many bytes of stack count as little. Inlining moves a callee's frame into the caller's, where it takes up
/// stack during the caller's other calls too, so a larger frame is weighed against the stack that those calls need.
const SMALL_FRAME_BYTES: u64 = 256;
/// The same for a frame that moves into a kernel's, which no recursion multiplies.
const SMALL_KERNEL_FRAME_BYTES: u64 = 768;

pub(super) struct Inliner<'a> {
    pub graph: &'a CallGraph,
    pub bodies: &'a SecondaryMap<GlobalId, Body>,
    pub mode: InlineMode,
}

/// Which calls the inliner takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InlineMode {
    /// Only those that `alwaysinline` asks for.
    ForcedOnly,
    /// Also those that the size limits allow.
    CostModel,
}

/// A call that is to be inlined.
#[derive(Clone, Copy)]
struct ChosenCall {
    call: Inst,
    callee: GlobalId,
    summary: Summary,
    is_forced: bool,
}

impl Inliner<'_> {
    pub fn run(&self, ctx: &mut FunctionContext<'_>) -> Result<bool> {
        let module = ctx.module;
        let choices = self.choose_calls(ctx)?;
        if choices.is_empty() {
            return Ok(false);
        }
        let mut callee_of: SecondaryMap<Inst, Option<GlobalId>> = SecondaryMap::new();
        for choice in choices {
            callee_of[choice.call] = Some(choice.callee);
        }
        let mut allocas = Vec::new();
        ctx.edit(
            |instruction| matches!(instruction.op, Op::Call(_)),
            |builder, inst| {
                let Some(callee) = callee_of[inst] else { return Outcome::Keep };
                let call = builder.body[inst].clone();
                splice::inline_call(builder, module, (callee, &self.bodies[callee]), &call, &mut allocas)
            },
        );
        let entry = ctx.body.entry();
        for &alloca in &allocas {
            ctx.body[alloca].parent = entry;
        }
        ctx.body[entry].insts.splice(..0, allocas);
        clean_up_cfg(ctx);
        Ok(true)
    }

    /// The calls of the function that are to be inlined.
    fn choose_calls(&self, ctx: &FunctionContext<'_>) -> Result<Vec<ChosenCall>> {
        let (module, body) = (ctx.module, &*ctx.body);
        let mut size = instruction_count(body);
        let mut choices = Vec::new();
        // A heavy call needs much stack after inlining, either itself or through the calls in its inlined body.
        let mut heavy_callees = FxHashSet::default();
        for call in body.all_insts().filter(|&inst| matches!(body[inst].op, Op::Call(_))) {
            let choice = self.choose(ctx, call, size);
            size += choice.map_or(0, |choice| choice.summary.size);
            if choice.is_some_and(|choice| choice.is_forced) && size > MAX_FORCED_SIZE {
                let name = module.name(ctx.function);
                let message =
                    format!("alwaysinline would take '{name}' past the limit of {MAX_FORCED_SIZE} instructions");
                return Err(Diagnostic::new(body[call].position, message));
            }
            let stack_needed = match choice {
                Some(choice) => choice.summary.callee_bytes,
                None => self.graph.stack_of_call(module, &body[call]),
            };
            if stack_needed > SMALL_FRAME_BYTES {
                heavy_callees.insert(choice.map(|choice| choice.callee));
            }
            choices.extend(choice);
        }
        // An inlined callee's variables stay in the caller's frame during all other calls. The peak stack would then be
        // the callee's frame plus the stack of a heavy call, rather than the greater of those two.
        let small = if module[ctx.function].is_kernel() { SMALL_KERNEL_FRAME_BYTES } else { SMALL_FRAME_BYTES };
        let is_large = |choice: &ChosenCall| !choice.is_forced && choice.summary.frame_bytes > small;
        // The copies of one callee share their stack slots.
        let has_other_callee =
            |choice: &ChosenCall| heavy_callees.iter().take(2).any(|&other| other != Some(choice.callee));
        if choices.iter().any(|choice| is_large(choice) && has_other_callee(choice)) {
            choices.retain(|choice| !is_large(choice));
        }
        Ok(choices)
    }

    /// Decides whether to inline one call. `size` is the caller's size with the callees chosen so far.
    fn choose(&self, ctx: &FunctionContext<'_>, inst: Inst, size: usize) -> Option<ChosenCall> {
        let (module, body) = (ctx.module, &*ctx.body);
        let call = &body[inst];
        let effects = Effects::of(module, &body[inst]);
        let callee = direct_callee(module, call)?;
        let summary = self.graph.summaries[callee].filter(|summary| summary.may_inline)?;
        let is_only_call = self.graph.reference_count(callee) == 1;
        let may_copy = summary.may_duplicate || is_only_call && is_discardable(&module[callee]);
        if !may_copy || effects.has_attribute("noinline") || !self.is_compatible(ctx, call, callee) {
            return None;
        }
        let is_private = |&argument: &Value| {
            let object = underlying_object(module, body, argument);
            module.address_space(body.value_type(module, object)) == Some(address_space::PRIVATE)
        };
        let constants = call.arguments(module).iter().filter(|&&argument| module.int_value(argument).is_some()).count();
        let threshold = || match ctx.size_goal() {
            Some(SizeGoal::Smallest) => call.operands.len() + CALL_OVERHEAD,
            Some(SizeGoal::Small) => SMALL_THRESHOLD,
            None if call.arguments(module).iter().any(is_private) => PRIVATE_ARGUMENT_THRESHOLD,
            None => DEFAULT_THRESHOLD + CONSTANT_ARGUMENT_BONUS * constants.min(MAX_BONUSES),
        };
        let is_profitable =
            || is_only_call && self.graph.heights[callee] <= MAX_CHAIN_HEIGHT || summary.size <= threshold();
        let fits = size + summary.size <= MAX_CALLER_SIZE || summary.size <= call.operands.len() + CALL_OVERHEAD;
        let is_forced = effects.has_attribute("alwaysinline");
        (is_forced || self.mode == InlineMode::CostModel && fits && is_profitable()).then_some(ChosenCall {
            call: inst,
            callee,
            summary,
            is_forced,
        })
    }

    /// Whether the callee's instructions would do the same in the caller, under its attributes, as they do behind the
    /// call.
    fn is_compatible(&self, ctx: &FunctionContext<'_>, call: &Instruction, callee: GlobalId) -> bool {
        let (module, caller) = (ctx.module, ctx.function);
        let Op::Call(site) = call.op else { return false };
        let info = module.call_info(site);
        let is_strict = |function| has_flag(module, module.function(function).attributes.function, "strictfp");
        let differs = |name| module.function_attribute(caller, name) != module.function_attribute(callee, name);
        let body = &self.bodies[callee];
        let uses = |is_affected: &dyn Fn(&Instruction) -> bool| body.all_insts().any(|inst| is_affected(&body[inst]));
        let is_32_bit_constant_pointer = |&pointer: &Value| {
            module.address_space(module.scalar_type(body.value_type(module, pointer)))
                == Some(address_space::CONSTANT_32BIT)
        };
        let changes_pointers = differs("amdgpu-32bit-address-high-bits")
            && uses(&|user| user.operands.iter().any(is_32_bit_constant_pointer));
        let has_unsafe_atomics =
            |function| module.function_attribute(function, "amdgpu-unsafe-fp-atomics") == Some("true");
        let changes_atomics = has_unsafe_atomics(caller)
            && !has_unsafe_atomics(callee)
            && uses(&|access| matches!(access.op, Op::AtomicRmw(op, _) if op.is_float()));
        module.same_type(info.function_type, module[callee].value_type)
            && info.bundles.is_empty()
            && !is_must_tail(module, call)
            && is_strict(caller) == is_strict(callee)
            && !changes_pointers
            && !changes_atomics
    }
}
