//! The text of a check file or of the input, prepared for matching, with its lines.

use super::File;

/// A file in canonical form: lines end in a plain newline and, unless whitespace is strict, each run of blanks is one
/// space.
pub(super) struct Source<'a> {
    pub(super) name: &'a str,
    pub(super) text: String,
    pub(super) line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub(super) fn new(file: File<'a>, strict_whitespace: bool) -> Source<'a> {
        // A lone carriage return ends a line only in a file that has no line feed.
        let line_end = if file.bytes.contains(&b'\n') { "\r\n" } else { "\r" };
        let raw = String::from_utf8_lossy(file.bytes).replace(line_end, "\n");
        let mut text = String::with_capacity(raw.len());
        for character in raw.strip_prefix('\u{FEFF}').unwrap_or(&raw).chars() {
            match character {
                ' ' | '\t' if !strict_whitespace && text.ends_with(' ') => {}
                '\t' if !strict_whitespace => text.push(' '),
                _ => text.push(character),
            }
        }
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        Source { name: file.name, text, line_starts }
    }

    /// The index of the line that holds `offset`, counted from 0.
    pub(super) fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    pub(super) fn line(&self, index: usize) -> &str {
        self.text[self.line_starts[index]..].split('\n').next().unwrap_or("")
    }

    /// Formats a diagnostic at `offset`, with its line and a caret.
    pub(super) fn message(&self, offset: usize, severity: &str, text: &str) -> String {
        let line = self.line_of(offset);
        let before = &self.text[self.line_starts[line]..offset];
        let indent: String = before.chars().map(|character| if character == '\t' { '\t' } else { ' ' }).collect();
        format!("{}:{}:{}: {severity}: {text}\n{}\n{indent}^\n", self.name, line + 1, before.len() + 1, self.line(line))
    }
}
