//! The environment variables by which `wavesmith exec` sets up the libraries that it preloads.

/// The target ids of the emulated GPUs, with commas between them.
pub const PROCESSORS: &str = "WAVESMITH_MCPU";
/// The processor to emulate if none is named.
pub const DEFAULT_PROCESSOR: &str = "gfx900";
/// If this is set, the emulator's checks are off.
pub const NO_CHECKS: &str = "WAVESMITH_NO_CHECKS";
/// Settings of the checks, as `--check` takes them.
pub const CHECKS: &str = "WAVESMITH_CHECKS";
/// The suppression file.
pub const SUPPRESSIONS: &str = "WAVESMITH_SUPPRESSIONS";
/// A file to which each report is appended, as a line with its place, a tab, and its JSON.
pub const REPORT_LOG: &str = "WAVESMITH_REPORT_LOG";
/// If this is set, launches are timed, and each is appended to this file as a line of JSON.
pub const TIMING_LOG: &str = "WAVESMITH_TIMING_LOG";
/// The `wavesmith` program that compiles in place of comgr.
pub const COMPILER: &str = "WAVESMITH_PROGRAM";
/// The folder of the libraries, if they are not beside the program.
pub const LIBRARIES: &str = "WAVESMITH_LIBRARIES";
/// The file that Wavesmith itself opens as the HSA runtime.
pub const HSA_LIBRARY: &str = "WAVESMITH_HSA_LIBRARY";
