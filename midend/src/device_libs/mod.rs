//! `amdgpu-device-libs`: tells the device libraries, once they are linked, the processor and the math mode.
//!
//! Libraries ask in two ways: by calling `__oclc_option_mask`, and by loading `__oclc_*` constants. Either way each
//! kernel gets the answers for its own mode, even from a function that it shares with a kernel of another.

mod constants;
mod mask;

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::Module;

use crate::libcalls::library_spelling;
use crate::lower::printf::PRINTF;
use crate::{PassOptions, Target};

pub(crate) fn run(module: &mut Module, target: &Target, options: &PassOptions) -> Result<()> {
    constants::specialise(module, target, options.math);
    mask::pass_down(module, target, options.math)
}

/// Whether a declared function is one that the compiler's own passes provide, so that no library need define it.
pub fn is_compiler_provided(name: &str) -> bool {
    name == PRINTF || name == mask::QUERY
}

/// The names under which a library may have what a module calls `name`, the best first.
pub fn library_names(name: &str) -> Vec<String> {
    if name == PRINTF { Vec::new() } else { std::iter::once(name.into()).chain(library_spelling(name)).collect() }
}
