//! Inserts the wait states that GCN and CDNA need, and breaks the soft clauses that XNACK could not replay.
//!
//! Each instruction that issues is one wait state, and `s_nop N` is N + 1. A forward dataflow problem carries the
//! pending hazards along the wave's edges. Where an instruction would come too soon, the gap is padded.

use wavesmith_isa::{Flags, Format, Hazards, Opcode, Target};

use super::soft_clause::{self, ClauseKind, RegisterAccesses};
use super::wait_state_rules::{PendingHazard, WaitStateRules};
use crate::abi::RETURN_ADDRESS;
use crate::mir::{Function, Inst, Purpose, Reg};
use crate::post_ra::insertion::{self, InsertionProblem, Planned, expanded};

/// The most wait states that one `s_nop` gives on every processor.
const LONGEST_NOP: u8 = 8;

/// How many instructions are searched for one that can take the place of a nop.
const HOISTING_WINDOW: usize = 10;

/// What fills the gap where an instruction would come too soon.
#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    NopsOnly,
    /// Independent ALU instructions are hoisted into the gap, and nops fill the rest.
    HoistedInstructions,
}

pub fn insert_nops(function: &mut Function, padding: Padding) {
    let target = function.target;
    if target.has_hazard(Hazards::WAIT_STATES) || target.may_replay() {
        let inserter = NopInserter { target, rules: WaitStateRules::of(function), padding };
        insertion::solve(function, inserter, State::default());
    }
}

/// What the instructions so far forbid the next ones to do.
#[derive(Clone, Default)]
struct State {
    pending: Vec<PendingHazard>,
    /// For each [`ClauseKind`], the accesses of the soft clause that may be open. They are boxed to keep a state small.
    open_clauses: [Option<Box<RegisterAccesses>>; 2],
}

/// The instructions ahead that have been hoisted already. Bit N stands for the one N places after the current one.
#[derive(Clone, Copy, Default)]
struct Hoisted(u32);

impl Hoisted {
    fn contains(self, distance: usize) -> bool {
        self.0 >> distance & 1 == 1
    }

    fn insert(&mut self, distance: usize) {
        self.0 |= 1 << distance;
    }

    /// Moves on to the next instruction.
    fn advance(&mut self) {
        self.0 >>= 1;
    }
}

/// Whether no instruction may be hoisted from behind this one, nor this one itself.
fn blocks_hoisting(inst: &Inst, opcode: Opcode) -> bool {
    let effects = Flags::SIDE_EFFECTS | Flags::BRANCH | Flags::WRITES_EXEC;
    // `RegisterAccesses` does not see the operands that these flags stand for.
    let implicit_reads = Flags::READS_VCC | Flags::READS_M0 | Flags::SWAPS;
    opcode.has(effects | implicit_reads)
        || opcode.format() == Format::Sopp
        || matches!(inst.purpose, Purpose::Ordered | Purpose::Paired)
        || inst.def_registers().any(|reg| !reg.is_allocatable())
}

/// The wait states to put before a call or a return, so that the unknown code after it meets no pending hazard.
fn wait_states_before_leaving(opcode: Opcode, pending: &[PendingHazard]) -> u8 {
    let is_dead_afterwards = |reg: Reg| reg.overlaps(Reg::vcc(2)) || reg.overlaps(RETURN_ADDRESS);
    let live = pending.iter().filter(|hazard| !is_dead_afterwards(hazard.reg));
    let longest = live.map(|hazard| hazard.wait_states).max().unwrap_or(0);
    // The jump is one wait state, and the `s_waitcnt` with which a callee starts is another.
    let elapsing_anyway = if opcode == Opcode::SSwappcB64 { 2 } else { 1 };
    longest.saturating_sub(elapsing_anyway)
}

struct NopInserter {
    target: Target,
    rules: WaitStateRules,
    padding: Padding,
}

impl NopInserter {
    /// The kind of soft clause that the instruction is part of, if the target replays clauses.
    fn clause_kind(&self, inst: &Inst) -> Option<ClauseKind> {
        ClauseKind::of(inst.opcode().filter(|_| self.target.may_replay())?)
    }

