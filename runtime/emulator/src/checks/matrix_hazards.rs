//! The wait states that CDNA needs around matrix instructions, dot products, transcendentals and partial writes.
//!
//! The figures are those of LLVM's hazard recogniser, from its source and from what `llc` 22 emits.
//! Most follow from the number of passes of the earlier instruction.

use std::collections::VecDeque;

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Element, Family, Features, Flags, Form, Format, Instruction, Register, SdwaSelect, Target};

use crate::code::{Decoded, Handler};
use crate::fault::{Checked, FaultKind, fault, warn_if};

/// No rule needs more wait states than this.
const MAX_WAIT_STATES: u64 = 20;
/// No rule for a [`SlowResult`] needs more wait states than this.
const MAX_SLOW_RESULT_WAIT_STATES: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Architecture {
    Cdna1,
    Cdna2,
    Cdna3,
    Cdna4,
}
use Architecture::*;

/// The kind of a matrix instruction: XDL, or what LLVM calls SMFMA (`Single`) and DGEMM (`Double`).
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipe {
    Xdl,
    Single,
    Double,
}

/// A matrix instruction that may still be running.
#[derive(Clone, Copy)]
struct RunningMatrix {
    issued_at: u64,
    pipe: Pipe,
    passes: u64,
    result: Register,
    addend: Option<Register>,
}

/// An instruction, other than a matrix one, whose result is not forwarded as usual.
#[derive(Clone, Copy)]
struct SlowResult {
    issued_at: u64,
    opcode: Opcode,
    result: Register,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum AccessKind {
    AluRead,
    MemoryRead,
    Write,
}

pub struct MatrixHazards {
    target: Target,
    architecture: Architecture,
    now: u64,
    /// The time of the last branch or barrier.
    paused_at: u64,
    /// The matrix instructions that may still be running, the latest first.
    running: VecDeque<RunningMatrix>,
    slow: VecDeque<SlowResult>,
}

/// The C of a matrix instruction, or what a dot product adds to.
fn addend(instruction: &Instruction) -> Option<Register> {
    if instruction.opcode.has(Flags::READS_DESTINATION) { instruction.defs[0] } else { instruction.uses[2] }.register()
}

/// The register sources other than the addend.
fn factors(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let adds_in_place = instruction.opcode.has(Flags::READS_DESTINATION);
    let others = instruction.uses.into_iter().enumerate().filter(move |&(position, _)| position != 2 || adds_in_place);
    others.filter_map(|(_, operand)| operand.register())
}

/// Whether SDWA or `op_sel` sends the result to a part of its register.
fn writes_a_part(instruction: &Instruction) -> bool {
    let Instruction { opcode, modifiers, form, .. } = instruction;
    // Bit 3 of `op_sel` selects the result's half, and bits 2 and 3 its byte.
    let selects = if opcode.has(Flags::BYTE_SEL) { 0b1100 } else { 0b1000 };
    *form == Form::Sdwa && modifiers.sdwa.destination != SdwaSelect::Dword
        || opcode.format() == Format::Vop3 && modifiers.op_sel & selects != 0
}

impl MatrixHazards {
    pub fn new(target: &Target) -> Self {
        let architecture = match target.family() {
            Family::Gfx940 if target.has(Features::MFMA_CDNA4) => Cdna4,
            Family::Gfx940 => Cdna3,
            Family::Gfx90a => Cdna2,
            _ => Cdna1,
        };
        Self { target: *target, architecture, now: 0, paused_at: 0, running: VecDeque::new(), slow: VecDeque::new() }
    }

    #[inline]
    pub fn issue(&mut self, decoded: &Decoded, now: u64) -> Checked {
        if matches!(decoded.handler, Handler::Control | Handler::Scalar(_)) {
            if decoded.instruction.opcode.has(Flags::LABEL) || decoded.instruction.opcode == SBarrier {
                self.paused_at = now;
            }
            return Ok(());
        }
        self.now = now;
        while self.running.back().is_some_and(|matrix| matrix.issued_at + MAX_WAIT_STATES < now) {
            self.running.pop_back();
        }
        while self.slow.back().is_some_and(|slow| slow.issued_at + MAX_SLOW_RESULT_WAIT_STATES < now) {
            self.slow.pop_back();
        }
        let result = if self.running.is_empty() { Ok(()) } else { self.after_matrices(decoded) };
        let result = result.and_then(|()| self.slow.iter().try_for_each(|slow| self.after_slow_result(slow, decoded)));
        self.note(decoded);
        result
    }

