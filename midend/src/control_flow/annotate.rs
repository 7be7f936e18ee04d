//! `si-annotate-control-flow`: marks divergent regions with `llvm.amdgcn.if`, `else`, `if.break`, `loop` and `end.cf`,
//! which selection turns into changes of `exec`.
//!
//! In the pipeline, the structurizer supplies the regions. When the pass runs alone, it finds them by the shape of the
//! branches, as LLVM's does. If the input is not structured, selection cannot use the result.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Block, Body, Builder, CallSite, Cfg, Context, Inst, Instruction, Op, Type, Value};

use super::{Region, insert_at_end};
use crate::analysis::{LoopNest, Uniformity};
use crate::context::FunctionContext;
use crate::target::Target;

/// Finds the regions of a function that the structurizer has not seen, by the shape of its branches.
pub(crate) fn infer_regions(ctx: &mut FunctionContext<'_>) -> Result<(Uniformity, Vec<Region>)> {
    let nest = super::structurize::canonical_loops(ctx)?;
    let uniformity = Uniformity::new(ctx.module, ctx.function, ctx.body, &nest);
    let regions = find_regions(ctx.module, ctx.body, &nest, &uniformity);
    Ok((uniformity, regions))
}

/// Annotates `regions`, and keeps them and `uniformity` up to date.
pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target, uniformity: &mut Uniformity, regions: &mut [Region]) {
    if regions.is_empty() {
        return;
    }
    let mut annotator = Annotator {
        context: ctx.module,
        cfg: ctx.analyses.cfg(ctx.body),
        body: ctx.body,
        uniformity,
        mask_type: target.mask_type(),
        masks: SecondaryMap::new(),
    };
    for region in regions {
        annotator.open(region);
    }
    annotator.insert_end_cfs();
}

struct Annotator<'a> {
    context: &'a Context,
    body: &'a mut Body,
    cfg: Rc<Cfg>,
    uniformity: &'a mut Uniformity,
    mask_type: Type,
    /// For each join or loop exit, the mask of the lanes that its `end.cf` must enable again.
    masks: SecondaryMap<Block, Option<Value>>,
}

impl Annotator<'_> {
    fn call(&mut self, block: Block, intrinsic: Intrinsic, ty: Type, arguments: &[Value]) -> Inst {
        insert_at_end(self.body, block, Op::Intrinsic(intrinsic, CallSite::PLAIN), ty, arguments)
    }

    /// Makes the branch of `block` test `condition`, and records that both are divergent.
    fn set_condition(&mut self, block: Block, condition: Inst) {
        let branch = self.body.terminator(block);
        self.body[branch].operands[0] = condition.into();
        self.uniformity.mark_divergent(condition);
        self.uniformity.mark_divergent(branch);
    }

    fn condition(&self, block: Block) -> Value {
        self.body[self.body.terminator(block)].operands[0]
    }

    /// Adds the intrinsics that start a region. The `end.cf` comes later, since an `else` may take its place.
    fn open(&mut self, region: &mut Region) {
        match *region {
            Region::Else { branch, join } => {
                // An `else` consumes the mask of the `if` before it. If the block between them does any work, that work
                // needs all lanes, so the first region ends there and the second is a plain `if`.
                let holds_only_phis = self.body.phis(branch).len() + 1 == self.body[branch].insts.len();
                match self.masks[branch].take_if(|_| holds_only_phis) {
                    Some(mask) => self.open_branch(branch, join, Intrinsic::AmdgcnElse, mask),
                    None => {
                        *region = Region::If { branch, join };
                        self.open(region);
                    }
                }
            }
            Region::If { branch, join } => self.open_branch(branch, join, Intrinsic::AmdgcnIf, self.condition(branch)),
            Region::Loop { header, latch, exit } => {
                let position = self.body[self.body.terminator(latch)].position;
                let exited_mask = self.body.insert(
                    header,
                    0,
                    Instruction { position, ..Instruction::new(Op::Phi, self.mask_type, &[]) },
                );
                let new_exited_mask = self.call(
                    latch,
                    Intrinsic::AmdgcnIfBreak,
                    self.mask_type,
                    &[self.condition(latch), exited_mask.into()],
                );
                for &from in self.cfg.predecessors(header) {
                    let mask =
                        if from == latch { new_exited_mask.into() } else { self.context.zero(self.mask_type).into() };
                    self.body[exited_mask].add_incoming(from, mask);
                }
                let have_all_exited = self.call(latch, Intrinsic::AmdgcnLoop, Type::I1, &[new_exited_mask.into()]);
                self.set_condition(latch, have_all_exited);
                self.masks[exit] = Some(new_exited_mask.into());
            }
        }
    }

    /// Emits `intrinsic`, an `if` or an `else`, which gives the new condition and the mask to restore at `join`.
    fn open_branch(&mut self, branch: Block, join: Block, intrinsic: Intrinsic, argument: Value) {
        let pair = self.call(branch, intrinsic, self.context.struct_type(&[Type::I1, self.mask_type]), &[argument]);
        let [taken, mask] = [(0, Type::I1), (1, self.mask_type)].map(|(index, ty)| {
            insert_at_end(
                self.body,
                branch,
                Op::ExtractValue,
                ty,
                &[pair.into(), self.context.int(Type::I32, index).into()],
            )
        });
        self.set_condition(branch, taken);
        self.masks[join] = Some(mask.into());
    }

    fn insert_end_cfs(&mut self) {
        for (block, mask) in self.masks.iter().filter_map(|(block, mask)| Some((block, (*mask)?))) {
            let end = Instruction::new(Op::Intrinsic(Intrinsic::AmdgcnEndCf, CallSite::PLAIN), Type::VOID, &[mask]);
            let position = self.body[self.body.terminator(block)].position;
            self.body.insert(block, self.body.phis(block).len(), Instruction { position, ..end });
        }
    }
}

