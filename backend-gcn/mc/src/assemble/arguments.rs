//! The arguments of macros: how a line is split into them, and how they are substituted into a body.

use wavesmith_isa::parse::{Cursor, Expression, Scope, is_name_letter, quoted_length};

use super::Result;

/// The line after a macro's name, without its comments.
pub struct ArgumentList<'a> {
    pub cursor: Cursor<'a>,
    /// Whether `.altmacro` is on, which adds `%expression` and `<text>`.
    is_alternate: bool,
    /// Whether a `>` may still come. This saves searching the rest of the line for each `<`.
    may_have_brackets: bool,
}

/// Whether a text starts with an operator, which joins what stands on both sides of a blank into one argument.
fn starts_with_operator(text: &str) -> bool {
    match text.strip_prefix('.') {
        Some(after) => !after.starts_with(is_name_letter),
        None => text.starts_with(['+', '-', '~', '/', '*', '=', '|', '^', '&', '!', '<', '>']),
    }
}

/// Reads `<text>`, in which `!` escapes the next letter. Returns the text, and the length of its spelling.
fn bracketed(text: &str) -> Option<(String, usize)> {
    let mut letters = text.strip_prefix('<')?.char_indices();
    let mut inside = String::new();
    loop {
        match letters.next()? {
            (index, '>') => return Some((inside, index + 2)),
            (_, '!') => inside.push(letters.next()?.1),
            (_, letter) => inside.push(letter),
        }
    }
}

impl<'a> ArgumentList<'a> {
    pub fn new(cursor: Cursor<'a>, is_alternate: bool) -> Self {
        ArgumentList { cursor, is_alternate, may_have_brackets: is_alternate }
    }

    /// Reads `name =`, if that comes next.
    pub fn keyword(&mut self) -> Option<&'a str> {
        let mut ahead = self.cursor;
        let name = ahead.word();
        if name.is_empty() || ahead.rest().starts_with("==") || !ahead.eat("=") {
            return None;
        }
        self.cursor = ahead;
        Some(name)
    }

    /// Reads one argument, which may be empty.
    pub fn argument(&mut self, scope: &mut dyn Scope) -> Result<String> {
        if self.is_alternate && self.cursor.eat("%") {
            return Ok(Expression::constant(&mut self.cursor, scope)?.to_string());
        }
        if self.may_have_brackets && self.cursor.rest().starts_with('<') {
            if let Some((text, length)) = bracketed(self.cursor.rest()) {
                self.cursor.advance(length);
                return Ok(text);
            }
            self.may_have_brackets = false;
        }
        self.plain_argument()
    }

    /// Reads up to a comma or a blank outside parentheses. Strings lose their quotes.
    fn plain_argument(&mut self) -> Result<String> {
        let mut rest = self.cursor.rest();
        let mut argument = String::new();
        let mut depth = 0usize;
        while let Some(letter) = rest.chars().next() {
            let mut length = letter.len_utf8();
            match letter {
                ',' if depth == 0 => break,
                ' ' | '\t' if depth == 0 && !starts_with_operator(rest.trim_start()) => break,
                ' ' | '\t' if depth == 0 => length = rest.len() - rest.trim_start().len(),
                '"' => {
                    let Some(quoted) = quoted_length(rest) else { return self.cursor.error("the string does not end") };
                    length = quoted;
                    argument.push_str(&rest[1..length - 1]);
                }
                _ if is_name_letter(letter) && !starts_with_operator(rest) => {
                    length = rest.find(|letter| !is_name_letter(letter)).unwrap_or(rest.len());
                    argument.push_str(&rest[..length]);
                }
                _ => {
                    argument.push(letter);
                    match letter {
                        '(' => depth += 1,
                        ')' => depth = depth.saturating_sub(1),
                        _ if depth == 0 && starts_with_operator(rest) => {
                            length = rest.len() - rest[1..].trim_start().len()
                        }
                        _ => {}
                    }
                }
            }
            rest = &rest[length..];
        }
        if depth > 0 {
            return self.cursor.error("a parenthesis in this argument is not closed");
        }
        self.cursor.advance(self.cursor.rest().len() - rest.len());
        Ok(argument)
    }
}

/// What the placeholders of a body stand for in one expansion.
pub struct Substitution<'a> {
    /// Gives the argument of the parameter with a name, if there is such a parameter.
    pub argument: &'a dyn Fn(&str) -> Option<&'a str>,
    /// The value of `\@`: how many macros have been expanded before. `.rept` leaves it to a macro within.
    pub total_count: Option<u64>,
    /// The value of `\+`: how often this body has been expanded before.
    pub own_count: u64,
    /// Whether `.altmacro` is on, under which a parameter needs no backslash, and `&` may end its name.
    pub is_alternate: bool,
}

impl Substitution<'_> {
    /// Appends the expansion of `body`. `check_length` is given the length as it grows, and may refuse it.
    pub fn append(&self, body: &str, out: &mut String, check_length: impl Fn(usize) -> Result<()>) -> Result<()> {
        let mut rest = body;
        let is_special = |letter| letter == '\\' || self.is_alternate && is_name_letter(letter);
        while let Some(start) = rest.find(is_special) {
            out.push_str(&rest[..start]);
            rest = self.append_placeholder(&rest[start..], out);
            check_length(out.len())?;
        }
        out.push_str(rest);
        Ok(())
    }

    /// Appends what the start of `text` stands for, and returns the rest.
    fn append_placeholder<'t>(&self, text: &'t str, out: &mut String) -> &'t str {
        if let Some(rest) = text.strip_prefix("\\()") {
            return rest;
        }
        for (placeholder, count) in [("\\@", self.total_count), ("\\+", Some(self.own_count))] {
            if let (Some(rest), Some(count)) = (text.strip_prefix(placeholder), count) {
                out.push_str(&count.to_string());
                return rest;
            }
        }
        let bare = text.strip_prefix('\\').unwrap_or(text);
        let (name, rest) = bare.split_at(bare.find(|letter| !is_name_letter(letter)).unwrap_or(bare.len()));
        match (self.argument)(name) {
            Some(argument) => {
                out.push_str(argument);
                rest.strip_prefix('&').filter(|_| self.is_alternate).unwrap_or(rest)
            }
            None => {
                out.push_str(&text[..text.len() - rest.len()]);
                rest
            }
        }
    }
}
