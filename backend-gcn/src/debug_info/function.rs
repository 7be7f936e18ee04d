//! All that is kept of a finished function for its debug information: the tree of its scopes with their code and
//! variables, its lines, and its call frame.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{DebugScope, Declarations, GlobalId, Metadata, Symbol};
use wavesmith_mc::object::LineRow;

use super::call_frames::{self, CallFrame};
use super::code::PlacedCode;
use super::locations::{LocationList, Locator};
use super::register_values::find_value_ranges;

/// Scopes that nest deeper are merged into their parents, since DWARF's readers and gimli recurse on them.
const MAX_SCOPE_DEPTH: usize = 200;

pub struct Scope {
    pub id: DebugScope,
    /// The index of the scope around this one, which comes earlier. Only the function's own scope has none.
    pub parent: Option<usize>,
    /// The code of the scope and of those within it, in order.
    pub ranges: Vec<Range<u32>>,
    /// Each `!DILocalVariable`, with the parameters first and in order.
    pub variables: Vec<(Metadata, LocationList)>,
}

pub struct FunctionDebugInfo {
    pub id: GlobalId,
    pub size: u32,
    pub lines: Vec<LineRow>,
    /// The function's own scope comes first. There are none if it has no debug locations.
    pub scopes: Vec<Scope>,
    pub frame: Option<CallFrame>,
}

impl FunctionDebugInfo {
    pub fn new(module: &Declarations, id: GlobalId, code: &PlacedCode, lines: Vec<LineRow>) -> FunctionDebugInfo {
        let ScopeTree { mut scopes, by_id, .. } = ScopeTree::of(module, id, code);
        let wave_size = code.function.target.wave_size();
        let locator = Locator { values: find_value_ranges(code), wave_size, size: code.size };
        for variable in &code.function.debug.variables {
            if let Some(&index) = by_id.get(&variable.scope) {
                let scope = &mut scopes[index];
                let mut locations = locator.locate(variable);
                locations.retain(|(bytes, _)| overlaps(&scope.ranges, bytes));
                scope.variables.push((variable.node, locations));
            }
        }
        for scope in &mut scopes {
            scope.variables.sort_by_cached_key(|&(node, _)| declaration_order(module, node));
        }
        FunctionDebugInfo { id, size: code.size, lines, scopes, frame: call_frames::describe(code) }
    }
}

/// A key that sorts the parameters by their numbers, and the other variables after them by line and name.
pub fn declaration_order(module: &Declarations, variable: Metadata) -> impl Ord + use<> {
    let number = module.debug_number(variable, "arg").filter(|&number| number > 0).unwrap_or(i128::MAX);
    (number, module.debug_number(variable, "line"), module.debug_string(variable, "name"))
}

fn overlaps(sorted: &[Range<u32>], bytes: &Range<u32>) -> bool {
    sorted.get(sorted.partition_point(|range| range.end <= bytes.start)).is_some_and(|range| range.start < bytes.end)
}

#[derive(Default)]
struct ScopeTree {
    scopes: Vec<Scope>,
    by_id: FxHashMap<DebugScope, usize>,
    /// The innermost scope of each location that has been seen.
    by_location: FxHashMap<Metadata, usize>,
}

impl ScopeTree {
    fn of(module: &Declarations, function: GlobalId, code: &PlacedCode) -> ScopeTree {
        let mut tree = ScopeTree::default();
        let locations = || code.steps.iter().map(|step| step.insts[0].location);
        let outermost =
            || locations().find_map(|location| module.debug_scopes(location).last()).map(|scope| scope.node);
        let node = module.attachment(module[function].metadata, Symbol::DBG).or_else(outermost);
        let Some(node) = node.filter(|&node| module.is_subprogram(node) && code.size > 0) else { return tree };
        tree.add(DebugScope { node, inlined_at: None }, None);
        tree.scopes[0].ranges.push(0..code.size);
        let mut current = 0;
        for (step, location) in code.steps.iter().zip(locations()) {
            // As in the line table, an instruction without a location belongs with the one before.
            if let Some(index) = tree.innermost_scope(module, location) {
                current = index;
            }
            tree.cover(current, &step.bytes);
        }
        tree
    }

    fn add(&mut self, id: DebugScope, parent: Option<usize>) -> usize {
        *self.by_id.entry(id).or_insert_with(|| {
            self.scopes.push(Scope { id, parent, ranges: Vec::new(), variables: Vec::new() });
            self.scopes.len() - 1
        })
    }

    /// The scope that a location lies in. It and those around it are added if they are new.
    fn innermost_scope(&mut self, module: &Declarations, location: Metadata) -> Option<usize> {
        if let Some(&index) = self.by_location.get(&location) {
            return Some(index);
        }
        module.debug_location(location)?;
        let chain: Vec<DebugScope> = module.debug_scopes(location).collect();
        // Only damaged metadata has a chain that does not end in the function's own scope.
        let is_rooted = chain.last() == Some(&self.scopes[0].id);
        let inner = chain.into_iter().rev().take(MAX_SCOPE_DEPTH).filter(|_| is_rooted);
        let index = inner.fold(0, |parent, id| self.add(id, Some(parent)));
        self.by_location.insert(location, index);
        Some(index)
    }

    /// Adds code to a scope, and to all that it lies in.
    fn cover(&mut self, mut index: usize, bytes: &Range<u32>) {
        while let Scope { parent: Some(parent), ranges, .. } = &mut self.scopes[index] {
            match ranges.last_mut() {
                Some(last) if last.end == bytes.start => last.end = bytes.end,
                _ if bytes.is_empty() => {}
                _ => ranges.push(bytes.clone()),
            }
            index = *parent;
        }
    }
}
