//! First-fit placement: puts each range at the lowest registers that are free for each of its dwords.

use std::cmp::Reverse;

use super::placement::Placement;
use crate::mir::{Bank, Reg, Registers};
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::file::RegisterFile;

/// Places the roots in the order in which they start. If that takes more than `enough` registers, and more than were in
/// use already, the order in which they end is tried as well.
///
/// The first order suits values that are computed from tuples, and the second those that tuples are computed from.
pub fn fill_gaps(
    registers: &Registers,
    ranges: &LiveRanges,
    file: &RegisterFile,
    mut roots: Vec<Reg>,
    placement: &mut Placement,
    enough: Option<u32>,
) {
    if roots.is_empty() {
        return;
    }
    let count = |placement: &Placement| placement.timeline.ever_taken().highest().map_or(0, |highest| highest + 1);
    let place_all = |placement: &mut Placement, roots: &[Reg]| {
        let failures = place_in_order(registers, ranges, file, roots, placement);
        (failures, count(placement))
    };
    let tier = |root: Reg| Reverse((ranges.crosses_call(root), root.dwords));
    let second_try =
        enough.filter(|_| file.bank != Bank::Scalar).map(|enough| (placement.clone(), enough.max(count(placement))));
    roots.sort_by_cached_key(|&root| (tier(root), ranges.extent(root).start));
    let forwards = place_all(placement, &roots);
    if let Some((mut other, enough)) = second_try
        && forwards > (0, enough)
    {
        roots.sort_by_cached_key(|&root| (tier(root), Reverse(ranges.extent(root).end)));
        if place_all(&mut other, &roots) < forwards {
            *placement = other;
        }
    }
}

/// Returns how many of the roots found no room.
fn place_in_order(
    registers: &Registers,
    ranges: &LiveRanges,
    file: &RegisterFile,
    roots: &[Reg],
    placement: &mut Placement,
) -> usize {
    let mut failures = 0;
    for alike in roots.chunk_by(|&a, &b| a.dwords == b.dwords && ranges.crosses_call(a) == ranges.crosses_call(b)) {
        let choices = file.bases(alike[0].dwords, registers.alignment(alike[0]), ranges.crosses_call(alike[0]));
        for &root in alike {
            let blocked = placement.timeline.blocked_bases(ranges.pieces(root));
            match choices.into_iter().find_map(|bases| (bases & !blocked).lowest()) {
                Some(base) => placement.place(registers, ranges, file, root, file.register(base, root.dwords).first),
                None => failures += 1,
            }
        }
    }
    failures
}
