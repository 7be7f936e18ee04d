//! A set of blocks that can be asked about a run of the layout.

use std::ops::Range;

use crate::mir::{BlockId, Function, Inst};

/// The numbers of the blocks, in ascending order.
pub struct BlockSet(Vec<u32>);

impl BlockSet {
    /// The blocks with an instruction that passes the test.
    pub fn with(function: &Function, test: impl Fn(&Inst) -> bool) -> BlockSet {
        let blocks = function.blocks.iter().filter(|(_, block)| block.insts.iter().any(&test));
        BlockSet(blocks.map(|(id, _)| id.as_u32()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The set's blocks within a run of the layout.
    pub fn within(&self, run: Range<u32>) -> impl Iterator<Item = BlockId> {
        let from_start = &self.0[self.0.partition_point(|&block| block < run.start)..];
        from_start.iter().take_while(move |&&block| block < run.end).map(|&block| BlockId::from_u32(block))
    }

    pub fn any_in(&self, run: Range<u32>) -> bool {
        self.within(run).next().is_some()
    }
}
