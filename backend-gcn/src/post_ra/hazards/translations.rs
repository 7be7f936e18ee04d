//! Inserts `s_wait_xcnt`, for `Hazards::REPLAY_READS_SOURCES`: a memory instruction's sources and `exec` must stay as
//! they are until its address has been translated.
//!
//! Vector addresses are translated in order, so a wait may leave the later ones pending; scalar ones are not. The
//! hardware waits between a scalar and a vector access, and at branches. This runs after the other waits are in place,
//! since those for loads prove their translations too.

use wavesmith_isa::{Flags, Format, Hazards, Opcode, Register};

use crate::mir::{Function, Inst, Purpose};
use crate::post_ra::insertion::{self, InsertionProblem, Planned, expanded};
use crate::register::Reg;

/// The greatest count that a wait can leave pending.
const MAX_COUNT: u8 = 62;

pub fn insert_translation_waits(function: &mut Function) {
    if function.target.has_hazard(Hazards::REPLAY_READS_SOURCES) && function.target.may_replay() {
        let on_entry = Pending { may_have_stores: !function.is_entry_function(), ..Pending::default() };
        insertion::solve(function, WaitInserter, on_entry);
    }
}

/// The accesses that may not have been translated yet.
#[derive(Clone, Default, PartialEq)]
struct Pending {
    /// The sources of vector accesses, each once, with the least number of accesses that have followed its last reader.
    vector: Vec<(Reg, u8)>,
    scalar: Vec<Reg>,
    /// Whether a store may be outstanding. A wait for loads then says nothing of how many translations are.
    may_have_stores: bool,
}

impl Pending {
    fn add_vector(&mut self, reg: Reg, later: u8) {
        match self.vector.iter_mut().find(|(pending, _)| *pending == reg) {
            Some((_, known)) => *known = later.min(*known),
            None => self.vector.push((reg, later)),
        }
    }

    fn add_scalar(&mut self, reg: Reg) {
        if !self.scalar.contains(&reg) {
            self.scalar.push(reg);
        }
    }

    /// The count to wait for before the register is overwritten, if it is a pending source.
    fn count_to_free(&self, reg: Reg) -> Option<u8> {
        let of_vectors = self.vector.iter().filter(|(source, _)| source.overlaps(reg)).map(|&(_, later)| later).min();
        let is_held = of_vectors.is_some() || self.scalar.iter().any(|source| source.overlaps(reg));
        // While a scalar access may be pending, only zero proves anything.
        if self.scalar.is_empty() { of_vectors } else { is_held.then_some(0) }
    }

    /// The count to wait for before an instruction.
    fn count_before(&self, function: &Function, inst: &Inst) -> Option<u8> {
        if self.vector.is_empty() && self.scalar.is_empty() {
            return None;
        }
        if inst.opcode().is_some_and(|opcode| opcode.format().is_vector_memory()) {
            // A replay of an earlier access must not repeat an atomic or a volatile one. Other results come in order.
            let is_once = inst.purpose == Purpose::Ordered || inst.flags().contains(Flags::ATOMIC);
            return is_once.then_some(0);
        }
        let mut count = inst.writes_exec().then(|| self.count_to_free(exec())).flatten();
        function.visit_registers(inst, |reg, access| {
            if access.writes() {
                count = count.into_iter().chain(self.count_to_free(reg)).min();
            }
        });
        count
    }

    fn wait(&mut self, count: u16) {
        if count == 0 {
            self.scalar.clear();
        }
        if self.scalar.is_empty() {
            self.vector.retain(|&(_, later)| u16::from(later) < count);
        }
    }

    fn record(&mut self, inst: &Inst) {
        let Some(opcode) = inst.opcode() else { return };
        let count = inst.modifiers.immediate;
        match opcode {
            Opcode::SWaitXcnt => self.wait(count),
            Opcode::SWaitKmcnt if count == 0 => self.scalar.clear(),
            Opcode::SWaitLoadcnt if !self.may_have_stores && self.scalar.is_empty() => self.wait(count),
            Opcode::SWaitLoadcntDscnt if !self.may_have_stores && self.scalar.is_empty() => self.wait(count >> 8),
            Opcode::SWaitStorecnt if count == 0 => self.may_have_stores = false,
            Opcode::SWaitStorecntDscnt if count >> 8 == 0 => self.may_have_stores = false,
            // Like LLVM, this does not count on a call to finish the caller's translations.
            Opcode::SSwappcB64 | Opcode::GlobalWb | Opcode::GlobalWbinv => self.may_have_stores = true,
            _ if opcode.info().uses.is_empty() => {}
            _ if opcode.format() == Format::Smem => {
                self.vector.clear();
                for reg in inst.use_registers() {
                    self.add_scalar(reg);
                }
            }
            _ if opcode.format().is_vector_memory() => {
                // It is not known whether `xcnt` counts an asynchronous copy, so one proves nothing of earlier accesses.
                if !opcode.is_asynchronous_copy() {
                    self.scalar.clear();
                    for (_, later) in &mut self.vector {
                        *later = MAX_COUNT.min(*later + 1);
                    }
                }
                let m0 = opcode.has(Flags::READS_M0).then_some(Reg::fixed(Register::M0));
                for reg in inst.use_registers().chain(m0).chain([exec()]) {
                    self.add_vector(reg, 0);
                }
                // The counter of loads misses whatever has no result.
                self.may_have_stores |= inst.defs[0].reg().is_none();
            }
            _ => {}
        }
    }
}

fn exec() -> Reg {
    Reg::fixed(Register::EXEC)
}

struct WaitInserter;

impl InsertionProblem for WaitInserter {
    type State = Pending;

    fn plan_block(&mut self, function: &Function, insts: &[Inst], entry: &Pending, plan: &mut Vec<Planned>) -> Pending {
        let mut pending = entry.clone();
        let mut index = 0;
        // Each group is one instruction, a VOPD pair, or a statement of inline assembly.
        for group in insts.chunk_by(|first, _| first.purpose == Purpose::Paired) {
            let issued = || group.iter().flat_map(|inst| expanded(function, inst));
            let statement = group.iter().filter(|inst| inst.assembly().is_some());
            if let Some(count) = issued().chain(statement).filter_map(|inst| pending.count_before(function, inst)).min()
            {
                plan.push(Planned::Inserted(Opcode::SWaitXcnt, count.into()));
                pending.wait(count.into());
            }
            for inst in issued() {
                pending.record(inst);
            }
            plan.extend((index..).take(group.len()).map(Planned::Existing));
            index += group.len() as u32;
        }
        pending
    }

    fn join(state: &mut Pending, incoming: &Pending) -> bool {
        let before = state.clone();
        for &(reg, later) in &incoming.vector {
            state.add_vector(reg, later);
        }
        for &reg in &incoming.scalar {
            state.add_scalar(reg);
        }
        state.may_have_stores |= incoming.may_have_stores;
        *state != before
    }
}
