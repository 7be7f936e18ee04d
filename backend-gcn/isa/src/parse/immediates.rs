//! The symbolic spellings of immediates.

use super::{Cursor, Expression, Result, Scope};
use crate::print::immediates::{DATA_FORMATS, INDEX_MODES, number_formats, unified_formats};
use crate::print::names::{self, DELAY_FIELDS};
use crate::{Generation, Opcode, WaitCounts};

/// The names and numbers of the operations in the second field of `sendmsg(...)`.
const MESSAGE_OPERATIONS: [(&str, u16); 4] =
    [("GS_OP_NOP", 0), ("GS_OP_CUT", 1), ("GS_OP_EMIT", 2), ("GS_OP_EMIT_CUT", 3)];

/// Reads a constant expression whose value must lie in `range`.
pub fn bounded(cursor: &mut Cursor, scope: &mut dyn Scope, range: std::ops::RangeInclusive<i64>) -> Result<i64> {
    let start = *cursor;
    match Expression::constant(cursor, scope)? {
        value if range.contains(&value) => Ok(value),
        _ => start.error(format!("expected a number from {} to {}", range.start(), range.end())),
    }
}

/// Reads a constant expression whose value must lie from 0 to `greatest`.
pub fn at_most(cursor: &mut Cursor, scope: &mut dyn Scope, greatest: u16) -> Result<u16> {
    Ok(bounded(cursor, scope, 0..=greatest.into())? as u16)
}

/// Reads one of `names`, and gives its index.
pub fn one_of(cursor: &mut Cursor, names: &[&str]) -> Result<usize> {
    let Some(index) = names.iter().position(|&name| name == cursor.peek_word()) else {
        return cursor.error(format!("expected one of {}", names.join(", ")));
    };
    cursor.word();
    Ok(index)
}

/// Consumes the next word if the caller has looked it up as `named`, and otherwise reads a number up to `greatest`.
fn named_or_number(cursor: &mut Cursor, scope: &mut dyn Scope, named: Option<u16>, greatest: u16) -> Result<u16> {
    let Some(value) = named else { return at_most(cursor, scope, greatest) };
    cursor.word();
    Ok(value)
}

/// Reads a wait count, delay, hardware register, message or index mode, if one comes next.
pub fn scalar(cursor: &mut Cursor, scope: &mut dyn Scope, opcode: Opcode) -> Result<Option<u16>> {
    match opcode {
        Opcode::SWaitcntDepctr => return dependencies(cursor, scope),
        Opcode::SDelayAlu => return delay(cursor),
        _ => {}
    }
    let value = if cursor.eat_call("hwreg") {
        hardware_register(cursor, scope)?
    } else if cursor.eat_call("sendmsg") {
        message(cursor, scope)?
    } else if cursor.eat_call("gpr_idx") {
        let mut bits = 0;
        while !cursor.rest().starts_with(')') && (bits == 0 || cursor.eat(",")) {
            bits |= 1 << one_of(cursor, &INDEX_MODES)?;
        }
        bits
    } else {
        return wait_counts(cursor, scope);
    };
    cursor.expect(")")?;
    Ok(Some(value))
}

