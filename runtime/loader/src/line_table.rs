//! Finds the source line of an address, and the calls that were inlined there, in a code object's DWARF sections.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use addr2line::Context;
use gimli::{Dwarf, EndianArcSlice, LittleEndian, SectionId};

type Reader = EndianArcSlice<LittleEndian>;

/// The DWARF sections of a code object. They are parsed only when a line is asked for, and damaged tables give no
/// lines.
#[derive(Clone)]
pub struct LineTable {
    dwarf: Arc<Dwarf<Reader>>,
    /// The index for looking addresses up. It fills itself as it is used, so threads must take turns.
    index: Arc<OnceLock<Option<Mutex<Context<Reader>>>>>,
}

/// One function on the stack of an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The linkage name if there is one, or else the name. It may be empty.
    pub function: String,
    /// Where in this function the address, or the call of the next inner frame, lies.
    pub location: Option<SourceLocation>,
}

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

impl SourceLocation {
    fn of(found: addr2line::Location) -> Option<Self> {
        let line = found.line.filter(|&line| line != 0)?;
        Some(Self { file: found.file?.to_owned(), line, column: found.column.filter(|&column| column != 0) })
    }
}

impl Default for LineTable {
    fn default() -> Self {
        Self::new(|_| &[])
    }
}

impl fmt::Debug for LineTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("LineTable").finish_non_exhaustive()
    }
}

impl LineTable {
    pub(crate) fn new<'a>(section_named: impl Fn(&str) -> &'a [u8]) -> Self {
        let load = |id: SectionId| Ok::<_, Infallible>(Reader::new(section_named(id.name()).into(), LittleEndian));
        let Ok(dwarf) = Dwarf::load(load);
        Self { dwarf: Arc::new(dwarf), index: Arc::default() }
    }

    /// The addresses at which the line changes, in order, each with its line; zero for none.
    pub fn rows(&self) -> Vec<(u64, u64)> {
        let dwarf = &self.dwarf;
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
        self.look_up(|index| SourceLocation::of(index.find_location(address).ok()??))
    }

    /// The function of the instruction at `address`, and then those that it was inlined into. There are none without
    /// debug information.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let describe = |frame: addr2line::Frame<Reader>| Frame {
            function: frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned())).unwrap_or_default(),
            location: frame.location.and_then(SourceLocation::of),
        };
        let frames = self.look_up(|index| {
            let mut frames = index.find_frames(address).skip_all_loads().ok()?;
            Some(std::iter::from_fn(|| frames.next().ok()?).map(describe).collect())
        });
        frames.unwrap_or_default()
    }

    fn look_up<T>(&self, find: impl FnOnce(&Context<Reader>) -> Option<T>) -> Option<T> {
        let index = self.index.get_or_init(|| Context::from_arc_dwarf(self.dwarf.clone()).ok().map(Mutex::new));
        find(&*index.as_ref()?.lock().ok()?)
    }
}
