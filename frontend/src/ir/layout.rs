//! The data layout: sizes, alignments and field offsets. Results are cached with each type.

use super::{Context, Type, TypeData};

/// A power of two, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Align(u8);

impl Align {
    pub const BYTE: Align = Align(0);
    pub const DWORD: Align = Align(2);

    /// The largest power of two that divides `bytes`, up to LLVM's limit of 2^32.
    pub fn of(bytes: u64) -> Align {
        Align(bytes.trailing_zeros().min(32) as u8)
    }

    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment of an address `offset` bytes past one with this alignment.
    pub fn at_offset(self, offset: u64) -> Align {
        self.min(Align::of(offset))
    }

    /// Rounds `size` up to a multiple of this, saturating.
    pub fn round_up(self, size: u64) -> u64 {
        size.checked_next_multiple_of(self.bytes()).unwrap_or(u64::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PointerLayout {
    address_space: u32,
    bits: u32,
    align: Align,
    index_bits: u32,
}

/// A parsed `target datalayout` string. In each list the last match counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    pub big_endian: bool,
    pub alloca_address_space: u32,
    pub global_address_space: u32,
    pub program_address_space: u32,
    pointers: Vec<PointerLayout>,
    /// The kind's letter, the width and the alignment.
    scalars: Vec<(char, u32, Align)>,
}

const LLVM_DEFAULTS: &str = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128";

impl DataLayout {
    pub const AMDGCN: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
        p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
        v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

    pub fn amdgcn() -> DataLayout {
        DataLayout::parse(DataLayout::AMDGCN).expect("the built-in layout is well formed")
    }

    pub fn parse(text: &str) -> Option<DataLayout> {
        let mut layout = DataLayout {
            big_endian: false,
            alloca_address_space: 0,
            global_address_space: 0,
            program_address_space: 0,
            pointers: Vec::new(),
            scalars: Vec::new(),
        };
        for item in LLVM_DEFAULTS.split('-').chain(text.split('-').filter(|item| !item.is_empty())) {
            layout.apply(item)?;
        }
        Some(layout)
    }

    fn apply(&mut self, item: &str) -> Option<()> {
        let kind = item.chars().next()?;
        let mut parts = item.get(1..)?.split(':');
        let first = parts.next()?;
        let mut number = || parts.next()?.parse::<u32>().ok().filter(|&bits| bits > 0 && bits < 1 << 24);
        let align = |bits: u32| (bits.is_power_of_two() && bits >= 8).then(|| Align::of(u64::from(bits / 8)));
        match kind {
            'e' | 'E' => self.big_endian = kind == 'E',
            'A' => self.alloca_address_space = first.parse().ok()?,
            'G' => self.global_address_space = first.parse().ok()?,
            'P' => self.program_address_space = first.parse().ok()?,
            'p' => {
                let digits = first.trim_start_matches(|flag: char| flag.is_ascii_alphabetic());
                let address_space = if digits.is_empty() { 0 } else { digits.parse().ok()? };
                let (bits, align) = (number()?, align(number()?)?);
                let index_bits = number().and_then(|_preferred| number()).unwrap_or(bits);
                self.pointers.push(PointerLayout { address_space, bits, align, index_bits });
            }
            'i' | 'f' | 'v' => self.scalars.push((kind, first.parse().ok()?, align(number()?)?)),
            'a' | 'm' | 'n' | 's' | 'S' | 'F' => {}
            _ => return None,
        }
        Some(())
    }

    fn pointer(&self, address_space: u32) -> PointerLayout {
        let find = |space| self.pointers.iter().rfind(|pointer| pointer.address_space == space);
        *find(address_space).or_else(|| find(0)).expect("the defaults describe address space 0")
    }

    pub fn pointer_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).bits
    }

    /// The width in which `getelementptr` computes.
    pub fn index_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).index_bits
    }

    /// Whether the module gave this address space an entry of its own.
    pub fn describes_pointer(&self, address_space: u32) -> bool {
        self.pointers.iter().any(|pointer| pointer.address_space == address_space)
    }

    fn exact_align(&self, kind: char, bits: u64) -> Align {
        let listed = self.scalars.iter().rfind(|entry| entry.0 == kind && u64::from(entry.1) == bits);
        listed.map_or_else(|| Align::of(bits.div_ceil(8).next_power_of_two()), |entry| entry.2)
    }

    /// An unlisted integer aligns as the next wider listed one, else as the widest.
    fn int_align(&self, bits: u32) -> Align {
        let widths = || self.scalars.iter().filter(|entry| entry.0 == 'i').map(|entry| entry.1);
        let width = widths().filter(|&width| width >= bits).min().or_else(|| widths().max());
        self.exact_align('i', width.unwrap_or(bits).into())
    }
}

/// Sizes saturate, so an absurd type is absurdly large rather than small.
#[derive(Default)]
pub(super) struct TypeLayout {
    sized: bool,
    bits: u64,
    store_size: u64,
    align: Align,
    field_offsets: Box<[u64]>,
}

impl Context {
    pub fn data_layout(&self) -> &DataLayout {
        &self.data_layout
    }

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
                scalar(layout.pointer_bits(address_space).into(), layout.pointer(address_space).align)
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
                let (mut size, mut align) = (0, Align::BYTE);
                let place = |&field| {
                    let field_align = if body.packed { Align::BYTE } else { self.align_of(field) };
                    let offset = field_align.round_up(size);
                    size = offset.saturating_add(self.alloc_size(field));
                    align = align.max(field_align);
                    offset
                };
                let offsets = body.fields.iter().map(place).collect();
                aggregate(body.fields.iter().all(|&field| self.is_sized(field)), align.round_up(size), align, offsets)
            }
            TypeData::Target { .. } => scalar(64, Align::of(8)),
            _ => TypeLayout::default(),
        }
    }

    pub fn is_sized(&self, ty: Type) -> bool {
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

    /// The bytes from one element to the next. A vector's have no padding, unlike an array's.
    pub fn element_stride(&self, ty: Type) -> u64 {
        match *self.type_data(ty) {
            TypeData::Vector { element, .. } => self.store_size(element),
            _ => self.member_type(ty, 0).map_or(0, |element| self.alloc_size(element)),
        }
    }
}
