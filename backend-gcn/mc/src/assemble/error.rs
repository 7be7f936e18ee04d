//! The assembler's errors and warnings.

use std::fmt;
use std::sync::Arc;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcePlace {
    pub file: String,
    /// The file's text, with line feeds for its line ends and without a byte order mark.
    pub text: Arc<str>,
    pub offset: usize,
}

impl SourcePlace {
    /// The line that holds the place, without the blanks around it.
    pub fn line_text(&self) -> &str {
        line_at(&self.text, self.offset).trim()
    }
}

/// Writes `file:line:column`.
impl fmt::Display for SourcePlace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = &self.text[..self.offset];
        write!(out, "{}:{}:{}", self.file, before.matches('\n').count() + 1, self.offset - line_start(before) + 1)
    }
}

/// Where the last line of `text` starts.
pub(super) fn line_start(text: &str) -> usize {
    text.rfind('\n').map_or(0, |newline| newline + 1)
}

pub(super) fn line_at(text: &str, offset: usize) -> &str {
    text[line_start(&text[..offset])..].lines().next().unwrap_or_default()
}

/// Why a text cannot be assembled, or a warning about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyError {
    pub message: String,
    /// Where the error is, if one statement is to blame. For a statement of a macro, that is in the macro's body.
    pub place: Option<SourcePlace>,
    /// The expansions and includes that led to the statement, from the innermost outwards.
    pub notes: Vec<String>,
}

impl AssemblyError {
    pub(super) fn unplaced(message: String) -> AssemblyError {
        AssemblyError { message, place: None, notes: Vec::new() }
    }
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.notes.iter().try_for_each(|note| write!(out, "\nnote: {note}"))
    }
}

impl std::error::Error for AssemblyError {}
