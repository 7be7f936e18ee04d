//! Expressions over numbers and symbols, kept in postfix form until their symbols are known.

use super::{Cursor, Result, SyntaxError};
use crate::{KernelDescriptor, Target};

const MAX_NESTING: usize = 64;

/// A relocation specifier, such as `@rel32@lo`, which says how a symbol's address is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specifier {
    /// One of `R_AMDGPU_*`.
    Relocation(u32),
    None,
}

const SPECIFIERS: [(&str, u32); 9] = {
    use crate::elf::*;
    [
        ("rel32@lo", R_AMDGPU_REL32_LO),
        ("rel32@hi", R_AMDGPU_REL32_HI),
        ("rel64", R_AMDGPU_REL64),
        ("gotpcrel32@lo", R_AMDGPU_GOTPCREL32_LO),
        ("gotpcrel32@hi", R_AMDGPU_GOTPCREL32_HI),
        ("gotpcrel", R_AMDGPU_GOTPCREL),
        ("abs32@lo", R_AMDGPU_ABS32_LO),
        ("abs32@hi", R_AMDGPU_ABS32_HI),
        ("abs64", R_AMDGPU_ABS64),
    ]
};

/// A number, or a symbol's address plus that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub symbol: Option<(u32, Specifier)>,
    pub number: i64,
}

impl Value {
    pub fn number(number: i64) -> Value {
        Value { symbol: None, number }
    }
}

/// The symbols that expressions may name, each by a number of the scope's choosing.
pub trait Scope {
    /// Finds or creates a symbol. `.` is the current address, and `1b` or `1f` is the nearest label `1` before or after
    /// it.
    fn symbol(&mut self, name: &str) -> u32;
    /// The value that the symbol was set to. A label, or a symbol that is not yet defined, is its own value.
    fn value(&self, symbol: u32) -> Value;
    /// A label's section, and its offset there.
    fn place(&self, symbol: u32) -> Option<(u32, u64)>;
    /// The name of a symbol that has no definition so far.
    fn undefined_name(&self, symbol: u32) -> Option<&str>;
    fn target(&self) -> Target;
}

type Operation = fn(i64, i64) -> Option<i64>;

/// The binary operators, with the GNU assembler's precedences and the longer spellings first. A true comparison gives
/// -1.
const OPERATORS: [(&str, u8, Operation); 20] = [
    ("||", 1, |a, b| Some((a != 0 || b != 0).into())),
    ("&&", 2, |a, b| Some((a != 0 && b != 0).into())),
    ("==", 3, |a, b| Some(-i64::from(a == b))),
    ("!=", 3, |a, b| Some(-i64::from(a != b))),
    ("<>", 3, |a, b| Some(-i64::from(a != b))),
    ("<=", 3, |a, b| Some(-i64::from(a <= b))),
    (">=", 3, |a, b| Some(-i64::from(a >= b))),
    ("<<", 6, |a, b| a.checked_shl(b.try_into().ok()?)),
    (">>", 6, |a, b| Some((a as u64).checked_shr(b.try_into().ok()?)? as i64)),
    ("<", 3, |a, b| Some(-i64::from(a < b))),
    (">", 3, |a, b| Some(-i64::from(a > b))),
    ("+", 4, |a, b| Some(a.wrapping_add(b))),
    ("-", 4, |a, b| Some(a.wrapping_sub(b))),
    ("|", 5, |a, b| Some(a | b)),
    ("!", 5, |a, b| Some(a | !b)),
    ("^", 5, |a, b| Some(a ^ b)),
    ("&", 5, |a, b| Some(a & b)),
    ("*", 6, |a, b| Some(a.wrapping_mul(b))),
    ("/", 6, i64::checked_div),
    ("%", 6, i64::checked_rem),
];

type Function = fn(&[i64], &Target) -> Option<i64>;

