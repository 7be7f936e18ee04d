//! The texts that the assembler reads: files, and the expansions of macros and repetitions.
//!
//! The texts are numbered as if they lay end to end, so one offset names a place in any of them. All are kept until the
//! end, since a fixup may fail long after its statement was read.

use std::sync::Arc;

use wavesmith_isa::parse::{Cursor, SyntaxError};

use super::Result;
use super::error::{AssemblyError, SourcePlace, line_at, line_start};

/// How deep macros, repetitions and includes may nest.
const MAX_DEPTH: usize = 256;
/// What each text counts against the limit beyond its length, so that many short ones reach the limit soon too.
pub const BUFFER_OVERHEAD: usize = 128;
/// A longer chain of expansions is shown by its two ends.
const MAX_NOTES: usize = 12;

/// Where the body of a macro or of a repetition stands.
#[derive(Clone, Copy)]
pub struct BodyPlace {
    pub offset: usize,
    pub lines: usize,
}

pub enum Origin {
    File(String),
    /// `body` is `None` for a macro that an earlier piece of assembly defined.
    Expansion {
        name: Arc<str>,
        body: Option<BodyPlace>,
    },
}

struct Buffer {
    /// The offset of the first byte.
    base: usize,
    text: Arc<str>,
    origin: Origin,
    /// The offset of the statement that included or expanded this text.
    caller: Option<usize>,
}

/// A text that is being read.
struct Reading {
    buffer: usize,
    /// Where to go on, counted from the start of the text.
    position: usize,
    /// How many conditionals were open when the reading began.
    conditionals: usize,
}

pub struct Buffers {
    all: Vec<Buffer>,
    /// The texts that are being read, with the innermost last.
    stack: Vec<Reading>,
    /// The most bytes that expansions and includes may come to, and how many they have come to.
    limit: usize,
    spent: usize,
}

/// A file's text with line feeds for its line ends, and without a byte order mark.
fn normalise(text: &str) -> Arc<str> {
    let text = text.trim_start_matches('\u{feff}');
    // A lone CR ends lines only in a file that has no line feeds: elsewhere it may be part of a name.
    text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n").into()
}

impl Buffers {
    pub fn new(name: &str, text: &str, limit: usize) -> Buffers {
        let main = Buffer { base: 0, text: normalise(text), origin: Origin::File(name.to_owned()), caller: None };
        Buffers { all: vec![main], stack: vec![Reading { buffer: 0, position: 0, conditionals: 0 }], limit, spent: 0 }
    }

    /// The innermost text, the offset of its first byte, and the position in it at which to go on.
    pub fn current(&self) -> Option<(Arc<str>, usize, usize)> {
        let reading = self.stack.last()?;
        let buffer = &self.all[reading.buffer];
        Some((buffer.text.clone(), buffer.base, reading.position))
    }

    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    /// The name of the innermost file that is being read.
    pub fn current_file(&self) -> &str {
        let name = self.stack.iter().rev().find_map(|reading| match &self.all[reading.buffer].origin {
            Origin::File(name) => Some(name.as_str()),
            Origin::Expansion { .. } => None,
        });
        name.unwrap_or_default()
    }

    /// Checks that `bytes` more of expansion stay within the limit.
    pub fn check_room(&self, bytes: usize, statement: &Cursor) -> Result<()> {
        if self.spent.saturating_add(bytes) <= self.limit {
            return Ok(());
        }
        let limit = self.limit >> 20;
        statement.error(format!("macros, repetitions and includes expand to more than the limit of {limit} MiB"))
    }

    /// Counts `bytes` against the limit.
    pub fn spend(&mut self, bytes: usize, statement: &Cursor) -> Result<()> {
        self.check_room(bytes, statement)?;
        self.spent += bytes;
        Ok(())
    }

