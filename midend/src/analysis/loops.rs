//! Natural loops, and the *nesting tree* that orders the blocks around them.
//!
//! Loops are found as in LLVM's `LoopInfo`, by walking back from the latches of each header, inner headers first.
//!
//! The nesting tree is the dominator tree with one change: if a block's immediate dominator is in a loop and the block
//! is not, its parent is the header of the outermost such loop. So the tree's preorder is topological and keeps each
//! loop contiguous. `LoopNest::reorder` may move a block up to a higher dominator still.

use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use wavesmith_frontend::ir::{Adjacency, Block, Body, Cfg, DominatorTree};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug, PartialEq)]
pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// Whether some edge leaves the loop.
    pub has_exit: bool,
    /// The number of blocks, those of inner loops included.
    size: u32,
}

/// The two predecessors of a header that has only two.
#[derive(Clone, Copy)]
pub(crate) struct LoopEdges {
    /// The block that enters the loop. In loop-simplify form it has no other successor.
    pub preheader: Block,
    pub latch: Block,
}

/// The loops of a reducible function, with the analyses that they were found from.
#[derive(Clone, PartialEq)]
pub struct LoopNest {
    pub cfg: Rc<Cfg>,
    pub dominators: Rc<DominatorTree>,
    /// The loops. An inner loop comes before the loops around it.
    pub loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    /// The reachable blocks, in the nesting tree's preorder.
    pub order: Vec<Block>,
    /// Each block's index in `order`.
    order_indices: Vec<u32>,
    /// The edges of the nesting tree, split as the methods of the same names describe.
    inner_children: Adjacency,
    children_after_loop: Adjacency,
    /// Marks the blocks that reordering has moved up to a higher dominator.
    lifted: SecondaryMap<Block, bool>,
    /// After reordering, the index in `order` of the first block past each block's subtree.
    subtree_end: SecondaryMap<Block, u32>,
}

/// Whether some edge leads to its own block or an earlier one in the layout. Without one there is no cycle.
pub(crate) fn has_back_edge(body: &Body) -> bool {
    let mut is_passed = vec![false; body.blocks.len()];
    body.layout.iter().any(|&block| {
        is_passed[block.index()] = true;
        body.successors(block).iter().any(|&next| is_passed[next.index()])
    })
}

/// The blocks that a back edge enters: the headers of loops, and all entries of irreducible cycles.
/// The layout must be a reverse postorder.
pub(crate) fn cycle_entries(body: &Body) -> SecondaryMap<Block, bool> {
    let mut is_passed = SecondaryMap::<Block, bool>::new();
    let mut is_entry = SecondaryMap::new();
    for &block in &body.layout {
        is_passed[block] = true;
        for &next in body.successors(block) {
            if is_passed[next] {
                is_entry[next] = true;
            }
        }
    }
    is_entry
}

impl LoopNest {
    /// Finds the loops, or returns `None` if the function is irreducible.
    pub fn new(body: &Body) -> Option<LoopNest> {
        let cfg = Cfg::new(body);
        let dominators = DominatorTree::new(&cfg);
        LoopNest::from_dominators(body, Rc::new(cfg), Rc::new(dominators))
    }

    pub(super) fn from_dominators(body: &Body, cfg: Rc<Cfg>, dominators: Rc<DominatorTree>) -> Option<LoopNest> {
        if !LoopNest::is_reducible(body, &cfg, &dominators) {
            return None;
        }
        let mut nest = LoopNest {
            cfg,
            dominators,
            loops: PrimaryMap::new(),
            innermost: SecondaryMap::new(),
            order: Vec::with_capacity(body.layout.len()),
            order_indices: vec![u32::MAX; body.blocks.len()],
            inner_children: Adjacency::default(),
            children_after_loop: Adjacency::default(),
            lifted: SecondaryMap::new(),
            subtree_end: SecondaryMap::with_default(u32::MAX),
        };
        nest.find_loops();
        nest.build_tree(body);
        nest.find_exits(body);
        Some(nest)
    }

