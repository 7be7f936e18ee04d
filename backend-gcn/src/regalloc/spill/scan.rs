//! The spiller's walk over the blocks, which decides what is in a register where.
//!
//! A dword is evicted only when room is needed. If it has not been touched since the header of a loop, the eviction
//! is then backdated to that header, so a value that a loop does not use is spilled before the loop.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_isa::Opcode;

use super::next_use::{LOOP_EXIT_DISTANCE, OpenLoops, Positions};
use super::plan::{Backdated, Plan, Resident, find};
use crate::analysis::matrix_regions::{MatrixRegion, matrix_regions, resuming_at};
use crate::mir::{Bank, BlockId, Cfg, FIRST_VIRTUAL, Function, Inst, Op, Operand, Reg};
use crate::regalloc::accesses::{AccessKind, Accesses, OperandAccess};
use crate::regalloc::edits::Edits;
use crate::regalloc::file::RegisterFile;
use crate::regalloc::intervals::Intervals;
use crate::regalloc::pressure::{Demand, PressureCurve};

const NONE: u32 = u32::MAX;

/// How many instructions before its reader a reload from scratch should start.
const RELOAD_LEAD: usize = 40;

/// A reload can start only once its register is free. So the dword that makes way for it should have been idle for this
/// many instructions, even if another dword's next use is further away.
const SHORTEST_GOOD_LEAD: usize = 24;

/// How many accesses of a loop that contains others are searched for values to reload before it. The limit keeps deep
/// nests linear.
const OUTER_LOOP_SEARCH: usize = 1024;

/// How many times further away the next use counts if the slot has the value already, so that evicting needs no store.
const CLEAN_FACTOR: u64 = 2;

/// How many times further away the next use of a constant counts, since it needs neither a store nor a load.
const CONSTANT_FACTOR: u64 = 8;

pub fn scan<'a>(
    function: &Function,
    accesses: &'a Accesses,
    intervals: &'a Intervals,
    file: &RegisterFile,
    limit: Demand,
) -> Plan<'a> {
    let units = function.registers.unit_count();
    let is_write = |kind| !matches!(kind, AccessKind::Read | AccessKind::Keep);
    let writes = Positions::of(accesses, units, is_write);
    let is_only_write = |&(to, _): &(Reg, Operand)| to.is_virtual() && writes.all(to.first).len() == 1;
    let constants = function.insts().filter_map(Inst::as_constant).filter(is_only_write);
    let constants: FxHashMap<u32, Operand> = constants.map(|(to, constant)| (to.first, constant)).collect();
    let live = PressureCurve::of(accesses, intervals, file).live;
    let (bank, cfg) = (file.bank, Cfg::of_bank(file.bank));
    let mut scanner = Scanner {
        function,
        cfg,
        file,
        limit,
        plan: Plan {
            bank,
            accesses,
            intervals,
            constants,
            states: SecondaryMap::new(),
            evicted: Backdated::default(),
            stored: Backdated::default(),
            kept: Vec::new(),
            edits: Edits::default(),
        },
        reads: Positions::of(accesses, units, |kind| kind == AccessKind::Read),
        writes,
        overfull: (0..)
            .zip(&live)
            .filter(|&(_, &count)| count > limit.anywhere)
            .map(|(position, _)| position)
            .collect(),
        live,
        regions: if cfg == Cfg::Lane { matrix_regions(function) } else { Vec::new() },
        loops: OpenLoops::default(),
        residents: Vec::new(),
        index_of: vec![NONE; units],
        last_absent: vec![None; units],
        block: BlockId::from_u32(0),
        barriers: Vec::new(),
        room: Vec::new(),
    };
    for id in function.blocks.keys() {
        scanner.scan_block(id);
    }
    scanner.plan
}

/// What the scan knows of a *resident*, a dword that is in a register, at the present point of the block.
struct ResidentState {
    unit: u32,
    is_dirty: bool,
    /// The cached result of [`OpenLoops::next_use`].
    next_use: Option<u64>,
    /// The position of the last instruction that needed it, or `NONE`. It is not evicted for that instruction.
    needed_at: u32,
    /// The index after the last instruction of the block that accessed it.
    idle_from: usize,
}

