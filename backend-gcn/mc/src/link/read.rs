//! Reads a relocatable object, ours or LLVM's. Any damage is an error.

use cranelift_entity::PrimaryMap;
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, SectionIndex, elf};
use rustc_hash::FxHashSet;
use wavesmith_isa::elf::*;
use wavesmith_isa::metadata::Metadata;
use wavesmith_isa::{Features, Target, annotations};

use super::{Location, Result};
use crate::object::{
    Binding, FunctionArray, FunctionFacts, MAX_ALIGNMENT, MAX_STORED_BYTES, MAX_ZEROED_BYTES, Object, Relocation,
    Section, SectionId, SectionKind, Symbol, SymbolId, SymbolKind, Visibility,
};

type Header = elf::FileHeader64<LittleEndian>;
type Sections<'a> = SectionTable<'a, Header>;
const ENDIAN: LittleEndian = LittleEndian;
/// The section that LLVM writes for `-fstack-size-section`: each function's address, and the size of its frame as
/// LEB128.
const STACK_SIZES: &str = ".stack_sizes";

/// Whether a section of that name tells the linker something, and has no place in its output.
pub(super) fn is_for_linker(section: &str) -> bool {
    section == FunctionFacts::SECTION || section == STACK_SIZES
}

/// An object that is ready to be linked.
pub struct Relocatable {
    pub(super) name: String,
    pub(super) target: Target,
    pub(super) version: CodeObjectVersion,
    pub(super) object: Object,
    pub(super) metadata: Metadata,
    /// The facts about each function, or `None` if another compiler or an assembler made the object.
    pub(super) facts: Option<Vec<(Location, FunctionFacts)>>,
    /// The frame sizes from `.stack_sizes`.
    pub(super) frames: Vec<(Location, u32)>,
    /// The common symbols, of which the largest definition wins. Each is weak, and has a section of its own.
    pub(super) common: Vec<SymbolId>,
    /// Whether `ld.lld -r` has made it of several objects that have metadata.
    pub(super) is_joined: bool,
}

/// Whether `bytes` start as a relocatable object for an AMD GPU does.
pub fn is_relocatable(bytes: &[u8]) -> bool {
    Header::parse(bytes)
        .is_ok_and(|header| (header.e_machine(ENDIAN), header.e_type(ENDIAN)) == (elf::EM_AMDGPU, elf::ET_REL))
}

/// The names that an object defines, and those that it needs and does not accept as missing. This reads nothing else.
pub fn global_symbols(bytes: &[u8]) -> Result<(Vec<String>, Vec<String>)> {
    let sections = Header::parse(bytes).and_then(|header| header.sections(ENDIAN, bytes)).map_err(damaged)?;
    let symbols = sections.symbols(ENDIAN, bytes, elf::SHT_SYMTAB).map_err(damaged)?;
    let (mut defined, mut needed) = (Vec::new(), Vec::new());
    for symbol in symbols.iter().filter(|symbol| !symbol.is_local()) {
        let name = String::from_utf8_lossy(symbols.symbol_name(ENDIAN, symbol).map_err(damaged)?).into_owned();
        if !symbol.is_undefined(ENDIAN) {
            defined.push(name);
        } else if !symbol.is_weak() {
            needed.push(name);
        }
    }
    Ok((defined, needed))
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the object is damaged: {cause}")
}

