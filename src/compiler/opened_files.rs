//! The files that a compilation finds by itself: libraries, and the headers that clang includes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

/// A list of files. Clones share it, so it also covers the copies of a [`Compiler`](super::Compiler) that reports make.
#[derive(Clone, Debug, Default)]
pub struct OpenedFiles(Arc<Mutex<Vec<PathBuf>>>);

impl OpenedFiles {
    pub fn add(&self, paths: impl IntoIterator<Item = PathBuf>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
    }

    #[cfg(feature = "cli")]
    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
