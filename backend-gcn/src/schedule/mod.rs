//! Orders each block's instructions, before registers are allocated.
//!
//! First the fullest blocks are reordered to need fewer registers, which settles how many waves can be resident.
//! Then loads move up, and constants out of loops, as far as the registers of that occupancy allow.

mod constants;
mod graph;
mod latency;
mod pressure;

use std::ops::Range;

use crate::analysis::occupancy::{Pressure, free_limit, occupancy};
use crate::mir::{Bank, Function, Inst};
use graph::Graph;
use latency::LatencyScheduler;
use pressure::PressureScheduler;

/// The SGPRs, VGPRs and AGPRs that the scheduler leaves free, since tuples leave gaps. They are negative so that they
/// can be added to a limit.
const SLACK: Pressure = Pressure([-6, -1, 0]);

pub fn schedule(function: &mut Function) {
    Plan::new(function).apply(function);
}

struct Plan {
    graph: Graph,
    /// Each block's nodes, in the place that the graph gives them.
    order: Vec<u32>,
    /// For each block, the runs of loads that should be replayable, and the most that is live.
    clauses: Vec<Vec<Range<usize>>>,
    peaks: Vec<Pressure>,
    /// The occupancy that the order allows, and the most registers that keep it.
    waves: u32,
    aim: Pressure,
}

impl Plan {
    fn new(function: &Function) -> Plan {
        let graph = Graph::of(function);
        let mut order: Vec<u32> = (0..graph.nodes.len() as u32).collect();
        let mut narrower = PressureScheduler::new(&graph);
        let mut peaks: Vec<Pressure> =
            graph.blocks.iter().map(|block| narrower.peak(block, &order[block.nodes.clone()])).collect();
        // What is needed whatever the order: at first the registers of the calling convention.
        let mut floor = Pressure::default();
        if !function.is_entry_function() || function.frame.has_calls {
            floor[Bank::Vector] = function.registers_used(Bank::Vector) as i32;
        }
        floor[Bank::Accumulator] = Pressure::highest(&peaks)[Bank::Accumulator];
        for bank in [Bank::Vector, Bank::Scalar] {
            let mut fullest: Vec<usize> = (0..peaks.len()).collect();
            fullest.sort_unstable_by_key(|&index| (-peaks[index][bank], index));
            for index in fullest {
                let limit = limit_for(function, floor) + SLACK;
                if peaks[index][bank] <= limit[bank] {
                    break;
                }
                let block = &graph.blocks[index];
                peaks[index] = narrower.narrow(block, &mut order[block.nodes.clone()], bank, peaks[index], limit);
                floor[bank] = floor[bank].max(peaks[index][bank]);
            }
        }
        let needed = Pressure::highest(&peaks).max(floor);
        let (waves, aim) = (occupancy(function, needed), limit_for(function, needed));
        let mut hoister = LatencyScheduler::new(&graph, aim + SLACK);
        let mut clauses = vec![Vec::new(); peaks.len()];
        for (index, block) in graph.blocks.iter().enumerate() {
            let order = &mut order[block.nodes.clone()];
            if order.iter().any(|&node| graph.nodes[node as usize].kind.is_load()) {
                peaks[index] = hoister.hoist_loads(block, order);
                clauses[index] =
                    if function.target.may_replay() { hoister.clauses(order, &mut peaks[index]) } else { Vec::new() };
            }
        }
        Plan { graph, order, clauses, peaks, aim, waves }
    }

    fn apply(mut self, function: &mut Function) {
        let mut output = Vec::new();
        for ((block, nodes), clauses) in function.blocks.values_mut().zip(&self.graph.blocks).zip(&self.clauses) {
            let (order, mut clauses) = (&self.order[nodes.nodes.clone()], clauses.iter().peekable());
            if order.is_sorted() && clauses.peek().is_none() {
                continue;
            }
            output.clear();
            output.reserve(block.insts.len());
            for (position, &node) in order.iter().enumerate() {
                let range = &self.graph.nodes[node as usize].insts;
                output.extend_from_slice(&block.insts[range.start as usize..range.end as usize]);
                if let Some(clause) = clauses.next_if(|clause| clause.end == position + 1) {
                    keep_addresses(&mut output, clause.len());
                }
            }
            block.insts.clone_from(&output);
        }
        function.budget.aimed_waves = self.waves;
        constants::share_constants(function, &mut self.peaks, self.aim + SLACK);
    }
}

/// The most registers that allow as many waves as `needed` does.
fn limit_for(function: &Function, needed: Pressure) -> Pressure {
    free_limit(function, needed, occupancy(function, needed))
}

/// Keeps what the last few loads read from being overwritten by them, so that they can be replayed as one run.
fn keep_addresses(output: &mut Vec<Inst>, loads: usize) {
    let mut kept = Vec::new();
    for reg in output[output.len() - loads..].iter().flat_map(Inst::use_registers).filter(|reg| reg.is_virtual()) {
        if !kept.contains(&reg) {
            kept.push(reg);
        }
    }
    output.extend(kept.into_iter().map(Inst::keep));
}
