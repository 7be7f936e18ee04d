//! `lower-live-lanes`: turns kills, demotes and whole-quad mode into ordinary control flow.
//!
//! A derivative reads all four lanes of a quad, so a function that has one starts by turning on *helper* lanes. A lane
//! is *live* if it is no helper. Only live lanes may write memory or export:
//!
//! - Where a derivative may still follow, such an operation goes behind a branch that only the live lanes take.
//! - Where none may follow, the helpers branch to the function's exit before anything that could tell that they are on.
//!
//! A killed lane branches to the exit too. A demoted one becomes a helper, or without derivatives is killed.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::intrinsic::Properties;
use wavesmith_frontend::ir::{
    Block, Body, Builder, Cfg, ConstantKind, Declarations, Inst, Instruction, IntPredicate, Op, Stage, Type, Value,
    address_space,
};

use crate::context::FunctionContext;
use crate::rewrite::{Outcome, rewrite};
use crate::target::Target;

/// What is done about the helpers before an instruction.
#[derive(Clone, Copy, Default, PartialEq)]
enum Treatment {
    #[default]
    None,
    Guard,
    DropHelpers,
}

fn is_about_lanes(instruction: &Instruction) -> bool {
    matches!(
        instruction.intrinsic(),
        Some(AmdgcnKill | AmdgcnWqmDemote | AmdgcnPsLive | AmdgcnLiveMask | AmdgcnWqm | AmdgcnSoftwqm)
    )
}

/// Whether helpers must not run the instruction. They do use scratch and LDS, as in LLVM.
fn is_only_for_live_lanes(module: &Declarations, body: &Body, instruction: &Instruction) -> bool {
    let spaces =
        instruction.operands.iter().filter_map(|&operand| module.address_space(body.value_type(module, operand)));
    let is_own = |space| matches!(space, address_space::PRIVATE | address_space::LOCAL);
    match instruction.op {
        Op::Store(_) => !spaces.last().is_some_and(is_own),
        Op::AtomicRmw(..) | Op::CmpXchg(..) => !spaces.take(1).any(is_own),
        Op::Intrinsic(AmdgcnExp | AmdgcnExpCompr | AmdgcnExpRow, _) => true,
        Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::WRITES_MEMORY) => {
            !intrinsic.has(Properties::BARRIER) && !spaces.take(1).any(is_own)
        }
        Op::Call(_) => !matches!(
            instruction.callee().and_then(|callee| module.constant_kind(callee)),
            Some(ConstantKind::InlineAsm(_))
        ),
        _ => false,
    }
}

/// Whether it could matter which lanes are on.
fn observes_lanes(instruction: &Instruction) -> bool {
    let reads = |intrinsic: Intrinsic| intrinsic.has(Properties::READS_MEMORY) || intrinsic.has(Properties::CONVERGENT);
    !instruction.op.is_terminator()
        && !is_about_lanes(instruction)
        && (instruction.has_side_effects()
            || matches!(instruction.op, Op::Load(_))
            || instruction.intrinsic().is_some_and(reads))
}

/// The blocks that `next` leads to from the `starts`, in one step or more.
fn reachable<'a>(starts: Vec<Block>, next: impl Fn(Block) -> &'a [Block]) -> SecondaryMap<Block, bool> {
    let (mut found, mut worklist) = (SecondaryMap::new(), starts);
    while let Some(block) = worklist.pop() {
        worklist.extend(next(block).iter().filter(|&&other| !std::mem::replace(&mut found[other], true)));
    }
    found
}

fn blocks_with(body: &Body, test: impl Fn(&Instruction) -> bool) -> Vec<Block> {
    body.layout.iter().copied().filter(|&block| body[block].insts.iter().any(|&inst| test(&body[inst]))).collect()
}

fn plan(
    module: &Declarations,
    body: &Body,
    cfg: &Cfg,
    needs_quads: impl Fn(&Instruction) -> bool,
) -> SecondaryMap<Inst, Treatment> {
    let needs_quads_later = reachable(blocks_with(body, &needs_quads), |block| cfg.predecessors(block));
    let mut treatments = SecondaryMap::new();
    let mut ends_without_helpers: SecondaryMap<Block, bool> = SecondaryMap::new();
    for block in cfg.reverse_postorder() {
        let insts = &body[block].insts;
        let last_need = insts.iter().rposition(|&inst| needs_quads(&body[inst])).map_or(0, |index| index + 1);
        let quads_end = if needs_quads_later[block] { insts.len() } else { last_need };
        // A latch has not been seen yet, so a loop's header counts as having helpers.
        let mut has_helpers =
            block == body.entry() || cfg.predecessors(block).iter().any(|&from| !ends_without_helpers[from]);
        for (index, &inst) in insts.iter().enumerate() {
            has_helpers |= body[inst].intrinsic() == Some(AmdgcnWqmDemote);
            if index < quads_end && is_only_for_live_lanes(module, body, &body[inst]) {
                treatments[inst] = Treatment::Guard;
            } else if index >= quads_end && has_helpers && observes_lanes(&body[inst]) {
                treatments[inst] = Treatment::DropHelpers;
                has_helpers = false;
            }
        }
        ends_without_helpers[block] = !has_helpers;
    }
    treatments
}

