//! Makes metadata nodes and attachment lists, and reads them.

use std::sync::OnceLock;

use crate::ir::{Attachment, Attachments, Constant, Context, Metadata, MetadataData, Symbol};

impl Context {
    pub fn metadata(&self, data: MetadataData) -> Metadata {
        Metadata(self.metadata.intern_with(&data, || (data.clone(), OnceLock::from(data.clone()))))
    }

    /// Makes a distinct tuple of itself and then `others`, which is how LLVM identifies a loop.
    pub fn self_referring_tuple(&self, others: impl Iterator<Item = Metadata>) -> Metadata {
        let node = self.reserve_metadata();
        let operands = std::iter::once(node).chain(others).collect();
        self.define_metadata(node, MetadataData::Tuple { distinct: true, operands });
        node
    }

    /// Makes a node that is distinct from every other. It reads as null until [`Context::define_metadata`] fills it.
    pub(crate) fn reserve_metadata(&self) -> Metadata {
        Metadata(self.metadata.entries.push(OnceLock::new()) as u32)
    }

    /// Fills a reserved node. Returns false if the node was already defined.
    pub(crate) fn define_metadata(&self, node: Metadata, data: MetadataData) -> bool {
        self.metadata.get(node.0).set(data).is_ok()
    }

    pub fn metadata_data(&self, node: Metadata) -> &MetadataData {
        self.metadata.get(node.0).get().unwrap_or(&MetadataData::Null)
    }

    /// A tuple's operands. The slice is empty for any other node.
    pub fn metadata_operands(&self, node: Metadata) -> &[Metadata] {
        if let MetadataData::Tuple { operands, .. } = self.metadata_data(node) { operands } else { &[] }
    }

    pub fn metadata_string(&self, node: Metadata) -> Option<&str> {
        if let MetadataData::String(text) = *self.metadata_data(node) { Some(self.text(text)) } else { None }
    }

    /// The bytes of a string, which need not be text.
    pub fn metadata_bytes(&self, node: Metadata) -> Option<Vec<u8>> {
        self.metadata_string(node).map(crate::escape::bytes_from_string)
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
        self.attachments(list).iter().find(|&&(found, _)| found == kind).map(|&(_, node)| node)
    }

    /// A copy of `list` in which nothing is attached as `kind`.
    pub fn without_attachment(&self, list: Attachments, kind: Symbol) -> Attachments {
        if self.attachment(list, kind).is_none() {
            return list;
        }
        let others = self.attachments(list).iter().copied().filter(|&(found, _)| found != kind);
        self.attachment_list(&others.collect::<smallvec::SmallVec<[_; 4]>>())
    }

    /// A copy of `list` in which `kind` is attached to `node`.
    pub fn with_attachment(&self, list: Attachments, kind: Symbol, node: Metadata) -> Attachments {
        let others = self.attachments(list).iter().copied().filter(|&(found, _)| found != kind);
        self.attachment_list(&others.chain([(kind, node)]).collect::<smallvec::SmallVec<[_; 4]>>())
    }
}
