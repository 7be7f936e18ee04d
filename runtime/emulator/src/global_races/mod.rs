//! Finds two waves of a launch that touch a byte of global memory, one of them to change it, with nothing to order them.
//!
//! Each dword has a [`Record`] of one write and of one read, in the launch's `history`. An access that meets another
//! wave's record asks `order` whether a barrier, or a release and an acquire, lie between the two. A load is looked at
//! only when its result is used (`unused_loads`), since compilers hoist loads out of their branches. If it then meets a
//! write, its result becomes poison, and the race is reported once that reaches memory or steers the wave.
//!
//! Every simplification errs towards silence.

mod history;
mod order;
mod record;
mod unused_loads;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use crate::UNPOISONED;
use crate::access::Direction;
use crate::shadow::dwords_of;
use history::{History, PageView};
pub use order::{GroupOrder, Moment};
use order::{Releases, View};
use record::{Layout, Record};
pub use unused_loads::{Load, UnusedLoads};

/// Stores to one aligned run of this many bytes take turns.
const LOCKED_BYTES: u64 = 1 << 16;
const LOCKS: usize = 64;

/// One of the two accesses of a race.
#[derive(Clone, Copy)]
pub struct Party {
    /// The index of the work-group in the grid, and of the wave in the group.
    pub group: u64,
    pub wave: u32,
    pub instruction: u64,
    pub is_write: bool,
    pub is_atomic: bool,
}

#[derive(Clone, Copy)]
pub struct Conflict {
    pub address: u64,
    pub lane: Option<usize>,
    pub earlier: Party,
    pub later: Party,
}

/// A lock with a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Lock(Mutex<()>);

pub struct GlobalRaces {
    layout: Layout,
    history: History,
    releases: Releases,
    locks: Box<[Lock; LOCKS]>,
}

impl GlobalRaces {
    /// `entry` is the address of the kernel's code, and a work-group has up to `group_waves` waves.
    pub fn new(entry: u64, group_waves: u32) -> Self {
        Self {
            layout: Layout::new(entry, group_waves),
            history: History::default(),
            releases: Releases::default(),
            locks: Box::new(std::array::from_fn(|_| Lock::default())),
        }
    }

    /// Takes the lock that a store holds from before it is recorded until it is done. Two stores of the same value
    /// could otherwise both seem to change it.
    #[inline]
    pub fn lock(&self, address: u64) -> MutexGuard<'_, ()> {
        self.locks[(address / LOCKED_BYTES) as usize % LOCKS].0.lock().expect(UNPOISONED)
    }

    #[inline(always)]
    pub fn share_lock(first: u64, second: u64) -> bool {
        first ^ second < LOCKED_BYTES
    }

    /// Notes that a wave releases what it has done so far to other work-groups.
    pub fn release(&self, order: &GroupOrder, wave: u32) {
        self.releases.add(order, wave);
    }

    /// What records the accesses that an instruction has made at `moment`. It is `None` if a record cannot name them.
    #[inline]
    pub fn recorder<'a>(&'a self, order: &'a GroupOrder, wave: u32, at: (u64, Moment)) -> Option<AccessRecorder<'a>> {
        let (instruction, moment) = at;
        let own = self.layout.record(order.index, wave, moment.step, instruction)?;
        let view = View { order, releases: &self.releases, wave, moment, is_write: false };
        Some(AccessRecorder {
            races: self,
            view,
            own,
            page: None,
            judged: (Record::NONE, true),
            kept: Record(u64::MAX),
            conflict: None,
            conflicting_lanes: 0,
        })
    }
}

/// Records the accesses of one instruction of one wave.
pub struct AccessRecorder<'a> {
    races: &'a GlobalRaces,
    view: View<'a>,
    /// The instruction's record, with no bytes.
    own: Record,
    /// The page that was used last. A recorder is for reads or for writes, not both.
    page: Option<PageView<'a>>,
    /// The record of a read that was last found to stay.
    kept: Record,
    /// The record that was judged last, and whether it is ordered. Neighbouring lanes mostly meet the same.
    judged: (Record, bool),
    /// The first conflict that was found.
    pub conflict: Option<Conflict>,
    /// The lanes that have had one.
    pub conflicting_lanes: u64,
}

