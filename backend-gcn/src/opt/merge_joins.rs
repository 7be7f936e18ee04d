//! `merge-joins`: merges the join of an inner divergent `if` into the join that directly follows it.
//!
//! The outer join turns on every lane with which its `if` started. So an inner join that only restores `exec`, passes
//! its phis on and jumps there is redundant. Without the restore, the inner `if` need not keep its saved mask, and a
//! run of early exits takes one lane mask in SGPRs instead of one for each exit. LLVM's `si-lower-control-flow` removes
//! redundant `SI_END_CF`s in the same way.
//!
//! The pass needs SSA form and keeps it. The emptied block stays in the wave's CFG, but leaves the lane CFG: the lanes
//! that went to it now wait for the outer join.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_isa::Opcode;

use crate::analysis::use_counts::count_uses;
use crate::mir::{Block, BlockId, Cfg, Function, Operand, Phi, Purpose, Reg};

pub fn merge_joins(function: &mut Function) {
    if function.has_whole_wave_phis() {
        return;
    }
    let has_divergent_branch = function.insts().any(|inst| inst.purpose == Purpose::NarrowExec);
    if !has_divergent_branch {
        return;
    }
    let mut merger = JoinMerger {
        use_counts: count_uses(function),
        function,
        outer_joins: SecondaryMap::new(),
        changed_edges: FxHashMap::default(),
    };
    // Later blocks go first, so that each lane edge moves once, straight to its final target.
    for id in merger.function.blocks.keys().rev() {
        if let Some(plan) = merger.plan_merge(id) {
            merger.merge(id, plan);
        } else if ignores_incoming_exec(&merger.function.blocks[id]) {
            merger.outer_joins[id] = Some(id);
        }
    }
    merger.update_phis();
}

/// Whether it does not matter which lanes are on when the block starts.
fn ignores_incoming_exec(block: &Block) -> bool {
    block.insts[0].is(Opcode::SEndpgm) || block.insts[0].purpose == Purpose::Rejoin
}

/// Whether the block holds only a jump, perhaps after one instruction that restores `exec`.
fn only_restores_and_jumps(block: &Block) -> bool {
    let body_start = block.body_start();
    body_start <= 1 && matches!(&block.insts[body_start..], [jump] if jump.is(Opcode::SBranch))
}

/// A change to a lane edge into an outer join.
enum EdgeChange {
    /// The edge is new, and brings these inputs to the join's lane phis.
    Added(Vec<Operand>),
    Removed,
}

/// How to merge one block.
struct MergePlan {
    outer_join: BlockId,
    /// For each lane phi of the outer join, the index of the block's own lane phi that feeds it, or `None` if its
    /// input is undefined.
    feeding_phis: Vec<Option<usize>>,
}

struct JoinMerger<'a> {
    function: &'a mut Function,
    use_counts: Vec<u32>,
    /// The join that can take over the lanes of a block that jumps to this one. It is the block itself if that ignores
    /// the incoming `exec`, and for a merged block it is the join into which that was merged.
    outer_joins: SecondaryMap<BlockId, Option<BlockId>>,
    /// The lane edges that have changed, by source and target. Phis and predecessor lists are updated at the end.
    changed_edges: FxHashMap<(BlockId, BlockId), EdgeChange>,
}

