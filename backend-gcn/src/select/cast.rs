//! Casts between integers, floats and pointers. A truncation or a bitcast usually just renames parts. The IR passes
//! have expanded the conversions between floats and integers of more than 32 bits.

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{BinaryOp, CastOp, Flags, Instruction, Op, Type, Value, address_space};
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use super::address::{FAT_POINTER_BITS, RESOURCE_BITS};
use super::float::Precision;
use super::layout::Shape;
use crate::builder::{Builder, Comparison, ONES, Pair, Part, Parts, Relation, Signedness, ZERO};
use crate::constants::null_pointer;

/// The null pointer of the local and the private address space.
const SEGMENT_NULL: Part = ONES;

/// Whether a pointer of this address space is a 64-bit address that flat instructions take as it is.
fn is_flat_compatible(space: u32) -> bool {
    use address_space::*;
    // As in LLVM, an address space beyond those that AMDGPU defines is treated as global memory.
    matches!(space, FLAT | GLOBAL | CONSTANT) || space > BUFFER_STRIDED_POINTER
}

impl Selector<'_> {
    /// Extends an integer of up to 32 bits to a dword. Unlike [`Builder::extend`], it also takes an `i1`.
    pub(super) fn extend_to_dword(&mut self, signedness: Signedness, part: Part, bits: u32) -> Part {
        if bits == 1 {
            self.builder.select_dword(part, signedness.choose(Part::Const(1), ONES), ZERO)
        } else {
            self.builder.extend(signedness, part, bits)
        }
    }

    /// Truncates or extends one integer from `from_bits` to `to_bits`.
    pub(super) fn resize_integer(
        &mut self,
        signedness: Signedness,
        parts: &[Part],
        from_bits: u32,
        to_bits: u32,
    ) -> Parts {
        let mut parts: Parts = parts.into();
        let result_count = to_bits.div_ceil(32) as usize;
        if to_bits > from_bits {
            let top = parts.len() - 1;
            // The top part of an `i33` has one bit too, but is not a mask.
            parts[top] = if from_bits == 1 {
                self.extend_to_dword(signedness, parts[top], 1)
            } else {
                self.builder.extend(signedness, parts[top], from_bits - 32 * top as u32)
            };
            if result_count > parts.len() {
                let [_, fill] = self.builder.extend_to_64(signedness, parts[top]);
                parts.resize(result_count, fill);
            }
        } else if to_bits == 1 && from_bits > 1 {
            parts[0] = self.builder.mask_from_low_bit(parts[0]);
        }
        parts.truncate(result_count);
        parts
    }

    pub(super) fn select_cast(&mut self, op: CastOp, cast: &Instruction) -> Result<Parts> {
        let source = cast.operands[0];
        let (from, to) = (self.shape_of(source), self.shape(cast.ty));
        let signedness = Signedness::signed_if(matches!(op, CastOp::SExt | CastOp::SiToFp | CastOp::FpToSi));
        match op {
            CastOp::Trunc if let Some((value, count)) = self.as_byte_shift(source).filter(|_| to.bits > 1) => {
                Ok(self.parts_of(value)?.into_iter().map(|part| part.shifted_right(count)).collect())
            }
            CastOp::Trunc | CastOp::ZExt | CastOp::SExt | CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr => {
                let mut parts = Parts::new();
                for element in self.parts_of(source)?.chunks(from.parts_per_element()) {
                    parts.extend(self.resize_integer(signedness, element, from.bits, to.bits));
                }
                Ok(parts)
            }
            CastOp::Bitcast => self.select_bitcast(cast, from, to),
            // A buffer descriptor becomes a fat pointer to the start of its buffer.
            CastOp::AddrSpaceCast if from.bits == RESOURCE_BITS && to.bits == FAT_POINTER_BITS => {
                let mut parts = Parts::new();
                for resource in self.parts_of(source)?.chunks(from.parts_per_element()) {
                    parts.push(ZERO);
                    parts.extend_from_slice(resource);
                }
                Ok(parts)
            }
            CastOp::AddrSpaceCast => self.scalarise(cast, |this, element| this.cast_address_space(cast, element)),
            CastOp::UiToFp | CastOp::SiToFp if from.bits <= 32 => self.scalarise(cast, |this, element| {
                let integer = this.part_at(source, element)?;
                Ok(this.integer_to_float(signedness, integer, from.bits, this.precision(cast.ty)?))
            }),
            CastOp::FpToUi | CastOp::FpToSi if to.bits <= 32 => self.scalarise(cast, |this, element| {
                // A negative float gives poison, but real kernels expect it to wrap in a narrow type, as it does in LLVM.
                let conversion = if to.bits < 32 { Signedness::Signed } else { signedness };
                let dword = this.float_to_integer(conversion, source, element)?;
                Ok(this.resize_integer(signedness, &[dword], 32, to.bits)[0].any_extend())
            }),
            CastOp::FpTrunc if let Some(opcode) = self.packed_truncation_opcode(cast) => {
                self.truncate_floats_in_pairs(opcode, source)
            }
            CastOp::FpExt | CastOp::FpTrunc => self.scalarise(cast, |this, element| this.resize_float(cast, element)),
            _ => self.unsupported_operation(cast),
        }
    }

    /// Matches a right shift of dwords by whole bytes that has no other use. Left pending, such a shift often folds into
    /// the instruction that reads the narrow result.
    fn as_byte_shift(&self, value: Value) -> Option<(Value, u32)> {
        let shift = self.foldable_definition(value).filter(|shift| shift.op == Op::Binary(BinaryOp::LShr))?;
        let shape = self.shape(shift.ty);
        let count = self.constant_at(shift.operands[1], 0).filter(|count| matches!(count, 8 | 16 | 24))?;
        let is_splat = (1..shape.count).all(|element| self.constant_at(shift.operands[1], element) == Some(count));
        (shape.bits == 32 && is_splat).then_some((shift.operands[0], count as u32))
    }

    fn select_bitcast(&mut self, cast: &Instruction, from: Shape, to: Shape) -> Result<Parts> {
        if from.bits == to.bits {
            return self.parts_of(cast.operands[0]);
        }
        let can_pack = |shape: Shape| shape.count == 1 || matches!(shape.bits, 8 | 16) || shape.bits.is_multiple_of(32);
        if !can_pack(from) || !can_pack(to) {
            return self.unsupported_operation(cast);
        }
        let elements = self.parts_of(cast.operands[0])?;
        let dwords = self.builder.pack(&elements, from.bits);
        Ok(Builder::unpack(&dwords, to.bits, to.part_count()))
    }

    /// The opcode that truncates two floats at once, where that is the only way or a shorter one.
    fn packed_truncation_opcode(&self, cast: &Instruction) -> Option<Opcode> {
        match (self.module.scalar_type(self.type_of(cast.operands[0])), self.module.scalar_type(cast.ty)) {
            (Type::FLOAT, Type::BFLOAT) => Some(VCvtPkBf16F32),
            (Type::FLOAT, Type::HALF) if self.shape(cast.ty).count > 1 && self.builder.has(VCvtPkF16F32) => {
                Some(VCvtPkF16F32)
            }
            _ => None,
        }
    }

    fn truncate_floats_in_pairs(&mut self, opcode: Opcode, floats: Value) -> Result<Parts> {
        let count = self.shape_of(floats).count;
        let mut parts = Parts::new();
        for first in (0..count).step_by(2) {
            // An odd element at the end is converted twice.
            let second = (first + 1).min(count - 1);
            let sources = [self.float_source(floats, first)?, self.float_source(floats, second)?];
            let both = self.builder.valu(opcode, &sources);
            parts.extend([both, both.shifted_right(16)]);
        }
        parts.truncate(count as usize);
        Ok(parts)
    }

    /// Extends or truncates one float. A `double` cannot go to a `half` through a `float`, which would round twice.
    fn resize_float(&mut self, cast: &Instruction, element: u32) -> Result<Pair> {
        let source = self.float_source(cast.operands[0], element)?;
        let opcode = match (self.precision(self.type_of(cast.operands[0]))?, self.precision(cast.ty)?) {
            (Precision::Half, Precision::Single) => VCvtF32F16,
            (Precision::Single, Precision::Half) => VCvtF16F32,
            (Precision::Single, Precision::Double) => VCvtF64F32,
            (Precision::Double, Precision::Single) => VCvtF32F64,
            (Precision::Half, Precision::Double) => {
                let single = self.builder.valu(VCvtF32F16, &[source]);
                return Ok(self.builder.valu_pair(VCvtF64F32, &[single.into()]));
            }
            _ => return self.unsupported_operation(cast),
        };
        Ok(self.builder.valu_pair(opcode, &[source]))
    }

    /// Converts an integer of `bits` bits. From a wide one, a `half` is made through a `float`, which is exact for
    /// every integer that does not overflow the `half`.
    fn integer_to_float(&mut self, signedness: Signedness, integer: Part, bits: u32, precision: Precision) -> Pair {
        let opcode_16 = signedness.choose(VCvtF16U16, VCvtF16I16);
        if precision == Precision::Half && bits <= 16 && self.builder.has(opcode_16) {
            let short = if bits == 16 { integer } else { self.extend_to_dword(signedness, integer, bits) };
            return self.builder.valu_pair(opcode_16, &[short.into()]);
        }
        let (dword, shift) = integer.dword_and_shift();
        let is_unsigned_byte = signedness == Signedness::Unsigned && bits == 8 && shift.is_multiple_of(8);
        let converted = if is_unsigned_byte && precision != Precision::Double {
            let opcode = [VCvtF32Ubyte0, VCvtF32Ubyte1, VCvtF32Ubyte2, VCvtF32Ubyte3][shift as usize / 8];
            self.builder.valu_pair(opcode, &[dword.into()])
        } else {
            let opcode = match precision {
                Precision::Half | Precision::Single => signedness.choose(VCvtF32U32, VCvtF32I32),
                Precision::Double => signedness.choose(VCvtF64U32, VCvtF64I32),
            };
            let extended = self.extend_to_dword(signedness, integer, bits);
            self.builder.valu_pair(opcode, &[extended.into()])
        };
        if precision == Precision::Half { self.builder.valu_pair(VCvtF16F32, &[converted.into()]) } else { converted }
    }

    /// Converts one element of a float value to a 32-bit integer.
    fn float_to_integer(&mut self, signedness: Signedness, float: Value, element: u32) -> Result<Part> {
        let precision = self.precision(self.type_of(float))?;
        let mut source = self.float_source(float, element)?;
        if precision == Precision::Half {
            source = self.builder.valu(VCvtF32F16, &[source]).into();
        }
        let opcode = match precision {
            Precision::Half | Precision::Single => signedness.choose(VCvtU32F32, VCvtI32F32),
            Precision::Double => signedness.choose(VCvtU32F64, VCvtI32F64),
        };
        Ok(self.builder.valu(opcode, &[source]))
    }

    /// Whether a pointer is an `alloca`, or an `inbounds` offset from one. It is then never null.
    fn points_into_alloca(&self, pointer: Value) -> bool {
        let mut definition = self.body.definition(pointer);
        if let Some(gep) = definition
            && matches!(gep.op, Op::GetElementPtr(_))
            && gep.flags.contains(Flags::INBOUNDS)
        {
            definition = self.body.definition(gep.operands[0]);
        }
        definition.is_some_and(|object| matches!(object.op, Op::Alloca(..)))
    }

    /// Casts one pointer to another address space. A null pointer stays null, though its bits may change.
    fn cast_address_space(&mut self, cast: &Instruction, element: u32) -> Result<Pair> {
        use address_space::{CONSTANT_32BIT, FLAT, LOCAL, PRIVATE};
        let source = cast.operands[0];
        let space_of = |ty| self.module.address_space(self.module.scalar_type(ty)).unwrap_or(FLAT);
        let (from, to) = (space_of(self.type_of(source)), space_of(cast.ty));
        let pointer @ [low, _] = self.pair_at(source, element)?;
        Ok(match (from, to) {
            _ if is_flat_compatible(from) && (is_flat_compatible(to) || to == CONSTANT_32BIT) => pointer,
            (CONSTANT_32BIT, _) if is_flat_compatible(to) => [low, self.high_half_of_32_bit_pointers()?],
            (LOCAL | PRIVATE, FLAT) => {
                // Where lanes have addresses of their own, lowering has made the code add the lane's part to this.
                let flat = match self.flat_scratch_base(from) {
                    Some(base) => self.builder.add_64(base, [low, ZERO]),
                    None => [low, self.aperture(from)],
                };
                let is_non_null_constant = low.constant().is_some_and(|bits| u64::from(bits) != null_pointer(from));
                if is_non_null_constant || self.points_into_alloca(source) {
                    return Ok(flat);
                }
                let is_non_null = self.builder.compare(Comparison::unsigned_32(Relation::NOT_EQUAL, low, SEGMENT_NULL));
                self.builder.select_pair(is_non_null, flat, [ZERO; 2])
            }
            (FLAT, LOCAL | PRIVATE) => {
                let is_non_null =
                    self.builder.compare(Comparison::unsigned(Relation::NOT_EQUAL, 64, pointer, [ZERO; 2]));
                let low = self.flat_scratch_base(to).map_or(low, |[base, _]| self.builder.subtract(low, base));
                self.builder.select_dword(is_non_null, low, SEGMENT_NULL).any_extend()
            }
            // The two address spaces are disjoint, so the result is poison.
            _ => [Part::Undef; 2],
        })
    }
}