impl<'a> AccessRecorder<'a> {
    #[inline(always)]
    fn page(&mut self, dword: u64, direction: Direction) -> Option<PageView<'a>> {
        if self.page.is_none_or(|page| !page.holds(dword)) {
            self.page = self.races.history.page(dword, direction);
        }
        self.page
    }

    /// Whether another access is ordered with this one.
    #[inline(always)]
    fn is_ordered(&mut self, other: Record) -> bool {
        if !other.is_simultaneous(self.judged.0) {
            let (group, wave) = self.races.layout.wave_of(other);
            self.judged = (other, self.view.is_ordered_with(group, wave, other.step()));
        }
        self.judged.1
    }

    #[cold]
    fn note_conflict(&mut self, dword: u64, lane: Option<usize>, sides: [(Record, bool); 2]) {
        let layout = &self.races.layout;
        let [earlier, later] = sides.map(|(record, is_write)| {
            let (group, wave) = layout.wave_of(record);
            Party { group, wave, instruction: layout.instruction_of(record), is_write, is_atomic: record.is_atomic() }
        });
        let address = 4 * dword + u64::from((sides[0].0.bytes() & sides[1].0.bytes()).trailing_zeros());
        self.conflicting_lanes |= 1 << lane.unwrap_or(0);
        self.conflict.get_or_insert(Conflict { address, lane, earlier, later });
    }

    /// Whether the last write of a dword is not ordered with this instruction.
    pub fn follows_unordered_write(&mut self, address: u64) -> bool {
        let written = self.page(address / 4, Direction::Load).map_or(Record::NONE, |page| page.other(address / 4));
        written != Record::NONE && !self.is_ordered(written)
    }

    /// Records a plain load of up to four bytes.
    #[inline(always)]
    pub fn read(&mut self, address: u64, bytes: u32, lane: Option<usize>) {
        if bytes == 4 && address.is_multiple_of(4) {
            return self.read_dword(address / 4, 15, lane);
        }
        let touched = ((1 << bytes) - 1) << (address % 4);
        self.read_dword(address / 4, touched & 15, lane);
        if touched > 15 {
            self.read_dword(address / 4 + 1, touched >> 4, lane);
        }
    }

    #[inline(always)]
    fn read_dword(&mut self, dword: u64, bytes: u32, lane: Option<usize>) {
        let Some(page) = self.page(dword, Direction::Load) else { return };
        let (own, written) = (self.own.with_bytes(bytes), page.other(dword));
        if written.bytes() & bytes != 0 && !written.is_harmless() && !self.is_ordered(written) {
            self.note_conflict(dword, lane, [(written, true), (own, false)]);
        }
        // The first reader is kept, since a wave that goes on to write the dword is mostly its last reader.
        let slot = page.slot(dword);
        let reader = Record(slot.load(Relaxed));
        if reader == self.kept {
            return;
        }
        if reader.is_simultaneous(own) {
            slot.store(own.with_bytes(reader.bytes()).0, Relaxed);
        } else if reader == Record::NONE || self.is_past(reader) {
            slot.store(own.0, Relaxed);
        } else {
            self.kept = reader;
        }
    }

    /// Whether a record is this wave's own, or from before its group's last barrier.
    #[inline(always)]
    fn is_past(&self, other: Record) -> bool {
        let (group, wave) = self.races.layout.wave_of(other);
        self.view.is_plainly_after(group, wave, other.step())
    }

    /// Records a store or an atomic update of up to 16 bytes. `changed` has a bit for each byte that it changes.
    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: u32, changed: u32, is_atomic: bool, lane: Option<usize>) {
        self.view.is_write = true;
        let mut changed = changed << (address % 4);
        for (dword, part) in dwords_of(address, (1 << bytes) - 1) {
            let own = self.own.with_bytes(part).with_atomic(is_atomic);
            self.write_dword(dword, own, changed & part, lane);
            changed >>= 4;
        }
    }

    #[inline(always)]
    fn write_dword(&mut self, dword: u64, own: Record, changed: u32, lane: Option<usize>) {
        let Some(page) = self.page(dword, Direction::Store) else { return };
        let reader = page.other(dword);
        if reader.bytes() & changed != 0 && !self.is_ordered(reader) {
            self.note_conflict(dword, lane, [(reader, false), (own, true)]);
        }
        let slot = page.slot(dword);
        let written = Record(slot.load(Relaxed));
        if written == Record::NONE {
            return slot.store(if changed == 0 { own.as_harmless() } else { own }.0, Relaxed);
        }
        let overlaps = written.bytes() & own.bytes() != 0;
        let is_unordered = overlaps && !(written.is_atomic() && own.is_atomic()) && !self.is_ordered(written);
        if is_unordered && written.bytes() & changed != 0 {
            self.note_conflict(dword, lane, [(written, true), (own, true)]);
        }
        let new = match changed {
            // Either wave may read what both have written.
            0 if is_unordered => written.as_harmless(),
            0 if overlaps => written,
            0 => own.as_harmless(),
            // A plain store that is followed by atomics, such as that of a sum's zero, races with those of all waves.
            _ if own.is_atomic() && overlaps && !written.is_atomic() && !is_unordered => written.as_harmless(),
            _ if written.is_simultaneous(own) => own.with_bytes(written.bytes()),
            _ => own,
        };
        slot.store(new.0, Relaxed);
    }
}
