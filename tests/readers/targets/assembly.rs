#![no_main]

use wavesmith_frontend::{Diagnostic, Position};
use wavesmith_mc::ElfKind;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let kind = if text.len().is_multiple_of(2) { ElfKind::Loadable } else { ElfKind::Relocatable };
    if let Err(error) = wavesmith_mc::assemble(text, "gfx900".parse().ok(), kind) {
        let position = error.offset.map_or(Position::NONE, Position::at);
        Diagnostic::new(position, error.message).render("input", text.as_bytes());
    }
});
