//! `loop-unroll-partial`: repeats the body of a loop that stays a loop, so that the loads of several iterations can overlap and
//! fewer branches run.
//!
//! Where the latch holds the only exit, and tests an induction variable, only the last copy keeps a test:
//!
//! - With a constant trip count, the iterations that the factor does not divide are peeled first.
//! - Otherwise the copies run while enough iterations are left, and the original loop runs the remainder.
//!
//! Any other loop is unrolled only for `#pragma unroll N`, and every copy keeps its exits.

use std::cell::LazyCell;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Block, Body, Builder, CastOp, Declarations, Instruction, IntPredicate, Op, Value, address_space,
};

use super::hints::{UnrollHint, has_hint, unroll_hint, with_unrolling_disabled};
use super::trip_count::constant_trip_count;
use super::{
    MAX_FUNCTION_SIZE, analyse, copies_keep_order, instructions, may_copy, redirect, set_condition, simplified_loops,
    synchronisation,
};
use crate::analysis::{ExitTest, Loop, LoopAnalysis, LoopEdges, RangeAnalysis, Uniformity, limits};
use crate::context::FunctionContext;
use crate::optimise::clone_region::{Copies, RegionCloner};
use crate::optimise::cost::cost_of_blocks;
use crate::optimise::instruction_count;

/// The greatest cost of the copies of a loop whose trip count is a constant.
const CONSTANT_BUDGET: u64 = 160;
/// The same, if its copies' loads can all be issued at once.
const LOADING_BUDGET: u64 = 320;
/// The most copies of such a loop.
const MAX_CONSTANT_FACTOR: u64 = 16;
/// The greatest cost of the copies of a loop that needs a remainder.
const RUNTIME_BUDGET: u64 = 256;
/// The most copies of such a loop.
const MAX_RUNTIME_FACTOR: u64 = 4;
/// The greatest cost of the copies for a `#pragma unroll` without a count.
const REQUESTED_BUDGET: u64 = 1024;
/// The most copies for it, if the loop needs a remainder.
const MAX_REQUESTED_FACTOR: u64 = 8;

/// How the exit tests of an unrolled loop are dealt with.
enum Strategy {
    /// The trip count is a constant, and this many iterations are peeled so that the factor divides the rest.
    Divided {
        peeled: u64,
    },
    WithRemainder(ExitTest),
    KeepingExits,
}

struct Plan {
    blocks: Vec<Block>,
    edges: LoopEdges,
    factor: u64,
    strategy: Strategy,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    if ctx.size_goal().is_some() {
        return run_on(ctx, |the_loop| unroll_hint(the_loop) != UnrollHint::None);
    }
    run_on(ctx, |_| true)
}

/// Looks only at the loops that pass a test.
pub(crate) fn run_on(ctx: &mut FunctionContext<'_>, is_wanted: fn(LoopAnalysis<'_>) -> bool) -> bool {
    let Some(nest) = simplified_loops(ctx) else { return false };
    let FunctionContext { module, function, .. } = *ctx;
    let body = &mut *ctx.body;
    let mut size_left = MAX_FUNCTION_SIZE.saturating_sub(instruction_count(body));
    let uniformity = LazyCell::new(|| Uniformity::new(module, function, body, &nest));
    let is_innermost = nest.innermost_loops();
    let mut is_taken = SecondaryMap::<Loop, bool>::new();
    let mut plans = Vec::new();
    for (loop_id, data) in &nest.loops {
        let the_loop = analyse(module, body, &nest, loop_id);
        let is_exit_uniform = || uniformity.is_uniform(body.terminator(the_loop.edges.latch));
        if !is_taken[loop_id]
            && (is_innermost[loop_id] || matches!(unroll_hint(the_loop), UnrollHint::Count(_)))
            && is_wanted(the_loop)
            && let Some(plan) = plan(RangeAnalysis { module, function, body }, the_loop, is_exit_uniform)
            && let Some(added) = (plan.factor as usize).checked_mul(instructions(body, &plan.blocks).count())
            && let Some(rest) = size_left.checked_sub(added)
        {
            plans.push(plan);
            size_left = rest;
            is_taken[loop_id] = true;
        }
        // The regions that are copied at once must be disjoint.
        if let Some(parent) = data.parent {
            is_taken[parent] |= is_taken[loop_id];
        }
    }
    drop(uniformity);
    if plans.is_empty() {
        return false;
    }
    let cloner = RegionCloner::new(body, plans.iter().map(|plan| &plan.blocks[..]));
    for plan in &plans {
        unroll(module, body, &cloner, plan);
    }
    cloner.finish(ctx);
    true
}

