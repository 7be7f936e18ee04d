//! Rebuilds control flow so that every divergent branch is a [`Region`], and orders the blocks.
//!
//! The nesting tree is walked in preorder. Each edge starts as an unconnected route (see [`super::routes`]): a
//! uniform branch makes one for each side, a divergent branch one with two targets. When a block's turn comes, its
//! routes are connected directly if all their lanes are bound for it. Otherwise they are merged, and the block with
//! its subtree becomes a region guarded by a test; the routes out of it and the lanes that skipped it meet in a join.
//! A loop is divergent if a route holds lanes that repeat it and lanes that leave; all its routes then meet in one
//! latch. So uniform branches stay wherever no divergent lanes cross them, and no code is copied.
//!
//! Afterwards uniformity is up to date, and values leave a divergent loop through phis in its exit block.

use std::rc::Rc;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::smallvec;
use wavesmith_frontend::ir::{Block, Body, Context, Op, Replacements, Type, Value};
use wavesmith_frontend::{Diagnostic, Result};

use super::early_returns::Barriers;
use super::pins::add_pins;
use super::routes::{Cargo, Choice, Emitter, Route};
use super::{Region, loop_values, set_terminator};
use crate::analysis::{CalleeSummaries, LoopNest, Uniformity};
use crate::context::FunctionContext;

/// Flow phis can make a branch divergent that was not. After this many rounds, every branch is taken to be.
const OPTIMISTIC_ROUNDS: usize = 3;
/// Each value that leaves a deep nest of regions needs a phi at every level, so their number can be quadratic.
const MAX_FLOW_INSTRUCTIONS: usize = 2_000_000;

pub(crate) fn run(ctx: &mut FunctionContext<'_>, callees: &CalleeSummaries) -> Result<(Uniformity, Vec<Region>)> {
    if ctx.body.layout.len() == 1 {
        return Ok((Uniformity::of_straight_line(ctx.module, ctx.function, ctx.body), Vec::new()));
    }
    let (mut regions, mut round, mut has_pinned) = (Vec::new(), 0, false);
    loop {
        let mut nest = analyse(ctx)?;
        let (module, body) = (ctx.module, &mut *ctx.body);
        let uniformity = Uniformity::new(module, ctx.function, body, &nest);
        let mut is_handled = SecondaryMap::<Block, bool>::new();
        for &(Region::If { branch, .. } | Region::Else { branch, .. } | Region::Loop { latch: branch, .. }) in &regions
        {
            is_handled[branch] = true;
        }
        let is_divergent =
            |body: &Body, block| body.successors(block).len() > 1 && uniformity.is_divergent(body.terminator(block));
        if body.layout.iter().all(|&block| is_handled[block] || !is_divergent(body, block)) {
            if round == 0 {
                body.layout.clone_from(&nest.order);
            }
            return Ok((uniformity, regions));
        }
        let mut divergent = SecondaryMap::<Block, bool>::new();
        for &block in &body.layout {
            divergent[block] = round >= OPTIMISTIC_ROUNDS || is_divergent(body, block);
        }
        // In later rounds the flow blocks hold the order that the first one chose.
        if round == 0
            && let Some(barriers) = Barriers::of(module, callees, body, &nest)
        {
            let pins = barriers.pins(body, &divergent);
            if !pins.is_empty() && !std::mem::replace(&mut has_pinned, true) {
                add_pins(module, body, &pins);
                continue;
            }
            if let Some(order) = barriers.order(body, &divergent) {
                Rc::make_mut(&mut nest).reorder(order);
            }
        }
        loop_values::close_loops(body, &nest);
        let too_large = || Diagnostic::unsupported(module[ctx.function].position, "divergent control flow this large");
        regions = Structurizer::new(module, body, &nest, divergent)
            .run(module.signature(ctx.function).result)
            .ok_or_else(too_large)?;
        round += 1;
    }
}

