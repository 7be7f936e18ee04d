//! `prune-debug-values`: marks a variable as optimised out if a loop computes its value again while it exists.
//!
//! A debugger is shown the latest result of a record's instruction. That is the variable's value if each iteration has
//! a variable of its own. One that is declared outside the loop may have been assigned in an earlier iteration.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Block, Symbol};

use crate::context::FunctionContext;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let (module, body) = (ctx.module, &mut *ctx.body);
    if body.debug_records.is_empty() {
        return Ok(());
    }
    let Some(nest) = ctx.analyses.loops(body) else {
        body.forget_debug_operands(|_, operand| operand.as_inst().is_some());
        return Ok(());
    };
    // The scopes that last from one iteration to the next are those around the latches. `None` stands for all scopes.
    let mut lasting_scopes = SecondaryMap::new();
    for (id, the_loop) in nest.loops.iter() {
        let latches = nest.cfg.predecessors(the_loop.header).iter().filter(|&&block| nest.contains(id, block));
        let location_of = |&latch: &Block| module.attachment(body[body.terminator(latch)].metadata, Symbol::DBG);
        let locations: Option<Vec<_>> = latches.map(location_of).collect();
        lasting_scopes[id] =
            locations.map(|all| all.into_iter().flat_map(|at| module.debug_scopes(at)).collect::<FxHashSet<_>>());
    }
    for record in &mut body.debug_records {
        let Some(inst) = record.operand.and_then(|operand| operand.as_inst()) else { continue };
        let Some(id) = nest.innermost_loop(body.insts[inst].parent) else { continue };
        let scopes = lasting_scopes[id].as_ref().zip(record.scope(module));
        if scopes.is_none_or(|(lasting, own)| lasting.contains(&own)) {
            record.operand = None;
        }
    }
    Ok(())
}
