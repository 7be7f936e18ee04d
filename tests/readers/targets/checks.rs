//! A file's first half is its checks, and its second half their input.

#![no_main]

use wavesmith_filecheck::check::{File, Options, check};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (checks, input) = bytes.split_at(bytes.len() / 2);
    check(File { name: "checks", bytes: checks }, File { name: "input", bytes: input }, &Options::default());
});
