//! Conversions between integers, floats and pointers.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{self, CastOp, Instruction, Type, address_space};
use wavesmith_isa::Opcode::*;

use super::{Selector, narrow};
use crate::builder::{Builder, Comparison, ONES, Pair, Part, Parts, Relation, Source, ZERO};
use crate::constants::null_pointer;

impl Selector<'_> {
    /// Extends a value of up to 32 bits, `i1` too, to a whole dword.
    pub(super) fn extend(&mut self, signed: bool, part: Part, bits: u32) -> Part {
        match bits {
            1 => self.build.select_dword(part, if signed { ONES } else { Part::Const(1) }, ZERO),
            _ => self.build.extend(signed, part, bits),
        }
    }

    /// Truncates or extends an integer of any width.
    pub(super) fn resize(&mut self, signed: bool, parts: &[Part], from: u32, to: u32) -> Parts {
        let mut parts: Parts = parts.into();
        let (top, count) = (parts.len() - 1, to.div_ceil(32) as usize);
        if to > from {
            parts[top] = match from {
                1 => self.extend(signed, parts[top], 1),
                _ => self.build.extend(signed, parts[top], from - 32 * top as u32),
            };
            if count > parts.len() {
                parts.resize(count, self.build.widen(signed, parts[top])[1]);
            }
        } else if to == 1 && from > 1 {
            parts[0] = self.build.lowest_bit(parts[0]);
        }
        parts.truncate(count);
        parts
    }

    pub(super) fn cast(&mut self, op: CastOp, instruction: &Instruction) -> Result<Parts> {
        let operand = instruction.operands[0];
        let (from, to) = (self.shape(self.type_of(operand)), self.shape(instruction.ty));
        let is_resize = matches!(op, CastOp::Trunc | CastOp::ZExt | CastOp::SExt)
            || matches!(op, CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr);
        match op {
            _ if is_resize => {
                let (source, mut parts) = (self.value(operand)?, Parts::new());
                for element in source.chunks(from.parts_per_element()) {
                    parts.extend(self.resize(op == CastOp::SExt, element, from.bits, to.bits));
                }
                Ok(parts)
            }
            CastOp::Bitcast if from.bits == to.bits => self.value(operand),
            CastOp::Bitcast => {
                let is_whole = |shape: super::values::Shape| {
                    matches!(shape.bits % 32, 0) || matches!(shape.bits, 8 | 16) || shape.count == 1
                };
                if !is_whole(from) || !is_whole(to) {
                    return self.unsupported_operation(instruction);
                }
                let elements = self.value(operand)?;
                let dwords = self.build.pack(&elements, from.bits);
                Ok(Builder::unpack(&dwords, to.bits, to.parts()))
            }
            CastOp::AddrSpaceCast if (from.bits, to.bits) == (128, super::address::FAT_POINTER_BITS) => {
                Ok(self.value(operand)?.chunks(4).flat_map(|resource| [ZERO].iter().chain(resource).copied()).collect())
            }
            CastOp::AddrSpaceCast => self.each_element(instruction, |this, lane| this.cast_pointer(instruction, lane)),
            CastOp::UiToFp | CastOp::SiToFp if from.bits <= 32 => self.each_element(instruction, |this, lane| {
                let value = this.dword(operand, lane)?;
                this.integer_to_float(op == CastOp::SiToFp, value, from.bits, instruction.ty)
            }),
            CastOp::FpToUi | CastOp::FpToSi if to.bits <= 32 => self.each_element(instruction, |this, lane| {
                let integer = this.float_to_integer(op == CastOp::FpToSi, operand, lane)?;
                Ok(narrow(this.resize(false, &[integer], 32, to.bits)[0]))
            }),
            CastOp::FpTrunc if let Some(opcode) = self.pairwise_truncation(instruction) => {
                let mut parts = Parts::new();
                for lane in (0..to.count).step_by(2) {
                    let sources =
                        [self.float_source(operand, lane)?, self.float_source(operand, (lane + 1).min(to.count - 1))?];
                    let both = self.build.vector(opcode, &sources);
                    parts.extend([both, both.shifted(16)]);
                }
                parts.truncate(to.parts());
                Ok(parts)
            }
            CastOp::FpExt | CastOp::FpTrunc => self.each_element(instruction, |this, lane| {
                let source = this.float_source(operand, lane)?;
                let index = [0, 1, 2];
                Ok(
                    match (this.by_precision(this.type_of(operand), index)?, this.by_precision(instruction.ty, index)?)
                    {
                        (0, 1) => this.build.vector_pair(VCvtF32F16, &[source]),
                        (0, _) => {
                            let single = this.build.vector(VCvtF32F16, &[source]);
                            this.build.vector_pair(VCvtF64F32, &[single.into()])
                        }
                        (1, 0) => this.build.vector_pair(VCvtF16F32, &[source]),
                        (1, _) => this.build.vector_pair(VCvtF64F32, &[source]),
                        (_, 1) => this.build.vector_pair(VCvtF32F64, &[source]),
                        _ => return this.unsupported_operation(instruction),
                    },
                )
            }),
            _ => self.unsupported_operation(instruction),
        }
    }

    /// The instruction that narrows two floats at once, where it is the only way or a shorter one.
    fn pairwise_truncation(&self, cast: &Instruction) -> Option<wavesmith_isa::Opcode> {
        match (self.module.scalar_type(self.type_of(cast.operands[0])), self.module.scalar_type(cast.ty)) {
            (Type::FLOAT, Type::BFLOAT) => Some(VCvtPkBf16F32),
            (Type::FLOAT, Type::HALF) if self.shape(cast.ty).count > 1 && self.build.has(VCvtPkF16F32) => {
                Some(VCvtPkF16F32)
            }
            _ => None,
        }
    }

    /// A half goes through a float, which is exact for every integer that does not overflow it.
    fn integer_to_float(&mut self, signed: bool, value: Part, bits: u32, ty: Type) -> Result<Pair> {
        let [unsigned_opcode, signed_opcode] =
            self.by_precision(ty, [[VCvtF32U32, VCvtF32I32], [VCvtF32U32, VCvtF32I32], [VCvtF64U32, VCvtF64I32]])?;
        let (whole, shift) = value.unshifted();
        let converted = if !signed && bits == 8 && shift.is_multiple_of(8) && unsigned_opcode == VCvtF32U32 {
            let opcode = [VCvtF32Ubyte0, VCvtF32Ubyte1, VCvtF32Ubyte2, VCvtF32Ubyte3][shift as usize / 8];
            self.build.vector_pair(opcode, &[whole.into()])
        } else {
            let extended = self.extend(signed, value, bits);
            self.build.vector_pair(if signed { signed_opcode } else { unsigned_opcode }, &[extended.into()])
        };
        let is_half = self.module.scalar_type(ty) == Type::HALF;
        Ok(if is_half { self.build.vector_pair(VCvtF16F32, &[converted.into()]) } else { converted })
    }

    fn float_to_integer(&mut self, signed: bool, value: ir::Value, lane: u32) -> Result<Part> {
        let ty = self.type_of(value);
        let opcodes = if signed { [VCvtI32F32, VCvtI32F32, VCvtI32F64] } else { [VCvtU32F32, VCvtU32F32, VCvtU32F64] };
        let (opcode, mut source) = (self.by_precision(ty, opcodes)?, self.float_source(value, lane)?);
        if self.module.scalar_type(ty) == Type::HALF {
            source = Source::from(self.build.vector(VCvtF32F16, &[source]));
        }
        Ok(self.build.vector(opcode, &[source]))
    }

    /// Whether a pointer is an `alloca`, or lies within one as a shared stack slot does. It is then never null.
    fn points_into_variable(&self, pointer: ir::Value) -> bool {
        let mut definition = self.body.definition(pointer);
        if let Some(step) = definition
            && matches!(step.op, ir::Op::GetElementPtr(_))
            && step.flags.contains(ir::Flags::INBOUNDS)
        {
            definition = self.body.definition(step.operands[0]);
        }
        definition.is_some_and(|object| matches!(object.op, ir::Op::Alloca(..)))
    }

    fn cast_pointer(&mut self, instruction: &Instruction, lane: u32) -> Result<Pair> {
        use address_space::*;
        let operand = instruction.operands[0];
        let space = |ty| self.module.address_space(self.module.scalar_type(ty)).unwrap_or(FLAT);
        let (from, to) = (space(self.type_of(operand)), space(instruction.ty));
        let pointer = self.element(operand, lane)?;
        let is_wide = |space| matches!(space, FLAT | GLOBAL | CONSTANT) || space > BUFFER_STRIDED_POINTER;
        Ok(match (from, to) {
            _ if is_wide(from) && (is_wide(to) || to == CONSTANT_32BIT) => pointer,
            (CONSTANT_32BIT, _) if is_wide(to) => [pointer[0], self.high_address_bits()?],
            (LOCAL | PRIVATE, FLAT) => {
                let flat = [pointer[0], self.aperture(from)?];
                if self.points_into_variable(operand)
                    || pointer[0].constant().is_some_and(|bits| u64::from(bits) != null_pointer(from))
                {
                    return Ok(flat);
                }
                let is_valid = self.build.compare(Comparison::dwords(Relation::NOT_EQUAL, pointer[0], ONES));
                self.build.select_pair(is_valid, flat, [ZERO; 2])
            }
            (FLAT, LOCAL | PRIVATE) => {
                let (relation, right) = (Relation::NOT_EQUAL, [ZERO; 2]);
                let is_valid =
                    self.build.compare(Comparison { relation, signed: false, bits: 64, left: pointer, right });
                narrow(self.build.select_dword(is_valid, pointer[0], ONES))
            }
            // No pointer of one of these spaces lies in the other.
            _ => [Part::Undef; 2],
        })
    }
}
