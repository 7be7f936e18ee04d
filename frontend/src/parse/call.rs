//! Calls. A call of a known intrinsic becomes an [`Op::Intrinsic`]; one of `llvm.dbg.*` becomes a debug record.

use smallvec::SmallVec;

use super::function::BodyParser;
use super::lexer::TokenKind;
use crate::intrinsic::Intrinsic;
use crate::ir::{CallInfo, ConstantKind, Instruction, Op, Operands, TailKind, Type, Value};
use crate::{Diagnostic, Result};

impl BodyParser<'_> {
    /// Parses what follows the word `call`. Returns `None` for a call that is dropped.
    pub(super) fn call(&mut self, tail: Option<TailKind>) -> Result<Option<Instruction>> {
        let context = self.context;
        let flags = self.flags();
        let mut info = CallInfo { tail, convention: self.calling_convention()?, ..CallInfo::default() };
        info.attributes.result = self.attributes(Type::VOID)?;
        let space = self.address_space()?.unwrap_or(context.data_layout().program_address_space);
        let written_type = self.any_type()?;
        let mut intrinsic = None;
        let callee = if self.token.kind == TokenKind::Global {
            let name = self.advance();
            if let Some(kind) = name.text.strip_prefix("llvm.dbg.") {
                return self.debug_intrinsic_call(kind).map(|()| None);
            }
            let global = self.outline.global(name);
            // An intrinsic may be called without being declared.
            let resolved = match global {
                Ok(global) => self.module[global].as_function().and_then(|function| function.intrinsic),
                Err(_) => Intrinsic::from_name(name.text),
            };
            intrinsic = resolved.filter(|&intrinsic| intrinsic != Intrinsic::Unknown);
            if intrinsic.is_some() {
                info.declaration = global.ok();
                None
            } else if resolved.is_some() && global.is_err() {
                return Err(Diagnostic::unsupported(name.position(), format_args!("the intrinsic '{}'", name.text)));
            } else {
                Some(self.module.address_of(global?).into())
            }
        } else if self.eat_word("asm") {
            Some(self.inline_asm()?.into())
        } else {
            Some(self.value(context.pointer_type(space))?)
        };
        let (mut operands, types) = self.arguments(&mut info)?;
        info.attributes.function = self.attributes(Type::VOID)?;
        self.bundles(&mut info, &mut operands)?;
        operands.extend(callee);
        // The written type is the whole function type for a variadic callee, and otherwise usually just the result's.
        let (function_type, result) = match context.as_function_type(written_type) {
            Some(function) => (written_type, function.result),
            None => (context.function_type(written_type, &types), written_type),
        };
        info.function_type = function_type;
        let site = context.call_site(&info);
        let op = intrinsic.map_or(Op::Call(site), |intrinsic| Op::Intrinsic(intrinsic, site));
        Ok(Some(Instruction { flags, operands, ..Instruction::new(op, result, &[]) }))
    }

    /// Parses the argument list, and returns the values and their types. Their attributes go into `info`.
    fn arguments(&mut self, info: &mut CallInfo) -> Result<(Operands, SmallVec<[Type; 8]>)> {
        let mut values = Operands::new();
        let mut types = SmallVec::new();
        self.expect(b'(')?;
        while !self.eat(b')') {
            if !values.is_empty() && !self.eat(b',') {
                return self.expected("',' or ')'");
            }
            if self.word() == "..." {
                return self.unsupported("forwarding variable arguments");
            }
            let ty = self.ty()?;
            let attributes = self.attributes(ty)?;
            if attributes != Default::default() {
                info.attributes.parameters.resize(values.len(), Default::default());
                info.attributes.parameters.push(attributes);
            }
            values.push(self.argument(ty)?);
            types.push(ty);
        }
        Ok((values, types))
    }

    fn argument(&mut self, ty: Type) -> Result<Value> {
        if ty != Type::METADATA {
            return self.value(ty);
        }
        self.metadata().map(|node| self.context.constant(ty, ConstantKind::Metadata(node)).into())
    }

    /// Parses any operand bundles. Their tags go into `info`, and their values are appended to `operands`.
    fn bundles(&mut self, info: &mut CallInfo, operands: &mut Operands) -> Result<()> {
        if !self.eat(b'[') {
            return Ok(());
        }
        loop {
            let tag = self.string_symbol()?;
            let first = operands.len();
            self.expect(b'(')?;
            while !self.eat(b')') {
                if operands.len() > first {
                    self.expect(b',')?;
                }
                let ty = self.ty()?;
                operands.push(self.argument(ty)?);
            }
            info.bundles.push((tag, (operands.len() - first) as u32));
            if !self.eat(b',') {
                return self.expect(b']');
            }
        }
    }
}
