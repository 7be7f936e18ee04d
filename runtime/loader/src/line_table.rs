//! Finds the source line of an address in a code object's DWARF line tables.

use std::convert::Infallible;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};

/// The DWARF sections of a code object. They are parsed only when a line is asked for, and damaged tables give no
/// lines.
#[derive(Clone, Debug, Default)]
pub struct LineTable(Arc<DwarfSections<Vec<u8>>>);

/// A position in a source file. It is shown as `saxpy.cl:4:12`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)?;
        match self.column {
            Some(column) => write!(out, ":{column}"),
            None => Ok(()),
        }
    }
}

type Reader<'a> = EndianSlice<'a, LittleEndian>;

impl LineTable {
    pub(crate) fn new<'a>(section_named: impl Fn(&str) -> &'a [u8]) -> Self {
        let Ok(sections) = DwarfSections::load(|id: SectionId| Ok::<_, Infallible>(section_named(id.name()).to_vec()));
        Self(Arc::new(sections))
    }

    /// The addresses at which the line changes, in order, each with its line; zero for none.
    pub fn rows(&self) -> Vec<(u64, u64)> {
        let dwarf = self.0.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let mut headers = dwarf.units();
        let mut found = Vec::new();
        for program in
            std::iter::from_fn(|| headers.next().ok()?).filter_map(|header| dwarf.unit(header).ok()?.line_program)
        {
            let mut rows = program.rows();
            while let Ok(Some((_, row))) = rows.next_row() {
                if !row.end_sequence() {
                    found.push((row.address(), row.line().map_or(0, u64::from)));
                }
            }
        }
        found.sort_by_key(|row| row.0);
        found
    }

    /// The source location of the instruction at `address`.
    pub fn location(&self, address: u64) -> Option<SourceLocation> {
        let dwarf = self.0.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let mut headers = dwarf.units();
        std::iter::from_fn(|| headers.next().ok()?)
            .find_map(|header| find_in_unit(&dwarf, &dwarf.unit(header).ok()?, address))
    }
}

fn find_in_unit(dwarf: &Dwarf<Reader>, unit: &gimli::Unit<Reader>, address: u64) -> Option<SourceLocation> {
    let mut rows = unit.line_program.clone()?.rows();
    let mut previous: Option<gimli::LineRow> = None;
    loop {
        let (header, next) = rows.next_row().ok()??;
        let Some(row) = previous.filter(|row| (row.address()..next.address()).contains(&address)) else {
            previous = Some(*next).filter(|row| !row.end_sequence());
            continue;
        };
        let (file, line) = (row.file(header)?, row.line()?);
        let text = |value| Some(dwarf.attr_string(unit, value).ok()?.to_string_lossy().into_owned());
        let directory = file.directory(header).and_then(text).unwrap_or_default();
        let path = Path::new(&directory).join(text(file.path_name())?);
        let column = match row.column() {
            gimli::ColumnType::Column(column) => u32::try_from(column.get()).ok(),
            gimli::ColumnType::LeftEdge => None,
        };
        return Some(SourceLocation { file: path.display().to_string(), line: line.get().try_into().ok()?, column });
    }
}
