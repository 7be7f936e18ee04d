//! Executes memory instructions. Each format turns a lane's operands into a [`Location`]; what happens there is shared.
//!
//! An access takes effect at once. It is for the checks to see that the code waits for its result.

mod buffer;
mod fast_path;
mod flat;
mod image;
mod lds;
mod lds_dma;
mod races;
mod scalar;

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use wavesmith_isa::{Flags, Format, Instruction, Operand, Register, RegisterPart, Setting, ValueType};

use super::Executor;
use crate::access::{Action, Atomic, Direction, Location, MemoryKind};
use crate::code::Decoded;
use crate::fault::{Checked, FaultKind, fault, in_lane, not_supported, warn_if};
use crate::memory::require_fresh;
use crate::registers::real_register;
use crate::row::lanes;
use crate::shadow::{PoisonFill, Shadowed, ShadowedMemory, byte_mask};
use crate::wave::State;
pub use lds_dma::PendingLdsLoad;

/// The addresses at which the kernels of AMD's Tensile read LDS on purpose, since hardware gives zero out of range.
const ZERO_READS: std::ops::Range<u32> = 0xf0_0000..0xf1_0000;

impl Executor<'_, '_> {
    pub fn execute_access(&mut self, decoded: &Decoded, action: Action) -> Checked {
        let (instruction, format) = (&decoded.instruction, decoded.instruction.opcode.format());
        // The result may overwrite the operands.
        let question = decoded.is_poll.then(|| self.hash_first_lane(&instruction.uses));
        let kind = match format {
            Format::Smem => self.access_scalar(instruction, action).map(|()| MemoryKind::Scalar)?,
            Format::Ds => self.access_lds(instruction, action).map(|()| MemoryKind::Lds)?,
            // These control caches, and the emulator has none.
            Format::Global if instruction.opcode.info().uses.is_empty() => MemoryKind::Memory,
            Format::Mubuf if instruction.opcode.info().uses.is_empty() => return Ok(()),
            Format::Flat | Format::Global | Format::Scratch => self.access_flat(instruction, action)?,
            Format::Mimg => self.access_image(instruction, decoded.addresses, action).map(|()| MemoryKind::Memory)?,
            _ => self.access_buffer(instruction, action).map(|()| MemoryKind::Memory)?,
        };
        if let (Some(races), Some(result)) = (&mut self.races, instruction.defs[0].register()) {
            match (action, format) {
                (Action::Atomic { .. }, _) => races.excuse(self.wave.index),
                (_, Format::Ds | Format::Flat) => races.await_use(self.wave.index, self.wave.current, result),
                _ => {}
            }
        }
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.start_access(instruction, action, kind);
        }
        if let Some(question) = question
            && self.wave.polls.note(question ^ self.hash_first_lane(&instruction.defs).rotate_left(1))
        {
            self.wave.state = State::Waiting;
        }
        Ok(())
    }

    /// A hash of the program counter, and of what the first active lane has in these operands.
    fn hash_first_lane(&self, operands: &[Operand]) -> u64 {
        let registers = &self.wave.registers;
        let lane = lanes(registers.exec()).next().unwrap_or(0);
        let mut hasher = FxHasher::default();
        self.wave.current.hash(&mut hasher);
        for register in operands.iter().filter_map(|operand| real_register(*operand)) {
            // The first two dwords of an operand tell one place or value from another well enough.
            let head = Operand::from(register.part(0, register.dwords.min(2)));
            if register.is_vector() {
                registers.lane(head, lane).value.hash(&mut hasher);
            } else {
                registers.uniform(head, ValueType::B64).value.hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Runs `access` for the active lanes, lowest first.
    #[inline]
    fn for_each_lane(&mut self, mut access: impl FnMut(&mut Self, usize) -> Checked) -> Checked {
        lanes(self.wave.registers.exec()).try_for_each(|lane| {
            if let Some(recorder) = &mut self.wave.recorder {
                recorder.lane = lane;
            }
            access(self, lane).map_err(in_lane(lane))
        })
    }

    /// Tells the timing model of an access, if the model is on.
    #[inline(always)]
    fn record_access(&mut self, location: Location, bytes: u32) {
        if let Some(recorder) = &mut self.wave.recorder {
            recorder.record(location, bytes);
        }
    }

    /// Carries out one lane's load, store or atomic. `data` holds an atomic's second operand above its first.
    #[inline]
    fn transfer(&mut self, action: Action, location: Location, data: Shadowed<u128>) -> Checked<Shadowed<u128>> {
        if let Location::Lds(address) = location {
            let fits = |bytes: u32| address.saturating_add(bytes) <= self.dispatch.packet.group_segment_size;
            match action {
                Action::Load { bytes, .. } if fits(bytes) => self.note_lds_read(address, bytes)?,
                Action::Store { bytes, part } if fits(bytes) => self.note_lds_write(
                    address,
                    bytes,
                    data.value >> if part == RegisterPart::HighHalf { 16 } else { 0 },
                )?,
                _ => {}
            }
        }
        match action {
            Action::Load { bytes, signed: false, .. } => self.read(location, bytes),
            Action::Load { bytes, .. } => {
                let unused = 128 - 8 * bytes;
                Ok(self.read(location, bytes)?.map(|bits| ((bits << unused) as i128 >> unused) as u128))
            }
            Action::Store { bytes, part } => {
                let data = if part == RegisterPart::HighHalf { data.map(|bits| bits >> 16) } else { data };
                self.write(location, bytes, data).map(|()| data)
            }
            Action::Atomic { operation, bytes } => self.update(location, operation, bytes, data),
            Action::Formatted { .. } | Action::Other => not_supported("this instruction"),
        }
    }

    /// Loads whole dwords into one lane of `register`, or stores them from it. This is faster than `transfer`.
    #[inline(always)]
    fn move_dwords(&mut self, direction: Direction, location: Location, register: Register, lane: usize) -> Checked {
        let is_load = direction == Direction::Load;
        let bytes = 4 * u32::from(register.dwords);
        let (memory, address) = match location {
            Location::Lds(address) if address.saturating_add(bytes) <= self.dispatch.packet.group_segment_size => {
                if self.races.is_some() {
                    if is_load {
                        self.note_lds_read(address, bytes)?;
                    } else {
                        self.note_lds_write(address, bytes, self.wave.registers.lane(register.into(), lane).value)?;
                    }
                }
                (&mut *self.lds, address)
            }
            Location::Scratch { lane, offset } if offset.saturating_add(bytes) <= self.dispatch.scratch_bytes => {
                (&mut self.wave.scratch[lane], offset)
            }
            _ if is_load => {
                return self
                    .read(location, bytes)
                    .map(|data| self.wave.registers.set_lane(register.into(), lane, data));
            }
            _ => return self.write(location, bytes, self.wave.registers.lane(register.into(), lane)),
        };
        let Shadowed { value: values, poison } = memory.dwords(address);
        let registers = &mut self.wave.registers;
        for (offset, (value, poison)) in values.iter_mut().zip(poison).enumerate().take(register.dwords.into()) {
            if is_load {
                let data = Shadowed { value: *value, poison: *poison }.map(u32::from_le_bytes);
                registers.set_element(register, offset, lane, data);
            } else {
                Shadowed { value: *value, poison: *poison } =
                    registers.element(register, offset, lane).map(u32::to_le_bytes);
            }
        }
        self.record_access(location, bytes);
        Ok(())
    }

    /// Puts what [`Executor::transfer`] gave in a lane's destination, if there is one.
    #[inline]
    fn deliver(&mut self, action: Action, instruction: &Instruction, lane: usize, data: Shadowed<u128>) -> Checked {
        if instruction.opcode.has(Flags::TO_LDS) {
            return self.deliver_to_lds(instruction, action, lane, data);
        }
        let registers = &mut self.wave.registers;
        let destination = instruction.defs[0];
        // Error correction clears the other half, so code that must run with it on or off cannot rely on that half.
        let other_half = || match self.dispatch.code.target.sramecc {
            Setting::Unsupported | Setting::Off => registers.lane(destination, lane),
            Setting::Any if self.dispatch.options.checks => Shadowed { value: 0, poison: u128::MAX },
            Setting::Any | Setting::On => Shadowed::default(),
        };
        let data = match action {
            Action::Load { part: RegisterPart::LowHalf, .. } => {
                other_half().join(data, |old, new| old & 0xffff_0000 | new & 0xffff)
            }
            Action::Load { part: RegisterPart::HighHalf, .. }
            | Action::Formatted { part: RegisterPart::HighHalf, .. } => {
                other_half().join(data, |old, new| old & 0xffff | new << 16)
            }
            _ => data,
        };
        registers.set_lane(destination, lane, data);
        Ok(())
    }

    /// Finds the memory and the address of a location in LDS or scratch. Gives `None` if it is out of bounds and the
    /// checks are off.
    #[inline]
    fn shadowed(&mut self, location: Location, bytes: u32, verb: &str) -> Checked<Option<(&mut ShadowedMemory, u32)>> {
        let checks = self.dispatch.options.checks;
        let (address, size, name) = match location {
            Location::Lds(address) => (address, self.dispatch.packet.group_segment_size, "LDS"),
            Location::Scratch { offset, .. } => (offset, self.dispatch.scratch_bytes, "the work-item's scratch"),
            Location::Global(_) | Location::Nowhere => return Ok(None),
        };
        if address.saturating_add(bytes) <= size {
            let memory = match location {
                Location::Scratch { lane, .. } => self.wave.scratch.get_mut(lane),
                _ => Some(&mut *self.lds),
            };
            return Ok(memory.map(|memory| (memory, address)));
        }
        let offset = address as i32;
        let message =
            format_args!("out of bounds: {verb} of {bytes} bytes at offset {offset} of {name}, which has {size} bytes");
        if checks {
            let is_deliberate = matches!(location, Location::Lds(_)) && verb == "read" && ZERO_READS.contains(&address);
            let report = warn_if(is_deliberate, fault(FaultKind::OutOfBounds, message));
            report.or_else(|fault| self.dispatch.pass_warning(fault, self.wave))?;
        }
        Ok(None)
    }

    #[inline]
    fn read(&mut self, location: Location, bytes: u32) -> Checked<Shadowed<u128>> {
        self.record_access(location, bytes);
        if let Location::Global(address) = location {
            return self.memory.read(address, bytes).map(Shadowed::clean);
        }
        Ok(self
            .shadowed(location, bytes, "read")?
            .map(|(memory, address)| memory.read(address, bytes))
            .unwrap_or_default())
    }

    /// Writes to a location. Global memory has no shadow, so poison that is stored there becomes plain junk.
    #[inline]
    fn write(&mut self, location: Location, bytes: u32, data: Shadowed<u128>) -> Checked {
        self.record_access(location, bytes);
        if let Location::Global(address) = location {
            require_fresh(data, bytes)?;
            return self.memory.write(address, bytes, data.value);
        }
        if let Some((memory, address)) = self.shadowed(location, bytes, "write")? {
            memory.write(address, bytes, data);
        }
        Ok(())
    }

    /// Applies an atomic operation, and gives the old value.
    fn update(
        &mut self,
        location: Location,
        operation: Atomic,
        bytes: u32,
        data: Shadowed<u128>,
    ) -> Checked<Shadowed<u128>> {
        let address = match location {
            Location::Global(address) => address,
            Location::Lds(offset) | Location::Scratch { offset, .. } => offset.into(),
            Location::Nowhere => 0,
        };
        if !address.is_multiple_of(bytes.into()) {
            return fault(
                FaultKind::Misaligned,
                format_args!("an atomic of {bytes} bytes at {address:#x} is not aligned"),
            );
        }
        let [first, second] = [0, 8 * bytes].map(|shift| data.map(|bits| (bits >> shift & byte_mask(bytes)) as u64));
        let changed = |old: u64, fill: PoisonFill| operation.apply(bytes, old, fill.of(first), fill.of(second));
        if let Location::Global(address) = location {
            self.record_access(location, bytes);
            let old = self.memory.update(address, bytes, |old| changed(old, PoisonFill::Actual))?;
            return Ok(Shadowed::clean(old.into()));
        }
        let old = self.read(location, bytes)?;
        let result = |fill: PoisonFill| changed(fill.of(old.map(|bits| bits as u64)), fill);
        let value = result(PoisonFill::Actual);
        let poison = PoisonFill::OTHERS.into_iter().fold(0, |poison, fill| poison | (result(fill) ^ value));
        self.write(location, bytes, Shadowed { value, poison }.map(u128::from)).map(|()| old)
    }

    /// Converts a swizzled address, in which the lanes' dwords are interleaved, to a location in one lane's scratch.
    #[inline]
    fn scratch_location(&self, address: u64, lane: usize) -> Checked<Location> {
        let offset = address.wrapping_sub(self.wave.scratch_address) as i64;
        let wave_size = self.dispatch.code.target.wave_size();
        let row = offset >> 2 >> wave_size.trailing_zeros();
        let owner = ((offset >> 2) as u32 & (wave_size - 1)) as usize;
        match i32::try_from(row * 4 + (offset & 3)) {
            Ok(offset) if owner == lane || !self.dispatch.options.checks => {
                Ok(Location::Scratch { lane: owner, offset: offset as u32 })
            }
            Ok(_) => {
                fault(FaultKind::OutOfBounds, format_args!("out of bounds: an access to the scratch of lane {owner}"))
            }
            Err(_) => {
                fault(FaultKind::OutOfBounds, format_args!("out of bounds: {address:#x} is not in the wave's scratch"))
            }
        }
    }
}

/// Reports a misaligned address, on a processor that would drop its low bits.
fn require_aligned(address: u64, alignment: u32, memory: &str) -> Checked {
    if address.is_multiple_of(alignment.into()) {
        return Ok(());
    }
    let message = format_args!("{address:#x} is not aligned to {alignment} bytes, as this processor needs in {memory}");
    fault(FaultKind::Misaligned, message)
}
