//! Merges a join into the next one, if it does nothing but hand its phis on.
//!
//! The next join turns all the lanes of its `if` on anyway, so the first need not restore `exec`, and its region need
//! not save a mask. A run of early exits then takes one pair of SGPRs, and not one for each. The emptied block stays
//! in the wave's CFG, but the lanes that went to it now wait for the later join.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_isa::Opcode;

use crate::mir::{Block, BlockId, Cfg, Function, Operand, Phi, Purpose, Reg};

pub fn merge_joins(function: &mut Function) {
    if !function.insts().any(|inst| inst.purpose == Purpose::NarrowExec) {
        return;
    }
    let mut merger =
        Merger { reads: count_reads(function), function, sinks: SecondaryMap::new(), edges: FxHashMap::default() };
    // Later blocks go first, so that each lane edge moves once, straight to its final target.
    for id in merger.function.blocks.keys().rev() {
        if ignores_exec(&merger.function.blocks[id]) {
            merger.sinks[id] = Some(id);
        } else {
            merger.try_merge(id);
        }
    }
    merger.finish();
}

/// Whether it does not matter which lanes are on when the block starts.
fn ignores_exec(block: &Block) -> bool {
    block.insts[0].is(Opcode::SEndpgm) || block.insts[0].purpose == Purpose::Rejoin && !only_jumps(block)
}

/// Whether the block does no more than restore `exec` and jump.
fn only_jumps(block: &Block) -> bool {
    block.insts.len() == block.body_start() + 1 && block.insts[block.body_start()].is(Opcode::SBranch)
}

fn count_reads(function: &Function) -> Vec<u32> {
    let mut reads = vec![0; function.registers.unit_count()];
    let mut count = |reg: Reg| reg.units().for_each(|unit| reads[unit as usize] += 1);
    function.visit_phi_inputs(|reg, _| count(reg));
    for inst in function.insts() {
        function.visit_reads(inst, &mut count);
    }
    reads
}

struct Merger<'a> {
    function: &'a mut Function,
    /// How many times each unit is read.
    reads: Vec<u32>,
    /// For each block that does not depend on `exec` at its start, the block where its lanes are turned on again.
    sinks: SecondaryMap<BlockId, Option<BlockId>>,
    /// For each lane edge into a sink that this pass has changed, the inputs of the sink's vector phis. An edge that
    /// has been removed has `None`.
    edges: FxHashMap<(BlockId, BlockId), Option<Vec<Operand>>>,
}

impl Merger<'_> {
    fn lane_phis(&self, block: BlockId) -> impl Iterator<Item = &Phi> {
        self.function.blocks[block].phis.iter().filter(|phi| self.function.cfg_of(phi.result) == Cfg::Lane)
    }

    fn try_merge(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let is_sink_itself = block.insts[0].purpose == Purpose::Rejoin;
        match self.plan(id) {
            Some((sink, phi_order)) => self.merge(id, sink, &phi_order),
            None if is_sink_itself => self.sinks[id] = Some(id),
            None => {}
        }
    }

    /// If the block can be merged: its sink, and for each of the sink's vector phis, the index of the block's own phi
    /// that feeds it. An undefined input has no index.
    fn plan(&self, id: BlockId) -> Option<(BlockId, Vec<Option<usize>>)> {
        let block = &self.function.blocks[id];
        if !only_jumps(block) || block.body_start() > 1 || block.predecessors(Cfg::Lane).is_empty() {
            return None;
        }
        let sink = self.sinks[block.branch_targets().next()?]?;
        // A loop's exit stays, since a latch can have only the one place for its lanes' copies.
        let is_unsuitable = |&predecessor: &BlockId| {
            let predecessor = &self.function.blocks[predecessor];
            predecessor.loop_depth != block.loop_depth || predecessor.successors(Cfg::Lane).contains(&sink)
        };
        if block.is_loop_header() || block.predecessors(Cfg::Lane).iter().any(is_unsuitable) {
            return None;
        }
        let own: FxHashMap<Reg, usize> =
            self.lane_phis(id).enumerate().map(|(index, phi)| (phi.result, index)).collect();
        let inputs = match self.edges.get(&(id, sink)) {
            Some(inputs) => inputs.clone()?,
            None => self.lane_phis(sink).map(|phi| phi.input_from(id)).collect(),
        };
        let own_phi = |input: Operand| {
            let reg = input.reg().filter(|reg| reg.units().all(|unit| self.reads[unit as usize] == 1))?;
            own.get(&reg).copied()
        };
        let order: Vec<Option<usize>> = inputs.iter().map(|&input| own_phi(input)).collect();
        let hands_on_all = order.iter().flatten().count() == own.len();
        let adds_nothing = inputs.iter().zip(&order).all(|(&input, index)| index.is_some() || input == Operand::Off);
        (hands_on_all && adds_nothing).then_some((sink, order))
    }

    fn merge(&mut self, id: BlockId, sink: BlockId, phi_order: &[Option<usize>]) {
        let own: Vec<Phi> = self.lane_phis(id).cloned().collect();
        for predecessor in self.function.blocks[id].predecessors(Cfg::Lane).to_vec() {
            let input = |index: &Option<usize>| index.map_or(Operand::Off, |index| own[index].input_from(predecessor));
            self.edges.insert((predecessor, sink), Some(phi_order.iter().map(input).collect()));
            let predecessor = &mut self.function.blocks[predecessor];
            let successors = predecessor.successors(Cfg::Lane).into_iter();
            predecessor.lane_successors = Some(successors.map(|each| if each == id { sink } else { each }).collect());
        }
        self.edges.insert((id, sink), None);
        self.sinks[id] = Some(sink);

        let mut block = std::mem::take(&mut self.function.blocks[id]);
        block.phis.retain(|phi| self.function.cfg_of(phi.result) == Cfg::Wave);
        block.insts.drain(..block.body_start());
        block.lane_successors = Some(Default::default());
        self.function.blocks[id] = block;
    }

    /// Gives the vector phis of each sink the inputs for its new predecessors.
    fn finish(self) {
        let Merger { function, sinks, edges, .. } = self;
        if edges.is_empty() {
            return;
        }
        function.link_blocks();
        for id in function.blocks.keys().filter(|&id| sinks[id] == Some(id)) {
            let mut phis = std::mem::take(&mut function.blocks[id].phis);
            let predecessors = function.blocks[id].predecessors(Cfg::Lane);
            for (index, phi) in phis.iter_mut().filter(|phi| function.cfg_of(phi.result) == Cfg::Lane).enumerate() {
                let input = |predecessor: BlockId| match edges.get(&(predecessor, id)) {
                    Some(inputs) => inputs.as_ref().expect("a merged block has no lane successors")[index],
                    None => phi.input_from(predecessor),
                };
                phi.inputs = predecessors.iter().map(|&predecessor| (predecessor, input(predecessor))).collect();
            }
            function.blocks[id].phis = phis;
        }
    }
}
