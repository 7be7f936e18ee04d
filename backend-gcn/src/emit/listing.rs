//! Flattens a finished function into a listing: labels and instructions at their final offsets.
//!
//! It needs a function that has passed the whole pipeline. Encoding and printing both read the listing, so they agree
//! on every instruction and every branch.

use wavesmith_frontend::ir::{Declarations, GlobalId, Metadata};
use wavesmith_isa::{Flags, IllegalInstruction, KernelDescriptor};
use wavesmith_mc::object::{LineRow, SourceLine};

use super::branch_relaxation::relax_branches;
use super::line::{Label, Layout, Line, with_offsets};
use super::pc_relative::Addressing;
use crate::debug_info::{FunctionDebugInfo, PlacedCode};
use crate::error::PassError;
use crate::mir::{Function, Inst, Marks, Notes, Op, Operand, Purpose};
use crate::program::Program;

/// The size of a VOPD pair, without and with the literal that its halves may share.
const PAIR_BYTES: u32 = 8;
const PAIR_WITH_LITERAL_BYTES: u32 = 12;

pub struct Listing<'a> {
    pub(super) function: &'a Function,
    pub(super) lines: Vec<Line<'a>>,
    pub(super) layout: Layout,
}

impl<'a> Listing<'a> {
    pub fn of(function: &'a Function, program: &Program) -> Result<Listing<'a>, PassError> {
        let mut lines = Vec::with_capacity(function.size() + function.blocks.len());
        let has_debug_info = program.has_debug_info();
        // A function starts at no line, so that it does not inherit the last line of the one before.
        let mut current_source = SourceLine::default();
        let mut current_location = Metadata::EMPTY_TUPLE;
        let mut is_in_prologue = true;
        if has_debug_info {
            lines.push(Line::Source { source: current_source, is_prologue_end: false });
        }
        for (id, block) in function.blocks.iter() {
            lines.push(Line::Label(id.as_u32()));
            for group in block.issue_groups() {
                let location = group[0].location;
                if has_debug_info {
                    lines.push(Line::Step);
                    if std::mem::replace(&mut current_location, location) != location
                        && let Some(source) = program.source_lines.resolve(program.module, location)
                        && std::mem::replace(&mut current_source, source) != source
                    {
                        let is_prologue_end = source.line > 0 && std::mem::take(&mut is_in_prologue);
                        lines.push(Line::Source { source, is_prologue_end });
                    }
                }
                if program.has_annotations {
                    lines.extend(notes_of(&group[0]).map(Line::Notes));
                }
                lines.push(match group {
                    [Inst { op: Op::FallThrough, .. }] => continue,
                    [inst] => line_of(function, inst, &lines)?,
                    [first, second] => line_of_pair(first, second),
                    _ => return Err(PassError::Internal("more than two instructions are paired".to_owned())),
                });
            }
        }
        let layout = relax_branches(&mut lines, function)?;
        Ok(Listing { function, lines, layout })
    }

    pub fn debug_info(&self, module: &Declarations, id: GlobalId) -> FunctionDebugInfo {
        let mut starts = Vec::new();
        let mut rows = Vec::new();
        for (offset, line) in with_offsets(&self.lines, &self.function.target) {
            match line {
                Line::Step => starts.push(offset),
                Line::Source { source, is_prologue_end } => {
                    rows.push(LineRow { offset: offset.into(), source, is_statement: true, is_prologue_end });
                }
                _ => {}
            }
        }
        let has_islands = self.layout.label_count() as usize > self.function.blocks.len();
        FunctionDebugInfo::new(
            module,
            id,
            &PlacedCode::new(self.function, &starts, self.layout.size, has_islands),
            rows,
        )
    }

    /// The distance in bytes from an offset to a label.
    pub(super) fn distance_to(&self, label: Label, from: u32) -> i64 {
        i64::from(self.layout.offset_of(label)) - i64::from(from)
    }
}

fn notes_of(inst: &Inst) -> Option<Notes> {
    let mut notes = inst.notes;
    if inst.flags().contains(Flags::ATOMIC) {
        notes.marks |= Marks::ATOMIC;
    }
    notes.marks.set(Marks::SPILL, inst.purpose == Purpose::Spill);
    notes.marks.set(Marks::RELOAD, inst.purpose == Purpose::Reload);
    (notes != Notes::default()).then_some(notes)
}

/// The line of one instruction, which follows the `earlier` lines.
fn line_of<'a>(function: &Function, inst: &'a Inst, earlier: &[Line]) -> Result<Line<'a>, PassError> {
    let target = &function.target;
    Ok(match (inst.op, inst.defs[0], inst.uses[0]) {
        (Op::Real(opcode), _, Operand::Block(block)) => Line::Branch(opcode, block.as_u32()),
        (Op::Real(opcode), ..) if inst.scattered_address().is_some() => {
            let encoded = inst.bundle(opcode, target).encode(target).map_err(illegal_instruction)?;
            Line::Scattered { opcode, inst, bytes: size_of_val(encoded.words()) as u32 }
        }
        (Op::Real(opcode), ..) => Line::Instruction { opcode, inst, bytes: inst.physical(opcode).size(target) },
        (Op::InlineAssembly, ..) if let Some(id) = inst.assembly() => {
            Line::InlineAssembly { id, bytes: function.assemblies[id].bytes.len() as u32 }
        }
        (Op::PreloadedEntry, ..) => {
            let offset: u32 = earlier.iter().map(|line| line.size(target)).sum();
            let entry = KernelDescriptor::PRELOAD_ENTRY_OFFSET as u32;
            assert!(offset < entry, "the loads of preloaded arguments end before the entry that skips them");
            Line::PreloadedEntry { bytes: entry - offset }
        }
        (Op::Address | Op::TableAddress, Operand::Reg(result), Operand::Symbol(symbol)) => {
            let addressing = if inst.op == Op::Address { Addressing::Direct } else { Addressing::GotEntry };
            Line::Address { result: result.register(), symbol, addressing }
        }
        _ => return Err(PassError::Internal(format!("`{}` was not lowered", function.display(inst)))),
    })
}

fn line_of_pair<'a>(first: &'a Inst, second: &'a Inst) -> Line<'a> {
    let has_literal = first.uses.iter().chain(&second.uses).any(|source| matches!(source, Operand::Literal(_)));
    Line::Pair { first, second, bytes: if has_literal { PAIR_WITH_LITERAL_BYTES } else { PAIR_BYTES } }
}

/// An instruction that cannot be encoded is the compiler's fault.
pub(super) fn illegal_instruction(fault: IllegalInstruction) -> PassError {
    PassError::Internal(fault.to_string())
}
