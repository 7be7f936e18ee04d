//! Metadata, kept as records until something uses it.

use super::debug_nodes::{EXPRESSION, Field, LOCATION, layout};
use super::stream::{BitReader, Cursor, Record, decode_signed};
use super::{Reader, damaged, lookup};
use crate::Result;
use crate::debug_records::WrittenOperand;
use crate::escape::{quoted, string_from_bytes};
use crate::ir::{Attachment, Metadata, MetadataData, Symbol};

// These are the codes of the records in a metadata block.
const VALUE: u64 = 2;
const NODE: u64 = 3;
const NAME: u64 = 4;
const DISTINCT_NODE: u64 = 5;
const KIND: u64 = 6;
const NAMED_NODE: u64 = 10;
const STRINGS: u64 = 35;
const GLOBAL_ATTACHMENT: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;

pub(super) enum MetadataEntry<'a> {
    String(&'a [u8]),
    Unread(Record<'a>),
    Ready(Metadata),
}

/// The nodes that are reserved but not yet filled, each with its record. This worklist takes the place of recursion,
/// because chains of nodes can be long and cyclic.
type PendingNodes<'a> = Vec<(Metadata, Record<'a>)>;

impl<'a> Reader<'a> {
    /// Gives each record of a metadata block its number, without reading it.
    pub(super) fn index_metadata(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        let mut name = Symbol::EMPTY;
        while let Some(record) = cursor.next_record()? {
            match record.code {
                KIND | INDEX_OFFSET | INDEX => {}
                NAME => name = self.symbol(&record.operands),
                NAMED_NODE => self.named_metadata.push((name, record.operands.clone())),
                GLOBAL_ATTACHMENT => {
                    self.global_attachments.insert(record.get(0), record.operands_from(1).to_vec());
                }
                STRINGS => self.index_strings(record)?,
                _ => self.metadata.push(MetadataEntry::Unread(record.clone())),
            }
        }
        Ok(())
    }

    /// Reads the record that holds all metadata strings. Its blob has all the lengths, and then all the characters.
    fn index_strings(&mut self, record: &Record<'a>) -> Result<()> {
        let malformed = || damaged("the metadata's strings are malformed");
        let Some((lengths, mut characters)) = record.blob.split_at_checked(record.get(1) as usize) else {
            return malformed();
        };
        let mut lengths = BitReader::new(lengths);
        for _ in 0..record.get(0) {
            let is_listed = lengths.remaining() > 0;
            match characters.split_off(..lengths.vbr(6) as usize) {
                Some(string) if is_listed => self.metadata.push(MetadataEntry::String(string)),
                _ => return malformed(),
            }
        }
        Ok(())
    }

    pub(super) fn read_named_metadata(&mut self) -> Result<()> {
        for (name, numbers) in std::mem::take(&mut self.named_metadata) {
            let mut nodes = numbers.into_iter().map(|number| self.node(number)).collect::<Result<Vec<_>>>()?;
            nodes.retain(|&node| self.is_kept_node(node));
            self.module.declarations.named_metadata.push((name, nodes));
        }
        Ok(())
    }

    /// Whether `node` is a tuple or a specialized node. A node of a kind that is dropped reads as null.
    fn is_kept_node(&self, node: Metadata) -> bool {
        let data = self.module.declarations.metadata_data(node);
        matches!(data, MetadataData::Tuple { .. } | MetadataData::Specialized { .. })
    }

