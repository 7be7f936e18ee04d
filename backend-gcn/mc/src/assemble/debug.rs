//! The directives for debug information: `.file` and `.loc` make the line table, and `.cfi_*` the call frames.
//!
//! A compiler writes the other debug sections as data, and names files there by the numbers of `.file`. A text without
//! `.debug_info` gets a compile unit that only points to the line table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{
    Address, AttributeValue, CommonInformationEntry, DwarfUnit, FileId, FrameDescriptionEntry, FrameTable, LineProgram,
    Range, RangeList,
};
use gimli::{Encoding, SectionId as DwarfSection};
use rustc_hash::FxHashMap;
use wavesmith_isa::dwarf;
use wavesmith_isa::parse::{Cursor, Expression};

use super::{Assembler, Result};
use crate::object::{
    DWARF_ENCODING, DebugSection, LineRow, Object, ObjectError, SectionId, SectionKind, SourceLine, add_line_file,
    add_line_sequence, dwarf_file_name, new_line_program,
};

/// The line table has an entry for every number up to the greatest.
const MAX_FILE_NUMBER: u32 = 1 << 16;
/// The most file numbers that may name one path.
const MAX_NUMBERS_OF_A_FILE: usize = 64;

#[derive(Default)]
pub struct DebugDirectives {
    /// The path of each file, by its number.
    files: BTreeMap<u32, String>,
    /// The directory of file 0, to which the other paths are relative.
    directory: PathBuf,
    /// How many numbers name each path.
    path_counts: FxHashMap<PathBuf, usize>,
    rows: SecondaryMap<SectionId, Vec<LineRow>>,
    /// Whether the last `is_stmt` was 0.
    is_within_statement: bool,
    /// Whether `.cfi_sections` has asked for `.debug_frame`.
    wants_frames: bool,
    /// The start of the procedure that `.cfi_startproc` has opened.
    open_procedure: Option<(SectionId, u64)>,
    procedures: Vec<(SectionId, std::ops::Range<u64>)>,
}

fn is_at_number(cursor: &Cursor) -> bool {
    cursor.rest().starts_with(|first: char| first.is_ascii_digit())
}

impl Assembler {
    /// Reads `.file NUMBER ["directory"] "name"`. Without a number the directive only names the source, and is skipped.
    pub(super) fn file_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        if is_at_number(cursor) {
            let start = *cursor;
            let number = self.read_u32(cursor)?;
            let mut parts = Vec::new();
            while cursor.rest().starts_with('"') {
                parts.push(String::from_utf8_lossy(&cursor.string()?).into_owned());
            }
            if number == 0 && parts.len() > 1 {
                self.debug.directory = parts.remove(0).into();
            }
            let path = self.debug.directory.join(PathBuf::from_iter(parts));
            let path = PathBuf::from(dwarf_file_name(&path.to_string_lossy()));
            let count = self.debug.path_counts.entry(path.clone()).or_default();
            if number > MAX_FILE_NUMBER || *count == MAX_NUMBERS_OF_A_FILE {
                return start.error("this many file numbers are not supported");
            }
            // gimli would give equal paths one number, so a repeated one is spelled in another way.
            let name = "./".repeat(*count) + &path.file_name().unwrap_or_default().to_string_lossy();
            let path = if *count == 0 { path } else { path.with_file_name(name) };
            *count += 1;
            self.debug.files.insert(number, path.display().to_string());
        }
        cursor.skip_line();
        Ok(())
    }

    /// Reads `.loc FILE LINE [COLUMN] [FLAGS]`. Of the flags, `prologue_end` and `is_stmt` are kept.
    pub(super) fn location_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        let start = *cursor;
        let file = self.read_u32(cursor)?;
        if !self.debug.files.contains_key(&file) {
            return start.error("no .file has this number");
        }
        let line = self.read_u32(cursor)?;
        let column = if is_at_number(cursor) { self.read_u32(cursor)? } else { 0 };
        let mut is_prologue_end = false;
        loop {
            match cursor.word() {
                "" => break,
                "prologue_end" => is_prologue_end = true,
                "is_stmt" => self.debug.is_within_statement = self.read_u32(cursor)? == 0,
                _ => {}
            }
        }
        if let Some((section, offset)) = self.place_in_code() {
            let is_statement = !self.debug.is_within_statement;
            let source = SourceLine { file, line, column };
            self.debug.rows[section].push(LineRow { offset, source, is_statement, is_prologue_end });
        }
        cursor.skip_line();
        Ok(())
    }

    /// Reads a `.cfi_` directive. Only a procedure's extent is understood, which is all that LLVM writes for AMD GPUs.
    /// A procedure with rules gets no entry, since one without them would be wrong.
    pub(super) fn call_frame_directive(&mut self, name: &str, cursor: &mut Cursor) {
        let place = self.place_in_code();
        match (name, self.debug.open_procedure.take(), place) {
            (".cfi_sections", ..) => self.debug.wants_frames = cursor.eat(".debug_frame"),
            (".cfi_startproc", ..) => self.debug.open_procedure = place,
            (".cfi_endproc", Some((section, start)), Some((current, end))) if section == current => {
                self.debug.procedures.push((section, start..end));
            }
            _ => {}
        }
        cursor.skip_line();
    }

    fn place_in_code(&mut self) -> Option<(SectionId, u64)> {
        let is_code = self.is_loaded && self.section().kind == SectionKind::Code;
        is_code.then(|| (self.symbols.section, self.section().size))
    }

    fn read_u32(&mut self, cursor: &mut Cursor) -> Result<u32> {
        let start = *cursor;
        let number = Expression::constant(cursor, &mut self.symbols)?;
        number.try_into().or_else(|_| start.error(format!("{number} is out of range")))
    }
}

