//! Optimisations on machine IR in SSA form.

pub mod bypass_flow;
pub mod combine;
mod d16_loads;
pub mod dead_code;
mod dpp_combine;
mod fusions;
pub mod merge_accesses;
pub mod merge_joins;
pub mod merge_scalar_loads;
mod sdwa;