/// The functions with which llc sums resources over calls, and sizes the prefetch.
const FUNCTIONS: [(&str, Function); 7] = [
    ("max", |values, _| values.iter().copied().max()),
    ("min", |values, _| values.iter().copied().min()),
    ("instprefsize", |values, target| {
        Some(KernelDescriptor::prefetch_for((*values.first()?).try_into().ok()?, target).into())
    }),
    ("or", |values, _| values.iter().copied().reduce(|a, b| a | b)),
    ("totalnumvgprs", |values, target| match *values {
        [agprs, vgprs] => Some(
            target
                .processor
                .vector_registers(u16::try_from(vgprs).ok()?.into(), u16::try_from(agprs).ok()?.into())
                .into(),
        ),
        _ => None,
    }),
    ("alignto", |values, _| Some((*values.first()? as u64).checked_next_multiple_of(*values.get(1)? as u64)? as i64)),
    ("extrasgprs", |values, target| Some(target.reserved_sgprs(*values.first()? != 0, *values.get(1)? != 0).into())),
];

/// One step of an expression in postfix form.
#[derive(Clone, Copy, Debug)]
enum Step {
    Push(Value),
    /// Applies the operator at this index of `OPERATORS`.
    Operator(usize),
    /// Calls the function at this index of `FUNCTIONS` on this many arguments.
    Call(usize, usize),
}

#[derive(Clone, Debug)]
pub struct Expression {
    /// The byte offset of the expression in the text.
    pub offset: usize,
    steps: Vec<Step>,
}

fn operator(spelling: &str) -> Step {
    Step::Operator(OPERATORS.iter().position(|row| row.0 == spelling).expect("the operator is in the table"))
}

