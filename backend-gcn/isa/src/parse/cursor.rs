//! Reads assembly text a token at a time, within one statement.

use std::borrow::Cow;

use super::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// The byte offset of the error in the text.
    pub offset: usize,
    pub message: String,
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    /// The offset of the text's first byte, among all the texts that the assembler reads.
    base: usize,
    position: usize,
}

pub fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$')
}

/// The length of the quotation at the start of `text`, with both its quotes, if it ends on the same line.
pub fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().take_while(|&(_, byte)| byte != b'\n');
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (index, byte) if byte == quote => return Some(index + 1),
            (_, b'\\') => drop(bytes.next()?),
            _ => {}
        }
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Cursor::within(text, 0, 0)
    }

    /// A cursor at `position` in a text whose offsets count from `base`.
    pub fn within(text: &'a str, base: usize, position: usize) -> Self {
        let mut cursor = Cursor { text, base, position };
        cursor.advance(0);
        cursor
    }

    pub fn offset(&self) -> usize {
        self.base + self.position
    }

    /// The text from here to a later cursor, without the blanks at its end.
    pub fn text_until(&self, later: &Cursor) -> &'a str {
        self.text[self.position..later.position].trim_end()
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// Whether `letter` is the last thing before here, blanks aside.
    pub(super) fn follows(&self, letter: char) -> bool {
        self.text[..self.position].trim_end_matches([' ', '\t']).ends_with(letter)
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(SyntaxError { offset: self.offset(), message: message.into() })
    }

    /// Moves past `bytes`, then past blanks and comments, but not past the end of the line.
    pub fn advance(&mut self, bytes: usize) {
        self.position += bytes;
        loop {
            let rest = self.rest().trim_start_matches([' ', '\t', '\r']);
            self.position = self.text.len() - rest.len();
            match rest.as_bytes() {
                [b';' | b'#', ..] | [b'/', b'/', ..] => self.position += rest.find(['\n', '\r']).unwrap_or(rest.len()),
                [b'/', b'*', ..] => self.position += rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                _ => return,
            }
        }
    }

    pub fn is_at_end_of_line(&self) -> bool {
        self.rest().is_empty() || self.rest().starts_with('\n')
    }

    /// Moves to the next statement, and says whether there is one.
    pub fn next_statement(&mut self) -> bool {
        while self.eat("\n") {}
        !self.rest().is_empty()
    }

    pub fn end_statement(&mut self) -> Result<()> {
        if self.is_at_end_of_line() { Ok(()) } else { self.error("expected the end of the line") }
    }

    pub fn skip_line(&mut self) {
        self.position += self.rest().find('\n').unwrap_or(self.rest().len());
    }

    /// Moves to the end of the statement, and returns what it passed. Comments become blanks, so that offsets stay.
    pub fn take_statement(&mut self) -> Cow<'a, str> {
        let text = self.rest();
        let mut block_comments = Vec::new();
        // A kind of quote that was not closed once, such as an apostrophe, is an ordinary letter from there on.
        let mut lone_quotes = Vec::new();
        let mut end = 0;
        loop {
            end += match text.as_bytes()[end..] {
                [] | [b'\n' | b';', ..] | [b'/', b'/', ..] => break,
                [b'#', ..] if text[..end].ends_with([' ', '\t']) => break,
                [b'/', b'*', ..] => {
                    let length = text[end + 2..].find("*/").map_or(text.len() - end, |inside| inside + 4);
                    block_comments.push(end..end + length);
                    length
                }
                [quote @ (b'"' | b'\''), ..] if !lone_quotes.contains(&quote) => quoted_length(&text[end..])
                    .unwrap_or_else(|| {
                        lone_quotes.push(quote);
                        1
                    }),
                _ => 1,
            };
        }
        self.advance(end);
        if block_comments.is_empty() {
            return text[..end].trim_end().into();
        }
        let mut statement = text[..end].to_owned();
        for comment in block_comments {
            statement.replace_range(comment.clone(), &" ".repeat(comment.len()));
        }
        statement.trim_end().to_owned().into()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.error(format!("expected '{token}'")) }
    }

    /// The run of letters, digits, `_`, `.` and `$` that comes next; it may be empty.
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|letter| !is_name_letter(letter)).unwrap_or(rest.len())]
    }

    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// Moves past `name(` if that comes next.
    pub(crate) fn eat_call(&mut self, name: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.word() == name && ahead.eat("(");
        if found {
            *self = ahead;
        }
        found
    }

    /// Reads a symbol's name, bare or in quotes.
    pub fn name(&mut self) -> Result<Cow<'a, str>> {
        if self.rest().starts_with('"') {
            return Ok(String::from_utf8_lossy(&self.string()?).into_owned().into());
        }
        match self.word() {
            "" => self.error("expected a name"),
            word => Ok(word.into()),
        }
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        self.quoted(b'"')
    }

    /// Reads the bytes between two of `quote`, with their escapes.
    pub(super) fn quoted(&mut self, quote: u8) -> Result<Vec<u8>> {
        let Some(text) = self.rest().strip_prefix(char::from(quote)) else { return self.error("expected a string") };
        let text = text.as_bytes();
        let mut bytes = Vec::new();
        let mut position = 0;
        let digits = |from: usize, radix: u32, most: usize| {
            let values = text[from..].iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
            values.fold((0u32, from), |(value, end), digit| (value * radix + digit, end + 1))
        };
        loop {
            let (byte, next) = match text[position..] {
                [] | [b'\n', ..] | [b'\\'] => return self.error("the string does not end"),
                [byte, ..] if byte == quote => break,
                [b'\\', b'0'..=b'7', ..] => digits(position + 1, 8, 3),
                [b'\\', b'x', ..] => digits(position + 2, 16, 2),
                [b'\\', letter, ..] => {
                    // 8 is a backspace, and 12 is a form feed.
                    let escapes = [(b'n', b'\n'), (b't', b'\t'), (b'r', b'\r'), (b'b', 8), (b'f', 12)];
                    (escapes.iter().find(|row| row.0 == letter).map_or(letter, |row| row.1).into(), position + 2)
                }
                [byte, ..] => (byte.into(), position + 1),
            };
            bytes.push(byte as u8);
            position = next;
        }
        // The two quotes are passed too.
        self.advance(position + 2);
        Ok(bytes)
    }

    /// Reads a number with a point or an exponent, if one comes next.
    pub fn float(&mut self) -> Option<f64> {
        let rest = self.rest();
        let digits = rest.strip_prefix('-').unwrap_or(rest);
        let mut length = rest.len() - digits.trim_start_matches(is_name_letter).len();
        if rest[..length].ends_with(['e', 'E']) && rest[length..].starts_with(['+', '-']) {
            length = rest.len() - rest[length + 1..].trim_start_matches(is_name_letter).len();
        }
        let looks_like_float = digits.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit())
            && rest[..length].contains(['.', 'e', 'E']);
        let value = rest[..length].parse().ok().filter(|_| looks_like_float)?;
        self.advance(length);
        Some(value)
    }
}
