//! Faults on their way from the check that finds them to the dispatcher, which adds where the wave was.

use std::fmt;

pub use wavesmith_loader::FaultKind;

/// A fault that does not yet say in which kernel, wave and instruction it happened.
#[derive(Debug)]
pub struct PendingFault {
    pub kind: FaultKind,
    pub message: String,
    pub lane: Option<usize>,
    /// The address of a stray access of global memory.
    pub address: Option<u64>,
    /// Whether the rule is one that LLVM keeps, but that code which AMD ships breaks.
    pub is_warning: bool,
}

impl PendingFault {
    #[cold]
    pub fn new(kind: FaultKind, message: impl fmt::Display) -> Box<Self> {
        Box::new(Self { kind, message: message.to_string(), lane: None, address: None, is_warning: false })
    }
}

pub type Checked<T = ()> = Result<T, Box<PendingFault>>;

#[cold]
pub fn fault<T>(kind: FaultKind, message: impl fmt::Display) -> Checked<T> {
    Err(PendingFault::new(kind, message))
}

#[cold]
pub fn not_supported<T>(what: impl fmt::Display) -> Checked<T> {
    fault(FaultKind::NotSupported, format_args!("{what} is not supported by the emulator"))
}

/// Makes a fault a warning if the condition holds.
pub fn warn_if(condition: bool, result: Checked) -> Checked {
    result.map_err(|mut fault| {
        fault.is_warning = condition;
        fault
    })
}

/// A function for `map_err` that adds the lane to a fault.
pub fn in_lane(lane: usize) -> impl Fn(Box<PendingFault>) -> Box<PendingFault> {
    move |mut fault| {
        fault.lane = Some(lane);
        fault
    }
}
