//! The words that only exports and interpolation have.

use super::immediates::at_most;
use super::operand::{ParsedOperand, Term};
use super::{Cursor, Result, Scope};
use crate::graphics::OVERTAKES_MEMORY;
use crate::{Attribute, Export, Format, Instruction, Opcode};

/// Reads a target, an attribute or a modifier into the instruction, and says whether there was one.
pub(super) fn parse_word(cursor: &mut Cursor, scope: &mut dyn Scope, instruction: &mut Instruction) -> Result<bool> {
    let (start, word) = (*cursor, cursor.word());
    let modifiers = &mut instruction.modifiers;
    let (mut export, mut attribute) = (Export::unpack(modifiers.immediate), Attribute::unpack(modifiers.immediate));
    let generation = scope.target().generation();
    let is_target = |&target: &u8| Export::target_name(target, generation).is_some_and(|name| name == word);
    let is_export = instruction.opcode.format() == Format::Export;
    match word {
        "done" if is_export => export.is_done = true,
        "compr" if is_export => export.is_compressed = true,
        "vm" if is_export => export.has_valid_mask = true,
        "row_en" if is_export => export.has_row = true,
        _ if is_export && let Some(target) = (0..64).find(is_target) => export.target = target,
        "high" => attribute.is_high = true,
        "wait_exp" | "wait_vdst" | "wait_va_vdst" if cursor.eat(":") => {
            modifiers.offset1 |= at_most(cursor, scope, 15)? as u8;
        }
        "wait_vm_vsrc" if cursor.eat(":") => modifiers.offset1 |= at_most(cursor, scope, 1)? as u8 * OVERTAKES_MEMORY,
        _ if instruction.opcode == Opcode::VInterpMovF32
            && let Some(vertex) = Attribute::VERTICES.iter().position(|&name| name == word) =>
        {
            attribute.vertex = vertex as u8;
        }
        _ if let Some((number, channel)) = word.strip_prefix("attr").and_then(|rest| rest.split_once('.')) => {
            let channel = Attribute::CHANNELS.iter().position(|&name| name == channel);
            let (Ok(number @ 0..=Attribute::LAST), Some(channel)) = (number.parse(), channel) else {
                return start.error("an attribute runs from attr0.x to attr32.w");
            };
            (attribute.number, attribute.channel) = (number, channel as u8);
        }
        _ => {
            *cursor = start;
            return Ok(false);
        }
    }
    modifiers.immediate = if is_export { export.pack() } else { attribute.pack() };
    Ok(true)
}

/// Turns an export's four channels into its mask and its sources.
pub(super) fn take_channels(instruction: &mut Instruction, operands: &mut [ParsedOperand]) {
    let [_, second, third, fourth] = operands else { return };
    if Export::unpack(instruction.modifiers.immediate).is_compressed {
        // As in LLVM, only the first of each pair of channels counts.
        second.term = std::mem::replace(&mut third.term, Term::Off);
        fourth.term = Term::Off;
    }
    let export = Export::unpack(instruction.modifiers.immediate);
    for channel in (0..4).filter(|&channel| !matches!(operands[export.source_of(channel)].term, Term::Off)) {
        instruction.modifiers.dmask |= 1 << channel;
    }
}