    /// Makes `text` the next to be read. The current text goes on at `resume` afterwards.
    pub fn enter(
        &mut self,
        text: &str,
        origin: Origin,
        conditionals: usize,
        statement: &Cursor,
        resume: &Cursor,
    ) -> Result<()> {
        if self.stack.len() > MAX_DEPTH {
            return statement.error(format!("macros, repetitions and includes nest more than {MAX_DEPTH} deep"));
        }
        self.spend(text.len() + BUFFER_OVERHEAD, statement)?;
        if let Some(reading) = self.stack.last_mut() {
            reading.position = resume.offset() - self.all[reading.buffer].base;
        }
        let text = if matches!(origin, Origin::File(_)) { normalise(text) } else { text.into() };
        // The end of a text is a place of its own.
        let base = self.all.last().map_or(0, |last| last.base + last.text.len() + 1);
        self.stack.push(Reading { buffer: self.all.len(), position: 0, conditionals });
        self.all.push(Buffer { base, text, origin, caller: Some(statement.offset()) });
        Ok(())
    }

    /// Stops reading the innermost text. Returns whether it was an expansion.
    pub fn leave(&mut self) -> bool {
        self.stack.pop().is_some_and(|reading| self.is_expansion(&reading))
    }

    /// Stops reading the innermost expansion, if there is one, and returns how many conditionals were open before it.
    pub fn leave_expansion(&mut self) -> Option<usize> {
        let depth = self.stack.iter().rposition(|reading| self.is_expansion(reading))?;
        self.stack.drain(depth..).next().map(|reading| reading.conditionals)
    }

    pub fn leave_all(&mut self) {
        self.stack.clear();
    }

    fn is_expansion(&self, reading: &Reading) -> bool {
        matches!(self.all[reading.buffer].origin, Origin::Expansion { .. })
    }

    /// The text that holds an offset, and the position in it.
    fn find(&self, offset: usize) -> (&Buffer, usize) {
        let buffer = &self.all[self.all.partition_point(|buffer| buffer.base <= offset) - 1];
        (buffer, buffer.text.floor_char_boundary(offset - buffer.base))
    }

    /// The place in a file that an offset stems from. Substitution keeps lines apart, so each line of an expansion has
    /// its line in the body.
    fn place_of(&self, mut offset: usize) -> SourcePlace {
        loop {
            let (buffer, position) = self.find(offset);
            offset = match &buffer.origin {
                Origin::File(name) => {
                    return SourcePlace { file: name.clone(), text: buffer.text.clone(), offset: position };
                }
                Origin::Expansion { body: None, .. } => buffer.caller.unwrap_or(0),
                Origin::Expansion { body: Some(body), .. } => {
                    let before = &buffer.text[..position];
                    let line = before.matches('\n').count() % body.lines.max(1);
                    let (holder, start) = self.find(body.offset);
                    let skipped: usize = holder.text[start..].split_inclusive('\n').take(line).map(str::len).sum();
                    // The column is right up to the line's first substitution.
                    let pairs = before[line_start(before)..].bytes().zip(holder.text[start + skipped..].bytes());
                    body.offset + skipped + pairs.take_while(|(expanded, written)| expanded == written).count()
                }
            };
        }
    }

    /// Gives an error its place in a file, and the chain of expansions that led to it.
    pub fn locate(&self, error: SyntaxError) -> AssemblyError {
        let place = self.place_of(error.offset);
        let (mut buffer, position) = self.find(error.offset);
        let mut notes = Vec::new();
        let expanded = line_at(&buffer.text, position).trim();
        if expanded != place.line_text() {
            notes.push(format!("the statement expands to `{}`", &expanded[..expanded.floor_char_boundary(200)]));
        }
        let mut chain = Vec::new();
        while let Some(caller) = buffer.caller {
            chain.push((&buffer.origin, caller));
            buffer = self.find(caller).0;
        }
        let hidden = MAX_NOTES / 2..chain.len().saturating_sub(MAX_NOTES / 2);
        for (index, (origin, caller)) in chain.into_iter().enumerate() {
            match origin {
                _ if hidden.contains(&index) && index > hidden.start => {}
                _ if hidden.contains(&index) => notes.push(format!("and so on, {} times", hidden.len())),
                Origin::File(_) => notes.push(format!("in the file included at {}", self.place_of(caller))),
                Origin::Expansion { name, .. } => {
                    notes.push(format!("in the expansion of '{name}' at {}", self.place_of(caller)));
                }
            }
        }
        AssemblyError { message: error.message, place: Some(place), notes }
    }
}
