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

    /// Whether the body of any macro holds one of these lower-case words.
    pub fn macros_mention(&self, words: &[&str]) -> bool {
        let mut bodies = self.macros.values().flatten().map(|entry| entry.definition.body.to_ascii_lowercase());
        bodies.any(|body| words.iter().any(|word| body.contains(word)))
    }

    /// Whether a symbol has a number in `earlier`, and another one here.
    pub fn differs_from(&self, earlier: &Definitions, name: &str) -> bool {
        earlier.numbers.get(name).is_some_and(|number| self.numbers.get(name) != Some(number))
    }

    pub fn expansion_count(&self) -> u64 {
        self.expansion_count
    }

    /// An empty set of definitions that goes on in the same mode and with the same count.
    pub(super) fn continued(&self) -> Definitions {
        Definitions { is_alternate: self.is_alternate, expansion_count: self.expansion_count, ..Definitions::default() }
    }

    pub(super) fn adds_nothing_to(&self, earlier: &Definitions) -> bool {
        self.macros.is_empty()
            && self.is_alternate == earlier.is_alternate
            && self.numbers.iter().all(|(name, number)| earlier.numbers.get(name) == Some(number))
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
