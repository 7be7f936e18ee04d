//! Turns finished machine functions into assembly text or an ELF file.
//!
//! Emission has two steps. Each function becomes a [`Listing`], whose branches are relaxed and which is then encoded or
//! printed; functions do that in parallel. A [`ModuleOutput`] then adds the variables, the kernel descriptors and the
//! metadata. Assembling the text gives the same code, descriptors and metadata as the object has.

mod assembly;
mod branch_relaxation;
mod compiled;
mod debug_sections;
mod encode;
mod kernel;
mod kernel_arguments;
mod line;
mod listing;
mod module;
mod object;
mod pal;
mod pc_relative;
mod print;
mod settings;
mod symbols;
mod variables;

pub use compiled::{CompiledFunction, FunctionCode};
pub use listing::Listing;
pub use module::ModuleOutput;
pub use symbols::{quoted, symbol_name};
