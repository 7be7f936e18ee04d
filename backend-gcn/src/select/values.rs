//! How values of each type are made of parts, and the operations that only rearrange those.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Constant, ConstantKind, Instruction, Type, TypeData, Value, ValueKind};

use super::{Selector, Span};
use crate::builder::{Builder, Comparison, Logic, Pair, Part, Parts, Relation, ZERO};
use crate::constants::{self, RelocatableValue};
use crate::mir::Op;

/// The most dwords in one value. Each costs time and memory at every instruction that touches it.
const MAX_PARTS: u64 = 1 << 16;

/// A scalar or a vector.
#[derive(Clone, Copy)]
pub struct Shape {
    pub bits: u32,
    pub count: u32,
}

impl Shape {
    pub fn parts_per_element(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    pub fn parts(self) -> usize {
        self.parts_per_element() * self.count as usize
    }

    /// In registers, 16-bit elements lie two to a dword.
    pub fn is_packed(self) -> bool {
        self.bits == 16 && self.count > 1
    }

    pub fn words(self) -> usize {
        if self.is_packed() { self.parts().div_ceil(2) } else { self.parts() }
    }
}

/// A scalar or a vector inside a value, with its offset in memory.
pub struct Leaf {
    pub ty: Type,
    pub shape: Shape,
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

    /// The width of a scalar, or of a vector's elements.
    pub(super) fn bits_of(&self, value: Value) -> u32 {
        self.shape(self.type_of(value)).bits
    }

    pub(super) fn leaves(&self, ty: Type) -> Result<SmallVec<[Leaf; 2]>> {
        let mut leaves = SmallVec::new();
        let mut pending: SmallVec<[(Type, u64); 4]> = smallvec![(ty, 0)];
        let mut size = 0;
        while let Some((ty, offset)) = pending.pop() {
            let is_aggregate = self.module.is_aggregate(ty);
            size += if is_aggregate { self.module.member_count(ty).min(MAX_PARTS + 1) } else { 0 };
            match self.module.type_data(ty) {
                _ if size > MAX_PARTS => break,
                TypeData::Void | TypeData::Token => {}
                TypeData::Int(_) | TypeData::Float(_) | TypeData::Pointer { .. } | TypeData::Vector { .. } => {
                    size += self.shape(ty).parts() as u64;
                    leaves.push(Leaf { ty, shape: self.shape(ty), offset });
                }
                _ if is_aggregate => pending.extend((0..self.module.member_count(ty)).rev().filter_map(|index| {
                    Some((self.module.member_type(ty, index)?, offset + self.module.member_offset(ty, index)))
                })),
                _ => {
                    return self
                        .unsupported(format!("a value of type {}", wavesmith_frontend::type_name(self.module, ty)));
                }
            }
        }
        if size > MAX_PARTS {
            return self.unsupported(format!("a value of more than {MAX_PARTS} members and dwords"));
        }
        Ok(leaves)
    }

    pub(super) fn part_count(&self, ty: Type) -> Result<usize> {
        Ok(self.leaves(ty)?.iter().map(|leaf| leaf.shape.parts()).sum())
    }

    /// Which of an aggregate's parts are those of the member at `indices`.
    pub(super) fn member_parts(&self, mut ty: Type, indices: &[Value]) -> Result<Range<usize>> {
        let mut start = 0;
        for &index in indices {
            let index = self.module.int_value(index).unwrap_or(0);
            let fields = self.module.fields(ty);
            ty = self.module.member_type(ty, index).unwrap_or(Type::VOID);
            start += match fields.get(..index as usize).filter(|_| !fields.is_empty()) {
                Some(earlier) => earlier.iter().map(|&field| self.part_count(field)).sum::<Result<usize>>()?,
                None => index as usize * self.part_count(ty)?,
            };
        }
        Ok(start..start + self.part_count(ty)?)
    }

    pub(super) fn store_parts(&mut self, parts: &[Part]) -> Span {
        let start = self.parts.len() as u32;
        self.parts.extend_from_slice(parts);
        Span { start, end: self.parts.len() as u32 }
    }

    fn stored(&self, value: Value) -> std::result::Result<&[Part], Constant> {
        let span = match value.kind() {
            ValueKind::Inst(inst) => self.results[inst],
            ValueKind::Argument(index) => self.arguments[index],
            ValueKind::Constant(constant) => return Err(constant),
        };
        Ok(&self.parts[span.start as usize..span.end as usize])
    }

    pub(super) fn value(&mut self, value: Value) -> Result<Parts> {
        match self.stored(value) {
            Ok(parts) => Ok(parts.into()),
            Err(constant) => self.constant(constant),
        }
    }

    /// A scalar or a vector as memory would hold it.
    pub(super) fn dwords(&mut self, value: Value) -> Result<Parts> {
        let parts = self.value(value)?;
        self.dwords_of(self.type_of(value), &parts)
    }

