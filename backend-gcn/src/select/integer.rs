//! Integer arithmetic.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, CastOp, Flags, Instruction, Op, Value};
use wavesmith_isa::Opcode::{self, *};

use super::{Selector, narrow};
use crate::builder::{Comparison, Logic, Pair, Part, Parts, Relation, Shift, Source, ZERO, any_vector};

/// How deep a tree of conditions is inverted leaf by leaf.
const INVERSION_DEPTH: u32 = 4;

fn logic_of(op: BinaryOp) -> Option<Logic> {
    match op {
        BinaryOp::And => Some(Logic::And),
        BinaryOp::Or => Some(Logic::Or),
        BinaryOp::Xor => Some(Logic::Xor),
        _ => None,
    }
}

fn shift_of(op: BinaryOp) -> Option<Shift> {
    match op {
        BinaryOp::Shl => Some(Shift::Left),
        BinaryOp::LShr => Some(Shift::Right),
        BinaryOp::AShr => Some(Shift::RightSigned),
        _ => None,
    }
}

impl<'a> Selector<'a> {
    pub(super) fn integer_binary(&mut self, op: BinaryOp, instruction: &'a Instruction) -> Result<Parts> {
        let packed = match op {
            BinaryOp::Add => Some(VPkAddU16),
            BinaryOp::Sub => Some(VPkSubU16),
            BinaryOp::Mul => Some(VPkMulLoU16),
            BinaryOp::Shl => Some(VPkLshlrevB16),
            BinaryOp::LShr => Some(VPkLshrrevB16),
            BinaryOp::AShr => Some(VPkAshrrevI16),
            _ => None,
        };
        let (left, right) = (instruction.operands[0], instruction.operands[1]);
        let shape = self.shape(instruction.ty);
        if let Some(logic) = logic_of(op).filter(|_| shape.is_packed()) {
            let (left, right) = (self.value(left)?, self.value(right)?);
            let (left, right) = (self.build.pack(&left, 16), self.build.pack(&right, 16));
            let words: Parts =
                left.iter().zip(&right).map(|(&left, &right)| self.build.logic(logic, left, right)).collect();
            return self.parts_of(instruction.ty, &words);
        }
        let sources = if shift_of(op).is_some() { [right, left] } else { [left, right] };
        self.packed_or_each(instruction, packed.map(|opcode| (opcode, 0)), &sources, |this, lane| match shape.bits {
            1 => this.boolean_binary(op, instruction, lane).map(narrow),
            64 => this.wide_binary(op, instruction, lane),
            8 | 16 | 32 => this.dword_binary(op, instruction, lane, shape.bits).map(narrow),
            _ => this.unsupported_operation(instruction),
        })
    }

    /// Uses the packed instruction for pairs of elements in VGPRs, and `single` for all else. Bit N of `negated` is
    /// set to negate source N.
    pub(super) fn packed_or_each(
        &mut self,
        instruction: &Instruction,
        packed: Option<(Opcode, u8)>,
        sources: &[Value],
        mut single: impl FnMut(&mut Self, u32) -> Result<Pair>,
    ) -> Result<Parts> {
        let shape = self.shape(instruction.ty);
        let suits =
            |opcode: Opcode| shape.bits == 16 * u32::from(opcode.info().defs[0].dwords) && self.build.has(opcode);
        let Some((opcode, negated)) = packed.filter(|&(opcode, _)| shape.count > 1 && suits(opcode)) else {
            return self.each_element(instruction, single);
        };
        let is_float = opcode.info().uses[0].value_type.is_float();
        let mut second = None;
        self.each_element(instruction, |this, lane| {
            if let Some(part) = second.take() {
                return Ok(narrow(part));
            }
            if lane + 1 == shape.count {
                return single(this, lane);
            }
            let mut pairs = Vec::new();
            for (index, &source) in sources.iter().enumerate() {
                let mut pair = [Source::from(ZERO); 2];
                for (own, lane) in pair.iter_mut().zip(lane..) {
                    let folded = this.float_source(source, lane)?;
                    *own = if folded.absolute { this.dword(source, lane)?.into() } else { folded };
                    own.negate ^= negated >> index & 1 == 1;
                }
                pairs.push(pair);
            }
            let both = match shape.bits {
                _ if !is_float && !pairs.iter().flatten().any(|source| any_vector(&source.parts)) => None,
                16 => Some(this.build.packed_halves(opcode, &pairs)),
                _ => this.build.packed_floats(opcode, &pairs),
            };
            let [low, high] = match both {
                Some(both) => both,
                None => [single(this, lane)?[0], single(this, lane + 1)?[0]],
            };
            second = Some(high);
            Ok(narrow(low))
        })
    }

