//! The parts of an ELF file that relocatable and loadable objects share.

use object::elf;
use object::write::StringId;
use object::write::elf::{FileHeader, SectionHeader, SectionIndex, Sym, Writer};
use wavesmith_isa::elf::{ELFOSABI_AMDGPU_HSA, NOTE_NAME, NT_AMDGPU_METADATA};

use super::{Binding, FunctionArray, Object, Section, SectionKind, Symbol, SymbolKind, Visibility};

pub(crate) const NOTE_ALIGNMENT: u64 = 4;

impl Object {
    pub(super) fn file_header(&self, e_type: elf::FileType) -> FileHeader {
        FileHeader {
            os_abi: elf::OsAbi(ELFOSABI_AMDGPU_HSA),
            abi_version: self.abi_version,
            e_type,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(self.flags),
        }
    }

    /// The contents of `.note`.
    pub(super) fn note(&self) -> Vec<u8> {
        self.metadata.as_ref().map(|metadata| note(NOTE_NAME, NT_AMDGPU_METADATA, metadata)).unwrap_or_default()
    }
}

pub(super) fn note(owner: &[u8], kind: u32, contents: &[u8]) -> Vec<u8> {
    let owner = [owner, b"\0"].concat();
    let mut note = [owner.len() as u32, contents.len() as u32, kind].map(u32::to_le_bytes).concat();
    for part in [&owner, contents] {
        note.extend_from_slice(part);
        note.resize(note.len().next_multiple_of(NOTE_ALIGNMENT as usize), 0);
    }
    note
}

/// Reserves the symbols, the strings and the section headers, and gives the symbol table's index.
pub(super) fn reserve_closing_tables(writer: &mut Writer) -> object::write::Result<SectionIndex> {
    let symbol_table = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.require_strtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();
    Ok(symbol_table)
}

/// Where a section lies in the file and in memory.
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub offset: u64,
    pub address: u64,
    pub size: u64,
}

impl Location {
    pub fn header(self, writer: &Writer, name: StringId, sh_type: elf::SectionType, alignment: u64) -> SectionHeader {
        SectionHeader {
            sh_name: writer.section_name_offset(Some(name)),
            sh_type,
            sh_flags: elf::SHF_ALLOC,
            sh_addr: self.address,
            sh_offset: self.offset,
            sh_size: self.size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: alignment,
            sh_entsize: 0,
        }
    }
}

impl Section {
    pub(super) fn header(&self, writer: &Writer, name: StringId, location: Location) -> SectionHeader {
        let (sh_type, sh_flags) = match self.kind {
            SectionKind::ReadOnly => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
            SectionKind::Code => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            SectionKind::Writable => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
            SectionKind::Debug => (elf::SHT_PROGBITS, elf::SectionFlags(0)),
            SectionKind::Zeroed => (elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        };
        let sh_type = FunctionArray::of_section(self).map_or(sh_type, |array| array.section_type);
        SectionHeader { sh_flags, ..location.header(writer, name, sh_type, self.alignment) }
    }
}

impl Symbol {
    pub(super) fn entry(&self, st_name: u32, binding: Binding, section: Option<SectionIndex>, st_value: u64) -> Sym {
        let binding = match binding {
            Binding::Local => elf::STB_LOCAL,
            Binding::Global => elf::STB_GLOBAL,
            Binding::Weak => elf::STB_WEAK,
        };
        let kind = match self.kind {
            SymbolKind::Untyped => elf::STT_NOTYPE,
            SymbolKind::Function => elf::STT_FUNC,
            SymbolKind::Section => elf::STT_SECTION,
            SymbolKind::Data => elf::STT_OBJECT,
        };
        let visibility = match self.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        Sym {
            section: section.map(|index| index.0),
            st_name,
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: visibility.into(),
            st_shndx: elf::SHN_UNDEF,
            st_value,
            st_size: self.size,
        }
    }
}
