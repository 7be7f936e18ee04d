//! Carry chains: the sums of several words that programs write with comparisons or `with.overflow` intrinsics.
//!
//! A word of such a sum is `(a + b) + zext(carry)`, and its carry is `(a + b < a) | (word < a + b)`. Both are matched on
//! their own, and the builder's reuse of equal instructions makes them the two results of one `v_addc_co_u32`.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, BinaryOp, CastOp, IntPredicate, Op, Type, Value};

use super::Selector;
use crate::builder::{Carrying, Part, Parts, ZERO, any_vector};

/// The operation `left + right + carry`, or `left - right - carry`.
#[derive(Clone, Copy)]
struct WithCarry {
    operation: Carrying,
    left: Value,
    right: Value,
    carry: Value,
}

impl Selector<'_> {
    /// Selects an instruction that is a word of a carry chain, or the carry out of one.
    pub(super) fn select_in_carry_chain(&mut self, inst: ir::Inst) -> Result<Option<Part>> {
        let is_carry = self.body[inst].ty == Type::I1;
        let matched = if is_carry { self.match_carry_out(inst.into()) } else { self.match_word(inst.into()) };
        let Some(WithCarry { operation, left, right, carry }) = matched else {
            return Ok(None);
        };
        let [left, right, carry] = [self.part_of(left)?, self.part_of(right)?, self.part_of(carry)?];
        if carry != ZERO && !matches!(carry, Part::Mask { .. }) {
            return Ok(None);
        }
        let (word, carry_out) = self.builder.with_carry(operation, left, right, carry);
        Ok(Some(if is_carry { carry_out } else { word }))
    }

    /// The operands of a value that this block computes by the binary operation `op`.
    fn operands_of(&self, value: Value, op: BinaryOp) -> Option<[Value; 2]> {
        let definition = self.body.definition(value).filter(|definition| definition.parent == self.block)?;
        (definition.op == Op::Binary(op)).then(|| [definition.operands[0], definition.operands[1]])
    }

    /// Selects the comparison that gives the carry of a chain's first word, if `word` is that word. The word is
    /// computed again by the instruction that has the carry, and the first computation dies.
    pub(super) fn select_first_carry(&mut self, compare: ir::Inst, word: ir::Inst) -> Result<Option<Part>> {
        let is_suitable = match self.body[word].ty {
            // The comparisons of the later words are joined by an `or`.
            Type::I32 => !self.summary.has_or_use(compare),
            Type::I64 => self.banks.is_vector(word),
            _ => false,
        };
        if !is_suitable {
            return Ok(None);
        }
        let Some([less, greater]) = self.as_less_than(compare.into()) else { return Ok(None) };
        let sum = self.operands_of(word.into(), BinaryOp::Add).filter(|terms| terms.contains(&greater));
        let (operation, [left, right]) = match (sum, self.operands_of(word.into(), BinaryOp::Sub)) {
            (Some(terms), _) if less == word.into() => (Carrying::Add, terms),
            (_, Some(terms)) if terms == [less, greater] => (Carrying::Subtract, terms),
            _ => return Ok(None),
        };
        let (left, right) = (self.parts_of(left)?, self.parts_of(right)?);
        let is_vector = any_vector(&[left[0], right[0]]);
        if is_vector != self.banks.is_vector(word) || !is_vector && !self.summary.has_zero_extending_use(compare) {
            return Ok(None);
        }
        let (mut result, mut carry) = (Parts::new(), ZERO);
        for (&left, &right) in left.iter().zip(&right) {
            let dword;
            (dword, carry) = self.builder.with_carry(operation, left, right, carry);
            result.push(dword);
        }
        self.values.set(word.into(), &result);
        Ok(Some(carry))
    }

    /// The `i1` that a value is the zero extension to `i32` of.
    fn as_extended_bit(&self, value: Value) -> Option<Value> {
        let cast =
            self.body.definition(value).filter(|cast| cast.op == Op::Cast(CastOp::ZExt) && cast.ty == Type::I32)?;
        Some(cast.operands[0]).filter(|&bit| self.type_of(bit) == Type::I1)
    }

    /// The two sides of an unsigned comparison, the lesser first.
    fn as_less_than(&self, value: Value) -> Option<[Value; 2]> {
        let compare = self.body.definition(value)?;
        match (compare.op, &compare.operands[..]) {
            (Op::ICmp(IntPredicate::Ult), &[less, greater]) | (Op::ICmp(IntPredicate::Ugt), &[greater, less]) => {
                Some([less, greater])
            }
            _ => None,
        }
    }

    /// Matches `partial + zext(carry)` or `partial - zext(carry)`, given `partial` and the extension.
    fn match_step(&self, op: BinaryOp, partial: Value, extended: Value) -> Option<WithCarry> {
        let carry = self.as_extended_bit(extended)?;
        let [left, right] = self.operands_of(partial, op).unwrap_or([partial, self.module.int(Type::I32, 0).into()]);
        Some(WithCarry {
            operation: if op == BinaryOp::Add { Carrying::Add } else { Carrying::Subtract },
            left,
            right,
            carry,
        })
    }

    fn match_word(&self, word: Value) -> Option<WithCarry> {
        if let Some([first, second]) = self.operands_of(word, BinaryOp::Add) {
            return self
                .match_step(BinaryOp::Add, first, second)
                .or_else(|| self.match_step(BinaryOp::Add, second, first));
        }
        let [partial, extended] = self.operands_of(word, BinaryOp::Sub)?;
        self.match_step(BinaryOp::Sub, partial, extended)
    }

    fn match_carry_out(&self, either: Value) -> Option<WithCarry> {
        let [first, second] = self.operands_of(either, BinaryOp::Or)?.map(|side| self.as_less_than(side));
        let (first, second) = (first?, second?);
        self.match_overflows(first, second).or_else(|| self.match_overflows(second, first))
    }

    /// Matches the comparisons that tell whether the first and the second step of a word have wrapped.
    fn match_overflows(&self, first: [Value; 2], second: [Value; 2]) -> Option<WithCarry> {
        // A sum has wrapped if it is less than either term, and a difference if it takes away more than there is.
        let has_wrapped =
            |[sum, term]: [Value; 2]| self.operands_of(sum, BinaryOp::Add).filter(|terms| terms.contains(&term));
        let partial = first[0];
        if has_wrapped(first).is_some()
            && let Some([one, other]) = has_wrapped(second).filter(|terms| terms.contains(&partial))
        {
            return self.match_step(BinaryOp::Add, partial, if one == partial { other } else { one });
        }
        let [partial, extended] = second;
        self.match_step(BinaryOp::Sub, partial, extended)
            .filter(|_| self.operands_of(partial, BinaryOp::Sub) == Some(first))
    }
}
