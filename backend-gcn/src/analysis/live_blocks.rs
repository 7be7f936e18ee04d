//! Global liveness: the blocks at whose ends each virtual register unit (a dword) is live. They are kept as *runs*,
//! which are blocks that are consecutive in the layout.
//!
//! Each unit is followed backwards from its upward-exposed reads until a write stops the walk. The walk crosses a
//! whole run of blocks in one step. Its cost therefore follows the number of runs and not their lengths, which in a
//! deep nest add up to the square of the function's size.

use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;

use crate::mir::{BlockId, Cfg, Function};

/// A register unit and the number of a block. Lists of these are sorted by unit.
pub type UnitInBlock = (u32, u32);

#[derive(Default)]
pub struct LiveBlocks {
    /// The first and the last block of each run, each with its unit, sorted by block.
    firsts: Vec<(u32, u32)>,
    lasts: Vec<(u32, u32)>,
}

impl LiveBlocks {
    /// `reads` has the blocks that read a unit before they write it, and `writes` those that write it.
    pub fn new(function: &Function, cfg: Cfg, reads: &[UnitInBlock], mut writes: &[UnitInBlock]) -> LiveBlocks {
        let mut live = LiveBlocks::default();
        if reads.is_empty() {
            return live;
        }
        let mut walk = Walk::new(function, cfg);
        for reads in reads.chunk_by(|a, b| a.0 == b.0) {
            let unit = reads[0].0;
            writes = &writes[writes.iter().take_while(|write| write.0 < unit).count()..];
            let own_writes = &writes[..writes.iter().take_while(|write| write.0 == unit).count()];
            walk.pending.extend(reads.iter().map(|&(_, block)| block));
            walk.run(own_writes);
            for (first, end) in walk.live_out.drain(..) {
                live.firsts.push((first, unit));
                live.lasts.push((end - 1, unit));
            }
        }
        live.firsts.sort_unstable();
        live.lasts.sort_unstable();
        live
    }

    /// The units that are live at the end of this block, but not at the end of the one before it in the layout.
    pub fn starting_at(&self, block: u32) -> impl Iterator<Item = u32> {
        units_at(&self.firsts, block)
    }

    /// The units that are live at the end of this block, but not at the end of the one after it in the layout.
    pub fn ending_at(&self, block: u32) -> impl Iterator<Item = u32> {
        units_at(&self.lasts, block)
    }
}

fn units_at(marks: &[(u32, u32)], block: u32) -> impl Iterator<Item = u32> {
    let marks = &marks[marks.partition_point(|mark| mark.0 < block)..];
    marks.iter().take_while(move |mark| mark.0 == block).map(|mark| mark.1)
}

/// Sorts half-open intervals, and joins those that overlap or touch.
pub fn fuse(intervals: &mut Vec<(u32, u32)>) {
    intervals.sort_unstable();
    intervals.dedup_by(|next, kept| {
        let joins = next.0 <= kept.1;
        if joins {
            kept.1 = kept.1.max(next.1);
        }
        joins
    });
}

/// Finds the blocks of a run that can be entered from outside it.
struct Entrances {
    /// An implicit binary tree over the blocks. Each node has the lowest predecessor of any block below it, and one
    /// more than the highest.
    tree: Vec<(u32, u32)>,
}

impl Entrances {
    fn new(function: &Function, cfg: Cfg) -> Entrances {
        let leaves = (function.blocks.len() + 1).next_power_of_two();
        let mut tree = vec![(u32::MAX, 0); 2 * leaves];
        for (leaf, block) in tree[leaves..].iter_mut().zip(function.blocks.values()) {
            let predecessors = block.predecessors(cfg);
            if let Some((first, last)) = predecessors.first().zip(predecessors.last()) {
                *leaf = (first.as_u32(), last.as_u32() + 1);
            }
        }
        for node in (1..leaves).rev() {
            let (left, right) = (tree[2 * node], tree[2 * node + 1]);
            tree[node] = (left.0.min(right.0), left.1.max(right.1));
        }
        Entrances { tree }
    }

    /// The first block of `within` that has a predecessor before `start`, or at or after the end of `within`.
    fn first(&self, start: u32, within: RangeInclusive<u32>) -> Option<u32> {
        let (leaves, last) = (self.tree.len() / 2, *within.end());
        let (mut node, mut width) = (leaves + *within.start() as usize, 1);
        while node * width - leaves <= last as usize {
            if self.tree[node].0 >= start && self.tree[node].1 <= last {
                node += 1;
                // The search climbs one level at most, so that its steps double.
                if node % 2 == 0 {
                    (node, width) = (node / 2, width * 2);
                }
            } else if width > 1 {
                (node, width) = (node * 2, width / 2);
            } else {
                return Some((node - leaves) as u32);
            }
        }
        None
    }
}

