//! Reads, verifies and prints each file named on the command line.

use std::process::ExitCode;

use wavesmith_frontend::{parse, print_module, verify};

fn main() -> std::io::Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for path in std::env::args().skip(1) {
        let source = std::fs::read(&path)?;
        match parse(&source).and_then(|module| verify(&module).map(|()| module)) {
            Ok(module) => print!("{}", print_module(&module)),
            Err(error) => {
                eprintln!("{}", error.render(&path, &source));
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
