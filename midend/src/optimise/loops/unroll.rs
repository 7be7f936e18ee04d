//! `loop-unroll`: fully unrolls the loops that have a small constant trip count.
//!
//! The trip count comes from evaluating an exit's condition, iteration by iteration. That many iterations are then
//! peeled, which is correct whatever the real count is. Constant propagation removes the loop that is left.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Block, Body, Declarations, Inst, Instruction, Op, Value, address_space, low_bits};

use super::{LoopEdges, instructions, simplified_loops};
use crate::analysis::{Address, CalleeSummaries, Effects, Loop, LoopNest, Synchronisation};
use crate::context::FunctionContext;
use crate::optimise::clone_region::RegionCloner;
use crate::optimise::{constant_fold, instruction_count, speculate};

/// The greatest cost of an unrolled loop.
const DEFAULT_BUDGET: u64 = 400;
/// The budget if unrolling would make the indices of LDS accesses constant.
const LDS_BUDGET: u64 = 1000;
/// The budget if unrolling would let SROA free a private array from memory.
const PRIVATE_BUDGET: u64 = 2700;
/// The budget if the source asks for unrolling.
const REQUESTED_BUDGET: u64 = 16384;
/// The cost that each unrolled iteration saves: the increment, the comparison and the branch.
const LOOP_OVERHEAD: u64 = 3;
/// No function is unrolled beyond this many instructions.
const MAX_FUNCTION_SIZE: usize = 60_000;
/// A larger loop is not looked into, which keeps the pass linear in a deep nest.
const MAX_BLOCKS: usize = 512;
/// The most instructions that an exit's condition may depend on.
const MAX_SLICE: usize = 24;
/// The most exits of one loop whose trip count is looked for.
const MAX_EXITS_TRIED: usize = 4;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let Some(nest) = simplified_loops(ctx) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let mut size_left = MAX_FUNCTION_SIZE.saturating_sub(instruction_count(body));
    // A loop around one that is unrolled waits for the next run, when its size is known.
    let mut is_deferred = SecondaryMap::<Loop, bool>::new();
    let mut chosen = Vec::new();
    for (loop_id, data) in &nest.loops {
        if !is_deferred[loop_id]
            && let Some(trip_count) = unroll_count(module, body, &nest, loop_id)
            && let Some(rest) = size_left.checked_sub(trip_count * instructions(body, nest.blocks(loop_id)).count())
        {
            chosen.push((loop_id, trip_count));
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
    let cloner = RegionCloner::new(body, chosen.iter().map(|&(loop_id, _)| nest.blocks(loop_id)));
    for (loop_id, trip_count) in chosen {
        let LoopEdges { preheader, latch } = LoopEdges::of(&nest, loop_id);
        let mut previous_latch = preheader;
        for _ in 0..trip_count {
            previous_latch = cloner.peel(module, body, nest.blocks(loop_id), previous_latch)[&latch];
        }
    }
    cloner.finish(ctx);
    true
}

/// The loop's trip count, if it is known and the loop should be unrolled.
fn unroll_count(module: &Declarations, body: &Body, nest: &LoopNest, loop_id: Loop) -> Option<usize> {
    let blocks = nest.blocks(loop_id);
    let edges = LoopEdges::of(nest, loop_id);
    if blocks.len() > MAX_BLOCKS {
        return None;
    }
    let is_exit = |block: Block| {
        let leaves = body.successors(block).iter().any(|&next| !nest.contains(loop_id, next));
        leaves && body[body.terminator(block)].op == Op::CondBr
    };
    // Every iteration runs the blocks that dominate the latch.
    let latch_dominators =
        std::iter::successors(Some(edges.latch), |&block| nest.dominators.immediate_dominator(block));
    let exits = latch_dominators.take_while(|&block| nest.contains(loop_id, block)).filter(|&block| is_exit(block));
    let mut conditions =
        exits.take(MAX_EXITS_TRIED).filter_map(|exit| ExitCondition::new(module, body, nest, loop_id, exit)).peekable();
    conditions.peek()?;
    if !keeps_order_of_accesses(module, body, nest, loop_id) {
        return None;
    }
    let (mut cost, mut budget) = (0, DEFAULT_BUDGET);
    for instruction in instructions(body, blocks) {
        cost += speculate::cost(module, instruction);
        let may_copy = Effects::of(module, instruction).may_duplicate() && !matches!(instruction.op, Op::Alloca(..));
        if !may_copy || cost > REQUESTED_BUDGET {
            return None;
        }
        budget = budget.max(indexing_budget(module, body, instruction));
    }
    let budget = requested_budget(module, &body[body.terminator(edges.latch)]).unwrap_or(budget);
    let limit = (budget / cost.saturating_sub(LOOP_OVERHEAD).max(1)).max(1);
    conditions.filter_map(|condition| condition.trip_count(limit as usize)).min()
}

/// Whether unrolling keeps the order of the loop's atomic and volatile accesses and barriers.
///
/// Lanes that leave a loop wait for the rest. Once the loop is unrolled, only the edges of the graph make them wait, so
/// an access on an exit path could change places with those of later iterations.
fn keeps_order_of_accesses(module: &Declarations, body: &Body, nest: &LoopNest, loop_id: Loop) -> bool {
    let blocks = nest.blocks(loop_id);
    let latch = LoopEdges::of(nest, loop_id).latch;
    let edges = blocks.iter().flat_map(|&block| body.successors(block));
    let exits: Vec<Block> = edges.copied().filter(|&next| !nest.contains(loop_id, next)).collect();
    let has_one_target = exits.iter().all(|&exit| exit == exits[0]);
    let orders = Synchronisation::ORDERED | Synchronisation::BARRIER;
    let is_ordered = |block| CalleeSummaries::default().of_block(module, body, block).intersects(orders);
    let is_safe = |block| has_one_target && nest.dominators.dominates(block, latch) || !is_ordered(block);
    exits.len() == 1 || blocks.iter().copied().all(is_safe)
}

/// The budget that an access with a variable index earns its loop.
fn indexing_budget(module: &Declarations, body: &Body, instruction: &Instruction) -> u64 {
    let Some((pointer, _)) = instruction.memory_access() else { return 0 };
    let address = Address::of(module, body, pointer);
    match module.address_space(body.value_type(module, address.object)) {
        _ if address.terms.is_empty() => 0,
        Some(address_space::PRIVATE) => PRIVATE_BUDGET,
        Some(address_space::LOCAL) => LDS_BUDGET,
        _ => 0,
    }
}

/// The budget that the loop's `llvm.loop.unroll.*` metadata sets, if any.
fn requested_budget(module: &Declarations, latch: &Instruction) -> Option<u64> {
    let &(_, hints) = module.attachments(latch.metadata).iter().find(|&&(kind, _)| module.text(kind) == "llvm.loop")?;
    module.metadata_operands(hints).iter().find_map(|&hint| {
        let (&name, rest) = module.metadata_operands(hint).split_first()?;
        match module.metadata_string(name)?.strip_prefix("llvm.loop.unroll.")? {
            "disable" => Some(0),
            "count" if module.metadata_int(*rest.first()?)? == 1 => Some(0),
            "enable" | "full" | "count" => Some(REQUESTED_BUDGET),
            _ => None,
        }
    })
}

/// An exit condition that is computed from constants and the header's phis alone, so that it can be evaluated.
struct ExitCondition<'a> {
    module: &'a Declarations,
    body: &'a Body,
    edges: LoopEdges,
    /// The instructions that the condition depends on, starting with the condition itself.
    slice: Vec<Inst>,
    /// The value of the condition on which the loop is left.
    exit_value: u64,
}

