//! `structurizecfg`: rebuilds control flow so that every divergent branch is a [`Region`], and orders the blocks.
//!
//! The nesting tree of [`LoopNest`] is walked in preorder. Every edge starts out as a [pending
//! edge](super::pending_edges): a uniform branch makes one for each side, and a divergent branch makes one with two
//! targets. When a block's turn comes, the pending edges to it are connected directly if all their lanes are bound for
//! it. Otherwise they are merged, and the block with its subtree becomes a region behind a test. The edges out of the
//! region and the lanes that skipped it then meet in a join.
//!
//! A loop is divergent if one pending edge holds both lanes that repeat it and lanes that leave it. All its pending
//! edges then meet in one latch. So a uniform branch stays as it is wherever no divergent lanes cross it, and no code
//! is copied.
//!
//! Afterwards the uniformity is up to date, and values leave a divergent loop through phis in its exit block.

use std::rc::Rc;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::smallvec;
use wavesmith_frontend::ir::{Block, Body, Context, Op, Replacements, Type, Value};
use wavesmith_frontend::{Diagnostic, Result};

use super::early_returns::BarrierAnalysis;
use super::fake_back_edges::add_fake_back_edges;
use super::pending_edges::{Destinations, FlowBuilder, PendingEdge, PhiInput};
use super::{Region, lcssa, set_terminator};
use crate::analysis::{CalleeSummaries, LoopNest, Uniformity};
use crate::context::FunctionContext;

/// The phis of flow blocks can make a uniform branch divergent, which needs another round. After this many rounds,
/// every branch is treated as divergent.
const OPTIMISTIC_ROUNDS: usize = 3;
/// Each value that leaves a deep nest of regions needs a phi at every level, so their number can be quadratic.
const MAX_FLOW_INSTRUCTIONS: usize = 2_000_000;

/// Returns the uniformity of the new body, and its divergent regions.
pub(crate) fn run(ctx: &mut FunctionContext<'_>, callees: &CalleeSummaries) -> Result<(Uniformity, Vec<Region>)> {
    if ctx.body.layout.len() == 1 {
        return Ok((Uniformity::of_single_block(ctx.module, ctx.function, ctx.body), Vec::new()));
    }
    let mut regions = Vec::new();
    let mut round = 0;
    let mut has_added_fake_edges = false;
    loop {
        let mut nest = canonical_loops(ctx)?;
        let (module, body) = (ctx.module, &mut *ctx.body);
        let uniformity = Uniformity::new(module, ctx.function, body, &nest);
        let mut is_structured = SecondaryMap::<Block, bool>::new();
        for &(Region::If { branch, .. } | Region::Else { branch, .. } | Region::Loop { latch: branch, .. }) in &regions
        {
            is_structured[branch] = true;
        }
        let is_divergent =
            |body: &Body, block| body.successors(block).len() > 1 && uniformity.is_divergent(body.terminator(block));
        if body.layout.iter().all(|&block| is_structured[block] || !is_divergent(body, block)) {
            if round == 0 {
                body.layout.clone_from(&nest.order);
            }
            return Ok((uniformity, regions));
        }
        let mut divergent = SecondaryMap::<Block, bool>::new();
        for &block in &body.layout {
            divergent[block] = round >= OPTIMISTIC_ROUNDS || is_divergent(body, block);
        }
        // In later rounds, the flow blocks already fix the order that the first round chose.
        if round == 0
            && let Some(barriers) = BarrierAnalysis::of(module, callees, body, &nest)
        {
            let fake_edges = barriers.fake_edges(body, &divergent);
            if !fake_edges.is_empty() && !has_added_fake_edges {
                has_added_fake_edges = true;
                add_fake_back_edges(module, body, &fake_edges);
                continue;
            }
            if let Some(order) = barriers.order(body, &divergent) {
                Rc::make_mut(&mut nest).reorder(order);
            }
        }
        lcssa::form_lcssa(body, &nest);
        let too_large = || Diagnostic::unsupported(module[ctx.function].position, "divergent control flow this large");
        regions = Structurizer::new(module, body, &nest, divergent)
            .run(module.signature(ctx.function).result)
            .ok_or_else(too_large)?;
        round += 1;
    }
}

