//! The context: the tables in which a module interns its types, constants, names, attributes and metadata.
//!
//! Adding an entry takes a lock and reading one takes none, so passes on different functions can share the context.
//! Each submodule has the methods for one kind of entry.

mod attributes;
mod constants;
mod debug;
mod layout;
mod metadata;
mod types;

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock, PoisonError};

pub use debug::{DebugLocation, DebugScope, InlinedLocations, debug_keyword_value};
use rustc_hash::FxHashMap;

use super::layout::TypeLayout;
use super::symbol::KNOWN_SYMBOLS;

use super::{
    Attachment, Attribute, CallInfo, ConstantData, DataLayout, Metadata, MetadataData, Symbol, Type, TypeData,
};

/// Gives each distinct key a number. The stored entry may carry more than the key.
struct Interner<Key, Entry = Key> {
    entries: boxcar::Vec<Entry>,
    ids: Mutex<FxHashMap<Key, u32>>,
}

impl<Key: Hash + Eq, Entry> Interner<Key, Entry> {
    fn new() -> Self {
        Interner { entries: boxcar::Vec::new(), ids: Mutex::default() }
    }

    fn intern_with<Borrowed>(&self, key: &Borrowed, make: impl FnOnce() -> (Key, Entry)) -> u32
    where
        Key: Borrow<Borrowed>,
        Borrowed: Hash + Eq + ?Sized,
    {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(key) {
            return id;
        }
        let (key, entry) = make();
        let id = self.entries.push(entry) as u32;
        ids.insert(key, id);
        id
    }

    #[inline]
    fn get(&self, id: u32) -> &Entry {
        &self.entries[id as usize]
    }
}

impl<Key: Hash + Eq + Clone> Interner<Key> {
    fn intern(&self, key: &Key) -> u32 {
        self.intern_with(key, || (key.clone(), key.clone()))
    }
}

impl<Item: Hash + Eq + Clone> Interner<Box<[Item]>> {
    fn intern_slice(&self, items: &[Item]) -> u32 {
        self.intern_with(items, || (items.into(), items.into()))
    }
}

/// A type, with the facts about it that are computed on first use.
struct TypeEntry {
    data: TypeData,
    layout: OnceLock<TypeLayout>,
    without_pointees: OnceLock<Type>,
}

/// Owns everything that is interned.
pub struct Context {
    symbols: Interner<Box<str>>,
    types: Interner<TypeData, TypeEntry>,
    constants: Interner<ConstantData>,
    attribute_sets: Interner<Box<[Attribute]>>,
    call_sites: Interner<CallInfo>,
    attachments: Interner<Box<[Attachment]>>,
    metadata: Interner<MetadataData, OnceLock<MetadataData>>,
    data_layout: DataLayout,
}

impl Default for Context {
    fn default() -> Context {
        let context = Context {
            symbols: Interner::new(),
            types: Interner::new(),
            constants: Interner::new(),
            attribute_sets: Interner::new(),
            call_sites: Interner::new(),
            attachments: Interner::new(),
            metadata: Interner::new(),
            data_layout: DataLayout::amdgcn(),
        };
        // The entries that have constant handles, such as `Type::I32`, must be interned first and in order.
        for text in KNOWN_SYMBOLS {
            context.symbol(text);
        }
        context.intern_common_types();
        context.intern_common_constants();
        context.attribute_set(&[]);
        context.call_site(&CallInfo::default());
        context.attachment_list(&[]);
        let empty = context.metadata(MetadataData::Tuple { distinct: false, operands: Box::default() });
        debug_assert_eq!(empty, Metadata::EMPTY_TUPLE);
        context
    }
}

impl Context {
    pub fn symbol(&self, text: &str) -> Symbol {
        Symbol(self.symbols.intern_with(text, || (text.into(), text.into())))
    }

    #[inline]
    pub fn text(&self, symbol: Symbol) -> &str {
        self.symbols.get(symbol.0)
    }
}
