//! `getelementptr`. Each index is split into a sum of terms, so that constants reach the memory instruction's immediate
//! offset, uniform terms the scalar base, and a small divergent term the 32-bit lane offset.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, BinaryOp, CastOp, Flags, Instruction, Op, Type, Value, address_space, sign_extend};
use wavesmith_isa::Features;
use wavesmith_isa::Opcode;
use wavesmith_midend::analysis::{GepStep, gep_steps};

use super::Selector;
use super::address::Address;
use crate::builder::{Pair, Part, Parts, Signedness, ZERO, any_vector, as_constant_64, is_inline_integer};

/// The splitting of one index stops after this many terms have been looked at.
const MAX_SPLIT_STEPS: usize = 12;
/// How many operations deep an operand of a sum is searched for a constant addend.
const CONSTANT_SEARCH_DEPTH: usize = 2;

/// An IR value, extended to the pointer's width and multiplied by a constant.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    extension: Signedness,
    scale: u64,
}

/// The selected value of a term, before it is multiplied by the scale.
#[derive(Clone, Copy)]
enum TermValue {
    /// A dword that has yet to be extended.
    Dword(Part, Signedness),
    Full(Pair),
}

impl<'a> Selector<'a> {
    pub(super) fn select_gep(&mut self, inst: ir::Inst, ty: Type, instruction: &Instruction) -> Result<Parts> {
        if let Some(length) = self.module.vector_length(instruction.ty) {
            let mut parts = Parts::new();
            for element in 0..length {
                let address = self.gep_address(ty, &instruction.operands, element)?;
                parts.extend(address.pointer_parts(self.materialise_address(address)));
            }
            return Ok(parts);
        }
        let mut address = self.gep_address(ty, &instruction.operands, 0)?;
        // A flat instruction finds the address space from its base alone, which must therefore lie within the object.
        let base_is_in_object = instruction.flags.contains(Flags::INBOUNDS)
            && instruction.operands[1..].iter().all(|index| index.as_constant().is_some());
        if self.module.address_space(instruction.ty) == Some(address_space::FLAT) && !base_is_in_object {
            address = self.fold_offset_into_base(address);
        }
        Ok(self.define_address(inst, address))
    }

    fn gep_address(&mut self, ty: Type, operands: &[Value], element: u32) -> Result<Address> {
        let mut address = self.address_at(operands[0], element)?;
        for step in gep_steps(self.module, ty, operands[1..].iter().copied()) {
            address = match step {
                GepStep::Field { offset } => address.plus(offset as i64),
                GepStep::Scaled { index, stride } => self.add_index(
                    address,
                    Term { value: index, extension: Signedness::Signed, scale: stride },
                    element,
                )?,
            };
        }
        Ok(address)
    }

    /// Splits an index into terms, and adds each of them to the address.
    fn add_index(&mut self, mut address: Address, index: Term, element: u32) -> Result<Address> {
        let pointer_bits = if address.is_64_bit { 64 } else { 32 };
        let mut worklist: SmallVec<[Term; 4]> = smallvec![index];
        let mut variable_terms = SmallVec::<[Term; 4]>::new();
        let mut steps = 0;
        while let Some(term) = worklist.pop() {
            steps += 1;
            if let Some(constant) = self.extended_constant(term, element) {
                address = address.plus(constant.wrapping_mul(term.scale) as i64);
            } else if steps <= MAX_SPLIT_STEPS
                && let Some(terms) = self.split_term(term, pointer_bits, element)
            {
                worklist.extend(terms);
            } else {
                variable_terms.push(term);
            }
        }
        // The scalar terms are added first, while the base is still scalar.
        variable_terms.sort_by_key(|term| self.is_in_vgprs(term.value));
        for term in variable_terms {
            address = self.add_term(address, term, element)?;
        }
        Ok(address)
    }

    /// Whether a value is likely to be in VGPRs. Every argument is taken to be, since the answer only guides choices.
    fn is_in_vgprs(&self, value: Value) -> bool {
        value.as_inst().map_or(value.as_argument().is_some(), |inst| self.banks.is_vector(inst))
    }

    /// The value of a term before it is scaled, if that is a constant.
    fn extended_constant(&self, term: Term, element: u32) -> Option<u64> {
        let bits = self.constant_at(term.value, element)?;
        Some(term.extension.choose(bits, sign_extend(bits, self.element_bits(term.value)) as u64))
    }

