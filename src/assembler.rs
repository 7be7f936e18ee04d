//! Runs the assembler on a source, and turns its errors into ours.

use wavesmith_frontend::Position;
use wavesmith_mc::{Assembled, AssemblerOptions, AssemblyError};

use crate::{Diagnostic, Error, Source};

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