/// A candidate for a block's first residents: a unit that one predecessor has in a register, or leaves undefined.
struct Offer {
    unit: u32,
    is_dirty: bool,
    /// Whether the predecessor's lanes wait for the block, so that nothing can be reloaded on their edge.
    lanes_wait: bool,
}

struct Scanner<'a, 'f> {
    function: &'f Function,
    cfg: Cfg,
    file: &'f RegisterFile,
    limit: Demand,
    plan: Plan<'a>,
    reads: Positions,
    writes: Positions,
    /// The pressure at each position before spilling.
    live: Vec<u32>,
    /// The positions at which that pressure is above the limit.
    overfull: Vec<u32>,
    regions: Vec<MatrixRegion>,
    loops: OpenLoops,
    residents: Vec<ResidentState>,
    /// The index of each resident unit in `residents`.
    index_of: Vec<u32>,
    /// For each unit, the latest position so far at which it was live without a register.
    last_absent: Vec<Option<u32>>,
    block: BlockId,
    /// The indices in the block above which no store or reload may be moved, in ascending order.
    barriers: Vec<usize>,
    /// For each instruction of the block so far, how many more dwords could be resident there.
    room: Vec<i32>,
}

impl Scanner<'_, '_> {
    fn scan_block(&mut self, id: BlockId) {
        let (block, accesses) = (&self.function.blocks[id], self.plan.accesses);
        let positions = accesses.positions(id);
        while self.loops.0.pop_if(|open| open.end <= positions.start).is_some() {}
        let loop_end = block.loop_end(self.cfg);
        self.loops.0.extend(loop_end.map(|last| positions.start..accesses.positions(last).end));

        let mut entry = self.entry_from_predecessors(id);
        if let Some(last) = loop_end {
            self.reload_before_loop(id, last, &mut entry);
        }
        self.note_evictions_on_edges(id, &entry);
        self.block = id;
        entry.iter().for_each(|resident| self.add(resident.unit, resident.is_dirty));
        self.plan.states[id].entry = entry;

        let range = block.insertion_range(self.plan.bank);
        let barriers = block.insts.iter().enumerate().filter(|(_, inst)| is_barrier(inst)).map(|(index, _)| index + 1);
        self.barriers = [range.start].into_iter().chain(barriers.filter(|&index| index > range.start)).collect();
        self.room.clear();
        let mut insts = accesses.by_inst(id).peekable();
        for (index, inst) in block.insts[..range.end].iter().enumerate() {
            let own = insts.next_if(|&(at, _)| at == index).map_or(&[][..], |(_, own)| own);
            self.scan_inst(index, inst, own);
        }
        if let Some(header) = block.successors(self.cfg).into_iter().filter(|&successor| successor <= id).max() {
            self.prepare_back_edge(header, range.end);
        }

        let mut exit: Vec<Resident> = Vec::with_capacity(self.residents.len());
        for ResidentState { unit, is_dirty, .. } in self.residents.drain(..) {
            self.index_of[unit as usize] = NONE;
            exit.push(Resident { unit, is_dirty });
        }
        exit.sort_unstable_by_key(|resident| resident.unit);
        self.plan.states[id].exit = exit;
        self.plan.states[id].undefined.sort_unstable();
    }

