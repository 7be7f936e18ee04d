//! Prints a listing as assembly text, with the labels and comments that `llc` writes. Each instruction is validated
//! first.

use std::fmt::{self, Formatter};

use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_isa::{KernelDescriptor, Opcode, Register};
use wavesmith_mc::object::SourceLine;

use super::compiled::FunctionCode;
use super::line::{Label, Line, with_offsets};
use super::listing::{Listing, illegal_instruction};
use super::pc_relative::{Addressing, PcRelativeSequence};
use super::symbols::{quoted, string_literal, symbol_name};
use crate::error::PassError;
use crate::mir::{BlockId, Inst, Purpose};
use crate::options::OutputFlags;
use crate::post_ra::insertion::padding_instruction;
use crate::post_ra::vopd;

/// The column at which `llc` starts a comment.
pub const COMMENT_COLUMN: usize = 40;

impl Listing<'_> {
    pub fn print(&self, module: &Declarations, flags: OutputFlags) -> Result<FunctionCode, PassError> {
        let target = &self.function.target;
        for &line in &self.lines {
            let validity = match line {
                Line::Instruction { opcode, inst, .. } => inst.physical(opcode).validate(target),
                Line::Pair { first, second, .. } => vopd::bundle(first, second, target).validate(target),
                _ => Ok(()),
            };
            validity.map_err(illegal_instruction)?;
        }
        let encoded = flags.shows_encodings.then(|| self.encode(module)).transpose()?.map(|code| code.bytes);
        let text = fmt::from_fn(|out| self.write_lines(out, module, encoded.as_deref())).to_string();
        Ok(FunctionCode { size: self.layout.size, text, ..FunctionCode::default() })
    }

    /// Writes the function. If its `encoded` bytes are given, each instruction gets its own in a comment.
    fn write_lines(&self, out: &mut Formatter, module: &Declarations, encoded: Option<&[u8]>) -> fmt::Result {
        let target = &self.function.target;
        let function_number = self.function.number;
        let mut is_branch_target = vec![false; self.layout.label_count() as usize];
        for line in &self.lines {
            if let Line::Branch(_, label) | Line::LongJump(label) = *line {
                is_branch_target[label as usize] = true;
            }
        }
        for (offset, line) in with_offsets(&self.lines, target) {
            let bytes = encoded.map(|code| &code[offset as usize..][..line.size(target) as usize]);
            let encoding = encoding_comment(bytes);
            match line {
                Line::Label(label) if is_branch_target[label as usize] => {
                    self.write_label(out, label, &format!(".LBB{function_number}_{label}:"))?;
                }
                Line::Label(label) => self.write_unreferenced_label(out, label)?,
                Line::Source { source: SourceLine { file, line, column }, is_prologue_end } => {
                    let flags = if is_prologue_end { " prologue_end" } else { "" };
                    // The assembler numbers files from 1.
                    writeln!(out, "\t.loc\t{} {line} {column}{flags}", file + 1)?;
                }
                Line::Step | Line::Notes(_) => {}
                Line::Instruction { opcode, inst, .. } => {
                    writeln!(
                        out,
                        "\t{}{encoding}{}",
                        inst.physical(opcode).display(target),
                        spill_comment(inst, opcode)
                    )?;
                }
                Line::Pair { first, second, .. } => {
                    writeln!(out, "\t{}{encoding}", vopd::bundle(first, second, target).display(target))?
                }
                Line::Scattered { opcode, inst, .. } => {
                    writeln!(out, "\t{}{encoding}", inst.bundle(opcode, target).display(target))?;
                }
                Line::Padding(opcode) => {
                    writeln!(
                        out,
                        "\t{}{encoding}",
                        padding_instruction(opcode, 0, target).physical(opcode).display(target)
                    )?;
                }
                Line::Branch(opcode, label) => {
                    writeln!(out, "\t{} .LBB{function_number}_{label}{encoding}", opcode.info().mnemonic)?;
                }
                Line::LongJump(label) => self.write_long_jump(out, offset, label)?,
                Line::InlineAssembly { id, .. } => {
                    writeln!(out, "\t;;#ASMSTART\n\t{}\n\t;;#ASMEND", self.function.assemblies[id].text)?;
                }
                Line::PreloadedEntry { .. } => {
                    writeln!(out, "\ts_branch .Lpreloaded{function_number}")?;
                    writeln!(out, "\t.p2align\t{}", KernelDescriptor::PRELOAD_ENTRY_OFFSET.ilog2())?;
                    writeln!(out, ".Lpreloaded{function_number}:")?;
                }
                Line::Address { result, symbol, addressing } => {
                    self.write_address(out, result, &self.symbol_operand(module, symbol), addressing)?;
                }
            }
        }
        Ok(())
    }

    /// Writes a label's text, with a comment if it starts a loop.
    fn write_label(&self, out: &mut Formatter, label: Label, text: &str) -> fmt::Result {
        match self.function.blocks.get(BlockId::from_u32(label)) {
            Some(block) if block.is_loop_header() => {
                writeln!(out, "{text:COMMENT_COLUMN$}; =>This Loop Header: Depth={}", block.loop_depth)
            }
            _ => writeln!(out, "{text}"),
        }
    }

    /// A label that no branch names is only a comment, and is left out if its block is empty.
    fn write_unreferenced_label(&self, out: &mut Formatter, label: Label) -> fmt::Result {
        if self.function.blocks.get(BlockId::from_u32(label)).is_some_and(|block| block.insts.is_empty()) {
            return Ok(());
        }
        self.write_label(out, label, &format!("; %bb.{label}:"))
    }

    /// Writes a long jump that starts at `offset`. The low half of its distance is left to the assembler.
    fn write_long_jump(&self, out: &mut Formatter, offset: u32, label: Label) -> fmt::Result {
        let target = &self.function.target;
        let function_number = self.function.number;
        let pc_label = format!(".Ljump{function_number}_{offset}");
        let low_distance = format!("(.LBB{function_number}_{label}-{pc_label})&{}", u32::MAX);
        for instruction in &PcRelativeSequence::long_jump(self.distance_to(label, offset), target).instructions {
            let text = instruction.display(target);
            match instruction.opcode {
                Opcode::SGetpcB64 => writeln!(out, "\t{text}\n{pc_label}:")?,
                Opcode::SAddU32 => writeln!(out, "\t{}", text.with_symbol(&low_distance))?,
                _ => writeln!(out, "\t{text}")?,
            }
        }
        Ok(())
    }

    /// A symbol as an instruction's operand. It is put in quotes if it would be read as a register or as `off`.
    fn symbol_operand(&self, module: &Declarations, symbol: GlobalId) -> String {
        let name = symbol_name(module, symbol);
        if name == "off" || wavesmith_mc::register_named(&name, self.function.target).is_some() {
            string_literal(&name).to_string()
        } else {
            quoted(&name).to_string()
        }
    }

    fn write_address(
        &self,
        out: &mut Formatter,
        result: Register,
        symbol: &str,
        addressing: Addressing,
    ) -> fmt::Result {
        let target = &self.function.target;
        let sequence = PcRelativeSequence::address(result, target);
        let mut relocations = sequence.relocations(addressing).into_iter();
        for instruction in &sequence.instructions {
            let text = instruction.display(target);
            if instruction.literal().is_some() {
                let relocation = relocations.next().expect("each literal has a relocation");
                let expression = format!("{symbol}@{}+{}", relocation.specifier, relocation.addend);
                writeln!(out, "\t{}", text.with_symbol(&expression))?;
            } else {
                writeln!(out, "\t{text}")?;
            }
        }
        Ok(())
    }
}

/// The comment that gives an instruction's bytes, or nothing.
fn encoding_comment(bytes: Option<&[u8]>) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let Some(bytes) = bytes else { return Ok(()) };
        let bytes: Vec<String> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
        write!(out, " ; encoding: [{}]", bytes.join(","))
    })
}

/// The comment with which `llc` marks a spill to scratch or a reload from it, or nothing.
fn spill_comment(inst: &Inst, opcode: Opcode) -> &'static str {
    match inst.purpose {
        _ if !opcode.format().is_vector_memory() => "",
        Purpose::Spill => " ; 4-byte Folded Spill",
        Purpose::Reload => " ; 4-byte Folded Reload",
        _ => "",
    }
}
