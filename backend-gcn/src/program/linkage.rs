//! What a global's linkage and visibility let code generation assume of it.

use wavesmith_frontend::ir::{Global, Linkage, Visibility};

/// Whether a linker is sure to resolve the symbol within the code object, so that code may address it without the GOT.
pub fn binds_locally(global: &Global) -> bool {
    global.linkage != Linkage::ExternWeak && (global.linkage.is_local() || global.visibility != Visibility::Default)
}

/// Whether this module's output has a definition of the global.
pub fn is_emitted(global: &Global) -> bool {
    global.is_definition() && global.linkage != Linkage::AvailableExternally
}

/// Whether the code that this module emits for a function is what a call will run, since no linker may replace it.
pub fn has_exact_definition(global: &Global) -> bool {
    is_emitted(global) && (global.linkage.is_local() || global.linkage == Linkage::External)
}
