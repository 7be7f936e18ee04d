//! Copies regions of a function, for rotation, unrolling and jump threading.
//!
//! The values that enter a region through its first block's phis, or that leave it, are first put in variables. A copy
//! then needs no repair, and promoting the variables restores SSA form for all the copies at once.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Block, Body, Context, DepthFirst, Inst, Instruction, LocalName, Op, Symbol, Value};

use super::filter_metadata;
use super::ssa::Variables;
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;

/// A copy of an instruction, if one is wanted. Alias scopes say nothing of two copies, so they are dropped.
pub(super) fn copy_of(context: &Context, instruction: &Instruction) -> Option<Instruction> {
    let metadata =
        filter_metadata(context, instruction.metadata, |kind| !matches!(kind, Symbol::ALIAS_SCOPE | Symbol::NOALIAS));
    let is_wanted = instruction.intrinsic() != Some(Intrinsic::NoaliasScopeDecl);
    is_wanted.then(|| Instruction { metadata, name: LocalName::NONE, ..instruction.clone() })
}

pub(super) struct Duplicator {
    variables: Variables,
}

impl Duplicator {
    /// The regions must be disjoint, and each entered only at its first block.
    pub fn new<'a>(body: &mut Body, regions: impl Iterator<Item = &'a [Block]>) -> Duplicator {
        let mut duplicator = Duplicator { variables: Variables::new(body) };
        let mut region_of = SecondaryMap::new();
        for region in regions {
            region.iter().for_each(|&block| region_of[block] = Some(region[0]));
            duplicator.demote_phis(body, region[0]);
        }
        duplicator.demote_escaping(body, &region_of);
        duplicator
    }

    fn demote_phis(&mut self, body: &mut Body, block: Block) {
        for phi in body.phis(block).to_vec() {
            let variable = self.variables.add(body[phi].ty);
            let read = Instruction { parent: block, ..Variables::read(variable, body[phi].ty) };
            for (from, value) in std::mem::replace(&mut body[phi], read).incoming() {
                body.insert_before_terminator(from, Variables::write(variable, value));
            }
        }
    }

    fn demote_escaping(&mut self, body: &mut Body, region_of: &SecondaryMap<Block, Option<Block>>) {
        let mut variable_of: SecondaryMap<Inst, Option<Value>> = SecondaryMap::new();
        let mut reads: FxHashMap<(Block, Inst), Inst> = FxHashMap::default();
        let mut reads_in: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
        for user in body.all_insts().collect::<Vec<_>>() {
            for index in 0..body[user].operands.len() {
                let Some(used) = body[user].operands[index].as_inst() else { continue };
                let place = if body[user].op == Op::Phi { body[user].blocks[index] } else { body[user].parent };
                let (home, ty) = (body[used].parent, body[used].ty);
                if region_of[home].is_none() || region_of[home] == region_of[place] {
                    continue;
                }
                let variable = *variable_of[used].get_or_insert_with(|| {
                    let variable = self.variables.add(ty);
                    body.insert_before_terminator(home, Variables::write(variable, used.into()));
                    variable
                });
                let read = *reads.entry((place, used)).or_insert_with(|| {
                    let read = body.insts.push(Instruction { parent: place, ..Variables::read(variable, ty) });
                    reads_in[place].push(read);
                    read
                });
                body[user].operands[index] = read.into();
            }
        }
        for (block, reads) in reads_in.iter().filter(|entry| !entry.1.is_empty()) {
            let start = body.phis(block).len();
            body[block].insts.splice(start..start, reads.iter().copied());
        }
    }

    /// Makes a copy of a region for `from` to enter. Its edges to the region's first block still go to the original.
    /// Returns the copy of each block.
    pub fn peel(&self, context: &Context, body: &mut Body, region: &[Block], from: Block) -> FxHashMap<Block, Block> {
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
            copy.operands.iter_mut().for_each(|operand| *operand = copied(*operand));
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
        body[branch].blocks.iter_mut().filter(|next| **next == region[0]).for_each(|next| *next = blocks[&region[0]]);
        blocks
    }

    pub fn finish(self, ctx: &mut FunctionContext<'_>) {
        // Not `tidy`: it would fold branches, and so move definitions, before their reads are resolved.
        let body = &mut *ctx.body;
        let walk = DepthFirst::new(body.blocks.len(), body.entry(), |block| body.successors(block));
        body.layout = walk.postorder.into_iter().rev().collect();
        self.variables.promote(ctx);
        clean_up_cfg(ctx);
    }
}