    /// The kind of a matrix instruction, and its passes. Gives `None` for any other instruction.
    fn pipe(&self, instruction: &Instruction) -> Option<(Pipe, u64)> {
        let shape = instruction.matrix_shape()?;
        let pipe = match shape.a {
            Element::F64 => Pipe::Double,
            _ if shape.is_xdl(&self.target) => Pipe::Xdl,
            _ => Pipe::Single,
        };
        Some((pipe, shape.passes(&self.target).into()))
    }

    /// Remembers the instruction if later ones may have to keep their distance from it.
    #[inline]
    fn note(&mut self, decoded: &Decoded) {
        let instruction = &decoded.instruction;
        let issued_at = self.now;
        let (opcode, Some(result)) = (instruction.opcode, instruction.defs[0].register()) else { return };
        let has_slow_result = match self.architecture {
            Cdna1 => opcode == VAccvgprReadB32,
            Cdna2 => opcode.has(Flags::DOT),
            Cdna3 | Cdna4 => opcode.has(Flags::DOT | Flags::TRANSCENDENTAL) || writes_a_part(instruction),
        };
        if has_slow_result {
            self.slow.push_front(SlowResult { issued_at, opcode, result });
        } else if opcode.has(Flags::MATRIX)
            && let Some((pipe, passes)) = self.pipe(instruction)
        {
            self.running.push_front(RunningMatrix { issued_at, pipe, passes, result, addend: addend(instruction) });
        }
    }

    /// Requires `needed` wait states between the instruction that issued at `since` and this one.
    fn require(&self, needed: u64, since: u64, event: &str, register: Register) -> Checked {
        let passed = self.now - since - 1;
        if passed >= needed {
            return Ok(());
        }
        let message = format_args!("needs {needed} wait states after {event} {register}, and has {passed}");
        fault(FaultKind::MissingWaitState, message)
    }

    fn after_slow_result(&self, slow: &SlowResult, decoded: &Decoded) -> Checked {
        let instruction = &decoded.instruction;
        let is_alu = !matches!(decoded.handler, Handler::Memory(_));
        let touches = |registers: &[Register]| registers.iter().any(|register| register.overlaps(slow.result));
        let reads = touches(&decoded.reads);
        let opcode = instruction.opcode;
        let (applies, needed) = match slow.opcode {
            VAccvgprReadB32 => (reads && !is_alu, 2),
            dot if dot == opcode && dot.has(Flags::DOT) => {
                (factors(instruction).any(|factor| factor == slow.result), 3)
            }
            dot if dot.has(Flags::DOT) => ((reads || touches(&decoded.writes)) && !opcode.has(Flags::MATRIX), 3),
            other if other.has(Flags::TRANSCENDENTAL) => (reads && is_alu && !opcode.has(Flags::TRANSCENDENTAL), 1),
            _ => (reads && is_alu, 1),
        };
        if !applies {
            return Ok(());
        }
        let event = format!("{} writes", slow.opcode.mnemonic_on(self.target.family()));
        // llama.cpp has its dot products in inline assembly, where LLVM does not see them. It then permutes the result
        // at once, or uses it after one or two wait states.
        let has_one = || self.require(1, slow.issued_at, &event, slow.result).is_ok();
        let is_shipped = slow.opcode.has(Flags::DOT) && (opcode == DsBpermuteB32 || has_one());
        warn_if(is_shipped, self.require(needed, slow.issued_at, &event, slow.result))
    }

    /// Checks the distance from the last matrix instruction that writes `register`. `needed` gives the wait states that
    /// it needs.
    fn after_write(&self, register: Register, needed: impl Fn(&RunningMatrix) -> u64) -> Checked {
        let Some(matrix) = self.running.iter().find(|matrix| matrix.result.overlaps(register)) else { return Ok(()) };
        let result = self.require(needed(matrix), matrix.issued_at, "a matrix instruction writes", matrix.result);
        // AITER takes a branch or a barrier to last longer than the one wait state that it counts for.
        warn_if(matches!(self.architecture, Cdna3 | Cdna4) && self.paused_at > matrix.issued_at, result)
    }

