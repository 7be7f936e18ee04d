//! The named modifiers that follow an instruction's operands.

use super::immediates::{self, at_most, bounded, one_of};
use super::{Cursor, Result, Scope};
use crate::dpp::{FIXED_DPP_CONTROLS, ROW_BROADCASTS, ROW_SHIFTS, ROW_XMASKS};
use crate::print::{SDWA_SELECTS, SDWA_UNUSED, names};
use crate::{CacheScope, Dimension, Element, FactorOptions, Features, Format, Generation, ResourceFlags};
use crate::{Dpp, Flags, Form, Instruction, Modifiers, Opcode, OutputModifier, Sdwa, SdwaSelect, SdwaUnused};

/// Switches the instruction to a form, whose fields start with the values that they have if the text omits them.
pub(crate) fn enter_form(instruction: &mut Instruction, form: Form) {
    let form = match (instruction.form, form) {
        (Form::E64Dpp, Form::Dpp) => Form::E64Dpp,
        (Form::E64Dpp, Form::Dpp8) => Form::E64Dpp8,
        _ => form,
    };
    match form {
        _ if instruction.form == form => {}
        Form::Dpp | Form::E64Dpp => instruction.modifiers.dpp = Dpp { row_mask: 15, bank_mask: 15, ..Dpp::default() },
        Form::Sdwa
            if instruction.opcode.format() != Format::Vopc && !instruction.opcode.has(Flags::SDWA_SOURCE_ONLY) =>
        {
            instruction.modifiers.sdwa = Sdwa { unused: SdwaUnused::Preserve, ..Sdwa::default() };
        }
        _ => {}
    }
    instruction.form = form;
}

/// The field that a modifier without a value sets. `is_memory` says that `scc` and `a16` are modifiers here, and not
/// registers.
fn flag<'a>(modifiers: &'a mut Modifiers, name: &str, is_memory: bool) -> Option<&'a mut bool> {
    Some(match name {
        "glc" | "sc0" => &mut modifiers.glc,
        "slc" | "nt" => &mut modifiers.slc,
        "scc" | "sc1" if is_memory => &mut modifiers.scc,
        "dlc" => &mut modifiers.dlc,
        "scale_offset" => &mut modifiers.scale_offset,
        "addr64" => &mut modifiers.addr64,
        "offen" => &mut modifiers.offen,
        "idxen" => &mut modifiers.idxen,
        "gds" => &mut modifiers.gds,
        "clamp" => &mut modifiers.clamp,
        "unorm" => &mut modifiers.unorm,
        "da" => &mut modifiers.da,
        "a16" if is_memory => &mut modifiers.a16,
        "d16" => &mut modifiers.d16,
        _ => return None,
    })
}