impl Relocatable {
    /// Reads an object. Messages call it by `name`.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Relocatable> {
        read(name, bytes).map_err(|cause| format!("{name}: {cause}"))
    }

    /// The object's target, in the mode of its code if that is [known](Self::has_known_mode).
    pub fn target(&self) -> Target {
        self.mode().and_then(|(size, is_wgp_mode)| self.target.in_mode(size, is_wgp_mode)).unwrap_or(self.target)
    }

    /// Whether the object states its wave size, which the ELF header does not hold.
    pub fn has_known_mode(&self) -> bool {
        self.mode().is_some()
    }

    /// The wave size, and whether the code is for WGP mode.
    fn mode(&self) -> Option<(u32, bool)> {
        let of_kernel = self
            .metadata
            .kernels
            .first()
            .map(|kernel| (kernel.wavefront_size, kernel.workgroup_processor_mode != Some(0)));
        let of_function =
            self.facts.iter().flatten().map(|(_, facts)| (facts.wave_size.into(), facts.spans_compute_units)).next();
        of_kernel.or(of_function).filter(|_| self.target.has(Features::WAVE_MODES))
    }

    pub fn version(&self) -> CodeObjectVersion {
        self.version
    }

    pub fn printf_formats(&self) -> &[String] {
        self.metadata.printf.as_deref().unwrap_or_default()
    }

    pub fn defined_names(&self) -> impl Iterator<Item = &str> {
        let is_defined = |symbol: &&Symbol| symbol.place.is_some() && symbol.binding != Binding::Local;
        self.object.symbols.values().filter(is_defined).map(|symbol| symbol.name.as_str())
    }

    /// The names that the object leaves to others. Those that the linker itself defines are not among them.
    pub fn undefined_names(&self) -> impl Iterator<Item = &str> {
        let is_undefined = |symbol: &&Symbol| {
            symbol.place.is_none()
                && symbol.binding != Binding::Local
                && FunctionArray::bounded_by(&symbol.name).is_none()
        };
        self.object.symbols.values().filter(is_undefined).map(|symbol| symbol.name.as_str())
    }
}

fn read(name: &str, bytes: &[u8]) -> Result<Relocatable> {
    let header = Header::parse(bytes).map_err(damaged)?;
    if !is_relocatable(bytes) || header.e_ident.os_abi.0 != ELFOSABI_AMDGPU_HSA {
        return Err("it is not a relocatable object for amdgcn-amd-amdhsa".to_owned());
    }
    let flags = header.e_flags(ENDIAN).0;
    let abi_version = header.e_ident.abi_version;
    let version = CodeObjectVersion::from_abi_version(abi_version);
    let version = version.ok_or("its code object version is not supported: only 4, 5 and 6 are")?;
    let target = Target::from_elf_flags(flags).map_err(|cause| cause.to_string())?;
    let table = header.sections(ENDIAN, bytes).map_err(damaged)?;
    let object = Object { flags, abi_version, sections: PrimaryMap::new(), symbols: PrimaryMap::new(), metadata: None };
    let mut reader = Reader { bytes, table, object, section_ids: Vec::new(), common: Vec::new() };
    reader.read_sections()?;
    reader.read_symbols()?;
    reader.read_relocations()?;
    let notes = reader.read_metadata()?;
    let is_joined = notes.len() > 1;
    let metadata = merge_metadata(notes);
    let facts =
        reader.read_records(FunctionFacts::SECTION, |record| Some(FunctionFacts::from_bytes(record.first_chunk()?)))?;
    let frames = reader.read_records(STACK_SIZES, |record| {
        // The size follows the 8-byte address.
        let mut size = gimli::EndianSlice::new(record.get(8..)?, gimli::LittleEndian);
        gimli::leb128::read::unsigned(&mut size).ok()?.try_into().ok()
    })?;
    let facts = Some(facts).filter(|facts| !facts.is_empty());

    let Reader { object, common, .. } = reader;
    Ok(Relocatable { name: name.to_owned(), target, version, object, metadata, facts, frames, common, is_joined })
}

/// Merges the notes of the objects that `ld.lld -r` has joined. Of two weak kernels it has kept the first.
fn merge_metadata(notes: Vec<Metadata>) -> Metadata {
    let mut merged = Metadata::default();
    let mut symbols = FxHashSet::default();
    for note in notes {
        merged.kernels.extend(note.kernels.into_iter().filter(|kernel| symbols.insert(kernel.symbol.clone())));
        merged.printf.get_or_insert_default().extend(note.printf.into_iter().flatten());
    }
    merged
}

struct Reader<'a> {
    bytes: &'a [u8],
    table: Sections<'a>,
    object: Object,
    /// The id of each section by its index in the file, or `None` for one that is dropped.
    section_ids: Vec<Option<SectionId>>,
    common: Vec<SymbolId>,
}

