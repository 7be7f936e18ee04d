//! Live-range splitting, for functions in which some range found no registers that are free for its whole life.
//!
//! Tuples leave gaps, so this happens even though the spiller has made the pressure fit. One walk over the function
//! follows the homes that assignment has chosen, and gives each other range whatever is free when it starts. Where an
//! operand needs registers that are taken, the dwords in them move aside. Any dword can move to any free register, and
//! is gathered again when an instruction needs its tuple, so the walk always finds room.

mod blocks;
mod operands;
mod parallel_copy;
mod state;
mod waiting;

use super::assign::Placement;
use super::coalesce::LiveRanges;
use super::edits::Edits;
use super::file::RegisterFile;
use super::register_set::RegisterSet;
use crate::mir::Function;
use operands::Rewrite;
use state::Splitter;

/// The outcome of the walk, which has not changed the function yet.
pub struct Splitting {
    /// The moves to add.
    pub edits: Edits,
    /// The number of spill slots, with those that the moves need.
    pub slot_count: u32,
    rewrites: Vec<Rewrite>,
}

impl Splitting {
    /// Registers outside `preferred` are a last resort, and new spill slots are numbered from `slot_count` on. Returns
    /// `None` if one instruction's operands do not fit in the file together.
    pub fn plan(
        function: &Function,
        ranges: &LiveRanges,
        placement: &Placement,
        file: &RegisterFile,
        preferred: RegisterSet,
        slot_count: u32,
    ) -> Option<Splitting> {
        let mut splitter = Splitter::new(function, ranges, placement, file, preferred, slot_count);
        let rewrites = blocks::walk(&mut splitter)?;
        Some(Splitting { edits: splitter.edits, slot_count: splitter.slot_end, rewrites })
    }

    /// Rewrites the operands of every range that lies in the file, and returns the moves to add.
    pub fn rewrite_operands(self, function: &mut Function, ranges: &LiveRanges, file: &RegisterFile) -> Edits {
        for Rewrite { block, index, runs } in self.rewrites {
            function.map_operands(block, index, |reg, access| {
                let shared = ranges.in_root(reg);
                let run = runs.iter().find(|run| run.serves(access) && run.units.overlaps(shared));
                run.map_or(reg, |run| file.register(run.base + shared.first - run.units.first, reg.dwords))
            });
        }
        self.edits
    }
}
