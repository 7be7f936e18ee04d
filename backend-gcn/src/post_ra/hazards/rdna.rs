//! Inserts the cures for RDNA's hazards.
//!
//! A forward dataflow problem carries one [`State`] along the wave's edges. This module knows no hazard by name: it
//! applies those rows of [`RULES`] that the processor has.

use smallvec::SmallVec;
use wavesmith_isa::{Dependencies, Opcode, Target};

use super::rdna_rules::{Cure, RULES, Rule};
use super::rdna_state::{Issue, State};
use crate::mir::{Function, Inst, Purpose};
use crate::post_ra::insertion::{self, InsertionProblem, Planned, expanded, padding_instruction};

pub fn insert_cures(function: &mut Function) {
    let target = function.target;
    let rules: Vec<&Rule> = RULES.iter().filter(|rule| target.has_hazard(rule.hazard)).collect();
    if rules.is_empty() {
        return;
    }
    let inserter = CureInserter { target, rules };
    let on_entry =
        if !function.convention.follows_other_code() { State::default() } else { inserter.state_after_unknown_code() };
    insertion::solve(function, inserter, on_entry);
}

/// The set of the cures that must come before an instruction.
#[derive(Default)]
struct Cures {
    salu: bool,
    valu: bool,
    wait_for_stores: bool,
    depctr: Dependencies,
}

impl Cures {
    fn insert(&mut self, cure: Cure) {
        match cure {
            Cure::Salu => self.salu = true,
            Cure::Valu => self.valu = true,
            Cure::WaitForStores => self.wait_for_stores = true,
            Cure::Depctr(counters) => self.depctr |= counters,
        }
    }
}

struct CureInserter {
    target: Target,
    /// The rules of the target's hazards.
    rules: Vec<&'static Rule>,
}

impl CureInserter {
    /// The state at the entry of a callable function, and after a call returns.
    fn state_after_unknown_code(&self) -> State {
        let mut state = State::default();
        for rule in &self.rules {
            (rule.after_unknown_code)(&mut state);
        }
        state
    }

    /// The cures that must come before a sequence into which nothing can be inserted.
    fn cures_before(&self, sequence: &[Issue], state: &State) -> Cures {
        let mut cures = Cures::default();
        for issue in sequence {
            for rule in &self.rules {
                for &(is_needed, cure) in rule.cures {
                    if is_needed(issue, state) {
                        cures.insert(cure);
                    }
                }
            }
        }
        cures
    }

    fn plan_cures(&self, cures: Cures, state: &mut State, plan: &mut Vec<Planned>) {
        let mut insert = |opcode, immediate| {
            self.record(&Issue::of(&padding_instruction(opcode, immediate, &self.target)), state);
            plan.push(Planned::Inserted(opcode, immediate));
        };
        if cures.salu {
            insert(Opcode::SMovB32, 0);
        }
        if cures.valu {
            insert(Opcode::VCmpEqU32, 0);
        }
        if cures.wait_for_stores {
            insert(Opcode::SWaitcntVscnt, 0);
        }
        if !cures.depctr.is_empty() {
            insert(Opcode::SWaitcntDepctr, cures.depctr.immediate(self.target.family()));
        }
    }

    /// Updates the state for an instruction that issues.
    fn record(&self, issue: &Issue, state: &mut State) {
        match issue.opcode {
            Opcode::SSwappcB64 => *state = self.state_after_unknown_code(),
            Opcode::SWaitcntDepctr => {
                state.record_depctr_wait(Dependencies::awaited_by(issue.inst.modifiers.immediate))
            }
            _ => {
                state.age_results(issue);
                for rule in &self.rules {
                    (rule.track)(issue, state);
                }
            }
        }
    }
}

impl InsertionProblem for CureInserter {
    type State = State;

    fn plan_block(&mut self, function: &Function, insts: &[Inst], entry: &State, plan: &mut Vec<Planned>) -> State {
        let mut state = entry.clone();
        let mut sequence: SmallVec<[Issue; 2]> = SmallVec::new();
        let mut index = 0;
        // Each group is one instruction, a VOPD pair, or a statement of inline assembly.
        for group in insts.chunk_by(|first, _| first.purpose == Purpose::Paired) {
            sequence.clear();
            for inst in group {
                for issued in expanded(function, inst) {
                    sequence.push(Issue::of(issued));
                }
            }
            self.plan_cures(self.cures_before(&sequence, &state), &mut state, plan);
            for issue in &sequence {
                self.record(issue, &mut state);
            }
            for _ in group {
                plan.push(Planned::Existing(index));
                index += 1;
            }
        }
        state
    }

    fn join(state: &mut State, incoming: &State) -> bool {
        state.join(incoming)
    }
}