/// Reads one modifier into the instruction, and says whether there was one.
pub(crate) fn parse_modifier(
    cursor: &mut Cursor,
    scope: &mut dyn Scope,
    instruction: &mut Instruction,
) -> Result<bool> {
    let rest = cursor.rest();
    let is_spelled =
        |text: &str| rest.strip_prefix(text).is_some_and(|after| !after.starts_with(char::is_alphanumeric));
    if let Some(&(control, text)) = FIXED_DPP_CONTROLS.iter().find(|row| is_spelled(row.1)) {
        enter_form(instruction, Form::Dpp);
        instruction.modifiers.dpp.control = control;
        return Ok(cursor.eat(text));
    }
    let opcode = instruction.opcode;
    let target = scope.target();
    let word = cursor.peek_word();
    if word == "lds" && opcode == Opcode::BufferStoreLdsDword {
        return Ok(cursor.eat(word));
    }
    if word == "lds" && opcode.format().is_vector_memory() {
        let is_twin = |twin: &&Opcode| {
            twin.has(Flags::TO_LDS)
                && twin.exists_on(&target)
                && twin.mnemonic_on(target.family()) == opcode.mnemonic_on(target.family())
        };
        let Some(&twin) = Opcode::ALL.iter().find(is_twin) else { return cursor.error("this cannot load into LDS") };
        instruction.opcode = twin;
        return Ok(cursor.eat(word));
    }
    // Next to a comma, `scc` and `a16` are registers.
    let is_memory = opcode.format().is_vector_memory()
        && !cursor.follows(',')
        && !cursor.rest()[word.len()..].trim_start().starts_with(',');
    let has_scopes = opcode.format().is_vector_memory() && target.has(Features::CACHE_SCOPES);
    let has_hints = target.has(Features::TEMPORAL_HINTS);
    // Elsewhere `nv` is a name like any other.
    if word == "nv" && target.has(Features::SCALED_ADDRESSES) && !cursor.follows(',') && !opcode.has(Flags::LABEL) {
        instruction.modifiers.non_volatile = true;
        return Ok(cursor.eat(word));
    }
    if opcode.has(Flags::WAVE_MATRIX) && parse_factor_option(cursor, &mut instruction.modifiers)? {
        return Ok(true);
    }
    if let Some(flag) = flag(&mut instruction.modifiers, word, is_memory) {
        let other_spellings = if has_scopes { ["glc", "slc", "scc"] } else { ["sc0", "nt", "sc1"] };
        if other_spellings.contains(&word) || has_hints && ["glc", "slc", "dlc"].contains(&word) {
            return cursor.error(format!("{} does not have the modifier '{word}'", target.processor.name));
        }
        *flag = true;
        cursor.word();
        return Ok(true);
    }
    if opcode.format().is_vector_memory()
        && let Some((flag, _)) = ResourceFlags::NAMES.into_iter().find(|row| row.1 == word)
    {
        instruction.modifiers.offset1 |= flag.bits();
        return Ok(cursor.eat(word));
    }
    // `noglc` and the like say what holds anyway.
    if word.strip_prefix("no").is_some_and(|name| flag(&mut Modifiers::default(), name, is_memory).is_some()) {
        return Ok(cursor.eat(word));
    }
    let (start, name) = (*cursor, cursor.word());
    if name.is_empty() || cursor.rest().starts_with("::") || !cursor.eat(":") {
        *cursor = start;
        return Ok(false);
    }
    if opcode.has(Flags::SWAPS) && matches!(name, "fi" | "bound_ctrl") {
        instruction.modifiers.op_sel |= (at_most(cursor, scope, 1)? as u8) << u8::from(name != "fi");
        return Ok(true);
    }
    if name.ends_with("_sel") && !matches!(name, "op_sel" | "byte_sel" | "scale_sel") || name == "dst_unused" {
        enter_form(instruction, Form::Sdwa);
    } else if name.starts_with("row_") || matches!(name, "quad_perm" | "bank_mask" | "bound_ctrl") {
        enter_form(instruction, Form::Dpp);
    } else if name == "dpp8" {
        enter_form(instruction, Form::Dpp8);
    }
    let sources = instruction.opcode.info().uses.len();
    let is_packed = instruction.opcode.format() == Format::Vop3p;
    let modifiers = &mut instruction.modifiers;
    match name {
        "offset" if cursor.eat_call("swizzle") => modifiers.offset = immediates::swizzle(cursor, scope)?.into(),
        "offset" | "offset0" | "inst_offset" => {
            modifiers.offset = bounded(cursor, scope, i32::MIN.into()..=i32::MAX.into())? as i32;
            modifiers.offen |=
                opcode.format() == Format::Smem && target.generation() == Generation::Gfx9 && modifiers.offset == 0;
        }
        "dfmt" | "nfmt" if target.generation() < Generation::Gfx10 => {
            let (greatest, shift) = if name == "dfmt" { (15, 0) } else { (7, 4) };
            let value = at_most(cursor, scope, greatest.into())? as u8;
            modifiers.buffer_format = modifiers.buffer_format & !(greatest << shift) | value << shift;
        }
        "offset1" if opcode.format() == Format::Ds => modifiers.offset1 = at_most(cursor, scope, 255)? as u8,
        "dmask" => modifiers.dmask = at_most(cursor, scope, 15)? as u8,
        "format" if cursor.eat("[") => {
            modifiers.buffer_format = immediates::buffer_format(cursor, scope, modifiers.buffer_format)?
        }
        "format" => modifiers.buffer_format = at_most(cursor, scope, 127)? as u8,
        "mul" => modifiers.omod = OutputModifier::ALL[one_of(cursor, &["1", "2", "4"])?],
        "div" => modifiers.omod = [OutputModifier::None, OutputModifier::Half][one_of(cursor, &["1", "2"])?],
        "op_sel" if is_packed || opcode.has(Flags::PERMUTES_LANES) => modifiers.op_sel = list(cursor, scope, 1)? as u8,
        "op_sel" if opcode.has(Flags::BYTE_SEL) && target.generation() >= Generation::Gfx12 => {
            modifiers.op_sel |= list(cursor, scope, 1)? as u8 & 1
        }
        "op_sel" => {
            // The entry after the sources is the destination's.
            let bits = list(cursor, scope, 1)? as u8;
            let entries = opcode.op_sel_sources();
            let selected = if opcode.has(Flags::BYTE_SEL) { entries } else { sources };
            modifiers.op_sel = bits & ((1 << selected) - 1) | (bits >> entries) << 3;
        }
        "byte_sel" if opcode.selects_source_byte(target.generation()) => {
            // `op_sel` holds the two bits of the byte's number in the opposite order.
            modifiers.op_sel |= [0, 2, 1, 3][usize::from(at_most(cursor, scope, 3)?)]
        }
        "byte_sel" if opcode.has(Flags::BYTE_SEL) => modifiers.op_sel |= (at_most(cursor, scope, 3)? as u8) << 2,
        "scale_sel" if opcode.has(Flags::SCALE_SEL) => modifiers.op_sel = at_most(cursor, scope, 15)? as u8,
        "index_key" if opcode.has(Flags::WAVE_MATRIX) => modifiers.op_sel = at_most(cursor, scope, 3)? as u8,
        "dim" if target.generation() >= Generation::Gfx10 => {
            cursor.eat("SQ_RSRC_IMG_");
            modifiers.dimension = Dimension::ALL[one_of(cursor, &Dimension::NAMES)?];
        }
        "th" if has_hints => modifiers.set_temporal_hint(temporal_hint(cursor, opcode)?),
        "scope" if has_hints => modifiers.scope = CacheScope::ALL[one_of(cursor, &names::SCOPES)?],
        "op_sel_hi" => modifiers.op_sel_hi = modifiers.op_sel_hi & u8::MAX << sources | list(cursor, scope, 1)? as u8,
        "cbsz" => modifiers.cbsz = at_most(cursor, scope, 7)? as u8,
        "abid" => modifiers.abid = at_most(cursor, scope, 15)? as u8,
        "blgp" => modifiers.blgp = at_most(cursor, scope, 7)? as u8,
        "neg" if opcode.matrix_shape().is_some_and(|shape| shape.a == Element::F64) => {
            modifiers.blgp = list(cursor, scope, 1)? as u8
        }
        "bitop3" => modifiers.immediate = at_most(cursor, scope, 255)?,
        "row_xmask" => modifiers.dpp.control = ROW_XMASKS.start | at_most(cursor, scope, 15)?,
        "dpp8" => modifiers.dpp = Dpp::of_lanes(list_of(cursor, scope, 8, 3)?),
        "fi" => modifiers.dpp.fetch_inactive = at_most(cursor, scope, 1)? == 1,
        "row_newbcast" | "row_share" => modifiers.dpp.control = ROW_BROADCASTS.start | at_most(cursor, scope, 15)?,
        "neg_lo" => modifiers.neg = list(cursor, scope, 1)? as u8,
        "neg_hi" => modifiers.neg_hi = list(cursor, scope, 1)? as u8,
        "dst_sel" => modifiers.sdwa.destination = SdwaSelect::ALL[one_of(cursor, &SDWA_SELECTS)?],
        "src0_sel" => modifiers.sdwa.sources[0] = SdwaSelect::ALL[one_of(cursor, &SDWA_SELECTS)?],
        "src1_sel" => modifiers.sdwa.sources[1] = SdwaSelect::ALL[one_of(cursor, &SDWA_SELECTS)?],
        "dst_unused" => modifiers.sdwa.unused = SdwaUnused::ALL[one_of(cursor, &SDWA_UNUSED)?],
        "quad_perm" => modifiers.dpp.control = list(cursor, scope, 2)?,
        "row_mask" => modifiers.dpp.row_mask = at_most(cursor, scope, 15)? as u8,
        "bank_mask" => modifiers.dpp.bank_mask = at_most(cursor, scope, 15)? as u8,
        // Before gfx11 either value sets the bit: the older spelling names what a lane with no source reads.
        "bound_ctrl" => {
            modifiers.dpp.bound_control = at_most(cursor, scope, 1)? == 1 || target.generation() < Generation::Gfx11
        }
        _ => match ROW_SHIFTS.iter().position(|&shift| shift == name) {
            // `ROW_SHIFTS` describes how these controls are numbered.
            Some(kind) => modifiers.dpp.control = 0x100 | (kind as u16) << 4 | bounded(cursor, scope, 1..=15)? as u16,
            None => return start.error(format!("the modifier '{name}' is not supported")),
        },
    }
    Ok(true)
}

