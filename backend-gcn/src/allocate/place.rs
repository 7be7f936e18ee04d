//! Gives each group its physical registers.
//!
//! Groups that a copy ties to a fixed register are pinned there if it is free, and lane masks to
//! VCC. regalloc2 then puts the long-lived ones into aligned slots, widest and lowest first, and
//! the short-lived ones, which are most, fill the gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::coalesce::{Groups, Piece};
use super::file::RegisterFile;
use super::live_blocks::fuse;
use super::liveness::Liveness;
use super::pack::Timeline;
use super::segment::Segment;
use super::window::{SLOTS, Span, Window};
use crate::mir::{Bank, Reg, Registers, Tuple};

/// A group that starts and ends within so many positions is short-lived.
const SHORT_LIFE: u32 = 128;

/// Where the groups went, and whether all found room.
pub struct Placement {
    /// The first physical unit of each placed root.
    pub base: SecondaryMap<Tuple, Option<u32>>,
    pub is_complete: bool,
}

struct Candidate {
    root: Tuple,
    dwords: u8,
    crosses_call: bool,
    /// From the first write to the last read.
    extent: Span,
    /// A range of `Placer::pieces`.
    pieces: Range<u32>,
}

impl Candidate {
    fn pieces<'a>(&self, all: &'a [Piece]) -> &'a [Piece] {
        &all[self.pieces.start as usize..self.pieces.end as usize]
    }
}

/// Tries to do better while more than `enough` registers are used. With no such aim, every group counts as short-lived.
pub fn place(
    file: &RegisterFile,
    liveness: &Liveness,
    groups: &Groups,
    enough: Option<u32>,
    window: &mut Window,
) -> Result<Placement, String> {
    let mut placer = Placer {
        registers: groups.registers,
        file,
        liveness,
        groups,
        pinned: BTreeMap::new(),
        occupied: Vec::new(),
        pieces: Vec::new(),
        placement: Placement { base: SecondaryMap::with_capacity(groups.registers.iter().len()), is_complete: false },
    };
    placer.pin_groups();
    let mut candidates = placer.candidates();
    let is_short_lived =
        |&Candidate { extent: (start, end), .. }: &Candidate| enough.is_none() || end - start <= SHORT_LIFE;
    let class =
        |candidate: &Candidate| (is_short_lived(candidate), Reverse((candidate.crosses_call, candidate.dwords)));
    candidates.sort_by_key(|candidate| (class(candidate), is_short_lived(candidate).then_some(candidate.extent.0)));
    let long_lived = candidates.partition_point(|candidate| !is_short_lived(candidate));
    for alike in candidates[..long_lived].chunk_by(|a, b| class(a) == class(b)) {
        placer.place_alike(alike, window)?;
    }
    placer.pack(&mut candidates, long_lived, enough.unwrap_or(u32::MAX - 1));
    Ok(placer.placement)
}

struct Placer<'a> {
    registers: &'a Registers,
    file: &'a RegisterFile,
    liveness: &'a Liveness,
    groups: &'a Groups<'a>,
    /// The segments of fixed and pinned values, by physical unit and start.
    pinned: BTreeMap<(u32, u32), Segment>,
    /// The number of a register of the file and when it is taken, those that are pinned first.
    occupied: Vec<(u32, Segment)>,
    /// Those of the group being pinned; later those of all the candidates.
    pieces: Vec<Piece>,
    placement: Placement,
}

