//! Reads the fields of debug metadata, which is kept as it was written and may be malformed in any way.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::escape::{string_from_bytes, unescape};
use crate::ir::{ConstantKind, Context, Metadata, MetadataData};

/// The most locations that are read from one inlining chain. When code with a chain this long is inlined again, it gets
/// just the location of that call.
const MAX_INLINING_DEPTH: usize = 32;

/// The most links that are followed from a scope to its parent, or from a type to its base. Damaged input may have a
/// cycle of them.
const MAX_CHAIN_LENGTH: usize = 256;

/// The names for numbers that are LLVM's own, and those of its flags that DWARF has attributes for.
#[rustfmt::skip]
const LLVM_KEYWORDS: [(&str, u64); 22] = [
    ("false", 0), ("true", 1), ("DW_OP_LLVM_fragment", 0x1000),
    ("DIFlagPrivate", 1), ("DIFlagProtected", 2), ("DIFlagPublic", 3), ("DIFlagFwdDecl", 1 << 2),
    ("DIFlagVirtual", 1 << 5), ("DIFlagArtificial", 1 << 6), ("DIFlagExplicit", 1 << 7), ("DIFlagPrototyped", 1 << 8),
    ("DIFlagObjectPointer", 1 << 10), ("DIFlagVector", 1 << 11), ("DIFlagStaticMember", 1 << 12),
    ("DIFlagExportSymbols", 1 << 15), ("DIFlagBitField", 1 << 19), ("DIFlagNoReturn", 1 << 20),
    ("DIFlagEnumClass", 1 << 24),
    ("DISPFlagVirtual", 1), ("DISPFlagPureVirtual", 2), ("DISPFlagLocalToUnit", 1 << 2), ("DISPFlagDefinition", 1 << 3),
];

/// The number that a keyword of debug metadata stands for.
pub fn debug_keyword_value(keyword: &str) -> Option<u64> {
    static VALUES: LazyLock<FxHashMap<&str, u64>> = LazyLock::new(|| {
        let names_of = |number: u8| {
            let wide = u16::from(number);
            let tag = gimli::DwTag(wide).static_string();
            let language = gimli::DwLang(wide).static_string();
            [tag, language, gimli::DwAte(number).static_string(), gimli::DwOp(number).static_string()]
        };
        let standard = (0..=u8::MAX).flat_map(|n| names_of(n).into_iter().flatten().map(move |name| (name, n.into())));
        let templates = [gimli::DW_TAG_GNU_template_template_param, gimli::DW_TAG_GNU_template_parameter_pack];
        let templates = templates.into_iter().filter_map(|tag| Some((tag.static_string()?, tag.0.into())));
        standard.chain(templates).chain(LLVM_KEYWORDS).collect()
    });
    VALUES.get(keyword).copied()
}

/// What a `!DILocation` says.
pub struct DebugLocation {
    /// A `!DIFile`.
    pub file: Metadata,
    pub line: u32,
    pub column: u32,
}

/// A subprogram or a lexical block, in one inlined copy of its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugScope {
    pub node: Metadata,
    /// The location of the call, unless the code is the function's own.
    pub inlined_at: Option<Metadata>,
}

impl Context {
    /// Reads a location. Returns `None` if the node is not a location, or its scope has no file.
    pub fn debug_location(&self, node: Metadata) -> Option<DebugLocation> {
        let number = |label| self.debug_number(node, label).and_then(|number| number.try_into().ok()).unwrap_or(0);
        let file = self.debug_field(self.debug_field(node, "scope")?, "file")?;
        Some(DebugLocation { file, line: number("line"), column: number("column") })
    }

    /// Makes a location at `line` of a file that has no name.
    pub fn line_location(&self, line: u32) -> Metadata {
        let file = self.debug_node("DIFile", &[("filename", self.debug_literal("\"-\""))]);
        let scope = self.debug_node("DISubprogram", &[("file", file)]);
        self.debug_node("DILocation", &[("line", self.debug_literal(&line.to_string())), ("scope", scope)])
    }

