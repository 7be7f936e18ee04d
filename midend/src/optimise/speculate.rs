//! Replaces short branches by selects, and joins two branches that share a target into one.
//!
//! The cheap blocks are hoisted and the first branch is given a constant condition; tidying then removes the edges.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::{BinaryOp, Block, Body, CastOp, Cfg, Declarations, Instruction, Op, Type, Value};

use super::forget_context;
use crate::analysis::{Effects, cycle_entries};
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;

/// A block with more predecessors is left alone, which bounds the work on its edges and phis.
pub(super) const MAX_PREDECESSORS: usize = 16;

/// A divergent branch takes three or four instructions, and splits the block.
const MAX_COST: u64 = 10;
const MAX_CONDITION_COST: u64 = 4;
const EXPANDED_COST: u64 = 12;

/// About how many machine instructions it takes.
pub(super) fn cost(module: &Declarations, instruction: &Instruction) -> u64 {
    use BinaryOp::*;
    let each = match instruction.op {
        Op::Cast(CastOp::Bitcast | CastOp::Trunc) | Op::FNeg | Op::Freeze | Op::Phi | Op::Br | Op::Alloca(..) => 0,
        Op::ExtractValue
        | Op::InsertValue
        | Op::ShuffleVector
        | Op::Intrinsic(Fabs | LifetimeStart | LifetimeEnd, _) => 0,
        Op::ExtractElement | Op::InsertElement | Op::GetElementPtr(_) => {
            let first_index = 1 + usize::from(instruction.op == Op::InsertElement);
            return instruction.operands[first_index..].iter().filter(|index| index.as_constant().is_none()).count()
                as u64;
        }
        Op::Binary(UDiv | SDiv | URem | SRem | FDiv | FRem) => EXPANDED_COST,
        Op::Intrinsic(Sqrt | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | Powi | Sin | Cos, _) => EXPANDED_COST,
        _ => 1,
    };
    each * u64::from(module.vector_length(instruction.ty).unwrap_or(1))
}

struct Speculator<'a> {
    module: &'a Declarations,
    body: &'a mut Body,
    cfg: Rc<Cfg>,
    is_header: SecondaryMap<Block, bool>,
    /// Blocks whose branch has changed in this round.
    is_touched: SecondaryMap<Block, bool>,
}

pub(super) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    if ctx.has_attribute("strictfp") {
        return false;
    }
    let (cfg, is_header) = (ctx.analyses.cfg(ctx.body), cycle_entries(ctx.body));
    let mut speculator =
        Speculator { module: ctx.module, body: ctx.body, cfg, is_header, is_touched: SecondaryMap::new() };
    let mut is_changed = false;
    for head in speculator.body.layout.clone().into_iter().rev() {
        let branch = &speculator.body[speculator.body.terminator(head)];
        if let (Op::CondBr, &[condition], &[first, second]) = (branch.op, &branch.operands[..], &branch.blocks[..])
            && first != second
            && condition.as_constant().is_none()
        {
            let sides = [first, second];
            let done = speculator
                .make_selects(head, condition, sides)
                .or_else(|| (0..2).find_map(|side| speculator.join_branches(head, condition, sides, side)));
            speculator.is_touched[head] = done.is_some();
            is_changed |= done.is_some();
        }
    }
    if is_changed {
        clean_up_cfg(ctx);
    }
    is_changed
}

