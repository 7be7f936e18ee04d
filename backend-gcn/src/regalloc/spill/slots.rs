//! Numbers the spill slots, so that values which are never in memory at once share one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::webs::Webs;
use crate::mir::{Access, Bank, Function, Inst, Op, Operand};
use crate::regalloc::accesses::{AccessKind, Accesses, Class};
use crate::regalloc::intervals::Intervals;

/// Renumbers the slots, each of which has so far had the number of the unit that it is for, and returns how many there
/// are. Stores that nothing reloads are dropped.
pub fn assign_slots(function: &mut Function, bank: Bank) -> u32 {
    let accesses = Accesses::of(function, Class::SpillSlots(bank));
    let intervals = Intervals::compute(function, &accesses);
    let mut webs = Webs::of_units(function, &accesses, &intervals);

    // The first and the last position of each web that is reloaded.
    let mut extents: FxHashMap<usize, (u32, u32)> = FxHashMap::default();
    for reload in accesses.all().iter().filter(|access| access.is_read()) {
        extents.extend(webs.at(reload.first, reload.position, Access::Read).map(|web| (web, (u32::MAX, 0))));
    }
    for (index, segment) in intervals.all().iter().enumerate() {
        if let Some((start, end)) = extents.get_mut(&webs.find(index)) {
            (*start, *end) = (segment.start.min(*start), segment.end.max(*end));
        }
    }
    let mut by_start: Vec<(u32, usize, u32)> =
        extents.into_iter().map(|(web, (start, end))| (start, web, end)).collect();
    by_start.sort_unstable();

    // A linear scan gives each web the lowest slot that is free.
    let mut slot_of: FxHashMap<usize, u32> = FxHashMap::default();
    let (mut busy, mut free, mut count) = (BinaryHeap::new(), BinaryHeap::new(), 0);
    for (start, web, end) in by_start {
        while let Some(&Reverse((busy_until, slot))) = busy.peek()
            && busy_until <= start
        {
            busy.pop();
            free.push(Reverse(slot));
        }
        let slot = free.pop().map_or(count, |Reverse(slot)| slot);
        count = count.max(slot + 1);
        slot_of.insert(web, slot);
        // The slots of AGPRs become VGPRs, whose allocation does the sharing.
        if bank != Bank::Accumulator {
            busy.push(Reverse((end, slot)));
        }
    }

    for id in function.blocks.keys() {
        let mut additions = Vec::new();
        let mut is_dropped = vec![false; function.blocks[id].insts.len()];
        for (index, own) in accesses.by_inst(id) {
            let (unit, position) = (own[0].first, own[0].position);
            let slot = |web: &usize| slot_of.get(web).copied().map(Operand::SpillSlot);
            if own[0].kind == AccessKind::Undefine {
                let successors = webs.of_successors(function, &accesses, unit, position);
                additions.extend(successors.iter().filter_map(slot).map(|slot| (index, Inst::undefine(slot))));
                is_dropped[index] = true;
                continue;
            }
            let inst = &mut function.blocks[id].insts[index];
            debug_assert_eq!(inst.op, Op::Copy);
            let (operand, access) =
                if own[0].is_read() { (&mut inst.uses[0], Access::Read) } else { (&mut inst.defs[0], Access::Write) };
            match webs.at(unit, position, access).as_ref().and_then(slot) {
                Some(slot) => *operand = slot,
                None => is_dropped[index] = true,
            }
        }
        let mut additions = additions.into_iter().peekable();
        for (index, inst) in std::mem::take(&mut function.blocks[id].insts).into_iter().enumerate() {
            let here = std::iter::from_fn(|| additions.next_if(|&(at, _)| at == index));
            function.blocks[id].insts.extend(here.map(|(_, inst)| inst).chain((!is_dropped[index]).then_some(inst)));
        }
    }
    count
}
