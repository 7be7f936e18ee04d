//! Finds where a matrix instruction runs while some lanes are turned off.
//!
//! A lane that skips a region or leaves a loop waits for the others, with its values in the registers that are live
//! where it resumes. Ordinary instructions obey `exec`, so they may reuse those registers in the meantime. Matrix
//! instructions write every lane, so their results must stay clear of them.

use std::ops::Range;

use wavesmith_isa::Opcode;

use super::block_set::BlockSet;
use crate::mir::{BlockId, Function, Inst};

/// A run of blocks with a matrix instruction, which the wave runs while some lanes wait.
#[derive(Clone)]
pub struct MatrixRegion {
    /// The numbers of the blocks.
    pub blocks: Range<u32>,
    /// The lane edge on which the lanes wait.
    pub from: BlockId,
    pub resume: BlockId,
}

impl MatrixRegion {
    /// The region's first block, if the region is a loop that lanes leave one after another.
    pub fn loop_header(&self) -> Option<BlockId> {
        self.blocks.contains(&self.from.as_u32()).then(|| BlockId::from_u32(self.blocks.start))
    }

    pub fn matrix_insts<'a>(&self, function: &'a Function) -> impl Iterator<Item = &'a Inst> + use<'a> {
        let insts = self.blocks.clone().flat_map(|block| &function.blocks[BlockId::from_u32(block)].insts);
        insts.filter(|inst| function.is_matrix(inst))
    }
}

/// The regions, sorted by the block at which their lanes resume and then by the block that they wait in.
pub fn matrix_regions(function: &Function) -> Vec<MatrixRegion> {
    let matrix_blocks = BlockSet::with(function, |inst| function.is_matrix(inst));
    if matrix_blocks.is_empty() {
        return Vec::new();
    }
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
        if matrix_blocks.any_in(blocks.clone()) {
            regions.push(MatrixRegion { blocks, from, resume });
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
