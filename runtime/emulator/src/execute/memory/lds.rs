//! DS instructions: accesses of LDS, and the permutations that use its crossbar.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{AtomicOp, Features, Flags, Generation, Instruction, Register};

use super::fast_path::LdsAccess;
use super::require_aligned;
use crate::UNPOISONED;
use crate::access::{Action, Atomic, Location};
use crate::code::Decoded;
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, fault, not_supported};
use crate::row::{LANES, lanes};
use crate::shadow::{Shadowed, byte_mask};
use crate::wave::State;

impl Executor<'_, '_> {
    pub(super) fn access_lds(&mut self, decoded: &Decoded, action: Action) -> Checked {
        let instruction = &decoded.instruction;
        if instruction.opcode.is_global_wave_sync() {
            return self.synchronise_globally(instruction);
        }
        if instruction.modifiers.gds {
            return self.access_gds(decoded, action);
        }
        match (instruction.opcode, action) {
            (DsNop, _) => Ok(()),
            (DsSwizzleB32 | DsPermuteB32 | DsBpermuteB32 | DsBpermuteFiB32, _) => self.permute(instruction),
            (DsReadB96TrB6, _) => not_supported("ds_read_b96_tr_b6"),
            (DsAppend | DsConsume, _) => self.append_or_consume(instruction),
            (DsReadAddtidB32 | DsWriteAddtidB32, _) => self.access_addtid(instruction, action),
            (_, Action::Load { bytes, .. } | Action::Store { bytes, .. } | Action::Atomic { bytes, .. }) => {
                self.access_by_address(decoded, action, bytes)?;
                self.transpose(instruction)
            }
            (opcode, _) => not_supported(opcode.info().mnemonic),
        }
    }

    /// Executes a plain access to GDS, of which the one wave of a shader has its own, full of zeros. The halves of `m0`
    /// are the size and the base of the part that it may use.
    #[cold]
    fn access_gds(&mut self, decoded: &Decoded, action: Action) -> Checked {
        let Instruction { opcode, modifiers, uses: [address, ..], .. } = decoded.instruction;
        let (Some(shader), Action::Load { bytes, .. } | Action::Store { bytes, .. } | Action::Atomic { bytes, .. }) =
            (self.dispatch.shader, action)
        else {
            return not_supported("this use of GDS");
        };
        let m0 = self.wave.registers.scalar(Register::M0).defined("the bounds of GDS")?;
        if m0 >> 16 != 0 || opcode.has(Flags::TWO_OFFSETS) {
            return not_supported("GDS with a base or with two offsets");
        }
        self.for_each_lane(|executor, lane| {
            let offset = (executor.wave.registers.lane(address, lane).defined("the address")? as u32)
                .wrapping_add_signed(modifiers.offset);
            if u64::from(offset) + u64::from(bytes) <= m0 {
                return Ok(());
            }
            fault(
                FaultKind::OutOfBounds,
                format_args!("out of bounds: offset {offset} of GDS is beyond the {m0} in m0"),
            )
        })?;
        let gds = &mut *shader.gds.lock().expect(UNPOISONED);
        std::mem::swap(self.lds, gds);
        let result = self.access_by_address(decoded, action, bytes);
        std::mem::swap(self.lds, gds);
        result
    }

    /// Executes a `ds_gws_*` instruction, once for the wave. The resource's number is the offset plus bits 16 to 21 of
    /// `m0`, and the data is the first active lane's.
    fn synchronise_globally(&mut self, instruction: &Instruction) -> Checked {
        let registers = &self.wave.registers;
        let base = registers.scalar(Register::M0).map(|bits| bits as u32 >> 16 & 63).defined("the GWS resource")?;
        let lane = lanes(registers.exec()).next().unwrap_or(0);
        let data = registers.lane(instruction.uses[0], lane).defined("the count for GWS")? as u32;
        let number = base + instruction.modifiers.offset as u32;
        let ticket = self.dispatch.global_wave_sync.execute(instruction.opcode, number, data);
        self.wave.ticket = ticket;
        self.order.fetch_atomically(self.wave.index);
        self.wave.polls.has_news = true;
        if ticket.is_some() {
            self.wave.state = State::Waiting;
        }
        Ok(())
    }

