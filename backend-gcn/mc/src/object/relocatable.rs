//! Writes an object as a relocatable ELF file, for a linker.

use cranelift_entity::{EntityRef, SecondaryMap};
use object::write::elf::{FileHeader, Rel, Writer};
use object::{Endianness, elf};
use wavesmith_isa::elf::{
    DRIVER_NOTE_NAME, ELFOSABI_AMDGPU_MESA3D, ELFOSABI_AMDGPU_PAL, NOTE_NAME, NT_AMD_HSA_ISA_NAME, NT_AMD_PAL_METADATA,
    NT_AMDGPU_METADATA, R_AMDGPU_ABS64, R_AMDGPU_REL64,
};
use wavesmith_isa::metadata::PalMetadata;

use super::file::{Location, NOTE_ALIGNMENT, note, reserve_closing_tables};
use super::{Binding, Object, ObjectError, SymbolId};
use crate::triple::System;

impl Object {
    pub fn write_relocatable(&self) -> Result<Vec<u8>, ObjectError> {
        self.write_relocatable_as(self.file_header(elf::ET_REL), &self.note(), true)
    }

    /// Writes the object as a graphics driver loads it. Its relocations have their addends in the code.
    pub fn write_for_driver(
        mut self,
        system: System,
        target_name: &str,
        pal: Option<&PalMetadata>,
    ) -> Result<Vec<u8>, ObjectError> {
        for section in self.sections.values_mut() {
            for relocation in &section.relocations {
                let size = if matches!(relocation.kind, R_AMDGPU_ABS64 | R_AMDGPU_REL64) { 8 } else { 4 };
                section.bytes[relocation.offset as usize..][..size]
                    .copy_from_slice(&relocation.addend.to_le_bytes()[..size]);
            }
        }
        let mut notes = note(DRIVER_NOTE_NAME, NT_AMD_HSA_ISA_NAME, target_name.as_bytes());
        notes.extend(match pal {
            Some(pal) if pal.has_only_pairs() => note(DRIVER_NOTE_NAME, NT_AMD_PAL_METADATA, &pal.to_bytes()),
            Some(pal) => note(NOTE_NAME, NT_AMDGPU_METADATA, &pal.to_bytes()),
            None => Vec::new(),
        });
        let os_abi = match system {
            System::Pal => elf::OsAbi(ELFOSABI_AMDGPU_PAL),
            System::Mesa => elf::OsAbi(ELFOSABI_AMDGPU_MESA3D),
            System::Hsa | System::Unnamed => elf::ELFOSABI_NONE,
        };
        self.write_relocatable_as(FileHeader { os_abi, abi_version: 0, ..self.file_header(elf::ET_REL) }, &notes, false)
    }

    fn write_relocatable_as(&self, header: FileHeader, note: &[u8], has_addends: bool) -> Result<Vec<u8>, ObjectError> {
        let prefix = if has_addends { ".rela" } else { ".rel" };
        let relocation_names: Vec<String> = self.sections.values().map(|s| format!("{prefix}{}", s.name)).collect();
        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);

        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let mut sections = Vec::new();
        for (section, relocation_name) in self.sections.values().zip(&relocation_names) {
            let name = writer.add_section_name(section.name.as_bytes());
            let index = writer.reserve_section_index();
            let offset = writer.reserve(section.bytes.len() as u64, section.alignment);
            let relocations = (!section.relocations.is_empty()).then(|| {
                writer.reserve_section_index();
                (
                    writer.add_section_name(relocation_name.as_bytes()),
                    writer.reserve_relocations(section.relocations.len(), has_addends),
                )
            });
            sections.push((name, index, Location { offset, address: 0, size: section.size }, relocations));
        }
        let note_name = writer.add_section_name(b".note");
        writer.reserve_section_index();
        let note_size = note.len() as u64;
        let note_location = Location { offset: writer.reserve(note_size, NOTE_ALIGNMENT), address: 0, size: note_size };

        let mut order: Vec<SymbolId> = self.symbols.keys().collect();
        // ELF needs the local symbols first.
        order.sort_by_key(|&id| self.symbols[id].binding != Binding::Local);
        let locals = order.partition_point(|&id| self.symbols[id].binding == Binding::Local) as u32;
        let section_of = |id: SymbolId| self.symbols[id].place.map(|(section, _)| sections[section.index()].1);
        let mut symbol_index = SecondaryMap::new();
        writer.reserve_null_symbol_index();
        let mut names = Vec::new();
        for &id in &order {
            symbol_index[id] = writer.reserve_symbol_index(section_of(id)).0;
            names.push(writer.add_string(self.symbols[id].name.as_bytes()));
        }
        let symbol_table = reserve_closing_tables(&mut writer)?;

        writer.write_file_header(&header)?;
        for (section, &(_, _, location, relocations)) in self.sections.values().zip(&sections) {
            writer.pad_until(location.offset);
            writer.write(&section.bytes);
            if relocations.is_some() {
                writer.write_align_relocation();
            }
            for relocation in &section.relocations {
                let entry = Rel {
                    r_offset: relocation.offset,
                    r_sym: symbol_index[relocation.symbol],
                    r_type: elf::RelocationType(relocation.kind),
                    r_addend: relocation.addend,
                };
                writer.write_relocation(has_addends, &entry);
            }
        }
        writer.pad_until(note_location.offset);
        writer.write(note);
        writer.write_null_symbol();
        for (&id, name) in order.iter().zip(names) {
            let symbol = &self.symbols[id];
            let value = symbol.place.map_or(0, |(_, offset)| offset);
            writer.write_symbol(&symbol.entry(writer.string_offset(Some(name)), symbol.binding, section_of(id), value));
        }
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (section, &(name, index, location, relocations)) in self.sections.values().zip(&sections) {
            writer.write_section_header(&section.header(&writer, name, location));
            if let Some((name, offset)) = relocations {
                writer.write_relocation_section_header(
                    name,
                    index,
                    symbol_table,
                    offset,
                    section.relocations.len(),
                    has_addends,
                );
            }
        }
        writer.write_section_header(&note_location.header(&writer, note_name, elf::SHT_NOTE, NOTE_ALIGNMENT));
        writer.write_symtab_section_header(locals + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }
}
