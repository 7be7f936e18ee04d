//! Optimisations on machine IR in SSA form. Each module is one pass, and leaves the function in SSA form.

pub mod bypass_flow;
pub mod dead_code;
pub mod merge_joins;
pub mod merge_loads_stores;
pub mod merge_scalar_loads;
pub mod peephole;
pub mod repeated_loads;
