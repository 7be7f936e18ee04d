//! Finds the parts of an IR value: those that were recorded for an instruction or an argument, or those of a constant.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Body, Constant, ConstantKind, Inst, Value, ValueKind};
use wavesmith_mc::System;

use super::Selector;
use crate::builder::{Pair, Part, Parts, ZERO};
use crate::constants::{self, RelocatableValue};
use crate::program;

/// A range of `ValueMap::pool`.
#[derive(Clone, Copy, Default)]
pub(super) struct PartRange {
    start: u32,
    end: u32,
}

/// The parts of the instructions and arguments that have been selected so far.
pub(super) struct ValueMap {
    pool: Vec<Part>,
    insts: SecondaryMap<Inst, PartRange>,
    arguments: Vec<PartRange>,
}

impl ValueMap {
    pub fn new(body: &Body) -> ValueMap {
        ValueMap {
            // The capacity is only a guess, of two parts for each instruction.
            pool: Vec::with_capacity(2 * body.insts.len()),
            insts: SecondaryMap::with_capacity(body.insts.len()),
            arguments: vec![PartRange::default(); body.arguments.len()],
        }
    }

    /// The parts of an instruction or an argument. A constant has none here.
    pub fn get(&self, value: Value) -> Option<&[Part]> {
        let range = match value.kind() {
            ValueKind::Inst(inst) => self.insts[inst],
            ValueKind::Argument(index) => self.arguments[index],
            ValueKind::Constant(_) => return None,
        };
        Some(&self.pool[range.start as usize..range.end as usize])
    }

    /// Gives an instruction or an argument its parts. Returns those that it had, for [`ValueMap::restore`].
    pub fn set(&mut self, value: Value, parts: &[Part]) -> PartRange {
        let start = self.pool.len() as u32;
        self.pool.extend_from_slice(parts);
        let range = PartRange { start, end: self.pool.len() as u32 };
        std::mem::replace(self.range_mut(value), range)
    }

    pub fn restore(&mut self, value: Value, earlier: PartRange) {
        *self.range_mut(value) = earlier;
    }

    fn range_mut(&mut self, value: Value) -> &mut PartRange {
        match value.kind() {
            ValueKind::Inst(inst) => &mut self.insts[inst],
            ValueKind::Argument(index) => &mut self.arguments[index],
            ValueKind::Constant(_) => unreachable!("the parts of a constant are not recorded"),
        }
    }
}

impl Selector<'_> {
    /// All the parts of a value. For the address of a symbol, this emits the code that computes it.
    pub(super) fn parts_of(&mut self, value: Value) -> Result<Parts> {
        match self.values.get(value) {
            Some(parts) => Ok(parts.into()),
            None => self.parts_of_constant(value.as_constant().expect("every other value is recorded")),
        }
    }

    /// The low 64 bits of one element of a vector. A scalar stands for every element.
    pub(super) fn pair_at(&mut self, value: Value, element: u32) -> Result<Pair> {
        let shape = self.shape_of(value);
        let element = if shape.count == 1 { 0 } else { element };
        let first_pair = |parts: &[Part]| if shape.bits > 32 { [parts[0], parts[1]] } else { parts[0].any_extend() };
        if let Some(parts) = self.values.get(value) {
            return Ok(first_pair(&parts[element as usize * shape.parts_per_element()..]));
        }
        let constant = value.as_constant().expect("every other value is recorded");
        let member = self.module.constant_member(constant, element.into()).unwrap_or(constant);
        Ok(first_pair(&self.parts_of_constant(member)?))
    }

    /// The low 32 bits, or the mask, of one element of a vector. A scalar stands for every element.
    pub(super) fn part_at(&mut self, value: Value, element: u32) -> Result<Part> {
        Ok(self.pair_at(value, element)?[0])
    }

    /// The low 64 bits of a scalar.
    pub(super) fn pair_of(&mut self, value: Value) -> Result<Pair> {
        self.pair_at(value, 0)
    }

    /// The low 32 bits, or the mask, of a scalar.
    pub(super) fn part_of(&mut self, value: Value) -> Result<Part> {
        self.part_at(value, 0)
    }

    /// One element of an integer constant, zero-extended. A scalar stands for every element.
    pub(super) fn constant_at(&self, value: Value, element: u32) -> Option<u64> {
        let constant = value.as_constant()?;
        self.module.int_value(self.module.constant_member(constant, element.into()).unwrap_or(constant).into())
    }

    /// The value of an intrinsic's `immarg` operand, which the verifier has shown to be a constant.
    pub(super) fn immediate(&self, value: Value) -> u32 {
        self.module.int_value(value).unwrap_or(0) as u32
    }

    fn parts_of_constant(&mut self, constant: Constant) -> Result<Parts> {
        let mut parts = Parts::new();
        let mut worklist: SmallVec<[Constant; 4]> = smallvec![constant];
        while let Some(constant) = worklist.pop() {
            let data = self.module.constant_data(constant);
            match &data.kind {
                ConstantKind::Int(bits) | ConstantKind::Float(bits) => {
                    parts.extend_from_slice(&Part::constant_64(*bits)[..self.shape(data.ty).part_count()]);
                }
                ConstantKind::Wide(words) => {
                    parts.extend(words.iter().copied().flat_map(Part::constant_64).take(self.part_count(data.ty)?));
                }
                // Unlike poison, `undef` must still obey the operations on it: masked with zero, it is zero.
                ConstantKind::Zero | ConstantKind::Undef => parts.resize(parts.len() + self.part_count(data.ty)?, ZERO),
                ConstantKind::Poison => parts.resize(parts.len() + self.part_count(data.ty)?, Part::Undef),
                ConstantKind::Aggregate(members) => worklist.extend(members.iter().rev().copied()),
                ConstantKind::Bytes(bytes) => parts.extend(bytes.iter().map(|&byte| Part::Const(byte.into()))),
                _ => {
                    let value = constants::evaluate(self.module, constant, self.position)?;
                    let pair = self.materialise_relocatable(value)?;
                    parts.extend(pair.into_iter().chain(std::iter::repeat(ZERO)).take(self.part_count(data.ty)?));
                }
            }
        }
        Ok(parts)
    }

    /// Computes a number, or an offset from a symbol's address.
    pub(super) fn materialise_relocatable(&mut self, value: RelocatableValue) -> Result<Pair> {
        let offset = Part::constant_64(value.offset);
        let Some(symbol) = value.symbol else { return Ok(offset) };
        if let Some(address) = self.program.gds.address(symbol) {
            return Ok(Part::constant_64(value.offset.wrapping_add(address.into())));
        }
        self.program.check_addressable(symbol, self.position)?;
        // A graphics driver makes no global offset table.
        let address = if program::binds_locally(&self.module[symbol]) || self.program.system != System::Hsa {
            self.builder.pc_relative_address(symbol)
        } else {
            self.builder.address_from_got(symbol)
        };
        Ok(self.builder.add_64(address, offset))
    }

    /// Selects `freeze`. A register already holds one fixed value, so only the undefined parts change: they become
    /// zero.
    pub(super) fn select_freeze(&mut self, value: Value) -> Result<Parts> {
        Ok(self.parts_of(value)?.into_iter().map(|part| if part == Part::Undef { ZERO } else { part }).collect())
    }
}
