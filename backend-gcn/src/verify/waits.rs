//! Checks that nothing touches a load's result, or on gfx6 a store's data, before a wait shows that it is free.
//!
//! The state of each walk is the number of younger operations that cannot complete before the one that it started from.
//! A wait for at most that count proves that one complete.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Features, Flags, Format, Generation, Target, WaitCounts};

use super::paths::{Issued, Paths, Place, Step, any_overlap};

/// The counters that guard results.
#[derive(Clone, Copy, PartialEq)]
enum Counter {
    /// `vmcnt`, or `loadcnt` where the counters are split.
    VectorMemory,
    /// `lgkmcnt`, or `dscnt` where the counters are split.
    Lgkm,
    /// `samplecnt`
    Samples,
    /// `kmcnt`
    ScalarMemory,
}

/// The greatest value of `kmcnt`.
const SCALAR_MEMORY_LIMIT: u8 = 31;

/// The verifier's model of a target's counters. It does not read the table that the pass reads.
pub struct Counters<'a> {
    target: &'a Target,
    /// Whether the stores that return nothing have a counter of their own.
    counts_stores_apart: bool,
    /// Whether samples and scalar memory have counters of their own, as from gfx12 on.
    is_split: bool,
    /// Whether a store's data must not be overwritten until `expcnt` says that it has been read.
    stores_read_data_late: bool,
}

