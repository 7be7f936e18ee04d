//! Emits one memory instruction through a pointer, with the addressing mode that its address space and the processor
//! allow. Loads, stores and atomics all come through here.

use wavesmith_frontend::ir::{Access, Align, Instruction, Value, address_space};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::{Features, Format, Opcode, Target};

use super::Selector;
use super::address::Address;
use super::cache_policy::CachePolicy;
use crate::builder::{ONES, Part, ZERO, any_vector};
use crate::load_store::Encoding;
use crate::mir::{Bank, Inst, MemoryOperand, Operand, Reg, scratch_access};

/// No access gains from an alignment of more than 16 bytes, which is two to this power.
const MAX_USEFUL_ALIGNMENT_LOG2: u32 = 4;

/// A group of address spaces that the same instructions reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Segment {
    /// Global and constant memory.
    Global,
    Flat,
    Lds,
    Scratch,
    /// Memory behind a buffer fat pointer.
    Buffer,
}

impl Segment {
    pub fn of_address_space(space: u32) -> Segment {
        match space {
            address_space::FLAT => Segment::Flat,
            address_space::LOCAL => Segment::Lds,
            address_space::PRIVATE => Segment::Scratch,
            address_space::BUFFER_FAT_POINTER => Segment::Buffer,
            _ => Segment::Global,
        }
    }

    pub fn encoding(self, target: &Target) -> Encoding {
        match self {
            Segment::Global => Encoding::of_global(target),
            Segment::Flat => Encoding::Flat,
            Segment::Lds => Encoding::Ds,
            Segment::Scratch => Encoding::of_scratch(target),
            Segment::Buffer => Encoding::Buffer,
        }
    }
}

/// All that a memory instruction needs to know of the memory that it accesses.
#[derive(Clone, Copy)]
pub(super) struct MemoryRef {
    pub segment: Segment,
    pub address: Address,
    pub align: Align,
    pub policy: CachePolicy,
}

impl MemoryRef {
    /// A plain access to a dword-aligned address in scratch.
    pub fn on_stack(address: Address) -> MemoryRef {
        MemoryRef { segment: Segment::Scratch, address, align: Align::DWORD, policy: CachePolicy::default() }
    }

    /// The same kind of access, `bytes` further on.
    pub fn plus(self, bytes: u64) -> MemoryRef {
        MemoryRef { address: self.address.plus(bytes as i64), align: self.align.at_offset(bytes), ..self }
    }
}

