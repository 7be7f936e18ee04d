//! The conditions of `REQUIRES`, `UNSUPPORTED`, `XFAIL` and `%if`: features joined by `!`, `&&`, `||` and parentheses.

use crate::posix::{self, eat};

/// The limit on nesting, which keeps the parser from overflowing the stack.
const MAX_DEPTH: u32 = 64;

pub(super) fn evaluate(text: &str, features: &[String]) -> Result<bool, String> {
    let mut parser = Parser { text, features };
    let value = parser.disjunction(0).filter(|_| parser.text.trim().is_empty());
    value.ok_or_else(|| format!("the condition '{}' is malformed", text.trim()))
}

struct Parser<'a> {
    text: &'a str,
    features: &'a [String],
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.text = self.text.trim_start();
        eat(&mut self.text, token)
    }

    fn disjunction(&mut self, depth: u32) -> Option<bool> {
        let mut value = self.conjunction(depth)?;
        while self.eat("||") {
            value |= self.conjunction(depth)?;
        }
        Some(value)
    }

    fn conjunction(&mut self, depth: u32) -> Option<bool> {
        let mut value = self.operand(depth)?;
        while self.eat("&&") {
            value &= self.operand(depth)?;
        }
        Some(value)
    }

    fn operand(&mut self, depth: u32) -> Option<bool> {
        if depth > MAX_DEPTH {
            None
        } else if self.eat("!") {
            self.operand(depth + 1).map(|value| !value)
        } else if self.eat("(") {
            self.disjunction(depth + 1).filter(|_| self.eat(")"))
        } else {
            self.feature()
        }
    }

    /// Parses a feature's name, parts of which may be `{{regular expressions}}`, and tells whether the feature is
    /// present.
    fn feature(&mut self) -> Option<bool> {
        let mut regex = String::new();
        loop {
            let length =
                self.text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"-+=._".contains(byte)).count();
            regex += &fancy_regex::escape(&self.text[..length]);
            self.text = &self.text[length..];
            let Some((inside, rest)) = self.text.strip_prefix("{{").and_then(|rest| rest.split_once("}}")) else {
                break;
            };
            regex += &format!("(?:{})", posix::translate(inside).ok()?);
            self.text = rest;
        }
        let whole = fancy_regex::Regex::new(&format!("^{regex}$")).ok().filter(|_| !regex.is_empty())?;
        Some(regex == "true" || self.features.iter().any(|feature| whole.is_match(feature).unwrap_or(false)))
    }
}
