//! Metadata nodes, and the lists of them attached to instructions and globals.

use std::sync::OnceLock;

use super::{Constant, Context, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Metadata(u32);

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
pub struct Attachments(u32);

impl Attachments {
    pub const NONE: Attachments = Attachments(0);
}

impl Context {
    pub fn metadata(&self, data: MetadataData) -> Metadata {
        Metadata(self.metadata.intern_with(&data, || (data.clone(), OnceLock::from(data.clone()))))
    }

    /// A node with an identity of its own, which reads as null until it is defined.
    pub fn reserve_metadata(&self) -> Metadata {
        Metadata(self.metadata.entries.push(OnceLock::new()) as u32)
    }

    /// Fills a reserved node; false if it was already defined.
    pub fn define_metadata(&self, node: Metadata, data: MetadataData) -> bool {
        self.metadata.get(node.0).set(data).is_ok()
    }

    pub fn metadata_data(&self, node: Metadata) -> &MetadataData {
        self.metadata.get(node.0).get().unwrap_or(&MetadataData::Null)
    }

    /// A tuple's operands; none for anything else.
    pub fn metadata_operands(&self, node: Metadata) -> &[Metadata] {
        if let MetadataData::Tuple { operands, .. } = self.metadata_data(node) { operands } else { &[] }
    }

    pub fn metadata_string(&self, node: Metadata) -> Option<&str> {
        if let MetadataData::String(text) = *self.metadata_data(node) { Some(self.text(text)) } else { None }
    }

    pub fn metadata_constant(&self, node: Metadata) -> Option<Constant> {
        if let MetadataData::Constant(constant) = *self.metadata_data(node) { Some(constant) } else { None }
    }

    pub fn metadata_int(&self, node: Metadata) -> Option<u64> {
        self.int_value(self.metadata_constant(node)?.into())
    }

    pub fn attachment_list(&self, attachments: &[Attachment]) -> Attachments {
        Attachments(self.attachments.intern_slice(attachments))
    }

    pub fn attachments(&self, list: Attachments) -> &[Attachment] {
        self.attachments.get(list.0)
    }

    pub fn attachment(&self, list: Attachments, kind: Symbol) -> Option<Metadata> {
        self.attachments(list).iter().find(|attachment| attachment.0 == kind).map(|attachment| attachment.1)
    }

    /// `list` with `kind` set to `node`.
    pub fn with_attachment(&self, list: Attachments, kind: Symbol, node: Metadata) -> Attachments {
        let others = self.attachments(list).iter().copied().filter(|attachment| attachment.0 != kind);
        self.attachment_list(&others.chain([(kind, node)]).collect::<smallvec::SmallVec<[_; 4]>>())
    }
}