    fn after_matrices(&self, decoded: &Decoded) -> Checked {
        let instruction = &decoded.instruction;
        if let Some((pipe, passes)) = self.pipe(instruction) {
            factors(instruction).try_for_each(|factor| {
                self.after_write(factor, |matrix| match self.architecture {
                    Cdna1 => 4,
                    _ => self.wait_states_for_result(matrix, AccessKind::AluRead),
                })
            })?;
            // The f64 product of four passes is the 4x4 one.
            let is_small_double = pipe == Pipe::Double && passes == 4;
            return addend(instruction).map_or(Ok(()), |addend| {
                self.after_write(addend, |matrix| self.wait_states_for_addend(matrix, addend, pipe, is_small_double))
            });
        }
        let read =
            if matches!(decoded.handler, Handler::Memory(_)) { AccessKind::MemoryRead } else { AccessKind::AluRead };
        for &register in &decoded.reads {
            self.after_write(register, |matrix| self.wait_states_for_result(matrix, read))?;
        }
        for &register in &decoded.writes {
            self.after_write(register, |matrix| self.wait_states_for_result(matrix, AccessKind::Write))?;
            let reads_it = |matrix: &&RunningMatrix| {
                matrix.pipe == Pipe::Xdl && matrix.addend.is_some_and(|addend| addend.overlaps(register))
            };
            if let Some(matrix) = self.running.iter().find(reads_it) {
                let needed = matrix.passes.saturating_sub(if self.architecture == Cdna1 { 3 } else { 1 });
                self.require(needed, matrix.issued_at, "a matrix instruction reads", register)?;
            }
        }
        match self.running.iter().find(|matrix| matrix.pipe == Pipe::Double) {
            Some(matrix) if matches!(instruction.opcode, VFmaF64 | VFmacF64) => {
                self.require(2, matrix.issued_at, "an f64 matrix instruction that writes", matrix.result)
            }
            _ => Ok(()),
        }
    }

    /// The wait states that are needed before anything but an accumulation accesses a matrix instruction's result.
    fn wait_states_for_result(&self, matrix: &RunningMatrix, access: AccessKind) -> u64 {
        let passes = matrix.passes;
        match (matrix.pipe, self.architecture, access) {
            (_, Cdna1, AccessKind::Write) => passes - 1,
            (_, Cdna1, _) | (Pipe::Single, ..) => passes + 2,
            (Pipe::Xdl, Cdna4, _) if passes > 2 => passes + 4,
            (Pipe::Xdl, ..) => passes + 3,
            (Pipe::Double, _, AccessKind::MemoryRead) if passes == 4 => 9,
            (Pipe::Double, ..) if passes == 4 => 6,
            (Pipe::Double, _, AccessKind::MemoryRead) => 18,
            (Pipe::Double, Cdna4, AccessKind::AluRead) => 19,
            (Pipe::Double, ..) => 11,
        }
    }

    /// The wait states that are needed before a matrix instruction on `pipe` takes `addend` as its C. A C that is
    /// exactly the earlier result is forwarded.
    fn wait_states_for_addend(
        &self,
        matrix: &RunningMatrix,
        addend: Register,
        pipe: Pipe,
        is_small_double: bool,
    ) -> u64 {
        let passes = matrix.passes;
        if addend == matrix.result {
            return match self.architecture {
                _ if is_small_double && matrix.pipe == Pipe::Double => 4,
                Cdna3 | Cdna4 if passes == 2 => 2,
                _ => 0,
            };
        }
        match (matrix.pipe, self.architecture, pipe) {
            (_, Cdna1, _) => 2,
            (Pipe::Single | Pipe::Double, _, Pipe::Xdl) => 0,
            (Pipe::Single, ..) => passes,
            (Pipe::Double, ..) => passes + u64::from(passes > 4),
            (Pipe::Xdl, Cdna2, _) => passes + u64::from(pipe == Pipe::Double),
            (Pipe::Xdl, Cdna4, _) if passes > 2 || pipe == Pipe::Xdl => passes + 2,
            (Pipe::Xdl, ..) => passes + 1,
        }
    }
}