    fn access_by_address(&mut self, decoded: &Decoded, action: Action, bytes: u32) -> Checked {
        let instruction = &decoded.instruction;
        let Instruction { opcode, modifiers, defs: [destination, _], uses: [address, first, second, ..], .. } =
            *instruction;
        let is_pair = opcode.has(Flags::TWO_OFFSETS);
        let is_strided = opcode.has(Flags::STRIDE_64);
        let unit = if is_pair { bytes * if is_strided { 64 } else { 1 } } else { 1 };
        let offsets = [modifiers.offset as u32 * unit, u32::from(modifiers.offset1) * unit];
        let count = 1 + usize::from(is_pair);
        self.check_addresses(instruction, &offsets[..count], bytes)?;
        self.check_lds_arrays(decoded, offsets, action, bytes);
        if let (Some(address), Some(data)) = (address.register(), destination.register().or(first.register())) {
            let dwords = bytes.div_ceil(4) as u8;
            let second = second.register().unwrap_or(data.part(dwords, dwords));
            let accesses = &[
                LdsAccess { data: data.part(0, dwords), offset: offsets[0] },
                LdsAccess { data: second, offset: offsets[1] },
            ][..count];
            if self.try_lds(action, address, accesses) {
                return Ok(());
            }
            if let Some(direction) = action.moves_dwords() {
                return self.for_each_lane(|executor, lane| {
                    let address = executor.wave.registers.element(address, 0, lane).defined("the address")?;
                    for &LdsAccess { data, offset } in accesses {
                        executor.move_dwords(direction, Location::Lds(address.wrapping_add(offset)), data, lane);
                    }
                    Ok(())
                });
            }
        }
        self.for_each_lane(|executor, lane| {
            let registers = &executor.wave.registers;
            let address = registers.lane(address, lane).defined("the address")? as u32;
            let at = |offset: u32| Location::Lds(address.wrapping_add(offset * unit));
            let first = registers.lane(first, lane);
            let second = registers.lane(second, lane);
            let joined = |low: u128, high: u128| low & byte_mask(bytes) | high << (8 * bytes);
            let data = if matches!(action, Action::Atomic { .. }) { first.join(second, joined) } else { first };
            let mut result = executor.transfer(action, at(modifiers.offset as u32), data)?;
            if is_pair {
                result = result.join(executor.transfer(action, at(modifiers.offset1.into()), second)?, joined);
            }
            executor.deliver(action, instruction, lane, result)
        })
    }

    /// Checks what only some processors require of an address, and that no load into LDS is pending there.
    #[inline]
    fn check_addresses(&mut self, instruction: &Instruction, offsets: &[u32], bytes: u32) -> Checked {
        let target = self.dispatch.code.target;
        let has_address_rules = target.has(Features::LDS_NEEDS_M0)
            || !target.has(Features::UNALIGNED_LDS_ACCESS)
            || target.has(Features::MISALIGNED_LDS_BUG);
        if !(has_address_rules && self.dispatch.options.checks) && self.pending_lds_loads.is_empty() {
            return Ok(());
        }
        self.for_each_lane(|executor, lane| {
            let base = executor.wave.registers.lane(instruction.uses[0], lane).defined("the address")? as u32;
            for &offset in offsets {
                executor.go_on(executor.require_no_pending_load(base.wrapping_add(offset), bytes));
                match executor.check_address(base, offset, bytes) {
                    Err(fault) if fault.kind == FaultKind::Poison => return Err(fault),
                    result => executor.go_on(result),
                }
            }
            Ok(())
        })
    }

