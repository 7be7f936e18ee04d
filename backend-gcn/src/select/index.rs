//! Adds a scaled index to an address, taking it apart so that constants reach the instruction and scalars the base.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{BinaryOp, CastOp, Flags, Instruction, Op, Value, sign_extend};
use wavesmith_isa::Opcode;

use super::Selector;
use super::address::Address;
use crate::builder::{Pair, Part, ZERO, any_vector, wide_constant};

/// The most operations that one index is looked through.
const MOST_STEPS: usize = 12;

/// A value, extended to the pointer's width, times a constant.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    is_signed: bool,
    scale: u64,
}

impl<'a> Selector<'a> {
    pub(super) fn add_scaled(&mut self, mut address: Address, index: Value, stride: u64, lane: u32) -> Result<Address> {
        let width = if address.is_wide { 64 } else { 32 };
        let mut pending: SmallVec<[Term; 4]> = smallvec![Term { value: index, is_signed: true, scale: stride }];
        let (mut leaves, mut steps) = (SmallVec::<[Term; 4]>::new(), 0);
        while let Some(term) = pending.pop() {
            steps += 1;
            if let Some(constant) = self.constant_term(term, lane) {
                address = address.plus(constant.wrapping_mul(term.scale) as i64);
            } else if let Some(terms) = self.split(term, width, lane).filter(|_| steps <= MOST_STEPS) {
                pending.extend(terms);
            } else {
                leaves.push(term);
            }
        }
        leaves.sort_by_key(|term| self.is_vector(term.value));
        for term in leaves {
            address = self.add_term(address, term, lane)?;
        }
        Ok(address)
    }

    fn is_vector(&self, value: Value) -> bool {
        value.as_inst().map_or(value.as_argument().is_some(), |inst| self.survey.is_vector(inst))
    }

    fn constant_term(&self, term: Term, lane: u32) -> Option<u64> {
        let bits = self.constant_in(term.value, lane)?;
        Some(if term.is_signed { sign_extend(bits, self.bits_of(term.value)) as u64 } else { bits })
    }

    /// The operation that gave a term's value, if extending its operands apart gives the same.
    fn exact_operation(&self, term: Term, width: u32) -> Option<(BinaryOp, &'a Instruction)> {
        let instruction = self.body.definition(term.value)?;
        let Op::Binary(op) = instruction.op else { return None };
        if op == BinaryOp::Or {
            return instruction.flags.contains(Flags::DISJOINT).then_some((BinaryOp::Add, instruction));
        }
        let no_wrap = if term.is_signed { Flags::NSW } else { Flags::NUW };
        (self.bits_of(term.value) >= width || instruction.flags.contains(no_wrap)).then_some((op, instruction))
    }

    /// Terms with the same sum. Only a constant is taken from another block, which may lie outside this one's loop.
    fn split(&self, term: Term, width: u32, lane: u32) -> Option<SmallVec<[Term; 2]>> {
        let (definition, bits) = (self.body.definition(term.value)?, self.bits_of(term.value));
        let of = |value| Term { value, ..term };
        if bits > 64 {
            return None;
        }
        if let Op::Cast(op) = definition.op {
            let source = definition.operands[0];
            let may_be_signed = || {
                let wraps = |inner: &Instruction| inner.flags.contains(Flags::NSW) && !inner.flags.contains(Flags::NUW);
                definition.flags.contains(Flags::NNEG) && self.body.definition(source).is_some_and(wraps)
            };
            return Some(smallvec![match op {
                CastOp::SExt if term.is_signed || bits >= width => Term { is_signed: true, ..of(source) },
                CastOp::ZExt => Term { is_signed: may_be_signed(), ..of(source) },
                CastOp::Trunc if bits >= width && self.bits_of(source) <= 64 => of(source),
                _ => return None,
            }]);
        }
        let (op, instruction) = self.exact_operation(term, width)?;
        let (left, right) = (of(instruction.operands[0]), of(instruction.operands[1]));
        let (is_near, constant) = (instruction.parent == self.block, self.constant_term(right, lane));
        let is_mixed = bits == 64 && width == 64 && self.is_vector(left.value) != self.is_vector(right.value);
        match (op, constant) {
            (BinaryOp::Add, Some(_)) => Some(smallvec![left, right]),
            (BinaryOp::Add, None)
                if is_near
                    && (is_mixed || [left, right].iter().any(|&side| self.hides_constant(side, width, lane))) =>
            {
                Some(smallvec![left, right])
            }
            (BinaryOp::Shl, Some(count)) if is_near && count < u64::from(bits) - 1 => {
                Some(smallvec![Term { scale: term.scale << count, ..left }])
            }
            (BinaryOp::Mul, Some(factor)) if is_near => {
                Some(smallvec![Term { scale: term.scale.wrapping_mul(factor), ..left }])
            }
            _ => None,
        }
    }

