//! The calling convention of callable functions, which is LLVM's: how a value becomes dwords, and where each dword
//! goes.
//!
//! Argument dwords fill v0 to v30 and then the stack. Those of an `inreg` argument first fill the SGPRs that no input
//! takes. Result dwords fill v0 to v31, and a larger result is returned through a hidden pointer, which is the first
//! argument.

use std::ops::Range;

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Align, AttributeSet, Symbol, Type, Value, address_space};
use wavesmith_isa::{Features, Target};

use super::Selector;
use super::layout::{Leaf, Shape};
use crate::abi::{self, ARGUMENT_VGPRS, InputSet, RESULT_VGPRS};
use crate::builder::{Part, Parts, Signedness, ZERO};
use crate::mir::{Bank, Reg};

/// Where one dword of an argument is passed.
pub(super) enum Location {
    Register(Reg),
    /// This many bytes above the stack pointer at the call.
    Stack(u32),
}

/// Gives the arguments of one call their locations, in order, like LLVM's `CCState`.
pub(super) struct ArgumentAssigner {
    free_vgprs: Range<u32>,
    /// The free SGPRs, with the next one last.
    free_sgprs: Vec<u32>,
    /// The bytes of stack that the arguments take so far.
    pub stack_size: u32,
}

impl ArgumentAssigner {
    /// The SGPRs of `reserved_inputs` are not used for arguments.
    pub fn new(target: &Target, reserved_inputs: InputSet) -> ArgumentAssigner {
        let is_free = |sgpr: &u32| !reserved_inputs.iter().any(|input| input.register.units().contains(sgpr));
        let free_sgprs = abi::argument_sgprs(target).rev().filter(is_free).collect();
        ArgumentAssigner { free_vgprs: 0..ARGUMENT_VGPRS, free_sgprs, stack_size: 0 }
    }

    pub fn for_graphics() -> ArgumentAssigner {
        let free_sgprs = abi::GRAPHICS_ARGUMENT_SGPRS.rev().collect();
        ArgumentAssigner { free_vgprs: 0..abi::GRAPHICS_ARGUMENT_VGPRS, free_sgprs, stack_size: 0 }
    }

    /// The location of the next dword. One that prefers the scalar bank gets a VGPR once the SGPRs have run out.
    pub fn next_dword(&mut self, preferred_bank: Bank) -> Location {
        if preferred_bank == Bank::Scalar
            && let Some(number) = self.free_sgprs.pop()
        {
            return Location::Register(Reg::sgpr(number, 1));
        }
        match self.free_vgprs.next() {
            Some(number) => Location::Register(Reg::vgpr(number, 1)),
            None => Location::Stack(self.reserve_stack(4, Align::DWORD)),
        }
    }

    /// Reserves room on the stack, and returns its offset. A size past the limit on scratch is reported later.
    pub fn reserve_stack(&mut self, size: u64, align: Align) -> u32 {
        let offset = align.max(Align::DWORD).round_up(self.stack_size.into());
        self.stack_size = offset.saturating_add(size).min(i32::MAX as u64) as u32;
        offset as u32
    }
}

impl Selector<'_> {
    fn has_attribute_in(&self, attributes: &[AttributeSet], name: Symbol) -> bool {
        attributes.iter().any(|&set| self.module.has_attribute(set, name))
    }

    /// The bank in which an argument with these attributes is passed, as long as that has room.
    pub(super) fn argument_bank(&self, attributes: &[AttributeSet]) -> Bank {
        if self.has_attribute_in(attributes, Symbol::INREG) { Bank::Scalar } else { Bank::Vector }
    }

    /// Whether each 16-bit element is passed in a dword of its own, and a 16-bit float as a `float`.
    fn promotes_16_bit_arguments(&self) -> bool {
        !self.has_feature(Features::INSTRUCTIONS_16_BIT)
    }

    pub(super) fn passed_dwords_of_leaf(&self, shape: Shape) -> usize {
        if self.promotes_16_bit_arguments() { shape.part_count() } else { shape.register_count() }
    }

    /// The number of dwords in which a value of this type is passed.
    pub(super) fn passed_dword_count(&self, ty: Type) -> Result<usize> {
        Ok(self.leaves(ty)?.iter().map(|leaf| self.passed_dwords_of_leaf(leaf.shape)).sum())
    }

    pub(super) fn is_returned_in_memory(&self, ty: Type, is_graphics: bool) -> Result<bool> {
        let count = self.passed_dword_count(ty)? as u32;
        if is_graphics && (abi::FIRST_PRESERVED_VGPR + 1..=abi::GRAPHICS_RESULT_VGPRS).contains(&count) {
            return self.unsupported("a result of amdgpu_gfx that reaches the preserved VGPRs");
        }
        Ok(count > if is_graphics { abi::GRAPHICS_RESULT_VGPRS } else { RESULT_VGPRS })
    }

    fn is_fat_pointer(&self, ty: Type) -> bool {
        self.module.address_space(ty) == Some(address_space::BUFFER_FAT_POINTER)
    }

    /// The dwords in which an argument or a result with these attributes is passed.
    pub(super) fn encode_for_call(&mut self, value: Value, attributes: &[AttributeSet]) -> Result<Parts> {
        let (ty, parts) = (self.type_of(value), self.parts_of(value)?);
        let promotes = self.promotes_16_bit_arguments();
        let mut dwords = if promotes { parts } else { self.pack_for_registers(ty, &parts)? };
        let signedness = Signedness::signed_if(self.has_attribute_in(attributes, Symbol::SIGNEXT));
        let has_extension = signedness == Signedness::Signed || self.has_attribute_in(attributes, Symbol::ZEROEXT);

        let mut start = 0;
        for Leaf { ty, shape, .. } in self.leaves(ty)? {
            let leaf = &mut dwords[start..][..self.passed_dwords_of_leaf(shape)];
            start += leaf.len();
            // A fat pointer is passed as its descriptor and then its offset.
            if self.is_fat_pointer(ty) {
                leaf.rotate_left(1);
            }
            let must_extend = shape.bits == 1 || (has_extension && shape.bits < 32 && !shape.is_packed_in_registers());
            for dword in leaf {
                match self.module.scalar_type(ty) {
                    Type::HALF if promotes => *dword = self.builder.half_to_float_keeping_nan(*dword),
                    Type::BFLOAT if promotes => *dword = self.builder.pack_two(ZERO, *dword, 16),
                    _ if must_extend => *dword = self.extend_to_dword(signedness, *dword, shape.bits),
                    _ => {}
                }
            }
        }
        Ok(dwords)
    }

    /// The inverse of [`Selector::encode_for_call`]: the parts of a value of type `ty` that was passed in `dwords`.
    pub(super) fn decode_from_call(&mut self, ty: Type, dwords: &[Part]) -> Result<Parts> {
        let promotes = self.promotes_16_bit_arguments();
        let mut parts = if promotes { dwords.into() } else { self.unpack_from_registers(ty, dwords)? };
        let mut start = 0;
        for Leaf { ty, shape, .. } in self.leaves(ty)? {
            let leaf = &mut parts[start..][..shape.part_count()];
            start += leaf.len();
            if self.is_fat_pointer(ty) {
                leaf.rotate_right(1);
            }
            for part in leaf {
                match self.module.scalar_type(ty) {
                    Type::HALF if promotes => *part = self.builder.float_to_half_keeping_nan(*part),
                    Type::BFLOAT if promotes => *part = part.shifted_right(16),
                    _ if shape.bits == 1 => *part = self.builder.mask_from_low_bit(*part),
                    _ => {}
                }
            }
        }
        Ok(parts)
    }
}
