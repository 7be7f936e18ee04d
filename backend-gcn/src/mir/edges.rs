//! Derives predecessors and loops from the blocks' successors, and splits edges.

use cranelift_entity::{EntityRef, PrimaryMap};
use wavesmith_isa::Opcode;

use super::block::{Block, Cfg};
use super::function::Function;
use super::inst::Inst;
use super::operand::{BlockId, Operand};

/// Instructions that must run on one edge and nowhere else.
pub struct EdgeCode {
    pub from: BlockId,
    /// Which of the block's branches takes the edge.
    pub branch: usize,
    pub insts: Vec<Inst>,
}

impl Function {
    /// Derives each block's predecessors and loop depth. A pass that changes an edge must call this.
    pub fn link_blocks(&mut self) {
        for block in self.blocks.values_mut() {
            block.predecessors.iter_mut().for_each(|list| list.clear());
        }
        for id in self.blocks.keys() {
            for cfg in Cfg::BOTH {
                for successor in self.blocks[id].successors(cfg) {
                    let predecessors = &mut self.blocks[successor].predecessors[cfg as usize];
                    if predecessors.last() != Some(&id) {
                        predecessors.push(id);
                    }
                }
            }
        }
        Cfg::BOTH.into_iter().for_each(|cfg| self.find_loop_ends(cfg));
        let mut open_loop_ends: Vec<BlockId> = Vec::new();
        for (id, block) in self.blocks.iter_mut() {
            while open_loop_ends.pop_if(|&mut end| end < id).is_some() {}
            open_loop_ends.extend(block.loop_end(Cfg::Wave));
            block.loop_depth = open_loop_ends.len() as u32;
        }
    }

    /// A loop ends with its last latch, or with an inner loop that starts before that latch and ends after it.
    fn find_loop_ends(&mut self, cfg: Cfg) {
        // The outermost loops found so far, the earliest last.
        let mut later_loops: Vec<(BlockId, BlockId)> = Vec::new();
        for (id, block) in self.blocks.iter_mut().rev() {
            let mut end = block.predecessors(cfg).last().copied().filter(|&latch| latch >= id);
            while let Some((_, inner_end)) = later_loops.pop_if(|&mut (header, _)| Some(header) <= end) {
                end = end.max(Some(inner_end));
            }
            later_loops.extend(end.map(|end| (id, end)));
            block.loop_ends[cfg as usize] = end;
        }
    }

    /// The blocks that the wave may run next, once branches fall through.
    pub fn final_successors(&self, id: BlockId) -> impl Iterator<Item = BlockId> + use<'_> {
        let block = &self.blocks[id];
        let stops = |inst: &Inst| [Opcode::SBranch, Opcode::SEndpgm, Opcode::SSetpcB64].iter().any(|&end| inst.is(end));
        let next = BlockId::new(id.index() + 1);
        let falls_through = !block.insts.last().is_some_and(stops) && self.blocks.is_valid(next);
        block.branch_targets().chain(falls_through.then_some(next))
    }

    /// Splits each edge with a new block, which follows the edge's source in the layout. There must be no phis.
    /// Returns the old number of each block, or `None` for a new one.
    pub fn split_edges(&mut self, mut edges: Vec<EdgeCode>) -> Vec<Option<BlockId>> {
        // Loops must stay contiguous. So the new blocks on a source's back edges go before those on its forward edges,
        // and an inner loop's before an outer loop's.
        let target_of = |edge: &EdgeCode| self.blocks[edge.from].successors(Cfg::Wave)[edge.branch];
        edges.sort_by_key(|edge| (edge.from, target_of(edge) > edge.from, std::cmp::Reverse(target_of(edge))));
        let renumber = |old: BlockId| BlockId::new(old.index() + edges.partition_point(|edge| edge.from < old));
        for block in self.blocks.values_mut() {
            assert!(block.phis.is_empty(), "edges are split only after phis are eliminated");
            let branches = block.branches_start();
            for branch in &mut block.insts[branches..] {
                branch.uses[0] = Operand::Block(renumber(branch.branch_target().expect("it is a branch")));
            }
            for successor in block.lane_successors.iter_mut().flatten() {
                *successor = renumber(*successor);
            }
        }

        let mut blocks = PrimaryMap::with_capacity(self.blocks.len() + edges.len());
        let mut origins = Vec::new();
        let mut edges = edges.into_iter().peekable();
        for (old, block) in std::mem::take(&mut self.blocks) {
            let source: BlockId = blocks.push(block);
            origins.push(Some(old));
            while let Some(edge) = edges.next_if(|edge| edge.from == old) {
                let id = blocks.next_key();
                let middle = redirect(&mut blocks[source], edge, id);
                blocks.push(middle);
                origins.push(None);
            }
        }
        self.blocks = blocks;
        self.link_blocks();
        origins
    }
}

/// Sends one of the source's branches to the block `middle`, and returns that block.
fn redirect(source: &mut Block, edge: EdgeCode, middle: BlockId) -> Block {
    let index = source.branches_start() + edge.branch;
    let target = source.insts[index].branch_target().expect("the edge is one of the block's branches");
    let mut block = Block::new(edge.insts);
    block.insts.push(Inst::branch(Opcode::SBranch, target));

    // Lanes run the new block only if they are turned on when the wave takes the branch.
    let mut lane_successors = source.successors(Cfg::Lane);
    let branch = &source.insts[index];
    let exec_is_zero =
        branch.is(Opcode::SCbranchExecz) || (edge.branch == 1 && source.insts[index - 1].is(Opcode::SCbranchExecnz));
    let follows_branches = lane_successors.len() == source.branch_targets().count();
    if follows_branches && !exec_is_zero {
        block.lane_successors = Some([lane_successors[edge.branch]][..].into());
        lane_successors[edge.branch] = middle;
    } else {
        block.lane_successors = Some(Default::default());
    }
    source.lane_successors = Some(lane_successors);
    source.insts[index].uses[0] = Operand::Block(middle);
    block
}
