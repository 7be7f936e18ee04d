//! What vector instructions compute, as functions of their operands. `execute::vector` applies them to a wave.

pub mod alu;
mod base_opcode;
pub mod bfloat;
mod compare;
pub mod directed;
mod division;
pub mod dot;
pub mod dpp;
mod float;
mod integer;
pub mod mfma;
mod min_max;
pub mod minifloat;
pub mod modifiers;
mod narrow_conversion;
pub mod number;
pub mod operation;
mod wmma;

pub use number::{Float, Half};
pub use operation::VectorOperation;

pub fn has_bit(mask: u8, index: usize) -> bool {
    mask >> index & 1 != 0
}
