//! Splits LLVM's text into tokens that borrow from it.

use crate::Position;
use crate::escape::is_name_byte;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    /// A token that starts with a digit or a sign.
    Number,
    String,
    /// `name:`
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name` or `!7`
    Metadata,
    /// `#7` or `#dbg_value`
    Hash,
    /// `^7`
    Summary,
    Punctuation(u8),
    UnterminatedString,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: TokenKind,
    pub(super) quoted: bool,
    /// The offset of the token's first byte in the source.
    pub(super) start: u32,
    /// The token without its sigil, quotes or colon. Escapes are not decoded.
    pub(super) text: &'a str,
}

impl Token<'_> {
    pub(super) fn position(&self) -> Position {
        Position::at(self.start as usize)
    }

    /// The number in a token such as `%7`, `@7` or `!7`.
    #[inline]
    pub(super) fn number(&self) -> Option<u32> {
        let is_numeric = !self.quoted && self.text.as_bytes().first().is_some_and(u8::is_ascii_digit);
        if is_numeric { self.text.parse().ok() } else { None }
    }
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    pub(super) text: &'a str,
    pub(super) offset: usize,
}

impl<'a> Lexer<'a> {
    #[inline]
    fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    /// The first offset from `start` whose byte is not accepted.
    #[inline]
    fn scan(&self, start: usize, accept: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[start..];
        start + rest.iter().position(|&byte| !accept(byte)).unwrap_or(rest.len())
    }

    /// The offset after the `;` or `/*` comment that begins at `start`.
    fn skip_comment(&self, start: usize) -> usize {
        match self.byte(start) {
            b';' => memchr::memchr2(b'\n', b'\r', &self.text.as_bytes()[start..])
                .map_or(self.text.len(), |length| start + length),
            _ => self.text[start + 2..].find("*/").map_or(self.text.len(), |length| start + length + 4),
        }
    }

    #[inline]
    pub(super) fn next(&mut self) -> Token<'a> {
        let mut start = self.offset;
        loop {
            match self.byte(start) {
                b' ' | b'\n' | b'\t' | b'\r' => start += 1,
                b';' => start = self.skip_comment(start),
                b'/' if self.byte(start + 1) == b'*' => start = self.skip_comment(start),
                _ => break,
            }
        }
        let first = self.byte(start);
        let sigil = match first {
            b'%' => TokenKind::Local,
            b'@' => TokenKind::Global,
            b'#' => TokenKind::Hash,
            b'^' => TokenKind::Summary,
            b'!' if is_name_byte(self.byte(start + 1)) || self.byte(start + 1) == b'\\' => {
                let end = self.scan(start + 1, |byte| is_name_byte(byte) || byte == b'\\');
                return self.token(TokenKind::Metadata, start, start + 1..end, end);
            }
            b'$' if self.byte(self.scan(start, is_name_byte)) != b':' => TokenKind::Comdat,
            b'"' => return self.quoted(TokenKind::String, start, start),
            _ if is_name_byte(first) || first == b'+' => return self.bare(start),
            _ if start >= self.text.len() => return self.token(TokenKind::End, start, start..start, start),
            _ => {
                let end = self.text.ceil_char_boundary(start + 1);
                return self.token(TokenKind::Punctuation(first), start, start..end, end);
            }
        };
        if self.byte(start + 1) == b'"' {
            return self.quoted(sigil, start, start + 1);
        }
        let end = self.scan(start + 1, is_name_byte);
        self.token(if end == start + 1 { TokenKind::Punctuation(first) } else { sigil }, start, start + 1..end, end)
    }

    /// Makes the token that spans `start..end`, and moves past it.
    #[inline]
    fn token(&mut self, kind: TokenKind, start: usize, text: std::ops::Range<usize>, end: usize) -> Token<'a> {
        self.offset = end;
        Token { kind, quoted: false, start: start as u32, text: &self.text[text] }
    }

    /// Lexes a word, number or label that has no sigil and no quotes.
    #[inline]
    fn bare(&mut self, start: usize) -> Token<'a> {
        let mut end = self.scan(start + 1, is_name_byte);
        if self.byte(end) == b':' {
            return self.token(TokenKind::Label, start, start..end, end + 1);
        }
        if !matches!(self.byte(start), b'0'..=b'9' | b'-' | b'+') {
            return self.token(TokenKind::Word, start, start..end, end);
        }
        // Two kinds of number hold bytes that a name cannot: `1.0e+5` and `+nan(0x1)`.
        if self.byte(end) == b'+' && self.byte(end - 1).eq_ignore_ascii_case(&b'e') {
            end = self.scan(end + 1, is_name_byte);
        } else if self.byte(end) == b'(' && self.text[start..end].ends_with("nan") {
            end = self.scan(end + 1, is_name_byte);
            end += usize::from(self.byte(end) == b')');
        }
        self.token(TokenKind::Number, start, start..end, end)
    }

    /// Lexes a string, or a quoted name or label, whose opening quote is at the offset `quote`.
    fn quoted(&mut self, kind: TokenKind, start: usize, quote: usize) -> Token<'a> {
        let Some(length) = memchr::memchr(b'"', &self.text.as_bytes()[quote + 1..]) else {
            return self.token(TokenKind::UnterminatedString, start, start..start, self.text.len());
        };
        let close = quote + 1 + length;
        let is_label = kind == TokenKind::String && self.byte(close + 1) == b':';
        let kind = if is_label { TokenKind::Label } else { kind };
        Token { quoted: true, ..self.token(kind, start, quote + 1..close, close + 1 + usize::from(is_label)) }
    }

    /// Moves past the `}` that closes the brace just read, without making tokens.
    pub(super) fn skip_braces(&mut self) {
        let bytes = self.text.as_bytes();
        let mut depth = 1usize;
        let mut next_brace_or_quote = 0;
        while depth > 0 && self.offset < bytes.len() {
            let start = self.offset;
            let rest = &bytes[self.offset..];
            if next_brace_or_quote < start {
                next_brace_or_quote = start + memchr::memchr3(b'{', b'}', b'"', rest).unwrap_or(rest.len());
            }
            let stop = memchr::memchr2(b';', b'/', &rest[..next_brace_or_quote - start])
                .map_or(next_brace_or_quote, |length| start + length);
            self.offset = (stop + 1).min(self.text.len());
            match self.byte(stop) {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b'"' => self.offset = (self.scan(stop + 1, |byte| byte != b'"') + 1).min(self.text.len()),
                b';' => self.offset = self.skip_comment(stop),
                b'/' if self.byte(stop + 1) == b'*' => self.offset = self.skip_comment(stop),
                _ => {}
            }
        }
    }
}
