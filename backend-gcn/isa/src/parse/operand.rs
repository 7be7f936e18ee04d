//! Operands as they are written, and as an instruction's table row reads them.

use half::f16;

use super::{Cursor, Expression, Result, Scope, SyntaxError};
use crate::operand::READ_ONLY_NAMES;
use crate::{
    Addresses, Features, Generation, InlineConstant, Operand, OperandClass, OperandInfo, Register, Target, ValueType,
};

/// The precedence of `|`. An expression inside `|...|` stops there, or it would swallow the closing bar.
const OR_PRECEDENCE: u8 = 5;
/// How many registers the widest tuple has.
const MAX_TUPLE: i64 = 32;

/// An operand as it is written, without the modifiers around it.
#[derive(Clone)]
pub enum Term {
    Off,
    Register(Register),
    /// A list of VGPRs, with the tuple that they form if they do. It may be the NSA addresses of an image instruction.
    List(Addresses, Option<Register>),
    Integer(i64),
    Float(f64),
    /// An expression whose value is not known yet.
    Deferred(Expression),
}

#[derive(Clone)]
pub struct ParsedOperand {
    /// The byte offset of the operand in the text.
    pub offset: usize,
    pub term: Term,
    pub negate: bool,
    pub absolute: bool,
    pub sign_extend: bool,
    /// Whether the operand must be a literal even if an inline constant would do, as `lit(...)` asks.
    pub force_literal: bool,
    /// Whether it must be a literal of 64 bits, as `lit64(...)` asks.
    pub force_wide: bool,
    /// For a half such as `v0.l` or `v0.h`, whether it is the high one.
    pub half: Option<bool>,
}

