//! Which values are the same in all the active lanes of a wave. Needs a reducible function with no unreachable block.
//!
//! Divergence spreads from its sources to users, from a branch to the phis at its joins, and from a loop that lanes
//! leave at different times to the users outside it of what it computes.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavesmith_frontend::intrinsic::Properties;
use wavesmith_frontend::ir::{
    Block, Body, ConstantKind, Declarations, GlobalId, Inst, Instruction, Op, Symbol, Type, Value, ValueKind,
    address_space,
};

use super::inst_set::InstSet;
use super::loops::{Loop, LoopNest};
use super::sync_dependence::JoinFinder;

/// Steps for each instruction after which every join and loop is taken to be divergent, to stay linear.
const WORK_PER_INSTRUCTION: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Uniformity {
    arguments: Vec<bool>,
    insts: InstSet,
}

impl Uniformity {
    pub fn new(module: &Declarations, function: GlobalId, body: &Body, nest: &LoopNest) -> Uniformity {
        let mut spread = Spread::new(module, body, nest, Uniformity::of_arguments(module, function, body));
        spread.run();
        spread.uniformity
    }

    /// For a function of one block with no phis, where one sweep settles everything.
    pub(crate) fn of_straight_line(module: &Declarations, function: GlobalId, body: &Body) -> Uniformity {
        let mut uniformity = Uniformity::of_arguments(module, function, body);
        for &inst in &body[body.entry()].insts {
            if uniformity.follows_as_divergent(module, body, &body[inst]) {
                uniformity.insts.insert(inst);
            }
        }
        uniformity
    }

    fn of_arguments(module: &Declarations, function: GlobalId, body: &Body) -> Uniformity {
        let attributes = &module.function(function).attributes;
        let is_divergent =
            |index| !module[function].is_kernel() && !module.has_attribute(attributes.parameter(index), Symbol::INREG);
        Uniformity {
            arguments: (0..body.arguments.len()).map(is_divergent).collect(),
            insts: InstSet::with_capacity(body.insts.len()),
        }
    }

    /// A terminator counts as a value here: it is divergent if lanes may take different edges.
    #[inline]
    pub fn is_divergent(&self, value: impl Into<Value>) -> bool {
        match value.into().kind() {
            ValueKind::Inst(inst) => self.insts.contains(inst),
            ValueKind::Argument(index) => self.arguments[index],
            ValueKind::Constant(_) => false,
        }
    }

    #[inline]
    pub fn is_uniform(&self, value: impl Into<Value>) -> bool {
        !self.is_divergent(value)
    }

    pub(crate) fn mark_divergent(&mut self, inst: Inst) {
        self.insts.insert(inst);
    }

    fn follows_as_divergent(&self, module: &Declarations, body: &Body, instruction: &Instruction) -> bool {
        nature(module, body, instruction)
            .unwrap_or_else(|| instruction.operands.iter().any(|&operand| self.is_divergent(operand)))
    }
}

/// Whether the result is divergent whatever the operands are; `None` if it follows them.
#[inline]
pub(super) fn nature(module: &Declarations, body: &Body, instruction: &Instruction) -> Option<bool> {
    match instruction.op {
        Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::VaArg => Some(true),
        Op::Load(_) => {
            let space = module.address_space(body.value_type(module, instruction.operands[0]));
            matches!(space, Some(address_space::PRIVATE | address_space::FLAT)).then_some(true)
        }
        Op::Call(_) => match module.constant_kind(instruction.callee()?) {
            Some(ConstantKind::InlineAsm(asm)) => {
                let mut outputs =
                    module.text(asm.constraints).split(',').filter_map(|constraint| constraint.strip_prefix('='));
                let is_scalar = |output: &str| {
                    ["s", "{s", "{m0", "{vcc", "{exec"]
                        .iter()
                        .any(|start| output.trim_start_matches('&').starts_with(start))
                };
                Some(instruction.ty == Type::I1 || !outputs.all(is_scalar))
            }
            _ => Some(true),
        },
        Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::SOURCE_OF_DIVERGENCE) => Some(true),
        Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::ALWAYS_UNIFORM) => Some(false),
        _ => None,
    }
}

const END: u32 = u32::MAX;

struct Spread<'a> {
    module: &'a Declarations,
    body: &'a Body,
    nest: &'a LoopNest,
    uniformity: Uniformity,
    /// Linked lists of users: the first link of each instruction, and each link's user and successor.
    first_use: Vec<u32>,
    uses: Vec<(Inst, u32)>,
    pending: Vec<Inst>,
    pending_branches: Vec<Block>,
    is_join: SecondaryMap<Block, bool>,
    /// The edges out of each loop that is known to be divergent.
    divergent_exits: SecondaryMap<Loop, Option<Vec<(Block, Block)>>>,
}

