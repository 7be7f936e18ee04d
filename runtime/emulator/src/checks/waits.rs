//! A load's result is not there until an `s_waitcnt` proves that it is.
//!
//! A wait for a count of N proves an operation done if N later ones must finish after it. Operations that finish in
//! any order prove nothing of others, and are themselves proved done only by a count of zero.

use rustc_hash::FxHashMap;
use wavesmith_isa::{Counter, Flags, Format, Generation, Instruction, Opcode, Register, RegisterPart, WaitCounts};

use super::halves::touches_only_other_half;
use crate::access::{Action, MemoryKind};
use crate::code::Decoded;
use crate::counters::{Wait, vector_counter};
use crate::fault::{Checked, FaultKind, fault, warn_if};
use crate::registers::{real_register, register_name};

/// Which wait counter tells that an operation has finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    VectorMemory,
    Lds,
    /// `lgkmcnt`, out of order: scalar memory and messages, and before gfx10 flat accesses of LDS.
    UnorderedLgkm,
    /// `vmcnt`, out of order. Before gfx10, a flat access of both LDS and other memory needs this and `UnorderedLgkm`.
    UnorderedVectorMemory,
    /// Image samples, which only gfx12 counts apart.
    Sample,
    /// Exports, and loads of parameters.
    Export,
}

const KINDS: usize = 6;
/// Each kind of completion, with its counter and whether its operations finish in order.
const COMPLETIONS: [(Completion, Counter, bool); KINDS] = [
    (Completion::VectorMemory, Counter::Load, true),
    (Completion::Lds, Counter::Lds, true),
    (Completion::UnorderedLgkm, Counter::Scalar, false),
    (Completion::UnorderedVectorMemory, Counter::Load, false),
    (Completion::Sample, Counter::Sample, true),
    (Completion::Export, Counter::Export, true),
];

/// A load into one half of a register, with the register's last writers before it and after it.
struct HalfLoad {
    part: RegisterPart,
    before: [u32; KINDS],
    after: [u32; KINDS],
}

pub struct Waits {
    generation: Generation,
    /// For each kind of completion, how many operations were issued, and how many are known to be done.
    issued: [u32; KINDS],
    done: [u32; KINDS],
    /// For each register, the last operation of each kind that writes it, counted from one.
    writers: Vec<[u32; KINDS]>,
    /// On gfx6, the data of the stores that may not have read it yet, each with the store's number among the vector
    /// memory operations.
    unread_data: Vec<(Register, u32)>,
    /// The sources of the exports that may not have read them yet, each with the export's number.
    exported: Vec<(Register, u32)>,
    /// Why `vccz` may not say what `vcc` holds.
    stale_vccz: Option<&'static str>,
    /// The number of the last scalar load among the unordered operations.
    scalar_loads: u32,
    /// For each kind, the last operation that changes LDS.
    lds_writers: [u32; KINDS],
    /// Where stores have their own counter: how many have followed the last one to scratch, if that may be outstanding.
    stores_after_scratch: Option<u32>,
    /// On gfx10 and gfx11, the results of samples that may be outstanding, each with the sample's number among the
    /// loads.
    samples: Vec<(Register, u32)>,
    /// From gfx11 on, the last load into a half of each register, by the register's index.
    half_loads: FxHashMap<usize, HalfLoad>,
    /// How many asynchronous loads were issued, and how many are known to be done. Stores share their counter, but may
    /// overtake them, so they prove nothing.
    issued_copies: u32,
    done_copies: u32,
}

impl Waits {
    /// Makes the state for a wave whose register indices are below `end`.
    pub fn new(generation: Generation, end: u16) -> Self {
        Self {
            generation,
            issued: [0; _],
            done: [0; _],
            writers: vec![[0; _]; end.into()],
            unread_data: Vec::new(),
            exported: Vec::new(),
            stale_vccz: None,
            scalar_loads: 0,
            lds_writers: [0; _],
            stores_after_scratch: None,
            samples: Vec::new(),
            half_loads: FxHashMap::default(),
            issued_copies: 0,
            done_copies: 0,
        }
    }

    /// The number of the vector memory operation that is being issued.
    pub fn next_vector_memory(&self) -> u32 {
        self.issued[Completion::VectorMemory as usize].saturating_add(1)
    }

    pub fn is_vector_memory_done(&self, sequence: u32) -> bool {
        self.done[Completion::VectorMemory as usize] >= sequence
    }

    /// Notes that an asynchronous copy has been issued, and gives the number of the last load among them.
    pub fn start_copy(&mut self, is_load: bool) -> u32 {
        self.issued_copies = self.issued_copies.saturating_add(is_load.into());
        self.issued_copies
    }

