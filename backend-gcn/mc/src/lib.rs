//! The machine-code layer, as in LLVM's MC: the assembler, the disassembler, the ELF writer and the linker.
//! Knows nothing of IR or of machine IR.

mod assemble;
mod disassemble;
pub mod features;
mod link;
pub mod object;
mod triple;

pub use assemble::{
    Assembled, AssemblerOptions, AssemblyError, Definitions, Fragment, OutputKind, Preamble, ReadFile, SourcePlace,
    assemble, assemble_fragment, parse_bundles, parse_instructions, parse_integer, read_preamble, register_named,
};
pub use disassemble::{disassemble, list_bytes, target_of_file};
pub use link::{ASSUMED_DYNAMIC_STACK_BYTES, Relocatable, global_symbols, is_relocatable, link};
pub use triple::{System, check_triple, check_triple_suits};
