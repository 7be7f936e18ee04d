//! Analyses and IR to IR passes.
//!
//! Code generation calls [`lower_module`] once, then [`lower_function`] on each function, in parallel if it likes.

pub mod analysis;
mod control_flow;
mod dead_code;
mod device_libs;
mod expand;
mod internal_error;
pub mod interpret;
mod legalize;
mod libcalls;
mod lower;
mod optimise;
mod pipeline;
mod rewrite;
mod target;

pub use control_flow::Region;
pub use device_libs::{MathMode, is_compiler_provided, library_names};
pub use internal_error::{HOW_TO_REPORT, guarded, internal_error};
pub use lower::kernel_arguments::{KernelArgument, KernelArgumentLayout};
pub use lower::lds::{LdsLayout, lds_kernel_id};
pub use lower::memory_classes::MemoryClass;
pub use optimise::{
    PassOptions, all_pass_names, internalize_kernel_bodies, library_call_passes, optimise, run_pipeline,
};
pub use pipeline::{
    Hooks, LoweredFunction, LoweredModule, PassEvent, lower_function, lower_module, lower_through, pass_names, run_pass,
};
pub use target::{DenormalMode, FloatAtomic, FloatAtomics, FloatOperand, Target};
