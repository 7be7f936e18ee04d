//! Code generation for AMD GPUs: from a verified module to assembly text, an object or a code object.

mod abi;
mod analysis;
mod builder;
mod clobbers;
mod constants;
mod debug_info;
mod driver;
mod emit;
mod error;
mod features;
mod leave_ssa;
mod load_store;
mod mir;
mod mir_file;
mod module_assembly;
mod needs;
mod opt;
mod options;
mod pipeline;
mod post_ra;
mod program;
mod regalloc;
mod register;
mod resources;
mod schedule;
mod select;
mod source_lines;
mod target;
mod value_tags;
mod verify;
mod wave_limits;

pub use driver::{generate, pass_names, resume};
pub use features::in_mode_of_module;
pub use mir_file::MirFile;
pub use options::{FileType, Options, OutputFlags};
pub use target::{lowering_target, target_of_module};
