//! Numbers the files that a module's debug locations name, before its functions go their own ways.

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Body, Declarations, Instruction, Metadata, Symbol};

use wavesmith_mc::object::SourceLine;

#[derive(Default)]
pub struct SourceLines {
    pub files: Vec<String>,
    file_numbers: FxHashMap<Metadata, u32>,
}

/// An instruction's `!dbg` node, or the empty tuple.
pub fn location_of(module: &Declarations, instruction: &Instruction) -> Metadata {
    module.attachment(instruction.metadata, Symbol::DBG).unwrap_or(Metadata::EMPTY_TUPLE)
}

impl SourceLines {
    pub fn add_files_of(&mut self, module: &Declarations, body: &Body) {
        for &inst in body.layout.iter().flat_map(|&block| &body[block].insts) {
            let Some(location) = module.debug_location(location_of(module, &body[inst])) else { continue };
            self.file_numbers.entry(location.file).or_insert_with(|| {
                self.files.push(module.debug_file_path(location.file));
                self.files.len() as u32 - 1
            });
        }
    }

    pub fn resolve(&self, module: &Declarations, node: Metadata) -> Option<SourceLine> {
        let location = module.debug_location(node)?;
        Some(SourceLine { file: *self.file_numbers.get(&location.file)?, line: location.line, column: location.column })
    }
}
