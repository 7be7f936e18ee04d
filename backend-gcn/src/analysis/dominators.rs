//! The dominator tree of one of a machine function's two CFGs.
//!
//! Every forward edge leads to a later block, and every back edge to a dominator. So one sweep over the layout finds each
//! block's immediate dominator, as the common ancestor of its earlier predecessors.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::mir::{BlockId, Cfg, Function};

pub struct Dominators {
    /// For each reachable block, the preorder numbers of its subtree.
    subtrees: Vec<Option<Range<u32>>>,
}

impl Dominators {
    pub fn of(function: &Function, cfg: Cfg) -> Dominators {
        let count = function.blocks.len();
        let mut parents: Vec<Option<usize>> = vec![None; count];
        parents[0] = Some(0);
        for (id, block) in function.blocks.iter().skip(1) {
            let earlier = block.predecessors(cfg).iter().map(|predecessor| predecessor.index()).rev();
            let common_ancestor = |mut one: usize, mut other: usize| {
                while one != other {
                    let later = if one > other { &mut one } else { &mut other };
                    *later = parents[*later].expect("only reachable blocks are compared");
                }
                one
            };
            parents[id.index()] =
                earlier.filter(|&from| from < id.index() && parents[from].is_some()).reduce(common_ancestor);
        }
        let mut sizes = vec![1u32; count];
        for block in (1..count).rev() {
            if let Some(parent) = parents[block] {
                sizes[parent] += sizes[block];
            }
        }
        // Each block hands the numbers after its own to its children, which all come later in the layout.
        let mut next_free = vec![1u32; count];
        let mut subtrees = vec![None; count];
        subtrees[0] = Some(0..sizes[0]);
        for block in 1..count {
            if let Some(parent) = parents[block] {
                let first = next_free[parent];
                next_free[parent] += sizes[block];
                next_free[block] = first + 1;
                subtrees[block] = Some(first..first + sizes[block]);
            }
        }
        Dominators { subtrees }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.subtrees[block.index()].is_some()
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let subtrees = self.subtrees[above.index()].as_ref().zip(self.subtrees[below.index()].as_ref());
        subtrees.is_some_and(|(above, below)| above.contains(&below.start))
    }
}
