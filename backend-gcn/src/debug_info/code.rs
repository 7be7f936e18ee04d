//! A finished function's instructions, with the bytes that they take.

use std::ops::Range;

use crate::mir::{BlockId, Function, Inst};

/// An instruction, or the two of a VOPD pair.
pub struct Step<'a> {
    pub insts: &'a [Inst],
    /// The offsets from the function's start.
    pub bytes: Range<u32>,
}

pub struct PlacedCode<'a> {
    pub function: &'a Function,
    pub steps: Vec<Step<'a>>,
    /// The indices of each block's steps.
    pub blocks: Vec<Range<usize>>,
    pub size: u32,
    /// Whether branch relaxation has added jumps, which run in the middle of code that they have nothing to do with.
    pub has_islands: bool,
}

impl<'a> PlacedCode<'a> {
    /// `starts` has the offset of each step.
    pub fn new(function: &'a Function, starts: &[u32], size: u32, has_islands: bool) -> PlacedCode<'a> {
        let mut code = PlacedCode { function, steps: Vec::new(), blocks: Vec::new(), size, has_islands };
        for block in function.blocks.values() {
            let first = code.steps.len();
            for (index, insts) in (first..).zip(block.issue_groups()) {
                code.steps.push(Step { insts, bytes: starts[index]..starts.get(index + 1).copied().unwrap_or(size) });
            }
            code.blocks.push(first..code.steps.len());
        }
        code
    }

    pub fn steps_of(&self, block: BlockId) -> &[Step<'a>] {
        &self.steps[self.blocks[block.as_u32() as usize].clone()]
    }
}
