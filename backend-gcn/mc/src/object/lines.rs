//! The rows of a DWARF line table, which the code generator and the assembler both write.

use gimli::write::{Address, FileId, LineProgram, LineString};
use gimli::{Encoding, Format, LineEncoding};

/// The form of the DWARF that we write.
pub const DWARF_ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceLine {
    /// An index into the table's files.
    pub file: u32,
    /// The line, or zero for code that has none.
    pub line: u32,
    pub column: u32,
}

/// The code from `offset` to the next row came from `source`.
#[derive(Clone, Copy)]
pub struct LineRow {
    pub offset: u64,
    pub source: SourceLine,
    /// Whether a breakpoint on the line may stop here.
    pub is_statement: bool,
    /// Whether a breakpoint on the function stops here.
    pub is_prologue_end: bool,
}

/// Converts a path to a name for DWARF, which allows neither an empty name nor a zero byte.
pub fn dwarf_file_name(path: &str) -> String {
    if path.is_empty() { "<unknown>".to_owned() } else { path.replace('\0', "\u{fffd}") }
}

/// A line program without rows. From version 5 on, `source` is its file number 0.
pub fn new_line_program(encoding: Encoding, source: &str) -> LineProgram {
    let source = LineString::String(dwarf_file_name(source).into_bytes());
    LineProgram::new(encoding, LineEncoding::default(), LineString::String(Vec::new()), None, source, None)
}

/// Gives a file the next number, unless it has one.
pub fn add_line_file(program: &mut LineProgram, path: &str) -> FileId {
    program.add_file(LineString::String(dwarf_file_name(path).into_bytes()), program.default_directory(), None)
}

/// Adds the rows for `length` bytes of code. They must be sorted by offset.
pub fn add_line_sequence(program: &mut LineProgram, files: &[FileId], start: Address, length: u64, rows: &[LineRow]) {
    program.begin_sequence(Some(start));
    for &LineRow { offset, source, is_statement, is_prologue_end } in rows {
        let row = program.row();
        row.address_offset = offset;
        row.file = files[source.file as usize];
        row.line = source.line.into();
        row.column = source.column.into();
        row.is_statement = is_statement;
        row.prologue_end = is_prologue_end;
        program.generate_row();
    }
    program.end_sequence(length);
}
