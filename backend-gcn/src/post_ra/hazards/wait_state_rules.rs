//! The table of the wait states that GCN and CDNA need between two instructions.
//!
//! Each row pairs a [`Cause`] with a [`Trigger`] on the same register. The numbers are those of LLVM's hazard
//! recogniser, or those of Mesa's ACO where that asks for more.

use wavesmith_isa::{Element, Features, Flags, Form, Hazards, Opcode, Target};

use super::matrix_latency::ResultLatency;
use super::wait_state_events::{Cause, NO_REGISTER, Trigger, TriggerSet, visit_causes, visit_triggers};
use crate::mir::{Function, Inst, Reg};

#[derive(Clone, Copy)]
struct Rule {
    /// The rule applies to the processors that have this hazard.
    hazard: Hazards,
    cause: Cause,
    trigger: Trigger,
    wait_states: u8,
}

const fn rule(hazard: Hazards, cause: Cause, trigger: Trigger, wait_states: u8) -> Rule {
    Rule { hazard, cause, trigger, wait_states }
}

#[rustfmt::skip]
const RULES: &[Rule] = {
    use {Cause::*, Trigger::*};
    &[
        rule(Hazards::WAIT_STATES,          ValuWritesSgpr,       VmemReads,                5),
        rule(Hazards::WAIT_STATES,          ValuWritesSgpr,       SelectsLane,              4),
        rule(Hazards::WAIT_STATES,          ValuWritesSgpr,       DivFmasReadsVcc,          4),
        rule(Hazards::WAIT_STATES,          ValuWritesSgpr,       DppReadsExec,             5),
        rule(Hazards::WAIT_STATES,          ValuWritesSgpr,       NeedsSettledExec,         4),
        rule(Hazards::WAIT_STATES,          ValuWritesSgpr,       ReadsZeroFlag,            5),
        rule(Hazards::WAIT_STATES,          ValuWritesVgpr,       CrossesLanes,             2),
        rule(Hazards::WAIT_STATES,          ValuWritesVgpr,       MatrixReads,              2),
        rule(Hazards::WAIT_STATES,          MemoryWritesVgpr,     CrossesLanes,             2),
        rule(Hazards::WAIT_STATES,          SaluWritesM0,         SendsM0,                  1),
        rule(Hazards::WAIT_STATES,          SetsVskip,            VectorIssues,             2),
        rule(Hazards::WAIT_STATES,          SetsHardwareRegister, AccessesHardwareRegister, 2),
        rule(Hazards::SMEM_READS_SGPR,      ValuWritesSgpr,       SmemReads,                4),
        rule(Hazards::SMEM_READS_SGPR,      SaluWritesSgpr,       SmemReadsResource,        4),
        rule(Hazards::IMPLICIT_M0_READ,     SaluWritesM0,         ReadsM0,                  1),
        rule(Hazards::WIDE_STORE_DATA,      WideStoreReads,       ValuWrites,               1),
        rule(Hazards::SLOW_WIDE_STORE_DATA, WideStoreReads,       ValuWrites,               2),
        rule(Hazards::MFMA_STORE_DATA,      WideStoreReads,       MatrixAccumulates,        2),
        rule(Hazards::AGPR_MOVES,           AccvgprWrite,         MatrixReadsFactor,        3),
        rule(Hazards::AGPR_MOVES,           AccvgprWrite,         ValuReads,                3),
        rule(Hazards::AGPR_MOVES,           AccvgprWrite,         MatrixAccumulates,        1),
        rule(Hazards::AGPR_MOVES,           AccvgprRead,          MemoryReads,              2),
        rule(Hazards::DOT_RESULT,           DotWrites,            ValuReads,                3),
        rule(Hazards::DOT_RESULT,           DotWrites,            ValuWrites,               3),
        rule(Hazards::DOT_RESULT,           DotWrites,            DotReadsFactor,           3),
        rule(Hazards::DOT_RESULT,           DotWrites,            MatrixReads,              3),
        rule(Hazards::DOT_RESULT,           DotWrites,            MemoryReads,              3),
        rule(Hazards::DOT_RESULT,           DotWrites,            MemoryWrites,             3),
        rule(Hazards::VALU_COEXECUTION,     ValuWritesSgpr,       ValuReads,                2),
        rule(Hazards::VALU_COEXECUTION,     ValuWritesVgpr,       ReadsOneLane,             1),
        rule(Hazards::TRANS_FORWARDING,     TranscendentalWrites, NonTranscendentalReads,   1),
        rule(Hazards::DST_SEL_FORWARDING,   PartialWrite,         ValuReads,                1),
        rule(Hazards::DST_SEL_FORWARDING,   PartialWrite,         ValuWrites,               1),
    ]
};

/// A trigger that must not happen to a register until some more wait states have passed.
#[derive(Clone, Copy)]
pub struct PendingHazard {
    trigger: Trigger,
    pub reg: Reg,
    pub wait_states: u8,
    /// An opcode that is exempt if it names exactly `reg`, since it can accumulate there back to back.
    exempt_opcode: Option<Opcode>,
}

impl PendingHazard {
    fn new(trigger: Trigger, reg: Reg, wait_states: u8) -> PendingHazard {
        PendingHazard { trigger, reg, wait_states, exempt_opcode: None }
    }

    /// Whether the two differ at most in how long they last.
    pub fn forbids_same_as(&self, other: &PendingHazard) -> bool {
        (self.trigger, self.reg, self.exempt_opcode) == (other.trigger, other.reg, other.exempt_opcode)
    }

    fn forbids(&self, opcode: Opcode, trigger: Trigger, reg: Reg) -> bool {
        self.trigger == trigger && self.reg.overlaps(reg) && !(self.exempt_opcode == Some(opcode) && self.reg == reg)
    }
}

