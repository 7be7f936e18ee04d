//! Floating-point arithmetic on the vector unit.
//!
//! `fneg` and `fabs` are folded into their users as source modifiers. A product is fused into a sum where both allow
//! contraction. The IR passes have already expanded division and the functions that are not one instruction.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, Flags, Instruction, Op, Type, Value};
use wavesmith_isa::Features;
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use super::vector::PackedOperation;
use crate::builder::{Logic, MinMax, Pair, Part, Parts, Signedness, Source, as_constant_64};

/// How many `fneg` and `fabs` in a row are folded into one source. Two are enough for `-|x|`.
const MAX_FOLDED_MODIFIERS: usize = 2;
/// The bits of 1.0 as a `half`.
const HALF_ONE: u64 = 0x3c00;
const DOUBLE_MANTISSA_BITS: u32 = 52;
const DOUBLE_EXPONENT_BIAS: i32 = 1023;

/// A float type that has arithmetic instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Half,
    Single,
    Double,
}

impl Precision {
    /// Picks the one of three alternatives, usually opcodes, that has this precision.
    pub fn choose<T>(self, half: T, single: T, double: T) -> T {
        match self {
            Precision::Half => half,
            Precision::Single => single,
            Precision::Double => double,
        }
    }

    /// The packed multiply-add. There is none for doubles, whose width `pack_or_scalarise` then does not match.
    fn packed_fma(self) -> Opcode {
        if self == Precision::Half { VPkFmaF16 } else { VPkFmaF32 }
    }
}

/// The exponent of a constant `double` that is a positive, normal power of two.
fn exact_log2(double: Pair) -> Option<i32> {
    let bits = as_constant_64(double).filter(|bits| bits.trailing_zeros() >= DOUBLE_MANTISSA_BITS)?;
    let biased_exponent = (bits >> DOUBLE_MANTISSA_BITS) as i32;
    (1..=2 * DOUBLE_EXPONENT_BIAS).contains(&biased_exponent).then_some(biased_exponent - DOUBLE_EXPONENT_BIAS)
}

/// An `fadd` or an `fsub` of a product, as the sources of a multiply-add.
pub(super) struct Contraction {
    /// The two factors and the addend.
    pub sources: [Value; 3],
    /// The position of the source that a subtraction negates.
    negated_source: Option<usize>,
}

