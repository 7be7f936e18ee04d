//! FLAT, GLOBAL and SCRATCH instructions.

use wavesmith_isa::{Features, Flags, Format, Generation, Instruction, Opcode, Operand, Register, ValueType};

use super::offset_scale;
use crate::FLAT_SCRATCH_BASE;
use crate::access::{Action, Location, MemoryKind, swizzled};
use crate::dispatch::HIDDEN_SCRATCH_BASE;
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, fault, not_supported};
use crate::{PRIVATE_APERTURE, SHARED_APERTURE};

impl Executor<'_, '_> {
    pub(super) fn access_flat(&mut self, instruction: &Instruction, action: Action) -> Checked<MemoryKind> {
        let info = instruction.opcode.info();
        if action == Action::Other {
            return not_supported(info.mnemonic);
        }
        // The `addtid` instructions have no vector address: each lane accesses the dword with its own number.
        let is_addtid = matches!(instruction.opcode, Opcode::GlobalLoadDwordAddtid | Opcode::GlobalStoreDwordAddtid);
        let data =
            if info.flags.contains(Flags::LOAD) { Operand::Off } else { instruction.uses[usize::from(!is_addtid)] };
        let base = instruction.uses[info.uses.len() - 1];
        let (base_operand, base) = (base, self.wave.registers.uniform(base, ValueType::B64));
        if !is_addtid
            && !self.loses_flat_offset(instruction)
            && self.try_global(instruction, action, base, if data.is_off() { instruction.defs[0] } else { data })
        {
            return Ok(MemoryKind::Memory);
        }
        let mut reached_lds = false;
        let mut reached_scratch = false;
        let mut reached_global = false;
        self.for_each_lane(|executor, lane| {
            let registers = &executor.wave.registers;
            let vector_part = if is_addtid {
                4 * lane as u64
            } else {
                executor.vector_address(instruction, instruction.uses[0], lane)?
            };
            let address =
                registers.uniform(base_operand, ValueType::B64).defined("the address")?.wrapping_add(vector_part);
            let location = executor.flat_location(info.format, address, instruction.modifiers.offset, lane)?;
            if executor.dispatch.options.checks {
                executor.go_on(executor.check_flat_address(instruction, action, [vector_part, base.value], location));
            }
            match location {
                Location::Lds(_) => reached_lds = true,
                // The two dwords of a 64-bit value lie apart in scratch, so compilers test for the private aperture
                // before such an atomic.
                Location::Scratch { .. }
                    if matches!(action, Action::Atomic { bytes: 8, .. })
                        && !executor.dispatch.code.target.has(Features::GLOBAL_SCRATCH) =>
                {
                    return fault(FaultKind::IllegalInstruction, "a 64-bit flat atomic does not work on scratch");
                }
                Location::Scratch { .. } => reached_scratch = true,
                _ => reached_global = true,
            }
            let result = executor.transfer(action, location, executor.wave.registers.lane(data, lane))?;
            executor.deliver(action, instruction, lane, result)
        })?;
        Ok(match (reached_lds, reached_scratch, reached_global) {
            (false, false, _) => MemoryKind::Memory,
            (false, true, _) => MemoryKind::Scratch,
            (true, false, false) => MemoryKind::Lds,
            (true, ..) => MemoryKind::LdsAndMemory,
        })
    }

    /// A lane's part of an address: a pointer, or an offset that some processors scale and take as signed.
    pub(super) fn vector_address(&self, instruction: &Instruction, operand: Operand, lane: usize) -> Checked<u64> {
        let bits = self.wave.registers.lane(operand, lane).defined("the address")? as u64;
        let is_offset = operand.register().is_some_and(|register| register.dwords == 1);
        if is_offset && self.dispatch.code.target.has(Features::SCALED_ADDRESSES) {
            return Ok((bits as i32 as u64).wrapping_mul(offset_scale(instruction)));
        }
        Ok(bits)
    }

