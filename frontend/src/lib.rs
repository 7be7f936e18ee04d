//! LLVM IR in memory, with its readers, printer, linker and verifier.
//!
//! [`parse()`] reads text or bitcode into an [`ir::Module`], and [`verify()`] must accept that module before any pass
//! sees it.

mod bitcode;
mod debug_records;
mod diagnostic;
mod escape;
pub mod intrinsic;
pub mod ir;
mod keywords;
mod limits;
pub mod link;
mod parse;
mod print;
mod read;
mod verify;

pub use diagnostic::{Diagnostic, Position, Result};
pub use print::{FunctionText, print_function, print_module, type_name};
pub use read::parse;
pub use verify::typing::result_type;
pub use verify::{verify, verify_function};
