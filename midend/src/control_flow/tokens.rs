//! Honours convergence tokens, so that later passes may drop them.
//!
//! Lanes always reconverge as early as they can. That is what a token asks for, unless it is defined in a loop and used
//! on the way out: the use must then run in the round that defined the token. A pin after it makes it part of the loop.

use wavesmith_frontend::ir::{Block, Body, Inst, Type};
use wavesmith_frontend::{Diagnostic, Result};

use super::pins::add_pins;
use crate::analysis::LoopNest;
use crate::context::FunctionContext;

/// A pin can draw another token's definition into a loop, whose uses then follow in the next round.
const MAX_ROUNDS: usize = 64;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    if ctx.body.layout.len() == 1 || !ctx.body.all_insts().any(|inst| ctx.body[inst].ty == Type::TOKEN) {
        return Ok(());
    }
    for _ in 0..MAX_ROUNDS {
        let nest = super::structurize::analyse(ctx)?;
        let pins = missing_pins(ctx.body, &nest);
        if pins.is_empty() {
            return Ok(());
        }
        add_pins(ctx.module, ctx.body, &pins);
    }
    Err(Diagnostic::unsupported(ctx.module[ctx.function].position, "convergence tokens nested this deeply"))
}

fn missing_pins(body: &Body, nest: &LoopNest) -> Vec<(Inst, Block)> {
    let mut pins = Vec::new();
    for &block in &nest.order {
        // One pin serves the uses before it in its block.
        let mut pinned = None;
        for pair in body[block].insts.windows(2).rev() {
            let definitions = body[pair[0]].operands.iter().filter_map(|&operand| body.definition(operand));
            let token = definitions.into_iter().find(|definition| definition.ty == Type::TOKEN);
            let Some(home) = token.and_then(|token| nest.innermost_loop(token.parent)) else { continue };
            if !nest.contains(home, block) && pinned.replace(home) != Some(home) {
                pins.push((pair[1], nest.loops[home].header));
            }
        }
    }
    pins
}
