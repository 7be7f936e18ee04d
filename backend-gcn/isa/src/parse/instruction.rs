//! Parses one instruction. Its mnemonic picks a row of the table, which says what its operands mean.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::modifiers::{enter_form, parse_modifier};
use super::operand::{ParsedOperand, Term};
use super::{Cursor, Expression, Result, Scope, graphics, immediates};
use crate::vopd;
use crate::{
    Addresses, Bundle, Family, Features, Flags, Form, Format, Generation, Instruction, Opcode, Operand, OperandInfo,
    Processor, Target, ValueType,
};

const SUFFIXES: [(&str, Form); 5] = [
    ("_e32", Form::Native),
    ("_e64", Form::E64),
    ("_sdwa", Form::Sdwa),
    ("_e64_dpp", Form::E64Dpp),
    ("_dpp", Form::Dpp),
];
/// Other mnemonics that LLVM takes, each with the families where it does.
const ALIASES: [(&str, Opcode, &[Family]); 7] = {
    use Family::*;
    [
        ("v_accvgpr_read", Opcode::VAccvgprReadB32, &[Gfx9, Gfx90a, Gfx940]),
        ("v_accvgpr_write", Opcode::VAccvgprWriteB32, &[Gfx9, Gfx90a, Gfx940]),
        ("v_add_co_u32", Opcode::VAddCoU32, &[Gfx6, Gfx7]),
        ("v_sub_co_u32", Opcode::VSubCoU32, &[Gfx6, Gfx7]),
        ("v_subrev_co_u32", Opcode::VSubrevCoU32, &[Gfx6, Gfx7]),
        ("v_dot4_i32_i8", Opcode::VDot4I32Iu8, &[Gfx11, Gfx12, Gfx125]),
        ("v_dot8_i32_i4", Opcode::VDot8I32Iu4, &[Gfx11, Gfx12, Gfx125]),
    ]
};
const DUAL_PREFIX: &str = "v_dual_";
/// The buffer format that the text leaves out: eight bits, unsigned and normalised.
const DEFAULT_BUFFER_FORMAT: u8 = 1;

/// A family's opcodes by mnemonic. It leaves out the loads into LDS that only the modifier `lds` tells from ordinary
/// loads.
fn by_mnemonic(family: Family) -> &'static HashMap<&'static str, Opcode> {
    static TABLES: [OnceLock<HashMap<&str, Opcode>>; Family::COUNT] = [const { OnceLock::new() }; Family::COUNT];
    TABLES[family as usize].get_or_init(|| {
        let existing = || Opcode::ALL.iter().copied().filter(|opcode| opcode.number(family).is_some());
        // Any other spelling that a matrix instruction has is understood too.
        let spellings =
            |opcode: Opcode| [Family::Gfx90a, Family::Gfx940].map(|other| (opcode.mnemonic_on(other), opcode));
        let others =
            existing().filter(|opcode| opcode.has(Flags::MATRIX) && family == Family::Gfx940).flat_map(spellings);
        // The spellings that gfx11 and gfx12 replaced are understood too.
        let earlier = [Family::Gfx10, Family::Gfx103, Family::Gfx11, Family::Gfx12]
            .into_iter()
            .filter(|&earlier| family.descends_from(earlier));
        let replaced = earlier.flat_map(|earlier| {
            let loads_registers = move |opcode: &Opcode| opcode.number(earlier).is_some() && !opcode.has(Flags::TO_LDS);
            existing().filter(loads_registers).map(move |opcode| (opcode.mnemonic_on(earlier), opcode))
        });
        let own = existing().map(|opcode| (opcode.mnemonic_on(family), opcode));
        let aliases = ALIASES.into_iter().filter(|alias| alias.1.number(family).is_some() && alias.2.contains(&family));
        aliases
            .map(|alias| (alias.0, alias.1))
            .chain(others)
            .chain(replaced)
            .chain(own.filter(|(_, opcode)| !opcode.needs_lds_modifier(family)))
            .collect()
    })
}

