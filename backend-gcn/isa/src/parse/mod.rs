//! Instructions and expressions from assembly text, in the syntax of LLVM's assembler.

mod cursor;
mod expression;
mod graphics;
mod immediates;
mod instruction;
mod modifiers;
mod operand;

pub use cursor::{Cursor, SyntaxError, is_name_letter, quoted_length};
pub use expression::{Expression, Scope, Specifier, Value};
pub use instruction::{Parsed, parse_instruction};
pub use operand::parse_register;

type Result<T> = std::result::Result<T, SyntaxError>;
