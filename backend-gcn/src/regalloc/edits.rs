//! Collects the instructions that a step of allocation adds, so that positions stay valid until the step is done.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::mir::{BlockId, EdgeCode, Function, Inst};

/// For each block, the one that it was before allocation began. A block that splits an edge has `None`.
pub struct BlockOrigins(Vec<Option<BlockId>>);

impl BlockOrigins {
    pub fn of(function: &Function) -> BlockOrigins {
        BlockOrigins(function.blocks.keys().map(Some).collect())
    }

    pub fn get(&self, block: BlockId) -> Option<BlockId> {
        self.0[block.index()]
    }
}

#[derive(Default)]
pub struct Edits {
    in_blocks: SecondaryMap<BlockId, Vec<(usize, Inst)>>,
    on_edges: Vec<EdgeCode>,
}

impl Edits {
    /// Adds instructions before the one at `index`, and after any that were added there earlier.
    pub fn insert(&mut self, block: BlockId, index: usize, insts: impl IntoIterator<Item = Inst>) {
        self.in_blocks[block].extend(insts.into_iter().map(|inst| (index, inst)));
    }

    /// Adds instructions in a new block on the edge that one of a block's branches takes.
    pub fn insert_on_edge(&mut self, from: BlockId, branch: usize, insts: Vec<Inst>) {
        if !insts.is_empty() {
            self.on_edges.push(EdgeCode { from, branch, insts });
        }
    }

    /// An estimate of how often the instructions that are added to loops run.
    pub fn executed_in_loops(&self, function: &Function) -> u64 {
        let in_blocks = self.in_blocks.iter().map(|(block, additions)| (block, additions.len()));
        let on_edges = self.on_edges.iter().map(|edge| (edge.from, edge.insts.len()));
        let in_loops = in_blocks.chain(on_edges).filter(|&(block, _)| function.blocks[block].loop_depth > 0);
        in_loops.map(|(block, count)| function.blocks[block].frequency() * count as u64).sum()
    }

    pub fn apply(mut self, function: &mut Function, origins: &mut BlockOrigins) {
        for (id, additions) in self.in_blocks.iter_mut() {
            additions.sort_by_key(|&(index, _)| index);
            function.blocks[id].insert_all(additions);
        }
        if !self.on_edges.is_empty() {
            let earlier = function.split_edges(self.on_edges);
            origins.0 = earlier.into_iter().map(|block| origins.get(block?)).collect();
        }
    }
}
