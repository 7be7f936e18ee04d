//! SMEM instructions. They ignore up to two low bits of an address, so that it is never misaligned.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Instruction, Operand, ValueType};

use super::buffer::BufferResource;
use super::offset_scale;
use crate::access::{Action, Location};
use crate::errata::check_scalar_replay;
use crate::execute::Executor;
use crate::fault::{Checked, not_supported};
use crate::registers::real_register;
use crate::shadow::Shadowed;

impl Executor<'_, '_> {
    pub(super) fn access_scalar(&mut self, instruction: &Instruction, action: Action) -> Checked {
        match (instruction.opcode, action) {
            (SMemtime | SMemrealtime, _) => self.set_result(instruction, Shadowed::clean(self.wave.clock)),
            (SDcacheInv | SDcacheInvVol | SDcacheWb | SDcacheWbVol | SDcacheDiscard | SDcacheDiscardX2, _) => {}
            (SGetWaveidInWorkgroup, _) => self.set_result(instruction, Shadowed::clean(self.wave.index.into())),
            (
                SGl1Inv | SPrefetchInst | SPrefetchInstPcRel | SPrefetchData | SPrefetchDataPcRel | SBufferPrefetchData,
                _,
            ) => {}
            (_, Action::Load { bytes: bytes @ ..4, signed, .. }) => {
                self.load_part_of_dword(instruction, bytes, signed)?
            }
            (_, Action::Load { bytes, .. }) => {
                let (address, room) = self.scalar_address(instruction, 0, 4)?;
                if self.dispatch.is_strict {
                    self.go_on(check_scalar_replay(instruction, address, bytes, &self.dispatch.code.target));
                }
                self.record_access(Location::Global(address), bytes);
                let mut dwords = [Shadowed::default(); 16];
                let in_range = &mut dwords[..(u64::from(bytes).min(room) / 4) as usize];
                if !in_range.is_empty() {
                    self.read_scalar(address, 1, in_range);
                }
                let indices = real_register(instruction.defs[0]).into_iter().flat_map(|register| register.indices());
                for (index, dword) in indices.zip(dwords) {
                    self.wave.registers.set_dword(index, dword);
                }
            }
            (_, Action::Store { bytes, .. } | Action::Atomic { bytes, .. }) => {
                let (address, room) = self.scalar_address(instruction, 1, 4)?;
                let location = if room >= bytes.into() { Location::Global(address) } else { Location::Nowhere };
                let indices = instruction.uses[0].register().into_iter().flat_map(|register| register.indices());
                let data = indices
                    .rev()
                    .fold(0, |data, index| data << 32 | u128::from(self.wave.registers.dword(index).value));
                let old = self.transfer(action, location, Shadowed::clean(data))?;
                self.set_result(instruction, old.map(|bits| bits as u64));
            }
            (opcode, _) => return not_supported(opcode.info().mnemonic),
        }
        Ok(())
    }

    fn load_part_of_dword(&mut self, instruction: &Instruction, bytes: u32, signed: bool) -> Checked {
        let (address, room) = self.scalar_address(instruction, 0, bytes.into())?;
        self.record_access(Location::Global(address), bytes);
        let mut dword = [Shadowed::default()];
        if room >= bytes.into() {
            self.read_scalar(address, bytes, &mut dword);
        }
        let unused = 32 - 8 * bytes;
        let top = dword[0].map(|bits| bits << (32 - 8 * (bytes + address as u32 % 4)));
        let extended = top.map(|bits| if signed { (bits as i32 >> unused) as u32 } else { bits >> unused });
        self.set_result(instruction, extended.map(u64::from));
        Ok(())
    }

    /// Computes the address whose base is use `position`. Also gives how many bytes from there on are in range.
    fn scalar_address(&self, instruction: &Instruction, position: usize, alignment: u64) -> Checked<(u64, u64)> {
        let aligned = |address: u64| address & !(alignment - 1);
        let registers = &self.wave.registers;
        let base = instruction.uses[position];
        let offset = registers.uniform(instruction.uses[position + 1], ValueType::B32).defined("the address")?;
        let offset = offset * offset_scale(instruction);
        let offset = aligned(offset.wrapping_add_signed(instruction.modifiers.offset.into()));
        if matches!(base, Operand::Register(register) if register.dwords == 4) {
            let resource = BufferResource::read(registers, base, &self.dispatch.code.target)?;
            let size = resource.records * u64::from(resource.stride.max(1));
            return Ok((aligned(resource.base).wrapping_add(offset), size.saturating_sub(offset)));
        }
        let base = registers.uniform(base, ValueType::B64).defined("the address")?;
        Ok((aligned(base).wrapping_add(offset), u64::MAX))
    }
}
