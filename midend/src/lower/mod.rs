//! Lowering of what is particular to a kernel's environment: its arguments, LDS, stack and constants.

pub(crate) mod attributes;
pub(crate) mod check;
pub(crate) mod constants;
pub(crate) mod intrinsics;
pub(crate) mod kernel_arguments;
pub(crate) mod lds;
pub(crate) mod memory_classes;
pub(crate) mod printf;
pub(crate) mod scalar_loads;
pub(crate) mod sink;
pub(crate) mod stack_slots;
pub(crate) mod tail_calls;
