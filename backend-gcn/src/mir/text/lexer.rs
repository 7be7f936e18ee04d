//! Splits machine IR text into lines of tokens.

use wavesmith_frontend::{Diagnostic, Position, Result};

const PUNCTUATION: &[u8] = b",=(){}";

/// A punctuation mark or a word. A word may end in a quoted string, as `@"a b"` does.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub position: Position,
}

impl Token<'_> {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.position, message)
    }

    /// The error "expected `what`", which names this token as what was found.
    pub fn expected(&self, what: &str) -> Diagnostic {
        match self.text {
            "" => self.error(format!("expected {what} before the end of the line")),
            found => self.error(format!("expected {what}, found '{found}'")),
        }
    }

    /// The contents of a quoted string.
    pub fn string(&self) -> Result<String> {
        let inner = self.text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let mut pieces = inner.ok_or_else(|| self.expected("a string"))?.split('\\');
        let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
        for piece in pieces {
            let byte = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            bytes.push(byte.ok_or_else(|| self.error("a backslash must be followed by two hexadecimal digits"))?);
            bytes.extend(&piece.as_bytes()[2..]);
        }
        String::from_utf8(bytes).map_err(|_| self.error("the string is not UTF-8"))
    }
}

/// A line that is not empty, and a cursor into it.
#[derive(Clone)]
pub struct Line<'a> {
    /// The last token is an empty one, which stands for the end of the line.
    pub tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Line<'a> {
    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    pub fn is_at_end(&self) -> bool {
        self.next + 1 == self.tokens.len()
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(!self.is_at_end());
        token
    }

    /// Takes the next token if it is `text`.
    pub fn take_if(&mut self, text: &str) -> bool {
        let matches = self.peek().text == text;
        if matches {
            self.take();
        }
        matches
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.take_if(text) { Ok(()) } else { Err(self.peek().expected(&format!("'{text}'"))) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { Err(self.peek().expected("the end of the line")) }
    }

    /// Parses one or more items, with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take_if(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses any number of items in parentheses.
    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = if self.peek().text == ")" { Vec::new() } else { self.separated(item)? };
        self.expect(")")?;
        Ok(items)
    }
}

/// The lines of `file` from the byte offset `start` on. A semicolon starts a comment.
pub fn lines(file: &str, mut start: usize) -> Result<Vec<Line<'_>>> {
    let mut lines = Vec::new();
    for text in file[start..].split_inclusive(['\n', '\r']) {
        let tokens = tokens(text, start)?;
        if tokens.len() > 1 {
            lines.push(Line { tokens, next: 0 });
        }
        start += text.len();
    }
    Ok(lines)
}

fn tokens(line: &str, offset: usize) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut end = 0;
    loop {
        let start = line.len() - line[end..].trim_ascii_start().len();
        let position = Position::at(offset + start);
        end = match line.as_bytes().get(start) {
            None | Some(b';') => {
                tokens.push(Token { text: "", position: Position::at(offset + end) });
                return Ok(tokens);
            }
            Some(byte) if PUNCTUATION.contains(byte) => start + 1,
            Some(_) => {
                start + word_length(&line[start..]).ok_or(Diagnostic::new(position, "this string has no end"))?
            }
        };
        tokens.push(Token { text: &line[start..end], position });
    }
}

fn word_length(text: &str) -> Option<usize> {
    let ends_word = |byte: u8| byte.is_ascii_whitespace() || PUNCTUATION.contains(&byte) || b";\"".contains(&byte);
    let length = text.bytes().position(ends_word).unwrap_or(text.len());
    match text[length..].strip_prefix('"') {
        Some(string) => Some(length + string.find('"')? + 2),
        None => Some(length),
    }
}
