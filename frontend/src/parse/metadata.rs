//! Metadata nodes and attachments. The fields of specialized nodes are kept, not interpreted.

use super::Parser;
use super::lexer::TokenKind;
use crate::Result;
use crate::ir::{Attachment, FloatKind, Metadata, MetadataData, Symbol};

impl Parser<'_> {
    pub(super) fn numbered_metadata(&mut self, number: u32) -> Result<Metadata> {
        let Some(&node) = self.outline.metadata.get(&number) else {
            return self.error(format!("use of undefined metadata '!{number}'"));
        };
        self.advance();
        Ok(node)
    }

    /// Parses a reference to a node, a node written in place, a string, `null` or a typed constant.
    pub(super) fn metadata(&mut self) -> Result<Metadata> {
        if let (TokenKind::Metadata, Some(number)) = (self.token.kind, self.token.number()) {
            return self.numbered_metadata(number);
        }
        self.nested(Self::metadata_data).map(|data| self.context.metadata(data))
    }

    pub(super) fn metadata_data(&mut self) -> Result<MetadataData> {
        let distinct = self.eat_word("distinct");
        if self.token.kind == TokenKind::Metadata {
            let kind = self.context.symbol(self.advance().text);
            self.expect(b'(')?;
            Ok(MetadataData::Specialized { distinct, kind, fields: self.list(b')', Self::field)?.into() })
        } else if self.eat(b'!') {
            if self.token.kind == TokenKind::String {
                return self.string_symbol().map(MetadataData::String);
            }
            self.expect(b'{')?;
            Ok(MetadataData::Tuple { distinct, operands: self.list(b'}', Self::metadata)?.into() })
        } else if self.eat_word("null") {
            Ok(MetadataData::Null)
        } else {
            self.typed_constant().map(MetadataData::Constant)
        }
    }

    /// Parses a field of a specialized node, such as `line: 2`.
    fn field(&mut self) -> Result<(Symbol, Metadata)> {
        let label =
            if self.token.kind == TokenKind::Label { self.context.symbol(self.advance().text) } else { Symbol::EMPTY };
        let word = self.word();
        let is_type = word == "ptr"
            || FloatKind::from_keyword(word).is_some()
            || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
        if is_type || word == "distinct" || self.token.kind == TokenKind::Metadata || self.at(b'!') {
            return Ok((label, self.metadata()?));
        }
        // A list in bare braces is kept as a specialized node with no kind.
        let data = if self.eat(b'{') {
            let operands = self.list(b'}', Self::metadata)?.into_iter().map(|operand| (Symbol::EMPTY, operand));
            MetadataData::Specialized { distinct: false, kind: Symbol::EMPTY, fields: operands.collect() }
        } else {
            let start = self.token.start as usize;
            while matches!(
                self.token.kind,
                TokenKind::Word | TokenKind::Number | TokenKind::String | TokenKind::Punctuation(b'|')
            ) {
                self.advance();
            }
            match self.text_since(start) {
                "" => return self.expected("a field's value"),
                text => MetadataData::Literal(self.context.symbol(text)),
            }
        };
        Ok((label, self.context.metadata(data)))
    }

    /// Parses `!kind !node`.
    pub(super) fn attachment(&mut self) -> Result<Attachment> {
        let kind = self.outline.decode(self.expect_kind(TokenKind::Metadata, "a metadata attachment")?);
        if self.token.kind != TokenKind::Metadata && !self.at(b'!') {
            return self.expected("a metadata node");
        }
        Ok((self.context.symbol(&kind), self.metadata()?))
    }
}
