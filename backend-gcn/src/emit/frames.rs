//! Finds which calls were inlined into each function, and which of its bytes came from each, from the debug locations
//! of its instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_frontend::ir::{Declarations, GlobalId, Metadata};
use wavesmith_mc::object::{Frames, FunctionFrames, FunctionNames, InlinedCall, SectionId};

use super::compiled::FunctionCode;
use crate::source_lines::SourceLines;

pub struct FrameFinder<'a> {
    module: &'a Declarations,
    /// The line table's files, to which those that only calls lie in are added.
    pub source_lines: SourceLines,
    pub frames: Frames,
    /// The index of each `!DISubprogram` among the callees.
    callees: FxHashMap<Option<Metadata>, usize>,
}

/// The calls of one function.
#[derive(Default)]
struct CallTree {
    calls: Vec<InlinedCall>,
    /// The index of each call, by its parent, its location and its callee.
    by_site: FxHashMap<(Option<usize>, Metadata, usize), usize>,
    /// The innermost call of each location that has been seen.
    by_location: FxHashMap<Metadata, Option<usize>>,
}

impl CallTree {
    /// Adds code to a call, and to all that it lies in.
    fn cover(&mut self, mut call: Option<usize>, offsets: Range<u64>) {
        while let Some(index) = call {
            let InlinedCall { parent, ranges, .. } = &mut self.calls[index];
            match ranges.last_mut() {
                Some(last) if last.end == offsets.start => last.end = offsets.end,
                _ => ranges.push(offsets.clone()),
            }
            call = *parent;
        }
    }
}

impl<'a> FrameFinder<'a> {
    pub fn new(module: &'a Declarations, source_lines: SourceLines) -> FrameFinder<'a> {
        FrameFinder { module, source_lines, frames: Frames::default(), callees: FxHashMap::default() }
    }

    /// Adds a function whose code starts at `start` in `section`, unless it has no debug locations.
    pub fn add_function(&mut self, id: GlobalId, code: &FunctionCode, section: SectionId, start: u64) {
        let module = self.module;
        let Some(&(_, first)) = code.locations.first() else { return };
        let mut tree = CallTree::default();
        let ends = code.locations.iter().skip(1).map(|&(offset, _)| offset).chain([code.size]);
        for (&(offset, location), end) in code.locations.iter().zip(ends).filter(|(row, end)| row.0 < *end) {
            let call = self.innermost_call(&mut tree, location);
            tree.cover(call, start + u64::from(offset)..start + u64::from(end));
        }
        let subprogram = module.inlining_chain(first).last().and_then(|outermost| module.debug_subprogram(outermost));
        let names = FunctionNames { linkage_name: module.name(id).to_owned(), ..self.names_of(subprogram) };
        let offsets = start..start + u64::from(code.size);
        self.frames.functions.push(FunctionFrames { names, section, offsets, calls: tree.calls });
    }

    /// The call whose callee a location lies in. It and the calls around it are added to the tree if they are new.
    fn innermost_call(&mut self, tree: &mut CallTree, location: Metadata) -> Option<usize> {
        if let Some(&call) = tree.by_location.get(&location) {
            return call;
        }
        let chain: SmallVec<[Metadata; 8]> = self.module.inlining_chain(location).collect();
        let mut parent = None;
        for &[inner, call] in chain.array_windows().rev() {
            let Some(site) = self.source_lines.add(self.module, call) else { continue };
            let callee = self.callee_at(inner);
            parent = Some(*tree.by_site.entry((parent, call, callee)).or_insert_with(|| {
                tree.calls.push(InlinedCall { parent, callee, site, ranges: Vec::new() });
                tree.calls.len() - 1
            }));
        }
        tree.by_location.insert(location, parent);
        parent
    }

    /// The index among the callees of the function that a location lies in.
    fn callee_at(&mut self, location: Metadata) -> usize {
        let subprogram = self.module.debug_subprogram(location);
        let next = self.frames.callees.len();
        let index = *self.callees.entry(subprogram).or_insert(next);
        if index == next {
            self.frames.callees.push(self.names_of(subprogram));
        }
        index
    }

    fn names_of(&self, subprogram: Option<Metadata>) -> FunctionNames {
        let [name, linkage_name] = subprogram.map(|node| self.module.debug_names(node)).unwrap_or_default();
        FunctionNames { name, linkage_name }
    }
}
