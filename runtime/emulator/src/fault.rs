//! Faults on their way from the check that finds them to the dispatcher, which adds where the wave was.

use std::fmt;

pub use wavesmith_loader::{FaultKind, Severity};

/// A fault that does not yet say in which kernel, wave and instruction it happened.
#[derive(Clone, Debug)]
pub struct PendingFault {
    pub kind: FaultKind,
    pub message: String,
    pub lane: Option<usize>,
    /// The address of a stray access of global memory.
    pub address: Option<u64>,
    /// The severity, unless the user has set another.
    pub severity: Severity,
    /// The address of the instruction to blame, if that is not the current one.
    pub instruction: Option<u64>,
    /// What other instructions have to do with it, each with its address.
    pub related: Vec<(String, u64)>,
}

impl PendingFault {
    #[cold]
    pub fn new(kind: FaultKind, message: impl fmt::Display) -> Box<Self> {
        Box::new(Self {
            kind,
            message: message.to_string(),
            lane: None,
            address: None,
            severity: Severity::Error,
            instruction: None,
            related: Vec::new(),
        })
    }

    #[cold]
    pub fn warning(kind: FaultKind, message: impl fmt::Display) -> Box<Self> {
        Box::new(Self { severity: Severity::Warning, ..*Self::new(kind, message) })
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

/// Makes a fault a warning if the condition holds, as for a rule that LLVM keeps but AMD's shipped code breaks.
pub fn warn_if(condition: bool, result: Checked) -> Checked {
    result.map_err(|mut fault| {
        fault.severity = if condition { Severity::Warning } else { Severity::Error };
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
