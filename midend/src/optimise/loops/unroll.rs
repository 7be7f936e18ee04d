//! `loop-unroll-full`: replaces a loop that has a small [bound](super::trip_count) on its trip count by that many copies
//! of its body. Every copy keeps its exits, and constant propagation removes those that cannot be taken.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::intrinsic::Intrinsic::{Memcpy, Memmove, Memset};
use wavesmith_frontend::ir::{Block, Inst, Instruction, Op, Value, address_space};

use super::hints::{UnrollHint, unroll_hint};
use super::trip_count::{TripBound, trip_bound};
use super::{MAX_FUNCTION_SIZE, analyse, copies_keep_order, instructions, may_copy, set_condition, simplified_loops};
use crate::analysis::{Address, Effects, Loop, LoopAnalysis, RangeAnalysis, underlying_object};
use crate::context::FunctionContext;
use crate::optimise::clone_region::RegionCloner;
use crate::optimise::cost::cost;
use crate::optimise::instruction_count;

/// The greatest cost of an unrolled loop.
const DEFAULT_BUDGET: u64 = 600;
/// The budget in a function that is to be kept small: about what the loop's own test and branch cost.
const SMALL_BUDGET: u64 = 24;
/// What each comparison that unrolling would decide adds to the budget.
const DECISION_BONUS: u64 = 200;
/// The budget if unrolling would make the indices of LDS accesses constant.
const LDS_BUDGET: u64 = 1000;
/// The budget if unrolling would let SROA free a private array from memory.
const PRIVATE_BUDGET: u64 = 2700;
/// What each decided branch around a load adds. Without the branch, the load can overlap with others.
const GUARDED_LOAD_BONUS: u64 = 1800;
/// No bonus takes the budget beyond this.
const MAX_EARNED_BUDGET: u64 = 4800;
/// The budget for a plain `#pragma unroll` that frees no array. More code would not fit in the instruction cache.
const CACHE_BUDGET: u64 = 4800;
/// The budget if the source asks for unrolling.
const REQUESTED_BUDGET: u64 = 16384;
/// A private array of more bytes would not fit in registers.
const MAX_PRIVATE_BYTES: u64 = 1024;
/// The most copies whose exit tests will remain, unless the source asks for more or they free a private array.
const MAX_GUARDED_COPIES: u64 = 8;

