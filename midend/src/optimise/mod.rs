//! The optimiser, and the other passes that run before code generation.
//!
//! A function pass takes and leaves a body whose blocks are all reachable and in reverse postorder, and returns
//! whether it changed anything.

mod address_spaces;
mod attributor;
mod combine;
mod dead_globals;
mod duplicate;
mod fold;
mod gvn;
mod inline;
mod loops;
mod memory;
mod pipeline;
mod simplify_cfg;
mod speculate;
mod ssa;
mod stages;

use wavesmith_frontend::ir::{
    Attachments, Body, Builder, Context, Declarations, GlobalId, Inst, Instruction, Op, Symbol,
};

pub use dead_globals::internalize_kernel_bodies;
pub(crate) use memory::promote_for_code_generation;
pub use pipeline::{PassOptions, all_pass_names, library_call_passes, optimise, run_pipeline};

use crate::analysis::{Callees, has_flag};
use crate::control_flow::fold::fold_branches;
use crate::rewrite::{Outcome, rewrite};

/// The function that a pass works on.
struct Subject<'a> {
    module: &'a Declarations,
    function: GlobalId,
    body: &'a mut Body,
}

impl Subject<'_> {
    /// Folds branches, and restores the order and reachability of the blocks.
    fn tidy(&mut self) {
        fold_branches(self.module, &Callees::default(), self.body);
    }

    fn has_attribute(&self, name: &str) -> bool {
        has_flag(self.module, self.module.function(self.function).attributes.function, name)
    }

    /// [`rewrite`] for edits that cannot fail.
    fn edit(&mut self, wanted: impl Fn(&Instruction) -> bool, mut edit: impl FnMut(&mut Builder<'_>, Inst) -> Outcome) {
        rewrite(self.module, self.body, |_, instruction| wanted(instruction), |builder, inst| Ok(edit(builder, inst)))
            .expect("the edit cannot fail");
    }
}

/// `opt` takes IR for other machines too.
fn is_for_amdgpu(module: &Declarations) -> bool {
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
