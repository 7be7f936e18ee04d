//! Tarjan's strongly connected components, for any graph of entities.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The number of a node whose component is complete, so that it lowers no other node's link.
const FINISHED: usize = usize::MAX;

struct Visit<Node, Successors> {
    node: Node,
    successors: Successors,
    /// The lowest number among the open nodes that this one reaches.
    low_link: usize,
}

/// The components that the roots reach. Each comes after all those that it leads to.
pub fn strongly_connected_components<Node: Copy + Eq + Hash, Successors: Iterator<Item = Node>>(
    roots: impl IntoIterator<Item = Node>,
    successors: impl Fn(Node) -> Successors,
) -> Vec<Vec<Node>> {
    // An open node's number is its place in `open`.
    let mut numbers: FxHashMap<Node, usize> = FxHashMap::default();
    let (mut open, mut components) = (Vec::new(), Vec::new());
    let mut path: Vec<Visit<Node, Successors>> = Vec::new();
    let mut roots = roots.into_iter();
    loop {
        let next = match path.last_mut() {
            Some(visit) => visit.successors.next(),
            None => roots.next(),
        };
        let reached = match next {
            Some(node) if let Some(&number) = numbers.get(&node) => number,
            Some(node) => {
                numbers.insert(node, open.len());
                path.push(Visit { node, successors: successors(node), low_link: open.len() });
                open.push(node);
                continue;
            }
            None => {
                let Some(Visit { node, low_link, .. }) = path.pop() else { return components };
                if low_link == numbers[&node] {
                    numbers.extend(open[low_link..].iter().map(|&member| (member, FINISHED)));
                    components.push(open.split_off(low_link));
                    continue;
                }
                low_link
            }
        };
        if let Some(visit) = path.last_mut() {
            visit.low_link = visit.low_link.min(reached);
        }
    }
}
