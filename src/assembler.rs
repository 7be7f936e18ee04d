//! The assembler's front door: it finds the files that a text includes, and turns the assembler's errors into ours.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wavesmith_frontend::Position;
use wavesmith_mc::{Assembled, AssemblerOptions, AssemblyError, ReadFile};

use crate::compiler::OpenedFiles;
use crate::{Diagnostic, Error, Source};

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

pub fn assemble(source: &Source, options: &AssemblerOptions) -> Result<Assembled, Error> {
    Ok(wavesmith_mc::assemble(&source.name, text_of(source)?, options))
}

pub fn text_of(source: &Source) -> Result<&str, Error> {
    let not_text = |offset| source.locate(&Diagnostic::new(Position::at(offset), "this is not UTF-8 text"));
    str::from_utf8(&source.bytes).map_err(|error| not_text(error.valid_up_to()))
}

/// Turns an error in `source`, or in a file that it includes, into one with its file, line and column.
pub fn locate(source: &Source, error: &AssemblyError) -> Error {
    let located = match &error.place {
        Some(place) => {
            let diagnostic = Diagnostic::new(Position::at(place.offset), &error.message);
            Error::from_diagnostic(&diagnostic, &place.file, place.text.as_bytes())
        }
        None => source.locate(&Diagnostic::new(Position::NONE, &error.message)),
    };
    error.notes.iter().fold(located, Error::with_note)
}
