//! MUBUF and MTBUF instructions, which go through a buffer resource. Out of its range, a read gives zero and a write
//! is dropped.

use wavesmith_isa::{Features, Flags, Format, Generation, Instruction, Operand, RegisterPart, Target, ValueType};

use super::require_aligned;
use crate::access::texel::{self, TexelFormat};
use crate::access::{Action, Location, swizzled};
use crate::execute::Executor;
use crate::fault::{Checked, FaultKind, fault, not_supported};
use crate::memory::GLOBAL_MEMORY_END;
use crate::registers::Registers;
use crate::shadow::Shadowed;

/// Reads the words of a resource or a sampler from its SGPRs.
pub(super) fn descriptor<const WORDS: usize>(registers: &Registers, operand: Operand) -> Checked<[u32; WORDS]> {
    let mut words = [0; WORDS];
    for (word, index) in words.iter_mut().zip(operand.register().into_iter().flat_map(|register| register.indices())) {
        *word = registers.dword(index).defined("the resource descriptor")?;
    }
    Ok(words)
}

/// What must hold for an access to be in range. RDNA's resources choose it in `OOB_SELECT`; GCN's imply it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RangeRule {
    Unchecked,
    AnyRecords,
    Index,
    /// The index is below the number of records, and the access ends within its record.
    IndexAndOffset,
    /// As `IndexAndOffset`, but the scalar offset is taken off the number of records.
    SwizzledIndexAndOffset,
    /// The records are bytes, and the access ends within them. The scalar offset counts, and the index does not.
    Bytes,
    /// As `Bytes`, but the index counts too.
    IndexedBytes,
}

/// A decoded buffer resource descriptor (V#).
pub(super) struct BufferResource {
    pub base: u64,
    pub stride: u32,
    pub records: u64,
    is_swizzled: bool,
    /// How many records are interleaved when the buffer is swizzled.
    index_stride: u32,
    /// `ADD_TID_ENABLE`: the lane's number is added to the index.
    adds_lane: bool,
    /// The fourth word, which also holds the format.
    properties: u32,
}

impl BufferResource {
    pub fn read(registers: &Registers, operand: Operand, target: &Target) -> Checked<Self> {
        let words @ [low, high, records, properties] = descriptor(registers, operand)?;
        if target.has(Features::WIDE_BUFFER_RESOURCES) {
            return Self::of_wide(words);
        }
        let generation = target.generation();
        // `SWIZZLE_ENABLE` is bit 31 before gfx11. From then on it is bits 30 and 31, which give the unit.
        let is_swizzled = match (generation >= Generation::Gfx11, high >> 30) {
            (false, bits) => bits >= 2,
            (true, bits @ ..2) => bits == 1,
            (true, _) => return not_supported("a buffer that is swizzled in units of more than a dword"),
        };
        let scale = if generation >= Generation::Gfx12 { [1, 4, 8, 32][properties as usize >> 18 & 3] } else { 1 };
        let stride = (high >> 16 & 0x3fff) * scale;
        Ok(Self {
            base: u64::from(high & 0xffff) << 32 | u64::from(low),
            stride,
            records: records.into(),
            is_swizzled,
            index_stride: 8 << (properties >> 21 & 3),
            adds_lane: properties >> 23 & 1 != 0,
            properties,
        })
    }

    /// Reads a resource of CDNA 5: 57 bits of base, 45 of size in bytes, and from bit 108 on the stride.
    fn of_wide(words: [u32; 4]) -> Checked<Self> {
        const SWIZZLE_ENABLE: u32 = 124;
        /// The value of the older `OOB_SELECT` field that checks bytes.
        const CHECKS_BYTES: u32 = 3 << 28;
        let bits = words.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word));
        let field = |low: u32, width: u32| (bits >> low) as u64 & ((1 << width) - 1);
        if field(SWIZZLE_ENABLE, 1) != 0 || field(108, 14) != 0 {
            return not_supported("a buffer with a stride or with swizzling on this processor");
        }
        Ok(Self {
            base: field(0, 57),
            stride: 0,
            records: field(57, 45),
            is_swizzled: false,
            index_stride: 8,
            adds_lane: false,
            properties: CHECKS_BYTES,
        })
    }

    /// Chooses the range check. The rules are those of the ISA manuals, as Mesa's descriptors and AMD's rocjitsu read
    /// them. rocjitsu's were compared with gfx950, gfx11 and gfx12 hardware.
    fn range_rule(&self, generation: Generation, is_indexed: bool) -> RangeRule {
        let has_stride = self.stride != 0;
        if generation >= Generation::Gfx10 {
            // This field is `OOB_SELECT`.
            return match self.properties >> 28 & 3 {
                0 => RangeRule::IndexAndOffset,
                1 => RangeRule::Index,
                2 => RangeRule::AnyRecords,
                _ if self.is_swizzled && has_stride => RangeRule::SwizzledIndexAndOffset,
                _ => RangeRule::Bytes,
            };
        }
        // This is how scratch is addressed.
        if self.adds_lane && !is_indexed {
            return RangeRule::Unchecked;
        }
        match generation {
            Generation::Gfx6 | Generation::Gfx7 if has_stride && is_indexed => RangeRule::IndexAndOffset,
            Generation::Gfx6 | Generation::Gfx7 if has_stride => RangeRule::Index,
            Generation::Gfx8 if has_stride && self.is_swizzled => RangeRule::Index,
            Generation::Gfx8 => RangeRule::IndexedBytes,
            Generation::Gfx9 if has_stride && is_indexed => RangeRule::Index,
            _ => RangeRule::Bytes,
        }
    }
}