/// An edge to the function's exit.
struct Leaving {
    from: Block,
    /// Whether the lanes are on when the function returns.
    stays_on: Value,
    result: Option<Value>,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<()> {
    let (module, function) = (ctx.module, ctx.function);
    let is_pixel_shader = module[function].stage() == Some(Stage::Pixel);
    let returns_quads = is_pixel_shader && ctx.has_attribute("amdgpu-ps-wqm-outputs");
    let needs_quads = |instruction: &Instruction| match instruction.op {
        Op::Intrinsic(Image(image), _) => is_pixel_shader && image.has_implicit_derivatives(),
        Op::Intrinsic(AmdgcnStrictWqm, _) => is_pixel_shader,
        Op::Intrinsic(AmdgcnWqm, _) => true,
        Op::Ret => returns_quads,
        _ => false,
    };
    let body = &mut *ctx.body;
    let is_wanted = |inst: Inst| is_about_lanes(&body[inst]) || needs_quads(&body[inst]);
    if !module[function].is_entry_point() || !body.all_insts().any(is_wanted) {
        return Ok(());
    }
    // What must be in the entry block goes before any place where that is split.
    let entry = body.entry();
    let mut insts = std::mem::take(&mut body[entry].insts);
    insts.sort_by_key(|&inst| !stays_in_entry_block(&body[inst]));
    body[entry].insts = insts;
    let cfg = Cfg::new(body);
    let has_helpers = !blocks_with(body, needs_quads).is_empty();
    let treatments = if has_helpers { plan(module, body, &cfg, needs_quads) } else { SecondaryMap::new() };
    let may_end_empty =
        !blocks_with(body, |each| matches!(each.intrinsic(), Some(AmdgcnKill | AmdgcnWqmDemote))).is_empty();

    // Only a demote changes which lanes are live, so only the blocks after one need a phi.
    let live_at_entry = if has_helpers {
        prepend(module, body, entry, |builder| builder.intrinsic(StartQuads, Type::I1, &[]))
    } else {
        Value::TRUE
    };
    let mut live: SecondaryMap<Block, Value> = SecondaryMap::with_default(live_at_entry);
    let demoting = blocks_with(body, |each| has_helpers && each.intrinsic() == Some(AmdgcnWqmDemote));
    let follows_demote = reachable(demoting, |block| body.successors(block));
    let mut phis = Vec::new();
    for block in body.layout.clone().into_iter().filter(|&block| follows_demote[block]) {
        let incoming: Vec<_> = cfg.predecessors(block).iter().map(|&from| (from, Value::TRUE)).collect();
        let phi = prepend(module, body, block, |builder| builder.phi(Type::I1, &incoming));
        live[block] = phi.into();
        phis.push((phi, block));
    }

    // The exit joins the layout once it has instructions.
    let exit = body.add_block("exit");
    body.layout.pop();
    let mut leaving = Vec::new();
    rewrite(
        module,
        body,
        |_, _| true,
        |builder, inst| {
            let instruction = builder.body[inst].clone();
            let live = &mut live[instruction.parent];
            let mut leave_unless = |builder: &mut Builder<'_>, condition: Value| {
                let rest = builder.body.add_block("live");
                builder.cond_br(condition, rest, exit);
                leaving.push(Leaving { from: builder.block, stays_on: Value::FALSE, result: None });
                builder.block = rest;
            };
            match (treatments[inst], instruction.op) {
                (Treatment::Guard, _) => return Ok(guard(builder, inst, *live)),
                (Treatment::DropHelpers, _) => leave_unless(builder, *live),
                (_, Op::Intrinsic(AmdgcnPsLive | AmdgcnLiveMask, _)) => return Ok(Outcome::Replace(*live)),
                (_, Op::Intrinsic(AmdgcnWqm | AmdgcnSoftwqm, _)) => {
                    return Ok(Outcome::Replace(instruction.operands[0]));
                }
                (_, Op::Intrinsic(AmdgcnWqmDemote, _)) if has_helpers => {
                    *live = builder.and(*live, instruction.operands[0]);
                    return Ok(Outcome::Remove);
                }
                (_, Op::Intrinsic(AmdgcnKill | AmdgcnWqmDemote, _)) => {
                    if instruction.operands[0] != Value::TRUE {
                        leave_unless(builder, instruction.operands[0]);
                    }
                    return Ok(Outcome::Remove);
                }
                (_, Op::Ret) => {
                    let stays_on = if returns_quads { Value::TRUE } else { *live };
                    leaving.push(Leaving { from: builder.block, stays_on, result: None });
                }
                _ => {}
            }
            Ok(Outcome::Keep)
        },
    )?;
    for (phi, block) in phis {
        body[phi].operands = cfg.predecessors(block).iter().map(|&from| live[from]).collect();
    }

