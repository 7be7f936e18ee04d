//! Lets a branch go further than its 16-bit immediate reaches, like LLVM's `BranchRelaxation`.
//!
//! It needs the size of every line. A long branch normally hops over *islands*: groups of `s_branch` that are put into
//! the code at regular distances. That takes no register, and so can be done last. But an island needs a branch for
//! every target beyond it, so a function with very many blocks keeps VCC free instead, and jumps through that.
//!
//! Afterwards every branch is in range, and none has the distance that `Features::BRANCH_63_BUG` gets wrong.

use std::collections::BTreeMap;

use wavesmith_isa::{Features, Hazards, Opcode, Target};

use super::line::{Label, Layout, Line, SHORT_INSTRUCTION_BYTES, branch_immediate, with_offsets};
use crate::error::PassError;
use crate::mir::Function;
use crate::post_ra::branches::inverted_branch;

/// The bytes of code between two islands.
const ISLAND_SPACING: u32 = 32 << 10;
/// A branch of up to this many bytes does not hop. That is half its range, which leaves room for the islands it passes.
const LONGEST_DIRECT_BRANCH: u32 = 2 * ISLAND_SPACING;

/// Rewrites the lines of a function, and returns their final layout.
pub fn relax_branches(lines: &mut Vec<Line>, function: &Function) -> Result<Layout, PassError> {
    let target = &function.target;
    let layout = pad_and_lay_out(lines, function.blocks.len() as u32, target);
    if all_branches_reach(lines, &layout, target) {
        return Ok(layout);
    }
    let mut labels = LabelCounter(layout.label_count());
    if function.jumps_through_vcc() {
        insert_long_jumps(lines, &mut labels, target);
    } else {
        insert_islands(lines, &layout, &mut labels, target);
    }
    let layout = pad_and_lay_out(lines, labels.0, target);
    if !all_branches_reach(lines, &layout, target) {
        return Err(PassError::Limit("a branch cannot get past a huge statement of inline assembly".to_owned()));
    }
    Ok(layout)
}

/// The number of labels so far.
struct LabelCounter(u32);

impl LabelCounter {
    fn new_label(&mut self) -> Label {
        self.0 += 1;
        self.0 - 1
    }
}

fn pad_and_lay_out(lines: &mut Vec<Line>, label_count: u32, target: &Target) -> Layout {
    if target.has(Features::BRANCH_63_BUG) {
        avoid_branch_63_bug(lines, label_count, target);
    }
    Layout::of(lines, label_count, |line| line.size(target))
}

fn all_branches_reach(lines: &[Line], layout: &Layout, target: &Target) -> bool {
    // A branch's immediate counts dwords, so in a function this small every branch reaches.
    let fits_branch_range = layout.size < 4 * i16::MAX as u32;
    fits_branch_range
        || with_offsets(lines, target).all(|(offset, line)| match line {
            Line::Branch(_, label) => branch_immediate(offset, layout.offset_of(label)).is_some(),
            _ => true,
        })
}

/// Puts an `s_nop` after each branch over exactly 63 dwords. The lines are visited from the last to the first, so that
/// a nop never changes the distance of a forward branch that has been checked.
fn avoid_branch_63_bug(lines: &mut Vec<Line>, label_count: u32, target: &Target) {
    const FAULTY_DISTANCE: u32 = 63 * 4;
    let mut bytes_after_label: Vec<Option<u32>> = vec![None; label_count as usize];
    let mut bytes_after = 0;
    for line in std::mem::take(lines).into_iter().rev() {
        match line {
            Line::Label(label) => bytes_after_label[label as usize] = Some(bytes_after),
            Line::Branch(_, label) => {
                let forward_distance = bytes_after_label[label as usize].map(|after_label| bytes_after - after_label);
                if forward_distance == Some(FAULTY_DISTANCE) {
                    lines.push(Line::Padding(Opcode::SNop));
                    bytes_after += SHORT_INSTRUCTION_BYTES;
                }
            }
            _ => {}
        }
        bytes_after += line.size(target);
        lines.push(line);
    }
    lines.reverse();
}