    pub(crate) fn debug_node(&self, kind: &str, fields: &[(&str, Metadata)]) -> Metadata {
        let fields = fields.iter().map(|&(label, value)| (self.symbol(label), value)).collect();
        self.metadata(MetadataData::Specialized { distinct: false, kind: self.symbol(kind), fields })
    }

    pub(crate) fn debug_literal(&self, text: &str) -> Metadata {
        self.metadata(MetadataData::Literal(self.symbol(text)))
    }

    /// The location, then that of each call through which it was inlined, up to `MAX_INLINING_DEPTH` in all.
    pub fn inlining_chain(&self, node: Metadata) -> impl Iterator<Item = Metadata> {
        std::iter::successors(Some(node), |&node| self.debug_field(node, "inlinedAt")).take(MAX_INLINING_DEPTH)
    }

    /// The lexical blocks around a location or a local variable from the inside out, and then its subprogram.
    pub fn lexical_scopes(&self, node: Metadata) -> impl Iterator<Item = Metadata> {
        let parent = |&node: &Metadata| self.debug_field(node, "scope").filter(|_| !self.is_subprogram(node));
        let scopes = std::iter::successors(self.debug_field(node, "scope"), parent).take(MAX_CHAIN_LENGTH);
        scopes.filter(|&scope| matches!(self.debug_kind(scope), "DILexicalBlock" | "DISubprogram"))
    }

    /// All the scopes that a location lies in, from the inside out and through the calls that it was inlined at.
    pub fn debug_scopes(&self, location: Metadata) -> impl Iterator<Item = DebugScope> {
        self.inlining_chain(location).flat_map(|location| {
            let inlined_at = self.debug_field(location, "inlinedAt");
            self.lexical_scopes(location).map(move |node| DebugScope { node, inlined_at })
        })
    }

    pub fn is_subprogram(&self, node: Metadata) -> bool {
        self.debug_kind(node) == "DISubprogram"
    }

    /// The path of a `!DIFile`: its name, joined to its directory.
    pub fn debug_file_path(&self, file: Metadata) -> String {
        let [directory, name] = ["directory", "filename"].map(|label| self.debug_string(file, label));
        std::path::Path::new(&directory).join(name).display().to_string()
    }

    /// The type of a variable or a member, and then the base of each typedef and qualifier.
    pub fn debug_type_chain(&self, node: Metadata) -> impl Iterator<Item = Metadata> {
        let base = |&node: &Metadata| self.debug_field(node, "type").or_else(|| self.debug_field(node, "baseType"));
        std::iter::successors(base(&node), base).take(MAX_CHAIN_LENGTH)
    }

    /// The size of a variable in bytes, if its type has one.
    pub fn debug_variable_size(&self, variable: Metadata) -> Option<u64> {
        let is_array = |ty| self.debug_number(ty, "tag") == Some(gimli::DW_TAG_array_type.0.into());
        let size = |ty| self.debug_number(ty, "size").filter(|&bits| bits > 0);
        let sized = self.debug_type_chain(variable).find(|&ty| size(ty).is_some() || is_array(ty))?;
        Some(u64::try_from(size(sized)?).ok()?.div_ceil(8))
    }

    /// The kind of a specialized node, such as `DIFile`, or nothing for other metadata.
    pub fn debug_kind(&self, node: Metadata) -> &str {
        if let MetadataData::Specialized { kind, .. } = *self.metadata_data(node) { self.text(kind) } else { "" }
    }

    /// The field of a specialized node that has this label, unless it is null.
    pub fn debug_field(&self, node: Metadata, label: &str) -> Option<Metadata> {
        let MetadataData::Specialized { fields, .. } = self.metadata_data(node) else { return None };
        let &(_, value) = fields.iter().find(|&&(name, _)| self.text(name) == label)?;
        match *self.metadata_data(value) {
            MetadataData::Null => None,
            MetadataData::Literal(text) if self.text(text) == "null" => None,
            _ => Some(value),
        }
    }

    /// The operands of a field that is a tuple.
    pub fn debug_list(&self, node: Metadata, label: &str) -> &[Metadata] {
        self.debug_field(node, label).map_or(&[], |list| self.metadata_operands(list))
    }

