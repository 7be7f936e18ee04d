//! The environment variables by which `wavesmith exec` sets up the libraries that it preloads.

/// The target ids of the emulated GPUs, with commas between them.
pub const PROCESSORS: &str = "WAVESMITH_MCPU";
/// The processor to emulate if none is named.
pub const DEFAULT_PROCESSOR: &str = "gfx900";
/// If this is set, the emulator's checks are off.
pub const NO_CHECKS: &str = "WAVESMITH_NO_CHECKS";
/// A file to which each error that a check reports is appended.
pub const ERROR_LOG: &str = "WAVESMITH_ERROR_LOG";
/// The `wavesmith` program that compiles in place of comgr.
pub const COMPILER: &str = "WAVESMITH_PROGRAM";
/// The folder of the libraries, if they are not beside the program.
pub const LIBRARIES: &str = "WAVESMITH_LIBRARIES";
/// The file that Wavesmith itself opens as the HSA runtime.
pub const HSA_LIBRARY: &str = "WAVESMITH_HSA_LIBRARY";
