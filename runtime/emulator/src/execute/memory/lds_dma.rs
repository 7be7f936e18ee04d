//! Loads straight into LDS (LDS DMA). The data is put there at once, but no wave may touch it until the wave that
//! loaded it has waited.

use std::ops::Range;

use crate::fault::not_supported;
use wavesmith_isa::{Instruction, Register, RegisterPart, ValueType};

use crate::access::{Action, Location};
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, PendingFault};
use crate::shadow::Shadowed;

/// A load's number among those operations of its wave that one counter counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequence {
    VectorMemory(u32),
    Asynchronous(u32),
}

/// A load that has not been waited for.
pub struct PendingLdsLoad {
    wave: u32,
    sequence: Sequence,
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
        let sequence =
            self.wave.checks.as_ref().map(|checks| Sequence::VectorMemory(checks.waits.next_vector_memory()));
        self.write_pending(address, bytes, data, sequence)
    }

    /// Executes an asynchronous copy of CDNA 5, in which each lane has an address in LDS and one in global memory. The
    /// instruction's offset is added to both.
    pub(super) fn copy_asynchronously(&mut self, instruction: &Instruction, action: Action) -> Checked {
        let (Action::Load { bytes, .. } | Action::Store { bytes, .. }) = action else {
            return not_supported(instruction.opcode.info().mnemonic);
        };
        let is_load = instruction.opcode.is_asynchronous_load();
        let [first, second, base, ..] = instruction.uses;
        let (in_lds, in_global) = if is_load { (first, second) } else { (second, first) };
        let offset = instruction.modifiers.offset;
        let sequence = self.wave.checks.as_mut().map(|checks| checks.waits.start_copy(is_load));
        let load = Action::Load { bytes, signed: false, part: RegisterPart::Whole };
        self.for_each_lane(|executor, lane| {
            let base = executor.wave.registers.uniform(base, ValueType::B64).defined("the address")?;
            let global = base.wrapping_add(executor.vector_address(instruction, in_global, lane)?);
            let global = Location::Global(global.wrapping_add_signed(offset.into()));
            let lds = executor.wave.registers.lane(in_lds, lane).defined("the address in LDS")? as u32;
            let lds = lds.wrapping_add_signed(offset);
            if !is_load {
                let data = executor.transfer(load, Location::Lds(lds), Shadowed::default())?;
                return executor.transfer(action, global, data).map(drop);
            }
            // Triton masks a lane with an address beyond all LDS, for which nothing is loaded.
            if lds >= executor.dispatch.code.target.processor.lds_bytes {
                return Ok(());
            }
            let data = executor.transfer(load, global, Shadowed::default())?;
            executor.write_pending(lds, bytes, data, sequence.map(Sequence::Asynchronous))
        })
    }

    /// Executes `s_wait_asynccnt`.
    pub fn wait_for_copies(&mut self, count: u16) {
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.wait_for_copies(count);
            self.retire_lds_loads();
        }
    }

    /// Writes loaded data to LDS. With the checks on, the load has a number, and is pending until it is waited for.
    fn write_pending(&mut self, address: u32, bytes: u32, data: Shadowed<u128>, sequence: Option<Sequence>) -> Checked {
        self.transfer(Action::Store { bytes, part: RegisterPart::Whole }, Location::Lds(address), data)?;
        let Some(sequence) = sequence else { return Ok(()) };
        let wave = self.wave.index;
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
            let is_done = |load: &PendingLdsLoad| match load.sequence {
                Sequence::VectorMemory(number) => checks.waits.is_vector_memory_done(number),
                Sequence::Asynchronous(number) => checks.waits.is_copy_done(number),
            };
            self.pending_lds_loads.retain(|load| load.wave != self.wave.index || !is_done(load));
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