/// Returns the loops of a function that is reducible and has no switch, no unreachable block and no branch with two
/// edges to one block. The earlier passes ensure that form; if this pass runs alone, it is established here.
pub(super) fn canonical_loops(ctx: &mut FunctionContext<'_>) -> Result<Rc<LoopNest>> {
    let body = &*ctx.body;
    let has_plain_branch = |&block: &Block| {
        let has_double_edge = matches!(body.successors(block), [first, second] if first == second);
        !has_double_edge && body[body.terminator(block)].op != Op::Switch
    };
    if let Some(nest) = ctx.analyses.loops(body)
        && nest.order.len() == body.layout.len()
        && nest.order.iter().all(has_plain_branch)
    {
        return Ok(nest);
    }
    super::irreducible::run(ctx)?;
    super::switch::run(ctx)?;
    super::unreachable::remove_unreachable(ctx.body);
    Ok(ctx.analyses.loops(ctx.body).expect("every cycle now has one entry"))
}

/// A step of the walk over the nesting tree, which keeps its own stack.
enum Task {
    /// Connects the pending edges to `block`, and places it. `dominator` dominates the sources of all those edges.
    Enter {
        block: Block,
        dominator: Block,
    },
    CloseRegion(OpenRegion),
    /// Connects a loop's back edges. The pending edges from `first_edge` on were made inside the loop.
    CloseLoop {
        header: Block,
        first_edge: EdgeId,
    },
}

/// An index into `Structurizer::edges`.
type EdgeId = usize;

/// An if or else region whose blocks are being placed.
struct OpenRegion {
    entry: Block,
    /// True in the lanes that enter the region.
    guard: Value,
    /// The pending edge of the lanes that skip the region.
    skipping: EdgeId,
    /// The target of those lanes, if they all have the same one.
    skipping_target: Option<Block>,
    is_else: bool,
    /// The pending edges from this one on were made inside the region.
    first_edge: EdgeId,
}

struct Structurizer<'a> {
    flow: FlowBuilder<'a>,
    nest: &'a LoopNest,
    /// Marks the blocks whose branch is treated as divergent.
    divergent: SecondaryMap<Block, bool>,
    /// A block outside the layout, which is the target of the lanes that leave the function.
    exit: Block,
    /// The phi inputs that each original block gives its successors.
    outgoing: SecondaryMap<Block, Vec<PhiInput>>,
    /// Every pending edge made so far. An entry is `None` once its edge is connected or merged.
    edges: Vec<Option<PendingEdge>>,
    /// A union-find forest that leads from each edge to the one that it was merged into.
    merged_into: Vec<EdgeId>,
    /// The edges that may still be pending, oldest first.
    open: Vec<EdgeId>,
    /// For each block, the pending edges that were made for the original edges to it.
    edges_by_target: SecondaryMap<Block, Vec<EdgeId>>,
    tasks: Vec<Task>,
    /// How many regions enclose the block that is being placed.
    open_regions: usize,
    /// The join of the last region closed, and the block that exactly the lanes which skipped it are bound for. A
    /// region from that join into that block is an else.
    else_candidate: Option<(Block, Block)>,
    /// The phis whose inputs have turned out to be all the same, each with that input.
    replacements: Replacements,
    regions: Vec<Region>,
}

