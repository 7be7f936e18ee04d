//! Tells the user what went wrong, and tells `wavesmith exec` of each report.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Mutex;

use serde_json::json;
use wavesmith_loader::{Fault, Severity, environment};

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

/// Appends a report to the log of `wavesmith exec`, which counts the reports of all processes.
fn log(place: &str, json: &str) {
    let Some(path) = std::env::var_os(environment::REPORT_LOG) else { return };
    // The file is gone if this process has outlived `wavesmith exec`.
    if let Ok(mut log) = OpenOptions::new().append(true).open(path) {
        let _ = log.write_all(format!("{}\t{json}\n", place.escape_debug()).as_bytes());
    }
}

pub fn fault(fault: &Fault) {
    let place = fault.place();
    if is_first_at(place.clone()) {
        say(format_args!("{}: {fault}", fault.severity.name()));
        log(&place, &fault.to_json());
    }
}

/// Reports an error of the host's side, such as a copy that is out of bounds. `check` names it in the summary.
pub fn error(check: &str, message: impl Display) {
    let message = message.to_string();
    if is_first_at(message.clone()) {
        say(format_args!("error: {message}"));
        log(&message, &json!({ "check": check, "severity": Severity::Error.name(), "message": message }).to_string());
    }
}

/// Says, once, that a caller has asked for something that this library lacks.
pub fn lacking(what: impl Display) {
    let message = format!("{what} is not supported on the emulated GPU");
    if is_first_at(message.clone()) {
        say(message);
    }
}
