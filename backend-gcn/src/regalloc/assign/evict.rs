//! Makes room for the ranges that have found no registers, by evicting others and placing those elsewhere.
//!
//! The earlier steps never revise a choice, so a file that is nearly full may have gaps enough and none of the right
//! shape. This is a local search. A range takes the registers whose occupants weigh least, and a range weighs more each
//! time that it is evicted, so that the search does not go round in circles. Its work is bounded by the function's
//! size.

use std::collections::BinaryHeap;

use wavesmith_isa::Flags;

use super::placement::Placement;
use crate::mir::{Function, Reg};
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::file::RegisterFile;
use crate::regalloc::intervals::Segment;
use crate::regalloc::register_set::{MOST_REGISTERS, RegisterSet};

/// The search stops after this many steps for each position in the function. It goes on for longer around the tuples of
/// matrix instructions, which are hard to place and dear to split.
const STEPS_PER_POSITION: usize = 6;
const STEPS_PER_POSITION_WITH_MATRICES: usize = 100;

/// A range weighs one more for each so many positions that it spans, since a long one is hard to place again.
const POSITIONS_PER_WEIGHT: u32 = 64;

/// How much heavier an eviction makes a range, besides one for each dword.
const WEIGHT_GROWTH_PERCENT: u32 = 30;

/// A weight grows no further than this, which is far from overflow.
const HEAVIEST: u32 = 1 << 24;

/// The positions during which a register belongs to a range.
#[derive(Clone, Copy)]
struct Claim {
    start: u32,
    end: u32,
    /// The index of the range among those that may move.
    owner: u32,
}

struct Movable {
    root: Reg,
    base: Option<u32>,
    /// The bases that no pinned range blocks, once the range has had to look for one.
    choices: Option<RegisterSet>,
    /// The range's dwords times its length.
    area: u64,
    /// What evicting the range costs.
    weight: u32,
    /// The latest trial of a base that has counted the range's weight.
    counted_in: usize,
}

struct Search<'a> {
    ranges: &'a LiveRanges,
    movable: Vec<Movable>,
    /// For each register, its claims in order.
    claims: Vec<Vec<Claim>>,
    /// How many segments have been looked up so far.
    steps: usize,
}

/// Returns the placement that leaves least unplaced, if it is better than `start`. `pinned` has the ranges that may not
/// move.
pub fn place_by_eviction(
    function: &Function,
    ranges: &LiveRanges,
    file: &RegisterFile,
    pinned: &Placement,
    start: &Placement,
) -> Option<Placement> {
    let registers = &function.registers;
    let mut search = Search { ranges, movable: Vec::new(), claims: vec![Vec::new(); MOST_REGISTERS], steps: 0 };
    // The widest range goes first, since it has the fewest choices.
    let mut waiting = BinaryHeap::new();
    for &root in ranges.roots.iter().filter(|&&root| pinned.home(registers, root).is_none()) {
        let index = search.movable.len();
        let (dwords, length) = (u32::from(root.dwords), ranges.extent(root).len() as u32);
        let (area, weight) = (u64::from(dwords) * u64::from(length), dwords + length / POSITIONS_PER_WEIGHT);
        search.movable.push(Movable { root, base: None, choices: None, area, weight, counted_in: 0 });
        match start.home(registers, root).and_then(|home| file.number_of(home.first)) {
            Some(base) => search.claim(index, base),
            None => waiting.push((root.dwords, index)),
        }
    }
    let has_matrices = function.insts().any(|inst| inst.flags().intersects(Flags::MATRIX | Flags::WAVE_MATRIX));
    let effort = if has_matrices { STEPS_PER_POSITION_WITH_MATRICES } else { STEPS_PER_POSITION };
    let most_steps = effort * ranges.accesses.end() as usize;
    // The cost is the area of the ranges that wait, which stands for the work of splitting them.
    let mut cost: u64 = waiting.iter().map(|&(_, index)| search.movable[index].area).sum();
    let (mut least_cost, mut best) = (cost, None);
    while let Some((_, index)) = waiting.pop().filter(|_| search.steps <= most_steps) {
        let root = search.movable[index].root;
        let choices = *search.movable[index].choices.get_or_insert_with(|| {
            let [_, bases] = file.bases(root.dwords, registers.alignment(root), ranges.crosses_call(root));
            bases & !pinned.timeline.blocked_bases(ranges.pieces(root))
        });
        let Some(base) = search.lightest_base(root, choices) else { break };
        for evicted in search.evict_from(root, base) {
            waiting.push((search.movable[evicted].root.dwords, evicted));
            cost += search.movable[evicted].area;
        }
        search.claim(index, base);
        cost -= search.movable[index].area;
        if cost < least_cost || waiting.is_empty() {
            least_cost = cost;
            best = Some(search.movable.iter().map(|range| range.base).collect::<Vec<_>>());
            search.steps += search.movable.len() / 8;
        }
    }
    let mut placement = pinned.clone();
    for (Movable { root, .. }, base) in search.movable.into_iter().zip(best?) {
        if let Some(base) = base {
            placement.place(registers, ranges, file, root, file.register(base, root.dwords).first);
        }
    }
    Some(placement)
}

