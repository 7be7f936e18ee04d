//! Improvements to machine IR before registers are allocated.

pub mod dead_code;
pub mod scalar_loads;