    pub fn wait_for_copies(&mut self, count: u16) {
        self.done_copies = self.done_copies.max(self.issued_copies.saturating_sub(count.into()));
    }

    pub fn is_copy_done(&self, sequence: u32) -> bool {
        self.done_copies >= sequence
    }

    /// Notes that an operation has been issued, and that `result` is outstanding until it is waited for.
    pub fn start(&mut self, completion: Completion, result: Option<Register>) {
        let kind = completion as usize;
        self.issued[kind] = self.issued[kind].saturating_add(1);
        for index in result.into_iter().flat_map(Register::indices) {
            self.writers[index][kind] = self.issued[kind];
        }
    }

    /// Notes that an export has been issued, whose `sources` must stay as they are until it is waited for.
    pub fn start_export(&mut self, sources: impl Iterator<Item = Register>) {
        self.start(Completion::Export, None);
        self.exported.extend(sources.map(|source| (source, self.issued[Completion::Export as usize])));
    }

    /// Checks that every register holds its result, as the code after a shader takes for granted.
    pub fn require_all_loaded(&self) -> Checked {
        let is_pending = |writers: &[u32; KINDS]| writers.iter().zip(&self.done).any(|(writer, done)| writer > done);
        let Some(index) = self.writers.iter().position(is_pending) else { return Ok(()) };
        let register = register_name(Register::new(index as u16, 1), self.generation);
        fault(FaultKind::MissingWait, format_args!("the shader returns before the load of {register} is waited for"))
    }

    /// Notes that a memory instruction has been issued, in each wait counter that counts it.
    pub fn start_access(&mut self, instruction: &Instruction, action: Action, kind: MemoryKind) {
        match (action, instruction.defs[0].register()) {
            (Action::Load { part, .. }, Some(result))
                if part != RegisterPart::Whole && self.generation >= Generation::Gfx11 =>
            {
                let index = usize::from(result.index);
                let before = self.writers[index];
                self.count_access(instruction, kind);
                self.half_loads.insert(index, HalfLoad { part, before, after: self.writers[index] });
            }
            _ => self.count_access(instruction, kind),
        }
    }

    fn count_access(&mut self, instruction: &Instruction, kind: MemoryKind) {
        let opcode = instruction.opcode;
        let result = real_register(instruction.defs[0]);
        let on_lds = match (kind, opcode.format()) {
            (MemoryKind::Scalar, _) => return self.start(Completion::UnorderedLgkm, result),
            (_, Format::Ds) => Completion::Lds,
            _ if self.generation >= Generation::Gfx10 => return self.start_ordered_access(instruction, kind),
            (MemoryKind::Memory | MemoryKind::Scratch, _) => return self.start(Completion::VectorMemory, result),
            (MemoryKind::Lds, _) => Completion::UnorderedLgkm,
            (MemoryKind::LdsAndMemory, _) => {
                self.start(Completion::UnorderedVectorMemory, result);
                Completion::UnorderedLgkm
            }
        };
        self.start(on_lds, result);
        if opcode.has(Flags::STORE | Flags::ATOMIC) {
            self.lds_writers[on_lds as usize] = self.issued[on_lds as usize];
        }
    }

    /// Starts a vector memory access on RDNA. A flat access keeps its order in both of its wait counters, wherever it
    /// goes.
    fn start_ordered_access(&mut self, instruction: &Instruction, kind: MemoryKind) {
        let opcode = instruction.opcode;
        let result = instruction.defs[0].register();
        if opcode.format() == Format::Flat {
            self.start(Completion::Lds, result.filter(|_| matches!(kind, MemoryKind::Lds | MemoryKind::LdsAndMemory)));
        }
        match vector_counter(instruction, self.generation) {
            Counter::Sample => self.start(Completion::Sample, result),
            Counter::Store if kind == MemoryKind::Scratch => self.stores_after_scratch = Some(0),
            Counter::Store => {
                self.stores_after_scratch = self.stores_after_scratch.map(|later| later.saturating_add(1))
            }
            _ => {
                self.samples.extend(result.filter(|_| opcode.takes_sampler()).zip(Some(self.next_vector_memory())));
                self.start(Completion::VectorMemory, result.filter(|_| kind != MemoryKind::Lds));
            }
        }
    }

    /// Checks that no store to scratch is outstanding, as the wave gives up its scratch with its VGPRs.
    pub fn require_scratch_written(&self) -> Checked {
        let Some(later) = self.stores_after_scratch else { return Ok(()) };
        let needed = self.wait_text(Counter::Store, later);
        fault(
            FaultKind::MissingWait,
            format_args!("a store to scratch is not waited for before the VGPRs are given up: needs {needed}"),
        )
    }

