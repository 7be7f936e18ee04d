//! Everything at the top level of a module. Function bodies are only located here, and are parsed later.

use cranelift_entity::EntityRef;

use super::Parser;
use super::lexer::{Token, TokenKind};
use super::outline::Outline;
use crate::intrinsic::Intrinsic;
use crate::ir::{
    Align, Attachment, Attributes, Context, Declarations, Function, FunctionType, Global, GlobalId, GlobalKind,
    Linkage, Symbol, Type, UnnamedAddress, Variable, Visibility,
};
use crate::{Diagnostic, Result};

/// A function body that is still text.
pub(super) struct PendingBody {
    pub(super) function: GlobalId,
    /// The offset of each argument's name.
    pub(super) argument_names: Vec<Option<usize>>,
    /// The offsets from after the `{` to after the `}`.
    pub(super) range: std::ops::Range<usize>,
}

/// Returns the globals by id, and fills in the rest of `module`.
pub(super) fn parse<'a>(
    outline: &'a Outline<'a>,
    context: &'a Context,
    module: &mut Declarations,
) -> Result<(Vec<Global>, Vec<PendingBody>)> {
    let mut parser = Parser::new(outline, context, outline.start);
    let mut globals = vec![Global::default(); outline.globals.len()];
    let mut bodies = Vec::new();
    while parser.token.kind != TokenKind::End {
        let (id, global) = match (parser.token.kind, parser.token.text) {
            (TokenKind::Global, _) => parser.variable_or_alias()?,
            (TokenKind::Word, "define" | "declare") => parser.function(&mut bodies)?,
            _ => {
                parser.module_item(module)?;
                continue;
            }
        };
        globals[id.index()] = global;
    }
    if globals.iter().any(|global| matches!(global.kind, GlobalKind::Removed)) {
        return parser.error("a global is defined inside another construct");
    }
    Ok((globals, bodies))
}

impl<'a> Parser<'a> {
    /// Parses a top-level item that is not a global. Types and attribute groups are already known, and are only
    /// skipped.
    fn module_item(&mut self, module: &mut Declarations) -> Result<()> {
        if matches!(self.word(), "uselistorder" | "uselistorder_bb") {
            return self.skip_use_list_order();
        }
        let first = self.token;
        let is_named =
            matches!(first.kind, TokenKind::Local | TokenKind::Comdat | TokenKind::Metadata | TokenKind::Summary);
        if !is_named && !matches!(self.word(), "source_filename" | "target" | "module" | "attributes") {
            return self.expected("a top-level entity");
        }
        self.advance();
        let second = if is_named || first.text == "source_filename" { first } else { self.advance() };
        if second.text != "asm" || is_named {
            self.expect(b'=')?;
        }
        match (first.kind, first.text, second.text) {
            (TokenKind::Local, ..) => {
                self.type_definition()?;
            }
            (TokenKind::Comdat, ..) => {
                self.expect_word("comdat")?;
                let selection = self.expect_kind(TokenKind::Word, "a selection kind")?.text;
                module.comdats.push((self.context.symbol(&self.outline.decode(first)), self.context.symbol(selection)));
            }
            (TokenKind::Metadata, ..) => self.metadata_definition(first, module)?,
            (TokenKind::Summary, ..) => {
                self.advance();
                if self.at(b'(') {
                    self.skip_parentheses()?;
                } else {
                    self.unsigned::<u64>()?;
                }
            }
            (_, "source_filename", _) => module.source_filename = Some(self.string()?.into()),
            (_, "target", "triple") => module.triple = Some(self.string()?.into()),
            (_, "target", "datalayout") => module.data_layout_text = Some(self.string()?.into()),
            (_, "module", "asm") => module.module_asm.push((self.string()?.into(), first.position())),
            (_, "attributes", _) if second.kind == TokenKind::Hash => {
                self.skip_braces()?;
            }
            _ => return Err(Diagnostic::new(second.position(), format!("unexpected word after '{}'", first.text))),
        }
        Ok(())
    }