impl<'a> Spread<'a> {
    /// Sweeps forward once, noting the users of all that is still uniform.
    fn new(module: &'a Declarations, body: &'a Body, nest: &'a LoopNest, uniformity: Uniformity) -> Spread<'a> {
        let mut spread = Spread {
            module,
            body,
            nest,
            uniformity,
            first_use: vec![END; body.insts.len()],
            uses: Vec::new(),
            pending: Vec::new(),
            pending_branches: Vec::new(),
            is_join: SecondaryMap::new(),
            divergent_exits: SecondaryMap::new(),
        };
        for &inst in nest.order.iter().flat_map(|&block| &body[block].insts) {
            if spread.uniformity.follows_as_divergent(module, body, &body[inst]) {
                spread.mark(inst);
            } else if nature(module, body, &body[inst]).is_none() {
                for used in body[inst].operands.iter().filter_map(|operand| operand.as_inst()) {
                    let next = std::mem::replace(&mut spread.first_use[used.index()], spread.uses.len() as u32);
                    spread.uses.push((inst, next));
                }
            }
        }
        // Inner loops first, so that the outer ones can step over them.
        spread.pending_branches.reverse();
        spread
    }

    #[inline]
    fn mark(&mut self, inst: Inst) {
        if !self.uniformity.insts.insert(inst) {
            return;
        }
        if self.first_use[inst.index()] != END {
            self.pending.push(inst);
        } else if self.body[inst].blocks.len() > 1 && self.body[inst].op != Op::Phi {
            self.pending_branches.push(self.body[inst].parent);
        }
    }

    fn mark_users(&mut self, inst: Inst, is_affected: impl Fn(Block) -> bool) {
        let mut link = self.first_use[inst.index()];
        while let Some(&(user, next)) = self.uses.get(link as usize) {
            if is_affected(self.body[user].parent) {
                self.mark(user);
            }
            link = next;
        }
    }

    fn run(&mut self) {
        let mut finder = None;
        let mut has_given_up = false;
        loop {
            while let Some(inst) = self.pending.pop() {
                self.mark_users(inst, |_| true);
            }
            let Some(branch) = self.pending_branches.pop().filter(|_| !has_given_up) else { return };
            let finder = finder.get_or_insert_with(|| JoinFinder::new(self.body, self.nest));
            self.spread_from_branch(finder, branch);
            if finder.work > WORK_PER_INSTRUCTION * self.body.insts.len() {
                has_given_up = true;
                self.assume_the_worst();
            }
        }
    }

    fn spread_from_branch(&mut self, finder: &mut JoinFinder<'_>, branch: Block) {
        let (body, nest) = (self.body, self.nest);
        let mut edges: Vec<_> = body.successors(branch).iter().map(|&target| (branch, target)).collect();
        let mut joins = Vec::new();
        let mut origin = branch;
        while let Some(left) = finder.walk(origin, &edges, &mut joins) {
            if self.divergent_exits[left].is_some() {
                break;
            }
            edges = self.leave_apart(left, &mut finder.work);
            origin = nest.loops[left].header;
        }
        joins.into_iter().for_each(|join| self.mark_join(join));
    }

    /// Marks the users outside a divergent loop of what it computes, and gives the edges out of it.
    fn leave_apart(&mut self, left: Loop, work: &mut usize) -> Vec<(Block, Block)> {
        let (body, nest, mut edges) = (self.body, self.nest, Vec::new());
        let mut blocks = nest.blocks(left);
        while let Some(&block) = blocks.first() {
            match nest.loop_headed_by(block).and_then(|inner| Some((inner, self.divergent_exits[inner].as_ref()?))) {
                Some((inner, exits)) => {
                    edges.extend(exits);
                    blocks = &blocks[nest.blocks(inner).len()..];
                }
                None => {
                    *work += body[block].insts.len();
                    edges.extend(body.successors(block).iter().map(|&next| (block, next)));
                    body[block].insts.iter().for_each(|&inst| self.mark_users(inst, |user| !nest.contains(left, user)));
                    blocks = &blocks[1..];
                }
            }
        }
        *work += edges.len();
        edges.retain(|&(_, next)| !nest.contains(left, next));
        self.divergent_exits[left].insert(edges).clone()
    }

    /// A phi of one value stays as that value is. So does one of a value and poison, unless it is a lane mask.
    fn mark_join(&mut self, join: Block) {
        if std::mem::replace(&mut self.is_join[join], true) {
            return;
        }
        let (module, body) = (self.module, self.body);
        for &phi in body.phis(join) {
            let is_mask = holds_booleans(module, body[phi].ty);
            let mut inputs = body[phi]
                .operands
                .iter()
                .filter(|&&input| input != phi.into() && (is_mask || !module.is_undefined(input)));
            let first = inputs.next();
            if inputs.any(|input| Some(input) != first) {
                self.mark(phi);
            }
        }
    }

    fn assume_the_worst(&mut self) {
        let (body, nest) = (self.body, self.nest);
        for &block in &nest.order {
            self.mark_join(block);
            if let Some(own) = nest.innermost_loop(block) {
                body[block].insts.iter().for_each(|&inst| self.mark_users(inst, |user| !nest.contains(own, user)));
            }
        }
    }
}

/// Aggregates count, as they may hold one.
fn holds_booleans(module: &Declarations, ty: Type) -> bool {
    module.scalar_type(ty) == Type::I1 || module.is_aggregate(ty)
}
