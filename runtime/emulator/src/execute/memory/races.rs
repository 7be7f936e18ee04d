//! Tells the race detector of each access of LDS.

use wavesmith_isa::Format;

use crate::checks::LdsAccessRecord;
use crate::code::Decoded;
use crate::execute::Executor;
use crate::shadow::nonzero_bytes;

impl Executor<'_, '_> {
    /// Notes that an instruction has given a result, which may have come from LDS or from an atomic.
    pub(super) fn note_lds_result(&mut self, decoded: &Decoded) {
        let (Some(races), Some(result)) = (&mut self.races, decoded.instruction.defs[0].register()) else { return };
        if self.access.is_known_atomic {
            races.excuse(self.wave.index);
        } else if matches!(decoded.instruction.opcode.format(), Format::Ds | Format::Flat) {
            races.await_use(self.wave.index, self.wave.current, result);
        }
    }

    #[inline(always)]
    pub fn note_lds_read(&mut self, address: u32, bytes: u32) {
        self.note_lds_access(address, bytes, None)
    }

    /// Notes a store. It must be called before the store happens, to see which bytes change.
    #[inline]
    pub fn note_lds_write(&mut self, address: u32, bytes: u32, value: u128) {
        if self.races.is_none() {
            return;
        }
        let old = self.lds.read(address, bytes);
        self.note_lds_access(address, bytes, Some(nonzero_bytes(old.value ^ value | old.poison) & ((1 << bytes) - 1)))
    }

    /// Notes an atomic update. Only annotations tell an atomic load or store of the same word from a plain one.
    pub(super) fn note_lds_update(&mut self, address: u32, bytes: u32) {
        let Some(races) = self.races.as_mut().filter(|_| self.access.is_silent_update) else { return };
        let (wave, instruction) = (self.wave.index, self.wave.current);
        let access = LdsAccessRecord { wave, instruction, address, bytes, changed: Some((1 << bytes) - 1) };
        let result = races.check_update(access, self.dispatch.code);
        self.go_on(result);
    }

    #[inline(always)]
    fn note_lds_access(&mut self, address: u32, bytes: u32, changed: Option<u32>) {
        let Some(races) = self.races.as_mut().filter(|_| !self.access.is_known_atomic) else { return };
        let access = LdsAccessRecord { wave: self.wave.index, instruction: self.wave.current, address, bytes, changed };
        let result = races.check_access(access, self.wave.has_signalled, self.dispatch.code);
        self.go_on(result);
    }
}
