//! `load` and `store`, of any type and alignment. Each is split into the widest accesses that the address space and the
//! alignment allow. A load whose result is in the scalar bank uses scalar memory instructions.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Access, Align, Instruction, Type, Value};
use wavesmith_isa::{Features, Opcode};

use super::Selector;
use super::address::Address;
use super::cache_policy::CachePolicy;
use super::layout::Leaf;
use super::memory::{MemoryRef, Segment};
use super::memory_model::AccessKind;
use crate::builder::{Builder, Part, Parts, Signedness};
use crate::load_store::{Direction, Encoding, SIZES, needs_aligned_lds, scalar_loads};
use crate::mir::{Bank, Inst, MemoryOperand};

/// One of the instructions into which an access is split.
#[derive(Clone, Copy)]
struct Piece {
    opcode: Opcode,
    bytes: u64,
}

impl Selector<'_> {
    pub(super) fn select_load(&mut self, inst: ir::Inst, instruction: &Instruction, access: Access) -> Result<Parts> {
        let (ty, memory) = (instruction.ty, self.memory_ref(instruction, instruction.operands[0], access)?);
        if !self.banks.is_vector(inst) {
            let dwords = self.load_scalar(memory.address, memory.align, self.module.store_size(ty));
            return self.unpack_from_memory(ty, &dwords);
        }
        self.check_atomic_size(ty, access)?;
        self.order_before_access(access, memory.segment, AccessKind::Load)?;
        let extension = Signedness::signed_if(self.summary.has_sign_extending_use(inst));
        let parts = self.load_value(memory, ty, extension)?;
        self.order_after_access(access, memory.segment, AccessKind::Load)?;
        Ok(parts)
    }

    pub(super) fn select_store(&mut self, instruction: &Instruction, access: Access) -> Result<Parts> {
        let (value, pointer) = (instruction.operands[0], instruction.operands[1]);
        let (ty, parts) = (self.type_of(value), self.parts_of(value)?);
        let memory = self.memory_ref(instruction, pointer, access)?;
        self.check_atomic_size(ty, access)?;
        self.order_before_access(access, memory.segment, AccessKind::Store)?;
        self.store_value(memory, ty, &parts)?;
        self.order_after_access(access, memory.segment, AccessKind::Store)?;
        Ok(Parts::new())
    }

    /// Fails if an access is atomic, but could not be one instruction.
    pub(super) fn check_atomic_size(&self, ty: Type, access: Access) -> Result<()> {
        let size = self.module.store_size(ty);
        match access.ordering {
            Some(_) if size > 8 => self.unsupported("an atomic access of more than 64 bits"),
            Some(_) if access.align.bytes() < size => {
                self.unsupported("an atomic access that is not aligned to its size")
            }
            _ => Ok(()),
        }
    }

    /// Loads a value into VGPRs. An `i8` or an `i16` is extended as `extension` says, which may save its user the work.
    pub(super) fn load_value(&mut self, memory: MemoryRef, ty: Type, extension: Signedness) -> Result<Parts> {
        let mut parts = Parts::new();
        for Leaf { ty, shape, offset } in self.leaves(ty)? {
            // Narrow elements that must be loaded one by one are not packed, only to be unpacked again.
            let element_bytes = u64::from(shape.bits / 8);
            if shape.count > 1
                && matches!(shape.bits, 8 | 16)
                && self.widest_piece(Direction::Load, memory.plus(offset), 0, 4).bytes == element_bytes
            {
                for element in 0..u64::from(shape.count) {
                    let element_memory = memory.plus(offset + element * element_bytes);
                    parts.extend(self.load_bytes(element_memory, element_bytes, Signedness::Unsigned));
                }
                continue;
            }
            let extension = if matches!(ty, Type::I8 | Type::I16) { extension } else { Signedness::Unsigned };
            let dwords = self.load_bytes(memory.plus(offset), self.module.store_size(ty), extension);
            parts.extend(self.unpack_from_memory(ty, &dwords)?);
        }
        Ok(parts)
    }

    pub(super) fn store_value(&mut self, memory: MemoryRef, ty: Type, mut parts: &[Part]) -> Result<()> {
        for Leaf { ty, shape, offset } in self.leaves(ty)? {
            let (leaf, rest) = parts.split_at(shape.part_count());
            let dwords = self.pack_for_memory(ty, leaf)?;
            self.store_bytes(memory.plus(offset), &dwords, self.module.store_size(ty));
            parts = rest;
        }
        Ok(())
    }

    /// Whether one instruction can move `bytes` bytes at an address with the alignment `align`.
    fn is_legal_access(&self, memory: MemoryRef, align: u64, bytes: u64) -> bool {
        let target = &self.builder.target;
        let is_aligned = align >= bytes.min(4);
        match memory.segment {
            Segment::Global | Segment::Buffer => is_aligned || target.has(Features::UNALIGNED_GLOBAL_ACCESS),
            Segment::Lds => align >= bytes,
            Segment::Flat if needs_aligned_lds(target) => align >= bytes,
            // A flat access may reach scratch. One that is atomic or volatile must stay whole all the same.
            Segment::Flat => {
                is_aligned && (bytes <= 4 || target.has(Features::MULTI_DWORD_FLAT_SCRATCH) || memory.policy.is_ordered)
            }
            // The scratch buffer interleaves the lanes' dwords, so a buffer instruction can reach only one.
            Segment::Scratch => is_aligned && (bytes <= 4 || Encoding::of_scratch(target) == Encoding::Scratch),
        }
    }

    /// The widest instruction for the bytes `start..end` of an access that begins with the byte `start`.
    fn widest_piece(&self, direction: Direction, memory: MemoryRef, start: u64, end: u64) -> Piece {
        let (align, encoding) = (memory.align.at_offset(start).bytes(), memory.segment.encoding(&self.builder.target));
        for bytes in SIZES {
            // A piece must not straddle two dwords of the value.
            if bytes > end - start || !start.is_multiple_of(bytes.min(4)) || !self.is_legal_access(memory, align, bytes)
            {
                continue;
            }
            let opcode = encoding.opcode(direction, bytes).expect("each of the sizes has an opcode");
            // A processor that lacks the narrow opcodes lacks the whole encoding, which is reported once one is
            // emitted.
            if bytes <= 8 || self.builder.has(opcode) {
                return Piece { opcode, bytes };
            }
        }
        unreachable!("a single byte can always be accessed")
    }

    /// Loads `size` bytes into VGPRs, and returns their dwords. A load of one byte or two that is one instruction
    /// extends its result as `extension` says.
    pub(super) fn load_bytes(&mut self, memory: MemoryRef, size: u64, extension: Signedness) -> Parts {
        let mut dwords = Parts::new();
        // The bytes of the dword that is being assembled from narrow pieces.
        let mut pending_bytes = Parts::new();
        let mut start = 0;
        while start < size {
            let Piece { mut opcode, bytes } = self.widest_piece(Direction::Load, memory, start, size);
            let sign_extends = extension == Signedness::Signed && bytes == size;
            if sign_extends {
                opcode = memory.segment.encoding(&self.builder.target).signed_load(bytes);
            }
            let result = self.builder.new_register(Bank::Vector, bytes.div_ceil(4) as u8);
            self.emit_access(opcode, Some(result), &[], memory.plus(start));
            start += bytes;
            if bytes >= 4 {
                debug_assert!(pending_bytes.is_empty());
                dwords.extend(Part::all(result));
                continue;
            }

            let upper_bits = 32 - 8 * bytes as u32;
            let loaded = if sign_extends {
                self.builder.assume_sign_bits(Part::of(result), upper_bits + 1)
            } else {
                self.builder.assume_leading_zeros(Part::of(result), upper_bits)
            };
            pending_bytes.extend(Builder::unpack(&[loaded], 8, bytes as usize));
            if pending_bytes.len() == 4 || start == size {
                dwords.extend(self.builder.pack(&pending_bytes, 8));
                pending_bytes.clear();
            }
        }
        dwords
    }

    /// Stores the first `size` bytes of `dwords`.
    fn store_bytes(&mut self, memory: MemoryRef, dwords: &[Part], size: u64) {
        let mut start = 0;
        while start < size {
            let Piece { mut opcode, bytes } = self.widest_piece(Direction::Store, memory, start, size);
            let mut data: Parts = dwords[start as usize / 4..][..bytes.div_ceil(4) as usize].into();
            if bytes < 4 {
                data[0] = data[0].shifted_right(8 * (start % 4) as u32);
                let high_half_store = memory.segment.encoding(&self.builder.target).high_half_store(bytes);
                if let (dword, 16) = data[0].dword_and_shift()
                    && self.builder.has(high_half_store)
                {
                    data[0] = dword;
                    opcode = high_half_store;
                }
            }
            let data = self.builder.materialise(&data, Bank::Vector);
            self.emit_access(opcode, None, &[data], memory.plus(start));
            start += bytes;
        }
    }

    /// Loads `size` bytes of global memory into SGPRs. Scalar loads read whole aligned dwords, so an access that is
    /// less aligned must lie within one dword, and have an aligned base.
    pub(super) fn load_scalar(&mut self, address: Address, align: Align, size: u64) -> Parts {
        assert!(address.lane_offset.is_none(), "a scalar load has a uniform address");
        let skipped_bytes = if align < Align::DWORD { address.offset.rem_euclid(4) } else { 0 };
        let mut address = address.plus(-skipped_bytes);
        if address.offset < 0 || address.offset % 4 != 0 {
            address = self.fold_offset_into_base(address);
        }

        let count = size.div_ceil(4) as usize;
        let mut dwords = self.preloaded_kernel_arguments(address, count);
        let width = |opcode: Opcode| opcode.info().defs[0].dwords;
        let target = self.builder.target;
        while let Some(opcode) = scalar_loads(&target).find(|&load| dwords.len() + usize::from(width(load)) <= count) {
            let next = self.legalise_offset(address.plus(4 * dwords.len() as i64), opcode);
            let base = self.builder.materialise(&next.base, Bank::Scalar);
            let result = self.builder.new_register(Bank::Scalar, width(opcode));
            let mut load = Inst::new(opcode, &[result.into()], &[]).with_offset(next.offset as i32);
            load.set_memory_operand(MemoryOperand::ScalarBase, base);
            self.builder.push(load);
            dwords.extend(Part::all(result));
        }
        dwords.iter().map(|dword| dword.shifted_right(8 * skipped_bytes as u32)).collect()
    }

    /// Selects the load of an intrinsic that transposes a matrix between LDS or global memory and the lanes.
    pub(super) fn select_transposing_load(
        &mut self,
        opcode: Opcode,
        pointer: Value,
        call: &Instruction,
    ) -> Result<Parts> {
        self.require_opcode(opcode)?;
        let dwords = wavesmith_isa::Instruction::new(opcode, &[], &[]).def_dwords(0, &self.builder.target);
        if self.module.bit_size(call.ty) != 32 * u64::from(dwords) || self.module.is_aggregate(call.ty) {
            return self.unsupported_operation(call);
        }
        let memory = self.plain_memory_ref(pointer, Align::DWORD)?;
        let result = self.builder.new_register(Bank::Vector, dwords);
        self.emit_access(opcode, Some(result), &[], memory);
        self.unpack_from_memory(call.ty, &Part::all(result))
    }

    /// Selects an intrinsic of the table `signalling_load_opcode`. Its operands are a pointer, a cache policy and, for a
    /// cluster's load, a mask.
    pub(super) fn select_signalling_load(&mut self, opcode: Opcode, call: &Instruction) -> Result<Parts> {
        self.require_opcode(opcode)?;
        let operands = call.arguments(self.module);
        let dwords = opcode.info().defs.first().map(|def| def.dwords);
        let fits =
            |dwords| !self.module.is_aggregate(call.ty) && self.module.bit_size(call.ty) == 32 * u64::from(dwords);
        if !dwords.is_none_or(fits) {
            return self.unsupported_operation(call);
        }
        let mut memory = self.plain_memory_ref(operands[0], Align::DWORD)?;
        memory.policy = CachePolicy { is_ordered: true, ..CachePolicy::of_intrinsic(self.immediate(operands[1])) };
        let result = dwords.map(|dwords| self.builder.new_register(Bank::Vector, dwords));
        self.set_cluster_mask(&operands[2..])?;
        self.emit_access(opcode, result, &[], memory);
        result.map_or(Ok(Parts::new()), |result| self.unpack_from_memory(call.ty, &Part::all(result)))
    }
}
