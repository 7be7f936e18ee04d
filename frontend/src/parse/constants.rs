//! Constants: numbers, aggregates, expressions and inline assembly.

use super::Parser;
use super::lexer::TokenKind;
use crate::ir::foreign_terminators::block_address;
use crate::ir::{
    BinaryOp, CastOp, Constant, ConstantKind, Flags, FloatKind, FloatPredicate, InlineAsm, IntPredicate, Op, Type,
    TypeData, Value,
};
use crate::verify::typing;
use crate::{Diagnostic, Position, Result, type_name};

impl Parser<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Constant> {
        let context = self.context;
        let constant = match (self.token.kind, context.type_data(ty)) {
            (_, TypeData::Label | TypeData::Metadata | TypeData::Function(_)) => {
                return self.expected_value_of_type(ty);
            }
            (TokenKind::Number, &TypeData::Int(bits)) => self.integer(ty, bits)?,
            (TokenKind::Number, &TypeData::Float(kind)) => self.float(ty, kind)?,
            (TokenKind::Global, TypeData::Pointer { .. }) => {
                context.constant(ty, ConstantKind::Global(self.outline.global(self.token)?))
            }
            (TokenKind::Word, data) => match (self.token.text, data) {
                ("true", TypeData::Int(1)) => Constant::TRUE,
                ("false", TypeData::Int(1)) => Constant::FALSE,
                ("poison", _) => context.poison(ty),
                ("undef", _) => context.constant(ty, ConstantKind::Undef),
                ("zeroinitializer", _) | ("null", TypeData::Pointer { .. }) | ("none", TypeData::Token) => {
                    context.zero(ty)
                }
                (word, &TypeData::Int(bits)) if word.starts_with("u0x") || word.starts_with("s0x") => {
                    self.integer(ty, bits)?
                }
                (word, &TypeData::Float(kind)) if word.starts_with("f0x") => self.float(ty, kind)?,
                _ => return self.nested(|parser| parser.keyword_constant(ty)),
            },
            (TokenKind::Punctuation(b'[' | b'{' | b'<'), _) => return self.nested(|parser| parser.aggregate(ty)),
            _ => return self.expected_value_of_type(ty),
        };
        self.advance();
        Ok(constant)
    }

    fn expected_value_of_type<T>(&self, ty: Type) -> Result<T> {
        self.expected(format_args!("a value of type '{}'", type_name(self.context, ty)))
    }

    pub(super) fn check_type(&self, position: Position, found: Type, expected: Type) -> Result<()> {
        if self.context.same_type(found, expected) {
            return Ok(());
        }
        let [found, expected] = [found, expected].map(|ty| type_name(self.context, ty));
        Err(Diagnostic::new(position, format!("the value has type '{found}', but '{expected}' is expected")))
    }

    fn integer(&self, ty: Type, bits: u32) -> Result<Constant> {
        let text = self.token.text;
        if bits <= 64
            && let Ok(value) = text.parse::<i64>()
        {
            return Ok(self.context.int(ty, value as u64));
        }
        let hexadecimal = text.strip_prefix("u0x").or_else(|| text.strip_prefix("s0x"));
        let digits = hexadecimal.unwrap_or_else(|| text.strip_prefix('-').unwrap_or(text));
        let Some(mut words) = parse_words(digits, if hexadecimal.is_some() { 16 } else { 10 }, bits) else {
            return self.expected_value_of_type(ty);
        };
        if text.starts_with('-') {
            // Negate in two's complement.
            let mut carry = true;
            for word in &mut words {
                (*word, carry) = (!*word).overflowing_add(carry.into());
            }
        } else if text.starts_with('s')
            && let Some(top) = words.iter().rposition(|&word| word != 0)
        {
            // The highest set bit of a signed hexadecimal number is its sign.
            words[top] |= u64::MAX << words[top].ilog2();
            words[top + 1..].fill(u64::MAX);
        }
        Ok(self.context.from_words(ty, &words))
    }

    fn float(&self, ty: Type, kind: FloatKind) -> Result<Constant> {
        match float_words(self.token.text, kind) {
            Some(words) => Ok(self.context.from_words(ty, &words)),
            None => self.error(format!("'{}' is not a valid constant of type '{}'", self.token.text, kind.keyword())),
        }
    }

    fn aggregate(&mut self, ty: Type) -> Result<Constant> {
        let context = self.context;
        let position = self.token.position();
        let (open, close, packed) = match context.type_data(ty) {
            TypeData::Array { .. } => (b'[', b']', false),
            TypeData::Vector { .. } => (b'<', b'>', false),
            _ if let Some(body) = context.struct_body(ty) => (b'{', b'}', body.packed),
            _ => return self.expected_value_of_type(ty),
        };
        if packed && !self.eat(b'<') || !self.eat(open) {
            return self.expected_value_of_type(ty);
        }
        let mut index = 0;
        let members = self.list(close, |parser| {
            let position = parser.token.position();
            let found = parser.ty()?;
            parser.check_type(position, found, context.member_type(ty, index).unwrap_or(found))?;
            index += 1;
            parser.constant(found)
        })?;
        if packed {
            self.expect(b'>')?;
        }
        if index != context.member_count(ty) {
            let message = format!("the constant has {index} members, but its type has {}", context.member_count(ty));
            return Err(Diagnostic::new(position, message));
        }
        Ok(context.aggregate(ty, members))
    }

    /// Parses a compound constant that starts with a word: a `c"..."` string, a `splat` or an expression.
    fn keyword_constant(&mut self, ty: Type) -> Result<Constant> {
        let context = self.context;
        let position = self.token.position();
        match self.token.text {
            "c" => {
                self.advance();
                let bytes = self.outline.decode_bytes(self.expect_kind(TokenKind::String, "a string")?);
                self.check_type(position, context.array_type(Type::I8, bytes.len() as u64), ty)?;
                let all_zero = bytes.iter().all(|&byte| byte == 0);
                Ok(context.constant(ty, if all_zero { ConstantKind::Zero } else { ConstantKind::Bytes(bytes.into()) }))
            }
            "splat" if context.vector_length(ty).is_some() => {
                self.advance();
                let element = self.parenthesized(Self::typed_constant)?;
                self.check_type(position, context.constant_data(element).ty, context.scalar_type(ty))?;
                Ok(context.splat(ty, element))
            }
            // Both are the function's own address, since there is neither a PLT nor a jump table for checks.
            "dso_local_equivalent" | "no_cfi" => {
                self.advance();
                if self.token.kind == TokenKind::Global { self.constant(ty) } else { self.expected("a function") }
            }
            "blockaddress" if matches!(context.type_data(ty), TypeData::Pointer { .. }) => {
                self.advance();
                self.parenthesized(|parser| {
                    let function = parser.outline.global(parser.expect_kind(TokenKind::Global, "a function")?)?;
                    parser.expect(b',')?;
                    let label = parser.expect_kind(TokenKind::Local, "a block's name")?;
                    Ok(block_address(context, ty, parser.outline.block_index(function, label)?))
                })
            }
            "ptrauth" => self.unsupported("'ptrauth'"),
            _ => self.expression(ty),
        }
    }

    /// Parses a constant expression. The kinds that LLVM has since removed are accepted too.
    pub(super) fn expression(&mut self, ty: Type) -> Result<Constant> {
        let position = self.token.position();
        let (constant, found) = self.untyped_expression(Some(ty))?;
        self.check_type(position, found, ty).map(|()| constant)
    }

    /// Parses a constant expression and infers its type. `expected` serves only for the error message.
    pub(super) fn untyped_expression(&mut self, expected: Option<Type>) -> Result<(Constant, Type)> {
        let context = self.context;
        let position = self.token.position();
        let Some(mut op) = self.keyword(value_op) else {
            return expected.map_or_else(|| self.expected("a constant"), |ty| self.expected_value_of_type(ty));
        };
        let flags = self.flags();
        if self.eat_word("inrange") {
            self.skip_parentheses()?;
        }
        op = self.predicate(op)?;
        self.expect(b'(')?;
        if let Op::GetElementPtr(source) = &mut op {
            *source = self.ty()?;
            self.expect(b',')?;
        }
        let mut operands = vec![self.typed_constant()?];
        while self.eat(b',') {
            self.eat_word("inrange");
            let is_index = self.token.kind == TokenKind::Number;
            operands.push(if is_index { self.constant(Type::I32)? } else { self.typed_constant()? });
        }
        let target =
            if matches!(op, Op::Cast(_)) { self.expect_word("to").and_then(|()| self.ty())? } else { Type::VOID };
        self.expect(b')')?;
        let typed: Vec<(Value, Type)> =
            operands.iter().map(|&operand| (operand.into(), context.constant_data(operand).ty)).collect();
        let ty =
            typing::result_type(context, op, &typed, target).map_err(|message| Diagnostic::new(position, message))?;
        Ok((context.constant(ty, ConstantKind::Expression { op, flags, operands: operands.into() }), ty))
    }

    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        let find = |word: &str| Flags::KEYWORDS.iter().find(|&&(keyword, _)| keyword == word).map(|&(_, flag)| flag);
        while let Some(flag) = self.keyword(find) {
            flags = flags | flag;
        }
        flags
    }

    /// Parses the predicate if `op` is a comparison. Any other operation is returned as it is.
    pub(super) fn predicate(&mut self, op: Op) -> Result<Op> {
        match op {
            Op::ICmp(_) => self.expect_keyword("a predicate such as 'eq'", IntPredicate::from_keyword).map(Op::ICmp),
            Op::FCmp(_) => self.expect_keyword("a predicate such as 'oeq'", FloatPredicate::from_keyword).map(Op::FCmp),
            _ => Ok(op),
        }
    }

    pub(super) fn inline_asm(&mut self) -> Result<Constant> {
        let [side_effects, align_stack, intel_dialect, unwinds] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|word| self.eat_word(word));
        let text = self.string_symbol()?;
        self.expect(b',')?;
        let constraints = self.string_symbol()?;
        let asm = InlineAsm { text, constraints, side_effects, align_stack, intel_dialect, unwinds };
        Ok(self.context.constant(Type::FLAT_POINTER, ConstantKind::InlineAsm(asm)))
    }
}