    /// Checks that the wave's writes to LDS have finished, as other waves may rely only on those that had at the
    /// barrier.
    pub fn require_lds_written(&self) -> Checked {
        if self.lds_writers.iter().zip(&self.done).any(|(writer, done)| writer > done) {
            return fault(
                FaultKind::MissingWait,
                "a write to LDS is not waited for before this barrier: needs s_waitcnt lgkmcnt(0)",
            );
        }
        Ok(())
    }

    /// Marks as done the operations that a wait proves to have finished.
    pub fn wait(&mut self, wait: Wait) {
        for (kind, (_, counter, is_ordered)) in COMPLETIONS.into_iter().enumerate() {
            if let Some(count) = wait.count(counter).filter(|&count| is_ordered || count == 0) {
                self.done[kind] = self.done[kind].max(self.issued[kind].saturating_sub(count.into()));
            }
        }
        if let Some(count) = wait.count(Counter::Export) {
            self.unread_data.drain(..self.unread_data.len().saturating_sub(count.into()));
        }
        if let Some(count) = wait.count(Counter::Store) {
            self.stores_after_scratch.take_if(|later| *later >= count.into());
        }
        let done = self.done[Completion::VectorMemory as usize];
        self.unread_data.retain(|&(_, sequence)| sequence > done);
        self.samples.retain(|&(_, sequence)| sequence > done);
        self.exported.retain(|&(_, sequence)| sequence > self.done[Completion::Export as usize]);
    }

    /// Checks that the instruction touches no register of an outstanding operation.
    #[inline]
    pub fn check(&mut self, decoded: &Decoded) -> Checked {
        if self.generation < Generation::Gfx10 {
            self.check_vccz(decoded)?;
        }
        if self.generation == Generation::Gfx6 {
            self.check_store_data(decoded)?;
        }
        if self.issued == self.done {
            return Ok(());
        }
        if self.issued[Completion::Export as usize] > 0 {
            self.check_exports(decoded)?;
        }
        for &register in &decoded.reads {
            self.require_loaded(decoded, register, None, "read")?;
        }
        decoded.writes.iter().try_for_each(|&register| {
            self.require_loaded(
                decoded,
                register,
                self.ordered_after(decoded.instruction.opcode, register),
                "overwritten",
            )
        })
    }

    /// Carries out the wait that an interpolation has in itself, and checks that no export's source is overwritten.
    #[cold]
    fn check_exports(&mut self, decoded: &Decoded) -> Checked {
        if decoded.instruction.opcode.format() == Format::Vinterp {
            self.wait(Wait::for_exports(decoded.instruction.modifiers.offset1, self.generation));
        }
        let is_written = |source: Register| decoded.writes.iter().any(|register| register.overlaps(source));
        let Some(&(source, sequence)) = self.exported.iter().rfind(|export| is_written(export.0)) else {
            return Ok(());
        };
        let needed = self.wait_text(Counter::Export, self.issued[Completion::Export as usize] - sequence);
        fault(
            FaultKind::MissingWait,
            format_args!("{source} is overwritten before its export has read it: needs {needed}"),
        )
    }

    /// The kind of outstanding operation, if any, that this one finishes after, so that the two may share a
    /// destination.
    ///
    /// A flat load may go either way. On gfx10 and gfx11 a sample and another load write in any order, though they are
    /// counted in order; on gfx12 any two loads do.
    #[inline]
    fn ordered_after(&self, opcode: Opcode, result: Register) -> Option<Completion> {
        let is_in_order = match (opcode.format(), self.generation) {
            (Format::Ldsdir, _) => return Some(Completion::Export),
            (Format::Ds, _) => return Some(Completion::Lds),
            (format, _) if format == Format::Flat || !format.is_vector_memory() => false,
            (_, Generation::Gfx12) => false,
            (_, Generation::Gfx10 | Generation::Gfx11) => {
                self.samples.iter().any(|sample| sample.0.overlaps(result)) == opcode.takes_sampler()
            }
            _ => true,
        };
        is_in_order.then_some(Completion::VectorMemory)
    }