/// For each block, the start of the longest run before it whose blocks all reach it by forward edges. A block that
/// is not in the CFG at all does not end a run.
fn funnel_starts(function: &Function, cfg: Cfg) -> Vec<u32> {
    let mut has_forward_edge = vec![false; function.blocks.len()];
    let mut starts = Vec::with_capacity(has_forward_edge.len());
    // The earlier blocks that have no forward edge to any block so far.
    let mut dead_ends: Vec<u32> = Vec::new();
    for (id, block) in function.blocks.iter() {
        for predecessor in block.predecessors(cfg).iter().filter(|&&predecessor| predecessor < id) {
            has_forward_edge[predecessor.index()] = true;
        }
        while dead_ends.pop_if(|&mut last| has_forward_edge[last as usize]).is_some() {}
        starts.push(dead_ends.last().map_or(0, |last| last + 1));
        if id.index() == 0 || !block.predecessors(cfg).is_empty() {
            dead_ends.push(id.as_u32());
        }
    }
    starts
}

/// For each block, whether it heads a loop among whose blocks lies one that leads only out of the loop.
fn loops_with_exit_blocks(function: &Function, cfg: Cfg) -> Vec<bool> {
    let mut has_exit_block = vec![false; function.blocks.len()];
    let mut open_loops: Vec<RangeInclusive<BlockId>> = Vec::new();
    for (id, block) in function.blocks.iter() {
        while open_loops.pop_if(|open| *open.end() < id).is_some() {}
        open_loops.extend(block.loop_end(cfg).map(|end| id..=end));
        if open_loops.is_empty() || block.predecessors(cfg).is_empty() {
            continue;
        }
        let successors = block.successors(cfg);
        for left in open_loops.iter().rev().take_while(|open| !successors.iter().any(|each| open.contains(each))) {
            has_exit_block[left.start().index()] = true;
        }
    }
    has_exit_block
}

/// The state of the backward walk for one unit.
struct Walk<'a> {
    function: &'a Function,
    cfg: Cfg,
    entrances: Entrances,
    funnel_starts: Vec<u32>,
    has_exit_block: Vec<bool>,
    /// The blocks at whose start the unit is live, and whose predecessors have yet to be visited.
    pending: Vec<u32>,
    /// The half-open runs of such blocks that have been visited, the last in the layout first.
    visited: Vec<(u32, u32)>,
    /// The half-open runs of blocks at whose end the unit is live.
    live_out: Vec<(u32, u32)>,
}

impl<'a> Walk<'a> {
    fn new(function: &'a Function, cfg: Cfg) -> Walk<'a> {
        Walk {
            function,
            cfg,
            entrances: Entrances::new(function, cfg),
            funnel_starts: funnel_starts(function, cfg),
            has_exit_block: loops_with_exit_blocks(function, cfg),
            pending: Vec::new(),
            visited: Vec::new(),
            live_out: Vec::new(),
        }
    }

    fn run(&mut self, writes: &[UnitInBlock]) {
        self.visited.clear();
        while let Some(block) = self.pending.pop() {
            let earlier_run = self.visited.get(self.visited.partition_point(|run| run.0 > block));
            let visited_until = earlier_run.map_or(0, |run| run.1);
            if visited_until <= block {
                self.visit_run(block, visited_until, writes);
            }
        }
        fuse(&mut self.live_out);
    }

    /// Visits the longest run that ends at `last`, starts no earlier than `floor`, and has the unit live throughout.
    fn visit_run(&mut self, mut last: u32, floor: u32, writes: &[UnitInBlock]) {
        let (before, after) = writes.split_at(writes.partition_point(|write| write.1 < last));
        let after_previous_write = before.last().map_or(0, |write| write.1 + 1);
        let next_write = after.first().map_or(u32::MAX, |write| write.1);
        let start = self.funnel_starts[last as usize].max(floor).max(after_previous_write);
        let mut next = start;
        while let Some(entered) = self.entrances.first(start, next..=last) {
            let block = &self.function.blocks[BlockId::from_u32(entered)];
            let predecessors = block.predecessors(self.cfg);
            // What is live at a loop's header, and not written in the loop, is live all through it.
            if let Some(end) = block.loop_end(self.cfg).map(BlockId::as_u32)
                && end < next_write
                && !self.has_exit_block[entered as usize]
            {
                last = last.max(end);
            }
            let first_inside = predecessors.partition_point(|from| from.as_u32() < start);
            let end_inside = predecessors.partition_point(|from| from.as_u32() < last);
            for from in predecessors[..first_inside].iter().chain(&predecessors[end_inside..]).map(|from| from.as_u32())
            {
                self.live_out.push((from, from + 1));
                if writes.binary_search_by_key(&from, |write| write.1).is_err() {
                    self.pending.push(from);
                }
            }
            next = entered + 1;
        }
        if start < last {
            self.live_out.push((start, last));
        }
        let first_overlapped = self.visited.partition_point(|run| run.0 > last);
        let overlapped = first_overlapped..self.visited.partition_point(|run| run.0 >= start);
        let end = self.visited[overlapped.clone()].first().map_or(0, |run| run.1).max(last + 1);
        self.visited.splice(overlapped, [(start, end)]);
    }
}
