//! The bottom-up order of the call graph, in which the optimiser and the backend both visit functions.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::GlobalId;

enum Visit {
    Enter(GlobalId),
    Leave(GlobalId),
}

/// The height of each function in the call graph: 1 for a leaf, and otherwise one more than its highest callee.
///
/// A depth-first search ignores the calls that close a cycle. Every other call goes to a lower function, so functions
/// of one height can be compiled in parallel once the lower ones are finished.
pub fn call_graph_heights<Callees: Iterator<Item = GlobalId>>(
    functions: impl Iterator<Item = GlobalId>,
    callees: impl Fn(GlobalId) -> Callees,
) -> SecondaryMap<GlobalId, usize> {
    let mut heights = SecondaryMap::new();
    let mut is_entered = SecondaryMap::<GlobalId, bool>::new();
    let mut stack: Vec<Visit> = functions.map(Visit::Enter).collect();
    while let Some(visit) = stack.pop() {
        match visit {
            Visit::Enter(function) if is_entered[function] => {}
            Visit::Enter(function) => {
                is_entered[function] = true;
                stack.push(Visit::Leave(function));
                stack.extend(callees(function).map(Visit::Enter));
            }
            Visit::Leave(function) => {
                // A callee that closes a cycle has not been left yet, so its height is still 0.
                let highest_callee = callees(function).map(|callee| heights[callee]).max().unwrap_or(0);
                heights[function] = highest_callee + 1;
            }
        }
    }
    heights
}
