//! Makes every value that leaves a loop pass through a phi, so that only phis need care when exits are rerouted.
//!
//! The phi goes in the first block outside the loop on the dominator tree's path to the use.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Block, Body, Inst, Instruction, Op};

use crate::analysis::{Loop, LoopNest};

pub(super) fn close_loops(body: &mut Body, nest: &LoopNest) {
    if nest.loops.is_empty() {
        return;
    }
    let mut followers: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
    for &block in &nest.order {
        nest.loops_left_before(block).for_each(|left| followers[left].push(block));
    }
    followers.values_mut().for_each(|blocks| blocks.sort_by_key(|&block| nest.dominators.preorder_number(block)));
    let mut copies: FxHashMap<(Inst, Block), Inst> = FxHashMap::default();
    let mut added: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    let mut users: Vec<Inst> = body.all_insts().collect();
    while let Some(user) = users.pop() {
        for index in 0..body[user].operands.len() {
            let place = if body[user].op == Op::Phi { body[user].blocks[index] } else { body[user].parent };
            while let Some(used) = body[user].operands[index].as_inst()
                && let Some(home) = nest.innermost_loop(body[used].parent).filter(|&home| !nest.contains(home, place))
            {
                let number = |block| nest.dominators.preorder_number(block);
                let follower =
                    followers[home][followers[home].partition_point(|&block| number(block) <= number(place)) - 1];
                let copy = *copies.entry((used, follower)).or_insert_with(|| {
                    let mut phi = Instruction {
                        parent: follower,
                        position: body[used].position,
                        ..Instruction::new(Op::Phi, body[used].ty, &[])
                    };
                    nest.cfg.predecessors(follower).iter().for_each(|&from| phi.add_incoming(from, used.into()));
                    let phi = body.insts.push(phi);
                    added[follower].push(phi);
                    users.push(phi);
                    phi
                });
                body[user].operands[index] = copy.into();
                // A follower may head a loop of its own; its phi is then closed in turn.
            }
        }
    }
    for (block, phis) in added.iter() {
        body[block].insts.splice(0..0, phis.iter().copied());
    }
}
