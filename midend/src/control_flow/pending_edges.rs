//! Pending edges: the edges that the structurizer has taken out of the graph and has not connected again yet.
//!
//! The whole wave follows a pending edge, but its lanes may be bound for different targets. So the edge records which
//! target each lane is bound for, and the inputs for those targets' phis. Merging several pending edges in a flow block
//! turns those records into the block's phis.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::ir::{
    BinaryOp, Block, Body, Context, Inst, Instruction, IntPredicate, Op, Operands, Type, Value,
};

use super::insert_at_end;

/// With more targets than this, one index in each lane is cheaper than a lane mask for each target.
const MAX_MASKS: usize = 6;

/// Says which target each lane of a pending edge is bound for.
#[derive(Clone)]
pub(super) enum Destinations {
    /// An `i1` for each target. Exactly one is true in each lane.
    Masks(SmallVec<[(Block, Value); 2]>),
    /// An `i32` that holds the number of the lane's target, and the set of possible targets.
    Index(Value, BTreeSet<Block>),
}

/// A value that lanes bring to a phi of `target`.
#[derive(Clone, Copy)]
pub(super) struct PhiInput {
    pub(super) target: Block,
    /// The phi, or `None` if the value is the function's result.
    pub(super) phi: Option<Inst>,
    pub(super) value: Value,
}

pub(super) struct PendingEdge {
    pub(super) source: Block,
    /// Which successor of a uniform branch this edge is, or `None` if the source's whole terminator may be replaced.
    pub(super) successor_index: Option<usize>,
    pub(super) destinations: Destinations,
    pub(super) phi_inputs: Vec<PhiInput>,
}

impl Destinations {
    pub(super) fn only(target: Block) -> Destinations {
        Destinations::Masks(smallvec![(target, Value::TRUE)])
    }

    pub(super) fn target_count(&self) -> usize {
        match self {
            Destinations::Masks(masks) => masks.len(),
            Destinations::Index(_, targets) => targets.len(),
        }
    }

    fn masks(&self) -> &[(Block, Value)] {
        if let Destinations::Masks(masks) = self { masks } else { &[] }
    }

    /// The `i1` that says whether a lane is bound for `target`, if masks are in use and it is one of the targets.
    pub(super) fn mask(&self, target: Block) -> Option<Value> {
        self.masks().iter().find(|&&(block, _)| block == target).map(|&(_, mask)| mask)
    }

    /// If there are exactly two targets, the one that is not `target`, with its mask.
    pub(super) fn other_target(&self, target: Block) -> Option<(Block, Value)> {
        match *self.masks() {
            [first, second] => [first, second].into_iter().find(|&(block, _)| block != target),
            _ => None,
        }
    }
}

impl PendingEdge {
    /// Removes a target, and returns the inputs for its phis.
    pub(super) fn remove_target(&mut self, target: Block) -> Vec<PhiInput> {
        match &mut self.destinations {
            Destinations::Masks(masks) => masks.retain(|&mut (block, _)| block != target),
            Destinations::Index(_, targets) => {
                targets.remove(&target);
            }
        }
        self.phi_inputs.extract_if(.., |input| input.target == target).collect()
    }
}

/// Rebuilds a body's control flow. The layout starts empty, and blocks are appended in their final order.
pub(super) struct FlowBuilder<'a> {
    pub(super) context: &'a Context,
    pub(super) body: &'a mut Body,
    /// The position of each block in the new layout.
    layout_indices: SecondaryMap<Block, usize>,
    /// The number that stands for each block as a lane's target. Blocks' ids would do, but those depend on whether the
    /// module was read from text or from bitcode, and the code should not.
    target_numbers: SecondaryMap<Block, u64>,
}

/// Makes the phis of one new flow block. Equal lists of inputs share a phi.
struct FlowPhis {
    block: Block,
    sources: SmallVec<[Block; 4]>,
    cache: FxHashMap<Operands, Value>,
}

impl FlowPhis {
    /// The value that merges `inputs`, which has one entry for each of `sources`.
    fn get(&mut self, flow: &mut FlowBuilder<'_>, inputs: Operands) -> Value {
        if inputs.iter().all(|&input| input == inputs[0]) && self.sources.len() > 1 {
            return inputs[0];
        }
        *self.cache.entry(inputs).or_insert_with_key(|inputs| {
            assert_eq!(inputs.len(), self.sources.len(), "a phi needs an input for each source");
            let ty = flow.body.value_type(flow.context, inputs[0]);
            let phi = insert_at_end(flow.body, self.block, Op::Phi, ty, inputs);
            flow.body[phi].blocks = self.sources.clone();
            phi.into()
        })
    }
}

