//! Inserts `s_nop` where the hardware does not interlock, and where a replay would go wrong.

use wavesmith_isa::{Features, Flags, Format, Opcode, Register, Target};

use super::hazard_rules::{Bar, Rules};
use super::{Insertion, Slot, insert_by_dataflow};
use crate::abi::RETURN_ADDRESS;
use crate::mir::{Function, Inst, Purpose, Reg};

/// The most wait states in one `s_nop`.
const LONGEST_NOP: u8 = 8;

/// How far ahead to look for an instruction that can take a nop's place.
const FILLER_REACH: usize = 10;

pub fn insert_nops(function: &mut Function, fills_gaps: bool) {
    if function.target.has(Features::WAVE_MODES) && !function.target.may_replay() {
        return;
    }
    let hazards = Hazards { target: function.target, rules: Rules::of(function), fills_gaps };
    insert_by_dataflow(function, hazards, Recent::default());
}

/// What earlier instructions have left in force.
#[derive(Clone, Default, PartialEq)]
struct Recent {
    barred: Vec<Bar>,
    /// For the scalar and the vector kind, the run of memory instructions that may have just issued.
    runs: [Option<Box<Run>>; 2],
}

type Units = [u64; Register::END as usize / 64];

fn meet(one: Units, other: Units) -> bool {
    one.iter().zip(other).any(|(one, other)| one & other != 0)
}

/// The registers that a run of memory instructions reads and writes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Run {
    read: Units,
    written: Units,
}

impl Run {
    fn of(inst: &Inst) -> Run {
        let mut run = Run::default();
        run.add(inst);
        run
    }

    fn add(&mut self, inst: &Inst) {
        let mark =
            |bits: &mut Units, reg: Reg| reg.units().for_each(|unit| bits[unit as usize / 64] |= 1 << (unit % 64));
        inst.use_registers().for_each(|reg| mark(&mut self.read, reg));
        inst.def_registers().for_each(|reg| mark(&mut self.written, reg));
    }

    fn joined(self, other: Run) -> Run {
        let union = |a: Units, b: Units| std::array::from_fn(|index| a[index] | b[index]);
        Run { read: union(self.read, other.read), written: union(self.written, other.written) }
    }

    /// A replay starts the run again, so it must neither lose a source nor see its own stores.
    fn can_replay_with(self, next: Run, stores: bool) -> bool {
        let all = self.joined(next);
        let has_loads = self.written != Units::default();
        !(stores && has_loads || meet(all.read, all.written))
    }
}