    /// Checks that a branch reads a current `vccz`. Only a write of the whole of `vcc` sets it, and before gfx8 a
    /// scalar load may corrupt it.
    #[inline]
    fn check_vccz(&mut self, decoded: &Decoded) -> Checked {
        const CORRUPTED_BY_LOAD: &str = "a scalar load was outstanding after vcc was last written";
        let opcode = decoded.instruction.opcode;
        let has_vccz_bug = self.generation < Generation::Gfx8;
        if has_vccz_bug && opcode.format() == Format::Smem {
            self.stale_vccz = Some(CORRUPTED_BY_LOAD);
        } else if let Some(written) = decoded.writes.iter().find(|register| register.overlaps(Register::VCC)) {
            let is_loading = has_vccz_bug && self.scalar_loads > self.done[Completion::UnorderedLgkm as usize];
            self.stale_vccz = (written.dwords == 1)
                .then_some("only half of vcc was last written")
                .or(is_loading.then_some(CORRUPTED_BY_LOAD));
        } else if let (Opcode::SCbranchVccz | Opcode::SCbranchVccnz, Some(cause)) = (opcode, self.stale_vccz) {
            return fault(FaultKind::MissingWait, format_args!("vccz may be out of date: {cause}"));
        }
        if opcode.format() == Format::Smem {
            self.scalar_loads = self.issued[Completion::UnorderedLgkm as usize].saturating_add(1);
        }
        Ok(())
    }

    /// Checks on gfx6 that a store's data is not overwritten before `expcnt` says that the store has read it.
    fn check_store_data(&mut self, decoded: &Decoded) -> Checked {
        let is_written = |data: Register| decoded.writes.iter().any(|register| register.overlaps(data));
        if let Some(later) = self.unread_data.iter().rev().position(|&(data, _)| is_written(data)) {
            let data = self.unread_data[self.unread_data.len() - 1 - later].0;
            // `expcnt` has three bits, and a count of 7 waits for nothing.
            let message = format_args!(
                "{data} is overwritten before its store has read it: needs s_waitcnt expcnt({})",
                later.min(6)
            );
            return fault(FaultKind::MissingWait, message);
        }
        let instruction = &decoded.instruction;
        if instruction.opcode.format().is_vector_memory() && instruction.opcode.has(Flags::STORE | Flags::ATOMIC) {
            // The counter cannot pass its limit: a further store waits for the oldest.
            let limit = WaitCounts::limits(self.generation).export.into();
            self.unread_data.drain(..(self.unread_data.len() + 1).saturating_sub(limit));
            self.unread_data.extend(
                instruction.uses[0]
                    .register()
                    .map(|data| (data, self.issued[Completion::VectorMemory as usize].saturating_add(1))),
            );
        }
        Ok(())
    }

    /// Checks that no outstanding operation writes `register`, other than those of the kind `except`.
    #[inline]
    fn require_loaded(&self, decoded: &Decoded, register: Register, except: Option<Completion>, verb: &str) -> Checked {
        for index in register.indices() {
            let is_pending = |kind: Completion| self.writers[index][kind as usize] > self.done[kind as usize];
            if let Some((kind, ..)) = COMPLETIONS.into_iter().find(|row| is_pending(row.0) && Some(row.0) != except) {
                return self.report(decoded, index, kind, verb);
            }
        }
        Ok(())
    }

    #[cold]
    fn report(&self, decoded: &Decoded, index: usize, kind: Completion, verb: &str) -> Checked {
        let later = self.issued[kind as usize] - self.writers[index][kind as usize];
        let (_, counter, is_ordered) = COMPLETIONS[kind as usize];
        let needed = self.wait_text(counter, if is_ordered { later } else { 0 });
        let register = register_name(Register::new(index as u16, 1), self.generation);
        let message = format_args!("{register} is {verb} before its load is waited for: needs {needed}");
        // Tensile's kernels take it that no more operations can be outstanding than their counter holds.
        let has_left_counter = is_ordered && later >= counter.limit(self.generation).into();
        // LLVM 21 uses one half of a register while a load into the other is outstanding.
        let is_other_half = self.half_loads.get(&index).is_some_and(|load| {
            let is_alone = load.after == self.writers[index]
                && load.before.iter().zip(&self.done).all(|(writer, done)| writer <= done);
            is_alone && touches_only_other_half(decoded, Register::new(index as u16, 1), load.part)
        });
        warn_if(has_left_counter || is_other_half, fault(FaultKind::MissingWait, message))
    }

    /// The text of the wait for a count, for a report.
    fn wait_text(&self, counter: Counter, count: u32) -> String {
        let count = count.min(u32::from(counter.limit(self.generation)) - 1);
        match counter {
            _ if self.generation >= Generation::Gfx12 => {
                format!("{} {count}", counter.wait(0, self.generation).opcode.info().mnemonic)
            }
            Counter::Export => format!("s_waitcnt expcnt({count})"),
            Counter::Store => format!("s_waitcnt_vscnt null, {count}"),
            Counter::Lds | Counter::Scalar => format!("s_waitcnt lgkmcnt({count})"),
            _ => format!("s_waitcnt vmcnt({count})"),
        }
    }
}