    fn check_address(&self, base: u32, offset: u32, bytes: u32) -> Checked {
        let (target, address) = (&self.dispatch.code.target, base.wrapping_add(offset));
        self.require_aligned_in_wgp_mode(address, bytes)?;
        if !target.has(Features::UNALIGNED_LDS_ACCESS) {
            require_aligned(address.into(), bytes.next_power_of_two(), "LDS")?;
        }
        if target.generation() == Generation::Gfx6 && (base as i32) < 0 {
            let message = "out of bounds: this processor checks an LDS address before it adds the offset";
            return fault(FaultKind::OutOfBounds, message);
        }
        let m0 = self.wave.registers.scalar(Register::M0).map(|bits| bits as u32 & 0x1_ffff);
        let is_bounded = target.has(Features::LDS_NEEDS_M0) && address < self.dispatch.packet.group_segment_size;
        if is_bounded && address + bytes > m0.defined("the bound on LDS, in m0,")? {
            let message = format_args!("out of bounds: offset {address} of LDS is beyond the {} in m0", m0.value);
            return fault(FaultKind::OutOfBounds, message);
        }
        Ok(())
    }

    /// Checks the alignment that `Features::MISALIGNED_LDS_BUG` requires.
    pub(super) fn require_aligned_in_wgp_mode(&self, address: u32, bytes: u32) -> Checked {
        let target = &self.dispatch.code.target;
        if target.has(Features::MISALIGNED_LDS_BUG) && target.processor.is_wgp_mode() && bytes > 4 {
            require_aligned(address.into(), bytes.next_power_of_two(), "LDS, in WGP mode")
        } else {
            Ok(())
        }
    }

    /// Transposes the result of a `ds_read_*_tr_*`. What sixteen lanes have read is a matrix with rows of sixteen
    /// elements, and each lane keeps one column.
    fn transpose(&mut self, instruction: &Instruction) -> Checked {
        let bits = match instruction.opcode {
            DsReadB64TrB16 => 16,
            DsReadB64TrB8 => 8,
            DsReadB64TrB4 => 4,
            DsLoadTr16B128 => return self.transpose_tiles(instruction, 16, |lane, row| lane & !7 | row),
            // The two tiles of 16 lanes take turns at four rows each.
            DsLoadTr8B64 => {
                return self.transpose_tiles(instruction, 8, |lane, row| {
                    lane & !15 | (lane & 8) >> 1 | (row & 4) << 1 | row & 3
                });
            }
            _ => return Ok(()),
        };
        let registers = &mut self.wave.registers;
        let result = instruction.defs[0];
        let count = 64 / bits;
        if registers.exec() != u64::MAX {
            return fault(FaultKind::IllegalInstruction, "a transposing read needs all lanes to be active");
        }
        let read: [_; LANES] = std::array::from_fn(|lane| registers.field(result, lane, 0, 64));
        for (lane, row) in (0..LANES).flat_map(|lane| (0..count).map(move |row| (lane, row))) {
            let element = 16 * row + lane % 16;
            let data = read[lane / 16 * 16 + element / count].map(|all| all >> (element % count * bits));
            registers.set_field(result, lane, row * bits, bits as u32, data);
        }
        Ok(())
    }

    /// Transposes the result of a `ds_load_tr*` in tiles of eight by eight elements. Each lane has read one row of a tile,
    /// and keeps one column. `reader` gives the lane that has read a row of some lane's tile.
    fn transpose_tiles(
        &mut self,
        instruction: &Instruction,
        bits: usize,
        reader: fn(usize, usize) -> usize,
    ) -> Checked {
        let registers = &mut self.wave.registers;
        let (result, wave_size) = (instruction.defs[0], registers.wave_size());
        if registers.exec().count_ones() as usize != wave_size {
            return fault(FaultKind::IllegalInstruction, "a transposing read needs all lanes to be active");
        }
        let read: [_; LANES] = std::array::from_fn(|lane| registers.lane(result, lane));
        for (lane, row) in (0..wave_size).flat_map(|lane| (0..8).map(move |row| (lane, row))) {
            let data = read[reader(lane, row)].map(|all| (all >> (lane % 8 * bits)) as u64);
            registers.set_field(result, lane, row * bits, bits as u32, data);
        }
        Ok(())
    }