impl<'a> Structurizer<'a> {
    fn new(context: &'a Context, body: &'a mut Body, nest: &'a LoopNest, divergent: SecondaryMap<Block, bool>) -> Self {
        let mut outgoing: SecondaryMap<Block, Vec<PhiInput>> = SecondaryMap::new();
        for &target in &nest.order {
            for index in 0..body.phis(target).len() {
                let phi = body[target].insts[index];
                let sources = std::mem::take(&mut body[phi].blocks);
                let values = std::mem::take(&mut body[phi].operands);
                for (from, value) in sources.into_iter().zip(values) {
                    if !context.is_undefined(value) {
                        outgoing[from].push(PhiInput { target, phi: Some(phi), value });
                    }
                }
            }
        }
        Structurizer {
            exit: body.blocks.push(Default::default()),
            flow: FlowBuilder::new(context, body, &nest.order),
            nest,
            divergent,
            outgoing,
            edges: Vec::new(),
            merged_into: Vec::new(),
            open: Vec::new(),
            edges_by_target: SecondaryMap::new(),
            tasks: Vec::new(),
            open_regions: 0,
            else_candidate: None,
            replacements: Replacements::default(),
            regions: Vec::new(),
        }
    }

    /// Returns the regions, or `None` if they need more than [`MAX_FLOW_INSTRUCTIONS`] new instructions.
    fn run(mut self, result: Type) -> Option<Vec<Region>> {
        let limit = self.flow.body.insts.len() + MAX_FLOW_INSTRUCTIONS;
        self.place(self.nest.order[0]);
        while let Some(task) = self.tasks.pop() {
            if self.flow.body.insts.len() > limit {
                return None;
            }
            match task {
                Task::Enter { block, dominator } => self.enter(block, dominator),
                Task::CloseLoop { header, first_edge } => self.close_loop(header, first_edge),
                Task::CloseRegion(region) => self.close_region(region),
            }
        }
        // `exit` was added right after the original blocks, so every block with a higher index is new.
        let original_blocks = self.exit.index();
        assert_eq!(self.open_regions, 0, "every region must be closed by now");
        // The edges that are still pending all leave the function.
        for mut edge in std::mem::take(&mut self.edges).into_iter().flatten() {
            self.flow.split(&mut edge);
            // An original block that ends the function still has its own `ret` or `unreachable`.
            if edge.source.index() > original_blocks {
                let poison = || self.flow.context.poison(result).into();
                let value =
                    (result != Type::VOID).then(|| edge.phi_inputs.first().map_or_else(poison, |input| input.value));
                set_terminator(self.flow.body, edge.source, Op::Ret, value.as_slice(), &[]);
            }
        }
        self.replacements.apply(self.flow.body);
        Some(self.regions)
    }

    /// Registers a pending edge that takes over the lanes of the edges `replaced`.
    fn add_edge(&mut self, edge: PendingEdge, replaced: &[EdgeId]) -> EdgeId {
        let id = self.edges.len();
        self.edges.push(Some(edge));
        self.merged_into.push(id);
        self.open.push(id);
        for &old in replaced {
            self.merged_into[old] = id;
        }
        id
    }

    fn take(&mut self, ids: &[EdgeId]) -> Vec<PendingEdge> {
        ids.iter().filter_map(|&id| self.edges[id].take()).collect()
    }

