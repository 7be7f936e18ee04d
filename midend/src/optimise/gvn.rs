//! `gvn`: reuses the results of dominating instructions, loads and stores, and the conditions of dominating branches.
//!
//! The writes before each point form a chain. A load reuses an earlier access to its address if no write on the chain
//! between them may change it. A join adds to the chain the writes on all the paths from its dominator.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavesmith_frontend::ir::{
    Block, Body, CallSite, CastOp, Cfg, Declarations, DominatorTree, Inst, Instruction, Op, Operands, Replacements,
    Symbol, Type, Value,
};

use super::filter_metadata;
use super::ssa::dominator_order;
use crate::analysis::{Address, AliasAnalysis, Effects, Footprint, Location};
use crate::context::FunctionContext;

/// The most writes that a load is carried past, and the most blocks searched for them at a join.
const MAX_WRITES: usize = 96;
const MAX_BLOCKS: usize = 48;

/// A place on the chain of writes; `None` at its start, or where it is cut.
type Version = Option<usize>;

struct Numbering<'a> {
    module: &'a Declarations,
    body: &'a mut Body,
    aliases: AliasAnalysis<'a>,
    cfg: Rc<Cfg>,
    dominators: Rc<DominatorTree>,
    replacements: Replacements,
    /// Convergent operations are equal only within a block.
    expressions: FxHashMap<(Op, Type, Operands, Option<Block>), Inst>,
    /// The last access to each address and size, with the version just after it.
    accesses: FxHashMap<(Address, Option<u64>), (Inst, Version)>,
    /// What a condition is in the blocks that a block dominates.
    conditions: SecondaryMap<Inst, Option<(Block, Value)>>,
    chain: Vec<(Footprint, Version)>,
    writers: SecondaryMap<Block, Vec<Inst>>,
    version_at_end: SecondaryMap<Block, Version>,
}

pub(super) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let module = ctx.module;
    let (cfg, dominators) = ctx.analyses.cfg_and_dominators(ctx.body);
    let mut numbering = Numbering {
        module,
        aliases: AliasAnalysis::new(module, ctx.function, ctx.body),
        dominators,
        cfg,
        replacements: Replacements::default(),
        expressions: FxHashMap::default(),
        accesses: FxHashMap::default(),
        conditions: SecondaryMap::new(),
        chain: Vec::new(),
        writers: SecondaryMap::new(),
        version_at_end: SecondaryMap::new(),
        body: ctx.body,
    };
    let body = &*numbering.body;
    for inst in body.all_insts().filter(|&inst| body[inst].has_side_effects() && !body[inst].op.is_terminator()) {
        numbering.writers[body[inst].parent].push(inst);
    }
    let mut is_changed = false;
    for block in dominator_order(numbering.body, &numbering.dominators) {
        is_changed |= numbering.visit(block);
    }
    numbering.replacements.apply(ctx.body);
    is_changed
}

