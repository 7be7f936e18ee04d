//! Collects the diagnostics of a check, and the marks for the dump of the input.

use std::ops::Range;

use super::Options;
use super::directives::{Directive, Origin};
use super::dump::{Mark, write_dump};
use super::search::Search;
use super::source::Source;

/// The search for a "possible intended match" looks at this many lines.
const NEAR_MISS_LINES: usize = 200;
/// How many characters of each line that search compares.
const NEAR_MISS_CHARACTERS: usize = 200;
/// A line is suggested only if its Sørensen–Dice similarity to the pattern is above this.
const NEAR_MISS_SIMILARITY: f64 = 0.4;

pub(super) struct Report<'a> {
    checks: &'a Source<'a>,
    input: &'a Source<'a>,
    options: &'a Options,
    text: String,
    marks: Vec<Mark>,
}

impl<'a> Report<'a> {
    pub(super) fn new(checks: &'a Source<'a>, input: &'a Source<'a>, options: &'a Options) -> Report<'a> {
        Report { checks, input, options, text: String::new(), marks: Vec::new() }
    }

    pub(super) fn finish(mut self, matches: bool) -> String {
        if self.options.dump.when_passing && matches || self.options.dump.when_failing && !matches {
            self.text += &format!("\nInput file: {}\nCheck file: {}\n\n", self.input.name, self.checks.name);
            write_dump(&mut self.text, self.input, &mut self.marks, &self.options.dump);
        }
        self.text
    }

    fn headline(&mut self, directive: &Directive, severity: &str, text: &str) {
        let text = format!("{}: {text}", directive.name);
        self.text += &match &directive.origin {
            Origin::File(offset) => self.checks.message(*offset, severity, &text),
            Origin::Flag(pattern) => {
                // Column 22 is where the pattern starts in the option as it is echoed.
                format!("command line:1:22: {severity}: {text}\n-implicit-check-not='{pattern}'\n")
            }
        };
    }

    fn note(&mut self, offset: usize, text: &str) {
        self.text += &self.input.message(offset, "note", text);
    }

    fn mark(&mut self, directive: &Directive, span: Range<usize>, symbol: char, note: &str) {
        let label = match directive.origin {
            Origin::File(offset) => format!("{}:{}", directive.name, self.checks.line_of(offset) + 1),
            Origin::Flag(_) => directive.name.clone(),
        };
        self.marks.push(Mark { label, span, symbol, note: note.into() });
    }

    fn substitutions(&mut self, search: &Search<'_>, offset: usize) {
        for (written, value) in &search.substitutions {
            self.note(offset, &format!("with \"{written}\" equal to {value:?}"));
        }
    }

    pub(super) fn found(&mut self, directive: &Directive, span: Range<usize>) {
        if self.options.verbosity > 0 {
            self.headline(directive, "remark", "expected string found in input");
            self.note(span.start, "found here");
        }
        self.mark(directive, span, '^', "");
    }

    /// Reports a `-NOT` that rightly did not match.
    pub(super) fn absent(&mut self, directive: &Directive, region: Range<usize>) {
        if self.options.verbosity > 1 {
            self.headline(directive, "remark", "excluded string not found in input");
            self.note(region.start, "scanning from here");
            self.mark(directive, region, 'X', "");
        }
    }

    /// Reports a directive that should have matched and did not.
    pub(super) fn missing(&mut self, directive: &Directive, search: &Search<'_>, region: Range<usize>) {
        self.headline(directive, "error", "expected string not found in input");
        self.note(region.start, "scanning from here");
        self.substitutions(search, region.start);
        self.mark(directive, region.clone(), 'X', "error: no match found");
        if let Some(offset) = self.near_miss(&search.example, region) {
            self.note(offset, "possible intended match here");
            self.mark(directive, offset..offset, '?', "possible intended match");
        }
    }

    /// Reports a `-NOT` that matched.
    pub(super) fn excluded(&mut self, directive: &Directive, search: &Search<'_>, span: Range<usize>) {
        self.headline(directive, "error", "excluded string found in input");
        self.note(span.start, "found here");
        self.substitutions(search, span.start);
        self.mark(directive, span, '!', "error: no match expected");
    }

    /// Reports a `-NEXT`, `-SAME` or `-EMPTY` that matched on the wrong line.
    pub(super) fn misplaced(&mut self, directive: &Directive, problem: &str, previous_end: usize, span: Range<usize>) {
        self.headline(directive, "error", problem);
        self.note(span.start, "the match was here");
        self.note(previous_end, "previous match ended here");
        let next_line = self.input.line_of(previous_end) + 1;
        if next_line < self.input.line_of(span.start) {
            self.note(self.input.line_starts[next_line], "non-matching line after previous match is here");
        }
        self.mark(directive, span, '!', "error: match on wrong line");
    }

    /// Reports a pattern that could not be built, for example because it uses an undefined variable.
    pub(super) fn unusable(&mut self, directive: &Directive, cause: &str, region: Range<usize>) {
        self.headline(directive, "error", cause);
        self.mark(directive, region, 'X', &format!("error: {cause}"));
    }

    /// The start of the line that is most similar to `example`, if any is similar enough.
    fn near_miss(&self, example: &str, region: Range<usize>) -> Option<usize> {
        let cut = |text: &str| text.trim().chars().take(NEAR_MISS_CHARACTERS).collect::<String>();
        let example = cut(example);
        let mut offset = region.start;
        let mut best_similarity = NEAR_MISS_SIMILARITY;
        let mut best = None;
        for line in self.input.text[region].split_inclusive('\n').take(NEAR_MISS_LINES) {
            let similarity = strsim::sorensen_dice(&example, &cut(line));
            if similarity > best_similarity && !example.is_empty() {
                best_similarity = similarity;
                best = Some(offset + line.len() - line.trim_start().len());
            }
            offset += line.len();
        }
        best
    }
}
