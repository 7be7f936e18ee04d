//! A place in a source file, as the line table and the inlined calls name it.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceLine {
    /// An index into the table's files.
    pub file: u32,
    /// The line, or zero for code that has none.
    pub line: u32,
    pub column: u32,
}
