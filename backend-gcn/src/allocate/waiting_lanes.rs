//! Keeps the writes of every lane, by matrix instructions and in whole-wave mode, away from waiting lanes' values.
//!
//! A lane that skips a region or leaves a loop waits for the others, with its values in the registers that are live
//! where it resumes. Such a register may be dead on the wave's path in between, as a phi is before the region writes
//! it. Ordinary writes may then use it, since they obey `exec`. This extends its range over the writes that do not.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use wavesmith_isa::Opcode;

use super::segment::{Segment, UNIQUE};
use super::touches::Touches;
use crate::mir::Function;

/// A stretch of code that some lanes sit out, and that has a write to every lane. All fields are positions.
struct Region {
    /// The first such write, and the end of the last.
    first_write: u32,
    writes_end: u32,
    /// Where the waiting lanes go on.
    resume: u32,
    /// The branch that skips the region. A loop has none, since lanes leave it after any iteration.
    skip: Option<u32>,
}

/// Ordered by their first writes.
fn regions(function: &Function, touches: &Touches) -> Vec<Region> {
    let mut regions = Vec::new();
    for (id, block) in function.blocks.iter() {
        let [.., branch, jump] = &block.insts[..] else { continue };
        let (Some(taken), Some(otherwise)) = (branch.branch_target(), jump.branch_target()) else { continue };
        let [taken, otherwise, block_end] =
            [taken.index(), otherwise.index(), id.index() + 1].map(|block| touches.start_of(block));
        let (inside, resume, skip) = if branch.is(Opcode::SCbranchExecz) {
            (block_end..taken, taken, Some(block_end - 1))
        } else if branch.is(Opcode::SCbranchExecnz) {
            (taken..block_end, otherwise, None)
        } else {
            continue;
        };
        let writes = &touches.every_lane_writes;
        let [first, end] = [inside.start, inside.end].map(|bound| writes.partition_point(|&write| write < bound));
        if first < end {
            regions.push(Region { first_write: writes[first], writes_end: writes[end - 1] + 2, resume, skip });
        }
    }
    regions.sort_by_key(|region| region.first_write);
    regions
}

/// `segments` has each unit's segments with the last first, and keeps that order.
pub fn protect(function: &Function, touches: &Touches, segments: &mut Vec<(u32, Segment)>) {
    if touches.every_lane_writes.is_empty() {
        return;
    }
    let regions = regions(function, touches);
    if regions.is_empty() {
        return;
    }
    let by_unit = |&(unit, segment): &(u32, Segment)| (unit, Reverse(segment.start));
    segments.sort_unstable_by_key(by_unit);
    let mut needs = needed_spans(&regions, segments);
    needs.sort_unstable();
    let mut additions = Vec::new();
    for spans in needs.chunk_by(|a, b| a.0 == b.0) {
        let unit = spans[0].0;
        let mut own = segments_of(segments, unit).iter().rev().map(|&(_, segment)| segment).peekable();
        let mut covered = 0;
        for &(_, start, end) in spans {
            covered = covered.max(start);
            while covered < end {
                match own.next_if(|segment| segment.start <= covered) {
                    Some(segment) => covered = covered.max(segment.end),
                    None => {
                        let gap_end = own.peek().map_or(end, |next| next.start.min(end));
                        additions.push((unit, Segment { start: covered, end: gap_end, value: UNIQUE }));
                        covered = gap_end;
                    }
                }
            }
        }
    }
    segments.extend(additions);
    segments.sort_unstable_by_key(by_unit);
}

fn segments_of(segments: &[(u32, Segment)], unit: u32) -> &[(u32, Segment)] {
    let [start, end] = [unit, unit + 1].map(|bound| segments.partition_point(|entry| entry.0 < bound));
    &segments[start..end]
}

/// Each unit that waiting lanes have a value in, with the start and the end of the writes that it must survive.
fn needed_spans(regions: &[Region], segments: &[(u32, Segment)]) -> Vec<(u32, u32, u32)> {
    let is_live_at = |unit: u32, position: u32| {
        let own = segments_of(segments, unit);
        own.get(own.partition_point(|entry| entry.1.start > position)).is_some_and(|entry| position < entry.1.end)
    };
    let mut by_start = segments.to_vec();
    by_start.sort_unstable_by_key(|entry| entry.1.start);
    // A segment that starts before a region's first write and reaches its end needs no help, so only the regions that
    // are open where it starts matter.
    let (mut upcoming, mut open, mut needs) = (regions.iter().peekable(), Vec::<&Region>::new(), Vec::new());
    for (unit, segment) in by_start {
        open.extend(std::iter::from_fn(|| upcoming.next_if(|region| region.first_write < segment.start)));
        open.retain(|region| segment.start <= region.resume);
        for region in open.iter().filter(|region| region.resume < segment.end) {
            // What is dead where the lanes are switched off is undefined for them.
            if region.skip.is_none_or(|skip| is_live_at(unit, skip)) {
                needs.push((unit, region.first_write, region.writes_end));
            }
        }
    }
    needs
}