/// Finds the loops. In the pipeline the earlier passes have left nothing else to do here.
pub(super) fn analyse(ctx: &mut FunctionContext<'_>) -> Result<Rc<LoopNest>> {
    let is_plain = |body: &Body, block| {
        !matches!(body.successors(block), [first, second] if first == second)
            && body[body.terminator(block)].op != Op::Switch
    };
    let is_ready = |nest: &Rc<LoopNest>| {
        nest.order.len() == ctx.body.layout.len() && nest.order.iter().all(|&block| is_plain(ctx.body, block))
    };
    let nest = match ctx.analyses.loops(ctx.body).filter(is_ready) {
        Some(nest) => nest,
        None => {
            super::irreducible::run(ctx)?;
            super::switch::run(ctx)?;
            super::unreachable::remove_unreachable(ctx.body);
            ctx.analyses.loops(ctx.body).expect("every cycle now has one entry")
        }
    };
    Ok(nest)
}

enum Task {
    /// Connects and places `block`. `head` dominates every route to it.
    Enter {
        block: Block,
        head: Block,
    },
    CloseRegion {
        skipping: usize,
        first: Block,
        guard: Value,
        other: Option<Block>,
        is_else: bool,
        first_route: usize,
    },
    CloseLoop {
        header: Block,
        first_route: usize,
    },
}

struct Structurizer<'a> {
    emitter: Emitter<'a>,
    nest: &'a LoopNest,
    divergent: SecondaryMap<Block, bool>,
    /// Stands for leaving the function.
    exit: Block,
    /// The phi inputs that each original block gives its successors.
    outgoing: SecondaryMap<Block, Vec<Cargo>>,
    /// Every route made, or `None` once it is connected or merged.
    routes: Vec<Option<Route>>,
    /// For each route, the one that it was merged into; at first itself.
    merged_into: Vec<usize>,
    /// The routes that may still be open, oldest first.
    open: Vec<usize>,
    /// For each block, the routes that were made for the edges to it.
    waiting: SecondaryMap<Block, Vec<usize>>,
    tasks: Vec<Task>,
    open_regions: usize,
    /// The join of the last region closed, and the target of exactly the lanes that skipped it.
    else_candidate: Option<(Block, Block)>,
    replacements: Replacements,
    regions: Vec<Region>,
}

impl<'a> Structurizer<'a> {
    fn new(context: &'a Context, body: &'a mut Body, nest: &'a LoopNest, divergent: SecondaryMap<Block, bool>) -> Self {
        let mut outgoing: SecondaryMap<Block, Vec<Cargo>> = SecondaryMap::new();
        for &target in &nest.order {
            for index in 0..body.phis(target).len() {
                let phi = body[target].insts[index];
                for (from, value) in
                    std::mem::take(&mut body[phi].blocks).into_iter().zip(std::mem::take(&mut body[phi].operands))
                {
                    outgoing[from].extend((!context.is_undefined(value)).then_some(Cargo {
                        target,
                        phi: Some(phi),
                        value,
                    }));
                }
            }
        }
        Structurizer {
            exit: body.blocks.push(Default::default()),
            emitter: Emitter::new(context, body),
            nest,
            divergent,
            outgoing,
            routes: Vec::new(),
            merged_into: Vec::new(),
            open: Vec::new(),
            waiting: SecondaryMap::new(),
            tasks: Vec::new(),
            open_regions: 0,
            else_candidate: None,
            replacements: Replacements::default(),
            regions: Vec::new(),
        }
    }

    /// `None` past the limit on added instructions.
    fn run(mut self, result: Type) -> Option<Vec<Region>> {
        let limit = self.emitter.body.insts.len() + MAX_FLOW_INSTRUCTIONS;
        self.place(self.nest.order[0]);
        while let Some(task) = self.tasks.pop() {
            if self.emitter.body.insts.len() > limit {
                return None;
            }
            match task {
                Task::Enter { block, head } => self.enter(block, head),
                Task::CloseLoop { header, first_route } => self.close_loop(header, first_route),
                Task::CloseRegion { skipping, first, guard, other, is_else, first_route } => {
                    self.close_region(skipping, first, guard, other, is_else, first_route);
                }
            }
        }
        let original_blocks = self.exit.index();
        for mut route in std::mem::take(&mut self.routes).into_iter().flatten() {
            self.emitter.split(&mut route);
            // An original block that ends the function still has its own `ret` or `unreachable`.
            if route.source.index() > original_blocks {
                let poison = || self.emitter.context.poison(result).into();
                let value =
                    (result != Type::VOID).then(|| route.cargo.first().map_or_else(poison, |cargo| cargo.value));
                set_terminator(self.emitter.body, route.source, Op::Ret, value.as_slice(), &[]);
            }
        }
        self.replacements.apply(self.emitter.body);
        Some(self.regions)
    }

