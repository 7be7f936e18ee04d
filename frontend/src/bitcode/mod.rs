//! The reader of LLVM's bitcode, versions 14 to 22.
//!
//! Opening a file reads its types and attributes and notes where the rest lies. A global, with the body, constants and
//! metadata that it needs, is read when it is asked for. Typed pointers become opaque, and debug information is cut
//! down to line tables. As with text, the verifier must run before the result is trusted.

mod attributes;
mod codes;
mod constants;
mod debug_nodes;
mod function;
mod globals;
mod instructions;
mod metadata;
mod stream;
mod types;

use rustc_hash::FxHashMap;

use crate::escape::string_from_bytes;
use crate::ir::{Attributes, DataLayout, GlobalId, Module, Symbol, Type};
use crate::{Diagnostic, Position, Result};
use constants::ValueEntry;
use globals::GlobalEntry;
use metadata::MetadataEntry;
use stream::{BlockInfo, Cursor, Entry, RawBlock};

const MAGIC: &[u8] = b"BC\xC0\xDE";
const WRAPPER_MAGIC: &[u8] = b"\xDE\xC0\x17\x0B";

/// The ids of the blocks that are read.
mod block {
    pub(super) const INFO: u64 = 0;
    pub(super) const MODULE: u64 = 8;
    pub(super) const ATTRIBUTE_LISTS: u64 = 9;
    pub(super) const ATTRIBUTE_GROUPS: u64 = 10;
    pub(super) const CONSTANTS: u64 = 11;
    pub(super) const FUNCTION: u64 = 12;
    pub(super) const VALUE_NAMES: u64 = 14;
    pub(super) const METADATA: u64 = 15;
    pub(super) const ATTACHMENTS: u64 = 16;
    pub(super) const TYPES: u64 = 17;
    pub(super) const BUNDLE_TAGS: u64 = 21;
    pub(super) const METADATA_KINDS: u64 = 22;
    pub(super) const STRING_TABLE: u64 = 23;
    pub(super) const SYNC_SCOPES: u64 = 26;
}

pub(crate) fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(MAGIC) || source.starts_with(WRAPPER_MAGIC)
}

#[cold]
fn damaged<T>(why: impl std::fmt::Display) -> Result<T> {
    Err(Diagnostic::new(Position::NONE, format!("the bitcode is damaged: {why}")))
}

#[cold]
fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Diagnostic::unsupported(Position::NONE, what))
}

/// An entry of one of the file's tables. `what` names the table in the error.
fn lookup<'t, T>(table: &'t [T], index: u64, what: &str) -> Result<&'t T> {
    let entry = usize::try_from(index).ok().and_then(|index| table.get(index));
    entry.map_or_else(|| damaged(format_args!("there is no {what} number {index}")), Ok)
}

/// As [`lookup`], where the numbers start at 1 and 0 means none.
fn lookup_optional<'t, T>(table: &'t [T], number: u64, what: &str) -> Result<Option<&'t T>> {
    number.checked_sub(1).map(|index| lookup(table, index, what)).transpose()
}

/// The string whose bytes are a record's operands.
fn text(characters: &[u64]) -> String {
    string_from_bytes(&characters.iter().map(|&character| character as u8).collect::<Vec<_>>())
}

/// An open bitcode file, and the part of its module that has been read.
pub(crate) struct Reader<'a> {
    pub(crate) module: Module,
    info: BlockInfo,
    /// The module block, for reading a global's record again.
    records: Cursor<'a>,
    /// The string table, which holds the names of the globals.
    strings: &'a [u8],
    types: Vec<Type>,
    attribute_lists: Vec<Attributes>,
    sections: Vec<Symbol>,
    bundle_tags: Vec<Symbol>,
    sync_scopes: Vec<Symbol>,
    metadata_kinds: FxHashMap<u64, Symbol>,
    /// The globals, which take the first value numbers.
    globals: Vec<GlobalEntry<'a>>,
    /// The index in `globals` of each definition that other modules can see, by name.
    exports: FxHashMap<&'a [u8], u32>,
    /// For each global of `module`, its index in `globals`, or `None` once it is loaded.
    unloaded: Vec<Option<u32>>,
    /// The function blocks, in the order of the functions that they define.
    bodies: Vec<RawBlock<'a>>,
    /// The values after the globals: the module's constants, then those of the function being read.
    values: Vec<ValueEntry<'a>>,
    metadata: Vec<MetadataEntry<'a>>,
    named_metadata: Vec<(Symbol, Vec<u64>)>,
    /// Pairs of a kind and a node, for globals that have no body to hold them.
    global_attachments: FxHashMap<u64, Vec<u64>>,
}

/// Reads a whole module.
pub(crate) fn read(source: &[u8]) -> Result<Module> {
    let mut reader = Reader::open(source)?;
    for global in reader.declare_all()? {
        reader.load(global)?;
    }
    reader.read_named_metadata()?;
    Ok(reader.module)
}

