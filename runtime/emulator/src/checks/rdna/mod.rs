//! The sequences that RDNA's hardware gets wrong, as LLVM 22 knows them. Most need a certain instruction to come
//! between, where GCN needs time.

mod coexecution;
mod forwarding;
mod gfx10_1;
mod scalar_writes;
mod translations;

use std::fmt::Display;

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Counter, Family, Features, Flags, Format, Generation, Operand, RELEASE_VGPRS, Register, Target};

use crate::code::Decoded;
use crate::counters::Wait;
use crate::fault::{Checked, FaultKind, fault};
use crate::registers::register_name;
use coexecution::Coexecution;
use forwarding::Forwarding;
use gfx10_1::Gfx101Hazards;
use scalar_writes::ScalarWrites;
use translations::Translations;

/// A set of scalar registers, as one bit for each that can be written.
type Sgprs = u128;

/// The set of the writable scalar registers among `registers`.
fn sgprs<'a>(registers: impl IntoIterator<Item = &'a Register>) -> Sgprs {
    let scalars = registers.into_iter().filter(|register| register.index < Register::SCALAR_END);
    scalars.fold(0, |all, register| all | ((1 << register.dwords) - 1) << register.index)
}

/// The name of the lowest register of a set, for a report.
fn name_of_lowest(registers: Sgprs) -> String {
    register_name(Register::new(registers.trailing_zeros() as u16, 1), Generation::Gfx10)
}

fn is_call_or_return(opcode: Opcode) -> bool {
    matches!(opcode, SSetpcB64 | SSwappcB64 | SCallB64)
}

/// Reports a hazardous sequence, with the instruction that must come between its parts.
#[cold]
fn hazard(sequence: impl Display, remedy: impl Display) -> Checked {
    fault(FaultKind::MissingWaitState, format_args!("{sequence}: needs {remedy} between them"))
}

pub struct RdnaHazards {
    target: Target,
    gfx10_1: Option<Gfx101Hazards>,
    forwarding: Option<Forwarding>,
    scalar_writes: Option<ScalarWrites>,
    coexecution: Option<Coexecution>,
    translations: Option<Translations>,
    /// The opcode of the last instruction, or `s_endpgm` before the first.
    previous: Opcode,
    /// Whether the last vector instruction other than `v_nop` was a `v_cmpx`.
    follows_exec_compare: bool,
    /// The result of the last vector instruction, if that was a matrix product.
    product: Option<Register>,
    /// On gfx10, the clock at a float atomic that no vector instruction and no wait has followed.
    float_atomic: Option<u64>,
}

impl RdnaHazards {
    pub fn new(target: &Target) -> Self {
        Self {
            target: *target,
            gfx10_1: (target.family() == Family::Gfx10).then(Gfx101Hazards::default),
            forwarding: Forwarding::new(target),
            scalar_writes: ScalarWrites::new(target),
            coexecution: (target.family() == Family::Gfx125).then(Coexecution::default),
            translations: (target.family() == Family::Gfx125 && target.may_replay()).then(Translations::default),
            previous: SEndpgm,
            follows_exec_compare: false,
            product: None,
            float_atomic: None,
        }
    }

    pub fn issue(&mut self, decoded: &Decoded, clock: u64) -> Checked {
        let opcode = decoded.instruction.opcode;
        self.check_errata(decoded)?;
        if opcode.format().is_vector_alu() {
            self.vector_alu(decoded)?;
        }
        if self.target.generation() == Generation::Gfx10 {
            self.check_denormal_mode(decoded, clock)?;
        } else if opcode == SSendmsg
            && self.previous != SNop
            && self.target.family() != Family::Gfx125
            && decoded.instruction.modifiers.immediate == RELEASE_VGPRS
        {
            return hazard("the VGPRs are given up straight after another instruction", "s_nop 0");
        }
        if is_call_or_return(opcode) {
            self.follows_exec_compare = false;
            self.product = None;
            self.float_atomic = None;
        }
        self.previous = opcode;
        self.gfx10_1.as_mut().map_or(Ok(()), |rules| rules.issue(decoded))?;
        self.translations.as_mut().map_or(Ok(()), |rules| rules.issue(decoded))?;
        self.coexecution.as_mut().map_or(Ok(()), |rules| rules.issue(decoded))?;
        self.forwarding.as_mut().map_or(Ok(()), |rules| rules.issue(decoded))?;
        self.scalar_writes.as_mut().map_or(Ok(()), |rules| rules.issue(decoded))
    }

