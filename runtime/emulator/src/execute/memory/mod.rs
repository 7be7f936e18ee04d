//! Executes memory instructions. Each format turns a lane's operands into a [`Location`]; what happens there is shared.
//!
//! An access takes effect at once. It is for the checks to see that the code waits for its result.

mod arrays;
mod buffer;
mod fast_path;
mod flat;
mod global;
mod global_races;
mod image;
mod image_address;
mod lds;
mod lds_dma;
mod races;
mod sampler;
mod scalar;

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;
use wavesmith_isa::{Flags, Format, Instruction, Operand, Register, RegisterPart, Semantics, Setting, ValueType};

use wavesmith_loader::Annotation;

use super::Executor;
use crate::access::{Action, Atomic, Direction, Location, MemoryKind};
use crate::code::Decoded;
use crate::fault::{Checked, FaultKind, fault, in_lane, not_supported, warn_if};
use crate::global_races::Load;
use crate::origin::{Origin, Source};
use crate::polling::is_coherent;
use crate::registers::real_register;
use crate::row::lanes;
use crate::shadow::{PoisonFill, Shadowed, ShadowedMemory, byte_mask};
use crate::wave::State;
use arrays::Array;
pub use lds_dma::PendingLdsLoad;

/// The addresses at which the kernels of AMD's Tensile read LDS on purpose, since hardware gives zero out of range.
const ZERO_READS: std::ops::Range<u32> = 0xf0_0000..0xf1_0000;

/// What the checks keep while one memory instruction executes.
#[derive(Default)]
pub struct AccessState<'a> {
    /// The lane whose turn it is, on the paths that take one at a time.
    pub lane: Option<usize>,
    is_known_atomic: bool,
    /// Whether the instruction has annotations, and no result. It matters only for an atomic update.
    is_silent_update: bool,
    /// Whether the instruction is atomic, or may be and passes the nearest cache as an atomic one would.
    is_atomic: bool,
    private_array: Option<Array<'a>>,
    pub has_reached_global: bool,
    /// What the instruction has read of global memory.
    load: Option<Rc<Load>>,
    /// The origin of the poison that it has loaded.
    pub loaded: Option<Origin>,
    /// The origin of the poison that it stores, once that has been looked for.
    pub stored: Option<Option<Origin>>,
}

