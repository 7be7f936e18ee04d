//! Writes a module as an ELF file.
//!
//! It needs the functions encoded. It lays their code, the kernel descriptors and the variables out in the sections of
//! an [`Object`], with their symbols and relocations, and leaves the file's format to `wavesmith_mc`.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{self, GlobalId};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::KernelDescriptor;
use wavesmith_isa::annotations::{FunctionAnnotations, SECTION as ANNOTATIONS_SECTION};
use wavesmith_isa::elf::CONFIG_SECTION;
use wavesmith_isa::elf::{R_AMDGPU_ABS64, R_AMDGPU_REL64};
use wavesmith_mc::System;
use wavesmith_mc::object::{
    CodeEnd, DebugSection, FunctionFacts, Object, ObjectError, Relocation, Section, SectionId, SectionKind, Symbol,
    SymbolId, SymbolKind, Visibility,
};

use super::kernel::Kernel;
use super::module::{ModuleOutput, OutputFunction};
use super::symbols::symbol_of;
use super::variables::{Alias, Variable};
use crate::constants::AddressFixup;
use crate::program::Program;

impl ModuleOutput<'_> {
    /// A code object that a runtime can load as it is.
    pub fn code_object(&self) -> Result<Vec<u8>> {
        ObjectBuilder::lay_out(self).finish(Object::write_loadable)
    }

    /// An object that a graphics driver links as it loads it.
    pub fn driver_object(&self) -> Result<Vec<u8>> {
        if self.describes_kernels_for_hsa() {
            return self.relocatable_object();
        }
        let write =
            |object: Object| object.write_for_driver(self.program.system, &self.target_name(), self.pal.as_ref());
        ObjectBuilder::lay_out(self).finish(write)
    }

    /// An object for a linker.
    pub fn relocatable_object(&self) -> Result<Vec<u8>> {
        let mut builder = ObjectBuilder::lay_out(self);
        for (function, facts) in self.linker_facts() {
            let section = builder.section(FunctionFacts::SECTION, SectionKind::Debug);
            let symbol = builder.symbol(function);
            facts.append_to(&mut builder.object.sections[section], symbol);
        }
        builder.finish(|object| object.write_relocatable())
    }
}

struct ObjectBuilder<'a> {
    program: &'a Program<'a>,
    object: Object,
    /// The symbol of each global that has been defined or referred to.
    symbols: SecondaryMap<GlobalId, Option<SymbolId>>,
    sections: FxHashMap<(&'a str, SectionKind), SectionId>,
    section_symbols: SecondaryMap<SectionId, Option<SymbolId>>,
}