    /// Chooses a block's first residents from those of the predecessors that come before it.
    fn entry_from_predecessors(&mut self, id: BlockId) -> Vec<Resident> {
        let start = self.plan.accesses.positions(id).start;
        let predecessors = self.function.blocks[id].predecessors(self.cfg);
        let predecessors = &predecessors[..predecessors.partition_point(|&predecessor| predecessor < id)];
        let mut offers: Vec<Offer> = Vec::new();
        let mut waiting_count = 0;
        for &predecessor in predecessors {
            let lanes_wait = self.cfg == Cfg::Lane && self.function.blocks[predecessor].waiting_successor() == Some(id);
            waiting_count += usize::from(lanes_wait);
            offers.extend(self.plan.exit(predecessor).into_iter().map(|Resident { unit, is_dirty }| Offer {
                unit,
                is_dirty,
                lanes_wait,
            }));
            offers.extend(self.plan.states[predecessor].undefined.iter().map(|&unit| Offer {
                unit,
                is_dirty: false,
                lanes_wait,
            }));
        }
        offers.sort_unstable_by_key(|offer| offer.unit);

        // Lanes that wait during a matrix region may keep a value only in a register that it never gave up there.
        let regions = resuming_at(&self.regions, id).iter();
        let region_start = regions.map(|region| self.plan.accesses.positions(region.first).start).min();
        let next_overfull = self.overfull.get(self.overfull.partition_point(|&position| position < start));
        let (mut everywhere, mut somewhere) = (Vec::new(), Vec::new());
        for offers in offers.chunk_by(|a, b| a.unit == b.unit) {
            let resident = Resident { unit: offers[0].unit, is_dirty: offers.iter().any(|offer| offer.is_dirty) };
            let is_unsafe = region_start.is_some() && self.last_absent[resident.unit as usize] >= region_start;
            let needs_reload_while_waiting = offers.iter().filter(|offer| offer.lanes_wait).count() < waiting_count;
            if !self.plan.is_live_in(resident.unit, id) || is_unsafe || needs_reload_while_waiting {
                continue;
            }
            if offers.len() == predecessors.len() {
                everywhere.push(resident);
                continue;
            }
            // Reloading it on the other edges pays only if it is used before it would be evicted again.
            let next_use = self.next_use(resident.unit, start);
            if next_use < next_overfull.map_or(LOOP_EXIT_DISTANCE, |&position| position.into()) {
                somewhere.push((next_use, resident));
            }
        }
        somewhere.sort_by_key(|&(next_use, _)| next_use);
        somewhere.iter().for_each(|(_, resident)| self.last_absent[resident.unit as usize] = start.checked_sub(1));

        // Undefined values may outnumber the free registers, so they go last.
        let is_defined = |unit: u32| predecessors.iter().any(|&from| !self.plan.is_undefined_after(unit, from));
        let most = self.limit.anywhere as usize;
        if everywhere.len() > most {
            everywhere.sort_by_cached_key(|resident| !is_defined(resident.unit));
        }
        let mut entry: Vec<Resident> =
            everywhere.into_iter().chain(somewhere.into_iter().map(|(_, each)| each)).take(most).collect();
        entry.sort_unstable_by_key(|resident| resident.unit);
        entry
    }

    /// Records as absent the values that a predecessor has in registers, and that the block starts without.
    fn note_evictions_on_edges(&mut self, id: BlockId, entry: &[Resident]) {
        let start = self.plan.accesses.positions(id).start;
        for &predecessor in self.function.blocks[id].predecessors(self.cfg) {
            for &Resident { unit, .. } in &self.plan.states[predecessor].exit {
                if find(entry, unit).is_none() && self.plan.is_live_in(unit, id) {
                    self.last_absent[unit as usize] = Some(start);
                }
            }
        }
    }