    /// An element of at most 64 bits. A scalar is every element of itself.
    pub(super) fn element(&mut self, value: Value, lane: u32) -> Result<Pair> {
        let shape = self.shape(self.type_of(value));
        let lane = if shape.count == 1 { 0 } else { lane };
        let pair = |parts: &[Part]| [parts[0], if shape.bits > 32 { parts[1] } else { Part::Undef }];
        match self.stored(value) {
            Ok(parts) => Ok(pair(&parts[lane as usize * shape.parts_per_element()..])),
            Err(constant) => {
                Ok(pair(&self.constant(self.module.constant_member(constant, lane.into()).unwrap_or(constant))?))
            }
        }
    }

    /// An element of at most 32 bits, or the low half of a wider one.
    pub(super) fn dword(&mut self, value: Value, lane: u32) -> Result<Part> {
        Ok(self.element(value, lane)?[0])
    }

    /// The integer constant in a lane of `value`, zero-extended.
    pub(super) fn constant_in(&self, value: Value, lane: u32) -> Option<u64> {
        let constant = value.as_constant()?;
        self.module.int_value(self.module.constant_member(constant, lane.into()).unwrap_or(constant).into())
    }

    fn constant(&mut self, constant: Constant) -> Result<Parts> {
        let mut parts = Parts::new();
        let mut pending: SmallVec<[Constant; 4]> = smallvec![constant];
        while let Some(constant) = pending.pop() {
            let data = self.module.constant_data(constant);
            let dwords = |word: &u64| Part::wide(*word);
            match &data.kind {
                ConstantKind::Int(bits) | ConstantKind::Float(bits) => {
                    parts.extend_from_slice(&dwords(bits)[..self.shape(data.ty).parts()]);
                }
                ConstantKind::Wide(words) => {
                    parts.extend(words.iter().flat_map(dwords).take(self.part_count(data.ty)?))
                }
                // Unlike poison, `undef` must stay some one value when it is extended or masked.
                ConstantKind::Zero | ConstantKind::Undef => parts.resize(parts.len() + self.part_count(data.ty)?, ZERO),
                ConstantKind::Poison => parts.resize(parts.len() + self.part_count(data.ty)?, Part::Undef),
                ConstantKind::Aggregate(members) => pending.extend(members.iter().rev().copied()),
                ConstantKind::Bytes(bytes) => parts.extend(bytes.iter().map(|&byte| Part::Const(byte.into()))),
                _ => {
                    let scalar = constants::evaluate(self.module, constant, self.position)?;
                    let pair = self.symbolic(scalar)?;
                    parts.extend(pair.into_iter().chain(std::iter::repeat(ZERO)).take(self.part_count(data.ty)?));
                }
            }
        }
        Ok(parts)
    }

    pub(super) fn symbolic(&mut self, RelocatableValue { symbol, offset }: RelocatableValue) -> Result<Pair> {
        let Some(symbol) = symbol else { return Ok(Part::wide(offset)) };
        self.program.check_addressable(symbol, self.position)?;
        let op = if crate::program::binds_locally(&self.module[symbol]) { Op::Address } else { Op::TableAddress };
        let address = Part::pair(self.build.symbol_address(op, symbol));
        Ok(self.build.add_wide(address, Part::wide(offset)))
    }

    /// Selects an instruction one element at a time.
    pub(super) fn each_element(
        &mut self,
        instruction: &Instruction,
        mut select: impl FnMut(&mut Self, u32) -> Result<Pair>,
    ) -> Result<Parts> {
        let shape = self.shape(instruction.ty);
        let is_comparison = matches!(instruction.op, wavesmith_frontend::ir::Op::ICmp(_));
        if shape.bits > 64
            || !is_comparison && instruction.operands.first().is_some_and(|&first| self.bits_of(first) > 64)
        {
            return self.unsupported_operation(instruction);
        }
        let mut parts = Parts::new();
        for lane in 0..shape.count {
            parts.extend_from_slice(&select(self, lane)?[..shape.parts_per_element()]);
        }
        Ok(parts)
    }

    /// A value as it lies in the registers of a phi or a call.
    pub(super) fn words_of(&mut self, ty: Type, mut parts: &[Part]) -> Result<Parts> {
        let mut words = Parts::new();
        for Leaf { shape, .. } in self.leaves(ty)? {
            let (own, rest) = parts.split_at(shape.parts());
            words.extend(if shape.is_packed() { self.build.pack(own, 16) } else { own.into() });
            parts = rest;
        }
        Ok(words)
    }

    pub(super) fn parts_of(&self, ty: Type, mut words: &[Part]) -> Result<Parts> {
        let mut parts = Parts::new();
        for Leaf { shape, .. } in self.leaves(ty)? {
            let (own, rest) = words.split_at(shape.words());
            parts.extend(if shape.is_packed() { Builder::unpack(own, 16, shape.parts()) } else { own.into() });
            words = rest;
        }
        Ok(parts)
    }

