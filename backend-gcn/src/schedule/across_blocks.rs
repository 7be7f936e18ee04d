//! Hoists vector loads into an earlier block that runs with exactly the same lanes, so that the branches in between
//! cover their latency.
//!
//! A load takes its address arithmetic with it. It passes no loop, no barrier and no store that it may alias, and every
//! block that it passes must have the registers for its result. The schedulers then move it up within its new block.

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};
use wavesmith_isa::{Flags, Format};

use super::cost::Cost;
use super::motion::{Move, Site, apply, definition_sites, is_arithmetic, may_leave_block, partner_through_scc};
use crate::analysis::occupancy::Pressure;
use crate::analysis::use_counts::count_uses;
use crate::mir::{Block, BlockId, Cfg, Footprint, Function, Inst, Purpose, Reg};

/// No load passes more blocks than this, which keeps the pass linear.
const MAX_BLOCKS: usize = 24;
/// Nor does it pass more stores.
const MAX_STORES: usize = 16;
/// The most instructions that move with one load.
const MAX_GROUP: usize = 16;

/// What a load that passes a block must know of it.
#[derive(Default)]
struct Passage {
    stores: Vec<Footprint>,
    is_closed: bool,
    /// The passes that the block takes.
    duration: i32,
}

impl Passage {
    fn add(&mut self, function: &Function, inst: &Inst) {
        let is_control_flow = inst.branch_target().is_some()
            || matches!(inst.purpose, Purpose::RestoreExec | Purpose::Rejoin | Purpose::NarrowExec);
        self.stores.extend(Footprint::of(inst).filter(|footprint| footprint.writes));
        self.is_closed |= inst.is_scheduling_boundary() && !is_control_flow || self.stores.len() > MAX_STORES;
        self.duration += Cost::of(function, std::slice::from_ref(inst)).duration();
    }

    fn lets_through(&self, load: &Footprint) -> bool {
        !self.is_closed && !self.stores.iter().any(|store| store.must_precede(load))
    }
}

/// `peaks` has the highest pressure in each block. Returns whether any load has moved.
pub fn hoist_across_blocks(function: &mut Function, peaks: &mut [Pressure], limit: Pressure) -> bool {
    let blocks = function.blocks.as_values_slice();
    let has_candidates =
        |index: usize| blocks[index].insts.iter().any(is_plain_load) && earlier_twin(blocks, index).is_some();
    let candidates: Vec<usize> = (1..blocks.len()).filter(|&index| has_candidates(index)).collect();
    if candidates.is_empty() {
        return false;
    }
    let mut hoister = Hoister {
        sites: definition_sites(function),
        use_counts: count_uses(function),
        passages: blocks.iter().map(|_| None).collect(),
        peaks,
        limit,
        moves: Vec::new(),
        function,
    };
    for block in candidates {
        hoister.hoist_from(block);
    }
    let moves = hoister.moves;
    apply(function, &moves);
    !moves.is_empty()
}

fn is_plain_load(inst: &Inst) -> bool {
    let is_load = inst.opcode().is_some_and(|opcode| matches!(opcode.format(), Format::Global | Format::Mubuf));
    is_load && inst.flags().contains(Flags::LOAD) && !inst.is_scheduling_boundary() && !inst.reads_destination()
}

/// The nearest earlier block that each lane runs exactly when it runs this one, if no loop lies between them.
fn earlier_twin(blocks: &[Block], index: usize) -> Option<usize> {
    // The layout is topological, so the blocks between two twins are entered only from the first, and left only to the
    // second.
    let mut lowest_predecessor = index;
    for candidate in (index.saturating_sub(MAX_BLOCKS)..index).rev() {
        let (block, next) = (&blocks[candidate], &blocks[candidate + 1]);
        let predecessors = Cfg::BOTH.into_iter().flat_map(|cfg| next.predecessors(cfg));
        lowest_predecessor = predecessors.fold(lowest_predecessor, |lowest, block| lowest.min(block.index()));
        let has_lanes = candidate == 0 || !block.predecessors(Cfg::Lane).is_empty();
        let successors = block.successors(Cfg::Lane);
        let stays_between = successors.iter().all(|next| (candidate + 1..=index).contains(&next.index()));
        if next.is_loop_header()
            || block.loop_depth != next.loop_depth
            || has_lanes && (successors.is_empty() || !stays_between)
        {
            return None;
        }
        if has_lanes && lowest_predecessor >= candidate {
            return Some(candidate);
        }
    }
    None
}

/// A load with the instructions of its block that it depends on.
struct Group {
    /// The indices of the instructions, in order.
    members: SmallVec<[usize; MAX_GROUP]>,
    /// The first block at the end of which all their other operands exist.
    earliest: usize,
}