impl<'a> ObjectBuilder<'a> {
    fn lay_out(output: &ModuleOutput<'a>) -> ObjectBuilder<'a> {
        let program = output.program;
        let object = Object {
            flags: program.target.elf_flags(),
            abi_version: program.version.abi_version(),
            sections: PrimaryMap::new(),
            symbols: PrimaryMap::new(),
            metadata: Some(output.metadata.to_message_pack()),
        };
        let mut builder = ObjectBuilder {
            program,
            object,
            symbols: SecondaryMap::new(),
            sections: FxHashMap::default(),
            section_symbols: SecondaryMap::new(),
        };
        let code_sections: Vec<SectionId> =
            output.code_sections().into_iter().map(|name| builder.section(name, SectionKind::Code)).collect();
        for function in &output.functions {
            builder.add_function(function);
            if let Some(kernel) = function.kernel.as_ref().filter(|_| output.describes_kernels_for_hsa()) {
                builder.add_descriptor(function.compiled.id, kernel);
            }
        }
        if let Some(padding) = CodeEnd::of(&program.target) {
            for section in code_sections {
                padding.append_to(&mut builder.object.sections[section]);
            }
        }
        for variable in &output.variables {
            builder.add_variable(variable);
        }
        for alias in &output.aliases {
            builder.add_alias(alias);
        }
        builder.add_debug_sections(&output.debug_info.sections);
        builder
    }

    /// Makes the file with `write`.
    fn finish(self, write: impl FnOnce(Object) -> std::result::Result<Vec<u8>, ObjectError>) -> Result<Vec<u8>> {
        let ObjectBuilder { program, object, symbols, .. } = self;
        let module = program.module;
        write(object).map_err(|error| match error {
            ObjectError::Other(message) => Diagnostic::new(Position::NONE, message),
            ObjectError::Undefined(symbol) => match symbols.keys().find(|&id| symbols[id] == Some(symbol)) {
                Some(id) => Diagnostic::new(module[id].position, format!("undefined symbol '{}'", module.name(id))),
                None => Diagnostic::new(Position::NONE, "undefined symbol"),
            },
        })
    }

    /// The section with this name and kind, which is created if need be.
    fn section(&mut self, name: &'a str, kind: SectionKind) -> SectionId {
        *self.sections.entry((name, kind)).or_insert_with(|| self.object.sections.push(Section::new(name, kind)))
    }

    /// The symbol of a global, which is created if need be. It is undefined until `define` places it.
    fn symbol(&mut self, id: GlobalId) -> SymbolId {
        *self.symbols[id].get_or_insert_with(|| self.object.symbols.push(symbol_of(self.program.module, id)))
    }

    /// Gives a global's symbol its section and offset, and its size.
    fn define(&mut self, id: GlobalId, place: Option<(SectionId, u64)>, size: u64) {
        let symbol = self.symbol(id);
        self.object.symbols[symbol].place = place;
        self.object.symbols[symbol].size = size;
    }

    fn add_relocation(&mut self, section: SectionId, offset: u64, kind: u32, target: GlobalId, addend: i64) {
        let symbol = self.symbol(target);
        self.object.sections[section].relocations.push(Relocation { offset, kind, symbol, addend });
    }

    fn add_function(&mut self, function: &OutputFunction<'a>) {
        let (id, code) = (function.compiled.id, &function.compiled.code);
        let section = self.section(function.section, SectionKind::Code);
        let symbol_start = self.object.sections[section].align(function.alignment);
        if let Some(header) = function.header(self.program.system) {
            self.object.sections[section].append(header.map(u32::to_le_bytes).as_flattened());
        }
        let start = self.object.sections[section].size;
        self.object.sections[section].append(&code.bytes);
        self.define(id, Some((section, symbol_start)), start - symbol_start + u64::from(code.size));
        if self.program.has_annotations && self.program.system == System::Hsa {
            self.add_annotations(&code.annotations, section, start);
        }
        for reference in &code.references {
            self.add_relocation(section, start + reference.offset, reference.kind, reference.symbol, reference.addend);
        }
        if let Some(words) = function.config_words(self.program.system) {
            let config = self.section(CONFIG_SECTION, SectionKind::Debug);
            words.iter().for_each(|word| self.object.sections[config].append(&word.to_le_bytes()));
        }
    }

    fn section_symbol(&mut self, section: SectionId) -> SymbolId {
        *self.section_symbols[section].get_or_insert_with(|| self.object.section_symbol(section))
    }

    /// A function is named by its section, since its symbol may resolve to another definition.
    fn add_debug_sections(&mut self, sections: &[DebugSection]) {
        let mut anchors = FxHashMap::default();
        for id in self.symbols.keys().filter(|_| !sections.is_empty()) {
            let Some(symbol) = self.symbols[id] else { continue };
            let anchor = match self.object.symbols[symbol] {
                Symbol { kind: SymbolKind::Function, place: Some((code, start)), .. } => {
                    (self.section_symbol(code), start)
                }
                _ => (symbol, 0),
            };
            anchors.insert(id.as_u32() as usize, anchor);
        }
        self.object.add_debug_sections(sections, |number| anchors[&number]);
    }

    /// The record names the code by its section, since the function's symbol may resolve to another definition.
    fn add_annotations(&mut self, annotations: &FunctionAnnotations, code: SectionId, start: u64) {
        let symbol = self.section_symbol(code);
        let section = self.section(ANNOTATIONS_SECTION, SectionKind::Debug);
        let section = &mut self.object.sections[section];
        let offset = section.size;
        section.relocations.push(Relocation { offset, kind: R_AMDGPU_ABS64, symbol, addend: start as i64 });
        section.append(&annotations.to_record(0));
    }

    fn add_descriptor(&mut self, id: GlobalId, kernel: &Kernel) {
        let program = self.program;
        let section = self.section(".rodata", SectionKind::ReadOnly);
        let size = KernelDescriptor::SIZE as u64;
        let start = self.object.sections[section].align(size);
        self.object.sections[section].append(&kernel.descriptor.to_bytes(&program.target, program.version));
        // The field holds the distance from the descriptor's start, but the relocation measures from the field.
        let field = KernelDescriptor::ENTRY_OFFSET_FIELD;
        self.add_relocation(section, start + field as u64, R_AMDGPU_REL64, id, field as i64);
        // The symbol of a kernel's code is protected even if the IR does not ask for that. The descriptor's is not.
        let code_symbol = self.symbol(id);
        let Symbol { binding, visibility, .. } = self.object.symbols[code_symbol];
        let has_default_visibility = program.module[id].visibility == ir::Visibility::Default;
        self.object.symbols.push(Symbol {
            name: kernel.metadata.symbol.clone(),
            kind: SymbolKind::Data,
            binding,
            visibility: if has_default_visibility { Visibility::Default } else { visibility },
            place: Some((section, start)),
            size,
        });
    }

    fn add_variable(&mut self, variable: &Variable<'a>) {
        let section_id = self.section(variable.section, variable.section_kind);
        let section = &mut self.object.sections[section_id];
        let start = section.align(variable.alignment);
        section.append(&variable.contents.bytes);
        section.append_zeros(variable.size - variable.contents.bytes.len() as u64);
        self.define(variable.id, Some((section_id, start)), variable.size);
        for &AddressFixup { offset, symbol, addend } in &variable.contents.addresses {
            self.add_relocation(section_id, start + offset, R_AMDGPU_ABS64, symbol, addend);
        }
    }

    /// The alias's base must have been added already.
    fn add_alias(&mut self, alias: &Alias) {
        let base = self.symbol(alias.base);
        let Symbol { place, size, .. } = self.object.symbols[base];
        let place = place.map(|(section, start)| (section, start.wrapping_add(alias.offset)));
        self.define(alias.id, place, size.saturating_sub(alias.offset));
    }
}
