//! The results that gfx11's vector ALU forwards wrongly. Distances count vector ALU instructions.

use std::collections::VecDeque;

use smallvec::SmallVec;
use wavesmith_isa::{Flags, Format, Generation, Hazards, Instruction, Opcode, Operand, Register, Target};

use super::{hazard, is_call_or_return};
use crate::code::Decoded;
use crate::counters::Dependency;
use crate::fault::Checked;

/// A transcendental result is late until more than this many instructions, or more than one of its kind, have followed.
const TRANSCENDENTAL_DISTANCE: usize = 5;
/// The partial forwarding hazard of wave64 needs two sources that were written recently. This is the most instructions
/// between the later write and the read.
const LATER_SOURCE_DISTANCE: usize = 4;
/// The most instructions between the two writes of that hazard. A change of `exec` must lie among them.
const SOURCES_APART: usize = 2;

/// A tuple of VGPRs, or one half of a single one.
#[derive(Clone, Copy)]
struct Span {
    register: Register,
    is_high: Option<bool>,
}

impl Span {
    fn overlaps(self, other: Self) -> bool {
        self.register.overlaps(other.register)
            && self.is_high.zip(other.is_high).is_none_or(|(one, other)| one == other)
    }
}

type Spans = SmallVec<[Span; 6]>;

/// The VGPRs that an instruction reads, and those that it writes.
fn spans(instruction: &Instruction) -> (impl Iterator<Item = Span>, impl Iterator<Item = Span>) {
    let Instruction { opcode, modifiers, defs, uses, .. } = *instruction;
    // As in `op_sel`, bits 0 to 2 stand for the sources and bit 3 for the result. `halves` marks the 16-bit operands,
    // and `high` those that are a high half.
    let (halves, high) = match opcode {
        Opcode::VFmaMixloF16 => (modifiers.op_sel_hi | 8, modifiers.op_sel),
        Opcode::VFmaMixhiF16 => (modifiers.op_sel_hi | 8, modifiers.op_sel | 8),
        Opcode::VFmaMixF32 => (modifiers.op_sel_hi, modifiers.op_sel),
        _ => (opcode.halves(), modifiers.op_sel),
    };
    let span = move |(bit, operand): (u8, Operand)| {
        let register = operand.register().filter(|register| register.is_vgpr())?;
        Some(Span { register, is_high: (halves >> bit & 1 != 0).then_some(high >> bit & 1 != 0) })
    };
    let results = [(3, defs[0]), (0, defs[1])].into_iter().filter_map(span);
    let reads_results = opcode.has(Flags::READS_DESTINATION) && !opcode.has(Flags::MIX);
    ((0..3).zip(uses).filter_map(span).chain(results.clone().filter(move |_| reads_results)), results)
}

struct Writer {
    results: Spans,
    is_transcendental: bool,
    /// How often the scalar unit had written `exec` before it.
    exec_writes: u32,
}

pub struct Forwarding {
    has_late_transcendentals: bool,
    is_wave64: bool,
    /// The last vector ALU instructions, the latest first.
    recent: VecDeque<Writer>,
    exec_writes: u32,
}

impl Forwarding {
    /// Gives `None` if the target has neither hazard.
    pub fn new(target: &Target) -> Option<Self> {
        let has_late_transcendentals = target.has_hazard(Hazards::VALU_TRANS_USE);
        let is_wave64 = target.generation() == Generation::Gfx11 && target.wave_size() == 64;
        let rules = Self { has_late_transcendentals, is_wave64, recent: VecDeque::new(), exec_writes: 0 };
        (has_late_transcendentals || is_wave64).then_some(rules)
    }

    pub fn issue(&mut self, decoded: &Decoded) -> Checked {
        let (opcode, format) = (decoded.instruction.opcode, decoded.instruction.opcode.format());
        if format.is_vector_alu() {
            return self.vector_alu(decoded);
        }
        self.exec_writes = self.exec_writes.wrapping_add(decoded.writes_exec.into());
        // Memory instructions wait for the vector ALU by themselves.
        let waits = Dependency::VectorWritesOfVgprs.is_awaited_by(&decoded.instruction);
        if waits || format.is_vector_memory() || format == Format::Ds || is_call_or_return(opcode) {
            self.recent.clear();
        }
        Ok(())
    }

    fn vector_alu(&mut self, decoded: &Decoded) -> Checked {
        let is_transcendental = decoded.instruction.opcode.has(Flags::TRANSCENDENTAL);
        if !self.is_wave64 && !is_transcendental && !self.recent.iter().any(|writer| writer.is_transcendental) {
            self.recent.clear();
            return Ok(());
        }
        let sources: Spans = decoded.parts().iter().flat_map(|part| spans(&part.instruction).0).collect();
        if self.has_late_transcendentals {
            self.after_transcendentals(&sources)?;
        }
        if self.is_wave64 {
            self.across_exec_write(&sources)?;
        }
        let results = decoded.parts().iter().flat_map(|part| spans(&part.instruction).1).collect();
        self.recent.truncate(LATER_SOURCE_DISTANCE + SOURCES_APART + 1);
        self.recent.push_front(Writer { results, is_transcendental, exec_writes: self.exec_writes });
        Ok(())
    }

    fn after_transcendentals(&self, sources: &[Span]) -> Checked {
        let late =
            self.recent.iter().take(TRANSCENDENTAL_DISTANCE + 1).filter(|writer| writer.is_transcendental).take(2);
        let is_read = |result: &&Span| sources.iter().any(|source| source.overlaps(**result));
        let Some(result) = late.flat_map(|writer| &writer.results).find(is_read) else { return Ok(()) };
        let sequence = format_args!("{} is read soon after a transcendental instruction writes it", result.register);
        hazard(sequence, Dependency::VectorWritesOfVgprs.wait(Generation::Gfx11))
    }

    fn across_exec_write(&self, sources: &[Span]) -> Checked {
        let written = sources.iter().filter_map(|source| {
            let writes_it = |writer: &Writer| writer.results.iter().any(|result| result.overlaps(*source));
            Some((self.recent.iter().position(writes_it)?, source.register))
        });
        let Some((later, second)) = written.clone().min().filter(|found| found.0 <= LATER_SOURCE_DISTANCE) else {
            return Ok(());
        };
        let is_across = |&(earlier, _): &(usize, Register)| {
            earlier <= later + SOURCES_APART + 1 && self.recent[earlier].exec_writes != self.recent[later].exec_writes
        };
        let Some((_, first)) = written.into_iter().find(is_across) else { return Ok(()) };
        let sequence =
            format_args!("{first} and {second} are read soon after their writes, with a change of exec among those");
        hazard(sequence, Dependency::VectorWritesOfVgprs.wait(Generation::Gfx11))
    }
}
