//! Turns each `switch` into a binary search over its cases, with runs of one target tested as a range.

use rustc_hash::FxHashMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Builder, ConstantKind, Context, Instruction, IntPredicate, Op, Value};

use super::unreachable::remove_unreachable;
use crate::context::FunctionContext;

/// Up to this many runs are tested one after another.
const MAX_CHAIN: usize = 3;

/// `extra + 1` consecutive values with one target.
struct Run {
    first: Value,
    extra: u64,
    target: Block,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    lower_switches(ctx.module, ctx.body);
    Ok(())
}

pub(super) fn lower_switches(context: &Context, body: &mut Body) {
    // For each old edge, the blocks that now make it.
    let mut sources: FxHashMap<(Block, Block), Vec<Block>> = FxHashMap::default();
    for index in 0..body.layout.len() {
        let block = body.layout[index];
        if body[body.terminator(block)].op != Op::Switch {
            continue;
        }
        let switch = body[body.terminator(block)].clone();
        let mut runs = sorted_runs(context, &switch);
        let mut default = switch.blocks[0];
        if body[default].insts.first().is_some_and(|&first| body[first].op == Op::Unreachable) {
            default = runs.last().map_or(default, |run| run.target);
            runs.retain(|run| run.target != default);
        }
        body[block].insts.pop();
        let first_new = body.layout.len();
        let mut builder = Builder { position: switch.position, ..Builder::new(context, body, block) };
        search(&mut builder, switch.operands[0], &runs, default);
        switch.blocks.iter().for_each(|&target| _ = sources.entry((block, target)).or_default());
        for &source in body.layout[first_new..].iter().chain([&block]) {
            for &target in body.successors(source) {
                sources.entry((block, target)).and_modify(|sources| sources.push(source));
            }
        }
    }
    if sources.is_empty() {
        return;
    }
    let mut updated_by = FxHashMap::default();
    for phi in body.layout.iter().flat_map(|&block| body.phis(block)).copied().collect::<Vec<_>>() {
        let phi_data = &mut body[phi];
        for (from, value) in
            std::mem::take(&mut phi_data.blocks).into_iter().zip(std::mem::take(&mut phi_data.operands))
        {
            match sources.get(&(from, phi_data.parent)) {
                Some(_) if updated_by.insert(from, phi) == Some(phi) => {}
                Some(sources) => sources.iter().for_each(|&source| phi_data.add_incoming(source, value)),
                None => phi_data.add_incoming(from, value),
            }
        }
    }
    remove_unreachable(body);
}

fn sorted_runs(context: &Context, switch: &Instruction) -> Vec<Run> {
    let mut cases: Vec<_> = switch.incoming().skip(1).filter(|case| case.0 != switch.blocks[0]).collect();
    let words = |case: &(Block, Value)| match context.constant_kind(case.1) {
        Some(ConstantKind::Int(word)) => std::slice::from_ref(word).iter().rev(),
        Some(ConstantKind::Wide(words)) => words.iter().rev(),
        _ => [].iter().rev(),
    };
    cases.sort_by(|left, right| words(left).cmp(words(right)));
    let mut runs: Vec<Run> = Vec::new();
    for (target, value) in cases {
        let continues = |run: &Run| {
            context.int_value(run.first).is_some_and(|first| context.int_value(value) == Some(first + run.extra + 1))
        };
        match runs.last_mut() {
            Some(run) if run.target == target && continues(run) => run.extra += 1,
            _ => runs.push(Run { first: value, extra: 0, target }),
        }
    }
    runs
}

fn search(builder: &mut Builder<'_>, value: Value, runs: &[Run], default: Block) {
    if runs.len() > MAX_CHAIN {
        let (low, high) = runs.split_at(runs.len() / 2);
        let is_low = builder.icmp(IntPredicate::Ult, value, high[0].first);
        let blocks = [(); 2].map(|()| builder.body.add_block("case"));
        builder.cond_br(is_low, blocks[0], blocks[1]);
        for (block, half) in blocks.into_iter().zip([low, high]) {
            builder.block = block;
            search(builder, value, half, default);
        }
        return;
    }
    if runs.is_empty() {
        builder.br(default);
    }
    for (index, run) in runs.iter().enumerate() {
        let matches = if run.extra == 0 {
            builder.icmp(IntPredicate::Eq, value, run.first)
        } else {
            let offset = if builder.context.is_zero(run.first) { value } else { builder.sub(value, run.first) };
            builder.icmp_imm(IntPredicate::Ule, offset, run.extra)
        };
        let next = if index + 1 == runs.len() { default } else { builder.body.add_block("case") };
        builder.cond_br(matches, run.target, next);
        builder.block = next;
    }
}