    /// Registers a route that takes over the lanes of the routes `replaced`.
    fn add_route(&mut self, route: Route, replaced: &[usize]) -> usize {
        let id = self.routes.len();
        self.routes.push(Some(route));
        self.merged_into.push(id);
        self.open.push(id);
        replaced.iter().for_each(|&old| self.merged_into[old] = id);
        id
    }

    fn take(&mut self, ids: &[usize]) -> Vec<Route> {
        ids.iter().filter_map(|&id| self.routes[id].take()).collect()
    }

    /// The open routes that have `target` among their targets.
    fn routes_to(&mut self, target: Block) -> Vec<usize> {
        let mut ids = std::mem::take(&mut self.waiting[target]);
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

    fn routes_since(&mut self, first_route: usize) -> Vec<usize> {
        let mut ids = self.open.split_off(self.open.partition_point(|&id| id < first_route));
        ids.retain(|&id| self.routes[id].is_some());
        ids
    }

    fn all_have_one_target(&self, ids: &[usize]) -> bool {
        ids.iter().flat_map(|&id| &self.routes[id]).all(|route| route.choice.target_count() == 1)
    }

    /// Puts an original block in the layout, makes the routes out of it and schedules its subtree.
    fn place(&mut self, block: Block) {
        self.emitter.place(block);
        let enter = |&child: &Block| Task::Enter { block: child, head: block };
        self.tasks.extend(self.nest.children_after_loop(block).iter().rev().map(enter));
        if self.nest.loop_headed_by(block).is_some() {
            self.tasks.push(Task::CloseLoop { header: block, first_route: self.routes.len() });
        }
        self.tasks.extend(self.nest.inner_children(block).iter().rev().map(enter));

        let terminator = self.emitter.body[self.emitter.body.terminator(block)].clone();
        let operand = terminator.operands.first().map(|&operand| self.replacements.resolve(operand));
        let mut cargo = std::mem::take(&mut self.outgoing[block]);
        cargo.iter_mut().for_each(|cargo| cargo.value = self.replacements.resolve(cargo.value));
        let mut start = |this: &mut Self, slot, choice: Choice, targets: &[Block]| {
            let cargo = cargo.extract_if(.., |cargo| targets.contains(&cargo.target)).collect();
            let id = this.add_route(Route { source: block, slot, choice, cargo }, &[]);
            targets.iter().for_each(|&target| this.waiting[target].push(id));
        };
        match (&terminator.blocks[..], operand) {
            (&[if_true, if_false], Some(condition)) if self.divergent[block] => {
                let flags = smallvec![(if_true, condition), (if_false, self.emitter.negate(block, condition))];
                start(self, None, Choice::Flags(flags), &[if_true, if_false]);
            }
            (&[target], _) => start(self, None, Choice::only(target), &[target]),
            ([], result) => {
                let cargo = result.map(|value| Cargo { target: self.exit, phi: None, value }).into_iter().collect();
                self.add_route(Route { source: block, slot: None, choice: Choice::only(self.exit), cargo }, &[]);
            }
            (targets, _) => {
                targets
                    .iter()
                    .enumerate()
                    .for_each(|(slot, &target)| start(self, Some(slot), Choice::only(target), &[target]));
            }
        }
    }

    /// Gives the phis of `target` their entry for an edge from `source`.
    fn deliver(&mut self, source: Block, target: Block, cargo: &[Cargo]) {
        let Emitter { context, body, .. } = &mut self.emitter;
        for cargo in cargo {
            body[cargo.phi.expect("only the exit has no phi")].add_incoming(source, cargo.value);
        }
        for index in 0..body.phis(target).len() {
            let phi = body[target].insts[index];
            if body[phi].blocks.last() != Some(&source) {
                let poison = context.poison(body[phi].ty);
                body[phi].add_incoming(source, poison.into());
            }
        }
    }

    fn connect_all(&mut self, mut routes: Vec<Route>, target: Block) {
        for index in 0..routes.len() {
            if index > 0 && routes[index].source == routes[index - 1].source {
                self.emitter.split(&mut routes[index]);
            }
            self.emitter.connect(&routes[index], target);
            self.deliver(routes[index].source, target, &routes[index].cargo);
        }
    }

    fn enter(&mut self, block: Block, head: Block) {
        let ids = self.routes_to(block);
        let is_header = self.nest.loop_headed_by(block).is_some();
        if !self.all_have_one_target(&ids) {
            self.open_region(&ids, block, head, is_header);
        } else {
            let routes = self.take(&ids);
            let routes = if is_header { vec![self.emitter.funnel(routes, head)] } else { routes };
            self.connect_all(routes, block);
        }
        for index in 0..if is_header { 0 } else { self.emitter.body.phis(block).len() } {
            let phi = self.emitter.body[block].insts[index];
            let inputs = &self.emitter.body[phi].operands;
            if inputs.iter().all(|&input| input == inputs[0]) {
                self.replacements.insert(phi, inputs[0]);
            }
        }
        self.place(block);
    }

    fn open_region(&mut self, ids: &[usize], block: Block, head: Block, is_header: bool) {
        let routes = self.take(ids);
        let mut skipping = self.emitter.funnel(routes, head);
        let guard = self.emitter.test(&skipping, block, true);
        let other = skipping.choice.other_than(block).map(|other| other.0);
        let is_else = self.else_candidate == Some((skipping.source, block));
        let mut entering = Route {
            source: skipping.source,
            slot: Some(0),
            choice: Choice::only(block),
            cargo: skipping.remove_target(block),
        };
        set_terminator(self.emitter.body, skipping.source, Op::CondBr, &[guard], &[block, block]);
        if is_header {
            self.emitter.split(&mut entering);
        }
        self.connect_all(vec![entering], block);
        let skipping = self.add_route(skipping, ids);
        self.open_regions += 1;
        self.tasks.push(Task::CloseRegion {
            skipping,
            first: block,
            guard,
            other,
            is_else,
            first_route: self.routes.len(),
        });
    }

    fn close_region(
        &mut self,
        skipping: usize,
        first: Block,
        guard: Value,
        other: Option<Block>,
        is_else: bool,
        first_route: usize,
    ) {
        let mut ids = self.routes_since(first_route);
        let inner = self.take(&ids);
        let inner = self.emitter.funnel(inner, first);
        let mut routes = self.take(&[skipping]);
        let branch = routes[0].source;
        let join = self.emitter.new_block("Flow", branch);
        routes[0].slot = Some(1);
        let is_exclusive =
            |&other: &Block| matches!(inner.choice, Choice::Flags(_)) && inner.choice.flag(other).is_none();
        self.else_candidate = other.filter(is_exclusive).filter(|_| !is_else).map(|other| (join, other));
        routes.push(inner);
        routes.iter().for_each(|route| self.emitter.connect(route, join));
        let merged = self.emitter.merge(routes, join, branch, Some(guard));
        ids.push(skipping);
        self.add_route(merged, &ids);
        self.open_regions -= 1;
        self.regions.push(if is_else { Region::Else { branch, join } } else { Region::If { branch, join } });
    }

    fn close_loop(&mut self, header: Block, first_route: usize) {
        let repeating = self.routes_to(header);
        let is_uniform = self.all_have_one_target(&repeating);
        // A region must lead to its join, so an endless loop in one gets a way out that is never taken.
        if is_uniform && (self.open_regions == 0 || self.has_exit(header)) {
            let routes = self.take(&repeating);
            return self.connect_all(routes, header);
        }
        let ids = self.routes_since(first_route);
        let routes = self.take(&ids);
        let mut route = self.emitter.funnel(routes, header);
        let latch = route.source;
        let done = if is_uniform { Value::FALSE } else { self.emitter.test(&route, header, false) };
        let cargo = route.remove_target(header);
        self.deliver(latch, header, &cargo);
        let exit = self.emitter.new_block("exit", latch);
        set_terminator(self.emitter.body, latch, Op::CondBr, &[done], &[exit, header]);
        if is_uniform {
            route.choice = Choice::only(self.exit);
        }
        self.emitter.leave_loop(&mut route, header, exit);
        self.add_route(route, &ids);
        self.regions.push(Region::Loop { header, latch, exit });
    }

    fn has_exit(&self, header: Block) -> bool {
        self.nest.loop_headed_by(header).is_some_and(|own| self.nest.loops[own].has_exit)
    }
}
