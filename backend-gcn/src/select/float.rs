//! Floating-point arithmetic.

use smallvec::SmallVec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, Flags, Instruction, Op, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Generation};

use super::Selector;
use crate::builder::{Logic, Pair, Part, Parts, Source, wide_constant};

/// An operation's instruction for half, float and double.
pub type ByPrecision = [Opcode; 3];

const FMA: ByPrecision = [VFmaF16, VFmaF32, VFmaF64];
const PACKED_FMA: [Opcode; 2] = [VPkFmaF16, VPkFmaF32];
const MAXIMUM: ByPrecision = [VMaxF16, VMaxF32, VMaxF64];

/// The dword that holds a float's sign, and the sign's bit in it.
fn sign_of(bits: u32) -> (usize, u32) {
    (usize::from(bits == 64), 1 << ((bits - 1) % 32))
}

impl<'a> Selector<'a> {
    pub(super) fn by_precision<T: Copy>(&self, ty: Type, choices: [T; 3]) -> Result<T> {
        match [Type::HALF, Type::FLOAT, Type::DOUBLE].iter().position(|&each| each == self.module.scalar_type(ty)) {
            Some(index) => Ok(choices[index]),
            None => self.unsupported(format!("arithmetic on {}", wavesmith_frontend::type_name(self.module, ty))),
        }
    }

    /// An operand with any `fneg` and `fabs` on it turned into modifiers.
    pub(super) fn float_source(&mut self, mut value: Value, lane: u32) -> Result<Source> {
        let (mut negate, mut absolute) = (false, false);
        for _ in 0..2 {
            match self.body.definition(value) {
                Some(inner) if inner.op == Op::FNeg => (value, negate) = (inner.operands[0], negate ^ !absolute),
                Some(inner) if inner.intrinsic() == Some(Intrinsic::Fabs) => {
                    (value, absolute) = (inner.operands[0], true)
                }
                _ => break,
            }
        }
        Ok(Source { parts: self.element(value, lane)?, negate, absolute })
    }

    /// Emits an instruction whose operands are the given values, with modifiers wherever it takes them.
    pub(super) fn vector_operation(&mut self, opcode: Opcode, operands: &[Value], lane: u32) -> Result<Pair> {
        let mut sources: SmallVec<[Source; 3]> = SmallVec::new();
        for (&operand, info) in operands.iter().zip(opcode.info().uses) {
            let takes_modifiers = info.value_type.is_float();
            sources.push(if takes_modifiers {
                self.float_source(operand, lane)?
            } else {
                self.element(operand, lane)?.into()
            });
        }
        Ok(self.build.vector_pair(opcode, &sources))
    }

    /// `fneg`, `fabs` and `copysign`, which only touch the sign bit.
    pub(super) fn change_sign(&mut self, instruction: &Instruction, lane: u32) -> Result<Pair> {
        let mut value = self.element(instruction.operands[0], lane)?;
        let (index, sign) = sign_of(self.shape(instruction.ty).bits);
        value[index] = match instruction.intrinsic() {
            None => self.build.logic(Logic::Xor, value[index], Part::Const(sign)),
            Some(Intrinsic::Fabs) => self.build.logic(Logic::And, value[index], Part::Const(sign - 1)),
            Some(_) => {
                let signed = self.element(instruction.operands[1], lane)?[index];
                self.build.blend(Part::Const(sign - 1), value[index], signed)
            }
        };
        Ok(value)
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, instruction: &Instruction) -> Result<Parts> {
        let (opcodes, packed) = match op {
            BinaryOp::FAdd => ([VAddF16, VAddF32, VAddF64], [VPkAddF16, VPkAddF32]),
            BinaryOp::FSub => ([VSubF16, VSubF32, VAddF64], [VPkAddF16, VPkAddF32]),
            BinaryOp::FMul => ([VMulF16, VMulF32, VMulF64], [VPkMulF16, VPkMulF32]),
            _ => return self.unsupported_operation(instruction),
        };
        let (opcode, operands) = (self.by_precision(instruction.ty, opcodes)?, &instruction.operands);
        let (width, subtracts) = (usize::from(self.shape(instruction.ty).bits > 16), u8::from(op == BinaryOp::FSub));
        let (packed, sources): (_, SmallVec<[Value; 3]>) = match self.fusible_product(instruction) {
            Some((side, product)) => {
                let sources = [product.operands[0], product.operands[1], operands[1 - side]];
                ((PACKED_FMA[width], subtracts << [2, 0][side]), sources.into())
            }
            None => ((packed[width], subtracts << 1), operands[..].into()),
        };
        self.packed_or_each(instruction, Some(packed), &sources, |this, lane| {
            let mut sources = [this.float_source(operands[0], lane)?, this.float_source(operands[1], lane)?];
            if let Some(fused) = this.contract(instruction, sources, lane)? {
                return Ok(fused);
            }
            if opcode == VMulF64
                && let Some(scaled) = this.scale_double(sources[0], operands[1], lane)?
            {
                return Ok(scaled);
            }
            if op == BinaryOp::FSub && opcode == VAddF64 {
                sources[1] = sources[1].negated();
            }
            Ok(this.build.vector_pair(opcode, &sources))
        })
    }