    // The returns are redirected only now, since their operands may have been replaced.
    for edge in &mut leaving {
        let terminator = body.terminator(edge.from);
        if body[terminator].op == Op::Ret {
            edge.result = body[terminator].operands.first().copied();
            body[edge.from].insts.pop();
            Builder::new(module, body, edge.from).br(exit);
        }
    }
    if !leaving.is_empty() {
        body.layout.push(exit);
        let mut builder = Builder::new(module, body, exit);
        finish(
            &mut builder,
            &leaving,
            module.signature(function).result,
            may_end_empty && module[function].stage().is_some(),
            target,
        );
    }
    Ok(())
}

fn stays_in_entry_block(instruction: &Instruction) -> bool {
    let is_start = matches!(
        instruction.op,
        Op::Alloca(..) | Op::Intrinsic(AmdgcnInitExec | AmdgcnInitExecFromInput | AmdgcnInitWholeWave, _)
    );
    is_start && instruction.operands.iter().all(|operand| operand.as_inst().is_none())
}

fn prepend<T>(module: &Declarations, body: &mut Body, block: Block, build: impl FnOnce(&mut Builder<'_>) -> T) -> T {
    let rest = std::mem::take(&mut body[block].insts);
    let built = build(&mut Builder::new(module, body, block));
    body[block].insts.extend(rest);
    built
}

/// Lets only the live lanes run an instruction.
fn guard(builder: &mut Builder<'_>, inst: Inst, live: Value) -> Outcome {
    let (before, instruction) = (builder.block, builder.body[inst].clone());
    let ty = instruction.ty;
    let [guarded, rest] = ["exact", "quads"].map(|name| builder.body.add_block(name));
    builder.cond_br(live, guarded, rest);
    let result = builder.body.append(guarded, instruction);
    builder.block = guarded;
    builder.br(rest);
    builder.block = rest;
    if ty == Type::VOID {
        return Outcome::Remove;
    }
    Outcome::Replace(builder.phi(ty, &[(before, builder.poison(ty)), (guarded, result.into())]).into())
}

/// Fills the exit block. The code that follows a returning shader expects only the remaining lanes to be on.
fn finish(builder: &mut Builder<'_>, leaving: &[Leaving], ty: Type, may_end_empty: bool, target: &Target) {
    let stays_on: Vec<_> = leaving.iter().map(|edge| (edge.from, edge.stays_on)).collect();
    let results: Vec<_> =
        leaving.iter().map(|edge| (edge.from, edge.result.unwrap_or_else(|| builder.poison(ty)))).collect();
    let stays_on = builder.phi(Type::I1, &stays_on).into();
    let result = (ty != Type::VOID).then(|| builder.phi(ty, &results).into());
    if may_end_empty {
        let lanes = builder.intrinsic(AmdgcnBallot, builder.context.int_type(target.wave_size), &[stays_on]);
        let is_empty = builder.icmp_imm(IntPredicate::Eq, lanes, 0);
        let [empty, rest] = ["empty", "return"].map(|name| builder.body.add_block(name));
        builder.cond_br(is_empty, empty, rest);
        builder.block = empty;
        builder.intrinsic(EndWithoutLanes, Type::VOID, &[]);
        builder.append(Op::Unreachable, Type::VOID, &[]);
        builder.block = rest;
    }
    if result.is_some() {
        builder.intrinsic(KeepLanes, Type::VOID, &[stays_on]);
    }
    builder.append(Op::Ret, Type::VOID, result.as_slice());
}