impl Executor<'_, '_> {
    pub fn execute_access(&mut self, decoded: &Decoded, action: Action) -> Checked {
        let (instruction, format) = (&decoded.instruction, decoded.instruction.opcode.format());
        if self.dispatch.options.checks {
            let private_array = self.private_array(decoded);
            let is_known_atomic =
                matches!(action, Action::Atomic { .. }) || decoded.annotations().contains(&Annotation::Atomic);
            // A volatile flat access has no annotation either.
            let may_be_atomic = decoded.annotations.is_none() || format == Format::Flat;
            let is_atomic = is_known_atomic || may_be_atomic && is_coherent(instruction);
            let is_silent_update = decoded.annotations.is_some() && instruction.defs[0].is_off();
            self.access =
                AccessState { is_silent_update, is_known_atomic, is_atomic, private_array, ..AccessState::default() };
        }
        // The result may overwrite the operands.
        let question = decoded.is_poll.then(|| self.hash_first_lane(&instruction.uses));
        let kind = match format {
            Format::Smem => self.access_scalar(instruction, action).map(|()| MemoryKind::Scalar)?,
            Format::Ds => self.access_lds(decoded, action).map(|()| MemoryKind::Lds)?,
            // These control caches, and the emulator has none.
            Format::Global if instruction.opcode.info().uses.is_empty() => MemoryKind::Memory,
            Format::Mubuf if instruction.opcode.info().uses.is_empty() => return Ok(()),
            _ if instruction.opcode.is_vector_prefetch() => return Ok(()),
            Format::Tensor => return not_supported(instruction.opcode.info().mnemonic),
            Format::Global if instruction.opcode.has(Flags::ASYNCHRONOUS) => {
                return self.copy_asynchronously(instruction, action);
            }
            Format::Flat | Format::Global | Format::Scratch => self.access_flat(instruction, action)?,
            Format::Mimg => self.access_image(instruction, decoded.addresses, action).map(|()| MemoryKind::Memory)?,
            _ if instruction.resource_flags().is_empty() => {
                self.access_buffer(instruction, action).map(|()| MemoryKind::Memory)?
            }
            _ => {
                let data = instruction.defs[0].register().map(|all| all.part(0, all.dwords - 1));
                self.access_buffer(
                    &Instruction { defs: [data.map_or(Operand::Off, Operand::from), Operand::Off], ..*instruction },
                    action,
                )?;
                self.report_residency(instruction, instruction.defs[0]);
                MemoryKind::Memory
            }
        };
        self.access.lane = None;
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.start_access(instruction, action, kind);
            self.note_lds_result(decoded);
            self.note_global_result(decoded);
            self.check_lanes_after_barrier(action, kind);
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
            self.access.lane = Some(lane);
            let mut result = access(self, lane);
            if let Err(fault) = result {
                // The lanes before this one have had their effect, so only this one starts again.
                result = self.forgive_poison(in_lane(lane)(fault)).and_then(|()| access(self, lane));
            }
            result.map_err(in_lane(lane))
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
                Action::Load { bytes, .. } if fits(bytes) => self.note_lds_read(address, bytes),
                Action::Store { bytes, part } if fits(bytes) => self.note_lds_write(
                    address,
                    bytes,
                    data.value >> if part == RegisterPart::HighHalf { 16 } else { 0 },
                ),
                Action::Atomic { bytes, .. } if fits(bytes) => self.note_lds_update(address, bytes),
                _ => {}
            }
        }
        match action {
            Action::Load { bytes, signed: false, .. } => Ok(self.read(location, bytes)),
            Action::Load { bytes, .. } => {
                let unused = 128 - 8 * bytes;
                Ok(self.read(location, bytes).map(|bits| ((bits << unused) as i128 >> unused) as u128))
            }
            Action::Store { bytes, part } => {
                let data = if part == RegisterPart::HighHalf { data.map(|bits| bits >> 16) } else { data };
                self.write(location, bytes, data);
                Ok(data)
            }
            Action::Atomic { operation, bytes } => Ok(self.update(location, operation, bytes, data)),
            Action::Formatted { .. } | Action::Other => not_supported("this instruction"),
        }
    }

    /// Loads whole dwords into one lane of `register`, or stores them from it. This is faster than `transfer`.
    #[inline(always)]
    fn move_dwords(&mut self, direction: Direction, location: Location, register: Register, lane: usize) {
        let is_load = direction == Direction::Load;
        let bytes = 4 * u32::from(register.dwords);
        let (memory, address) = match location {
            Location::Lds(address) if address.saturating_add(bytes) <= self.dispatch.packet.group_segment_size => {
                if self.races.is_some() {
                    if is_load {
                        self.note_lds_read(address, bytes);
                    } else {
                        self.note_lds_write(address, bytes, self.wave.registers.lane(register.into(), lane).value);
                    }
                }
                (&mut *self.lds, address)
            }
            Location::Scratch { lane, offset } if offset.saturating_add(bytes) <= self.dispatch.scratch_bytes => {
                self.check_private_array(offset, bytes, direction);
                (&mut self.wave.scratch[lane], offset)
            }
            _ if is_load => {
                let data = self.read(location, bytes);
                return self.wave.registers.set_lane(register.into(), lane, data);
            }
            _ => return self.write(location, bytes, self.wave.registers.lane(register.into(), lane)),
        };
        let Shadowed { value: values, poison } = memory.dwords(address);
        let registers = &mut self.wave.registers;
        let mut first_poisoned = None;
        for (offset, (value, poison)) in values.iter_mut().zip(poison).enumerate().take(register.dwords.into()) {
            if is_load {
                let data = Shadowed { value: *value, poison: *poison }.map(u32::from_le_bytes);
                registers.set_element(register, offset, lane, data);
            } else {
                Shadowed { value: *value, poison: *poison } =
                    registers.element(register, offset, lane).map(u32::to_le_bytes);
            }
            if *poison != [0; 4] {
                first_poisoned.get_or_insert(4 * offset as u32);
            }
        }
        match first_poisoned {
            Some(skipped) if is_load => self.note_loaded_poison(location, skipped),
            Some(_) => self.note_stored_poison(location, bytes),
            None => {}
        }
        self.record_access(location, bytes);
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

    /// The memory of a location in LDS or scratch, and the address there.
    #[inline]
    fn shadowed(&mut self, location: Location) -> Option<(&mut ShadowedMemory, u32)> {
        match location {
            Location::Lds(address) => Some((self.lds, address)),
            Location::Scratch { lane, offset } => Some((self.wave.scratch.get_mut(lane)?, offset)),
            Location::Global(_) | Location::Nowhere => None,
        }
    }

    /// Like [`Executor::shadowed`], but gives `None` for an access that is out of bounds.
    #[inline]
    fn within_bounds(&mut self, location: Location, bytes: u32, way: Direction) -> Option<(&mut ShadowedMemory, u32)> {
        let (address, size, name) = match location {
            Location::Lds(address) => (address, self.dispatch.packet.group_segment_size, "LDS"),
            Location::Scratch { offset, .. } => (offset, self.dispatch.scratch_bytes, "the work-item's scratch"),
            Location::Global(_) | Location::Nowhere => return None,
        };
        let is_lds = matches!(location, Location::Lds(_));
        if address.saturating_add(bytes) <= size {
            if !is_lds {
                self.check_private_array(address, bytes, way);
            }
            return self.shadowed(location);
        }
        if self.dispatch.options.checks && self.is_new(FaultKind::OutOfBounds) {
            let (verb, offset) = (way.verb(), address as i32);
            let place = format_args!("offset {offset} of {name}, which has {size} bytes");
            let report =
                fault(FaultKind::OutOfBounds, format_args!("out of bounds: {verb} of {bytes} bytes at {place}"));
            self.go_on(warn_if(is_lds && way == Direction::Load && ZERO_READS.contains(&address), report));
        }
        None
    }

    /// Keeps the origin of the poison that a load has found, `skipped` bytes into a location in LDS or scratch.
    #[cold]
    fn note_loaded_poison(&mut self, location: Location, skipped: u32) {
        let instruction = self.wave.current;
        let Some((memory, address)) = self.shadowed(location) else { return };
        let address = address + skipped;
        let source = if matches!(location, Location::Lds(_)) { Source::Lds(address) } else { Source::Scratch(address) };
        let origin = memory.origin(address).unwrap_or(Origin::new(source, instruction));
        self.access.loaded.get_or_insert(origin);
    }

    #[cold]
    fn note_stored_poison(&mut self, location: Location, bytes: u32) {
        let origin = self.origin_of_stored_data();
        if let Some((memory, address)) = self.shadowed(location) {
            memory.set_origin(address, bytes, origin);
        }
    }

    /// Reads from a location. Out of bounds, that gives zero.
    #[inline]
    fn read(&mut self, location: Location, bytes: u32) -> Shadowed<u128> {
        self.record_access(location, bytes);
        if let Location::Global(address) = location {
            return self.read_global(address, bytes);
        }
        let found = self.within_bounds(location, bytes, Direction::Load);
        let data = found.map(|(memory, address)| memory.read(address, bytes)).unwrap_or_default();
        if data.poison != 0 {
            self.note_loaded_poison(location, data.poison.trailing_zeros() / 8);
        }
        data
    }

    /// Writes to a location. Out of bounds, that is dropped.
    #[inline]
    fn write(&mut self, location: Location, bytes: u32, data: Shadowed<u128>) {
        self.record_access(location, bytes);
        if let Location::Global(address) = location {
            return self.write_global(address, bytes, data);
        }
        if let Some((memory, address)) = self.within_bounds(location, bytes, Direction::Store) {
            memory.write(address, bytes, data);
            if data.poison & byte_mask(bytes) != 0 {
                self.note_stored_poison(location, bytes);
            }
        }
    }

    /// Applies an atomic operation, and gives the old value. One that is not aligned is dropped.
    fn update(&mut self, location: Location, operation: Atomic, bytes: u32, data: Shadowed<u128>) -> Shadowed<u128> {
        let address = match location {
            Location::Global(address) => address,
            Location::Lds(offset) | Location::Scratch { offset, .. } => offset.into(),
            Location::Nowhere => 0,
        };
        if !address.is_multiple_of(bytes.into()) {
            let message = format_args!("an atomic of {bytes} bytes at {address:#x} is not aligned");
            self.go_on(fault(FaultKind::Misaligned, message));
            return Shadowed::default();
        }
        let [first, second] = [0, 8 * bytes].map(|shift| data.map(|bits| (bits >> shift & byte_mask(bytes)) as u64));
        let changed = |old: u64, fill: PoisonFill| operation.apply(bytes, old, fill.of(first), fill.of(second));
        let new_value = |old: Shadowed<u64>| {
            let value = changed(old.value, PoisonFill::Actual);
            if old.poison | first.poison | second.poison == 0 {
                return Shadowed::clean(value);
            }
            let differences = PoisonFill::OTHERS.map(|fill| changed(fill.of(old), fill) ^ value);
            Shadowed { value, poison: differences.into_iter().fold(0, |all, bits| all | bits) }
        };
        if let Location::Global(address) = location {
            self.record_access(location, bytes);
            return Shadowed::clean(self.update_global(address, bytes, new_value).into());
        }
        let old = self.read(location, bytes);
        self.write(location, bytes, new_value(old.map(|bits| bits as u64)).map(u128::from));
        old
    }

    /// Converts a swizzled address, in which the lanes' dwords are interleaved, to a location in one lane's scratch.
    #[inline]
    fn scratch_location(&mut self, address: u64, lane: usize) -> Location {
        let offset = address.wrapping_sub(self.wave.scratch_address) as i64;
        let wave_size = self.dispatch.code.target.wave_size();
        let row = offset >> 2 >> wave_size.trailing_zeros();
        let owner = ((offset >> 2) as u32 & (wave_size - 1)) as usize;
        let message = match i32::try_from(row * 4 + (offset & 3)) {
            Ok(offset) if owner == lane || !self.dispatch.options.checks => {
                return Location::Scratch { lane: owner, offset: offset as u32 };
            }
            Ok(_) => format!("out of bounds: an access to the scratch of lane {owner}"),
            Err(_) => format!("out of bounds: {address:#x} is not in the wave's scratch"),
        };
        self.go_on(fault(FaultKind::OutOfBounds, message));
        Location::Nowhere
    }
}

/// What an offset in a register is multiplied by: with `scale_offset`, the size of the access.
fn offset_scale(instruction: &Instruction) -> u64 {
    match instruction.opcode.semantics() {
        _ if !instruction.modifiers.scale_offset => 1,
        Semantics::Load { bytes, .. } | Semantics::Store { bytes, .. } | Semantics::Atomic { bytes, .. } => {
            bytes.into()
        }
        _ => instruction.defs[0].register().map_or(1, |result| 4 * u64::from(result.dwords)),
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
