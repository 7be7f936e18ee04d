//! Reads a file of machine IR, verifies it, and compiles it to the end.

#![no_main]

use wavesmith_backend_gcn::{FileType, MirFile, Options, resume};
use wavesmith_frontend::Result;
use wavesmith_midend::{HOW_TO_REPORT, PassSelection};

fn compile(bytes: &[u8]) -> Result<Vec<u8>> {
    let file = MirFile::new(bytes)?;
    let mut module = wavesmith::read(file.ir())?;
    let options = Options::new("gfx900".parse().expect("the processor is known"), FileType::Object);
    resume(&mut module, &file, PassSelection::Range { start_after: None, stop_after: None }, &options)
}

// A pass that panics on code which breaks its rules is caught, and the error blames the text. So only a panic that
// escapes may stop the fuzzer, and the hook that would stop it at any is replaced.
libfuzzer_sys::fuzz_target!(init: std::panic::set_hook(Box::new(|_| {})), |bytes: &[u8]| {
    if let Err(fault) = compile(bytes) {
        assert!(!fault.render("input", bytes).contains(HOW_TO_REPORT));
    }
});
