//! Natural loops, and the nesting tree that orders the blocks around them.
//!
//! The nesting tree is the dominator tree, except that a block whose immediate dominator is in a loop that it is not
//! in hangs from the header of the outermost such loop. Its preorder is topological and keeps each loop contiguous.
//! After [`LoopNest::reorder`], a block may hang from a higher dominator still.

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
    /// False for an endless loop.
    pub has_exit: bool,
    /// The number of blocks, those of inner loops included.
    size: u32,
}

#[derive(Clone, PartialEq)]
pub struct LoopNest {
    pub cfg: Rc<Cfg>,
    pub dominators: Rc<DominatorTree>,
    /// Inner loops come before the loops around them.
    pub loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    /// The reachable blocks, in the nesting tree's preorder.
    pub order: Vec<Block>,
    place: Vec<u32>,
    inner_children: Adjacency,
    children_after_loop: Adjacency,
    /// The blocks that reordering has hung from a higher dominator.
    lifted: SecondaryMap<Block, bool>,
    /// After reordering, the place of the first block past each block's subtree.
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
    /// `None` if some cycle has more than one entry.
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
            place: vec![u32::MAX; body.blocks.len()],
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

    pub(crate) fn is_reducible(body: &Body, cfg: &Cfg, dominators: &DominatorTree) -> bool {
        let mut passed = vec![false; body.blocks.len()];
        cfg.reverse_postorder().all(|block| {
            passed[block.index()] = true;
            body.successors(block).iter().all(|&next| !passed[next.index()] || dominators.dominates(next, block))
        })
    }

    /// Walks back from each header's latches, stepping over inner loops by their headers.
    fn find_loops(&mut self) {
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
                    (outermost[inner], self.loops[inner].parent) = (Some(new), Some(new));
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
    pub(crate) fn loops_left_before(&self, block: Block) -> impl Iterator<Item = Loop> {
        let around = self.loop_around(block);
        let first = self.dominators.immediate_dominator(block).and_then(|dominator| self.innermost[dominator]);
        std::iter::successors(first, |&inner| self.loops[inner].parent).take_while(move |&left| Some(left) != around)
    }

    fn build_tree(&mut self, body: &Body) {
        let (mut inner, mut after) = (Vec::new(), Vec::new());
        for block in self.cfg.reverse_postorder() {
            match self.loops_left_before(block).last() {
                Some(left) => after.push((self.loops[left].header, block)),
                None => inner.extend(self.dominators.immediate_dominator(block).map(|dominator| (dominator, block))),
            }
        }
        self.inner_children = Adjacency::new(body.blocks.len(), &inner);
        self.children_after_loop = Adjacency::new(body.blocks.len(), &after);
        let mut pending = vec![body.entry()];
        while let Some(block) = pending.pop() {
            self.place[block.index()] = self.order.len() as u32;
            self.order.push(block);
            pending.extend(self.inner_children.of(block).iter().chain(self.children_after_loop.of(block)).rev());
        }
    }

    /// Rebuilds the tree so that its preorder is `order`, which must be topological and keep each loop contiguous.
    pub(crate) fn reorder(&mut self, order: Vec<Block>) {
        for (place, &block) in (0..).zip(&order) {
            self.place[block.index()] = place;
        }
        let (mut inner, mut after) = (Vec::new(), Vec::new());
        let mut ancestors = vec![order[0]];
        for &block in &order[1..] {
            while let Some(ancestor) = ancestors.pop_if(|&mut ancestor| !self.may_hang_from(block, ancestor)) {
                self.subtree_end[ancestor] = self.place(block);
            }
            let parent = *ancestors.last().expect("the entry dominates every block");
            if self.loop_headed_by(parent).is_some_and(|own| !self.contains(own, block)) {
                after.push((parent, block));
            } else {
                inner.push((parent, block));
            }
            let left_loop = self.loops_left_before(block).last().map(|left| self.loops[left].header);
            self.lifted[block] = left_loop.or(self.dominators.immediate_dominator(block)) != Some(parent);
            ancestors.push(block);
        }
        self.inner_children = Adjacency::new(self.place.len(), &inner);
        self.children_after_loop = Adjacency::new(self.place.len(), &after);
        self.order = order;
    }

    fn may_hang_from(&self, block: Block, parent: Block) -> bool {
        self.dominators.dominates(parent, block)
            && self.loop_around(parent).is_none_or(|each| self.contains(each, block))
    }

    /// Whether reordering has hung the block from a higher dominator.
    pub(crate) fn is_lifted(&self, block: Block) -> bool {
        self.lifted[block]
    }

    /// Whether reordering has taken a block out of the subtree of one of its dominators.
    pub(crate) fn is_past_subtree(&self, block: Block, dominator: Block) -> bool {
        self.place(block) >= self.subtree_end[dominator]
    }

    fn find_exits(&mut self, body: &Body) {
        let mut outermost = None;
        for &block in &self.order {
            // An inner loop always has an exit, towards the latch of the loop around it.
            outermost = outermost.filter(|&each| self.contains(each, block)).or(self.innermost[block]);
            if let Some(outermost) = outermost {
                self.loops[outermost].has_exit |=
                    body.successors(block).iter().any(|&next| !self.contains(outermost, next));
            }
        }
        self.loops.values_mut().for_each(|data| data.has_exit |= data.parent.is_some());
    }

    pub fn innermost_loop(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&own| self.loops[own].header == block)
    }

    /// The innermost loop that holds the block, other than one that it heads.
    pub(crate) fn loop_around(&self, block: Block) -> Option<Loop> {
        self.loop_headed_by(block).map_or(self.innermost[block], |own| self.loops[own].parent)
    }

    /// The block's index in `order`.
    pub fn place(&self, block: Block) -> u32 {
        self.place[block.index()]
    }

    pub fn blocks(&self, of: Loop) -> &[Block] {
        &self.order[self.place(self.loops[of].header) as usize..][..self.loops[of].size as usize]
    }

    pub fn contains(&self, of: Loop, block: Block) -> bool {
        self.place(block).wrapping_sub(self.place(self.loops[of].header)) < self.loops[of].size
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
