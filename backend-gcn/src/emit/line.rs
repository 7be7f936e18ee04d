//! The lines of a listing: labels and instructions, each of a known size.

use wavesmith_frontend::ir::GlobalId;
use wavesmith_isa::{Opcode, Register, Target};
use wavesmith_mc::object::SourceLine;

use super::pc_relative::{Addressing, PcRelativeSequence};
use crate::mir::{AssemblyId, Inst, Notes};

/// The size of a branch, of a wait and of `s_nop`.
pub const SHORT_INSTRUCTION_BYTES: u32 = 4;

/// The number of a label. Each block has the label with its own number, and branch relaxation adds higher ones.
pub type Label = u32;

#[derive(Clone, Copy)]
pub enum Line<'a> {
    Label(Label),
    /// The place in the source that the following instructions come from.
    Source {
        source: SourceLine,
        is_prologue_end: bool,
    },
    /// The start of one of the function's instructions or pairs, whose offset the debug information needs.
    Step,
    /// What the next instruction says to the emulator's checks.
    Notes(Notes),
    /// A real instruction other than a branch to a label.
    Instruction {
        opcode: Opcode,
        inst: &'a Inst,
        bytes: u32,
    },
    /// A VOPD pair.
    Pair {
        first: &'a Inst,
        second: &'a Inst,
        bytes: u32,
    },
    /// An image instruction with a scattered address.
    Scattered {
        opcode: Opcode,
        inst: &'a Inst,
        bytes: u32,
    },
    /// An instruction with an immediate of zero that computes nothing, and only avoids a bug or a hazard.
    Padding(Opcode),
    Branch(Opcode, Label),
    /// An unconditional jump of any length. It computes its target in VCC, and clobbers SCC.
    LongJump(Label),
    InlineAssembly {
        id: AssemblyId,
        bytes: u32,
    },
    /// A branch and the padding that it skips, up to where a kernel with preloaded arguments starts.
    PreloadedEntry {
        bytes: u32,
    },
    /// The sequence that computes the address of a symbol, or of its entry in the global offset table.
    Address {
        result: Register,
        symbol: GlobalId,
        addressing: Addressing,
    },
}

impl Line<'_> {
    /// The size of the line's encoding in bytes.
    pub fn size(&self, target: &Target) -> u32 {
        match *self {
            Line::Label(_) | Line::Source { .. } | Line::Step | Line::Notes(_) => 0,
            Line::Branch(..) | Line::Padding(_) => SHORT_INSTRUCTION_BYTES,
            Line::LongJump(_) => PcRelativeSequence::long_jump(0, target).size(),
            Line::Address { result, .. } => PcRelativeSequence::address(result, target).size(),
            Line::Instruction { bytes, .. }
            | Line::Pair { bytes, .. }
            | Line::Scattered { bytes, .. }
            | Line::InlineAssembly { bytes, .. }
            | Line::PreloadedEntry { bytes } => bytes,
        }
    }
}

/// Each line, with its offset in bytes from the first.
pub fn with_offsets<'a>(lines: &[Line<'a>], target: &Target) -> impl Iterator<Item = (u32, Line<'a>)> {
    let mut next_offset = 0;
    lines.iter().map(move |&line| {
        let offset = next_offset;
        next_offset += line.size(target);
        (offset, line)
    })
}

/// The immediate of a branch from one offset to another, or `None` if that is out of its range. The immediate counts
/// dwords from the instruction after the branch.
pub fn branch_immediate(from: u32, to: u32) -> Option<i16> {
    i16::try_from((i64::from(to) - i64::from(from + SHORT_INSTRUCTION_BYTES)) / 4).ok()
}

/// Where the labels of a listing lie.
pub struct Layout {
    label_offsets: Vec<u32>,
    /// The size of all the lines in bytes.
    pub size: u32,
}

impl Layout {
    /// Lays out lines whose labels are all below `label_count`, each with the size that `size_of` gives.
    pub fn of(lines: &[Line], label_count: u32, size_of: impl Fn(&Line) -> u32) -> Layout {
        let mut layout = Layout { label_offsets: vec![0; label_count as usize], size: 0 };
        for line in lines {
            match *line {
                Line::Label(label) => layout.label_offsets[label as usize] = layout.size,
                _ => layout.size += size_of(line),
            }
        }
        layout
    }

    pub fn offset_of(&self, label: Label) -> u32 {
        self.label_offsets[label as usize]
    }

    pub fn label_count(&self) -> u32 {
        self.label_offsets.len() as u32
    }
}
