//! Finds the files that assembly includes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wavesmith_mc::ReadFile;

use super::OpenedFiles;
use crate::Source;

/// Reads the files of `.include` and `.incbin`, and lists them in `opened`. As in LLVM, it looks in the current folder
/// and then in `folders`. It then tries the folder of the file that has the directive.
pub fn file_reader(folders: Vec<PathBuf>, opened: OpenedFiles) -> Arc<ReadFile> {
    Arc::new(move |name, includer| {
        let beside = Path::new(includer).parent();
        let searched = [Path::new("")].into_iter().chain(folders.iter().map(PathBuf::as_path)).chain(beside);
        let path = searched.map(|folder| folder.join(name)).find(|path| path.is_file());
        let path = path.ok_or_else(|| format!("cannot find the file '{name}'; name its folder with -I"))?;
        let source = Source::read(&path).map_err(|error| error.to_string())?;
        opened.add([path]);
        Ok((source.name, source.bytes))
    })
}