impl Expression {
    pub fn parse(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Expression> {
        Self::parse_above(0, cursor, scope)
    }

    /// Parses up to the first operator of this precedence or a lower one.
    pub(super) fn parse_above(precedence: u8, cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Expression> {
        let mut expression = Expression { offset: cursor.offset(), steps: Vec::new() };
        expression.binary(precedence, 0, cursor, scope)?;
        Ok(expression)
    }

    /// Parses an expression whose value must be known by now.
    pub fn constant(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<i64> {
        let expression = Self::parse(cursor, scope)?;
        expression.number(scope).or_else(|error| {
            match expression.symbols().find_map(|each| scope.undefined_name(each)) {
                Some(name) => expression.error(format!("'{name}' is not defined yet, and its value is needed here")),
                None => Err(error),
            }
        })
    }

    /// Parses by precedence climbing, and takes only operators that bind more tightly than `lowest`.
    fn binary(&mut self, lowest: u8, depth: usize, cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<()> {
        self.primary(depth, cursor, scope)?;
        while let Some(index) = OPERATORS
            .iter()
            .position(|row| cursor.rest().starts_with(row.0))
            .filter(|&index| OPERATORS[index].1 > lowest)
        {
            cursor.advance(OPERATORS[index].0.len());
            self.binary(OPERATORS[index].1, depth + 1, cursor, scope)?;
            self.steps.push(Step::Operator(index));
        }
        Ok(())
    }

    fn primary(&mut self, depth: usize, cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<()> {
        let number = |value| Step::Push(Value::number(value));
        if depth > MAX_NESTING {
            return cursor.error(format!("an expression nested more than {MAX_NESTING} deep is not supported"));
        }
        // Each unary operator is rewritten with binary ones.
        let prefixes: [(&str, &[Step]); 4] = [
            ("-", &[number(-1), operator("*")]),
            ("~", &[number(-1), operator("^")]),
            ("!", &[number(0), operator("=="), number(1), operator("&")]),
            ("+", &[]),
        ];
        if let Some((_, steps)) = prefixes.into_iter().find(|(spelling, _)| cursor.eat(spelling)) {
            self.primary(depth + 1, cursor, scope)?;
            self.steps.extend(steps);
        } else if cursor.eat("(") {
            self.binary(0, depth + 1, cursor, scope)?;
            cursor.expect(")")?;
        } else if let Some(function) = FUNCTIONS.iter().position(|row| cursor.eat_call(row.0)) {
            let mut count = 0;
            while count == 0 || cursor.eat(",") {
                self.binary(0, depth + 1, cursor, scope)?;
                count += 1;
            }
            cursor.expect(")")?;
            self.steps.push(Step::Call(function, count));
        } else {
            self.steps.push(Step::Push(atom(cursor, scope)?));
        }
        Ok(())
    }

    pub fn symbols(&self) -> impl Iterator<Item = u32> {
        self.steps.iter().filter_map(|step| match step {
            Step::Push(Value { symbol: Some((symbol, _)), .. }) => Some(*symbol),
            _ => None,
        })
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(SyntaxError { offset: self.offset, message: message.into() })
    }

    pub fn number(&self, scope: &dyn Scope) -> Result<i64> {
        match self.evaluate(scope)? {
            Value { symbol: None, number } => Ok(number),
            _ => self.error("expected a number that is known here"),
        }
    }

    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value> {
        let mut stack: Vec<Value> = Vec::new();
        for &step in &self.steps {
            let value = match step {
                Step::Push(Value { symbol: Some((symbol, Specifier::None)), .. }) => Some(scope.value(symbol)),
                Step::Push(value) => Some(value),
                Step::Operator(index) => {
                    stack.pop().zip(stack.pop()).and_then(|(right, left)| apply(index, left, right, scope))
                }
                Step::Call(function, count) => {
                    let numbers: Option<Vec<i64>> = stack
                        .drain(stack.len() - count..)
                        .map(|each| each.symbol.is_none().then_some(each.number))
                        .collect();
                    numbers.and_then(|numbers| FUNCTIONS[function].1(&numbers, &scope.target())).map(Value::number)
                }
            };
            let Some(value) = value else {
                return self.error("this expression has no value: it divides by zero, or computes on an address");
            };
            stack.push(value);
        }
        Ok(stack[0])
    }
}

/// Applies an operator. An address can only be offset by a number, or subtracted from another in its section.
fn apply(index: usize, left: Value, right: Value, scope: &dyn Scope) -> Option<Value> {
    let (spelling, _, operation) = OPERATORS[index];
    let number = operation(left.number, right.number);
    match (spelling, left.symbol, right.symbol) {
        (_, symbol @ None, None) | ("+" | "-", symbol, None) | ("+", None, symbol) => {
            Some(Value { symbol, number: number? })
        }
        ("-", Some((to, Specifier::None)), Some((from, Specifier::None))) => {
            let (to, from) = (scope.place(to)?, scope.place(from)?);
            (to.0 == from.0).then_some(Value::number(number?.wrapping_add(to.1.wrapping_sub(from.1) as i64)))
        }
        _ => None,
    }
}

fn atom(cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Value> {
    let word = cursor.peek_word();
    let is_nearest_label = word.strip_suffix(['b', 'f']).is_some_and(|number| number.parse::<u32>().is_ok());
    if word.starts_with(|first: char| first.is_ascii_digit()) && !is_nearest_label {
        // A float stands for its bits as a double.
        if let Some(float) = cursor.float() {
            return Ok(Value::number(float.to_bits() as i64));
        }
        // C's suffixes mean nothing.
        let word = word.trim_end_matches(['l', 'L']).trim_end_matches(['u', 'U']);
        let (digits, radix) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&word[2..], 16),
            [b'0', b'b' | b'B', ..] => (&word[2..], 2),
            [b'0', ..] => (word, 8),
            _ => (word, 10),
        };
        let Ok(number) = u64::from_str_radix(digits, radix) else {
            return cursor.error("expected an integer of at most 64 bits");
        };
        cursor.word();
        return Ok(Value::number(number as i64));
    }
    if cursor.rest().starts_with('\'') {
        let start = *cursor;
        let [letter] = cursor.quoted(b'\'')?[..] else { return start.error("expected one letter between the quotes") };
        return Ok(Value::number(letter.into()));
    }
    if word.is_empty() && !cursor.rest().starts_with('"') {
        return cursor.error("expected an expression");
    }
    let symbol = scope.symbol(&cursor.name()?);
    if !cursor.eat("@") {
        // A symbol may be set again, and this use keeps the number that it has now.
        let value = scope.value(symbol);
        return Ok(if value.symbol.is_none() {
            value
        } else {
            Value { symbol: Some((symbol, Specifier::None)), number: 0 }
        });
    }
    let is_next = |name: &str| cursor.rest().get(..name.len()).is_some_and(|text| text.eq_ignore_ascii_case(name));
    let Some(&(name, kind)) = SPECIFIERS.iter().find(|row| is_next(row.0)) else {
        return cursor.error("unknown kind of relocation");
    };
    cursor.advance(name.len());
    Ok(Value { symbol: Some((symbol, Specifier::Relocation(kind))), number: 0 })
}
