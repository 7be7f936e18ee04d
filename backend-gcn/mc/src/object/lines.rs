//! Adds a DWARF line table to an object, with a compile unit that holds its functions' frames.

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Range, RangeList, RelocateWriter,
    RelocationTarget, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use rustc_hash::FxHashMap;
use wavesmith_isa::elf::{R_AMDGPU_ABS32, R_AMDGPU_ABS64};

use super::frames::{Frames, References};
use super::source_line::SourceLine;
use super::{
    Binding, Object, ObjectError, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId, SymbolKind, Visibility,
};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// The code from `offset` to the next row came from `source`.
#[derive(Clone, Copy)]
pub struct LineRow {
    pub offset: u64,
    pub source: SourceLine,
}

#[derive(Clone)]
struct DebugSection {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for DebugSection {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

/// Converts a path to a name for DWARF, which allows neither an empty name nor a zero byte.
fn file_name(path: &str) -> Vec<u8> {
    if path.is_empty() { b"<unknown>".to_vec() } else { path.replace('\0', "\u{fffd}").into_bytes() }
}

impl Object {
    /// Adds the debug sections, if there are any rows. The rows of each section must be sorted by offset, and each
    /// function of `frames` must have some.
    pub fn add_line_table(
        &mut self,
        files: &[String],
        rows: &SecondaryMap<SectionId, Vec<LineRow>>,
        frames: &Frames,
    ) -> Result<(), ObjectError> {
        let has_rows = rows.values().any(|rows| !rows.is_empty());
        let Some(first_file) = files.first().filter(|_| has_rows) else { return Ok(()) };
        let no_directory = LineString::String(Vec::new());
        let name = file_name(first_file);
        let mut lines = LineProgram::new(
            ENCODING,
            LineEncoding::default(),
            no_directory,
            None,
            LineString::String(name.clone()),
            None,
        );
        let directory = lines.default_directory();
        let files: Vec<_> =
            files.iter().map(|path| lines.add_file(LineString::String(file_name(path)), directory, None)).collect();
        let mut ranges = Vec::new();
        let mut section_symbols = SecondaryMap::new();
        for (code, rows) in rows.iter().filter(|entry| !entry.1.is_empty()) {
            section_symbols[code] = self.section_symbol(code).index();
            let begin = Address::Symbol { symbol: section_symbols[code], addend: 0 };
            let length = self.sections[code].size;
            lines.begin_sequence(Some(begin));
            for &LineRow { offset, source } in rows {
                let row = lines.row();
                row.address_offset = offset;
                row.file = files[source.file as usize];
                row.line = source.line.into();
                row.column = source.column.into();
                lines.generate_row();
            }
            lines.end_sequence(length);
            ranges.push(Range::StartLength { begin, length });
        }

        let mut dwarf = DwarfUnit::new(ENCODING);
        dwarf.unit.line_program = lines;
        let section_symbol = &|section| section_symbols[section];
        frames.add_to(
            &mut dwarf.unit,
            &References { section_symbol, has_base_address: ranges.len() == 1, files: &files },
        );
        let extent = match ranges[..] {
            [Range::StartLength { begin, length }] => {
                vec![
                    (gimli::DW_AT_low_pc, AttributeValue::Address(begin)),
                    (gimli::DW_AT_high_pc, AttributeValue::Udata(length)),
                ]
            }
            _ => vec![(gimli::DW_AT_ranges, AttributeValue::RangeListRef(dwarf.unit.ranges.add(RangeList(ranges))))],
        };
        let root = dwarf.unit.get_mut(dwarf.unit.root());
        root.set(gimli::DW_AT_name, AttributeValue::String(name));
        for (attribute, value) in extent {
            root.set(attribute, value);
        }
        let mut sections = Sections::new(DebugSection { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
        dwarf.write(&mut sections).map_err(|error| ObjectError::Other(format!("the line table: {error}")))?;
        self.add_debug_sections(&sections)
    }

    fn add_debug_sections(&mut self, sections: &Sections<DebugSection>) -> Result<(), ObjectError> {
        let mut added = FxHashMap::default();
        sections.for_each(|id, written| {
            if !written.bytes.slice().is_empty() {
                let section = self.sections.push(Section::new(id.name(), SectionKind::Debug));
                self.sections[section].append(written.bytes.slice());
                added.insert(id, section);
            }
            Ok::<(), ObjectError>(())
        })?;
        sections.for_each(|id, written| {
            for relocation in &written.relocations {
                let symbol = match relocation.target {
                    RelocationTarget::Symbol(index) => SymbolId::new(index),
                    RelocationTarget::Section(target) => self.section_symbol(added[&target]),
                };
                let kind = if relocation.size == 8 { R_AMDGPU_ABS64 } else { R_AMDGPU_ABS32 };
                let offset = relocation.offset as u64;
                let addend = relocation.addend;
                self.sections[added[&id]].relocations.push(Relocation { offset, kind, symbol, addend });
            }
            Ok(())
        })
    }

    /// Adds a symbol for the start of a section.
    pub fn section_symbol(&mut self, section: SectionId) -> SymbolId {
        self.symbols.push(Symbol {
            name: String::new(),
            kind: SymbolKind::Section,
            binding: Binding::Local,
            visibility: Visibility::Default,
            place: Some((section, 0)),
            size: 0,
        })
    }
}
