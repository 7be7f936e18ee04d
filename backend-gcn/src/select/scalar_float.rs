//! Arithmetic on uniform `float`s, on the processors whose scalar unit has it.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, Body, CastOp, Declarations, FloatPredicate, Instruction, Op, Type};
use wavesmith_isa::Flags;
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use crate::builder::{Part, Parts, Source};
use crate::mir::Bank;

fn compare_opcode(predicate: FloatPredicate) -> Option<Opcode> {
    Some(match predicate {
        FloatPredicate::Oeq => SCmpEqF32,
        FloatPredicate::Ogt => SCmpGtF32,
        FloatPredicate::Oge => SCmpGeF32,
        FloatPredicate::Olt => SCmpLtF32,
        FloatPredicate::Ole => SCmpLeF32,
        FloatPredicate::One => SCmpLgF32,
        FloatPredicate::Ord => SCmpOF32,
        FloatPredicate::Uno => SCmpUF32,
        FloatPredicate::Ueq => SCmpNlgF32,
        FloatPredicate::Ugt => SCmpNleF32,
        FloatPredicate::Uge => SCmpNltF32,
        FloatPredicate::Ult => SCmpNgeF32,
        FloatPredicate::Ule => SCmpNgtF32,
        FloatPredicate::Une => SCmpNeqF32,
        FloatPredicate::False | FloatPredicate::True => return None,
    })
}

/// The scalar opcode for a float instruction, if there is one on the processors with `Features::SCALAR_FLOAT`.
pub(super) fn scalar_opcode(module: &Declarations, body: &Body, instruction: &Instruction) -> Option<Opcode> {
    let source_type = body.value_type(module, *instruction.operands.first()?);
    Some(match (instruction.op, source_type, instruction.ty) {
        (Op::Binary(BinaryOp::FAdd), Type::FLOAT, _) => SAddF32,
        (Op::Binary(BinaryOp::FSub), Type::FLOAT, _) => SSubF32,
        (Op::Binary(BinaryOp::FMul), Type::FLOAT, _) => SMulF32,
        (Op::Intrinsic(Intrinsic::Fma | Intrinsic::Fmuladd, _), Type::FLOAT, _) => SFmacF32,
        (Op::Intrinsic(Intrinsic::Floor, _), Type::FLOAT, _) => SFloorF32,
        (Op::Intrinsic(Intrinsic::Ceil, _), Type::FLOAT, _) => SCeilF32,
        (Op::Intrinsic(Intrinsic::Trunc, _), Type::FLOAT, _) => STruncF32,
        (Op::Intrinsic(Intrinsic::Rint, _), Type::FLOAT, _) => SRndneF32,
        (Op::FCmp(predicate), Type::FLOAT, _) => compare_opcode(predicate)?,
        (Op::Cast(CastOp::SiToFp), Type::I32, Type::FLOAT) => SCvtF32I32,
        (Op::Cast(CastOp::UiToFp), Type::I32, Type::FLOAT) => SCvtF32U32,
        (Op::Cast(CastOp::FpToSi), Type::FLOAT, Type::I32) => SCvtI32F32,
        (Op::Cast(CastOp::FpToUi), Type::FLOAT, Type::I32) => SCvtU32F32,
        (Op::Cast(CastOp::FpExt), Type::HALF, Type::FLOAT) => SCvtF32F16,
        (Op::Cast(CastOp::FpTrunc), Type::FLOAT, Type::HALF) => SCvtF16F32,
        _ => return None,
    })
}

impl Selector<'_> {
    /// Selects an instruction as the opcode that [`scalar_opcode`] has given for it.
    pub(super) fn select_scalar_float(&mut self, opcode: Opcode, instruction: &Instruction) -> Result<Parts> {
        // Only a sum is fused, since the scalar unit has no modifier that would negate a source.
        let contraction = (opcode == SAddF32).then(|| self.as_contraction(instruction)).flatten();
        let (opcode, operands) = match &contraction {
            Some(contraction) => (SFmacF32, &contraction.sources[..]),
            None => (opcode, &instruction.operands[..]),
        };
        let mut sources: SmallVec<[Source; 2]> = SmallVec::new();
        for &operand in &operands[..opcode.info().uses.len()] {
            sources.push(self.part_of(operand)?.into());
        }
        let is_compare = opcode.has(Flags::WRITES_SCC);
        if is_compare {
            self.builder.set_scc(opcode, None, &sources);
            return Ok(smallvec![self.builder.mask_from_scc()]);
        }
        if opcode != SFmacF32 {
            return Ok(smallvec![self.builder.salu(opcode, &sources)]);
        }
        // `s_fmac_f32` adds to its destination, so the addend is a tied use.
        let addend = self.part_of(operands[2])?;
        let result = self.builder.new_sgpr();
        let mut inst = self.builder.legalise_salu(opcode, &sources);
        inst.defs[0] = result.into();
        let addend = self.builder.tied_use(addend, Bank::Scalar);
        self.builder.push(inst.with_tied_use(addend));
        Ok(smallvec![Part::of(result)])
    }
}