impl Placer<'_> {
    fn load_pieces(&mut self, root: Tuple) {
        self.pieces.clear();
        self.pieces.extend(self.groups.pieces(root));
    }

    fn crosses_call(&self, pieces: &[Piece]) -> bool {
        !self.liveness.calls.is_empty() && pieces.iter().any(|piece| self.liveness.crosses_call(piece.segment))
    }

    fn pin_groups(&mut self) {
        self.pinned.extend(self.liveness.physical().map(|(unit, segment)| ((unit, segment.start), segment)));
        for &(virtual_end, fixed) in &self.groups.fixed_copies {
            let (root, offset) = self.groups.locate(virtual_end);
            if let Some(base) = fixed.first.checked_sub(offset.into()) {
                self.try_pin(root, base);
            }
        }
        if self.file.bank == Bank::Scalar {
            self.pin_masks_to_vcc();
        }
        let units = self.file.units();
        let in_file = self.pinned.range((units.start, 0)..(units.end, 0));
        self.occupied.extend(in_file.map(|(&(unit, _), &segment)| (unit - units.start, segment)));
    }

    /// VCC makes the short encodings possible. Taking the masks by their ends gives it to the most.
    fn pin_masks_to_vcc(&mut self) {
        let mut masks = Vec::new();
        for (tuple, _) in self.registers.iter().filter(|(_, data)| data.wants_vcc) {
            let (root, _) = self.groups.find(tuple);
            self.load_pieces(root);
            masks.extend(self.pieces.iter().map(|piece| piece.segment.end).max().map(|end| (end, root)));
        }
        masks.sort_unstable();
        for (_, root) in masks {
            self.try_pin(root, Reg::vcc(1).first);
        }
    }

    fn try_pin(&mut self, root: Tuple, base: u32) {
        let reg = self.registers[root].reg;
        if self.placement.base[root].is_some() || !base.is_multiple_of(self.registers.alignment(reg).into()) {
            return;
        }
        self.load_pieces(root);
        let crosses_call = self.crosses_call(&self.pieces);
        if !(base..base + u32::from(reg.dwords)).all(|unit| self.file.can_hold(unit, crosses_call)) {
            return;
        }
        let compatible = |piece: &Piece| {
            self.overlapping(base + u32::from(piece.slot), piece.segment).all(|other| other.same_value(piece.segment))
        };
        let is_vcc = Reg { first: base, ..reg }.overlaps(Reg::vcc(2));
        if !self.pieces.iter().all(|piece| compatible(piece) && !(is_vcc && self.liveness.meets_jump(piece.segment))) {
            return;
        }
        for index in 0..self.pieces.len() {
            let Piece { slot, mut segment } = self.pieces[index];
            let unit = base + u32::from(slot);
            loop {
                let Some(other) = self.overlapping(unit, segment).next() else { break };
                self.pinned.remove(&(unit, other.start));
                (segment.start, segment.end) = (segment.start.min(other.start), segment.end.max(other.end));
            }
            self.pinned.insert((unit, segment.start), segment);
        }
        self.placement.base[root] = Some(base);
    }

    fn overlapping(&self, unit: u32, segment: Segment) -> impl Iterator<Item = Segment> {
        let earlier = self.pinned.range((unit, 0)..(unit, segment.end)).rev();
        earlier.map(|(_, &other)| other).take_while(move |other| other.end > segment.start)
    }

    fn candidates(&mut self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        self.pieces.clear();
        for (root, data) in self.registers.iter() {
            if data.reg.bank != self.file.bank || !self.groups.is_root(root) || self.placement.base[root].is_some() {
                continue;
            }
            let first = self.pieces.len();
            self.groups.pieces(root).for_each(|piece| self.pieces.push(piece));
            let spans = self.pieces[first..].iter().map(|piece| (piece.segment.start, piece.segment.end));
            candidates.extend(spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).map(|extent| Candidate {
                root,
                dwords: data.reg.dwords,
                crosses_call: self.crosses_call(&self.pieces[first..]),
                extent,
                pieces: first as u32..self.pieces.len() as u32,
            }));
        }
        candidates
    }

    /// Places groups of one width that may all use the same slots.
    fn place_alike(&mut self, alike: &[Candidate], window: &mut Window) -> Result<(), String> {
        let with_spans = |candidate| {
            let pieces = Candidate::pieces(candidate, &self.pieces).iter();
            let mut spans = pieces.map(|piece| (piece.segment.start, piece.segment.end)).collect();
            fuse(&mut spans);
            (candidate, spans)
        };
        let mut waiting: Vec<(&Candidate, Vec<Span>)> = alike.iter().map(with_spans).collect();
        for bases in self.file.slots(alike[0].dwords, alike[0].crosses_call).chunks(SLOTS) {
            if waiting.is_empty() {
                break;
            }
            let wanted = waiting.iter().flat_map(|(_, spans)| spans).copied().collect();
            let occupants = self.occupants(bases, alike[0].dwords, wanted);
            let mut slots =
                window.fit(bases.len(), &occupants, waiting.iter().map(|(_, spans)| &spans[..]))?.into_iter();
            waiting.retain(|(candidate, _)| {
                let Some(slot) = slots.next().flatten() else { return true };
                let base = bases[usize::from(slot)];
                self.placement.base[candidate.root] = Some(self.file.units().start + base);
                let pieces = candidate.pieces(&self.pieces).iter();
                self.occupied.extend(pieces.map(|piece| (base + u32::from(piece.slot), piece.segment)));
                false
            });
        }
        Ok(())
    }

    /// When each slot is taken, leaving out what meets none of the `wanted` spans.
    fn occupants(&self, bases: &[u32], dwords: u8, mut wanted: Vec<Span>) -> Vec<(u8, Span)> {
        fuse(&mut wanted);
        let mut slot_of = vec![None; self.file.units().len()];
        (0..).zip(bases).for_each(|(slot, &base)| slot_of[base as usize..][..dwords.into()].fill(Some(slot)));
        let occupant = |&(number, Segment { start, end, .. }): &(u32, Segment)| {
            let slot: u8 = slot_of[number as usize]?;
            let next = wanted.get(wanted.partition_point(|other| other.1 <= start))?;
            (next.0 < end).then_some((slot, (start, end)))
        };
        let mut taken: Vec<(u8, Span)> = self.occupied.iter().filter_map(occupant).collect();
        taken.sort_unstable();
        let mut occupants = Vec::with_capacity(taken.len());
        for same in taken.chunk_by(|a, b| a.0 == b.0) {
            wanted.clear();
            wanted.extend(same.iter().map(|&(_, span)| span));
            fuse(&mut wanted);
            occupants.extend(wanted.iter().map(|&span| (same[0].0, span)));
        }
        occupants
    }

    /// Fills the gaps that the first `long_lived` have left. If that takes more than `enough` registers, starts afresh in
    /// a few other orders, and keeps the best.
    fn pack(&mut self, candidates: &mut [Candidate], long_lived: usize, enough: u32) {
        let (units, mut timeline) = (self.file.units(), Timeline::new(self.liveness.end));
        let end_of = |candidate: &Candidate, base: Option<u32>| {
            base.map_or(u32::MAX, |base| base - units.start + u32::from(candidate.dwords))
        };
        let mut choices = None;
        let mut fit = |timeline: &mut Timeline, candidate: &Candidate| {
            let class = (candidate.dwords, candidate.crosses_call);
            choices.take_if(|&mut (known, _)| known != class);
            let (_, bases) = *choices.get_or_insert_with(|| {
                let alignment = self.registers.alignment(self.registers[candidate.root].reg);
                (class, self.file.bases(class.0, alignment, class.1))
            });
            timeline.place(candidate.pieces(&self.pieces), bases).map(|base| units.start + base)
        };
        self.occupied.iter().for_each(|&(number, segment)| timeline.take(number, segment));
        let placed = &mut self.placement.base;
        candidates[long_lived..].iter().for_each(|candidate| placed[candidate.root] = fit(&mut timeline, candidate));
        let mut best = candidates.iter().map(|candidate| end_of(candidate, placed[candidate.root])).max().unwrap_or(0);
        let pinned = &self.occupied[..self.pinned.range((units.start, 0)..(units.end, 0)).count()];
        let enough = pinned.iter().map(|&(number, _)| number + 1).fold(enough, u32::max);
        for attempt in usize::from(long_lived == 0)..3 {
            if best <= enough {
                break;
            }
            candidates.sort_by_cached_key(|&Candidate { root, dwords, crosses_call, extent: (start, end), .. }| {
                let weight = [dwords.into(), (end - start).saturating_mul(dwords.into()), 0][attempt];
                (Reverse((crosses_call, weight)), start, root)
            });
            timeline.clear();
            pinned.iter().for_each(|&(number, segment)| timeline.take(number, segment));
            let better = |candidate| fit(&mut timeline, candidate).filter(|&base| end_of(candidate, Some(base)) < best);
            if let Some(bases) = candidates.iter().map(better).collect::<Option<Vec<u32>>>() {
                best = 0;
                for (candidate, base) in candidates.iter().zip(bases) {
                    (placed[candidate.root], best) = (Some(base), end_of(candidate, Some(base)).max(best));
                }
            }
        }
        self.placement.is_complete = best != u32::MAX;
    }
}