impl Selector<'_> {
    /// The precision of a scalar or a vector of floats.
    pub(super) fn precision(&self, ty: Type) -> Result<Precision> {
        match self.module.scalar_type(ty) {
            Type::HALF => Ok(Precision::Half),
            Type::FLOAT => Ok(Precision::Single),
            Type::DOUBLE => Ok(Precision::Double),
            _ => self.unsupported(format!("arithmetic on {}", self.type_name(ty))),
        }
    }

    /// One element of a value as a source, with the `fneg` and `fabs` that define it folded into modifiers.
    pub(super) fn float_source(&mut self, mut value: Value, element: u32) -> Result<Source> {
        let (mut negate, mut absolute) = (false, false);
        for _ in 0..MAX_FOLDED_MODIFIERS {
            let Some(definition) = self.body.definition(value) else { break };
            if definition.op == Op::FNeg {
                // Inside an `fabs`, a negation has no effect.
                negate ^= !absolute;
            } else if definition.intrinsic() == Some(Intrinsic::Fabs) {
                absolute = true;
            } else {
                break;
            }
            value = definition.operands[0];
        }
        Ok(Source { parts: self.pair_at(value, element)?, negate, absolute })
    }

    /// Emits a vector instruction on one element of each operand, with modifiers wherever it takes them.
    pub(super) fn valu_on_values(&mut self, opcode: Opcode, operands: &[Value], element: u32) -> Result<Pair> {
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        for (&operand, info) in operands.iter().zip(opcode.info().uses) {
            if info.value_type.is_float() {
                sources.push(self.float_source(operand, element)?);
            } else {
                sources.push(self.pair_at(operand, element)?.into());
            }
        }
        Ok(self.builder.valu_pair(opcode, &sources))
    }

    /// Selects `fneg`, `fabs` or `copysign` as an integer operation on the sign bit.
    pub(super) fn select_sign_operation(&mut self, instruction: &Instruction) -> Result<Parts> {
        let bits = self.shape(instruction.ty).bits;
        let (sign_dword, sign_bit) = (usize::from(bits == 64), 1 << ((bits - 1) % 32));
        let magnitude_bits = Part::Const(sign_bit - 1);
        self.scalarise(instruction, |this, element| {
            let mut value = this.pair_at(instruction.operands[0], element)?;
            value[sign_dword] = match instruction.intrinsic() {
                Some(Intrinsic::Fabs) => this.builder.logic(Logic::And, value[sign_dword], magnitude_bits),
                Some(Intrinsic::Copysign) => {
                    let sign_source = this.pair_at(instruction.operands[1], element)?[sign_dword];
                    this.builder.bit_select(magnitude_bits, value[sign_dword], sign_source)
                }
                _ => this.builder.logic(Logic::Xor, value[sign_dword], Part::Const(sign_bit)),
            };
            Ok(value)
        })
    }

    pub(super) fn select_float_binary(&mut self, op: BinaryOp, instruction: &Instruction) -> Result<Parts> {
        if !matches!(op, BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul) {
            return self.unsupported_operation(instruction);
        }
        let (precision, operands) = (self.precision(instruction.ty)?, &instruction.operands[..]);
        // There is no subtraction of doubles or of packed floats, so those add the negated operand.
        let (opcode, packed_opcode) = match op {
            BinaryOp::FAdd => {
                (precision.choose(VAddF16, VAddF32, VAddF64), precision.choose(VPkAddF16, VPkAddF32, VPkAddF32))
            }
            BinaryOp::FSub => {
                (precision.choose(VSubF16, VSubF32, VAddF64), precision.choose(VPkAddF16, VPkAddF32, VPkAddF32))
            }
            _ => (precision.choose(VMulF16, VMulF32, VMulF64), precision.choose(VPkMulF16, VPkMulF32, VPkMulF32)),
        };
        let contraction = self.as_contraction(instruction);
        let packed = match &contraction {
            Some(Contraction { sources, negated_source }) => {
                PackedOperation { opcode: precision.packed_fma(), sources, negated_source: *negated_source }
            }
            None => PackedOperation {
                opcode: packed_opcode,
                sources: operands,
                negated_source: (op == BinaryOp::FSub).then_some(1),
            },
        };
        self.pack_or_scalarise(instruction, packed, |this, element| {
            if let Some(contraction) = &contraction
                && let Some(multiply_add) = this.fast_multiply_add_opcode(precision)
            {
                return this.emit_contraction(multiply_add, contraction, element);
            }
            let (left, mut right) =
                (this.float_source(operands[0], element)?, this.float_source(operands[1], element)?);
            if opcode == VMulF64
                && let Some(product) = this.multiply_double_by_power_of_two(left, operands[1], element)?
            {
                return Ok(product);
            }
            if op == BinaryOp::FSub && precision == Precision::Double {
                right = right.negated();
            }
            Ok(this.builder.valu_pair(opcode, &[left, right]))
        })
    }

    /// Multiplies by two with an addition, and by a choice of two powers of two with `v_ldexp_f64`. Both are faster
    /// than the multiplication, and need no 64-bit constant. Returns `None` for any other factor.
    fn multiply_double_by_power_of_two(&mut self, value: Source, factor: Value, element: u32) -> Result<Option<Pair>> {
        if exact_log2(self.pair_at(factor, element)?) == Some(1) {
            return Ok(Some(self.builder.valu_pair(VAddF64, &[value, value])));
        }
        let Some(select) = self.foldable_definition(factor).filter(|select| select.op == Op::Select) else {
            return Ok(None);
        };
        let if_true = exact_log2(self.pair_at(select.operands[1], element)?);
        let if_false = exact_log2(self.pair_at(select.operands[2], element)?);
        let Some((if_true, if_false)) = if_true.zip(if_false) else { return Ok(None) };
        let condition = self.part_at(select.operands[0], element)?;
        let exponent = self.builder.select_dword(condition, Part::Const(if_true as u32), Part::Const(if_false as u32));
        Ok(Some(self.builder.valu_pair(VLdexpF64, &[value, exponent.into()])))
    }

    /// The opcode for a product and a sum that may be fused, if one instruction is faster than two.
    fn fast_multiply_add_opcode(&self, precision: Precision) -> Option<Opcode> {
        match precision {
            Precision::Half => Some(if self.builder.has(VFmaF16) { VFmaF16 } else { VFmaLegacyF16 }),
            Precision::Single if self.has_feature(Features::FAST_FMA_F32) => Some(VFmaF32),
            // `v_mad_f32` always flushes denormals.
            Precision::Single => {
                let flushes_denormals = self.program.float_mode(self.function_id).denormal_32 == 0;
                (flushes_denormals && self.builder.has(VMadF32)).then_some(VMadF32)
            }
            Precision::Double => Some(VFmaF64),
        }
    }

    /// Matches a sum or a difference with a product that only such sums use, where both allow contraction.
    pub(super) fn as_contraction(&self, sum: &Instruction) -> Option<Contraction> {
        if sum.op == Op::Binary(BinaryOp::FMul) || !sum.flags.contains(Flags::CONTRACT) {
            return None;
        }
        (0..2).find_map(|side| {
            let product = &self.body[sum.operands[side].as_inst().filter(|&inst| self.summary.is_only_summed(inst))?];
            if product.op != Op::Binary(BinaryOp::FMul) || !product.flags.contains(Flags::CONTRACT) {
                return None;
            }
            // `a * b - c` negates the addend, and `c - a * b` the first factor.
            let negated_source = (sum.op == Op::Binary(BinaryOp::FSub)).then_some(if side == 0 { 2 } else { 0 });
            let sources = [product.operands[0], product.operands[1], sum.operands[1 - side]];
            Some(Contraction { sources, negated_source })
        })
    }

    fn emit_contraction(&mut self, opcode: Opcode, contraction: &Contraction, element: u32) -> Result<Pair> {
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        for (position, &value) in contraction.sources.iter().enumerate() {
            let source = self.float_source(value, element)?;
            sources.push(if contraction.negated_source == Some(position) { source.negated() } else { source });
        }
        Ok(self.builder.valu_pair(opcode, &sources))
    }

    /// Selects `llvm.fma`, which must be fused, or `llvm.fmuladd`, which may be.
    pub(super) fn select_multiply_add(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        let (precision, operands) = (self.precision(instruction.ty)?, &instruction.operands[..3]);
        let must_fuse = intrinsic == Intrinsic::Fma;
        let opcode = match precision {
            Precision::Single if must_fuse => Some(VFmaF32),
            _ => self.fast_multiply_add_opcode(precision),
        };
        self.pack_or_scalarise(instruction, PackedOperation::new(precision.packed_fma(), operands), |this, element| {
            if let Some(opcode) = opcode {
                return this.valu_on_values(opcode, operands, element);
            }
            debug_assert!(precision == Precision::Single);
            let product = this.valu_on_values(VMulF32, &operands[..2], element)?;
            let addend = this.float_source(operands[2], element)?;
            Ok(this.builder.valu_pair(VAddF32, &[product.into(), addend]))
        })
    }

    /// Makes a signalling NaN quiet, and flushes a denormal if the float mode says so.
    fn canonicalise(&mut self, precision: Precision, source: Source) -> Pair {
        if self.has_feature(Features::MIN_MAX_DENORMAL_MODES) {
            return self.builder.valu_pair(precision.choose(VMaxF16, VMaxF32, VMaxF64), &[source, source]);
        }
        let one = Part::constant_64(precision.choose(HALF_ONE, 1f32.to_bits().into(), 1f64.to_bits()));
        self.builder.valu_pair(precision.choose(VMulF16, VMulF32, VMulF64), &[one.into(), source])
    }

    pub(super) fn select_canonicalize(&mut self, instruction: &Instruction) -> Result<Parts> {
        self.scalarise(instruction, |this, element| {
            let source = this.float_source(instruction.operands[0], element)?;
            Ok(this.canonicalise(this.precision(instruction.ty)?, source))
        })
    }

    /// Selects a minimum or a maximum that ignores a NaN operand. The hardware ignores only a quiet one, so an operand
    /// that may be a signalling NaN is canonicalised first.
    pub(super) fn select_float_min_max(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        let bits = self.shape(instruction.ty).bits;
        self.scalarise(instruction, |this, element| {
            let precision = this.precision(instruction.ty)?;
            let opcode = match intrinsic {
                Intrinsic::Maxnum | Intrinsic::Maximumnum => precision.choose(VMaxF16, VMaxF32, VMaxF64),
                _ => precision.choose(VMinF16, VMinF32, VMinF64),
            };
            let operands = &instruction.operands;
            let mut sources = [this.float_source(operands[0], element)?, this.float_source(operands[1], element)?];
            for source in &mut sources {
                if !instruction.flags.contains(Flags::NNAN) && !this.builder.is_never_signalling_nan(source.parts, bits)
                {
                    *source = this.canonicalise(precision, *source).into();
                }
            }
            Ok(this.builder.valu_pair(opcode, &sources))
        })
    }

    pub(super) fn select_ldexp(&mut self, instruction: &Instruction) -> Result<Parts> {
        let (value, exponent) = (instruction.operands[0], instruction.operands[1]);
        let exponent_bits = self.element_bits(exponent);
        self.scalarise(instruction, |this, element| {
            let precision = this.precision(instruction.ty)?;
            if exponent_bits > 32 {
                return this.unsupported("an exponent of more than 32 bits");
            }
            let (value, exponent) = (this.float_source(value, element)?, this.part_at(exponent, element)?);
            let mut exponent = this.extend_to_dword(Signedness::Signed, exponent, exponent_bits);
            // `v_ldexp_f16` reads only 16 bits of the exponent.
            if precision == Precision::Half && this.builder.sign_bits(exponent) <= 16 {
                exponent = this.builder.min_max(MinMax::SignedMax, exponent, Part::Const(i16::MIN as u32));
                exponent = this.builder.min_max(MinMax::SignedMin, exponent, Part::Const(i16::MAX as u32));
            }
            Ok(this.builder.valu_pair(precision.choose(VLdexpF16, VLdexpF32, VLdexpF64), &[value, exponent.into()]))
        })
    }

    /// Selects `llvm.amdgcn.div.scale`. It gives the scaled operand, and whether the quotient must be scaled back.
    pub(super) fn select_div_scale(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let opcode = self.precision(self.type_of(operands[0]))?.choose(None, Some(VDivScaleF32), Some(VDivScaleF64));
        let Some(opcode) = opcode else { return self.unsupported_operation(instruction) };
        // The first source must equal one of the others, so none of them gets modifiers.
        let (numerator, denominator) = (self.pair_of(operands[0])?, self.pair_of(operands[1])?);
        let scaled = if operands[2] == Value::TRUE { numerator } else { denominator };
        let [result, flag] = self.builder.valu_defs(opcode, &[scaled.into(), denominator.into(), numerator.into()]);
        Ok(Part::all(result).into_iter().chain([Part::divergent_mask(flag)]).collect())
    }

    /// Selects `llvm.amdgcn.div.fmas`, a multiply-add that scales its result in the lanes whose bit of VCC is set.
    pub(super) fn select_div_fmas(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let opcode = self.precision(instruction.ty)?.choose(None, Some(VDivFmasF32), Some(VDivFmasF64));
        let Some(opcode) = opcode else { return self.unsupported_operation(instruction) };
        let sources = [
            self.float_source(operands[0], 0)?,
            self.float_source(operands[1], 0)?,
            self.float_source(operands[2], 0)?,
        ];
        // VCC is set last, so that it is live only from one instruction to the next.
        let inst = self.builder.legalise_valu(opcode, &sources);
        let flag = self.part_of(operands[3])?;
        self.builder.assign_mask(self.builder.masks.vcc, flag);
        Ok(Part::all(self.builder.push_valu(inst)[0]))
    }
}
