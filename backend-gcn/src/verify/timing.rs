//! Checks the waits, the wait states and the cures for hazards along every path of finished code.
//!
//! The passes that insert them solve dataflow problems. The verifier instead walks the paths from each instruction that
//! leaves something pending. The two share only the processor table's list of hazards, and no logic or rule.

use wavesmith_isa::{Format, Hazards};

use super::cdna5_hazards;
use super::paths::{Issued, Paths, Place, Step, any_overlap};
use super::rdna_hazards::RdnaHazards;
use super::wait_states;
use super::waits::Counters;
use crate::mir::Function;

/// Two instructions of a soft clause are checked against each other if fewer than this many lie between them.
const CLAUSE_WINDOW: u32 = 5;

/// Returns the first fault, if there is one.
pub fn check_timing(function: &Function) -> Result<(), String> {
    let target = &function.target;
    let paths = Paths::of(function);
    let counters = Counters::of(target);
    let rdna_hazards = RdnaHazards::of(&paths);
    for (block, insts) in paths.blocks.iter() {
        for (index, &first) in insts.iter().enumerate() {
            let place = Place { block, index };
            if target.has_hazard(Hazards::WAIT_STATES) {
                paths.walk(place, 0, |next, elapsed| wait_states::step(target, first, next, elapsed))?;
            }
            if first.is_inline_assembly {
                continue;
            }
            rdna_hazards.check_from(place, first)?;
            cdna5_hazards::check_from(&paths, place, first)?;
            if target.may_replay() && clause_kind(first).is_some() {
                paths.walk(place, 0, |next, between| step_soft_clause(first, next, between))?;
            }
            counters.check_from(&paths, place, first)?;
        }
    }
    Ok(())
}

/// The kinds of memory instruction whose runs, the soft clauses, XNACK replays.
#[derive(PartialEq)]
enum ClauseKind {
    Scalar,
    Vector,
}

fn clause_kind(issued: Issued) -> Option<ClauseKind> {
    match issued.format() {
        Format::Smem => Some(ClauseKind::Scalar),
        format => format.is_vector_memory().then_some(ClauseKind::Vector),
    }
}

/// No instruction of a soft clause may overwrite a source of the clause. The state counts the instructions `between`.
fn step_soft_clause(first: Issued, next: Issued, between: u32) -> Step<u32> {
    if clause_kind(next) != clause_kind(first) || between >= CLAUSE_WINDOW {
        return Step::Resolved;
    }
    let results = first.inst.def_registers().chain(next.inst.def_registers());
    if any_overlap(results, first.inst.use_registers().chain(next.inst.use_registers())) {
        Step::Fault("could not be replayed with")
    } else {
        Step::Pending(between + 1)
    }
}
