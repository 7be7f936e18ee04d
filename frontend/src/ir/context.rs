//! The interning tables of a module. Adding takes a lock; reading takes none.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::{Attachment, Attribute, CallInfo, ConstantData, DataLayout, Metadata, MetadataData, TypeData, TypeLayout};

/// Numbers distinct keys. The stored entry may carry more than the key.
pub(super) struct Interner<Key, Entry = Key> {
    pub(super) entries: boxcar::Vec<Entry>,
    ids: Mutex<FxHashMap<Key, u32>>,
}

impl<Key: Hash + Eq, Entry> Interner<Key, Entry> {
    fn new() -> Self {
        Interner { entries: boxcar::Vec::new(), ids: Mutex::default() }
    }

    pub(super) fn intern_with<Borrowed>(&self, key: &Borrowed, make: impl FnOnce() -> (Key, Entry)) -> u32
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
    pub(super) fn get(&self, id: u32) -> &Entry {
        &self.entries[id as usize]
    }
}

impl<Key: Hash + Eq + Clone> Interner<Key> {
    pub(super) fn intern(&self, key: &Key) -> u32 {
        self.intern_with(key, || (key.clone(), key.clone()))
    }
}

impl<Item: Hash + Eq + Clone> Interner<Box<[Item]>> {
    pub(super) fn intern_slice(&self, items: &[Item]) -> u32 {
        self.intern_with(items, || (items.into(), items.into()))
    }
}

/// An interned string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

macro_rules! known_symbols {
    ($($name:ident = $text:literal),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum KnownSymbol { $($name),* }
        impl Symbol { $(pub const $name: Symbol = Symbol(KnownSymbol::$name as u32);)* }
        const KNOWN_SYMBOLS: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    EMPTY = "",
    DBG = "dbg",
    RANGE = "range",
    FPMATH = "fpmath",
    INVARIANT_LOAD = "invariant.load",
    NONTEMPORAL = "nontemporal",
    NO_CLOBBER = "amdgpu.noclobber",
    ALIGN = "align",
    BYREF = "byref",
    BYVAL = "byval",
    SRET = "sret",
    INREG = "inreg",
    SIGNEXT = "signext",
    ZEROEXT = "zeroext",
    NOALIAS = "noalias",
    READONLY = "readonly",
    READNONE = "readnone",
    MEMORY = "memory",
    CONVERGENT = "convergent",
    TBAA = "tbaa",
    ALIAS_SCOPE = "alias.scope",
}

pub(super) struct TypeEntry {
    pub(super) data: TypeData,
    pub(super) layout: OnceLock<TypeLayout>,
    pub(super) without_pointees: OnceLock<super::Type>,
}

/// Owns everything that is interned. Each kind's methods are in that kind's file.
pub struct Context {
    symbols: Interner<Box<str>>,
    pub(super) types: Interner<TypeData, TypeEntry>,
    pub(super) constants: Interner<ConstantData>,
    pub(super) attribute_sets: Interner<Box<[Attribute]>>,
    pub(super) call_sites: Interner<CallInfo>,
    pub(super) attachments: Interner<Box<[Attachment]>>,
    pub(super) metadata: Interner<MetadataData, OnceLock<MetadataData>>,
    pub(super) data_layout: DataLayout,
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
