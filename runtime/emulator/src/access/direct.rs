//! Loads straight into LDS. The data is put there at once, but until its wave has waited for it no wave may touch it.

use std::ops::Range;

use wavesmith_isa::{Instruction, Register, RegisterPart};

use super::{Action, Location};
use crate::fault::{Checked, FaultKind, fault};
use crate::shadow::Shadowed;
use crate::wave::Machine;

/// A load that has not been waited for.
pub struct InFlight {
    wave: u32,
    /// Its place among its wave's vector memory operations.
    sequence: u32,
    instruction: u64,
    bytes: Range<u32>,
}

impl Machine<'_> {
    /// Lanes lie side by side, from `m0` plus the instruction's offset on. Less than a dword is extended to one, and
    /// three dwords take the room of four.
    pub(super) fn deliver_to_lds(
        &mut self,
        instruction: &Instruction,
        action: Action,
        lane: usize,
        data: Shadowed<u128>,
    ) -> Checked {
        let bytes = if let Action::Load { bytes, .. } = action { bytes.max(4) } else { 4 };
        let address_mask = self.dispatch.code.target.processor.lds_bytes.next_power_of_two() - 1;
        let base = self
            .wave
            .registers
            .scalar(Register::M0)
            .map(|bits| bits as u32 & address_mask)
            .defined("the address in m0")?;
        let address = base
            .wrapping_add_signed(instruction.modifiers.offset)
            .wrapping_add(lane as u32 * bytes.next_power_of_two());
        self.transfer(Action::Store { bytes, part: RegisterPart::Whole }, Location::Lds(address), data)?;
        let Some(checks) = &self.wave.checks else { return Ok(()) };
        let (wave, sequence) = (self.wave.index, checks.waits.next_vector_memory());
        match self.in_flight.last_mut() {
            Some(last) if (last.wave, last.sequence, last.bytes.end) == (wave, sequence, address) => {
                last.bytes.end += bytes
            }
            _ => self.in_flight.push(InFlight {
                wave,
                sequence,
                instruction: self.wave.current,
                bytes: address..address + bytes,
            }),
        }
        Ok(())
    }

    /// Forgets the loads that this wave is now known to have finished.
    pub fn land_loads(&mut self) {
        if let Some(checks) = self.wave.checks.as_ref().filter(|_| !self.in_flight.is_empty()) {
            self.in_flight
                .retain(|load| load.wave != self.wave.index || !checks.waits.is_vector_memory_done(load.sequence));
        }
    }

    pub(super) fn require_landed(&self, address: u32, bytes: u32) -> Checked {
        let overlaps = |load: &&InFlight| load.bytes.start < address.saturating_add(bytes) && address < load.bytes.end;
        let Some(load) = self.in_flight.iter().find(overlaps) else { return Ok(()) };
        let (wave, source) = (load.wave, self.dispatch.code.describe_with_source(load.instruction));
        let message =
            format_args!("offset {address} of LDS is touched before wave {wave} has waited for its load at {source}");
        fault(FaultKind::MissingWait, message)
    }
}
