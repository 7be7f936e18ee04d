//! Inserts the `v_nop`s that keep VALU instructions away from the registers of a transcendental or a WMMA instruction
//! which runs beside them, and from a change of the mode. Only vector instructions count towards the distance.

use smallvec::SmallVec;
use wavesmith_isa::{Element, Flags, HardwareRegister, Hazards, Opcode};

use crate::mir::{Function, Inst, Purpose};
use crate::post_ra::insertion::{self, InsertionProblem, Planned, expanded};
use crate::register::{Bank, Reg};

/// How many `v_nop`s come before a write of the mode.
const NOPS_BEFORE_MODE: u8 = 2;
/// The ids of the hardware registers that the VALU changes: the status, the private state and the exception flags.
const STATUS_REGISTERS: [u16; 4] = [2, 4, 17, 18];

pub fn insert_vector_nops(function: &mut Function) {
    let hazards = Hazards::TRANS_COEXECUTION | Hazards::WMMA_COEXECUTION | Hazards::HWREG_OVERTAKES_VALU;
    if function.target.has_hazard(hazards) {
        insertion::solve(function, NopInserter, Guards::default());
    }
}

/// What a later instruction may not do to a register yet.
#[derive(Clone, Copy, PartialEq)]
enum Ban {
    /// An ordinary VALU instruction may not read it.
    Read,
    /// An ordinary VALU instruction may not write it.
    Write,
    /// A WMMA instruction may not read it, except as C.
    Factor,
}

/// The bans in force, each once, with the number of vector instructions that must still issue.
#[derive(Clone, Default, PartialEq)]
struct Guards(SmallVec<[(Reg, Ban, u8); 4]>);

/// How many vector instructions run beside a WMMA instruction, unless it is one that runs on the VALU itself.
fn shadow_of(inst: &Inst, opcode: Opcode) -> Option<u8> {
    let wavesmith_isa::Semantics::Wmma(shape) = opcode.semantics() else { return None };
    let has_bytes = [shape.a.chosen_by(inst.modifiers.cbsz), shape.b.chosen_by(inst.modifiers.blgp)]
        .iter()
        .any(|factor| factor.bits() == 8);
    let dense = match shape.a {
        Element::F32 => return None,
        Element::Iu8 => 8,
        Element::Chosen if has_bytes => 8,
        _ => 4,
    };
    Some(if opcode.has(Flags::READS_DESTINATION) { dense / 2 } else { dense })
}

/// A and B, and the index of a sparse product.
fn factors(inst: &Inst) -> impl Iterator<Item = Reg> {
    let count = 2 + usize::from(inst.flags().contains(Flags::READS_DESTINATION));
    inst.uses[..count].iter().filter_map(|source| source.reg())
}

impl Guards {
    fn add(&mut self, reg: Reg, ban: Ban, distance: u8) {
        match self.0.iter_mut().find(|guard| (guard.0, guard.1) == (reg, ban)) {
            Some((.., known)) => *known = distance.max(*known),
            None => self.0.push((reg, ban, distance)),
        }
    }

    fn advance(&mut self, count: u8) {
        self.0.retain(|(.., distance)| {
            *distance = distance.saturating_sub(count);
            *distance > 0
        });
    }

    fn nops_before(&self, inst: &Inst) -> u8 {
        let Some(opcode) = inst.opcode() else { return 0 };
        let is_valu = opcode.format().is_vector_alu();
        let is_ordinary = is_valu && !opcode.has(Flags::TRANSCENDENTAL | Flags::WAVE_MATRIX);
        let is_broken = |&&(reg, ban, _): &&(Reg, Ban, u8)| {
            let overlaps = |other: Reg| other.overlaps(reg);
            let is_written = || inst.def_registers().any(overlaps);
            match ban {
                // The code on the other side does not know what is pending.
                _ if matches!(opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64) => true,
                Ban::Read => {
                    is_ordinary && (inst.use_registers().any(overlaps) || inst.write_access().reads() && is_written())
                }
                Ban::Write => is_ordinary && is_written(),
                Ban::Factor => shadow_of(inst, opcode).is_some() && factors(inst).any(overlaps),
            }
        };
        let for_registers = self.0.iter().filter(is_broken).map(|guard| guard.2).max().unwrap_or(0);
        for_registers.max(if changes_float_mode(inst) { NOPS_BEFORE_MODE } else { 0 })
    }

    /// Starts the bans of an instruction that issues.
    fn record(&mut self, inst: &Inst) {
        let (Some(opcode), Some(result)) = (inst.opcode(), inst.defs[0].reg()) else { return };
        if let Some(distance) = shadow_of(inst, opcode) {
            self.add(result, Ban::Factor, distance + 1);
            self.add(result, Ban::Read, distance);
            for reg in factors(inst).chain([result]) {
                self.add(reg, Ban::Write, distance);
            }
        } else if opcode.has(Flags::TRANSCENDENTAL) {
            self.add(result, Ban::Read, 1);
            for reg in inst.use_registers().filter(|reg| reg.bank == Bank::Vector || result.bank != Bank::Vector) {
                self.add(reg, Ban::Write, 1);
            }
        }
    }
}

/// Whether the instruction sets a field of the mode that the VALU reads.
fn changes_float_mode(inst: &Inst) -> bool {
    let field = inst.modifiers.immediate;
    matches!(inst.opcode(), Some(Opcode::SSetregB32 | Opcode::SSetregImm32B32))
        && HardwareRegister::id_in(field) == HardwareRegister::Mode as u16
        && field != HardwareRegister::Mode.bit(HardwareRegister::REPLAY_MODE)
}

fn reads_status(inst: &Inst) -> bool {
    inst.is(Opcode::SGetregB32) && STATUS_REGISTERS.contains(&HardwareRegister::id_in(inst.modifiers.immediate))
}

struct NopInserter;

impl InsertionProblem for NopInserter {
    type State = Guards;

    fn plan_block(&mut self, function: &Function, insts: &[Inst], entry: &Guards, plan: &mut Vec<Planned>) -> Guards {
        let mut guards = entry.clone();
        let mut index = 0;
        // Each group is one instruction, a VOPD pair, or a statement of inline assembly.
        for group in insts.chunk_by(|first, _| first.purpose == Purpose::Paired) {
            let issued = || group.iter().flat_map(|inst| expanded(function, inst));
            let nops = issued().map(|inst| guards.nops_before(inst)).max().unwrap_or(0);
            plan.extend((0..nops).map(|_| Planned::Inserted(Opcode::VNop, 0)));
            if issued().any(reads_status) {
                plan.push(Planned::Inserted(Opcode::SWaitcntDepctr, 0));
            }
            // A pair issues as one. A statement counts as one too, which errs on the safe side.
            let is_valu = issued().any(|inst| inst.opcode().is_some_and(|opcode| opcode.format().is_vector_alu()));
            guards.advance(nops + u8::from(is_valu));
            for inst in issued() {
                guards.record(inst);
            }
            plan.extend((index..).take(group.len()).map(Planned::Existing));
            index += group.len() as u32;
        }
        guards
    }

    fn join(state: &mut Guards, incoming: &Guards) -> bool {
        let before = state.clone();
        for &(reg, ban, distance) in &incoming.0 {
            state.add(reg, ban, distance);
        }
        *state != before
    }
}