    /// A product with two, or with a choice of powers of two, by instructions that are faster and need no 64-bit constant.
    fn scale_double(&mut self, value: Source, factor: Value, lane: u32) -> Result<Option<Pair>> {
        let exponent = |this: &mut Self, factor: Value| -> Result<Option<i32>> {
            let bits = wide_constant(this.element(factor, lane)?).filter(|bits| bits.trailing_zeros() >= 52);
            Ok(bits
                .map(|bits| (bits >> 52) as i32)
                .filter(|biased| (1..0x7ff).contains(biased))
                .map(|biased| biased - 1023))
        };
        if exponent(self, factor)? == Some(1) {
            return Ok(Some(self.build.vector_pair(VAddF64, &[value, value])));
        }
        let Some(choice) = self.foldable(factor).filter(|choice| choice.op == Op::Select) else { return Ok(None) };
        let (Some(one), Some(other)) = (exponent(self, choice.operands[1])?, exponent(self, choice.operands[2])?)
        else {
            return Ok(None);
        };
        let condition = self.dword(choice.operands[0], lane)?;
        let power = self.build.select_dword(condition, Part::Const(one as u32), Part::Const(other as u32));
        Ok(Some(self.build.vector_pair(VLdexpF64, &[value, power.into()])))
    }

    /// The one instruction for a product and a sum that need not be rounded apart, if it is fast.
    fn multiply_add_opcode(&self, ty: Type) -> Result<Option<Opcode>> {
        Ok(match self.by_precision(ty, FMA)? {
            VFmaF32 if self.build.target.has(Features::FAST_FMA_F32) => Some(VFmaF32),
            VFmaF32 => {
                (self.program.float_mode(self.id).denormal_32 == 0 && self.build.has(VMadF32)).then_some(VMadF32)
            }
            VFmaF16 if !self.build.has(VFmaF16) => Some(VFmaLegacyF16),
            opcode => Some(opcode),
        })
    }

    /// The term of a sum or a difference that need not be rounded, and its side.
    fn fusible_product(&self, sum: &Instruction) -> Option<(usize, &'a Instruction)> {
        let may_fuse = |inner: &&Instruction| {
            inner.op == Op::Binary(BinaryOp::FMul)
                && sum.op != inner.op
                && inner.flags.intersection(sum.flags).contains(Flags::CONTRACT)
        };
        (0..2).find_map(|side| Some((side, self.foldable(sum.operands[side]).filter(may_fuse)?)))
    }

    fn contract(&mut self, sum: &Instruction, mut terms: [Source; 2], lane: u32) -> Result<Option<Pair>> {
        let found = self.fusible_product(sum);
        let (Some((side, product)), Some(opcode)) = (found, self.multiply_add_opcode(sum.ty)?) else { return Ok(None) };
        terms[side] = self.float_source(product.operands[0], lane)?;
        if sum.op == Op::Binary(BinaryOp::FSub) {
            terms[1] = terms[1].negated();
        }
        let factor = self.float_source(product.operands[1], lane)?;
        Ok(Some(self.build.vector_pair(opcode, &[terms[side], factor, terms[1 - side]])))
    }

    pub(super) fn multiply_add(&mut self, must_fuse: bool, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands[..3];
        let opcode = match self.multiply_add_opcode(instruction.ty)? {
            Some(VMadF32) | None if must_fuse => Some(VFmaF32),
            opcode => opcode,
        };
        let packed = PACKED_FMA[usize::from(self.shape(instruction.ty).bits > 16)];
        self.packed_or_each(instruction, Some((packed, 0)), operands, |this, lane| match opcode {
            Some(opcode) => this.vector_operation(opcode, operands, lane),
            None => {
                let product = this.vector_operation(VMulF32, &operands[..2], lane)?;
                let addend = this.float_source(operands[2], lane)?;
                Ok(this.build.vector_pair(VAddF32, &[product.into(), addend]))
            }
        })
    }

