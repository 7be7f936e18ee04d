//! The machine pipeline: one table of passes, and the context that they run in.

use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_midend::{Pass, PassContext, internal_error};

use crate::error::PassError;
use crate::mir::Function;
use crate::mir::text::Names;
use crate::post_ra::{
    branches, compare_into_exec, frame, hazards, hints, inline_assembly, lower, redundant, release_vgprs, shrink, vopd,
    waits,
};
use crate::regalloc::{Allocator, Effort};
use crate::value_tags;
use crate::verify::{Stage, Verifier};
use crate::{leave_ssa, opt, schedule};

/// The name of instruction selection. It creates the machine function, so the driver runs it and [`PASSES`] does not.
pub const SELECTION: &str = "amdgpu-isel";
const INLINE_ASSEMBLY: &str = "inline-assembly";

type Outcome = std::result::Result<(), PassError>;
type MachinePass = Pass<fn(&mut MachineContext) -> Result<()>, Stage>;

/// A row of the table. `$body` may use the context under the name `$context`, and gives `()` or an [`Outcome`].
macro_rules! pass {
    ($name:expr, $is_optional:expr, $stage:ident, |$context:ident| $body:expr) => {
        Pass {
            name: $name,
            is_optional: $is_optional,
            stage: Stage::$stage,
            run: |$context| {
                let outcome: Outcome = IntoOutcome::into_outcome($body);
                outcome.map_err(|error| $context.report($name, error))
            },
        }
    };
}

const OPTIONAL: bool = true;
const REQUIRED: bool = false;

/// The passes in order. A row has the name, whether `-O0` skips the pass, and the stage that holds after it.
#[rustfmt::skip]
pub const PASSES: &[MachinePass] = &[
    pass!("dead-mi-elimination",    REQUIRED, Ssa, |cx| opt::dead_code::remove_dead_code(&mut cx.function)),
    pass!("merge-joins",            OPTIONAL, Ssa, |cx| opt::merge_joins::merge_joins(&mut cx.function)),
    pass!("bypass-flow-blocks",     OPTIONAL, Ssa, |cx| opt::bypass_flow::bypass_flow_blocks(&mut cx.function)),
    pass!("machine-cse",            OPTIONAL, Ssa, |cx| opt::repeated_loads::remove_repeated_loads(&mut cx.function)),
    pass!("si-load-store-opt",      OPTIONAL, Ssa, |cx| opt::merge_loads_stores::merge_loads_and_stores(&mut cx.function)),
    pass!("peephole-opt",           OPTIONAL, Ssa, |cx| opt::peephole::run_peepholes(&mut cx.function)),
    pass!("merge-scalar-loads",     OPTIONAL, Ssa, |cx| opt::merge_scalar_loads::merge_scalar_loads(&mut cx.function)),
    pass!("machine-scheduler",      OPTIONAL, Ssa, |cx| schedule::schedule(&mut cx.function)),
    pass!("phi-node-elimination",   REQUIRED, PhisEliminated, |cx| eliminate_phis(&mut cx.function)),
    pass!("twoaddressinstruction",  REQUIRED, TwoAddress, |cx| leave_ssa::tie_operands(&mut cx.function)),
    pass!("allocate-sgprs",         REQUIRED, ScalarsAllocated, |cx| cx.allocator.allocate_sgprs(&mut cx.function)),
    pass!("allocate-vgprs",         REQUIRED, Allocated, |cx| cx.allocator.allocate_vgprs(&mut cx.function)),
    pass!("prologepilog",           REQUIRED, Allocated, |cx| frame::insert_prologue(&mut cx.function)),
    pass!(INLINE_ASSEMBLY,          REQUIRED, Allocated, |cx| inline_assembly::assemble_statements(&mut cx.function)),
    pass!("lower-pseudos",          REQUIRED, Allocated, |cx| lower::lower_pseudos(&mut cx.function)),
    pass!("remove-redundant",       OPTIONAL, Allocated, |cx| redundant::remove_redundant(&mut cx.function)),
    pass!("form-cmpx",              OPTIONAL, Allocated, |cx| compare_into_exec::fold_compares(&mut cx.function)),
    pass!("si-shrink-instructions", REQUIRED, Final, |cx| shrink::shrink(&mut cx.function)),
    pass!("tidy-branches",          REQUIRED, Final, |cx| branches::tidy_branches(&mut cx.function)),
    pass!("si-insert-waitcnts",     REQUIRED, Final, |cx| waits::insert_waits(&mut cx.function)),
    pass!("gcn-create-vopd",        OPTIONAL, Final, |cx| vopd::pair_instructions(&mut cx.function)),
    pass!("insert-hazard-nops",     REQUIRED, Timed, |cx| resolve_hazards(cx)),
    pass!("release-vgprs",          OPTIONAL, Timed, |cx| release_vgprs::release_vgprs_early(&mut cx.function)),
    pass!("insert-issue-hints",     OPTIONAL, Timed, |cx| hints::insert_hints(&mut cx.function)),
];

fn eliminate_phis(function: &mut Function) {
    value_tags::tag_definitions(function);
    leave_ssa::eliminate_phis(function);
}

fn resolve_hazards(context: &mut MachineContext) {
    let padding = match context.allocator.effort {
        Effort::Full => hazards::Padding::HoistedInstructions,
        Effort::Quick => hazards::Padding::NopsOnly,
    };
    hazards::cure_hazards(&mut context.function, padding);
}

/// Lets the table hold passes that cannot fail beside those that can.
trait IntoOutcome {
    fn into_outcome(self) -> Outcome;
}

impl IntoOutcome for () {
    fn into_outcome(self) -> Outcome {
        Ok(())
    }
}

impl IntoOutcome for Outcome {
    fn into_outcome(self) -> Outcome {
        self
    }
}

/// The machine passes, in order.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    [SELECTION].into_iter().chain(PASSES.iter().map(|pass| pass.name))
}

/// One function on its way through the pipeline.
pub struct MachineContext<'a> {
    pub function: Function,
    pub names: Names<'a>,
    pub allocator: Allocator<'a>,
    pub verifier: Verifier,
}

impl MachineContext<'_> {
    /// Makes a function that was read as text ready for the passes after `last_pass`. It is verified whatever the
    /// options say, since the passes take its rules for granted.
    pub fn resume_after(&mut self, last_pass: &str) -> Outcome {
        let done = &PASSES[..pass_names().position(|name| name == last_pass).expect("the name has been checked")];
        if done.iter().any(|pass| pass.name == INLINE_ASSEMBLY) {
            inline_assembly::reassemble_statements(&mut self.function)?;
        }
        self.verify(done.last().map_or(Stage::Ssa, |pass| pass.stage)).map_err(PassError::Internal)
    }

    /// Turns a pass's error into a diagnostic for this function.
    pub fn report(&self, pass: &str, error: PassError) -> Diagnostic {
        let Names { module, function: id, .. } = self.names;
        match error {
            PassError::Input(fault) => fault,
            PassError::Limit(cause) => {
                Diagnostic::new(module[id].position, format!("cannot compile '{}': {cause}", module.name(id)))
            }
            PassError::Internal(cause) => internal_error(pass, Some((module, id)), &cause),
        }
    }
}

impl PassContext for MachineContext<'_> {
    type Stage = Stage;

    fn function(&self) -> Option<(&Declarations, GlobalId)> {
        Some((self.names.module, self.names.function))
    }

    fn print(&self) -> String {
        self.function.text(&self.names).to_string()
    }

    fn verify(&mut self, stage: Stage) -> std::result::Result<(), String> {
        self.verifier.verify(&self.function, stage)
    }
}
