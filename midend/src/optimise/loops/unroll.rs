//! `loop-unroll`: unrolls completely the loops that run a known, small number of times.
//!
//! The count comes from evaluating an exit's condition round by round. That many rounds are then peeled, which is right
//! whatever the count; constant propagation removes the loop that is left.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Block, Body, Declarations, Inst, Instruction, Op, Value, address_space, low_bits};

use super::{Edges, instructions, simplified_nest};
use crate::analysis::{Address, CalleeSummaries, Effects, Loop, LoopNest, Synchronisation};
use crate::context::FunctionContext;
use crate::optimise::duplicate::Duplicator;
use crate::optimise::{fold, instruction_count, speculate};

/// The greatest unrolled cost: as a rule; where constant indices would help LDS accesses or free a private array from
/// memory; and where the source asks for it.
const USUAL_BUDGET: u64 = 400;
const LDS_BUDGET: u64 = 1000;
const PRIVATE_BUDGET: u64 = 2700;
const REQUESTED_BUDGET: u64 = 16384;
/// No function is unrolled beyond this many instructions.
const MAX_FUNCTION_SIZE: usize = 60_000;
/// A larger loop is not looked into, which keeps the pass linear in a deep nest.
const MAX_BLOCKS: usize = 512;
/// The most instructions that an exit's condition may depend on.
const MAX_SLICE: usize = 24;
const MAX_EXITS_TRIED: usize = 4;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let Some(nest) = simplified_nest(ctx) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let mut room = MAX_FUNCTION_SIZE.saturating_sub(instruction_count(body));
    // A loop around one that is unrolled waits for the next run, when its size is known.
    let mut waits = SecondaryMap::<Loop, bool>::new();
    let mut chosen = Vec::new();
    for (each, data) in nest.loops.iter() {
        if !waits[each]
            && let Some(rounds) = rounds_to_unroll(module, body, &nest, each)
            && let Some(rest) = room.checked_sub(rounds * instructions(body, nest.blocks(each)).count())
        {
            chosen.push((each, rounds));
            (room, waits[each]) = (rest, true);
        }
        if let Some(parent) = data.parent {
            waits[parent] |= waits[each];
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let duplicator = Duplicator::new(body, chosen.iter().map(|entry| nest.blocks(entry.0)));
    for (each, rounds) in chosen {
        let Edges { preheader, latch } = Edges::of(&nest, each);
        (0..rounds).fold(preheader, |from, _| duplicator.peel(module, body, nest.blocks(each), from)[&latch]);
    }
    duplicator.finish(ctx);
    true
}

fn rounds_to_unroll(module: &Declarations, body: &Body, nest: &LoopNest, each: Loop) -> Option<usize> {
    let (blocks, edges) = (nest.blocks(each), Edges::of(nest, each));
    (blocks.len() <= MAX_BLOCKS).then_some(())?;
    let is_exit = |block: Block| {
        let leaves = body.successors(block).iter().any(|&next| !nest.contains(each, next));
        leaves && body[body.terminator(block)].op == Op::CondBr
    };
    // The blocks that every round runs.
    let spine = std::iter::successors(Some(edges.latch), |&block| nest.dominators.immediate_dominator(block));
    let exits = spine.take_while(|&block| nest.contains(each, block)).filter(|&block| is_exit(block));
    let mut counters =
        exits.take(MAX_EXITS_TRIED).filter_map(|exit| Counter::new(module, body, nest, each, exit)).peekable();
    counters.peek()?;
    keeps_order_of_accesses(module, body, nest, each).then_some(())?;
    let (mut cost, mut budget) = (0, USUAL_BUDGET);
    for instruction in instructions(body, blocks) {
        cost += speculate::cost(module, instruction);
        let may_copy = Effects::of(module, instruction).may_duplicate() && !matches!(instruction.op, Op::Alloca(..));
        (may_copy && cost <= REQUESTED_BUDGET).then_some(())?;
        budget = budget.max(indexing_budget(module, body, instruction));
    }
    let budget = requested_budget(module, &body[body.terminator(edges.latch)]).unwrap_or(budget);
    // Each round loses its count, its test and its branch.
    let limit = (budget / cost.saturating_sub(3).max(1)).max(1);
    counters.filter_map(|counter| counter.rounds(limit as usize)).min()
}

/// Lanes that leave a loop wait for the rest. Once it is unrolled, only the edges of the graph make them wait, and an
/// access on the way out could change places with the atomic or volatile accesses, or the barriers, of later rounds.
fn keeps_order_of_accesses(module: &Declarations, body: &Body, nest: &LoopNest, each: Loop) -> bool {
    let (blocks, latch) = (nest.blocks(each), Edges::of(nest, each).latch);
    let edges = blocks.iter().flat_map(|&block| body.successors(block));
    let exits: Vec<Block> = edges.copied().filter(|&next| !nest.contains(each, next)).collect();
    let has_one_target = exits.iter().all(|&exit| exit == exits[0]);
    let orders = Synchronisation::ORDERED | Synchronisation::BARRIER;
    let is_ordered = |block| CalleeSummaries::default().of_block(module, body, block).intersects(orders);
    let is_safe = |block| has_one_target && nest.dominators.dominates(block, latch) || !is_ordered(block);
    exits.len() == 1 || blocks.iter().copied().all(is_safe)
}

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

fn requested_budget(module: &Declarations, latch: &Instruction) -> Option<u64> {
    let hints = module.attachments(latch.metadata).iter().find(|entry| module.text(entry.0) == "llvm.loop")?;
    module.metadata_operands(hints.1).iter().find_map(|&hint| {
        let (&name, rest) = module.metadata_operands(hint).split_first()?;
        match module.metadata_string(name)?.strip_prefix("llvm.loop.unroll.")? {
            "disable" => Some(0),
            "count" if module.metadata_int(*rest.first()?)? == 1 => Some(0),
            "enable" | "full" | "count" => Some(REQUESTED_BUDGET),
            _ => None,
        }
    })
}

/// The instructions that an exit's condition is computed from, if they start from constants alone.
struct Counter<'a> {
    module: &'a Declarations,
    body: &'a Body,
    edges: Edges,
    /// The condition is the first.
    slice: Vec<Inst>,
    leaves_when: u64,
}