    /// Whether every retreating edge goes to a block that dominates its source.
    pub(crate) fn is_reducible(body: &Body, cfg: &Cfg, dominators: &DominatorTree) -> bool {
        let mut passed = vec![false; body.blocks.len()];
        cfg.reverse_postorder().all(|block| {
            passed[block.index()] = true;
            body.successors(block).iter().all(|&next| !passed[next.index()] || dominators.dominates(next, block))
        })
    }

    /// Walks back from each header's latches, stepping over inner loops by their headers.
    fn find_loops(&mut self) {
        // A union-find forest that leads from each loop to the outermost one found so far around it.
        let mut outermost: SecondaryMap<Loop, Option<Loop>> = SecondaryMap::new();
        let mut pending = Vec::new();
        for &header in &self.cfg.walk.postorder {
            pending.extend(
                self.cfg.predecessors(header).iter().filter(|&&block| self.dominators.dominates(header, block)),
            );
            if pending.is_empty() {
                continue;
            }
            let new = self.loops.push(LoopData { header, parent: None, has_exit: false, size: 1 });
            self.innermost[header] = Some(new);
            while let Some(mut block) = pending.pop() {
                if let Some(first) = self.innermost[block] {
                    let mut inner = first;
                    while let Some(outer) = outermost[inner].filter(|_| inner != new) {
                        outermost[inner] = Some(new);
                        inner = outer;
                    }
                    if inner == new {
                        continue;
                    }
                    outermost[inner] = Some(new);
                    self.loops[inner].parent = Some(new);
                    self.loops[new].size += self.loops[inner].size;
                    block = self.loops[inner].header;
                } else {
                    self.innermost[block] = Some(new);
                    self.loops[new].size += 1;
                }
                pending.extend(self.cfg.predecessors(block).iter().filter(|&&block| self.cfg.is_reachable(block)));
            }
        }
    }

    /// The loops that hold `block`'s immediate dominator but not `block`, innermost first.
    pub(crate) fn loops_exited_to(&self, block: Block) -> impl Iterator<Item = Loop> {
        let around = self.enclosing_loop(block);
        let first = self.dominators.immediate_dominator(block).and_then(|dominator| self.innermost[dominator]);
        std::iter::successors(first, |&inner| self.loops[inner].parent).take_while(move |&left| Some(left) != around)
    }

    /// Builds the nesting tree, and `order` from it.
    fn build_tree(&mut self, body: &Body) {
        let mut inner = Vec::new();
        let mut after = Vec::new();
        for block in self.cfg.reverse_postorder() {
            match self.loops_exited_to(block).last() {
                Some(left) => after.push((self.loops[left].header, block)),
                None => inner.extend(self.dominators.immediate_dominator(block).map(|dominator| (dominator, block))),
            }
        }
        self.inner_children = Adjacency::new(body.blocks.len(), &inner);
        self.children_after_loop = Adjacency::new(body.blocks.len(), &after);
        let mut pending = vec![body.entry()];
        while let Some(block) = pending.pop() {
            self.order_indices[block.index()] = self.order.len() as u32;
            self.order.push(block);
            pending.extend(self.inner_children.of(block).iter().chain(self.children_after_loop.of(block)).rev());
        }
    }

    /// Rebuilds the tree so that its preorder is `order`, which must be topological and keep each loop contiguous.
    pub(crate) fn reorder(&mut self, order: Vec<Block>) {
        assert!(
            order.len() == self.order.len() && order[0] == self.order[0],
            "the order must have every block, the entry first"
        );
        for (index, &block) in (0..).zip(&order) {
            self.order_indices[block.index()] = index;
        }
        let mut inner = Vec::new();
        let mut after = Vec::new();
        let mut ancestors = vec![order[0]];
        for &block in &order[1..] {
            while let Some(ancestor) = ancestors.pop_if(|&mut ancestor| !self.may_be_child_of(block, ancestor)) {
                self.subtree_end[ancestor] = self.order_index(block);
            }
            let parent = *ancestors.last().expect("the entry dominates every block");
            if self.loop_headed_by(parent).is_some_and(|headed| !self.contains(headed, block)) {
                after.push((parent, block));
            } else {
                inner.push((parent, block));
            }
            let left_loop = self.loops_exited_to(block).last().map(|left| self.loops[left].header);
            self.lifted[block] = left_loop.or(self.dominators.immediate_dominator(block)) != Some(parent);
            ancestors.push(block);
        }
        self.inner_children = Adjacency::new(self.order_indices.len(), &inner);
        self.children_after_loop = Adjacency::new(self.order_indices.len(), &after);
        self.order = order;
    }

