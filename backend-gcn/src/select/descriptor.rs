//! Emits the instructions that reach memory through a descriptor, which are those for buffers and images.
//!
//! Descriptors and scalar offsets must be in SGPRs. If one may differ between lanes, the instruction is put in a
//! waterfall loop.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::{ResourceAtomic, ResourceOperation};
use wavesmith_frontend::ir::{Type, Value};
use wavesmith_isa::{Features, Flags, Format, Register, ResourceFlags, Target};

use super::Selector;
use super::cache_policy::CachePolicy;
use crate::builder::{Part, Parts, ZERO, is_inline_integer};
use crate::mir::{Bank, Inst, MemoryOperand, Operand, Reg};

/// A buffer or image instruction whose operands have yet to be put in registers.
pub(super) struct DescriptorAccess {
    /// The opcode and the modifiers, except the cache bits.
    pub inst: Inst,
    /// What a store or an atomic writes. It is empty for a load.
    pub data: Parts,
    /// Each lane's index and offset, or its coordinates. It may be empty for a buffer.
    pub address: Parts,
    pub scalar_operands: ScalarOperands,
    /// The width of the result, which is zero if there is none.
    pub result_dwords: u8,
    pub policy: CachePolicy,
}

/// The operands that must be in SGPRs, each with its role.
pub(super) type ScalarOperands = SmallVec<[(MemoryOperand, Parts); 2]>;

pub(super) fn buffer_operands(resource: &[Part], scalar_offset: Part) -> ScalarOperands {
    smallvec![(MemoryOperand::Resource, resource.into()), (MemoryOperand::ScalarOffset, smallvec![scalar_offset])]
}

/// How many data operands a buffer or image intrinsic has. They come first.
pub(super) fn data_operand_count(operation: ResourceOperation) -> usize {
    match operation {
        ResourceOperation::Atomic(ResourceAtomic::CmpSwap) => 2,
        ResourceOperation::Store | ResourceOperation::Atomic(_) => 1,
        _ => 0,
    }
}

/// How the channels of an instruction's data lie in its registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DataLayout {
    /// As in memory, so that 16-bit channels lie two to a dword.
    Packed,
    /// Each 16-bit channel has a dword of its own.
    Unpacked,
}

