//! A function as a flat list of labels and instructions, and that list as bytes or as text.

use std::fmt::{self, Write};

use cranelift_entity::EntityRef;
use wavesmith_frontend::Diagnostic;
use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_isa::{Bundle, IllegalInstruction, Instruction, KernelDescriptor, Opcode, Register, Target};

use super::globals::{quoted, string_literal, symbol_name};
use super::reach;
use super::relative::Sequence;
use crate::error::PassError;
use crate::mir::{self, AssemblyId, Function, Op, Purpose};
use crate::post_ra::{idle_instruction, vopd};
use crate::program::Program;
use wavesmith_mc::object::{LineRow, SourceLine};

/// The column at which llc starts a comment.
pub const COMMENT_COLUMN: usize = 40;

#[derive(Clone, Copy)]
pub enum Line<'a> {
    /// Labels below the number of blocks are the blocks'.
    Label(u32),
    /// Where the instructions that follow came from.
    Source(SourceLine),
    /// A real one, and its size.
    Instruction(Opcode, &'a mir::Inst, u32),
    /// Two that are issued as one, and their size.
    Pair(&'a [mir::Inst], u32),
    /// One that only gets round a fault of the hardware.
    Idle(Opcode),
    Branch(Opcode, u32),
    /// To a label at any distance, through VCC and SCC.
    Jump(u32),
    /// A statement of inline assembly, and its size.
    Assembly(AssemblyId, u32),
    /// A branch over padding, this many bytes in all, to where a kernel with preloaded arguments starts.
    PreloadedEntry(u32),
    /// `s_getpc_b64` and the two additions that must follow it at once.
    Address {
        result: Register,
        symbol: GlobalId,
        through_table: bool,
    },
}

impl Line<'_> {
    pub fn size(&self, target: &Target) -> u32 {
        match self {
            Line::Label(_) | Line::Source(_) => 0,
            Line::Branch(..) | Line::Idle(_) => 4,
            Line::Jump(_) => Sequence::jump(0, target).size(target),
            Line::Instruction(.., size)
            | Line::Pair(_, size)
            | Line::Assembly(_, size)
            | Line::PreloadedEntry(size) => *size,
            Line::Address { result, .. } => Sequence::address(*result, target).size(target),
        }
    }
}

fn bundle(pair: &[mir::Inst]) -> Bundle {
    vopd::bundle(&pair[0], &pair[1]).expect("only real instructions are paired")
}

fn illegal(fault: IllegalInstruction) -> PassError {
    PassError::Internal(fault.to_string())
}

/// A reference from code to a symbol.
pub struct Reference {
    pub offset: u64,
    pub kind: u32,
    pub symbol: GlobalId,
    pub addend: i64,
}

/// A function's instructions, in the form that the output needs.
#[derive(Default)]
pub struct Code {
    pub size: u32,
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
    pub line_rows: Vec<LineRow>,
    pub text: String,
}

pub struct Listing<'a> {
    function: &'a Function,
    lines: Vec<Line<'a>>,
    /// The offset of each label, and last the function's size.
    offsets: Vec<u32>,
}