/// The operation that a keyword names, if it only computes a value. A predicate or a type in the result is a
/// placeholder, which the caller replaces.
pub(super) fn value_op(word: &str) -> Option<Op> {
    Some(match word {
        "getelementptr" => Op::GetElementPtr(Type::VOID),
        "icmp" => Op::ICmp(IntPredicate::Eq),
        "fcmp" => Op::FCmp(FloatPredicate::False),
        "fneg" => Op::FNeg,
        "freeze" => Op::Freeze,
        "select" => Op::Select,
        "extractelement" => Op::ExtractElement,
        "insertelement" => Op::InsertElement,
        "shufflevector" => Op::ShuffleVector,
        "extractvalue" => Op::ExtractValue,
        "insertvalue" => Op::InsertValue,
        _ => return BinaryOp::from_keyword(word).map(Op::Binary).or_else(|| CastOp::from_keyword(word).map(Op::Cast)),
    })
}

/// Parses a number into 64-bit words, lowest first. It keeps as many words as `bits` needs.
fn parse_words(digits: &str, radix: u32, bits: u32) -> Option<Vec<u64>> {
    let mut words = vec![0u64; bits.div_ceil(64) as usize];
    for digit in digits.chars() {
        let mut carry = u64::from(digit.to_digit(radix)?);
        for word in &mut words {
            (*word, carry) = word.carrying_mul(radix.into(), carry);
        }
    }
    (!digits.is_empty()).then_some(words)
}

