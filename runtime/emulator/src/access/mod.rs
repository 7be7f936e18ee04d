//! Memory instructions. Each format turns a lane's operands into a [`Location`]; what happens there is shared.
//!
//! An access takes effect at once. That its result must be waited for is the business of the checks.

mod action;
mod atomic;
mod buffer;
mod direct;
mod flat;
mod image;
mod lds;
mod scalar;
mod texel;
mod whole_wave;

use super::code::Step;
use super::fault::{Checked, FaultKind, fault, in_lane};
use super::row::lanes;
use super::shadow::{Shadowed, ShadowedMemory, Trial, byte_mask};
use super::wave::Machine;
pub(super) use action::Action;
use atomic::Atomic;
pub(super) use direct::InFlight;
use wavesmith_isa::{Flags, Format, Instruction, Register, RegisterPart, Setting};

#[derive(Clone, Copy)]
pub(super) enum Location {
    Global(u64),
    Lds(u32),
    Scratch {
        lane: usize,
        offset: u32,
    },
    /// Out of a resource's range: reads zero and drops writes.
    Nowhere,
}

/// Where the lanes of one instruction went, which decides the counters that tell when it has finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Scalar,
    Lds,
    Memory,
    /// A flat access of scratch, and perhaps of global memory.
    Scratch,
    LdsAndMemory,
}