/// What the lanes of one instruction share.
struct BufferAccess {
    resource: BufferResource,
    scalar_offset: u64,
    range_rule: RangeRule,
}

impl BufferAccess {
    /// Applies the range check. No sum here wraps, so an offset of -1 is past the end of any buffer.
    fn is_in_range(&self, position: Position, bytes: u32) -> bool {
        let records = self.resource.records;
        let stride = u64::from(self.resource.stride);
        let index = u64::from(position.index);
        let end = position.offset + u64::from(bytes);
        match self.range_rule {
            RangeRule::Unchecked => true,
            RangeRule::AnyRecords => records != 0,
            RangeRule::Index => index < records,
            RangeRule::IndexAndOffset => index < records && end <= stride,
            RangeRule::SwizzledIndexAndOffset => index + self.scalar_offset < records && end <= stride,
            RangeRule::Bytes => self.scalar_offset + end <= records,
            RangeRule::IndexedBytes => self.scalar_offset + index * stride + end <= records,
        }
    }
}

/// Where in a buffer one lane points.
#[derive(Clone, Copy)]
struct Position {
    lane: usize,
    /// The record's index, with the lane's number if the resource adds it.
    index: u32,
    offset: u64,
    /// With `addr64`, the address that is added to the base. There is then no range check.
    address: Option<u64>,
}

impl Position {
    fn of_dword(self, dword: u32) -> Self {
        Self { offset: self.offset + 4 * u64::from(dword), ..self }
    }
}

impl Executor<'_, '_> {
    pub(super) fn access_buffer(&mut self, instruction: &Instruction, action: Action) -> Checked {
        if self.wave.registers.exec() == 0 {
            return Ok(());
        }
        let modifiers = &instruction.modifiers;
        let destination = instruction.defs[0];
        let [data, address, resource, scalar_offset] = match instruction.uses {
            [address, resource, offset, ..] if instruction.opcode.has(Flags::LOAD) => {
                [Operand::Off, address, resource, offset]
            }
            [uses @ .., _] => uses,
        };
        let generation = self.dispatch.code.target.generation();
        let resource = BufferResource::read(&self.wave.registers, resource, &self.dispatch.code.target)?;
        let scalar_offset = self.wave.registers.uniform(scalar_offset, ValueType::B32).defined("the address")?;
        let range_rule = resource.range_rule(generation, modifiers.idxen);
        let access = BufferAccess { resource, scalar_offset: (scalar_offset as u32).into(), range_rule };
        self.for_each_lane(|executor, lane| {
            let address = executor.wave.registers.lane(address, lane).defined("the address")?;
            let own_offset = if modifiers.offen { address >> (32 * u32::from(modifiers.idxen)) } else { 0 } as u32;
            let own_index = if modifiers.idxen { address as u32 } else { 0 };
            let position = Position {
                lane,
                index: own_index.wrapping_add(if access.resource.adds_lane { lane as u32 } else { 0 }),
                address: modifiers.addr64.then_some(address as u64),
                // Of the sums that make an offset, hardware wraps only this one at 32 bits.
                offset: own_offset.wrapping_add_signed(modifiers.offset).into(),
            };
            if let (Some(direction), Some(register)) =
                (action.moves_dwords(), destination.register().or(data.register()))
            {
                // Each dword is swizzled, and checked against the range, by itself.
                for dword in 0..register.dwords {
                    let location = executor.buffer_location(&access, position.of_dword(dword.into()), 4);
                    executor.move_dwords(direction, location, register.part(dword, 1), lane);
                }
                return Ok(());
            }
            let data = executor.wave.registers.lane(data, lane);
            let result = match action {
                // Only a load into LDS comes here with several dwords.
                Action::Load { bytes: bytes @ 5.., .. } => (0..bytes / 4).fold(Shadowed::default(), |low, dword| {
                    let location = executor.buffer_location(&access, position.of_dword(dword), 4);
                    low.join(executor.read(location, 4), |low: u128, new| low | new << (32 * dword))
                }),
                Action::Formatted { .. } => {
                    executor.transfer_formatted(instruction, action, &access, position, data)?
                }
                Action::Load { bytes, .. } | Action::Store { bytes, .. } | Action::Atomic { bytes, .. } => {
                    let location = executor.buffer_location(&access, position, bytes);
                    executor.transfer(action, location, data)?
                }
                Action::Other => return not_supported(instruction.opcode.info().mnemonic),
            };
            executor.deliver(action, instruction, lane, result)
        })
    }

