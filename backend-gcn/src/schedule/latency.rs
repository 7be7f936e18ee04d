//! Latency scheduling: moves each load up until its latency is covered, or registers run out.
//!
//! The loads are taken in order. Each moves with its group, the arithmetic above it that it depends on, and all other
//! nodes keep their order.

use std::ops::Range;

use super::graph::{BlockNodes, Graph, Kind, NONE};
use crate::analysis::occupancy::Pressure;
use crate::mir::Bank;

/// No load passes more nodes than this, which keeps the pass linear.
const REACH: usize = 256;
/// The most loads in one clause: a run of loads whose addresses stay live to its end, so that it can be replayed.
const LONGEST_CLAUSE: usize = 16;

/// How many issue slots should lie between a load and its first reader.
fn latency_of(kind: Kind) -> i32 {
    match kind {
        Kind::VectorLoad => 160,
        Kind::ScalarLoad => 64,
        _ => 32,
    }
}

/// How many issue slots one wave takes for a block.
pub struct Duration {
    /// The slots in which the wave issues instructions.
    pub issuing: i32,
    /// Those slots, and the ones in which it waits for loads.
    pub elapsed: i32,
}

/// Estimates a block's duration. `ready` is working space, with a zero for each of the block's values.
pub fn duration(graph: &Graph, order: &[u32], ready: &mut [i32]) -> Duration {
    let (mut issuing, mut elapsed) = (0, 0);
    for &id in order {
        let node = &graph.nodes[id as usize];
        issuing += i32::from(node.cost);
        elapsed = graph.reads(id).map(|value| ready[value]).fold(elapsed, i32::max) + i32::from(node.cost);
        if node.kind.is_load() {
            ready[graph.writes(id)].fill(elapsed + latency_of(node.kind));
        }
    }
    Duration { issuing, elapsed }
}

pub struct LatencyScheduler<'a> {
    graph: &'a Graph,
    limit: Pressure,
    /// For each node, its position in its block's order.
    position: Vec<u32>,
    /// For each value that dies in its block, the node that reads it last.
    last_reader: Vec<u32>,
    /// The pressure before each position of the block, and at its end.
    live: Vec<Pressure>,
    /// For each node, the latest load whose group it belongs to. Marking with the load saves clearing a set.
    needed_by: Vec<u32>,
    /// For each value, the latest load whose group holds its last reader.
    freed_by: Vec<u32>,
}

/// The effect on pressure of moving a load, and the nodes that it depends on.
#[derive(Default)]
struct Group {
    /// The change in pressure at the instructions that the group passes.
    added: Pressure,
    /// The highest pressure within the group, over that at the point where it starts.
    peak: Pressure,
}

impl<'a> LatencyScheduler<'a> {
    pub fn new(graph: &'a Graph, limit: Pressure) -> Self {
        LatencyScheduler {
            graph,
            limit,
            position: vec![0; graph.nodes.len()],
            last_reader: vec![NONE; graph.values.len()],
            live: Vec::new(),
            needed_by: vec![NONE; graph.nodes.len()],
            freed_by: vec![NONE; graph.values.len()],
        }
    }

    /// Reorders a block, and returns its new peak pressure.
    pub fn hoist_loads(&mut self, block: &BlockNodes, order: &mut [u32]) -> Pressure {
        self.live.clear();
        self.live.resize(order.len() + 1, block.live_out);
        self.measure(order, 0..order.len());
        let mut moved = Vec::new();
        for at in 0..order.len() {
            let load = order[at];
            if !self.graph.nodes[load as usize].kind.is_load() {
                continue;
            }
            let destination = self.destination(order, at);
            if destination < at {
                moved.clear();
                moved.extend_from_slice(&order[destination..=at]);
                let moves = |node: &&u32| self.needed_by[**node as usize] == load;
                let sorted = moved.iter().filter(moves).chain(moved.iter().filter(|node| !moves(node)));
                for (place, &node) in order[destination..].iter_mut().zip(sorted) {
                    *place = node;
                }
                self.measure(order, destination..at + 1);
            }
        }
        self.live.iter().copied().fold(Pressure::default(), Pressure::max)
    }

    /// Brings the positions, last readers and pressures up to date for a part that was reordered.
    fn measure(&mut self, order: &[u32], range: Range<usize>) {
        let graph = self.graph;
        for at in range.clone() {
            self.position[order[at] as usize] = at as u32;
        }
        for &node in &order[range.clone()] {
            for value in graph.reads(node).filter(|&value| !graph.values[value].is_live_out) {
                let last = &mut self.last_reader[value];
                if *last == NONE || (self.position[*last as usize] as usize) < range.end {
                    *last = node;
                }
            }
        }
        for at in range.rev() {
            let mut live = self.live[at + 1];
            for value in &graph.values[graph.writes(order[at])] {
                live[value.bank] -= i32::from(value.is_used());
            }
            for value in graph.reads(order[at]) {
                live[graph.values[value].bank] += i32::from(self.last_reader[value] == order[at]);
            }
            self.live[at] = live;
        }
    }