fn plan(analysis: RangeAnalysis<'_>, the_loop: LoopAnalysis<'_>, is_exit_uniform: impl Fn() -> bool) -> Option<Plan> {
    let RangeAnalysis { module, body, .. } = analysis;
    let hint = unroll_hint(the_loop);
    if matches!(hint, UnrollHint::Disable | UnrollHint::Full) || !may_copy(the_loop) {
        return None;
    }
    let has_calls = instructions(body, the_loop.blocks()).any(|instruction| matches!(instruction.op, Op::Call(_)));
    let cost = cost_of_blocks(module, body, the_loop.blocks()).max(1);
    let factor_within = |budget: u64, most: u64| match hint {
        UnrollHint::Count(count) => Some(count),
        UnrollHint::None if has_calls => None,
        _ => Some(1u64 << (budget / cost).min(most).checked_ilog2()?),
    };
    let is_requested = hint != UnrollHint::None;
    let test = only_test(the_loop);
    let (factor, strategy) = if let Some(count) = test.and_then(|test| constant_trip_count(analysis, &test)) {
        let budget = match hint {
            UnrollHint::None if only_loads_from_global(the_loop) => LOADING_BUDGET,
            UnrollHint::None => CONSTANT_BUDGET,
            _ => REQUESTED_BUDGET,
        };
        let most = factor_within(budget, MAX_CONSTANT_FACTOR)?.min(count);
        // A somewhat smaller factor that divides the count saves the peeled copies.
        let divisor =
            (most.div_ceil(2)..=most).rev().take(MAX_CONSTANT_FACTOR as usize).find(|&n| n > 1 && count % n == 0);
        let factor = divisor.filter(|_| !matches!(hint, UnrollHint::Count(_))).unwrap_or(most);
        (factor, Strategy::Divided { peeled: count % factor })
    } else {
        let factor = if is_requested {
            factor_within(REQUESTED_BUDGET, MAX_REQUESTED_FACTOR)?
        } else {
            factor_within(RUNTIME_BUDGET, MAX_RUNTIME_FACTOR).filter(|_| only_loads_from_global(the_loop))?
        };
        // Lanes with fewer iterations left would go to the remainder early, and meet other lanes there than before.
        let may_split_lanes = || synchronisation(the_loop).depends_on_other_lanes() && !is_exit_uniform();
        let may_have_remainder = !has_hint(the_loop, "unroll.runtime.disable") && !may_split_lanes();
        match test.filter(|test| may_have_remainder && can_look_ahead(analysis, test, factor)) {
            Some(test) => (factor, Strategy::WithRemainder(test)),
            None if matches!(hint, UnrollHint::Count(_)) && copies_keep_order(the_loop) => {
                (factor, Strategy::KeepingExits)
            }
            None => return None,
        }
    };
    (factor > 1).then(|| Plan { blocks: the_loop.blocks().to_vec(), edges: the_loop.edges, factor, strategy })
}

/// The test of the latch, if that is the loop's only exit.
fn only_test(the_loop: LoopAnalysis<'_>) -> Option<ExitTest> {
    let latch = the_loop.edges.latch;
    let is_own = the_loop.nest.innermost_loop(latch) == Some(the_loop.id);
    let stay =
        the_loop.stay_condition(latch).filter(|_| is_own && the_loop.exit_edges().all(|(from, _)| from == latch))?;
    the_loop.exit_test(stay)
}

