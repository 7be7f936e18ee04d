//! Why a kernel could not be loaded or run.

use std::fmt;

use crate::fault::{Fault, describe_printed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The file is not a code object that can be loaded.
    CodeObject(String),
    /// The offload bundle cannot be read or made.
    Bundle(String),
    /// The kernel's name, sizes or arguments do not fit it.
    Launch(String),
    /// The device cannot do what was asked.
    Device(String),
    /// The kernel was stopped on a GPU after this long.
    TimeLimit(std::time::Duration),
    /// The kernel went wrong while it ran.
    Fault(Box<Fault>),
}

impl Error {
    /// Adds what a kernel had printed when it was stopped.
    pub(crate) fn with_printed(mut self, printed: &[u8]) -> Self {
        let printed = String::from_utf8_lossy(printed);
        match &mut self {
            Self::Fault(fault) => fault.printed = printed.into_owned(),
            Self::Device(cause) => *cause += &describe_printed(&printed),
            _ => {}
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CodeObject(cause) => write!(out, "cannot load the code object: {cause}"),
            Self::Bundle(cause) | Self::Launch(cause) | Self::Device(cause) => out.write_str(cause),
            Self::TimeLimit(limit) => write!(out, "the kernel did not end within {limit:?}, and was stopped"),
            Self::Fault(fault) => fault.fmt(out),
        }
    }
}

impl std::error::Error for Error {}
