//! A code object before it is a file: sections, symbols and relocations.

mod arrays;
mod code_end;
mod debug;
mod facts;
mod file;
mod lines;
mod loadable;
mod relocatable;

use cranelift_entity::{PrimaryMap, entity_impl};

pub(crate) use arrays::{DSO_HANDLE, FunctionArray};
pub use code_end::CodeEnd;
pub use debug::DebugSection;
pub use facts::FunctionFacts;
pub use lines::{
    DWARF_ENCODING, LineRow, SourceLine, add_line_file, add_line_sequence, dwarf_file_name, new_line_program,
};

/// The most bytes of data and padding that a file may be asked to hold, so that a short input cannot take all memory.
pub const MAX_STORED_BYTES: u64 = 1 << 27;
pub const MAX_ALIGNMENT: u64 = 1 << 24;
/// The limit on the size of a zeroed section, which takes no room in the file.
pub const MAX_ZEROED_BYTES: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SectionId(u32);
entity_impl!(SectionId);

impl SectionId {
    pub const FIRST: SectionId = SectionId(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId);

pub struct Object {
    /// The `e_flags` of the ELF header, which name the target.
    pub flags: u32,
    pub abi_version: u8,
    pub sections: PrimaryMap<SectionId, Section>,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    /// The metadata, as MessagePack.
    pub metadata: Option<Vec<u8>>,
}

/// The kinds of section, in the order in which a loadable file holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SectionKind {
    ReadOnly,
    Code,
    Writable,
    /// A section such as `.bss`, which takes no room in the file.
    Zeroed,
    /// A section that is not loaded.
    Debug,
}

pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    pub alignment: u64,
    /// The contents, which are empty for a zeroed section.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    /// One of `R_AMDGPU_*`.
    pub kind: u32,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    /// The section and the offset in it, unless the symbol is undefined.
    pub place: Option<(SectionId, u64)>,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Untyped,
    Function,
    Data,
    Section,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

/// Why an object cannot be written.
#[derive(Debug)]
pub enum ObjectError {
    Undefined(SymbolId),
    Other(String),
}

impl From<object::write::Error> for ObjectError {
    fn from(error: object::write::Error) -> Self {
        ObjectError::Other(error.to_string())
    }
}

/// `s_nop 0`, which pads code.
const CODE_PADDING: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

impl Section {
    pub fn new(name: &str, kind: SectionKind) -> Section {
        Section { name: name.to_owned(), kind, alignment: 1, bytes: Vec::new(), size: 0, relocations: Vec::new() }
    }

    /// Pads to a multiple of `alignment`, and returns the new size.
    pub fn align(&mut self, alignment: u64) -> u64 {
        self.alignment = self.alignment.max(alignment);
        let padding = self.size.next_multiple_of(alignment) - self.size;
        if self.kind == SectionKind::Code {
            self.append_zeros(padding % 4);
            self.append_copies(&CODE_PADDING, padding as usize / 4);
        } else {
            self.append_zeros(padding);
        }
        self.size
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.size += bytes.len() as u64;
    }

    /// Appends `count` copies of `pattern`. It doubles what it has written, which is fast even in a debug build.
    pub(crate) fn append_copies(&mut self, pattern: &[u8], count: usize) {
        let start = self.bytes.len();
        let end = self.bytes.len() + pattern.len() * count;
        self.bytes.extend_from_slice(&pattern[..pattern.len().min(end - start)]);
        while self.bytes.len() < end {
            self.bytes.extend_from_within(start..self.bytes.len().min(start + end - self.bytes.len()));
        }
        self.size += (end - start) as u64;
    }

    pub fn append_zeros(&mut self, count: u64) {
        self.size += count;
        if self.kind != SectionKind::Zeroed {
            self.bytes.resize(self.size as usize, 0);
        }
    }
}
