//! Finds two waves that touch a byte of LDS between the same two barriers, one of them to change it.
//!
//! Waves that may have synchronised by other means are excused: those that have fetched with an atomic since the last
//! barrier. Other compilers' code does not say which loads are atomic, and a volatile one is not, so one in a
//! polling loop counts too.
//! Compilers hoist loads out of their branches, so a load races only once its result is used.

use rustc_hash::FxHashMap;
use wavesmith_isa::{Flags, Opcode, Register};

use super::lds_history::{Conflict, History, LdsAccessRecord, WaveSets};
use crate::code::{Decoded, LoadedCode};
use crate::fault::{Checked, FaultKind, PendingFault, Severity};

/// A loop of more instructions than this is not taken for polling.
const MAX_POLLING_LOOP_LENGTH: usize = 24;

/// A load that an atomic update follows within this many instructions is taken for a guess that the update tests.
const MAX_DISTANCE_TO_UPDATE: usize = 48;
/// The same for a call, which is all that shows of an update in unoptimised code.
const MAX_DISTANCE_TO_CALL: usize = 160;

/// The atomic updates of a dword since the last barrier.
#[derive(Default)]
struct Updates {
    /// The waves that made them, as one bit for each.
    waves: u32,
    instruction: u64,
}

enum Histories {
    FewWaves(History<u64>),
    ManyWaves(History<u128>),
}

pub struct Races {
    /// Counts the barriers passed.
    interval: u32,
    histories: Histories,
    /// The accesses that waves made between signalling the next barrier and waiting for it. They count on both sides of
    /// that barrier.
    straddling: Vec<LdsAccessRecord>,
    /// The updates that return nothing, by the index of their dword. Others excuse their wave.
    updates: FxHashMap<u32, Updates>,
    /// The waves that may have synchronised by other means, as one bit for each.
    excused: u32,
    /// For each wave, the load that each VGPR's still unread value came from.
    unread: Vec<Unread>,
    /// What is known of each load, by its address.
    loads: FxHashMap<u64, Load>,
}

#[derive(Default)]
struct Unread {
    /// How many entries of `loads` are set.
    count: u32,
    /// For each VGPR up to the highest that has had one, the address of the load that it came from.
    loads: Vec<Option<u64>>,
}

#[derive(Default)]
struct Load {
    /// The waves that have used the load's result, as one bit for each.
    used_by: u32,
    /// The waves in which the load has conflicted with a store.
    raced_in: u32,
    /// The report of its latest conflict, until that is made.
    report: Option<Box<PendingFault>>,
}

/// The indices of a register's dwords, counted from `v0`. A scalar register has none.
fn vector_indices(register: Register) -> std::ops::Range<usize> {
    let index = |flat: u16| usize::from(flat.saturating_sub(Register::FIRST_VGPR));
    index(register.index)..index(register.end())
}

impl Load {
    /// Reports a race if some wave has both conflicted in this load and used its result.
    fn report_if_racing(&mut self) -> Checked {
        self.report.take_if(|_| self.used_by & self.raced_in != 0).map_or(Ok(()), Err)
    }
}

impl Races {
    pub fn new(waves: u32) -> Self {
        Self {
            interval: 0,
            histories: if waves <= u64::WAVES {
                Histories::FewWaves(History::default())
            } else {
                Histories::ManyWaves(History::default())
            },
            straddling: Vec::new(),
            updates: FxHashMap::default(),
            excused: 0,
            unread: (0..waves).map(|_| Unread::default()).collect(),
            loads: FxHashMap::default(),
        }
    }

    pub fn pass_barrier(&mut self) {
        self.interval = self.interval.wrapping_add(1);
        self.excused = 0;
        self.updates.clear();
        for access in std::mem::take(&mut self.straddling) {
            self.note(access);
        }
    }

    /// Notes that the wave may have synchronised by other means, which excuses its accesses until the next barrier.
    pub fn excuse(&mut self, wave: u32) {
        self.excused |= 1 << wave;
    }

    /// Notes that `result` holds what the load at address `instruction` read, and has not been used yet.
    pub fn await_use(&mut self, wave: u32, instruction: u64, result: Register) {
        let unread = &mut self.unread[wave as usize];
        unread.loads.resize(unread.loads.len().max(vector_indices(result).end), None);
        for load in &mut unread.loads[vector_indices(result)] {
            unread.count += u32::from(load.replace(instruction).is_none());
        }
    }

    /// Notes the results of loads that `decoded` uses or discards.
    #[inline(always)]
    pub fn issue(&mut self, wave: u32, decoded: &Decoded) -> Checked {
        if self.unread[wave as usize].count == 0 { Ok(()) } else { self.note_uses(wave, decoded) }
    }

    fn note_uses(&mut self, wave: u32, decoded: &Decoded) -> Checked {
        let unread = &mut self.unread[wave as usize];
        let mut result = Ok(());
        for (registers, is_used) in [(&decoded.reads, true), (&decoded.writes, false)] {
            for &register in registers {
                for index in vector_indices(register) {
                    let Some(instruction) = unread.loads.get_mut(index).and_then(Option::take) else { continue };
                    unread.count -= 1;
                    let load = self.loads.entry(instruction).or_default();
                    load.used_by |= u32::from(is_used) << wave;
                    result = result.and(load.report_if_racing());
                }
            }
        }
        result
    }

    #[inline(always)]
    fn note(&mut self, access: LdsAccessRecord) -> Option<Conflict> {
        match &mut self.histories {
            Histories::FewWaves(history) => history.note(access, self.interval),
            Histories::ManyWaves(history) => history.note(access, self.interval),
        }
    }

