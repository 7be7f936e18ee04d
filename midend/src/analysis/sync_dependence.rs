//! Sync dependence: where lanes that parted at a divergent branch can meet again, and which loops they leave apart.
//!
//! Each way out of the branch gets a label, and labels flow forward in the nesting order; a block that two labels
//! reach is a join. A whole subtree of the nesting tree is crossed in one step where it has few ways out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wavesmith_frontend::ir::{Block, Body};

use super::loops::{Loop, LoopNest};

const MAX_FRONTIER: usize = 6;

/// Orders the walk. The way back to a header sorts after the last block of its loop, inner loops first.
type Rank = (u32, u32);

pub(super) struct JoinFinder<'a> {
    body: &'a Body,
    nest: &'a LoopNest,
    /// The targets of the edges that leave each block's subtree; `None` if there are many.
    frontiers: SecondaryMap<Block, Option<SmallVec<[Block; MAX_FRONTIER]>>>,
    /// The label at each block (even index) and on the way back to it (odd index); 0 for none.
    labels: Vec<u32>,
    last_label: u32,
    queue: BinaryHeap<Reverse<(Rank, usize)>>,
    /// Steps taken by all walks so far.
    pub(super) work: usize,
}

impl<'a> JoinFinder<'a> {
    pub(super) fn new(body: &'a Body, nest: &'a LoopNest) -> JoinFinder<'a> {
        let mut frontiers: SecondaryMap<Block, Option<SmallVec<_>>> = SecondaryMap::with_capacity(body.blocks.len());
        let mut subtree_end = vec![0; body.blocks.len()];
        for &block in nest.order.iter().rev() {
            let children = || nest.inner_children(block).iter().chain(nest.children_after_loop(block));
            let end = children().next_back().map_or(nest.place(block), |last| subtree_end[last.index()]);
            subtree_end[block.index()] = end;
            if children().any(|&child| frontiers[child].is_none()) {
                continue;
            }
            let mut frontier = SmallVec::new();
            for &target in children().flat_map(|&child| frontiers[child].iter().flatten()).chain(body.successors(block))
            {
                if frontier.len() <= MAX_FRONTIER
                    && !(nest.place(block)..=end).contains(&nest.place(target))
                    && !frontier.contains(&target)
                {
                    frontier.push(target);
                }
            }
            frontiers[block] = (frontier.len() <= MAX_FRONTIER).then_some(frontier);
        }
        JoinFinder {
            body,
            nest,
            frontiers,
            labels: vec![0; 2 * body.blocks.len()],
            last_label: 0,
            queue: BinaryHeap::new(),
            work: 0,
        }
    }

    fn fresh_label(&mut self) -> u32 {
        self.last_label += 1;
        self.last_label
    }

    fn reach(&mut self, from: Block, target: Block, label: u32, joins: &mut Vec<Block>) {
        self.work += 1;
        let repeated = self.nest.loop_headed_by(target).filter(|&own| self.nest.contains(own, from));
        let node = 2 * target.index() + usize::from(repeated.is_some());
        if self.labels[node] == 0 {
            let place = self.nest.place(target);
            let rank =
                repeated.map_or((place, 0), |own| (place + self.nest.blocks(own).len() as u32 - 1, u32::MAX - place));
            self.labels[node] = label;
            self.queue.push(Reverse((rank, node)));
        } else if self.labels[node] != label {
            self.labels[node] = self.fresh_label();
            joins.push(target);
        }
    }

    /// Adds the joins of lanes that take different `edges` out of a branch or loop that starts at `origin`.
    /// Returns the loop around it, if some of those lanes repeat it while others leave.
    pub(super) fn walk(&mut self, origin: Block, edges: &[(Block, Block)], joins: &mut Vec<Block>) -> Option<Loop> {
        for &(from, target) in edges {
            let label = self.fresh_label();
            self.reach(from, target, label, joins);
        }
        let mut divergent_loop = None;
        while self.queue.len() > 1 {
            let Some(Reverse((_, node))) = self.queue.pop() else { break };
            let (block, label) = (Block::new(node / 2), std::mem::take(&mut self.labels[node]));
            if node % 2 == 0 {
                let targets = self.frontiers[block].clone().unwrap_or_else(|| self.body.successors(block).into());
                targets.into_iter().for_each(|target| self.reach(block, target, label, joins));
            } else if self.nest.place(block) <= self.nest.place(origin) {
                let others_differ = self.queue.iter().any(|entry| self.labels[entry.0.1] != label);
                divergent_loop = self.nest.loop_headed_by(block).filter(|_| others_differ);
                break;
            }
        }
        self.queue.drain().for_each(|entry| self.labels[entry.0.1] = 0);
        divergent_loop
    }
}