    /// Makes the values that a loop reads resident at its header, in place of those that are needed later.
    fn reload_before_loop(&mut self, header: BlockId, last: BlockId, entry: &mut Vec<Resident>) {
        let (accesses, most) = (self.plan.accesses, self.limit.anywhere as usize);
        let start = accesses.positions(header).start;
        // A value that the loop writes will differ from its slot when the loop repeats.
        let end = accesses.positions(last).end;
        let is_written = |unit: u32| self.writes.around(unit, start).1.is_some_and(|position| position < end);
        if self.live[start as usize] as usize > entry.len() {
            let mut absent = Vec::new();
            let (mut searched, mut has_inner_loop) = (0, false);
            for block in (header.as_u32()..=last.as_u32()).map(BlockId::from_u32) {
                has_inner_loop |= block != header && self.function.blocks[block].loop_end(self.cfg).is_some();
                if has_inner_loop && searched > OUTER_LOOP_SEARCH {
                    break;
                }
                searched += 1 + accesses.in_block(block).len();
                let reads = accesses.in_block(block).iter().filter(|access| access.kind == AccessKind::Read);
                let units = reads.flat_map(|access| access.units()).filter(|&unit| unit >= FIRST_VIRTUAL);
                absent.extend(units.filter(|&unit| find(entry, unit).is_none() && self.plan.is_live_in(unit, header)));
            }
            absent.sort_unstable();
            absent.dedup();
            absent.iter().for_each(|&unit| self.last_absent[unit as usize] = start.checked_sub(1));
            entry.extend(absent.into_iter().map(|unit| Resident { unit, is_dirty: false }));
            entry.sort_by_cached_key(|resident| self.next_use(resident.unit, start));
            entry.truncate(most);
            entry.sort_unstable_by_key(|resident| resident.unit);
        }
        for resident in entry {
            resident.is_dirty |= is_written(resident.unit) && !self.plan.constants.contains_key(&resident.unit);
        }
    }

    fn scan_inst(&mut self, index: usize, inst: &Inst, accesses: &[OperandAccess]) {
        let (intervals, position) = (self.plan.intervals, self.position(index));
        let file = self.file;
        let units_of = |wanted: fn(&OperandAccess) -> bool| -> SmallVec<[u32; 8]> {
            let units = accesses.iter().filter(|access| wanted(access)).flat_map(|access| access.units());
            let mut units: SmallVec<_> =
                units.filter(|&unit| unit >= FIRST_VIRTUAL || file.number_of(unit).is_some()).collect();
            units.sort_unstable();
            units.dedup();
            units
        };
        let reads = units_of(|access| access.kind == AccessKind::Read);
        let early = units_of(|access| access.kind == AccessKind::WriteEarly);
        let mut writes = units_of(|access| !access.is_read());
        if inst.op == Op::Undefine {
            self.drop_unneeded_undefined(index, &mut writes);
        }

        // The sources and the early results need registers while the instruction reads.
        reads.iter().chain(&early).for_each(|&unit| self.mark_needed(unit, position));
        let missing: SmallVec<[u32; 8]> = reads.iter().copied().filter(|&unit| !self.is_resident(unit)).collect();
        let new_early = early.iter().filter(|&&unit| !self.is_resident(unit) && !missing.contains(&unit)).count();
        let loads = missing.iter().any(|unit| !self.plan.constants.contains_key(unit));
        let lead = if loads { (index - self.earliest_index(index)).min(SHORTEST_GOOD_LEAD) } else { 0 };
        self.evict_down_to(self.limit.anywhere, missing.len() + new_early, index - lead..index, position);
        missing.into_iter().for_each(|unit| self.reload(unit, index));
        let while_reading = self.residents.len() + new_early;

        // Once they have been read, the sources can make way for the results too.
        for access in accesses.iter().filter(|access| access.is_read()) {
            for unit in access.units() {
                if access.kind == AccessKind::Keep && self.is_resident(unit) {
                    self.plan.kept.push((self.block, index, unit));
                }
                if !self.is_resident(unit) {
                    self.last_absent[unit as usize] = Some(position);
                } else if !intervals.is_live(unit, position + 1) {
                    self.remove(unit);
                } else if access.position > position {
                    self.mark_needed(unit, position + 1);
                }
            }
        }
        writes.iter().for_each(|&unit| self.remove(unit));
        if inst.op == Op::Call {
            self.evict_down_to(self.limit.across_call, 0, index..index, position + 1);
        }
        self.evict_down_to(self.limit.anywhere, writes.len(), index..index, position + 1);
        for &unit in &writes {
            self.add(unit, !self.plan.constants.contains_key(&unit));
        }
        self.room.push(self.limit.anywhere as i32 - while_reading.max(self.residents.len()) as i32);

        for unit in accesses.iter().flat_map(|access| access.units()) {
            if !intervals.is_live(unit, position + 2) {
                self.remove(unit);
            } else if let Some(entry) = self.residents.get_mut(self.index_of[unit as usize] as usize) {
                entry.next_use = None;
                entry.idle_from = index + 1;
            }
        }
    }