struct Hazards {
    target: Target,
    rules: Rules,
    fills_gaps: bool,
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
            needed = self.rules.wait_states(inst, opcode, &recent.barred);
        }
        // What follows a call or a return is unknown, but the jump itself is one wait state.
        if matches!(opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64) {
            let is_dead = |reg: Reg| reg.overlaps(Reg::vcc(2)) || reg.overlaps(RETURN_ADDRESS);
            let longest = recent.barred.iter().filter(|barred| !is_dead(barred.reg)).map(|barred| barred.states).max();
            // A callee starts with `s_waitcnt`, which is another.
            let elapsed = 1 + u8::from(opcode == Opcode::SSwappcB64);
            needed = needed.max(longest.unwrap_or(0).saturating_sub(elapsed));
        }
        let run = self.run_kind(opcode).and_then(|kind| recent.runs[kind].as_ref());
        let stores = opcode.has(Flags::STORE | Flags::ATOMIC);
        needed.max(run.is_some_and(|run| !run.can_replay_with(Run::of(inst), stores)).into())
    }

    /// What must come before instructions that nothing may be put between.
    fn wait_states_before(&self, insts: &[Inst], recent: &Recent) -> u8 {
        if recent.barred.is_empty() && recent.runs == [None, None] {
            return 0;
        }
        let needed = (0..=u8::MAX)
            .zip(insts)
            .filter_map(|(earlier, inst)| Some(self.wait_states(inst, inst.opcode()?, recent).saturating_sub(earlier)));
        let is_memory = |inst: &Inst| {
            inst.opcode().and_then(|opcode| self.run_kind(opcode)).is_some_and(|kind| recent.runs[kind].is_some())
        };
        needed.max().unwrap_or(0).max((insts.len() > 1 && is_memory(&insts[0])).into())
    }

    /// How far after the first instruction there is arithmetic that could run now, before it.
    fn filler(&self, insts: &[Inst], taken: u32, recent: &Recent) -> Option<usize> {
        let (mut passed, mut passed_flags) = (Run::default(), Flags::empty());
        for (ahead, inst) in
            insts.iter().enumerate().take(FILLER_REACH).filter(|(ahead, _)| self.fills_gaps && taken >> ahead & 1 == 0)
        {
            let opcode = inst.opcode()?;
            let is_special = |reg: Reg| !reg.is_allocatable();
            let stops = Flags::SIDE_EFFECTS
                | Flags::BRANCH
                | Flags::WRITES_EXEC
                | Flags::READS_VCC
                | Flags::READS_M0
                | Flags::SWAPS;
            if opcode.has(stops)
                || opcode.format() == Format::Sopp
                || inst.purpose == Purpose::Ordered
                || inst.def_registers().any(is_special)
            {
                return None;
            }
            let (own, condition) = (Run::of(inst), Flags::READS_SCC | Flags::WRITES_SCC);
            let is_arithmetic = opcode.format().is_vector_alu() || opcode.format().is_scalar_alu();
            let is_apart = !meet(own.written, passed.read)
                && !meet(own.written, passed.written)
                && !meet(own.read, passed.written);
            if ahead > 0
                && is_arithmetic
                && is_apart
                && !(opcode.has(condition) && passed_flags.intersects(condition))
                && !opcode.has(Flags::MATRIX)
                && self.wait_states(inst, opcode, recent) == 0
            {
                return Some(ahead);
            }
            (passed, passed_flags) = (passed.joined(own), passed_flags | opcode.info().flags);
        }
        None
    }

    fn issue(&self, inst: &Inst, recent: &mut Recent) {
        let elapsed = if inst.is(Opcode::SNop) { (inst.modifiers.immediate & 7) as u8 + 1 } else { 1 };
        recent.barred.retain_mut(|barred| {
            barred.states = barred.states.saturating_sub(elapsed);
            barred.states > 0
        });
        let kind = inst.opcode().and_then(|opcode| self.run_kind(opcode));
        for (each, run) in recent.runs.iter_mut().enumerate() {
            match kind == Some(each) {
                true => run.get_or_insert_default().add(inst),
                false => *run = None,
            }
        }
        let Some(opcode) = inst.opcode() else { return };
        self.rules.bars(inst, opcode, &mut |bar| recent.barred.push(bar));
    }
}

impl Insertion for Hazards {
    type State = Recent;

    fn run(&mut self, function: &Function, insts: &[Inst], entry: &Recent, output: &mut Vec<Slot>) -> Recent {
        let mut recent = entry.clone();
        // Bit N is set if the Nth instruction from here has been issued early.
        let mut taken = 0u32;
        for (index, inst) in insts.iter().enumerate() {
            taken >>= 1;
            if taken & 1 == 1 {
                continue;
            }
            let issued = inst.assembly().map_or(std::slice::from_ref(inst), |id| &function.assemblies[id].insts);
            let mut needed = self.wait_states_before(issued, &recent);
            while needed > 0
                && let Some(ahead) = self.filler(&insts[index..], taken, &recent)
            {
                taken |= 1 << ahead;
                self.issue(&insts[index + ahead], &mut recent);
                output.push(Slot::Old((index + ahead) as u32));
                needed = self.wait_states_before(issued, &recent);
            }
            for done in (0..needed).step_by(LONGEST_NOP.into()) {
                let nop = Inst::immediate(Opcode::SNop, u16::from((needed - done).min(LONGEST_NOP)) - 1);
                self.issue(&nop, &mut recent);
                output.push(Slot::New(Opcode::SNop, nop.modifiers.immediate));
            }
            issued.iter().for_each(|each| self.issue(each, &mut recent));
            output.push(Slot::Old(index as u32));
        }
        recent
    }

    fn merge(known: &mut Recent, other: &Recent) -> bool {
        let mut is_changed = false;
        for &bar in &other.barred {
            match known.barred.iter_mut().find(|barred| Bar { states: bar.states, ..**barred } == bar) {
                Some(barred) if barred.states >= bar.states => continue,
                Some(barred) => barred.states = bar.states,
                None => known.barred.push(bar),
            }
            is_changed = true;
        }
        for (known, other) in known.runs.iter_mut().zip(&other.runs) {
            let Some(other) = other else { continue };
            let joined = Some(Box::new(known.as_ref().map_or(**other, |known| known.joined(**other))));
            is_changed |= std::mem::replace(known, joined.clone()) != joined;
        }
        is_changed
    }
}