/// Whether a loop is one block that loads from global memory and writes at most to LDS, so that its copies' loads can
/// all be issued at once.
fn only_loads_from_global(the_loop: LoopAnalysis<'_>) -> bool {
    the_loop.blocks().len() == 1 && reads_but_never_writes_global(the_loop)
}

fn reads_but_never_writes_global(the_loop: LoopAnalysis<'_>) -> bool {
    let LoopAnalysis { module, body, .. } = the_loop;
    let space_of =
        |instruction: &Instruction| module.address_space(body.value_type(module, instruction.memory_access()?.0));
    let loads_global = |instruction: &Instruction| {
        matches!(space_of(instruction), Some(address_space::GLOBAL | address_space::BUFFER_FAT_POINTER))
    };
    let has_effects = |instruction: &Instruction| match instruction.op {
        Op::Store(access) => !access.is_simple() || space_of(instruction) != Some(address_space::LOCAL),
        op => instruction.has_side_effects() && !op.is_terminator(),
    };
    instructions(body, the_loop.blocks()).any(loads_global) && !instructions(body, the_loop.blocks()).any(has_effects)
}

/// Whether a loop that the source says nothing of is so short that it mostly waits for its loads from global memory.
pub(crate) fn waits_for_loads(the_loop: LoopAnalysis<'_>) -> bool {
    unroll_hint(the_loop) == UnrollHint::None
        && reads_but_never_writes_global(the_loop)
        && 2 * cost_of_blocks(the_loop.module, the_loop.body, the_loop.blocks()) <= RUNTIME_BUDGET
        && only_test(the_loop).is_some()
}

/// Whether a loop has been unrolled, or is the remainder of one that has, or must not be.
pub(crate) fn is_unrolled(the_loop: LoopAnalysis<'_>) -> bool {
    unroll_hint(the_loop) == UnrollHint::Disable
}

/// The width in which a tested integer or pointer is compared.
fn compared_width(module: &Declarations, body: &Body, test: &ExitTest) -> u32 {
    module.bit_size(body.value_type(module, test.bound)) as u32
}

/// Whether [`Lookahead`] can tell at once that a test will pass `factor` times.
fn can_look_ahead(analysis: RangeAnalysis<'_>, test: &ExitTest, factor: u64) -> bool {
    let width = compared_width(analysis.module, analysis.body, test);
    let distance = i128::from(test.step).abs() * i128::from(factor.min(u32::MAX.into()));
    test.approaches_bound() && width <= 64 && distance < 1 << (width - 1)
}

