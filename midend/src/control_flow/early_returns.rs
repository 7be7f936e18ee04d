//! Lets lanes that return early do their writes before the other lanes reach a barrier.
//!
//! A wave runs the sides of a divergent branch one after the other, and arrives at a barrier as a whole. If the side
//! with the barrier went first, it would not see what the returning side writes. Which side returns is often hidden
//! behind a flag, so every barrier is simply put as late as the graph allows.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Block, Body, Declarations, Inst};

use crate::analysis::{CalleeSummaries, Loop, LoopNest, LoopSynchronisation, Synchronisation};

const WRITES: Synchronisation = Synchronisation::SHARED_WRITE.union(Synchronisation::ORDERED);

/// What each block of a function with a barrier does.
pub(super) struct Barriers<'a> {
    nest: &'a LoopNest,
    effects: LoopSynchronisation,
}

/// Where the lanes in a block have left a loop.
#[derive(Clone, Copy, PartialEq)]
struct Exit {
    left: Loop,
    target: Block,
}

impl<'a> Barriers<'a> {
    /// `None` if the function has no barrier.
    pub fn of(
        module: &Declarations,
        callees: &CalleeSummaries,
        body: &Body,
        nest: &'a LoopNest,
    ) -> Option<Barriers<'a>> {
        let effects = LoopSynchronisation::new(module, callees, body, nest, nest.order.iter().copied());
        let barriers = Barriers { nest, effects };
        nest.order.iter().any(|&block| barriers.is_barrier(block)).then_some(barriers)
    }

    fn is_barrier(&self, block: Block) -> bool {
        self.effects.blocks[block].contains(Synchronisation::BARRIER)
    }

    /// The pins that keep the writes of lanes which return from a loop with a barrier in their own round.
    ///
    /// Such a write lies on a way out that is divergent, and that is not the loop's only one. Nothing convergent may
    /// come before it there, since a pin would change which lanes meet.
    pub fn pins(&self, body: &Body, is_divergent: &SecondaryMap<Block, bool>) -> Vec<(Inst, Block)> {
        let nest = self.nest;
        let has_several_exits = self.loops_with_several_exits(body);
        let mut exit_of: SecondaryMap<Block, Option<Exit>> = SecondaryMap::new();
        let mut pins = Vec::new();
        for &block in &nest.order {
            let exit_from = |&from: &Block| {
                let left = nest.innermost_loop(from).filter(|&left| !nest.contains(left, block));
                match left {
                    Some(left) if has_several_exits[left] && is_divergent[from] => Some(Exit { left, target: block }),
                    _ => exit_of[from],
                }
            };
            let is_forward = |from: &&Block| nest.place(**from) < nest.place(block);
            let mut exits = nest.cfg.predecessors(block).iter().filter(is_forward).map(exit_from);
            let Some(exit) = exits.next().flatten().filter(|&first| exits.all(|other| other == Some(first))) else {
                continue;
            };
            let effects = nest.loop_headed_by(block).map_or(self.effects.blocks[block], |own| self.effects.loops[own]);
            if effects.contains(Synchronisation::CONVERGENT) {
                continue;
            }
            exit_of[block] = Some(exit);
            if self.effects.blocks[block].intersects(WRITES) {
                pins.push((body.terminator(block), nest.loops[exit.left].header));
            }
        }
        pins
    }

    /// Only loops with a barrier count, and only the edges from their own blocks.
    fn loops_with_several_exits(&self, body: &Body) -> SecondaryMap<Loop, bool> {
        let mut first_target: SecondaryMap<Loop, Option<Block>> = SecondaryMap::new();
        let mut has_several = SecondaryMap::new();
        for &block in &self.nest.order {
            let has_barrier = |&each: &Loop| self.effects.loops[each].contains(Synchronisation::BARRIER);
            let Some(own) = self.nest.innermost_loop(block).filter(has_barrier) else { continue };
            for &target in body.successors(block).iter().filter(|&&next| !self.nest.contains(own, next)) {
                has_several[own] |= *first_target[own].get_or_insert(target) != target;
            }
        }
        has_several
    }

    /// The blocks by the number of barriers before them, if the nest's own order would run some write too late.
    pub fn order(&self, body: &Body, is_divergent: &SecondaryMap<Block, bool>) -> Option<Vec<Block>> {
        let nest = self.nest;
        let skipped = self.skippable_barriers(body, is_divergent)?;
        let (depths, loop_depths) = self.depths();
        if !self.has_late_write(&skipped, &depths) {
            return None;
        }
        // An inner loop stands among the blocks around it by its header.
        let mut members: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
        let mut outermost = Vec::new();
        for &block in &nest.order {
            nest.loop_around(block).map_or(&mut outermost, |around| &mut members[around]).push(block);
        }
        let sorted = |mut blocks: Vec<Block>| {
            blocks.sort_by_key(|&block| nest.loop_headed_by(block).map_or(depths[block], |own| loop_depths[own]));
            blocks.into_iter().rev()
        };
        let (mut order, mut pending) = (Vec::new(), Vec::from_iter(sorted(outermost)));
        while let Some(block) = pending.pop() {
            order.push(block);
            if let Some(own) = nest.loop_headed_by(block) {
                pending.extend(sorted(std::mem::take(&mut members[own])));
            }
        }
        Some(order)
    }

    /// Marks the barriers that the wave may reach while some of its lanes wait for a later block.
    /// Returns `None` if there are none, as in most functions.
    fn skippable_barriers(
        &self,
        body: &Body,
        is_divergent: &SecondaryMap<Block, bool>,
    ) -> Option<SecondaryMap<Block, bool>> {
        let only_returns =
            |block: Block| body.successors(block).is_empty() && !self.effects.blocks[block].intersects(WRITES);
        let mut skippable: Option<SecondaryMap<Block, bool>> = None;
        // Lanes may be waiting for any block up to this place in the order.
        let mut waiting_until = 0;
        for (place, &block) in (0..).zip(&self.nest.order) {
            let has_waiting_lanes = place < waiting_until;
            if has_waiting_lanes && self.is_barrier(block) {
                skippable.get_or_insert_default()[block] = true;
            }
            if has_waiting_lanes || is_divergent[block] {
                for &next in body.successors(block).iter().filter(|&&next| !only_returns(next)) {
                    waiting_until = waiting_until.max(self.nest.place(next));
                }
            }
        }
        skippable
    }

    /// Whether some lanes may wait with a write while the others pass a barrier. Reordering lengthens live ranges, so it
    /// is not done otherwise.
    fn has_late_write(&self, skippable: &SecondaryMap<Block, bool>, depths: &SecondaryMap<Block, u32>) -> bool {
        let mut dominates_barrier = SecondaryMap::<Block, bool>::new();
        for &block in self.nest.order.iter().rev() {
            dominates_barrier[block] |= self.is_barrier(block);
            if let Some(dominator) = self.nest.dominators.immediate_dominator(block) {
                dominates_barrier[dominator] |= dominates_barrier[block];
            }
        }
        // The waiting lanes have missed the barriers up to this depth.
        let mut deepest_missed = 0;
        for &block in &self.nest.order {
            if depths[block] < deepest_missed && dominates_barrier[block] {
                // This side has barriers of its own, so its lanes do not return early.
                deepest_missed = 0;
            } else if depths[block] < deepest_missed && self.effects.blocks[block].intersects(WRITES) {
                return true;
            }
            if skippable[block] {
                deepest_missed = deepest_missed.max(depths[block]);
            }
        }
        false
    }

    /// The most barriers on a forward path to the end of each block, and of each loop.
    fn depths(&self) -> (SecondaryMap<Block, u32>, SecondaryMap<Loop, u32>) {
        let nest = self.nest;
        let (mut depths, mut loop_depths) = (SecondaryMap::<Block, u32>::new(), SecondaryMap::<Loop, u32>::new());
        let mut open: Vec<Loop> = Vec::new();
        for &block in &nest.order {
            while let Some(finished) = open.pop_if(|&mut each| !nest.contains(each, block)) {
                let inner = loop_depths[finished];
                open.last().into_iter().for_each(|&around| loop_depths[around] = loop_depths[around].max(inner));
            }
            // Lanes that leave a loop wait for all of it.
            let depth_after = |&from: &Block| {
                let around = std::iter::successors(nest.innermost_loop(from), |&each| nest.loops[each].parent);
                around
                    .take_while(|&each| !nest.contains(each, block))
                    .last()
                    .map_or(depths[from], |left| loop_depths[left])
            };
            let before = nest.cfg.predecessors(block).iter().map(depth_after).max().unwrap_or(0);
            depths[block] = before + u32::from(self.is_barrier(block));
            open.extend(nest.loop_headed_by(block));
            open.last().into_iter().for_each(|&own| loop_depths[own] = loop_depths[own].max(depths[block]));
        }
        while let (Some(finished), Some(&around)) = (open.pop(), open.last()) {
            loop_depths[around] = loop_depths[around].max(loop_depths[finished]);
        }
        (depths, loop_depths)
    }
}
