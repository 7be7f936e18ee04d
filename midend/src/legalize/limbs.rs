//! Converts the bits of any value to a list of `i32` limbs and back. Casts, loads and stores all go through that form.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{CastOp, Op, Signedness, Type, Value, low_bits};

use super::types::{has_illegal_int, has_packed_bools, integer_bits, legal_type, limb_count};
use super::{Legalized, Legalizer};

impl Legalizer<'_> {
    /// The elements of a vector of limbs, looking through the instructions that assembled it.
    pub(super) fn limbs(&mut self, vector: Value) -> Vec<Value> {
        let mut known = vec![None; self.context.member_count(self.type_of(vector)) as usize];
        let mut rest = vector;
        for _ in 0..known.len() {
            let Some(insertion) = self.body.definition(rest).filter(|definition| definition.op == Op::InsertElement)
            else {
                break;
            };
            let Some(slot) =
                self.context.int_value(insertion.operands[2]).and_then(|index| known.get_mut(index as usize))
            else {
                break;
            };
            slot.get_or_insert(insertion.operands[1]);
            rest = insertion.operands[0];
        }
        (0..).zip(known).map(|(index, limb)| limb.unwrap_or_else(|| self.extract(vector, index))).collect()
    }

    pub(super) fn is_zero(&self, value: Value) -> bool {
        self.context.is_zero(value)
    }

    /// Clears all but the low `bits` bits of a value.
    pub(super) fn mask(&mut self, value: Value, bits: u32) -> Value {
        match self.context.int_value(value) {
            _ if u64::from(bits) >= self.context.bit_size(self.context.scalar_type(self.type_of(value))) => value,
            Some(known) => self.int_like(value, known & low_bits(bits)),
            None => self.and_imm(value, low_bits(bits)),
        }
    }

    /// The 32 bits from bit `start` on. The limbs are taken to continue with `fill`.
    pub(super) fn dword_at_bit(&mut self, limbs: &[Value], start: u32, fill: Value) -> Value {
        let [low, high] = [0, 1].map(|step| limbs.get(start as usize / 32 + step).copied().unwrap_or(fill));
        match start % 32 {
            0 => low,
            _ if self.is_zero(low) && self.is_zero(high) => low,
            shift if self.is_zero(high) => self.lshr_imm(low, shift.into()),
            shift if self.is_zero(low) => self.shl_imm(high, (32 - shift).into()),
            shift => self.builder.apply(Intrinsic::Fshr, &[high, low, self.builder.i32(shift)]),
        }
    }

    /// The bits of a scalar or vector as limbs. The spare bits of the last limb are clear.
    pub(super) fn split_into_limbs(&mut self, Legalized { value, ty }: Legalized) -> Vec<Value> {
        let context = self.context;
        let bits = context.bit_size(ty) as u32;
        let is_legal = !has_illegal_int(context, ty) && !has_packed_bools(context, ty);
        if limb_count(context, ty).is_some() {
            return self.limbs(value);
        } else if context.vector_length(ty).is_none() || is_legal && (bits == 16 || bits.is_multiple_of(32)) {
            let width = context.bit_size(self.type_of(value)) as u32;
            if width <= 32 {
                let narrow = self.bitcast(value, context.int_type(width));
                return vec![self.resize(narrow, Type::I32, Signedness::Unsigned)];
            } else if let Some(known) = context.int_value(value) {
                return vec![self.i32(known as u32), self.i32((known >> 32) as u32)];
            }
            let vector = self.bitcast(value, context.vector_type(Type::I32, width / 32));
            return self.limbs(vector);
        }
        let zero = self.i32(0);
        let mut limbs = vec![zero; bits.div_ceil(32) as usize];
        let element_bits = context.bit_size(context.scalar_type(ty)) as u32;
        for position in 0..context.member_count(ty) as u32 {
            let element = self.element(Legalized { value, ty }, position);
            let padded = [vec![zero], self.split_into_limbs(element)].concat();
            let start = position * element_bits;
            for index in start / 32..(start + element_bits).div_ceil(32) {
                let part = self.dword_at_bit(&padded, 32 * (index + 1) - start, zero);
                let limb = &mut limbs[index as usize];
                *limb = if self.is_zero(*limb) { part } else { self.or(*limb, part) };
            }
        }
        limbs
    }

    /// The legal form of a scalar or vector from the low bits of `limbs`, which must hold enough of them.
    pub(super) fn join_limbs(&mut self, limbs: &[Value], ty: Type) -> Value {
        let context = self.context;
        let bits = context.bit_size(ty) as u32;
        let legalized = legal_type(context, ty);
        let is_legal = !has_illegal_int(context, ty) && !has_packed_bools(context, ty);
        if context.vector_length(ty).is_none() || is_legal && (bits == 16 || bits.is_multiple_of(32)) {
            let mut limbs = limbs[..bits.div_ceil(32) as usize].to_vec();
            let top = limbs.len() - 1;
            if !is_legal {
                limbs[top] = self.mask(limbs[top], bits - 32 * top as u32);
            }
            let joined = match limbs[..] {
                [only] => self.resize(only, context.int_type(context.bit_size(legalized) as u32), Signedness::Unsigned),
                _ => self.assemble(context.vector_type(Type::I32, limbs.len() as u32), &limbs),
            };
            return self.cast(CastOp::Bitcast, joined, legalized);
        }
        let element = context.scalar_type(ty);
        let zero = self.i32(0);
        let element_bits = context.bit_size(element) as u32;
        let mut elements = Vec::new();
        for start in (0..bits).step_by(element_bits as usize) {
            let holding = &limbs[..(start + element_bits).div_ceil(32) as usize];
            let parts: Vec<_> =
                (start..start + element_bits).step_by(32).map(|bit| self.dword_at_bit(holding, bit, zero)).collect();
            elements.push(self.join_limbs(&parts, element));
        }
        self.vector_of(ty, &elements)
    }

    /// Restores the zeros above each illegal integer in a value of any type.
    pub(super) fn clear_spare_bits(&mut self, value: Value, ty: Type) -> Value {
        let context = self.context;
        match integer_bits(context, context.scalar_type(ty)) {
            _ if !has_illegal_int(context, ty) => value,
            Some(bits @ ..=64) => self.mask(value, bits),
            Some(_) => {
                let mut elements = if context.vector_length(ty).is_some() {
                    self.elements(Legalized { value, ty })
                } else {
                    vec![value]
                };
                for element in &mut elements {
                    let limbs = self.limbs(*element);
                    *element = self.join_limbs(&limbs, context.scalar_type(ty));
                }
                self.vector_of(ty, &elements)
            }
            None => (0..context.member_count(ty)).fold(value, |whole, index| {
                let member = self.extract(value, index as u32);
                let cleared = self.clear_spare_bits(member, context.member_type(ty, index).expect("the member exists"));
                self.insert(whole, cleared, index as u32)
            }),
        }
    }
}