    /// The address of an instruction that has no VGPR for one: the low half of `m0`, plus the offset.
    fn address_in_m0(&self, instruction: &Instruction) -> Checked<u32> {
        let base = self.wave.registers.scalar(Register::M0).map(|bits| bits as u32 & 0xffff).defined("the address")?;
        Ok(base.wrapping_add_signed(instruction.modifiers.offset))
    }

    /// Executes `ds_read_addtid_b32` or `ds_write_addtid_b32`, in which each lane accesses the dword with its own
    /// number.
    fn access_addtid(&mut self, instruction: &Instruction, action: Action) -> Checked {
        self.for_each_lane(|executor, lane| {
            let location = Location::Lds(executor.address_in_m0(instruction)? + 4 * lane as u32);
            let result =
                executor.transfer(action, location, executor.wave.registers.lane(instruction.uses[0], lane))?;
            executor.deliver(action, instruction, lane, result)
        })
    }

    /// Executes `ds_append` or `ds_consume`, which adds or subtracts the number of active lanes once. Each of them gets
    /// the old value.
    fn append_or_consume(&mut self, instruction: &Instruction) -> Checked {
        let exec = self.wave.registers.exec();
        let operation = if instruction.opcode == DsAppend { AtomicOp::Add } else { AtomicOp::Subtract };
        let operation = Atomic { operation, flushes_denormals: false };
        let location = Location::Lds(self.address_in_m0(instruction)?);
        let old = self.update(location, operation, 4, Shadowed::clean(exec.count_ones().into()));
        for lane in lanes(exec) {
            self.wave.registers.set_lane(instruction.defs[0], lane, old);
        }
        Ok(())
    }

    /// Executes a permutation or a swizzle. An inactive lane gives zero, except to `ds_bpermute_fi_b32`. On gfx10 and
    /// gfx11 no lane reaches beyond its own group of 32.
    fn permute(&mut self, instruction: &Instruction) -> Checked {
        let registers = &mut self.wave.registers;
        let offset = instruction.modifiers.offset as usize;
        let exec = registers.exec();
        let span = self.dispatch.code.target.permute_span() as usize;
        let readable = if instruction.opcode == DsBpermuteFiB32 { u64::MAX } else { exec };
        let data = instruction.uses[usize::from(instruction.opcode != DsSwizzleB32)];
        let read =
            |lane: usize| if readable >> lane & 1 != 0 { registers.lane(data, lane) } else { Shadowed::default() };
        let mut results = [Shadowed::default(); LANES];
        for lane in lanes(exec) {
            let address = registers.lane(instruction.uses[0], lane).map(|bits| bits as usize % (4 * span));
            let other = lane / span * span + (address.value + offset) / 4 % span;
            let (destination, data) = match instruction.opcode {
                DsSwizzleB32 => {
                    results[lane] = read(swizzle_source(offset, lane));
                    continue;
                }
                DsBpermuteB32 | DsBpermuteFiB32 => (lane, read(other)),
                _ => (other, read(lane)),
            };
            results[destination] = data;
            results[destination].poison |= if address.poison == 0 { 0 } else { u128::MAX };
        }
        for lane in lanes(exec) {
            registers.set_lane(instruction.defs[0], lane, results[lane]);
        }
        Ok(())
    }
}

/// The lane that `ds_swizzle_b32` reads, within the same 32.
fn swizzle_source(pattern: usize, lane: usize) -> usize {
    // These five-bit fields are the AND, OR and XOR masks. A rotation has its count in `middle`, and its direction in
    // `top`.
    let mask = pattern & 31;
    let middle = pattern >> 5 & 31;
    let top = pattern >> 10 & 31;
    let source = match pattern {
        // The modes are FFT, rotation, a permutation within quads, and masks for AND, OR and XOR.
        0xe000.. => usize::from((lane as u8).reverse_bits() >> 3) >> mask.count_ones() | lane & mask,
        0xc000.. => lane & mask | (if top & 1 == 0 { lane + middle } else { lane + 32 - middle }) & !mask,
        0x8000.. => lane & !3 | pattern >> (2 * (lane & 3)) & 3,
        _ => (lane & mask | middle) ^ top,
    };
    lane & 32 | source & 31
}
