//! `sink`: moves arithmetic into the side of a branch that uses it, so that a wave which goes the other way skips it.
//!
//! The instructions are visited from last to first, so each one's users have already found their blocks. An
//! instruction moves down into a successor for as long as that has no other predecessor, is in the same loop, and
//! dominates all the uses.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Block, Body, Inst, Op, Value};

use crate::analysis::{Effects, LoopNest};
use crate::context::FunctionContext;

/// The most branches that one instruction moves past.
const MAX_STEPS: usize = 8;

/// Tracks where each instruction is used.
struct UseBlocks<'a> {
    nest: &'a LoopNest,
    /// The first and the last block with a use, in the dominator tree's preorder. A block that dominates both
    /// dominates every use.
    extremes: SecondaryMap<Inst, Option<[Block; 2]>>,
}

impl UseBlocks<'_> {
    fn add(&mut self, value: Value, block: Block) {
        let Some(inst) = value.as_inst() else { return };
        let number = |block: &Block| self.nest.dominators.preorder_number(*block);
        let [first, last] = self.extremes[inst].get_or_insert([block; 2]);
        *first = std::cmp::min_by_key(*first, block, number);
        *last = std::cmp::max_by_key(*last, block, number);
    }

    /// The block that a speculatable instruction in `start` should move to, which may be `start` itself.
    fn destination(&self, body: &Body, inst: Inst, start: Block) -> Block {
        let nest = self.nest;
        let Some(extremes) = self.extremes[inst] else { return start };
        let mut block = start;
        for _ in 0..MAX_STEPS {
            let may_enter = |&&next: &&Block| {
                nest.cfg.predecessors(next) == [block]
                    && nest.innermost_loop(next) == nest.innermost_loop(block)
                    && extremes.iter().all(|&user| nest.dominators.dominates(next, user))
            };
            let Some(&next) = body.successors(block).iter().find(may_enter) else { break };
            block = next;
        }
        block
    }
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    // `s_setreg` may change the floating-point mode, and arithmetic must not move past that.
    if body.layout.len() == 1 || body.all_insts().any(|inst| body[inst].intrinsic() == Some(Intrinsic::AmdgcnSSetreg)) {
        return Ok(());
    }
    let Some(nest) = ctx.analyses.loops(body) else { return Ok(()) };
    let mut uses = UseBlocks { nest: &nest, extremes: SecondaryMap::new() };
    for &phi in nest.order.iter().flat_map(|&block| body.phis(block)) {
        for (predecessor, value) in body[phi].incoming() {
            uses.add(value, predecessor);
        }
    }
    // The instructions that move into each block, last first.
    let mut arriving: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    // In `nest.order` a block follows its dominators, so the reverse order visits users before their operands.
    for &block in nest.order.iter().rev() {
        for &inst in body[block].insts.iter().rev().filter(|&&inst| body[inst].op != Op::Phi) {
            let effects = Effects::of(module, &body[inst]);
            let destination = if effects.may_speculate() { uses.destination(body, inst, block) } else { block };
            if destination != block {
                arriving[destination].push(inst);
            }
            for &operand in &body[inst].operands {
                match body.definition(operand) {
                    // A convergent operation may read other lanes, so its operand stays where they all compute it.
                    Some(definition) if effects.is_convergent() => uses.add(operand, definition.parent),
                    _ => uses.add(operand, destination),
                }
            }
        }
    }
    for (block, insts) in arriving.iter() {
        for &inst in insts {
            body[inst].parent = block;
        }
    }
    for &block in &nest.order {
        let phi_count = body.phis(block).len();
        let mut insts = std::mem::take(&mut body[block].insts);
        insts.retain(|&inst| body[inst].parent == block);
        insts.splice(phi_count..phi_count, arriving[block].iter().rev().copied());
        body[block].insts = insts;
    }
    Ok(())
}
