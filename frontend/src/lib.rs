//! LLVM IR in memory, with its readers, printer and verifier.

mod diagnostic;
pub mod intrinsic;
pub mod ir;

pub use diagnostic::{Diagnostic, Position, Result};
