//! Tells the user what went wrong, and tells `wavesmith exec` that a check has failed.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Mutex;

use wavesmith_loader::{Error, Fault, environment};

use crate::UNPOISONED;

/// Writes a message to standard error in one piece, since other threads write there too.
pub fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("wavesmith: {message}\n").as_bytes());
}

/// Says whether `place` is new. A kernel that is launched in a loop is thus reported once.
fn is_first_at(place: String) -> bool {
    static PLACES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    PLACES.lock().expect(UNPOISONED).insert(place)
}

fn place_of(fault: &Fault) -> String {
    format!("{:?} {} {}", fault.kind, fault.kernel, fault.instruction)
}

pub fn error(error: &Error) {
    let place = if let Error::Fault(fault) = error { place_of(fault) } else { error.to_string() };
    if !is_first_at(place) {
        return;
    }
    say(format_args!("error: {error}"));
    let Some(path) = std::env::var_os(environment::ERROR_LOG) else { return };
    // The file is gone if this process has outlived `wavesmith exec`.
    if let Ok(mut log) = OpenOptions::new().append(true).open(path) {
        let _ = log.write_all(format!("{error}\n").as_bytes());
    }
}

pub fn warning(fault: &Fault) {
    if is_first_at(format!("warning {}", place_of(fault))) {
        say(format_args!("warning: {fault}"));
    }
}

/// Says, once, that a caller has asked for something that this library lacks.
pub fn lacking(what: impl Display) {
    let message = format!("{what} is not supported on the emulated GPU");
    if is_first_at(message.clone()) {
        say(message);
    }
}
