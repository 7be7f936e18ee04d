//! Tells the detector of races on global memory of each access, and reports its conflicts.

use std::rc::Rc;

use wavesmith_isa::{Format, Register};

use crate::checks::{is_guess, is_polling};
use crate::code::Decoded;
use crate::execute::Executor;
use crate::fault::{FaultKind, PendingFault, Severity};
use crate::global_races::{AccessRecorder, Conflict, Load, Party};
use crate::memory::Region;
use crate::origin::{Origin, Source};
use crate::registers::real_register;
use crate::row::{LANES, lanes};
use crate::shadow::{byte_mask, nonzero_bytes};

impl Executor<'_, '_> {
    fn recorder(&self) -> Option<AccessRecorder<'_>> {
        let races = self.dispatch.global_races.as_ref()?;
        races.recorder(self.order, self.wave.index, (self.wave.current, self.order.now))
    }

    pub(super) fn follows_unordered_write(&self, address: u64) -> bool {
        self.recorder().is_some_and(|mut recorder| recorder.follows_unordered_write(address))
    }

    #[inline(always)]
    fn may_race(&self, region: &Region<'_>, address: u64) -> bool {
        let arguments_size = self.dispatch.kernel.metadata.kernarg_segment_size.into();
        let is_argument = address.wrapping_sub(self.dispatch.packet.kernarg_address) < arguments_size;
        self.dispatch.global_races.is_some() && region.is_writable && !self.access.is_atomic && !is_argument
    }

    /// Notes one lane's read. A lane may read its bytes in several pieces.
    #[inline]
    pub(super) fn note_global_read(&mut self, region: &Region<'_>, address: u64, bytes: u32) {
        if !self.may_race(region, address) {
            return;
        }
        let lane = self.access.lane.unwrap_or(0);
        let load = self.access.load.get_or_insert_with(|| Rc::new(Load::new(self.wave.current, self.order.now)));
        let load = Rc::get_mut(load).expect("a load is shared only once all its lanes are done");
        if load.lanes >> lane & 1 == 0 {
            load.lanes |= 1 << lane;
            load.addresses[lane] = address;
        }
        if address == load.addresses[lane] + u64::from(load.lengths[lane]) {
            load.lengths[lane] = load.lengths[lane].saturating_add(bytes as u8);
        }
    }

    /// Notes the reads of all active lanes.
    #[inline(always)]
    pub(super) fn note_global_reads(&mut self, region: &Region<'_>, addresses: &[u64; LANES], bytes: u32) {
        let exec = self.wave.registers.exec();
        if self.may_race(region, addresses[exec.trailing_zeros() as usize]) {
            let load = Load::of_lanes(self.wave.current, self.order.now, exec, addresses, bytes as u8);
            self.access.load = Some(Rc::new(load));
        }
    }

    /// Notes what an instruction has read, once all its lanes are done.
    #[inline]
    pub(super) fn note_global_result(&mut self, decoded: &Decoded) {
        let result = real_register(decoded.instruction.defs[0]);
        if self.access.is_atomic && result.is_some() {
            self.order.fetch_atomically(self.wave.index);
            // AMD's `malloc` passes memory between waves with too few fences to show an order.
            if decoded.annotations.is_none() || self.dispatch.has_heap {
                self.order.excuse(self.wave.index);
            }
        }
        let Some(load) = self.access.load.take() else { return };
        match result {
            Some(result) if decoded.instruction.opcode.format() != Format::Mimg => {
                self.wave.unused_loads.add(load, result);
            }
            _ => {
                for dword in 0..4 {
                    if let Some((conflict, _)) = self.record_read(&load, dword, load.lanes, false) {
                        self.report_global_race(conflict);
                    }
                }
            }
        }
    }

    /// Records the loads whose results `decoded` uses, and forgets those that it overwrites.
    #[inline]
    pub fn note_uses_of_loads(&mut self, decoded: &Decoded) {
        let exec = self.wave.registers.exec();
        for (registers, is_used) in [(&decoded.reads, true), (&decoded.writes, false)] {
            for register in registers {
                let is_scalar = !register.is_vector();
                for index in register.indices() {
                    if self.wave.unused_loads.holds(index)
                        && let Some(part) = self.wave.unused_loads.take(index, if is_scalar { 1 } else { exec })
                        && is_used
                        && let Some((conflict, lanes)) = self.record_read(&part.load, part.dword, part.lanes, is_scalar)
                    {
                        self.suspect(conflict, Register::new(index as u16, 1), lanes);
                    }
                }
            }
        }
    }

    /// Poisons what some lanes of a register have read in a race, to see whether it matters.
    #[cold]
    fn suspect(&mut self, conflict: Conflict, register: Register, lanes: u64) {
        if !self.is_excused(conflict) {
            let load = conflict.later.instruction;
            self.findings.racing_loads.insert(load, conflict);
            self.wave.registers.poison(register, lanes, Origin::new(Source::Race, load));
        }
    }

    /// Reports the race from which poison that matters has come, and says whether it has come from one.
    pub fn report_if_racing(&mut self, origin: Option<Origin>) -> bool {
        let Some(origin) = origin.filter(|origin| origin.source == Source::Race) else { return false };
        self.report_global_race(self.findings.racing_loads[&origin.instruction]);
        true
    }

    /// Records one dword of what some lanes of a load have read. Gives the first conflict, and the lanes that have one.
    #[inline(never)]
    fn record_read(&mut self, load: &Load, dword: u32, mask: u64, is_scalar: bool) -> Option<(Conflict, u64)> {
        let races = self.dispatch.global_races.as_ref()?;
        let mut recorder = races.recorder(self.order, self.wave.index, (load.instruction, load.moment))?;
        let distinct = load.without_repeats(mask);
        // A lane that reads what another has read tells nothing new, unless that has raced.
        for part in [distinct, mask & !distinct] {
            for lane in lanes(part) {
                let bytes = u32::from(load.lengths[lane]).saturating_sub(4 * dword).min(4);
                if bytes > 0 {
                    recorder.read(load.addresses[lane] + u64::from(4 * dword), bytes, (!is_scalar).then_some(lane));
                }
            }
            recorder.conflict.as_ref()?;
        }
        Some((recorder.conflict?, recorder.conflicting_lanes))
    }

    /// Records stores that are about to be made, each given as its lane, its address and its value.
    #[inline(always)]
    pub(super) fn note_global_writes(
        &self,
        region: &Region<'_>,
        bytes: u32,
        stores: impl Iterator<Item = (usize, u64, u128)>,
    ) -> Option<Conflict> {
        let mut recorder = self.recorder()?;
        for (lane, address, value) in stores {
            let changed = nonzero_bytes(region.read(address, bytes) ^ value & byte_mask(bytes));
            recorder.write(address, bytes, changed, self.access.is_atomic, Some(lane));
        }
        recorder.conflict
    }

    pub(super) fn note_global_update(&self, address: u64, bytes: u32, changed: u32) -> Option<Conflict> {
        let mut recorder = self.recorder()?;
        recorder.write(address, bytes, changed, true, self.access.lane);
        recorder.conflict
    }

    /// Whether a conflict needs no report: its place has had one, or its load is part of a synchronisation.
    fn is_excused(&mut self, Conflict { earlier, later, .. }: Conflict) -> bool {
        if self.findings.has_seen((later.instruction, FaultKind::GlobalRace), Severity::Warning) {
            return true;
        }
        for (load, other) in [(earlier, later), (later, earlier)].into_iter().filter(|(load, _)| !load.is_write) {
            let is_poll = is_polling(self.dispatch.code, load.instruction);
            if is_poll && !later.is_write {
                self.order.excuse(self.wave.index);
            }
            if is_poll || other.is_atomic && is_guess(self.dispatch.code, load.instruction) {
                return true;
            }
        }
        false
    }

    #[cold]
    pub(super) fn report_global_race(&mut self, conflict: Conflict) {
        if self.is_excused(conflict) {
            return;
        }
        let Conflict { address, lane, earlier, later } = conflict;
        let place = self.memory.describe(address);
        let message = format_args!("a race on global memory: two waves touch {place} with nothing to order them");
        let mut fault = PendingFault::warning(FaultKind::GlobalRace, message);
        for Party { group, wave, instruction, is_write, is_atomic } in [earlier, later] {
            let [x, y, z] = self.dispatch.group_id(group);
            let verb = if is_write { "writes" } else { "reads" };
            let how = if is_atomic { " atomically" } else { "" };
            fault.related.push((format!("wave {wave} of work-group ({x}, {y}, {z}) {verb} it{how}"), instruction));
        }
        (fault.lane, fault.instruction) = (lane, Some(later.instruction));
        self.report(fault);
    }
}
