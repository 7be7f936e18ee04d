//! What stands in `[[#...]]`: a format, a variable to define and an expression, each of which may be left out.

use super::pattern::{Variables, variable_name};
use crate::posix::eat;

/// How many operations and parentheses one expression may have.
const MAX_OPERATIONS: u32 = 200;
const MAX_PRECISION: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    /// `u`, `d`, `x` or `X`.
    letter: char,
    precision: usize,
    has_prefix: bool,
}

impl Format {
    const UNSIGNED: Format = Format { letter: 'u', precision: 0, has_prefix: false };

    fn parse(text: &str) -> Result<Option<Format>, String> {
        let invalid = || format!("'{text}' is not a format such as %d, %.8x or %#X");
        let mut rest = text.strip_prefix('%').ok_or_else(invalid)?;
        let has_prefix = eat(&mut rest, "#");
        let letter = rest.chars().last().filter(|letter| "udxX".contains(*letter));
        let precision = match rest.strip_suffix(|last| Some(last) == letter).unwrap_or(rest) {
            "" => 0,
            written => written.strip_prefix('.').and_then(|digits| digits.parse().ok()).ok_or_else(invalid)?,
        };
        if has_prefix && !matches!(letter, Some('x' | 'X')) || precision > MAX_PRECISION {
            return Err(invalid());
        }
        Ok((letter.is_some() || precision > 0).then_some(Format {
            letter: letter.unwrap_or('u'),
            precision,
            has_prefix,
        }))
    }

    /// A regular expression for any number in this format.
    pub(super) fn wildcard(self) -> String {
        let (sign, letters) = match self.letter {
            'd' => ("-?", ""),
            'x' => ("", "a-f"),
            'X' => ("", "A-F"),
            _ => ("", ""),
        };
        let prefix = if self.has_prefix { "0x" } else { sign };
        match self.precision {
            0 => format!("{prefix}[0-9{letters}]+"),
            digits => format!("{prefix}(?:[1-9{letters}][0-9{letters}]*)?[0-9{letters}]{{{digits}}}"),
        }
    }

    pub(super) fn write(self, value: i128) -> Result<String, String> {
        let (magnitude, width) = (value.unsigned_abs(), self.precision);
        let prefix = if self.has_prefix { "0x" } else { "" };
        Ok(match self.letter {
            'd' if value < 0 => format!("-{magnitude:0width$}"),
            _ if value < 0 => return Err(format!("{value} cannot be written in an unsigned format")),
            'x' => format!("{prefix}{magnitude:0width$x}"),
            'X' => format!("{prefix}{magnitude:0width$X}"),
            _ => format!("{magnitude:0width$}"),
        })
    }

    pub(super) fn read(self, text: &str) -> Result<i128, String> {
        let radix = if matches!(self.letter, 'x' | 'X') { 16 } else { 10 };
        i128::from_str_radix(&text[if self.has_prefix { 2 } else { 0 }..], radix)
            .map_err(|_| format!("{text} does not fit in 127 bits"))
    }
}

type Operation = fn(i128, i128) -> Option<i128>;

const FUNCTIONS: [(&str, Operation); 6] = [
    ("add", i128::checked_add),
    ("sub", i128::checked_sub),
    ("mul", i128::checked_mul),
    ("div", i128::checked_div),
    ("max", |left, right| Some(left.max(right))),
    ("min", |left, right| Some(left.min(right))),
];

#[derive(Clone)]
pub(super) enum Expression {
    Number(i128),
    Variable(String),
    Apply(Operation, Box<[Expression; 2]>),
}

