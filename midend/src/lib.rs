//! Analyses and IR to IR passes, and the pass manager that the backend shares.
//!
//! [`optimise()`] runs the `-O0` to `-O3` pipelines. Code generation calls [`lower_module`] once, and then
//! [`lower_function`] on each function, in parallel if it likes.

pub mod analysis;
mod called_kernels;
mod context;
mod control_flow;
mod dead_code;
mod device_libs;
mod expand;
mod internal_error;
pub mod interpret;
mod legalize;
mod libcalls;
mod lower;
mod math_mode;
mod optimise;
mod options;
pub mod overrides;
mod pass_manager;
mod pipeline;
mod rewrite;
mod target;

pub use called_kernels::copy_called_kernels;
pub use control_flow::Region;
pub use device_libs::{is_compiler_provided, library_names};
pub use internal_error::{HOW_TO_REPORT, catch_panic, internal_error};
pub use libcalls::is_library_wrapper;
pub use lower::arrays::{Array, ArrayId, ArrayStart, Arrays};
pub use lower::kernel_arguments::{KernelArgument, KernelArgumentLayout};
pub use lower::lds::{LdsLayout, lds_kernel_id};
pub use lower::memory_classes::MemoryClass;
pub use lower::printf::has_opencl_printf;
pub use math_mode::{MathMode, allow_contraction, forbid_contraction};
pub use optimise::attributor::{NO_DYNAMIC_LDS_SIZE, omit_unread_dynamic_lds_size};
pub use optimise::dead_globals::{internalize_functions, internalize_inline_definitions, internalize_kernel_bodies};
pub use options::PassOptions;
pub use pass_manager::{Hooks, Pass, PassContext, PassEvent, PassManager, PassSelection};
pub use pipeline::lowering::{
    LoweredFunction, LoweredModule, lower_function, lower_module, lower_through, pass_names, run_pass,
};
pub use pipeline::module_passes::{all_pass_names, library_call_passes, optimise, run_pipeline};
pub use target::{DenormalMode, FloatAtomic, FloatAtomics, FloatOperand, Target};