/// The rules that can apply within one function.
pub struct WaitStateRules {
    target: Target,
    by_cause: [Vec<Rule>; Cause::COUNT],
}

impl WaitStateRules {
    /// Leaves out the rules of other processors, and some whose trigger the function lacks. Nearly every VALU
    /// instruction is a cause of those, so that saves most of the pass's work.
    pub fn of(function: &Function) -> WaitStateRules {
        let target = function.target;
        let mut all_flags = Flags::empty();
        let mut has_dpp = false;
        let mut reads_one_lane = false;
        for inst in function.insts_with_assembly() {
            all_flags |= inst.flags();
            has_dpp |= inst.form == Form::Dpp;
            reads_one_lane |= inst.is(Opcode::VReadlaneB32) || inst.is(Opcode::VReadfirstlaneB32);
        }
        let may_occur = |trigger| match trigger {
            Trigger::CrossesLanes | Trigger::DppReadsExec => has_dpp || all_flags.contains(Flags::SWAPS),
            Trigger::ReadsOneLane => reads_one_lane,
            // Only inline assembly has these.
            Trigger::SmemReadsResource | Trigger::ReadsZeroFlag => !function.assemblies.is_empty(),
            Trigger::NeedsSettledExec => all_flags.contains(Flags::WRITES_EXEC) && target.has(Features::AGPRS),
            Trigger::MatrixReads => all_flags.contains(Flags::MATRIX) || target.has_hazard(Hazards::AGPR_MOVES),
            _ => true,
        };
        let mut by_cause: [Vec<Rule>; Cause::COUNT] = Default::default();
        for rule in RULES.iter().filter(|rule| target.has_hazard(rule.hazard) && may_occur(rule.trigger)) {
            by_cause[rule.cause as usize].push(*rule);
        }
        WaitStateRules { target, by_cause }
    }

    /// Adds the hazards that are pending once the instruction has issued.
    pub fn add_hazards_of(&self, inst: &Inst, opcode: Opcode, pending: &mut Vec<PendingHazard>) {
        if opcode.has(Flags::MATRIX) {
            return self.add_matrix_hazards(inst, opcode, pending);
        }
        visit_causes(inst, opcode, |cause, reg| {
            for &Rule { trigger, wait_states, .. } in &self.by_cause[cause as usize] {
                // A dot product may take the result of one with the same opcode as its addend at once, but not as a
                // factor.
                let may_accumulate = cause == Cause::DotWrites && trigger != Trigger::DotReadsFactor;
                pending.push(PendingHazard {
                    trigger,
                    reg,
                    wait_states,
                    exempt_opcode: may_accumulate.then_some(opcode),
                });
            }
        });
        let moves_agpr = matches!(opcode, Opcode::VAccvgprReadB32 | Opcode::VAccvgprWriteB32);
        if moves_agpr && self.target.has_hazard(Hazards::AGPR_MOVES) {
            delay_all_memory_reads(pending);
        }
    }

    fn add_matrix_hazards(&self, inst: &Inst, opcode: Opcode, pending: &mut Vec<PendingHazard>) {
        use Trigger::*;
        let shape = inst.physical_modifiers(opcode).matrix_shape().expect("a matrix instruction has a shape");
        let result = inst.defs[0].reg().expect("a matrix instruction has a result");
        let latency = ResultLatency::of(&shape, &self.target);
        let on_result = [
            (ValuReads, latency.valu),
            (ValuWrites, latency.valu),
            (MemoryReads, latency.memory),
            (MemoryWrites, latency.memory),
            (MatrixReadsFactor, latency.factor),
            (MatrixAccumulates, latency.same_addend),
        ];
        for (trigger, wait_states) in on_result {
            if wait_states > 0 {
                pending.push(PendingHazard::new(trigger, result, wait_states));
            }
        }
        let on_other_addend = PendingHazard::new(MatrixAccumulates, result, latency.other_addend);
        pending.push(PendingHazard { exempt_opcode: Some(opcode), ..on_other_addend });
        // The instruction reads its addend throughout its passes.
        if let Some(addend) = inst.uses[2].reg().filter(|&addend| addend != result) {
            let wait_states = shape.passes(&self.target) - 1;
            pending.extend([ValuWrites, MemoryWrites].map(|trigger| PendingHazard::new(trigger, addend, wait_states)));
        }
        if shape.a == Element::F64 {
            pending.push(PendingHazard::new(FmaF64Issues, NO_REGISTER, 2));
            delay_all_memory_reads(pending);
        }
    }

    /// The wait states that must pass before the instruction triggers none of the pending hazards.
    pub fn wait_states_before(&self, inst: &Inst, opcode: Opcode, pending: &[PendingHazard]) -> u8 {
        let wanted = pending.iter().fold(TriggerSet::default(), |set, hazard| set.with(hazard.trigger));
        let mut needed = 0;
        visit_triggers(inst, opcode, &self.target, wanted, |trigger, reg| {
            for hazard in pending.iter().filter(|hazard| hazard.forbids(opcode, trigger, reg)) {
                needed = needed.max(hazard.wait_states);
            }
        });
        needed
    }
}

/// Forbids the next instruction to be a memory instruction that reads any VGPR. Some instructions hide the VALU write
/// before them from the interlock of a memory instruction after them.
fn delay_all_memory_reads(pending: &mut Vec<PendingHazard>) {
    // One `Reg` cannot span 256 dwords.
    let all_vgprs = [Reg::vgpr(0, 128), Reg::vgpr(128, 128)];
    pending.extend(all_vgprs.map(|reg| PendingHazard::new(Trigger::MemoryReads, reg, 1)));
}
