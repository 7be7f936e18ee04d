//! Inserts `s_waitcnt` before anything touches a register that a load has yet to fill.
//!
//! Forward dataflow over the wave's edges, on physical registers, whatever the lanes. Vector
//! memory and LDS each finish in order, so a wait may leave younger operations outstanding;
//! scalar memory and flat accesses do not, so with one of those outstanding the wait is for all.

use wavesmith_isa::{CacheScope, Features, Flags, Format, Generation, Opcode};

use super::counters::{self, ALL_COUNTERS, EXPORT, GCN_COUNTERS, LGKM, STORES, VECTOR_MEMORY, counters_of};
use super::{Insertion, Slot, insert_by_dataflow};
use crate::mir::{Bank, FIRST_VIRTUAL, Function, Inst, Op, Purpose, Reg};

/// How many instructions in a row may share a wait.
const NEAR_REACH: usize = 3;
const FAR_REACH: usize = 16;

/// Units beyond the registers, which loads into LDS fill: the synchronous loads, the asynchronous ones, and the
/// batches of those, the latest first.
const LDS: Reg = Reg { first: FIRST_VIRTUAL, dwords: 1, bank: Bank::Vector };
const OPEN_BATCH: Reg = LDS.part(1, 1);
const BATCHES: Reg = LDS.part(2, 16);
/// Filled by each scalar load of memory that may yet be written, since a vector store could overtake it.
const CHANGEABLE: Reg = LDS.part(18, 1);

pub fn insert_waits(function: &mut Function) {
    match function.target.generation() >= Generation::Gfx10 {
        true => insert_with_counters::<ALL_COUNTERS>(function),
        false => insert_with_counters::<GCN_COUNTERS>(function),
    }
}

fn insert_with_counters<const COUNTERS: usize>(function: &mut Function) {
    let generation = function.target.generation();
    let counters: [Counter; COUNTERS] = std::array::from_fn(|index| Counter {
        limit: counters::limit(index, generation),
        filled_by: vec![0; CHANGEABLE.units().end as usize],
        ..Counter::default()
    });
    let mut on_entry = Backlog::<COUNTERS>::default();
    if !function.is_entry_function() {
        // A caller does not wait for its own operations; the callee does, save for stores that are counted apart.
        let waits = counters::waits_on_entry(generation);
        function.blocks.values_mut().take(1).for_each(|entry| drop(entry.insts.splice(0..0, waits.iter().copied())));
        if let Some(stores) = on_entry.0.get_mut(STORES) {
            stores.operations = counters[STORES].limit;
        }
    }
    let has_images = function.insts().any(|inst| inst.opcode().is_some_and(|opcode| opcode.format() == Format::Mimg));
    let barriers_back_off = function.target.has(Features::BACK_OFF_BARRIER);
    let writes_in_order = !has_images && generation < Generation::Gfx12;
    insert_by_dataflow(function, Scoreboard { generation, barriers_back_off, writes_in_order, counters }, on_entry);
}

/// All the counters between blocks.
#[derive(Clone)]
struct Backlog<const COUNTERS: usize>([Outstanding; COUNTERS]);

impl<const COUNTERS: usize> Default for Backlog<COUNTERS> {
    fn default() -> Self {
        Backlog(std::array::from_fn(|_| Outstanding::default()))
    }
}

/// One counter between blocks.
#[derive(Clone, Default)]
struct Outstanding {
    operations: u32,
    unordered: bool,
    /// Each register being filled, with how many operations are younger than its load; sorted.
    registers: Vec<(u16, u32)>,
}

/// One counter within a block. Operations are numbered as they issue.
#[derive(Default)]
struct Counter {
    /// The greatest count that a wait can name; naming it does not wait.
    limit: u32,
    issued: u32,
    finished: u32,
    last_unordered: u32,
    filled_by: Vec<u32>,
    touched: Vec<u16>,
}

impl Counter {
    fn enter(&mut self, state: &Outstanding) {
        self.finished = self.issued;
        self.issued += state.operations;
        if state.unordered {
            self.last_unordered = self.issued;
        }
        for &(unit, younger) in &state.registers {
            self.filled_by[usize::from(unit)] = self.issued - younger;
            self.touched.push(unit);
        }
    }

    /// Counts are capped at what a wait can tell apart, which keeps the dataflow finite.
    fn leave(&mut self) -> Outstanding {
        self.touched.sort_unstable();
        self.touched.dedup();
        let pending = self.touched.drain(..).map(|unit| (unit, self.filled_by[usize::from(unit)]));
        let pending = pending.filter(|&(_, load)| load > self.finished);
        Outstanding {
            registers: pending.map(|(unit, load)| (unit, (self.issued - load).min(self.limit - 1))).collect(),
            operations: (self.issued - self.finished).min(self.limit),
            unordered: self.last_unordered > self.finished,
        }
    }

    fn is_unordered(&self) -> bool {
        self.last_unordered > self.finished
    }

