//! Assembles texts that are less than a file: inline assembly, module-level assembly, and single operands.

use std::sync::Arc;

use wavesmith_isa::parse::{Cursor, Expression};
use wavesmith_isa::{Bundle, CodeObjectVersion, Instruction, Target};

use super::definitions::Definitions;
use super::error::AssemblyError;
use super::options::{AssemblerOptions, OutputKind};
use super::symbols::Symbols;
use super::{Assembler, TEXT};
use crate::object::Object;

/// The most bytes that the macros of one piece of inline assembly may come to. Its instructions are all kept.
const MAX_FRAGMENT_EXPANSION: usize = 4 << 20;

/// Parses a text into its instructions. The halves of a VOPD pair come one after the other.
pub fn parse_instructions(text: &str, target: Target) -> Result<Vec<Instruction>, AssemblyError> {
    Ok(assemble_fragment(text, target, &mut Arc::default())?.instructions().collect())
}

/// Parses a text into bundles, which keep VOPD pairs and the addresses of NSA image instructions together.
pub fn parse_bundles(text: &str, target: Target) -> Result<Vec<Bundle>, AssemblyError> {
    Ok(assemble_fragment(text, target, &mut Arc::default())?.bundles)
}

/// The register that `name` spells, if it spells one and nothing else.
pub fn register_named(name: &str, target: Target) -> Option<wavesmith_isa::Register> {
    let mut cursor = Cursor::new(name);
    let mut symbols = Symbols::new(target, TEXT, Arc::default());
    wavesmith_isa::parse::parse_register(&mut cursor, &mut symbols).ok()?.filter(|_| cursor.is_at_end_of_line())
}

/// The value of a text that is one constant expression, such as `-0x10`.
pub fn parse_integer(text: &str) -> Option<i64> {
    let mut cursor = Cursor::new(text);
    let mut symbols = Symbols::new(Target::new(wavesmith_isa::Processor::generic()), TEXT, Arc::default());
    Expression::constant(&mut cursor, &mut symbols).ok().filter(|_| cursor.rest().is_empty())
}

/// A piece of inline assembly, assembled by itself.
pub struct Fragment {
    pub bundles: Vec<Bundle>,
    /// The assembled object, whose first section is `.text`.
    pub object: Object,
    /// The symbols with numbers that it has set or used.
    pub symbols: Vec<String>,
}

impl Fragment {
    /// The instructions. The halves of a VOPD pair come one after the other.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        self.bundles.iter().flat_map(Bundle::instructions).copied()
    }
}

/// Assembles a piece of inline assembly by itself. It sees `definitions`, and adds its own to them.
pub fn assemble_fragment(
    text: &str,
    target: Target,
    definitions: &mut Arc<Definitions>,
) -> Result<Fragment, AssemblyError> {
    let defaults = AssemblerOptions::new(Some(target), OutputKind::Relocatable);
    let options = AssemblerOptions {
        definitions: definitions.clone(),
        version: CodeObjectVersion::V6,
        expansion_limit: MAX_FRAGMENT_EXPANSION,
        ..defaults
    };
    let (mut assembler, result) = Assembler::run("<inline asm>", text, &options, true);
    let (object, _) = result.map_err(|error| assembler.buffers.locate(error))?;
    let bundles = assembler.bundles.take().unwrap_or_default();
    let symbols = assembler.symbols.numbers().map(|(name, _)| name).collect();
    drop(options);
    assembler.leave_definitions(definitions);
    Ok(Fragment { bundles, object, symbols })
}

/// What module-level assembly holds besides its definitions.
pub struct Preamble {
    /// Whether it has nothing but macros and numbers, so that it adds nothing to an object.
    pub is_empty: bool,
    /// Its `.amdgpu_metadata`, as MessagePack.
    pub metadata: Option<Vec<u8>>,
}

/// Reads module-level assembly, and adds its macros and numbers to `definitions`. It resolves no references, since they
/// may lead to the rest of the module.
pub fn read_preamble(
    text: &str,
    target: Target,
    definitions: &mut Arc<Definitions>,
) -> Result<Preamble, AssemblyError> {
    let options = AssemblerOptions {
        definitions: definitions.clone(),
        ..AssemblerOptions::new(Some(target), OutputKind::Nothing)
    };
    let mut assembler = Assembler::new("<module asm>", text, &options);
    assembler.read().map_err(|error| assembler.buffers.locate(error))?;
    let metadata = assembler.metadata.take();
    let has_contents = assembler.sections.values().any(|section| section.size > 0) || !assembler.fixups.is_empty();
    let is_empty = !has_contents && metadata.is_none() && assembler.symbols.are_only_numbers();
    assembler.leave_definitions(definitions);
    Ok(Preamble { is_empty, metadata })
}

impl Assembler {
    /// Adds what the text has defined to the definitions that it started with.
    fn leave_definitions(mut self, definitions: &mut Arc<Definitions>) {
        let mut changes = std::mem::take(&mut self.defined);
        changes.numbers.extend(self.symbols.numbers());
        // With the assembler gone, the definitions are copied only if the caller shares them.
        drop(self);
        if !changes.adds_nothing_to(definitions) {
            Arc::make_mut(definitions).absorb(changes);
        }
    }
}
