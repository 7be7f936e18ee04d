//! List scheduling on the machine model: runs a clock over a block, and fills the stalls with later instructions.
//!
//! The scheduler starts from an order that keeps within the register limit, and leaves that order only for a reason:
//! the next node would stall, the matrix unit stands idle, or a later node lies on the critical path. A node moves up
//! only if every node that it passes has the registers for its result. So the rest of the order can always follow, and
//! the limit holds without backtracking.

use super::class::Class;
use super::cost::{Cost, Unit};
use super::graph::{Graph, NONE};
use super::liveness::Liveness;
use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, WaitMask};

/// How many of the nodes that have yet to be placed are candidates. This keeps the pass linear.
const WINDOW: usize = 96;

/// How many of them are searched for an instruction that can issue together with the last one.
const PARTNER_WINDOW: usize = 16;
/// A node on the critical path passes another only if its path is longer by more than this.
const PATH_MARGIN: i32 = 8;

/// The passes that a load from an earlier block is taken to need yet.
const IN_FLIGHT_DELAY: i32 = 64;

/// How many passes one wave takes for a block.
#[derive(Clone, Copy, Default)]
pub struct Duration {
    /// The passes for which the wave keeps its busiest unit busy, which other waves cannot hide.
    pub busy: i32,
    /// The passes from the block's start to its end, with the stalls.
    pub elapsed: i32,
}

/// The state of the modelled wave.
#[derive(Default)]
struct Clock {
    now: i32,
    /// When each unit is free.
    free_at: [i32; Unit::COUNT],
    /// When each memory unit has answered all requests so far.
    answered_at: [i32; Unit::COUNT],
    /// Whether the last instruction could still take a partner for dual issue.
    has_open_pair: bool,
}

impl Clock {
    /// When a node whose operands are ready at `ready_at` can start.
    fn start_of(&self, cost: Cost, ready_at: i32) -> i32 {
        let mut start = self.now.max(ready_at);
        if matches!(cost.unit, Unit::Vector | Unit::Transcendental | Unit::Matrix) {
            start = start.max(self.free_at[Unit::Vector as usize]).max(self.free_at[cost.unit as usize]);
        }
        if cost.awaits & WaitMask::LDS != 0 {
            start = start.max(self.answered_at[Unit::Lds as usize]);
        }
        if cost.awaits & (WaitMask::VECTOR_LOADS | WaitMask::VECTOR_STORES) != 0 {
            start = start.max(self.answered_at[Unit::VectorMemory as usize]);
        }
        start
    }

    fn completes_pair(&self, cost: Cost, ready_at: i32) -> bool {
        cost.can_pair && self.has_open_pair && ready_at < self.now
    }

    /// Issues a node, and returns the time from which its latency counts.
    fn issue(&mut self, cost: Cost, ready_at: i32) -> i32 {
        if self.completes_pair(cost, ready_at) {
            self.has_open_pair = false;
            return self.now - 1;
        }
        let (start, unit) = (self.start_of(cost, ready_at), cost.unit as usize);
        self.now = start + i32::from(cost.issue);
        self.has_open_pair = cost.can_pair;
        self.free_at[unit] = self.free_at[unit].max(start) + i32::from(cost.occupies);
        if !cost.unit.is_memory() {
            return start;
        }
        self.answered_at[unit] = self.free_at[unit] + i32::from(cost.latency);
        self.free_at[unit]
    }
}

/// A node, at its position in the order that the scheduler starts from.
#[derive(Clone, Copy)]
struct Entry {
    node: u32,
    /// The position of the next entry that has yet to be placed.
    next: u32,
    /// How many edges into the node come from nodes that have yet to be placed.
    unplaced_predecessors: u32,
    /// When the operands that have been placed are ready.
    ready_at: i32,
    /// The length of the longest path from the node to the end of the block.
    height: i32,
    /// The greatest height from this position on.
    later_height: i32,
    /// An upper bound on the pressure before the node, if no further node moves.
    live: Pressure,
    is_fixed: bool,
}

/// How good a choice a node is.
#[derive(Clone, Copy)]
struct Candidate {
    position: u32,
    /// The position of the entry before it in the list, or `NONE` for the first.
    previous: u32,
    stall: i32,
    feeds_matrix_unit: bool,
    /// Whether the node could issue together with the one before.
    completes_pair: bool,
    /// The node's height if that is longer than all the remaining work, and else zero.
    critical_height: i32,
}

impl Candidate {
    fn is_better_than(&self, earlier: &Candidate) -> bool {
        if self.stall != earlier.stall {
            self.stall < earlier.stall
        } else if self.feeds_matrix_unit != earlier.feeds_matrix_unit {
            self.feeds_matrix_unit
        } else if self.completes_pair != earlier.completes_pair {
            self.completes_pair
        } else {
            self.critical_height > earlier.critical_height + PATH_MARGIN
        }
    }
}

