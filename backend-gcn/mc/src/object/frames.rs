//! The DWARF entries for functions and for the calls that were inlined into them, from which tools make a call stack.

use std::ops::Range;

use gimli::write::{self, Address, AttributeValue, DebuggingInformationEntry, FileId, RangeList, Unit, UnitEntryId};

use super::{SectionId, SourceLine};

/// The names of a function. Either may be empty.
#[derive(Clone, Debug, Default)]
pub struct FunctionNames {
    pub name: String,
    pub linkage_name: String,
}

/// A call whose callee's code lies in the caller's.
#[derive(Clone, Debug)]
pub struct InlinedCall {
    /// The index of the earlier call that this one lies in, unless the function itself makes it.
    pub parent: Option<usize>,
    /// An index into [`Frames::callees`].
    pub callee: usize,
    pub site: SourceLine,
    /// The offsets in the section of the callee's code, with that of the calls inside it.
    pub ranges: Vec<Range<u64>>,
}

#[derive(Clone, Debug)]
pub struct FunctionFrames {
    pub names: FunctionNames,
    pub section: SectionId,
    pub offsets: Range<u64>,
    pub calls: Vec<InlinedCall>,
}

#[derive(Clone, Debug, Default)]
pub struct Frames {
    pub functions: Vec<FunctionFrames>,
    /// The functions that were inlined somewhere.
    pub callees: Vec<FunctionNames>,
}

/// How the entries refer to code and to files.
pub(super) struct References<'a> {
    /// The index of the symbol of each section that has rows.
    pub section_symbol: &'a dyn Fn(SectionId) -> usize,
    /// Whether all the code is in one section, whose start is then the base address of every range list.
    pub has_base_address: bool,
    pub files: &'a [FileId],
}

impl References<'_> {
    fn set_extent(&self, unit: &mut Unit, entry: UnitEntryId, section: SectionId, ranges: &[Range<u64>]) {
        let address = |offset: u64| Address::Symbol { symbol: (self.section_symbol)(section), addend: offset as i64 };
        if let [only] = ranges {
            unit.get_mut(entry).set(gimli::DW_AT_low_pc, AttributeValue::Address(address(only.start)));
            unit.get_mut(entry).set(gimli::DW_AT_high_pc, AttributeValue::Udata(only.end - only.start));
            return;
        }
        let convert = |range: &Range<u64>| {
            if self.has_base_address {
                write::Range::OffsetPair { begin: range.start, end: range.end }
            } else {
                write::Range::StartLength { begin: address(range.start), length: range.end - range.start }
            }
        };
        let list = unit.ranges.add(RangeList(ranges.iter().map(convert).collect()));
        unit.get_mut(entry).set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }
}

impl FunctionNames {
    fn set_on(&self, entry: &mut DebuggingInformationEntry) {
        for (attribute, text) in [(gimli::DW_AT_linkage_name, &self.linkage_name), (gimli::DW_AT_name, &self.name)] {
            if !text.is_empty() {
                entry.set(attribute, AttributeValue::String(text.replace('\0', "\u{fffd}").into_bytes()));
            }
        }
    }
}

impl Frames {
    pub(super) fn add_to(&self, unit: &mut Unit, references: &References) {
        let root = unit.root();
        let mut origins = Vec::with_capacity(self.callees.len());
        for names in &self.callees {
            let origin = unit.add(root, gimli::DW_TAG_subprogram);
            names.set_on(unit.get_mut(origin));
            unit.get_mut(origin).set(gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            origins.push(origin);
        }
        for function in &self.functions {
            let outermost = unit.add(root, gimli::DW_TAG_subprogram);
            references.set_extent(unit, outermost, function.section, std::slice::from_ref(&function.offsets));
            function.names.set_on(unit.get_mut(outermost));
            let mut entries = Vec::with_capacity(function.calls.len());
            for call in &function.calls {
                let parent = call.parent.map_or(outermost, |parent| entries[parent]);
                let id = unit.add(parent, gimli::DW_TAG_inlined_subroutine);
                references.set_extent(unit, id, function.section, &call.ranges);
                let (entry, SourceLine { file, line, column }) = (unit.get_mut(id), call.site);
                entry.set(gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origins[call.callee]));
                entry.set(gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(references.files[file as usize])));
                entry.set(gimli::DW_AT_call_line, AttributeValue::Udata(line.into()));
                entry.set(gimli::DW_AT_call_column, AttributeValue::Udata(column.into()));
                entries.push(id);
            }
        }
    }
}
