//! Places ranges with regalloc2, one width at a time.
//!
//! regalloc2 knows no tuples, so the ranges of one width form a tier, and the file is divided into disjoint slots of
//! that width which stand for registers. The widest tier goes first, and what it has placed blocks the later ones.
//!
//! The dwords of a tuple seldom live equally long. So regalloc2 is shown one copy of the function's positions for
//! each dword of a slot, end to end, and two tuples conflict only if the same dword of both is live at once. The ranges
//! that it puts in one slot then slide down together, to the lowest base that their alignment allows.

use std::cmp::Reverse;

use super::placement::Placement;
use super::window::{Candidate, SLOTS, Span, Window};
use crate::mir::{Reg, Registers};
use crate::regalloc::coalesce::{LiveRanges, Piece};
use crate::regalloc::file::RegisterFile;
use crate::regalloc::register_set::RegisterSet;

pub struct Tiers<'a> {
    pub registers: &'a Registers,
    pub ranges: &'a LiveRanges,
    pub file: &'a RegisterFile,
    pub placement: &'a mut Placement,
    pub window: &'a mut Window,
}

/// A range that has no slot yet.
struct Unplaced {
    root: Reg,
    /// The indices of the range's spans in a list that the tier shares.
    spans: std::ops::Range<usize>,
    /// The bases at which the range would meet one that has been placed.
    blocked: RegisterSet,
}

impl Tiers<'_> {
    /// Gives each root the best slot that is free for its whole life, if there is one.
    pub fn place(&mut self, roots: &[Reg]) -> Result<(), String> {
        // Fewer registers can hold a range that crosses a call, so those ranges choose first.
        let mut by_tier: Vec<(Reverse<(bool, u8)>, Reg)> =
            roots.iter().map(|&root| (Reverse((self.ranges.crosses_call(root), root.dwords)), root)).collect();
        by_tier.sort_by_key(|&(tier, _)| tier);
        for tier in by_tier.chunk_by(|a, b| a.0 == b.0) {
            let Reverse((crosses_call, _)) = tier[0].0;
            self.place_tier(&tier.iter().map(|&(_, root)| root).collect::<Vec<_>>(), crosses_call)?;
        }
        Ok(())
    }

    fn place_tier(&mut self, roots: &[Reg], crosses_call: bool) -> Result<(), String> {
        let (dwords, alignment) = (roots[0].dwords, self.registers.alignment(roots[0]));
        let mut slots = self.choose_slots(roots, &self.file.slots(dwords, alignment, crosses_call))?;
        slots.sort_by_key(|&(slot, _)| slot);
        let choices = self.file.bases(dwords, alignment, crosses_call);
        for sharing in slots.chunk_by(|a, b| a.0 == b.0) {
            let pieces = sharing.iter().flat_map(|&(_, root)| self.ranges.pieces(root));
            let blocked = self.placement.timeline.blocked_bases(pieces);
            let Some(base) = choices.into_iter().find_map(|bases| (bases & !blocked).lowest()) else { continue };
            for &(_, root) in sharing {
                self.placement.place(
                    self.registers,
                    self.ranges,
                    self.file,
                    root,
                    self.file.register(base, dwords).first,
                );
            }
        }
        Ok(())
    }

    /// Runs regalloc2 on one window of slots after another. Returns each range that fits with the index of its slot.
    fn choose_slots(&mut self, roots: &[Reg], bases: &[u32]) -> Result<Vec<(usize, Reg)>, String> {
        let mut spans: Vec<Span> = Vec::new();
        let mut unplaced: Vec<Unplaced> = Vec::with_capacity(roots.len());
        for &root in roots {
            let first = spans.len();
            spans.extend(self.ranges.pieces(root).map(span_of));
            let blocked = self.placement.timeline.blocked_bases(self.ranges.pieces(root));
            unplaced.push(Unplaced { root, spans: first..spans.len(), blocked });
        }
        let mut chosen = Vec::with_capacity(roots.len());
        for (first_slot, bases) in (0..).step_by(SLOTS).zip(bases.chunks(SLOTS)) {
            let window_bases = RegisterSet::of(bases.iter().copied());
            let has_chance = |range: &mut Unplaced| window_bases & !range.blocked != RegisterSet::EMPTY;
            let offered: Vec<Unplaced> = unplaced.extract_if(.., has_chance).collect();
            if offered.is_empty() {
                continue;
            }
            let candidate = |range: &Unplaced| {
                let blocked = (0..).zip(bases).filter(|&(_, &base)| range.blocked.contains(base));
                Candidate {
                    spans: &spans[range.spans.clone()],
                    blocked: blocked.fold(0, |bits, (slot, _)| bits | 1 << slot),
                }
            };
            let slots = self.window.fit(bases.len(), &offered.iter().map(candidate).collect::<Vec<_>>())?;
            for (range, slot) in offered.into_iter().zip(slots) {
                match slot {
                    Some(slot) => chosen.push((first_slot + usize::from(slot), range.root)),
                    None => unplaced.push(range),
                }
            }
        }
        Ok(chosen)
    }
}

/// Moves a segment into the copy of the function's positions that stands for its dword.
fn span_of(piece: Piece) -> Span {
    let epoch = u64::from(piece.offset) << u32::BITS;
    (epoch + u64::from(piece.segment.start), epoch + u64::from(piece.segment.end))
}