impl Counters<'_> {
    pub fn of(target: &Target) -> Counters<'_> {
        Counters {
            target,
            counts_stores_apart: SWaitcntVscnt.exists_on(target) || SWaitStorecnt.exists_on(target),
            is_split: SWaitLoadcnt.exists_on(target),
            stores_read_data_late: target.generation() == Generation::Gfx6,
        }
    }

    /// Checks the waits for one instruction, if it is a memory operation.
    pub fn check_from(&self, paths: &Paths, place: Place, first: Issued) -> Result<(), String> {
        if self.stores_read_data_late && first.is_vmem_write() {
            paths.walk(place, 0, |next, younger| self.step_store_data(first, next, younger))?;
        }
        if matches!(first.format(), Format::Export | Format::Ldsdir) {
            paths.walk(place, 0, |next, younger| self.step_export_counter(first, next, younger))?;
        }
        if first.inst.def_registers().next().is_none() {
            return Ok(());
        }
        for counter in [Counter::VectorMemory, Counter::Lgkm, Counter::Samples, Counter::ScalarMemory] {
            if self.counts(counter, first) {
                paths.walk(place, 0, |next, younger| self.step_load(counter, first, next, younger))?;
            }
        }
        Ok(())
    }

    /// Whether the instruction raises the counter.
    fn counts(&self, counter: Counter, issued: Issued) -> bool {
        let opcode = issued.opcode;
        let is_scalar = issued.format() == Format::Smem || matches!(opcode, SSendmsgRtnB32 | SSendmsgRtnB64);
        match counter {
            Counter::VectorMemory if self.is_split && (opcode.goes_through_sampler() || opcode.has(Flags::RAY)) => {
                false
            }
            Counter::VectorMemory if issued.is_vmem_write() => {
                !self.counts_stores_apart || issued.inst.defs[0].reg().is_some()
            }
            Counter::VectorMemory => {
                opcode == GlobalInv || issued.format().is_vector_memory() && opcode.has(Flags::LOAD)
            }
            Counter::Lgkm => matches!(issued.format(), Format::Ds | Format::Flat) || is_scalar && !self.is_split,
            Counter::Samples => self.is_split && opcode.goes_through_sampler(),
            Counter::ScalarMemory => self.is_split && is_scalar,
        }
    }

    /// Whether the instruction raises the counter and completes in order. Scalar and flat accesses do not.
    fn counts_in_order(&self, counter: Counter, issued: Issued) -> bool {
        self.counts(counter, issued) && issued.is_vmem_or_lds() && issued.format() != Format::Flat
    }

    /// The counter's greatest value. A wait that names it does not wait.
    fn limit(&self, counter: Counter) -> u8 {
        let limits = WaitCounts::limits(self.target.generation());
        match counter {
            Counter::VectorMemory | Counter::Samples => limits.vector_memory,
            Counter::Lgkm => limits.lgkm,
            Counter::ScalarMemory => SCALAR_MEMORY_LIMIT,
        }
    }

    /// The count that an instruction waits for on the counter, if it does.
    fn awaited_count(&self, counter: Counter, wait: Issued) -> Option<u8> {
        let fields = || WaitCounts::unpack(wait.immediate(), self.target.generation());
        let count = match (counter, wait.opcode) {
            (Counter::VectorMemory, SWaitcnt) => fields().vector_memory.into(),
            (Counter::Lgkm, SWaitcnt) => fields().lgkm.into(),
            // A combined wait has `loadcnt` or `storecnt` in its high byte, and `dscnt` in its low six bits.
            (Counter::VectorMemory, SWaitLoadcntDscnt) => wait.immediate() >> 8,
            (Counter::Lgkm, SWaitLoadcntDscnt | SWaitStorecntDscnt) => wait.immediate() & 0x3f,
            (Counter::VectorMemory, SWaitLoadcnt)
            | (Counter::Lgkm, SWaitDscnt)
            | (Counter::Samples, SWaitSamplecnt)
            | (Counter::ScalarMemory, SWaitKmcnt) => wait.immediate(),
            _ => return None,
        };
        u8::try_from(count).ok().filter(|&count| count < self.limit(counter))
    }

    fn step_load(&self, counter: Counter, load: Issued, next: Issued, younger: u8) -> Step<u8> {
        if self.awaited_count(counter, next).is_some_and(|count| count <= younger) {
            return Step::Resolved;
        }
        let completes_later = self.counts_in_order(counter, load) && self.counts_in_order(counter, next);
        // With split counters, vector memory completes in order but may write its results out of order.
        let writes_later = completes_later && (!self.is_split || counter == Counter::Lgkm);
        let racing_writes = next.inst.def_registers().filter(|_| !writes_later);
        // A `d16` load of true16 only writes its half.
        let is_half_load = next.format() == Format::Global && next.opcode.has(Flags::LOAD);
        let ignores_result = writes_later && is_half_load && self.target.has(Features::TRUE_16_BIT);
        let sources = next.sources().take(if ignores_result { next.inst.use_registers().count() } else { usize::MAX });
        if any_overlap(load.inst.def_registers(), sources.chain(racing_writes)) {
            Step::Fault("does not wait for")
        } else if next.is_call() {
            // A function starts by waiting for everything.
            Step::Resolved
        } else if next.is_return() {
            Step::Fault("leaves the function without waiting for")
        } else {
            Step::Pending((younger + u8::from(completes_later)).min(self.limit(counter)))
        }
    }

    /// `expcnt` says when an export has read its sources, and when a parameter has arrived. Only parameters keep order.
    fn step_export_counter(&self, first: Issued, next: Issued, younger: u8) -> Step<u8> {
        let count = match next.opcode {
            SWaitcnt => WaitCounts::unpack(next.immediate(), self.target.generation()).export.into(),
            SWaitExpcnt | SWaitcntExpcnt => next.immediate(),
            _ => u16::MAX,
        };
        let touched = next.inst.def_registers().chain(next.sources());
        if count <= younger.into() || next.is_call() {
            Step::Resolved
        } else if first.inst.use_registers().any(|source| next.writes(source)) {
            Step::Fault("may overwrite a source of")
        } else if any_overlap(first.inst.def_registers(), touched) {
            Step::Fault("does not wait for")
        } else {
            let keeps_order = first.format() == Format::Ldsdir && next.format() == Format::Ldsdir;
            Step::Pending(
                (younger + u8::from(keeps_order)).min(WaitCounts::limits(self.target.generation()).export - 1),
            )
        }
    }

    /// A store reads its data late, and `expcnt` says when it has.
    fn step_store_data(&self, store: Issued, next: Issued, younger: u8) -> Step<u8> {
        let limit = WaitCounts::limits(self.target.generation()).export;
        let count = WaitCounts::unpack(next.immediate(), self.target.generation()).export;
        if next.opcode == SWaitcnt && count < limit && count <= younger || next.is_call() {
            Step::Resolved
        } else if next.is_return() || store.inst.uses[0].reg().is_some_and(|data| next.writes(data)) {
            Step::Fault("may overwrite the data of")
        } else {
            Step::Pending((younger + u8::from(next.is_vmem_write())).min(limit))
        }
    }
}
