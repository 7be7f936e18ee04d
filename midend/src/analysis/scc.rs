//! Tarjan's strongly connected components, for any graph of entities.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The number of a node whose component is complete, so that it lowers no other node's link.
const FINISHED: usize = usize::MAX;

struct Visit<Node, Successors> {
    node: Node,
    successors: Successors,
    /// The lowest number among the nodes on the stack that this node reaches.
    low_link: usize,
}

/// The components that the roots reach, in reverse topological order: each comes after all that it has edges to.
pub fn strongly_connected_components<Node: Copy + Eq + Hash, Successors: Iterator<Item = Node>>(
    roots: impl IntoIterator<Item = Node>,
    successors: impl Fn(Node) -> Successors,
) -> Vec<Vec<Node>> {
    // While a node is on Tarjan's stack, its number is its index there.
    let mut numbers: FxHashMap<Node, usize> = FxHashMap::default();
    let mut stack = Vec::new();
    let mut components = Vec::new();
    let mut dfs_path: Vec<Visit<Node, Successors>> = Vec::new();
    let mut roots = roots.into_iter();
    loop {
        let next = match dfs_path.last_mut() {
            Some(visit) => visit.successors.next(),
            None => roots.next(),
        };
        let reached = match next {
            Some(node) if let Some(&number) = numbers.get(&node) => number,
            Some(node) => {
                numbers.insert(node, stack.len());
                dfs_path.push(Visit { node, successors: successors(node), low_link: stack.len() });
                stack.push(node);
                continue;
            }
            None => {
                let Some(Visit { node, low_link, .. }) = dfs_path.pop() else { return components };
                if low_link == numbers[&node] {
                    numbers.extend(stack[low_link..].iter().map(|&member| (member, FINISHED)));
                    components.push(stack.split_off(low_link));
                    continue;
                }
                low_link
            }
        };
        if let Some(visit) = dfs_path.last_mut() {
            visit.low_link = visit.low_link.min(reached);
        }
    }
}
