//! Stack objects: `alloca`, and the intrinsics that read and set the stack pointer.
//!
//! A static `alloca` gets a fixed offset in the frame. Any other moves the stack pointer, of which the wave has one.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, Align, Type, Value, address_space};

use super::Selector;
use super::address::Address;
use super::summary::is_static_alloca;
use crate::abi::{STACK_ALIGNMENT, STACK_POINTER};
use crate::builder::{Logic, MinMax, Part, Parts, Shift, Signedness, ZERO};
use crate::load_store::stack_scale;
use crate::mir::{Inst, Reg};

impl Selector<'_> {
    pub(super) fn select_alloca(&mut self, inst: ir::Inst, ty: Type, align: Align, count: Value) -> Result<Parts> {
        let instruction = &self.body[inst];
        if self.module.address_space(instruction.ty) != Some(address_space::PRIVATE) {
            return self.unsupported("an alloca outside address space 5");
        }
        let element_size = self.module.alloc_size(ty);
        if !is_static_alloca(self.module, self.body, instruction) {
            return self.select_dynamic_alloca(element_size, align, count);
        }
        let count = self.module.int_value(count).expect("a static alloca has a constant count");
        let size = element_size.saturating_mul(count);
        // Bytes and shorts share a dword, since each dword of a lane's frame lies in a cache line of its own.
        let address = if size < Align::DWORD.bytes() && align < Align::DWORD {
            Address::in_frame(self.builder.function.frame.allocate(size, align.bytes()))
        } else {
            self.new_frame_object(size, align)
        };
        Ok(self.define_address(inst, address))
    }

    /// Reserves room in the frame.
    pub(super) fn new_frame_object(&mut self, size: u64, align: Align) -> Address {
        let alignment = align.max(Align::DWORD).bytes();
        // An entry function's frame starts at address zero, and so has every alignment.
        let padding = alignment.saturating_sub(STACK_ALIGNMENT.into());
        if padding == 0 || self.builder.function.is_entry_function() {
            return Address::in_frame(self.builder.function.frame.allocate(size, alignment));
        }
        // The frame is less aligned than the object. So the object is padded, and its address is rounded at run time.
        let start = self.builder.function.frame.allocate(size.saturating_add(padding), STACK_ALIGNMENT.into());
        let [after_padding, _] = self.materialise_address(Address::in_frame(start).plus(padding as i64));
        Address::new_32(self.align_down(after_padding, alignment as u32))
    }

    /// The wave has one stack pointer, so every lane gets as many elements as the lane that asks for the most.
    fn select_dynamic_alloca(&mut self, element_size: u64, align: Align, count: Value) -> Result<Parts> {
        let own_count = self.part_of(count)?;
        let own_count = self.extend_to_dword(Signedness::Unsigned, own_count, self.element_bits(count).min(32));
        let greatest_count = if own_count.is_vector() {
            self.reduce_active_lanes(own_count, ZERO, |builder, a, b| builder.min_max(MinMax::UnsignedMax, a, b))
        } else {
            own_count
        };
        let size = self.builder.multiply(greatest_count, Part::Const(element_size as u32));
        let top = self.stack_register_as_pointer(STACK_POINTER);
        let start = self.align_up(top, align.bytes() as u32);
        let end = self.builder.add(start, size);
        let end = self.align_up(end, self.builder.function.frame.stack_alignment());
        self.set_stack_pointer(end);
        Ok(smallvec![start])
    }

    /// Converts the stack pointer or the frame pointer, which may count the bytes of the whole wave, to a private
    /// pointer.
    pub(super) fn stack_register_as_pointer(&mut self, register: Reg) -> Part {
        let scaled = Part::of(self.builder.copy_of(register));
        self.builder.shift(Shift::LogicalRight, scaled, Part::Const(stack_scale(&self.builder.target).ilog2()))
    }

    /// Sets the stack pointer from a private pointer, which must be uniform.
    pub(super) fn set_stack_pointer(&mut self, pointer: Part) {
        let pointer = self.builder.read_first_lane(pointer);
        let scaled = self.builder.multiply(pointer, Part::Const(stack_scale(&self.builder.target)));
        let scaled = self.builder.in_sgpr(scaled);
        self.builder.push(Inst::copy(STACK_POINTER, scaled));
    }

    fn align_down(&mut self, value: Part, alignment: u32) -> Part {
        self.builder.logic(Logic::And, value, Part::Const(alignment.wrapping_neg()))
    }

    fn align_up(&mut self, value: Part, alignment: u32) -> Part {
        let padded = self.builder.add(value, Part::Const(alignment.wrapping_sub(1)));
        self.align_down(padded, alignment)
    }
}