/// The indices of the claims that overlap a segment.
fn overlapping(claims: &[Claim], segment: Segment) -> std::ops::Range<usize> {
    let first = claims.partition_point(|claim| claim.end <= segment.start);
    first..first + claims[first..].partition_point(|claim| claim.start < segment.end)
}

impl Search<'_> {
    fn claim(&mut self, index: usize, base: u32) {
        self.movable[index].base = Some(base);
        for piece in self.ranges.pieces(self.movable[index].root) {
            let claims = &mut self.claims[base as usize + usize::from(piece.offset)];
            // Only segments of the range itself can overlap, where they hold one value. They become one claim.
            let own = overlapping(claims, piece.segment);
            let start =
                claims[own.clone()].first().map_or(piece.segment.start, |claim| claim.start.min(piece.segment.start));
            let end = claims[own.clone()].last().map_or(piece.segment.end, |claim| claim.end.max(piece.segment.end));
            claims.splice(own, [Claim { start, end, owner: index as u32 }]);
        }
    }

    /// The one of `bases` whose occupants weigh least.
    fn lightest_base(&mut self, root: Reg, bases: RegisterSet) -> Option<u32> {
        let (mut best, mut least_weight) = (None, u32::MAX);
        for base in bases.iter() {
            self.steps += 1;
            let (trial, mut weight) = (self.steps, 0u32);
            'pieces: for piece in self.ranges.pieces(root) {
                let claims = &self.claims[base as usize + usize::from(piece.offset)];
                let later = &claims[claims.partition_point(|claim| claim.end <= piece.segment.start)..];
                self.steps += 1;
                for claim in later.iter().take_while(|claim| claim.start < piece.segment.end) {
                    let occupant = &mut self.movable[claim.owner as usize];
                    if std::mem::replace(&mut occupant.counted_in, trial) != trial {
                        weight = weight.saturating_add(occupant.weight);
                    }
                    if weight >= least_weight {
                        break 'pieces;
                    }
                }
            }
            if weight < least_weight {
                (best, least_weight) = (Some(base), weight);
            }
            if weight == 0 {
                break;
            }
        }
        best
    }

    /// Frees the registers that a range needs at a base, and returns the ranges that had them.
    fn evict_from(&mut self, root: Reg, base: u32) -> Vec<usize> {
        let mut evicted: Vec<usize> = Vec::new();
        for piece in self.ranges.pieces(root) {
            let claims = &self.claims[base as usize + usize::from(piece.offset)];
            evicted.extend(claims[overlapping(claims, piece.segment)].iter().map(|claim| claim.owner as usize));
        }
        evicted.sort_unstable();
        evicted.dedup();
        for &index in &evicted {
            let occupant = &mut self.movable[index];
            let base = occupant.base.take().expect("a claim's owner has registers");
            let growth = occupant.weight * WEIGHT_GROWTH_PERCENT / 100 + u32::from(occupant.root.dwords);
            occupant.weight = (occupant.weight + growth).min(HEAVIEST);
            for piece in self.ranges.pieces(occupant.root) {
                let claims = &mut self.claims[base as usize + usize::from(piece.offset)];
                claims.drain(overlapping(claims, piece.segment));
            }
        }
        evicted
    }
}