fn checked_alignment(alignment: u64, size: u64) -> Result<u64> {
    match alignment.max(1) {
        alignment if alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT && size <= MAX_ZEROED_BYTES => {
            Ok(alignment)
        }
        _ => Err(damaged("a size or an alignment is out of range")),
    }
}

impl Reader<'_> {
    fn read_sections(&mut self) -> Result<()> {
        // Debug sections refer to each other, so they are kept all or not at all.
        let keeps_debug = !self.table.iter().any(|header| header.sh_flags(ENDIAN).contains(elf::SHF_COMPRESSED));
        let mut stored = 0;
        for header in self.table.iter() {
            let name = String::from_utf8_lossy(self.table.section_name(ENDIAN, header).map_err(damaged)?);
            let has = |flag| header.sh_flags(ENDIAN).contains(flag);
            let section_type = header.sh_type(ENDIAN);
            let is_kept =
                is_for_linker(&name) || name == annotations::SECTION || keeps_debug && name.starts_with(".debug_");
            let kind = match section_type {
                elf::SHT_PROGBITS if !has(elf::SHF_ALLOC) && is_kept => SectionKind::Debug,
                _ if !has(elf::SHF_ALLOC) || section_type == elf::SHT_NOTE => {
                    self.section_ids.push(None);
                    continue;
                }
                _ if has(elf::SHF_TLS) => return Err("thread-local variables are not supported".to_owned()),
                elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY => SectionKind::Writable,
                elf::SHT_NOBITS => SectionKind::Zeroed,
                elf::SHT_PROGBITS if has(elf::SHF_EXECINSTR) => SectionKind::Code,
                elf::SHT_PROGBITS if has(elf::SHF_WRITE) => SectionKind::Writable,
                elf::SHT_PROGBITS => SectionKind::ReadOnly,
                _ => return Err(format!("the section '{name}' is of a type that is not supported")),
            };
            let bytes = header.data(ENDIAN, self.bytes).map_err(damaged)?;
            let size = header.sh_size(ENDIAN);
            stored += bytes.len() as u64;
            if stored > MAX_STORED_BYTES {
                return Err(format!("its sections hold more than the limit of {MAX_STORED_BYTES} bytes"));
            }
            let alignment = checked_alignment(header.sh_addralign(ENDIAN), size)?;
            let section = Section { alignment, bytes: bytes.to_vec(), size, ..Section::new(&name, kind) };
            self.section_ids.push(Some(self.object.sections.push(section)));
        }
        Ok(())
    }

    fn section_id(&self, index: SectionIndex) -> Option<SectionId> {
        *self.section_ids.get(index.0)?
    }

    /// Reads the symbols, each of which keeps its index. One that cannot be linked against gets no location.
    fn read_symbols(&mut self) -> Result<()> {
        let symbols = self.table.symbols(ENDIAN, self.bytes, elf::SHT_SYMTAB).map_err(damaged)?;
        for (index, symbol) in symbols.enumerate() {
            let name = String::from_utf8_lossy(symbols.symbol_name(ENDIAN, symbol).map_err(damaged)?).into_owned();
            let value = symbol.st_value(ENDIAN);
            let size = symbol.st_size(ENDIAN);
            let mut is_weak = symbol.is_weak();
            let place = match symbols.symbol_section(ENDIAN, symbol, index).map_err(damaged)? {
                Some(section) => {
                    let flags = self.table.section(section).map_err(damaged)?.sh_flags(ENDIAN);
                    // Any copy of a COMDAT group will do.
                    is_weak |= flags.contains(elf::SHF_GROUP);
                    self.section_id(section).map(|section| (section, value))
                }
                None if symbol.is_common(ENDIAN) => {
                    is_weak = true;
                    self.common.push(self.object.symbols.next_key());
                    // A common symbol's value is its alignment.
                    let alignment = checked_alignment(value, size)?;
                    let section = Section { alignment, size, ..Section::new(".bss", SectionKind::Zeroed) };
                    Some((self.object.sections.push(section), 0))
                }
                None if symbol.is_undefined(ENDIAN) || symbol.is_absolute(ENDIAN) => None,
                None => {
                    return Err(format!("'{name}' is a variable in LDS for a linker to place, which is not supported"));
                }
            };
            if place.is_some_and(|(section, offset)| offset.saturating_add(size) > self.object.sections[section].size) {
                return Err(damaged(format_args!("'{name}' lies outside its section")));
            }
            let kind = match symbol.st_type() {
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_OBJECT => SymbolKind::Data,
                elf::STT_SECTION => SymbolKind::Section,
                _ => SymbolKind::Untyped,
            };
            let binding = if symbol.is_local() {
                Binding::Local
            } else if is_weak {
                Binding::Weak
            } else {
                Binding::Global
            };
            let visibility = match symbol.st_visibility() {
                elf::STV_DEFAULT => Visibility::Default,
                elf::STV_PROTECTED => Visibility::Protected,
                _ => Visibility::Hidden,
            };
            self.object.symbols.push(Symbol { name, kind, binding, visibility, place, size });
        }
        Ok(())
    }

    fn read_relocations(&mut self) -> Result<()> {
        for header in self.table.iter() {
            if matches!(header.sh_type(ENDIAN), elf::SHT_REL | elf::SHT_CREL) {
                return Err("relocations in another form than SHT_RELA are not supported".to_owned());
            }
            let Some((entries, _)) = header.rela(ENDIAN, self.bytes).map_err(damaged)? else { continue };
            let Some(id) = self.section_id(header.info_link(ENDIAN)) else { continue };
            let section = &mut self.object.sections[id];
            for entry in entries {
                let offset = entry.r_offset(ENDIAN);
                let kind = entry.r_type(ENDIAN, false).0;
                let symbol = entry.r_sym(ENDIAN, false);
                let width = RELOCATIONS.iter().find(|row| row.0 == kind).map_or(4, |row| row.2);
                if kind == R_AMDGPU_NONE {
                    continue;
                }
                if offset.saturating_add(width) > section.bytes.len() as u64
                    || symbol as usize >= self.object.symbols.len()
                {
                    return Err(damaged(format_args!("a relocation of '{}' is out of range", section.name)));
                }
                let symbol = SymbolId::from_u32(symbol);
                let addend = entry.r_addend(ENDIAN);
                section.relocations.push(Relocation { offset, kind, symbol, addend });
            }
        }
        Ok(())
    }

    /// Reads the metadata notes. `ld.lld -r` leaves one for each object that it has joined.
    fn read_metadata(&self) -> Result<Vec<Metadata>> {
        let mut found = Vec::new();
        for header in self.table.iter() {
            let Some(mut notes) = header.notes(ENDIAN, self.bytes).map_err(damaged)? else { continue };
            while let Some(note) = notes.next().map_err(damaged)? {
                if note.name() == NOTE_NAME && note.n_type(ENDIAN).0 == NT_AMDGPU_METADATA {
                    found.push(Metadata::from_message_pack(note.desc()).map_err(damaged)?);
                }
            }
        }
        Ok(found)
    }

    /// Reads the records about functions in the sections of this name. Each record starts with the function's address.
    fn read_records<T>(&self, name: &str, parse: impl Fn(&[u8]) -> Option<T>) -> Result<Vec<(Location, T)>> {
        let Object { sections, symbols, .. } = &self.object;
        let record = |section: &Section, relocation: &Relocation| {
            let (code, offset) = symbols[relocation.symbol].place?;
            let offset =
                offset.checked_add_signed(relocation.addend).filter(|&offset| offset <= sections[code].size)?;
            Some(((code, offset), parse(&section.bytes[relocation.offset as usize..])?))
        };
        let named = sections.values().filter(|section| section.name == name);
        let records = named.flat_map(|section| section.relocations.iter().map(|each| record(section, each)));
        records.collect::<Option<_>>().ok_or_else(|| damaged(format_args!("{name} has a bad record")))
    }
}
