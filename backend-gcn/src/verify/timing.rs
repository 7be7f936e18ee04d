//! Checks waits and wait states along every path of finished code.
//!
//! The passes that insert them solve a dataflow problem. This instead sets out from each instruction that leaves
//! something in flight, and follows every path until it has landed, so the two share no logic and no rule.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_isa::{Flags, Format, Generation, Opcode, Target, WaitCounts};

use super::{dependencies, wait_states};

use crate::mir::{Bank, BlockId, Function, Inst, Op, Reg};

/// How far into a run of memory instructions a replay is looked for.
const REPLAY_REACH: u32 = 5;

#[derive(Clone, Copy)]
pub(super) struct Issued<'a> {
    pub inst: &'a Inst,
    pub opcode: Opcode,
    /// Inline assembly answers for what it starts itself.
    pub is_ours: bool,
}

pub(super) enum Verdict {
    /// Go on, with this count.
    InFlight(u32),
    Landed,
    Fault(&'static str),
}

struct Paths<'a> {
    function: &'a Function,
    blocks: SecondaryMap<BlockId, Vec<Issued<'a>>>,
}

pub fn verify_timing(function: &Function) -> Result<(), String> {
    let mut paths = Paths { function, blocks: SecondaryMap::new() };
    for (id, block) in function.blocks.iter() {
        for inst in &block.insts {
            let insts = inst.assembly().map_or(std::slice::from_ref(inst), |id| &function.assemblies[id].insts);
            let is_ours = inst.assembly().is_none();
            // All else that is left stands for `s_getpc_b64` and two additions.
            let opcode_of = |inst: &Inst| inst.opcode().unwrap_or(Opcode::SGetpcB64);
            paths.blocks[id].extend(insts.iter().map(|inst| Issued { inst, opcode: opcode_of(inst), is_ours }));
        }
    }
    let read_pairs = paths.pairs_read_by_vector_unit();
    for (id, block) in paths.blocks.iter() {
        for (index, &first) in block.iter().enumerate() {
            if function.target.generation() < Generation::Gfx10 {
                paths.follow(id, index, |next, passed| check_wait_states(&function.target, first, next, passed))?;
            } else if first.is_ours {
                for hazard in dependencies::started_by(&function.target, first, read_pairs[id][index]) {
                    paths.follow(id, index, |next, state| hazard.check(first, next, state))?;
                }
            }
            if first.is_ours && memory_unit(first).is_some() && function.target.may_replay() {
                paths.follow(id, index, |next, passed| check_replay(first, next, passed))?;
            }
            if first.is_ours && function.target.generation() == Generation::Gfx6 && is_vector_store(first) {
                paths.follow(id, index, |next, later| check_store_data(first, next, later))?;
            }
            for counter in Counter::of_generation(function.target.generation()) {
                if first.is_ours
                    && counter.counts(first, function.target.generation())
                    && first.inst.def_registers().next().is_some()
                {
                    paths.follow(id, index, |next, later| counter.check(function, first, next, later))?;
                }
            }
        }
    }
    Ok(())
}

