//! LLVM IR in memory, with its readers, printer and verifier.

mod diagnostic;
pub mod intrinsic;
pub mod ir;
mod parse;
mod print;
mod verify;

pub use diagnostic::{Diagnostic, Position, Result};
pub use parse::parse;
pub use print::{print_function, print_module, type_name};
pub use verify::{verify, verify_function};