impl Machine<'_> {
    pub fn execute_access(&mut self, step: &Step, action: Action) -> Checked {
        let (instruction, format) = (&step.instruction, step.instruction.opcode.format());
        let reach = match format {
            Format::Smem => self.access_scalar(instruction, action).map(|()| Reach::Scalar)?,
            Format::Ds => self.access_lds(instruction, action).map(|()| Reach::Lds)?,
            // Cache control, and there is no cache.
            Format::Global if instruction.opcode.info().uses.is_empty() => Reach::Memory,
            Format::Mubuf if instruction.opcode.info().uses.is_empty() => return Ok(()),
            Format::Flat | Format::Global | Format::Scratch => self.access_flat(instruction, action)?,
            Format::Mimg => self.access_image(instruction, step.addresses, action).map(|()| Reach::Memory)?,
            _ => self.access_buffer(instruction, action).map(|()| Reach::Memory)?,
        };
        if let (Some(races), Some(result)) = (&mut self.races, instruction.defs[0].register()) {
            match (action, format) {
                (Action::Atomic { .. }, _) => races.excuse(self.wave.index),
                (_, Format::Ds | Format::Flat) => races.await_use(self.wave.index, self.wave.current, result),
                _ => {}
            }
        }
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.start_access(instruction, reach);
        }
        Ok(())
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

    /// Tells the timing model, if it is on.
    #[inline(always)]
    fn note_touch(&mut self, location: Location, bytes: u32) {
        if let Some(recorder) = &mut self.wave.recorder {
            recorder.touch(location, bytes);
        }
    }

    /// One lane's load, store or atomic. `data` holds an atomic's second operand above its first.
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
            Action::Formatted { .. } | Action::Other => super::fault::not_supported("this instruction"),
        }
    }

    /// One lane's load into `register`, or store from it, of whole dwords, with none of the generality.
    #[inline(always)]
    fn move_dwords(&mut self, is_load: bool, location: Location, register: Register, lane: usize) -> Checked {
        let bytes = 4 * u32::from(register.dwords);
        let (memory, address) = match location {
            Location::Lds(address) if address.saturating_add(bytes) <= self.dispatch.packet.group_segment_size => {
                match is_load {
                    _ if self.races.is_none() => {}
                    true => self.note_lds_read(address, bytes)?,
                    false => {
                        self.note_lds_write(address, bytes, self.wave.registers.lane(register.into(), lane).value)?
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
        self.note_touch(location, bytes);
        Ok(())
    }

    /// Puts what [`Machine::transfer`] gave in a lane's destination, if there is one.
    #[inline]
    fn deliver(&mut self, action: Action, instruction: &Instruction, lane: usize, data: Shadowed<u128>) -> Checked {
        if instruction.opcode.has(Flags::TO_LDS) {
            return self.deliver_to_lds(instruction, action, lane, data);
        }
        let (registers, destination) = (&mut self.wave.registers, instruction.defs[0]);
        // Error correction clears the other half; code that must run with it on or off can count on nothing.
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

    /// The memory and address of a place in LDS or scratch; `None` if it is out of bounds and the checks are off.
    #[inline]
    fn shadowed(&mut self, location: Location, bytes: u32, verb: &str) -> Checked<Option<(&mut ShadowedMemory, u32)>> {
        let checks = self.dispatch.options.checks;
        let (memory, address, size, name) = match location {
            Location::Lds(address) => (Some(&mut *self.lds), address, self.dispatch.packet.group_segment_size, "LDS"),
            Location::Scratch { lane, offset } => {
                (self.wave.scratch.get_mut(lane), offset, self.dispatch.scratch_bytes, "the work-item's scratch")
            }
            Location::Global(_) | Location::Nowhere => return Ok(None),
        };
        if address.saturating_add(bytes) <= size {
            return Ok(memory.map(|memory| (memory, address)));
        }
        let offset = address as i32;
        let message =
            format_args!("out of bounds: {verb} of {bytes} bytes at offset {offset} of {name}, which has {size} bytes");
        if checks { fault(FaultKind::OutOfBounds, message) } else { Ok(None) }
    }

    #[inline]
    fn read(&mut self, location: Location, bytes: u32) -> Checked<Shadowed<u128>> {
        self.note_touch(location, bytes);
        if let Location::Global(address) = location {
            return self.dispatch.memory.read(address, bytes).map(Shadowed::clean);
        }
        Ok(self
            .shadowed(location, bytes, "read")?
            .map(|(memory, address)| memory.read(address, bytes))
            .unwrap_or_default())
    }

    /// Global memory has no shadow: poison stored there is just junk.
    #[inline]
    fn write(&mut self, location: Location, bytes: u32, data: Shadowed<u128>) -> Checked {
        self.note_touch(location, bytes);
        if let Location::Global(address) = location {
            super::memory::require_fresh(data, bytes)?;
            return self.dispatch.memory.write(address, bytes, data.value);
        }
        if let Some((memory, address)) = self.shadowed(location, bytes, "write")? {
            memory.write(address, bytes, data);
        }
        Ok(())
    }

    /// Gives the old value.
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
        let changed = |old: u64, trial: Trial| operation.apply(bytes, old, trial.of(first), trial.of(second));
        if let Location::Global(address) = location {
            self.note_touch(location, bytes);
            let old = self.dispatch.memory.update(address, bytes, |old| changed(old, Trial::Actual))?;
            return Ok(Shadowed::clean(old.into()));
        }
        let old = self.read(location, bytes)?;
        let result = |trial: Trial| changed(trial.of(old.map(|bits| bits as u64)), trial);
        let value = result(Trial::Actual);
        let poison = Trial::OTHERS.into_iter().fold(0, |poison, trial| poison | (result(trial) ^ value));
        self.write(location, bytes, Shadowed { value, poison }.map(u128::from)).map(|()| old)
    }

    /// The place in scratch that a swizzled address means: dwords of the lanes lie side by side.
    #[inline]
    fn scratch_location(&self, address: u64, lane: usize) -> Checked<Location> {
        let offset = address.wrapping_sub(self.wave.scratch_address) as i64;
        let wave_size = self.dispatch.code.target.wave_size();
        let (row, owner) =
            (offset >> 2 >> wave_size.trailing_zeros(), ((offset >> 2) as u32 & (wave_size - 1)) as usize);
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

/// For processors that drop an address's low bits instead of following them.
fn require_aligned(address: u64, alignment: u32, memory: &str) -> Checked {
    if address.is_multiple_of(alignment.into()) {
        return Ok(());
    }
    let message = format_args!("{address:#x} is not aligned to {alignment} bytes, as this processor needs in {memory}");
    fault(FaultKind::Misaligned, message)
}

/// Where a lane's byte lies in swizzled memory with elements of a dword.
pub(super) fn swizzled(offset: u64, index: u32, index_stride: u32) -> u64 {
    offset / 4 * u64::from(4 * index_stride) + u64::from(index * 4) + offset % 4
}
