//! Inserts `s_nop` where the hardware does not interlock, and where a replay would go wrong.
//!
//! Each rule pairs something that an instruction does to a register with something that a later
//! one does to it, and gives the wait states that must lie between. The numbers are those of the
//! "Manually Inserted Wait States" table in AMD's ISA manuals.

use smallvec::SmallVec;
use wavesmith_isa::{Flags, Form, Format, Generation, Opcode, Target};

use super::{Insertion, insert_by_dataflow};
use crate::abi::RETURN_ADDRESS;
use crate::mir::{Bank, Function, Inst, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    VectorWritesScalar,
    VectorWritesVector,
    ScalarWritesM0,
    /// A store of more than 64 bits is still reading its data.
    WideStoreReads,
    SetsHardwareRegister,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    VectorMemoryReads,
    SelectsLane,
    DivideReadsVcc,
    DppReads,
    DppReadsExec,
    ReadsM0,
    VectorWrites,
    TouchesHardwareRegister,
}

/// (cause, effect, wait states, first generation)
const RULES: [(Cause, Effect, u8, Generation); 8] = [
    (Cause::VectorWritesScalar, Effect::VectorMemoryReads, 5, Generation::Gfx7),
    (Cause::VectorWritesScalar, Effect::SelectsLane, 4, Generation::Gfx7),
    (Cause::VectorWritesScalar, Effect::DivideReadsVcc, 4, Generation::Gfx7),
    (Cause::VectorWritesScalar, Effect::DppReadsExec, 5, Generation::Gfx8),
    (Cause::VectorWritesVector, Effect::DppReads, 2, Generation::Gfx8),
    (Cause::ScalarWritesM0, Effect::ReadsM0, 1, Generation::Gfx8),
    (Cause::WideStoreReads, Effect::VectorWrites, 1, Generation::Gfx7),
    (Cause::SetsHardwareRegister, Effect::TouchesHardwareRegister, 2, Generation::Gfx7),
];

/// Stands for every hardware register in a rule.
const HARDWARE_REGISTER: Reg = Reg::M0;

fn causes(inst: &Inst, opcode: Opcode, mut report: impl FnMut(Cause, Reg)) {
    let format = opcode.format();
    if format.is_vector_alu() {
        for reg in inst.def_registers().chain(opcode.has(Flags::WRITES_EXEC).then_some(Reg::exec(2))) {
            report(if reg.bank == Bank::Scalar { Cause::VectorWritesScalar } else { Cause::VectorWritesVector }, reg);
        }
    } else if format.is_vector_memory() && opcode.has(Flags::STORE | Flags::ATOMIC) {
        let data = inst.uses[usize::from(matches!(format, Format::Flat | Format::Global | Format::Scratch))];
        data.reg().filter(|data| data.dwords > 2).into_iter().for_each(|data| report(Cause::WideStoreReads, data));
    } else if matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32) {
        report(Cause::SetsHardwareRegister, HARDWARE_REGISTER);
    } else if inst.defs[0] == Reg::M0.into() {
        report(Cause::ScalarWritesM0, Reg::M0);
    }
}

fn effects(inst: &Inst, opcode: Opcode, mut report: impl FnMut(Effect, Reg)) {
    let format = opcode.format();
    if format.is_vector_memory() {
        inst.use_registers().chain([Reg::exec(2)]).for_each(|reg| report(Effect::VectorMemoryReads, reg));
    } else if format.is_vector_alu() {
        inst.def_registers().for_each(|reg| report(Effect::VectorWrites, reg));
    }
    if inst.form == Form::Dpp {
        inst.use_registers().chain(inst.def_registers()).for_each(|reg| report(Effect::DppReads, reg));
        report(Effect::DppReadsExec, Reg::exec(2));
    }
    if opcode.has(Flags::READS_M0) {
        report(Effect::ReadsM0, Reg::M0);
    }
    match opcode {
        Opcode::VReadlaneB32 | Opcode::VWritelaneB32 => {
            inst.uses[1].reg().into_iter().for_each(|lane| report(Effect::SelectsLane, lane));
        }
        Opcode::VDivFmasF32 | Opcode::VDivFmasF64 => report(Effect::DivideReadsVcc, Reg::vcc(2)),
        Opcode::SGetregB32 | Opcode::SSetregB32 | Opcode::SSetregImm32B32 => {
            report(Effect::TouchesHardwareRegister, HARDWARE_REGISTER);
        }
        _ => {}
    }
}

pub fn insert_nops(function: &mut Function) {
    let target = function.target;
    let mut rules: Vec<_> = RULES.into_iter().filter(|rule| rule.3 <= target.generation()).collect();
    // A function's DPP instructions read only what it has computed itself, and most functions have none.
    let has_dpp = function
        .insts()
        .chain(function.assemblies.values().flat_map(|each| &each.insts))
        .any(|inst| inst.form == Form::Dpp);
    rules.retain(|rule| has_dpp || !matches!(rule.1, Effect::DppReads | Effect::DppReadsExec));
    insert_by_dataflow(function, Hazards { target, rules }, Recent::default());
}

/// What earlier instructions have left in force.
#[derive(Clone, Default, PartialEq)]
struct Recent {
    /// Each effect that must not yet happen to a register, and for how many more wait states.
    barred: SmallVec<[(Effect, Reg, u8); 8]>,
    /// For the scalar and the vector kind, the run of memory instructions that may have just issued.
    runs: [Option<Run>; 2],
}

/// The registers that a run of memory instructions reads and writes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Run {
    read: [u64; 8],
    written: [u64; 8],
}

