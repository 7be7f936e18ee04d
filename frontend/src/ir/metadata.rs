//! Metadata nodes, and the lists of them attached to instructions and globals.

use super::{Constant, Symbol};

/// A metadata node, string or constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Metadata(pub(super) u32);

impl Metadata {
    /// `!{}`
    pub const EMPTY_TUPLE: Metadata = Metadata(0);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MetadataData {
    Null,
    String(Symbol),
    Constant(Constant),
    Tuple {
        distinct: bool,
        operands: Box<[Metadata]>,
    },
    /// A node such as `!DILocation(line: 2)`. A field without a label has an empty one.
    Specialized {
        distinct: bool,
        kind: Symbol,
        fields: Box<[(Symbol, Metadata)]>,
    },
    /// A field of a specialized node that is a number, a string or keywords, as it was written.
    Literal(Symbol),
}

/// A kind, such as [`Symbol::RANGE`], and its node.
pub type Attachment = (Symbol, Metadata);

/// An interned list of [`Attachment`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attachments(pub(super) u32);

impl Attachments {
    pub const NONE: Attachments = Attachments(0);
}
