//! The buffer intrinsics, and the accesses through a pointer that need a buffer instruction.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{BufferIntrinsic, ResourceAtomic, ResourceOperation};
use wavesmith_frontend::ir::{self, Instruction, RmwOp, Type, Value};
use wavesmith_isa::{AtomicOp, Features, Flags, Format, Opcode, RegisterPart, ResourceFlags, Semantics, Target};
use wavesmith_midend::FloatOperand;

use super::Selector;
use super::address::{FAT_POINTER_BITS, RESOURCE_BITS};
use super::atomic_opcodes::{OldValue, float_opcode, integer_opcode};
use super::cache_policy::CachePolicy;
use super::descriptor::{DataLayout, DescriptorAccess, buffer_operands, data_operand_count};
use super::layout::Shape;
use super::memory::MemoryRef;
use super::summary::terms_of_sum;
use crate::builder::{Logic, ONES, Pair, Part, Parts, Shift, ZERO, any_vector};
use crate::load_store::{Direction, Encoding};
use crate::mir::{Bank, Inst, Reg};

/// The last dword of the descriptor through which gfx6 reaches global memory. It gives a data format, and the address
/// translation that HSA sets up.
const GLOBAL_RESOURCE_FLAGS: u32 = 0x0100_f000;
/// The bits of a typed buffer instruction's format field.
const FORMAT_FIELD: u8 = 0x7f;

/// The opcode that converts the channels of `shape` through a format, which is the instruction's own for `Mtbuf` and
/// the descriptor's for `Mubuf`.
fn formatted_opcode(format: Format, direction: Direction, shape: Shape) -> Option<Opcode> {
    let part = match shape.bits {
        16 => RegisterPart::LowHalf,
        32 => RegisterPart::Whole,
        _ => return None,
    };
    let semantics = Semantics::Formatted { channels: shape.count.try_into().ok()?, part };
    let flag = if direction == Direction::Store { Flags::STORE } else { Flags::LOAD };
    Opcode::ALL.iter().copied().find(|opcode| {
        opcode.format() == format && opcode.semantics() == semantics && opcode.has(flag) && !opcode.has(Flags::TO_LDS)
    })
}

