//! `icmp`, `fcmp` and `select`, and the negation of a condition by inverting the compares that it is made of.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{BinaryOp, FloatPredicate, Instruction, IntPredicate, Op, Value};
use wavesmith_isa::Opcode::*;

use super::Selector;
use super::address::FAT_POINTER_BITS;
use super::layout::Leaf;
use crate::builder::{Comparison, Logic, Part, Parts, Relation, Signedness, ZERO, any_vector};
use crate::mir::Inst;

/// A tree of `and` and `or` is inverted compare by compare only if it is no deeper than this.
const MAX_INVERSION_DEPTH: u32 = 4;

fn integer_relation(predicate: IntPredicate) -> Relation {
    match predicate {
        IntPredicate::Eq => Relation::EQUAL,
        IntPredicate::Ne => Relation::NOT_EQUAL,
        IntPredicate::Ult | IntPredicate::Slt => Relation::LESS,
        IntPredicate::Ule | IntPredicate::Sle => Relation::LESS_OR_EQUAL,
        IntPredicate::Ugt | IntPredicate::Sgt => Relation::GREATER,
        IntPredicate::Uge | IntPredicate::Sge => Relation::GREATER_OR_EQUAL,
    }
}

fn float_relation(predicate: FloatPredicate) -> Relation {
    // LLVM's number for a predicate has one bit for each of these outcomes, from the lowest.
    let outcomes = [Relation::EQUAL, Relation::GREATER, Relation::LESS, Relation::UNORDERED];
    let mut relation = Relation::NEVER;
    for (bit, outcome) in outcomes.into_iter().enumerate() {
        if predicate as u8 & (1 << bit) != 0 {
            relation = relation.or(outcome);
        }
    }
    relation
}

/// The operation and the operands of an `and` or an `or` of conditions, which may be written as a `select`.
fn as_and_or(instruction: &Instruction) -> Option<(Logic, [Value; 2])> {
    match (instruction.op, &instruction.operands[..]) {
        (Op::Binary(BinaryOp::And), &[left, right]) | (Op::Select, &[left, right, Value::FALSE]) => {
            Some((Logic::And, [left, right]))
        }
        (Op::Binary(BinaryOp::Or), &[left, right]) | (Op::Select, &[left, Value::TRUE, right]) => {
            Some((Logic::Or, [left, right]))
        }
        _ => None,
    }
}