    /// The pending edges that have `target` among their targets.
    fn edges_to(&mut self, target: Block) -> Vec<EdgeId> {
        let mut ids = std::mem::take(&mut self.edges_by_target[target]);
        for id in &mut ids {
            while self.merged_into[*id] != *id {
                self.merged_into[*id] = self.merged_into[self.merged_into[*id]];
                *id = self.merged_into[*id];
            }
        }
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Takes the edges from `first_edge` on that are still pending off the list of open edges.
    fn open_edges_since(&mut self, first_edge: EdgeId) -> Vec<EdgeId> {
        let mut ids = self.open.split_off(self.open.partition_point(|&id| id < first_edge));
        ids.retain(|&id| self.edges[id].is_some());
        ids
    }

    fn all_have_one_target(&self, ids: &[EdgeId]) -> bool {
        ids.iter().flat_map(|&id| &self.edges[id]).all(|edge| edge.destinations.target_count() == 1)
    }

    /// Appends an original block to the layout, makes the pending edges out of it, and schedules its subtree.
    fn place(&mut self, block: Block) {
        self.flow.place(block);
        let enter = |&child: &Block| Task::Enter { block: child, dominator: block };
        self.tasks.extend(self.nest.children_after_loop(block).iter().rev().map(enter));
        if self.nest.loop_headed_by(block).is_some() {
            self.tasks.push(Task::CloseLoop { header: block, first_edge: self.edges.len() });
        }
        self.tasks.extend(self.nest.inner_children(block).iter().rev().map(enter));

        let terminator = self.flow.body[self.flow.body.terminator(block)].clone();
        let operand = terminator.operands.first().map(|&operand| self.replacements.resolve(operand));
        let mut phi_inputs = std::mem::take(&mut self.outgoing[block]);
        for input in &mut phi_inputs {
            input.value = self.replacements.resolve(input.value);
        }
        let mut start_edge = |this: &mut Self, successor_index, destinations: Destinations, targets: &[Block]| {
            let phi_inputs = phi_inputs.extract_if(.., |input| targets.contains(&input.target)).collect();
            let id = this.add_edge(PendingEdge { source: block, successor_index, destinations, phi_inputs }, &[]);
            for &target in targets {
                this.edges_by_target[target].push(id);
            }
        };
        match (&terminator.blocks[..], operand) {
            (&[if_true, if_false], Some(condition)) if self.divergent[block] => {
                let masks = smallvec![(if_true, condition), (if_false, self.flow.negate(block, condition))];
                start_edge(self, None, Destinations::Masks(masks), &[if_true, if_false]);
            }
            (&[target], _) => start_edge(self, None, Destinations::only(target), &[target]),
            ([], result) => {
                let phi_inputs =
                    result.map(|value| PhiInput { target: self.exit, phi: None, value }).into_iter().collect();
                self.add_edge(
                    PendingEdge {
                        source: block,
                        successor_index: None,
                        destinations: Destinations::only(self.exit),
                        phi_inputs,
                    },
                    &[],
                );
            }
            (targets, _) => {
                for (successor_index, &target) in targets.iter().enumerate() {
                    start_edge(self, Some(successor_index), Destinations::only(target), &[target]);
                }
            }
        }
    }

    /// Gives each phi of `target` its input for an edge from `source`. A phi that has none in `phi_inputs` gets poison.
    fn add_phi_inputs(&mut self, source: Block, target: Block, phi_inputs: &[PhiInput]) {
        let FlowBuilder { context, body, .. } = &mut self.flow;
        for input in phi_inputs {
            body[input.phi.expect("only the exit has no phi")].add_incoming(source, input.value);
        }
        for index in 0..body.phis(target).len() {
            let phi = body[target].insts[index];
            if body[phi].blocks.last() != Some(&source) {
                let poison = context.poison(body[phi].ty);
                body[phi].add_incoming(source, poison.into());
            }
        }
    }

    /// Makes `edges` real edges to `target`, and gives its phis their inputs.
    fn connect_all(&mut self, mut edges: Vec<PendingEdge>, target: Block) {
        for index in 0..edges.len() {
            // A phi could not tell two edges of one branch apart.
            if index > 0 && edges[index].source == edges[index - 1].source {
                self.flow.split(&mut edges[index]);
            }
            self.flow.connect(&edges[index], target);
            self.add_phi_inputs(edges[index].source, target, &edges[index].phi_inputs);
        }
    }

    /// Carries out [`Task::Enter`].
    fn enter(&mut self, block: Block, dominator: Block) {
        let ids = self.edges_to(block);
        let is_header = self.nest.loop_headed_by(block).is_some();
        if self.all_have_one_target(&ids) {
            let mut edges = self.take(&ids);
            if is_header {
                // A loop gets a single preheader.
                edges = vec![self.flow.merge_in_new_block(edges, dominator)];
            }
            self.connect_all(edges, block);
        } else {
            self.open_region(&ids, block, dominator);
        }
        // A header's phis still lack the inputs from its back edges.
        if !is_header {
            for &phi in self.flow.body.phis(block) {
                let inputs = &self.flow.body[phi].operands;
                if inputs.iter().all(|&input| input == inputs[0]) {
                    self.replacements.insert(phi, inputs[0]);
                }
            }
        }
        self.place(block);
    }

    /// Merges the edges `ids`, and branches to `entry` with the lanes that are bound for it.
    fn open_region(&mut self, ids: &[EdgeId], entry: Block, dominator: Block) {
        let edges = self.take(ids);
        let mut skipping = self.flow.merge_in_new_block(edges, dominator);
        let guard = self.flow.is_bound_for(&skipping, entry);
        let skipping_target = skipping.destinations.other_target(entry).map(|(target, _)| target);
        let is_else = self.else_candidate == Some((skipping.source, entry));
        let mut entering = PendingEdge {
            source: skipping.source,
            successor_index: Some(0),
            destinations: Destinations::only(entry),
            phi_inputs: skipping.remove_target(entry),
        };
        // The second successor becomes the join when the region is closed.
        set_terminator(self.flow.body, skipping.source, Op::CondBr, &[guard], &[entry, entry]);
        if self.nest.loop_headed_by(entry).is_some() {
            self.flow.split(&mut entering);
        }
        self.connect_all(vec![entering], entry);
        let skipping = self.add_edge(skipping, ids);
        self.open_regions += 1;
        let first_edge = self.edges.len();
        self.tasks.push(Task::CloseRegion(OpenRegion { entry, guard, skipping, skipping_target, is_else, first_edge }));
    }

    /// Makes the region's join, where the edges out of the region meet the edge that skips it.
    fn close_region(&mut self, region: OpenRegion) {
        let mut ids = self.open_edges_since(region.first_edge);
        let inner_edges = self.take(&ids);
        let leaving = self.flow.merge_in_new_block(inner_edges, region.entry);
        let mut skipping =
            self.edges[region.skipping].take().expect("the skipping edge is pending until its region ends");
        let branch = skipping.source;
        let join = self.flow.new_block("Flow", branch);
        skipping.successor_index = Some(1);
        let is_only_for_skipping_lanes = |&target: &Block| {
            matches!(leaving.destinations, Destinations::Masks(_)) && leaving.destinations.mask(target).is_none()
        };
        self.else_candidate = match region.skipping_target.filter(is_only_for_skipping_lanes) {
            Some(target) if !region.is_else => Some((join, target)),
            _ => None,
        };
        self.flow.connect(&skipping, join);
        self.flow.connect(&leaving, join);
        let merged = self.flow.merge(vec![skipping, leaving], join, branch, Some(region.guard));
        ids.push(region.skipping);
        self.add_edge(merged, &ids);
        self.open_regions -= 1;
        self.regions.push(if region.is_else { Region::Else { branch, join } } else { Region::If { branch, join } });
    }

    /// Connects the back edges of a uniform loop as they are. A divergent loop gets one latch, which is also its only
    /// exit.
    fn close_loop(&mut self, header: Block, first_edge: EdgeId) {
        let repeating = self.edges_to(header);
        let is_uniform = self.all_have_one_target(&repeating);
        // A region must lead to its join, so an endless loop in one gets a way out that is never taken.
        if is_uniform && (self.open_regions == 0 || self.has_exit(header)) {
            let edges = self.take(&repeating);
            self.connect_all(edges, header);
            return;
        }
        let ids = self.open_edges_since(first_edge);
        let edges = self.take(&ids);
        let mut edge = self.flow.merge_in_new_block(edges, header);
        let latch = edge.source;
        let done = if is_uniform { Value::FALSE } else { self.flow.is_not_bound_for(&edge, header) };
        let phi_inputs = edge.remove_target(header);
        self.add_phi_inputs(latch, header, &phi_inputs);
        let exit = self.flow.new_block("exit", latch);
        set_terminator(self.flow.body, latch, Op::CondBr, &[done], &[exit, header]);
        if is_uniform {
            edge.destinations = Destinations::only(self.exit);
        }
        self.flow.leave_loop(&mut edge, header, exit);
        self.add_edge(edge, &ids);
        self.regions.push(Region::Loop { header, latch, exit });
    }

    fn has_exit(&self, header: Block) -> bool {
        self.nest.loop_headed_by(header).is_some_and(|headed| self.nest.loops[headed].has_exit)
    }
}
