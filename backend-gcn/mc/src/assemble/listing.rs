//! The assembler's output as text, which `llvm-mc` writes by default. It assembles to the same object as its source.

use std::fmt::{Display, Write};
use std::ops::Range;

use wavesmith_isa::parse::Cursor;
use wavesmith_isa::{Bundle, Target};

use super::{Assembler, OutputKind, Result};

/// Where the comment with an instruction's encoding starts, after the tab.
const COMMENT_COLUMN: usize = 31;

impl Assembler {
    pub(super) fn list(&mut self, line: impl Display) {
        if let Some(listing) = &mut self.listing {
            let _ = writeln!(listing, "{line}");
        }
    }

    pub(super) fn list_as_written(&mut self, indent: &str, start: &Cursor, end: &Cursor) {
        if self.listing.is_some() {
            let text = start.text_until(end);
            // One line loses its comments, but a label keeps to itself and a block to its lines.
            let line = if text.contains('\n') { text.into() } else { Cursor::new(text).take_statement() };
            self.list(format_args!("{indent}{line}"));
        }
    }

    /// Reads a directive. One that does not list its values itself is listed as it is written.
    pub(super) fn listed_directive(&mut self, name: &str, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let length = self.listing.as_ref().map(String::len);
        self.directive(name, cursor, start)?;
        if self.listing.as_ref().map(String::len) == length {
            self.list_as_written("\t", start, cursor);
        }
        Ok(())
    }

    /// Lists an instruction. One with a fixup stays as it is `written`, and the fixup's bytes show as `A`.
    pub(super) fn list_instruction(
        &mut self,
        bundle: &Bundle,
        target: &Target,
        written: &str,
        bytes: &[u8],
        fixup: Option<Range<usize>>,
    ) {
        let OutputKind::Listing { shows_encodings } = self.output else { return };
        let text = match fixup {
            Some(_) => Cursor::new(written).take_statement().into_owned(),
            None => bundle.display(target).to_string(),
        };
        self.list(instruction_line(&text, shows_encodings.then_some(bytes), fixup.unwrap_or_default()));
    }
}

/// An instruction's line of a listing, with a comment that shows its bytes if they are given.
pub fn instruction_line(text: &str, bytes: Option<&[u8]>, fixup: Range<usize>) -> String {
    let Some(bytes) = bytes else { return format!("\t{text}") };
    let show = |(index, byte)| if fixup.contains(&index) { "A".to_owned() } else { format!("{byte:#04x}") };
    let bytes: Vec<String> = bytes.iter().enumerate().map(show).collect();
    format!("\t{text:COMMENT_COLUMN$} ; encoding: [{}]", bytes.join(","))
}