pub struct ListScheduler<'a> {
    graph: &'a Graph,
    limit: Pressure,
    entries: Vec<Entry>,
    /// The position of the first entry that has yet to be placed.
    first: u32,
    /// For each value, how many of its readers have yet to be placed.
    unplaced_readers: Vec<u32>,
    clock: Clock,
    /// The time that the unplaced nodes would take without stalls.
    remaining_work: i32,
    /// For how long the unplaced nodes would hold the matrix unit.
    remaining_matrix_work: i32,
}

impl<'a> ListScheduler<'a> {
    pub fn new(graph: &'a Graph, limit: Pressure) -> Self {
        ListScheduler {
            graph,
            limit,
            entries: Vec::new(),
            first: 0,
            unplaced_readers: vec![0; graph.values.len()],
            clock: Clock::default(),
            remaining_work: 0,
            remaining_matrix_work: 0,
        }
    }

    /// Reorders a block that `liveness` has measured, and which must then be measured again.
    pub fn schedule(&mut self, liveness: &Liveness, order: &mut [u32]) -> Duration {
        self.start_block(liveness, order);
        let busy = self.remaining_work.max(self.remaining_matrix_work);
        for place in order {
            let chosen = self.choose();
            *place = self.entries[chosen.position as usize].node;
            self.update_pressure(liveness, chosen.position);
            self.issue(liveness, chosen);
        }
        Duration { busy, elapsed: self.clock.now }
    }

    fn start_block(&mut self, liveness: &Liveness, order: &[u32]) {
        let graph = self.graph;
        (self.first, self.clock, self.remaining_work, self.remaining_matrix_work) = Default::default();
        self.entries.clear();
        for ((next, &node), &live) in (1..).zip(order).zip(&liveness.live) {
            let data = &graph.nodes[node as usize];
            self.remaining_work += data.cost.duration();
            self.remaining_matrix_work += self.matrix_work(node);
            let mut ready_at = 0;
            for value in graph.reads(node) {
                self.unplaced_readers[value] += 1;
                ready_at = ready_at.max(if graph.values[value].is_in_flight { IN_FLIGHT_DELAY } else { 0 });
            }
            // A later block will wait for a load that this one does not read.
            let height = if data.is_load() { data.cost.latency.into() } else { data.cost.duration() };
            let is_fixed = data.is_fixed();
            let entry =
                Entry { node, next, unplaced_predecessors: 0, ready_at, height, later_height: 0, live, is_fixed };
            self.entries.push(entry);
        }
        let mut later_height = 0;
        for (position, &node) in order.iter().enumerate().rev() {
            let cost = graph.nodes[node as usize].cost;
            let mut height = self.entries[position].height;
            let readers = graph.writes(node).flat_map(|value| graph.readers(value)).map(|reader| (reader, true));
            for (later, is_reader) in readers.chain(graph.ordered_after(node).map(|later| (later, false))) {
                let distance = if is_reader { self.latency(cost, later) } else { cost.duration() };
                let later = &mut self.entries[liveness.position[later as usize] as usize];
                later.unplaced_predecessors += 1;
                height = height.max(later.height + distance);
            }
            later_height = height.max(later_height);
            (self.entries[position].height, self.entries[position].later_height) = (height, later_height);
        }
    }

    fn matrix_work(&self, node: u32) -> i32 {
        let node = &self.graph.nodes[node as usize];
        if node.class == Class::Matrix && node.cost.unit == Unit::Matrix { node.cost.occupies.into() } else { 0 }
    }

    /// The time until `reader` can read the result of a node with this cost.
    fn latency(&self, producer: Cost, reader: u32) -> i32 {
        let reader = self.graph.nodes[reader as usize].cost;
        if producer.accumulates && reader.accumulates {
            producer.occupies.into()
        } else if producer.unit == Unit::Vector {
            (producer.latency + reader.reads_early).into()
        } else {
            producer.latency.into()
        }
    }

    fn candidate(&self, position: u32, previous: u32) -> Candidate {
        let entry = &self.entries[position as usize];
        let stall = self.clock.start_of(self.graph.nodes[entry.node as usize].cost, entry.ready_at) - self.clock.now;
        let critical_height = if entry.height > self.work_left() { entry.height } else { 0 };
        let completes_pair = self.clock.completes_pair(self.graph.nodes[entry.node as usize].cost, entry.ready_at);
        Candidate {
            position,
            previous,
            stall,
            feeds_matrix_unit: self.matrix_work(entry.node) > 0,
            completes_pair,
            critical_height,
        }
    }

    fn work_left(&self) -> i32 {
        self.remaining_work.max(self.remaining_matrix_work)
    }

