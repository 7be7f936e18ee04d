#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(fault) = wavesmith_backend_gcn::assemble(text, "gfx900".parse().ok(), text.len().is_multiple_of(2)) {
        fault.render("input", text.as_bytes());
    }
});
