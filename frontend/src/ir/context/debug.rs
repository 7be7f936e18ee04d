//! Debug locations: the source line that a `!DILocation` names, and the chain of calls through which it was inlined.

use crate::escape::{string_from_bytes, unescape};
use crate::ir::{Context, Metadata, MetadataData};

/// The most locations that are read from one inlining chain. When code with a chain this long is inlined again, it gets
/// just the location of that call.
const MAX_INLINING_DEPTH: usize = 32;

/// The most lexical blocks that are passed in search of their function. Damaged input may have a cycle of them.
const MAX_SCOPE_DEPTH: usize = 256;

/// What a `!DILocation` says.
pub struct DebugLocation {
    /// A `!DIFile`.
    pub file: Metadata,
    pub line: u32,
    pub column: u32,
}

impl Context {
    /// Reads a location. Returns `None` if the node is not a location, or its scope has no file.
    pub fn debug_location(&self, node: Metadata) -> Option<DebugLocation> {
        let number = |label| self.literal_field(node, label).and_then(|text| text.parse().ok()).unwrap_or(0);
        let file = self.field(self.field(node, "scope")?, "file")?;
        Some(DebugLocation { file, line: number("line"), column: number("column") })
    }

    /// Makes a location at `line` of a file that has no name.
    pub fn line_location(&self, line: u32) -> Metadata {
        let node = |kind, fields: &[(&str, Metadata)]| {
            let fields = fields.iter().map(|&(label, value)| (self.symbol(label), value)).collect();
            self.metadata(MetadataData::Specialized { distinct: false, kind: self.symbol(kind), fields })
        };
        let literal = |text: &str| self.metadata(MetadataData::Literal(self.symbol(text)));
        let scope = node("DISubprogram", &[("file", node("DIFile", &[("filename", literal("\"-\""))]))]);
        node("DILocation", &[("line", literal(&line.to_string())), ("scope", scope)])
    }

    /// The location, then that of each call through which it was inlined, up to `MAX_INLINING_DEPTH` in all.
    pub fn inlining_chain(&self, node: Metadata) -> impl Iterator<Item = Metadata> {
        std::iter::successors(Some(node), |&node| self.field(node, "inlinedAt")).take(MAX_INLINING_DEPTH)
    }

    /// The location of a copy of the code at `original`, inlined at `call`.
    pub fn inlined_location(&self, original: Metadata, call: Metadata) -> Metadata {
        let chain: Vec<Metadata> = self.inlining_chain(original).collect();
        if chain.len() == MAX_INLINING_DEPTH {
            return call;
        }
        let label = self.symbol("inlinedAt");
        chain.into_iter().rfold(call, |outer, node| match self.metadata_data(node) {
            MetadataData::Specialized { kind, fields, .. } => {
                let fields =
                    fields.iter().copied().filter(|&(name, _)| name != label).chain([(label, outer)]).collect();
                self.metadata(MetadataData::Specialized { distinct: false, kind: *kind, fields })
            }
            _ => outer,
        })
    }

    /// The path of a `!DIFile`: its name, joined to its directory.
    pub fn debug_file_path(&self, file: Metadata) -> String {
        let [directory, name] = ["directory", "filename"].map(|label| self.string_field(file, label));
        std::path::Path::new(&directory).join(name).display().to_string()
    }

    /// The `!DISubprogram` in whose source a location lies.
    pub fn debug_subprogram(&self, location: Metadata) -> Option<Metadata> {
        let is_subprogram = |&node: &Metadata| match self.metadata_data(node) {
            MetadataData::Specialized { kind, .. } => self.text(*kind) == "DISubprogram",
            _ => false,
        };
        std::iter::successors(Some(location), |&node| self.field(node, "scope"))
            .take(MAX_SCOPE_DEPTH)
            .find(is_subprogram)
    }

    /// The name and the linkage name of a `!DISubprogram`. Either may be empty.
    pub fn debug_names(&self, subprogram: Metadata) -> [String; 2] {
        ["name", "linkageName"].map(|label| self.string_field(subprogram, label))
    }

    /// The text of a field that is a string, or nothing if there is none.
    fn string_field(&self, node: Metadata, label: &str) -> String {
        let escaped = self.literal_field(node, label).and_then(|text| text.strip_prefix('"')?.strip_suffix('"'));
        string_from_bytes(&unescape(escaped.unwrap_or_default().as_bytes()))
    }

    /// The field of a specialized node that has this label.
    fn field(&self, node: Metadata, label: &str) -> Option<Metadata> {
        let MetadataData::Specialized { fields, .. } = self.metadata_data(node) else { return None };
        fields.iter().find(|&&(name, _)| self.text(name) == label).map(|&(_, value)| value)
    }

    fn literal_field(&self, node: Metadata, label: &str) -> Option<&str> {
        match *self.metadata_data(self.field(node, label)?) {
            MetadataData::Literal(text) => Some(self.text(text)),
            _ => None,
        }
    }
}
