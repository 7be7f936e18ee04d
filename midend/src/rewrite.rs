//! The loop shared by the passes that replace instructions one at a time, possibly by new control flow.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Body, Builder, Context, Inst, Instruction, Op, Replacements, Symbol, Value};

/// What becomes of an instruction that a rewrite has seen.
pub(crate) enum Outcome {
    Keep,
    /// Deletes an instruction whose result is not used.
    Remove,
    /// Deletes the instruction, and replaces its uses by this value.
    Replace(Value),
}

/// Gives the debug location of `original` to the accesses that were made for it, which are among the instructions from
/// the index `first_new` on. The emulator's reports name their lines. Other instructions do with that of a neighbour.
pub(crate) fn pass_location_on(context: &Context, body: &mut Body, original: Inst, first_new: usize) {
    let Some(location) = context.attachment(body[original].metadata, Symbol::DBG) else { return };
    for inst in (first_new as u32..body.insts.len() as u32).map(Inst::from_u32) {
        let new = &mut body[inst];
        let is_access = new.memory_access().is_some() || matches!(new.op, Op::Intrinsic(..)) && new.has_side_effects();
        if is_access && context.attachment(new.metadata, Symbol::DBG).is_none() {
            new.metadata = context.with_attachment(new.metadata, Symbol::DBG, location);
        }
    }
}

/// Calls `rewrite` on each instruction that `wanted` picks, with a builder that inserts before the instruction.
///
/// The callback may add blocks with [`Body::add_block`] and leave the builder in one of them; the rest of the block
/// then moves there. The operands of the instruction that it sees are already replaced, if their definitions came
/// earlier in the layout.
pub(crate) fn rewrite(
    context: &Context,
    body: &mut Body,
    mut wanted: impl FnMut(&Body, &Instruction) -> bool,
    mut rewrite: impl FnMut(&mut Builder<'_>, Inst) -> Result<Outcome>,
) -> Result<()> {
    let mut replacements = Replacements::default();
    let mut terminator_moved_to: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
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
            for operand in &mut builder.body[inst].operands {
                *operand = replacements.resolve(*operand);
            }
            builder.position = builder.body[inst].position;
            let first_new = builder.body.insts.len();
            let outcome = rewrite(&mut builder, inst)?;
            pass_location_on(context, builder.body, inst, first_new);
            match outcome {
                Outcome::Keep => builder.keep(inst),
                Outcome::Remove => {
                    debug_assert!(!builder.body[inst].op.is_terminator(), "a block must keep its terminator");
                }
                Outcome::Replace(value) => replacements.insert(inst, value),
            }
        }
        if builder.block != block {
            terminator_moved_to[block] = Some(builder.block);
        }
    }
    // Where a block was split, its successors' phis must name the block that now has the terminator.
    if body.blocks.len() > block_count {
        for block in (0..block_count as u32).map(Block::from_u32) {
            for phi in body.phis(block).to_vec() {
                for incoming in &mut body[phi].blocks {
                    *incoming = terminator_moved_to[*incoming].unwrap_or(*incoming);
                }
            }
        }
    }
    replacements.apply(body);
    Ok(())
}
