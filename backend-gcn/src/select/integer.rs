//! Integer arithmetic, and the intrinsics for minima, maxima and bit counts.
//!
//! The IR passes have expanded division, and every width but 1, 8, 16, 32 and 64 bits. An `i8` or an `i16` is computed
//! in a dword whose upper bits are unspecified, and is extended only where those bits would affect the result.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, CastOp, Flags, Instruction, Op, Value};
use wavesmith_isa::Opcode::*;

use super::Selector;
use super::vector::PackedOperation;
use crate::builder::{
    Comparison, CountFrom, Logic, MinMax, Pair, Part, Parts, Relation, Shift, Signedness, ZERO, any_vector,
    as_constant_64, is_inline_integer,
};

/// No memory instruction has an immediate offset of more bits than this.
const LONGEST_OFFSET_BITS: u32 = 24;

fn as_logic(op: BinaryOp) -> Option<Logic> {
    match op {
        BinaryOp::And => Some(Logic::And),
        BinaryOp::Or => Some(Logic::Or),
        BinaryOp::Xor => Some(Logic::Xor),
        _ => None,
    }
}

fn is_shift_or_zero(factor: Part) -> bool {
    factor.constant().is_some_and(|factor| factor.count_ones() <= 1)
}

/// A 64-bit product of two extended dwords.
#[derive(Clone, Copy)]
struct WideningProduct {
    signedness: Signedness,
    left: Part,
    right: Part,
}