    /// The issue slots by which the load at a position is too close to its first reader.
    fn uncovered_latency(&self, order: &[u32], at: usize) -> i32 {
        let (graph, load) = (self.graph, order[at]);
        let first_reader = graph.writes(load).flat_map(|value| graph.readers(value));
        let first_read =
            first_reader.map(|reader| self.position[reader as usize] as usize).min().unwrap_or(order.len());
        let between = order[at + 1..first_read].iter().take(REACH);
        let covered: i32 = between.map(|&node| i32::from(graph.nodes[node as usize].cost)).sum();
        latency_of(graph.nodes[load as usize].kind) - covered
    }

    /// The position to which the load at `at` should move. Its group is left marked in `needed_by`.
    fn destination(&mut self, order: &[u32], at: usize) -> usize {
        let (graph, load) = (self.graph, order[at]);
        let kind = graph.nodes[load as usize].kind;
        let mut uncovered = self.uncovered_latency(order, at);
        // The dwords that are free may lie in tuples that are still partly live, so a wide load needs some to spare.
        let mut limit = self.limit;
        if kind != Kind::ScalarLoad {
            limit[Bank::Vector] -= (graph.writes(load).len() as i32 - 1).max(0);
        }
        let mut group = Group::default();
        self.needed_by[load as usize] = load;
        self.join(&mut group, load, load);
        // A wait for a load also waits for the earlier ones of its kind. So passing one of those gains nothing, unless
        // the load then passes a wait too.
        let (mut best, mut is_useful) = (at, true);
        for above in (at.saturating_sub(REACH)..at).rev() {
            let (id, node) = (order[above], &graph.nodes[order[above] as usize]);
            let is_needed = self.needed_by[id as usize] == load;
            if uncovered <= 0 || node.kind == Kind::Fixed || is_needed && node.kind != Kind::Arithmetic {
                break;
            }
            if is_needed {
                self.join(&mut group, id, load);
                continue;
            }
            if !self.live[above + 1].has_room(group.added, limit) {
                break;
            }
            // A value that this node reads too no longer dies in the group.
            for value in graph.reads(id) {
                if std::mem::replace(&mut self.freed_by[value], NONE) == load {
                    group.added[graph.values[value].bank] += 1;
                    group.peak[graph.values[value].bank] += 1;
                }
            }
            uncovered -= i32::from(node.cost);
            is_useful = node.kind != kind && (is_useful || node.waits_for_load);
            if is_useful && self.live[above].has_room(group.peak, limit) {
                best = above;
            }
        }
        best
    }

    /// Puts a node at the front of a load's group, and marks the nodes that it depends on.
    fn join(&mut self, group: &mut Group, node: u32, load: u32) {
        let (graph, mut change) = (self.graph, Pressure::default());
        for earlier in graph.predecessors(node) {
            self.needed_by[earlier as usize] = load;
        }
        for value in &graph.values[graph.writes(node)] {
            change[value.bank] += i32::from(value.is_used());
        }
        for value in graph.reads(node).filter(|&value| self.last_reader[value] == node) {
            self.freed_by[value] = load;
            change[graph.values[value].bank] -= 1;
        }
        group.added += change;
        group.peak = change + group.peak.max(Pressure::default());
    }

    /// Finds the runs of loads whose addresses can stay live until the run ends, and raises `peak` to match. The block
    /// must be the one that [`Self::hoist_loads`] saw last.
    pub fn find_clauses(&self, order: &[u32], peak: &mut Pressure) -> Vec<Range<usize>> {
        let (graph, mut clauses, mut start) = (self.graph, Vec::new(), 0);
        let kind = |node: &u32| graph.nodes[*node as usize].kind;
        for run in order.chunk_by(|a, b| kind(a) == kind(b)).flat_map(|run| run.chunks(LONGEST_CLAUSE)) {
            let range = start..start + run.len();
            start = range.end;
            if run.len() < 2 || !matches!(kind(&run[0]), Kind::VectorLoad | Kind::ScalarLoad) {
                continue;
            }
            let mut dying = Pressure::default();
            for &node in run {
                for value in graph.reads(node).filter(|&value| self.last_reader[value] == node) {
                    dying[graph.values[value].bank] += 1;
                }
            }
            if dying != Pressure::default() && self.live[range.end].has_room(dying, self.limit) {
                *peak = peak.max(self.live[range.end] + dying);
                clauses.push(range);
            }
        }
        clauses
    }
}
