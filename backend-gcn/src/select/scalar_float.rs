//! Arithmetic on uniform `float`s, where the scalar unit has it.

use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{BinaryOp, Body, CastOp, Declarations, Instruction, Op, Type};
use wavesmith_isa::Flags;
use wavesmith_isa::Opcode::{self, *};

use super::Selector;
use crate::builder::{Part, Parts, Source};
use crate::mir::Bank;

/// By predicate, as LLVM numbers them, from the first that is not always false.
const COMPARES: [Opcode; 14] = [
    SCmpEqF32, SCmpGtF32, SCmpGeF32, SCmpLtF32, SCmpLeF32, SCmpLgF32, SCmpOF32, SCmpUF32, SCmpNlgF32, SCmpNleF32,
    SCmpNltF32, SCmpNgeF32, SCmpNgtF32, SCmpNeqF32,
];

pub fn opcode_of(module: &Declarations, body: &Body, instruction: &Instruction) -> Option<Opcode> {
    let source = body.value_type(module, *instruction.operands.first()?);
    Some(match (instruction.op, source, instruction.ty) {
        (Op::Binary(BinaryOp::FAdd), Type::FLOAT, _) => SAddF32,
        (Op::Binary(BinaryOp::FSub), Type::FLOAT, _) => SSubF32,
        (Op::Binary(BinaryOp::FMul), Type::FLOAT, _) => SMulF32,
        (Op::Intrinsic(Intrinsic::Fma | Intrinsic::Fmuladd, _), Type::FLOAT, _) => SFmacF32,
        (Op::Intrinsic(Intrinsic::Floor, _), Type::FLOAT, _) => SFloorF32,
        (Op::Intrinsic(Intrinsic::Ceil, _), Type::FLOAT, _) => SCeilF32,
        (Op::Intrinsic(Intrinsic::Trunc, _), Type::FLOAT, _) => STruncF32,
        (Op::Intrinsic(Intrinsic::Rint, _), Type::FLOAT, _) => SRndneF32,
        (Op::FCmp(predicate), Type::FLOAT, _) => *COMPARES.get((predicate as usize).checked_sub(1)?)?,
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
    pub(super) fn scalar_float(&mut self, opcode: Opcode, instruction: &Instruction) -> Result<Parts> {
        let mut sources: SmallVec<[Source; 2]> = SmallVec::new();
        for &operand in &instruction.operands[..opcode.info().uses.len()] {
            sources.push(self.dword(operand, 0)?.into());
        }
        if opcode.has(Flags::WRITES_SCC) {
            self.build.set_condition(opcode, None, &sources);
            return Ok(smallvec![self.build.condition_mask()]);
        }
        if !opcode.has(Flags::READS_DESTINATION) {
            return Ok(smallvec![self.build.scalar(opcode, &sources)]);
        }
        let (addend, sum) = (self.dword(instruction.operands[2], 0)?, self.build.register(Bank::Scalar, 1));
        let mut inst = self.build.scalar_inst(opcode, &sources);
        let addend = self.build.tied_use(addend, Bank::Scalar);
        inst.defs[0] = sum.into();
        self.build.push(inst.with_tied_use(addend));
        Ok(smallvec![Part::of(sum)])
    }
}