/// Reads a register, if one comes next.
pub fn parse_register(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Option<Register>> {
    let start = *cursor;
    let word = cursor.peek_word();
    let generation = scope.target().generation();
    let pair = generation.named_pairs().find_map(|(pair, name)| match word.strip_prefix(name)? {
        "" => Some(pair),
        "_lo" => Some(pair.part(0, 1)),
        "_hi" => Some(pair.part(1, 1)),
        _ => None,
    });
    let read_only = || {
        READ_ONLY_NAMES.iter().find(|row| row.1 == word || row.1.strip_prefix("src_") == Some(word)).map(|row| row.0)
    };
    // From gfx10 on, the indices of `flat_scratch` and `xnack_mask` belong to numbered SGPRs.
    if pair.is_some_and(|pair| pair.index < generation.sgpr_end()) {
        return start.error(format!("{} has no such register", scope.target().processor.name));
    }
    let single = match word {
        "m0" => Some(Register::M0),
        "null" if generation >= Generation::Gfx10 => Some(Register::NULL),
        _ => None,
    };
    if let Some(register) = pair.or_else(read_only).or(single) {
        cursor.word();
        return Ok(Some(register));
    }
    // Before gfx9, `tba` and `tma` have the indices of the last four.
    let temporaries = Register::TRAP_TEMPORARIES.part(0, if generation < Generation::Gfx9 { 12 } else { 16 });
    let files = [
        ("v", Register::FIRST_VGPR..Register::FIRST_VGPR + Register::FIELD_VALUES),
        ("a", Register::FIRST_AGPR..Register::END),
        ("acc", Register::FIRST_AGPR..Register::END),
        ("s", 0..generation.numbered_sgprs()),
        ("ttmp", temporaries.index..temporaries.end()),
    ];
    let is_number = |text: &str| text.bytes().all(|letter| letter.is_ascii_digit());
    // Where there are no AGPRs, `a1` is a symbol like any other.
    let has_agprs = scope.target().has(Features::AGPRS);
    let Some((number, file)) = files
        .into_iter()
        .filter(|(_, file)| has_agprs || file.start != Register::FIRST_AGPR)
        .find_map(|(prefix, file)| Some((word.strip_prefix(prefix).filter(|rest| is_number(rest))?, file)))
    else {
        return Ok(None);
    };
    cursor.word();
    let (first, last) = if !number.is_empty() {
        number.parse().map_or((-1, -1), |number| (number, number))
    } else if cursor.eat("[") {
        let first = Expression::constant(cursor, scope)?;
        let last = if cursor.eat(":") { Expression::constant(cursor, scope)? } else { first };
        cursor.expect("]")?;
        (first, last)
    } else {
        *cursor = start;
        return Ok(None);
    };
    // A tuple may run on into the VGPRs that no field can name.
    let may_run_on = file.start == Register::FIRST_VGPR && scope.target().has(Features::HIGH_VGPRS);
    if first < 0
        || last < first
        || last - first >= MAX_TUPLE
        || if may_run_on { first } else { last } >= file.len() as i64
    {
        return start.error("there is no such register");
    }
    let index = file.start + first as u16;
    // The last two SGPRs of gfx6 and gfx7 lie after `flat_scratch`.
    let skipped = if file.start == 0 && index >= generation.sgpr_end() { Register::FLAT_SCRATCH.dwords } else { 0 };
    Ok(Some(Register::new(index + u16::from(skipped), (last - first) as u8 + 1)))
}

/// Reads one half of a VGPR, if one comes next, and says whether it is the high one.
fn parse_half(cursor: &mut Cursor, scope: &dyn Scope) -> Option<(Register, bool)> {
    let (number, half) = cursor.peek_word().strip_prefix('v')?.split_once('.')?;
    let number = number.parse::<u8>().ok().filter(|_| scope.target().generation() >= Generation::Gfx11)?;
    let is_high = ["l", "h"].iter().position(|&name| name == half)? == 1;
    cursor.word();
    Some((Register::vgpr(number.into(), 1), is_high))
}

/// Reads the registers that follow `[`. VGPRs may be the NSA addresses of an image, and any others must form a tuple.
fn parse_list(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Term> {
    let start = *cursor;
    let mut indices = Vec::new();
    while indices.is_empty() || indices.len() < MAX_TUPLE as usize && cursor.eat(",") {
        let Some(register) = parse_register(cursor, scope)? else { return cursor.error("expected a register") };
        indices.extend(register.index..register.end());
    }
    cursor.expect("]")?;
    let is_tuple = indices.windows(2).all(|pair| pair[0] + 1 == pair[1]);
    let tuple = is_tuple.then(|| Register::new(indices[0], indices.len() as u8));
    let numbers: Option<Vec<u8>> =
        indices.iter().map(|index| index.checked_sub(Register::FIRST_VGPR)?.try_into().ok()).collect();
    match (numbers.and_then(|numbers| Addresses::new(&numbers)), tuple) {
        (Some(addresses), tuple) => Ok(Term::List(addresses, tuple)),
        (None, Some(tuple)) => Ok(Term::Register(tuple)),
        (None, None) => start.error("these registers are neither a tuple nor an image's address"),
    }
}

impl ParsedOperand {
    pub fn plain(offset: usize, term: Term) -> ParsedOperand {
        ParsedOperand {
            offset,
            term,
            negate: false,
            absolute: false,
            sign_extend: false,
            force_literal: false,
            force_wide: false,
            half: None,
        }
    }

    pub fn parse(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<ParsedOperand> {
        let mut written = ParsedOperand::plain(cursor.offset(), Term::Off);
        let mut closers = Vec::new();
        let mut opens = |found: bool, closer| {
            closers.extend(found.then_some(closer));
            found
        };
        // A minus before a number belongs to the number.
        let mut ahead = *cursor;
        let mut negates = false;
        if ahead.eat("-") {
            let mut call = ahead;
            negates = call.eat_call("abs")
                | ahead.rest().starts_with('|')
                | parse_half(&mut ahead, scope).is_some()
                | parse_register(&mut ahead, scope)?.is_some();
        }
        written.negate = negates && cursor.eat("-") || opens(cursor.eat_call("neg"), ")");
        written.absolute = opens(cursor.eat("|"), "|") || opens(cursor.eat_call("abs"), ")");
        written.sign_extend = opens(cursor.eat_call("sext"), ")");
        written.force_wide = opens(cursor.eat_call("lit64"), ")");
        written.force_literal = written.force_wide || opens(cursor.eat_call("lit"), ")");
        written.term = if let Some(register) = parse_register(cursor, scope)? {
            Term::Register(register)
        } else if let Some((register, is_high)) = parse_half(cursor, scope) {
            written.half = Some(is_high);
            Term::Register(register)
        } else if cursor.eat("[") {
            parse_list(cursor, scope)?
        } else if let Some(value) = cursor.float() {
            Term::Float(value)
        } else if cursor.peek_word() == "off" {
            cursor.word();
            Term::Off
        } else {
            let expression =
                Expression::parse_above(if closers.contains(&"|") { OR_PRECEDENCE } else { 0 }, cursor, scope)?;
            // LLVM takes a literal for the distance between labels, even where it is known and small.
            written.force_literal |= expression.symbols().next().is_some();
            expression.number(scope).map_or(Term::Deferred(expression), Term::Integer)
        };
        for closer in closers.into_iter().rev() {
            cursor.expect(closer)?;
        }
        Ok(written)
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(SyntaxError { offset: self.offset, message: message.into() })
    }

    pub fn integer(&self, range: std::ops::RangeInclusive<i64>) -> Result<i64> {
        match self.term {
            Term::Integer(value) if range.contains(&value) => Ok(value),
            _ => self.error(format!("expected an integer from {} to {}", range.start(), range.end())),
        }
    }

    /// The literal of 64 bits that this constant is, if LLVM gives it one where the encoding has room.
    pub fn wide_literal(&self, info: &OperandInfo, target: &Target) -> Option<Operand> {
        let is_double = info.value_type == ValueType::F64;
        let bits = match self.term {
            _ if !info.value_type.is_64_bit() || !target.has(Features::LITERAL_64_BIT) => return None,
            Term::Deferred(_) => return Some(Operand::literal_64(0)),
            Term::Float(value) if is_double => value.to_bits(),
            Term::Integer(value) => value as u64,
            _ => return None,
        };
        let is_inline = !self.force_literal && target.inline_constant(bits, info.value_type).is_some();
        let is_high_half = is_double && !self.force_wide && !is_inline && u32::try_from(bits).is_ok();
        let bits = if is_high_half { bits << 32 } else { bits };
        let fits = if is_double { bits as u32 == 0 } else { bits <= i32::MAX as u64 };
        let is_needed = self.force_wide || info.class == OperandClass::Literal || !is_inline && !fits;
        is_needed.then_some(Operand::literal_64(bits))
    }

    /// Converts to an operand of the class and type that the table gives.
    pub fn operand(&self, info: &OperandInfo, target: &Target) -> Result<Operand> {
        let width = match info.value_type {
            narrow if narrow.is_16_bit() => 16,
            wide if wide.is_64_bit() => 64,
            _ => 32,
        };
        let (inline, literal) = match self.term {
            Term::Off => return Ok(Operand::Off),
            Term::List(_, Some(tuple)) => return Ok(tuple.into()),
            Term::List(_, None) => return self.error("only an image's address can be a list of registers"),
            Term::Register(register) if register.is_null() && info.optional => return Ok(Operand::Off),
            // These registers have one name at every width.
            Term::Register(register) if register.is_null() || register.read_only_name().is_some() => {
                let dwords = if info.value_type == ValueType::LaneMask { target.vcc().dwords } else { info.dwords };
                return Ok(Register::new(register.index, dwords.max(1)).into());
            }
            Term::Register(register) => return Ok(register.into()),
            Term::Deferred(_) => return Ok(Operand::Literal(0)),
            Term::Integer(value) => {
                let is_high_half =
                    info.value_type == ValueType::F64 && value as u32 == 0 && target.has(Features::LITERAL_64_BIT);
                if is_high_half && target.inline_constant(value as u64, info.value_type).is_none() {
                    return Ok(Operand::Literal((value >> 32) as u32));
                }
                let fits = (-1 << (width.min(32) - 1)..1 << width.min(32)).contains(&value);
                let inline = target.inline_constant(value as u64, info.value_type).filter(|_| fits || width == 64);
                let inline = InlineConstant::from_integer(value).map(Operand::Inline).or(inline);
                (inline, fits.then_some(if width == 16 { value as u16 as u32 } else { value as u32 }))
            }
            Term::Float(value) => {
                let is_half = width == 16 || matches!(info.value_type, ValueType::PackedF16 | ValueType::PackedB16);
                let (ty, bits) = match width {
                    64 => (ValueType::F64, value.to_bits()),
                    // The inline 1/(2π) is cut short, not rounded.
                    _ if matches!(info.value_type, ValueType::Bf16 | ValueType::PackedBf16)
                        && value as f32 == 0.159_154_94 =>
                    {
                        (ValueType::Bf16, 0x3e22)
                    }
                    _ if matches!(info.value_type, ValueType::Bf16 | ValueType::PackedBf16) => {
                        (ValueType::Bf16, half::bf16::from_f64(value).to_bits().into())
                    }
                    _ if is_half => (ValueType::F16, f16::from_f64(value).to_bits().into()),
                    _ => (ValueType::F32, (value as f32).to_bits().into()),
                };
                let literal = match width {
                    64 => (info.value_type == ValueType::F64 && bits as u32 == 0).then_some((bits >> 32) as u32),
                    _ => Some(bits as u32),
                };
                (target.inline_constant(bits, ty), literal)
            }
        };
        match inline
            .filter(|_| !self.force_literal && info.class != OperandClass::Literal)
            .or(literal.map(Operand::Literal))
        {
            Some(operand) => Ok(operand),
            None => self.error("this constant does not fit in a literal"),
        }
    }
}