fn unroll(module: &Declarations, body: &mut Body, cloner: &RegionCloner, plan: &Plan) {
    let LoopEdges { preheader, latch } = plan.edges;
    let header = plan.blocks[0];
    let stays_if = body.successors(latch)[0] == header;
    let peeled = if let Strategy::Divided { peeled } = plan.strategy { peeled } else { 0 };
    let mut copies: Vec<Copies> = Vec::new();
    for _ in 0..peeled + plan.factor {
        let from = copies.last().map_or(preheader, |previous| previous.block(latch));
        if from != preheader && !matches!(plan.strategy, Strategy::KeepingExits) {
            set_condition(body, from, stays_if);
        }
        copies.push(cloner.peel(module, body, &plan.blocks, from));
    }
    let main_header = copies[peeled as usize].block(header);
    let last = copies.last().expect("the factor is at least 2");
    let main_latch = last.block(latch);
    // Code generation unrolls too, and must leave these loops as they are.
    let hints = with_unrolling_disabled(module, body[body.terminator(latch)].metadata);
    for block in [latch, main_latch] {
        let branch = body.terminator(block);
        body[branch].metadata = hints;
    }
    let Strategy::WithRemainder(test) = plan.strategy else { return redirect(body, main_latch, header, main_header) };

    let entry_branch = body[preheader].insts.pop().expect("a block has a terminator");
    let mut builder = Builder { position: body[entry_branch].position, ..Builder::new(module, body, preheader) };
    let [start, bound] = [test.variable.start, test.bound].map(|value| {
        let value = cloner.value_outside_regions(&mut builder, value);
        as_integer(&mut builder, value)
    });
    let first_tested = builder.add_imm(start, test.offset as u64);
    let enters = Lookahead::new(&mut builder, &test, bound, plan.factor - 2).passes(&mut builder, first_tested);
    let lookahead = Lookahead::new(&mut builder, &test, bound, plan.factor - 1);
    builder.cond_br(enters, main_header, header);

    // The last copy's own test moves to a new block, which decides between the remainder and the exit.
    let tail = builder.body.add_block("");
    let exit_branch = builder.body[main_latch].insts.pop().expect("a block has a terminator");
    builder.block = tail;
    builder.keep(exit_branch);
    let exit = builder.body[exit_branch].blocks[usize::from(stays_if)];
    builder.body.rename_predecessor(exit, main_latch, tail);
    builder.block = main_latch;
    builder.position = builder.body[exit_branch].position;
    let tested = as_integer(&mut builder, last.value(test.tested));
    let repeats = lookahead.passes(&mut builder, tested);
    builder.cond_br(repeats, main_header, tail);
    let back_branch = body.terminator(main_latch);
    body[back_branch].metadata = hints;
}

fn as_integer(builder: &mut Builder<'_>, value: Value) -> Value {
    let context = builder.context;
    builder.cast(CastOp::PtrToInt, value, context.int_type(context.bit_size(builder.type_of(value)) as u32))
}

/// Tells whether an exit test passes now and after each of some further steps.
enum Lookahead {
    /// It does if the tested value passes this comparison with a bound that has been moved nearer.
    Compare(IntPredicate, Value),
    /// For a test of inequality, it does if the distance to the bound exceeds `needed`.
    Distance { bound: Value, counts_up: bool, needed: u64 },
}

impl Lookahead {
    fn new(builder: &mut Builder<'_>, test: &ExitTest, bound: Value, steps: u64) -> Lookahead {
        use IntPredicate::*;
        let distance = test.step.unsigned_abs() * steps;
        let counts_up = test.step > 0;
        let (strict, saturate) = match test.predicate {
            predicate if steps == 0 => return Lookahead::Compare(predicate, bound),
            Ult | Ule => (Ult, Intrinsic::Umax),
            Slt | Sle => (Slt, Intrinsic::Smax),
            Ugt | Uge => (Ugt, Intrinsic::Umin),
            Sgt | Sge => (Sgt, Intrinsic::Smin),
            Eq | Ne => return Lookahead::Distance { bound, counts_up, needed: distance },
        };
        // The bound moves towards the start, and stops at the end of its type, where nothing passes a strict test.
        let shift = i128::from(distance - u64::from(strict != test.predicate));
        let width = builder.context.bit_size(builder.type_of(bound)) as u32;
        let (low, high) = limits(strict.signedness(), width);
        let (nearest, added) = if counts_up { (low + shift, -shift) } else { (high - shift, shift) };
        let clamped = builder.apply(saturate, &[bound, builder.int_like(bound, nearest as u64)]);
        Lookahead::Compare(strict, builder.add_imm(clamped, added as u64))
    }

    fn passes(&self, builder: &mut Builder<'_>, tested: Value) -> Value {
        match *self {
            Lookahead::Compare(predicate, bound) => builder.icmp(predicate, tested, bound),
            Lookahead::Distance { bound, counts_up, needed } => {
                let distance = if counts_up { builder.sub(bound, tested) } else { builder.sub(tested, bound) };
                builder.icmp_imm(IntPredicate::Ugt, distance, needed)
            }
        }
    }
}
