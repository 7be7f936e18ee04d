//! Function headers, blocks and the names of locals.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::Printer;
use super::debug_records::place_records;
use super::values::{address_space_suffix, identifier};
use crate::ir::{
    AttributeValue, Block, Body, CallingConvention, Cfg, DebugRecord, Declarations, GlobalId, Inst, LocalName,
    RecordKind, Type,
};

/// The printed name of every local, without its `%`.
pub(super) struct Locals<'a> {
    pub(super) body: &'a Body,
    pub(super) arguments: Vec<String>,
    pub(super) insts: SecondaryMap<Inst, String>,
    pub(super) blocks: SecondaryMap<Block, String>,
}

impl<'a> Locals<'a> {
    /// Numbers the unnamed locals, and adds a suffix to each name that is used twice.
    fn new(body: &'a Body) -> Locals<'a> {
        let names = body.arguments.iter().map(|argument| argument.name);
        let names = names
            .chain(body.layout.iter().map(|&block| body[block].name))
            .chain(body.all_insts().map(|inst| body[inst].name));
        let original_names: FxHashSet<&str> = names.map(|name| body.name(name)).collect();
        let mut taken = FxHashSet::default();
        let mut numbers = 0u32..;
        let mut suffixes = 1u32..;
        let mut assign = |name: LocalName| {
            let base = body.name(name);
            if base.is_empty() {
                return numbers.next().unwrap_or_default().to_string();
            }
            let mut unique = base.to_string();
            while taken.contains(&unique) || unique != base && original_names.contains(unique.as_str()) {
                unique = format!("{base}{}", suffixes.next().unwrap_or_default());
            }
            taken.insert(unique.clone());
            identifier(&unique)
        };
        let arguments = body.arguments.iter().map(|argument| assign(argument.name)).collect();
        let mut locals = Locals { body, arguments, insts: SecondaryMap::new(), blocks: SecondaryMap::new() };
        for &block in &body.layout {
            locals.blocks[block] = assign(body[block].name);
            for &inst in body[block].insts.iter().filter(|&&inst| body[inst].ty != Type::VOID) {
                locals.insts[inst] = assign(body[inst].name);
            }
        }
        locals
    }
}

/// A function's text in pieces, for reports that annotate single instructions.
pub struct FunctionText {
    pub header: String,
    /// The names of the arguments, without their `%`.
    pub arguments: Vec<String>,
    pub labels: SecondaryMap<Block, String>,
    pub instructions: SecondaryMap<Inst, String>,
}

impl FunctionText {
    pub fn new(module: &Declarations, id: GlobalId, body: &Body) -> FunctionText {
        let mut printer = Printer::new(module);
        let locals = Locals::new(body);
        let mut instructions = SecondaryMap::new();
        printer.function_header(id, &locals);
        let header = printer.out.lines().last().unwrap_or_default().to_owned();
        for inst in body.all_insts() {
            printer.out.clear();
            printer.instruction(&locals, inst);
            instructions[inst] = printer.out.trim().to_owned();
        }
        FunctionText { header, arguments: locals.arguments, labels: locals.blocks, instructions }
    }
}

/// The convention and a space, or nothing for the default one.
pub(super) fn convention_prefix(convention: CallingConvention) -> String {
    match convention.keyword() {
        _ if convention == CallingConvention::C => String::new(),
        Some(keyword) => format!("{keyword} "),
        None => format!("cc{} ", convention.0),
    }
}

/// The column at which the `; preds =` comment starts, as in LLVM.
const PREDECESSOR_COLUMN: usize = 50;

impl Printer<'_> {
    pub(super) fn function(&mut self, id: GlobalId, body: &Body) {
        let locals = Locals::new(body);
        self.function_header(id, &locals);
        if body.layout.is_empty() {
            return self.out.push('\n');
        }
        self.out.push_str(" {\n");
        let cfg = Cfg::new(body);
        let records = place_records(self.module, body);
        for &block in &body.layout {
            let label = format!("{}:", locals.blocks[block]);
            let predecessors: Vec<_> =
                cfg.predecessors(block).iter().rev().map(|&block| format!("%{}", locals.blocks[block])).collect();
            if block != body.entry() {
                let comment = if predecessors.is_empty() {
                    "No predecessors!".into()
                } else {
                    format!("preds = {}", predecessors.join(", "))
                };
                put!(self, "\n{label:<width$} ; {comment}\n", width = PREDECESSOR_COLUMN - 1);
            } else if body[block].name != LocalName::NONE {
                put!(self, "{label}\n");
            }
            for &inst in &body[block].insts {
                for record in &records[inst] {
                    self.debug_record(&locals, record);
                }
                self.instruction(&locals, inst);
            }
        }
        self.out.push_str("}\n");
    }

    fn function_header(&mut self, id: GlobalId, locals: &Locals<'_>) {
        let module = self.module;
        let global = &module[id];
        let function = module.function(id);
        let signature = module.signature(id);
        let keywords = module
            .attributes(function.attributes.function)
            .iter()
            .filter(|entry| !matches!(entry.value, AttributeValue::String(_)));
        let keywords = self.attributes(module.attribute_set(&keywords.copied().collect::<Vec<_>>()));
        if !keywords.is_empty() && !keywords.contains('\n') {
            put!(self, "; Function Attrs:{keywords}\n");
        }
        if function.is_defined {
            self.out.push_str("define ");
        } else {
            self.out.push_str("declare");
            self.attachments(global.metadata, " ");
            self.out.push(' ');
        }
        self.global_prefix(global);
        let parameter = |(index, &ty): (usize, &Type)| {
            let name = locals.arguments.get(index).map(|name| format!(" %{name}")).unwrap_or_default();
            format!("{}{}{name}", self.ty(ty), self.attributes(function.attributes.parameter(index)))
        };
        let mut parameters: Vec<_> = signature.parameters.iter().enumerate().map(parameter).collect();
        if signature.variadic {
            parameters.push("...".into());
        }
        let result = format!("{} {}", self.attributes(function.attributes.result), self.ty(signature.result));
        put!(
            self,
            "{}{} {}({})",
            convention_prefix(function.convention),
            result.trim_start(),
            self.global_name(id),
            parameters.join(", ")
        );
        if let Some(kind) = global.unnamed_address {
            put!(self, " {}", kind.keyword());
        }
        put!(
            self,
            "{}{}",
            address_space_suffix(global.address_space),
            self.group_reference(function.attributes.function)
        );
        self.global_clauses(global, " ");
        for &(keyword, constant) in &function.data {
            put!(self, " {} {}", module.text(keyword), self.typed_constant(constant));
        }
        if function.is_defined {
            self.attachments(global.metadata, " ");
        }
    }
}

impl Printer<'_> {
    fn debug_record(&mut self, locals: &Locals<'_>, record: &DebugRecord) {
        let (name, operand) = match (record.kind, record.operand) {
            (RecordKind::Address, Some(address)) => ("declare", self.typed_values(locals, &[address])),
            (RecordKind::Value, Some(value)) => ("value", self.typed_values(locals, &[value])),
            (_, None) => ("value", "i1 poison".to_owned()),
        };
        let nodes = [record.variable, record.expression, record.location].map(|node| self.metadata(node));
        put!(self, "    #dbg_{name}({operand}, {})\n", nodes.join(", "));
    }
}
