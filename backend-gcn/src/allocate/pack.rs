//! Places groups one by one, each at the lowest registers that are free for each of its dwords.
//!
//! The windows treat a tuple as live wherever any dword of it is, in slots that do not overlap. This has neither
//! restriction and is far quicker, but never goes back on a choice, so either may do better.

use std::ops::Range;

use super::coalesce::Piece;
use super::segment::Segment;
use super::set::Set;

/// The positions in one run of the timeline.
const RUN: usize = 16;

/// Which registers are taken when.
pub struct Timeline {
    at: Vec<Set>,
    /// For each run, those taken all through it, and those taken anywhere in it.
    throughout: Vec<Set>,
    anywhere: Vec<Set>,
}

/// Each run that a segment meets, with the positions that it covers there.
fn runs_of(segment: Segment) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (start, end) = (segment.start as usize, segment.end as usize);
    (start / RUN..end.div_ceil(RUN)).map(move |run| (run, start.max(run * RUN)..end.min((run + 1) * RUN)))
}

impl Timeline {
    pub fn new(positions: u32) -> Timeline {
        let runs = vec![Set::default(); (positions as usize).div_ceil(RUN)];
        Timeline { at: vec![Set::default(); positions as usize], throughout: runs.clone(), anywhere: runs }
    }

    pub fn clear(&mut self) {
        [&mut self.at, &mut self.throughout, &mut self.anywhere].into_iter().for_each(|sets| sets.fill(Set::default()));
    }

    pub fn take(&mut self, number: u32, segment: Segment) {
        for (run, positions) in runs_of(segment) {
            self.anywhere[run].insert(number);
            match positions.len() {
                RUN => self.throughout[run].insert(number),
                _ => self.at[positions].iter_mut().for_each(|taken| taken.insert(number)),
            }
        }
    }

    fn taken_during(&self, segment: Segment) -> Set {
        runs_of(segment).fold(Set::default(), |taken, (run, positions)| match positions.len() {
            RUN => taken | self.anywhere[run],
            _ => self.at[positions].iter().fold(taken | self.throughout[run], |taken, &here| taken | here),
        })
    }

    /// Takes the lowest base that is free, from the first of the choices that has one.
    pub fn place(&mut self, pieces: &[Piece], choices: [Set; 2]) -> Option<u32> {
        let blocked = pieces
            .iter()
            .fold(Set::default(), |blocked, piece| blocked | self.taken_during(piece.segment).shifted_down(piece.slot));
        let base = choices.into_iter().find_map(|bases| (bases & !blocked).lowest())?;
        pieces.iter().for_each(|piece| self.take(base + u32::from(piece.slot), piece.segment));
        Some(base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(slot: u8, start: u32, end: u32) -> Piece {
        Piece { slot, segment: Segment { start, end, value: 0 } }
    }

    #[test]
    fn a_tuple_starts_where_each_dword_is_free_in_its_own_time() {
        let (mut timeline, all) = (Timeline::new(200), [Set::of(0..200); 2]);
        timeline.take(1, piece(0, 0, 100).segment);
        assert_eq!(timeline.place(&[piece(0, 90, 200), piece(1, 100, 110)], all), Some(0));
        assert_eq!(timeline.place(&[piece(0, 40, 41), piece(1, 40, 41)], all), Some(2));
        assert_eq!(timeline.place(&[piece(0, 0, 90)], all), Some(0));
        assert_eq!(timeline.place(&[piece(0, 0, 1)], [Set::of(0..2); 2]), None);
    }
}
