//! Routes: edges that the structurizer has not yet connected.
//!
//! The wave takes a route with all the lanes of the region that it is in. Each lane is bound for one of the route's
//! targets, and carries the inputs of that target's phis. Merging routes makes the phis of a flow block.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::ir::{
    BinaryOp, Block, Body, Context, Inst, Instruction, IntPredicate, Op, Operands, Type, Value,
};

use super::insert_at_end;

/// With more targets than this, one number in each lane is cheaper than a mask for each target.
const MAX_FLAGS: usize = 6;

/// Tells which target each lane is bound for.
#[derive(Clone)]
pub(super) enum Choice {
    /// An `i1` for each target; exactly one is true in each lane.
    Flags(SmallVec<[(Block, Value); 2]>),
    /// An `i32` that holds the target's index.
    Number(Value, BTreeSet<Block>),
}

#[derive(Clone, Copy)]
pub(super) struct Cargo {
    pub(super) target: Block,
    /// `None` for the function's result.
    pub(super) phi: Option<Inst>,
    pub(super) value: Value,
}

pub(super) struct Route {
    pub(super) source: Block,
    /// Which edge of a uniform branch this is; `None` if the source's terminator is free to be replaced.
    pub(super) slot: Option<usize>,
    pub(super) choice: Choice,
    pub(super) cargo: Vec<Cargo>,
}

impl Choice {
    pub(super) fn only(target: Block) -> Choice {
        Choice::Flags(smallvec![(target, Value::TRUE)])
    }

    pub(super) fn target_count(&self) -> usize {
        match self {
            Choice::Flags(flags) => flags.len(),
            Choice::Number(_, targets) => targets.len(),
        }
    }

    fn flags(&self) -> &[(Block, Value)] {
        if let Choice::Flags(flags) = self { flags } else { &[] }
    }

    pub(super) fn flag(&self, target: Block) -> Option<Value> {
        self.flags().iter().find(|flag| flag.0 == target).map(|flag| flag.1)
    }

    /// The other one of exactly two targets.
    pub(super) fn other_than(&self, target: Block) -> Option<(Block, Value)> {
        self.flags().iter().copied().find(|flag| flag.0 != target).filter(|_| self.flags().len() == 2)
    }
}

impl Route {
    /// Strikes a target off and returns what was carried for it.
    pub(super) fn remove_target(&mut self, target: Block) -> Vec<Cargo> {
        match &mut self.choice {
            Choice::Flags(flags) => flags.retain(|flag| flag.0 != target),
            Choice::Number(_, targets) => _ = targets.remove(&target),
        }
        self.cargo.extract_if(.., |cargo| cargo.target == target).collect()
    }
}

/// The body being rebuilt. Its layout grows in the final order.
pub(super) struct Emitter<'a> {
    pub(super) context: &'a Context,
    pub(super) body: &'a mut Body,
    places: SecondaryMap<Block, usize>,
}

/// Makes the phis of one new block, each distinct one once.
struct Phis {
    block: Block,
    sources: SmallVec<[Block; 4]>,
    made: FxHashMap<Operands, Value>,
}

impl Phis {
    fn get(&mut self, emitter: &mut Emitter<'_>, inputs: Operands) -> Value {
        if inputs.iter().all(|&input| input == inputs[0]) && self.sources.len() > 1 {
            return inputs[0];
        }
        *self.made.entry(inputs).or_insert_with_key(|inputs| {
            let ty = emitter.body.value_type(emitter.context, inputs[0]);
            let phi = insert_at_end(emitter.body, self.block, Op::Phi, ty, inputs);
            emitter.body[phi].blocks = self.sources.clone();
            phi.into()
        })
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn new(context: &'a Context, body: &'a mut Body) -> Emitter<'a> {
        body.layout.clear();
        Emitter { context, body, places: SecondaryMap::new() }
    }

    pub(super) fn place(&mut self, block: Block) {
        self.places[block] = self.body.layout.len();
        self.body.layout.push(block);
    }

    /// A block at the end of the layout, whose terminator is still to be set.
    pub(super) fn new_block(&mut self, name: &str, near: Block) -> Block {
        let position = self.body[self.body.terminator(near)].position;
        let block = self.body.add_block(name);
        self.places[block] = self.body.layout.len() - 1;
        self.body.append(block, Instruction { position, ..Instruction::new(Op::Unreachable, Type::VOID, &[]) });
        block
    }

    pub(super) fn connect(&mut self, route: &Route, target: Block) {
        match route.slot {
            Some(slot) => {
                let branch = self.body.terminator(route.source);
                self.body[branch].blocks[slot] = target;
            }
            None => super::set_terminator(self.body, route.source, Op::Br, &[], &[target]),
        }
    }

    /// Gives a route that is an edge of a uniform branch a block of its own.
    pub(super) fn split(&mut self, route: &mut Route) {
        if route.slot.is_some() {
            let block = self.new_block("", route.source);
            self.connect(route, block);
            (route.source, route.slot) = (block, None);
        }
    }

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

    fn number_of(&self, target: Block) -> Value {
        self.context.int(Type::I32, target.index() as u64).into()
    }

    /// Whether each lane is bound for `target` (or, unless `wanted`, for any other), computed in the route's source.
    pub(super) fn test(&mut self, route: &Route, target: Block, wanted: bool) -> Value {
        match (&route.choice, route.choice.flag(target)) {
            (&Choice::Number(number, _), _) => {
                let op = Op::ICmp(if wanted { IntPredicate::Eq } else { IntPredicate::Ne });
                let operands = [number, self.number_of(target)];
                insert_at_end(self.body, route.source, op, Type::I1, &operands).into()
            }
            (_, Some(flag)) if wanted => flag,
            (_, Some(_)) if let Some((_, other)) = route.choice.other_than(target) => other,
            (_, flag) => self.negate(route.source, flag.expect("the route leads to the target")),
        }
    }

