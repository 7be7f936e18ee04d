//! Pressure scheduling: reorders a block so that fewer dwords are live at once.
//!
//! It is a bottom-up list scheduler, which runs with up to four heuristics and keeps the best order. The nodes between
//! two fixed ones are scheduled as one region.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{BlockNodes, Graph, NONE};
use crate::analysis::occupancy::Pressure;
use crate::mir::Bank;

/// How to choose among the instructions that are ready. None is best on all code.
#[derive(Clone, Copy)]
enum Strategy {
    /// Keeps the present order, but puts an instruction that adds no pressure next to its reader.
    Cautious,
    /// Takes the instruction that adds least pressure, and finishes one expression before it starts another.
    DepthFirst,
    /// Takes the instruction that adds least pressure, and breaks ties by the present order.
    Greedy,
    /// Like `Greedy`, but counts the dwords of all banks, so that SGPRs are not saved at the cost of VGPRs.
    Balanced,
}

impl Strategy {
    fn counts(self, value_bank: Bank, reduced_bank: Bank) -> bool {
        value_bank == reduced_bank || matches!(self, Strategy::Balanced)
    }
}

pub struct PressureScheduler<'a> {
    graph: &'a Graph,
    /// For each value, whether it is live at the point that the bottom-up walk has reached.
    is_live: Vec<bool>,
    /// For each node, how many of its successors have yet to be placed. It is `NONE` for a node that has been placed,
    /// or lies outside the region.
    unplaced_successors: Vec<u32>,
    /// For each node, its priority among those that add the same pressure. The highest is placed first.
    rank: Vec<u32>,
    /// The nodes with no successor left, each with the pressure that it adds and its rank.
    ready: BinaryHeap<(Reverse<i32>, u32, u32)>,
}

impl<'a> PressureScheduler<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let is_live = vec![false; graph.values.len()];
        PressureScheduler {
            graph,
            is_live,
            unplaced_successors: Vec::new(),
            rank: Vec::new(),
            ready: BinaryHeap::new(),
        }
    }

    /// Starts a bottom-up walk at the end of a block.
    fn start(&mut self, block: &BlockNodes) {
        block.values.clone().for_each(|value| self.is_live[value] = self.graph.values[value].is_live_out);
    }

    /// Steps back over a node, and updates the pressure `live` to that above it.
    fn step_back(&mut self, node: u32, live: &mut Pressure) {
        for value in self.graph.writes(node) {
            live[self.graph.values[value].bank] -= i32::from(std::mem::take(&mut self.is_live[value]));
        }
        for value in self.graph.reads(node) {
            live[self.graph.values[value].bank] += i32::from(!std::mem::replace(&mut self.is_live[value], true));
        }
    }

    /// The highest pressure in a block whose nodes have this order.
    pub fn peak(&mut self, block: &BlockNodes, order: &[u32]) -> Pressure {
        self.start(block);
        let (mut live, mut peak) = (block.live_out, block.live_out);
        for &node in order.iter().rev() {
            self.step_back(node, &mut live);
            peak = peak.max(live);
        }
        peak
    }

    /// Replaces `order`, whose peak is `peak`, with the one found to need the fewest registers of a bank, and returns the
    /// new peak. The search ends once the bank is within `limit`. No order is taken that pushes the VGPRs beyond it.
    pub fn reduce(
        &mut self,
        block: &BlockNodes,
        order: &mut [u32],
        bank: Bank,
        mut peak: Pressure,
        limit: Pressure,
    ) -> Pressure {
        self.unplaced_successors.resize(self.graph.nodes.len(), NONE);
        self.rank.resize(self.graph.nodes.len(), 0);
        let original = order.to_vec();
        let balanced = (bank == Bank::Scalar).then_some(Strategy::Balanced);
        for strategy in [Strategy::Cautious, Strategy::DepthFirst, Strategy::Greedy].into_iter().chain(balanced) {
            let mut attempt = original.clone();
            self.start(block);
            for region in attempt.split_inclusive_mut(|&node| self.graph.nodes[node as usize].is_fixed()).rev() {
                let mut length = region.len();
                if self.graph.nodes[region[length - 1] as usize].is_fixed() {
                    length -= 1;
                    self.step_back(region[length], &mut Pressure::default());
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
        let weight = |value: usize| i32::from(strategy.counts(self.graph.values[value].bank, bank));
        let started: i32 = self.graph.reads(node).filter(|&value| !self.is_live[value]).map(weight).sum();
        let ended: i32 = self.graph.writes(node).filter(|&value| self.is_live[value]).map(weight).sum();
        match strategy {
            Strategy::Cautious => (started > ended).into(),
            _ => started - ended,
        }
    }

    /// List-schedules one region, given the values that are live below it.
    fn reorder(&mut self, region: &mut [u32], bank: Bank, strategy: Strategy) {
        let graph = self.graph;
        for (position, &node) in region.iter().enumerate() {
            (self.unplaced_successors[node as usize], self.rank[node as usize]) = (0, position as u32);
        }
        for earlier in region.iter().flat_map(|&node| graph.predecessors(node)) {
            self.unplaced_successors[earlier as usize] = self.unplaced_successors[earlier as usize].saturating_add(1);
        }
        for &node in &*region {
            self.enqueue(node, bank, strategy);
        }
        let (mut unplaced, mut clock) = (region.len(), region.len() as u32);
        let mut newly_live = Vec::new();
        while let Some((_, _, node)) = self.ready.pop() {
            if std::mem::replace(&mut self.unplaced_successors[node as usize], NONE) == NONE {
                continue;
            }
            unplaced -= 1;
            region[unplaced] = node;
            let starts = |&value: &usize| !self.is_live[value] && strategy.counts(graph.values[value].bank, bank);
            newly_live.extend(graph.reads(node).filter(starts));
            self.step_back(node, &mut Pressure::default());
            // The other readers of those values have become cheaper. Their new entries outrank the stale ones.
            for reader in newly_live.drain(..).flat_map(|value| graph.readers(value)) {
                self.enqueue(reader, bank, strategy);
            }
            for earlier in graph.predecessors(node) {
                let count = &mut self.unplaced_successors[earlier as usize];
                if *count != NONE {
                    *count -= 1;
                    if *count == 0 && matches!(strategy, Strategy::DepthFirst) {
                        clock += 1;
                        self.rank[earlier as usize] = clock;
                    }
                    self.enqueue(earlier, bank, strategy);
                }
            }
        }
    }

    /// Queues a node with its present cost, if it is ready.
    fn enqueue(&mut self, node: u32, bank: Bank, strategy: Strategy) {
        if self.unplaced_successors[node as usize] == 0 {
            self.ready.push((Reverse(self.growth(node, bank, strategy)), self.rank[node as usize], node));
        }
    }
}