impl Run {
    fn of(inst: &Inst) -> Run {
        let mut run = Run::default();
        let mark =
            |bits: &mut [u64; 8], reg: Reg| reg.units().for_each(|unit| bits[unit as usize / 64] |= 1 << (unit % 64));
        inst.use_registers().for_each(|reg| mark(&mut run.read, reg));
        inst.def_registers().for_each(|reg| mark(&mut run.written, reg));
        run
    }

    fn joined(self, other: Run) -> Run {
        let union = |a: [u64; 8], b: [u64; 8]| std::array::from_fn(|index| a[index] | b[index]);
        Run { read: union(self.read, other.read), written: union(self.written, other.written) }
    }

    /// A replay starts the run again, so it must neither lose a source nor see its own stores.
    fn can_replay_with(self, next: Run, stores: bool) -> bool {
        let all = self.joined(next);
        let loads = self.written != [0; 8];
        !(stores && loads) && all.read.iter().zip(all.written).all(|(read, written)| read & written == 0)
    }
}

struct Hazards {
    target: Target,
    rules: Vec<(Cause, Effect, u8, Generation)>,
}

impl Hazards {
    fn run_kind(&self, opcode: Opcode) -> Option<usize> {
        let format = opcode.format();
        let is_memory = format == Format::Smem || format.is_vector_memory();
        (is_memory && self.target.may_replay()).then_some(usize::from(format != Format::Smem))
    }

    fn wait_states(&self, inst: &Inst, opcode: Opcode, recent: &Recent) -> u8 {
        let mut needed = 0;
        if !recent.barred.is_empty() {
            effects(inst, opcode, |effect, reg| {
                let barred = recent.barred.iter().filter(|barred| barred.0 == effect && barred.1.overlaps(reg));
                needed = barred.map(|barred| barred.2).fold(needed, u8::max);
            });
        }
        // What follows a call or a return is unknown, but the jump itself is one wait state.
        if matches!(opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64) {
            let is_dead = |reg: Reg| reg.overlaps(Reg::vcc(2)) || reg.overlaps(RETURN_ADDRESS);
            let longest = recent.barred.iter().filter(|barred| !is_dead(barred.1)).map(|barred| barred.2).max();
            // A callee starts with `s_waitcnt`, which is another.
            let elapsed = 1 + u8::from(opcode == Opcode::SSwappcB64);
            needed = needed.max(longest.unwrap_or(0).saturating_sub(elapsed));
        }
        let run = self.run_kind(opcode).and_then(|kind| recent.runs[kind]);
        let stores = opcode.has(Flags::STORE | Flags::ATOMIC);
        needed.max(run.is_some_and(|run| !run.can_replay_with(Run::of(inst), stores)).into())
    }

    /// What must come before instructions that nothing may be put between.
    fn wait_states_before(&self, insts: &[Inst], recent: &Recent) -> u8 {
        let needed = (0..=u8::MAX)
            .zip(insts)
            .filter_map(|(earlier, inst)| Some(self.wait_states(inst, inst.opcode()?, recent).saturating_sub(earlier)));
        let is_memory = |inst: &Inst| {
            inst.opcode().and_then(|opcode| self.run_kind(opcode)).is_some_and(|kind| recent.runs[kind].is_some())
        };
        needed.max().unwrap_or(0).max((insts.len() > 1 && is_memory(&insts[0])).into())
    }

    fn issue(&self, inst: &Inst, recent: &mut Recent) {
        let elapsed = if inst.is(Opcode::SNop) { (inst.modifiers.immediate & 7) as u8 + 1 } else { 1 };
        recent.barred.retain(|barred| {
            barred.2 = barred.2.saturating_sub(elapsed);
            barred.2 > 0
        });
        let kind = inst.opcode().and_then(|opcode| self.run_kind(opcode));
        let run = kind.map(|kind| recent.runs[kind].unwrap_or_default().joined(Run::of(inst)));
        recent.runs = [0, 1].map(|each| run.filter(|_| kind == Some(each)));
        let Some(opcode) = inst.opcode() else { return };
        causes(inst, opcode, |cause, reg| {
            recent.barred.extend(self.rules.iter().filter(|rule| rule.0 == cause).map(|rule| (rule.1, reg, rule.2)));
        });
    }
}

impl Insertion for Hazards {
    type State = Recent;

    fn run(&mut self, function: &Function, insts: &[Inst], entry: &Recent, output: &mut Vec<Inst>) -> Recent {
        let mut recent = entry.clone();
        for inst in insts {
            let issued = inst.assembly().map_or(std::slice::from_ref(inst), |id| &function.assemblies[id].insts);
            let needed = self.wait_states_before(issued, &recent);
            if needed > 0 {
                let nop = Inst::immediate(Opcode::SNop, u16::from(needed) - 1);
                self.issue(&nop, &mut recent);
                output.push(nop);
            }
            issued.iter().for_each(|each| self.issue(each, &mut recent));
            output.push(*inst);
        }
        recent
    }

    fn merge(known: &mut Recent, other: &Recent) -> bool {
        let before = known.clone();
        for &(effect, reg, states) in &other.barred {
            match known.barred.iter_mut().find(|barred| (barred.0, barred.1) == (effect, reg)) {
                Some(barred) => barred.2 = barred.2.max(states),
                None => known.barred.push((effect, reg, states)),
            }
        }
        for (known, other) in known.runs.iter_mut().zip(other.runs) {
            *known = other.map(|other| known.unwrap_or_default().joined(other)).or(*known);
        }
        *known != before
    }
}
