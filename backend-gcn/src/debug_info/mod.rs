//! Debug information: DWARF as `AMDGPUUsage` defines it, written by gimli.
//!
//! It is read off the finished code, and never changes that. Each function gives a [`FunctionDebugInfo`] as it is
//! emitted, and [`DebugInfo`] joins those with the types and the global variables into the module's sections.

mod call_frames;
mod code;
mod entries;
mod expression;
mod function;
mod locations;
mod register_values;
mod unit;

pub use code::PlacedCode;
pub use function::FunctionDebugInfo;
pub use unit::DebugInfo;
