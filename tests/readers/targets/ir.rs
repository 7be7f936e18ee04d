//! IR text or bitcode, as the seeds are.

#![no_main]

use wavesmith_frontend::{parse, print_module, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match parse(bytes).and_then(|module| verify(&module).map(|()| module)) {
        Ok(module) => print_module(&module),
        Err(fault) => fault.render("input", bytes),
    };
});