    /// The binary operation that defines a term's value, if the term's extension can be moved to its operands. A
    /// disjoint `or` is returned as an addition.
    fn distributive_operation(&self, term: Term, pointer_bits: u32) -> Option<(BinaryOp, &'a Instruction)> {
        let instruction = self.body.definition(term.value)?;
        let Op::Binary(op) = instruction.op else { return None };
        if op == BinaryOp::Or {
            return instruction.flags.contains(Flags::DISJOINT).then_some((BinaryOp::Add, instruction));
        }
        let is_extended = self.element_bits(term.value) < pointer_bits;
        let cannot_wrap = instruction.flags.contains(term.extension.choose(Flags::NUW, Flags::NSW));
        (!is_extended || cannot_wrap).then_some((op, instruction))
    }

    /// Rewrites a term as one or two simpler terms with the same sum, if that is exact and likely to pay.
    fn split_term(&self, term: Term, pointer_bits: u32, element: u32) -> Option<SmallVec<[Term; 2]>> {
        let definition = self.body.definition(term.value)?;
        let bits = self.element_bits(term.value);
        if bits > 64 {
            return None;
        }
        if let Op::Cast(op) = definition.op {
            return Some(smallvec![self.look_through_cast(term, op, definition, pointer_bits)?]);
        }
        let (op, instruction) = self.distributive_operation(term, pointer_bits)?;
        let [left, right] = [0, 1].map(|side| Term { value: instruction.operands[side], ..term });
        match (op, self.extended_constant(right, element)) {
            (BinaryOp::Add, Some(_)) => Some(smallvec![left, right]),
            // Any other split repeats work here, and another block may lie outside this one's loop.
            _ if instruction.parent != self.block => None,
            (BinaryOp::Add, None) => {
                let mixes_banks =
                    bits == 64 && pointer_bits == 64 && self.is_in_vgprs(left.value) != self.is_in_vgprs(right.value);
                let has_constant =
                    [left, right].iter().any(|&side| self.has_constant_addend(side, pointer_bits, element));
                // The first of a run of neighbouring addresses has no constant, but must get the same base as the
                // others.
                let starts_run = || self.summary.is_also_summed_with_offset(left.value, right.value);
                (mixes_banks || has_constant || starts_run()).then(|| smallvec![left, right])
            }
            (BinaryOp::Shl, Some(count)) if count < u64::from(bits) - 1 => {
                Some(smallvec![Term { scale: term.scale << count, ..left }])
            }
            (BinaryOp::Mul, Some(factor)) => Some(smallvec![Term { scale: term.scale.wrapping_mul(factor), ..left }]),
            _ => None,
        }
    }

    /// An equal term whose value is the source of the cast that defines this term's value.
    fn look_through_cast(&self, term: Term, op: CastOp, cast: &Instruction, pointer_bits: u32) -> Option<Term> {
        let source = cast.operands[0];
        let is_extended = self.element_bits(term.value) < pointer_bits;
        let extension = match op {
            CastOp::SExt if term.extension == Signedness::Signed || !is_extended => Signedness::Signed,
            // A `zext nneg` is a sign extension too. That helps if its source can be split only as a signed value.
            CastOp::ZExt => {
                let is_only_nsw =
                    |inner: &Instruction| inner.flags.contains(Flags::NSW) && !inner.flags.contains(Flags::NUW);
                let prefers_signed = self.body.definition(source).is_some_and(is_only_nsw);
                Signedness::signed_if(cast.flags.contains(Flags::NNEG) && prefers_signed)
            }
            CastOp::Trunc if !is_extended && self.element_bits(source) <= 64 => term.extension,
            _ => return None,
        };
        Some(Term { value: source, extension, scale: term.scale })
    }

    /// Whether splitting a term would soon expose a constant addend.
    fn has_constant_addend(&self, mut term: Term, pointer_bits: u32, element: u32) -> bool {
        for _ in 0..CONSTANT_SEARCH_DEPTH {
            let Some((op, definition)) = self.distributive_operation(term, pointer_bits) else { break };
            match (op, self.constant_at(definition.operands[1], element)) {
                (BinaryOp::Add, Some(_)) => return true,
                (BinaryOp::Shl | BinaryOp::Mul, Some(_)) if definition.parent == self.block => {
                    term.value = definition.operands[0];
                }
                _ => break,
            }
        }
        false
    }