impl Selector<'_> {
    pub(super) fn select_compare(&mut self, instruction: &Instruction) -> Result<Parts> {
        let (left, right) = (instruction.operands[0], instruction.operands[1]);
        self.scalarise(instruction, |this, element| {
            Ok(this.compare(instruction.op, left, right, element)?.any_extend())
        })
    }

    /// Compares one element of two values, as the `icmp` or `fcmp` operation `op` says.
    pub(super) fn compare(&mut self, op: Op, left: Value, right: Value, element: u32) -> Result<Part> {
        match op {
            Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne)) if self.element_bits(left) > 64 => {
                let difference = self.differing_bits(left, right, element)?;
                Ok(self.builder.compare(Comparison::unsigned_32(integer_relation(predicate), difference, ZERO)))
            }
            Op::ICmp(predicate) => {
                let comparison = self.integer_comparison(predicate, left, right, element)?;
                Ok(self.builder.compare(comparison))
            }
            Op::FCmp(predicate) => {
                let first_of_type = self.precision(self.type_of(left))?.choose(VCmpFF16, VCmpFF32, VCmpFF64);
                let (left, right) = (self.float_source(left, element)?, self.float_source(right, element)?);
                Ok(self.builder.float_compare(float_relation(predicate), first_of_type, left, right))
            }
            _ => unreachable!("the operation is a comparison"),
        }
    }

    /// A dword that is zero exactly if one element of two wide values is equal.
    fn differing_bits(&mut self, left: Value, right: Value, element: u32) -> Result<Part> {
        let size = self.shape_of(left).parts_per_element();
        let (left, right) = (self.parts_of(left)?, self.parts_of(right)?);
        let mut all_differences = ZERO;
        for (&left, &right) in left.iter().zip(&right).skip(element as usize * size).take(size) {
            let difference = self.builder.logic(Logic::Xor, left, right);
            all_differences = self.builder.logic(Logic::Or, all_differences, difference);
        }
        Ok(all_differences)
    }

    /// Prepares the comparison of one element of two integers or pointers, extending them to a width that has compares.
    pub(super) fn integer_comparison(
        &mut self,
        predicate: IntPredicate,
        left: Value,
        right: Value,
        element: u32,
    ) -> Result<Comparison> {
        let (relation, signedness) = (integer_relation(predicate), Signedness::signed_if(predicate.is_signed()));
        let is_pointer = self.module.int_bits(self.module.scalar_type(self.type_of(left))).is_none();
        let bits = self.element_bits(left);
        let (left, right) = (self.pair_at(left, element)?, self.pair_at(right, element)?);
        let of_dwords = |left, right| Comparison { signedness, ..Comparison::unsigned_32(relation, left, right) };
        match bits {
            // Fat pointers are ordered only within one buffer, by their offsets.
            FAT_POINTER_BITS if is_pointer => Ok(of_dwords(left[0], right[0])),
            32 | 64 => Ok(Comparison { relation, signedness, bits, left, right }),
            16 if any_vector(&[left[0], right[0]]) && self.builder.has(VCmpEqU16) => {
                Ok(Comparison { relation, signedness, bits, left, right })
            }
            ..32 => {
                let [left, right] = [left[0], right[0]].map(|part| self.extend_to_dword(signedness, part, bits));
                Ok(of_dwords(left, right))
            }
            _ => self.unsupported(format!("a comparison of {bits} bits")),
        }
    }

    /// If a condition is a scalar `icmp`, makes that compare again, for the caller to push just before it reads SCC.
    /// Comparing again is cheaper than keeping the result in a mask and testing that.
    pub(super) fn repeat_scalar_compare(&mut self, condition: Value, element: u32) -> Result<Option<Inst>> {
        let Some(inst) = condition.as_inst().filter(|&inst| !self.banks.is_vector(inst)) else { return Ok(None) };
        let Instruction { op, operands, .. } = &self.body[inst];
        match *op {
            Op::ICmp(predicate) if self.element_bits(operands[0]) <= 64 => {
                let comparison = self.integer_comparison(predicate, operands[0], operands[1], element)?;
                Ok(self.builder.legalise_scalar_compare(comparison))
            }
            _ => Ok(None),
        }
    }

    /// Whether a condition is a tree of compares that nothing else uses, so that inverting them costs nothing.
    pub(super) fn is_free_to_invert(&self, condition: Value) -> bool {
        self.is_free_to_invert_within(condition, MAX_INVERSION_DEPTH)
    }

    fn is_free_to_invert_within(&self, condition: Value, depth: u32) -> bool {
        let Some(definition) = self.foldable_definition(condition) else { return false };
        match as_and_or(definition) {
            Some((_, sides)) => {
                depth > 0 && sides.into_iter().all(|side| self.is_free_to_invert_within(side, depth - 1))
            }
            None => matches!(definition.op, Op::ICmp(_) | Op::FCmp(_)),
        }
    }

    /// Computes the negation of a condition that [is free to invert](Selector::is_free_to_invert), by De Morgan's laws.
    pub(super) fn invert_condition(&mut self, condition: Value, element: u32) -> Result<Part> {
        let definition = self.body.definition(condition).expect("the condition is free to invert");
        if let Some((logic, [left, right])) = as_and_or(definition) {
            let (left, right) = (self.invert_condition(left, element)?, self.invert_condition(right, element)?);
            let dual = if logic == Logic::And { Logic::Or } else { Logic::And };
            return Ok(self.builder.mask_logic(dual, left, right));
        }
        let inverse = match definition.op {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            _ => unreachable!("the leaves of the condition are compares"),
        };
        self.compare(inverse, definition.operands[0], definition.operands[1], element)
    }

    /// Selects the `select` instruction.
    pub(super) fn select_select(&mut self, instruction: &Instruction) -> Result<Parts> {
        let [condition, if_true, if_false] = instruction.operands[..] else {
            unreachable!("a select has three operands")
        };
        let (true_parts, false_parts) = (self.parts_of(if_true)?, self.parts_of(if_false)?);
        let has_vector_condition = self.shape_of(condition).count > 1;
        let mut parts = Parts::new();
        for Leaf { ty, shape, .. } in self.leaves(instruction.ty)? {
            // With one condition a vector is chosen as a whole, so that its 16-bit elements stay packed.
            let (piece_type, piece_count, piece_size) = if has_vector_condition || shape.bits == 1 {
                (self.module.scalar_type(ty), shape.count, shape.parts_per_element())
            } else {
                (ty, 1, shape.part_count())
            };
            for element in 0..piece_count {
                let mask = self.part_at(condition, element)?;
                let range = parts.len()..parts.len() + piece_size;
                let (if_true, if_false) = (&true_parts[range.clone()], &false_parts[range]);
                if shape.bits == 1 {
                    parts.push(self.builder.select_mask(mask, if_true[0], if_false[0]));
                    continue;
                }
                let if_true = self.pack_for_registers(piece_type, if_true)?;
                let if_false = self.pack_for_registers(piece_type, if_false)?;
                let scalar_compare = self.repeat_scalar_compare(condition, element)?;
                let chosen = self.builder.select(mask, scalar_compare, &if_true, &if_false);
                parts.extend(self.unpack_from_registers(piece_type, &chosen)?);
            }
        }
        Ok(parts)
    }
}