/// Which loops may be unrolled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TripCounts {
    /// Only those whose copies lose their tests. Once its function is inlined, a loop's count may turn out to be less
    /// than a mere bound.
    Exact,
    Any,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>, trip_counts: TripCounts) -> bool {
    let keeps_size = ctx.size_goal().is_some();
    let Some(nest) = simplified_loops(ctx) else { return false };
    let FunctionContext { module, function, .. } = *ctx;
    let body = &mut *ctx.body;
    let mut size_left = MAX_FUNCTION_SIZE.saturating_sub(instruction_count(body));
    // A loop around one that is unrolled waits for the next run, when its size is known.
    let mut is_deferred = SecondaryMap::<Loop, bool>::new();
    let mut chosen = Vec::new();
    for (loop_id, data) in &nest.loops {
        let the_loop = analyse(module, body, &nest, loop_id);
        if !is_deferred[loop_id]
            && let Some(bound) = choose(RangeAnalysis { module, function, body }, the_loop, keeps_size)
            && (trip_counts == TripCounts::Any || bound.is_exact || bound.count == 1)
            && let Some(rest) =
                size_left.checked_sub(bound.count as usize * instructions(body, the_loop.blocks()).count())
        {
            chosen.push((nest.blocks(loop_id), the_loop.edges, bound));
            size_left = rest;
            is_deferred[loop_id] = true;
        }
        if let Some(parent) = data.parent {
            is_deferred[parent] |= is_deferred[loop_id];
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let cloner = RegionCloner::new(body, chosen.iter().map(|&(blocks, ..)| blocks));
    for (blocks, edges, bound) in chosen {
        let mut previous_latch = edges.preheader;
        let mut last_exit = bound.exit;
        for _ in 0..bound.count {
            let copies = cloner.peel(module, body, blocks, previous_latch);
            previous_latch = copies.block(edges.latch);
            last_exit = copies.block(bound.exit);
        }
        set_condition(body, last_exit, !bound.stay.holds);
    }
    cloner.finish(ctx);
    true
}

/// The loop's bound, if it has one and should be unrolled.
fn choose(analysis: RangeAnalysis<'_>, the_loop: LoopAnalysis<'_>, keeps_size: bool) -> Option<TripBound> {
    the_loop.dominating_exits().next()?;
    if !may_copy(the_loop) || !copies_keep_order(the_loop) {
        return None;
    }
    let estimate = Estimate::of(analysis, the_loop);
    let hint = unroll_hint(the_loop);
    let copies_within = |budget: u64| budget / estimate.cost.max(1);
    let limit = match hint {
        UnrollHint::None if keeps_size && !estimate.frees_array => copies_within(SMALL_BUDGET),
        UnrollHint::None => copies_within(estimate.budget),
        UnrollHint::Disable => 1,
        UnrollHint::Enable if !estimate.frees_array => copies_within(CACHE_BUDGET),
        UnrollHint::Enable | UnrollHint::Full => copies_within(REQUESTED_BUDGET),
        UnrollHint::Count(count) => copies_within(REQUESTED_BUDGET).min(count),
    };
    let bound = trip_bound(analysis, the_loop, limit.max(1))?;
    let is_wanted_with_tests = bound.count <= MAX_GUARDED_COPIES || hint != UnrollHint::None || estimate.frees_array;
    (bound.is_exact || is_wanted_with_tests).then_some(bound)
}

/// What one copy of a loop's body would cost, and what unrolling the loop is worth.
struct Estimate {
    cost: u64,
    budget: u64,
    frees_array: bool,
}

impl Estimate {
    fn of(analysis: RangeAnalysis<'_>, the_loop: LoopAnalysis<'_>) -> Estimate {
        let RangeAnalysis { module, body, .. } = analysis;
        let mut estimate = Estimate { cost: 0, budget: DEFAULT_BUDGET, frees_array: false };
        let mut bonus = 0;
        // The indices of an inner loop may be constants once both loops are unrolled.
        let has_inner_loop =
            the_loop.blocks().iter().any(|&block| the_loop.nest.innermost_loop(block) != Some(the_loop.id));
        // These are the instructions that will be constants, or constant addresses, in each copy.
        let mut folded: FxHashSet<Inst> = FxHashSet::default();
        for &inst in the_loop.blocks().iter().flat_map(|&block| &body[block].insts) {
            let instruction = &body[inst];
            let is_known = |value: &Value| {
                value.as_constant().is_some() || value.as_inst().is_some_and(|used| folded.contains(&used))
            };
            let operands = &instruction.operands;
            let folds = match instruction.op {
                Op::Phi => instruction.parent == the_loop.header && is_counter(the_loop, inst),
                Op::GetElementPtr(_) => {
                    operands[1..].iter().all(is_known) && (is_known(&operands[0]) || the_loop.is_invariant(operands[0]))
                }
                Op::CondBr | Op::Switch => is_known(&operands[0]),
                _ => {
                    !operands.is_empty() && operands.iter().all(is_known) && Effects::of(module, instruction).is_pure()
                }
            };
            let is_exit_test = || the_loop.dominating_exits().any(|(_, stay)| stay.value == inst.into());
            let has_load = |&block: &Block| {
                the_loop.nest.cfg.predecessors(block).len() == 1
                    && instructions(body, &[block]).any(|inner| matches!(inner.op, Op::Load(_)))
            };
            match instruction.op {
                Op::ICmp(_) if folds && !is_exit_test() => bonus += DECISION_BONUS,
                Op::CondBr
                    if folds
                        && the_loop.stay_condition(instruction.parent).is_none()
                        && instruction.blocks.iter().any(has_load) =>
                {
                    bonus += GUARDED_LOAD_BONUS;
                }
                _ => {}
            }
            let mut is_free = folds || instruction.op == Op::Select && is_known(&operands[0]);
            for pointer in accessed_pointers(instruction) {
                match indexed_space(analysis, the_loop, pointer) {
                    Some(address_space::PRIVATE) if is_known(&pointer) || has_inner_loop => {
                        estimate.frees_array = true;
                        is_free = is_known(&pointer);
                    }
                    Some(address_space::LOCAL) => estimate.budget = LDS_BUDGET,
                    _ => {}
                }
            }
            if folds {
                folded.insert(inst);
            }
            if !is_free {
                estimate.cost += cost(module, instruction);
            }
        }
        let base = if estimate.frees_array { PRIVATE_BUDGET } else { estimate.budget };
        estimate.budget = MAX_EARNED_BUDGET.min(base + bonus);
        estimate
    }
}

/// Whether a phi of the header is a constant in each iteration, or a pointer at a constant distance from its start.
fn is_counter(the_loop: LoopAnalysis<'_>, phi: Inst) -> bool {
    let (start, next) = the_loop.inputs(phi);
    let is_pointer = the_loop.module.address_space(the_loop.body[phi].ty).is_some();
    let is_own_or_constant = |&operand: &Value| operand == phi.into() || operand.as_constant().is_some();
    let is_stepped = the_loop.body.definition(next).is_none_or(|step| {
        matches!(step.op, Op::Binary(_) | Op::GetElementPtr(_)) && step.operands.iter().all(is_own_or_constant)
    });
    is_stepped && (is_pointer || start.as_constant().is_some())
}

/// The pointers through which an instruction reads or writes memory.
fn accessed_pointers(instruction: &Instruction) -> impl Iterator<Item = Value> {
    let transferred = match instruction.op {
        Op::Intrinsic(Memcpy | Memmove, _) => &instruction.operands[..2],
        Op::Intrinsic(Memset, _) => &instruction.operands[..1],
        _ => &[],
    };
    transferred.iter().copied().chain(instruction.memory_access().map(|(pointer, _)| pointer))
}

/// The address space of the object that a pointer moves through as the loop runs. A large private array has none.
fn indexed_space(analysis: RangeAnalysis<'_>, the_loop: LoopAnalysis<'_>, pointer: Value) -> Option<u32> {
    let RangeAnalysis { module, body, .. } = analysis;
    let address = Address::of(module, body, pointer);
    let object = match the_loop.induction(address.object) {
        Some(variable) => underlying_object(module, body, variable.start),
        None if address.terms.iter().all(|term| the_loop.is_invariant(term.index)) => return None,
        None => address.object,
    };
    match body.definition(object).map(|definition| definition.op) {
        Some(Op::Alloca(ty, _)) if module.alloc_size(ty) > MAX_PRIVATE_BYTES => None,
        _ => module.address_space(body.value_type(module, object)),
    }
}
