//! The inputs of the compiler, and their languages.

use std::path::{Path, PathBuf};

use wavesmith_frontend::Diagnostic;

use crate::Error;

/// A language that clang must translate to IR first.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Language {
    #[cfg_attr(feature = "cli", value(name = "cl"))]
    OpenCl,
    Hip,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn of(path: &Path) -> Option<Language> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "cl" => Some(Language::OpenCl),
            "hip" | "cu" => Some(Language::Hip),
            _ => None,
        }
    }
}

/// One input of the compiler, with the name that error messages give it.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
    /// The path of an OpenCL C or HIP file. Clang reads that file itself, so `bytes` is then empty.
    pub(crate) path_for_clang: Option<PathBuf>,
    language: Option<Language>,
}

impl Source {
    /// LLVM IR as text or bitcode, an object or an archive; the contents tell which. Messages call it by `name`.
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.to_owned(), bytes: bytes.into(), path_for_clang: None, language: None }
    }

    /// A file of IR or an object, or a file of OpenCL C (`.cl`) or HIP (`.hip`), which need clang.
    pub fn file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        match Language::of(path) {
            Some(language) => Ok(Self::for_clang(path, language)),
            None => Self::read(path),
        }
    }

    pub(crate) fn for_clang(path: &Path, language: Language) -> Self {
        Self {
            path_for_clang: Some(path.into()),
            language: Some(language),
            ..Self::new(&path.display().to_string(), [])
        }
    }

    /// Reads a file's bytes, whatever its extension.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let bytes = std::fs::read(path).map_err(|error| Error::refusal(format_args!("cannot read {name}: {error}")))?;
        Ok(Self::new(&name, bytes))
    }

    pub(crate) fn language(&self) -> Option<Language> {
        self.language
    }

    /// Turns a diagnostic about this input into an error with its file, line and column.
    pub(crate) fn locate(&self, diagnostic: &Diagnostic) -> Error {
        Error::from_diagnostic(diagnostic, &self.name, &self.bytes)
    }
}
