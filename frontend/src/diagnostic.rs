//! Located errors, shared by every stage of the compiler.

use std::fmt;

pub type Result<T> = std::result::Result<T, Diagnostic>;

/// A byte offset into the text that a module was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position(u32);

impl Position {
    /// The position of something that no line of the source stands for.
    pub const NONE: Position = Position(u32::MAX);

    pub fn at(offset: usize) -> Position {
        u32::try_from(offset).map_or(Position::NONE, Position)
    }

    pub fn offset(self) -> Option<usize> {
        (self != Position::NONE).then_some(self.0 as usize)
    }

    /// The line, and the column in bytes, that the position has in `source`. Both count from 1.
    pub fn line_and_column(self, source: &[u8]) -> Option<(u32, u32)> {
        let before = source.get(..self.offset()?)?;
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let lines = || before.split(|&byte| byte == b'\n');
        Some((lines().count() as u32, lines().next_back()?.len() as u32 + 1))
    }
}

impl Default for Position {
    fn default() -> Position {
        Position::NONE
    }
}

/// An error in the input, or something in it that cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub position: Position,
}

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// How much of a long source line is shown on each side of the caret.
const EXCERPT_BYTES: usize = 160;

impl Diagnostic {
    #[cold]
    pub fn new(position: Position, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), position }
    }

    /// The error "`what` is not supported".
    #[cold]
    pub fn unsupported(position: Position, what: impl fmt::Display) -> Diagnostic {
        Diagnostic::new(position, format!("{what} is not supported"))
    }

    /// Formats the error as `file:line:column: error: message`, then the source line and a caret, with no final
    /// newline.
    pub fn render(&self, file_name: &str, source: &[u8]) -> String {
        let (Some(offset), Some((line, column))) = (self.position.offset(), self.position.line_and_column(source))
        else {
            return format!("{file_name}: error: {}", self.message);
        };
        let (before, after) = source.split_at(offset);
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let before = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let after = after.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
        let before = printable(&before[before.len().saturating_sub(EXCERPT_BYTES)..]);
        let after = printable(&after[..after.len().min(EXCERPT_BYTES)]);
        let indent: String = before.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect();
        let unicode_space =
            before.chars().chain(after.chars()).find(|character| character.is_whitespace() && !character.is_ascii());
        let note = unicode_space
            .map(|space| format!(" (this line has U+{:04X}, which only looks like a space)", u32::from(space)));
        format!(
            "{file_name}:{line}:{column}: error: {}{}\n{before}{after}\n{indent}^",
            self.message,
            note.unwrap_or_default()
        )
    }
}

/// The bytes as text, with control characters replaced so that they cannot disturb a terminal.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|character: char| character.is_control() && character != '\t', "\u{FFFD}")
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