    /// The last operation that fills any part of the register.
    fn latest_fill(&self, reg: Reg) -> u32 {
        reg.units().fold(0, |latest, unit| latest.max(self.filled_by[unit as usize]))
    }

    /// The count to wait for, unless the operation has finished.
    fn count_for(&self, load: u32) -> Option<u32> {
        (load > self.finished).then(|| if self.is_unordered() { 0 } else { (self.issued - load).min(self.limit - 1) })
    }

    fn fill(&mut self, reg: Reg, operation: u32) {
        for unit in reg.units() {
            self.filled_by[unit as usize] = operation;
            self.touched.push(unit as u16);
        }
    }

    fn close_batch(&mut self) {
        for batch in BATCHES.each_dword().rev() {
            self.fill(batch, self.filled_by[batch.first as usize - 1]);
        }
    }

    fn wait(&mut self, count: u32) {
        if count == 0 || count < self.limit && !self.is_unordered() {
            self.finished = self.finished.max(self.issued.saturating_sub(count));
        }
    }
}

struct Scoreboard<const COUNTERS: usize> {
    generation: Generation,
    barriers_back_off: bool,
    /// Image instructions, and on gfx12 all loads, count in order but may write their results out of turn.
    writes_in_order: bool,
    counters: [Counter; COUNTERS],
}

impl<const COUNTERS: usize> Scoreboard<COUNTERS> {
    /// For each counter, the count that the instruction must wait for.
    fn needed(&self, inst: &Inst) -> [Option<u32>; COUNTERS] {
        if self.counters.iter().all(|counter| counter.issued == counter.finished) {
            return [None; COUNTERS];
        }
        let (raises, unordered) = counters_of(inst, self.generation);
        let asked: [u32; COUNTERS] = match inst.op {
            Op::OrderingWait => counters::ordering_counts(inst.modifiers.immediate, self.generation),
            Op::Real(Opcode::SBarrier) if !self.barriers_back_off => {
                std::array::from_fn(|index| if index == EXPORT { u32::MAX } else { 0 })
            }
            Op::Real(Opcode::SSetpcB64) => std::array::from_fn(|index| if index == STORES { u32::MAX } else { 0 }),
            // gfx12 may let a store of the system's scope overtake what came before.
            _ if inst.modifiers.scope == CacheScope::System && inst.flags().contains(Flags::STORE) => [0; COUNTERS],
            _ => [u32::MAX; COUNTERS],
        };
        let in_lds = match inst.op {
            Op::AsyncWait => Some(BATCHES.part(inst.modifiers.immediate.min(u16::from(BATCHES.dwords) - 1) as u8, 1)),
            _ => (raises[LGKM] && inst.flags().contains(Flags::READS_EXEC)
                || asked[LGKM] == 0
                || inst.is(Opcode::SBarrier))
            .then_some(LDS),
        };
        let stores = (raises[VECTOR_MEMORY] || raises[STORES])
            && inst.flags().intersects(Flags::STORE | Flags::ATOMIC)
            && inst.purpose != Purpose::Spill;
        std::array::from_fn(|index| {
            let counter = &self.counters[index];
            if counter.issued == counter.finished {
                return None;
            }
            // Plain vector loads land in order, so one may overwrite another's result.
            let follows_in_order = index == VECTOR_MEMORY
                && raises[index]
                && !unordered
                && !counter.is_unordered()
                && self.writes_in_order
                && !inst.write_access().reads();
            let mut latest = 0;
            let mut touch = |reg: Reg| latest = latest.max(counter.latest_fill(reg));
            if index != EXPORT {
                inst.use_registers().for_each(&mut touch);
                let implicit = inst.flags().contains(Flags::READS_VCC).then_some(Reg::vcc(2));
                [implicit, in_lds, stores.then_some(CHANGEABLE)].into_iter().flatten().for_each(&mut touch);
            }
            if !follows_in_order {
                inst.def_registers().for_each(touch);
            }
            let asked = Some(asked[index]).filter(|&count| count < counter.issued - counter.finished);
            counter.count_for(latest).into_iter().chain(asked).min()
        })
    }

