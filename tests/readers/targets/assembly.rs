//! Assembles a text. The `macros` reader is this target with seeds that are full of macros.

#![no_main]

use std::sync::Arc;

use wavesmith_frontend::{Diagnostic, Position};
use wavesmith_mc::{AssemblerOptions, Definitions, OutputKind};

/// The default limit would let one input take seconds.
const EXPANSION_LIMIT: usize = 1 << 18;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let outputs = [OutputKind::Loadable, OutputKind::Relocatable, OutputKind::Listing { shows_encodings: true }];
    let processor = ["gfx900", "gfx1010", "gfx1201", "gfx942"][text.len() % 4];
    // Every file that the text includes is its own second half.
    let included = text.as_bytes()[text.len() / 2..].to_vec();
    let read_file = move |name: &str, _: &str| Ok((name.to_owned(), included.clone()));
    let options = AssemblerOptions {
        definitions: Arc::new(Definitions::new(Some(Arc::new(read_file)))),
        expansion_limit: EXPANSION_LIMIT,
        ..AssemblerOptions::new(processor.parse().ok(), outputs[text.len() % 3])
    };
    if let Err(error) = wavesmith_mc::assemble("input", text, &options).into_result()
        && let Some(place) = error.place
    {
        Diagnostic::new(Position::at(place.offset), error.message).render(&place.file, place.text.as_bytes());
    }
});
