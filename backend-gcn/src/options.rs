//! The options of code generation.

use std::sync::Arc;

use wavesmith_isa::Target;
use wavesmith_mc::ReadFile;
use wavesmith_midend::Hooks;

/// The form of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// Assembly text, in the style of `llc`.
    Assembly,
    /// A relocatable object, for a linker.
    Object,
    /// A `.hsaco` file, which a runtime can load as it is.
    CodeObject,
}

/// The details of the output that `llc` has flags for.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputFlags {
    /// Whether assembly text gives each instruction's bytes in a comment.
    pub shows_encodings: bool,
    /// Whether each function that names no section gets one of its own.
    pub function_sections: bool,
    /// The same for variables.
    pub data_sections: bool,
    /// Whether variables that start as zeros lie among the other data, and not in `.bss`.
    pub stores_zeros: bool,
    /// Whether constructors and destructors are only listed, with no kernels to call them.
    pub omits_constructor_kernels: bool,
    /// The bytes that code object version 4 adds for a stack of unknown depth, if not the usual ones.
    pub assumed_stack_bytes: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub target: Target,
    pub file_type: FileType,
    /// Whether the optional passes run. It is false for `-O0`.
    pub optimise: bool,
    /// Whether to write the IR's debug information as DWARF.
    pub line_table: bool,
    /// Whether an ELF file gets the annotations for the emulator's checks. They do not change the code.
    pub annotations: bool,
    pub output: OutputFlags,
    /// The last pass to run, which is one of [`pass_names`](crate::pass_names). If there is one, the output is the text
    /// of the IR or the machine IR after it.
    pub stop_after: Option<&'a str>,
    /// The timing, dumping and verification to do around each pass.
    pub hooks: Hooks<'a>,
    /// Reads the files that inline and module-level assembly include. Without it, including one is an error.
    pub read_file: Option<&'a Arc<ReadFile>>,
}

impl Options<'_> {
    /// The options for optimised code with annotations and without debug information.
    pub fn new(target: Target, file_type: FileType) -> Self {
        Options {
            target,
            file_type,
            optimise: true,
            line_table: false,
            annotations: true,
            output: OutputFlags::default(),
            stop_after: None,
            hooks: Hooks::default(),
            read_file: None,
        }
    }
}
