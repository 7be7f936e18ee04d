//! Register assignment: decides which physical registers each coalesced range gets.
//!
//! 1. Ranges that the ABI or an encoding wants in a particular register are pinned there ([`pin`]).
//! 2. regalloc2 allocates the single SGPRs and the pairs on the function's own instructions and CFG ([`on_cfg`]), if
//!    the wider tuples leave each kind a share of the file that holds its peak.
//! 3. regalloc2 places every other tuple, and every other range that crosses a block, in tiers by width ([`tiers`]).
//! 4. The single dwords that live within one block take the lowest gaps ([`first_fit`]), or those that suit
//!    [`dual_issue`].
//! 5. If a vector range is left without registers, [`evict`] moves others to make room for it.
//!
//! Only the last step changes what an earlier one has chosen. A range that still has no registers is left to live-range
//! splitting.

mod dual_issue;
mod evict;
mod first_fit;
mod on_cfg;
mod pin;
mod placement;
mod tiers;
mod view;
mod window;

use super::coalesce::LiveRanges;
use super::edits::Edits;
use super::file::RegisterFile;
use crate::mir::{Bank, Function, Reg};
use dual_issue::BankWishes;
pub use placement::Placement;
use tiers::Tiers;
use window::Window;

/// regalloc2's buffers, which a thread keeps from one function to the next.
#[derive(Default)]
pub struct Workspace {
    window: Window,
    on_cfg: regalloc2::Ctx,
}

pub struct Assignment {
    pub placement: Placement,
    /// The roots of the ranges that have found no registers.
    pub unplaced: Vec<Reg>,
    /// The moves, spills and reloads that regalloc2 asks for. The ranges that it has split have no home in the
    /// placement, and their operands are physical already.
    pub edits: Edits,
}

impl Assignment {
    pub fn is_complete(&self) -> bool {
        self.unplaced.is_empty()
    }

    /// Puts the unplaced ranges in the gaps of a larger file, if all of them fit.
    pub fn try_to_complete(&mut self, function: &mut Function, ranges: &LiveRanges, file: &RegisterFile) {
        let mut placement = self.placement.clone();
        first_fit::fill_gaps(&function.registers, ranges, file, self.unplaced.clone(), &mut placement, None);
        if self.unplaced.iter().all(|&root| placement.home(&function.registers, root).is_some()) {
            function.range_counts.first_fit += self.unplaced.len() as u32;
            self.placement = placement;
            self.unplaced.clear();
        }
    }
}

/// Assigns the ranges of one bank.
pub struct Assigner<'a> {
    function: &'a mut Function,
    ranges: &'a LiveRanges,
    file: &'a RegisterFile,
    placement: Placement,
    /// The roots of the ranges that have no registers yet.
    unplaced: Vec<Reg>,
}

impl<'a> Assigner<'a> {
    /// The ranges get registers of `file`, which is the part of `whole_file` that keeps the occupancy.
    pub fn new(
        function: &'a mut Function,
        ranges: &'a LiveRanges,
        whole_file: &RegisterFile,
        file: &'a RegisterFile,
    ) -> Self {
        let placement = Placement::new(&function.registers, ranges, whole_file);
        let mut assigner = Assigner { function, ranges, file, placement, unplaced: ranges.roots.clone() };
        pin::pin_ranges(assigner.function, ranges, file, &mut assigner.placement);
        assigner.function.range_counts.pinned += assigner.drop_placed();
        assigner
    }

    /// Places every range by first fit, which is quick.
    pub fn by_first_fit(mut self) -> Assignment {
        self.fill_gaps(|_| true, None);
        self.finish()
    }