impl JoinMerger<'_> {
    fn lane_phis(&self, block: BlockId) -> impl Iterator<Item = &Phi> {
        self.function.blocks[block].phis.iter().filter(|phi| self.function.cfg_of(phi.result) == Cfg::Lane)
    }

    /// Returns `None` if the block cannot be merged.
    fn plan_merge(&self, id: BlockId) -> Option<MergePlan> {
        let block = &self.function.blocks[id];
        if !only_restores_and_jumps(block) || block.predecessors(Cfg::Lane).is_empty() || block.is_loop_header() {
            return None;
        }
        let outer_join = self.outer_joins[block.branch_targets().next()?]?;
        for &predecessor in block.predecessors(Cfg::Lane) {
            let predecessor = &self.function.blocks[predecessor];
            // A loop's exit block stays, because the copies for the lanes that leave the loop need a place of their
            // own.
            let leaves_loop = predecessor.loop_depth != block.loop_depth;
            // A phi cannot have two inputs from one block.
            let has_edge_already = predecessor.successors(Cfg::Lane).contains(&outer_join);
            if leaves_loop || has_edge_already {
                return None;
            }
        }

        let inputs = match self.changed_edges.get(&(id, outer_join)) {
            Some(EdgeChange::Added(inputs)) => inputs.clone(),
            Some(EdgeChange::Removed) => return None,
            None => self.lane_phis(outer_join).map(|phi| phi.input_from(id)).collect(),
        };
        // The block's phis disappear. So each must have the outer phi as its only use, and any other input must be
        // undefined.
        let own_phis: FxHashMap<Reg, usize> = self.lane_phis(id).map(|phi| phi.result).zip(0..).collect();
        let mut feeding_phis = Vec::with_capacity(inputs.len());
        for input in inputs {
            if input == Operand::Off {
                feeding_phis.push(None);
                continue;
            }
            let reg = input.reg().filter(|reg| reg.units().all(|unit| self.use_counts[unit as usize] == 1))?;
            feeding_phis.push(Some(*own_phis.get(&reg)?));
        }
        let passes_all_on = feeding_phis.iter().flatten().count() == own_phis.len();
        passes_all_on.then_some(MergePlan { outer_join, feeding_phis })
    }

    fn merge(&mut self, id: BlockId, MergePlan { outer_join, feeding_phis }: MergePlan) {
        let own_phis: Vec<Phi> = self.lane_phis(id).cloned().collect();
        for predecessor in self.function.blocks[id].predecessors(Cfg::Lane).to_vec() {
            let input = |phi: &Option<usize>| phi.map_or(Operand::Off, |index| own_phis[index].input_from(predecessor));
            let inputs = feeding_phis.iter().map(input).collect();
            self.changed_edges.insert((predecessor, outer_join), EdgeChange::Added(inputs));

            let predecessor = &mut self.function.blocks[predecessor];
            let successors = predecessor.successors(Cfg::Lane).into_iter();
            predecessor.lane_successors =
                Some(successors.map(|successor| if successor == id { outer_join } else { successor }).collect());
        }
        self.changed_edges.insert((id, outer_join), EdgeChange::Removed);
        self.outer_joins[id] = Some(outer_join);

        let mut block = std::mem::take(&mut self.function.blocks[id]);
        block.phis.retain(|phi| self.function.cfg_of(phi.result) == Cfg::Wave);
        block.insts.drain(..block.body_start());
        block.lane_successors = Some(Default::default());
        self.function.blocks[id] = block;
    }

    /// Gives the lane phis of each outer join one input for each of its present predecessors.
    fn update_phis(self) {
        let JoinMerger { function, outer_joins, changed_edges, .. } = self;
        if changed_edges.is_empty() {
            return;
        }
        function.link_blocks();
        for join in function.blocks.keys().filter(|&id| outer_joins[id] == Some(id)) {
            let mut phis = std::mem::take(&mut function.blocks[join].phis);
            let predecessors = function.blocks[join].predecessors(Cfg::Lane);
            for (index, phi) in phis.iter_mut().filter(|phi| function.cfg_of(phi.result) == Cfg::Lane).enumerate() {
                let input = |predecessor: BlockId| match changed_edges.get(&(predecessor, join)) {
                    Some(EdgeChange::Added(inputs)) => inputs[index],
                    Some(EdgeChange::Removed) => unreachable!("a merged block is no predecessor in the lane CFG"),
                    None => phi.input_from(predecessor),
                };
                phi.inputs = predecessors.iter().map(|&predecessor| (predecessor, input(predecessor))).collect();
            }
            function.blocks[join].phis = phis;
        }
    }
}