    /// The text of a field that is a string, or nothing if there is none.
    pub fn debug_string(&self, node: Metadata, label: &str) -> String {
        let text = self.debug_field(node, label).and_then(|field| self.literal_text(field));
        let escaped = text.and_then(|text| text.strip_prefix('"')?.strip_suffix('"'));
        string_from_bytes(&unescape(escaped.unwrap_or_default().as_bytes()))
    }

    /// A field that is a number, a keyword, a set of flags or an integer constant.
    pub fn debug_number(&self, node: Metadata, label: &str) -> Option<i128> {
        self.number_in(self.debug_field(node, label)?)
    }

    pub(crate) fn number_in(&self, field: Metadata) -> Option<i128> {
        if let Some(constant) = self.metadata_constant(field) {
            return match &self.constant_data(constant).kind {
                ConstantKind::Wide(words) if let [low, high] = words[..] => {
                    Some(i128::from(high) << 64 | i128::from(low))
                }
                _ => self.signed_value(constant.into()).map(i128::from),
            };
        }
        let text = self.literal_text(field)?;
        let value_of = |word: &str| word.parse().ok().or_else(|| debug_keyword_value(word).map(i128::from));
        value_of(text).or_else(|| text.split('|').filter_map(|word| value_of(word.trim())).reduce(|all, one| all | one))
    }

    fn literal_text(&self, field: Metadata) -> Option<&str> {
        if let MetadataData::Literal(text) = *self.metadata_data(field) { Some(self.text(text)) } else { None }
    }
}

/// Makes the locations for one inlined copy of a function.
pub struct InlinedLocations<'a> {
    context: &'a Context,
    /// The location of the call. It is a distinct node, so that two calls from one place in the source stay apart.
    call: Metadata,
    /// The copy of each call that was inlined into the callee, and that some copied location lies in.
    calls: FxHashMap<Metadata, Metadata>,
}

impl<'a> InlinedLocations<'a> {
    pub fn new(context: &'a Context, call: Metadata) -> Self {
        let copy = context.reserve_metadata();
        context.define_metadata(copy, relocated(context, call, context.debug_field(call, "inlinedAt"), true));
        InlinedLocations { context, call: copy, calls: FxHashMap::default() }
    }

    /// The location of the copy of the code at `original`, or `None` if the chain of calls would be too long.
    pub fn of_code(&mut self, original: Metadata) -> Option<Metadata> {
        let context = self.context;
        let chain: Vec<Metadata> = context.inlining_chain(original).collect();
        if chain.len() == MAX_INLINING_DEPTH {
            return None;
        }
        let mut outer = self.call;
        for &call in chain[1..].iter().rev() {
            outer = *self.calls.entry(call).or_insert_with(|| {
                let copy = context.reserve_metadata();
                context.define_metadata(copy, relocated(context, call, Some(outer), true));
                copy
            });
        }
        Some(context.metadata(relocated(context, original, Some(outer), false)))
    }

    /// The location of the copy of a variable, or `None` if no code of its inlined call has been copied.
    pub fn of_variable(&self, original: Metadata) -> Option<Metadata> {
        let context = self.context;
        let call = context.debug_field(original, "inlinedAt").map_or(Some(&self.call), |call| self.calls.get(&call))?;
        Some(context.metadata(relocated(context, original, Some(*call), false)))
    }
}

/// The contents of a location, with another `inlinedAt`.
fn relocated(context: &Context, location: Metadata, inlined_at: Option<Metadata>, distinct: bool) -> MetadataData {
    let MetadataData::Specialized { kind, fields, .. } = context.metadata_data(location) else {
        return MetadataData::Tuple { distinct, operands: [].into() };
    };
    let label = context.symbol("inlinedAt");
    let others = fields.iter().copied().filter(|&(name, _)| name != label);
    MetadataData::Specialized {
        distinct,
        kind: *kind,
        fields: others.chain(inlined_at.map(|at| (label, at))).collect(),
    }
}