/// Finds the module block and the string table.
fn top_level(source: &[u8]) -> Result<(RawBlock<'_>, &[u8])> {
    let word = |at: usize| Some(u32::from_le_bytes(*source.get(at..)?.first_chunk()?) as usize);
    // The wrapper's header has the offset of the bitcode at byte 8, and its length at byte 12.
    let unwrapped = || source.get(word(8)?..)?.get(..word(12)?);
    let stream = if source.starts_with(WRAPPER_MAGIC) { unwrapped() } else { Some(source) };
    let Some(stream) = stream.and_then(|stream| stream.strip_prefix(MAGIC)) else {
        return damaged("its wrapper holds no bitcode");
    };
    let mut cursor = Cursor::top_level(stream);
    let (mut module, mut strings) = (None, None);
    // Some archivers pad the end.
    while cursor.remaining_bits() > 64 {
        let Entry::Block(found) = cursor.next()? else { break };
        match found.id {
            block::MODULE if module.is_some() => return unsupported("a bitcode file of several modules"),
            block::MODULE => module = Some(found),
            block::STRING_TABLE => {
                strings = Cursor::new(found, &BlockInfo::default()).next_record()?.map(|record| record.blob);
            }
            _ => {}
        }
    }
    match (module, strings) {
        (Some(module), Some(strings)) => Ok((module, strings)),
        (Some(_), None) => damaged("it has no string table, or is older than LLVM 5"),
        _ => damaged("it holds no module"),
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn open(source: &'a [u8]) -> Result<Reader<'a>> {
        let (module, strings) = top_level(source)?;
        let mut reader = Reader {
            module: Module::default(),
            info: BlockInfo::default(),
            records: Cursor::new(module, &BlockInfo::default()),
            strings,
            types: Vec::new(),
            attribute_lists: Vec::new(),
            sections: Vec::new(),
            bundle_tags: Vec::new(),
            sync_scopes: Vec::new(),
            metadata_kinds: FxHashMap::default(),
            globals: Vec::new(),
            exports: FxHashMap::default(),
            unloaded: Vec::new(),
            bodies: Vec::new(),
            values: Vec::new(),
            metadata: Vec::new(),
            named_metadata: Vec::new(),
            global_attachments: FxHashMap::default(),
        };
        let mut groups = attributes::Groups::default();
        loop {
            match reader.records.next()? {
                Entry::Block(found) => reader.module_block(found, &mut groups)?,
                Entry::Record(bit_offset) => reader.module_record(bit_offset)?,
                Entry::End => break,
            }
        }
        reader.index_globals()?;
        Ok(reader)
    }

    /// The definition of `name`, if the file has one that other modules can see. It is not loaded yet.
    pub(crate) fn find_definition(&mut self, name: &str) -> Result<Option<GlobalId>> {
        self.exports.get(name.as_bytes()).copied().map(|index| self.declare(index as usize)).transpose()
    }

    /// The names of the definitions that are not local, in no particular order.
    pub fn exported_names(&self) -> impl Iterator<Item = String> {
        self.exports.keys().map(|name| String::from_utf8_lossy(name).into_owned())
    }

    fn ty(&self, index: u64) -> Result<Type> {
        lookup(&self.types, index, "type").copied()
    }

    fn symbol(&self, characters: &[u64]) -> Symbol {
        self.module.declarations.symbol(&text(characters))
    }

    fn module_block(&mut self, found: RawBlock<'a>, groups: &mut attributes::Groups) -> Result<()> {
        if found.id == block::FUNCTION {
            self.bodies.push(found);
            return Ok(());
        }
        let mut cursor = Cursor::new(found, &self.info);
        match found.id {
            block::INFO => self.info = stream::read_block_info(found)?,
            block::TYPES => self.read_types(cursor)?,
            block::ATTRIBUTE_GROUPS => self.read_attribute_groups(cursor, groups)?,
            block::ATTRIBUTE_LISTS => self.read_attribute_lists(cursor, groups)?,
            block::CONSTANTS => self.index_constants(cursor)?,
            block::METADATA => self.index_metadata(cursor)?,
            block::BUNDLE_TAGS => self.bundle_tags = self.read_names(cursor)?,
            block::SYNC_SCOPES => self.sync_scopes = self.read_names(cursor)?,
            block::METADATA_KINDS => {
                while let Some(record) = cursor.next_record()? {
                    self.metadata_kinds.insert(record.get(0), self.symbol(record.operands_from(1)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_names(&self, mut cursor: Cursor<'a>) -> Result<Vec<Symbol>> {
        let mut names = Vec::new();
        while let Some(record) = cursor.next_record()? {
            names.push(self.symbol(&record.operands));
        }
        Ok(names)
    }

    fn module_record(&mut self, bit_offset: usize) -> Result<()> {
        const VERSION: u64 = 1;
        const TRIPLE: u64 = 2;
        const DATA_LAYOUT: u64 = 3;
        const ASSEMBLY: u64 = 4;
        const SECTION_NAME: u64 = 5;
        const SOURCE_FILENAME: u64 = 16;
        let record = &self.records.record;
        let module = &mut self.module.declarations;
        match record.code {
            // Version 2 is the one with relative value numbers and a string table.
            VERSION if record.get(0) != 2 => return unsupported(format_args!("bitcode version {}", record.get(0))),
            TRIPLE => module.triple = Some(text(&record.operands)),
            DATA_LAYOUT if !record.operands.is_empty() => {
                let layout = text(&record.operands);
                let Some(parsed) = DataLayout::parse(&layout) else { return damaged("its data layout is malformed") };
                module.context.set_data_layout(parsed);
                module.data_layout_text = Some(layout);
            }
            ASSEMBLY => {
                module.module_asm.extend(text(&record.operands).lines().map(|line| (line.to_owned(), Position::NONE)))
            }
            SECTION_NAME => self.sections.push(module.symbol(&text(&record.operands))),
            SOURCE_FILENAME => module.source_filename = Some(text(&record.operands)),
            _ => self.note_global(bit_offset)?,
        }
        Ok(())
    }
}