    /// Finds the scratch that a flat address of CDNA 5 names, if it has the top six bits of the wave's base.
    fn global_scratch_location(&mut self, address: u64, offset: i32) -> Option<Location> {
        const LANE_SHIFT: u32 = 52;
        if !self.dispatch.code.target.has(Features::GLOBAL_SCRATCH) || (address ^ FLAT_SCRATCH_BASE) >> 58 != 0 {
            return None;
        }
        let relative = address.wrapping_add_signed(offset.into()).wrapping_sub(FLAT_SCRATCH_BASE);
        let (lane, offset) = ((relative >> LANE_SHIFT) as usize, relative & ((1 << LANE_SHIFT) - 1));
        if lane < self.wave.registers.wave_size()
            && let Ok(offset) = u32::try_from(offset)
        {
            return Some(Location::Scratch { lane, offset });
        }
        self.go_on(fault(
            FaultKind::OutOfBounds,
            format_args!("out of bounds: {address:#x} is not in the wave's scratch"),
        ));
        Some(Location::Nowhere)
    }

    /// Whether the instruction triggers `Features::FLAT_OFFSET_BUG` when it reaches global memory.
    #[inline(always)]
    fn loses_flat_offset(&self, instruction: &Instruction) -> bool {
        self.dispatch.code.target.has(Features::FLAT_OFFSET_BUG)
            && instruction.opcode.format() == Format::Flat
            && instruction.modifiers.offset != 0
    }

    /// Reports the addresses that some RDNA processors get wrong. `parts` holds the vector and the scalar part of the
    /// address.
    #[inline]
    fn check_flat_address(
        &self,
        instruction: &Instruction,
        action: Action,
        parts: [u64; 2],
        location: Location,
    ) -> Checked {
        let target = &self.dispatch.code.target;
        let offset = instruction.modifiers.offset;
        let is_unsigned = matches!(target.generation(), Generation::Gfx10 | Generation::Gfx11);
        let is_scratch = instruction.opcode.format() == Format::Scratch;
        let has_both_parts =
            || !instruction.uses[0].is_off() && !instruction.uses[instruction.opcode.info().uses.len() - 1].is_off();
        let carries = || parts[0] % 4 + parts[1].wrapping_add_signed(offset.into()) % 4 >= 4;
        let cause = match (location, action) {
            (Location::Global(_), _) if self.loses_flat_offset(instruction) => {
                "ignores the offset of a flat access of global memory"
            }
            (Location::Lds(address), Action::Load { bytes, .. } | Action::Store { bytes, .. }) => {
                return self.require_aligned_in_wgp_mode(address, bytes);
            }
            _ if is_scratch && is_unsigned && parts.iter().any(|&part| (part as i32) < 0) => {
                "takes no negative part of a scratch address"
            }
            _ if is_scratch && target.has(Features::SCRATCH_CARRY_BUG) && has_both_parts() && carries() => {
                "loses a carry out of the two lowest bits of the parts of a scratch address"
            }
            _ => return Ok(()),
        };
        fault(FaultKind::OutOfBounds, format_args!("a wrong address: this processor {cause}"))
    }

    /// Finds where an address leads. The hardware chooses the aperture before it adds the offset.
    #[inline]
    fn flat_location(&mut self, format: Format, address: u64, offset: i32, lane: usize) -> Checked<Location> {
        let is_in = |aperture: u64| format == Format::Flat && address >> 32 == aperture >> 32;
        let segment_address = (address as u32).wrapping_add_signed(offset);
        if is_in(SHARED_APERTURE) {
            Ok(Location::Lds(segment_address))
        } else if format == Format::Flat
            && let Some(location) = self.global_scratch_location(address, offset)
        {
            Ok(location)
        } else if is_in(PRIVATE_APERTURE) || format == Format::Scratch {
            let target = &self.dispatch.code.target;
            let base = if target.generation() >= Generation::Gfx10 {
                self.wave.scratch_base
            } else {
                self.wave.registers.scalar(Register::FLAT_SCRATCH)
            };
            let base = base.defined("the address, through flat_scratch,")?;
            // Before gfx9 the halves are a work-item's size, and the wave's offset in units of 256 bytes.
            let is_pointer = target.has(Features::FLAT_SCRATCH_IS_POINTER);
            let base = if is_pointer { base } else { HIDDEN_SCRATCH_BASE + (base >> 32 << 8) };
            let address = base.wrapping_add(swizzled(segment_address.into(), lane as u32, target.wave_size()));
            Ok(self.scratch_location(address, lane))
        } else {
            Ok(Location::Global(address.wrapping_add_signed(offset.into())))
        }
    }
}
