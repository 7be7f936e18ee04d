//! Machine IR as text, for dumps and for tests of single passes. `docs/machine-ir.md` describes the syntax.
//!
//! Printing and parsing lose nothing that a pass reads. What a function's IR decides, such as a kernel's inputs, is
//! not in the text: the parser fills in a function that has been prepared from the IR.

mod fields;
mod lexer;
mod names;
mod parse;
mod print;

pub use names::Names;
pub use parse::{FunctionText, split_functions};
