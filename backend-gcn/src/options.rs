//! What a caller can ask of code generation.

use wavesmith_isa::Target;
use wavesmith_midend::Hooks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    Assembly,
    /// A relocatable object, for a linker.
    Object,
    /// A `.hsaco` that loads as it is.
    CodeObject,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub target: Target,
    pub file_type: FileType,
    /// Whether the optional passes run. It is false for `-O0`.
    pub optimise: bool,
    /// Whether to write a line table for the debug locations.
    pub line_table: bool,
    /// One of [`pass_names`](crate::pass_names). The output is then the text of the code after that pass.
    pub stop_after: Option<&'a str>,
    pub hooks: Hooks<'a>,
}

impl Options<'_> {
    pub fn new(target: Target, file_type: FileType) -> Self {
        Options { target, file_type, optimise: true, line_table: false, stop_after: None, hooks: Hooks::default() }
    }
}