    /// Whether `parent` dominates `block`, and every loop around `parent`, other than one that it heads, holds `block`.
    fn may_be_child_of(&self, block: Block, parent: Block) -> bool {
        self.dominators.dominates(parent, block)
            && self.enclosing_loop(parent).is_none_or(|enclosing| self.contains(enclosing, block))
    }

    /// Whether reordering has moved the block up to a higher dominator.
    pub(crate) fn is_lifted(&self, block: Block) -> bool {
        self.lifted[block]
    }

    /// Whether reordering has taken a block out of the subtree of one of its dominators.
    pub(crate) fn is_past_subtree(&self, block: Block, dominator: Block) -> bool {
        self.order_index(block) >= self.subtree_end[dominator]
    }

    /// Sets `has_exit` for every loop.
    fn find_exits(&mut self, body: &Body) {
        let mut outermost = None;
        for &block in &self.order {
            // An inner loop always has an exit, towards the latch of the loop around it.
            outermost = outermost.filter(|&enclosing| self.contains(enclosing, block)).or(self.innermost[block]);
            if let Some(outermost) = outermost {
                self.loops[outermost].has_exit |=
                    body.successors(block).iter().any(|&next| !self.contains(outermost, next));
            }
        }
        for data in self.loops.values_mut() {
            data.has_exit |= data.parent.is_some();
        }
    }

    pub fn innermost_loop(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// Marks the loops that have no loop inside them.
    pub(crate) fn innermost_loops(&self) -> SecondaryMap<Loop, bool> {
        let mut is_innermost = SecondaryMap::with_default(true);
        for parent in self.loops.values().filter_map(|data| data.parent) {
            is_innermost[parent] = false;
        }
        is_innermost
    }

    pub(crate) fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&headed| self.loops[headed].header == block)
    }

    /// The innermost loop that holds the block, other than one that it heads.
    pub(crate) fn enclosing_loop(&self, block: Block) -> Option<Loop> {
        self.loop_headed_by(block).map_or(self.innermost[block], |headed| self.loops[headed].parent)
    }

    /// The predecessors of a loop's header, if there is one way in and one latch.
    pub(crate) fn edges(&self, loop_id: Loop) -> Option<LoopEdges> {
        let &[first, second] = self.cfg.predecessors(self.loops[loop_id].header) else { return None };
        let (preheader, latch) = if self.contains(loop_id, first) { (second, first) } else { (first, second) };
        Some(LoopEdges { preheader, latch })
    }

    /// The block's index in `order`.
    pub(crate) fn order_index(&self, block: Block) -> u32 {
        self.order_indices[block.index()]
    }

    /// The blocks of a loop and its inner loops, the header first.
    pub fn blocks(&self, loop_id: Loop) -> &[Block] {
        &self.order[self.order_index(self.loops[loop_id].header) as usize..][..self.loops[loop_id].size as usize]
    }

    pub fn contains(&self, loop_id: Loop, block: Block) -> bool {
        // A loop's blocks are contiguous in `order`. A block before the header wraps to a large distance.
        self.order_index(block).wrapping_sub(self.order_index(self.loops[loop_id].header)) < self.loops[loop_id].size
    }

    /// The block's children in the nesting tree that are in all the loops that it is in, in topological order.
    pub(crate) fn inner_children(&self, block: Block) -> &[Block] {
        self.inner_children.of(block)
    }

    /// A header's children in the nesting tree that are outside its loop, in topological order.
    pub(crate) fn children_after_loop(&self, block: Block) -> &[Block] {
        self.children_after_loop.of(block)
    }
}
