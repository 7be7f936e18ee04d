//! Prints IR as LLVM does. Intrinsics that passes have added get their declarations here.

/// Appends formatted text to a printer's output.
macro_rules! put {
    ($printer:expr, $($argument:tt)*) => {{
        let text = format!($($argument)*);
        $printer.out.push_str(&text);
    }};
}

mod debug_records;
mod function;
mod globals;
mod instructions;
mod metadata;
mod values;

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::escape::quoted;
use crate::ir::{AttributeSet, Body, Declarations, GlobalId, GlobalKind, Metadata, Module, Type};
pub use function::FunctionText;
pub use values::type_name;
use values::{AttributeSyntax, identifier};

/// Numbers things in the order in which they are first printed.
struct Numbering<Key> {
    order: Vec<Key>,
    numbers: FxHashMap<Key, usize>,
}

impl<Key: Copy + Eq + Hash> Numbering<Key> {
    fn new() -> Self {
        Numbering { order: Vec::new(), numbers: FxHashMap::default() }
    }

    fn number(&mut self, key: Key) -> usize {
        *self.numbers.entry(key).or_insert_with(|| {
            self.order.push(key);
            self.order.len() - 1
        })
    }
}

struct Printer<'a> {
    module: &'a Declarations,
    out: String,
    /// The numbers of the attribute groups, as in `#0`.
    groups: Numbering<AttributeSet>,
    /// The numbers of the metadata nodes, as in `!0`.
    nodes: Numbering<Metadata>,
    /// Intrinsics that are called but not declared, with their function types.
    undeclared: BTreeMap<String, Type>,
}

pub fn print_module(module: &Module) -> String {
    let declarations = &module.declarations;
    let mut printer = Printer::new(declarations);
    let globals = || declarations.globals.iter();
    // Groups and nodes are numbered in the order that LLVM uses, which is not the order of the text.
    for (_, global) in globals() {
        if let Some(function) =
            global.as_function().filter(|function| function.attributes.function != AttributeSet::EMPTY)
        {
            printer.groups.number(function.attributes.function);
        }
    }
    for (_, global) in globals().filter(|(_, global)| global.as_variable().is_some()) {
        for &(_, node) in declarations.attachments(global.metadata) {
            printer.number_nodes(node);
        }
    }
    for &node in declarations.named_metadata.iter().flat_map(|(_, nodes)| nodes) {
        printer.number_nodes(node);
    }
    printer.header();
    printer.paragraph(|printer| {
        for (id, _) in globals() {
            printer.variable(id);
        }
    });
    printer.paragraph(|printer| {
        for (id, _) in globals() {
            printer.alias(id);
        }
    });
    for (id, _) in globals().filter(|(_, global)| matches!(global.kind, GlobalKind::Function(_))) {
        printer.paragraph(|printer| printer.function(id, &module.bodies[id]));
    }
    for (name, ty) in std::mem::take(&mut printer.undeclared) {
        let function = declarations.as_function_type(ty).expect("recorded as a function type");
        let parameters: Vec<_> = function.parameters.iter().map(|&ty| printer.ty(ty)).collect();
        put!(printer, "\ndeclare {} @{}({})\n", printer.ty(function.result), identifier(&name), parameters.join(", "));
    }
    printer.paragraph(Printer::attribute_groups);
    printer.paragraph(Printer::named_metadata);
    printer.paragraph(Printer::metadata_nodes);
    printer.out
}

/// Prints one function, without the attribute groups and metadata that it refers to.
pub fn print_function(module: &Declarations, function: GlobalId, body: &Body) -> String {
    let mut printer = Printer::new(module);
    printer.function(function, body);
    printer.out
}

impl<'a> Printer<'a> {
    fn new(module: &'a Declarations) -> Printer<'a> {
        Printer {
            module,
            out: String::new(),
            groups: Numbering::new(),
            nodes: Numbering::new(),
            undeclared: BTreeMap::new(),
        }
    }

    fn ty(&self, ty: Type) -> String {
        type_name(self.module, ty)
    }

    /// Puts an empty line before whatever `print` writes, if it writes anything.
    fn paragraph(&mut self, print: impl FnOnce(&mut Self)) {
        let start = self.out.len();
        print(self);
        if self.out.len() > start && start > 0 {
            self.out.insert(start, '\n');
        }
    }

    fn header(&mut self) {
        let module = self.module;
        let lines = [
            ("source_filename", &module.source_filename),
            ("target datalayout", &module.data_layout_text),
            ("target triple", &module.triple),
        ];
        for (key, value) in lines {
            if let Some(value) = value {
                put!(self, "{key} = {}\n", quoted(value));
            }
        }
        self.paragraph(|printer| {
            for (line, _) in &module.module_asm {
                put!(printer, "module asm {}\n", quoted(line));
            }
        });
        self.paragraph(|printer| {
            for &ty in &module.named_types {
                let body = module.struct_body(ty).map(|body| printer.ty(module.literal_struct_type(body.clone())));
                put!(printer, "{} = type {}\n", printer.ty(ty), body.as_deref().unwrap_or("opaque"));
            }
        });
        for &(name, selection) in &module.comdats {
            put!(self, "\n${} = comdat {}\n", identifier(module.text(name)), module.text(selection));
        }
    }

    fn attribute_groups(&mut self) {
        for (number, set) in std::mem::take(&mut self.groups.order).into_iter().enumerate() {
            let text = self.attribute_list(set, AttributeSyntax::Group);
            put!(self, "attributes #{number} = {{{text} }}\n");
        }
    }
}