    fn choose(&self) -> Candidate {
        let head = &self.entries[self.first as usize];
        debug_assert_eq!(head.unplaced_predecessors, 0, "the order that the scheduler starts from is topological");
        let mut best = self.candidate(self.first, NONE);
        if head.is_fixed || best.stall == 0 && self.graph.nodes[head.node as usize].cost.issue == 0 {
            return best;
        }
        let is_matrix_unit_idle =
            self.remaining_matrix_work > 0 && self.clock.free_at[Unit::Matrix as usize] <= self.clock.now;
        // The highest pressure among the entries that a candidate would pass.
        let (mut passed, mut previous) = (head.live, self.first);
        for distance in 1..WINDOW {
            let position = self.entries[previous as usize].next;
            let Some(entry) = self.entries.get(position as usize).filter(|entry| !entry.is_fixed) else { break };
            let may_be_more_critical = entry.later_height > self.work_left().max(best.critical_height + PATH_MARGIN);
            let seeks_partner = self.clock.has_open_pair && !best.completes_pair && distance < PARTNER_WINDOW;
            if best.stall == 0
                && (best.feeds_matrix_unit || !is_matrix_unit_idle && !may_be_more_critical && !seeks_partner)
            {
                break;
            }
            passed = passed.max(entry.live);
            if entry.unplaced_predecessors == 0 {
                let candidate = self.candidate(position, previous);
                if candidate.is_better_than(&best) && self.has_room(entry.node, passed) {
                    best = candidate;
                }
            }
            previous = position;
        }
        best
    }

    /// Whether a node may move up past others before which the pressure is at most `passed`.
    fn has_room(&self, node: u32, passed: Pressure) -> bool {
        let graph = self.graph;
        let mut added = self.results_of(node);
        // The dwords that are free may lie in tuples that are still partly live, so a wide result needs some to spare.
        let spare = (added[Bank::Vector] - 1).max(0);
        for value in graph.reads(node) {
            let dies = self.unplaced_readers[value] == 1 && !graph.values[value].is_live_out;
            added[graph.values[value].bank] -= i32::from(dies);
        }
        let mut limit = self.limit;
        limit[Bank::Vector] -= spare;
        passed.has_room(added, limit)
    }

    fn results_of(&self, node: u32) -> Pressure {
        let mut results = Pressure::default();
        for value in &self.graph.values[self.graph.writes(node)] {
            results[value.bank] += i32::from(value.is_used());
        }
        results
    }

    /// Changes the pressure before each unplaced entry up to a position.
    fn add_pressure(&mut self, last: u32, change: Pressure) {
        let mut position = self.first;
        while position <= last {
            self.entries[position as usize].live += change;
            position = self.entries[position as usize].next;
        }
    }

    /// Makes the results of the entry at `position` live from here on, and ends the values that it reads last.
    fn update_pressure(&mut self, liveness: &Liveness, position: u32) {
        let (graph, node) = (self.graph, self.entries[position as usize].node);
        let mut change = self.results_of(node);
        for value in graph.reads(node) {
            self.unplaced_readers[value] -= 1;
            if self.unplaced_readers[value] > 0 || graph.values[value].is_live_out {
                continue;
            }
            let last_reader = liveness.last_reader[value];
            if last_reader == node {
                change[graph.values[value].bank] -= 1;
            } else {
                let mut freed = Pressure::default();
                freed[graph.values[value].bank] = -1;
                self.add_pressure(liveness.position[last_reader as usize], freed);
            }
        }
        if position != self.first {
            self.add_pressure(position, change);
        }
    }

    /// Takes the entry off the list, advances the clock, and releases the node's successors.
    fn issue(&mut self, liveness: &Liveness, chosen: Candidate) {
        let (graph, Entry { node, next, ready_at, .. }) = (self.graph, self.entries[chosen.position as usize]);
        match self.entries.get_mut(chosen.previous as usize) {
            Some(previous) => previous.next = next,
            None => self.first = next,
        }
        let cost = graph.nodes[node as usize].cost;
        self.remaining_work -= cost.duration();
        self.remaining_matrix_work -= self.matrix_work(node);
        // A copy that the allocator will remove waits for nothing, and only passes its source's time on.
        let is_free = cost.issue == 0 && cost.awaits == 0;
        let start = if is_free { ready_at } else { self.clock.issue(cost, ready_at) };
        for reader in graph.writes(node).flat_map(|value| graph.readers(value)) {
            let ready_at = start + self.latency(cost, reader);
            let entry = &mut self.entries[liveness.position[reader as usize] as usize];
            entry.unplaced_predecessors -= 1;
            entry.ready_at = entry.ready_at.max(ready_at);
        }
        for later in graph.ordered_after(node) {
            self.entries[liveness.position[later as usize] as usize].unplaced_predecessors -= 1;
        }
    }
}
