//! The error type of every fallible function in the library.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use wavesmith_frontend::Diagnostic;
use wavesmith_isa::TargetError;
use wavesmith_midend::HOW_TO_REPORT;
use wavesmith_runtime::{self as runtime, Fault, SourceLocation};

/// `Display` gives the text to show to a person. The methods give its parts, for editors, tests and other tools.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// An error in an input file. It is shown as `file:line:column: error: ...`, followed by the line.
    Located(Box<LocatedError>),
    /// A request that cannot be carried out as it was made.
    Refused(String),
    /// A panic, which is always a bug in Wavesmith.
    Internal(String),
    /// An error from loading a code object or running a kernel.
    Run(runtime::Error),
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An input is malformed, or uses something that is not supported.
    Input,
    /// The request cannot be carried out: an unknown processor or a missing file, for example.
    Refused,
    /// Wavesmith has a bug.
    Internal,
    /// A code object or a bundle cannot be loaded.
    CodeObject,
    /// The name, the sizes or the arguments of a launch do not fit the kernel.
    Launch,
    /// The device cannot do what was asked.
    Device,
    /// A kernel ran for too long on a GPU, and was stopped.
    TimeLimit,
    /// The emulator stopped a kernel that did something wrong, or that used up its budget.
    Fault,
}

impl ErrorKind {
    /// The name in snake case, such as `"time_limit"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Refused => "refused",
            Self::Internal => "internal",
            Self::CodeObject => "code_object",
            Self::Launch => "launch",
            Self::Device => "device",
            Self::TimeLimit => "time_limit",
            Self::Fault => "fault",
        }
    }
}

/// The contents of [`Error::Located`], which the methods of [`Error`] give access to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocatedError {
    kind: ErrorKind,
    file: String,
    line: Option<u32>,
    column: Option<u32>,
    reason: String,
    /// The whole error as it is shown, with the location, the source line and any notes.
    text: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Located(error) => error.kind,
            Self::Refused(_) => ErrorKind::Refused,
            Self::Internal(_) => ErrorKind::Internal,
            Self::Run(runtime::Error::CodeObject(_) | runtime::Error::Bundle(_)) => ErrorKind::CodeObject,
            Self::Run(runtime::Error::Launch(_)) => ErrorKind::Launch,
            Self::Run(runtime::Error::Device(_)) => ErrorKind::Device,
            Self::Run(runtime::Error::TimeLimit(_)) => ErrorKind::TimeLimit,
            Self::Run(runtime::Error::Fault(_)) => ErrorKind::Fault,
        }
    }

    /// The name of the input that the error is in. A kernel's fault has one if its code object has a line table.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Located(error) => Some(&error.file),
            _ => Some(&self.fault_location()?.file),
        }
    }

    /// The line in [`Error::file`], counted from 1.
    pub fn line(&self) -> Option<u32> {
        match self {
            Self::Located(error) => error.line,
            _ => Some(self.fault_location()?.line),
        }
    }

    /// The column in [`Error::line`], in bytes and counted from 1.
    pub fn column(&self) -> Option<u32> {
        match self {
            Self::Located(error) => error.column,
            _ => self.fault_location()?.column,
        }
    }

    /// What went wrong, without the location and the source line that `Display` adds.
    pub fn reason(&self) -> String {
        match self {
            Self::Located(error) => error.reason.clone(),
            Self::Run(runtime::Error::Fault(fault)) => fault.message.clone(),
            _ => self.to_string(),
        }
    }

    /// All that the checks reported of a failed launch: this error, and then the other errors and the warnings.
    pub fn reports(&self) -> Vec<&Fault> {
        match self {
            Self::Run(runtime::Error::Fault(fault)) => std::iter::once(&**fault).chain(&fault.others).collect(),
            _ => Vec::new(),
        }
    }

    /// Runs `work`, and turns a panic into [`Error::Internal`].
    pub fn catch<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        let internal = |_| Err(Self::Internal(format!("internal error\n{HOW_TO_REPORT}")));
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(internal)
    }

    fn fault_location(&self) -> Option<&SourceLocation> {
        match self {
            Self::Run(runtime::Error::Fault(fault)) => fault.source_location.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn refusal(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }

    /// The error for a diagnostic whose position is an offset into `source`, the contents of `file`.
    pub(crate) fn from_diagnostic(diagnostic: &Diagnostic, file: &str, source: &[u8]) -> Self {
        // A pass that fails or panics reports that as a diagnostic at the function that it was working on.
        let is_internal = diagnostic.message.ends_with(HOW_TO_REPORT);
        let (line, column) = diagnostic.position.line_and_column(source).unzip();
        Self::Located(Box::new(LocatedError {
            kind: if is_internal { ErrorKind::Internal } else { ErrorKind::Input },
            file: file.to_owned(),
            line,
            column,
            reason: diagnostic.message.clone(),
            text: diagnostic.render(file, source),
        }))
    }

    /// The error for all that clang printed when it failed on `file`. The location is that of clang's first error.
    pub(crate) fn from_clang(messages: &str, file: &str) -> Self {
        let first_error = messages.lines().find_map(split_clang_error);
        let location = first_error.and_then(|(origin, _)| parse_location(origin));
        Self::Located(Box::new(LocatedError {
            kind: ErrorKind::Input,
            file: location.map_or(file, |(file, ..)| file).to_owned(),
            line: location.map(|(_, line, _)| line),
            column: location.map(|(.., column)| column),
            reason: first_error.map_or(messages, |(_, reason)| reason).to_owned(),
            text: messages.to_owned(),
        }))
    }

    pub(crate) fn with_note(self, note: impl Display) -> Self {
        match self {
            Self::Located(mut error) => {
                error.text = format!("{}\nnote: {note}", error.text.trim_end());
                Self::Located(error)
            }
            Self::Internal(text) => Self::Internal(format!("{text}\nnote: {note}")),
            other => Self::Refused(format!("{other}\nnote: {note}")),
        }
    }
}

/// Splits a line of the form `origin: error: reason`. The origin is a location, the name of a program, or empty.
fn split_clang_error(line: &str) -> Option<(&str, &str)> {
    let (before, reason) = line.split_once("error: ")?;
    let before = before.trim_end_matches("fatal ");
    let origin = if before.is_empty() { before } else { before.strip_suffix(": ")? };
    // The word may also occur in the text of a warning, or in a source line that is quoted with an indent.
    (!origin.contains(": ") && !origin.starts_with(' ')).then_some((origin, reason))
}

/// Splits `file:line:column`. The file's name may hold colons.
fn parse_location(text: &str) -> Option<(&str, u32, u32)> {
    let (rest, column) = text.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some((file, line.parse().ok()?, column.parse().ok()?))
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Located(error) => out.write_str(&error.text),
            Self::Refused(text) | Self::Internal(text) => out.write_str(text),
            Self::Run(error) => error.fmt(out),
        }
    }
}

