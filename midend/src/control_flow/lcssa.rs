//! Puts a function into loop-closed SSA form: every value that leaves a loop passes through a phi. The structurizer
//! then has only phis to update when it redirects a loop's exits.
//!
//! The phi goes in the first block outside the loop on the dominator tree's path to the use. Reordering for barriers
//! can also lift a block out of the subtree of a dominator, and a value from there enters such a block through a phi
//! too.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Block, Body, Inst, Instruction, Op};

use crate::analysis::{Loop, LoopNest};

/// Finds the blocks that a value may enter only through a phi.
struct Boundaries<'a> {
    nest: &'a LoopNest,
    /// The first blocks outside each loop, sorted in the dominator tree's preorder.
    exit_blocks: SecondaryMap<Loop, Vec<Block>>,
    /// The nearest lifted block that dominates each block, or is that block.
    nearest_lifted: SecondaryMap<Block, Option<Block>>,
}

impl Boundaries<'_> {
    fn new(nest: &LoopNest) -> Boundaries<'_> {
        let mut exit_blocks: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
        let mut nearest_lifted: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for &block in &nest.order {
            for exited in nest.loops_exited_to(block) {
                exit_blocks[exited].push(block);
            }
            let inherited = nest.dominators.immediate_dominator(block).and_then(|above| nearest_lifted[above]);
            nearest_lifted[block] = nest.is_lifted(block).then_some(block).or(inherited);
        }
        for blocks in exit_blocks.values_mut() {
            blocks.sort_by_key(|&block| nest.dominators.preorder_number(block));
        }
        Boundaries { nest, exit_blocks, nearest_lifted }
    }

    /// A block that needs a phi on the way from a definition to its use, if there is one.
    fn between(&self, defining_block: Block, use_block: Block) -> Option<Block> {
        let nest = self.nest;
        let dominators = &self.nest.dominators;
        if let Some(exited) = nest.innermost_loop(defining_block).filter(|&exited| !nest.contains(exited, use_block)) {
            let exit_blocks = &self.exit_blocks[exited];
            // The exit that dominates the use is the last one at or before it in the preorder.
            let use_number = dominators.preorder_number(use_block);
            let after = exit_blocks.partition_point(|&block| dominators.preorder_number(block) <= use_number);
            return Some(exit_blocks[after - 1]);
        }
        self.nearest_lifted[use_block].filter(|_| nest.is_past_subtree(use_block, defining_block))
    }
}

pub(super) fn form_lcssa(body: &mut Body, nest: &LoopNest) {
    if nest.loops.is_empty() && !nest.order.iter().any(|&block| nest.is_lifted(block)) {
        return;
    }
    let boundaries = Boundaries::new(nest);
    let mut closing_phis: FxHashMap<(Inst, Block), Inst> = FxHashMap::default();
    let mut added: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    let mut users: Vec<Inst> = body.all_insts().collect();
    while let Some(user) = users.pop() {
        for index in 0..body[user].operands.len() {
            let use_block = if body[user].op == Op::Phi { body[user].blocks[index] } else { body[user].parent };
            // The phi may itself lie before another boundary, such as the end of a loop that its block heads.
            while let Some(used) = body[user].operands[index].as_inst()
                && let Some(boundary) = boundaries.between(body[used].parent, use_block)
            {
                let closing_phi = *closing_phis.entry((used, boundary)).or_insert_with(|| {
                    let mut phi = Instruction {
                        parent: boundary,
                        position: body[used].position,
                        ..Instruction::new(Op::Phi, body[used].ty, &[])
                    };
                    for &from in nest.cfg.predecessors(boundary) {
                        phi.add_incoming(from, used.into());
                    }
                    let phi = body.insts.push(phi);
                    added[boundary].push(phi);
                    users.push(phi);
                    phi
                });
                body[user].operands[index] = closing_phi.into();
            }
        }
    }
    for (block, phis) in added.iter() {
        body[block].insts.splice(0..0, phis.iter().copied());
    }
}
