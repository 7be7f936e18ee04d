//! Links an object into a shared ELF file that the HSA runtime loads as it is.
//!
//! There are three segments: read-only (with the note and the dynamic tables), code, and writable.
//! Every symbol binds to its definition in this file, so the loader only adds its base address.

use cranelift_entity::{EntityRef, SecondaryMap};
use object::write::StringId;
use object::write::elf::{ProgramHeader, Rel, SectionHeader, SectionIndex, Writer};
use object::{Endianness, elf};
use wavesmith_isa::elf::*;

use super::file::{Location, NOTE_ALIGNMENT, reserve_closing_tables};
use super::{Binding, Object, ObjectError, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId, Visibility};

const PAGE: u64 = 0x1000;
/// There is a header for each of the three segments, and one each for `PT_PHDR`, `PT_DYNAMIC` and `PT_NOTE`.
const PROGRAM_HEADERS: u32 = 6;
const FILE_HEADER_SIZE: u64 = size_of::<elf::FileHeader64<Endianness>>() as u64;
const PROGRAM_HEADER_SIZE: u64 = size_of::<elf::ProgramHeader64<Endianness>>() as u64;
const SYMBOL_SIZE: u64 = size_of::<elf::Sym64<Endianness>>() as u64;
const RELOCATION_SIZE: u64 = size_of::<elf::Rela64<Endianness>>() as u64;
const DYNAMIC_ENTRY_SIZE: u64 = size_of::<elf::Dyn64<Endianness>>() as u64;
/// The entries of `.dynamic` that every file has, and those that describe `.rela.dyn`.
const DYNAMIC_ENTRIES: usize = 6;
const RELOCATION_ENTRIES: usize = 3;

impl Object {
    pub fn write_loadable(mut self) -> Result<Vec<u8>, ObjectError> {
        self.join_function_arrays();
        self.define_dso_handle();
        self.build_got();
        // LLVM's debug information may name an LDS variable that has no symbol. Like `ld.lld`, we take it for zero.
        let loaded = self.sections.values().filter(|section| section.kind != SectionKind::Debug);
        for relocation in loaded.flat_map(|section| &section.relocations) {
            let symbol = &self.symbols[relocation.symbol];
            // An undefined weak symbol has the address zero, which only an absolute relocation can express.
            if symbol.place.is_none() && (symbol.binding != Binding::Weak || relocation.kind != R_AMDGPU_ABS64) {
                return Err(ObjectError::Undefined(relocation.symbol));
            }
        }
        let note = self.note();
        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
        let layout = Layout::reserve(&self, note.len() as u64, &mut writer)?;
        layout.write_headers(&mut writer)?;
        writer.pad_until(layout.note.offset);
        writer.write(&note);
        layout.write_dynamic_tables(&mut writer);
        layout.write_sections(&mut writer)?;
        layout.write_symbols(&mut writer);
        layout.write_section_headers(&mut writer);
        Ok(bytes)
    }

    /// Gives each symbol that code reaches through the GOT an entry, and points the code at it.
    fn build_got(&mut self) {
        let mut table = Section::new(".got", SectionKind::Writable);
        let table_id = self.sections.next_key();
        let mut entries: SecondaryMap<SymbolId, Option<SymbolId>> = SecondaryMap::new();
        for relocation in self.sections.values_mut().flat_map(|section| &mut section.relocations) {
            relocation.kind = match relocation.kind {
                R_AMDGPU_GOTPCREL => R_AMDGPU_REL32,
                R_AMDGPU_GOTPCREL32_LO => R_AMDGPU_REL32_LO,
                R_AMDGPU_GOTPCREL32_HI => R_AMDGPU_REL32_HI,
                _ => continue,
            };
            let symbol = relocation.symbol;
            relocation.symbol = *entries[symbol].get_or_insert_with(|| {
                let offset = table.align(8);
                table.append_zeros(8);
                table.relocations.push(Relocation { offset, kind: R_AMDGPU_ABS64, symbol, addend: 0 });
                let place = Some((table_id, offset));
                self.symbols.push(Symbol { name: String::new(), place, ..self.symbols[symbol].clone() })
            });
        }
        self.sections.push(table);
    }

    /// The relocations that are left to the loader.
    fn dynamic_relocations(&self) -> impl Iterator<Item = (SectionId, &Relocation)> {
        let loaded = self.sections.iter().filter(|(_, section)| section.kind != SectionKind::Debug);
        let all = loaded.flat_map(|(id, section)| section.relocations.iter().map(move |each| (id, each)));
        all.filter(|(_, each)| each.kind == R_AMDGPU_ABS64 && self.symbols[each.symbol].place.is_some())
    }
}

struct PlacedSection {
    id: SectionId,
    name: StringId,
}

