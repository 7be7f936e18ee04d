//! Clones regions of a function, for loop rotation, unrolling and jump threading.
//!
//! The phis of a region's first block, and the values that are used outside the region, are first demoted to
//! [variables](super::ssa). A clone then needs no SSA repair, and promoting the variables restores SSA form for all the
//! clones at once.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Block, Body, Builder, Context, DepthFirst, Inst, Instruction, LocalName, Op, Symbol, Value,
};

use super::filter_metadata;
use super::ssa::Variables;
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;

/// A copy of an instruction, without its alias scopes: those do not relate accesses in different copies. Returns `None`
/// for the declaration of a scope.
pub(super) fn copy_of(context: &Context, instruction: &Instruction) -> Option<Instruction> {
    let metadata =
        filter_metadata(context, instruction.metadata, |kind| !matches!(kind, Symbol::ALIAS_SCOPE | Symbol::NOALIAS));
    let is_wanted = instruction.intrinsic() != Some(Intrinsic::NoaliasScopeDecl);
    is_wanted.then(|| Instruction { metadata, name: LocalName::NONE, ..instruction.clone() })
}

pub(super) struct RegionCloner {
    variables: Variables,
    /// The variable that holds each value which is used outside its region.
    variable_of: SecondaryMap<Inst, Option<Value>>,
}

/// The blocks and values of one clone of a region.
pub(super) struct Copies {
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
}

impl Copies {
    pub fn block(&self, original: Block) -> Block {
        self.blocks[&original]
    }

    /// The copy of a value of the region. Any other value stands for itself.
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }
}

impl RegionCloner {
    /// Prepares to clone `regions`. They must be disjoint, and each must be entered only at its first block.
    pub fn new<'a>(body: &mut Body, regions: impl Iterator<Item = &'a [Block]>) -> RegionCloner {
        let mut cloner = RegionCloner { variables: Variables::new(body), variable_of: SecondaryMap::new() };
        let mut region_of: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for region in regions {
            for &block in region {
                let previous = region_of[block].replace(region[0]);
                assert!(previous.is_none(), "the regions must be disjoint");
            }
            cloner.demote_phis(body, region[0]);
        }
        // A debug record could name only one of a value's copies.
        let is_cloned = |body: &Body, value| body.definition(value).is_some_and(|own| region_of[own.parent].is_some());
        body.forget_debug_operands(is_cloned);
        cloner.demote_escaping(body, &region_of);
        cloner
    }

    /// Replaces each phi of `block` by a read of a variable, which the predecessors write.
    fn demote_phis(&mut self, body: &mut Body, block: Block) {
        for phi in body.phis(block).to_vec() {
            let variable = self.variables.add(body[phi].ty);
            let read = Instruction { parent: block, ..Variables::read(variable, body[phi].ty) };
            for (from, value) in std::mem::replace(&mut body[phi], read).incoming() {
                body.insert_before_terminator(from, Variables::write(variable, value));
            }
        }
    }

    /// Demotes each value that is used outside the region that defines it.
    fn demote_escaping(&mut self, body: &mut Body, region_of: &SecondaryMap<Block, Option<Block>>) {
        let mut reads: FxHashMap<(Block, Inst), Inst> = FxHashMap::default();
        let mut reads_in: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
        for user in body.all_insts().collect::<Vec<_>>() {
            for index in 0..body[user].operands.len() {
                let Some(used) = body[user].operands[index].as_inst() else { continue };
                let use_block = if body[user].op == Op::Phi { body[user].blocks[index] } else { body[user].parent };
                let defining_block = body[used].parent;
                let ty = body[used].ty;
                if region_of[defining_block].is_none() || region_of[defining_block] == region_of[use_block] {
                    continue;
                }
                let variable = *self.variable_of[used].get_or_insert_with(|| {
                    let variable = self.variables.add(ty);
                    body.insert_before_terminator(defining_block, Variables::write(variable, used.into()));
                    variable
                });
                let read = *reads.entry((use_block, used)).or_insert_with(|| {
                    let read = body.insts.push(Instruction { parent: use_block, ..Variables::read(variable, ty) });
                    reads_in[use_block].push(read);
                    read
                });
                body[user].operands[index] = read.into();
            }
        }
        for (block, reads) in reads_in.iter().filter(|(_, reads)| !reads.is_empty()) {
            let start = body.phis(block).len();
            body[block].insts.splice(start..start, reads.iter().copied());
        }
    }

    /// Makes a value that is already used outside its region, if it has one, available to a new use outside it.
    pub fn value_outside_regions(&self, builder: &mut Builder<'_>, value: Value) -> Value {
        match value.as_inst().and_then(|inst| self.variable_of[inst]) {
            Some(variable) => builder.load(builder.type_of(value), variable, Access::default()),
            None => value,
        }
    }

    /// Clones a region, and redirects the edges from `from` into the clone. The clone's edges to the region's first
    /// block still go to the original.
    pub fn peel(&self, context: &Context, body: &mut Body, region: &[Block], from: Block) -> Copies {
        let blocks: FxHashMap<Block, Block> = region.iter().map(|&block| (block, body.add_block(""))).collect();
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        let first_copy = body.insts.len() as u32;
        for &block in region {
            for index in 0..body[block].insts.len() {
                let inst = body[block].insts[index];
                if let Some(copy) = copy_of(context, &body[inst]) {
                    copies.insert(inst.into(), body.append(blocks[&block], copy).into());
                }
            }
        }
        let copied = |value: Value| copies.get(&value).copied().unwrap_or(value);
        for inst in (first_copy..body.insts.len() as u32).map(Inst::from_u32) {
            let copy = &mut body[inst];
            for operand in &mut copy.operands {
                *operand = copied(*operand);
            }
            let is_phi = copy.op == Op::Phi;
            for block in copy.blocks.iter_mut().filter(|block| is_phi || **block != region[0]) {
                *block = blocks.get(block).copied().unwrap_or(*block);
            }
        }
        for &block in region {
            let exits: Vec<Block> =
                body.successors(block).iter().copied().filter(|next| !blocks.contains_key(next)).collect();
            for phi in exits.iter().flat_map(|&exit| body.phis(exit)).copied().collect::<Vec<_>>() {
                let value = body[phi].incoming_from(block).expect("a phi has an entry for each edge");
                body[phi].add_incoming(blocks[&block], copied(value));
            }
        }
        let branch = body.terminator(from);
        for next in body[branch].blocks.iter_mut().filter(|next| **next == region[0]) {
            *next = blocks[&region[0]];
        }
        Copies { blocks, values: copies }
    }

    /// Restores SSA form and the order of the blocks.
    pub fn finish(self, ctx: &mut FunctionContext<'_>) {
        // `clean_up_cfg` cannot come first: it would fold branches, and so move definitions, before their reads are
        // resolved.
        let body = &mut *ctx.body;
        let walk = DepthFirst::new(body.blocks.len(), body.entry(), |block| body.successors(block));
        body.layout = walk.postorder.into_iter().rev().collect();
        self.variables.promote(ctx);
        clean_up_cfg(ctx);
    }
}
