//! Finds import cycles between the modules of a crate.
//!
//! Sibling modules must not form a cycle, at any level of the module tree. A module depends on whatever it or its
//! submodules name, and re-exports are followed to the definition. A module and its ancestors may use each other.
//! Method calls name no module, so they do not count.

mod resolve;
mod tree;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use tree::{ModuleId, ModuleTree};

/// For each module, the siblings that it depends on, each with one path in the source that shows it.
type Graph = BTreeMap<ModuleId, BTreeMap<ModuleId, String>>;

/// Describes a shortest cycle through each module that is on one, in the crate whose root file is `root`.
pub fn find_cycles(root: &Path) -> Vec<String> {
    let tree = ModuleTree::read(root);
    let graph = sibling_graph(&tree);
    let mut reported = BTreeSet::new();
    let mut descriptions = Vec::new();
    for &module in graph.keys() {
        if reported.contains(&module) {
            continue;
        }
        let Some(cycle) = shortest_cycle(&graph, module) else { continue };
        let names: Vec<String> = cycle.iter().map(|&id| tree.qualified_name(id)).collect();
        let mut description = names.join(" -> ");
        for edge in cycle.windows(2) {
            description += &format!("\n    {}", graph[&edge[0]][&edge[1]]);
        }
        descriptions.push(description);
        reported.extend(cycle);
    }
    descriptions
}

fn sibling_graph(tree: &ModuleTree) -> Graph {
    let mut graph = Graph::new();
    for (user, module) in tree.modules.iter().enumerate() {
        for path in &module.paths {
            for used in resolve::modules_named_by(tree, user, path) {
                // The edge joins the two ancestors that are siblings. There are none if one module contains the other.
                let mut ancestors = tree.ancestry(user).into_iter().zip(tree.ancestry(used));
                if let Some((from, to)) = ancestors.find(|(from, to)| from != to) {
                    let evidence = || format!("{} names {}", module.file.display(), path.segments.join("::"));
                    graph.entry(from).or_default().entry(to).or_insert_with(evidence);
                }
            }
        }
    }
    graph
}

/// Searches breadth first for a path from `start` back to itself. The result has `start` at both ends.
fn shortest_cycle(graph: &Graph, start: ModuleId) -> Option<Vec<ModuleId>> {
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([(start, vec![start])]);
    while let Some((last, path)) = queue.pop_front() {
        for &next in graph.get(&last).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&path[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                queue.push_back((next, longer));
            }
        }
    }
    None
}
