//! `licm-promote`: keeps a memory location that an innermost loop stores to in a register. It is loaded before the
//! loop and stored after it.
//!
//! Nothing else in the loop may touch the location, and one of the stores must run before every exit, so that no lane
//! writes memory that it did not write before.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Access, Block, Body, Builder, Declarations, Inst, Instruction, Op, Type, Value};

use super::{MAX_BLOCKS, analyse, has_few_predecessors, redirect, simplified_loops};
use crate::analysis::{AliasAnalysis, Footprint, LoopAnalysis};
use crate::context::FunctionContext;
use crate::control_flow::unreachable::remove_unreachable;
use crate::dead_code;
use crate::optimise::memory::debug_records::forget_memory;
use crate::optimise::ssa::Variables;
use crate::rewrite::pass_location_on;

/// A loop with more instructions that touch memory is left alone, since each is compared with each location.
const MAX_ACCESSES: usize = 192;
/// Each exit needs its own stores.
const MAX_EXITS: usize = 4;

/// A location, and the loads and stores of it in one loop.
struct Promotion {
    pointer: Value,
    ty: Type,
    /// The store that runs before every exit.
    model: Inst,
    accesses: Vec<Inst>,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let Some(nest) = simplified_loops(ctx) else { return false };
    let (module, body) = (ctx.module, &mut *ctx.body);
    let aliases = AliasAnalysis::new(module, ctx.function, body).with_captures(body);
    let is_innermost = nest.innermost_loops();
    let mut plans = Vec::new();
    for loop_id in nest.loops.keys().filter(|&id| is_innermost[id]) {
        let the_loop = analyse(module, body, &nest, loop_id);
        let promotions = find_promotions(module, &aliases, the_loop);
        if !promotions.is_empty() {
            plans.push((the_loop.edges.preheader, the_loop.exit_edges().collect::<Vec<_>>(), promotions));
        }
    }
    if plans.is_empty() {
        return false;
    }
    forget_memory(module, body, plans.iter().flat_map(|(.., promotions)| promotions).map(|each| each.pointer));
    let mut variables = Variables::new(body);
    for (preheader, exits, promotions) in plans {
        let exit_blocks: Vec<Block> = exits.into_iter().map(|(from, to)| split_edge(module, body, from, to)).collect();
        for promotion in promotions {
            let first_new = body.insts.len();
            promote(body, variables.add(promotion.ty), &promotion, preheader, &exit_blocks);
            pass_location_on(module, body, promotion.model, first_new);
        }
    }
    // Nothing has become unreachable, but this puts the new blocks in reverse postorder.
    remove_unreachable(body);
    variables.promote(ctx);
    dead_code::sweep(ctx.body);
    true
}

/// The pointer and the type of a plain load or store.
fn plain_access(module: &Declarations, body: &Body, instruction: &Instruction) -> Option<(Value, Type)> {
    match instruction.op {
        Op::Load(access) if access.is_simple() => Some((instruction.operands[0], instruction.ty)),
        Op::Store(access) if access.is_simple() => {
            Some((instruction.operands[1], body.value_type(module, instruction.operands[0])))
        }
        _ => None,
    }
}

