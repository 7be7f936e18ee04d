//! The optimiser's passes that code generation runs too, since LLVM's optimiser leaves their work undone.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::Op;

use super::loops::{self, unroll_partially, unswitch};
use super::memory::{promote_to_vector, sroa};
use super::{combine, simplify_cfg, votes};
use crate::Target;
use crate::context::FunctionContext;
use crate::control_flow::fold::clean_up_cfg;

/// The most invariant branches that are moved out of a loop so that it can be unrolled.
const UNSWITCH_ROUNDS: usize = 2;

/// `amdgpu-promote-alloca`: keeps private variables and small arrays in registers.
pub(crate) fn promote_allocas(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let has_allocas = ctx.body.all_insts().any(|inst| matches!(ctx.body[inst].op, Op::Alloca(..)));
    if has_allocas && !ctx.has_attribute("optnone") {
        clean_up_cfg(ctx);
        let promoted_scalars = sroa::promote_variables(ctx);
        let promoted_arrays = promote_to_vector::run(ctx);
        if promoted_scalars || promoted_arrays {
            combine::run(ctx);
        }
    }
    Ok(())
}

/// `fold-votes`: runs `amdgpu-fold-votes`, and removes the branches that it decides.
pub(crate) fn fold_votes(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<()> {
    if !ctx.has_attribute("optnone") && votes::run(ctx, target) {
        clean_up_cfg(ctx);
        simplify_cfg::run(ctx);
    }
    Ok(())
}

/// `overlap-loads`: unrolls the short loops that only wait for global memory, so that the loads of several iterations
/// are in flight at once.
pub(crate) fn overlap_loads(ctx: &mut FunctionContext<'_>) -> Result<()> {
    let keeps_size = ctx.has_attribute("optnone") || ctx.size_goal().is_some();
    if !keeps_size && loops::has_loop(ctx, unroll_partially::waits_for_loads) {
        unroll_waiting_loops(ctx);
    }
    // What is prepared for an unrolled loop must lie behind the test that skips it.
    if !keeps_size && loops::has_loop(ctx, unroll_partially::is_unrolled) {
        loops::simplify(ctx);
    }
    Ok(())
}

fn unroll_waiting_loops(ctx: &mut FunctionContext<'_>) {
    clean_up_cfg(ctx);
    for _ in 0..UNSWITCH_ROUNDS {
        if !unswitch::run_on(ctx, unroll_partially::waits_for_loads) {
            break;
        }
        combine::run(ctx);
        simplify_cfg::run(ctx);
    }
    if unroll_partially::run_on(ctx, unroll_partially::waits_for_loads) {
        simplify_cfg::run(ctx);
        combine::run(ctx);
    }
}