    /// Records one lane's access, and reports a race with an earlier one. `has_signalled` says that the wave is between
    /// `s_barrier_signal` and `s_barrier_wait`.
    #[inline(always)]
    pub fn check_access(&mut self, access: LdsAccessRecord, has_signalled: bool, code: &LoadedCode) -> Checked {
        if has_signalled {
            self.straddling.push(access);
        }
        match self.note(access) {
            Some(conflict) => self.judge(access, &conflict, None, code),
            None if self.updates.is_empty() => Ok(()),
            None => self.check_against_updates(access, code),
        }
    }

    fn check_against_updates(&mut self, access: LdsAccessRecord, code: &LoadedCode) -> Checked {
        for dword in access.address / 4..(access.address + access.bytes).div_ceil(4) {
            let Some(&Updates { waves, instruction }) = self.updates.get(&dword) else { continue };
            let others = waves & !(1 << access.wave);
            if others != 0 {
                let conflict =
                    Conflict { address: 4 * dword, wave: others.trailing_zeros(), instruction, is_read: false };
                return self.judge(access, &conflict, Some(instruction), code);
            }
        }
        Ok(())
    }

    /// Records one lane's atomic update that returns nothing, and reports a race with a plain access.
    pub fn check_update(&mut self, access: LdsAccessRecord, code: &LoadedCode) -> Checked {
        let updates = self.updates.entry(access.address / 4).or_default();
        *updates = Updates { waves: updates.waves | 1 << access.wave, instruction: access.instruction };
        let conflict = match &mut self.histories {
            Histories::FewWaves(history) => history.conflict_with_update(access, self.interval),
            Histories::ManyWaves(history) => history.conflict_with_update(access, self.interval),
        };
        conflict.map_or(Ok(()), |conflict| self.judge(access, &conflict, Some(access.instruction), code))
    }

    /// Decides whether a conflict is a race now, becomes one if a load's result is used, or is excused. `update` is the
    /// address of the instruction that is atomic, if either is.
    #[cold]
    fn judge(
        &mut self,
        access: LdsAccessRecord,
        conflict: &Conflict,
        update: Option<u64>,
        code: &LoadedCode,
    ) -> Checked {
        let wave = access.wave;
        let is_read = access.changed.is_none();
        if self.excused >> wave & 1 != 0 {
            return Ok(());
        }
        if is_polling(code, access.instruction) {
            self.excuse(wave);
            return Ok(());
        }
        if is_polling(code, conflict.instruction) {
            return Ok(());
        }
        let accesses = [(conflict.wave, conflict.instruction, conflict.is_read), (wave, access.instruction, is_read)];
        if update.is_some() && accesses.iter().any(|&(_, instruction, is_read)| is_read && is_guess(code, instruction))
        {
            return Ok(());
        }
        let report = || {
            let offset = conflict.address;
            let message = format_args!("a race on LDS: two waves touch offset {offset} with no barrier between");
            let mut fault = PendingFault::new(FaultKind::Race, message);
            for (wave, instruction, is_read) in accesses {
                let verb = if is_read { "reads" } else { "writes" };
                let how = if update == Some(instruction) { " atomically" } else { "" };
                fault.related.push((format!("wave {wave} {verb} it{how}"), instruction));
            }
            // Some kernels read a value that they know may be out of date.
            fault.severity = if update.is_some() { Severity::Warning } else { Severity::Error };
            fault.instruction = Some(access.instruction);
            fault
        };
        let Some(&(reader, instruction, _)) = accesses.iter().find(|access| access.2) else {
            return Err(report());
        };
        let load = self.loads.entry(instruction).or_default();
        if load.raced_in >> reader & 1 == 0 {
            load.raced_in |= 1 << reader;
            load.report = Some(report());
        }
        load.report_if_racing()
    }
}

/// Whether the plain load at `address` only guesses what an atomic update then tests, as before a compare-and-swap loop.
pub fn is_guess(code: &LoadedCode, address: u64) -> bool {
    let opcodes = code.instructions_from(address).map(|(_, decoded)| decoded.instruction.opcode);
    let mut following = opcodes.take_while(|&opcode| opcode != Opcode::SEndpgm).take(MAX_DISTANCE_TO_CALL).enumerate();
    following.any(|(distance, opcode)| {
        opcode == Opcode::SSwappcB64 || distance < MAX_DISTANCE_TO_UPDATE && opcode.has(Flags::ATOMIC)
    })
}

/// Whether the load at `address` is in a short loop that keeps reading one place and stores nothing.
pub fn is_polling(code: &LoadedCode, address: u64) -> bool {
    let instructions_from = |start: u64| code.instructions_from(start).take(MAX_POLLING_LOOP_LENGTH);
    let loop_around = |(at, decoded): (u64, &Decoded)| {
        let top = (at + 4).wrapping_add_signed(4 * i64::from(decoded.instruction.modifiers.immediate as i16));
        (decoded.instruction.opcode.has(Flags::LABEL) && top <= address).then_some((top, at))
    };
    let (Some((_, load)), Some((top, end))) =
        (instructions_from(address).next(), instructions_from(address).find_map(loop_around))
    else {
        return false;
    };
    // The loop may set the address again in each iteration, from a constant or an SGPR.
    let is_idle = |(_, decoded): (u64, &Decoded)| {
        let moves_address = decoded.writes.iter().any(|written| load.reads.iter().any(|read| read.overlaps(*written)));
        let is_reset = decoded.instruction.opcode == Opcode::VMovB32 || std::ptr::eq(decoded, load);
        !decoded.instruction.opcode.has(Flags::STORE) && (!moves_address || is_reset)
    };
    instructions_from(top).any(|(at, _)| at == end)
        && instructions_from(top).take_while(|&(at, _)| at < end).all(is_idle)
}