impl Selector<'_> {
    /// Describes a plain access through a pointer that has at least this alignment.
    pub(super) fn plain_memory_ref(&mut self, pointer: Value, mut align: Align) -> Result<MemoryRef> {
        let mut address = self.address_at(pointer, 0)?;
        let space = self.module.address_space(self.type_of(pointer)).unwrap_or(address_space::FLAT);
        match space {
            address_space::REGION => return self.unsupported("the region address space (GDS)"),
            address_space::CONSTANT_32BIT => {
                let [low, _] = self.materialise_address(address);
                address = Address::new_64([low, self.high_half_of_32_bit_pointers()?]);
            }
            // LDS variables have constant addresses by now, so known bits often prove more than the IR states.
            address_space::LOCAL => {
                let zeros = self.builder.trailing_zeros(address.base[0]).min(address.offset.trailing_zeros());
                align = align.max(Align::of(1 << zeros.min(MAX_USEFUL_ALIGNMENT_LOG2)));
            }
            _ => {}
        }
        Ok(MemoryRef { segment: Segment::of_address_space(space), address, align, policy: CachePolicy::default() })
    }

    /// Describes the access of a load, a store or an atomic instruction.
    pub(super) fn memory_ref(
        &mut self,
        instruction: &Instruction,
        pointer: Value,
        access: Access,
    ) -> Result<MemoryRef> {
        let plain = self.plain_memory_ref(pointer, access.align)?;
        Ok(MemoryRef { policy: self.cache_policy(instruction, access)?, ..plain })
    }

    /// The high half of the addresses in the 32-bit constant address space, which a function attribute gives.
    pub(super) fn high_half_of_32_bit_pointers(&self) -> Result<Part> {
        const ATTRIBUTE: &str = "amdgpu-32bit-address-high-bits";
        let text = self.module.function_attribute(self.function_id, ATTRIBUTE).unwrap_or("0");
        let bits = text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16));
        bits.map(Part::Const).map_err(|_| {
            let message = format!("the attribute \"{ATTRIBUTE}\" needs a whole number, not \"{text}\"");
            Diagnostic::new(self.module[self.function_id].position, message)
        })
    }

    /// Emits one memory instruction, which defines `result` and reads up to two data operands.
    pub(super) fn emit_access(&mut self, opcode: Opcode, result: Option<Reg>, data: &[Reg], memory: MemoryRef) {
        debug_assert_eq!(opcode.format(), memory.segment.encoding(&self.builder.target).format());
        if opcode.format() == Format::Mubuf && memory.segment != Segment::Scratch {
            return self.emit_pointer_access_through_buffer(opcode, result, data, memory);
        }
        let address = self.legalise_address(memory, opcode);
        let mut inst = if memory.segment == Segment::Scratch {
            self.scratch_inst(opcode, result.unwrap_or_else(|| data[0]), address)
        } else {
            let mut inst =
                Inst::new(opcode, result.map(Operand::from).as_slice(), &[]).with_offset(address.offset as i32);
            self.set_address_operands(&mut inst, address);
            for (role, &reg) in [MemoryOperand::Data, MemoryOperand::SecondData].into_iter().zip(data) {
                inst.set_memory_operand(role, reg);
            }
            inst
        };
        let may_reach_lds = matches!(memory.segment, Segment::Lds | Segment::Flat);
        CachePolicy { may_reach_lds, ..memory.policy }.apply(&self.builder.target, &mut inst);
        inst.notes.arrays[0] = self.accessed_array;
        // Where LDS addresses are checked against `m0`, all ones turns the check off.
        if may_reach_lds && self.has_feature(Features::LDS_NEEDS_M0) {
            self.builder.set_m0(ONES);
        }
        self.builder.memory_facts.align = memory.align;
        self.builder.push(inst);
    }

    /// Moves into the base whatever the opcode cannot add by itself, or would add wrongly.
    fn legalise_address(&mut self, memory: MemoryRef, opcode: Opcode) -> Address {
        let mut address = memory.address;
        if opcode.format() != Format::Global {
            address = self.fold_lane_offset_into_base(address);
        }
        let may_be_negative = self.builder.leading_zeros(address.base[0]) == 0 || address.offset < 0;
        if may_be_negative && self.rejects_negative_base(memory.segment) {
            address = self.fold_offset_into_base(address);
        }
        // The sum of the frame's base and the offset gets clear low bits, so that no carry can come out of them.
        let has_vector_and_scalar_address = address.is_in_frame && address.base[0] != ZERO;
        if has_vector_and_scalar_address
            && self.has_feature(Features::SCRATCH_CARRY_BUG)
            && self.builder.trailing_zeros(address.base[0]) < 2
        {
            address = self.move_bytes_into_base(address, address.offset & 0b11);
        }
        self.legalise_offset(address, opcode)
    }

    /// Whether an access with a negative base fails, even if the instruction's offset brings the sum into range.
    fn rejects_negative_base(&self, segment: Segment) -> bool {
        match segment {
            Segment::Scratch => {
                self.has_feature(Features::SCRATCH_RANGE_CHECK)
                    || segment.encoding(&self.builder.target) == Encoding::Scratch
            }
            Segment::Lds => self.has_feature(Features::NEGATIVE_LDS_BASE_BUG),
            Segment::Global | Segment::Flat | Segment::Buffer => false,
        }
    }

    /// Gives a DS, FLAT or GLOBAL instruction the operands for an address's base and lane offset.
    pub(super) fn set_address_operands(&mut self, inst: &mut Inst, address: Address) {
        let format = inst.opcode().map(Opcode::format);
        if format == Some(Format::Global) && !any_vector(&address.base) {
            inst.set_memory_operand(MemoryOperand::Address, self.builder.in_vgpr(address.lane_offset.unwrap_or(ZERO)));
            inst.set_memory_operand(MemoryOperand::ScalarBase, self.builder.materialise(&address.base, Bank::Scalar));
            return;
        }
        assert!(address.lane_offset.is_none(), "a lane offset needs a scalar base");
        let base = if format == Some(Format::Ds) { &address.base[..1] } else { &address.base[..] };
        inst.set_memory_operand(MemoryOperand::Address, self.builder.materialise(base, Bank::Vector));
    }

    /// Makes an access to scratch, which loads into `data` or stores it.
    fn scratch_inst(&mut self, opcode: Opcode, data: Reg, address: Address) -> Inst {
        self.builder.function.frame.is_accessed = true;
        let frame_base = self.builder.function.frame_base().filter(|_| address.is_in_frame);
        let (pointer, offset) = (address.base[0], address.offset as i32);
        if pointer == ZERO {
            scratch_access(opcode, data, None, frame_base, offset)
        } else if !pointer.is_vector() && frame_base.is_none() && opcode.format() == Format::Scratch {
            scratch_access(opcode, data, None, Some(self.builder.in_sgpr(pointer)), offset)
        } else {
            scratch_access(opcode, data, Some(self.builder.in_vgpr(pointer)), frame_base, offset)
        }
    }
}
