//! The outline: a quick first scan of the top level, which finds the names that it defines and where they are defined.

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Name;
use super::labels::Labels;
use super::lexer::{Lexer, Token, TokenKind};
use crate::diagnostic::BYTE_ORDER_MARK;
use crate::escape::{string_from_bytes, unescape};
use crate::ir::{AttributeSet, Context, GlobalId, Metadata, Type};
use crate::{Diagnostic, Position, Result};

#[derive(Default)]
pub(super) struct Outline<'a> {
    /// The input as it came.
    source: &'a [u8],
    /// The input as the lexer sees it, with the same offsets.
    pub(super) text: &'a str,
    /// Where the text begins, after any byte-order mark.
    pub(super) start: usize,
    pub(super) data_layout: Option<(&'a str, Position)>,
    pub(super) globals: FxHashMap<Name<'a>, GlobalId>,
    labels: FxHashMap<GlobalId, Labels>,
    pub(super) metadata: FxHashMap<u32, Metadata>,
    /// The name of each type definition, and the offset after its `=`.
    pub(super) type_definitions: Vec<(Token<'a>, usize)>,
    /// The named types, which `define_named_types` fills in after the scan.
    pub(super) types: FxHashMap<Name<'a>, Type>,
    /// The number of each attribute group, and the offset after its `=`.
    pub(super) group_definitions: Vec<(u32, usize)>,
    /// The attribute groups by number, which `define_groups` fills in after the scan.
    pub(super) groups: FxHashMap<u32, AttributeSet>,
    /// For each outermost `{`, the offset after its `}`.
    pub(super) brace_ends: FxHashMap<u32, usize>,
}

impl<'a> Outline<'a> {
    pub(super) fn new(source: &'a [u8], text: &'a str, context: &Context) -> Result<Outline<'a>> {
        let start = if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let mut outline = Outline { source, text, start, ..Outline::default() };
        let mut lexer = Lexer { text, offset: start };
        let mut previous = Token { kind: TokenKind::End, quoted: false, start: 0, text: "" };
        let mut function_keyword = None;
        loop {
            let token = lexer.next();
            match (previous.kind, token.kind) {
                (_, TokenKind::End) => return Ok(outline),
                (_, TokenKind::Word) if matches!(token.text, "define" | "declare") => {
                    function_keyword = Some(token.text)
                }
                (_, TokenKind::Global) if let Some(keyword) = function_keyword.take() => {
                    if keyword == "define" {
                        outline.labels.insert(GlobalId::new(outline.globals.len()), Labels::new(lexer.offset));
                    }
                    outline.define_global(token)?;
                }
                (_, TokenKind::Punctuation(b'{')) => {
                    lexer.skip_braces();
                    outline.brace_ends.insert(token.start, lexer.offset);
                }
                (_, TokenKind::Punctuation(b'=')) => outline.define(previous, &lexer, context)?,
                _ => {}
            }
            previous = token;
        }
    }

    /// Notes the definition of `name`, whose `=` the lexer has just read.
    fn define(&mut self, name: Token<'a>, lexer: &Lexer<'a>, context: &Context) -> Result<()> {
        match (name.kind, name.number()) {
            (TokenKind::Global, _) => self.define_global(name)?,
            (TokenKind::Local, _) if lexer.clone().next().text == "type" => {
                self.type_definitions.push((name, lexer.offset));
            }
            (TokenKind::Hash, Some(number)) => self.group_definitions.push((number, lexer.offset)),
            (TokenKind::Metadata, Some(number)) => {
                self.metadata.insert(number, context.reserve_metadata());
            }
            (TokenKind::Word, _) if name.text == "datalayout" => {
                let layout = lexer.clone().next();
                self.data_layout = Some((layout.text, layout.position()));
            }
            _ => {}
        }
        Ok(())
    }

    fn define_global(&mut self, name: Token<'a>) -> Result<()> {
        match self.globals.insert(self.name(name), GlobalId::new(self.globals.len())) {
            None => Ok(()),
            Some(_) => Err(Diagnostic::new(name.position(), format!("redefinition of '@{}'", name.text))),
        }
    }

    /// The bytes that a token stands for. They come from the source, which may not be UTF-8.
    pub(super) fn decode_bytes(&self, token: Token<'a>) -> Vec<u8> {
        let start = token.text.as_ptr().addr() - self.text.as_ptr().addr();
        unescape(&self.source[start..start + token.text.len()])
    }

    /// The text that a token stands for, with its escapes decoded.
    pub(super) fn decode(&self, token: Token<'a>) -> Cow<'a, str> {
        let may_have_escapes = token.quoted || token.kind == TokenKind::Metadata;
        // A `?` may stand for a byte that is not UTF-8 (see `parse_text`), and a CRLF must become an LF.
        if may_have_escapes && token.text.bytes().any(|byte| matches!(byte, b'\\' | b'?' | b'\r')) {
            Cow::Owned(string_from_bytes(&self.decode_bytes(token)))
        } else {
            Cow::Borrowed(token.text)
        }
    }

    #[inline]
    pub(super) fn name(&self, token: Token<'a>) -> Name<'a> {
        token.number().map_or_else(|| Name::Text(self.decode(token)), Name::Number)
    }

    /// The index of the block that a `blockaddress` or an `indirectbr` names.
    pub(super) fn block_index(&self, function: GlobalId, label: Token<'a>) -> Result<u64> {
        let labels = self.labels.get(&function);
        labels.and_then(|labels| labels.index(self.text, label, |token| self.name(token))).ok_or_else(|| {
            let message = format!("the function has no label '{}' after its entry", label.text);
            Diagnostic::new(label.position(), message)
        })
    }

    pub(super) fn global(&self, token: Token<'a>) -> Result<GlobalId> {
        let undefined = || Diagnostic::new(token.position(), format!("use of undefined value '@{}'", token.text));
        self.globals.get(&self.name(token)).copied().ok_or_else(undefined)
    }
}