/// Where everything lies in the file and in memory.
struct Layout<'a> {
    object: &'a Object,
    sections: Vec<PlacedSection>,
    location: SecondaryMap<SectionId, Location>,
    /// The index of each section's header in the file.
    index: Vec<SectionIndex>,
    /// The read-only, code and writable segments, each with its size in memory.
    segments: Vec<(Location, u64)>,
    note: Location,
    note_name: StringId,
    relocations: Location,
    /// The name of `.rela.dyn`. The section is left out if it would be empty, since some loaders fail on that.
    relocations_name: Option<StringId>,
    /// The location of `.dynamic`.
    dynamic: Location,
    dynamic_symbols_offset: u64,
    dynamic_symbols_index: SectionIndex,
    dynamic_strings_offset: u64,
    hash_offset: u64,
    exported: Vec<(SymbolId, StringId)>,
    /// Every named symbol; those that are not exported come first.
    symbols: Vec<(SymbolId, StringId)>,
}

fn is_exported(symbol: &Symbol) -> bool {
    symbol.binding != Binding::Local && symbol.visibility != Visibility::Hidden
}

impl<'a> Layout<'a> {
    /// Lays out the file. The writer needs everything reserved in the order in which it is then written.
    fn reserve(object: &'a Object, note_size: u64, writer: &mut Writer<'a>) -> Result<Layout<'a>, ObjectError> {
        let mut named: Vec<_> =
            object.symbols.iter().filter(|(_, s)| s.place.is_some() && !s.name.is_empty()).collect();
        named.sort_by_key(|(_, symbol)| is_exported(symbol));
        writer.reserve_file_header();
        writer.reserve_program_headers(PROGRAM_HEADERS);
        writer.reserve_null_section_index();
        let read_only = |offset, size| Location { offset, address: offset, size };

        writer.reserve_section_index();
        let note = read_only(writer.reserve(note_size, NOTE_ALIGNMENT), note_size);
        writer.reserve_null_dynamic_symbol_index();
        let mut exported = Vec::new();
        for &(id, symbol) in named.iter().filter(|(_, symbol)| is_exported(symbol)) {
            writer.reserve_dynamic_symbol_index();
            exported.push((id, writer.add_dynamic_string(symbol.name.as_bytes())));
        }
        let dynamic_symbols_index = writer.reserve_dynsym_section_index();
        let dynamic_symbols_offset = writer.reserve_dynsym();
        writer.reserve_hash_section_index();
        let hash_offset = writer.reserve_hash(exported.len() as u32 + 1, exported.len() as u32 + 1);
        writer.require_dynstr();
        writer.reserve_dynstr_section_index();
        let dynamic_strings_offset = writer.reserve_dynstr()?;
        let relocations_size = object.dynamic_relocations().count() as u64 * RELOCATION_SIZE;
        let relocations_name = (relocations_size > 0).then(|| {
            writer.reserve_section_index();
            writer.add_section_name(b".rela.dyn")
        });
        let relocations = read_only(writer.reserve(relocations_size, 8), relocations_size);

