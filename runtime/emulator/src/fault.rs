//! Faults on their way from the check that finds them to the dispatcher, which adds where the wave was.

use std::fmt;

pub(super) use wavesmith_loader::FaultKind;

/// A fault as the part that finds it knows it.
#[derive(Debug)]
pub(super) struct Finding {
    pub kind: FaultKind,
    pub message: String,
    pub lane: Option<usize>,
}

pub(super) type Checked<T = ()> = Result<T, Box<Finding>>;

#[cold]
pub(super) fn fault<T>(kind: FaultKind, message: impl fmt::Display) -> Checked<T> {
    Err(Box::new(Finding { kind, message: message.to_string(), lane: None }))
}

#[cold]
pub(super) fn not_supported<T>(what: impl fmt::Display) -> Checked<T> {
    fault(FaultKind::NotSupported, format_args!("{what} is not supported by the emulator"))
}

/// Blames a lane, in `map_err`.
pub(super) fn in_lane(lane: usize) -> impl Fn(Box<Finding>) -> Box<Finding> {
    move |mut finding| {
        finding.lane = Some(lane);
        finding
    }
}
