//! Numeric substitution blocks, `[[#...]]`. Each has a format, a variable to define and an expression, any of which may
//! be left out.

use super::format::Format;
use super::variables::{Variables, variable_name};
use crate::posix::eat;

/// How many operands one expression may have, counting calls and parentheses. This bounds the parser's recursion.
const MAX_OPERANDS: u32 = 200;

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
pub(super) struct NumericBlock {
    pub(super) format: Format,
    pub(super) defines: Option<String>,
    pub(super) expression: Option<Expression>,
}

impl NumericBlock {
    /// Parses the text between `[[#` and `]]`. `line` is that of the directive, or `None` on the command line.
    pub(super) fn parse(
        mut text: &str,
        line: Option<usize>,
        variables: &mut Variables,
    ) -> Result<NumericBlock, String> {
        let mut explicit = None;
        if let Some((format, rest)) = text.split_once(',').filter(|(before, _)| !before.contains('(')) {
            explicit = Format::parse(format.trim())?;
            text = rest;
        }
        let (defined, rest) = text.split_once(':').map_or((None, text), |(name, rest)| (Some(name.trim()), rest));
        let mut parser = Parser { text: rest, line, variables, formats: Vec::new(), operand_count: 0 };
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
        Ok(NumericBlock { format, defines: defined.map(String::from), expression })
    }
}

struct Parser<'a> {
    text: &'a str,
    line: Option<usize>,
    variables: &'a Variables,
    /// The formats of the variables that the expression uses.
    formats: Vec<Format>,
    operand_count: u32,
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
        loop {
            let operation: Operation = if self.eat("+") {
                i128::checked_add
            } else if self.eat("-") {
                i128::checked_sub
            } else {
                break;
            };
            sum = Expression::Apply(operation, [sum, self.operand()?].into());
        }
        Ok(sum)
    }

    fn operand(&mut self) -> Result<Expression, String> {
        self.operand_count += 1;
        if self.operand_count > MAX_OPERANDS {
            return Err(format!("an expression of more than {MAX_OPERANDS} operands is not supported"));
        }
        if self.eat("(") {
            let inner = self.sum()?;
            self.expect(")")?;
            return Ok(inner);
        }
        let Some(name) = variable_name(&mut self.text) else { return self.number() };
        if self.eat("(") {
            let function = FUNCTIONS.iter().find(|(known, _)| *known == name);
            let &(_, operation) = function.ok_or_else(|| format!("there is no function '{name}'"))?;
            let left = self.sum()?;
            self.expect(",")?;
            let right = self.sum()?;
            self.expect(")")?;
            return Ok(Expression::Apply(operation, [left, right].into()));
        }
        let declaration = self.variables.declared_numbers.get(name).copied();
        self.formats.push(declaration.map_or(Format::UNSIGNED, |declaration| declaration.format));
        match (name, self.line) {
            ("@LINE", Some(line)) => Ok(Expression::Number(line as i128)),
            _ if name.starts_with('@') && name != "@LINE" => Err(format!("there is no variable '{name}'")),
            (_, Some(line)) if declaration.is_some_and(|declaration| declaration.line == Some(line)) => {
                Err(format!("the numeric variable '{name}' is defined earlier in the same directive"))
            }
            _ => Ok(Expression::Variable(name.into())),
        }
    }

    fn number(&mut self) -> Result<Expression, String> {
        let sign = if eat(&mut self.text, "-") { -1 } else { 1 };
        let (word, rest) = self.text.split_at(self.text.bytes().take_while(u8::is_ascii_alphanumeric).count());
        let radixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0o", 8), ("0", 8)];
        let prefixed = radixes.into_iter().find_map(|(prefix, radix)| {
            let digits = word.strip_prefix(prefix).filter(|digits| !digits.is_empty())?;
            Some((digits, radix))
        });
        let (digits, radix) = prefixed.unwrap_or((word, 10));
        let value =
            i128::from_str_radix(digits, radix).map_err(|_| format!("expected an operand at '{}'", self.text))?;
        self.text = rest;
        Ok(Expression::Number(sign * value))
    }
}
