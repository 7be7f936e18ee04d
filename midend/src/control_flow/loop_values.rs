//! Makes every value that leaves a loop pass through a phi, so that only phis need care when exits are rerouted.
//!
//! The phi goes in the first block outside the loop on the dominator tree's path to the use. In the same way, a value
//! enters a lifted block through a phi if the block no longer hangs under its definition.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Block, Body, Inst, Instruction, Op};

use crate::analysis::{Loop, LoopNest};

/// Finds the blocks that a value may enter only through a phi.
struct Boundaries<'a> {
    nest: &'a LoopNest,
    /// The first blocks outside each loop, in the dominator tree's order.
    followers: SecondaryMap<Loop, Vec<Block>>,
    /// The nearest lifted block that dominates each block, or is that block.
    nearest_lifted: SecondaryMap<Block, Option<Block>>,
}

impl Boundaries<'_> {
    fn new(nest: &LoopNest) -> Boundaries<'_> {
        let mut followers: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
        let mut nearest_lifted: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for &block in &nest.order {
            nest.loops_left_before(block).for_each(|left| followers[left].push(block));
            let inherited = nest.dominators.immediate_dominator(block).and_then(|above| nearest_lifted[above]);
            nearest_lifted[block] = nest.is_lifted(block).then_some(block).or(inherited);
        }
        followers.values_mut().for_each(|blocks| blocks.sort_by_key(|&block| nest.dominators.preorder_number(block)));
        Boundaries { nest, followers, nearest_lifted }
    }

    /// A block that needs a phi, on the way from a definition in `home` to a use in `place`.
    fn between(&self, home: Block, place: Block) -> Option<Block> {
        let (nest, dominators) = (self.nest, &self.nest.dominators);
        if let Some(left) = nest.innermost_loop(home).filter(|&left| !nest.contains(left, place)) {
            let (followers, number) = (&self.followers[left], dominators.preorder_number(place));
            return Some(
                followers[followers.partition_point(|&block| dominators.preorder_number(block) <= number) - 1],
            );
        }
        self.nearest_lifted[place].filter(|_| nest.is_past_subtree(place, home))
    }
}

pub(super) fn close_loops(body: &mut Body, nest: &LoopNest) {
    if nest.loops.is_empty() && !nest.order.iter().any(|&block| nest.is_lifted(block)) {
        return;
    }
    let boundaries = Boundaries::new(nest);
    let mut copies: FxHashMap<(Inst, Block), Inst> = FxHashMap::default();
    let mut added: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    let mut users: Vec<Inst> = body.all_insts().collect();
    while let Some(user) = users.pop() {
        for index in 0..body[user].operands.len() {
            let place = if body[user].op == Op::Phi { body[user].blocks[index] } else { body[user].parent };
            // The phi may itself lie before another boundary, such as the end of a loop that its block heads.
            while let Some(used) = body[user].operands[index].as_inst()
                && let Some(boundary) = boundaries.between(body[used].parent, place)
            {
                let copy = *copies.entry((used, boundary)).or_insert_with(|| {
                    let mut phi = Instruction {
                        parent: boundary,
                        position: body[used].position,
                        ..Instruction::new(Op::Phi, body[used].ty, &[])
                    };
                    nest.cfg.predecessors(boundary).iter().for_each(|&from| phi.add_incoming(from, used.into()));
                    let phi = body.insts.push(phi);
                    added[boundary].push(phi);
                    users.push(phi);
                    phi
                });
                body[user].operands[index] = copy.into();
            }
        }
    }
    for (block, phis) in added.iter() {
        body[block].insts.splice(0..0, phis.iter().copied());
    }
}
