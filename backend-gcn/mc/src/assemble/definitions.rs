//! Macros, and what one piece of assembly in a module leaves defined for the next.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::buffers::BodyPlace;

/// Finds and reads the file that `.include` or `.incbin` names. It is given that name, and the name of the file that
/// the directive is in. It returns the name to call the file by, and the contents, or else a message.
pub type ReadFile = dyn Fn(&str, &str) -> Result<(String, Vec<u8>), String> + Send + Sync;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    Optional,
    Required,
    /// It takes all the rest of the line.
    Variadic,
}

pub struct Parameter {
    pub name: String,
    pub kind: ParameterKind,
    pub default: String,
}

pub struct Macro {
    pub name: Arc<str>,
    pub parameters: Vec<Parameter>,
    /// The index of each parameter by its name.
    pub indices: FxHashMap<String, usize>,
    pub body: String,
}

/// A macro under its name.
#[derive(Clone)]
pub struct MacroEntry {
    pub definition: Arc<Macro>,
    /// Where the body stands, if it is in the text that is being assembled.
    pub place: Option<BodyPlace>,
    pub expansion_count: u64,
}

/// The macros and the constants that are in force at the start of a piece of assembly.
#[derive(Clone, Default)]
pub struct Definitions {
    /// The macros by name. `None` stands for one that has been purged.
    pub(super) macros: FxHashMap<Arc<str>, Option<MacroEntry>>,
    pub(super) numbers: FxHashMap<String, i64>,
    /// Whether `.altmacro` is on.
    pub(super) is_alternate: bool,
    /// How many macros have been expanded.
    pub(super) expansion_count: u64,
    /// Without this, `.include` and `.incbin` are errors.
    pub(super) read_file: Option<Arc<ReadFile>>,
}

impl Definitions {
    pub fn new(read_file: Option<Arc<ReadFile>>) -> Definitions {
        Definitions { read_file, ..Definitions::default() }
    }

    /// Sets a symbol, as `--defsym` does.
    pub fn set(&mut self, name: &str, value: i64) {
        self.numbers.insert(name.to_owned(), value);
    }

    /// An empty set of definitions that goes on in the same mode and with the same count.
    pub(super) fn continued(&self) -> Definitions {
        Definitions { is_alternate: self.is_alternate, expansion_count: self.expansion_count, ..Definitions::default() }
    }

    pub(super) fn adds_nothing_to(&self, earlier: &Definitions) -> bool {
        self.macros.is_empty() && self.is_alternate == earlier.is_alternate && self.changed_number(earlier).is_none()
    }

    /// A symbol that has another number here than in `earlier`, or that is new here.
    fn changed_number(&self, earlier: &Definitions) -> Option<&String> {
        self.numbers.keys().find(|&name| self.numbers.get(name) != earlier.numbers.get(name))
    }

    /// Takes over what a piece of assembly has defined.
    pub(super) fn absorb(&mut self, changes: Definitions) {
        let without_place = |entry| MacroEntry { place: None, ..entry };
        self.macros.extend(changes.macros.into_iter().map(|(name, entry)| (name, entry.map(without_place))));
        self.numbers.extend(changes.numbers);
        self.is_alternate = changes.is_alternate;
        self.expansion_count = changes.expansion_count;
    }
}