        let mut layout = Layout {
            object,
            sections: Vec::new(),
            location: SecondaryMap::new(),
            index: vec![SectionIndex(0); object.sections.len()],
            segments: Vec::new(),
            note,
            note_name: writer.add_section_name(b".note"),
            relocations,
            relocations_name,
            dynamic: Location::default(),
            dynamic_symbols_offset,
            dynamic_symbols_index,
            dynamic_strings_offset,
            hash_offset,
            exported,
            symbols: Vec::new(),
        };
        writer.reserve_dynamic_section_index();
        layout.reserve_segments(writer);
        for (id, section) in object.sections.iter().filter(|(_, section)| section.kind == SectionKind::Debug) {
            let offset = writer.reserve(section.size, section.alignment);
            layout.place(id, Location { offset, address: 0, size: section.size }, writer);
        }
        writer.reserve_null_symbol_index();
        for (id, symbol) in named {
            writer.reserve_symbol_index(layout.section_of(symbol));
            layout.symbols.push((id, writer.add_string(symbol.name.as_bytes())));
        }
        reserve_closing_tables(writer)?;
        Ok(layout)
    }

    /// Lays out the three segments. The address of segment N lies N times `segment_alignment` above its file offset, so
    /// that no two share a page.
    fn reserve_segments(&mut self, writer: &mut Writer<'a>) {
        let object = self.object;
        let step = self.segment_alignment();
        let kinds: [&[SectionKind]; 3] =
            [&[SectionKind::ReadOnly], &[SectionKind::Code], &[SectionKind::Writable, SectionKind::Zeroed]];
        for (number, kinds) in kinds.into_iter().enumerate() {
            let shift = number as u64 * step;
            let mut start = (number == 0).then_some(0);
            if kinds.contains(&SectionKind::Writable) {
                let entries = DYNAMIC_ENTRIES + self.relocations_name.map_or(0, |_| RELOCATION_ENTRIES);
                let offset = writer.reserve_dynamic(entries);
                self.dynamic = Location { offset, address: offset + shift, size: entries as u64 * DYNAMIC_ENTRY_SIZE };
                start = Some(offset);
            }
            let mut memory_end = writer.reserved_len();
            for &kind in kinds {
                // What is left of a section that was joined to others has neither a name nor contents.
                let is_placed =
                    |section: &Section| section.kind == kind && (section.size > 0 || !section.name.is_empty());
                for (id, section) in object.sections.iter().filter(|(_, section)| is_placed(section)) {
                    let offset = match kind {
                        SectionKind::Zeroed => memory_end.next_multiple_of(section.alignment),
                        _ => writer.reserve(section.size, section.alignment),
                    };
                    memory_end = offset + section.size;
                    start.get_or_insert(offset);
                    self.place(id, Location { offset, address: offset + shift, size: section.size }, writer);
                }
            }
            let offset = start.unwrap_or(memory_end);
            let segment = Location { offset, address: offset + shift, size: writer.reserved_len() - offset };
            self.segments.push((segment, memory_end - offset));
        }
    }

    fn place(&mut self, id: SectionId, location: Location, writer: &mut Writer<'a>) {
        self.location[id] = location;
        self.index[id.index()] = writer.reserve_section_index();
        let name = writer.add_section_name(self.object.sections[id].name.as_bytes());
        self.sections.push(PlacedSection { id, name });
    }

    fn segment_alignment(&self) -> u64 {
        self.object.sections.values().map(|section| section.alignment).fold(PAGE, u64::max)
    }

    fn section_of(&self, symbol: &Symbol) -> Option<SectionIndex> {
        symbol.place.map(|(section, _)| self.index[section.index()])
    }

    fn address_of(&self, symbol: SymbolId) -> u64 {
        self.object.symbols[symbol].place.map_or(0, |(section, offset)| self.location[section].address + offset)
    }

    fn write_headers(&self, writer: &mut Writer) -> Result<(), ObjectError> {
        writer.write_file_header(&self.object.file_header(elf::ET_DYN))?;
        writer.write_align_program_headers();
        let mut write = |p_type, p_flags, location: Location, p_memsz, p_align| {
            let Location { offset: p_offset, address: p_vaddr, size: p_filesz } = location;
            let header =
                ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr: p_vaddr, p_filesz, p_memsz, p_align };
            writer.write_program_header(&header);
        };
        let size = u64::from(PROGRAM_HEADERS) * PROGRAM_HEADER_SIZE;
        write(elf::PT_PHDR, elf::PF_R, Location { offset: FILE_HEADER_SIZE, address: FILE_HEADER_SIZE, size }, size, 8);
        let permissions = [elf::PF_R, elf::PF_R | elf::PF_X, elf::PF_R | elf::PF_W];
        for (&(location, memory_size), flags) in self.segments.iter().zip(permissions) {
            write(elf::PT_LOAD, flags, location, memory_size, self.segment_alignment());
        }
        write(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, self.dynamic, self.dynamic.size, 8);
        write(elf::PT_NOTE, elf::PF_R, self.note, self.note.size, NOTE_ALIGNMENT);
        Ok(())
    }

    fn write_dynamic_tables(&self, writer: &mut Writer) {
        writer.write_null_dynamic_symbol();
        for &(id, name) in &self.exported {
            let symbol = &self.object.symbols[id];
            let name = writer.dynamic_string_offset(Some(name));
            writer.write_dynamic_symbol(&symbol.entry(
                name,
                symbol.binding,
                self.section_of(symbol),
                self.address_of(id),
            ));
        }
        // The null symbol counts too.
        let count = self.exported.len() as u32 + 1;
        writer.write_hash(count, count, |index| {
            let (id, _) = self.exported[index.checked_sub(1)? as usize];
            Some(elf::hash(self.object.symbols[id].name.as_bytes()))
        });
        writer.write_dynstr();
        writer.pad_until(self.relocations.offset);
        for (section, relocation) in self.object.dynamic_relocations() {
            let entry = Rel {
                r_offset: self.location[section].address + relocation.offset,
                r_sym: 0,
                r_type: elf::RelocationType(R_AMDGPU_RELATIVE64),
                r_addend: relocation.addend.wrapping_add_unsigned(self.address_of(relocation.symbol)),
            };
            writer.write_relocation(true, &entry);
        }
    }

    fn write_sections(&self, writer: &mut Writer) -> Result<(), ObjectError> {
        let writable =
            self.sections.partition_point(|placed| self.object.sections[placed.id].kind <= SectionKind::Code);
        for placed in &self.sections[..writable] {
            self.write_section(placed.id, writer)?;
        }
        writer.write_align_dynamic();
        let relocation_entries: [_; RELOCATION_ENTRIES] = [
            (elf::DT_RELA, self.relocations.address),
            (elf::DT_RELASZ, self.relocations.size),
            (elf::DT_RELAENT, RELOCATION_SIZE),
        ];
        let entries: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_SYMTAB, self.dynamic_symbols_offset),
            (elf::DT_SYMENT, SYMBOL_SIZE),
            (elf::DT_STRTAB, self.dynamic_strings_offset),
            (elf::DT_STRSZ, writer.dynstr_len().into()),
            (elf::DT_HASH, self.hash_offset),
            (elf::DT_NULL, 0),
        ];
        for (tag, value) in relocation_entries.into_iter().filter(|_| self.relocations_name.is_some()).chain(entries) {
            writer.write_dynamic(tag, value)?;
        }
        self.sections[writable..].iter().try_for_each(|placed| self.write_section(placed.id, writer))
    }

    fn write_section(&self, id: SectionId, writer: &mut Writer) -> Result<(), ObjectError> {
        let section = &self.object.sections[id];
        if section.kind == SectionKind::Zeroed {
            return Ok(());
        }
        let mut bytes = section.bytes.clone();
        for relocation in &section.relocations {
            let target = self.address_of(relocation.symbol).wrapping_add_signed(relocation.addend);
            let distance = target.wrapping_sub(self.location[id].address + relocation.offset).to_le_bytes();
            let branch_dwords = i16::try_from(i64::from_le_bytes(distance) / 4 - 1).map(i16::to_le_bytes);
            let field = match relocation.kind {
                R_AMDGPU_NONE => continue,
                R_AMDGPU_REL16 => &branch_dwords.as_ref().map_err(|_| {
                    let name = &self.object.symbols[relocation.symbol].name;
                    ObjectError::Other(format!("'{name}' is out of reach for a branch to it"))
                })?[..],
                R_AMDGPU_ABS64 if section.kind == SectionKind::Debug => &target.to_le_bytes()[..],
                R_AMDGPU_ABS32 if section.kind == SectionKind::Debug => &target.to_le_bytes()[..4],
                // The loader fills this in, or it stays zero for an undefined weak symbol.
                R_AMDGPU_ABS64 => continue,
                R_AMDGPU_REL32 | R_AMDGPU_REL32_LO => &distance[..4],
                R_AMDGPU_REL32_HI => &distance[4..],
                R_AMDGPU_REL64 => &distance[..],
                other => {
                    let name = &self.object.symbols[relocation.symbol].name;
                    let message =
                        format!("a relocation of type {other} against '{name}' is not supported in a code object");
                    return Err(ObjectError::Other(message));
                }
            };
            bytes[relocation.offset as usize..][..field.len()].copy_from_slice(field);
        }
        writer.pad_until(self.location[id].offset);
        writer.write(&bytes);
        Ok(())
    }

    fn write_symbols(&self, writer: &mut Writer) {
        writer.write_null_symbol();
        for &(id, name) in &self.symbols {
            let symbol = &self.object.symbols[id];
            let binding = if is_exported(symbol) { symbol.binding } else { Binding::Local };
            let name = writer.string_offset(Some(name));
            writer.write_symbol(&symbol.entry(name, binding, self.section_of(symbol), self.address_of(id)));
        }
        writer.write_strtab();
        writer.write_shstrtab();
    }

    fn write_section_headers(&self, writer: &mut Writer) {
        writer.write_null_section_header();
        writer.write_section_header(&self.note.header(writer, self.note_name, elf::SHT_NOTE, NOTE_ALIGNMENT));
        writer.write_dynsym_section_header(self.dynamic_symbols_offset, 1);
        writer.write_hash_section_header(self.hash_offset);
        writer.write_dynstr_section_header(self.dynamic_strings_offset);
        if let Some(name) = self.relocations_name {
            writer.write_section_header(&SectionHeader {
                sh_link: self.dynamic_symbols_index.0,
                sh_entsize: RELOCATION_SIZE,
                ..self.relocations.header(writer, name, elf::SHT_RELA, 8)
            });
        }
        writer.write_dynamic_section_header(self.dynamic.address);
        for placed in &self.sections {
            let header = self.object.sections[placed.id].header(writer, placed.name, self.location[placed.id]);
            writer.write_section_header(&header);
        }
        writer.write_symtab_section_header((self.symbols.len() - self.exported.len()) as u32 + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}