impl Expression {
    pub(super) fn evaluate(&self, variables: &Variables) -> Result<i128, String> {
        match self {
            Expression::Number(value) => Ok(*value),
            Expression::Variable(name) => {
                variables.numbers.get(name).cloned().ok_or_else(|| format!("undefined variable: {name}"))?
            }
            Expression::Apply(operation, operands) => {
                let result = operation(operands[0].evaluate(variables)?, operands[1].evaluate(variables)?);
                result.ok_or_else(|| "an expression overflows or divides by zero".into())
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) format: Format,
    pub(super) defines: Option<String>,
    pub(super) expression: Option<Expression>,
}

impl Block {
    /// `line` is the directive's, if it is in the check file.
    pub(super) fn parse(mut text: &str, line: Option<usize>, variables: &mut Variables) -> Result<Block, String> {
        let mut explicit = None;
        if let Some((format, rest)) = text.split_once(',').filter(|parts| !parts.0.contains('(')) {
            (explicit, text) = (Format::parse(format.trim())?, rest);
        }
        let (defined, rest) = text.split_once(':').map_or((None, text), |(name, rest)| (Some(name.trim()), rest));
        let mut parser = Parser { text: rest, line, variables, formats: Vec::new(), operations: 0 };
        let is_constrained = parser.eat("==");
        let expression = (is_constrained || !parser.text.is_empty()).then(|| parser.sum()).transpose()?;
        if !parser.text.trim().is_empty() {
            return Err(format!("unexpected '{}' in an expression", parser.text.trim()));
        }
        let implicit = parser.formats.first().copied();
        if explicit.is_none() && parser.formats.iter().any(|&other| Some(other) != implicit) {
            return Err("the variables of this expression differ in format, so it needs one of its own".into());
        }
        let format = explicit.or(implicit).unwrap_or(Format::UNSIGNED);
        if let Some(name) = defined {
            variables.declare_number(name, format, line)?;
        }
        Ok(Block { format, defines: defined.map(String::from), expression })
    }
}

struct Parser<'a> {
    text: &'a str,
    line: Option<usize>,
    variables: &'a Variables,
    /// Those of the variables used.
    formats: Vec<Format>,
    operations: u32,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.text = self.text.trim_start();
        eat(&mut self.text, token)
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(format!("expected '{token}' in an expression")) }
    }

    fn sum(&mut self) -> Result<Expression, String> {
        let mut sum = self.operand()?;
        while let Some((_, operation)) = ["+", "-"].into_iter().zip(FUNCTIONS).find(|row| self.eat(row.0)) {
            sum = Expression::Apply(operation.1, [sum, self.operand()?].into());
        }
        Ok(sum)
    }

    fn operand(&mut self) -> Result<Expression, String> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(format!("an expression of more than {MAX_OPERATIONS} operands is not supported"));
        }
        if self.eat("(") {
            return self.sum().and_then(|inner| self.expect(")").map(|()| inner));
        }
        let Some(name) = variable_name(&mut self.text) else { return self.number() };
        if self.eat("(") {
            let function =
                FUNCTIONS.iter().find(|row| row.0 == name).ok_or_else(|| format!("there is no function '{name}'"))?;
            let operands = [self.sum()?, self.expect(",").and_then(|()| self.sum())?];
            return self.expect(")").map(|()| Expression::Apply(function.1, operands.into()));
        }
        let declaration = self.variables.declared_numbers.get(name).copied();
        self.formats.push(declaration.map_or(Format::UNSIGNED, |declaration| declaration.0));
        match (name, self.line) {
            ("@LINE", Some(line)) => Ok(Expression::Number(line as i128)),
            _ if name.starts_with('@') && name != "@LINE" => Err(format!("there is no variable '{name}'")),
            (_, Some(line)) if declaration.is_some_and(|declaration| declaration.1 == Some(line)) => {
                Err(format!("the numeric variable '{name}' is defined earlier in the same directive"))
            }
            _ => Ok(Expression::Variable(name.into())),
        }
    }

    fn number(&mut self) -> Result<Expression, String> {
        let sign = if eat(&mut self.text, "-") { -1 } else { 1 };
        let (word, rest) = self.text.split_at(self.text.bytes().take_while(u8::is_ascii_alphanumeric).count());
        let radixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0o", 8), ("0", 8)];
        let prefixed =
            radixes.iter().find_map(|row| Some((word.strip_prefix(row.0).filter(|rest| !rest.is_empty())?, row.1)));
        let (digits, radix) = prefixed.unwrap_or((word, 10));
        let value =
            i128::from_str_radix(digits, radix).map_err(|_| format!("expected an operand at '{}'", self.text))?;
        self.text = rest;
        Ok(Expression::Number(sign * value))
    }
}
