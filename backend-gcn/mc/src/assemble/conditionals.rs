//! Conditional assembly: the `.if` family, `.elseif`, `.else` and `.endif`.

use wavesmith_isa::parse::{Cursor, Expression, SyntaxError};

use super::{Assembler, Result};

#[derive(Clone, Copy)]
enum Test {
    Number(fn(i64) -> bool),
    Defined,
    Blank,
    /// Compares the texts on both sides of a comma.
    SameText,
    SameString,
}

/// Each directive that opens a conditional, with its test and the result for which its first branch is taken.
const OPENERS: [(&str, Test, bool); 16] = [
    (".if", Test::Number(|value| value == 0), false),
    (".ifne", Test::Number(|value| value == 0), false),
    (".ifeq", Test::Number(|value| value == 0), true),
    (".ifgt", Test::Number(i64::is_positive), true),
    (".ifle", Test::Number(i64::is_positive), false),
    (".iflt", Test::Number(i64::is_negative), true),
    (".ifge", Test::Number(i64::is_negative), false),
    (".ifdef", Test::Defined, true),
    (".ifndef", Test::Defined, false),
    (".ifnotdef", Test::Defined, false),
    (".ifb", Test::Blank, true),
    (".ifnb", Test::Blank, false),
    (".ifc", Test::SameText, true),
    (".ifnc", Test::SameText, false),
    (".ifeqs", Test::SameString, true),
    (".ifnes", Test::SameString, false),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Taken,
    /// No branch has been taken yet, and a later one may be.
    Sought,
    /// An earlier branch was taken, or the whole conditional is skipped.
    Passed,
}

/// A conditional whose `.endif` has not come yet.
pub struct Conditional {
    branch: Branch,
    has_else: bool,
    text_offset: usize,
}

impl Assembler {
    /// Whether the current statement is in a branch that is not taken.
    pub(super) fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|open| open.branch != Branch::Taken)
    }

    /// Refuses a conditional that is still open.
    pub(super) fn check_conditionals_closed(&self) -> Result<()> {
        let Some(open) = self.conditionals.last() else { return Ok(()) };
        Err(SyntaxError { offset: open.text_offset, message: "this conditional has no .endif".to_owned() })
    }

    /// Reads the statement if it is one of conditional assembly, and returns whether it is.
    pub(super) fn conditional(&mut self, cursor: &mut Cursor) -> Result<bool> {
        let (start, word) = (*cursor, cursor.peek_word());
        let is = |name: &str| word.eq_ignore_ascii_case(name);
        if let Some(&(_, test, wanted)) = OPENERS.iter().find(|row| is(row.0)) {
            cursor.word();
            let before = if self.is_skipping() { Branch::Passed } else { Branch::Sought };
            let branch = self.choose_branch(before, test, wanted, cursor)?;
            self.conditionals.push(Conditional { branch, has_else: false, text_offset: start.offset() });
            return Ok(true);
        }
        if !is(".elseif") && !is(".else") && !is(".endif") {
            return Ok(false);
        }
        cursor.word();
        let Some(open) = self.conditionals.pop() else { return start.error(format!("this {word} has no .if")) };
        if is(".endif") {
            return Ok(true);
        }
        if open.has_else {
            return start.error(format!("this {word} follows an .else"));
        }
        let branch = match open.branch {
            Branch::Sought if is(".else") => Branch::Taken,
            before => self.choose_branch(before, Test::Number(|value| value == 0), false, cursor)?,
        };
        self.conditionals.push(Conditional { branch, has_else: is(".else"), ..open });
        Ok(true)
    }

    /// Decides on a branch. Its condition is not read unless it matters, since it may name undefined symbols.
    fn choose_branch(&mut self, before: Branch, test: Test, wanted: bool, cursor: &mut Cursor) -> Result<Branch> {
        if before != Branch::Sought {
            cursor.take_statement();
            return Ok(Branch::Passed);
        }
        let start = *cursor;
        let result = match test {
            Test::Number(holds) => holds(Expression::constant(cursor, &mut self.symbols)?),
            Test::Defined => self.symbols.is_defined(&cursor.name()?),
            Test::Blank => cursor.take_statement().is_empty(),
            Test::SameText => match cursor.take_statement().split_once(',') {
                Some((left, right)) => left.trim() == right.trim(),
                None => return start.error("expected two texts with a comma between them"),
            },
            Test::SameString => {
                let left = cursor.string()?;
                cursor.expect(",")?;
                left == cursor.string()?
            }
        };
        Ok(if result == wanted { Branch::Taken } else { Branch::Sought })
    }
}