    fn as_number(&mut self, route: &Route) -> Value {
        if let Choice::Number(number, _) = route.choice {
            return number;
        }
        let flags = route.choice.flags();
        flags[1..].iter().fold(self.number_of(flags[0].0), |others, &(target, flag)| {
            let operands = [flag, self.number_of(target), others];
            insert_at_end(self.body, route.source, Op::Select, Type::I32, &operands).into()
        })
    }

    fn is_defined_after(&self, value: Value, place: usize) -> bool {
        self.body.definition(value).is_some_and(|definition| self.places[definition.parent] > place)
    }

    /// One route with a block of its own in place of `routes`, which `head` all dominates.
    pub(super) fn funnel(&mut self, mut routes: Vec<Route>, head: Block) -> Route {
        if let [only] = &mut routes[..] {
            self.split(only);
            return routes.remove(0);
        }
        // Both edges of one branch may be here, and a phi could not tell them apart.
        for index in 1..routes.len() {
            if routes[index].source == routes[index - 1].source {
                self.split(&mut routes[index]);
            }
        }
        let block = self.new_block("Flow", routes[0].source);
        routes.iter().for_each(|route| self.connect(route, block));
        self.merge(routes, block, head, None)
    }

    /// The route out of `block`, into which `routes` lead. With `guard`, they are the route that skips a region and
    /// the one out of it, and `guard` holds in the lanes that ran the region.
    pub(super) fn merge(&mut self, mut routes: Vec<Route>, block: Block, head: Block, guard: Option<Value>) -> Route {
        let mut phis =
            Phis { block, sources: routes.iter().map(|route| route.source).collect(), made: FxHashMap::default() };
        let choice = self.merge_choices(&mut routes, &mut phis, guard);
        let mut entries: Vec<_> = routes
            .iter()
            .enumerate()
            .flat_map(|(index, route)| route.cargo.iter().map(move |&cargo| (cargo, index)))
            .collect();
        entries.sort_by_key(|entry| entry.0.phi);
        let mut cargo = Vec::new();
        for group in entries.chunk_by(|left, right| left.0.phi == right.0.phi) {
            let mut merged = group[0].0;
            if group.iter().any(|entry| entry.0.value != merged.value)
                || self.is_defined_after(merged.value, self.places[head])
            {
                let poison = self.context.poison(self.body.value_type(self.context, merged.value));
                let mut inputs: Operands = smallvec![poison.into(); routes.len()];
                group.iter().for_each(|&(cargo, index)| inputs[index] = cargo.value);
                merged.value = phis.get(self, inputs);
            }
            cargo.push(merged);
        }
        Route { source: block, slot: None, choice, cargo }
    }

    fn merge_choices(&mut self, routes: &mut [Route], phis: &mut Phis, guard: Option<Value>) -> Choice {
        let mut targets: BTreeSet<Block> =
            routes.iter().flat_map(|route| route.choice.flags()).map(|flag| flag.0).collect();
        if targets.len() > MAX_FLAGS || routes.iter().any(|route| matches!(route.choice, Choice::Number(..))) {
            let numbers = routes.iter().map(|route| self.as_number(route)).collect();
            for route in routes {
                if let Choice::Number(_, more) = &mut route.choice {
                    if more.len() > targets.len() {
                        std::mem::swap(more, &mut targets);
                    }
                    targets.extend(more.iter());
                }
            }
            return match targets.first() {
                Some(&only) if targets.len() == 1 => Choice::only(only),
                _ => Choice::Number(phis.get(self, numbers), targets),
            };
        }
        let is_only = targets.len() == 1;
        let merge_flag = |target| {
            let input = |route: &Route| match route.choice.flag(target) {
                Some(_) if route.choice.target_count() == 1 => Value::TRUE,
                flag => flag.unwrap_or(Value::FALSE),
            };
            let inputs: Operands = routes.iter().map(input).collect();
            let flag = match (guard, &inputs[..]) {
                _ if is_only => Value::TRUE,
                // The lanes that ran the region had this flag false already.
                (Some(_), [_, Value::FALSE]) => routes[0].choice.flag(target).unwrap_or(Value::FALSE),
                (Some(guard), [Value::FALSE, Value::TRUE]) => guard,
                _ => phis.get(self, inputs),
            };
            (target, flag)
        };
        Choice::Flags(targets.into_iter().map(merge_flag).collect())
    }

    /// Moves a route from a divergent loop's latch to its exit, with a phi for each value that the loop computes.
    pub(super) fn leave_loop(&mut self, route: &mut Route, header: Block, exit: Block) {
        let mut phis = Phis { block: exit, sources: smallvec![route.source], made: FxHashMap::default() };
        let before_loop = self.places[header] - 1;
        let mut close = |value: &mut Value| {
            if self.is_defined_after(*value, before_loop) {
                *value = phis.get(self, smallvec![*value]);
            }
        };
        match &mut route.choice {
            Choice::Flags(flags) if flags.len() == 1 => flags[0].1 = Value::TRUE,
            Choice::Flags(flags) => flags.iter_mut().for_each(|flag| close(&mut flag.1)),
            Choice::Number(number, _) => close(number),
        }
        route.cargo.iter_mut().for_each(|cargo| close(&mut cargo.value));
        route.source = exit;
    }
}