/// An offset in a section. The DWARF symbols are the sections, by their indices.
fn address(section: SectionId, offset: u64) -> Address {
    Address::Symbol { symbol: section.index(), addend: offset as i64 }
}

impl DebugDirectives {
    /// Adds the line table and the call frames to the assembled object.
    pub fn add_to(&self, object: &mut Object) -> Result<(), ObjectError> {
        let Some((&first_number, first_file)) = self.files.first_key_value() else { return Ok(()) };
        // Only version 5 has a file number 0.
        let encoding = Encoding { version: if first_number == 0 { 5 } else { 4 }, ..DWARF_ENCODING };
        let mut dwarf = DwarfUnit::new(encoding);
        let unit = &mut dwarf.unit;
        unit.line_program = new_line_program(encoding, first_file);
        let files = self.add_files(&mut unit.line_program);
        let mut ranges = Vec::new();
        for (code, rows) in self.rows.iter().filter(|(_, rows)| !rows.is_empty()) {
            let (begin, length) = (address(code, 0), object.sections[code].size);
            add_line_sequence(&mut unit.line_program, &files, begin, length, rows);
            ranges.extend((length > 0).then_some(Range::StartLength { begin, length }));
        }
        let has_own_unit = object.debug_section(DwarfSection::DebugInfo.name()).is_some();
        if ranges.is_empty() && !has_own_unit {
            return Ok(());
        }
        let ranges = unit.ranges.add(RangeList(ranges));
        let root = unit.get_mut(unit.root());
        root.set(gimli::DW_AT_name, AttributeValue::String(first_file.clone().into_bytes()));
        root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        if has_own_unit {
            // gimli drops a table without rows unless an entry names one of its files.
            root.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(files.last().copied()));
        }

        let mut sections = DebugSection::write_all(&mut dwarf, &self.frame_table())?;
        if has_own_unit {
            sections.retain(|section| matches!(section.id, DwarfSection::DebugLine | DwarfSection::DebugFrame));
        }
        let anchors: Vec<_> = object.sections.keys().map(|section| (object.section_symbol(section), 0)).collect();
        object.add_debug_sections(&sections, |number| anchors[number]);
        Ok(())
    }

    /// Adds the files so that they keep their numbers, and returns them by those.
    fn add_files(&self, program: &mut LineProgram) -> Vec<FileId> {
        let last = self.files.keys().last().copied().unwrap_or(0);
        let mut add = |number| match self.files.get(&number) {
            Some(path) => add_line_file(program, path),
            None => add_line_file(program, &format!("<file {number}>")),
        };
        // Without a file 0, the first file holds that place in the list.
        let first = if self.files.contains_key(&0) { 0 } else { 1 };
        (0..=last).map(|number| add(number.max(first))).collect()
    }

    fn frame_table(&self) -> FrameTable {
        let mut table = FrameTable::default();
        let factor = dwarf::ALIGNMENT_FACTOR;
        let return_address = gimli::Register(dwarf::PC);
        let common = table.add_cie(CommonInformationEntry::new(DWARF_ENCODING, factor, factor as i8, return_address));
        for (section, bytes) in self.procedures.iter().filter(|_| self.wants_frames) {
            let length = (bytes.end - bytes.start) as u32;
            table.add_fde(common, FrameDescriptionEntry::new(address(*section, bytes.start), length));
        }
        table
    }
}
