//! Function bodies: blocks and local names. A name used before its definition gets its arena slot at the first use.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use super::lexer::{Kind, Token};
use super::top_level::PendingBody;
use super::{Name, Outline, Parser};
use crate::ir::{Argument, Block, BlockData, Body, Declarations, Instruction, LocalName, Op, Type, Value};
use crate::{Diagnostic, Position, Result};

#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unseen,
    Value(Value),
    Block(Block),
}

#[derive(Clone, Copy, Default)]
struct Slot {
    local: Local,
    is_defined: bool,
}

pub(super) struct BodyParser<'a> {
    parser: Parser<'a>,
    pub(super) module: &'a Declarations,
    body: Body,
    numbered: Vec<Slot>,
    /// Named locals, and numbers too large for `numbered`.
    named: FxHashMap<Name<'a>, Slot>,
    dense_limit: u32,
    next_number: u32,
    forward_references: Vec<Token<'a>>,
}

impl<'a> Deref for BodyParser<'a> {
    type Target = Parser<'a>;

    fn deref(&self) -> &Parser<'a> {
        &self.parser
    }
}

impl DerefMut for BodyParser<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.parser
    }
}

const TYPICAL_LINE_BYTES: usize = 48;

pub(super) fn parse<'a>(outline: &'a Outline<'a>, module: &'a Declarations, pending: &PendingBody) -> Result<Body> {
    let mut parser = BodyParser {
        parser: Parser::new(outline, module, pending.range.start),
        module,
        body: Body::default(),
        numbered: Vec::new(),
        named: FxHashMap::default(),
        dense_limit: (pending.range.len() + pending.argument_names.len()) as u32,
        next_number: 0,
        forward_references: Vec::new(),
    };
    parser.body.insts.reserve(pending.range.len() / TYPICAL_LINE_BYTES);
    for (index, &ty) in module.signature(pending.function).parameters.iter().enumerate() {
        let token = pending.argument_names[index].map(|offset| Parser::new(outline, module, offset).token);
        let (key, name) = parser.claim(token, module[pending.function].position)?;
        parser.slot(key).local = Local::Value(Value::argument(index));
        parser.body.arguments.push(Argument { ty, name });
    }
    parser.block()?;
    while !parser.at(b'}') {
        match parser.word() {
            "uselistorder" => parser.skip_use_list_order()?,
            _ => parser.block()?,
        }
    }
    for token in std::mem::take(&mut parser.forward_references) {
        if !parser.slot(outline.name(token)).is_defined {
            return Err(Diagnostic::new(token.position(), format!("use of undefined value '%{}'", token.text)));
        }
    }
    Ok(parser.body)
}

impl<'a> BodyParser<'a> {
    #[inline]
    fn slot(&mut self, name: Name<'a>) -> &mut Slot {
        match name {
            Name::Number(number) if number < self.dense_limit => {
                if self.numbered.len() <= number as usize {
                    self.numbered.resize(number as usize + 64, Slot::default());
                }
                &mut self.numbered[number as usize]
            }
            _ => self.named.entry(name).or_default(),
        }
    }

    /// Marks a name as defined; without one, takes the next number.
    fn claim(&mut self, token: Option<Token<'a>>, position: Position) -> Result<(Name<'a>, LocalName)> {
        let position = token.map_or(position, |token| token.position());
        let token = token.filter(|token| !token.text.is_empty());
        let key = token.map_or(Name::Number(self.next_number), |token| self.outline.name(token));
        let name = match &key {
            &Name::Number(number) if number < self.next_number => {
                return Err(Diagnostic::new(position, format!("expected a number of at least {}", self.next_number)));
            }
            &Name::Number(number) => {
                self.next_number = number.saturating_add(1);
                LocalName::NONE
            }
            Name::Text(text) => self.body.add_name(text),
        };
        if std::mem::replace(&mut self.slot(key.clone()).is_defined, true) {
            let name = token.map_or("", |token| token.text);
            return Err(Diagnostic::new(position, format!("redefinition of '%{name}'")));
        }
        Ok((key, name))
    }

