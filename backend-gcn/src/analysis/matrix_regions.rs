//! Finds where a matrix instruction runs while some lanes are turned off.
//!
//! A lane that skips a region or leaves a loop waits for the others, with its values in the registers that are live
//! where it resumes. Ordinary instructions obey `exec`, so they may reuse those registers in the meantime. Matrix
//! instructions write every lane, so their results must stay clear of them.

use wavesmith_isa::Opcode;

use super::block_set::BlockSet;
use super::dominators::Dominators;
use crate::mir::{BlockId, Cfg, Function, Inst};

/// The blocks that the wave runs while some lanes wait, if a matrix instruction is among them.
#[derive(Clone)]
pub struct MatrixRegion {
    /// The region's first block in the layout.
    pub first: BlockId,
    /// The region's blocks that have matrix instructions, in layout order.
    pub matrix_blocks: Vec<BlockId>,
    /// The block whose divergent branch turns the waiting lanes off.
    pub from: BlockId,
    /// The block in which they are turned on again. It is a successor of `from` in the lane CFG.
    pub resume: BlockId,
}

impl MatrixRegion {
    /// The region's first block, if the region is a loop that lanes leave one after another.
    pub fn loop_header(&self) -> Option<BlockId> {
        (self.first <= self.from).then_some(self.first)
    }

    pub fn matrix_insts<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a Inst> {
        let insts = self.matrix_blocks.iter().flat_map(|&block| &function.blocks[block].insts);
        insts.filter(|inst| function.is_matrix(inst))
    }
}

/// The regions, sorted by the block at which their lanes resume and then by the block that they wait in.
pub fn matrix_regions(function: &Function) -> Vec<MatrixRegion> {
    let matrix_blocks = BlockSet::with(function, |inst| function.is_matrix(inst));
    if matrix_blocks.is_empty() {
        return Vec::new();
    }
    let dominators = Dominators::of(function, Cfg::Wave);
    let mut regions = Vec::new();
    for (from, block) in function.blocks.iter() {
        let Some(resume) = block.waiting_successor() else { continue };
        let branch = &block.insts[block.branches_start()];
        let mut blocks = from.as_u32() + 1..resume.as_u32();
        if branch.is(Opcode::SCbranchExecnz) {
            // The back edge may have been split.
            let next = |block: &BlockId| function.blocks[*block].branch_targets().next();
            let header = std::iter::successors(branch.branch_target(), next).find(|&target| target <= from);
            blocks.start = header.expect("a divergent latch leads back to its header").as_u32();
        }
        // The layout may put the other side of a uniform branch in between. Only what the region's entry dominates runs.
        let first = BlockId::from_u32(blocks.start);
        let entry = first.min(from);
        let reached: Vec<BlockId> =
            matrix_blocks.within(blocks).filter(|&block| dominators.dominates(entry, block)).collect();
        if !reached.is_empty() {
            regions.push(MatrixRegion { first, matrix_blocks: reached, from, resume });
        }
    }
    regions.sort_by_key(|region| (region.resume, region.from));
    regions
}

/// Those of the sorted regions whose lanes resume at this block.
pub fn resuming_at(regions: &[MatrixRegion], block: BlockId) -> &[MatrixRegion] {
    let start = regions.partition_point(|region| region.resume < block);
    &regions[start..regions.partition_point(|region| region.resume <= block)]
}
