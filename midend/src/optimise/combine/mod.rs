//! `instcombine`: one sweep that folds constants, propagates them along the edges that can be taken, and applies
//! algebraic rules with known bits.
//!
//! A rule looks at a [`Node`] and gives the value to use in its place. What it makes is simplified in turn. The result
//! is never more poisonous than the original.

mod casts;
mod compare;
mod floats;
mod indices;
mod integers;
mod known_bits;
mod loads;
mod members;

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Attachments, BinaryOp, Block, Body, Builder, CallSite, Cfg, ConstantKind, Declarations, DominatorTree, Flags,
    GlobalId, Inst, Instruction, LocalName, Op, Replacements, Type, Value,
};

use super::fold::Folder;
use super::instruction_count;
use crate::analysis::{Effects, KnownBits};
use crate::context::FunctionContext;
use crate::control_flow::fold::{clean_up_cfg, only_target};
use crate::{DenormalMode, dead_code};

/// How deep rules may build on the results of rules.
const MAX_DEPTH: u32 = 8;

/// An operation of one to three operands; the last is repeated.
#[derive(Clone, Copy)]
struct Node {
    op: Op,
    ty: Type,
    flags: Flags,
    operands: [Value; 3],
    count: usize,
    metadata: Attachments,
}

impl Node {
    fn new(op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Node {
        let count = operands.len();
        let operands = [0, 1, 2].map(|index: usize| operands[index.min(count - 1)]);
        Node { op, ty, flags, operands, count, metadata: Attachments::NONE }
    }

    fn of(instruction: &Instruction) -> Option<Node> {
        let Instruction { op, ty, flags, metadata, ref operands, .. } = *instruction;
        (op != Op::Phi && (1..=3).contains(&operands.len()))
            .then(|| Node { metadata, ..Node::new(op, flags, ty, operands) })
    }
}

struct Combiner<'a> {
    module: &'a Declarations,
    function: GlobalId,
    builder: Builder<'a>,
    folder: Folder<'a>,
    known: SecondaryMap<Inst, KnownBits>,
    /// An estimate, which decides only whether a rule pays.
    uses: SecondaryMap<Inst, u32>,
    replacements: Replacements,
    depth: u32,
}

/// Which edges can be taken, as far as the sweep has come.
struct Reachability {
    cfg: Rc<Cfg>,
    dominators: Rc<DominatorTree>,
    /// For a block that has been passed: `Some(None)` if it is dead, else the only block that it goes to, if any.
    only_exit: SecondaryMap<Block, Option<Option<Block>>>,
}

impl Reachability {
    fn is_live(&self, from: Block, to: Block) -> bool {
        self.only_exit[from].is_none_or(|exit| exit == Some(to))
    }

    fn is_reached(&self, block: Block) -> bool {
        let is_entered = |&from: &Block| self.is_live(from, block) && !self.dominators.dominates(block, from);
        self.cfg.predecessors(block).is_empty() || self.cfg.predecessors(block).iter().any(is_entered)
    }
}

pub(super) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let (module, function) = (ctx.module, ctx.function);
    let (size, mut uses) = (instruction_count(ctx.body), SecondaryMap::with_capacity(ctx.body.insts.len()));
    for inst in ctx.body.all_insts() {
        ctx.body[inst].operands.iter().filter_map(|operand| operand.as_inst()).for_each(|used| uses[used] += 1);
    }
    let (cfg, dominators) = ctx.analyses.cfg_and_dominators(ctx.body);
    let mut flow = Reachability { dominators, cfg, only_exit: SecondaryMap::new() };
    let keeps_denormals = DenormalMode::of_f32(module, function) == DenormalMode::Preserve
        && module
            .function_attribute(function, "denormal-fp-math")
            .is_none_or(|mode| matches!(mode, "ieee" | "ieee,ieee"));
    let folder = Folder { context: module, keeps_denormals, is_strict: ctx.has_attribute("strictfp") };
    let (entry, known) = (ctx.body.entry(), SecondaryMap::with_capacity(ctx.body.insts.len()));
    let builder = Builder::new(module, ctx.body, entry);
    let mut combiner =
        Combiner { module, function, builder, folder, known, uses, replacements: Default::default(), depth: 0 };
    let mut has_dead_edges = false;
    for index in 0..combiner.body().layout.len() {
        let block = combiner.body().layout[index];
        let exit = match flow.is_reached(block) {
            true => combiner.visit(block, &flow).map(Some),
            false => Some(None),
        };
        has_dead_edges |= exit.is_some();
        flow.only_exit[block] = exit;
    }
    let has_replaced = !combiner.replacements.is_empty();
    combiner.replacements.apply(ctx.body);
    if has_dead_edges {
        clean_up_cfg(ctx);
    }
    dead_code::sweep(ctx.body);
    has_replaced || has_dead_edges || instruction_count(ctx.body) != size
}

