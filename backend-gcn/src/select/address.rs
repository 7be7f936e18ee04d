//! Pointers, kept as base, index and constant for as long as only memory instructions use them.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Align, Flags, Instruction, Type, Value, address_space, sign_extend};
use wavesmith_isa::{Format, Opcode};
use wavesmith_midend::analysis::{GepStep, gep_steps};

use super::{Selector, survey};
use crate::abi::{self, STACK_POINTER};
use crate::builder::{Logic, Pair, Part, Parts, Shift, ZERO};
use crate::constants;
use crate::load_store::stack_scale;
use crate::mir::Inst;

/// An offset, and above it a buffer descriptor.
pub const FAT_POINTER_BITS: u32 = 160;

/// The sum of its fields, in the pointer's width.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Pair,
    /// An unsigned 32-bit vector offset from a 64-bit scalar base.
    pub index: Option<Part>,
    pub offset: i64,
    /// Counted from the start of the function's frame.
    pub in_frame: bool,
    pub is_wide: bool,
    /// For a buffer fat pointer, the descriptor within which the rest is an offset.
    pub resource: Option<[Part; 4]>,
}

impl Address {
    pub fn wide(base: Pair) -> Address {
        Address { base, index: None, offset: 0, in_frame: false, is_wide: true, resource: None }
    }

    pub fn narrow(base: Part) -> Address {
        let offset = base.constant().map_or(0, |bits| bits as i32).into();
        let base = [base.constant().map_or(base, |_| ZERO), ZERO];
        Address { base, index: None, offset, in_frame: false, is_wide: false, resource: None }
    }

    pub fn frame(offset: u32) -> Address {
        Address { in_frame: true, ..Address::narrow(Part::Const(offset)) }
    }

    /// The whole pointer, given the sum of the fields.
    fn parts(self, sum: Pair) -> Parts {
        sum[..1 + usize::from(self.is_wide)].iter().chain(self.resource.iter().flatten()).copied().collect()
    }

    pub fn plus(self, bytes: i64) -> Address {
        let offset = self.offset.wrapping_add(bytes);
        Address { offset: if self.is_wide { offset } else { (offset as i32).into() }, ..self }
    }
}