    /// Reports instructions that are wrong wherever they stand.
    fn check_errata(&self, decoded: &Decoded) -> Checked {
        let instruction = &decoded.instruction;
        let [first, second, third, ..] = instruction.uses.map(Operand::register);
        let separate_sources = match instruction.opcode {
            // An overlap with the high half of the addend only spoils that of the result, which may not be wanted.
            VMadU64U32 | VMadI64I32 if self.target.has(Features::MAD_64_OVERLAP_BUG) => {
                [first, second, third.map(|addend| addend.part(0, 1))]
            }
            opcode if opcode.has(Flags::WAVE_MATRIX) => [first, second, None],
            opcode
                if opcode.has(Flags::LABEL)
                    && instruction.modifiers.immediate == 63
                    && self.target.has(Features::BRANCH_63_BUG) =>
            {
                return fault(FaultKind::IllegalInstruction, "this processor cannot branch over exactly 63 dwords");
            }
            _ => return Ok(()),
        };
        let is_overwritten =
            |source: &Register| instruction.defs[0].register().is_some_and(|result| result.overlaps(*source));
        match separate_sources.into_iter().flatten().find(is_overwritten) {
            Some(source) => fault(
                FaultKind::IllegalInstruction,
                format_args!("on this processor the result may not overlap {source}"),
            ),
            None => Ok(()),
        }
    }

    fn vector_alu(&mut self, decoded: &Decoded) -> Checked {
        let (instruction, opcode) = (&decoded.instruction, decoded.instruction.opcode);
        let permutes = opcode.has(Flags::PERMUTES_LANES) || opcode == VPermlane64B32;
        if permutes && self.follows_exec_compare && self.target.family() != Family::Gfx103 {
            return hazard("lanes are permuted after v_cmpx", "a vector instruction other than v_nop");
        }
        if opcode != VNop {
            self.follows_exec_compare = opcode.format() == Format::Vopc && decoded.writes_exec;
        }
        let is_product = opcode.has(Flags::WAVE_MATRIX);
        let previous = std::mem::replace(&mut self.product, instruction.defs[0].register().filter(|_| is_product));
        // The hardware waits for C by itself, but not for the indices that a sparse product has in its place.
        let unguarded = &instruction.uses[..2 + usize::from(opcode.has(Flags::READS_DESTINATION))];
        let is_read = |result: &Register| {
            unguarded.iter().filter_map(|source| source.register()).any(|source| source.overlaps(*result))
        };
        match previous.filter(|_| is_product).filter(is_read) {
            Some(result) => {
                hazard(format_args!("a matrix product reads {result}, which the one before it writes"), "v_nop")
            }
            None => Ok(()),
        }
    }

    /// Checks that `s_denorm_mode` does not come too soon after a float atomic, which is a hazard on gfx10.
    fn check_denormal_mode(&mut self, decoded: &Decoded, clock: u64) -> Checked {
        const WAIT_STATES: u64 = 3;
        let opcode = decoded.instruction.opcode;
        if opcode == SDenormMode && self.float_atomic.is_some_and(|at| clock - at <= WAIT_STATES) {
            return hazard("the denormal mode changes after a float atomic", format_args!("{WAIT_STATES} wait states"));
        }
        if opcode.format().is_vector_memory() && opcode.is_float_atomic() {
            self.float_atomic = Some(clock);
        } else if opcode.format().is_vector_alu() || wait_of(decoded).is_some() {
            self.float_atomic = None;
        }
        Ok(())
    }
}

/// Decodes a wait as gfx10 does.
fn wait_of(decoded: &Decoded) -> Option<Wait> {
    Wait::of(&decoded.instruction, Generation::Gfx10)
}

/// Whether the instruction waits until this wait counter is zero.
fn empties(decoded: &Decoded, counter: Counter) -> bool {
    wait_of(decoded).is_some_and(|wait| wait.count(counter) == Some(0))
}