impl std::error::Error for Error {}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        Self::Run(error)
    }
}

impl From<TargetError> for Error {
    fn from(error: TargetError) -> Self {
        Self::refusal(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(error: &Error) -> (Option<&str>, Option<u32>, Option<u32>, String) {
        (error.file(), error.line(), error.column(), error.reason())
    }

    #[test]
    fn the_first_of_clangs_errors_gives_the_location() {
        let messages = "k.cl:1:9: warning: unused: error: no\n    1 | x:2:3: error: quoted\n\
            In file included from k.cl:2:\nc:/a.h:3:10: fatal error: 'b.h' file not found\nk.cl:5:1: error: later";
        let error = Error::from_clang(messages, "k.cl");
        assert_eq!(parts(&error), (Some("c:/a.h"), Some(3), Some(10), "'b.h' file not found".into()));
        assert_eq!(error.to_string(), messages);

        for messages in ["clang: error: unknown argument", "error: unknown argument"] {
            let error = Error::from_clang(messages, "k.cl");
            assert_eq!(parts(&error), (Some("k.cl"), None, None, "unknown argument".into()));
        }
    }

    #[test]
    fn bugs_in_wavesmith_are_internal() {
        let panicked = Error::catch::<()>(|| panic!("on purpose")).unwrap_err();
        assert_eq!(panicked.with_note("a note").kind(), ErrorKind::Internal);
        let in_pass = wavesmith_midend::internal_error("sroa", None, "on purpose");
        assert_eq!(Error::from_diagnostic(&in_pass, "a.ll", b"").with_note("a note").kind(), ErrorKind::Internal);
    }
}