fn wait_counts(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Option<u16>> {
    let generation = scope.target().generation();
    let limits = WaitCounts::limits(generation);
    let mut counts = WaitCounts::NONE;
    let mut found = false;
    loop {
        let fields = [
            ("vmcnt", &mut counts.vector_memory, limits.vector_memory),
            ("expcnt", &mut counts.export, limits.export),
            ("lgkmcnt", &mut counts.lgkm, limits.lgkm),
        ];
        // With `_sat`, a count that is too large stands for the greatest.
        let word = cursor.peek_word();
        let name = word.strip_suffix("_sat").unwrap_or(word);
        let Some((_, count, limit)) = fields.into_iter().find(|field| field.0 == name && cursor.eat_call(word)) else {
            break;
        };
        let greatest = if name == word { limit.into() } else { i64::MAX };
        *count = bounded(cursor, scope, 0..=greatest)?.min(limit.into()) as u8;
        found = true;
        cursor.expect(")")?;
        let _ = cursor.eat("&") || cursor.eat(",");
    }
    Ok(found.then(|| counts.pack(generation)))
}

/// Reads the counters of `s_waitcnt_depctr`, if any come next.
fn dependencies(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Option<u16>> {
    let family = scope.target().family();
    let mut value = None;
    while let Some(&(_, shift, limit)) = names::dependency_counters(family).iter().find(|row| cursor.eat_call(row.0)) {
        let others = value.unwrap_or(names::no_dependencies(family)) & !(limit << shift);
        value = Some(others | at_most(cursor, scope, limit)? << shift);
        cursor.expect(")")?;
        let _ = cursor.eat("&") || cursor.eat(",");
    }
    Ok(value)
}

/// Reads the fields of `s_delay_alu`, if any come next.
fn delay(cursor: &mut Cursor) -> Result<Option<u16>> {
    let mut value = None;
    while let Some(&(_, shift, _, choices)) = DELAY_FIELDS.iter().find(|row| cursor.eat_call(row.0)) {
        value = Some(value.unwrap_or(0) | (one_of(cursor, choices)? as u16) << shift);
        cursor.expect(")")?;
        cursor.eat("|");
    }
    Ok(value)
}

fn hardware_register(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<u16> {
    let name = cursor.peek_word().strip_prefix("HW_REG_");
    let family = scope.target().family();
    // gfx12 put `WAVE_` before many of the names, and the older spellings still count.
    let is_match = |own: &str| name == Some(own) || name.is_some() && name == own.strip_prefix("WAVE_");
    let named = (0..64).find(|&id| names::hardware_register(id, family).is_some_and(is_match));
    let id = named_or_number(cursor, scope, named, 63)?;
    let (mut offset, mut width) = (0, 32);
    if cursor.eat(",") {
        offset = at_most(cursor, scope, 31)?;
        cursor.expect(",")?;
        width = bounded(cursor, scope, 1..=32)? as u16;
    }
    // The id takes six bits, and the offset and the width less one take five each.
    Ok(id | offset << 6 | (width - 1) << 11)
}

fn message(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<u16> {
    let generation = scope.target().generation();
    let word = cursor.peek_word();
    let named = names::messages(scope.target().family()).find(|row| row.0 == word).map(|row| row.1);
    // These are the greatest values of the message's id, its operation and its stream.
    let [messages, operations, streams] = if generation < Generation::Gfx11 { [15, 7, 3] } else { [255, 0, 0] };
    let mut value = named_or_number(cursor, scope, named, messages)?;
    for (names, greatest, shift) in [(&MESSAGE_OPERATIONS[..], operations, 4), (&[], streams, 8)] {
        if cursor.eat(",") {
            let named = names.iter().find(|row| row.0 == cursor.peek_word()).map(|row| row.1);
            value |= named_or_number(cursor, scope, named, greatest)? << shift;
        }
    }
    Ok(value)
}

/// Reads what follows `swizzle(`.
pub fn swizzle(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<u16> {
    let mode = ["QUAD_PERM", "FFT", "ROTATE", "SWAP", "REVERSE", "BROADCAST", "BITMASK_PERM"];
    let mode = mode[one_of(cursor, &mode)?];
    // A pattern with bit 15 clear holds three 5-bit masks, which are applied to the lane's number.
    let masks = |and: u16, or: u16, xor: u16| and | or << 5 | xor << 10;
    let start = *cursor;
    let mut next = |greatest| cursor.expect(",").and_then(|()| at_most(cursor, scope, greatest));
    let size = |value: u16| if value.is_power_of_two() { Ok(value) } else { start.error("expected a power of two") };
    let pattern = match mode {
        "QUAD_PERM" => 0x8000 | next(3)? | next(3)? << 2 | next(3)? << 4 | next(3)? << 6,
        "FFT" => 0xe000 | next(31)?,
        "ROTATE" => 0xc000 | next(1)? << 10 | next(31)? << 5,
        "SWAP" => masks(31, 0, size(next(16)?)?),
        "REVERSE" => masks(31, 0, size(next(32)?)? - 1),
        "BROADCAST" => {
            let group = size(next(32)?)?;
            masks(32 - group, next(group - 1)?, 0)
        }
        _ => {
            cursor.expect(",")?;
            let letters = cursor.string()?;
            if letters.len() != 5 || !letters.iter().all(|letter| b"01pi".contains(letter)) {
                return start.error("expected five of 0, 1, p and i");
            }
            let bits = |set: &[u8]| letters.iter().fold(0, |bits, letter| bits << 1 | u16::from(set.contains(letter)));
            masks(bits(b"pi"), bits(b"1"), bits(b"i"))
        }
    };
    cursor.expect(")")?;
    Ok(pattern)
}

/// Reads what follows `format:[`, and replaces the parts of `format` that it names.
pub fn buffer_format(cursor: &mut Cursor, scope: &dyn Scope, format: u8) -> Result<u8> {
    let (start, generation) = (*cursor, scope.target().generation());
    if generation < Generation::Gfx10 {
        return split_format(cursor, generation, format);
    }
    let parts = match cursor.peek_word().strip_prefix("BUF_FMT_") {
        Some(name) => {
            cursor.word();
            cursor.expect("]")?;
            if name == "INVALID" {
                return Ok(0);
            }
            name.rsplit_once('_')
        }
        None => {
            // The default, an 8-bit UNORM, has the number 1 in both schemes.
            let format = usize::from(split_format(cursor, generation, 1)?);
            Some((DATA_FORMATS[format & 15], number_formats(generation)[format >> 4]))
        }
    };
    let index = unified_formats(generation).position(|known| Some(known) == parts);
    index.map_or_else(|| start.error("unknown buffer format"), |index| Ok(index as u8 + 1))
}

/// Reads a data format, a number format or both, as they were before gfx10, and the closing bracket.
fn split_format(cursor: &mut Cursor, generation: Generation, mut format: u8) -> Result<u8> {
    loop {
        let word = cursor.peek_word();
        let find = |prefix, names: &[&str]| names.iter().position(|&name| word.strip_prefix(prefix) == Some(name));
        // The data format is in bits 0 to 3, and the number format in bits 4 to 6.
        format = match (find("BUF_DATA_FORMAT_", &DATA_FORMATS), find("BUF_NUM_FORMAT_", &number_formats(generation))) {
            (Some(data), _) => format & 0x70 | data as u8,
            (_, Some(number)) => format & 15 | (number as u8) << 4,
            _ => return cursor.error("unknown buffer format"),
        };
        cursor.word();
        if !cursor.eat(",") {
            return cursor.expect("]").map(|()| format);
        }
    }
}