    /// `peak` is the register pressure. New spill slots are numbered from `slot_count` on, and are added to it.
    pub fn with_regalloc2(
        mut self,
        peak: u32,
        slot_count: &mut u32,
        workspace: &mut Workspace,
    ) -> Result<Assignment, String> {
        let ranges = self.ranges;
        let pinned = (self.file.bank != Bank::Scalar).then(|| self.placement.clone());
        if self.file.bank == Bank::Scalar {
            self.place_tuples(|root| root.dwords > on_cfg::WIDEST, workspace)?;
            let Assigner { function, file, placement, unplaced, .. } = &mut self;
            if unplaced.iter().all(|root| root.dwords <= on_cfg::WIDEST)
                && let Some(edits) =
                    on_cfg::allocate(function, ranges, file, placement, unplaced, slot_count, &mut workspace.on_cfg)?
            {
                function.range_counts.regalloc2_on_cfg += unplaced.len() as u32;
                return Ok(Assignment { placement: self.placement, unplaced: Vec::new(), edits });
            }
        }
        self.place_tuples(|root| root.dwords > 1, workspace)?;
        self.place_in_tiers(|root| root.dwords == 1 && !is_local(ranges, root), workspace)?;
        let is_local_dword = |root: Reg| root.dwords == 1 && is_local(ranges, root);
        if self.file.bank == Bank::Vector
            && let Some(wishes) = BankWishes::of(self.function, ranges)
        {
            let roots = self.unplaced.iter().copied().filter(|&root| is_local_dword(root)).collect();
            let (registers, placement) = (&self.function.registers, &mut self.placement);
            first_fit::fill_gaps_as_wished(registers, ranges, self.file, roots, placement, &wishes, peak);
            self.function.range_counts.first_fit += self.drop_placed();
        }
        self.fill_gaps(is_local_dword, Some(peak));
        if let Some(pinned) = pinned.filter(|_| !self.unplaced.is_empty()) {
            self.make_room(&pinned);
        }
        Ok(self.finish())
    }

    /// Moves the ranges that `pinned` does not have, so that fewer are left without registers.
    fn make_room(&mut self, pinned: &Placement) {
        let (registers, roots) = (&self.function.registers, &self.ranges.roots);
        let Some(better) = evict::place_by_eviction(self.function, self.ranges, self.file, pinned, &self.placement)
        else {
            return;
        };
        let has_moved = |&&root: &&Reg| better.home(registers, root) != self.placement.home(registers, root);
        self.function.range_counts.by_eviction += roots.iter().filter(has_moved).count() as u32;
        self.placement = better;
        self.unplaced.clone_from(roots);
        self.drop_placed();
    }

    /// Places tuples in tiers. A tier divides the file into disjoint slots, so a tuple that finds none free may still
    /// fit across two. First fit tries that.
    fn place_tuples(&mut self, is_wanted: impl Fn(Reg) -> bool, workspace: &mut Workspace) -> Result<(), String> {
        self.place_in_tiers(&is_wanted, workspace)?;
        self.fill_gaps(&is_wanted, None);
        Ok(())
    }

    fn place_in_tiers(&mut self, is_wanted: impl Fn(Reg) -> bool, workspace: &mut Workspace) -> Result<(), String> {
        let roots: Vec<Reg> = self.unplaced.iter().copied().filter(|&root| is_wanted(root)).collect();
        let Assigner { function, ranges, file, placement, .. } = self;
        Tiers { registers: &function.registers, ranges, file, placement, window: &mut workspace.window }
            .place(&roots)?;
        self.function.range_counts.regalloc2_in_tiers += self.drop_placed();
        Ok(())
    }

    fn fill_gaps(&mut self, is_wanted: impl Fn(Reg) -> bool, enough: Option<u32>) {
        let roots: Vec<Reg> = self.unplaced.iter().copied().filter(|&root| is_wanted(root)).collect();
        first_fit::fill_gaps(&self.function.registers, self.ranges, self.file, roots, &mut self.placement, enough);
        self.function.range_counts.first_fit += self.drop_placed();
    }

    /// Drops the unplaced roots that have got a home, and returns how many there were.
    fn drop_placed(&mut self) -> u32 {
        let before = self.unplaced.len();
        self.unplaced.retain(|&root| self.placement.home(&self.function.registers, root).is_none());
        (before - self.unplaced.len()) as u32
    }

    fn finish(self) -> Assignment {
        Assignment { placement: self.placement, unplaced: self.unplaced, edits: Edits::default() }
    }
}

/// Whether a range lives within one block.
fn is_local(ranges: &LiveRanges, root: Reg) -> bool {
    let (accesses, extent) = (&ranges.accesses, ranges.extent(root));
    extent.end < accesses.positions(accesses.block_at(extent.start)).end
}
