//! `instcombine`: folds constants, applies algebraic rules with the help of known bits, and skips the edges that a
//! constant branch never takes. It does so in one sweep in reverse postorder.
//!
//! A rule looks at a [`Node`] and returns the value to use in its place. Whatever a rule makes is simplified in turn
//! before it is emitted. A result is never poison where the original was not.

mod aggregates;
mod casts;
mod compare;
mod floats;
mod indices;
mod integers;
mod known_bits;
mod loads;
mod overflow;
mod phis;
mod pointers;
mod transfers;

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Attachments, BinaryOp, Block, Body, Builder, CallSite, Cfg, ConstantKind, Declarations, DominatorTree, Flags,
    GlobalId, Inst, Instruction, LocalName, Op, Replacements, Type, Value,
};

use super::constant_fold::ConstantFolder;
use super::instruction_count;
use crate::analysis::{Effects, KnownBits};
use crate::context::FunctionContext;
use crate::control_flow::fold::{clean_up_cfg, only_target};
use crate::rewrite::pass_location_on;
use crate::{DenormalMode, dead_code};
pub(super) use overflow::checked_operation;

/// How deep rules may build on the results of rules.
const MAX_DEPTH: u32 = 8;

/// A copy of an instruction with one to three operands, which need not be in the body yet.
#[derive(Clone, Copy)]
struct Node {
    op: Op,
    ty: Type,
    flags: Flags,
    /// The operands. If there are fewer than three, the last is repeated, so that rules can destructure them freely.
    operands: [Value; 3],
    /// The real number of operands.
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

/// The result of simplifying a [`Node`].
enum Simplified {
    /// This value can be used instead.
    Replaced(Value),
    /// The node is needed, and this is known of its result.
    Kept(KnownBits),
}

struct Combiner<'a> {
    module: &'a Declarations,
    function: GlobalId,
    builder: Builder<'a>,
    folder: ConstantFolder<'a>,
    known: SecondaryMap<Inst, KnownBits>,
    /// An estimate of each instruction's number of uses. It only decides whether a rule is profitable.
    uses: SecondaryMap<Inst, u32>,
    replacements: Replacements,
    /// How many rules are building on each other's results now.
    depth: u32,
}

/// Which edges out of a block can be taken.
#[derive(Clone, Copy, Default, PartialEq)]
enum LiveSuccessors {
    /// Any of them, as is also assumed of a block that the sweep has not reached yet.
    #[default]
    All,
    Only(Block),
    /// The block itself is dead.
    None,
}

/// The edges that can be taken, as far as the sweep has come.
struct Reachability {
    cfg: Rc<Cfg>,
    dominators: Rc<DominatorTree>,
    successors: SecondaryMap<Block, LiveSuccessors>,
}

impl Reachability {
    fn is_live(&self, from: Block, to: Block) -> bool {
        match self.successors[from] {
            LiveSuccessors::All => true,
            LiveSuccessors::Only(target) => target == to,
            LiveSuccessors::None => false,
        }
    }

    /// Whether the block is the entry, or has a live edge that is not a back edge.
    fn is_reached(&self, block: Block) -> bool {
        let is_entered = |&from: &Block| self.is_live(from, block) && !self.dominators.dominates(block, from);
        self.cfg.predecessors(block).is_empty() || self.cfg.predecessors(block).iter().any(is_entered)
    }
}