    /// Takes out of `units` those that an [`Op::Undefine`] leaves to the block's successors, and so gives no register.
    fn drop_unneeded_undefined(&mut self, index: usize, units: &mut SmallVec<[u32; 8]>) {
        let (position, end) = (self.position(index), self.plan.accesses.positions(self.block).end);
        units.retain(|&mut unit| {
            let has_segment = self.plan.intervals.is_live(unit, position + 1);
            let is_last_write = self.writes.around(unit, position + 1).1.is_none_or(|next| next >= end);
            if !has_segment {
                self.remove(unit);
            }
            if !has_segment && is_last_write && unit >= FIRST_VIRTUAL {
                self.plan.states[self.block].undefined.push(unit);
                self.plan.edits.insert(self.block, index, [Inst::undefine(Operand::SpillSlot(unit))]);
            }
            has_segment
        });
    }

    /// Reloads, before the instruction at `index`, what a loop's header expects to be resident.
    fn prepare_back_edge(&mut self, header: BlockId, index: usize) {
        let (position, state) = (self.position(index), &self.plan.states[self.block]);
        let expected = self.plan.entry(header).into_iter().map(|resident| resident.unit);
        let expected: Vec<u32> = expected.filter(|unit| !state.undefined.contains(unit)).collect();
        expected.iter().for_each(|&unit| self.mark_needed(unit, position));
        let missing: Vec<u32> = expected.into_iter().filter(|&unit| !self.is_resident(unit)).collect();
        self.evict_down_to(self.limit.anywhere, missing.len(), index..index, position);
        missing.into_iter().for_each(|unit| self.reload(unit, index));
    }

    /// Evicts until `extra` more dwords fit within `limit`, sparing those that are needed at the position
    /// `needed_at`. The registers must be free before the instruction at index `wanted.end`. Dwords that have been idle
    /// since `wanted.start` are preferred, since a reload could then start there.
    fn evict_down_to(&mut self, limit: u32, extra: usize, wanted: Range<usize>, needed_at: u32) {
        let excess = (self.residents.len() + extra).saturating_sub(limit as usize);
        if excess == 0 {
            return;
        }
        let mut candidates = Vec::with_capacity(self.residents.len());
        for at in 0..self.residents.len() {
            let ResidentState { unit, is_dirty, next_use, idle_from, .. } = self.residents[at];
            if self.residents[at].needed_at == needed_at || unit < FIRST_VIRTUAL {
                continue;
            }
            // A source of this very instruction is next used after it.
            let next_use =
                next_use.filter(|&known| known >= needed_at.into()).unwrap_or_else(|| self.next_use(unit, needed_at));
            self.residents[at].next_use = Some(next_use);
            let factor = if is_dirty {
                1
            } else if self.plan.constants.contains_key(&unit) {
                CONSTANT_FACTOR
            } else {
                CLEAN_FACTOR
            };
            let lead = (idle_from.max(wanted.start)..wanted.end).len() as u64;
            let score = (next_use - u64::from(needed_at)) * factor * (lead + 1);
            candidates.push((std::cmp::Reverse(score), unit));
        }
        if excess < candidates.len() {
            candidates.select_nth_unstable(excess);
            candidates.truncate(excess);
        }
        candidates.sort_unstable_by_key(|&(_, unit)| unit);
        for (_, unit) in candidates {
            self.evict(unit, wanted.end, needed_at);
        }
    }

