//! The parser of LLVM's text.
//!
//! 1. A quick scan, the outline, finds every top-level name, so that only a function's locals are ever forward
//!    references.
//! 2. Named types, attribute groups and the rest of the top level are parsed.
//! 3. The function bodies are parsed, in parallel.
//!
//! The parser checks the syntax, and that each value has the type it is used with. The verifier checks the rest.

mod attributes;
mod call;
mod constants;
mod debug_records;
mod function;
mod instructions;
mod labels;
mod lexer;
mod metadata;
mod outline;
mod top_level;
mod types;

use std::borrow::Cow;

use rayon::prelude::*;

use crate::ir::{Context, DataLayout, Declarations, Module, Symbol};
use crate::limits::MAX_DEPTH;
use crate::{Diagnostic, Result};
use lexer::{Lexer, Token, TokenKind};
use outline::Outline;

pub(crate) fn parse_text(source: &[u8]) -> Result<Module> {
    // If the source is not UTF-8, the lexer gets a copy with `?` for each byte beyond ASCII. The offsets stay the same,
    // and strings are decoded from `source` itself, so nothing is lost.
    let text = std::str::from_utf8(source).map_or_else(
        |_| Cow::Owned(source.iter().map(|&byte| if byte.is_ascii() { byte as char } else { '?' }).collect()),
        Cow::Borrowed,
    );
    let mut context = Context::default();
    let mut outline = Outline::new(source, &text, &context)?;
    if let Some((layout, position)) =
        outline.data_layout.filter(|&(layout, _)| !matches!(layout, "" | DataLayout::AMDGCN))
    {
        let malformed = || Diagnostic::new(position, "malformed data layout");
        context.set_data_layout(DataLayout::parse(layout).ok_or_else(malformed)?);
    }
    let mut declarations = Declarations::default();
    declarations.named_types = types::define_named_types(&mut outline, &context)?;
    attributes::define_groups(&mut outline, &context)?;
    let (globals, pending) = top_level::parse(&outline, &context, &mut declarations)?;
    declarations.context = context;
    for global in globals {
        declarations.add_global(global).expect("the outline refuses a name defined twice");
    }
    let bodies: Vec<_> = pending.par_iter().map(|body| function::parse(&outline, &declarations, body)).collect();
    declarations.typed_pointers = types::has_typed_pointers(&declarations);
    let mut module = Module { declarations, bodies: Default::default() };
    for (pending, body) in pending.iter().zip(bodies) {
        module.bodies[pending.function] = body?;
    }
    Ok(module)
}

/// The name of a value, block or type, without its `%` or `@`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Name<'a> {
    Number(u32),
    Text(Cow<'a, str>),
}

/// A cursor in the text, with one token of lookahead.
struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    /// The offset after the last token that was taken.
    previous_end: usize,
    context: &'a Context,
    outline: &'a Outline<'a>,
    /// How deeply the construct being parsed is nested.
    depth: u32,
}

impl<'a> Parser<'a> {
    fn new(outline: &'a Outline<'a>, context: &'a Context, offset: usize) -> Parser<'a> {
        let mut lexer = Lexer { text: outline.text, offset };
        Parser { token: lexer.next(), lexer, previous_end: offset, context, outline, depth: 0 }
    }

    fn advance(&mut self) -> Token<'a> {
        self.previous_end = self.lexer.offset;
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    fn peek(&self) -> Token<'a> {
        self.lexer.clone().next()
    }

    #[cold]
    fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Diagnostic::new(self.token.position(), message))
    }

    #[cold]
    fn unsupported<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        Err(Diagnostic::unsupported(self.token.position(), what))
    }

    #[cold]
    fn expected<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        match self.token.kind {
            TokenKind::End => self.error(format!("expected {what}, but the file ends")),
            TokenKind::UnterminatedString => self.error("the string has no closing quote"),
            _ => self.error(format!("expected {what}")),
        }
    }

    #[inline]
    fn at(&self, punctuation: u8) -> bool {
        self.token.kind == TokenKind::Punctuation(punctuation)
    }

    #[inline]
    fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.at(punctuation);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(format_args!("'{}'", punctuation as char)) }
    }

    /// The current token's text if it is a word, and otherwise the empty string.
    #[inline]
    fn word(&self) -> &'a str {
        if self.token.kind == TokenKind::Word { self.token.text } else { "" }
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        self.keyword(|found| (found == word).then_some(())).is_some()
    }

    fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(format_args!("'{word}'")) }
    }

    /// Takes the current word if `recognise` knows it.
    #[inline]
    fn keyword<T>(&mut self, recognise: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if self.token.kind != TokenKind::Word {
            return None;
        }
        let recognised = recognise(self.token.text)?;
        self.advance();
        Some(recognised)
    }

    fn expect_keyword<T>(&mut self, what: &str, recognise: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.keyword(recognise).map_or_else(|| self.expected(what), Ok)
    }

    fn expect_kind(&mut self, kind: TokenKind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    fn unsigned<T: std::str::FromStr>(&mut self) -> Result<T> {
        match self.token.text.parse() {
            Ok(value) if self.token.kind == TokenKind::Number => {
                self.advance();
                Ok(value)
            }
            _ => self.expected("an unsigned integer in range"),
        }
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        self.expect_kind(TokenKind::String, "a string").map(|token| self.outline.decode(token))
    }

    fn string_symbol(&mut self) -> Result<Symbol> {
        self.string().map(|text| self.context.symbol(&text))
    }

    fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let value = inner(self)?;
        self.expect(b')').map(|()| value)
    }

    /// Parses items that are separated by commas, up to and including `close`.
    fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return self.expected(format_args!("',' or '{}'", close as char));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses one level deeper, within the limit on nesting.
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.descend()?;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn descend(&mut self) -> Result<()> {
        if self.depth >= MAX_DEPTH {
            return self.unsupported(format_args!("nesting deeper than {MAX_DEPTH} levels"));
        }
        self.depth += 1;
        Ok(())
    }

    /// Skips a parenthesized group and returns what it holds.
    fn skip_parentheses(&mut self) -> Result<&'a str> {
        self.expect(b'(')?;
        let start = self.token.start as usize;
        let mut depth = 0usize;
        while depth > 0 || !self.at(b')') {
            match self.token.kind {
                TokenKind::Punctuation(b'(') => depth += 1,
                TokenKind::Punctuation(b')') => depth -= 1,
                TokenKind::End => return self.expected("')'"),
                _ => {}
            }
            self.advance();
        }
        let inner = self.text_since(start);
        self.advance();
        Ok(inner)
    }

    /// The source from `start` to the end of the last token taken.
    fn text_since(&self, start: usize) -> &'a str {
        &self.outline.text[start..self.previous_end.max(start)]
    }

    /// Skips a `uselistorder` directive: there are no use lists to order.
    fn skip_use_list_order(&mut self) -> Result<()> {
        // The value before the indices may have commas and braces of its own, so look for `, { number`.
        loop {
            let is_after_comma = self.advance().kind == TokenKind::Punctuation(b',');
            if is_after_comma && self.at(b'{') && self.peek().kind == TokenKind::Number {
                break;
            }
            if self.token.kind == TokenKind::End {
                return self.expected("a list of indices");
            }
        }
        self.advance();
        self.list(b'}', Self::unsigned::<u32>).map(drop)
    }
}