/// Reads one of the modifiers `matrix_a_*` and `matrix_b_*`, and says whether there was one.
fn parse_factor_option(cursor: &mut Cursor, modifiers: &mut Modifiers) -> Result<bool> {
    let (start, word) = (*cursor, cursor.peek_word());
    let mut factors = ["matrix_a_", "matrix_b_"].into_iter().enumerate();
    let Some((index, field)) = factors.find_map(|(index, prefix)| Some((index, word.strip_prefix(prefix)?))) else {
        return Ok(false);
    };
    cursor.word();
    let mut value = |names: &[&str]| cursor.expect(":").and_then(|()| one_of(cursor, names)).map(|value| value as u8);
    let old = modifiers.factors[index];
    let (mut is_reused, mut row, mut format) = (old.is_reused(), old.scale_row(), old.scale_format());
    match field {
        "reuse" => is_reused = true,
        "scale" => row = value(&FactorOptions::SCALE_ROWS)?,
        "scale_fmt" => format = value(&FactorOptions::SCALE_FORMATS)?,
        "fmt" if index == 0 => modifiers.cbsz = value(&Element::CHOICE_NAMES)?,
        "fmt" => modifiers.blgp = value(&Element::CHOICE_NAMES)?,
        _ => return start.error(format!("the modifier '{word}' is not supported")),
    }
    modifiers.factors[index] = FactorOptions::new(is_reused, row, format);
    Ok(true)
}