/// Replaces each branch that might be out of range with a long jump, which an inverted branch skips if the original was
/// conditional. Distances are measured as if every branch were replaced, so one pass is enough.
fn insert_long_jumps(lines: &mut Vec<Line>, labels: &mut LabelCounter, target: &Target) {
    let jump_bytes = Line::LongJump(0).size(target);
    let worst_size = |line: &Line| line.size(target) + if matches!(line, Line::Branch(..)) { jump_bytes } else { 0 };
    let worst_layout = Layout::of(lines, labels.0, worst_size);
    let mut offset = 0;
    for line in std::mem::take(lines) {
        match line {
            Line::Branch(opcode, label) if branch_immediate(offset, worst_layout.offset_of(label)).is_none() => {
                let after_jump = labels.new_label();
                lines.extend(inverted_branch(opcode).map(|inverted| Line::Branch(inverted, after_jump)));
                lines.extend([Line::LongJump(label), Line::Label(after_jump)]);
            }
            _ => lines.push(line),
        }
        offset += worst_size(&line);
    }
}

/// One `s_branch` of an island.
#[derive(Clone, Copy)]
struct Hop {
    /// The label of the `s_branch` itself.
    label: Label,
    /// Where it leads: to a hop of the next island, or to the final target.
    next: Label,
}

/// The hops of an island, by their final targets. All branches to one target share a hop.
type Island = BTreeMap<Label, Hop>;

/// The offsets at which an island may be put. The first is zero, and is never used.
fn island_offsets(lines: &[Line], target: &Target) -> Vec<u32> {
    let mut offsets = vec![0];
    let mut next_due = ISLAND_SPACING;
    // An island must not split a clause.
    let mut left_in_clause = 0u16;
    for (offset, line) in with_offsets(lines, target) {
        if offset >= next_due && left_in_clause == 0 {
            offsets.push(offset);
            next_due = offset + ISLAND_SPACING;
        }
        match line {
            Line::Instruction { opcode: Opcode::SClause, inst, .. } => left_in_clause = inst.modifiers.immediate + 1,
            Line::Instruction { .. } => left_in_clause = left_in_clause.saturating_sub(1),
            _ => {}
        }
    }
    offsets
}

/// Sends each long branch over a hop on every island between it and its target.
fn insert_islands(lines: &mut Vec<Line>, layout: &Layout, labels: &mut LabelCounter, target: &Target) {
    let line_offsets: Vec<u32> = with_offsets(lines, target).map(|(offset, _)| offset).collect();
    let island_offsets = island_offsets(lines, target);
    let island_before = |offset: u32| island_offsets.partition_point(|&island| island <= offset) - 1;
    let mut islands = vec![Island::new(); island_offsets.len()];
    for (&offset, line) in line_offsets.iter().zip(lines.iter_mut()) {
        let Line::Branch(_, label) = line else { continue };
        let final_target = *label;
        let target_offset = layout.offset_of(final_target);
        if offset.abs_diff(target_offset) <= LONGEST_DIRECT_BRANCH {
            continue;
        }
        // The chain of hops is built from the target back to the branch.
        let (from, to) = (island_before(offset), island_before(target_offset));
        let crossed: Vec<usize> = if to > from { (from + 1..=to).rev().collect() } else { (to + 1..=from).collect() };
        for island in crossed {
            let hop =
                islands[island].entry(final_target).or_insert_with(|| Hop { label: labels.new_label(), next: *label });
            *label = hop.label;
        }
    }
    for (offset, line) in line_offsets.into_iter().zip(std::mem::take(lines)) {
        let island = std::mem::take(&mut islands[island_before(offset)]);
        if !island.is_empty() {
            push_island(lines, island, labels.new_label(), target);
        }
        lines.push(line);
    }
}

/// Appends an island, with a branch that takes the code before it to the label `after`.
fn push_island(lines: &mut Vec<Line>, island: Island, after: Label, target: &Target) {
    // The new branch may come between an access to LDS and one to vector memory.
    if target.has_hazard(Hazards::LDS_BRANCH_VMEM_WAR) {
        lines.push(Line::Padding(Opcode::SWaitcntVscnt));
    }
    lines.push(Line::Branch(Opcode::SBranch, after));
    for hop in island.into_values() {
        lines.extend([Line::Label(hop.label), Line::Branch(Opcode::SBranch, hop.next)]);
    }
    lines.push(Line::Label(after));
}
