//! Every instruction but `call`.

use smallvec::SmallVec;

use super::constants::value_op;
use super::function::BodyParser;
use super::lexer::{Token, TokenKind};
use crate::ir::foreign_terminators::{after_callbr, after_invoke, block_index, indirect_branch};
use crate::ir::{
    Access, Align, AtomicOrdering, Attachment, Block, Flags, Instruction, Op, RmwOp, Symbol, TailKind, Type, TypeData,
    Value,
};
use crate::verify::typing;
use crate::{Diagnostic, Result};

impl<'a> BodyParser<'a> {
    /// Parses one instruction with its attachments. Returns `None` for one that is dropped.
    pub(super) fn instruction(&mut self) -> Result<Option<Instruction>> {
        let word = self.word();
        let mut instruction = match word {
            "call" | "tail" | "musttail" | "notail" => {
                let tail = self.keyword(TailKind::from_keyword);
                self.expect_word("call")?;
                self.call(tail)?
            }
            "invoke" => self.invoke()?,
            "callbr" => Some(self.call_branch()?),
            "indirectbr" => Some(self.indirect_branch()?),
            "landingpad" => Some(self.landing_pad()?),
            "resume" => {
                self.advance();
                self.typed_value()?;
                Some(Instruction::new(Op::Unreachable, Type::VOID, &[]))
            }
            "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                return self.unsupported(format_args!("'{word}'"));
            }
            _ => Some(match value_op(word) {
                Some(op) => self.value_instruction(op)?,
                None => self.other_instruction(word)?,
            }),
        };
        let mut attachments: SmallVec<[Attachment; 4]> = SmallVec::new();
        while self.eat(b',') || self.token.kind == TokenKind::Metadata {
            attachments.push(self.attachment()?);
        }
        if let Some(instruction) = instruction.as_mut().filter(|_| !attachments.is_empty()) {
            instruction.metadata = self.context.attachment_list(&attachments);
        }
        Ok(instruction)
    }

    /// Parses `invoke` as a call, and keeps the branch that follows it for the caller.
    fn invoke(&mut self) -> Result<Option<Instruction>> {
        self.advance();
        let call = self.call(None)?;
        self.expect_word("to")?;
        let normal = self.label()?;
        self.expect_word("unwind")?;
        self.pending_terminator = Some(after_invoke(normal, self.label()?));
        call.map_or_else(|| self.error("debug intrinsics cannot be invoked"), |call| Ok(Some(call)))
    }

    /// Parses `callbr` as a call, and keeps the branch that follows it for the caller.
    fn call_branch(&mut self) -> Result<Instruction> {
        let position = self.advance().position();
        let Some(mut call) = self.call(None)? else { return self.error("debug intrinsics cannot branch") };
        self.expect_word("to")?;
        let next = self.label()?;
        let labels: Vec<_> = self.label_list()?.into_iter().map(|(_, block)| block).collect();
        let branch = after_callbr(self.context, &mut call, next, &labels);
        self.pending_terminator = Some(branch.map_err(|what| Diagnostic::unsupported(position, what))?);
        Ok(call)
    }

    fn indirect_branch(&mut self) -> Result<Instruction> {
        let position = self.advance().position();
        let (address, ty) = self.typed_value()?;
        if !matches!(self.context.type_data(ty), TypeData::Pointer { .. }) {
            return Err(Diagnostic::new(position, "the address of 'indirectbr' must be a pointer"));
        }
        self.expect(b',')?;
        let mut targets = Vec::new();
        for (label, block) in self.label_list()? {
            targets.push((self.outline.block_index(self.function, label)?, block));
        }
        let index = self.add_implied(Instruction { position, ..block_index(address) });
        Ok(indirect_branch(self.context, index, &targets))
    }

    /// Parses `[label %a, label %b]`, and returns each name with its block.
    fn label_list(&mut self) -> Result<Vec<(Token<'a>, Block)>> {
        let mut labels = Vec::new();
        self.expect(b'[')?;
        while !self.eat(b']') {
            if !labels.is_empty() {
                self.expect(b',')?;
            }
            labels.push((self.peek(), self.label()?));
        }
        Ok(labels)
    }

    fn landing_pad(&mut self) -> Result<Instruction> {
        self.advance();
        let ty = self.ty()?;
        self.eat_word("cleanup");
        while self.eat_word("catch") || self.eat_word("filter") {
            self.typed_value()?;
        }
        Ok(Instruction::landing_pad(self.context, ty))
    }

    /// Takes a comma if there is one, and returns whether another operand follows rather than an attachment.
    fn more_operands(&mut self) -> bool {
        self.eat(b',') && self.token.kind != TokenKind::Metadata
    }

    /// Parses an instruction that only computes a value, and infers its type.
    fn value_instruction(&mut self, op: Op) -> Result<Instruction> {
        let position = self.advance().position();
        let flags = self.flags();
        let mut op = self.predicate(op)?;
        if let Op::GetElementPtr(source) = &mut op {
            *source = self.ty()?;
            self.expect(b',')?;
        }
        let mut operands: SmallVec<[(Value, Type); 4]> = SmallVec::new();
        let first = self.typed_value()?;
        operands.push(first);
        let mut target = Type::VOID;
        match op {
            Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) => {
                self.expect(b',')?;
                operands.push((self.value(first.1)?, first.1));
            }
            Op::Cast(_) => {
                self.expect_word("to")?;
                target = self.ty()?;
            }
            _ => {
                while self.more_operands() {
                    let is_index =
                        self.token.kind == TokenKind::Number && matches!(op, Op::ExtractValue | Op::InsertValue);
                    operands.push(if is_index { (self.value(Type::I32)?, Type::I32) } else { self.typed_value()? });
                }
            }
        }
        let ty = typing::result_type(self.context, op, &operands, target);
        let mut instruction = Instruction::new(op, ty.map_err(|message| Diagnostic::new(position, message))?, &[]);
        instruction.operands.extend(operands.iter().map(|&(value, _)| value));
        instruction.flags = flags;
        Ok(instruction)
    }

    fn other_instruction(&mut self, word: &str) -> Result<Instruction> {
        let read: fn(&mut Self) -> Result<Instruction> = match word {
            "load" => Self::load,
            "store" => Self::store,
            "br" => Self::branch,
            "phi" => Self::phi,
            "ret" => Self::ret,
            "switch" => Self::switch,
            "alloca" => Self::alloca,
            "atomicrmw" => Self::atomic_rmw,
            "cmpxchg" => Self::compare_exchange,
            "fence" => Self::fence,
            "va_arg" => Self::variable_argument,
            "unreachable" => |_| Ok(Instruction::new(Op::Unreachable, Type::VOID, &[])),
            _ if self.at(b'}') || self.token.kind == TokenKind::Label => {
                return self.error("the block must end in a terminator, such as 'br' or 'ret'");
            }
            _ => return self.expected("an instruction"),
        };
        self.advance();
        read(self)
    }

    fn next_operand(&mut self) -> Result<(Value, Type)> {
        self.expect(b',')?;
        self.typed_value()
    }

    fn scope_and_ordering(&mut self) -> Result<(Symbol, AtomicOrdering)> {
        let scope = if self.eat_word("syncscope") {
            self.parenthesized(|parser| parser.string_symbol())?
        } else if self.eat_word("singlethread") {
            self.context.symbol("singlethread")
        } else {
            Symbol::EMPTY
        };
        Ok((scope, self.ordering()?))
    }

    fn ordering(&mut self) -> Result<AtomicOrdering> {
        self.expect_keyword("an atomic ordering", AtomicOrdering::from_keyword)
    }

    fn atomic_access(&mut self) -> Result<Access> {
        let (scope, ordering) = self.scope_and_ordering()?;
        Ok(Access { ordering: Some(ordering), scope, ..Access::default() })
    }

    fn trailing_alignment(&mut self) -> Result<Option<Align>> {
        if !self.more_operands() {
            return Ok(None);
        }
        self.expect_word("align")?;
        self.alignment().map(Some)
    }

    /// Parses the `atomic` and `volatile` of a load or store. An atomic access gets a placeholder for its ordering.
    fn access_keywords(&mut self) -> Access {
        let ordering = self.eat_word("atomic").then_some(AtomicOrdering::Unordered);
        Access { ordering, volatile: self.eat_word("volatile"), ..Access::default() }
    }

    /// Completes the `access` of a load or store of `ty` with what follows the operands.
    fn finish_access(&mut self, ty: Type, mut access: Access) -> Result<Access> {
        if access.ordering.is_some() {
            access = Access { volatile: access.volatile, ..self.atomic_access()? };
        }
        access.align = self.trailing_alignment()?.unwrap_or_else(|| self.context.align_of(ty));
        Ok(access)
    }

    /// Parses the alignment of an atomic operation on `ty`, which is the type's size unless it is written.
    fn natural_alignment(&mut self, ty: Type) -> Result<Align> {
        Ok(self.trailing_alignment()?.unwrap_or_else(|| Align::of(self.context.store_size(ty))))
    }

    fn load(&mut self) -> Result<Instruction> {
        let access = self.access_keywords();
        let ty = self.ty()?;
        let pointer = self.next_operand()?.0;
        Ok(Instruction::new(Op::Load(self.finish_access(ty, access)?), ty, &[pointer]))
    }

    fn store(&mut self) -> Result<Instruction> {
        let access = self.access_keywords();
        let (value, ty) = self.typed_value()?;
        let pointer = self.next_operand()?.0;
        Ok(Instruction::new(Op::Store(self.finish_access(ty, access)?), Type::VOID, &[value, pointer]))
    }

    fn atomic_rmw(&mut self) -> Result<Instruction> {
        let volatile = self.eat_word("volatile");
        let op = self.expect_keyword("an atomic operation such as 'add'", RmwOp::from_keyword)?;
        let pointer = self.typed_value()?.0;
        let (value, ty) = self.next_operand()?;
        let mut access = Access { volatile, ..self.atomic_access()? };
        access.align = self.natural_alignment(ty)?;
        Ok(Instruction::new(Op::AtomicRmw(op, access), ty, &[pointer, value]))
    }

    fn compare_exchange(&mut self) -> Result<Instruction> {
        let flags = if self.eat_word("weak") { Flags::WEAK } else { Flags::NONE };
        let volatile = self.eat_word("volatile");
        let pointer = self.typed_value()?.0;
        let (expected, ty) = self.next_operand()?;
        let new = self.next_operand()?.0;
        let mut access = Access { volatile, ..self.atomic_access()? };
        let failure = self.ordering()?;
        access.align = self.natural_alignment(ty)?;
        let result = self.context.struct_type(&[ty, Type::I1]);
        Ok(Instruction { flags, ..Instruction::new(Op::CmpXchg(access, failure), result, &[pointer, expected, new]) })
    }

    fn fence(&mut self) -> Result<Instruction> {
        let (scope, ordering) = self.scope_and_ordering()?;
        Ok(Instruction::new(Op::Fence(ordering, scope), Type::VOID, &[]))
    }

    fn alloca(&mut self) -> Result<Instruction> {
        let flags = self.flags();
        let allocated = self.ty()?;
        let mut count = self.context.int(Type::I32, 1).into();
        let mut align = None;
        let mut space = 0;
        while self.more_operands() {
            if self.eat_word("align") {
                align = Some(self.alignment()?);
            } else if let Some(written) = self.address_space()? {
                space = written;
            } else {
                count = self.typed_value()?.0;
            }
        }
        let op = Op::Alloca(allocated, align.unwrap_or_else(|| self.context.align_of(allocated)));
        Ok(Instruction { flags, ..Instruction::new(op, self.context.pointer_type(space), &[count]) })
    }

    fn variable_argument(&mut self) -> Result<Instruction> {
        let list = self.typed_value()?.0;
        self.expect(b',')?;
        Ok(Instruction::new(Op::VaArg, self.ty()?, &[list]))
    }

    fn phi(&mut self) -> Result<Instruction> {
        let flags = self.flags();
        let ty = self.ty()?;
        let mut phi = Instruction { flags, ..Instruction::new(Op::Phi, ty, &[]) };
        let mut has_entry = self.at(b'[');
        while has_entry {
            self.expect(b'[')?;
            let value = self.value(ty)?;
            self.expect(b',')?;
            phi.add_incoming(self.block_reference()?, value);
            self.expect(b']')?;
            has_entry = self.more_operands();
        }
        Ok(phi)
    }

    fn ret(&mut self) -> Result<Instruction> {
        let ty = self.any_type()?;
        let value = if ty == Type::VOID { None } else { Some(self.value(ty)?) };
        Ok(Instruction::new(Op::Ret, Type::VOID, value.as_slice()))
    }

    fn branch(&mut self) -> Result<Instruction> {
        let mut branch = Instruction::new(Op::Br, Type::VOID, &[]);
        if self.word() != "label" {
            branch = Instruction::new(Op::CondBr, Type::VOID, &[self.typed_value()?.0]);
            self.expect(b',')?;
            branch.blocks.push(self.label()?);
            self.expect(b',')?;
        }
        branch.blocks.push(self.label()?);
        Ok(branch)
    }

    fn switch(&mut self) -> Result<Instruction> {
        let mut switch = Instruction::new(Op::Switch, Type::VOID, &[self.typed_value()?.0]);
        self.expect(b',')?;
        switch.blocks.push(self.label()?);
        self.expect(b'[')?;
        while !self.eat(b']') {
            switch.operands.push(self.typed_constant()?.into());
            self.expect(b',')?;
            switch.blocks.push(self.label()?);
        }
        Ok(switch)
    }
}
