//! The optimiser, and the other passes that run before code generation.
//!
//! A function pass takes and leaves a body whose blocks are all reachable and in reverse postorder, and returns
//! whether it changed anything.

mod address_spaces;
pub(crate) mod attributor;
mod combine;
pub(crate) mod dead_globals;
mod duplicate;
mod fold;
mod gvn;
mod inline;
mod loops;
mod memory;
pub(crate) mod pipeline;
mod simplify_cfg;
mod speculate;
mod ssa;

use wavesmith_frontend::ir::{Attachments, Body, Context, Declarations, Instruction, Op, Symbol};

pub(crate) use memory::promote_for_code_generation;

/// `opt` takes IR for other machines too.
pub(crate) fn is_for_amdgpu(module: &Declarations) -> bool {
    module.triple.as_ref().is_none_or(|triple| triple.is_empty() || triple.starts_with("amdg"))
}

fn filter_metadata(context: &Context, list: Attachments, keep: impl Fn(Symbol) -> bool) -> Attachments {
    let all = context.attachments(list);
    if all.iter().all(|entry| keep(entry.0)) {
        return list;
    }
    context.attachment_list(&all.iter().copied().filter(|entry| keep(entry.0)).collect::<Vec<_>>())
}

/// Drops the promises that held only where the instruction was.
fn forget_context(context: &Context, instruction: &mut Instruction) {
    let is_kept = |kind| matches!(kind, Symbol::DBG | Symbol::FPMATH | Symbol::RANGE | Symbol::INVARIANT_LOAD);
    instruction.metadata = filter_metadata(context, instruction.metadata, is_kept);
    if let Op::Intrinsic(_, site) = &mut instruction.op
        && context.call_info(*site).bundles.is_empty()
    {
        *site = Default::default();
    }
}

fn instruction_count(body: &Body) -> usize {
    body.layout.iter().map(|&block| body[block].insts.len()).sum()
}
