//! Encodes a listing as bytes, with their relocations and annotations. Each instruction is validated on
//! the way.

use wavesmith_frontend::Diagnostic;
use wavesmith_frontend::ir::Declarations;
use wavesmith_isa::{Instruction, Opcode, Target};

use super::compiled::{FunctionCode, SymbolReference};
use super::line::{Line, SHORT_INSTRUCTION_BYTES, branch_immediate};
use super::listing::{Listing, illegal_instruction};
use super::pc_relative::PcRelativeSequence;
use crate::error::PassError;
use crate::mir::InlineAssembly;
use crate::post_ra::insertion::padding_instruction;
use crate::post_ra::vopd;

impl Listing<'_> {
    pub fn encode(&self, module: &Declarations) -> Result<FunctionCode, PassError> {
        let size = self.layout.size;
        let mut code = FunctionCode { size, bytes: Vec::with_capacity(size as usize), ..FunctionCode::default() };
        code.annotations.code_size = size;
        for &line in &self.lines {
            self.encode_line(line, module, &mut code)?;
        }
        assert_eq!(code.bytes.len(), size as usize, "branches were resolved with the right size for each line");
        Ok(code)
    }

    fn encode_line(&self, line: Line, module: &Declarations, code: &mut FunctionCode) -> Result<(), PassError> {
        let target = &self.function.target;
        let offset = code.bytes.len() as u32;
        match line {
            Line::Label(_) | Line::Source { .. } | Line::Step => {}
            Line::Notes(notes) => {
                code.annotations.entries.extend(notes.annotations(&self.function.arrays).map(|each| (offset, each)));
            }
            Line::Instruction { opcode, inst, .. } => append(&[inst.physical(opcode)], target, code)?,
            Line::Pair { first, second, .. } => {
                vopd::bundle(first, second, target)
                    .encode(target)
                    .map_err(illegal_instruction)?
                    .append_to(&mut code.bytes);
            }
            Line::Scattered { opcode, inst, .. } => {
                inst.bundle(opcode, target).encode(target).map_err(illegal_instruction)?.append_to(&mut code.bytes);
            }
            Line::Padding(opcode) => append(&[padding_instruction(opcode, 0, target).physical(opcode)], target, code)?,
            Line::Branch(opcode, label) => {
                let immediate = branch_immediate(offset, self.layout.offset_of(label)).expect("branches are relaxed");
                append(&[Instruction::new(opcode, &[], &[]).with_immediate(immediate as u16)], target, code)?;
            }
            Line::LongJump(label) => {
                let sequence = PcRelativeSequence::long_jump(self.distance_to(label, offset), target);
                append(&sequence.instructions, target, code)?;
            }
            Line::InlineAssembly { id, bytes } => {
                code.annotations.inline_assembly.push(offset..offset + bytes);
                append_inline_assembly(&self.function.assemblies[id], module, code)?;
            }
            Line::PreloadedEntry { bytes } => {
                // The branch takes one of the dwords, and skips the nops that fill the others.
                let nop_count = (bytes / SHORT_INSTRUCTION_BYTES - 1) as u16;
                append(&[Instruction::new(Opcode::SBranch, &[], &[]).with_immediate(nop_count)], target, code)?;
                append(&vec![Instruction::new(Opcode::SNop, &[], &[]); nop_count.into()], target, code)?;
            }
            Line::Address { result, symbol, addressing } => {
                let sequence = PcRelativeSequence::address(result, target);
                append(&sequence.instructions, target, code)?;
                code.references.extend(sequence.relocations(addressing).map(|literal| SymbolReference {
                    offset: u64::from(offset + literal.offset),
                    kind: literal.kind,
                    symbol,
                    addend: literal.addend.into(),
                }));
            }
        }
        Ok(())
    }
}

fn append(instructions: &[Instruction], target: &Target, code: &mut FunctionCode) -> Result<(), PassError> {
    for instruction in instructions {
        instruction.encode(target).map_err(illegal_instruction)?.append_to(&mut code.bytes);
    }
    Ok(())
}

fn append_inline_assembly(
    statement: &InlineAssembly,
    module: &Declarations,
    code: &mut FunctionCode,
) -> Result<(), PassError> {
    let start = code.bytes.len() as u64;
    code.bytes.extend_from_slice(&statement.bytes);
    for reference in &statement.references {
        let Some(symbol) = module.find_global(&reference.name) else {
            let message = format!("'{}' is not declared in the module", reference.name);
            return Err(PassError::Input(Diagnostic::new(statement.position, message)));
        };
        let offset = start + reference.offset;
        code.references.push(SymbolReference { offset, kind: reference.kind, symbol, addend: reference.addend });
    }
    Ok(())
}