    fn hides_constant(&self, mut term: Term, width: u32, lane: u32) -> bool {
        for _ in 0..2 {
            let Some((op, inner)) = self.exact_operation(term, width) else { break };
            match (op, self.constant_in(inner.operands[1], lane)) {
                (BinaryOp::Add, Some(_)) => return true,
                (BinaryOp::Shl | BinaryOp::Mul, Some(_)) if inner.parent == self.block => {
                    term.value = inner.operands[0]
                }
                _ => break,
            }
        }
        false
    }

    /// The term as one dword, which may be signed, times a scale; or else as 64 bits.
    fn narrowed(&mut self, term: Term, lane: u32) -> Result<(Pair, Option<bool>, u64)> {
        let (element, bits) = (self.element(term.value, lane)?, self.bits_of(term.value));
        if bits <= 32 {
            let low = self.extend(term.is_signed, element[0], bits);
            return Ok(([low, ZERO], Some(term.is_signed && self.build.leading_zeros(low) == 0), term.scale));
        }
        // A 32-bit value that was moved to the top, and back with its sign.
        if let Some(shift) =
            self.body.definition(term.value).filter(|shift| shift.op == Op::Binary(BinaryOp::AShr) && bits == 64)
            && let Some(count @ ..=32) = self.constant_in(shift.operands[1], lane)
            && let [ZERO, high] = self.element(shift.operands[0], lane)?
        {
            return Ok(([high, ZERO], Some(true), term.scale << (32 - count)));
        }
        let steps = self.resize(term.is_signed, &element, bits.min(64), 64);
        Ok(([steps[0], steps[1]], (steps[1] == ZERO).then_some(false), term.scale))
    }

    fn add_term(&mut self, mut address: Address, term: Term, lane: u32) -> Result<Address> {
        let (mut steps, signed, scale) = self.narrowed(term, lane)?;
        if !address.is_wide {
            let bytes = self.build.multiply(steps[0], Part::Const(scale as u32));
            address.base[0] = self.build.add(address.base[0], bytes);
            return Ok(address);
        }
        if let Some(signed) = signed {
            let scale_bits = 64 - scale.saturating_sub(1).leading_zeros();
            let fits_dword = !signed && scale_bits <= self.build.leading_zeros(steps[0]);
            let is_index = steps[0].is_vector() && fits_dword && !any_vector(&address.base);
            let scale_fits = if signed { i32::try_from(scale as i64).is_ok() } else { u32::try_from(scale).is_ok() };
            let is_vector = any_vector(&[steps[0], address.base[0], address.base[1]]) && steps[0].constant().is_none();
            if is_vector && !is_index && scale_fits && self.build.has(Opcode::VMadU64U32) {
                address = self.absorb_index(address);
                // Where one scalar can be read, a factor is cheaper to move than a base.
                let mut factor = Part::Const(scale as u32);
                let is_bus_narrow = self.build.target.processor.constant_bus_width == 1;
                if is_bus_narrow && !(-16..=64).contains(&(scale as i64)) && !any_vector(&address.base) {
                    factor = Part::of(self.build.vgpr(factor));
                }
                let base = self.build.multiply_add_wide(signed, steps[0], factor, address.base);
                return Ok(Address { base, ..address });
            }
            steps = self.build.widen(signed, steps[0]);
        }
        let bytes = self.build.multiply_wide(steps, Part::wide(scale));
        if let Some(bytes) = wide_constant(bytes) {
            return Ok(address.plus(bytes as i64));
        }
        if bytes[0].is_vector() && bytes[1] == ZERO && !any_vector(&address.base) {
            let Some(index) = address.index else { return Ok(Address { index: Some(bytes[0]), ..address }) };
            if self.build.leading_zeros(index).min(self.build.leading_zeros(bytes[0])) > 0 {
                return Ok(Address { index: Some(self.build.add(index, bytes[0])), ..address });
            }
        }
        if any_vector(&bytes) {
            address = self.absorb_index(address);
        }
        Ok(Address { base: self.build.add_wide(address.base, bytes), ..address })
    }
}
