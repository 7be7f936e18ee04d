//! How a value of each IR type is made of parts, and how those are packed into dwords.
//!
//! A value has three layouts:
//!
//! - As **parts**, which selection works on, every element of a vector starts a new part, however narrow it is. The
//!   members of an aggregate follow each other, and each `i1` is a lane mask.
//! - In the **registers** of a phi, a call or a select, the 16-bit elements of a vector lie two to a dword. All else is
//!   as in parts.
//! - In **memory**, elements lie side by side as the data layout says, and each `i1` is one bit.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Type, TypeData, Value};

use super::Selector;
use crate::builder::{Builder, Logic, Part, Parts, Signedness, ZERO};

/// The most parts and aggregate members in one value. Each costs time and memory at every instruction that touches it.
const MAX_PARTS: u64 = 1 << 16;

/// The dimensions of a scalar or a vector type.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The width of one element.
    pub bits: u32,
    /// The number of elements, which is 1 for a scalar.
    pub count: u32,
}

impl Shape {
    pub fn parts_per_element(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    pub fn part_count(self) -> usize {
        self.parts_per_element() * self.count as usize
    }

    /// Whether the register layout has two elements in each dword.
    pub fn is_packed_in_registers(self) -> bool {
        self.bits == 16 && self.count > 1
    }

    /// The number of dwords or masks in the register layout.
    pub fn register_count(self) -> usize {
        if self.is_packed_in_registers() { self.part_count().div_ceil(2) } else { self.part_count() }
    }
}

/// A scalar or a vector within a value.
pub(super) struct Leaf {
    pub ty: Type,
    pub shape: Shape,
    /// The leaf's offset in the value's memory layout, in bytes.
    pub offset: u64,
}

impl Selector<'_> {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.body.value_type(self.module, value)
    }

    pub(super) fn shape(&self, ty: Type) -> Shape {
        match *self.module.type_data(ty) {
            TypeData::Int(bits) => Shape { bits, count: 1 },
            TypeData::Vector { element, length } => Shape { bits: self.module.bit_size(element) as u32, count: length },
            _ => Shape { bits: self.module.bit_size(ty) as u32, count: 1 },
        }
    }

    pub(super) fn shape_of(&self, value: Value) -> Shape {
        self.shape(self.type_of(value))
    }

    /// The width of a scalar, or of each element of a vector.
    pub(super) fn element_bits(&self, value: Value) -> u32 {
        self.shape_of(value).bits
    }

    /// Flattens a type into its scalars and vectors, in order. A type that is too large is an error.
    pub(super) fn leaves(&self, ty: Type) -> Result<SmallVec<[Leaf; 2]>> {
        let too_large = || self.unsupported(format!("a value of more than {MAX_PARTS} members and dwords"));
        let mut leaves = SmallVec::new();
        let mut worklist: SmallVec<[(Type, u64); 4]> = smallvec![(ty, 0)];
        let mut size = 0u64;
        while let Some((ty, offset)) = worklist.pop() {
            match self.module.type_data(ty) {
                TypeData::Void | TypeData::Token => {}
                TypeData::Int(_) | TypeData::Float(_) | TypeData::Pointer { .. } | TypeData::Vector { .. } => {
                    let shape = self.shape(ty);
                    size += shape.part_count() as u64;
                    leaves.push(Leaf { ty, shape, offset });
                }
                _ if self.module.is_aggregate(ty) => {
                    let members = self.module.member_count(ty);
                    size = size.saturating_add(members);
                    if size > MAX_PARTS {
                        return too_large();
                    }
                    for index in (0..members).rev() {
                        let member = self.module.member_type(ty, index).expect("the index is below the member count");
                        worklist.push((member, offset + self.module.member_offset(ty, index)));
                    }
                }
                _ => return self.unsupported(format!("a value of type {}", self.type_name(ty))),
            }
            if size > MAX_PARTS {
                return too_large();
            }
        }
        Ok(leaves)
    }

    pub(super) fn part_count(&self, ty: Type) -> Result<usize> {
        Ok(self.leaves(ty)?.iter().map(|leaf| leaf.shape.part_count()).sum())
    }

    /// The range, among the parts of an aggregate of type `ty`, of the member that `indices` lead to.
    pub(super) fn member_range(&self, mut ty: Type, indices: &[Value]) -> Result<Range<usize>> {
        let mut start = 0;
        for &index in indices {
            let index = self.module.int_value(index).expect("the index of a member is a constant");
            let struct_fields = self.module.fields(ty);
            ty = self.module.member_type(ty, index).expect("a verified index names a member");
            if struct_fields.is_empty() {
                start += index as usize * self.part_count(ty)?;
            } else {
                for &field in &struct_fields[..index as usize] {
                    start += self.part_count(field)?;
                }
            }
        }
        Ok(start..start + self.part_count(ty)?)
    }

    /// Converts the parts of a value to its register layout.
    pub(super) fn pack_for_registers(&mut self, ty: Type, mut parts: &[Part]) -> Result<Parts> {
        let mut registers = Parts::new();
        for Leaf { shape, .. } in self.leaves(ty)? {
            let (leaf, rest) = parts.split_at(shape.part_count());
            registers.extend(if shape.is_packed_in_registers() { self.builder.pack(leaf, 16) } else { leaf.into() });
            parts = rest;
        }
        Ok(registers)
    }

    /// Converts a value from its register layout to parts.
    pub(super) fn unpack_from_registers(&self, ty: Type, mut registers: &[Part]) -> Result<Parts> {
        let mut parts = Parts::new();
        for Leaf { shape, .. } in self.leaves(ty)? {
            let (leaf, rest) = registers.split_at(shape.register_count());
            if shape.is_packed_in_registers() {
                parts.extend(Builder::unpack(leaf, 16, shape.part_count()));
            } else {
                parts.extend_from_slice(leaf);
            }
            registers = rest;
        }
        Ok(parts)
    }

    /// The shape of a scalar or a vector, unless its elements have a width that cannot be packed for memory.
    fn memory_shape(&self, ty: Type) -> Result<Shape> {
        let shape = self.shape(ty);
        if shape.count > 1 && !matches!(shape.bits, 1 | 8 | 16) && !shape.bits.is_multiple_of(32) {
            return self.unsupported(format!("{} in memory", self.type_name(ty)));
        }
        Ok(shape)
    }

    /// Converts the parts of a scalar or a vector to the dwords of its memory layout.
    pub(super) fn pack_for_memory(&mut self, ty: Type, parts: &[Part]) -> Result<Parts> {
        let Shape { bits, .. } = self.memory_shape(ty)?;
        if bits == 1 {
            let mut dwords: Parts = smallvec![ZERO; parts.len().div_ceil(32)];
            for (index, &mask) in parts.iter().enumerate() {
                let bit = self.builder.select_dword(mask, Part::Const(1 << (index % 32)), ZERO);
                dwords[index / 32] = self.builder.logic(Logic::Or, dwords[index / 32], bit);
            }
            Ok(dwords)
        } else if bits.is_multiple_of(8) {
            Ok(self.builder.pack(parts, bits))
        } else {
            Ok(self.resize_integer(Signedness::Unsigned, parts, bits, bits.next_multiple_of(8)))
        }
    }

    /// Converts a scalar or a vector from the dwords of its memory layout to parts.
    pub(super) fn unpack_from_memory(&mut self, ty: Type, dwords: &[Part]) -> Result<Parts> {
        let shape = self.memory_shape(ty)?;
        if shape.bits != 1 {
            return Ok(Builder::unpack(dwords, shape.bits, shape.part_count()));
        }
        let bits = (0..shape.count).map(|index| dwords[index as usize / 32].shifted_right(index % 32));
        Ok(bits.map(|bit| self.builder.mask_from_low_bit(bit)).collect())
    }

    /// The dwords of a scalar's or a vector's memory layout. Intrinsics take their operands in this layout too.
    pub(super) fn dwords_of(&mut self, value: Value) -> Result<Parts> {
        let parts = self.parts_of(value)?;
        self.pack_for_memory(self.type_of(value), &parts)
    }

    /// The dwords of each of the values in turn.
    pub(super) fn dwords_of_all(&mut self, values: &[Value]) -> Result<Parts> {
        let mut dwords = Parts::new();
        for &value in values {
            dwords.extend(self.dwords_of(value)?);
        }
        Ok(dwords)
    }
}