impl Speculator<'_> {
    /// What it costs to run a block whether or not its only predecessor goes there.
    fn hoisting_cost(&self, block: Block) -> Option<u64> {
        let (_, insts) = self.body[block].insts.split_last()?;
        let is_alone = self.cfg.predecessors(block).len() == 1 && !self.is_touched[block];
        let cost_of = |&inst| {
            Effects::of(self.module, &self.body[inst]).may_speculate().then(|| cost(self.module, &self.body[inst]))
        };
        (is_alone && insts.len() as u64 <= 4 * MAX_COST).then(|| insts.iter().map(cost_of).sum())?
    }

    /// What it costs to choose between two edges' values for the phis of `join`.
    fn selection_cost(&self, join: Block, edges: [Block; 2]) -> Option<u64> {
        let phis = self.body.phis(join).iter().map(|&phi| &self.body[phi]);
        let differing = phis.filter(|phi| phi.incoming_from(edges[0]) != phi.incoming_from(edges[1]));
        let is_small = self.cfg.predecessors(join).len() <= MAX_PREDECESSORS || self.body.phis(join).is_empty();
        is_small.then(|| differing.map(|phi| self.module.store_size(phi.ty).div_ceil(4)).sum())
    }

    fn hoist(&mut self, block: Block, head: Block) {
        let count = self.body[block].insts.len() - 1;
        let insts: Vec<_> = self.body[block].insts.drain(..count).collect();
        for &inst in &insts {
            self.body[inst].parent = head;
            forget_context(self.module, &mut self.body[inst]);
        }
        let end = self.body[head].insts.len() - 1;
        self.body[head].insts.splice(end..end, insts);
    }

    fn emit(&mut self, head: Block, op: Op, ty: Type, operands: &[Value]) -> Value {
        let position = self.body[self.body.terminator(head)].position;
        self.body.insert_before_terminator(head, Instruction { position, ..Instruction::new(op, ty, operands) }).into()
    }

    /// Gives both edges' entries in the phis of `join` the value that `condition` chooses.
    fn select_inputs(&mut self, head: Block, condition: Value, join: Block, edges: [Block; 2]) {
        for phi in self.body.phis(join).to_vec() {
            let [first, second] = edges.map(|edge| self.body[phi].incoming_from(edge).expect("the edge has an entry"));
            if first != second {
                let chosen = self.emit(head, Op::Select, self.body[phi].ty, &[condition, first, second]);
                let phi = &mut self.body[phi];
                let entries = phi.blocks.iter().zip(&mut phi.operands);
                entries.filter(|entry| edges.contains(entry.0)).for_each(|entry| *entry.1 = chosen);
            }
        }
    }

    fn set_condition(&mut self, block: Block, condition: Value) {
        let branch = self.body.terminator(block);
        self.body[branch].operands[0] = condition;
        self.is_touched[block] = true;
    }

    fn make_selects(&mut self, head: Block, condition: Value, sides: [Block; 2]) -> Option<()> {
        let after = |side| if let &[next] = self.body.successors(side) { Some(next) } else { None };
        let (join, edges) = match sides.map(after) {
            [Some(next), _] if next == sides[1] => (next, [sides[0], head]),
            [_, Some(next)] if next == sides[0] => (next, [head, sides[1]]),
            [Some(first), Some(second)] if first == second => (first, sides),
            _ => return None,
        };
        let arms = || edges.into_iter().filter(|&edge| edge != head);
        let work = arms().map(|arm| self.hoisting_cost(arm)).sum::<Option<u64>>()?;
        (work + self.selection_cost(join, edges)? <= MAX_COST).then_some(())?;
        arms().for_each(|arm| self.hoist(arm, head));
        self.select_inputs(head, condition, join, edges);
        self.set_condition(head, Value::TRUE);
        Some(())
    }

    /// `head` goes to `sides[side]` or to a block that this one also goes to.
    fn join_branches(&mut self, head: Block, condition: Value, sides: [Block; 2], side: usize) -> Option<()> {
        let (second, shared) = (sides[side], sides[1 - side]);
        let branch = &self.body[self.body.terminator(second)];
        let (Op::CondBr, &[own], &[if_true, if_false]) = (branch.op, &branch.operands[..], &branch.blocks[..]) else {
            return None;
        };
        // A loop keeps a latch of its own, whose test decides how often it runs.
        let is_latch = branch.blocks.iter().any(|&next| self.is_header[next]);
        (!is_latch && (if_true == shared) != (if_false == shared)).then_some(())?;
        let edges = if side == 0 { [second, head] } else { [head, second] };
        (self.hoisting_cost(second)? + self.selection_cost(shared, edges)? <= MAX_CONDITION_COST).then_some(())?;
        self.hoist(second, head);
        self.select_inputs(head, condition, shared, edges);
        // A select, since the second condition may be poison where it was not reached.
        let to_shared = if if_true == shared { Value::TRUE } else { Value::FALSE };
        let operands = if side == 0 { [condition, own, to_shared] } else { [condition, to_shared, own] };
        let joined = self.emit(head, Op::Select, Type::I1, &operands);
        self.set_condition(second, joined);
        self.set_condition(head, if side == 0 { Value::TRUE } else { Value::FALSE });
        Some(())
    }
}