impl Selector<'_> {
    pub(super) fn address(&mut self, pointer: Value, lane: u32) -> Result<Address> {
        if let Some(address) = pointer.as_inst().and_then(|inst| self.addresses[inst]) {
            return Ok(address);
        }
        let shape = self.shape(self.type_of(pointer));
        if let Some(constant) = pointer.as_constant().filter(|_| shape.bits == 64 && shape.count == 1) {
            let scalar = constants::evaluate(self.module, constant, self.position)?;
            if scalar.symbol.is_some() {
                return Ok(Address::wide(self.symbolic(constants::RelocatableValue { offset: 0, ..scalar })?)
                    .plus(scalar.offset as i64));
            }
        }
        match shape.bits {
            32 => Ok(Address::narrow(self.dword(pointer, lane)?)),
            64 => Ok(Address::wide(self.element(pointer, lane)?)),
            FAT_POINTER_BITS => {
                let (parts, size) = (self.value(pointer)?, shape.parts_per_element());
                let parts = &parts[if shape.count == 1 { 0 } else { lane as usize * size }..][..size];
                Ok(Address { resource: parts[1..].try_into().ok(), ..Address::narrow(parts[0]) })
            }
            _ => self.unsupported(format!(
                "addressing through {}",
                wavesmith_frontend::type_name(self.module, self.type_of(pointer))
            )),
        }
    }

    /// Records an instruction's result as an address, and computes it only if something needs the value.
    pub(super) fn define_address(&mut self, inst: ir::Inst, address: Address) -> Parts {
        self.addresses[inst] = Some(address);
        let pointer = if self.survey.escapes(inst) { self.pointer_value(address) } else { [Part::Undef; 2] };
        address.parts(pointer)
    }

    pub(super) fn pointer_value(&mut self, address: Address) -> Pair {
        let mut address = self.absorb_offset(address, address.offset);
        if let Some(frame) = self.build.function.frame_base().filter(|_| address.in_frame) {
            let start = self.lane_offset_of(frame);
            address.base[0] = self.build.add(start, address.base[0]);
        }
        self.absorb_index(address).base
    }

    /// A stack or frame pointer, which may count for the whole wave, as a private address.
    pub(super) fn lane_offset_of(&mut self, pointer: crate::mir::Reg) -> Part {
        let value = Part::of(self.build.copy_of(pointer));
        self.build.shift(Shift::Right, value, Part::Const(stack_scale(&self.build.target).ilog2()))
    }

    /// Moves `bytes` of the constant into the base.
    pub(super) fn absorb_offset(&mut self, address: Address, bytes: i64) -> Address {
        let base = match address.is_wide {
            true => self.build.add_wide(address.base, Part::wide(bytes as u64)),
            false => [self.build.add(address.base[0], Part::Const(bytes as u32)), ZERO],
        };
        Address { base, ..address.plus(bytes.wrapping_neg()) }
    }

    pub(super) fn absorb_index(&mut self, address: Address) -> Address {
        let base = address.index.map_or(address.base, |index| self.build.add_wide(address.base, [index, ZERO]));
        Address { base, index: None, ..address }
    }

    /// Leaves a constant that the instruction can hold. What moves is round, so that neighbours share it.
    pub(super) fn fit_offset(&mut self, address: Address, opcode: Opcode) -> Address {
        let range = crate::load_store::usable_offsets(opcode, &self.build.target);
        if i32::try_from(address.offset).is_ok_and(|offset| range.contains(&offset)) {
            return address;
        }
        let overshoots = address.offset < 0 && matches!(opcode.format(), Format::Flat | Format::Ds | Format::Mubuf);
        self.absorb_offset(
            address,
            if overshoots {
                address.offset
            } else {
                address.offset & !i64::from(*range.end() | (3 * range.end().signum()))
            },
        )
    }

    pub(super) fn element_pointer(&mut self, inst: ir::Inst, ty: Type, instruction: &Instruction) -> Result<Parts> {
        if self.module.vector_length(instruction.ty).is_none() {
            let mut address = self.element_address(ty, &instruction.operands, 0)?;
            // A flat access finds its segment from the base alone, which must therefore lie in the object.
            let base_is_inside = instruction.flags.contains(Flags::INBOUNDS)
                && instruction.operands[1..].iter().all(|index| index.as_constant().is_some());
            if self.module.address_space(instruction.ty) == Some(address_space::FLAT) && !base_is_inside {
                address = self.absorb_offset(address, address.offset);
            }
            return Ok(self.define_address(inst, address));
        }
        let mut parts = Parts::new();
        for lane in 0..self.shape(instruction.ty).count {
            let address = self.element_address(ty, &instruction.operands, lane)?;
            parts.extend(address.parts(self.pointer_value(address)));
        }
        Ok(parts)
    }

    fn element_address(&mut self, ty: Type, operands: &[Value], lane: u32) -> Result<Address> {
        let mut address = self.address(operands[0], lane)?;
        for step in gep_steps(self.module, ty, operands[1..].iter().copied()) {
            address = match step {
                GepStep::Field { offset } => address.plus(offset as i64),
                GepStep::Scaled { index, stride } => match self.constant_in(index, lane) {
                    Some(bits) => address.plus(sign_extend(bits, self.bits_of(index)).wrapping_mul(stride as i64)),
                    None => self.add_scaled(address, index, stride, lane)?,
                },
            };
        }
        Ok(address)
    }

    pub(super) fn allocate(&mut self, inst: ir::Inst, ty: Type, align: Align, count: Value) -> Result<Parts> {
        let instruction = &self.body[inst];
        if self.module.address_space(instruction.ty) != Some(address_space::PRIVATE) {
            return self.unsupported("an alloca outside address space 5");
        }
        if !survey::is_static_allocation(self.module, self.body, instruction) {
            return self.allocate_dynamically(self.module.alloc_size(ty), align, count);
        }
        let size = self.module.alloc_size(ty).saturating_mul(self.module.int_value(count).unwrap_or(1));
        let address = self.frame_object(size, align);
        Ok(self.define_address(inst, address))
    }

    pub(super) fn frame_object(&mut self, size: u64, align: Align) -> Address {
        let is_entry_function = self.build.function.is_entry_function();
        let (alignment, frame) = (align.bytes().max(4), &mut self.build.function.frame);
        let slack = alignment.saturating_sub(abi::STACK_ALIGNMENT.into());
        if slack == 0 || is_entry_function {
            return Address::frame(frame.allocate(size, alignment));
        }
        // The frame itself is not aligned that well, so the object is, within a larger one.
        let room = frame.allocate(size.saturating_add(slack), abi::STACK_ALIGNMENT.into());
        let [end, _] = self.pointer_value(Address::frame(room).plus(slack as i64));
        Address::narrow(self.build.logic(Logic::And, end, Part::Const((alignment as u32).wrapping_neg())))
    }

    /// The wave has one stack pointer, so every lane gets as much as the greediest asks for.
    fn allocate_dynamically(&mut self, element_size: u64, align: Align, count: Value) -> Result<Parts> {
        let (bits, count) = (self.bits_of(count), self.dword(count, 0)?);
        let count = self.extend(false, count, bits.min(32));
        let count = self.reduce_over_lanes(count, ZERO, |build, most, each| build.extreme(false, true, most, each));
        let size = self.build.multiply(count, Part::Const(element_size as u32));
        let top = self.lane_offset_of(STACK_POINTER);
        let start = self.round_up(top, align.bytes() as u32);
        let end = self.build.add(start, size);
        let end = self.round_up(end, self.build.function.frame.stack_alignment());
        self.set_stack_pointer(end);
        Ok(smallvec![start])
    }

    pub(super) fn set_stack_pointer(&mut self, address: Part) {
        let address = self.build.first_lane(address);
        let scaled = self.build.multiply(address, Part::Const(stack_scale(&self.build.target)));
        let scaled = self.build.tuple(&[scaled], crate::mir::Bank::Scalar);
        self.build.push(Inst::copy(STACK_POINTER, scaled));
    }

    fn round_up(&mut self, value: Part, alignment: u32) -> Part {
        let beyond = self.build.add(value, Part::Const(alignment.wrapping_sub(1)));
        self.build.logic(Logic::And, beyond, Part::Const(alignment.wrapping_neg()))
    }
}