impl Numbering<'_> {
    fn extend(&mut self, version: Version, footprint: Footprint) -> Version {
        if matches!(footprint, Footprint::Nothing) {
            return version;
        }
        self.chain.push((footprint, version));
        Some(self.chain.len() - 1)
    }

    fn version_at_start(&mut self, block: Block) -> Version {
        let top = self.dominators.immediate_dominator(block)?;
        let mut between: SmallVec<[Block; 8]> = SmallVec::new();
        let (mut next, mut writes, mut version) = (0, 0, self.version_at_end[top]);
        let mut current = Some(block);
        while let Some(later) = current {
            for &earlier in self.cfg.predecessors(later) {
                if earlier != top && !between.contains(&earlier) {
                    between.push(earlier);
                    writes += self.writers[earlier].len();
                    if between.len() > MAX_BLOCKS || writes > MAX_WRITES {
                        return self.extend(None, Footprint::Anything);
                    }
                }
            }
            (current, next) = (between.get(next).copied(), next + 1);
        }
        for writer in between.iter().flat_map(|&block| &self.writers[block]).copied().collect::<Vec<_>>() {
            version = self.extend(version, self.aliases.writes(self.body, &self.body[writer]));
        }
        version
    }

    fn note_condition(&mut self, block: Block) {
        if let &[from] = self.cfg.predecessors(block)
            && let branch = &self.body[self.body.terminator(from)]
            && branch.op == Op::CondBr
            && let Some(condition) = branch.operands[0].as_inst()
        {
            self.conditions[condition] =
                Some((block, if branch.blocks[0] == block { Value::TRUE } else { Value::FALSE }));
        }
    }

    fn visit(&mut self, block: Block) -> bool {
        let (mut version, mut is_changed) = (self.version_at_start(block), false);
        self.note_condition(block);
        for index in self.body.phis(block).len()..self.body[block].insts.len() {
            let inst = self.body[block].insts[index];
            for operand in &mut self.body[inst].operands {
                *operand = self.replacements.resolve(*operand);
                if let Some((scope, value)) = operand.as_inst().and_then(|used| self.conditions[used])
                    && self.dominators.dominates(scope, block)
                {
                    (*operand, is_changed) = (value, true);
                }
            }
            let instruction = &self.body[inst];
            if Effects::of(self.module, instruction).is_pure() {
                is_changed |= self.number(inst);
            } else if matches!(instruction.op, Op::Load(access) if access.is_simple()) {
                is_changed |= self.load(inst, version);
            } else if instruction.has_side_effects() {
                let footprint = self.aliases.writes(self.body, instruction);
                if let (Op::Store(_), Footprint::At(location)) = (instruction.op, &footprint) {
                    self.accesses.insert((location.address.clone(), location.size), (inst, Some(self.chain.len())));
                }
                version = self.extend(version, footprint);
            }
        }
        self.version_at_end[block] = version;
        is_changed
    }

    fn number(&mut self, inst: Inst) -> bool {
        let instruction = &self.body[inst];
        let (mut op, mut operands, block) = (instruction.op, instruction.operands.clone(), instruction.parent);
        // Constants are on the right already, and their ids must not decide anything.
        let rank = |value: Value| {
            value.as_inst().map(|inst| (1, inst.as_u32() as usize)).or(value.as_argument().map(|index| (0, index)))
        };
        let is_reversed = || rank(operands[1]).is_some() && rank(operands[0]) > rank(operands[1]);
        match op {
            Op::Binary(binary) if binary.is_commutative() && is_reversed() => operands.swap(0, 1),
            Op::ICmp(predicate) if is_reversed() => {
                operands.swap(0, 1);
                op = Op::ICmp(predicate.swapped());
            }
            Op::Intrinsic(intrinsic, _) => op = Op::Intrinsic(intrinsic, CallSite::PLAIN),
            _ => {}
        }
        let scope = Effects::of(self.module, instruction).is_convergent().then_some(block);
        // A lane may end between two convergent operations.
        let is_volatile = scope.is_some() && !self.writers[block].is_empty();
        let earlier = self.expressions.entry((op, instruction.ty, operands, scope)).or_insert(inst);
        if *earlier == inst || is_volatile || !self.dominators.dominates(self.body[*earlier].parent, block) {
            *earlier = inst;
            return false;
        }
        let earlier = *earlier;
        self.merge(earlier, inst);
        true
    }

    /// Lets `kept` stand for both, with only the promises that both made.
    fn merge(&mut self, kept: Inst, removed: Inst) {
        let module = self.module;
        let Instruction { op, flags, metadata, .. } = self.body[removed];
        self.replacements.insert(removed, kept.into());
        let kept = &mut self.body[kept];
        let own = kept.metadata;
        let is_shared = |kind| kind == Symbol::DBG || module.attachment(own, kind) == module.attachment(metadata, kind);
        (kept.flags, kept.metadata) = (kept.flags.intersection(flags), filter_metadata(module, own, is_shared));
        if kept.op != op
            && let Op::Intrinsic(intrinsic, site) = kept.op
            && module.call_info(site).bundles.is_empty()
        {
            kept.op = Op::Intrinsic(intrinsic, CallSite::PLAIN);
        }
    }

    fn is_unchanged(&self, location: &Location, since: Version, mut version: Version) -> bool {
        for _ in 0..MAX_WRITES {
            match version.map(|place| &self.chain[place]) {
                _ if version == since => return true,
                Some((footprint, before)) if !self.aliases.may_touch(self.body, footprint, location) => {
                    version = *before
                }
                _ => break,
            }
        }
        false
    }

    fn load(&mut self, inst: Inst, version: Version) -> bool {
        let (module, body) = (self.module, &*self.body);
        let Footprint::At(location) = self.aliases.reads(body, &body[inst]) else { return false };
        let key = (location.address.clone(), location.size);
        let found = self.accesses.get(&key).copied().filter(|&(earlier, since)| {
            let is_load = matches!(body[earlier].op, Op::Load(_));
            self.dominators.dominates(body[earlier].parent, body[inst].parent)
                && (is_load && self.aliases.is_invariant(&location) || self.is_unchanged(&location, since, version))
        });
        if let Some((earlier, _)) = found {
            let is_load = matches!(body[earlier].op, Op::Load(_));
            let value = if is_load { earlier.into() } else { body[earlier].operands[0] };
            let (from, to) = (body.value_type(module, value), body[inst].ty);
            let is_number = |ty| !module.is_aggregate(ty) && module.address_space(module.scalar_type(ty)).is_none();
            let lane_bits = |ty| module.bit_size(module.scalar_type(ty));
            if module.same_type(from, to) {
                if is_load {
                    self.merge(earlier, inst)
                } else {
                    self.replacements.insert(inst, value)
                }
                return true;
            }
            // A loaded lane is poison if any of its bytes is, so it must not be cut into narrower ones.
            let is_exact = !is_load
                || lane_bits(from) <= lane_bits(to)
                    && module.attachment(body[earlier].metadata, Symbol::RANGE).is_none();
            if is_exact && is_number(from) && is_number(to) && module.bit_size(from) == module.bit_size(to) {
                let Instruction { parent, position, name, .. } = body[inst];
                self.body[inst] =
                    Instruction { parent, position, name, ..Instruction::new(Op::Cast(CastOp::Bitcast), to, &[value]) };
                return true;
            }
        }
        self.accesses.insert(key, (inst, version));
        false
    }
}
