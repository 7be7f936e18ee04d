//! Reorders a block so that fewer dwords are live at once, by list scheduling from its end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{BlockNodes, Graph, Kind, NONE};
use crate::analysis::occupancy::Pressure;
use crate::mir::Bank;

/// How to choose among the instructions that are ready. Neither is best on all code.
#[derive(Clone, Copy)]
enum Strategy {
    /// The present order, but whatever frees registers goes next to its reader.
    Cautious,
    /// Whatever adds least, finishing one expression before it starts another.
    DepthFirst,
    /// Whatever adds least, and otherwise the present order.
    Greedy,
}

pub struct PressureScheduler<'a> {
    graph: &'a Graph,
    is_live: Vec<bool>,
    /// For each node, how many of its successors have yet to be placed; `NONE` if it is not waiting.
    waiting_for: Vec<u32>,
    /// Breaks ties: the greatest goes first.
    rank: Vec<u32>,
    ready: BinaryHeap<(Reverse<i32>, u32, u32)>,
}

impl<'a> PressureScheduler<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let is_live = vec![false; graph.values.len()];
        PressureScheduler { graph, is_live, waiting_for: Vec::new(), rank: Vec::new(), ready: BinaryHeap::new() }
    }

    fn start(&mut self, block: &BlockNodes) {
        block.values.clone().for_each(|value| self.is_live[value] = self.graph.values[value].is_live_out);
    }

    /// Steps back over a node.
    fn pass(&mut self, node: u32, live: &mut Pressure) {
        for value in self.graph.writes(node) {
            live[self.graph.values[value].bank] -= i32::from(std::mem::take(&mut self.is_live[value]));
        }
        for value in self.graph.reads(node) {
            live[self.graph.values[value].bank] += i32::from(!std::mem::replace(&mut self.is_live[value], true));
        }
    }

    pub fn peak(&mut self, block: &BlockNodes, order: &[u32]) -> Pressure {
        self.start(block);
        let (mut live, mut peak) = (block.live_out, block.live_out);
        for &node in order.iter().rev() {
            self.pass(node, &mut live);
            peak = peak.max(live);
        }
        peak
    }

    /// Takes the best order that is found for one bank, if it leaves the VGPRs within `limit`, and gives its peak.
    pub fn narrow(
        &mut self,
        block: &BlockNodes,
        order: &mut [u32],
        bank: Bank,
        mut peak: Pressure,
        limit: Pressure,
    ) -> Pressure {
        self.waiting_for.resize(self.graph.nodes.len(), NONE);
        self.rank.resize(self.graph.nodes.len(), 0);
        let original = order.to_vec();
        for strategy in [Strategy::Cautious, Strategy::DepthFirst, Strategy::Greedy] {
            let mut attempt = original.clone();
            self.start(block);
            for region in attempt.split_inclusive_mut(|&node| self.graph.nodes[node as usize].kind == Kind::Fixed).rev()
            {
                let mut length = region.len();
                if self.graph.nodes[region[length - 1] as usize].kind == Kind::Fixed {
                    length -= 1;
                    self.pass(region[length], &mut Pressure::default());
                }
                self.reorder(&mut region[..length], bank, strategy);
            }
            let found = self.peak(block, &attempt);
            if found[bank] < peak[bank] && found[Bank::Vector] <= peak[Bank::Vector].max(limit[Bank::Vector]) {
                peak = found;
                order.copy_from_slice(&attempt);
            }
            if peak[bank] <= limit[bank] {
                break;
            }
        }
        peak
    }

    /// What placing a node adds to the pressure above it.
    fn growth(&self, node: u32, bank: Bank, strategy: Strategy) -> i32 {
        let weight = |value: usize| i32::from(self.graph.values[value].bank == bank);
        let started: i32 = self.graph.reads(node).filter(|&value| !self.is_live[value]).map(weight).sum();
        let ended: i32 = self.graph.writes(node).filter(|&value| self.is_live[value]).map(weight).sum();
        match strategy {
            Strategy::Cautious => (started > ended).into(),
            _ => started - ended,
        }
    }

    fn reorder(&mut self, region: &mut [u32], bank: Bank, strategy: Strategy) {
        let graph = self.graph;
        for (position, &node) in region.iter().enumerate() {
            (self.waiting_for[node as usize], self.rank[node as usize]) = (0, position as u32);
        }
        for earlier in region.iter().flat_map(|&node| graph.predecessors(node)) {
            self.waiting_for[earlier as usize] = self.waiting_for[earlier as usize].saturating_add(1);
        }
        for &node in &*region {
            self.offer(node, bank, strategy);
        }
        let (mut unplaced, mut clock) = (region.len(), region.len() as u32);
        let mut started = Vec::new();
        while let Some((_, _, node)) = self.ready.pop() {
            if std::mem::replace(&mut self.waiting_for[node as usize], NONE) == NONE {
                continue;
            }
            unplaced -= 1;
            region[unplaced] = node;
            started.extend(graph.reads(node).filter(|&value| !self.is_live[value] && graph.values[value].bank == bank));
            self.pass(node, &mut Pressure::default());
            // A node only ever gets cheaper, so its newest entry comes out first.
            for reader in started.drain(..).flat_map(|value| graph.readers(value)) {
                self.offer(reader, bank, strategy);
            }
            for earlier in graph.predecessors(node) {
                let count = &mut self.waiting_for[earlier as usize];
                if *count != NONE {
                    *count -= 1;
                    if *count == 0 && matches!(strategy, Strategy::DepthFirst) {
                        clock += 1;
                        self.rank[earlier as usize] = clock;
                    }
                    self.offer(earlier, bank, strategy);
                }
            }
        }
    }

    fn offer(&mut self, node: u32, bank: Bank, strategy: Strategy) {
        if self.waiting_for[node as usize] == 0 {
            self.ready.push((Reverse(self.growth(node, bank, strategy)), self.rank[node as usize], node));
        }
    }
}
