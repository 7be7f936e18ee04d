//! `.file` and `.loc`, which give the source lines of the code.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_isa::parse::{Cursor, Expression};

use super::{Assembler, Result};
use crate::object::{LineRow, SectionId, SectionKind, SourceLine};

#[derive(Default)]
pub struct Lines {
    pub files: Vec<String>,
    pub rows: SecondaryMap<SectionId, Vec<LineRow>>,
    /// Maps the file numbers of the text to indices of `files`.
    numbers: FxHashMap<u32, u32>,
}

fn is_at_number(cursor: &Cursor) -> bool {
    cursor.rest().starts_with(|first: char| first.is_ascii_digit())
}

impl Assembler {
    /// Reads `.file NUMBER ["directory"] "name"`. Without a number the directive only names the source, and is skipped.
    pub(super) fn file_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        if is_at_number(cursor) {
            let number = self.read_u32(cursor)?;
            let mut path = std::path::PathBuf::new();
            while cursor.rest().starts_with('"') {
                path.push(&*String::from_utf8_lossy(&cursor.string()?));
            }
            self.lines.numbers.insert(number, self.lines.files.len() as u32);
            self.lines.files.push(path.display().to_string());
        }
        cursor.skip_line();
        Ok(())
    }

    /// Reads `.loc FILE LINE [COLUMN]`. Any flags for debuggers after it are dropped.
    pub(super) fn location_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        let start = *cursor;
        let number = self.read_u32(cursor)?;
        let Some(&file) = self.lines.numbers.get(&number) else { return start.error("no .file has this number") };
        let line = self.read_u32(cursor)?;
        let column = if is_at_number(cursor) { self.read_u32(cursor)? } else { 0 };
        if self.is_loaded && self.section().kind == SectionKind::Code {
            let offset = self.section().size;
            self.lines.rows[self.symbols.section].push(LineRow { offset, source: SourceLine { file, line, column } });
        }
        cursor.skip_line();
        Ok(())
    }

    fn read_u32(&mut self, cursor: &mut Cursor) -> Result<u32> {
        let start = *cursor;
        let number = Expression::constant(cursor, &mut self.symbols)?;
        number.try_into().or_else(|_| start.error(format!("{number} is out of range")))
    }
}
