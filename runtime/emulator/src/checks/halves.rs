//! Which halves of a VGPR an instruction touches, from gfx11 on.

use wavesmith_isa::{OP_SEL_RESULT, Operand, Register, RegisterPart};

use crate::access::Action;
use crate::code::{Decoded, Handler};

/// Whether the instruction touches nothing of `register` but the half that is not `loaded`.
pub fn touches_only_other_half(decoded: &Decoded, register: Register, loaded: RegisterPart) -> bool {
    let instruction = &decoded.instruction;
    let is_named = |operand: &Operand| operand.register().is_some_and(|named| named.overlaps(register));
    let wants_high = loaded == RegisterPart::LowHalf;
    match decoded.handler {
        Handler::Vector(_) => {
            let sources = instruction.uses.iter().enumerate().map(|(index, operand)| (1 << index, operand));
            let mut named =
                sources.chain([(OP_SEL_RESULT, &instruction.defs[0])]).filter(|(_, operand)| is_named(operand));
            let halves = instruction.opcode.halves();
            named.all(|(bit, _)| halves & bit != 0 && (instruction.modifiers.op_sel & bit != 0) == wants_high)
        }
        Handler::Memory(
            Action::Store { bytes: ..=2, part }
            | Action::Load { part: part @ (RegisterPart::LowHalf | RegisterPart::HighHalf), .. },
        ) => (part == RegisterPart::HighHalf) == wants_high && !is_named(&instruction.uses[0]),
        _ => false,
    }
}