struct Hoister<'a> {
    function: &'a Function,
    sites: Vec<Site>,
    use_counts: Vec<u32>,
    /// For each block that some load has tried to pass, all that it holds.
    passages: Vec<Option<Passage>>,
    peaks: &'a mut [Pressure],
    limit: Pressure,
    moves: Vec<Move>,
}

impl Hoister<'_> {
    fn hoist_from(&mut self, block: usize) {
        let function = self.function;
        let insts = &function.blocks[BlockId::new(block)].insts;
        let mut above = Passage::default();
        for (index, inst) in insts.iter().enumerate() {
            if is_plain_load(inst)
                && let Some(group) = self.group_of(block, index)
            {
                self.try_to_hoist(block, &group, &above);
            }
            above.add(function, inst);
            if above.is_closed {
                break;
            }
        }
    }

    fn group_of(&self, block: usize, load: usize) -> Option<Group> {
        let insts = &self.function.blocks[BlockId::new(block)].insts;
        let mut group = Group { members: smallvec![load], earliest: 0 };
        let mut next = 0;
        while let Some(&member) = group.members.get(next) {
            next += 1;
            let inst = &insts[member];
            let is_right_kind = member == load || is_arithmetic(self.function, inst);
            if !is_right_kind || !may_leave_block(self.function, inst) || group.members.len() > MAX_GROUP {
                return None;
            }
            let mut needed: SmallVec<[usize; 8]> = partner_through_scc(insts, member)?.into_iter().collect();
            for site in inst.use_registers().flat_map(Reg::units).map(|unit| self.sites[unit as usize]) {
                match site.index {
                    Some(index) if site.block == block => needed.push(index),
                    _ => group.earliest = group.earliest.max(site.block),
                }
            }
            for index in needed {
                if !group.members.contains(&index) {
                    group.members.push(index);
                }
            }
        }
        group.members.sort_unstable();
        Some(group)
    }

    /// The registers that the group's results take until their readers in its old block.
    fn results_of(&self, insts: &[Inst], group: &Group) -> Pressure {
        let members = || group.members.iter().map(|&member| &insts[member]);
        let mut results = Pressure::default();
        for dword in members().flat_map(Inst::def_registers).flat_map(Reg::each_dword) {
            let own_uses = members().flat_map(Inst::use_registers).filter(|reg| reg.overlaps(dword)).count();
            results[dword.bank] += i32::from(self.use_counts[dword.first as usize] as usize > own_uses);
        }
        results
    }

    fn passage(&mut self, block: usize) -> &Passage {
        let function = self.function;
        self.passages[block].get_or_insert_with(|| {
            let mut passage = Passage::default();
            for inst in &function.blocks[BlockId::new(block)].insts {
                passage.add(function, inst);
            }
            passage
        })
    }

    /// `above` describes the instructions before the group's load in its block.
    fn try_to_hoist(&mut self, block: usize, group: &Group, above: &Passage) {
        let (function, limit) = (self.function, self.limit);
        let blocks = function.blocks.as_values_slice();
        let insts = &blocks[block].insts;
        let load = group.members.iter().map(|&member| &insts[member]).find(|inst| is_plain_load(inst));
        let load = load.expect("a group has its load");
        let footprint = Footprint::of(load).expect("a load has a footprint");
        let results = self.results_of(insts, group);
        let mut uncovered = i32::from(Cost::of(function, std::slice::from_ref(load)).latency) - above.duration;
        if !above.lets_through(&footprint) || !self.peaks[block].has_room(results, limit) {
            return;
        }
        let mut destination = block;
        while let Some(twin) = earlier_twin(blocks, destination).filter(|&twin| twin >= group.earliest)
            && uncovered > 0
            && block - twin <= MAX_BLOCKS
            && self.peaks[twin..destination].iter().all(|peak| peak.has_room(results, limit))
            && (twin + 1..block.min(destination + 1)).all(|passed| self.passage(passed).lets_through(&footprint))
        {
            // Each side of a branch is taken to run half of the time.
            uncovered -= (twin + 1..destination).map(|passed| self.passage(passed).duration / 2).sum::<i32>();
            uncovered -= self.passage(twin).duration;
            destination = twin;
        }
        if destination == block {
            return;
        }
        for peak in &mut self.peaks[destination..=block] {
            *peak += results;
        }
        for &index in &group.members {
            self.moves.push(Move { from: block, index, to: destination });
            for unit in insts[index].def_registers().flat_map(Reg::units) {
                self.sites[unit as usize] = Site { block: destination, index: None };
            }
        }
    }
}
