//! Lets a branch go further than its 16 bits reach, by hopping over islands of `s_branch`.
//!
//! Unlike a computed jump this needs no register and leaves SCC alone, so it can be done last.

use std::collections::BTreeMap;

use wavesmith_isa::{Opcode, Target};

use super::listing::Line;
use crate::pipeline::PassError;

/// Bytes of code between islands. Two stretches and the islands at their ends must be within reach.
const STRETCH: u32 = 32 << 10;
const MAX_HOPS_ON_ISLAND: usize = 4096;

/// In dwords, from the instruction after the branch.
pub fn distance(branch: u32, target: u32) -> i64 {
    (i64::from(target) - i64::from(branch) - 4) / 4
}

/// Each line with its offset.
fn placed<'a>(lines: &'a [Line], target: &'a Target) -> impl Iterator<Item = (u32, &'a Line)> {
    lines.iter().scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.size(target)), line)))
}

/// The offset of each label, and last the size of it all.
fn label_offsets(lines: &[Line], labels: usize, target: &Target) -> Vec<u32> {
    let mut offsets = vec![0; labels + 1];
    for line in lines {
        match *line {
            Line::Label(label) => offsets[label as usize] = offsets[labels],
            _ => offsets[labels] += line.size(target),
        }
    }
    offsets
}

/// Returns the offset of each label, and last the function's size.
pub fn bring_within_reach(lines: &mut Vec<Line>, labels: usize, target: &Target) -> Result<Vec<u32>, PassError> {
    let offsets = label_offsets(lines, labels, target);
    let is_far = |(offset, line): (u32, &Line)| matches!(*line, Line::Branch(_, label) if i16::try_from(distance(offset, offsets[label as usize])).is_err());
    if offsets[labels] < 4 * i16::MAX as u32 || !placed(lines, target).any(is_far) {
        return Ok(offsets);
    }

    // Island `n` stands before stretch `n`. Each maps a final label to its hop's own label and next label.
    let mut islands: Vec<BTreeMap<u32, (u32, u32)>> = vec![BTreeMap::new(); (offsets[labels] / STRETCH) as usize + 1];
    let mut next_label = labels as u32;
    let mut new_label = || {
        next_label += 1;
        next_label - 1
    };
    let mut stretches = Vec::with_capacity(lines.len());
    let starts: Vec<u32> = placed(lines, target).map(|(offset, _)| offset).collect();
    for (offset, line) in starts.into_iter().zip(lines.iter_mut()) {
        let from = offset / STRETCH;
        stretches.push(from as usize);
        let Line::Branch(_, label) = line else { continue };
        let (goal, to) = (*label, offsets[*label as usize] / STRETCH);
        // The islands on the way, from the goal's end; the last stretch and a half needs none.
        let on_the_way: Vec<u32> = if to > from { (from + 1..to).rev().collect() } else { (to + 2..=from).collect() };
        for island in on_the_way {
            *label = islands[island as usize].entry(goal).or_insert_with(|| (new_label(), *label)).0;
        }
    }
    if islands.iter().any(|island| island.len() > MAX_HOPS_ON_ISLAND) {
        return Err(PassError::Limit(format!("more than {MAX_HOPS_ON_ISLAND} long branches cross one point")));
    }
    for (stretch, line) in stretches.into_iter().zip(std::mem::take(lines)) {
        let hops = std::mem::take(&mut islands[stretch]);
        if !hops.is_empty() {
            let shore = new_label();
            lines.push(Line::Branch(Opcode::SBranch, shore));
            lines.extend(
                hops.into_values().flat_map(|(own, next)| [Line::Label(own), Line::Branch(Opcode::SBranch, next)]),
            );
            lines.push(Line::Label(shore));
        }
        lines.push(line);
    }
    Ok(label_offsets(lines, next_label as usize, target))
}
