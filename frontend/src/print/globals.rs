//! Variables, aliases and what they share with functions.

use super::Printer;
use super::values::{address_space_suffix, identifier};
use crate::escape::quoted;
use crate::ir::{ConstantKind, Global, GlobalId, GlobalKind, Linkage, Visibility};

impl Printer<'_> {
    /// Prints the keywords that start a global, from its linkage to `unnamed_addr`, each followed by a space.
    pub(super) fn global_prefix(&mut self, global: &Global) {
        let is_external_variable = global.as_variable().is_some_and(|variable| variable.initializer.is_none());
        let is_implicitly_local = global.linkage.is_local() || global.visibility != Visibility::Default;
        let words = [
            (global.linkage != Linkage::External || is_external_variable).then(|| global.linkage.keyword()),
            (global.dso_local && !is_implicitly_local).then_some("dso_local"),
            (global.visibility != Visibility::Default).then(|| global.visibility.keyword()),
            global.dll_storage.map(|word| self.module.text(word)),
            global.thread_local.map(|word| self.module.text(word)),
            global.unnamed_address.filter(|_| global.as_function().is_none()).map(|kind| kind.keyword()),
        ];
        for word in words.into_iter().flatten() {
            put!(self, "{word} ");
        }
    }

    /// Prints the section, comdat, alignment and other clauses, each after `separator`.
    pub(super) fn global_clauses(&mut self, global: &Global, separator: &str) {
        let module = self.module;
        if let Some(section) = global.section {
            put!(self, "{separator}section {}", quoted(module.text(section)));
        }
        let (gc_clauses, other): (Vec<_>, Vec<_>) =
            global.other_clauses.iter().map(|&clause| module.text(clause)).partition(|clause| clause.starts_with("gc"));
        for clause in &other {
            put!(self, "{separator}{clause}");
        }
        match global.comdat {
            Some(name) if name == global.name => put!(self, "{separator}comdat"),
            Some(name) => put!(self, "{separator}comdat(${})", identifier(module.text(name))),
            None => {}
        }
        if let Some(align) = global.align {
            put!(self, "{separator}align {}", align.bytes());
        }
        for clause in &gc_clauses {
            put!(self, "{separator}{clause}");
        }
    }

    /// Prints the global if it is a variable.
    pub(super) fn variable(&mut self, id: GlobalId) {
        let global = &self.module[id];
        let Some(variable) = global.as_variable() else { return };
        put!(self, "{} = ", self.global_name(id));
        self.global_prefix(global);
        if global.address_space != 0 {
            put!(self, "{} ", address_space_suffix(global.address_space).trim_start());
        }
        if variable.externally_initialized {
            put!(self, "externally_initialized ");
        }
        put!(self, "{} {}", if variable.is_constant { "constant" } else { "global" }, self.ty(global.value_type));
        if let Some(initializer) = variable.initializer {
            put!(self, " {}", self.constant(initializer));
        }
        self.global_clauses(global, ", ");
        self.attachments(global.metadata, ", ");
        put!(self, "{}\n", self.group_reference(variable.attributes));
    }

    /// Prints the global if it is an alias or an ifunc.
    pub(super) fn alias(&mut self, id: GlobalId) {
        let global = &self.module[id];
        let (keyword, target) = match global.kind {
            GlobalKind::Alias(target) => ("alias", target),
            GlobalKind::IFunc(target) => ("ifunc", target),
            _ => return,
        };
        put!(self, "{} = ", self.global_name(id));
        self.global_prefix(global);
        let target = match self.module.constant_data(target).kind {
            ConstantKind::Expression { .. } => self.constant(target),
            _ => self.typed_constant(target),
        };
        put!(self, "{keyword} {}, {target}", self.ty(global.value_type));
        self.global_clauses(global, ", ");
        self.out.push('\n');
    }
}