/// Reads the value of `th:`. Hint 3 has another name at system scope, and the scope may come later, so both are taken.
fn temporal_hint(cursor: &mut Cursor, opcode: Opcode) -> Result<u8> {
    let (start, word) = (*cursor, cursor.word());
    let hint = [CacheScope::Device, CacheScope::System].into_iter().find_map(|scope| {
        let (prefix, hints) = names::temporal_hints(opcode, scope);
        hints.iter().position(|&hint| !hint.is_empty() && word.strip_prefix(prefix) == Some(hint))
    });
    hint.map_or_else(|| start.error("this instruction has no such temporal hint"), |hint| Ok(hint as u8))
}

/// As `list_of`, for up to four numbers.
fn list(cursor: &mut Cursor, scope: &mut dyn Scope, bits: u16) -> Result<u16> {
    Ok(list_of(cursor, scope, 4, bits)? as u16)
}

/// Reads a bracketed list of up to `count` numbers of `bits` bits each, and packs them with the first lowest.
fn list_of(cursor: &mut Cursor, scope: &mut dyn Scope, count: u16, bits: u16) -> Result<u32> {
    cursor.expect("[")?;
    let mut value = 0;
    for index in 0..count {
        if index == 0 || cursor.eat(",") {
            value |= u32::from(at_most(cursor, scope, (1 << bits) - 1)?) << (bits * index);
        }
    }
    cursor.expect("]").map(|()| value)
}
