//! What the assembler is asked to do, and what it gives back.

use std::sync::Arc;

use wavesmith_isa::{CodeObjectVersion, Target};

use super::definitions::Definitions;
use super::error::AssemblyError;
use crate::System;

/// The most bytes that macros, repetitions and includes may come to.
const MAX_EXPANSION: usize = 64 << 20;

/// What the assembler writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// An object for a linker.
    Relocatable,
    /// A code object, which the runtime loads as it is.
    Loadable,
    /// The text with its macros expanded and its instructions in their usual spelling. It leaves out a wrong
    /// instruction, and goes on.
    Listing { shows_encodings: bool },
    /// The text is only checked.
    Nothing,
}

#[derive(Clone)]
pub struct AssemblerOptions {
    /// The target. Without one, `.amdgcn_target` must name it.
    pub target: Option<Target>,
    /// Whether `target` is more than a default. If not, `.amdgcn_target` replaces it, or else the ELF header names no
    /// processor.
    pub names_processor: bool,
    /// The system that the object is for, unless a directive names one. With none, it is for HSA.
    pub system: System,
    /// Whether an instruction may be written for either wave size.
    pub takes_any_wave_size: bool,
    /// The code object version, unless `.amdhsa_code_object_version` gives one.
    pub version: CodeObjectVersion,
    pub output: OutputKind,
    pub definitions: Arc<Definitions>,
    /// The most bytes that macros, repetitions and includes may come to.
    pub expansion_limit: usize,
}

impl AssemblerOptions {
    pub fn new(target: Option<Target>, output: OutputKind) -> AssemblerOptions {
        AssemblerOptions {
            target,
            names_processor: true,
            system: System::Unnamed,
            takes_any_wave_size: false,
            version: CodeObjectVersion::V5,
            output,
            definitions: Arc::default(),
            expansion_limit: MAX_EXPANSION,
        }
    }
}

/// The result of assembling a file.
#[derive(Default)]
pub struct Assembled {
    /// The output. After an error, only a listing has any.
    pub bytes: Vec<u8>,
    /// What `.print` has written.
    pub printed: String,
    pub warnings: Vec<AssemblyError>,
    pub errors: Vec<AssemblyError>,
}

impl Assembled {
    /// The output, or else the first error.
    pub fn into_result(self) -> Result<Vec<u8>, AssemblyError> {
        self.errors.into_iter().next().map_or(Ok(self.bytes), Err)
    }
}
