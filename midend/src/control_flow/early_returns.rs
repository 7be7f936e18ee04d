//! Orders the blocks so that lanes which will meet no more barriers run before the others reach theirs.
//!
//! A wave runs the sides of a divergent branch one after the other, and arrives at a barrier as a whole. If the side
//! with the barrier went first, it would not see what the returning side writes.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Block, Body, Declarations};

use crate::analysis::{Callees, LoopNest, Synchronisation};

/// The new order, if the nest's own would run some write too late.
pub(super) fn order(module: &Declarations, callees: &Callees, body: &Body, nest: &LoopNest) -> Option<Vec<Block>> {
    let mut effects: SecondaryMap<Block, Synchronisation> = SecondaryMap::new();
    for &block in &nest.order {
        effects[block] = callees.of_block(module, body, block);
    }
    let is_barrier = |block: &Block| effects[*block].contains(Synchronisation::BARRIER);
    let barriers: Vec<Block> = nest.order.iter().copied().filter(is_barrier).collect();
    if barriers.is_empty() {
        return None;
    }
    let before_barrier = blocks_that_reach(nest, &barriers);

    // A block that leads to a barrier keeps its place. Any other goes right after its last predecessor, or after the
    // outermost loop that holds it.
    let (mut anchor, mut after_loops) = (SecondaryMap::<Block, u32>::new(), SecondaryMap::<Block, u32>::new());
    let (mut loop_end, mut is_needed) = (0, false);
    for (place, &block) in (0..).zip(&nest.order) {
        if before_barrier[block] {
            let length = nest.loop_headed_by(block).map_or(1, |own| nest.blocks(own).len() as u32);
            loop_end = loop_end.max(place + length - 1);
            (anchor[block], after_loops[block]) = (place, loop_end);
            continue;
        }
        let earliest = nest.cfg.predecessors(block).iter().map(|&from| after_loops[from]).max().unwrap_or(0);
        (anchor[block], after_loops[block]) = (earliest, earliest);
        let next_barrier = barriers.get(barriers.partition_point(|&barrier| nest.place(barrier) <= earliest));
        is_needed |= effects[block].intersects(Synchronisation::SHARED_WRITE | Synchronisation::ORDERED)
            && next_barrier.is_some_and(|&barrier| nest.place(barrier) < place);
    }
    let mut order = is_needed.then(|| nest.order.clone())?;
    order.sort_by_key(|&block| anchor[block]);
    Some(order)
}

fn blocks_that_reach(nest: &LoopNest, targets: &[Block]) -> SecondaryMap<Block, bool> {
    let mut reaches = SecondaryMap::new();
    let mut pending = targets.to_vec();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reaches[block], true) {
            pending.extend(nest.cfg.predecessors(block));
        }
    }
    reaches
}
