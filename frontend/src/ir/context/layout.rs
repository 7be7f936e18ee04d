//! The sizes, alignments and field offsets of types. Each is computed once and cached with its type.

use crate::ir::layout::TypeLayout;
use crate::ir::{Align, Context, DataLayout, Type, TypeData};

impl Context {
    pub fn data_layout(&self) -> &DataLayout {
        &self.data_layout
    }

    /// Changes the data layout, and forgets the sizes that were computed from the old one.
    pub fn set_data_layout(&mut self, layout: DataLayout) {
        self.data_layout = layout;
        for index in 0..self.types.entries.count() {
            if let Some(entry) = self.types.entries.get_mut(index) {
                entry.layout.take();
            }
        }
    }

    #[inline]
    fn layout(&self, ty: Type) -> &TypeLayout {
        self.types.get(ty.index() as u32).layout.get_or_init(|| self.compute_layout(ty))
    }

    fn compute_layout(&self, ty: Type) -> TypeLayout {
        let layout = &self.data_layout;
        let scalar = |bits: u64, align| TypeLayout {
            sized: true,
            bits,
            store_size: bits.div_ceil(8),
            align,
            ..Default::default()
        };
        let aggregate = |sized, store_size: u64, align, field_offsets| TypeLayout {
            sized,
            bits: store_size.saturating_mul(8),
            store_size,
            align,
            field_offsets,
        };
        match *self.type_data(ty) {
            TypeData::Int(bits) => scalar(bits.into(), layout.int_align(bits)),
            TypeData::Float(kind) => scalar(kind.bits().into(), layout.exact_align('f', kind.bits().into())),
            TypeData::Pointer { address_space, .. } => {
                scalar(layout.pointer_bits(address_space).into(), layout.pointer_align(address_space))
            }
            TypeData::Vector { element, length } | TypeData::ScalableVector { element, length } => {
                let bits = self.bit_size(element).saturating_mul(length.into());
                scalar(bits, layout.exact_align('v', bits))
            }
            TypeData::Array { element, length } => {
                let size = self.alloc_size(element).saturating_mul(length);
                aggregate(self.is_sized(element), size, self.align_of(element), Box::default())
            }
            TypeData::Struct(_) => {
                let Some(body) = self.struct_body(ty) else { return TypeLayout::default() };
                let mut size = 0;
                let mut align = Align::BYTE;
                let mut offsets = Vec::with_capacity(body.fields.len());
                for &field in &body.fields {
                    let field_align = if body.packed { Align::BYTE } else { self.align_of(field) };
                    let offset = field_align.round_up(size);
                    offsets.push(offset);
                    size = offset.saturating_add(self.alloc_size(field));
                    align = align.max(field_align);
                }
                let is_sized = body.fields.iter().all(|&field| self.is_sized(field));
                aggregate(is_sized, align.round_up(size), align, offsets.into())
            }
            TypeData::Target { .. } => scalar(64, Align::of(8)),
            _ => TypeLayout::default(),
        }
    }

    pub(crate) fn is_sized(&self, ty: Type) -> bool {
        self.layout(ty).sized
    }

    /// The number of bits in a value: 1 for `i1`, 96 for `<3 x i32>`.
    pub fn bit_size(&self, ty: Type) -> u64 {
        self.layout(ty).bits
    }

    /// The bytes that a store may overwrite.
    pub fn store_size(&self, ty: Type) -> u64 {
        self.layout(ty).store_size
    }

    /// The distance in bytes between neighbours in an array.
    pub fn alloc_size(&self, ty: Type) -> u64 {
        let layout = self.layout(ty);
        layout.align.round_up(layout.store_size)
    }

    /// The ABI alignment.
    pub fn align_of(&self, ty: Type) -> Align {
        self.layout(ty).align
    }

    /// The byte offset of a member of a struct or array.
    pub fn member_offset(&self, ty: Type, index: u64) -> u64 {
        match *self.type_data(ty) {
            TypeData::Struct(_) => self.layout(ty).field_offsets[index as usize],
            _ => self.element_stride(ty).wrapping_mul(index),
        }
    }

    /// The bytes from one element to the next. A vector's elements have no padding, unlike an array's.
    pub fn element_stride(&self, ty: Type) -> u64 {
        match *self.type_data(ty) {
            TypeData::Vector { element, .. } => self.store_size(element),
            _ => self.member_type(ty, 0).map_or(0, |element| self.alloc_size(element)),
        }
    }
}
