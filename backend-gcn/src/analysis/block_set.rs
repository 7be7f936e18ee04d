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

    pub fn contains(&self, block: BlockId) -> bool {
        self.0.binary_search(&block.as_u32()).is_ok()
    }

    pub fn any_in(&self, blocks: Range<u32>) -> bool {
        self.0.get(self.0.partition_point(|&block| block < blocks.start)).is_some_and(|&block| block < blocks.end)
    }
}
