//! The splitter's walk over the blocks, and the moves that make the registers agree across each edge.
//!
//! The first predecessor to reach a block decides where its live values are, and each later one moves them there.

use cranelift_entity::SecondaryMap;

use super::operands::Rewrite;
use super::state::Splitter;
use super::waiting::WaitingLanes;
use crate::mir::{BlockId, Cfg, Inst, Op};
use crate::regalloc::register_set::RegisterSet;

/// Pairs of a unit and its register.
type Locations = Vec<(u32, u32)>;

type WaitingByBlock<'a> = SecondaryMap<BlockId, Vec<&'a WaitingLanes>>;

pub fn walk(splitter: &mut Splitter) -> Option<Vec<Rewrite>> {
    let (function, ranges) = (splitter.function, splitter.ranges);
    let cfg = ranges.accesses.class.cfg();
    let mut live_in: SecondaryMap<BlockId, Vec<u32>> = SecondaryMap::new();
    for unit in ranges.roots.iter().flat_map(|root| root.units()).filter(|&unit| splitter.tracks(unit)) {
        for segment in ranges.intervals.of(unit) {
            ranges.accesses.blocks_starting_in(segment.positions()).for_each(|block| live_in[block].push(unit));
        }
    }
    let waiting = if cfg == Cfg::Lane { WaitingLanes::find_all(splitter, &live_in)? } else { Vec::new() };
    let (mut waiting_during, mut waiting_for) = (WaitingByBlock::new(), WaitingByBlock::new());
    for lanes in &waiting {
        for &block in &lanes.region.matrix_blocks {
            waiting_during[block].push(lanes);
        }
        for block in [lanes.region.resume].into_iter().chain(lanes.region.loop_header()) {
            waiting_for[block].push(lanes);
        }
    }
    let mut walk = Walk {
        splitter,
        cfg,
        live_in,
        waiting_during,
        waiting_for,
        entries: SecondaryMap::new(),
        rewrites: Vec::new(),
    };
    walk.decide_entry(BlockId::from_u32(0))?;
    for id in function.blocks.keys() {
        // A block that has no entry by now is not in this CFG.
        if let Some(entry) = &walk.entries[id] {
            walk.splitter.contents.reset(entry);
            walk.walk_insts(id)?;
            walk.walk_edges(id)?;
        }
    }
    Some(walk.rewrites)
}

struct Walk<'a, 'b> {
    splitter: &'a mut Splitter<'b>,
    cfg: Cfg,
    /// The units that are live at the start of each block, in ascending order.
    live_in: SecondaryMap<BlockId, Vec<u32>>,
    /// The lanes that wait while each block's matrix instructions run.
    waiting_during: WaitingByBlock<'a>,
    /// The lanes whose registers each block's entry decides: those that resume there, or leave the loop that it heads.
    waiting_for: WaitingByBlock<'a>,
    /// For each block, where its live-in units are, once that has been decided.
    entries: SecondaryMap<BlockId, Option<Locations>>,
    rewrites: Vec<Rewrite>,
}

