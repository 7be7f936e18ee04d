//! One lane's access of global memory. A stray one is reported, and touches nothing.

use crate::execute::Executor;
use crate::fault::Checked;
use crate::memory::{Region, require_fresh};
use crate::origin::{Origin, Source};
use crate::shadow::{Shadowed, bits_of_bytes, byte_mask, nonzero_bytes};

impl<'m> Executor<'_, 'm> {
    #[inline(always)]
    fn reached(&mut self, region: Checked<Region<'m>>) -> Option<Region<'m>> {
        self.access.has_reached_global = true;
        region.map_err(|fault| self.report(fault)).ok()
    }

    /// A bit for each of up to 64 bytes that a load finds uninitialised.
    #[inline(always)]
    fn uninitialised_bytes(&mut self, region: &Region<'_>, address: u64, bytes: u32) -> u64 {
        let missing = region.initialised.missing(address, bytes.into());
        if missing != 0 && self.access.loaded.is_none() {
            // One report says enough of a load, and arithmetic on poison is slow.
            if self.dispatch.findings.is_explained(self.wave.current) {
                return 0;
            }
            let first = address + u64::from(missing.trailing_zeros());
            let is_gap = region.initialised.is_gap(first, region.last().max(first));
            self.access.loaded = Some(Origin { is_gap, ..Origin::new(Source::Global(first), self.wave.current) });
        }
        missing
    }

    #[inline]
    pub(super) fn read_global(&mut self, address: u64, bytes: u32) -> Shadowed<u128> {
        let Some(region) = self.reached(self.memory.find(address, bytes, "read")) else { return Shadowed::default() };
        self.note_global_read(&region, address, bytes);
        let missing = self.uninitialised_bytes(&region, address, bytes) as u32;
        Shadowed { value: region.read(address, bytes), poison: if missing == 0 { 0 } else { bits_of_bytes(missing) } }
    }

    /// Loads dwords through the scalar cache, from the one that holds `address` on. The first `bytes` from `address` on
    /// must be in bounds.
    pub(super) fn read_scalar(&mut self, address: u64, bytes: u32, dwords: &mut [Shadowed<u32>]) {
        let start = address & !3;
        let found = self.memory.find(address, bytes, "scalar read");
        let Some(region) = self.reached(found.and_then(|_| self.memory.find(start, 1, "scalar read"))) else { return };
        let stale = self.memory.require_not_stale(&region, start);
        let marks_stale = stale.is_ok();
        // The compiler may rightly use a scalar load where the program has a race, and that is reported instead.
        if stale.is_err() && !self.follows_unordered_write(start) {
            self.go_on(stale);
        }
        self.memory.read_scalar(&region, start, dwords, marks_stale);
        if !self.dispatch.options.checks {
            return;
        }
        let length = 4 * dwords.len() as u32;
        let (first, length_used) = if address == start && bytes == 1 { (start, length) } else { (address, bytes) };
        self.note_global_read(&region, first, length_used);
        let missing = self.uninitialised_bytes(&region, start, length);
        for (index, dword) in dwords.iter_mut().enumerate().filter(|_| missing != 0) {
            dword.poison |= bits_of_bytes((missing >> (4 * index)) as u32 & 15) as u32;
        }
    }

    #[inline]
    pub(super) fn write_global(&mut self, address: u64, bytes: u32, data: Shadowed<u128>) {
        let Some(region) = self.reached(self.memory.find_writable(address, bytes)) else { return };
        let guard = self.dispatch.global_races.as_ref().map(|races| races.lock(address));
        let store = (self.access.lane.unwrap_or(0), address, data.value);
        let conflict = self.note_global_writes(&region, bytes, [store].into_iter());
        region.write(address, bytes, data.value);
        drop(guard);
        if let Some(conflict) = conflict {
            self.report_global_race(conflict);
        }
        let poison = data.poison & byte_mask(bytes);
        if poison == 0 {
            return;
        }
        if let Err(fault) = require_fresh(data, bytes) {
            self.report(fault);
        } else if !self.check_output(address, bytes, poison) {
            // A byte that has a bit-field in it counts as initialised.
            region.initialised.clear(address, bytes.into(), (!nonzero_bytes(!poison)).into());
        }
    }

    /// Atomically changes four or eight aligned bytes, and gives what they were.
    pub(super) fn update_global(
        &mut self,
        address: u64,
        bytes: u32,
        change: impl Fn(Shadowed<u64>) -> Shadowed<u64>,
    ) -> u64 {
        let Some(region) = self.reached(self.memory.find_writable(address, bytes)) else { return 0 };
        let guard = self.dispatch.global_races.as_ref().map(|races| races.lock(address));
        // An update of a whole dword may stand for one of its bytes, and leave the others as they are.
        let is_new = region.initialised.missing(address, bytes.into()).count_ones() == bytes;
        let value = region.update(address, bytes, |old| change(Shadowed::clean(old)).value);
        let new = change(Shadowed { value, poison: if is_new { byte_mask(bytes) as u64 } else { 0 } });
        let conflict = self.note_global_update(address, bytes, nonzero_bytes(u128::from(value ^ new.value)));
        drop(guard);
        if let Some(conflict) = conflict {
            self.report_global_race(conflict);
        }
        if new.poison != 0 && !self.dispatch.is_runtime_kernel {
            let own = is_new.then(|| Origin::new(Source::Global(address), self.wave.current));
            let origin = self.origin_of_stored_data().or(own);
            self.report_output(address, origin);
        }
        value
    }
}
