//! Vectors and aggregates: the instructions that only rearrange their parts, and the drivers that select any other
//! operation for one element, or for two, at a time.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Instruction, Op, Value};
use wavesmith_isa::Opcode;

use super::Selector;
use crate::builder::{
    ArrayIndex, Comparison, Logic, Pair, Part, Parts, Relation, Shift, Signedness, Source, ZERO, any_vector,
};

/// How an operation is done on two elements at once.
pub(super) struct PackedOperation<'a> {
    pub opcode: Opcode,
    /// The IR values that are the instruction's sources, in its order.
    pub sources: &'a [Value],
    /// The position of a source that must be negated, since there is no packed subtraction of floats.
    pub negated_source: Option<usize>,
}

impl PackedOperation<'_> {
    pub fn new(opcode: Opcode, sources: &[Value]) -> PackedOperation<'_> {
        PackedOperation { opcode, sources, negated_source: None }
    }
}

impl Selector<'_> {
    /// Fails if the instruction's elements do not fit in a [`Pair`]. An `icmp` handles wider operands by itself.
    fn check_elements_fit_pairs(&self, instruction: &Instruction) -> Result<()> {
        let has_wide_operands = !matches!(instruction.op, Op::ICmp(_))
            && instruction.operands.first().is_some_and(|&first| self.element_bits(first) > 64);
        if self.shape(instruction.ty).bits > 64 || has_wide_operands {
            return self.unsupported_operation(instruction);
        }
        Ok(())
    }

    /// Selects an instruction on scalars or vectors by calling `select_element` with the index of each element.
    pub(super) fn scalarise(
        &mut self,
        instruction: &Instruction,
        mut select_element: impl FnMut(&mut Self, u32) -> Result<Pair>,
    ) -> Result<Parts> {
        self.check_elements_fit_pairs(instruction)?;
        let shape = self.shape(instruction.ty);
        let mut parts = Parts::new();
        for element in 0..shape.count {
            parts.extend_from_slice(&select_element(self, element)?[..shape.parts_per_element()]);
        }
        Ok(parts)
    }

    /// Like [`Selector::scalarise`], but uses the packed instruction for each two elements where that is better.
    pub(super) fn pack_or_scalarise(
        &mut self,
        instruction: &Instruction,
        packed: PackedOperation,
        mut select_element: impl FnMut(&mut Self, u32) -> Result<Pair>,
    ) -> Result<Parts> {
        let shape = self.shape(instruction.ty);
        // A packed instruction's result holds two elements.
        let packed_element_bits = 32 * u32::from(packed.opcode.info().defs[0].dwords) / 2;
        if shape.count == 1 || shape.bits != packed_element_bits || !self.builder.has(packed.opcode) {
            return self.scalarise(instruction, select_element);
        }
        let mut parts = Parts::new();
        for first in (0..shape.count).step_by(2) {
            let has_second = first + 1 < shape.count;
            if has_second && let Some(results) = self.try_packed(&packed, shape.bits, first)? {
                parts.extend(results);
                continue;
            }
            parts.push(select_element(self, first)?[0]);
            if has_second {
                parts.push(select_element(self, first + 1)?[0]);
            }
        }
        Ok(parts)
    }

    /// Emits the packed instruction for the elements `first` and `first + 1`, unless separate instructions are better.
    fn try_packed(&mut self, packed: &PackedOperation, bits: u32, first: u32) -> Result<Option<[Part; 2]>> {
        let mut sources: SmallVec<[[Source; 2]; 3]> = SmallVec::new();
        for (position, &value) in packed.sources.iter().enumerate() {
            let mut elements = [Source::from(ZERO); 2];
            for (source, element) in elements.iter_mut().zip(first..) {
                *source = self.float_source(value, element)?;
                // Packed instructions have no `abs` modifier.
                if source.absolute {
                    *source = self.part_at(value, element)?.into();
                }
                source.negate ^= packed.negated_source == Some(position);
            }
            sources.push(elements);
        }
        // Uniform integers are better left to the scalar unit.
        let is_float = packed.opcode.info().uses[0].value_type.is_float();
        if !is_float && !sources.iter().flatten().any(|source| any_vector(&source.parts)) {
            return Ok(None);
        }
        if bits == 16 {
            Ok(Some(self.builder.packed_16(packed.opcode, &sources)))
        } else {
            Ok(self.builder.try_packed_f32(packed.opcode, &sources))
        }
    }

    /// Chooses between the parts of two elements of `bits` bits.
    fn choose_element(&mut self, condition: Part, bits: u32, if_true: &[Part], if_false: &[Part]) -> Parts {
        if bits == 1 {
            smallvec![self.builder.select_mask(condition, if_true[0], if_false[0])]
        } else {
            self.builder.select(condition, None, if_true, if_false)
        }
    }

    /// An element's index as a dword. An index out of range gives poison, so any higher bits can be ignored.
    fn element_index(&mut self, index: Value) -> Result<Part> {
        let low = self.part_of(index)?;
        Ok(self.extend_to_dword(Signedness::Unsigned, low, self.element_bits(index).min(32)))
    }

    /// The position of an element for an indexed move, if that is the best way to reach it.
    fn array_index(&mut self, vector: Value, index: Value) -> Result<Option<ArrayIndex>> {
        let shape = self.shape_of(vector);
        if index.as_constant().is_some() || !matches!(shape.bits, 32 | 64) {
            return Ok(None);
        }
        let sum = self.as_sum_with_constant(index).filter(|_| matches!(self.element_bits(index), 32 | 64));
        let (variable, constant) = sum.unwrap_or((index, 0));
        let index =
            ArrayIndex { variable: self.element_index(variable)?, constant, element_dwords: shape.parts_per_element() };
        Ok(self.builder.should_index(shape.part_count(), index).then_some(index))
    }

    pub(super) fn select_extract_element(&mut self, vector: Value, index: Value) -> Result<Parts> {
        if let Some(index) = self.array_index(vector, index)?
            && let array = self.parts_of(vector)?
            && any_vector(&array)
        {
            return Ok(self.builder.read_indexed(&array, index));
        }
        let shape = self.shape_of(vector);
        let size = shape.parts_per_element();
        let index = self.element_index(index)?;
        if let (Some(element), Some(parts)) = (index.constant(), self.values.get(vector)) {
            return Ok(parts.chunks(size).nth(element as usize).map_or(smallvec![Part::Undef; size], Parts::from));
        }
        let elements = self.parts_of(vector)?;
        if !matches!(shape.bits, 8 | 16) || shape.count <= 2 {
            return Ok(self.choose_by_index(&elements, size, shape.bits, index, 1));
        }
        // Small elements are chosen 64 bits at a time, and a shift then picks one of those.
        let mut dwords = self.builder.pack(&elements, shape.bits);
        let first_bit = self.builder.multiply(index, Part::Const(shape.bits));
        if let [dword] = dwords[..] {
            return Ok(smallvec![self.builder.shift(Shift::LogicalRight, dword, first_bit)]);
        }
        dwords.resize(dwords.len().next_multiple_of(2), Part::Undef);
        let pair = self.choose_by_index(&dwords, 2, 64, index, 64 / shape.bits);
        Ok(smallvec![self.builder.shift_64(Shift::LogicalRight, [pair[0], pair[1]], first_bit)[0]])
    }

    /// Chooses among candidates of `size` parts and `bits` bits by a tree of selects. Each bit of the index, from the
    /// one with the value `bit` up, halves them.
    fn choose_by_index(&mut self, parts: &[Part], size: usize, bits: u32, index: Part, mut bit: u32) -> Parts {
        let mut candidates: Vec<Parts> = parts.chunks(size).map(Parts::from).collect();
        while candidates.len() > 1 {
            // The last bit needs no mask, since an index with a higher one is out of range.
            let is_last_bit = candidates.len() == 2;
            let masked = if is_last_bit { index } else { self.builder.logic(Logic::And, index, Part::Const(bit)) };
            let bit_is_set = match masked.constant() {
                Some(value) => Part::Const((value >= bit).into()),
                None => self.builder.compare(Comparison::unsigned_32(Relation::GREATER, masked, Part::Const(bit - 1))),
            };
            let choose = |two: &[Parts]| self.choose_element(bit_is_set, bits, &two[two.len() - 1], &two[0]);
            candidates = candidates.chunks(2).map(choose).collect();
            bit *= 2;
        }
        candidates.swap_remove(0)
    }

    pub(super) fn select_insert_element(&mut self, vector: Value, inserted: Value, index: Value) -> Result<Parts> {
        let mut parts = self.parts_of(vector)?;
        let new = self.parts_of(inserted)?;
        if let Some(index) = self.array_index(vector, index)?
            && (any_vector(&parts) || any_vector(&new))
        {
            return Ok(self.builder.write_indexed(&parts, index, &new));
        }
        let index = self.element_index(index)?;
        if let Some(element) = index.constant() {
            if let Some(old) = parts.chunks_mut(new.len()).nth(element as usize) {
                old.copy_from_slice(&new);
            }
            return Ok(parts);
        }
        for (element, old) in (0..).zip(parts.chunks_mut(new.len())) {
            let is_chosen = self.builder.compare(Comparison::unsigned_32(Relation::EQUAL, index, Part::Const(element)));
            old.copy_from_slice(&self.choose_element(is_chosen, self.element_bits(inserted), &new, old));
        }
        Ok(parts)
    }

    pub(super) fn select_shuffle(&mut self, first: Value, second: Value, mask: Value) -> Result<Parts> {
        let size = self.shape_of(first).parts_per_element();
        let mut sources = self.parts_of(first)?;
        sources.extend(self.parts_of(second)?);
        let mut parts = Parts::new();
        for element in self.module.shuffle_mask(mask) {
            match element {
                Some(element) => parts.extend_from_slice(&sources[element as usize * size..][..size]),
                None => parts.resize(parts.len() + size, Part::Undef),
            }
        }
        Ok(parts)
    }

    pub(super) fn select_extract_value(&mut self, aggregate: Value, indices: &[Value]) -> Result<Parts> {
        let member = self.member_range(self.type_of(aggregate), indices)?;
        Ok(self.parts_of(aggregate)?[member].into())
    }

    pub(super) fn select_insert_value(
        &mut self,
        aggregate: Value,
        inserted: Value,
        indices: &[Value],
    ) -> Result<Parts> {
        let member = self.member_range(self.type_of(aggregate), indices)?;
        let mut parts = self.parts_of(aggregate)?;
        parts[member].copy_from_slice(&self.parts_of(inserted)?);
        Ok(parts)
    }
}