    fn boolean_binary(&mut self, op: BinaryOp, instruction: &Instruction, lane: u32) -> Result<Part> {
        let (left, right) = (instruction.operands[0], instruction.operands[1]);
        if op == BinaryOp::Xor && self.constant_in(right, lane) == Some(1) && self.inverts_freely(left, INVERSION_DEPTH)
        {
            return self.inverse(left, lane);
        }
        let (left, right) = (self.dword(left, lane)?, self.dword(right, lane)?);
        Ok(match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor => self.build.mask_logic(Logic::Xor, left, right),
            BinaryOp::Mul | BinaryOp::And => self.build.mask_logic(Logic::And, left, right),
            BinaryOp::Or => self.build.mask_logic(Logic::Or, left, right),
            BinaryOp::URem | BinaryOp::SRem => ZERO,
            // Only a shift by zero and a division by one are defined.
            _ => left,
        })
    }

    /// The operation and the operands of an `and` or an `or` of conditions, in either spelling.
    fn connective(instruction: &Instruction) -> Option<(Logic, [Value; 2])> {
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

    /// Whether a condition is made of compares that nothing else reads.
    fn inverts_freely(&self, condition: Value, depth: u32) -> bool {
        self.foldable(condition).is_some_and(|instruction| match Self::connective(instruction) {
            Some((_, sides)) => depth > 0 && sides.into_iter().all(|side| self.inverts_freely(side, depth - 1)),
            None => matches!(instruction.op, Op::ICmp(_) | Op::FCmp(_)),
        })
    }

    fn inverse(&mut self, condition: Value, lane: u32) -> Result<Part> {
        let instruction = self.body.definition(condition).expect("a condition that inverts freely is an instruction");
        let Some((logic, [left, right])) = Self::connective(instruction) else {
            return self.compare(instruction, lane, true);
        };
        let (left, right) = (self.inverse(left, lane)?, self.inverse(right, lane)?);
        Ok(self.build.mask_logic(if logic == Logic::And { Logic::Or } else { Logic::And }, left, right))
    }

    fn dword_binary(&mut self, op: BinaryOp, instruction: &Instruction, lane: u32, bits: u32) -> Result<Part> {
        let (left, right) = (self.dword(instruction.operands[0], lane)?, self.dword(instruction.operands[1], lane)?);
        Ok(match (op, logic_of(op), shift_of(op)) {
            // A sum has more instructions that take it in.
            (BinaryOp::Or, ..) if bits == 32 && self.is_better_as_sum(instruction) => {
                let zeros = self.build.leading_zeros(left).min(self.build.leading_zeros(right));
                let sum = self.build.add(left, right);
                self.build.with_zeros(sum, zeros)
            }
            (_, Some(logic), _) => self.build.logic(logic, left, right),
            (_, _, Some(Shift::Left)) => self.build.shift(Shift::Left, left, right),
            (_, _, Some(shift)) => match right.constant().filter(|&count| count < bits && bits < 32) {
                Some(count) => self.build.extend(shift == Shift::RightSigned, left.shifted(count), bits - count),
                None => {
                    let value = self.build.extend(shift == Shift::RightSigned, left, bits);
                    self.build.shift(shift, value, right)
                }
            },
            (BinaryOp::Add, ..) => self.build.add(left, right),
            (BinaryOp::Sub, ..) => self.build.subtract(left, right),
            (BinaryOp::Mul, ..) if bits < 32 && any_vector(&[left, right]) => {
                self.build.vector(VMulU32U24, &[left.into(), right.into()])
            }
            (BinaryOp::Mul, ..) => self.build.multiply(left, right),
            _ => return self.unsupported_operation(instruction),
        })
    }

    fn is_better_as_sum(&self, or: &Instruction) -> bool {
        let is_logic =
            |&operand: &Value| self.foldable(operand).is_some_and(|inner| inner.op == Op::Binary(BinaryOp::And));
        let is_offset = or.operands[1].as_constant().is_some();
        or.flags.contains(Flags::DISJOINT)
            && self.build.has(VAddU32)
            && (is_offset || !or.operands.iter().any(is_logic))
    }

    /// The 32-bit value that a 64-bit one is the sign extension of.
    pub(super) fn sign_extended_dword(&mut self, value: Value, lane: u32) -> Result<Option<Part>> {
        let is_extension = self.body.definition(value).is_some_and(|definition| {
            definition.op == Op::Cast(CastOp::SExt) && self.bits_of(definition.operands[0]) <= 32
        });
        let [low, high] = self.element(value, lane)?;
        let is_small =
            crate::builder::wide_constant([low, high]).is_some_and(|bits| i32::try_from(bits as i64).is_ok());
        Ok((is_extension || is_small || high == ZERO && self.build.leading_zeros(low) > 0).then_some(low))
    }

    /// The factors of a 64-bit product, and whether they are signed, if both have 32 bits.
    fn dword_factors(&mut self, product: &Instruction, lane: u32) -> Result<Option<(bool, Part, Part)>> {
        let (left, right) = (product.operands[0], product.operands[1]);
        if let ([left, ZERO], [right, ZERO]) = (self.element(left, lane)?, self.element(right, lane)?) {
            return Ok(Some((false, left, right)));
        }
        let factors = self.sign_extended_dword(left, lane)?.zip(self.sign_extended_dword(right, lane)?);
        Ok(factors.map(|(left, right)| (true, left, right)))
    }

    fn wide_binary(&mut self, op: BinaryOp, instruction: &Instruction, lane: u32) -> Result<Pair> {
        let operands = [instruction.operands[0], instruction.operands[1]];
        let (left, right) = (self.element(operands[0], lane)?, self.element(operands[1], lane)?);
        for (folded, other) in [(operands[0], right), (operands[1], left)] {
            let product = self.foldable(folded).filter(|inner| inner.op == Op::Binary(BinaryOp::Mul));
            let Some((signed, a, b)) = product.map(|product| self.dword_factors(product, lane)).transpose()?.flatten()
            else {
                continue;
            };
            match op {
                BinaryOp::Add if any_vector(&[a, b]) => return Ok(self.build.multiply_add_wide(signed, a, b, other)),
                BinaryOp::LShr if folded == operands[0] && other == Part::wide(32) => {
                    return Ok([self.build.multiply_high(signed, a, b), ZERO]);
                }
                _ => {}
            }
        }
        Ok(match (op, logic_of(op), shift_of(op)) {
            (_, Some(logic), _) => self.build.logic_wide(logic, left, right),
            (_, _, Some(shift)) => self.build.shift_wide(shift, left, right[0]),
            (BinaryOp::Add, ..) => self.build.add_wide(left, right),
            (BinaryOp::Sub, ..) => self.build.subtract_wide(left, right),
            (BinaryOp::Mul, ..) => match self.dword_factors(instruction, lane)? {
                Some((true, left, right)) => self.build.multiply_add_wide(true, left, right, [ZERO; 2]),
                _ => self.build.multiply_wide(left, right),
            },
            _ => return self.unsupported_operation(instruction),
        })
    }

    pub(super) fn extreme(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        let (signed, greatest, packed, of_halves) = match intrinsic {
            Intrinsic::Smin => (true, false, VPkMinI16, VMinI16),
            Intrinsic::Smax => (true, true, VPkMaxI16, VMaxI16),
            Intrinsic::Umin => (false, false, VPkMinU16, VMinU16),
            _ => (false, true, VPkMaxU16, VMaxU16),
        };
        let (operands, bits) = (&instruction.operands[..2], self.shape(instruction.ty).bits);
        self.packed_or_each(instruction, Some((packed, 0)), operands, |this, lane| {
            let (left, right) = (this.element(operands[0], lane)?, this.element(operands[1], lane)?);
            Ok(match bits {
                1 => narrow(this.build.mask_logic(
                    if signed == greatest { Logic::And } else { Logic::Or },
                    left[0],
                    right[0],
                )),
                64 => {
                    let relation = if greatest { Relation::GREATER } else { Relation::LESS };
                    let is_left = this.build.compare(Comparison { relation, signed, bits, left, right });
                    this.build.select_pair(is_left, left, right)
                }
                16 if any_vector(&[left[0], right[0]]) && this.build.has(of_halves) => {
                    this.build.vector_pair(of_halves, &[left[0].into(), right[0].into()])
                }
                _ => {
                    let [left, right] = [left[0], right[0]].map(|part| this.build.extend(signed, part, bits));
                    narrow(this.build.extreme(signed, greatest, left, right))
                }
            })
        })
    }

    /// Counting, reversing and rotating, of 32 or 64 bits.
    pub(super) fn bit_operation(&mut self, intrinsic: Intrinsic, instruction: &Instruction, lane: u32) -> Result<Pair> {
        let operands = &instruction.operands;
        let value = self.element(operands[0], lane)?;
        let dwords = match (self.shape(instruction.ty).bits, intrinsic) {
            (32, _) => &value[..1],
            (64, Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::Ctpop | Intrinsic::Bswap | Intrinsic::Bitreverse) => {
                &value[..]
            }
            _ => return self.unsupported_operation(instruction),
        };
        let mut result = [ZERO; 2];
        match intrinsic {
            Intrinsic::Ctpop => result[0] = self.build.count_ones(dwords),
            Intrinsic::Ctlz | Intrinsic::Cttz => {
                result[0] = self.build.count_zeros(dwords, intrinsic == Intrinsic::Ctlz, operands[1] == Value::FALSE);
            }
            Intrinsic::Bswap | Intrinsic::Bitreverse => {
                for (to, &from) in result.iter_mut().zip(dwords.iter().rev()) {
                    *to = match intrinsic {
                        Intrinsic::Bswap => self.build.swap_bytes(from),
                        _ => self.build.either_unary(SBrevB32, VBfrevB32, from),
                    };
                }
            }
            _ => {
                let (low, amount) = (self.dword(operands[1], lane)?, self.dword(operands[2], lane)?);
                result[0] = match intrinsic {
                    Intrinsic::Fshr => self.build.funnel_right(value[0], low, amount),
                    _ => self.funnel_left(value[0], low, amount),
                };
            }
        }
        Ok(result)
    }

    fn funnel_left(&mut self, high: Part, low: Part, amount: Part) -> Part {
        let build = &mut self.build;
        if amount.constant().is_some_and(|count| count.is_multiple_of(32)) {
            return high;
        }
        if amount.constant().is_some() || high == low {
            let opposite = build.subtract(ZERO, amount);
            return build.funnel_right(high, low, opposite);
        }
        // Going right by one and then by 31 - n is right for a count of zero too.
        let one = Part::Const(1);
        let (high, low) = (build.shift(Shift::Right, high, one), build.funnel_right(high, low, one));
        let rest = build.logic(Logic::Xor, amount, crate::builder::ONES);
        build.funnel_right(high, low, rest)
    }
}