impl Paths<'_> {
    /// On gfx12, for each instruction, the pairs of SGPRs that the vector unit may have read by then.
    fn pairs_read_by_vector_unit(&self) -> SecondaryMap<BlockId, Vec<u64>> {
        let (mut on_entry, mut all) = (SecondaryMap::<BlockId, u64>::new(), SecondaryMap::<BlockId, Vec<u64>>::new());
        let mut stale: BTreeSet<BlockId> = self.function.blocks.keys().collect();
        on_entry[BlockId::from_u32(0)] =
            if !self.function.is_entry_function() && self.function.target.generation() >= Generation::Gfx12 {
                u64::MAX
            } else {
                0
            };
        while let Some(id) = stale.pop_first().filter(|_| self.function.target.generation() >= Generation::Gfx10) {
            let mut read = on_entry[id];
            let after = |issued: &Issued| {
                read |= dependencies::pairs_read(&self.function.target, *issued);
                read
            };
            all[id] = self.blocks[id].iter().map(after).collect();
            for next in self.function.final_successors(id) {
                stale.extend((read & !on_entry[next] != 0).then_some(next));
                on_entry[next] |= read;
            }
        }
        all
    }

    /// Shows `judge` each instruction after the given one, on every path, with the count that it last gave.
    fn follow(&self, start: BlockId, index: usize, judge: impl Fn(Issued, u32) -> Verdict) -> Result<(), String> {
        let (mut open, mut seen) = (vec![(start, index + 1, 0)], FxHashSet::default());
        'paths: while let Some((id, from, mut count)) = open.pop() {
            for &next in &self.blocks[id][from..] {
                match judge(next, count) {
                    Verdict::InFlight(next_count) => count = next_count,
                    Verdict::Landed => continue 'paths,
                    Verdict::Fault(fault) => {
                        let [first, next] =
                            [self.blocks[start][index], next].map(|each| self.function.display(each.inst));
                        return Err(format!("`{next}` in {id} {fault} `{first}` in {start}"));
                    }
                }
            }
            open.extend(
                self.function
                    .final_successors(id)
                    .filter(|&next| seen.insert((next, count)))
                    .map(|next| (next, 0, count)),
            );
        }
        Ok(())
    }
}

pub(super) fn overlap(some: impl Iterator<Item = Reg>, others: impl Iterator<Item = Reg>) -> bool {
    let others: smallvec::SmallVec<[Reg; 6]> = others.collect();
    some.into_iter().any(|reg| others.iter().any(|other| other.overlaps(reg)))
}

#[derive(Clone, Copy, PartialEq)]
enum Counter {
    VectorMemory,
    Lgkm,
    /// gfx12 counts these two apart.
    Samples,
    ScalarMemory,
}

impl Counter {
    fn of_generation(generation: Generation) -> impl Iterator<Item = Counter> {
        let all = [Counter::VectorMemory, Counter::Lgkm, Counter::Samples, Counter::ScalarMemory];
        all.into_iter().take(if generation >= Generation::Gfx12 { 4 } else { 2 })
    }

    fn counts(self, issued: Issued, generation: Generation) -> bool {
        let (opcode, is_split) = (issued.opcode, generation >= Generation::Gfx12);
        let is_scalar =
            opcode.format() == Format::Smem || matches!(opcode, Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64);
        let is_counted_store =
            is_vector_store(issued) && (generation < Generation::Gfx10 || issued.inst.defs[0].reg().is_some());
        match self {
            Counter::VectorMemory if is_split && opcode.takes_sampler() => false,
            Counter::VectorMemory if opcode == Opcode::GlobalInv => true,
            Counter::VectorMemory => opcode.format().is_vector_memory() && opcode.has(Flags::LOAD) || is_counted_store,
            Counter::Lgkm => matches!(opcode.format(), Format::Ds | Format::Flat) || is_scalar && !is_split,
            Counter::Samples => opcode.takes_sampler(),
            Counter::ScalarMemory => is_scalar,
        }
    }

    fn counts_in_order(self, issued: Issued, generation: Generation) -> bool {
        let format = issued.opcode.format();
        self.counts(issued, generation) && (format == Format::Ds || format.is_vector_memory() && format != Format::Flat)
    }

    /// The count that an instruction waits for, and the count that does not wait.
    fn awaited(self, wait: Issued, generation: Generation) -> (u32, u32) {
        use Opcode::*;
        let (immediate, limits) = (wait.inst.modifiers.immediate, WaitCounts::limits(generation));
        let no_wait = match self {
            Counter::VectorMemory | Counter::Samples => limits.vector_memory.into(),
            Counter::Lgkm => limits.lgkm.into(),
            Counter::ScalarMemory => 31,
        };
        let count = match (self, wait.opcode) {
            (Counter::VectorMemory, SWaitcnt) => WaitCounts::unpack(immediate, generation).vector_memory.into(),
            (Counter::Lgkm, SWaitcnt) => WaitCounts::unpack(immediate, generation).lgkm.into(),
            (Counter::VectorMemory, SWaitLoadcntDscnt) => immediate >> 8,
            (Counter::Lgkm, SWaitLoadcntDscnt | SWaitStorecntDscnt) => immediate & 63,
            (Counter::VectorMemory, SWaitLoadcnt)
            | (Counter::Lgkm, SWaitDscnt)
            | (Counter::Samples, SWaitSamplecnt)
            | (Counter::ScalarMemory, SWaitKmcnt) => immediate,
            _ => no_wait,
        };
        (count.into(), no_wait.into())
    }