impl<'a> ExitCondition<'a> {
    fn new(module: &'a Declarations, body: &'a Body, nest: &LoopNest, loop_id: Loop, exit: Block) -> Option<Self> {
        let branch = &body[body.terminator(exit)];
        let edges = LoopEdges::of(nest, loop_id);
        let mut slice = vec![branch.operands[0].as_inst()?];
        let mut next = 0;
        while let Some(instruction) = slice.get(next).map(|&inst| &body[inst]) {
            let is_inner_phi = instruction.op == Op::Phi && instruction.parent != nest.loops[loop_id].header;
            let is_integer = matches!(module.int_bits(instruction.ty), Some(..=64));
            if !is_integer || is_inner_phi || !nest.contains(loop_id, instruction.parent) || slice.len() > MAX_SLICE {
                return None;
            }
            for &operand in instruction.operands.iter().filter(|&&operand| module.int_value(operand).is_none()) {
                let used = operand.as_inst()?;
                if !slice.contains(&used) {
                    slice.push(used);
                }
            }
            next += 1;
        }
        Some(ExitCondition {
            module,
            body,
            edges,
            slice,
            exit_value: (!nest.contains(loop_id, branch.blocks[0])).into(),
        })
    }

    /// Evaluates a value in one iteration. `values` caches the results so far, by index in the slice.
    fn evaluate(&self, value: Value, values: &mut [Option<u64>]) -> Option<u64> {
        let Some(inst) = value.as_inst() else { return self.module.int_value(value) };
        let index = self.slice.iter().position(|&other| other == inst)?;
        let instruction = &self.body[inst];
        if values[index].is_none() && instruction.op != Op::Phi {
            let operands = instruction.operands.iter().map(|&operand| self.evaluate(operand, values));
            let operands: smallvec::SmallVec<[u64; 3]> = operands.collect::<Option<_>>()?;
            let width = self.module.int_bits(self.body.value_type(self.module, *instruction.operands.first()?))?;
            let bits = constant_fold::integer_operation(instruction.op, width, &operands)?;
            values[index] = Some(bits & low_bits(self.module.int_bits(instruction.ty)?));
        }
        values[index]
    }

    /// How often the header runs, if that is at most `limit`.
    fn trip_count(&self, limit: usize) -> Option<usize> {
        // Each iteration starts with values for the header's phis alone, taken from the edge that enters it.
        let mut values = vec![None; self.slice.len()];
        let mut from = self.edges.preheader;
        for iteration in 1..=limit {
            let entering = |&inst: &Inst| self.evaluate(self.body[inst].incoming_from(from)?, &mut values);
            values = self.slice.iter().map(entering).collect();
            from = self.edges.latch;
            if self.evaluate(self.slice[0].into(), &mut values)? == self.exit_value {
                return Some(iteration);
            }
        }
        None
    }
}
