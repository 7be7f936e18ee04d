//! Instructions as text.

use super::Printer;
use super::function::{Locals, convention_prefix};
use super::values::{address_space_suffix, flag_keywords, identifier, operation};
use crate::escape::quoted;
use crate::intrinsic::Intrinsic;
use crate::ir::{
    Access, AtomicOrdering, Block, CallSite, ConstantKind, Inst, Instruction, Op, Symbol, Type, Value, ValueKind,
};

impl Printer<'_> {
    fn value(&mut self, locals: &Locals<'_>, value: Value) -> String {
        match value.kind() {
            ValueKind::Inst(inst) => format!("%{}", locals.insts[inst]),
            ValueKind::Argument(index) => format!("%{}", locals.arguments[index]),
            ValueKind::Constant(constant) => self.constant(constant),
        }
    }

    /// The value's type, with the pointee that older LLVM derives for an `alloca` or a `getelementptr`.
    fn printed_type(&self, locals: &Locals<'_>, value: Value) -> Type {
        let ty = locals.body.value_type(self.module, value);
        match (locals.body.definition(value), value.as_constant()) {
            (Some(&Instruction { op: Op::Alloca(allocated, _), .. }), _) => self.pointing_to(ty, allocated),
            (Some(&Instruction { op: Op::GetElementPtr(source), ref operands, .. }), _) => self.pointing_to(
                ty,
                self.module.indexed_type(source, operands.iter().skip(2).copied()).unwrap_or(Type::I8),
            ),
            (_, Some(constant)) => self.constant_type(constant),
            _ => ty,
        }
    }

    pub(super) fn typed_values(&mut self, locals: &Locals<'_>, values: &[Value]) -> String {
        let typed =
            |&value: &Value| format!("{} {}", self.ty(self.printed_type(locals, value)), self.value(locals, value));
        values.iter().map(typed).collect::<Vec<_>>().join(", ")
    }

    fn scope_and_ordering(&self, scope: Symbol, ordering: Option<AtomicOrdering>) -> String {
        let scope = if scope == Symbol::EMPTY {
            String::new()
        } else {
            format!(" syncscope({})", quoted(self.module.text(scope)))
        };
        ordering.map(|ordering| format!("{scope} {}", ordering.keyword())).unwrap_or_default()
    }

    pub(super) fn instruction(&mut self, locals: &Locals<'_>, inst: Inst) {
        let instruction = &locals.body[inst];
        self.out.push_str("  ");
        if instruction.ty != Type::VOID {
            put!(self, "%{} = ", locals.insts[inst]);
        }
        match instruction.op {
            Op::Call(site) | Op::Intrinsic(_, site) => self.call(locals, instruction, site),
            op => {
                let operands = match instruction.memory_access() {
                    Some((_, access)) => self.access_operands(locals, instruction, access),
                    None => self.operands(locals, instruction),
                };
                put!(self, "{}{operands}", operation(op, instruction.flags));
            }
        }
        self.attachments(instruction.metadata, ", ");
        self.out.push('\n');
    }

    /// The text after the keyword of a load, store, `atomicrmw` or `cmpxchg`.
    fn access_operands(&mut self, locals: &Locals<'_>, instruction: &Instruction, access: Access) -> String {
        let is_plain = matches!(instruction.op, Op::Load(_) | Op::Store(_));
        let atomic = if is_plain && access.ordering.is_some() { " atomic" } else { "" };
        let volatile = if access.volatile { " volatile" } else { "" };
        let (before, after) = match instruction.op {
            Op::Load(_) => (format!(" {},", self.ty(instruction.ty)), String::new()),
            Op::AtomicRmw(op, _) => (format!(" {}", op.keyword()), String::new()),
            Op::CmpXchg(_, failure) => (String::new(), format!(" {}", failure.keyword())),
            _ => Default::default(),
        };
        let operands = self.typed_values(locals, &instruction.operands);
        let scope_and_ordering = self.scope_and_ordering(access.scope, access.ordering);
        format!("{atomic}{volatile}{before} {operands}{scope_and_ordering}{after}, align {}", access.align.bytes())
    }

    /// The text after the keyword of an instruction that is neither a call nor a memory access.
    fn operands(&mut self, locals: &Locals<'_>, instruction: &Instruction) -> String {
        let operands = &instruction.operands[..];
        let blocks = &instruction.blocks[..];
        let label = |block: Block| format!("label %{}", locals.blocks[block]);
        match instruction.op {
            Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) => {
                format!(" {}, {}", self.typed_values(locals, &operands[..1]), self.value(locals, operands[1]))
            }
            Op::Cast(_) => format!(" {} to {}", self.typed_values(locals, operands), self.ty(instruction.ty)),
            Op::VaArg => format!(" {}, {}", self.typed_values(locals, operands), self.ty(instruction.ty)),
            Op::GetElementPtr(source) => format!(" {}, {}", self.ty(source), self.typed_values(locals, operands)),
            Op::ExtractValue | Op::InsertValue => {
                let (values, indices) = operands.split_at(if instruction.op == Op::ExtractValue { 1 } else { 2 });
                let start = format!(" {}", self.typed_values(locals, values));
                indices
                    .iter()
                    .fold(start, |text, &index| format!("{text}, {}", self.module.int_value(index).unwrap_or(0)))
            }
            Op::ShuffleVector if let Some(ConstantKind::Aggregate(lanes)) = self.module.constant_kind(operands[2]) => {
                let ty = self.ty(locals.body.value_type(self.module, operands[2]));
                format!(" {}, {ty} <{}>", self.typed_values(locals, &operands[..2]), self.typed_constants(lanes))
            }
            Op::Phi => {
                let entry = |(block, value)| format!("[ {}, %{} ]", self.value(locals, value), locals.blocks[block]);
                let entries: Vec<_> = instruction.incoming().map(entry).collect();
                format!(" {} {}", self.ty(instruction.ty), entries.join(", "))
            }
            Op::Alloca(allocated, align) => {
                let is_single = operands[0] == self.module.int(Type::I32, 1).into();
                let count =
                    if is_single { String::new() } else { format!(", {}", self.typed_values(locals, operands)) };
                let space = address_space_suffix(self.module.address_space(instruction.ty).unwrap_or(0));
                format!(
                    " {}{count}, align {}{}{space}",
                    self.ty(allocated),
                    align.bytes(),
                    if space.is_empty() { "" } else { "," }
                )
            }
            Op::Fence(ordering, scope) => self.scope_and_ordering(scope, Some(ordering)),
            Op::Br => format!(" {}", label(blocks[0])),
            Op::CondBr => {
                format!(" {}, {}, {}", self.typed_values(locals, operands), label(blocks[0]), label(blocks[1]))
            }
            Op::Switch => {
                // `incoming` pairs operands with blocks: the value with the default, and then each case with its
                // target.
                let mut entries = instruction
                    .incoming()
                    .map(|(block, value)| format!("{}, {}", self.typed_values(locals, &[value]), label(block)));
                let start = format!(" {} [\n", entries.next().unwrap_or_default());
                entries.fold(start, |text, case| text + "    " + &case + "\n") + "  ]"
            }
            Op::Ret if operands.is_empty() => " void".into(),
            Op::Unreachable => String::new(),
            _ => format!(" {}", self.typed_values(locals, operands)),
        }
    }

    /// The name under which an intrinsic call prints. If the module does not declare that name, it is noted in
    /// `undeclared`.
    fn intrinsic_name(&mut self, intrinsic: Intrinsic, site: CallSite, result: Type, arguments: &[Type]) -> String {
        let module = self.module;
        let ty = module.function_type(result, arguments);
        let fits = |&global: &_| module.same_type(module[global].value_type, ty) || module.signature(global).variadic;
        if let Some(global) =
            module.call_info(site).declaration.filter(|&global| module[global].as_function().is_some()).filter(fits)
        {
            return self.global_name(global);
        }
        let name = intrinsic.mangled_name(module, result, arguments);
        if module.find_global(&name).is_none() {
            self.undeclared.insert(name.clone(), ty);
        }
        format!("@{}", identifier(&name))
    }

    fn call(&mut self, locals: &Locals<'_>, instruction: &Instruction, site: CallSite) {
        let module = self.module;
        let info = module.call_info(site);
        let arguments = instruction.arguments(module);
        let types: Vec<_> = arguments.iter().map(|&argument| self.printed_type(locals, argument)).collect();
        let (callee, space) = match (instruction.intrinsic(), instruction.operands.last()) {
            (Some(intrinsic), _) => (self.intrinsic_name(intrinsic, site, instruction.ty, &types), 0),
            (None, Some(&callee)) => {
                (self.value(locals, callee), module.address_space(locals.body.value_type(module, callee)).unwrap_or(0))
            }
            (None, None) => Default::default(),
        };
        let is_variadic = module.as_function_type(info.function_type).is_some_and(|function| function.variadic);
        let tail = info.tail.map(|kind| format!("{} ", kind.keyword())).unwrap_or_default();
        let convention = format!(" {}", convention_prefix(info.convention));
        put!(self, "{tail}call{}{}", flag_keywords(instruction.flags), convention.trim_end());
        put!(self, "{}{}", self.attributes(info.attributes.result), address_space_suffix(space));
        let argument = |(index, &value): (usize, &Value)| {
            format!(
                "{}{} {}",
                self.ty(types[index]),
                self.attributes(info.attributes.parameter(index)),
                self.value(locals, value)
            )
        };
        let list = arguments.iter().enumerate().map(argument).collect::<Vec<_>>().join(", ");
        let ty = self.ty(if is_variadic { info.function_type } else { instruction.ty });
        put!(self, " {ty} {callee}({list}){}", self.group_reference(info.attributes.function));
        let mut remaining = &instruction.operands[arguments.len()..];
        let mut bundles = Vec::new();
        for &(tag, count) in &info.bundles {
            let (operands, rest) = remaining.split_at(count as usize);
            bundles.push(format!("{}({})", quoted(module.text(tag)), self.typed_values(locals, operands)));
            remaining = rest;
        }
        if !bundles.is_empty() {
            put!(self, " [ {} ]", bundles.join(", "));
        }
    }
}