impl Combiner<'_> {
    fn body(&self) -> &Body {
        self.builder.body
    }

    /// Returns where the block goes, if its branch has become one that can go only one way.
    fn visit(&mut self, block: Block, flow: &Reachability) -> Option<Block> {
        self.builder.block = block;
        let insts = std::mem::take(&mut self.builder.body[block].insts);
        self.builder.body[block].insts.reserve(insts.len());
        for inst in insts {
            let instruction = &mut self.builder.body[inst];
            instruction.operands.iter_mut().for_each(|operand| *operand = self.replacements.resolve(*operand));
            self.builder.position = instruction.position;
            let first_new = self.body().insts.len() as u32;
            let replacement = match self.body()[inst].op {
                Op::Phi => self.phi(inst, flow),
                _ if self.is_idle(inst) => continue,
                _ => self.instruction(inst),
            };
            match replacement.filter(|&value| value != inst.into()) {
                Some(value) => self.replace(inst, value, first_new),
                None => self.builder.keep(inst),
            }
        }
        let branch = self.body().terminator(block);
        if self.body()[branch].op == Op::CondBr
            && let Some(condition) = self.complemented(self.body()[branch].operands[0])
        {
            self.builder.body[branch].operands[0] = condition;
            self.builder.body[branch].blocks.swap(0, 1);
            self.builder.body[branch].metadata =
                super::filter_metadata(self.module, self.body()[branch].metadata, |kind| {
                    self.module.text(kind) != "prof"
                });
        }
        only_target(self.module, &self.body()[branch])
    }

    /// Whether an instruction with side effects has none that matter.
    fn is_idle(&self, inst: Inst) -> bool {
        let instruction = &self.body()[inst];
        match instruction.op {
            Op::Intrinsic(Intrinsic::Assume, _) => true,
            Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset, _) => {
                self.module.is_zero(instruction.operands[2])
            }
            Op::Store(access) => access.is_simple() && self.is_poison(instruction.operands[0]),
            Op::Call(_) => instruction.ty == Type::VOID && Effects::of(self.module, instruction).is_pure(),
            _ => false,
        }
    }

    fn replace(&mut self, inst: Inst, value: Value, first_new: u32) {
        self.replacements.insert(inst, value);
        for used in self.builder.body[inst].operands.iter().filter_map(|operand| operand.as_inst()) {
            self.uses[used] = self.uses[used].saturating_sub(1);
        }
        if let Some(new) = value.as_inst() {
            self.uses[new] += self.uses[inst];
            if new.as_u32() >= first_new && self.body()[new].name == LocalName::NONE {
                self.builder.body[new].name = self.body()[inst].name;
            }
        }
    }

    fn phi(&mut self, inst: Inst, flow: &Reachability) -> Option<Value> {
        let phi = &self.body()[inst];
        let live = || phi.incoming().filter(|entry| flow.is_live(entry.0, phi.parent) && entry.1 != inst.into());
        let defined = || live().map(|entry| entry.1).filter(|&value| !self.module.is_undefined(value));
        let Some(first) = defined().next() else {
            return live().map(|entry| entry.1).min_by_key(|&value| self.is_poison(value));
        };
        // Poison may become any value that is in reach. `undef` may not become poison, so it needs a plain number.
        let may_absorb = |other: Value| match self.body().definition(first) {
            _ if !self.is_poison(other) => self.int(first).is_some(),
            Some(source) => source.parent != phi.parent && flow.dominators.dominates(source.parent, phi.parent),
            None => true,
        };
        if defined().all(|value| value == first) && live().all(|entry| entry.1 == first || may_absorb(entry.1)) {
            return Some(first);
        }
        self.known[inst] = self.known_of_phi(inst, live().map(|entry| entry.1));
        None
    }

    fn instruction(&mut self, inst: Inst) -> Option<Value> {
        if matches!(self.body()[inst].op, Op::GetElementPtr(_)) {
            self.normalise_indices(inst);
        }
        let instruction = &self.body()[inst];
        if instruction.has_side_effects() {
            return None;
        }
        let Some(mut node) = Node::of(instruction) else {
            self.known[inst] = self.known_of_instruction(inst);
            return self.without_node(inst);
        };
        let known = match self.simplify(&mut node) {
            Ok(value) => return Some(value),
            Err(known) => known,
        };
        let instruction = &mut self.builder.body[inst];
        instruction.operands.copy_from_slice(&node.operands[..node.count]);
        (instruction.op, instruction.flags, self.known[inst]) = (node.op, node.flags, known);
        None
    }

    /// Operations with no operands, or with many.
    fn without_node(&mut self, inst: Inst) -> Option<Value> {
        let Instruction { op, ty, ref operands, .. } = self.body()[inst];
        match op {
            Op::GetElementPtr(_) => self.element_pointer(ty, operands),
            Op::ExtractValue => self.extract_value(&operands.clone()),
            _ => self.known[inst].constant(self.width(ty)?).map(|bits| self.builder.int(ty, bits)),
        }
    }

    /// The value to use for a node, or else what is known of it. It may be left in a more usual form.
    fn simplify(&mut self, node: &mut Node) -> Result<Value, KnownBits> {
        if let Some(constant) = self.folder.fold(node.op, node.ty, &node.operands[..node.count]) {
            return Ok(constant.into());
        }
        put_constant_right(node);
        let width = self.width(node.ty);
        let known = width.map_or(KnownBits::default(), |width| self.known_of_node(node, width));
        if let Some(bits) = width.and_then(|width| known.constant(width)) {
            return Ok(self.builder.int(node.ty, bits));
        }
        self.depth += 1;
        let result = if self.depth <= MAX_DEPTH { self.apply_rules(node) } else { None };
        self.depth -= 1;
        result.ok_or(known)
    }

    fn apply_rules(&mut self, node: &Node) -> Option<Value> {
        let [first, second, _] = node.operands;
        let result = match node.op {
            Op::Binary(op) if op.is_float() => self.float_binary(op, node),
            Op::Binary(op) => self.integer_binary(op, node),
            Op::FNeg => self.view(first).filter(|inner| inner.op == Op::FNeg).map(|inner| inner.operands[0]),
            Op::Cast(op) => self.cast(op, node),
            Op::ICmp(predicate) => self.integer_compare(predicate, node),
            Op::FCmp(predicate) => self.float_compare(predicate, node),
            Op::Select => return self.select(node),
            Op::Freeze if self.module.is_undefined(first) => Some(self.module.zero(node.ty).into()),
            Op::Freeze => self.int(first).map(|_| first),
            Op::ExtractElement => self.lane_of(first, self.module.int_value(second)?),
            Op::InsertElement => self.insert_element(node),
            Op::ShuffleVector => self.shuffle(node),
            Op::ExtractValue => self.extract_value(&node.operands[..node.count]),
            Op::GetElementPtr(_) => self.element_pointer(node.ty, &node.operands[..node.count]),
            Op::Load(_) => self.load(node),
            Op::Intrinsic(intrinsic, _) => self.intrinsic(intrinsic, node),
            _ => None,
        };
        result.or_else(|| self.fold_into_select(node))
    }

    fn make_node(&mut self, mut node: Node) -> Value {
        self.simplify(&mut node).unwrap_or_else(|known| {
            let operands = &node.operands[..node.count];
            let inst = self.builder.append(node.op, node.ty, operands);
            operands.iter().filter_map(|operand| operand.as_inst()).for_each(|used| self.uses[used] += 1);
            (self.builder.body[inst].flags, self.builder.body[inst].metadata) = (node.flags, node.metadata);
            self.known[inst] = known;
            inst.into()
        })
    }

    fn make(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.make_node(Node::new(op, Flags::NONE, ty, operands))
    }

    fn binary(&mut self, op: BinaryOp, flags: Flags, left: Value, right: Value) -> Value {
        self.make_node(Node::new(Op::Binary(op), flags, self.type_of(left), &[left, right]))
    }

    fn with_constant(&mut self, op: BinaryOp, flags: Flags, left: Value, right: u64) -> Value {
        self.binary(op, flags, left, self.builder.int_like(left, right))
    }

    fn not(&mut self, value: Value) -> Value {
        self.with_constant(BinaryOp::Xor, Flags::NONE, value, u64::MAX)
    }

    fn call(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> Value {
        self.make(Op::Intrinsic(intrinsic, CallSite::PLAIN), self.type_of(arguments[0]), arguments)
    }

    fn type_of(&self, value: Value) -> Type {
        self.builder.type_of(value)
    }

    /// The bits in an integer, or in each lane of a vector of them, if they are at most 64.
    fn width(&self, ty: Type) -> Option<u32> {
        self.module.int_bits(self.module.scalar_type(ty)).filter(|&bits| bits <= 64)
    }

    fn view(&self, value: Value) -> Option<Node> {
        Node::of(self.body().definition(value)?)
    }

    fn operands_of(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        let definition = self.body().definition(value).filter(|definition| definition.op == Op::Binary(op))?;
        Some((definition.operands[0], definition.operands[1]))
    }

    /// Matches an operation whose right operand is a constant.
    fn split_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, u64, Flags)> {
        let (left, right) = self.operands_of(value, op)?;
        Some((left, self.int(right)?, self.body().definition(value)?.flags))
    }

    /// What a condition is the complement of.
    fn complemented(&self, condition: Value) -> Option<Value> {
        self.split_constant(condition, BinaryOp::Xor).filter(|parts| parts.1 == 1).map(|parts| parts.0)
    }

    fn has_one_use(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.uses[inst] <= 1)
    }

    /// A scalar constant, or the one that fills a vector.
    fn scalar_constant(&self, value: Value) -> Option<Value> {
        match self.module.constant_kind(value)? {
            ConstantKind::Aggregate(lanes) => lanes.iter().all(|&lane| lane == lanes[0]).then(|| lanes[0].into()),
            ConstantKind::Zero => Some(self.module.zero(self.module.scalar_type(self.type_of(value))).into()),
            _ => Some(value),
        }
        .filter(|_| !self.module.is_aggregate(self.type_of(value)))
    }

    fn int(&self, value: Value) -> Option<u64> {
        self.module.int_value(self.scalar_constant(value)?)
    }

    fn is_poison(&self, value: Value) -> bool {
        self.module.constant_kind(value) == Some(&ConstantKind::Poison)
    }
}

fn put_constant_right(node: &mut Node) {
    use Intrinsic::*;
    if node.count == 2 && node.operands[0].as_constant().is_some() && node.operands[1].as_constant().is_none() {
        node.op = match node.op {
            Op::Binary(op) if op.is_commutative() => node.op,
            Op::Intrinsic(intrinsic @ (Smin | Smax | Umin | Umax), _) => Op::Intrinsic(intrinsic, CallSite::PLAIN),
            Op::ICmp(predicate) => Op::ICmp(predicate.swapped()),
            Op::FCmp(predicate) => Op::FCmp(predicate.swapped()),
            _ => return,
        };
        node.operands.swap(0, 1);
    }
}