    /// Lets one wait also serve what follows, on the counters that it waits for anyway: the next few instructions, and
    /// later ones too if most of the loads stay outstanding.
    fn widened(&self, first: [Option<u32>; COUNTERS], insts: &[Inst]) -> [Option<u32>; COUNTERS] {
        let is_brief = |inst: &&Inst| {
            inst.opcode().is_some_and(|opcode| {
                !opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX | Flags::SIDE_EFFECTS | Flags::BRANCH)
            })
        };
        let reach = if first.iter().flatten().any(|&count| count >= 4) { FAR_REACH } else { NEAR_REACH };
        let (mut needed, mut is_near) = (first, true);
        for (ahead, inst) in insts.iter().take(reach).take_while(is_brief).enumerate() {
            is_near &= ahead < NEAR_REACH && !inst.flags().contains(Flags::LOAD);
            for (index, later) in self.needed(inst).into_iter().enumerate() {
                let later = later.zip(first[index]).filter(|&(later, first)| is_near || 4 * later >= 3 * first);
                needed[index] = needed[index].map(|count| later.map_or(count, |(later, _)| later.min(count)));
            }
        }
        needed
    }

    /// Inline assembly waits for its own loads; every register that it touches is ready before it starts.
    fn needed_by_assembly(&self, function: &Function, statement: &Inst, inner: &[Inst]) -> [Option<u32>; COUNTERS] {
        let mut touched = Vec::new();
        inner.iter().chain([statement]).for_each(|inst| function.visit_registers(inst, |reg, _| touched.push(reg)));
        self.counters
            .each_ref()
            .map(|counter| counter.count_for(touched.iter().map(|&reg| counter.latest_fill(reg)).max()?))
    }

    fn wait(&mut self, counts: [u32; COUNTERS]) {
        self.counters.iter_mut().zip(counts).for_each(|(counter, count)| counter.wait(count));
    }

    fn issue(&mut self, inst: &Inst, opcode: Opcode) {
        if opcode == Opcode::SSwappcB64 {
            // The callee waits as it starts, and again before it returns.
            self.wait([0; COUNTERS]);
            self.counters.iter_mut().skip(STORES).take(1).for_each(|stores| stores.issued += stores.limit);
        } else if let Some(counts) = counters::counts_of(inst, self.generation) {
            self.wait(counts);
        }
        let (raises, unordered) = counters_of(inst, self.generation);
        if raises == [false; ALL_COUNTERS] {
            return;
        }
        for (index, counter) in self.counters.iter_mut().enumerate().filter(|&(index, _)| raises[index]) {
            counter.issued += 1;
            if unordered {
                counter.last_unordered = counter.issued;
            }
            let in_lds = if inst.purpose == Purpose::Asynchronous { OPEN_BATCH } else { LDS };
            let busy = match index {
                EXPORT => inst.uses[0].reg(),
                _ if opcode.has(Flags::TO_LDS) => Some(in_lds),
                _ => inst.defs[0].reg(),
            };
            let is_changeable =
                opcode.format() == Format::Smem && opcode.has(Flags::LOAD) && !inst.memory.class.is_invariant;
            busy.into_iter()
                .chain(is_changeable.then_some(CHANGEABLE))
                .for_each(|reg| counter.fill(reg, counter.issued));
        }
    }
}

impl<const COUNTERS: usize> Insertion for Scoreboard<COUNTERS> {
    type State = Backlog<COUNTERS>;

    fn run(&mut self, function: &Function, insts: &[Inst], entry: &Self::State, output: &mut Vec<Slot>) -> Self::State {
        // The counts of the wait that ends the output, and where that starts.
        let mut last_wait: Option<([u32; COUNTERS], usize)> = None;
        self.counters.iter_mut().zip(&entry.0).for_each(|(counter, state)| counter.enter(state));
        for (index, inst) in insts.iter().enumerate() {
            let inner = inst.assembly().map_or(&[][..], |id| &function.assemblies[id].insts);
            let needed = if inst.assembly().is_some() {
                self.needed_by_assembly(function, inst, inner)
            } else {
                self.needed(inst)
            };
            if needed.iter().any(Option::is_some) {
                let (earlier, start) = last_wait.unwrap_or(([u32::MAX; COUNTERS], output.len()));
                let needed = self.widened(needed, &insts[index..]);
                let counts = std::array::from_fn(|index| {
                    needed[index].map_or(earlier[index], |count| count.min(earlier[index]))
                });
                output.truncate(start);
                counters::spell(&counts, self.generation, |opcode, immediate| {
                    output.push(Slot::New(opcode, immediate))
                });
                self.wait(counts);
                last_wait = Some((counts, start));
            }
            for inst in if inst.assembly().is_some() { inner } else { std::slice::from_ref(inst) } {
                inst.opcode().into_iter().for_each(|opcode| self.issue(inst, opcode));
            }
            match inst.op {
                Op::AsyncMark => self.counters[VECTOR_MEMORY].close_batch(),
                Op::OrderingWait | Op::AsyncWait => {}
                _ => {
                    last_wait = counters::counts_of(inst, self.generation).map(|counts| (counts, output.len()));
                    output.push(Slot::Old(index as u32));
                }
            }
        }
        Backlog(self.counters.each_mut().map(Counter::leave))
    }

    fn merge(known: &mut Self::State, other: &Self::State) -> bool {
        let mut changed = false;
        for (known, other) in known.0.iter_mut().zip(&other.0).filter(|(_, other)| other.operations > 0) {
            changed |= other.operations > known.operations || other.unordered && !known.unordered;
            known.operations = known.operations.max(other.operations);
            known.unordered |= other.unordered;
            let mut registers = [&known.registers[..], &other.registers].concat();
            registers.sort();
            registers.dedup_by_key(|entry| entry.0);
            changed |= registers != known.registers;
            known.registers = registers;
        }
        changed
    }
}
