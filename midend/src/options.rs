//! The options that passes take from the command line.

use crate::math_mode::MathMode;

/// The options of the passes that deal with library calls and device libraries.
#[derive(Clone, Debug, Default)]
pub struct PassOptions {
    /// `-amdgpu-prelink`: the device libraries are linked later, so a pass may call what is not declared yet.
    pub prelink: bool,
    /// `-amdgpu-use-native=`: the functions to replace by their `native_` forms.
    pub use_native: Vec<String>,
    /// `-amdgpu-simplify-libcall=0`: the default pipelines leave out `amdgpu-simplifylib`.
    pub keeps_library_calls: bool,
    /// What the `-cl-*` options allow in every function.
    pub math: MathMode,
    /// No library is linked yet, so a function that is defined is the user's, even if it has a builtin's name.
    pub defined_builtins_are_foreign: bool,
}