impl<'a> FlowBuilder<'a> {
    /// `order` has all the blocks that lanes may be bound for, but for the function's exit.
    pub(super) fn new(context: &'a Context, body: &'a mut Body, order: &[Block]) -> FlowBuilder<'a> {
        body.layout.clear();
        let mut target_numbers = SecondaryMap::with_default(order.len() as u64);
        for (number, &block) in (0..).zip(order) {
            target_numbers[block] = number;
        }
        FlowBuilder { context, body, layout_indices: SecondaryMap::new(), target_numbers }
    }

    /// Appends an original block to the layout.
    pub(super) fn place(&mut self, block: Block) {
        self.layout_indices[block] = self.body.layout.len();
        self.body.layout.push(block);
    }

    /// Appends a new block to the layout. It has a placeholder terminator, at the source position of that of `near`.
    pub(super) fn new_block(&mut self, name: &str, near: Block) -> Block {
        let position = self.body[self.body.terminator(near)].position;
        let block = self.body.add_block(name);
        self.layout_indices[block] = self.body.layout.len() - 1;
        self.body.append(block, Instruction { position, ..Instruction::new(Op::Unreachable, Type::VOID, &[]) });
        block
    }

    /// Makes a pending edge a real edge to `target`. The caller updates the target's phis.
    pub(super) fn connect(&mut self, edge: &PendingEdge, target: Block) {
        match edge.successor_index {
            Some(successor_index) => {
                let branch = self.body.terminator(edge.source);
                self.body[branch].blocks[successor_index] = target;
            }
            None => super::set_terminator(self.body, edge.source, Op::Br, &[], &[target]),
        }
    }

    /// If the edge is one side of a uniform branch, gives it a block of its own, which becomes its source.
    pub(super) fn split(&mut self, edge: &mut PendingEdge) {
        if edge.successor_index.is_some() {
            let block = self.new_block("", edge.source);
            self.connect(edge, block);
            edge.source = block;
            edge.successor_index = None;
        }
    }

    /// Computes `!condition` at the end of `block`. A comparison in that block is inverted rather than negated.
    pub(super) fn negate(&mut self, block: Block, condition: Value) -> Value {
        let local = self.body.definition(condition).filter(|definition| definition.parent == block).cloned();
        let inverse = match local.as_ref().map(|local| (local.op, &local.operands[..])) {
            Some((Op::Binary(BinaryOp::Xor), &[inner, Value::TRUE])) => return inner,
            Some((Op::ICmp(predicate), operands)) => {
                insert_at_end(self.body, block, Op::ICmp(predicate.inverse()), Type::I1, operands)
            }
            Some((Op::FCmp(predicate), operands)) => {
                insert_at_end(self.body, block, Op::FCmp(predicate.inverse()), Type::I1, operands)
            }
            _ => insert_at_end(self.body, block, Op::Binary(BinaryOp::Xor), Type::I1, &[condition, Value::TRUE]),
        };
        inverse.into()
    }

    fn index_constant(&self, target: Block) -> Value {
        self.context.int(Type::I32, self.target_numbers[target]).into()
    }

    /// Computes, in the edge's source, whether each lane is bound for `target`.
    pub(super) fn is_bound_for(&mut self, edge: &PendingEdge, target: Block) -> Value {
        match edge.destinations {
            Destinations::Index(index, _) => self.compare_index(edge.source, IntPredicate::Eq, index, target),
            Destinations::Masks(_) => edge.destinations.mask(target).expect("the edge leads to the target"),
        }
    }

    /// Computes, in the edge's source, whether each lane is bound for any target but `target`.
    pub(super) fn is_not_bound_for(&mut self, edge: &PendingEdge, target: Block) -> Value {
        if let Destinations::Index(index, _) = edge.destinations {
            return self.compare_index(edge.source, IntPredicate::Ne, index, target);
        }
        let mask = self.is_bound_for(edge, target);
        match edge.destinations.other_target(target) {
            Some((_, other_mask)) => other_mask,
            None => self.negate(edge.source, mask),
        }
    }

    fn compare_index(&mut self, block: Block, predicate: IntPredicate, index: Value, target: Block) -> Value {
        let operands = [index, self.index_constant(target)];
        insert_at_end(self.body, block, Op::ICmp(predicate), Type::I1, &operands).into()
    }

    /// Computes, in the edge's source, the number of each lane's target.
    fn target_index_of(&mut self, edge: &PendingEdge) -> Value {
        if let Destinations::Index(index, _) = edge.destinations {
            return index;
        }
        let (&(first_target, _), others) = edge.destinations.masks().split_first().expect("an edge has a target");
        let mut index = self.index_constant(first_target);
        for &(target, mask) in others {
            let operands = [mask, self.index_constant(target), index];
            index = insert_at_end(self.body, edge.source, Op::Select, Type::I32, &operands).into();
        }
        index
    }

    /// Whether `value` is defined in a block that is later in the layout than `layout_index`.
    fn is_defined_after(&self, value: Value, layout_index: usize) -> bool {
        self.body.definition(value).is_some_and(|definition| self.layout_indices[definition.parent] > layout_index)
    }

    /// Replaces `edges` by one edge whose source is a block of its own. `dominator` must dominate all their sources.
    pub(super) fn merge_in_new_block(&mut self, mut edges: Vec<PendingEdge>, dominator: Block) -> PendingEdge {
        if let [only] = &mut edges[..] {
            self.split(only);
            return edges.remove(0);
        }
        // Both edges of one branch may be here, and a phi could not tell them apart.
        for index in 1..edges.len() {
            if edges[index].source == edges[index - 1].source {
                self.split(&mut edges[index]);
            }
        }
        let block = self.new_block("Flow", edges[0].source);
        for edge in &edges {
            self.connect(edge, block);
        }
        self.merge(edges, block, dominator, None)
    }

    /// Merges `edges`, which are already connected to `block`, into one edge out of that block.
    ///
    /// If `block` is the join of a region, the edges are the one that skips the region and the one out of it, and
    /// `guard` is true in the lanes that ran the region.
    pub(super) fn merge(
        &mut self,
        mut edges: Vec<PendingEdge>,
        block: Block,
        dominator: Block,
        guard: Option<Value>,
    ) -> PendingEdge {
        let sources = edges.iter().map(|edge| edge.source).collect();
        let mut phis = FlowPhis { block, sources, cache: FxHashMap::default() };
        let destinations = self.merge_destinations(&mut edges, &mut phis, guard);
        let mut arriving: Vec<(PhiInput, usize)> = Vec::new();
        for (edge_index, edge) in edges.iter().enumerate() {
            arriving.extend(edge.phi_inputs.iter().map(|&input| (input, edge_index)));
        }
        arriving.sort_by_key(|(input, _)| input.phi);
        let mut phi_inputs = Vec::new();
        for group in arriving.chunk_by(|(left, _), (right, _)| left.phi == right.phi) {
            let (mut merged, _) = group[0];
            let values_differ = group.iter().any(|(input, _)| input.value != merged.value);
            // Even a single value needs a phi if its definition may not dominate the block.
            if values_differ || self.is_defined_after(merged.value, self.layout_indices[dominator]) {
                let poison = self.context.poison(self.body.value_type(self.context, merged.value));
                let mut inputs: Operands = smallvec![poison.into(); edges.len()];
                for &(input, edge_index) in group {
                    inputs[edge_index] = input.value;
                }
                merged.value = phis.get(self, inputs);
            }
            phi_inputs.push(merged);
        }
        PendingEdge { source: block, successor_index: None, destinations, phi_inputs }
    }

    /// The destinations of the merged edge. `guard` is as for [`Self::merge`].
    fn merge_destinations(
        &mut self,
        edges: &mut [PendingEdge],
        phis: &mut FlowPhis,
        guard: Option<Value>,
    ) -> Destinations {
        let mut targets: BTreeSet<Block> =
            edges.iter().flat_map(|edge| edge.destinations.masks()).map(|&(target, _)| target).collect();
        if targets.len() > MAX_MASKS || edges.iter().any(|edge| matches!(edge.destinations, Destinations::Index(..))) {
            let indices = edges.iter().map(|edge| self.target_index_of(edge)).collect();
            for edge in edges {
                if let Destinations::Index(_, more) = &mut edge.destinations {
                    // Adding the smaller set to the larger keeps a long chain of merges from being quadratic.
                    if more.len() > targets.len() {
                        std::mem::swap(more, &mut targets);
                    }
                    targets.extend(more.iter());
                }
            }
            return match targets.first() {
                Some(&only) if targets.len() == 1 => Destinations::only(only),
                _ => Destinations::Index(phis.get(self, indices), targets),
            };
        }
        let has_one_target = targets.len() == 1;
        let merge_mask = |target| {
            let input = |edge: &PendingEdge| match edge.destinations.mask(target) {
                Some(_) if edge.destinations.target_count() == 1 => Value::TRUE,
                mask => mask.unwrap_or(Value::FALSE),
            };
            let inputs: Operands = edges.iter().map(input).collect();
            let mask = match (guard, &inputs[..]) {
                _ if has_one_target => Value::TRUE,
                // The mask was already false in the lanes that ran the region, so it needs no phi.
                (Some(_), [_, Value::FALSE]) => edges[0].destinations.mask(target).unwrap_or(Value::FALSE),
                (Some(guard), [Value::FALSE, Value::TRUE]) => guard,
                _ => phis.get(self, inputs),
            };
            (target, mask)
        };
        Destinations::Masks(targets.into_iter().map(merge_mask).collect())
    }

    /// Moves an edge from a divergent loop's latch to its exit block. Each value that the loop computes gets an LCSSA
    /// phi there.
    pub(super) fn leave_loop(&mut self, edge: &mut PendingEdge, header: Block, exit: Block) {
        let mut phis = FlowPhis { block: exit, sources: smallvec![edge.source], cache: FxHashMap::default() };
        let before_loop = self.layout_indices[header] - 1;
        let mut close = |value: &mut Value| {
            if self.is_defined_after(*value, before_loop) {
                *value = phis.get(self, smallvec![*value]);
            }
        };
        match &mut edge.destinations {
            Destinations::Masks(masks) if masks.len() == 1 => masks[0].1 = Value::TRUE,
            Destinations::Masks(masks) => {
                for (_, mask) in masks.iter_mut() {
                    close(mask);
                }
            }
            Destinations::Index(number, _) => close(number),
        }
        for input in &mut edge.phi_inputs {
            close(&mut input.value);
        }
        edge.source = exit;
    }
}
