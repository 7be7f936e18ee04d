//! Legalises arithmetic, comparisons and casts on one illegal integer.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, CastOp, IntPredicate, Op, Signedness, Type, Value};

use super::types::{legal_type, limb_count};
use super::{Legalized, Legalizer};

impl Legalizer<'_> {
    /// Emits an operation on scalars, and returns the legal form of its result, whose original type is `ty`.
    pub(super) fn scalar(&mut self, op: Op, ty: Type, operands: &[Legalized]) -> Result<Value> {
        use BinaryOp::*;
        let context = self.context;
        let is_wide = limb_count(context, operands[0].ty).is_some();
        Ok(match (op, operands) {
            (Op::Select, &[condition, if_true, if_false]) => {
                self.select(condition.value, if_true.value, if_false.value)
            }
            (Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)), &[value]) => {
                self.resize_legal(value, ty, Signedness::signed_if(op == CastOp::SExt))
            }
            (Op::Cast(CastOp::PtrToInt), &[pointer]) => {
                let whole = self.pointer_bits(pointer.ty);
                let value = self.cast(CastOp::PtrToInt, pointer.value, whole);
                let value = self.legalize_incoming(value);
                self.resize_legal(Legalized { value, ty: whole }, ty, Signedness::Unsigned)
            }
            (Op::Cast(CastOp::IntToPtr), &[value]) => {
                let whole = self.pointer_bits(ty);
                let value = self.resize_legal(value, whole, Signedness::Unsigned);
                let address = self.restore_type(Legalized { value, ty: whole });
                self.cast(CastOp::IntToPtr, address, ty)
            }
            (Op::ICmp(predicate), &[left, right]) if is_wide => self.compare_wide(predicate, left, right),
            (Op::ICmp(predicate), &[left, right]) => {
                let [left, right] = [left, right].map(|operand| self.extended(operand, predicate.signedness()));
                self.icmp(predicate, left, right)
            }
            (Op::Binary(UDiv | SDiv | URem | SRem), _) => return self.unsupported_here("an unexpanded division", ty),
            (Op::Binary(op), &[left, right]) if is_wide => {
                let limbs = self.binary_wide(op, left, right);
                self.join_limbs(&limbs, ty)
            }
            (Op::Binary(op), &[left, right]) => {
                let left = self.extended(left, Signedness::signed_if(op == AShr));
                let result = self.binary(op, left, right.value);
                // These operations cannot set a spare bit.
                if matches!(op, And | Or | Xor | LShr) { result } else { self.clear_spare_bits(result, ty) }
            }
            _ => return self.unsupported_here(op.keyword(), operands[0].ty),
        })
    }

    /// An integer type that holds all of a pointer: buffer pointers have more than 64 bits.
    fn pointer_bits(&self, pointer: Type) -> Type {
        self.context.int_type(self.context.bit_size(pointer).max(64) as u32)
    }

    /// Fills the bits of `value` above the low `bits` with copies of the last of those.
    fn extend_sign(&mut self, value: Value, bits: u32) -> Value {
        match self.context.bit_size(self.type_of(value)) - u64::from(bits) {
            0 => value,
            spare => {
                let raised = self.shl_imm(value, spare);
                self.ashr_imm(raised, spare)
            }
        }
    }

    /// A promoted integer, with its spare bits filled with its sign if it is signed.
    fn extended(&mut self, narrow: Legalized, signedness: Signedness) -> Value {
        if signedness.is_signed() {
            self.extend_sign(narrow.value, self.context.bit_size(narrow.ty) as u32)
        } else {
            narrow.value
        }
    }

    /// An integer's limbs with the spare bits filled, and the limb that would extend them further.
    fn extended_limbs(&mut self, integer: Legalized, signedness: Signedness) -> (Vec<Value>, Value) {
        let mut limbs = self.split_into_limbs(integer);
        if !signedness.is_signed() {
            return (limbs, self.i32(0));
        }
        let top = limbs.len() - 1;
        limbs[top] = self.extend_sign(limbs[top], self.context.bit_size(integer.ty) as u32 - 32 * top as u32);
        let fill = self.ashr_imm(limbs[top], 31);
        (limbs, fill)
    }

    /// Truncates or extends an integer, and returns the legal form of the result, whose original type is `ty`.
    fn resize_legal(&mut self, integer: Legalized, ty: Type, signedness: Signedness) -> Value {
        let context = self.context;
        let from = context.bit_size(integer.ty);
        let to = context.bit_size(ty);
        if from <= 64 && to <= 64 {
            let extended = self.extended(integer, signedness);
            let resized = self.resize(extended, legal_type(context, ty), signedness);
            return if signedness.is_signed() || to < from { self.clear_spare_bits(resized, ty) } else { resized };
        }
        let (mut limbs, fill) = self.extended_limbs(integer, signedness);
        limbs.resize(to.div_ceil(32) as usize, fill);
        self.join_limbs(&limbs, ty)
    }

    fn compare_wide(&mut self, predicate: IntPredicate, left: Legalized, right: Legalized) -> Value {
        use IntPredicate::*;
        let [left, right] = [left, right].map(|operand| self.extended_limbs(operand, predicate.signedness()).0);
        if matches!(predicate, Eq | Ne) {
            let differences: Vec<_> = left
                .iter()
                .zip(&right)
                .map(|(&left, &right)| self.binary_folding_zero(BinaryOp::Xor, left, right))
                .collect();
            let any = differences[1..]
                .iter()
                .fold(differences[0], |any, &difference| self.binary_folding_zero(BinaryOp::Or, any, difference));
            return self.icmp_imm(predicate, any, 0);
        }
        let (mut less, mut greater) =
            if matches!(predicate, Ult | Slt | Uge | Sge) { (left, right) } else { (right, left) };
        if predicate.is_signed() {
            // Flipping the signs orders signed integers as unsigned ones.
            for top in [&mut less, &mut greater].into_iter().filter_map(|limbs| limbs.last_mut()) {
                *top = self.xor_imm(*top, 1 << 31);
            }
        }
        let (_, borrow) = self.carry_chain(BinaryOp::Sub, &less, &greater);
        if matches!(predicate, Ult | Slt | Ugt | Sgt) { borrow } else { self.not(borrow) }
    }

    /// Emits `and`, `or`, `xor` or `add`, or folds it if an operand is zero.
    fn binary_folding_zero(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        match [(left, right), (right, left)].into_iter().find(|&(operand, _)| self.is_zero(operand)) {
            Some((zero, _)) if op == BinaryOp::And => zero,
            Some((_, other)) => other,
            None => self.binary(op, left, right),
        }
    }

    /// The limbs of the result of an operation on integers wider than 64 bits. The spare bits are not cleared yet.
    fn binary_wide(&mut self, op: BinaryOp, left: Legalized, right: Legalized) -> Vec<Value> {
        let (left, fill) = self.extended_limbs(left, Signedness::signed_if(op == BinaryOp::AShr));
        let right = self.split_into_limbs(right);
        match op {
            BinaryOp::Add | BinaryOp::Sub => self.carry_chain(op, &left, &right).0,
            BinaryOp::Mul => self.multiply_wide(&left, &right),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.shift_wide(op, left, right[0], fill),
            _ => left.iter().zip(right).map(|(&left, right)| self.binary_folding_zero(op, left, right)).collect(),
        }
    }

    /// Adds limbs to an `i64`, and splits the sum into a limb and a carry.
    fn accumulate(&mut self, start: Value, limbs: &[Value]) -> (Value, Value) {
        let sum = limbs.iter().fold(start, |sum, &limb| {
            let limb = self.resize(limb, Type::I64, Signedness::Unsigned);
            self.binary_folding_zero(BinaryOp::Add, sum, limb)
        });
        let high = if self.is_zero(sum) { sum } else { self.lshr_imm(sum, 32) };
        (self.resize(sum, Type::I32, Signedness::Unsigned), self.resize(high, Type::I32, Signedness::Unsigned))
    }

    /// The limbs of a sum or a difference, and its carry. They have the form that selection matches to a carry chain.
    fn carry_chain(&mut self, op: BinaryOp, left: &[Value], right: &[Value]) -> (Vec<Value>, Value) {
        let step = |this: &mut Self, left: Value, right: Value| {
            let result = this.binary(op, left, right);
            let [less, greater] = if op == BinaryOp::Add { [result, left] } else { [left, right] };
            (result, this.icmp(IntPredicate::Ult, less, greater))
        };
        let (lowest, mut carry) = step(self, left[0], right[0]);
        let mut limbs = vec![lowest];
        for (&left, &right) in left.iter().zip(right).skip(1) {
            let (partial, first_carry) = step(self, left, right);
            let incoming = self.cast(CastOp::ZExt, carry, Type::I32);
            let (limb, second_carry) = step(self, partial, incoming);
            carry = self.or(first_carry, second_carry);
            limbs.push(limb);
        }
        (limbs, carry)
    }

    /// Schoolbook multiplication, which keeps as many limbs as the operands have.
    fn multiply_wide(&mut self, left: &[Value], right: &[Value]) -> Vec<Value> {
        let mut result = vec![self.i32(0); left.len()];
        for (row, &factor) in left.iter().enumerate() {
            let mut carry = self.i32(0);
            for (limb, &other) in result[row..].iter_mut().zip(right) {
                let [factor, other] = [factor, other].map(|value| self.resize(value, Type::I64, Signedness::Unsigned));
                let product = if self.is_zero(factor) || self.is_zero(other) {
                    self.int(Type::I64, 0)
                } else {
                    self.mul(factor, other)
                };
                (*limb, carry) = if self.is_zero(product) && self.is_zero(carry) {
                    (*limb, carry)
                } else {
                    self.accumulate(product, &[*limb, carry])
                };
            }
        }
        result
    }

    /// Shifts limbs by `amount` bits. `fill` is the limb that is shifted in.
    fn shift_wide(&mut self, op: BinaryOp, mut limbs: Vec<Value>, amount: Value, fill: Value) -> Vec<Value> {
        let is_left = op == BinaryOp::Shl;
        let count = limbs.len();
        if let Some(amount) = self.context.int_value(amount) {
            let width = 32 * count as u32;
            let amount = amount.min(32 * count as u64) as u32;
            let (limbs, start) =
                if is_left { ([vec![fill; count], limbs].concat(), width - amount) } else { (limbs, amount) };
            return (start..start + width).step_by(32).map(|bit| self.dword_at_bit(&limbs, bit, fill)).collect();
        }
        // A barrel shifter moves whole limbs, one stage for each bit of the amount. Funnel shifts then move the bits
        // within limbs. A left shift does the same on the reversed limbs.
        if is_left {
            limbs.reverse();
        }
        for distance in (0..).map(|bit| 1 << bit).take_while(|&distance| distance < count) {
            let bit = self.and_imm(amount, 32 * distance as u64);
            let moves = self.icmp_imm(IntPredicate::Ne, bit, 0);
            limbs = (0..count)
                .map(|index| self.select(moves, limbs.get(index + distance).copied().unwrap_or(fill), limbs[index]))
                .collect();
        }
        limbs.push(fill);
        let funnel = |pair: &[Value]| {
            if is_left {
                self.apply(Intrinsic::Fshl, &[pair[0], pair[1], amount])
            } else {
                self.apply(Intrinsic::Fshr, &[pair[1], pair[0], amount])
            }
        };
        let mut shifted: Vec<_> = limbs.windows(2).map(funnel).collect();
        if is_left {
            shifted.reverse();
        }
        shifted
    }
}
