//! Debug records such as `#dbg_value(...)`, and the calls of `llvm.dbg.*` that older LLVM has in their place.

use super::function::BodyParser;
use super::lexer::{Token, TokenKind};
use crate::Result;
use crate::debug_records::{WrittenKind, WrittenOperand, WrittenRecord};
use crate::ir::{Metadata, Symbol, Type};

impl<'a> BodyParser<'a> {
    /// Parses the records before an instruction.
    pub(super) fn debug_records(&mut self) -> Result<()> {
        while self.token.kind == TokenKind::Hash
            && let Some(name) = self.token.text.strip_prefix("dbg_")
        {
            self.advance();
            let Some(mut record) = self.debug_operands(name)? else { continue };
            if let Some(WrittenOperand::Node(location)) = record.operands.pop() {
                self.debug_records.push(WrittenRecord { location: Some(location), ..record });
            }
        }
        Ok(())
    }

    /// Parses what follows the callee in a call of `llvm.dbg.NAME`, up to the end of the instruction.
    pub(super) fn debug_intrinsic_call(&mut self, name: &str) -> Result<()> {
        let record = self.debug_operands(name)?;
        self.attributes(Type::VOID)?;
        let mut location = None;
        while self.eat(b',') {
            if let (Symbol::DBG, node) = self.attachment()? {
                location = Some(node);
            }
        }
        self.debug_records.extend(record.map(|record| WrittenRecord { location, ..record }));
        Ok(())
    }

    fn debug_operands(&mut self, name: &str) -> Result<Option<WrittenRecord<Token<'a>>>> {
        let Some(kind) = WrittenKind::named(name) else { return self.skip_parentheses().map(|_| None) };
        let mut operands = Vec::new();
        self.expect(b'(')?;
        while !self.eat(b')') {
            if !operands.is_empty() {
                self.expect(b',')?;
            }
            operands.push(self.debug_operand()?);
        }
        Ok(Some(WrittenRecord { kind, operands, location: None }))
    }

    fn debug_operand(&mut self) -> Result<WrittenOperand<Token<'a>>> {
        self.eat_word("metadata");
        if self.token.kind == TokenKind::Metadata && self.token.text == "DIArgList" {
            self.advance();
            return self.skip_parentheses().map(|_| WrittenOperand::Node(Metadata::EMPTY_TUPLE));
        }
        if self.token.kind == TokenKind::Metadata || self.at(b'!') {
            return self.metadata().map(WrittenOperand::Node);
        }
        let ty = self.ty()?;
        if self.token.kind == TokenKind::Local {
            return Ok(WrittenOperand::Local(self.advance()));
        }
        self.constant(ty).map(|constant| WrittenOperand::Constant(constant.into()))
    }
}