impl Selector<'_> {
    /// Emits one access through a buffer fat pointer, or to global memory on a processor without flat instructions.
    pub(super) fn emit_pointer_access_through_buffer(
        &mut self,
        opcode: Opcode,
        result: Option<Reg>,
        data: &[Reg],
        memory: MemoryRef,
    ) {
        let mut inst = Inst::new(opcode, &[], &[]);
        let (resource, lane_address): ([Part; 4], Parts) = if let Some(resource) = memory.address.resource {
            let address = self.legalise_offset(memory.address, opcode);
            inst.modifiers.offset = address.offset as i32;
            inst.modifiers.offen = true;
            // The dwords of a wide access do not wrap around into the buffer, as separate ones would. So an access is
            // given its alignment, without which it is never merged, only if it cannot start below the buffer.
            if self.builder.memory_facts.class.is_not_below_buffer || self.builder.leading_zeros(address.base[0]) > 0 {
                self.builder.memory_facts.align = memory.align;
            }
            (resource, smallvec![address.base[0]])
        } else {
            // The descriptor covers all of memory from a scalar base on, and `addr64` adds 64 bits for each lane.
            let address = self.legalise_offset(memory.address, opcode);
            let ([low, high], lane_address): (_, Parts) = match address.lane_offset {
                _ if any_vector(&address.base) => ([ZERO; 2], address.base[..].into()),
                Some(lane_offset) => (address.base, smallvec![lane_offset, ZERO]),
                None => (address.base, Parts::new()),
            };
            inst.modifiers.offset = address.offset as i32;
            inst.modifiers.addr64 = !lane_address.is_empty();
            ([low, high, ONES, Part::Const(GLOBAL_RESOURCE_FLAGS)], lane_address)
        };
        let loaded = self.emit_descriptor_access(DescriptorAccess {
            inst,
            data: data.iter().flat_map(|&reg| Part::all(reg)).collect(),
            address: lane_address,
            scalar_operands: buffer_operands(&resource, ZERO),
            result_dwords: result.map_or(0, |reg| reg.dwords),
            policy: memory.policy,
        });
        if let Some(result) = result {
            self.builder.assign(result, &loaded);
        }
    }

    /// The opcode of a buffer intrinsic whose data has the type `ty`.
    fn buffer_opcode(&self, intrinsic: BufferIntrinsic, ty: Type, old: OldValue) -> Result<Opcode> {
        let direction =
            if intrinsic.operation == ResourceOperation::Store { Direction::Store } else { Direction::Load };
        let opcode = match intrinsic.operation {
            ResourceOperation::Atomic(atomic) => self.buffer_atomic_opcode(atomic, ty, old)?,
            _ if intrinsic.typed => formatted_opcode(Format::Mtbuf, direction, self.shape(ty)),
            _ if intrinsic.format => formatted_opcode(Format::Mubuf, direction, self.shape(ty)),
            _ => Encoding::Buffer.opcode(direction, self.module.store_size(ty)),
        };
        let Some(opcode) = opcode else {
            return self.unsupported(format!("a buffer access of {}", self.type_name(ty)));
        };
        self.require_opcode(opcode)?;
        Ok(opcode)
    }

    fn buffer_atomic_opcode(&self, atomic: ResourceAtomic, ty: Type, old: OldValue) -> Result<Option<Opcode>> {
        let operation = match atomic {
            ResourceAtomic::Swap => AtomicOp::Swap,
            ResourceAtomic::CmpSwap => AtomicOp::CompareSwap,
            ResourceAtomic::Add => AtomicOp::Add,
            ResourceAtomic::Sub => AtomicOp::Subtract,
            ResourceAtomic::SMin => AtomicOp::SignedMin,
            ResourceAtomic::UMin => AtomicOp::UnsignedMin,
            ResourceAtomic::SMax => AtomicOp::SignedMax,
            ResourceAtomic::UMax => AtomicOp::UnsignedMax,
            ResourceAtomic::And => AtomicOp::And,
            ResourceAtomic::Or => AtomicOp::Or,
            ResourceAtomic::Xor => AtomicOp::Xor,
            ResourceAtomic::Inc => AtomicOp::Increment,
            ResourceAtomic::Dec => AtomicOp::Decrement,
            ResourceAtomic::CondSub => AtomicOp::ConditionalSubtract,
            ResourceAtomic::SubClamp => AtomicOp::SaturatingSubtract,
            ResourceAtomic::FAdd => return self.buffer_float_atomic_opcode(RmwOp::FAdd, ty, old).map(Some),
            ResourceAtomic::FMin => return self.buffer_float_atomic_opcode(RmwOp::FMin, ty, old).map(Some),
            ResourceAtomic::FMax => return self.buffer_float_atomic_opcode(RmwOp::FMax, ty, old).map(Some),
            // The others are for images.
            _ => return Ok(None),
        };
        Ok(integer_opcode(operation, 8 * self.module.store_size(ty), Encoding::Buffer, old))
    }

    fn buffer_float_atomic_opcode(&self, op: RmwOp, ty: Type, old: OldValue) -> Result<Opcode> {
        let opcode_on =
            |target: &Target| float_opcode(target, op, FloatOperand::of(self.module, ty)?, Encoding::Buffer, old);
        match opcode_on(&self.builder.target) {
            Some(opcode) => Ok(opcode),
            None => self.unsupported_on_processor("this atomic on floats", |target| {
                opcode_on(target).is_some_and(|opcode| opcode.exists_on(target))
            }),
        }
    }

    /// Selects `llvm.amdgcn.{raw,struct}[.ptr].[t]buffer.*`.
    pub(super) fn select_buffer_intrinsic(
        &mut self,
        inst: ir::Inst,
        intrinsic: BufferIntrinsic,
        instruction: &Instruction,
    ) -> Result<Parts> {
        let (data, rest) = instruction.arguments(self.module).split_at(data_operand_count(intrinsic.operation));
        let (resource, rest) = (rest[0], &rest[1..]);
        let (index, rest) = rest.split_at(usize::from(intrinsic.indexed));
        let &[lane_offset, scalar_offset, ref format @ .., policy] = rest else {
            unreachable!("the verifier has checked the signature")
        };
        let ty = self.loaded_type(data.first().map_or(instruction.ty, |&data| self.type_of(data)))?;
        let has_status = self.module.is_aggregate(instruction.ty);
        // Before gfx12, the clamping subtraction exists only in the form that returns the old value.
        let must_return = intrinsic.operation == ResourceOperation::Atomic(ResourceAtomic::SubClamp);
        let old = if must_return { OldValue::Used } else { self.old_value_use(inst) };
        let opcode = self.buffer_opcode(intrinsic, ty, old)?;
        let layout =
            if intrinsic.typed || intrinsic.format { self.formatted_data_layout(ty) } else { DataLayout::Packed };

        let mut access = Inst::new(opcode, &[], &[]);
        let mut address = self.dwords_of_all(index)?;
        access.modifiers.idxen = intrinsic.indexed;
        let fits = |offset: u32| (0..=*opcode.offset_range(&self.builder.target).end()).contains(&(offset as i32));
        let (variable, constant) = match self.as_sum_with_constant(lane_offset) {
            Some((variable, constant)) if fits(constant) && !intrinsic.indexed => (variable, constant),
            _ => (lane_offset, 0),
        };
        access.modifiers.offset = constant as i32;
        let target = self.builder.target;
        match self.part_of(variable)? {
            Part::Const(offset) if constant == 0 && opcode.offset_range(&target).contains(&(offset as i32)) => {
                access.modifiers.offset = offset as i32;
            }
            offset => {
                access.modifiers.offen = true;
                address.push(offset);
            }
        }
        if let [format] = *format {
            access.modifiers.buffer_format = self.immediate(format) as u8 & FORMAT_FIELD;
        }
        // An atomic has a result only with `glc`.
        access.modifiers.glc = old == OldValue::Used;
        if has_status {
            self.ask_for_status(&mut access, ResourceFlags::TFE)?;
        }
        let result_dwords = access.physical_modifiers(opcode).def_dwords(0, &self.builder.target);

        let data = self.descriptor_data(data, layout)?;
        let scalar_operands = buffer_operands(&self.dwords_of(resource)?, self.part_of(scalar_offset)?);
        let mut policy = CachePolicy::of_intrinsic(self.immediate(policy));
        policy.is_ordered |= intrinsic.is_atomic_load;
        let access = DescriptorAccess { inst: access, data, address, scalar_operands, result_dwords, policy };
        let dwords = self.emit_descriptor_access(access);
        if has_status {
            return self.result_with_status(instruction.ty, dwords, layout);
        }
        self.descriptor_result(instruction.ty, dwords, layout)
    }

    /// Splits an integer into a value and a constant that it is the sum of. Only the constant's low dword is given.
    pub(super) fn as_sum_with_constant(&self, value: Value) -> Option<(Value, u32)> {
        let [variable, constant] = terms_of_sum(self.body.definition(value)?)?;
        Some((variable, self.constant_at(constant, 0)? as u32))
    }

    /// Selects `llvm.amdgcn.s.buffer.load` as vector loads, which take any offset, uniform or not.
    pub(super) fn select_scalar_buffer_load(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let (resource, offset) = (self.dwords_of(operands[0])?, self.part_of(operands[1])?);
        let policy = CachePolicy::of_intrinsic(self.immediate(operands[2]));
        let total = self.module.store_size(instruction.ty).div_ceil(4) as usize;
        let mut dwords = Parts::new();
        while let Some(count) = [4, 2, 1].into_iter().find(|count| dwords.len() + count <= total) {
            let opcode = Encoding::Buffer.opcode(Direction::Load, 4 * count as u64).expect("each size has an opcode");
            let mut inst = Inst::new(opcode, &[], &[]).with_offset(4 * dwords.len() as i32);
            inst.modifiers.offen = true;
            dwords.extend(self.emit_descriptor_access(DescriptorAccess {
                inst,
                data: Parts::new(),
                address: smallvec![offset],
                scalar_operands: buffer_operands(&resource, ZERO),
                result_dwords: count as u8,
                policy,
            }));
        }
        self.descriptor_result(instruction.ty, dwords, DataLayout::Packed)
    }

    /// A descriptor that has a base of 57 bits, a size of 45, the stride from bit 108 on, and four flags at the top.
    fn wide_resource(&mut self, [base_low, base_high]: Pair, size: Pair, stride: Part, flags: Part) -> Parts {
        let builder = &mut self.builder;
        let [base_high, size_high, stride] =
            [(base_high, 25), (size[1], 13), (stride, 16)].map(|(part, bits)| builder.zero_extend(part, bits));
        let [size_middle, size_top] = builder.shift_64(Shift::LogicalRight, [size[0], size_high], Part::Const(7));
        let [size_bottom, stride, flags] = [(size[0], 25), (stride, 12), (flags, 28)]
            .map(|(part, count)| builder.shift(Shift::Left, part, Part::Const(count)));
        let properties = builder.logic(Logic::Or, stride, flags);
        smallvec![
            base_low,
            builder.logic(Logic::Or, base_high, size_bottom),
            size_middle,
            builder.logic(Logic::Or, size_top, properties)
        ]
    }

    /// Selects `llvm.amdgcn.make.buffer.rsrc`. A descriptor is a 48-bit base, a 16-bit stride, a size and flags.
    pub(super) fn select_make_buffer_resource(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let result_bits = self.module.bit_size(instruction.ty);
        let is_fat_pointer = result_bits == FAT_POINTER_BITS.into();
        if self.element_bits(operands[0]) != 64 || !(is_fat_pointer || result_bits == RESOURCE_BITS.into()) {
            return self.unsupported_operation(instruction);
        }
        let ([base_low, base_high], stride) = (self.pair_of(operands[0])?, self.part_of(operands[1])?);
        let flags = self.part_of(operands[3])?;
        let mut parts: Parts = if self.has_feature(Features::WIDE_BUFFER_RESOURCES) {
            let is_wide = self.element_bits(operands[2]) == 64;
            let size = if is_wide { self.pair_of(operands[2])? } else { [self.part_of(operands[2])?, ZERO] };
            self.wide_resource([base_low, base_high], size, stride, flags)
        } else {
            smallvec![base_low, self.builder.pack_two(base_high, stride, 16), self.part_of(operands[2])?, flags]
        };
        // The tuple is put together here, and not again for each access.
        if !any_vector(&parts) {
            parts = Part::all(self.builder.materialise(&parts, Bank::Scalar));
        }
        if is_fat_pointer {
            parts.insert(0, ZERO);
        }
        Ok(parts)
    }
}
