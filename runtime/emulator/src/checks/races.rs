//! Finds two waves that touch a byte of LDS between the same two barriers, one of them to change it.
//!
//! Machine code does not say which loads and stores are atomic, so waves that may have synchronised by other means
//! are excused: those that have fetched with an atomic, or polled in a loop, since the last barrier.
//! Compilers hoist loads out of their branches, so a load races only once its result is used.

use rustc_hash::FxHashMap;
use wavesmith_isa::{Flags, Register};

use super::lds_history::{Conflict, History, Sets, Touch};
use crate::code::{LoadedCode, Step};
use crate::fault::{Checked, FaultKind, fault};
use crate::wave::Machine;

/// A loop of more instructions than this is not taken for polling.
const LONGEST_POLL: usize = 24;

enum Histories {
    FewWaves(History<u64>),
    ManyWaves(History<u128>),
}

pub struct Races {
    /// Counts the barriers passed.
    interval: u32,
    histories: Histories,
    /// What waves have touched between signalling the next barrier and waiting for it. That is on both sides of it.
    straddling: Vec<Touch>,
    /// A bit for each wave.
    excused: u32,
    /// For each wave, the load that each VGPR's still unread value came from.
    unread: Vec<Unread>,
    /// By the address of a load.
    loads: FxHashMap<u64, Load>,
}

#[derive(Default)]
struct Unread {
    count: u32,
    /// From v0 up to the highest register that has had one.
    loads: Vec<Option<u64>>,
}

#[derive(Default)]
struct Load {
    /// A bit for each wave.
    used_by: u32,
    raced_in: u32,
    report: String,
}

