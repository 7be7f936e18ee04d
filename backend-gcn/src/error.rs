//! The ways in which a machine pass can fail.

use wavesmith_frontend::Diagnostic;

pub enum PassError {
    /// The function needs more of something than the processor has.
    Limit(String),
    /// The input is at fault, at the place that the diagnostic gives.
    Input(Diagnostic),
    /// The compiler is at fault.
    Internal(String),
}
