//! Loads and stores whose lanes all lie inside LDS.

use std::ops::Range;

use wavesmith_isa::Register;

use super::{contiguous_lanes, lane_of, set_lane_of, with_size};
use crate::access::Action;
use crate::execute::Executor;
use crate::row::{Row, lanes, map_mask};

/// One access of a DS instruction, which makes one or two.
#[derive(Clone, Copy)]
pub struct LdsAccess {
    pub data: Register,
    pub offset: u32,
}

impl Executor<'_, '_> {
    /// Does the accesses and returns `true` if the fast path applies.
    pub fn try_lds(&mut self, action: Action, address: Register, accesses: &[LdsAccess]) -> bool {
        let Some((is_load, bytes)) = self.plain_transfer(action) else { return false };
        let (registers, exec) = (&self.wave.registers, self.wave.registers.exec());
        // Whether a store races depends on what the lanes before it have stored.
        let is_stored_by_lane = |access: &LdsAccess| self.races.is_some() || registers.has_poison(access.data, exec);
        if registers.has_poison(address, exec) || !is_load && accesses.iter().any(is_stored_by_lane) {
            return false;
        }
        self.dispatch.host.run(
            self,
            #[inline(always)]
            |executor| {
                let bases = executor.wave.registers.rows(address)[0];
                let end = u64::from(highest_address(&bases, exec, accesses)) + u64::from(bytes);
                if end > executor.dispatch.packet.group_segment_size.into() {
                    return false;
                }
                if !is_load {
                    executor.store_lds(&bases, accesses, bytes, end as usize);
                    return true;
                }
                executor.load_lds(&bases, accesses, bytes, end as usize)
            },
        )
    }

    /// Loads for all lanes, none of which reaches past `end`. Returns `false` and does nothing if any byte is poison.
    #[inline(always)]
    fn load_lds(&mut self, bases: &Row, accesses: &[LdsAccess], bytes: u32, end: usize) -> bool {
        let exec = self.wave.registers.exec();
        if self.dispatch.options.checks {
            let poison = self.lds.up_to(end).poison;
            if with_size!(bytes, any_poison(poison, bases, exec, accesses)) {
                return false;
            }
        }
        if self.races.is_some() {
            // A lane with the same address as the one before it tells the race detector nothing new.
            let mut noted = None;
            for lane in lanes(exec).filter(|&lane| noted.replace(bases[lane]) != Some(bases[lane])) {
                self.access.lane = Some(lane);
                for access in accesses {
                    self.note_lds_read(bases[lane].wrapping_add(access.offset), bytes);
                }
            }
        }
        let memory = self.lds.up_to(end).value;
        let neighbours = contiguous_lanes(bases, &Row::ZERO, exec, bytes, 1);
        for access in accesses {
            let rows = self.wave.registers.rows_to_define(access.data, exec);
            match neighbours.clone() {
                Some(lanes) => {
                    let dwords = contiguous_dwords(memory, bases, access, &lanes);
                    for (to, from) in rows[0][lanes].iter_mut().zip(dwords) {
                        *to = u32::from_le_bytes(*from);
                    }
                }
                None => with_size!(bytes, load_bytes(memory, bases, access.offset, exec, rows)),
            }
        }
        true
    }

    #[inline(always)]
    fn store_lds(&mut self, bases: &Row, accesses: &[LdsAccess], bytes: u32, end: usize) {
        let registers = &self.wave.registers;
        let memory = self.lds.up_to(end);
        let exec = registers.exec();
        if let [access] = accesses
            && let Some(lanes) = contiguous_lanes(bases, &Row::ZERO, exec, bytes, 1)
        {
            let dwords = contiguous_dwords(memory.value, bases, access, &lanes);
            for (to, from) in dwords.iter_mut().zip(&registers.rows(access.data)[0][lanes]) {
                *to = from.to_le_bytes();
            }
        } else {
            with_size!(bytes, store_bytes(memory.value, bases, exec, accesses, &|data| registers.rows(data)));
        }
        if self.dispatch.options.checks {
            with_size!(bytes, store_bytes(memory.poison, bases, exec, accesses, &|_| &[Row::ZERO; 4]));
        }
    }
}

/// The highest address at which any active lane starts an access. The loop has no branch, so that it vectorises.
#[inline(always)]
fn highest_address(bases: &Row, exec: u64, accesses: &[LdsAccess]) -> u32 {
    let mut highest = 0;
    for access in accesses {
        map_mask(
            exec,
            #[inline(always)]
            |lane, is_active| {
                highest = highest.max(bases[lane].wrapping_add(access.offset) & u32::from(is_active).wrapping_neg());
                false
            },
        );
    }
    highest
}

/// The dwords that a range of contiguous lanes accesses.
#[inline(always)]
fn contiguous_dwords<'a>(
    memory: &'a mut [u8],
    bases: &Row,
    access: &LdsAccess,
    lanes: &Range<usize>,
) -> &'a mut [[u8; 4]] {
    let start = bases[lanes.start].wrapping_add(access.offset) as usize;
    memory[start..][..4 * lanes.len()].as_chunks_mut().0
}

#[inline(always)]
fn read_bytes<const BYTES: usize>(memory: &[u8], address: u32) -> u128 {
    let mut bytes = [0; 16];
    bytes[..BYTES].copy_from_slice(&memory[address as usize..address as usize + BYTES]);
    u128::from_le_bytes(bytes)
}

#[inline(always)]
fn any_poison<const BYTES: usize>(poison: &[u8], bases: &Row, exec: u64, accesses: &[LdsAccess]) -> bool {
    let mut all = 0;
    for access in accesses {
        for lane in lanes(exec) {
            all |= read_bytes::<BYTES>(poison, bases[lane].wrapping_add(access.offset));
        }
    }
    all != 0
}

#[inline(always)]
fn load_bytes<const BYTES: usize>(memory: &[u8], bases: &Row, offset: u32, exec: u64, rows: &mut [Row]) {
    let rows = &mut rows[..BYTES.div_ceil(4)];
    for lane in lanes(exec) {
        set_lane_of(rows, lane, read_bytes::<BYTES>(memory, bases[lane].wrapping_add(offset)));
    }
}

/// Stores each active lane's data. Where accesses overlap, that of the highest lane stays.
#[inline(always)]
fn store_bytes<'a, const BYTES: usize>(
    memory: &mut [u8],
    bases: &Row,
    exec: u64,
    accesses: &[LdsAccess],
    rows_of: &dyn Fn(Register) -> &'a [Row],
) {
    let source = |access: &LdsAccess| (access.offset, &rows_of(access.data)[..BYTES.div_ceil(4)]);
    let first = source(&accesses[0]);
    let second = accesses.get(1).map(source);
    for lane in lanes(exec) {
        let mut store = |(offset, rows): (u32, &[Row])| {
            let start = bases[lane].wrapping_add(offset) as usize;
            memory[start..start + BYTES].copy_from_slice(&lane_of(rows, lane).to_le_bytes()[..BYTES]);
        };
        store(first);
        if let Some(second) = second {
            store(second);
        }
    }
}
