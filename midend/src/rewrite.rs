//! The loop shared by the passes that replace instructions one at a time, possibly by new control flow.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Builder, Context, Inst, Instruction, Replacements, Value};

pub(crate) enum Outcome {
    Keep,
    Remove,
    Replace(Value),
}

/// Calls `rewrite` on each instruction that `wanted` picks, with a builder at its place. It may make blocks with
/// [`Body::add_block`] and leave the builder in one of them. The operands of what it sees are already replaced
/// wherever their definitions came earlier in the layout.
pub(crate) fn rewrite(
    context: &Context,
    body: &mut Body,
    mut wanted: impl FnMut(&Body, &Instruction) -> bool,
    mut rewrite: impl FnMut(&mut Builder<'_>, Inst) -> Result<Outcome>,
) -> Result<()> {
    let mut replacements = Replacements::default();
    let mut new_ends: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let block_count = body.blocks.len();
    for block in std::mem::take(&mut body.layout) {
        body.layout.push(block);
        let Some(first) = body[block].insts.iter().position(|&inst| wanted(body, &body[inst])) else { continue };
        let rest = body[block].insts.split_off(first);
        let mut builder = Builder::new(context, body, block);
        for inst in rest {
            if !wanted(builder.body, &builder.body[inst]) {
                builder.keep(inst);
                continue;
            }
            builder.body[inst].operands.iter_mut().for_each(|operand| *operand = replacements.resolve(*operand));
            builder.position = builder.body[inst].position;
            match rewrite(&mut builder, inst)? {
                Outcome::Keep => builder.keep(inst),
                Outcome::Remove => {}
                Outcome::Replace(value) => replacements.insert(inst, value),
            }
        }
        if builder.block != block {
            new_ends[block] = Some(builder.block);
        }
    }
    if body.blocks.len() > block_count {
        for block in (0..block_count as u32).map(Block::from_u32) {
            for phi in body.phis(block).to_vec() {
                body[phi].blocks.iter_mut().for_each(|incoming| *incoming = new_ends[*incoming].unwrap_or(*incoming));
            }
        }
    }
    replacements.apply(body);
    Ok(())
}