pub(super) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let module = ctx.module;
    let function = ctx.function;
    let size = instruction_count(ctx.body);
    let mut uses = SecondaryMap::with_capacity(ctx.body.insts.len());
    for inst in ctx.body.all_insts() {
        for used in ctx.body[inst].operands.iter().filter_map(|operand| operand.as_inst()) {
            uses[used] += 1;
        }
    }
    let (cfg, dominators) = ctx.analyses.cfg_and_dominators(ctx.body);
    let mut reachability = Reachability { dominators, cfg, successors: SecondaryMap::new() };
    let keeps_denormals = DenormalMode::of_f32(module, function) == DenormalMode::Preserve
        && module
            .function_attribute(function, "denormal-fp-math")
            .is_none_or(|mode| matches!(mode, "ieee" | "ieee,ieee"));
    let folder = ConstantFolder { context: module, keeps_denormals, is_strict: ctx.has_attribute("strictfp") };
    let entry = ctx.body.entry();
    let known = SecondaryMap::with_capacity(ctx.body.insts.len());
    let builder = Builder::new(module, ctx.body, entry);
    let mut combiner =
        Combiner { module, function, builder, folder, known, uses, replacements: Default::default(), depth: 0 };
    let mut has_dead_edges = false;
    for index in 0..combiner.body().layout.len() {
        let block = combiner.body().layout[index];
        let successors = if reachability.is_reached(block) {
            combiner.visit(block, &reachability).map_or(LiveSuccessors::All, LiveSuccessors::Only)
        } else {
            LiveSuccessors::None
        };
        has_dead_edges |= successors != LiveSuccessors::All;
        reachability.successors[block] = successors;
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

    /// Simplifies a block. Returns its only successor, if its conditional branch can now go only one way.
    fn visit(&mut self, block: Block, reachability: &Reachability) -> Option<Block> {
        self.builder.block = block;
        let insts = std::mem::take(&mut self.builder.body[block].insts);
        self.builder.body[block].insts.reserve(insts.len());
        for inst in insts {
            let instruction = &mut self.builder.body[inst];
            for operand in &mut instruction.operands {
                *operand = self.replacements.resolve(*operand);
            }
            self.builder.position = instruction.position;
            let first_new = self.body().insts.len() as u32;
            let op = self.body()[inst].op;
            let replacement = match op {
                Op::Phi => self.phi(inst, reachability),
                _ if self.is_no_op(inst) || self.transfer_as_value(inst) => {
                    pass_location_on(self.module, self.builder.body, inst, first_new as usize);
                    continue;
                }
                _ => self.instruction(inst),
            };
            match replacement.filter(|&value| value != inst.into()) {
                Some(value) => self.replace(inst, value, first_new),
                None => self.builder.keep(inst),
            }
        }
        let branch = self.body().terminator(block);
        if self.body()[branch].op == Op::CondBr
            && let Some(condition) = self.negated_condition(self.body()[branch].operands[0])
        {
            self.builder.body[branch].operands[0] = condition;
            self.builder.body[branch].blocks.swap(0, 1);
            // The branch weights no longer match the order of the targets.
            self.builder.body[branch].metadata =
                super::filter_metadata(self.module, self.body()[branch].metadata, |kind| {
                    self.module.text(kind) != "prof"
                });
        }
        only_target(self.module, &self.body()[branch])
    }

    /// Whether an instruction can be deleted although it counts as having side effects.
    fn is_no_op(&self, inst: Inst) -> bool {
        let instruction = &self.body()[inst];
        match instruction.op {
            Op::Intrinsic(Intrinsic::Assume, _) => instruction.operands[0].as_constant().is_some(),
            Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset, _) => {
                self.module.is_zero(instruction.operands[2])
            }
            Op::Store(access) => access.is_simple() && self.is_poison(instruction.operands[0]),
            Op::Call(_) => instruction.ty == Type::VOID && Effects::of(self.module, instruction).is_pure(),
            _ => false,
        }
    }

    /// Replaces `inst` by `value`. The instructions numbered from `first_new` on were made for it, and may take over
    /// its name.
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

    /// The value to use for an instruction. If there is none, the instruction may still be put in canonical form.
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
            return self.simplify_without_node(inst);
        };
        let known = match self.simplify(&mut node) {
            Simplified::Replaced(value) => return Some(value),
            Simplified::Kept(known) => known,
        };
        let instruction = &mut self.builder.body[inst];
        instruction.operands.copy_from_slice(&node.operands[..node.count]);
        instruction.op = node.op;
        instruction.flags = node.flags;
        self.known[inst] = known;
        None
    }

    /// Simplifies an instruction that has no operands, or more than a [`Node`] holds.
    fn simplify_without_node(&mut self, inst: Inst) -> Option<Value> {
        let Instruction { op, ty, flags, ref operands, .. } = self.body()[inst];
        match op {
            Op::GetElementPtr(_) => self.element_pointer(op, flags, ty, &operands.clone()),
            Op::ExtractValue => self.extract_value(&operands.clone()),
            Op::Intrinsic(Intrinsic::Stepvector, _) => {
                self.module.vector_length(ty).map(|_| self.module.step_vector(ty).into())
            }
            _ => self.known[inst].constant(self.width(ty)?).map(|bits| self.builder.int(ty, bits)),
        }
    }

    /// Simplifies a node, which may be changed to a canonical form and gain flags.
    fn simplify(&mut self, node: &mut Node) -> Simplified {
        if let Some(constant) = self.folder.fold(node.op, node.ty, &node.operands[..node.count]) {
            return Simplified::Replaced(constant.into());
        }
        put_constant_right(node);
        let width = self.width(node.ty);
        let known = width.map_or(KnownBits::default(), |width| self.known_of_node(node, width));
        if let Some(bits) = width.and_then(|width| known.constant(width)) {
            return Simplified::Replaced(self.builder.int(node.ty, bits));
        }
        self.depth += 1;
        let result = if self.depth <= MAX_DEPTH { self.apply_rules(node) } else { None };
        self.depth -= 1;
        result.map_or(Simplified::Kept(known), Simplified::Replaced)
    }

    fn apply_rules(&mut self, node: &Node) -> Option<Value> {
        let [first, second, _] = node.operands;
        let result = match node.op {
            Op::Binary(op) if op.is_float() => self.float_binary(op, node),
            Op::Binary(op) => self.integer_binary(op, node),
            Op::FNeg => self.node_of(first).filter(|inner| inner.op == Op::FNeg).map(|inner| inner.operands[0]),
            Op::Cast(op) => self.cast(op, node),
            Op::ICmp(predicate) => self.integer_compare(predicate, node),
            Op::FCmp(predicate) => self.float_compare(predicate, node),
            Op::Select => return self.select(node),
            Op::Freeze if self.module.is_undefined(first) => Some(self.module.zero(node.ty).into()),
            Op::Freeze => self.int(first).map(|_| first),
            Op::ExtractElement => self.element_of(first, self.module.int_value(second)?),
            Op::InsertElement => self.insert_element(node),
            Op::ShuffleVector => self.shuffle(node),
            Op::ExtractValue => self.extract_value(&node.operands[..node.count]),
            Op::GetElementPtr(_) => self.element_pointer(node.op, node.flags, node.ty, &node.operands[..node.count]),
            Op::Load(_) => self.load(node),
            Op::Intrinsic(intrinsic, _) => self.intrinsic(intrinsic, node),
            _ => None,
        };
        result.or_else(|| self.fold_into_select(node))
    }

    /// Simplifies a node, and emits it if it is still needed.
    fn make_node(&mut self, mut node: Node) -> Value {
        let known = match self.simplify(&mut node) {
            Simplified::Replaced(value) => return value,
            Simplified::Kept(known) => known,
        };
        let operands = &node.operands[..node.count];
        let inst = self.builder.append(node.op, node.ty, operands);
        for used in operands.iter().filter_map(|operand| operand.as_inst()) {
            self.uses[used] += 1;
        }
        self.builder.body[inst].flags = node.flags;
        self.builder.body[inst].metadata = node.metadata;
        self.known[inst] = known;
        inst.into()
    }

    /// Calls [`Self::make_node`] on an operation without flags.
    fn make(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.make_node(Node::new(op, Flags::NONE, ty, operands))
    }

    fn binary(&mut self, op: BinaryOp, flags: Flags, left: Value, right: Value) -> Value {
        self.make_node(Node::new(Op::Binary(op), flags, self.type_of(left), &[left, right]))
    }

    fn binary_with_immediate(&mut self, op: BinaryOp, flags: Flags, left: Value, right: u64) -> Value {
        self.binary(op, flags, left, self.builder.int_like(left, right))
    }

    fn not(&mut self, value: Value) -> Value {
        self.binary_with_immediate(BinaryOp::Xor, Flags::NONE, value, u64::MAX)
    }

    fn call(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> Value {
        self.make(Op::Intrinsic(intrinsic, CallSite::PLAIN), self.type_of(arguments[0]), arguments)
    }

    fn type_of(&self, value: Value) -> Type {
        self.builder.type_of(value)
    }

    /// The width of an integer, or of each element of a vector of them, if it is at most 64.
    fn width(&self, ty: Type) -> Option<u32> {
        self.module.int_bits(self.module.scalar_type(ty)).filter(|&bits| bits <= 64)
    }

    fn node_of(&self, value: Value) -> Option<Node> {
        Node::of(self.body().definition(value)?)
    }

    /// The operands of `value`, if it is the result of `op`.
    fn operands_of(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        let definition = self.body().definition(value).filter(|definition| definition.op == Op::Binary(op))?;
        Some((definition.operands[0], definition.operands[1]))
    }

    /// Matches `op` with a constant on the right. Returns the left operand, the constant and the flags.
    fn split_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, u64, Flags)> {
        let (left, right) = self.operands_of(value, op)?;
        Some((left, self.int(right)?, self.body().definition(value)?.flags))
    }

    /// Matches `xor x, true`, and returns `x`.
    fn negated_condition(&self, condition: Value) -> Option<Value> {
        let (operand, constant, _) = self.split_constant(condition, BinaryOp::Xor)?;
        (constant == 1).then_some(operand)
    }

    fn has_one_use(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.uses[inst] <= 1)
    }

    /// A scalar constant, or the element of a splat.
    fn scalar_constant(&self, value: Value) -> Option<Value> {
        let kind = self.module.constant_kind(value)?;
        let ty = self.type_of(value);
        match kind {
            _ if self.module.is_aggregate(ty) => None,
            ConstantKind::Aggregate(elements) => {
                elements.iter().all(|&element| element == elements[0]).then(|| elements[0].into())
            }
            ConstantKind::Zero => Some(self.module.zero(self.module.scalar_type(ty)).into()),
            _ => Some(value),
        }
    }

    /// The value of an integer constant or of a splat of one.
    fn int(&self, value: Value) -> Option<u64> {
        self.module.int_value(self.scalar_constant(value)?)
    }

    fn is_poison(&self, value: Value) -> bool {
        self.module.constant_kind(value) == Some(&ConstantKind::Poison)
    }
}

/// Canonicalises a commutative operation or a comparison so that a constant operand is on the right.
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