impl Walk<'_, '_> {
    fn walk_insts(&mut self, block: BlockId) -> Option<()> {
        let (function, ranges) = (self.splitter.function, self.splitter.ranges);
        let mut with_accesses = ranges.accesses.by_inst(block).peekable();
        let mut waiting = None;
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            let accesses = with_accesses.next_if(|&(at, _)| at == index).map_or(&[][..], |(_, accesses)| accesses);
            if accesses.is_empty() && inst.op != Op::Call {
                continue;
            }
            let avoided = if function.is_matrix(inst) {
                *waiting.get_or_insert_with(|| self.waiting_registers(block))
            } else {
                RegisterSet::EMPTY
            };
            let runs = self.splitter.place_operands(block, index, accesses, avoided)?;
            self.rewrites.push(Rewrite { block, index, runs });
        }
        Some(())
    }

    /// The registers in which waiting lanes have values while the wave runs this block.
    fn waiting_registers(&self, block: BlockId) -> RegisterSet {
        let mut registers = RegisterSet::EMPTY;
        for lanes in &self.waiting_during[block] {
            let locations = self.entries[lanes.region.resume].iter().flatten();
            registers |=
                RegisterSet::of(locations.filter(|&&(unit, _)| lanes.have_value_in(unit)).map(|&(_, number)| number));
        }
        registers
    }

    fn walk_edges(&mut self, id: BlockId) -> Option<()> {
        let block = &self.splitter.function.blocks[id];
        let successors = block.successors(self.cfg);
        // The moves for one successor go in the block itself: for the only one, for a loop's header, or for one whose
        // lanes wait, since that edge cannot be split. Those for another go on its edge.
        let only = successors.first().copied().filter(|_| successors.len() == 1);
        let header = successors.iter().copied().filter(|&successor| successor <= id).max();
        let waiting = block.waiting_successor().filter(|_| self.cfg == Cfg::Lane);
        if let Some(successor) = only.or(header).or(waiting) {
            let moves = self.conform_to(successor, id)?;
            self.splitter.edits.insert(id, block.insertion_range(self.splitter.file.bank).end, moves);
        }
        let exit: Locations = self.splitter.contents.iter().collect();
        for (branch, &successor) in successors.iter().enumerate() {
            let live = exit.iter().copied().filter(|(unit, _)| self.live_in[successor].binary_search(unit).is_ok());
            self.splitter.contents.reset(&live.collect::<Locations>());
            let moves = self.conform_to(successor, id)?;
            assert!(moves.is_empty() || waiting != Some(successor), "nothing can move while lanes wait");
            self.splitter.edits.insert_on_edge(id, branch, moves);
        }
        Some(())
    }

    /// Moves the values that are live into a block to where it expects them, and any others out of their way.
    fn conform_to(&mut self, successor: BlockId, from: BlockId) -> Option<Vec<Inst>> {
        if self.entries[successor].is_none() {
            self.decide_entry(successor)?;
        }
        let splitter = &mut *self.splitter;
        let mut destinations = self.entries[successor].clone()?;
        destinations.retain(|&(unit, _)| splitter.contents.location(unit).is_some());
        let needed = RegisterSet::of(destinations.iter().map(|&(_, number)| number));
        let sources = RegisterSet::of(destinations.iter().filter_map(|&(unit, _)| splitter.contents.location(unit)));
        let bystanders = splitter.contents.taken() & !sources;
        let mut free = splitter.file.usable & !needed & !bystanders;
        let position = splitter.ranges.accesses.positions(from).end - 1;
        for number in (bystanders & needed).iter() {
            let unit = splitter.contents.occupant(number)?;
            let to = splitter.best_register(unit, free, position)?;
            free.remove(to);
            destinations.push((unit, to));
        }
        Some(splitter.move_units(&destinations, splitter.first_slot))
    }

    /// Decides where a block's live values are when it starts. They stay where they are now, unless lanes will wait
    /// with them in registers that a matrix instruction needs.
    fn decide_entry(&mut self, block: BlockId) -> Option<()> {
        let waiting = &self.waiting_for[block];
        let allowed_for = |unit: u32| {
            let waiting = waiting.iter().filter(|lanes| lanes.have_value_in(unit));
            waiting.fold(!RegisterSet::EMPTY, |allowed, lanes| allowed & !lanes.kept_clear)
        };
        // The units with the fewest registers to choose from go first.
        let mut units: Vec<(RegisterSet, u32)> =
            self.live_in[block].iter().map(|&unit| (allowed_for(unit), unit)).collect();
        units.sort_by_key(|(allowed, _)| allowed.len());

        let splitter = &mut *self.splitter;
        let position = splitter.ranges.accesses.positions(block).start;
        let (mut entry, mut free) = (Locations::new(), splitter.file.usable);
        for alike in units.chunk_by(|a, b| a.0 == b.0) {
            let allowed = alike[0].0;
            let mut must_move = Vec::new();
            for &(_, unit) in alike {
                match splitter.contents.location(unit).filter(|&number| (free & allowed).contains(number)) {
                    Some(number) => {
                        free.remove(number);
                        entry.push((unit, number));
                    }
                    None => must_move.push(unit),
                }
            }
            for unit in must_move {
                let choices = [free & allowed & !splitter.contents.taken(), free & allowed];
                let number = choices.into_iter().find_map(|choices| splitter.best_register(unit, choices, position))?;
                free.remove(number);
                entry.push((unit, number));
            }
        }
        entry.sort_unstable();
        // A later predecessor needs no move for a value that it computes in the right register.
        if splitter.function.blocks[block].predecessors(self.cfg).len() > 1 {
            entry.iter().for_each(|&(unit, number)| splitter.hints[unit as usize] = Some(number as u16));
        }
        // The lanes that leave a loop keep their values where its header has them.
        for resume in waiting.iter().map(|lanes| lanes.region.resume).filter(|&resume| resume != block) {
            let is_live = |(unit, _): &&(u32, u32)| self.live_in[resume].binary_search(unit).is_ok();
            let mut exit: Locations = entry.iter().filter(is_live).copied().collect();
            // Whatever else is live at the exit is undefined there, and can have any register.
            let unused = splitter.file.usable & !RegisterSet::of(exit.iter().map(|&(_, number)| number));
            let undefined = self.live_in[resume].iter().filter(|unit| self.live_in[block].binary_search(unit).is_err());
            exit.extend(undefined.copied().zip(unused.iter()));
            self.entries[resume] = Some(exit);
        }
        self.entries[block] = Some(entry);
        Some(())
    }
}
