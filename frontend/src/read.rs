//! The entry point of the readers, which tells bitcode from text by the first bytes.

use crate::ir::Module;
use crate::limits::MAX_SOURCE_BYTES;
use crate::parse::parse_text;
use crate::{Diagnostic, Position, Result, bitcode};

/// Reads a module from text or bitcode. Call [`crate::verify()`] before trusting it.
pub fn parse(source: &[u8]) -> Result<Module> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Diagnostic::unsupported(Position::NONE, "an input of more than 1 GiB"));
    }
    if bitcode::is_bitcode(source) { bitcode::read(source) } else { parse_text(source) }
}
