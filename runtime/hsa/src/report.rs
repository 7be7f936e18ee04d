//! Tells the user what went wrong, and tells `wavesmith exec` of each report and each timed launch.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Mutex;

use serde_json::{Value, json};
use wavesmith_loader::{Cause, Fault, Profile, Severity, Statistics, environment};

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

/// Appends a line to the log that `variable` names. All processes under `wavesmith exec` share it.
fn append(variable: &str, line: impl Display) {
    let Some(path) = std::env::var_os(variable) else { return };
    // The file is gone if this process has outlived `wavesmith exec`.
    if let Ok(mut log) = OpenOptions::new().append(true).open(path) {
        let _ = log.write_all(format!("{line}\n").as_bytes());
    }
}

fn log(place: &str, json: &str) {
    append(environment::REPORT_LOG, format_args!("{}\t{json}", place.escape_debug()));
}

/// Logs the modelled figures of a launch that has run to its end.
pub fn timed_launch(kernel: &str, statistics: Statistics, profile: &Profile) {
    let timing = statistics.timing.unwrap_or_default();
    let cycles = profile.cycles();
    let launch = json!({
        "kernel": kernel,
        "waves": statistics.waves,
        "cycles": timing.cycles,
        "units": Value::from_iter(timing.units()),
        "causes": Value::from_iter(Cause::ALL.map(|cause| (cause.name(), cycles[cause]))),
    });
    append(environment::TIMING_LOG, launch);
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
