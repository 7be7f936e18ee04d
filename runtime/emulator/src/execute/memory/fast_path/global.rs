//! Loads and stores whose lanes all lie in one allocation of global memory.

use wavesmith_isa::{Flags, Format, Instruction, Operand};

use super::{contiguous_lanes, lane_of, set_lane_of, with_size};
use crate::access::Action;
use crate::execute::Executor;
use crate::memory::Region;
use crate::row::{LANES, Row, lanes};
use crate::shadow::Shadowed;

impl Executor<'_, '_> {
    /// Does the access and returns `true` if the fast path applies. `base` is the scalar part of the address, and
    /// `data` is the register that is loaded or stored.
    pub fn try_global(
        &mut self,
        instruction: &Instruction,
        action: Action,
        base: Shadowed<u64>,
        data: Operand,
    ) -> bool {
        let (Some((is_load, bytes)), Some(vector_address), Some(data)) =
            (self.plain_transfer(action), instruction.uses[0].register(), data.register())
        else {
            return false;
        };
        let registers = &mut self.wave.registers;
        let memory = self.memory;
        let exec = registers.exec();
        let is_poisoned = base.poison != 0
            || registers.has_poison(vector_address, exec)
            || !is_load && registers.has_poison(data, exec);
        if exec == 0
            || is_poisoned
            || instruction.opcode.format() == Format::Scratch
            || instruction.opcode.has(Flags::TO_LDS)
        {
            return false;
        }
        let base = base.value.wrapping_add_signed(instruction.modifiers.offset.into());
        self.dispatch.host.run(
            registers,
            #[inline(always)]
            |registers| {
                let vector_address = registers.rows(vector_address);
                let low = &vector_address[0];
                let high = vector_address.get(1).unwrap_or(&Row::ZERO);
                let address = |lane: usize| base.wrapping_add(u64::from(high[lane]) << 32 | u64::from(low[lane]));
                let first = address(exec.trailing_zeros() as usize);
                let Some(region) = memory.region_around(first, bytes, !is_load) else { return false };
                if let Some(lanes) = contiguous_lanes(low, high, exec, bytes)
                    && first.is_multiple_of(4)
                    && region.holds(address(lanes.end - 1))
                {
                    if is_load {
                        region.read_dwords(first, &mut registers.rows_to_define(data, exec)[0][lanes])
                    } else {
                        region.write_dwords(first, &registers.rows(data)[0][lanes])
                    }
                    return true;
                }
                let mut addresses = [0; LANES];
                for (lane, slot) in addresses.iter_mut().enumerate() {
                    *slot = address(lane);
                }
                if !lanes(exec).all(|lane| region.holds(addresses[lane])) {
                    return false;
                }
                if is_load {
                    with_size!(bytes, load_global(&region, &addresses, exec, registers.rows_to_define(data, exec)))
                } else {
                    with_size!(bytes, store_global(&region, &addresses, exec, registers.rows(data)))
                }
                true
            },
        )
    }
}

#[inline(always)]
fn load_global<const BYTES: usize>(region: &Region<'_>, addresses: &[u64; LANES], exec: u64, rows: &mut [Row]) {
    let rows = &mut rows[..BYTES.div_ceil(4)];
    for lane in lanes(exec) {
        set_lane_of(rows, lane, region.read(addresses[lane], BYTES as u32));
    }
}

#[inline(always)]
fn store_global<const BYTES: usize>(region: &Region<'_>, addresses: &[u64; LANES], exec: u64, rows: &[Row]) {
    let rows = &rows[..BYTES.div_ceil(4)];
    for lane in lanes(exec) {
        region.write(addresses[lane], BYTES as u32, lane_of(rows, lane));
    }
}