    /// `later` operations cannot finish before the load does.
    fn check(self, function: &Function, load: Issued, next: Issued, later: u32) -> Verdict {
        let generation = function.target.generation();
        let (waits_for, no_wait) = self.awaited(next, generation);
        let is_behind = self.counts_in_order(load, generation) && self.counts_in_order(next, generation);
        let writes_later = is_behind && (generation < Generation::Gfx12 || self == Counter::Lgkm);
        let vcc = next.opcode.has(Flags::READS_VCC).then_some(Reg::vcc(2));
        let written = next.inst.def_registers().filter(|_| !writes_later || next.inst.write_access().reads());
        match next.opcode {
            _ if waits_for < no_wait && waits_for <= later => Verdict::Landed,
            _ if overlap(load.inst.def_registers(), next.inst.use_registers().chain(vcc).chain(written)) => {
                Verdict::Fault("does not wait for")
            }
            // A function starts by waiting for everything.
            Opcode::SSwappcB64 => Verdict::Landed,
            Opcode::SSetpcB64 => Verdict::Fault("leaves the function without waiting for"),
            _ => Verdict::InFlight((later + u32::from(is_behind)).min(no_wait)),
        }
    }
}

pub(super) fn is_vector_store(issued: Issued) -> bool {
    issued.opcode.format().is_vector_memory() && issued.opcode.has(Flags::STORE | Flags::ATOMIC)
}

/// On gfx6 a store reads its data late, and `expcnt` says when it has.
fn check_store_data(store: Issued, next: Issued, later: u32) -> Verdict {
    let no_wait = u32::from(WaitCounts::limits(Generation::Gfx6).export);
    let waits_for = u32::from(WaitCounts::unpack(next.inst.modifiers.immediate, Generation::Gfx6).export);
    match next.opcode {
        Opcode::SWaitcnt if waits_for < no_wait && waits_for <= later => Verdict::Landed,
        Opcode::SSwappcB64 => Verdict::Landed,
        _ if next.opcode == Opcode::SSetpcB64
            || overlap(store.inst.uses[0].reg().into_iter(), next.inst.def_registers()) =>
        {
            Verdict::Fault("may overwrite the data of")
        }
        _ => Verdict::InFlight((later + u32::from(is_vector_store(next))).min(no_wait)),
    }
}

fn check_wait_states(target: &Target, first: Issued, next: Issued, passed: u32) -> Verdict {
    if (first.is_ours || next.is_ours) && passed < wait_states::between(target, first, next) {
        return Verdict::Fault("has too few wait states after");
    }
    let passed = match next.inst.op {
        Op::Real(Opcode::SNop) => passed + 1 + u32::from(next.inst.modifiers.immediate & 15),
        Op::Real(_) => passed + 1,
        _ => passed + 3,
    };
    if passed >= wait_states::reach(first) || next.opcode == Opcode::SSwappcB64 {
        Verdict::Landed
    } else {
        Verdict::InFlight(passed)
    }
}

/// The bank of the unit whose runs XNACK replays.
fn memory_unit(issued: Issued) -> Option<Bank> {
    match issued.opcode.format() {
        Format::Smem => Some(Bank::Scalar),
        format => format.is_vector_memory().then_some(Bank::Vector),
    }
}

fn check_replay(first: Issued, next: Issued, passed: u32) -> Verdict {
    let written = || first.inst.def_registers().chain(next.inst.def_registers());
    if memory_unit(next) != memory_unit(first) || passed >= REPLAY_REACH {
        Verdict::Landed
    } else if overlap(written(), first.inst.use_registers().chain(next.inst.use_registers())) {
        Verdict::Fault("could not be replayed with")
    } else {
        Verdict::InFlight(passed + 1)
    }
}