/// A bit for each byte.
#[inline(always)]
fn nonzero_bytes(all: u128) -> u32 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let of_half = |half: u64| {
        let top_bits = (((half & LOW_BITS) + LOW_BITS) | half) & !LOW_BITS;
        ((top_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32
    };
    of_half(all as u64) | of_half((all >> 64) as u64) << 8
}

/// Counted from v0; a scalar register has none.
fn vector_indices(register: Register) -> std::ops::Range<usize> {
    let index = |flat: u16| usize::from(flat.saturating_sub(Register::FIRST_VGPR));
    index(register.index)..index(register.end())
}

impl Load {
    fn verdict(&self) -> Checked {
        if self.used_by & self.raced_in == 0 { Ok(()) } else { fault(FaultKind::Race, &self.report) }
    }
}

impl Races {
    pub fn new(waves: u32) -> Self {
        Self {
            interval: 0,
            histories: match waves <= u64::WAVES {
                true => Histories::FewWaves(History::default()),
                false => Histories::ManyWaves(History::default()),
            },
            straddling: Vec::new(),
            excused: 0,
            unread: (0..waves).map(|_| Unread::default()).collect(),
            loads: FxHashMap::default(),
        }
    }

    pub fn pass_barrier(&mut self) {
        (self.interval, self.excused) = (self.interval.wrapping_add(1), 0);
        for touch in std::mem::take(&mut self.straddling) {
            self.note(touch);
        }
    }

    pub fn excuse(&mut self, wave: u32) {
        self.excused |= 1 << wave;
    }

    pub fn await_use(&mut self, wave: u32, instruction: u64, result: Register) {
        let unread = &mut self.unread[wave as usize];
        unread.loads.resize(unread.loads.len().max(vector_indices(result).end), None);
        for load in &mut unread.loads[vector_indices(result)] {
            unread.count += u32::from(load.replace(instruction).is_none());
        }
    }

    /// Notes the results of loads that `step` uses or discards.
    #[inline(always)]
    pub fn issue(&mut self, wave: u32, step: &Step) -> Checked {
        if self.unread[wave as usize].count == 0 { Ok(()) } else { self.note_uses(wave, step) }
    }

    fn note_uses(&mut self, wave: u32, step: &Step) -> Checked {
        let unread = &mut self.unread[wave as usize];
        for (registers, is_used) in [(&step.reads, true), (&step.writes, false)] {
            for &register in registers {
                for index in vector_indices(register) {
                    let Some(instruction) = unread.loads.get_mut(index).and_then(Option::take) else { continue };
                    unread.count -= 1;
                    let load = self.loads.entry(instruction).or_default();
                    load.used_by |= u32::from(is_used) << wave;
                    load.verdict()?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn note(&mut self, touch: Touch) -> Option<Conflict> {
        match &mut self.histories {
            Histories::FewWaves(history) => history.note(touch, self.interval),
            Histories::ManyWaves(history) => history.note(touch, self.interval),
        }
    }
}

/// Whether the load at `address` is in a short loop that keeps reading one place, and stores nothing.
fn is_polling(code: &LoadedCode, address: u64) -> bool {
    let steps_from = |start: u64| {
        let step_at = |address: u64| Some((address, code.step_at(address)?));
        std::iter::successors(step_at(start), move |&(at, step)| step_at(at + step.bytes)).take(LONGEST_POLL)
    };
    let loop_around = |(at, step): (u64, &Step)| {
        let top = (at + 4).wrapping_add_signed(4 * i64::from(step.instruction.modifiers.immediate as i16));
        (step.instruction.opcode.has(Flags::LABEL) && top <= address).then_some((top, at))
    };
    let (Some((_, load)), Some((top, end))) = (steps_from(address).next(), steps_from(address).find_map(loop_around))
    else {
        return false;
    };
    // The address may be set anew each time round, from a constant or an SGPR.
    let is_idle = |(_, step): (u64, &Step)| {
        let moves_address = step.writes.iter().any(|written| load.reads.iter().any(|read| read.overlaps(*written)));
        let is_reset = step.instruction.opcode == wavesmith_isa::Opcode::VMovB32 || std::ptr::eq(step, load);
        !step.instruction.opcode.has(Flags::STORE) && (!moves_address || is_reset)
    };
    steps_from(top).any(|(at, _)| at == end) && steps_from(top).take_while(|&(at, _)| at < end).all(is_idle)
}

impl Machine<'_> {
    #[inline(always)]
    pub fn note_lds_read(&mut self, address: u32, bytes: u32) -> Checked {
        self.note_lds_touch(address, bytes, None)
    }

    /// Comes before the write itself.
    #[inline]
    pub fn note_lds_write(&mut self, address: u32, bytes: u32, value: u128) -> Checked {
        if self.races.is_none() {
            return Ok(());
        }
        let old = self.lds.read(address, bytes);
        self.note_lds_touch(address, bytes, Some(nonzero_bytes(old.value ^ value | old.poison) & ((1 << bytes) - 1)))
    }

    #[inline(always)]
    fn note_lds_touch(&mut self, address: u32, bytes: u32, changed: Option<u32>) -> Checked {
        let Some(races) = &mut self.races else { return Ok(()) };
        let touch = Touch { wave: self.wave.index, instruction: self.wave.current, address, bytes, changed };
        if self.wave.has_signalled {
            races.straddling.push(touch);
        }
        races.note(touch).map_or(Ok(()), |conflict| self.judge(&conflict, changed.is_none()))
    }

    #[cold]
    fn judge(&mut self, conflict: &Conflict, is_read: bool) -> Checked {
        let (code, wave) = (self.dispatch.code, self.wave.index);
        let Some(races) = self.races.as_mut().filter(|races| races.excused >> wave & 1 == 0) else { return Ok(()) };
        if is_polling(code, self.wave.current) {
            races.excuse(wave);
            return Ok(());
        }
        if is_polling(code, conflict.instruction) {
            return Ok(());
        }
        let accesses = [(conflict.wave, conflict.instruction, conflict.is_read), (wave, self.wave.current, is_read)];
        let report = || {
            let [first, second] = accesses.map(|(wave, instruction, is_read)| {
                let verb = if is_read { "reads" } else { "writes" };
                format!("wave {wave} {verb} it at {}", code.describe_with_source(instruction))
            });
            let offset = conflict.address;
            format!("a race on LDS: two waves touch offset {offset} with no barrier between\n  {first}\n  {second}")
        };
        let Some(&(reader, instruction, _)) = accesses.iter().find(|access| access.2) else {
            return fault(FaultKind::Race, report());
        };
        let load = races.loads.entry(instruction).or_default();
        if load.raced_in >> reader & 1 == 0 {
            (load.raced_in, load.report) = (load.raced_in | 1 << reader, report());
        }
        load.verdict()
    }
}