    fn block(&mut self) -> Result<()> {
        let position = self.token.position();
        let label = (self.token.kind == Kind::Label).then(|| self.advance());
        let (key, name) = self.claim(label, position)?;
        let block = self.block_named(key, position)?;
        self.body[block].name = name;
        self.body.layout.push(block);
        loop {
            while self.token.kind == Kind::Hash && self.token.text.starts_with("dbg_") {
                self.advance();
                self.skip_parentheses()?;
            }
            let position = self.token.position();
            let result = (self.token.kind == Kind::Local).then(|| self.advance());
            if result.is_some() {
                self.expect(b'=')?;
            }
            let Some(mut instruction) = self.instruction()? else { continue };
            (instruction.parent, instruction.position) = (block, position);
            let is_last = instruction.op.is_terminator();
            self.define(result, instruction)?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn define(&mut self, result: Option<Token<'a>>, mut instruction: Instruction) -> Result<()> {
        let (block, position) = (instruction.parent, instruction.position);
        let inst = if instruction.ty == Type::VOID {
            if result.is_some() {
                return Err(Diagnostic::new(position, "an instruction that gives no value cannot have a name"));
            }
            self.body.insts.push(instruction)
        } else {
            let (key, name) = self.claim(result, position)?;
            instruction.name = name;
            let next = self.body.insts.next_key();
            let slot = self.slot(key);
            match slot.local {
                Local::Unseen => {
                    slot.local = Local::Value(next.into());
                    self.body.insts.push(instruction)
                }
                Local::Value(value) if let Some(inst) = value.as_inst() => {
                    self.check_type(self.body[inst].position, instruction.ty, self.body[inst].ty)?;
                    self.body[inst] = instruction;
                    inst
                }
                _ => return Err(Diagnostic::new(position, "this value is also used as a label")),
            }
        };
        self.body[block].insts.push(inst);
        Ok(())
    }

    fn block_named(&mut self, name: Name<'a>, position: Position) -> Result<Block> {
        let next = self.body.blocks.next_key();
        let slot = self.slot(name);
        match slot.local {
            Local::Block(block) => Ok(block),
            Local::Value(_) => Err(Diagnostic::new(position, "this name is used both as a value and as a label")),
            Local::Unseen => {
                slot.local = Local::Block(next);
                Ok(self.body.blocks.push(BlockData::default()))
            }
        }
    }

    pub(super) fn block_reference(&mut self) -> Result<Block> {
        let token = self.expect_kind(Kind::Local, "a block's name")?;
        let known_blocks = self.body.blocks.len();
        let block = self.block_named(self.outline.name(token), token.position())?;
        if self.body.blocks.len() > known_blocks {
            self.forward_references.push(token);
        }
        Ok(block)
    }

    pub(super) fn label(&mut self) -> Result<Block> {
        self.expect_word("label")?;
        self.block_reference()
    }

    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.token.kind != Kind::Local {
            return self.constant(ty).map(Value::from);
        }
        let token = self.advance();
        let next = self.body.insts.next_key();
        let slot = self.slot(self.outline.name(token));
        match slot.local {
            Local::Value(value) => {
                let found = self.body.value_type(self.context, value);
                if found != ty {
                    self.check_type(token.position(), found, ty)?;
                }
                Ok(value)
            }
            Local::Block(_) => Err(Diagnostic::new(token.position(), "a label is used as a value")),
            Local::Unseen => {
                slot.local = Local::Value(next.into());
                self.forward_references.push(token);
                let placeholder = Instruction { position: token.position(), ..Instruction::new(Op::Freeze, ty, &[]) };
                Ok(self.body.insts.push(placeholder).into())
            }
        }
    }

    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<(Value, Type)> {
        let ty = self.ty()?;
        Ok((self.value(ty)?, ty))
    }
}