    /// Quietens a signalling NaN, and flushes a denormal if the mode says so.
    pub(super) fn canonical(&mut self, ty: Type, source: Source) -> Result<Pair> {
        let opcode = self.by_precision(ty, MAXIMUM)?;
        // Before gfx9 the maximum keeps denormals whatever the mode.
        if self.build.target.generation() < Generation::Gfx9 {
            let (multiply, one) =
                self.by_precision(ty, [(VMulF16, 0x3c00), (VMulF32, 0x3f80_0000), (VMulF64, 1f64.to_bits())])?;
            return Ok(self.build.vector_pair(multiply, &[Part::wide(one).into(), source]));
        }
        Ok(self.build.vector_pair(opcode, &[source, source]))
    }

    /// The hardware gives NaN for a signalling NaN, so one is quietened first to lose to a number.
    pub(super) fn float_extreme(&mut self, greatest: bool, instruction: &Instruction, lane: u32) -> Result<Pair> {
        let opcode = self.by_precision(instruction.ty, if greatest { MAXIMUM } else { [VMinF16, VMinF32, VMinF64] })?;
        let bits = self.shape(instruction.ty).bits;
        let mut sources =
            [self.float_source(instruction.operands[0], lane)?, self.float_source(instruction.operands[1], lane)?];
        for source in &mut sources {
            if !instruction.flags.contains(Flags::NNAN) && !self.build.is_quiet(source.parts, bits) {
                *source = self.canonical(instruction.ty, *source)?.into();
            }
        }
        Ok(self.build.vector_pair(opcode, &sources))
    }

    pub(super) fn scale_by_power_of_two(&mut self, instruction: &Instruction, lane: u32) -> Result<Pair> {
        let opcode = self.by_precision(instruction.ty, [VLdexpF16, VLdexpF32, VLdexpF64])?;
        let (value, power) = (self.float_source(instruction.operands[0], lane)?, instruction.operands[1]);
        let (bits, mut exponent) = (self.bits_of(power), self.dword(power, lane)?);
        if bits > 32 {
            return self.unsupported("an exponent of more than 32 bits");
        }
        exponent = self.extend(true, exponent, bits);
        if opcode == VLdexpF16 && self.build.sign_bits(exponent) <= 16 {
            exponent = self.build.extreme(true, true, exponent, Part::Const(i16::MIN as u32));
            exponent = self.build.extreme(true, false, exponent, Part::Const(i16::MAX as u32));
        }
        Ok(self.build.vector_pair(opcode, &[value, exponent.into()]))
    }

    /// The scaled operand, and whether the quotient must be scaled back.
    pub(super) fn scale_for_division(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let opcode = self.by_precision(self.type_of(operands[0]), [None, Some(VDivScaleF32), Some(VDivScaleF64)])?;
        let Some(opcode) = opcode else { return self.unsupported_operation(instruction) };
        // The instruction tells which operand to scale by comparing values, so all three are given alike.
        let (numerator, denominator) = (self.element(operands[0], 0)?, self.element(operands[1], 0)?);
        let scaled = if operands[2] == Value::TRUE { numerator } else { denominator };
        let [result, flag] =
            self.build.vector_registers(opcode, &[scaled.into(), denominator.into(), numerator.into()]);
        Ok(Part::all(result).into_iter().chain([Part::lanes(flag)]).collect())
    }

    pub(super) fn scaled_multiply_add(&mut self, instruction: &Instruction) -> Result<Parts> {
        let operands = &instruction.operands;
        let opcode = self.by_precision(instruction.ty, [None, Some(VDivFmasF32), Some(VDivFmasF64)])?;
        let Some(opcode) = opcode else { return self.unsupported_operation(instruction) };
        let sources = [
            self.float_source(operands[0], 0)?,
            self.float_source(operands[1], 0)?,
            self.float_source(operands[2], 0)?,
        ];
        let (inst, flag) = (self.build.vector_inst(opcode, &sources), self.dword(operands[3], 0)?);
        self.build.assign_mask(self.build.masks.vcc, flag);
        Ok(Part::all(self.build.complete(inst)[0]))
    }
}