impl Selector<'_> {
    /// Whether an image instruction can name each dword of its address, so that they need not be moved into one tuple.
    /// Three dwords keep it shorter than the instructions that gfx10.1 gets wrong.
    fn can_scatter_address(&self, inst: &Inst, dwords: usize) -> bool {
        let generation = self.builder.target.generation();
        !inst.has_status_result()
            && (2..=1 + Inst::SCATTERED_ADDRESSES.len()).contains(&dwords)
            && inst
                .opcode()
                .is_some_and(|opcode| opcode.format() == Format::Mimg && opcode.address_fields(generation) > 1)
    }

    /// Emits the instruction, and returns the dwords of its result.
    pub(super) fn emit_descriptor_access(&mut self, access: DescriptorAccess) -> Parts {
        let DescriptorAccess { mut inst, data, address, scalar_operands, result_dwords, policy } = access;
        let all_scalars: Parts = scalar_operands.iter().flat_map(|(_, parts)| parts.iter().copied()).collect();
        let (uniform_scalars, waterfall) = self.builder.begin_waterfall(&all_scalars);

        let result = (result_dwords > 0).then(|| self.builder.new_register(Bank::Vector, result_dwords));
        inst.defs[0] = result.map_or(Operand::Off, Operand::from);
        if inst.has_status_result() {
            let zeros = self.builder.materialise_unshared(&vec![ZERO; result_dwords.into()], Bank::Vector);
            inst = inst.with_tied_use(zeros);
        }
        if result.is_some() && inst.flags().contains(Flags::TIED) {
            // An atomic returns the old value in its data register.
            inst.set_memory_operand(MemoryOperand::Data, self.builder.materialise_unshared(&data, Bank::Vector));
        } else if !data.is_empty() {
            inst.set_memory_operand(MemoryOperand::Data, self.builder.materialise(&data, Bank::Vector));
        }
        if self.can_scatter_address(&inst, address.len()) {
            inst.set_memory_operand(MemoryOperand::Address, self.builder.in_vgpr(address[0]));
            for (position, &dword) in Inst::SCATTERED_ADDRESSES.into_iter().zip(&address[1..]) {
                inst.uses[position] = self.builder.in_vgpr(dword).into();
            }
        } else if !address.is_empty() {
            inst.set_memory_operand(MemoryOperand::Address, self.builder.materialise(&address, Bank::Vector));
        }
        let mut remaining = &uniform_scalars[..];
        for (role, parts) in &scalar_operands {
            let (own, rest) = remaining.split_at(parts.len());
            inst.set_memory_operand(*role, self.descriptor_or_offset_operand(own));
            remaining = rest;
        }

        policy.apply(&self.builder.target, &mut inst);
        self.builder.push(inst);
        self.builder.end_waterfall(waterfall);
        if policy.is_volatile_intrinsic() {
            self.wait_for_volatile_intrinsic(&inst);
        }
        result.map(Part::all).unwrap_or_default()
    }

    /// The operand for a descriptor or a scalar offset. Where an offset cannot be a constant, `null` stands for zero.
    fn descriptor_or_offset_operand(&mut self, parts: &[Part]) -> Operand {
        let takes_constants = !self.has_feature(Features::RESTRICTED_SCALAR_OFFSET);
        match *parts {
            [Part::Const(offset)] if takes_constants && is_inline_integer(offset.into()) => {
                Operand::integer(offset as i32)
            }
            [ZERO] => Reg::fixed(Register::NULL).into(),
            _ => self.builder.materialise(parts, Bank::Scalar).into(),
        }
    }

    /// The layout of data of this type in an instruction that converts through a format.
    pub(super) fn formatted_data_layout(&self, ty: Type) -> DataLayout {
        let is_unpacked = ty != Type::VOID && self.shape(ty).bits == 16 && self.has_feature(Features::UNPACKED_D16);
        if is_unpacked { DataLayout::Unpacked } else { DataLayout::Packed }
    }

    /// The dwords for an intrinsic's data operands.
    pub(super) fn descriptor_data(&mut self, operands: &[Value], layout: DataLayout) -> Result<Parts> {
        match *operands {
            [data] if layout == DataLayout::Unpacked => self.parts_of(data),
            _ => self.dwords_of_all(operands),
        }
    }

    /// The type of the data in a load's result, which may be a structure that also has a status.
    pub(super) fn loaded_type(&self, ty: Type) -> Result<Type> {
        match *self.module.fields(ty) {
            [data, Type::I32] if !self.module.is_aggregate(data) => Ok(data),
            _ if self.module.is_aggregate(ty) => self.unsupported(format!("a load of {}", self.type_name(ty))),
            _ => Ok(ty),
        }
    }

    /// Makes a load give a status after its data.
    pub(super) fn ask_for_status(&self, inst: &mut Inst, flags: ResourceFlags) -> Result<()> {
        let opcode = inst.opcode().expect("a load is a real instruction");
        inst.modifiers.offset1 = flags.bits();
        let takes_them =
            |target: &Target| inst.physical_modifiers(opcode).applicable_modifiers(target).offset1 == flags.bits();
        if takes_them(&self.builder.target) {
            Ok(())
        } else {
            self.unsupported_on_processor("a status result", takes_them)
        }
    }

    /// As [`Self::descriptor_result`], where the last dword is a status.
    pub(super) fn result_with_status(&mut self, ty: Type, mut dwords: Parts, layout: DataLayout) -> Result<Parts> {
        let status = dwords.pop().filter(|_| self.module.is_aggregate(ty));
        let mut parts = self.descriptor_result(self.loaded_type(ty)?, dwords, layout)?;
        parts.extend(status);
        Ok(parts)
    }

    /// The parts of an intrinsic's result of type `ty`. Channels that the instruction did not return are undefined.
    pub(super) fn descriptor_result(&mut self, ty: Type, mut dwords: Parts, layout: DataLayout) -> Result<Parts> {
        if ty == Type::VOID {
            return Ok(Parts::new());
        }
        if layout == DataLayout::Unpacked {
            dwords.resize(self.part_count(ty)?, Part::Undef);
            return Ok(dwords);
        }
        let needed = self.module.store_size(ty).div_ceil(4) as usize;
        dwords.resize(dwords.len().max(needed), Part::Undef);
        self.unpack_from_memory(ty, &dwords)
    }
}