    /// Reads attachments from pairs of a kind and a node's number.
    pub(super) fn attachments(&mut self, pairs: &[u64]) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for &[kind, number] in pairs.as_chunks().0 {
            let Some(&kind) = self.metadata_kinds.get(&kind) else { return damaged("a metadata kind is missing") };
            let node = self.node(number)?;
            if self.is_kept_node(node) {
                attachments.push((kind, node));
            }
        }
        Ok(attachments)
    }

    /// Reads a node, and all that it reaches.
    pub(super) fn node(&mut self, number: u64) -> Result<Metadata> {
        let mut pending = PendingNodes::new();
        let node = self.reference(number, &mut pending)?;
        self.define_pending(pending).map(|()| node)
    }

    /// Reads an operand of a debug record. A value is left as its number, since it may be defined later.
    pub(super) fn debug_operand(&mut self, number: u64) -> Result<WrittenOperand<u64>> {
        match lookup(&self.metadata, number, "metadata node")? {
            MetadataEntry::Unread(record) if record.code == VALUE => Ok(WrittenOperand::Local(record.get(1))),
            _ => self.node(number).map(WrittenOperand::Node),
        }
    }

    /// Reads an instruction's location record: the line, the column, the scope and the call where it was inlined.
    pub(super) fn location(&mut self, record: &Record<'_>) -> Result<Metadata> {
        // The operands are put in the order of a `!DILocation` node's own record.
        let operands = vec![0, record.get(0), record.get(1), record.get(2).wrapping_sub(1), record.get(3)];
        let mut pending = PendingNodes::new();
        let data = self.contents(&Record { code: LOCATION, operands, blob: &[] }, &mut pending)?;
        self.define_pending(pending).map(|()| self.module.declarations.metadata(data))
    }

    fn define_pending(&mut self, mut pending: PendingNodes<'a>) -> Result<()> {
        while let Some((node, record)) = pending.pop() {
            let data = self.contents(&record, &mut pending)?;
            self.module.declarations.define_metadata(node, data);
        }
        Ok(())
    }

    /// The metadata with this number. A node that is new is only reserved, and is added to `pending`.
    fn reference(&mut self, number: u64, pending: &mut PendingNodes<'a>) -> Result<Metadata> {
        let context = &self.module.declarations;
        match lookup(&self.metadata, number, "metadata node")? {
            MetadataEntry::Ready(node) => Ok(*node),
            MetadataEntry::String(bytes) => {
                Ok(context.metadata(MetadataData::String(context.symbol(&string_from_bytes(bytes)))))
            }
            MetadataEntry::Unread(record) if record.code == VALUE => {
                let constant = self.constant(record.get(1))?;
                Ok(self.module.declarations.metadata(MetadataData::Constant(constant)))
            }
            MetadataEntry::Unread(record) => {
                let node = context.reserve_metadata();
                pending.push((node, record.clone()));
                self.metadata[number as usize] = MetadataEntry::Ready(node);
                Ok(node)
            }
        }
    }

    fn contents(&mut self, record: &Record<'_>, pending: &mut PendingNodes<'a>) -> Result<MetadataData> {
        if matches!(record.code, NODE | DISTINCT_NODE) {
            let operand = |&operand: &u64| match operand {
                0 => Ok(self.module.declarations.metadata(MetadataData::Null)),
                _ => self.reference(operand - 1, pending),
            };
            let operands = record.operands.iter().map(operand).collect::<Result<_>>()?;
            return Ok(MetadataData::Tuple { distinct: record.code == DISTINCT_NODE, operands });
        }
        if record.code == EXPRESSION {
            let context = &self.module.declarations;
            let field = |operation: &u64| (Symbol::EMPTY, context.debug_literal(&operation.to_string()));
            let fields = record.operands_from(1).iter().map(field).collect();
            return Ok(MetadataData::Specialized { distinct: false, kind: context.symbol("DIExpression"), fields });
        }
        let distinct = record.get(0) & 1 != 0;
        let Some((kind, layout)) = layout(record) else { return Ok(MetadataData::Null) };
        let mut fields = Vec::new();
        for &(label, field) in layout {
            let value = self.field(record, field, pending)?;
            fields.extend(value.map(|value| (self.module.declarations.symbol(label), value)));
        }
        Ok(MetadataData::Specialized { distinct, kind: self.module.declarations.symbol(kind), fields: fields.into() })
    }

    fn field(&mut self, record: &Record<'_>, field: Field, pending: &mut PendingNodes<'a>) -> Result<Option<Metadata>> {
        let is_set = |operand, bit: u32| record.get(operand) >> bit & 1 != 0;
        let literal = match field {
            Field::OptionalNumber(operand)
            | Field::BiasedNumber(operand)
            | Field::Keyword(operand, _)
            | Field::Size(operand, _)
            | Field::Node(operand)
                if record.get(operand) == 0 =>
            {
                return Ok(None);
            }
            Field::NodeOrNull(operand) if record.get(operand) == 0 => "null".into(),
            Field::Node(operand) | Field::NodeOrNull(operand) => {
                return self.reference(record.get(operand) - 1, pending).map(Some);
            }
            Field::RequiredNode(operand) => return self.reference(record.get(operand), pending).map(Some),
            Field::Size(operand, bit) if is_set(0, bit) => {
                let size = self.reference(record.get(operand) - 1, pending)?;
                let Some(bits) = self.module.declarations.metadata_int(size) else { return Ok(Some(size)) };
                bits.to_string()
            }
            Field::Number(operand) | Field::OptionalNumber(operand) | Field::Size(operand, _) => {
                record.get(operand).to_string()
            }
            Field::BiasedNumber(operand) => (record.get(operand) - 1).to_string(),
            Field::Keyword(operand, name_of) => {
                name_of(record.get(operand)).map_or_else(|| record.get(operand).to_string(), String::from)
            }
            Field::Flag(operand, bit) => is_set(operand, bit).to_string(),
            Field::EnumeratorValue => enumerator_value(record),
            Field::String(operand) => {
                match super::lookup_optional(&self.metadata, record.get(operand), "metadata string")? {
                    Some(MetadataEntry::String(bytes)) => quoted(&string_from_bytes(bytes)),
                    _ => quoted(""),
                }
            }
        };
        Ok(Some(self.module.declarations.debug_literal(&literal)))
    }
}

/// From LLVM 11 on, an enumerator's record has a width and then the words of its value. Before, it had one word.
fn enumerator_value(record: &Record<'_>) -> String {
    const IS_UNSIGNED: u64 = 2;
    const HAS_WIDTH: u64 = 4;
    let word = |operand| u128::from(decode_signed(record.get(operand)) as u64);
    let (width, bits) =
        if record.get(0) & HAS_WIDTH == 0 { (64, word(1)) } else { (record.get(1), word(4) << 64 | word(3)) };
    let unused = 128 - width.clamp(1, 128);
    if record.get(0) & IS_UNSIGNED == 0 { ((bits << unused) as i128 >> unused).to_string() } else { bits.to_string() }
}