    /// Evicts a dword that no instruction needs from `position` on, until it is reloaded.
    fn evict(&mut self, unit: u32, index: usize, position: u32) {
        let is_dirty = self.residents[self.index_of[unit as usize] as usize].is_dirty;
        self.remove(unit);
        self.last_absent[unit as usize] = Some(position);
        let writes = self.writes.around(unit, self.position(index));
        let last_access = self.reads.around(unit, position).0.max(writes.0);

        // The register is free from the last access on, so a reload that it makes room for can start early.
        let block_start = self.position(0);
        let after_access =
            last_access.filter(|&last| last >= block_start).map_or(0, |last| (last - block_start) as usize / 2 + 1);
        let free_from = self.earliest_index(index).max(after_access).min(index);
        self.room[free_from..index].iter_mut().for_each(|room| *room += 1);
        let recent = self.plan.kept.partition_point(|&(block, at, _)| (block, at) < (self.block, free_from));
        self.plan.kept.extract_if(recent.., |&mut (.., kept)| kept == unit).for_each(drop);

        if let Some(unused_in) = self.loops.outermost_without((last_access, None)) {
            self.plan.evicted.add(unit, unused_in.start..position + 1);
        } else if is_dirty && let Some(unchanged_in) = self.loops.outermost_without(writes) {
            self.plan.stored.add(unit, unchanged_in);
        } else if is_dirty {
            self.plan.edits.insert(self.block, free_from, [self.plan.store(unit)]);
        }
    }

    /// Makes a dword resident before the instruction at `index`, and as early as there is room for it.
    fn reload(&mut self, unit: u32, index: usize) {
        let mut at = index;
        if !self.plan.constants.contains_key(&unit) {
            let block_start = self.position(0);
            let evicted_here = self.last_absent[unit as usize].filter(|&position| position >= block_start);
            let after_eviction = evicted_here.map_or(0, |position| (position - block_start) as usize / 2 + 1);
            let earliest = self.earliest_index(index).max(after_eviction);
            while at > earliest && self.room[at - 1] > 0 {
                at -= 1;
                self.room[at] -= 1;
            }
        }
        // A physical register that is read without a write before it holds nothing that could be reloaded.
        if unit >= FIRST_VIRTUAL {
            self.plan.edits.insert(self.block, at, [self.plan.reload(unit)]);
        }
        let position = self.position(index);
        self.last_absent[unit as usize] = Some(position);
        self.add(unit, false);
        self.mark_needed(unit, position);
    }

    /// The lowest index to which a store or a reload for the instruction at `index` may move.
    fn earliest_index(&self, index: usize) -> usize {
        let lead = if self.plan.bank == Bank::Vector { RELOAD_LEAD } else { 0 };
        let barrier = self.barriers[..self.barriers.partition_point(|&barrier| barrier <= index)].last();
        index.saturating_sub(lead).max(barrier.copied().unwrap_or(index))
    }

    fn next_use(&self, unit: u32, position: u32) -> u64 {
        self.loops.next_use(&self.reads, self.plan.intervals, unit, position)
    }

    /// The read position of an instruction of the present block.
    fn position(&self, index: usize) -> u32 {
        self.plan.accesses.position(self.block, index)
    }

    fn is_resident(&self, unit: u32) -> bool {
        self.index_of[unit as usize] != NONE
    }

    fn add(&mut self, unit: u32, is_dirty: bool) {
        debug_assert!(!self.is_resident(unit));
        self.index_of[unit as usize] = self.residents.len() as u32;
        self.residents.push(ResidentState { unit, is_dirty, next_use: None, needed_at: NONE, idle_from: 0 });
    }

    /// Takes a dword out of the residents, if it is one.
    fn remove(&mut self, unit: u32) {
        let index = std::mem::replace(&mut self.index_of[unit as usize], NONE);
        if index != NONE {
            self.residents.swap_remove(index as usize);
            if let Some(moved) = self.residents.get(index as usize) {
                self.index_of[moved.unit as usize] = index;
            }
        }
    }

    fn mark_needed(&mut self, unit: u32, position: u32) {
        if let Some(entry) = self.residents.get_mut(self.index_of[unit as usize] as usize) {
            entry.needed_at = position;
        }
    }
}

/// Whether no store or reload may move up across the instruction. It may change `exec` or any register, or be the wait
/// that must directly follow a GWS instruction.
fn is_barrier(inst: &Inst) -> bool {
    inst.writes_exec() || matches!(inst.op, Op::Entry | Op::Call | Op::InlineAssembly | Op::Real(Opcode::SWaitcnt))
}