    /// The open clause that the instruction would join.
    fn clause_joined_by<'a>(&self, inst: &Inst, state: &'a State) -> Option<&'a RegisterAccesses> {
        state.open_clauses[self.clause_kind(inst)? as usize].as_deref()
    }

    /// The wait states that must pass before one instruction.
    fn wait_states_before(&self, inst: &Inst, state: &State) -> u8 {
        let Some(opcode) = inst.opcode() else { return 0 };
        let mut needed = 0;
        if !state.pending.is_empty() {
            needed = self.rules.wait_states_before(inst, opcode, &state.pending);
            if matches!(opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64) {
                needed = needed.max(wait_states_before_leaving(opcode, &state.pending));
            }
        }
        if self.clause_joined_by(inst, state).is_some_and(|&clause| !soft_clause::can_extend(clause, inst)) {
            needed = needed.max(1);
        }
        needed
    }

    /// The wait states that must pass before a sequence into which nothing can be inserted, such as inline assembly.
    fn wait_states_before_sequence(&self, insts: &[Inst], state: &State) -> u8 {
        if state.pending.is_empty() && state.open_clauses.iter().all(Option::is_none) {
            return 0;
        }
        let mut needed = 0;
        for (elapsed, inst) in (0..=u8::MAX).zip(insts) {
            needed = needed.max(self.wait_states_before(inst, state).saturating_sub(elapsed));
        }
        // A clause could not be broken in the middle of the sequence, so it is broken before it.
        if insts.len() > 1 && self.clause_joined_by(&insts[0], state).is_some() {
            needed = needed.max(1);
        }
        needed
    }

    /// Looks for an ALU instruction that could issue now, before `insts[0]`, and returns its index.
    fn find_hoistable(&self, insts: &[Inst], hoisted: Hoisted, state: &State) -> Option<usize> {
        if self.padding == Padding::NopsOnly {
            return None;
        }
        let mut skipped = RegisterAccesses::default();
        let mut skipped_touch_scc = false;
        for (distance, inst) in insts.iter().enumerate().take(HOISTING_WINDOW) {
            if hoisted.contains(distance) {
                continue;
            }
            let opcode = inst.opcode().filter(|&opcode| !blocks_hoisting(inst, opcode))?;
            let accesses = RegisterAccesses::of(inst);
            let touches_scc = opcode.has(Flags::READS_SCC | Flags::WRITES_SCC);
            let is_alu = opcode.format().is_vector_alu() || opcode.format().is_scalar_alu();
            let is_candidate = distance > 0 && is_alu && !opcode.has(Flags::MATRIX);
            let is_dependent = accesses.conflicts_with(skipped) || touches_scc && skipped_touch_scc;
            if is_candidate && !is_dependent && self.wait_states_before(inst, state) == 0 {
                return Some(distance);
            }
            skipped = skipped.union(accesses);
            skipped_touch_scc |= touches_scc;
        }
        None
    }

    /// Updates the state for an instruction that issues.
    fn record(&self, inst: &Inst, state: &mut State) {
        // Only the low three bits of the immediate count on every processor.
        let elapsed = if inst.is(Opcode::SNop) { inst.modifiers.immediate as u8 % LONGEST_NOP + 1 } else { 1 };
        state.pending.retain_mut(|hazard| {
            hazard.wait_states = hazard.wait_states.saturating_sub(elapsed);
            hazard.wait_states > 0
        });
        let own_kind = self.clause_kind(inst);
        for (kind, clause) in ClauseKind::ALL.into_iter().zip(&mut state.open_clauses) {
            if own_kind == Some(kind) {
                clause.get_or_insert_default().add(inst);
            } else {
                *clause = None;
            }
        }
        if let Some(opcode) = inst.opcode() {
            self.rules.add_hazards_of(inst, opcode, &mut state.pending);
        }
    }

    fn plan_nops(&self, mut wait_states: u8, state: &mut State, plan: &mut Vec<Planned>) {
        while wait_states > 0 {
            let length = wait_states.min(LONGEST_NOP);
            let immediate = u16::from(length - 1);
            self.record(&Inst::immediate(Opcode::SNop, immediate), state);
            plan.push(Planned::Inserted(Opcode::SNop, immediate));
            wait_states -= length;
        }
    }
}

impl InsertionProblem for NopInserter {
    type State = State;

    fn plan_block(&mut self, function: &Function, insts: &[Inst], entry: &State, plan: &mut Vec<Planned>) -> State {
        let mut state = entry.clone();
        let mut hoisted = Hoisted::default();
        for (index, inst) in insts.iter().enumerate() {
            hoisted.advance();
            if hoisted.contains(0) {
                continue;
            }
            let sequence = expanded(function, inst);
            let mut needed = self.wait_states_before_sequence(sequence, &state);
            while needed > 0
                && let Some(distance) = self.find_hoistable(&insts[index..], hoisted, &state)
            {
                hoisted.insert(distance);
                self.record(&insts[index + distance], &mut state);
                plan.push(Planned::Existing((index + distance) as u32));
                needed = self.wait_states_before_sequence(sequence, &state);
            }
            self.plan_nops(needed, &mut state, plan);
            for issued in sequence {
                self.record(issued, &mut state);
            }
            plan.push(Planned::Existing(index as u32));
        }
        state
    }

    fn join(state: &mut State, incoming: &State) -> bool {
        let mut is_changed = false;
        for hazard in &incoming.pending {
            match state.pending.iter_mut().find(|known| known.forbids_same_as(hazard)) {
                Some(known) if known.wait_states >= hazard.wait_states => continue,
                Some(known) => known.wait_states = hazard.wait_states,
                None => state.pending.push(*hazard),
            }
            is_changed = true;
        }
        for (known, incoming) in state.open_clauses.iter_mut().zip(&incoming.open_clauses) {
            let Some(&incoming) = incoming.as_deref() else { continue };
            let before = known.as_deref().copied();
            let clause = known.get_or_insert_default();
            **clause = clause.union(incoming);
            is_changed |= before != Some(**clause);
        }
        is_changed
    }
}