    /// Skips `{ ... }` and returns the range after the opening brace.
    fn skip_braces(&mut self) -> Result<std::ops::Range<usize>> {
        let Some(&end) = self.outline.brace_ends.get(&self.token.start) else { return self.expected("'{'") };
        let start = std::mem::replace(&mut self.lexer.offset, end);
        self.advance();
        Ok(start..end)
    }

    fn metadata_definition(&mut self, name: Token<'a>, module: &mut Declarations) -> Result<()> {
        if let Some(number) = name.number() {
            let data = self.metadata_data()?;
            if !self.outline.metadata.get(&number).is_some_and(|&node| self.context.define_metadata(node, data)) {
                return Err(Diagnostic::new(name.position(), format!("redefinition of '!{number}'")));
            }
            return Ok(());
        }
        self.expect(b'!')?;
        self.expect(b'{')?;
        let name = self.context.symbol(&self.outline.decode(name));
        let operands = self.list(b'}', Self::metadata)?;
        module.named_metadata.push((name, operands));
        Ok(())
    }

    /// Parses a global's `@name` into `global`, and returns the id that the outline gave it.
    fn name_global(&mut self, global: &mut Global) -> Result<GlobalId> {
        let token = self.expect_kind(TokenKind::Global, "a name that starts with '@'")?;
        global.name = self.context.symbol(&self.outline.decode(token));
        global.numbered = token.number().is_some();
        global.position = token.position();
        self.outline.global(token)
    }

    /// Parses the linkage, preemption, visibility, DLL storage and thread-local mode. Returns whether a linkage was
    /// written.
    fn global_prefix(&mut self, global: &mut Global) -> Result<bool> {
        let linkage = self.keyword(Linkage::from_keyword);
        global.linkage = linkage.unwrap_or_default();
        global.dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        global.visibility = self.keyword(Visibility::from_keyword).unwrap_or_default();
        if matches!(self.word(), "dllimport" | "dllexport") {
            global.dll_storage = Some(self.context.symbol(self.advance().text));
        }
        let start = self.token.start as usize;
        if self.eat_word("thread_local") {
            if self.at(b'(') {
                self.skip_parentheses()?;
            }
            global.thread_local = Some(self.context.symbol(self.text_since(start)));
        }
        Ok(linkage.is_some())
    }

