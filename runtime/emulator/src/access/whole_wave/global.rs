//! Loads and stores whose lanes all lie in one allocation of global memory.

use wavesmith_isa::{Flags, Format, Instruction, Operand};

use super::{lane_of, set_lane_of, side_by_side, with_size};
use crate::access::Action;
use crate::memory::Region;
use crate::row::{LANES, Row, lanes};
use crate::shadow::Shadowed;
use crate::wave::Machine;

impl Machine<'_> {
    pub fn try_global(
        &mut self,
        instruction: &Instruction,
        action: Action,
        base: Shadowed<u64>,
        data: Operand,
    ) -> bool {
        let (Some((is_load, bytes)), Some(own), Some(data)) =
            (self.plain_transfer(action), instruction.uses[0].register(), data.register())
        else {
            return false;
        };
        let (registers, memory) = (&mut self.wave.registers, self.dispatch.memory);
        let exec = registers.exec();
        let is_poisoned =
            base.poison != 0 || registers.has_poison(own, exec) || !is_load && registers.has_poison(data, exec);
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
                let own = registers.rows(own);
                let (low, high) = (&own[0], own.get(1).unwrap_or(&Row::ZERO));
                let address = |lane: usize| base.wrapping_add(u64::from(high[lane]) << 32 | u64::from(low[lane]));
                let first = address(exec.trailing_zeros() as usize);
                let Some(region) = memory.region_around(first, bytes, !is_load) else { return false };
                if let Some(lanes) = side_by_side(low, high, exec, bytes)
                    && first.is_multiple_of(4)
                    && region.holds(address(lanes.end - 1))
                {
                    match is_load {
                        true => region.read_dwords(first, &mut registers.rows_to_define(data, exec)[0][lanes]),
                        false => region.write_dwords(first, &registers.rows(data)[0][lanes]),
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
                match is_load {
                    true => {
                        with_size!(bytes, load_global(&region, &addresses, exec, registers.rows_to_define(data, exec)))
                    }
                    false => with_size!(bytes, store_global(&region, &addresses, exec, registers.rows(data))),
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