    /// Chooses between two elements of the given width.
    fn select_element(&mut self, condition: Part, bits: u32, if_true: &[Part], if_false: &[Part]) -> Parts {
        match bits {
            1 => smallvec![self.build.select_mask(condition, if_true[0], if_false[0])],
            _ => self.build.select(condition, None, if_true, if_false),
        }
    }

    /// An index out of range gives poison, so its high half is ignored.
    fn index(&mut self, index: Value) -> Result<Part> {
        let (low, bits) = (self.dword(index, 0)?, self.bits_of(index));
        Ok(self.extend(false, low, bits.min(32)))
    }

    pub(super) fn extract_element(&mut self, vector: Value, index: Value) -> Result<Parts> {
        let shape = self.shape(self.type_of(vector));
        let size = shape.parts_per_element();
        let index = self.index(index)?;
        if let (Some(lane), Ok(parts)) = (index.constant(), self.stored(vector)) {
            return Ok(parts.chunks(size).nth(lane as usize).map_or(smallvec![Part::Undef; size], Parts::from));
        }
        let parts = self.value(vector)?;
        // Each bit of the index halves the choices.
        let (mut choices, mut bit): (Vec<Parts>, u32) = (parts.chunks(size).map(Parts::from).collect(), 1);
        while choices.len() > 1 {
            let own = if choices.len() > 2 { self.build.logic(Logic::And, index, Part::Const(bit)) } else { index };
            let is_set = match own.constant() {
                Some(bits) => Part::Const((bits >= bit).into()),
                None => self.build.compare(Comparison::dwords(Relation::GREATER, own, Part::Const(bit - 1))),
            };
            let choose = |two: &[Parts]| self.select_element(is_set, shape.bits, &two[two.len() - 1], &two[0]);
            (choices, bit) = (choices.chunks(2).map(choose).collect(), 2 * bit);
        }
        Ok(choices.swap_remove(0))
    }

    pub(super) fn insert_element(&mut self, vector: Value, element: Value, index: Value) -> Result<Parts> {
        let (mut parts, new, index) = (self.value(vector)?, self.value(element)?, self.index(index)?);
        if let Some(lane) = index.constant() {
            parts.chunks_mut(new.len()).nth(lane as usize).into_iter().for_each(|old| old.copy_from_slice(&new));
            return Ok(parts);
        }
        for (lane, old) in parts.chunks_mut(new.len()).enumerate() {
            let is_lane = self.is_lane(index, lane);
            old.copy_from_slice(&self.select_element(is_lane, self.bits_of(element), &new, old));
        }
        Ok(parts)
    }

    fn is_lane(&mut self, index: Part, lane: usize) -> Part {
        match index.constant() {
            Some(index) => Part::Const((index as usize == lane).into()),
            None => self.build.compare(Comparison::dwords(Relation::EQUAL, index, Part::Const(lane as u32))),
        }
    }

    pub(super) fn shuffle(&mut self, first: Value, second: Value, mask: Value) -> Result<Parts> {
        let size = self.shape(self.type_of(first)).parts_per_element();
        let (mut both, mut parts) = (self.value(first)?, Parts::new());
        both.extend(self.value(second)?);
        for lane in self.module.shuffle_mask(mask) {
            match lane {
                Some(lane) => parts.extend_from_slice(&both[lane as usize * size..][..size]),
                None => parts.resize(parts.len() + size, Part::Undef),
            }
        }
        Ok(parts)
    }

    pub(super) fn select_value(&mut self, instruction: &Instruction) -> Result<Parts> {
        let [condition, if_true, if_false] = instruction.operands[..] else {
            return self.unsupported_operation(instruction);
        };
        let (ones, others) = (self.value(if_true)?, self.value(if_false)?);
        let mut parts = Parts::new();
        let per_lane = self.shape(self.type_of(condition)).count > 1;
        let mut start = 0;
        for Leaf { ty, shape, .. } in self.leaves(instruction.ty)? {
            let is_whole = !per_lane && shape.bits > 1;
            let step = if is_whole { shape.parts() } else { shape.parts_per_element() };
            for lane in 0..(shape.parts() / step) as u32 {
                let (mask, one, other) =
                    (self.dword(condition, lane)?, &ones[start..][..step], &others[start..][..step]);
                start += step;
                if shape.bits == 1 {
                    parts.push(self.build.select_mask(mask, one[0], other[0]));
                    continue;
                }
                let ty = if is_whole { ty } else { self.module.scalar_type(ty) };
                let (one, other) = (self.words_of(ty, one)?, self.words_of(ty, other)?);
                let compare = self.scalar_condition(condition, lane)?;
                let chosen = self.build.select(mask, compare, &one, &other);
                parts.extend(self.parts_of(ty, &chosen)?);
            }
        }
        Ok(parts)
    }
}