fn find_promotions(module: &Declarations, aliases: &AliasAnalysis<'_>, the_loop: LoopAnalysis<'_>) -> Vec<Promotion> {
    let LoopAnalysis { body, nest, .. } = the_loop;
    let insts = || the_loop.blocks().iter().flat_map(|&block| &body[block].insts).copied();
    let is_candidate = |&inst: &Inst| {
        matches!(body[inst].op, Op::Store(_))
            && plain_access(module, body, &body[inst]).is_some_and(|(pointer, _)| the_loop.is_invariant(pointer))
    };
    let candidates: Vec<Inst> = insts().filter(is_candidate).take(MAX_ACCESSES).collect();
    if candidates.is_empty() || the_loop.blocks().len() > MAX_BLOCKS || !has_simple_exits(the_loop) {
        return Vec::new();
    }
    let footprints = |inst: Inst| (inst, [aliases.reads(body, &body[inst]), aliases.writes(body, &body[inst])]);
    let touches_memory = |(_, both): &(Inst, [Footprint; 2])| both.iter().any(|one| !matches!(one, Footprint::Nothing));
    let accesses: Vec<_> = insts().map(footprints).filter(touches_memory).take(MAX_ACCESSES + 1).collect();
    let mut promotions: Vec<Promotion> = Vec::new();
    let mut is_promoted = SecondaryMap::<Inst, bool>::new();
    for model in candidates.into_iter().filter(|_| accesses.len() <= MAX_ACCESSES) {
        let always_runs = the_loop.exit_edges().all(|(from, _)| nest.dominators.dominates(body[model].parent, from));
        let Footprint::At(location) = aliases.writes(body, &body[model]) else { continue };
        if is_promoted[model] || !always_runs {
            continue;
        }
        let key = plain_access(module, body, &body[model]);
        let (own, others): (Vec<_>, Vec<_>) =
            accesses.iter().partition(|&&(inst, _)| plain_access(module, body, &body[inst]) == key);
        let shares_metadata = own.iter().flat_map(|(_, both)| both).all(|footprint| match footprint {
            Footprint::At(other) => other.has_aliasing_metadata_of(module, &location),
            _ => true,
        });
        let location = if shares_metadata { location } else { location.without_metadata() };
        if !others.iter().flat_map(|(_, both)| both).any(|footprint| aliases.may_touch(body, footprint, &location)) {
            let (pointer, ty) = key.expect("a candidate is a plain store");
            let accesses: Vec<Inst> = own.iter().map(|&&(inst, _)| inst).collect();
            for &inst in &accesses {
                is_promoted[inst] = true;
            }
            promotions.push(Promotion { pointer, ty, model, accesses });
        }
    }
    promotions
}

/// Whether a loop has a few exits, each a conditional branch that stays within the loop around it. A store on an edge
/// out of that loop too would wait for all its iterations.
fn has_simple_exits(the_loop: LoopAnalysis<'_>) -> bool {
    let parent = the_loop.nest.loops[the_loop.id].parent;
    let is_simple = |(from, to): (Block, Block)| {
        the_loop.stay_condition(from).is_some()
            && has_few_predecessors(the_loop, to)
            && parent.is_none_or(|parent| the_loop.nest.contains(parent, to))
    };
    (1..=MAX_EXITS).contains(&the_loop.exit_edges().count()) && the_loop.exit_edges().all(is_simple)
}

/// Puts a new block on the only edge between two blocks, and returns it.
fn split_edge(module: &Declarations, body: &mut Body, from: Block, to: Block) -> Block {
    let block = body.add_block("");
    let position = body[body.terminator(from)].position;
    Builder { position, ..Builder::new(module, body, block) }.br(to);
    redirect(body, from, to, block);
    body.rename_predecessor(to, from, block);
    block
}

fn promote(body: &mut Body, variable: Value, promotion: &Promotion, preheader: Block, exit_blocks: &[Block]) {
    let Promotion { pointer, ty, model, .. } = *promotion;
    let Instruction { op: Op::Store(Access { align, .. }), position, .. } = body[model] else {
        unreachable!("the model is a store")
    };
    let access = Access::aligned(align);
    let load = Instruction { position, ..Instruction::new(Op::Load(access), ty, &[pointer]) };
    let initial = body.insert_before_terminator(preheader, load);
    body.insert_before_terminator(preheader, Variables::write(variable, initial.into()));
    for &block in exit_blocks {
        let last = body.insert_before_terminator(block, Variables::read(variable, ty));
        let store = Instruction::new(Op::Store(access), Type::VOID, &[last.into(), pointer]);
        body.insert_before_terminator(block, Instruction { position, ..store });
    }
    for &inst in &promotion.accesses {
        *body[inst].operands.last_mut().expect("the pointer is the last operand") = variable;
    }
}