    /// Selects a term's value, as one dword if that is exact. Returns it with the scale that goes with it.
    fn select_term_value(&mut self, term: Term, element: u32) -> Result<(TermValue, u64)> {
        let (value, bits) = (self.pair_at(term.value, element)?, self.element_bits(term.value));
        if bits <= 32 {
            let dword = self.extend_to_dword(term.extension, value[0], bits);
            let is_non_negative = self.builder.leading_zeros(dword) > 0;
            let extension = if is_non_negative { Signedness::Unsigned } else { term.extension };
            return Ok((TermValue::Dword(dword, extension), term.scale));
        }
        // `(x << 32) >> count`, with an arithmetic shift, is the low dword of `x`, sign-extended and scaled.
        if bits == 64
            && let Some(shift) = self.body.definition(term.value)
            && shift.op == Op::Binary(BinaryOp::AShr)
            && let Some(count @ ..=32) = self.constant_at(shift.operands[1], element)
            && let [ZERO, high] = self.pair_at(shift.operands[0], element)?
        {
            return Ok((TermValue::Dword(high, Signedness::Signed), term.scale << (32 - count)));
        }
        let value = match self.resize_integer(term.extension, &value, bits.min(64), 64)[..] {
            [low, ZERO] => TermValue::Dword(low, Signedness::Unsigned),
            [low, high] => TermValue::Full([low, high]),
            _ => unreachable!("64 bits are two parts"),
        };
        Ok((value, term.scale))
    }

    fn add_term(&mut self, mut address: Address, term: Term, element: u32) -> Result<Address> {
        let (value, scale) = self.select_term_value(term, element)?;
        if !address.is_64_bit {
            let (TermValue::Dword(low, _) | TermValue::Full([low, _])) = value;
            let bytes = self.builder.multiply(low, Part::Const(scale as u32));
            address.base[0] = self.builder.add(address.base[0], bytes);
            return Ok(address);
        }
        let value = match value {
            TermValue::Dword(dword, extension) if self.prefers_multiply_add(address, dword, extension, scale) => {
                return Ok(self.multiply_add_into_base(address, dword, extension, scale));
            }
            TermValue::Dword(dword, extension) => self.builder.extend_to_64(extension, dword),
            TermValue::Full(pair) => pair,
        };
        let bytes = self.builder.multiply_64(value, Part::constant_64(scale));
        Ok(self.add_bytes(address, bytes))
    }

    /// How many top bits of a lane offset must be clear: one, if the hardware takes it as signed.
    fn lane_offset_sign_bits(&self) -> u32 {
        self.has_feature(Features::SCALED_ADDRESSES).into()
    }

    /// Whether one `v_mad_u64_u32` or `v_mad_i64_i32` is the best way to add `dword * scale` to a 64-bit address.
    fn prefers_multiply_add(&self, address: Address, dword: Part, extension: Signedness, scale: u64) -> bool {
        // Multiplying by the scale lengthens a value by at most this many bits: its logarithm, rounded up.
        let scale_bits = 64 - scale.saturating_sub(1).leading_zeros();
        let product_fits_dword = extension == Signedness::Unsigned
            && scale_bits + self.lane_offset_sign_bits() <= self.builder.leading_zeros(dword);
        let can_be_lane_offset = product_fits_dword && dword.is_vector() && !any_vector(&address.base);
        let needs_vector_unit = dword.is_vector() || (any_vector(&address.base) && dword.constant().is_none());
        let scale_fits_dword = extension.choose(u32::try_from(scale).is_ok(), i32::try_from(scale as i64).is_ok());
        needs_vector_unit && !can_be_lane_offset && scale_fits_dword && self.builder.has(Opcode::VMadU64U32)
    }

    fn multiply_add_into_base(&mut self, address: Address, dword: Part, extension: Signedness, scale: u64) -> Address {
        let address = self.fold_lane_offset_into_base(address);
        // If the constant bus has room for only one of them, the scale is cheaper to move to a VGPR than the base.
        let mut factor = Part::Const(scale as u32);
        let both_need_bus = !is_inline_integer(scale as i64) && !any_vector(&address.base);
        if both_need_bus && self.builder.target.processor.constant_bus_width == 1 {
            factor = Part::of(self.builder.in_vgpr(factor));
        }
        Address { base: self.builder.multiply_add_64(extension, dword, factor, address.base), ..address }
    }

    /// Adds a 64-bit number of bytes to whichever term of a 64-bit address takes it most cheaply.
    fn add_bytes(&mut self, mut address: Address, bytes: Pair) -> Address {
        if let Some(constant) = as_constant_64(bytes) {
            return address.plus(constant as i64);
        }
        let [low, high] = bytes;
        let sign_bits = self.lane_offset_sign_bits();
        if low.is_vector() && high == ZERO && self.builder.leading_zeros(low) >= sign_bits && !any_vector(&address.base)
        {
            match address.lane_offset {
                None => return Address { lane_offset: Some(low), ..address },
                // The sum of the two must not wrap in 32 bits.
                Some(earlier) if self.builder.common_leading_zeros(earlier, low) > sign_bits => {
                    return Address { lane_offset: Some(self.builder.add(earlier, low)), ..address };
                }
                Some(_) => {}
            }
        }
        if any_vector(&bytes) {
            address = self.fold_lane_offset_into_base(address);
        }
        Address { base: self.builder.add_64(address.base, bytes), ..address }
    }
}
