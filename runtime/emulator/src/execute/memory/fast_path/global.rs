//! Loads and stores whose lanes all lie in one allocation of global memory.

use std::ops::Range;

use crate::execute::memory::offset_scale;
use wavesmith_isa::{Features, Flags, Format, Instruction, Operand, Register};

use super::{contiguous_lanes, lane_of, set_lane_of, with_size};
use crate::access::Action;
use crate::execute::Executor;
use crate::global_races::GlobalRaces;
use crate::memory::Region;
use crate::row::{LANES, Row, lanes};
use crate::shadow::Shadowed;

/// An access whose active lanes all lie in one region.
struct GlobalAccess<'a> {
    region: Region<'a>,
    addresses: &'a [u64; LANES],
    /// The active lanes, if they access aligned dwords that follow each other.
    contiguous: Option<Range<usize>>,
    bytes: u32,
    data: Register,
}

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
        let registers = &self.wave.registers;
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
        let has_signed_offset = vector_address.dwords == 1 && self.dispatch.code.target.has(Features::SCALED_ADDRESSES);
        let scale = offset_scale(instruction);
        self.dispatch.host.run(
            self,
            #[inline(always)]
            |executor| {
                let vector_address = executor.wave.registers.rows(vector_address);
                let low = &vector_address[0];
                let high = vector_address.get(1).unwrap_or(&Row::ZERO);
                let mut addresses = [0; LANES];
                for (lane, address) in addresses.iter_mut().enumerate() {
                    *address = base.wrapping_add(u64::from(high[lane]) << 32 | u64::from(low[lane]));
                }
                if has_signed_offset {
                    for (lane, address) in addresses.iter_mut().enumerate() {
                        *address = base.wrapping_add((low[lane] as i32 as u64).wrapping_mul(scale));
                    }
                }
                let first = addresses[exec.trailing_zeros() as usize];
                let Some(region) = executor.memory.region_around(first, bytes, !is_load) else { return false };
                let contiguous = contiguous_lanes(low, high, exec, bytes, scale as u32);
                // Signed offsets that follow each other as unsigned numbers may wrap.
                let wraps =
                    |lanes: &Range<usize>| has_signed_offset && (low[lanes.start] as i32) > low[lanes.end - 1] as i32;
                let contiguous = contiguous.filter(|lanes| first.is_multiple_of(4) && !wraps(lanes));
                let is_held = match &contiguous {
                    Some(lanes) => region.holds(addresses[lanes.end - 1]),
                    None => lanes(exec).all(|lane| region.holds(addresses[lane])),
                };
                executor.access.has_reached_global = true;
                let access = GlobalAccess { region, addresses: &addresses, contiguous, bytes, data };
                is_held && if is_load { executor.load_all(access) } else { executor.store_all(access) }
            },
        )
    }

    /// Returns `false` and does nothing if any byte is uninitialised.
    #[inline(always)]
    fn load_all(&mut self, GlobalAccess { region, addresses, contiguous, bytes, data }: GlobalAccess<'_>) -> bool {
        let exec = self.wave.registers.exec();
        let is_initialised = match &contiguous {
            _ if region.initialised.is_always() => true,
            Some(lanes) => region.initialised.holds(addresses[lanes.start], 4 * lanes.len() as u64),
            None => lanes(exec).all(|lane| region.initialised.holds(addresses[lane], bytes.into())),
        };
        if !is_initialised {
            return false;
        }
        self.note_global_reads(&region, addresses, bytes);
        let rows = self.wave.registers.rows_to_define(data, exec);
        match contiguous {
            Some(lanes) => region.read_dwords(addresses[lanes.start], &mut rows[0][lanes]),
            None => with_size!(bytes, load_global(&region, addresses, exec, rows)),
        }
        true
    }

    /// Returns `false` and does nothing if the race detector cannot take all lanes at once.
    #[inline(always)]
    fn store_all(&mut self, GlobalAccess { region, addresses, contiguous, bytes, data }: GlobalAccess<'_>) -> bool {
        let exec = self.wave.registers.exec();
        let mut guard = None;
        if let Some(races) = &self.dispatch.global_races {
            let first = addresses[exec.trailing_zeros() as usize];
            if !lanes(exec).all(|lane| GlobalRaces::share_lock(first, addresses[lane])) {
                return false;
            }
            guard = Some(races.lock(first));
            let rows = self.wave.registers.rows(data);
            let stores = lanes(exec).map(|lane| (lane, addresses[lane], lane_of(rows, lane)));
            // With a constant size, the loop over the commonest stores is several times faster.
            let conflict = match bytes {
                4 => self.note_global_writes(&region, 4, stores),
                16 => self.note_global_writes(&region, 16, stores),
                _ => self.note_global_writes(&region, bytes, stores),
            };
            if let Some(conflict) = conflict {
                self.report_global_race(conflict);
            }
        }
        let rows = self.wave.registers.rows(data);
        match contiguous {
            Some(lanes) => region.write_dwords(addresses[lanes.start], &rows[0][lanes]),
            None => with_size!(bytes, store_global(&region, addresses, exec, rows)),
        }
        drop(guard);
        true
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
