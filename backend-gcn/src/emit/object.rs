//! Lays a module's functions, descriptors and variables out in an [`Object`].

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::GlobalId;
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::KernelDescriptor;
use wavesmith_isa::elf::{R_AMDGPU_ABS64, R_AMDGPU_REL64};

use super::{CodeEnd, EmittedFunction, Unit, globals};
use crate::constants::AddressFixup;
use wavesmith_mc::object::{
    FunctionFacts, LineRow, Object, ObjectError, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId,
    SymbolKind, Visibility,
};

struct Builder<'a> {
    unit: &'a Unit<'a>,
    object: Object,
    symbols: SecondaryMap<GlobalId, Option<SymbolId>>,
    line_rows: SecondaryMap<SectionId, Vec<LineRow>>,
    sections: FxHashMap<(&'a str, SectionKind), SectionId>,
}

impl Unit<'_> {
    /// An ELF file: a code object that loads as it is, or else one for a linker.
    pub fn object(&self, loadable: bool) -> Result<Vec<u8>> {
        let object = Object {
            flags: self.program.target.elf_flags(),
            abi_version: self.program.version.abi_version(),
            sections: PrimaryMap::new(),
            symbols: PrimaryMap::new(),
            metadata: Some(self.metadata.to_message_pack()),
        };
        let mut builder = Builder {
            unit: self,
            object,
            symbols: SecondaryMap::new(),
            line_rows: SecondaryMap::new(),
            sections: FxHashMap::default(),
        };
        let code: Vec<SectionId> =
            self.code_sections().iter().map(|name| builder.section(name, SectionKind::Code)).collect();
        self.functions.iter().for_each(|function| builder.add_function(function));
        if let Some(end) = CodeEnd::of(&self.program.target) {
            code.iter().for_each(|&section| end.append_to(&mut builder.object.sections[section]));
        }
        builder.add_data();
        if !loadable {
            builder.add_facts();
        }
        let Builder { mut object, symbols, line_rows, .. } = builder;
        let module = self.program.module;
        let lines = object.add_line_table(&self.program.source_lines.files, &line_rows);
        lines.and_then(|()| if loadable { object.write_loadable() } else { object.write_relocatable() }).map_err(
            |error| match error {
                ObjectError::Other(message) => Diagnostic::new(Position::NONE, message),
                ObjectError::Undefined(symbol) => match symbols.iter().find(|(_, each)| **each == Some(symbol)) {
                    Some((id, _)) => {
                        Diagnostic::new(module[id].position, format!("undefined symbol '{}'", module.name(id)))
                    }
                    None => Diagnostic::new(Position::NONE, "undefined symbol"),
                },
            },
        )
    }
}

impl<'a> Builder<'a> {
    fn section(&mut self, name: &'a str, kind: SectionKind) -> SectionId {
        *self.sections.entry((name, kind)).or_insert_with(|| self.object.sections.push(Section::new(name, kind)))
    }

    fn symbol(&mut self, id: GlobalId) -> SymbolId {
        *self.symbols[id].get_or_insert_with(|| self.object.symbols.push(globals::symbol(self.unit.program.module, id)))
    }

    fn define(&mut self, id: GlobalId, place: Option<(SectionId, u64)>, size: u64) -> SymbolId {
        let symbol = self.symbol(id);
        (self.object.symbols[symbol].place, self.object.symbols[symbol].size) = (place, size);
        symbol
    }

    fn relocate(&mut self, section: SectionId, offset: u64, kind: u32, target: GlobalId, addend: i64) {
        let symbol = self.symbol(target);
        self.object.sections[section].relocations.push(Relocation { offset, kind, symbol, addend });
    }

    fn add_function(&mut self, function: &EmittedFunction<'a>) {
        let (program, id, code) = (self.unit.program, function.compiled.id, &function.compiled.code);
        let text = self.section(function.section, SectionKind::Code);
        let start = self.object.sections[text].align(function.alignment(program));
        self.object.sections[text].append(&code.bytes);
        let symbol = self.define(id, Some((text, start)), code.size.into());
        self.line_rows[text].extend(code.line_rows.iter().map(|&row| LineRow { offset: start + row.offset, ..row }));
        for reference in &code.references {
            self.relocate(text, start + reference.offset, reference.kind, reference.symbol, reference.addend);
        }

        let Some(kernel) = &function.kernel else { return };
        let (constants, size) = (self.section(".rodata", SectionKind::ReadOnly), KernelDescriptor::SIZE as u64);
        let start = self.object.sections[constants].align(size);
        self.object.sections[constants].append(&kernel.descriptor.to_bytes(&program.target, program.version));
        let field = KernelDescriptor::ENTRY_OFFSET_FIELD;
        self.relocate(constants, start + field as u64, R_AMDGPU_REL64, id, field as i64);
        let is_default = program.module[id].visibility == wavesmith_frontend::ir::Visibility::Default;
        let of_code = &self.object.symbols[symbol];
        self.object.symbols.push(Symbol {
            name: kernel.metadata.symbol.clone(),
            kind: SymbolKind::Data,
            binding: of_code.binding,
            visibility: if is_default { Visibility::Default } else { of_code.visibility },
            place: Some((constants, start)),
            size,
        });
    }

    fn add_facts(&mut self) {
        for (function, facts) in self.unit.facts() {
            let (section, symbol) = (self.section(FunctionFacts::SECTION, SectionKind::Debug), self.symbol(function));
            facts.append_to(&mut self.object.sections[section], symbol);
        }
    }

    fn add_data(&mut self) {
        for variable in &self.unit.variables {
            let id = self.section(&variable.section.0, variable.section.1);
            let section = &mut self.object.sections[id];
            let start = section.align(variable.alignment);
            section.append(&variable.image.bytes);
            section.append_zeros(variable.size - variable.image.bytes.len() as u64);
            self.define(variable.id, Some((id, start)), variable.size);
            for &AddressFixup { offset, symbol: target, addend } in &variable.image.addresses {
                self.relocate(id, start + offset, R_AMDGPU_ABS64, target, addend);
            }
        }
        for alias in &self.unit.aliases {
            let base = self.symbol(alias.base);
            let Symbol { place, size, .. } = self.object.symbols[base];
            let place = place.map(|(section, start)| (section, start.wrapping_add(alias.offset)));
            self.define(alias.id, place, size.saturating_sub(alias.offset));
        }
    }
}
