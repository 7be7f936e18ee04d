//! FileCheck: matches an input against the directives in a check file. It does no input or output.

mod directives;
mod dump;
mod format;
mod numeric;
mod pattern;
mod report;
mod search;
mod source;
mod variables;
mod verify;

pub use dump::{Dump, DumpFilter};
use report::Report;
use source::Source;
use variables::Variables;

/// FileCheck's options. Each field stands for the flag of a similar name.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The prefixes of directives. An empty list stands for `CHECK`.
    pub check_prefixes: Vec<String>,
    /// The prefixes of comments. An empty list stands for `COM` and `RUN`.
    pub comment_prefixes: Vec<String>,
    /// The variables defined with `-D`, each as `NAME=text` or `#NAME=expression`.
    pub definitions: Vec<String>,
    pub implicit_check_nots: Vec<String>,
    pub strict_whitespace: bool,
    pub match_full_lines: bool,
    pub ignore_case: bool,
    pub enable_variable_scope: bool,
    pub allow_empty: bool,
    pub allow_unused_prefixes: bool,
    pub allow_dag_overlap: bool,
    /// Level 1 also reports matches, and level 2 also what a `-NOT` did not find.
    pub verbosity: u8,
    pub dump: Dump,
}

/// The result of a check. The discriminants are FileCheck's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Matches = 0,
    Differs = 1,
    /// The checks or the options are malformed, or the input is empty.
    Invalid = 2,
}

/// A file's name, as messages give it, and its contents.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// Matches `input` against `checks`. Returns the verdict, and the report for standard error.
pub fn check(checks: File<'_>, input: File<'_>, options: &Options) -> (Verdict, String) {
    let [checks, input] = [checks, input].map(|file| Source::new(file, options.strict_whitespace));
    let mut variables = Variables::default();
    let steps = match directives::read(&checks, options, &mut variables) {
        Ok(_) if input.text.is_empty() && !options.allow_empty => Err(format!("error: '{}' is empty\n", input.name)),
        result => result,
    };
    match steps {
        Ok(steps) => {
            let mut report = Report::new(&checks, &input, options);
            let matches = verify::verify(&steps, &input.text, variables, options, &mut report);
            (if matches { Verdict::Matches } else { Verdict::Differs }, report.finish(matches))
        }
        Err(message) => (Verdict::Invalid, message),
    }
}
