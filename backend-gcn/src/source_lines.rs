//! Maps debug locations to the files and lines of the line table.
//!
//! The files are numbered before the functions are compiled in parallel, so the numbers do not depend on the threads.

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Body, Declarations, Instruction, Metadata, Symbol};
use wavesmith_mc::object::{SourceLine, dwarf_file_name};

#[derive(Clone, Default)]
pub struct SourceLines {
    /// The path of each file, by its number.
    pub files: Vec<String>,
    /// The number of each `DIFile` node.
    file_numbers: FxHashMap<Metadata, u32>,
    path_numbers: FxHashMap<String, u32>,
}

/// An instruction's `!dbg` node, or the empty tuple if it has none.
pub fn location_of(module: &Declarations, instruction: &Instruction) -> Metadata {
    module.attachment(instruction.metadata, Symbol::DBG).unwrap_or(Metadata::EMPTY_TUPLE)
}

impl SourceLines {
    /// Numbers the files that the debug locations of a body name.
    pub fn add_files_of(&mut self, module: &Declarations, body: &Body) {
        for &inst in body.layout.iter().flat_map(|&block| &body[block].insts) {
            if let Some(location) = module.debug_location(location_of(module, &body[inst])) {
                self.add_file(module, location.file);
            }
        }
    }

    /// The number of a `!DIFile`. Those with equal paths share one.
    pub fn add_file(&mut self, module: &Declarations, file: Metadata) -> u32 {
        *self.file_numbers.entry(file).or_insert_with(|| {
            *self.path_numbers.entry(dwarf_file_name(&module.debug_file_path(file))).or_insert_with_key(|path| {
                self.files.push(path.clone());
                self.files.len() as u32 - 1
            })
        })
    }

    /// The line that a `!dbg` node names, or `None` if the node is no location or its file has no number.
    pub fn resolve(&self, module: &Declarations, node: Metadata) -> Option<SourceLine> {
        let location = module.debug_location(node)?;
        Some(SourceLine { file: *self.file_numbers.get(&location.file)?, line: location.line, column: location.column })
    }
}
