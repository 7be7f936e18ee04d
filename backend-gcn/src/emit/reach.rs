//! Lets a branch go further than its 16 bits reach.
//!
//! It hops over islands of `s_branch`, which needs no register and so can be done last. As each island has a branch for
//! every target beyond it, a function of very many blocks keeps VCC free instead, and computes the address there.

use std::collections::BTreeMap;

use wavesmith_isa::{Family, Features, Opcode, Target};

use super::listing::Line;
use crate::error::PassError;
use crate::mir::Function;
use crate::post_ra::branches::opposite;

/// Bytes of code between islands. A branch of up to two of these is left alone, and has as much again to grow by.
const STRETCH: u32 = 32 << 10;

/// In dwords, from the instruction after the branch.
pub fn distance(branch: u32, target: u32) -> i64 {
    (i64::from(target) - i64::from(branch) - 4) / 4
}

/// Each line with its offset.
pub fn placed<'a, 'b>(lines: &'a [Line<'b>], target: &'a Target) -> impl Iterator<Item = (u32, &'a Line<'b>)> {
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

fn is_within_reach(lines: &[Line], offsets: &[u32], target: &Target) -> bool {
    let reaches = |(offset, line): (u32, &Line)| match *line {
        Line::Branch(_, label) => i16::try_from(distance(offset, offsets[label as usize])).is_ok(),
        _ => true,
    };
    offsets[offsets.len() - 1] < 4 * i16::MAX as u32 || placed(lines, target).all(reaches)
}

/// Lengthens each branch over 63 dwords. Going backwards, no padding changes a forward branch that has been seen.
fn avoid_faulty_distance(lines: &mut Vec<Line>, labels: usize, target: &Target) {
    const FAULTY_BYTES: u32 = 63 * 4;
    if !target.has(Features::BRANCH_63_BUG) {
        return;
    }
    let (mut before_end, mut remaining) = (vec![None; labels], 0);
    for line in std::mem::take(lines).into_iter().rev() {
        match line {
            Line::Label(label) => before_end[label as usize] = Some(remaining),
            Line::Branch(_, label)
                if before_end[label as usize].is_some_and(|rest| remaining - rest == FAULTY_BYTES) =>
            {
                lines.push(Line::Idle(Opcode::SNop));
                remaining += 4;
            }
            _ => {}
        }
        remaining += line.size(target);
        lines.push(line);
    }
    lines.reverse();
}

/// Returns the offset of each label, and last the function's size.
pub fn bring_within_reach(lines: &mut Vec<Line>, function: &Function) -> Result<Vec<u32>, PassError> {
    let (labels, target) = (function.blocks.len(), &function.target);
    avoid_faulty_distance(lines, labels, target);
    let offsets = label_offsets(lines, labels, target);
    if is_within_reach(lines, &offsets, target) {
        return Ok(offsets);
    }
    let add = if function.jumps_through_vcc() { add_jumps } else { add_islands };
    let labels = add(lines, &offsets, target);
    avoid_faulty_distance(lines, labels as usize, target);
    let offsets = label_offsets(lines, labels as usize, target);
    match is_within_reach(lines, &offsets, target) {
        true => Ok(offsets),
        false => Err(PassError::Limit("a branch cannot get past a huge statement of inline assembly".to_owned())),
    }
}

/// Gives the new number of labels.
fn add_jumps(lines: &mut Vec<Line>, offsets: &[u32], target: &Target) -> u32 {
    // The offsets of the labels, should every branch become a jump.
    let (mut furthest, mut labels) = (offsets.to_vec(), offsets.len() as u32 - 1);
    let jump_bytes = Line::Jump(0).size(target);
    let grown = |offset: u32, line: &Line| {
        offset + line.size(target) + if matches!(line, Line::Branch(..)) { jump_bytes } else { 0 }
    };
    lines.iter().fold(0, |offset, line| {
        if let Line::Label(label) = *line {
            furthest[label as usize] = offset;
        }
        grown(offset, line)
    });
    std::mem::take(lines).into_iter().fold(0, |offset, line| {
        match line {
            Line::Branch(opcode, label) if i16::try_from(distance(offset, furthest[label as usize])).is_err() => {
                lines.extend(opposite(opcode).map(|opposite| Line::Branch(opposite, labels)));
                lines.extend([Line::Jump(label), Line::Label(labels)]);
                labels += 1;
            }
            _ => lines.push(line),
        }
        grown(offset, &line)
    });
    labels
}

/// Gives the new number of labels.
fn add_islands(lines: &mut Vec<Line>, offsets: &[u32], target: &Target) -> u32 {
    let starts: Vec<u32> = placed(lines, target).map(|(offset, _)| offset).collect();
    let mut shores = vec![0];
    // No island splits a clause.
    let mut clause_left = 0u16;
    for (&start, line) in starts.iter().zip(lines.iter()) {
        shores.extend((start >= shores[shores.len() - 1] + STRETCH && clause_left == 0).then_some(start));
        clause_left = match *line {
            Line::Instruction(Opcode::SClause, inst, _) => inst.modifiers.immediate + 1,
            Line::Instruction(..) => clause_left.saturating_sub(1),
            _ => clause_left,
        };
    }
    let stretch_of = |offset: u32| shores.partition_point(|&shore| shore <= offset) - 1;

    // Island `n` stands before stretch `n`. Each maps a final label to its hop's own label and next label.
    let mut islands: Vec<BTreeMap<u32, (u32, u32)>> = vec![BTreeMap::new(); shores.len()];
    let mut labels = offsets.len() as u32 - 1;
    let mut new_label = || {
        labels += 1;
        labels - 1
    };
    for (&start, line) in starts.iter().zip(lines.iter_mut()) {
        let Line::Branch(_, label) = line else { continue };
        let (goal, end) = (*label, offsets[*label as usize]);
        if start.abs_diff(end) <= 2 * STRETCH {
            continue;
        }
        let (from, to) = (stretch_of(start), stretch_of(end));
        let from_the_goal: Vec<usize> =
            if to > from { (from + 1..=to).rev().collect() } else { (to + 1..=from).collect() };
        for island in from_the_goal {
            *label = islands[island].entry(goal).or_insert_with(|| (new_label(), *label)).0;
        }
    }
    for (start, line) in starts.into_iter().zip(std::mem::take(lines)) {
        let hops = std::mem::take(&mut islands[stretch_of(start)]);
        if !hops.is_empty() {
            // On gfx10.1 a branch may not come between LDS and vector memory without this.
            lines.extend((target.family() == Family::Gfx10).then_some(Line::Idle(Opcode::SWaitcntVscnt)));
            let beyond = new_label();
            lines.push(Line::Branch(Opcode::SBranch, beyond));
            lines.extend(
                hops.into_values().flat_map(|(own, next)| [Line::Label(own), Line::Branch(Opcode::SBranch, next)]),
            );
            lines.push(Line::Label(beyond));
        }
        lines.push(line);
    }
    labels
}
