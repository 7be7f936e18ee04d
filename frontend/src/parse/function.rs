//! Function bodies: blocks and local names.
//!
//! A name that is used before its definition gets a placeholder in the arena at the first use, and the definition
//! overwrites it. So no operand needs patching afterwards.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use super::lexer::{Token, TokenKind};
use super::outline::Outline;
use super::top_level::PendingBody;
use super::{Name, Parser};
use crate::debug_records::{WrittenRecord, add_records};
use crate::ir::{Argument, Block, BlockData, Body, Declarations, GlobalId, Instruction, LocalName, Op, Type, Value};
use crate::{Diagnostic, Position, Result};

/// What a local name stands for.
#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unseen,
    Value(Value),
    Block(Block),
}

#[derive(Clone, Copy, Default)]
struct NameEntry {
    local: Local,
    /// Whether the definition has been seen, and not only uses.
    is_defined: bool,
}

pub(super) struct BodyParser<'a> {
    parser: Parser<'a>,
    pub(super) module: &'a Declarations,
    pub(super) function: GlobalId,
    body: Body,
    /// The locals such as `%7`, by number.
    numbered: Vec<NameEntry>,
    /// Named locals, and numbers too large for `numbered`.
    named: FxHashMap<Name<'a>, NameEntry>,
    /// Numbers from this one up go into `named`, so that a huge number cannot make `numbered` huge.
    dense_limit: u32,
    /// The number that the next unnamed value or block gets.
    next_number: u32,
    /// The first use of each name that was not defined at the time.
    forward_references: Vec<Token<'a>>,
    /// The terminator that the `invoke` or `callbr` which has just been read ends in.
    pub(super) pending_terminator: Option<Instruction>,
    pub(super) debug_records: Vec<WrittenRecord<Token<'a>>>,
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

/// A guess at an instruction's length, by which the arena is sized in advance.
const TYPICAL_LINE_BYTES: usize = 48;

pub(super) fn parse<'a>(outline: &'a Outline<'a>, module: &'a Declarations, pending: &PendingBody) -> Result<Body> {
    let mut parser = BodyParser {
        parser: Parser::new(outline, module, pending.range.start),
        module,
        function: pending.function,
        body: Body::default(),
        numbered: Vec::new(),
        named: FxHashMap::default(),
        dense_limit: (pending.range.len() + pending.argument_names.len()) as u32,
        next_number: 0,
        forward_references: Vec::new(),
        pending_terminator: None,
        debug_records: Vec::new(),
    };
    parser.body.insts.reserve(pending.range.len() / TYPICAL_LINE_BYTES);
    for (index, &ty) in module.signature(pending.function).parameters.iter().enumerate() {
        let token = pending.argument_names[index].map(|offset| Parser::new(outline, module, offset).token);
        let (key, name) = parser.define_name(token, module[pending.function].position)?;
        parser.entry(key).local = Local::Value(Value::argument(index));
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
        if !parser.entry(outline.name(token)).is_defined {
            return Err(Diagnostic::new(token.position(), format!("use of undefined value '%{}'", token.text)));
        }
    }
    let (mut body, records) = (std::mem::take(&mut parser.body), std::mem::take(&mut parser.debug_records));
    add_records(module, &mut body, &records, |token| match parser.entry(outline.name(token)).local {
        Local::Value(value) => Some(value),
        _ => None,
    });
    Ok(body)
}

impl<'a> BodyParser<'a> {
    #[inline]
    fn entry(&mut self, name: Name<'a>) -> &mut NameEntry {
        match name {
            Name::Number(number) if number < self.dense_limit => {
                if self.numbered.len() <= number as usize {
                    // The table grows 64 entries at a time, since the next numbers usually follow.
                    self.numbered.resize(number as usize + 64, NameEntry::default());
                }
                &mut self.numbered[number as usize]
            }
            _ => self.named.entry(name).or_default(),
        }
    }

    /// Marks a name as defined. If there is no token, the definition takes the next number.
    fn define_name(&mut self, token: Option<Token<'a>>, position: Position) -> Result<(Name<'a>, LocalName)> {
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
        if std::mem::replace(&mut self.entry(key.clone()).is_defined, true) {
            let name = token.map_or("", |token| token.text);
            return Err(Diagnostic::new(position, format!("redefinition of '%{name}'")));
        }
        Ok((key, name))
    }

    fn block(&mut self) -> Result<()> {
        let position = self.token.position();
        let label = (self.token.kind == TokenKind::Label).then(|| self.advance());
        let (key, name) = self.define_name(label, position)?;
        let block = self.block_named(key, position)?;
        self.body[block].name = name;
        self.body.layout.push(block);
        loop {
            self.debug_records()?;
            let position = self.token.position();
            let result = (self.token.kind == TokenKind::Local).then(|| self.advance());
            if result.is_some() {
                self.expect(b'=')?;
            }
            let Some(mut instruction) = self.instruction()? else { continue };
            instruction.parent = block;
            instruction.position = position;
            let is_last = instruction.op.is_terminator();
            self.define(result, instruction)?;
            if let Some(branch) = self.pending_terminator.take() {
                return self.define(None, Instruction { parent: block, position, ..branch });
            } else if is_last {
                return Ok(());
            }
        }
    }

    /// Adds an instruction to its block, under the name `result`.
    fn define(&mut self, result: Option<Token<'a>>, mut instruction: Instruction) -> Result<()> {
        let block = instruction.parent;
        let position = instruction.position;
        let inst = if instruction.ty == Type::VOID {
            if result.is_some() {
                return Err(Diagnostic::new(position, "an instruction that gives no value cannot have a name"));
            }
            self.body.insts.push(instruction)
        } else {
            let (key, name) = self.define_name(result, position)?;
            instruction.name = name;
            let next = self.body.insts.next_key();
            let entry = self.entry(key);
            match entry.local {
                Local::Unseen => {
                    entry.local = Local::Value(next.into());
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

    /// Adds an instruction that the text does not have, and that takes no number, to the current block.
    pub(super) fn add_implied(&mut self, instruction: Instruction) -> Value {
        let parent = *self.body.layout.last().expect("a block is being parsed");
        let inst = self.body.insts.push(Instruction { parent, ..instruction });
        self.body[parent].insts.push(inst);
        inst.into()
    }

    /// The block with this name, which is created at its first mention.
    fn block_named(&mut self, name: Name<'a>, position: Position) -> Result<Block> {
        let next = self.body.blocks.next_key();
        let entry = self.entry(name);
        match entry.local {
            Local::Block(block) => Ok(block),
            Local::Value(_) => Err(Diagnostic::new(position, "this name is used both as a value and as a label")),
            Local::Unseen => {
                entry.local = Local::Block(next);
                Ok(self.body.blocks.push(BlockData::default()))
            }
        }
    }

    pub(super) fn block_reference(&mut self) -> Result<Block> {
        let token = self.expect_kind(TokenKind::Local, "a block's name")?;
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
        if self.token.kind != TokenKind::Local {
            return self.constant(ty).map(Value::from);
        }
        let token = self.advance();
        let next = self.body.insts.next_key();
        let entry = self.entry(self.outline.name(token));
        match entry.local {
            Local::Value(value) => {
                let found = self.body.value_type(self.context, value);
                if found != ty {
                    self.check_type(token.position(), found, ty)?;
                }
                Ok(value)
            }
            Local::Block(_) => Err(Diagnostic::new(token.position(), "a label is used as a value")),
            Local::Unseen => {
                entry.local = Local::Value(next.into());
                self.forward_references.push(token);
                // The operation does not matter, because the definition overwrites the instruction.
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
