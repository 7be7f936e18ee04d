//! Loads straight into LDS (LDS DMA). The data is put there at once, but no wave may touch it until the wave that
//! loaded it has waited.

use std::ops::Range;

use wavesmith_isa::{Instruction, Register, RegisterPart};

use crate::access::{Action, Location};
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, PendingFault};
use crate::shadow::Shadowed;

/// A load that has not been waited for.
pub struct PendingLdsLoad {
    wave: u32,
    /// The load's number among its wave's vector memory operations.
    sequence: u32,
    instruction: u64,
    bytes: Range<u32>,
}

impl Executor<'_, '_> {
    /// Writes one lane's data to LDS. The lanes' data is contiguous, from `m0` plus the instruction's offset on. Less
    /// than a dword is extended to one, and three dwords take the room of four.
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
        let wave = self.wave.index;
        let sequence = checks.waits.next_vector_memory();
        match self.pending_lds_loads.last_mut() {
            Some(last) if (last.wave, last.sequence, last.bytes.end) == (wave, sequence, address) => {
                last.bytes.end += bytes
            }
            _ => self.pending_lds_loads.push(PendingLdsLoad {
                wave,
                sequence,
                instruction: self.wave.current,
                bytes: address..address + bytes,
            }),
        }
        Ok(())
    }

    /// Forgets the loads that this wave is now known to have finished.
    pub fn retire_lds_loads(&mut self) {
        if let Some(checks) = self.wave.checks.as_ref().filter(|_| !self.pending_lds_loads.is_empty()) {
            self.pending_lds_loads
                .retain(|load| load.wave != self.wave.index || !checks.waits.is_vector_memory_done(load.sequence));
        }
    }

    pub(super) fn require_no_pending_load(&self, address: u32, bytes: u32) -> Checked {
        let overlaps =
            |load: &&PendingLdsLoad| load.bytes.start < address.saturating_add(bytes) && address < load.bytes.end;
        let Some(load) = self.pending_lds_loads.iter().find(overlaps) else { return Ok(()) };
        let wave = load.wave;
        let message = format_args!("offset {address} of LDS is touched before wave {wave} has waited for its load");
        let mut fault = PendingFault::new(FaultKind::MissingWait, message);
        fault.related.push(("the load is".into(), load.instruction));
        Err(fault)
    }
}
