//! `dce`: deletes every instruction that no side effect depends on, by marking from the side effects and sweeping the
//! rest. Dead cycles of phis go too. The control-flow graph stays as it is.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::Body;

use crate::analysis::InstSet;
use crate::context::FunctionContext;

pub(crate) fn run(ctx: &mut FunctionContext<'_>) -> Result<()> {
    sweep(ctx.body);
    Ok(())
}

pub(crate) fn sweep(body: &mut Body) {
    let mut live = InstSet::with_capacity(body.insts.len());
    let mut pending = Vec::new();
    for root in body.all_insts().filter(|&inst| body[inst].has_side_effects()) {
        if live.insert(root) {
            pending.push(root);
        }
        while let Some(inst) = pending.pop() {
            pending.extend(
                body[inst].operands.iter().filter_map(|operand| operand.as_inst()).filter(|&used| live.insert(used)),
            );
        }
    }
    for &block in &body.layout {
        body.blocks[block].insts.retain(|&inst| live.contains(inst));
    }
}
