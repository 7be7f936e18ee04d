//! Comparisons.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Instruction, IntPredicate, Op, Value};
use wavesmith_isa::Opcode::*;

use super::Selector;
use crate::builder::{Comparison, Logic, Part, Relation, ZERO, any_vector};
use crate::mir::Inst;

pub fn relation(predicate: IntPredicate) -> Relation {
    match predicate {
        IntPredicate::Eq => Relation::EQUAL,
        IntPredicate::Ne => Relation::NOT_EQUAL,
        IntPredicate::Ult | IntPredicate::Slt => Relation::LESS,
        IntPredicate::Ule | IntPredicate::Sle => Relation::LESS_OR_EQUAL,
        IntPredicate::Ugt | IntPredicate::Sgt => Relation::GREATER,
        IntPredicate::Uge | IntPredicate::Sge => Relation::GREATER_OR_EQUAL,
    }
}

impl Selector<'_> {
    pub(super) fn compare(&mut self, instruction: &Instruction, lane: u32, inverted: bool) -> Result<Part> {
        let (left, right) = (instruction.operands[0], instruction.operands[1]);
        match instruction.op {
            Op::ICmp(predicate) if self.bits_of(left) > 64 && relation(predicate).is_equality() => {
                let size = self.shape(self.type_of(left)).parts_per_element();
                let mut difference = ZERO;
                for (&left, &right) in
                    self.value(left)?.iter().zip(&self.value(right)?).skip(lane as usize * size).take(size)
                {
                    let own = self.build.logic(Logic::Xor, left, right);
                    difference = self.build.logic(Logic::Or, difference, own);
                }
                Ok(self.build.compare(Comparison::dwords(
                    relation(if inverted { predicate.inverse() } else { predicate }),
                    difference,
                    ZERO,
                )))
            }
            Op::ICmp(predicate) => {
                let comparison =
                    self.comparison(if inverted { predicate.inverse() } else { predicate }, left, right, lane)?;
                Ok(self.build.compare(comparison))
            }
            Op::FCmp(predicate) => {
                let predicate = if inverted { predicate.inverse() } else { predicate };
                self.float_compare(predicate as u8, left, right, lane)
            }
            _ => self.unsupported_operation(instruction),
        }
    }

    /// Takes the predicate as LLVM numbers it.
    pub(super) fn float_compare(&mut self, predicate: u8, left: Value, right: Value, lane: u32) -> Result<Part> {
        let outcomes = [Relation::EQUAL, Relation::GREATER, Relation::LESS, Relation::UNORDERED];
        let accepted = outcomes.iter().enumerate().filter(|(bit, _)| predicate >> bit & 1 != 0);
        let relation = Relation(accepted.map(|(_, outcome)| outcome.0).sum());
        let never = self.by_precision(self.type_of(left), [VCmpFF16, VCmpFF32, VCmpFF64])?;
        let (left, right) = (self.float_source(left, lane)?, self.float_source(right, lane)?);
        Ok(self.build.float_compare(relation, never, left, right))
    }

    pub(super) fn comparison(
        &mut self,
        predicate: IntPredicate,
        left: Value,
        right: Value,
        lane: u32,
    ) -> Result<Comparison> {
        let (signed, ty, mut bits) = (predicate.is_signed(), self.type_of(left), self.bits_of(left));
        let (mut left, mut right) = (self.element(left, lane)?, self.element(right, lane)?);
        // Fat pointers are ordered only within one buffer, by their offsets.
        if bits == super::address::FAT_POINTER_BITS && self.module.int_bits(self.module.scalar_type(ty)).is_none() {
            return Ok(Comparison { signed, ..Comparison::dwords(relation(predicate), left[0], right[0]) });
        }
        if bits > 32 && bits != 64 {
            return self.unsupported(format!("a comparison of {bits} bits"));
        }
        if bits < 32 && !(bits == 16 && any_vector(&[left[0], right[0]]) && self.build.has(VCmpEqU16)) {
            (left[0], right[0]) = (self.extend(signed, left[0], bits), self.extend(signed, right[0], bits));
            bits = 32;
        }
        Ok(Comparison { relation: relation(predicate), signed, bits, left, right })
    }

    /// The scalar compare that sets SCC to a condition, if that is how the condition was computed.
    /// Comparing again is cheaper than keeping a mask and testing it.
    pub(super) fn scalar_condition(&mut self, condition: Value, lane: u32) -> Result<Option<Inst>> {
        let definition = condition.as_inst().filter(|&inst| !self.survey.is_vector(inst)).map(|inst| &self.body[inst]);
        let Some(&Instruction { op: Op::ICmp(predicate), ref operands, .. }) = definition else { return Ok(None) };
        if self.bits_of(operands[0]) > 64 {
            return Ok(None);
        }
        let comparison = self.comparison(predicate, operands[0], operands[1], lane)?;
        Ok(self.build.scalar_compare(comparison))
    }
}
