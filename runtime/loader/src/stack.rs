//! The call stack of a report, with the text of each source line.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use crate::line_table::{Frame, SourceLocation};
use crate::names::without_parameters;

/// A line is not looked for beyond this many bytes of its file.
const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// A longer line is cut off.
const MAX_LINE_CHARACTERS: usize = 200;

/// One function of a call stack, which may have been inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackFrame {
    /// The function's name, still mangled.
    pub function: String,
    pub location: Option<SourceLocation>,
    /// The text of the source line, if its file can be read.
    pub text: Option<String>,
}

impl From<Frame> for StackFrame {
    fn from(Frame { function, location }: Frame) -> Self {
        Self { function, text: location.as_ref().and_then(read_line), location }
    }
}

fn read_line(location: &SourceLocation) -> Option<String> {
    // A line table may name anything, and opening a pipe would block.
    std::fs::metadata(&location.file).ok().filter(|metadata| metadata.is_file())?;
    let file = BufReader::new(File::open(&location.file).ok()?.take(MAX_SOURCE_BYTES));
    let line = file.split(b'\n').nth(location.line.checked_sub(1)? as usize)?.ok()?;
    let line = String::from_utf8_lossy(&line);
    let characters = line.trim_start_matches('\u{feff}').trim().chars().take(MAX_LINE_CHARACTERS);
    Some(characters.map(|character| if character.is_control() { ' ' } else { character }).collect())
}

impl StackFrame {
    /// Writes the text of the line on a line of its own, if there is any.
    pub(crate) fn write_text(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location, &self.text) {
            (Some(location), Some(text)) => write!(out, "\n  {:>6} | {text}", location.line),
            _ => Ok(()),
        }
    }
}

/// Writes each of the frames that have called or inlined the first.
pub(crate) fn write_callers(stack: &[StackFrame], out: &mut fmt::Formatter<'_>) -> fmt::Result {
    for [callee, caller] in stack.array_windows() {
        let [callee, caller_name] = [callee, caller].map(|frame| without_parameters(&frame.function));
        write!(out, "\n  in {callee}, called by {caller_name}")?;
        if let Some(location) = &caller.location {
            write!(out, " at {location}")?;
        }
        caller.write_text(out)?;
    }
    Ok(())
}