impl<'a> Counter<'a> {
    fn new(module: &'a Declarations, body: &'a Body, nest: &LoopNest, each: Loop, exit: Block) -> Option<Self> {
        let (branch, edges) = (&body[body.terminator(exit)], Edges::of(nest, each));
        let mut slice = vec![branch.operands[0].as_inst()?];
        let mut next = 0;
        while let Some(instruction) = slice.get(next).map(|&inst| &body[inst]) {
            let is_inner_phi = instruction.op == Op::Phi && instruction.parent != nest.loops[each].header;
            let is_integer = matches!(module.int_bits(instruction.ty), Some(..=64));
            (is_integer && !is_inner_phi && nest.contains(each, instruction.parent) && slice.len() <= MAX_SLICE)
                .then_some(())?;
            for &operand in instruction.operands.iter().filter(|&&operand| module.int_value(operand).is_none()) {
                let used = operand.as_inst()?;
                slice.extend((!slice.contains(&used)).then_some(used));
            }
            next += 1;
        }
        Some(Counter { module, body, edges, slice, leaves_when: (!nest.contains(each, branch.blocks[0])).into() })
    }

    /// `values` holds what is known in this round, by place in the slice.
    fn evaluate(&self, value: Value, values: &mut [Option<u64>]) -> Option<u64> {
        let Some(inst) = value.as_inst() else { return self.module.int_value(value) };
        let (place, instruction) = (self.slice.iter().position(|&other| other == inst)?, &self.body[inst]);
        if values[place].is_none() && instruction.op != Op::Phi {
            let operands = instruction.operands.iter().map(|&operand| self.evaluate(operand, values));
            let operands: smallvec::SmallVec<[u64; 3]> = operands.collect::<Option<_>>()?;
            let width = self.module.int_bits(self.body.value_type(self.module, *instruction.operands.first()?))?;
            let bits = fold::integer_operation(instruction.op, width, &operands)?;
            values[place] = Some(bits & low_bits(self.module.int_bits(instruction.ty)?));
        }
        values[place]
    }

    /// How often the header runs, if that is at most `limit`.
    fn rounds(&self, limit: usize) -> Option<usize> {
        let (mut values, mut from) = (vec![None; self.slice.len()], self.edges.preheader);
        for round in 1..=limit {
            let entering = |&inst: &Inst| self.evaluate(self.body[inst].incoming_from(from)?, &mut values);
            (values, from) = (self.slice.iter().map(entering).collect(), self.edges.latch);
            if self.evaluate(self.slice[0].into(), &mut values)? == self.leaves_when {
                return Some(round);
            }
        }
        None
    }
}
