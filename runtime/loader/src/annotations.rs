//! Looks up by address what our compiler has said about a code object's instructions.

use std::ops::Range;
use std::sync::Arc;

pub use wavesmith_isa::annotations::Annotation;
use wavesmith_isa::annotations::FunctionAnnotations;

/// The annotations of a code object. Addresses are relative to the load base. A damaged section gives none.
#[derive(Clone, Debug, Default)]
pub struct Annotations(Arc<Tables>);

/// Each table is sorted by address.
#[derive(Debug, Default)]
struct Tables {
    functions: Vec<Range<u64>>,
    inline_assembly: Vec<Range<u64>>,
    /// The address of each of `annotations`.
    addresses: Vec<u64>,
    annotations: Vec<Annotation>,
}

fn contains(sorted: &[Range<u64>], address: u64) -> bool {
    let started = &sorted[..sorted.partition_point(|range| range.start <= address)];
    started.last().is_some_and(|range| address < range.end)
}

impl Annotations {
    /// Reads the contents of the section `.wavesmith.annotations`.
    pub fn parse(section: &[u8]) -> Self {
        let mut tables = Tables::default();
        let mut entries = Vec::new();
        for (start, function) in FunctionAnnotations::read_section(section).unwrap_or_default() {
            let address = |offset: u32| start.saturating_add(offset.into());
            tables.functions.push(start..address(function.code_size));
            let statements = function.inline_assembly.iter().filter(|range| !range.is_empty());
            tables.inline_assembly.extend(statements.map(|range| address(range.start)..address(range.end)));
            entries.extend(function.entries.into_iter().map(|(offset, annotation)| (address(offset), annotation)));
        }
        tables.functions.sort_by_key(|range| (range.start, range.end));
        tables.inline_assembly.sort_by_key(|range| range.start);
        entries.sort_by_key(|entry| entry.0);
        (tables.addresses, tables.annotations) = entries.into_iter().unzip();
        Self(Arc::new(tables))
    }

    /// Whether the code at `address` has annotations: we compiled it, and it is not inline assembly.
    pub fn covers(&self, address: u64) -> bool {
        contains(&self.0.functions, address) && !contains(&self.0.inline_assembly, address)
    }

    /// The annotations of the instruction that starts at `address`.
    pub fn at(&self, address: u64) -> &[Annotation] {
        let Tables { addresses, annotations, .. } = &*self.0;
        let start = addresses.partition_point(|&each| each < address);
        &annotations[start..addresses.partition_point(|&each| each <= address)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn array(part: u8) -> Annotation {
        Annotation::Array { part, name: "tile".into(), bytes: 16..528 }
    }

    fn record(address: u64) -> Vec<u8> {
        let entries = vec![(4, Annotation::Acquire), (4, array(0)), (4, array(1)), (28, Annotation::Undefined)];
        FunctionAnnotations { code_size: 32, inline_assembly: vec![12..16, 16..20], entries }.to_record(address)
    }

    #[test]
    fn finds_annotations_by_address() {
        let annotations = Annotations::parse(&[record(0x200), record(0x100)].concat());
        assert_eq!(annotations.at(0x104), [Annotation::Acquire, array(0), array(1)]);
        assert_eq!(annotations.at(0x21c), [Annotation::Undefined]);
        assert_eq!(annotations.at(0x108), []);
        let covered: Vec<u64> = (0xf0..0x130).step_by(4).filter(|&address| annotations.covers(address)).collect();
        assert_eq!(covered, [0x100, 0x104, 0x108, 0x114, 0x118, 0x11c]);
    }

    #[test]
    fn ignores_a_damaged_section_and_a_record_of_another_version() {
        let whole = record(0x100);
        for length in 0..whole.len() {
            assert!(!Annotations::parse(&whole[..length]).covers(0x100), "cut to {length} bytes");
        }
        let mut later = record(0x200);
        later[8] += 1;
        let annotations = Annotations::parse(&[later, whole].concat());
        assert!(annotations.covers(0x100) && !annotations.covers(0x200));
    }
}