    /// For 16-bit channels, how many bits apart they lie in registers.
    pub(super) fn channel_spacing(&self, is_16_bit: bool) -> Option<u32> {
        is_16_bit.then_some(if self.dispatch.code.target.has(Features::UNPACKED_D16) { 32 } else { 16 })
    }

    fn transfer_formatted(
        &mut self,
        instruction: &Instruction,
        action: Action,
        access: &BufferAccess,
        position: Position,
        data: Shadowed<u128>,
    ) -> Checked<Shadowed<u128>> {
        let Action::Formatted { channels, part } = action else { return not_supported("this instruction") };
        // MTBUF has the format in the instruction. MUBUF takes it, and the channel selects, from the resource.
        let own = u32::from(instruction.modifiers.buffer_format);
        let properties = access.resource.properties;
        let generation = self.dispatch.code.target.generation();
        let format = match (instruction.opcode.format(), generation) {
            (Format::Mtbuf, _) if generation < Generation::Gfx10 => TexelFormat::new(own & 15, own >> 4, None)?,
            (Format::Mtbuf, _) => TexelFormat::unified(own, generation, None)?,
            _ if generation < Generation::Gfx10 => {
                TexelFormat::new(properties >> 15 & 15, properties >> 12 & 7, Some(properties))?
            }
            (_, Generation::Gfx10) => TexelFormat::unified(properties >> 12 & 127, generation, Some(properties))?,
            _ => TexelFormat::unified(properties >> 12 & 63, generation, Some(properties))?,
        };
        let location = self.buffer_location(access, position, format.bytes());
        let mask = (1 << channels) - 1;
        let halves = self.channel_spacing(part != RegisterPart::Whole);
        if instruction.opcode.has(Flags::LOAD) {
            let texel = format.decode(self.read(location, format.bytes()).value);
            return Ok(Shadowed::clean(texel::to_registers(&format, texel, mask, halves)));
        }
        let data = if part == RegisterPart::HighHalf { data.value >> 16 } else { data.value };
        let stored = Shadowed::clean(format.encode(texel::from_registers(&format, data, mask, halves)));
        self.write(location, format.bytes(), stored);
        Ok(stored)
    }

    #[inline]
    fn buffer_location(&mut self, access: &BufferAccess, position: Position, bytes: u32) -> Location {
        let Position { lane, index, offset, address } = position;
        let resource = &access.resource;
        let target = &self.dispatch.code.target;
        let checks = self.dispatch.options.checks;
        if address.is_none() && !access.is_in_range(position, bytes) {
            let counts_scalar_offset = access.range_rule == RangeRule::Bytes && access.scalar_offset != 0;
            if checks && counts_scalar_offset && target.has(Features::SCALAR_OFFSET_RANGE_BUG) {
                let message = "out of bounds: this processor's range check is not reliable with a scalar offset";
                self.go_on(fault(FaultKind::OutOfBounds, message));
            }
            return Location::Nowhere;
        }
        let base = resource.base + access.scalar_offset;
        let start = base.wrapping_add(address.unwrap_or(0)).wrapping_add(offset);
        let (feature, memory) = if resource.is_swizzled {
            (Features::UNALIGNED_SCRATCH_ACCESS, "scratch")
        } else {
            (Features::UNALIGNED_GLOBAL_ACCESS, "global memory")
        };
        if checks && !target.has(feature) {
            self.go_on(require_aligned(start, bytes.min(4), memory));
        }
        if address.is_some() {
            return Location::Global(start);
        }
        let record = |index: u32| base + u64::from(index) * u64::from(resource.stride);
        if !resource.is_swizzled {
            return Location::Global(record(index) + offset);
        }
        let within = index & (resource.index_stride - 1);
        let address = record(index - within) + swizzled(offset, within, resource.index_stride);
        // Scratch lies above all the allocations of global memory.
        if base >= GLOBAL_MEMORY_END { self.scratch_location(address, lane) } else { Location::Global(address) }
    }
}
