//! The lowering passes that deal with a kernel's environment (its arguments, LDS, stack, constants and `printf`), and
//! those that prepare facts for selection.

pub(crate) mod arrays;
mod buffer_offsets;
pub(crate) mod check_attributes;
pub(crate) mod check_target;
pub(crate) mod constants;
pub(crate) mod constructors;
pub(crate) mod debug_values;
mod far_accesses;
pub(crate) mod hoist;
pub(crate) mod image_channels;
pub(crate) mod instrument;
pub(crate) mod intrinsics;
pub(crate) mod kernel_arguments;
pub(crate) mod lds;
pub(crate) mod lds_loads;
pub(crate) mod live_lanes;
pub(crate) mod memory_classes;
pub(crate) mod printf;
pub(crate) mod scalar_loads;
pub(crate) mod scratch_lanes;
pub(crate) mod sink;
pub(crate) mod small_accesses;
pub(crate) mod stack_coloring;
pub(crate) mod strength_reduce;
pub(crate) mod tail_calls;
pub(crate) mod variadics;