/// Finds regions in a depth-first walk, as LLVM does.
///
/// A divergent branch whose second successor is not visited yet opens a region. That region ends at the successor,
/// unless an inner one is still open when the walk gets there. A divergent branch whose second successor heads a loop
/// around it is that loop's latch.
fn find_regions(context: &Context, body: &mut Body, nest: &LoopNest, uniformity: &Uniformity) -> Vec<Region> {
    let mut regions = Vec::new();
    // Each open region, as its index and the block where it ends.
    let mut open: Vec<(usize, Block)> = Vec::new();
    let mut visited = SecondaryMap::<Block, bool>::new();
    let mut pending = vec![body.entry()];
    let mut closed = Vec::new();
    while let Some(block) = pending.pop() {
        if visited[block] {
            continue;
        }
        visited[block] = true;
        let branch = body.terminator(block);
        pending.extend(body[branch].blocks.iter().rev());
        let ended = open.pop_if(|&mut (_, end)| end == block).map(|(index, _)| index);
        closed.extend(ended);
        let &[first, second] = &body[branch].blocks[..] else { continue };
        if uniformity.is_uniform(branch) {
            continue;
        }
        if !visited[second] {
            let is_else = ended.is_some_and(
                |ended| matches!(regions[ended], Region::If { branch, .. } if is_else_flow(body, block, branch)),
            );
            open.push((regions.len(), second));
            regions.push(if is_else {
                Region::Else { branch: block, join: second }
            } else {
                Region::If { branch: block, join: second }
            });
        } else if nest.loop_headed_by(second).is_some_and(|headed| nest.contains(headed, block)) {
            open.push((regions.len(), first));
            regions.push(Region::Loop { header: second, latch: block, exit: first });
        }
    }
    let mut is_closed = vec![false; regions.len()];
    for index in closed {
        is_closed[index] = true;
    }
    for (region, is_closed) in regions.iter_mut().zip(is_closed) {
        let (Region::If { branch, join }
        | Region::Else { branch, join }
        | Region::Loop { latch: branch, exit: join, .. }) = region;
        if !is_closed {
            // A region that never ends gets a join outside the layout, so that its `end.cf` is dropped.
            *join = split_edge(context, body, None, *join);
        } else if !nest.dominators.dominates(*branch, *join) {
            *join = split_edge(context, body, Some(*branch), *join);
        }
    }
    regions
}

/// Whether `flow` branches on a phi that is true exactly when it is entered from `branch`.
fn is_else_flow(body: &Body, flow: Block, branch: Block) -> bool {
    body.definition(body[body.terminator(flow)].operands[0]).is_some_and(|phi| {
        let expected = |from| if from == branch { Value::TRUE } else { Value::FALSE };
        phi.op == Op::Phi && phi.parent == flow && phi.incoming().all(|(from, value)| value == expected(from))
    })
}

/// Makes a block that jumps to `to`, and puts it on the edge from `from`. Without a source, the block stays out of the
/// layout.
fn split_edge(context: &Context, body: &mut Body, from: Option<Block>, to: Block) -> Block {
    let name = from.map(|from| format!("{}.{}_crit_edge", body.name(body[from].name), body.name(body[to].name)));
    let block = body.add_block(&name.unwrap_or_default());
    body.layout.pop();
    Builder::new(context, body, block).br(to);
    if let Some(from) = from {
        let branch = body.terminator(from);
        let index = body.layout.iter().position(|&other| other == from);
        for target in body[branch].blocks.iter_mut().filter(|target| **target == to) {
            *target = block;
        }
        body.rename_predecessor(to, from, block);
        body.layout.insert(index.map_or(0, |index| index + 1), block);
    }
    block
}
