//! The layouts of the records for debug metadata. Only the fields that DWARF is written from are listed, with those
//! that LLVM needs to read the printed node.

use super::stream::Record;

pub(super) const LOCATION: u64 = 7;
pub(super) const EXPRESSION: u64 = 29;

/// Where a field of a specialized node comes from. A number is the index of an operand of the record.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Number(usize),
    /// A number that is left out if it is zero.
    OptionalNumber(usize),
    /// A number whose operand is one more, or 0 for none.
    BiasedNumber(usize),
    /// A number that prints as the name that the function gives it.
    Keyword(usize, fn(u64) -> Option<&'static str>),
    /// One bit of an operand.
    Flag(usize, u32),
    /// A string, whose operand is its metadata number plus one, or 0 for none.
    String(usize),
    /// A node or a constant, whose operand is its metadata number plus one, or 0 for none.
    Node(usize),
    /// As `Node`, for a field that LLVM wants even if it is null.
    NodeOrNull(usize),
    /// A node, whose operand is its metadata number.
    RequiredNode(usize),
    /// A size or an offset. From LLVM 21 on it is a `Node`, which this bit of the first operand says.
    Size(usize, u32),
    /// An enumerator's value.
    EnumeratorValue,
}

/// A specialized node's kind, and the label and source of each field that is kept.
type NodeLayout = (&'static str, &'static [(&'static str, Field)]);

const TAG: Field = Field::Keyword(1, |number| gimli::DwTag(number.try_into().ok()?).static_string());
const ENCODING: Field = Field::Keyword(5, |number| gimli::DwAte(number.try_into().ok()?).static_string());
/// gimli and LLVM spell the vendors' languages differently, so those stay numbers.
const LANGUAGE: Field = Field::Keyword(1, |number| gimli::DwLang(u8::try_from(number).ok()?.into()).static_string());
const EMISSION_KIND: Field = Field::Keyword(8, |number| {
    ["NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"].get(usize::try_from(number).ok()?).copied()
});

/// The layout of a specialized node's record, or `None` for a kind of node that is dropped.
#[rustfmt::skip]
pub(super) fn layout(record: &Record<'_>) -> Option<NodeLayout> {
    use Field::*;
    // The low bit of the first operand says whether the node is distinct, and the others give the record's version.
    let version = record.get(0) >> 1;
    Some(match record.code {
        LOCATION => ("DILocation", &[
            ("line", Number(1)), ("column", OptionalNumber(2)), ("scope", RequiredNode(3)), ("inlinedAt", Node(4)),
        ]),
        13 if version == 1 => ("DISubrange", &[("count", Node(1))]),
        13 if version == 2 => ("DISubrange", &[("count", Node(1)), ("lowerBound", Node(2)), ("upperBound", Node(3))]),
        14 => ("DIEnumerator", &[("name", String(2)), ("value", EnumeratorValue), ("isUnsigned", Flag(0, 1))]),
        15 => ("DIBasicType", &[("tag", TAG), ("name", String(2)), ("size", Size(3, 1)), ("encoding", ENCODING)]),
        16 => ("DIFile", &[("filename", String(1)), ("directory", String(2))]),
        17 => ("DIDerivedType", &[
            ("tag", TAG), ("name", String(2)), ("scope", Node(5)), ("file", Node(3)), ("line", OptionalNumber(4)),
            ("baseType", NodeOrNull(6)), ("size", Size(7, 1)), ("align", OptionalNumber(8)), ("offset", Size(9, 1)),
            ("flags", OptionalNumber(10)), ("extraData", Node(11)), ("dwarfAddressSpace", BiasedNumber(12)),
        ]),
        18 => ("DICompositeType", &[
            ("tag", TAG), ("name", String(2)), ("scope", Node(5)), ("file", Node(3)), ("line", OptionalNumber(4)),
            ("baseType", Node(6)), ("size", Size(7, 2)), ("align", OptionalNumber(8)), ("flags", OptionalNumber(10)),
            ("elements", Node(11)), ("vtableHolder", Node(13)), ("templateParams", Node(14)),
            ("discriminator", Node(16)),
        ]),
        19 => ("DISubroutineType", &[("flags", OptionalNumber(1)), ("types", NodeOrNull(2))]),
        20 => ("DICompileUnit", &[
            ("language", LANGUAGE), ("file", Node(2)), ("producer", String(3)), ("isOptimized", Flag(4, 0)),
            ("emissionKind", EMISSION_KIND), ("enums", Node(9)), ("retainedTypes", Node(10)), ("globals", Node(12)),
            ("imports", Node(13)),
        ]),
        // This is the layout from LLVM 8 on.
        21 if version & 2 != 0 => ("DISubprogram", &[
            ("name", String(2)), ("linkageName", String(3)), ("scope", Node(1)), ("file", Node(4)),
            ("line", OptionalNumber(5)), ("type", Node(6)), ("scopeLine", OptionalNumber(7)),
            ("containingType", Node(8)), ("virtualIndex", OptionalNumber(10)), ("flags", OptionalNumber(11)),
            ("spFlags", Number(9)), ("unit", Node(12)), ("templateParams", Node(13)), ("declaration", Node(14)),
            ("retainedNodes", Node(15)),
        ]),
        22 => ("DILexicalBlock", &[("scope", Node(1)), ("file", Node(2)), ("line", Number(3)), ("column", Number(4))]),
        23 => ("DILexicalBlockFile", &[("scope", Node(1)), ("file", Node(2)), ("discriminator", Number(3))]),
        24 => ("DINamespace", &[("name", String(2)), ("scope", NodeOrNull(1)), ("exportSymbols", Flag(0, 1))]),
        25 => ("DITemplateTypeParameter", &[("name", String(1)), ("type", NodeOrNull(2))]),
        26 => ("DITemplateValueParameter", &[
            ("tag", TAG), ("name", String(2)), ("type", Node(3)), ("value", NodeOrNull(5)),
        ]),
        27 => ("DIGlobalVariable", &[
            ("name", String(2)), ("linkageName", String(3)), ("scope", Node(1)), ("file", Node(4)),
            ("line", OptionalNumber(5)), ("type", Node(6)), ("isLocal", Flag(7, 0)), ("isDefinition", Flag(8, 0)),
            ("declaration", Node(9)), ("templateParams", Node(10)), ("align", OptionalNumber(11)),
        ]),
        28 => ("DILocalVariable", &[
            ("name", String(2)), ("arg", OptionalNumber(6)), ("scope", Node(1)), ("file", Node(3)),
            ("line", OptionalNumber(4)), ("type", Node(5)), ("flags", OptionalNumber(7)), ("align", OptionalNumber(8)),
        ]),
        31 => ("DIImportedEntity", &[
            ("tag", TAG), ("name", String(5)), ("scope", NodeOrNull(2)), ("entity", Node(3)), ("file", Node(6)),
            ("line", OptionalNumber(4)),
        ]),
        37 => ("DIGlobalVariableExpression", &[("var", Node(1)), ("expr", Node(2))]),
        40 => ("DILabel", &[("scope", Node(1)), ("name", String(2)), ("file", NodeOrNull(3)), ("line", Number(4))]),
        47 => ("DIAssignID", &[]),
        _ => return None,
    })
}
