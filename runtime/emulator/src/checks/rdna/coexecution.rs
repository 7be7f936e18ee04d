//! On CDNA 5 the VALU runs on beside a transcendental or a matrix instruction, with no interlock on their registers.
//! Only other vector instructions put distance between the two.

use smallvec::SmallVec;
use wavesmith_isa::{Element, Flags, Instruction, Register};

use super::{hazard, is_call_or_return};
use crate::code::Decoded;
use crate::fault::Checked;

/// An instruction that may still be running.
struct Running {
    result: Register,
    /// The sources that it may not have read yet.
    sources: SmallVec<[Register; 4]>,
    is_product: bool,
    /// How many more vector instructions must come before an ordinary one may touch those registers. A product that
    /// reads the result as a factor needs one more.
    distance: i8,
}

#[derive(Default)]
pub struct Coexecution {
    running: SmallVec<[Running; 4]>,
}

/// How many vector instructions run beside a matrix product. The product of f32 runs on the VALU itself.
fn overlap_of_product(instruction: &Instruction) -> Option<i8> {
    let shape = instruction.wmma_shape().filter(|shape| shape.a != Element::F32)?;
    let chooses_formats = instruction.opcode.info().uses[0].dwords == 0;
    let is_slow = shape.a == Element::Iu8 || chooses_formats && shape.a.bits().max(shape.b.bits()) == 8;
    let dense = if is_slow { 8 } else { 4 };
    Some(if instruction.opcode.has(Flags::READS_DESTINATION) { dense / 2 } else { dense })
}

/// The sources of a matrix product but C, for which the hardware waits.
fn factors(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let count = 2 + usize::from(instruction.opcode.has(Flags::READS_DESTINATION));
    instruction.uses[..count].iter().filter_map(|source| source.register())
}

impl Coexecution {
    pub fn issue(&mut self, decoded: &Decoded) -> Checked {
        let (instruction, opcode) = (&decoded.instruction, decoded.instruction.opcode);
        if is_call_or_return(opcode) {
            self.running.clear();
        }
        if !opcode.format().is_vector_alu() {
            return Ok(());
        }
        let outcome = self.running.iter().try_for_each(|running| running.check(decoded));
        self.running.retain(|running| {
            running.distance -= 1;
            running.distance >= 0
        });
        let Some(result) = instruction.defs[0].register() else { return outcome };
        if let Some(distance) = overlap_of_product(instruction) {
            self.running.push(Running { result, sources: factors(instruction).collect(), is_product: true, distance });
        } else if opcode.has(Flags::TRANSCENDENTAL) {
            let sources = instruction.use_registers().filter(|source| source.is_vector()).collect();
            self.running.push(Running { result, sources, is_product: false, distance: 1 });
        }
        outcome
    }
}

impl Running {
    fn check(&self, decoded: &Decoded) -> Checked {
        let (instruction, result) = (&decoded.instruction, self.result);
        let kind = if self.is_product { "a matrix product" } else { "a transcendental instruction" };
        if self.is_product && instruction.opcode.has(Flags::WAVE_MATRIX) {
            if overlap_of_product(instruction).is_some() && factors(instruction).any(|factor| factor.overlaps(result)) {
                let remedy = format_args!("{} more v_nop", self.distance + 1);
                return hazard(format_args!("{kind} reads {result}, which an earlier one writes"), remedy);
            }
            return Ok(());
        }
        if self.distance == 0 || instruction.opcode.has(Flags::TRANSCENDENTAL) {
            return Ok(());
        }
        let remedy = format_args!("{} more v_nop", self.distance);
        if decoded.reads.iter().any(|read| read.overlaps(result)) {
            return hazard(format_args!("{result} is read while {kind} writes it"), remedy);
        }
        let mut kept = self.sources.iter().chain(self.is_product.then_some(&result));
        match kept.find(|kept| decoded.writes.iter().any(|written| written.overlaps(**kept))) {
            Some(register) => hazard(format_args!("{register} is overwritten while {kind} uses it"), remedy),
            None => Ok(()),
        }
    }
}