impl Selector<'_> {
    pub(super) fn select_integer_binary(&mut self, op: BinaryOp, instruction: &Instruction) -> Result<Parts> {
        let (left, right) = (instruction.operands[0], instruction.operands[1]);
        let shape = self.shape(instruction.ty);
        // A bitwise operation treats all bits alike, so one instruction serves two packed 16-bit elements.
        if let Some(logic) = as_logic(op).filter(|_| shape.is_packed_in_registers()) {
            let (left, right) = (self.parts_of(left)?, self.parts_of(right)?);
            let (left, right) = (self.builder.pack(&left, 16), self.builder.pack(&right, 16));
            let dwords: Parts = left.iter().zip(&right).map(|(&a, &b)| self.builder.logic(logic, a, b)).collect();
            return self.unpack_from_registers(instruction.ty, &dwords);
        }

        let select_element = |this: &mut Self, element| match shape.bits {
            1 => Ok(this.binary_on_masks(op, instruction, element)?.any_extend()),
            8 | 16 | 32 => Ok(this.binary_on_dwords(op, instruction, element)?.any_extend()),
            64 => this.binary_64(op, instruction, element),
            _ => this.unsupported_operation(instruction),
        };
        let (packed_opcode, sources) = match op {
            BinaryOp::Add => (VPkAddU16, [left, right]),
            BinaryOp::Sub => (VPkSubU16, [left, right]),
            BinaryOp::Mul => (VPkMulLoU16, [left, right]),
            // The `rev` shifts take the count first.
            BinaryOp::Shl => (VPkLshlrevB16, [right, left]),
            BinaryOp::LShr => (VPkLshrrevB16, [right, left]),
            BinaryOp::AShr => (VPkAshrrevI16, [right, left]),
            _ => return self.scalarise(instruction, select_element),
        };
        self.pack_or_scalarise(instruction, PackedOperation::new(packed_opcode, &sources), select_element)
    }

    fn binary_on_masks(&mut self, op: BinaryOp, instruction: &Instruction, element: u32) -> Result<Part> {
        let (left, right) = (instruction.operands[0], instruction.operands[1]);
        let is_negation = op == BinaryOp::Xor && self.constant_at(right, element) == Some(1);
        if is_negation && self.is_free_to_invert(left) {
            return self.invert_condition(left, element);
        }
        let (left, right) = (self.part_at(left, element)?, self.part_at(right, element)?);
        Ok(match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor => self.builder.mask_logic(Logic::Xor, left, right),
            BinaryOp::Mul | BinaryOp::And => self.builder.mask_logic(Logic::And, left, right),
            BinaryOp::Or => self.builder.mask_logic(Logic::Or, left, right),
            // On one bit, only a shift by zero and a division by one are defined.
            BinaryOp::URem | BinaryOp::SRem => ZERO,
            _ => left,
        })
    }

    fn binary_on_dwords(&mut self, op: BinaryOp, instruction: &Instruction, element: u32) -> Result<Part> {
        let bits = self.shape(instruction.ty).bits;
        let left = self.part_at(instruction.operands[0], element)?;
        let right = self.part_at(instruction.operands[1], element)?;
        Ok(match op {
            // The sum gets no known bits from the flag, since an `add` of operands that overlap may share its register.
            BinaryOp::Or if bits == 32 && self.is_better_as_addition(instruction) => self.builder.add(left, right),
            _ if let Some(logic) = as_logic(op) => self.builder.logic(logic, left, right),
            BinaryOp::Shl => self.builder.shift(Shift::Left, left, right),
            BinaryOp::LShr => self.shift_right(Signedness::Unsigned, left, right, bits),
            BinaryOp::AShr => self.shift_right(Signedness::Signed, left, right, bits),
            BinaryOp::Add => self.builder.add(left, right),
            BinaryOp::Sub => self.builder.subtract(left, right),
            // The low bits of a product depend only on the low bits of its factors.
            BinaryOp::Mul if bits < 32 && any_vector(&[left, right]) && !is_shift_or_zero(right) => {
                self.builder.valu(VMulU32U24, &[left.into(), right.into()])
            }
            BinaryOp::Mul => self.builder.multiply(left, right),
            _ => return self.unsupported_operation(instruction),
        })
    }

    /// Shifts a value of `bits` bits to the right. A narrow one is extended first, or else the result is extracted as
    /// one bit field.
    fn shift_right(&mut self, signedness: Signedness, value: Part, amount: Part, bits: u32) -> Part {
        if let Some(count) = amount.constant().filter(|&count| bits < 32 && count < bits) {
            return self.builder.extend(signedness, value.shifted_right(count), bits - count);
        }
        let extended = self.builder.extend(signedness, value, bits);
        self.builder.shift(signedness.choose(Shift::LogicalRight, Shift::ArithmeticRight), extended, amount)
    }

    /// Whether an `or` had better be an addition, which more instructions can absorb. That needs disjoint operands, and
    /// would spoil a `v_and_or_b32`.
    fn is_better_as_addition(&self, or: &Instruction) -> bool {
        let is_foldable_and = |&operand: &Value| {
            self.foldable_definition(operand).is_some_and(|inner| inner.op == Op::Binary(BinaryOp::And))
        };
        // A larger constant is no offset of an access, but more likely the exponent of a float.
        let is_large =
            self.module.int_value(or.operands[1]).is_some_and(|constant| constant >> LONGEST_OFFSET_BITS != 0);
        let adds_constant = or.operands[1].as_constant().is_some() && !is_large;
        or.flags.contains(Flags::DISJOINT)
            && self.builder.has(VAddU32)
            && (adds_constant || !or.operands.iter().any(is_foldable_and))
    }

    /// The low half of a 64-bit element, if the element is known to be the sign extension of that half.
    fn as_sign_extended_dword(&mut self, value: Value, element: u32) -> Result<Option<Part>> {
        let [low, high] = self.pair_at(value, element)?;
        let is_sext = self.body.definition(value).is_some_and(|definition| {
            definition.op == Op::Cast(CastOp::SExt) && self.element_bits(definition.operands[0]) <= 32
        });
        let is_small_constant = as_constant_64([low, high]).is_some_and(|bits| i32::try_from(bits as i64).is_ok());
        let is_small_and_positive = high == ZERO && self.builder.leading_zeros(low) > 0;
        Ok((is_sext || is_small_constant || is_small_and_positive).then_some(low))
    }

    /// Matches a 64-bit `mul` whose factors are both zero-extended, or both sign-extended, dwords.
    fn as_widening_product(&mut self, product: &Instruction, element: u32) -> Result<Option<WideningProduct>> {
        let (left, right) = (product.operands[0], product.operands[1]);
        if let ([left, ZERO], [right, ZERO]) = (self.pair_at(left, element)?, self.pair_at(right, element)?) {
            return Ok(Some(WideningProduct { signedness: Signedness::Unsigned, left, right }));
        }
        let factors = self.as_sign_extended_dword(left, element)?.zip(self.as_sign_extended_dword(right, element)?);
        Ok(factors.map(|(left, right)| WideningProduct { signedness: Signedness::Signed, left, right }))
    }

    /// Like [`Selector::as_widening_product`], for a value whose definition can be folded into its user.
    fn foldable_widening_product(&mut self, value: Value, element: u32) -> Result<Option<WideningProduct>> {
        match self.foldable_definition(value) {
            Some(product) if product.op == Op::Binary(BinaryOp::Mul) => self.as_widening_product(product, element),
            _ => Ok(None),
        }
    }

    fn binary_64(&mut self, op: BinaryOp, instruction: &Instruction, element: u32) -> Result<Pair> {
        let (left_value, right_value) = (instruction.operands[0], instruction.operands[1]);
        let (left, right) = (self.pair_at(left_value, element)?, self.pair_at(right_value, element)?);
        Ok(match op {
            _ if let Some(logic) = as_logic(op) => self.builder.logic_64(logic, left, right),
            BinaryOp::Add => {
                for (term, addend) in [(left_value, right), (right_value, left)] {
                    if let Some(product) = self.foldable_widening_product(term, element)?
                        && any_vector(&[product.left, product.right])
                    {
                        return Ok(self.builder.multiply_add_64(
                            product.signedness,
                            product.left,
                            product.right,
                            addend,
                        ));
                    }
                }
                self.builder.add_64(left, right)
            }
            BinaryOp::Sub => self.builder.subtract_64(left, right),
            BinaryOp::Mul => match self.as_widening_product(instruction, element)? {
                Some(WideningProduct { signedness: Signedness::Signed, left, right }) => {
                    self.builder.multiply_add_64(Signedness::Signed, left, right, [ZERO; 2])
                }
                _ => self.builder.multiply_64(left, right),
            },
            BinaryOp::LShr
                if right == Part::constant_64(32)
                    && let Some(product) = self.foldable_widening_product(left_value, element)? =>
            {
                // The high half of a widening product is one instruction.
                [self.builder.multiply_high(product.signedness, product.left, product.right), ZERO]
            }
            BinaryOp::Shl => self.builder.shift_64(Shift::Left, left, right[0]),
            BinaryOp::LShr => self.builder.shift_64(Shift::LogicalRight, left, right[0]),
            BinaryOp::AShr => self.builder.shift_64(Shift::ArithmeticRight, left, right[0]),
            _ => return self.unsupported_operation(instruction),
        })
    }

    pub(super) fn select_integer_min_max(&mut self, operation: MinMax, instruction: &Instruction) -> Result<Parts> {
        // As a signed `i1`, true is -1, and so the lesser value.
        let (packed_opcode, opcode_16, mask_logic, left_wins_if) = match operation {
            MinMax::SignedMin => (VPkMinI16, VMinI16, Logic::Or, Relation::LESS),
            MinMax::SignedMax => (VPkMaxI16, VMaxI16, Logic::And, Relation::GREATER),
            MinMax::UnsignedMin => (VPkMinU16, VMinU16, Logic::And, Relation::LESS),
            MinMax::UnsignedMax => (VPkMaxU16, VMaxU16, Logic::Or, Relation::GREATER),
        };
        let (operands, bits) = (&instruction.operands[..2], self.shape(instruction.ty).bits);
        let signedness = operation.signedness();
        self.pack_or_scalarise(instruction, PackedOperation::new(packed_opcode, operands), |this, element| {
            let (left, right) = (this.pair_at(operands[0], element)?, this.pair_at(operands[1], element)?);
            let builder = &mut this.builder;
            Ok(match bits {
                1 => builder.mask_logic(mask_logic, left[0], right[0]).any_extend(),
                16 if any_vector(&[left[0], right[0]]) && builder.has(opcode_16) => {
                    builder.valu_pair(opcode_16, &[left[0].into(), right[0].into()])
                }
                64 => {
                    let left_wins =
                        builder.compare(Comparison { relation: left_wins_if, signedness, bits, left, right });
                    builder.select_pair(left_wins, left, right)
                }
                _ => {
                    let [left, right] = [left[0], right[0]].map(|part| builder.extend(signedness, part, bits));
                    builder.min_max(operation, left, right).any_extend()
                }
            })
        })
    }

    /// Selects a saturating sum or difference, on elements of 16 or 32 bits.
    pub(super) fn select_saturation(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let (opcode, packed_opcode) = match intrinsic {
            Intrinsic::SaddSat => (VAddI32, VPkAddI16),
            Intrinsic::SsubSat => (VSubI32, VPkSubI16),
            Intrinsic::UaddSat => (VAddU32, VPkAddU16),
            _ => (VSubU32, VPkSubU16),
        };
        let bits = self.shape(call.ty).bits;
        if !matches!(bits, 16 | 32) {
            return self.unsupported_operation(call);
        }
        let (left, right) = (self.parts_of(call.operands[0])?, self.parts_of(call.operands[1])?);
        if matches!(opcode, VAddU32 | VSubU32) && !any_vector(&left) && !any_vector(&right) {
            let saturate = |(&left, &right)| self.saturate_scalars(intrinsic, left, right, bits);
            return Ok(left.iter().zip(&right).map(saturate).collect());
        }
        let (step, builder) = (32 / bits as usize, &mut self.builder);
        let mut results = Parts::new();
        for (left, right) in left.chunks(step).zip(right.chunks(step)) {
            let mut inst = if bits == 32 {
                // `clamp` needs the 64-bit encoding, which takes no literal before RDNA.
                let sources = [left[0], right[0]].map(|part| match part {
                    Part::Const(bits) if !is_inline_integer((bits as i32).into()) => {
                        Part::of(builder.in_sgpr(part)).into()
                    }
                    _ => part.into(),
                });
                builder.legalise_valu(opcode, &sources)
            } else {
                // A last element that has no partner is computed twice.
                let sources = [left, right].map(|halves| [halves[0].into(), halves[halves.len() - 1].into()]);
                builder.legalise_packed_16(packed_opcode, &sources)
            };
            inst.modifiers.clamp = true;
            let result = Part::of(builder.push_valu(inst)[0]);
            results.extend_from_slice(&[result, result.shifted_right(16)][..left.len()]);
        }
        Ok(results)
    }

    /// Computes `uadd.sat` or `usub.sat` on the scalar unit, which cannot clamp.
    fn saturate_scalars(&mut self, intrinsic: Intrinsic, left: Part, right: Part, bits: u32) -> Part {
        let builder = &mut self.builder;
        let [left, right] = [left, right].map(|part| builder.zero_extend(part, bits));
        if intrinsic == Intrinsic::UsubSat {
            let bounded = builder.min_max(MinMax::UnsignedMax, left, right);
            return builder.subtract(bounded, right);
        }
        let room = builder.logic(Logic::Xor, right, Part::Const(u32::MAX >> (32 - bits)));
        let bounded = builder.min_max(MinMax::UnsignedMin, left, room);
        builder.add(bounded, right)
    }

    /// Selects `ctpop`, `ctlz`, `cttz`, `bswap` or `bitreverse`, on elements of 32 or 64 bits.
    pub(super) fn select_bit_operation(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        let (operands, shape) = (&instruction.operands, self.shape(instruction.ty));
        if !matches!(shape.bits, 32 | 64) {
            return self.unsupported_operation(instruction);
        }
        self.scalarise(instruction, |this, element| {
            let value = this.pair_at(operands[0], element)?;
            let (dwords, builder) = (&value[..shape.parts_per_element()], &mut this.builder);
            let mut result = [ZERO; 2];
            match intrinsic {
                Intrinsic::Ctpop => result[0] = builder.count_ones(dwords),
                Intrinsic::Ctlz | Intrinsic::Cttz => {
                    let from = if intrinsic == Intrinsic::Ctlz { CountFrom::Top } else { CountFrom::Bottom };
                    result[0] = builder.find_first_one(dwords, from);
                    let zero_is_poison = operands[1] != Value::FALSE;
                    if !zero_is_poison {
                        result[0] = builder.min_max(MinMax::UnsignedMin, result[0], Part::Const(shape.bits));
                    }
                }
                _ => {
                    for (reversed, &dword) in result.iter_mut().zip(dwords.iter().rev()) {
                        *reversed = if intrinsic == Intrinsic::Bswap {
                            builder.swap_bytes(dword)
                        } else {
                            builder.reverse_bits(dword)
                        };
                    }
                }
            }
            Ok(result)
        })
    }

    /// Selects `fshl` or `fshr`, on elements of 32 bits.
    pub(super) fn select_funnel_shift(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        if self.shape(instruction.ty).bits != 32 {
            return self.unsupported_operation(instruction);
        }
        let operands = &instruction.operands;
        self.scalarise(instruction, |this, element| {
            let (high, low) = (this.part_at(operands[0], element)?, this.part_at(operands[1], element)?);
            let amount = this.part_at(operands[2], element)?;
            let result = match intrinsic {
                Intrinsic::Fshl => this.builder.funnel_shift_left(high, low, amount),
                _ => this.builder.funnel_shift_right(high, low, amount),
            };
            Ok(result.any_extend())
        })
    }
}