    /// Parses one of the clauses that may follow a variable's initializer or a function's attributes. Returns whether
    /// there was one.
    fn global_clause(&mut self, global: &mut Global, attachments: &mut Vec<Attachment>) -> Result<bool> {
        let start = self.token.start as usize;
        if self.eat_word("section") {
            global.section = Some(self.string_symbol()?);
        } else if self.eat_word("align") {
            global.align = Some(self.alignment()?);
        } else if self.eat_word("comdat") {
            global.comdat = Some(global.name);
            if self.at(b'(') {
                let name = self.parenthesized(|parser| parser.expect_kind(TokenKind::Comdat, "a comdat's name"))?;
                global.comdat = Some(self.context.symbol(&self.outline.decode(name)));
            }
        } else if matches!(self.word(), "partition" | "code_model" | "gc") {
            self.advance();
            self.string()?;
            global.other_clauses.push(self.context.symbol(self.text_since(start)));
        } else if self.word().contains("sanitize_") {
            global.other_clauses.push(self.context.symbol(self.advance().text));
        } else if self.token.kind == TokenKind::Metadata && self.peek().kind != TokenKind::Punctuation(b'=') {
            attachments.push(self.attachment()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn variable_or_alias(&mut self) -> Result<(GlobalId, Global)> {
        let mut global = Global::default();
        let id = self.name_global(&mut global)?;
        self.expect(b'=')?;
        let is_declaration =
            self.global_prefix(&mut global)? && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
        global.unnamed_address = self.keyword(UnnamedAddress::from_keyword);
        global.address_space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.eat_word("externally_initialized");
        let kind = self.word();
        if !matches!(kind, "global" | "constant" | "alias" | "ifunc") {
            return self.expected("'global', 'constant' or 'alias'");
        }
        self.advance();
        global.value_type = self.ty()?;
        global.kind = if matches!(kind, "alias" | "ifunc") {
            self.expect(b',')?;
            let is_expression = super::constants::value_op(self.word()).is_some();
            let target = if is_expression { self.untyped_expression(None)?.0 } else { self.typed_constant()? };
            global.address_space = self.context.address_space(self.context.constant_data(target).ty).unwrap_or(0);
            if kind == "alias" { GlobalKind::Alias(target) } else { GlobalKind::IFunc(target) }
        } else {
            let initializer = if is_declaration { None } else { Some(self.constant(global.value_type)?) };
            let is_constant = kind == "constant";
            GlobalKind::Variable(Variable { initializer, is_constant, externally_initialized, ..Variable::default() })
        };
        let mut attachments = Vec::new();
        while self.eat(b',') {
            if !self.global_clause(&mut global, &mut attachments)? {
                return self.expected("a property of the global, such as 'align'");
            }
        }
        global.metadata = self.context.attachment_list(&attachments);
        if let GlobalKind::Variable(variable) = &mut global.kind {
            variable.attributes = self.attributes(Type::VOID)?;
        }
        Ok((id, global))
    }

    fn function(&mut self, bodies: &mut Vec<PendingBody>) -> Result<(GlobalId, Global)> {
        let is_defined = self.advance().text == "define";
        let mut global = Global::default();
        let mut attachments = Vec::new();
        while self.token.kind == TokenKind::Metadata {
            attachments.push(self.attachment()?);
        }
        self.global_prefix(&mut global)?;
        let convention = self.calling_convention()?;
        let mut attributes = Attributes { result: self.attributes(Type::VOID)?, ..Attributes::default() };
        let result = self.any_type()?;
        let id = self.name_global(&mut global)?;
        let mut parameters = Vec::new();
        let mut argument_names = Vec::new();
        let mut variadic = false;
        self.expect(b'(')?;
        self.list(b')', |parser| {
            variadic = parser.eat_word("...");
            if !variadic {
                let ty = parser.ty()?;
                parameters.push(ty);
                attributes.parameters.push(parser.attributes(ty)?);
                argument_names.push((parser.token.kind == TokenKind::Local).then(|| parser.advance().start as usize));
            }
            Ok(())
        })?;
        global.value_type =
            self.context.intern_function_type(FunctionType { result, parameters: parameters.into(), variadic });
        global.unnamed_address = self.keyword(UnnamedAddress::from_keyword);
        global.address_space = self.address_space()?.unwrap_or(self.context.data_layout().program_address_space);
        attributes.function = self.attributes(Type::VOID)?;
        // A function's `align` is written among its attributes, but is a property of the global.
        if let Some(bytes) = self.context.int_attribute(attributes.function, Symbol::ALIGN) {
            global.align = Some(Align::of(bytes));
            let others =
                self.context.attributes(attributes.function).iter().filter(|entry| entry.name != Symbol::ALIGN);
            attributes.function = self.context.attribute_set(&others.copied().collect::<Vec<_>>());
        }
        let mut data = Vec::new();
        loop {
            if matches!(self.word(), "prefix" | "prologue" | "personality") {
                data.push((self.context.symbol(self.advance().text), self.typed_constant()?));
            } else if !self.global_clause(&mut global, &mut attachments)? {
                break;
            }
        }
        global.metadata = self.context.attachment_list(&attachments);
        let intrinsic = Intrinsic::from_name(self.context.text(global.name));
        global.kind = GlobalKind::Function(Function { convention, attributes, intrinsic, is_defined, data });
        if is_defined {
            bodies.push(PendingBody { function: id, argument_names, range: self.skip_braces()? });
        }
        Ok((id, global))
    }
}
