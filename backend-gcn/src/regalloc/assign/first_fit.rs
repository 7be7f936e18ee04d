//! First-fit placement: puts each range at the lowest registers that are free for each of its dwords.

use std::cmp::Reverse;

use super::dual_issue::BankWishes;
use super::placement::Placement;
use crate::mir::{Bank, Reg, Registers};
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::file::RegisterFile;
use crate::regalloc::register_set::RegisterSet;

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
    let place_all = |placement: &mut Placement, roots: &[Reg]| {
        let failures = place_in_order(registers, ranges, file, roots, placement);
        (failures, placement.registers_used())
    };
    let tier = |root: Reg| Reverse((ranges.crosses_call(root), root.dwords));
    let second_try = enough
        .filter(|_| file.bank != Bank::Scalar)
        .map(|enough| (placement.clone(), enough.max(placement.registers_used())));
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

/// Places single dwords in the order in which they start, each in the register below `enough` that grants most of its
/// wishes. Nothing is placed unless all fit there.
pub fn fill_gaps_as_wished(
    registers: &Registers,
    ranges: &LiveRanges,
    file: &RegisterFile,
    mut roots: Vec<Reg>,
    placement: &mut Placement,
    wishes: &BankWishes,
    enough: u32,
) {
    let mut attempt = placement.clone();
    let [choices, _] = file.bases(1, 1, false);
    let choices = choices & RegisterSet::below(enough.max(attempt.registers_used()));
    roots.sort_by_cached_key(|&root| ranges.extent(root).start);
    for root in roots {
        let free = choices & !attempt.timeline.blocked_bases(ranges.pieces(root));
        let best = wishes.best_of(free, root, registers, &attempt).lowest();
        let Some(number) = best.filter(|_| !ranges.crosses_call(root)) else { return };
        attempt.place(registers, ranges, file, root, file.register(number, 1).first);
    }
    *placement = attempt;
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
