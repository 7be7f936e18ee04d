//! Moves each load up until its latency is covered, or registers run out.
//!
//! The loads have the first claim on the spare registers, so this runs before the list scheduler, and reaches further.
//! They are taken in order. Each moves with its group, the arithmetic above it that it depends on, and all other nodes
//! keep their order.

use super::cost::{Cost, Unit};
use super::graph::{Graph, NONE};
use super::liveness::Liveness;
use crate::analysis::occupancy::Pressure;
use crate::mir::Bank;

/// No load passes more nodes than this, which keeps the pass linear.
const REACH: usize = 256;

/// How many passes should lie between a load and its first reader. The requests before it in the unit's queue add to
/// the latency itself.
fn wanted_distance(cost: Cost) -> i32 {
    let latency = i32::from(cost.latency);
    if cost.unit == Unit::Lds { latency * 5 / 2 } else { latency * 5 / 4 }
}

pub struct LoadHoister<'a> {
    graph: &'a Graph,
    limit: Pressure,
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

impl<'a> LoadHoister<'a> {
    pub fn new(graph: &'a Graph, limit: Pressure) -> Self {
        LoadHoister { graph, limit, needed_by: vec![NONE; graph.nodes.len()], freed_by: vec![NONE; graph.values.len()] }
    }

    /// Reorders a block that `liveness` has measured, and keeps those figures up to date.
    pub fn hoist_loads(&mut self, liveness: &mut Liveness, order: &mut [u32]) {
        // The loads from memory take longest, so they get registers before those from LDS.
        self.hoist_each(liveness, order, |unit| unit != Unit::Lds);
        self.hoist_each(liveness, order, |unit| unit == Unit::Lds);
    }

    fn hoist_each(&mut self, liveness: &mut Liveness, order: &mut [u32], is_wanted: impl Fn(Unit) -> bool) {
        let mut moved = Vec::new();
        for at in 0..order.len() {
            let load = order[at];
            let node = &self.graph.nodes[load as usize];
            if !node.is_load() || node.is_fixed() || !is_wanted(node.cost.unit) {
                continue;
            }
            let destination = self.destination(liveness, order, at);
            if destination < at {
                moved.clear();
                moved.extend_from_slice(&order[destination..=at]);
                let moves = |node: &&u32| self.needed_by[**node as usize] == load;
                let sorted = moved.iter().filter(moves).chain(moved.iter().filter(|node| !moves(node)));
                for (place, &node) in order[destination..].iter_mut().zip(sorted) {
                    *place = node;
                }
                liveness.update(order, destination..at + 1);
            }
        }
    }

    /// The passes by which the load at a position is too close to its first reader.
    fn uncovered_latency(&self, liveness: &Liveness, order: &[u32], at: usize) -> i32 {
        let (graph, load) = (self.graph, order[at]);
        let first_reader = graph.writes(load).flat_map(|value| graph.readers(value));
        let first_read =
            first_reader.map(|reader| liveness.position[reader as usize] as usize).min().unwrap_or(order.len());
        let between = order[at + 1..first_read].iter().take(REACH);
        let covered: i32 = between.map(|&node| graph.nodes[node as usize].cost.duration()).sum();
        wanted_distance(graph.nodes[load as usize].cost) - covered
    }

    /// The position to which the load at `at` should move. Its group is left marked in `needed_by`.
    fn destination(&mut self, liveness: &Liveness, order: &[u32], at: usize) -> usize {
        let (graph, load) = (self.graph, order[at]);
        let unit = graph.nodes[load as usize].cost.unit;
        let mut uncovered = self.uncovered_latency(liveness, order, at);
        // The dwords that are free may lie in tuples that are still partly live, so a wide load needs some to spare.
        let mut limit = self.limit;
        if unit != Unit::ScalarMemory {
            limit[Bank::Vector] -= (graph.writes(load).len() as i32 - 1).max(0);
        }
        let mut group = Group::default();
        self.needed_by[load as usize] = load;
        self.join(liveness, &mut group, load, load);
        // A wait for a load also waits for the earlier ones of its kind. So passing one of those gains nothing, unless
        // the load then passes a wait too.
        let (mut best, mut is_useful) = (at, true);
        for above in (at.saturating_sub(REACH)..at).rev() {
            let (id, node) = (order[above], &graph.nodes[order[above] as usize]);
            let is_needed = self.needed_by[id as usize] == load;
            if uncovered <= 0 || node.is_fixed() || is_needed && !node.is_simple_arithmetic() {
                break;
            }
            if is_needed {
                self.join(liveness, &mut group, id, load);
                continue;
            }
            if !liveness.live[above + 1].has_room(group.added, limit) {
                break;
            }
            // A value that this node reads too no longer dies in the group.
            for value in graph.reads(id) {
                if std::mem::replace(&mut self.freed_by[value], NONE) == load {
                    group.added[graph.values[value].bank] += 1;
                    group.peak[graph.values[value].bank] += 1;
                }
            }
            uncovered -= node.cost.duration();
            is_useful = !(node.is_load() && node.cost.unit == unit) && (is_useful || node.waits_for_load);
            if is_useful && liveness.live[above].has_room(group.peak, limit) {
                best = above;
            }
        }
        best
    }

    /// Puts a node at the front of a load's group, and marks the nodes that it depends on.
    fn join(&mut self, liveness: &Liveness, group: &mut Group, node: u32, load: u32) {
        let (graph, mut change) = (self.graph, Pressure::default());
        for earlier in graph.predecessors(node) {
            self.needed_by[earlier as usize] = load;
        }
        for value in &graph.values[graph.writes(node)] {
            change[value.bank] += i32::from(value.is_used());
        }
        for value in graph.reads(node).filter(|&value| liveness.last_reader[value] == node) {
            self.freed_by[value] = load;
            change[graph.values[value].bank] -= 1;
        }
        group.added += change;
        group.peak = change + group.peak.max(Pressure::default());
    }
}
