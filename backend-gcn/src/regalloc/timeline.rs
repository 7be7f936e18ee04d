//! Records which registers are taken at each position, and finds where a range would fit.

use std::ops::Range;

use super::coalesce::Piece;
use super::intervals::Segment;
use super::register_set::RegisterSet;

/// The positions are divided into runs of this length, and each run has a summary, so that a long range takes few
/// steps.
const RUN: usize = 16;

#[derive(Clone)]
pub struct Timeline {
    /// For each position, the registers that are taken there, but not all through its run.
    at: Vec<RegisterSet>,
    /// For each run, the registers that are taken all through it, and those that are taken anywhere in it.
    throughout: Vec<RegisterSet>,
    anywhere: Vec<RegisterSet>,
}

/// Each run that a segment meets, with the positions that it covers there.
fn runs_of(segment: Segment) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (start, end) = (segment.start as usize, segment.end as usize);
    (start / RUN..end.div_ceil(RUN)).map(move |run| (run, start.max(run * RUN)..end.min((run + 1) * RUN)))
}

impl Timeline {
    pub fn new(positions: u32) -> Timeline {
        let runs = vec![RegisterSet::EMPTY; (positions as usize).div_ceil(RUN)];
        Timeline { at: vec![RegisterSet::EMPTY; positions as usize], throughout: runs.clone(), anywhere: runs }
    }

    pub fn take(&mut self, number: u32, segment: Segment) {
        for (run, positions) in runs_of(segment) {
            self.anywhere[run].insert(number);
            if positions.len() == RUN {
                self.throughout[run].insert(number);
            } else {
                self.at[positions].iter_mut().for_each(|taken| taken.insert(number));
            }
        }
    }

    /// Takes the registers for a range that starts at `base`.
    pub fn take_all(&mut self, base: u32, pieces: impl Iterator<Item = Piece>) {
        pieces.for_each(|piece| self.take(base + u32::from(piece.offset), piece.segment));
    }

    /// The registers that are taken at any position.
    pub fn ever_taken(&self) -> RegisterSet {
        self.anywhere.iter().fold(RegisterSet::EMPTY, |all, &run| all | run)
    }

    pub fn taken_during(&self, segment: Segment) -> RegisterSet {
        let mut taken = RegisterSet::EMPTY;
        for (run, positions) in runs_of(segment) {
            if positions.len() == RUN {
                taken |= self.anywhere[run];
            } else {
                taken = self.at[positions].iter().fold(taken | self.throughout[run], |taken, &here| taken | here);
            }
        }
        taken
    }

    /// The bases at which some dword of a range would find its register taken.
    pub fn blocked_bases(&self, pieces: impl Iterator<Item = Piece>) -> RegisterSet {
        pieces.fold(RegisterSet::EMPTY, |blocked, piece| {
            blocked | self.taken_during(piece.segment).shifted_down(piece.offset)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(offset: u8, start: u32, end: u32) -> Piece {
        Piece { offset, segment: Segment { start, end, value: 0 } }
    }

    #[test]
    fn each_dword_of_a_tuple_needs_its_register_only_in_its_own_time() {
        let mut timeline = Timeline::new(200);
        timeline.take(1, piece(0, 0, 100).segment);
        let blocked = |pieces: &[Piece]| timeline.blocked_bases(pieces.iter().copied()).iter().collect::<Vec<_>>();
        assert_eq!(blocked(&[piece(0, 90, 200), piece(1, 100, 110)]), [1]);
        assert_eq!(blocked(&[piece(0, 40, 41), piece(1, 40, 41)]), [0, 1]);
        assert_eq!(blocked(&[piece(0, 100, 200)]), []);
    }
}