impl<'a> Listing<'a> {
    pub fn of(function: &'a Function, program: &Program) -> Result<Listing<'a>, PassError> {
        let mut lines = Vec::with_capacity(function.blocks.values().map(|block| block.insts.len() + 1).sum());
        let (has_sources, mut source) = (!program.source_lines.files.is_empty(), SourceLine::default());
        lines.extend(has_sources.then_some(Line::Source(source)));
        for (id, block) in function.blocks.iter() {
            lines.push(Line::Label(id.as_u32()));
            for group in block.insts.chunk_by(|first, _| first.purpose == Purpose::Paired) {
                let inst = &group[0];
                if has_sources
                    && let Some(own) = program.source_lines.resolve(program.module, inst.location)
                    && std::mem::replace(&mut source, own) != own
                {
                    lines.push(Line::Source(own));
                }
                lines.push(match (inst.op, inst.defs[0], inst.uses[0]) {
                    _ if let Some(id) = inst.assembly() => {
                        Line::Assembly(id, function.assemblies[id].bytes.len() as u32)
                    }
                    _ if let [first, second] = group => Line::Pair(
                        group,
                        8 + 4 * u32::from(
                            [first, second]
                                .iter()
                                .any(|each| each.uses.iter().any(|source| matches!(source, mir::Operand::Literal(_)))),
                        ),
                    ),
                    (Op::PreloadedEntry, ..) => {
                        let before: u32 = lines.iter().map(|line| line.size(&function.target)).sum();
                        Line::PreloadedEntry(KernelDescriptor::PRELOAD_ENTRY_OFFSET as u32 - before)
                    }
                    (Op::Real(opcode), _, mir::Operand::Block(target)) => Line::Branch(opcode, target.as_u32()),
                    (Op::Real(opcode), ..) => {
                        Line::Instruction(opcode, inst, inst.physical(opcode).size(&function.target))
                    }
                    (op, mir::Operand::Reg(result), mir::Operand::Symbol(symbol)) => {
                        Line::Address { result: result.register(), symbol, through_table: op == Op::TableAddress }
                    }
                    _ => return Err(PassError::Internal(format!("`{}` was not lowered", function.display(inst)))),
                });
            }
        }
        let offsets = reach::bring_within_reach(&mut lines, function)?;
        Ok(Listing { function, lines, offsets })
    }

    fn size(&self) -> u32 {
        self.offsets[self.offsets.len() - 1]
    }

    pub fn encode(&self, module: &Declarations) -> Result<Code, PassError> {
        let mut code = Code { size: self.size(), bytes: Vec::with_capacity(self.size() as usize), ..Code::default() };
        for line in &self.lines {
            let start = code.bytes.len() as u32;
            let target = &self.function.target;
            let mut append = |instruction: &Instruction| {
                instruction.encode(target).map(|encoded| encoded.append_to(&mut code.bytes)).map_err(illegal)
            };
            match *line {
                Line::Label(_) => {}
                Line::Source(source) => code.line_rows.push(LineRow { offset: start.into(), source }),
                Line::Assembly(id, _) => {
                    let statement = &self.function.assemblies[id];
                    code.bytes.extend_from_slice(&statement.bytes);
                    for mir::NamedReference { offset, kind, name, addend } in statement.references.iter().cloned() {
                        let undeclared =
                            || Diagnostic::new(statement.position, format!("'{name}' is not declared in the module"));
                        let symbol = module.find_global(&name).ok_or_else(|| PassError::Input(undeclared()))?;
                        code.references.push(Reference { offset: u64::from(start) + offset, kind, symbol, addend });
                    }
                }
                Line::Instruction(opcode, inst, _) => append(&inst.physical(opcode))?,
                Line::Pair(pair, _) => bundle(pair).encode(target).map_err(illegal)?.append_to(&mut code.bytes),
                Line::Idle(opcode) => append(&idle_instruction(opcode, 0, target).physical(opcode))?,
                Line::PreloadedEntry(size) => {
                    let padding = (size / 4 - 1) as u16;
                    append(&Instruction::new(Opcode::SBranch, &[], &[]).with_immediate(padding))?;
                    (0..padding).try_for_each(|_| append(&Instruction::new(Opcode::SNop, &[], &[])))?;
                }
                Line::Branch(opcode, label) => {
                    let distance = reach::distance(start, self.offsets[label as usize]);
                    append(&Instruction::new(opcode, &[], &[]).with_immediate(distance as u16))?;
                }
                Line::Jump(label) => {
                    let distance = i64::from(self.offsets[label as usize]) - i64::from(start);
                    Sequence::jump(distance, target).instructions.iter().try_for_each(append)?
                }
                Line::Address { result, symbol, through_table } => {
                    let sequence = Sequence::address(result, target);
                    sequence.instructions.iter().try_for_each(append)?;
                    code.references.extend(sequence.halves(target).map(|half| Reference {
                        offset: u64::from(start + sequence.origin(target) + half.distance),
                        kind: half.relocations[usize::from(through_table)].0,
                        symbol,
                        addend: half.distance.into(),
                    }));
                }
            }
        }
        Ok(code)
    }

    pub fn print(&self, module: &Declarations) -> Result<Code, PassError> {
        for line in &self.lines {
            if let Line::Instruction(opcode, inst, _) = *line {
                inst.physical(opcode).validate(&self.function.target).map_err(illegal)?;
            }
        }
        Ok(Code {
            size: self.size(),
            text: fmt::from_fn(|out| self.write(out, module, self.function.number)).to_string(),
            ..Code::default()
        })
    }

    fn write(&self, out: &mut impl Write, module: &Declarations, number: usize) -> fmt::Result {
        let target = &self.function.target;
        let mut is_target = vec![false; self.offsets.len()];
        for line in &self.lines {
            if let Line::Branch(_, label) | Line::Jump(label) = *line {
                is_target[label as usize] = true;
            }
        }
        for (start, line) in reach::placed(&self.lines, target) {
            match *line {
                Line::Label(label) => self.write_label(out, number, label, is_target[label as usize])?,
                Line::Source(SourceLine { file, line, column }) => {
                    writeln!(out, "\t.loc\t{} {line} {column}", file + 1)?
                }
                Line::Instruction(opcode, inst, _) => {
                    let is_memory = opcode.format().is_vector_memory();
                    let comment = match inst.purpose {
                        Purpose::Spill if is_memory => " ; 4-byte Folded Spill",
                        Purpose::Reload if is_memory => " ; 4-byte Folded Reload",
                        _ => "",
                    };
                    writeln!(out, "\t{}{comment}", inst.physical(opcode).display(target))?;
                }
                Line::Pair(pair, _) => writeln!(out, "\t{}", bundle(pair).display(target))?,
                Line::Idle(opcode) => {
                    writeln!(out, "\t{}", idle_instruction(opcode, 0, target).physical(opcode).display(target))?
                }
                Line::Assembly(id, _) => {
                    writeln!(out, "\t;;#ASMSTART\n\t{}\n\t;;#ASMEND", self.function.assemblies[id].text)?
                }
                Line::PreloadedEntry(_) => {
                    writeln!(out, "\ts_branch .Lpreloaded{number}\n\t.p2align\t8\n.Lpreloaded{number}:")?
                }
                Line::Branch(opcode, label) => writeln!(out, "\t{} .LBB{number}_{label}", opcode.info().mnemonic)?,
                Line::Jump(label) => {
                    let sequence = Sequence::jump(i64::from(self.offsets[label as usize]) - i64::from(start), target);
                    let distance = format!("(.LBB{number}_{label}-.Ljump{number}_{start})&4294967295");
                    for instruction in &sequence.instructions {
                        match (instruction.opcode, instruction.display(target)) {
                            (Opcode::SGetpcB64, text) => writeln!(out, "\t{text}\n.Ljump{number}_{start}:")?,
                            (Opcode::SAddU32, text) => writeln!(out, "\t{}", text.with_symbol(&distance))?,
                            (_, text) => writeln!(out, "\t{text}")?,
                        }
                    }
                }
                Line::Address { result, symbol, through_table } => {
                    let name = symbol_name(module, symbol);
                    let is_operand = name == "off" || wavesmith_mc::register_named(&name, *target).is_some();
                    let name = if is_operand { string_literal(&name).to_string() } else { quoted(&name).to_string() };
                    let sequence = Sequence::address(result, target);
                    let mut halves = sequence.halves(target);
                    for instruction in &sequence.instructions {
                        match instruction.literal().and_then(|_| halves.next()) {
                            Some(half) => {
                                let operand = format!(
                                    "{name}@{}+{}",
                                    half.relocations[usize::from(through_table)].1,
                                    half.distance
                                );
                                writeln!(out, "\t{}", instruction.display(target).with_symbol(&operand))?
                            }
                            None => writeln!(out, "\t{}", instruction.display(target))?,
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn write_label(&self, out: &mut impl Write, number: usize, label: u32, is_target: bool) -> fmt::Result {
        let block = self.function.blocks.get(mir::BlockId::new(label as usize));
        let text = if is_target { format!(".LBB{number}_{label}:") } else { format!("; %bb.{label}:") };
        match block {
            Some(block) if block.insts.is_empty() && !is_target => Ok(()),
            Some(block) if block.is_loop_header() => {
                writeln!(out, "{text:COMMENT_COLUMN$}; =>This Loop Header: Depth={}", block.loop_depth)
            }
            _ => writeln!(out, "{text}"),
        }
    }
}