impl Opcode {
    /// The target's opcode with this mnemonic.
    pub fn named(mnemonic: &str, target: &Target) -> Option<Opcode> {
        by_mnemonic(target.family()).get(mnemonic).copied().filter(|opcode| opcode.exists_on(target))
    }
}

/// Names the processors that have the instruction, or else what it may be a misspelling of.
fn hint(mnemonic: &str, target: &Target) -> String {
    let has_it = |processor: &&'static Processor| Opcode::named(mnemonic, &Target::new(processor)).is_some();
    let others: Vec<_> = Processor::all().iter().filter(has_it).map(|processor| processor.name).collect();
    if !others.is_empty() {
        return format!("; it is on {}", others.join(", "));
    }
    let existing = Opcode::ALL.iter().filter(|opcode| opcode.exists_on(target));
    let nearest = crate::nearest(mnemonic, existing.map(|opcode| opcode.mnemonic_on(target.family())));
    nearest.map(|name| format!("; did you mean '{name}'?")).unwrap_or_default()
}

pub struct Parsed {
    /// The instruction, which is valid for the target.
    pub bundle: Bundle,
    /// The branch's target, or the literal's value, where that is not known yet.
    pub deferred: Option<Expression>,
}

pub fn parse_instruction(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Parsed> {
    let (start, target) = (*cursor, scope.target());
    let mnemonic = cursor.word().to_ascii_lowercase();
    if mnemonic.starts_with(DUAL_PREFIX) && target.has(Features::DUAL_ISSUE) {
        *cursor = start;
        return parse_pair(cursor, scope);
    }
    let suffixed = SUFFIXES.iter().find_map(|&(suffix, form)| Some((mnemonic.strip_suffix(suffix)?, Some(form))));
    let (stem, form) = suffixed.unwrap_or((&mnemonic, None));
    let Some(opcode) = Opcode::named(stem, &target) else {
        let hint = hint(stem, &target);
        return start.error(format!("'{mnemonic}' is not an instruction of {}{hint}", target.processor.name));
    };
    let mut instruction = Instruction::new(opcode, &[], &[]);
    if opcode.format() == Format::Mtbuf {
        instruction.modifiers.buffer_format = DEFAULT_BUFFER_FORMAT;
    }
    let is_short =
        opcode.format().is_short_vector_alu() || opcode.format() == Format::Vintrp && !opcode.is_long_interpolation();
    let first_form = match form {
        None | Some(Form::Native) if opcode.has_form(Form::Short, &target) => Form::Short,
        _ => form.filter(|&form| is_short || form != Form::E64).unwrap_or_default(),
    };
    enter_form(&mut instruction, first_form);
    let Extras { addresses, deferred, omits_vcc } = parse_operands(cursor, scope, &mut instruction, &start)?;
    // If the text does not insist on the short encoding, the long one is taken where the short one is not valid.
    let long_form = match instruction.form {
        Form::Dpp => Some(Form::E64Dpp),
        Form::Dpp8 => Some(Form::E64Dpp8),
        _ if form.is_some() => None,
        Form::Short => Some(Form::Native),
        // Only the short encodings have an implicit `vcc`, so LLVM turns to SDWA here.
        Form::Native
            if omits_vcc
                && target.generation() == Generation::Gfx10
                && opcode.format() == Format::Vop2
                && instruction.literal().is_none() =>
        {
            Some(Form::Sdwa)
        }
        Form::Native if is_short => Some(Form::E64),
        _ => None,
    };
    if let Some(long_form) = long_form.filter(|&long_form| opcode.has_form(long_form, &target))
        && instruction.validate(&target).is_err()
    {
        match long_form {
            Form::Sdwa => enter_form(&mut instruction, long_form),
            _ => instruction.form = long_form,
        }
    }
    if !(instruction.encoded_format().is_scalar_alu() || instruction.encoded_format().is_short_vector_alu()) {
        narrow_literals(&mut instruction);
    }
    let bundle = addresses
        .map_or(Bundle::Single(instruction), |addresses| Bundle::with_addresses(instruction, addresses, &target));
    bundle.validate(&target).or_else(|fault| start.error(fault.to_string()))?;
    Ok(Parsed { bundle, deferred })
}

/// Gives an integer operand a literal of 32 bits in place of one of 64, if its number can be written with 32.
fn narrow_literals(instruction: &mut Instruction) {
    for (operand, slot) in instruction.uses.iter_mut().zip(instruction.opcode.info().uses) {
        let fits = |&bits: &u64| (i64::from(i32::MIN)..=u32::MAX.into()).contains(&(bits as i64));
        if let Some(bits) = operand.wide_bits().filter(fits).filter(|_| slot.value_type != ValueType::F64) {
            *operand = Operand::Literal(bits as u32);
        }
    }
}

fn parse_pair(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Parsed> {
    let start = *cursor;
    let (first, first_deferred) = parse_half_of_pair(cursor, scope)?;
    cursor.expect("::")?;
    let (second, second_deferred) = parse_half_of_pair(cursor, scope)?;
    if (first_deferred.is_some() || second_deferred.is_some()) && first.literal().and(second.literal()).is_some() {
        return start.error("a pair cannot share a literal whose value is not known yet");
    }
    let target = scope.target();
    let in_form = |form| Bundle::Dual([first.with_form(form), second.with_form(form)]);
    // VOPD3 is taken where VOPD is not valid, unless a literal rules it out.
    let names_mask = first.form == Form::E64 || second.form == Form::E64;
    let may_be_long = target.has(Features::DUAL_ISSUE_E64) && first.literal().or(second.literal()).is_none();
    let is_long = may_be_long && (names_mask || in_form(Form::Native).validate(&target).is_err());
    let bundle = in_form(if is_long { Form::E64 } else { Form::Native });
    bundle.validate(&target).or_else(|fault| start.error(fault.to_string()))?;
    Ok(Parsed { bundle, deferred: first_deferred.or(second_deferred) })
}

/// Reads one instruction of a pair. It has the e64 form if it names its lane mask, as only VOPD3 does.
fn parse_half_of_pair(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<(Instruction, Option<Expression>)> {
    let start = *cursor;
    let mnemonic = cursor.word().to_ascii_lowercase();
    let family = scope.target().family();
    let is_match = |&opcode: &Opcode| {
        [family, Family::Gfx11]
            .iter()
            .any(|&family| mnemonic.strip_prefix(DUAL_PREFIX) == Some(vopd::stem(opcode, family)))
    };
    let Some(opcode) = Opcode::pairable().find(is_match) else {
        return start.error(format!("'{mnemonic}' cannot be one of a dual pair"));
    };
    let mut instruction = Instruction::new(opcode, &[], &[]);
    if opcode.has(Flags::TRUTH_TABLE) {
        instruction.uses[2] = Operand::ZERO;
    }
    let Extras { deferred, omits_vcc, .. } = parse_operands(cursor, scope, &mut instruction, &start)?;
    if opcode.has_operand(ValueType::LaneMask) && !omits_vcc {
        instruction.form = Form::E64;
    }
    Ok((instruction, deferred))
}

/// What the operands say that an `Instruction` cannot hold.
struct Extras {
    /// NSA addresses.
    addresses: Option<Addresses>,
    /// A value that is not known yet.
    deferred: Option<Expression>,
    omits_vcc: bool,
}

/// Reads the operands and modifiers.
fn parse_operands(
    cursor: &mut Cursor,
    scope: &mut dyn Scope,
    instruction: &mut Instruction,
    start: &Cursor,
) -> Result<Extras> {
    let opcode = instruction.opcode;
    let mut operands = Vec::new();
    while !cursor.is_at_end_of_line() && !cursor.rest().starts_with("::") {
        let offset = cursor.offset();
        let immediate = if opcode.has(Flags::IMMEDIATE) { immediates::scalar(cursor, scope, opcode)? } else { None };
        if let Some(value) = immediate {
            operands.push(ParsedOperand::plain(offset, Term::Integer(value.into())));
        } else if !(opcode.format().is_graphics() && graphics::parse_word(cursor, scope, instruction)?
            || parse_modifier(cursor, scope, instruction)?)
        {
            operands.push(ParsedOperand::parse(cursor, scope)?);
        }
        cursor.eat(",");
    }
    let deferred = operands.iter().find_map(|written| match &written.term {
        Term::Deferred(expression) => Some(expression.clone()),
        _ => None,
    });
    if operands.iter().filter(|written| matches!(written.term, Term::Deferred(_))).count() > 1 {
        return start.error("only one operand may have a value that is not known yet");
    }
    // The address is the second operand of every image instruction.
    let mut addresses = None;
    if let Some(written) = operands.get_mut(1).filter(|_| opcode.format() == Format::Mimg)
        && let Term::List(list, _) = written.term
    {
        (addresses, written.term) = (Some(list), Term::Off);
    }
    if opcode.format() == Format::Export {
        graphics::take_channels(instruction, &mut operands);
    }
    let omits_vcc =
        opcode.has_operand(ValueType::LaneMask) && operands.len() < opcode.info().defs.len() + opcode.info().uses.len();
    assign_operands(instruction, operands, &scope.target(), start)?;
    Ok(Extras { addresses, deferred, omits_vcc })
}

/// Moves to the modifiers those values that the text writes as operands: immediates and scalar offsets.
fn take_fields(instruction: &mut Instruction, operands: &mut Vec<ParsedOperand>, target: &Target) -> Result<()> {
    let opcode = instruction.opcode;
    let modifiers = &mut instruction.modifiers;
    let is_prefetch = opcode.format() == Format::Smem && opcode.has(Flags::IMMEDIATE) && !opcode.has(Flags::PROBE);
    if (opcode.has(Flags::IMMEDIATE | Flags::LABEL) || opcode == Opcode::SEndpgm) && !operands.is_empty() {
        let comes_first = matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32) || opcode.has(Flags::PROBE);
        let written = operands.remove(if comes_first { 0 } else { operands.len() - 1 });
        if !(opcode.has(Flags::LABEL) && matches!(written.term, Term::Deferred(_))) {
            modifiers.immediate = written.integer(i16::MIN.into()..=u16::MAX.into())? as u16;
        }
    }
    if opcode.format() != Format::Smem {
        return Ok(());
    }
    // A prefetch has its offset before its register.
    if is_prefetch && let Some(place) = operands.len().checked_sub(2) {
        modifiers.offset = operands.remove(place).integer(i32::MIN.into()..=i32::MAX.into())? as i32;
    } else if let Some(last @ ParsedOperand { term: Term::Integer(_), .. }) = operands.last_mut() {
        modifiers.offen = false;
        // Before gfx8 the text gives the offset in dwords.
        let unit = if target.generation() < Generation::Gfx8 { 4 } else { 1 };
        modifiers.offset = last.integer(-(1 << 29)..=(1 << 29) - 1)? as i32 * unit;
        last.term = Term::Off;
    }
    Ok(())
}

/// Assigns the parsed operands to the instruction's defs and uses.
fn assign_operands(
    instruction: &mut Instruction,
    mut operands: Vec<ParsedOperand>,
    target: &Target,
    start: &Cursor,
) -> Result<()> {
    let opcode = instruction.opcode;
    let written_count = operands.len();
    let info = opcode.info();
    take_fields(instruction, &mut operands, target)?;
    // From gfx11 on, an inline float fills both halves of this opcode's source. So a number that stands for one half
    // must stay a literal, even if it has the bits of such a float.
    if opcode == Opcode::VPkFmacF16 && target.generation() >= Generation::Gfx11 {
        for written in &mut operands {
            written.force_literal |= matches!(written.term, Term::Integer(65..) | Term::Float(_));
        }
    }
    for written in &mut operands {
        written.force_literal |= opcode.lacks_inline_constants();
    }
    // The text leaves out a def that is tied to the data, that an atomic does not return, or that is only `exec`.
    let has_defs = !opcode.has(Flags::TIED)
        && (!instruction.is_glc_atomic() || instruction.modifiers.glc)
        && !opcode.writes_only_exec(target);
    let defs = if has_defs { info.defs } else { &[] };
    // The caller has filled in any last source that the text must leave out.
    let uses = &info.uses[..instruction.uses.iter().position(|given| !given.is_off()).unwrap_or(info.uses.len())];
    let slots: Vec<&OperandInfo> = defs.iter().chain(uses).collect();
    // A short form may leave out its `vcc`, and a scalar load its offset.
    let masks = slots.iter().enumerate().filter(|(_, slot)| slot.value_type == ValueType::LaneMask);
    let missing = slots.len().saturating_sub(operands.len());
    if masks.clone().count() >= missing {
        for (place, _) in masks.take(missing) {
            operands
                .insert(place.min(operands.len()), ParsedOperand::plain(start.offset(), Term::Register(target.vcc())));
        }
    } else if missing == 1
        && opcode.format() == Format::Smem
        && !operands.last().is_some_and(|last| matches!(last.term, Term::Off))
    {
        operands.push(ParsedOperand::plain(start.offset(), Term::Off));
    } else if matches!((opcode.format(), missing), (Format::Flat, 1) | (Format::Tensor, 2)) {
        operands.resize(slots.len(), ParsedOperand::plain(start.offset(), Term::Off));
    }
    if operands.len() != slots.len() || opcode.has(Flags::IMMEDIATE | Flags::LABEL) && written_count == 0 {
        let expected = slots.len() + usize::from(opcode.has(Flags::IMMEDIATE | Flags::LABEL));
        return start.error(format!("{} takes {expected} operands here, not {written_count}", info.mnemonic));
    }
    for (index, (written, slot)) in operands.iter().zip(slots).enumerate() {
        let operand = written.wide_literal(slot, target).map_or_else(|| written.operand(slot, target), Ok)?;
        if let Some(is_high) = written.half {
            // In `op_sel`, a source has the bit of its position, the result bit 3, and a swap's second register bit 0.
            let bit = index.checked_sub(defs.len()).unwrap_or(if index == 0 { 3 } else { 0 });
            if opcode.named_halves() >> bit & 1 == 0 {
                return written.error("this operand is a whole register");
            }
            instruction.modifiers.op_sel |= u8::from(is_high) << bit;
        }
        let Some(source) = index.checked_sub(defs.len()) else {
            if written.negate || written.absolute || written.sign_extend {
                return written.error("a result takes no modifier");
            }
            instruction.defs[index] = operand;
            continue;
        };
        instruction.uses[source] = operand;
        instruction.modifiers.neg |= u8::from(written.negate) << source;
        instruction.modifiers.abs |= u8::from(written.absolute) << source;
        instruction.modifiers.sdwa.sign_extend |= u8::from(written.sign_extend) << source;
    }
    // `v_fmaak_f64` and `v_fmamk_f64` share their literal of 64 bits with a first source that has its value.
    if let (Operand::Literal(high), Some(bits)) = (instruction.uses[0], instruction.wide_literal())
        && bits == u64::from(high) << 32
        && info.uses[0].value_type == ValueType::F64
    {
        instruction.uses[0] = Operand::literal_64(bits);
    }
    // Older assemblers had no tuples of five to seven registers, so an address of that length may be written as eight.
    if opcode.format() == Format::Mimg && target.generation() >= Generation::Gfx10 {
        let position = instruction.image_address_position();
        let needed = instruction.image_address_dwords(target);
        if let Operand::Register(tuple) = &mut instruction.uses[position]
            && (tuple.dwords, needed.next_power_of_two()) == (8, 8)
        {
            tuple.dwords = needed;
        }
    }
    if let (true, Operand::Register(data)) = (opcode.has(Flags::TIED), instruction.uses[0])
        && let dwords @ 1.. = instruction.def_dwords(0, target)
    {
        instruction.defs[0] = data.part(0, dwords).into();
    }
    Ok(())
}