/// The bits of a NaN written as `+nan(0x1)` or `-snan(0x1)`. The payload does not include the quiet bit.
fn nan_with_payload(name: &str, payload: u128, kind: FloatKind) -> Option<u128> {
    let quiet: u128 = match kind {
        FloatKind::BFloat => 1 << 6,
        FloatKind::Half => 1 << 9,
        FloatKind::Float => 1 << 22,
        FloatKind::Double => 1 << 51,
        FloatKind::Fp128 => 1 << 111,
        _ => return None,
    };
    let fraction = match name.strip_prefix(['+', '-'])? {
        "nan" => quiet | payload,
        "snan" if payload != 0 => payload,
        _ => return None,
    };
    let sign = 1 << (kind.bits() - 1);
    let exponent_ones = sign - 2 * quiet;
    let sign = if name.starts_with('-') { sign } else { 0 };
    (payload < quiet).then_some(sign | exponent_ones | fraction)
}

/// The bits of a float literal, lowest word first, or `None` if it is not valid for the type. A plain `0x` literal
/// gives the bits of a `double`, which must be exact in the type.
fn float_words(text: &str, kind: FloatKind) -> Option<[u64; 2]> {
    const DOUBLE_QUIET_NAN: u64 = 0x7ff8 << 48;
    let split = |bits: u128| [bits as u64, (bits >> 64) as u64];
    if let Some(digits) = text.strip_prefix("f0x") {
        return u128::from_str_radix(digits, 16).ok().map(split);
    }
    if let Some((name, payload)) = text.split_once("(0x") {
        return nan_with_payload(name, u128::from_str_radix(payload.strip_suffix(')')?, 16).ok()?, kind).map(split);
    }
    let double = match text.strip_prefix("0x") {
        Some(digits) if digits.starts_with(['H', 'R', 'K', 'L', 'M']) => {
            let bits = u128::from_str_radix(&digits[1..], 16).ok()?;
            // The letter names the type. After `L` and `M`, the low 64 bits are written first.
            return match (digits.as_bytes()[0], kind) {
                (b'H', FloatKind::Half) | (b'R', FloatKind::BFloat) | (b'K', FloatKind::X86Fp80) => Some(split(bits)),
                (b'L', FloatKind::Fp128) | (b'M', FloatKind::PpcFp128) => Some(split(bits.rotate_left(64))),
                _ => None,
            };
        }
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None if text.ends_with("qnan") => u64::from(text.starts_with('-')) << 63 | DOUBLE_QUIET_NAN,
        None if !text.contains('.') && !text.ends_with("inf") => return None,
        None if kind == FloatKind::Float => return Some([text.parse::<f32>().ok()?.to_bits().into(), 0]),
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    let value = f64::from_bits(double);
    let (fraction_bits, narrow, widened) = match kind {
        FloatKind::Double => return Some([double, 0]),
        FloatKind::Float => (23, (value as f32).to_bits(), f64::from(value as f32)),
        FloatKind::Half => (10, half::f16::from_f64(value).to_bits().into(), half::f16::from_f64(value).to_f64()),
        FloatKind::BFloat => (7, half::bf16::from_f64(value).to_bits().into(), half::bf16::from_f64(value).to_f64()),
        _ => return None,
    };
    if value.is_nan() {
        // Conversion would quiet a signalling NaN, so its bits are moved by hand.
        // The shift by 12 drops the sign and the exponent. A fraction of zero would be an infinity.
        let fraction = (double << 12 >> (64 - fraction_bits)).max(1);
        let exponent = (1 << (kind.bits() - 1)) - (1 << fraction_bits);
        let sign = (double >> 63) << (kind.bits() - 1);
        return Some([sign | exponent | fraction, 0]);
    }
    (widened == value || !text.starts_with("0x")).then_some([narrow.into(), 0])
}
